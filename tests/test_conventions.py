"""Stored numbers mean what their writer meant, in whichever convention it wrote them."""

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
from checks import assert_equal, check_reduce, check_scan

pytestmark = pytest.mark.filterwarnings("ignore:serializing objects with pickle")


def sum_and_missing(shardrun, text, options=""):
    result = shardrun.report(f"reduce {text} --stats sum,missing {options}", device="cpu")["result"]
    return result["sum"], result["missing"]


@pytest.mark.parametrize(
    ("dtype", "gap", "attributes"),
    [
        ("f8", -9999.9, {"FillValue": -9999.9}),
        ("f8", -9999, {"fill_value": -9999}),
        ("f4", -9999.9, {"CodeMissingValue": np.bytes_("-9999.9")}),
        ("f4", 1e20, {"MissingValue": "1.e+20f"}),
        ("i2", -888, {"missing_value": "-999, -888"}),
        ("i2", -888, {"_FillValue": np.int16(-999), "NoData": ["-777", "-888"]}),
        ("i8", 2**63 - 2, {"_FillValue": str(2**63 - 2)}),
        ("f4", np.nan, {"_FillValue": "NaN"}),
        ("f8", -9999.9, {"_FillValue": np.float32(-9999.9)}),
        ("f8", np.float32(-9999.9), {"_FillValue": np.float32(-9999.9)}),
        ("f8", 1e20, {"missing_value": np.float32(1e20)}),
        ("f4", -99.9, {"missing_value": np.float16(-99.9)}),
        ("u2", 65535, {"_FillValue": np.int16(-1)}),
        ("i1", -1, {"_FillValue": np.uint8(255)}),
        ("u1", 255, {"valid_range": np.int8([0, -2])}),
        ("f4", -1e31, {"FILLVAL": np.float32(-1e31)}),
        ("f8", -9999, {"nodatavals": [-9999.0]}),
        ("i2", -32768, {"BLANK": -32768}),
        ("i2", 999, {"missing": 999}),
        ("f4", 1e20, {"missing_data": 1e20}),
        ("i4", 2**31 - 1, {"_FillValue": np.float32(2**31 - 1)}),
        ("i4", 1 - 2**31, {"_FillValue": np.float32(1 - 2**31)}),
        ("u4", 2**32 - 1, {"_FillValue": np.float32(2**32 - 1)}),
        ("f4", np.finfo("f4").min, {"GDAL_NODATA": "-3.40282e+38"}),
        ("i2", -9, {"_FillValue": np.int16(-9), "missing_value": "N/A", "valid_range": "none"}),
    ],
)
def test_spellings_and_types_of_a_fill_value(shardrun, dtype, gap, attributes):
    assert sum_and_missing(shardrun, shardrun.store(np.array([1, gap, 2], dtype), attributes)) == (3, 1)


def test_a_narrow_attribute_hides_no_other_value(shardrun):
    values = np.array([-999.00001, 0.7, np.nextafter(-999, 0)])
    source = shardrun.store(values, {"_FillValue": np.float32(-999), "valid_max": np.float32(0.7)})
    assert sum_and_missing(shardrun, source)[1] == 0


@pytest.mark.parametrize("attributes", [{"missing_data": False}, {"nodata": True}, {"missing_values": 0}, {"fill": 7}])
def test_a_flag_or_a_count_is_no_fill_value(shardrun, attributes):
    report = shardrun.report(f"reduce {shardrun.store([0.0, 1, 7], attributes)} --stats count", device="cpu")
    assert report["result"]["count"] == 3
    assert report["read"]["inputs"][0]["not_applied"][0].startswith(*attributes)


def test_fill_values_of_groups_and_of_the_file(shardrun):
    with h5py.File(shardrun.folder / "in.h5", "w") as file:
        file.attrs["missing_value"] = "-1"
        for path in ("plain", "own", "group/inner", "radar/data"):
            file[path] = [-1, -20, 300]
        file["own"].attrs["missing_value"] = -20
        file["group"].attrs["_FillValue"] = -20
        file.create_group("radar/what").attrs.update({"nodata": 300.0, "gain": 0.5})
    for path, expected in [("plain", 280), ("own", 299), ("group/inner", 300), ("radar/data", -20)]:
        assert sum_and_missing(shardrun, f"in.h5:/{path}")[0] == expected
    assert sum_and_missing(shardrun, "in.h5:/plain", "--raw") == (279, 0)


@pytest.mark.parametrize(
    ("attributes", "kept"),
    [
        ({"scale_factor": np.float32(0.1), "valid_range": np.float32([0, 100])}, [0, 500, 1000]),
        ({"scale_factor": -0.1, "valid_range": [-100.0, 0.0]}, [0, 500, 1000]),
        ({"scale_factor": np.float32(0.01), "add_offset": np.float32(477.65), "valid_min": 482.65}, [500, 1000, 1001]),
        ({"scale_factor": "0.1", "valid_max": "50.05"}, [-1, 0, 500]),
        ({"scale_factor": "0.1", "valid_range": "0.0, 50.0"}, [0, 500]),
        ({"scale_factor": "0.1", "valid_range": "0, 500"}, [0, 500]),
        ({"scale_factor": 0.1, "valid_range": np.int16([0, 500])}, [0, 500]),
        ({"valid_range": np.float32([0, 500])}, [0, 500]),
    ],
)
def test_a_float_range_of_packed_integers_is_in_unpacked_units(shardrun, attributes, kept):
    stored = np.int16([-1, 0, 500, 1000, 1001])
    missing = shardrun.run(f"reduce {shardrun.store(stored, attributes)} --axis 1 --stats missing")["missing"]
    assert stored[missing == 0].tolist() == kept


@pytest.mark.parametrize("mark", ["calibrated_nt", "add_offset_err", "HDF4_OBJECT_NAME"])
def test_an_offset_from_hdf4_is_refused(shardrun, mark):
    packing = {"scale_factor": 0.5, mark: 0}
    assert sum_and_missing(shardrun, shardrun.store(np.int16([10]), packing | {"add_offset": 0.0})) == (5, 0)
    source = shardrun.store(np.int16([10]), packing | {"add_offset": -4.0})
    shardrun.refuse(f"reduce {source}", "HDF4", "add_offset", "--raw")
    assert sum_and_missing(shardrun, source, "--raw") == (10, 0)


@pytest.mark.parametrize("mark", ["HDFEOSVersion", "HDFEOSVersion_GLOSDS", "HDF4_OBJECT_NAME"])
def test_the_marks_of_hdf4_may_be_on_the_file(shardrun, mark):
    with h5py.File(shardrun.folder / "in.h5", "w") as file:
        file.attrs[mark] = "HDFEOS_V2.17"
        file.create_dataset("data", data=np.int16([10])).attrs.update(scale_factor=0.5, add_offset=-4.0)
    shardrun.refuse("reduce in.h5", "HDF4", "add_offset")


def test_an_attribute_of_cf_that_is_no_number(shardrun):
    shardrun.refuse(f"reduce {shardrun.store([1], {'scale_factor': '0.1 per count'})}", "scale_factor", "--raw")


def strip_marks(path, *names):
    with h5py.File(path, "r+") as file:
        for item in (file, *file.values()):
            for name in set(names) & set(item.attrs):
                del item.attrs[name]


NEWER_MARKS = ["_Netcdf4Coordinates", "_NCProperties", "_Netcdf4Dimid"]


@pytest.mark.parametrize("age", [1, 2, 3])
def test_default_fill_in_files_of_older_netcdf(shardrun, age):
    with netCDF4.Dataset(shardrun.folder / "in.nc", "w") as file:
        file.createDimension("x", 3)
        file.createVariable("x", "i4", "x")[:2] = [1, 2]
        for dtype in ("f4", "i2", "u2"):
            file.createVariable(dtype, dtype, "x")[:2] = [1, 2]
        file.createVariable("scalar", "f8")
    strip_marks(shardrun.folder / "in.nc", *NEWER_MARKS[:age])
    for name in ("x", "f4", "i2", "u2"):
        assert sum_and_missing(shardrun, f"in.nc:/{name}") == (3, 1)
    assert sum_and_missing(shardrun, "in.nc:/scalar") == (0, 1)


def test_the_largest_integer_of_plain_hdf5_is_a_value(shardrun):
    assert sum_and_missing(shardrun, shardrun.store(np.uint16([65535]), fillvalue=65535)) == (65535, 0)


@pytest.mark.parametrize("dtype", ["f4", "i1", "u1", "i8"])
@pytest.mark.parametrize("written", [0, 2])
def test_a_variable_shorter_than_its_dimension_is_padded(shardrun, dtype, written):
    values = np.array([[np.iinfo("i1").max, 0, 1], [2, 3, 4]], dtype)[:written]
    for number in range(2):
        with netCDF4.Dataset(shardrun.folder / f"in{number}.nc", "w") as file:
            file.createDimension("time", None)
            file.createDimension("x", 3)
            file.createVariable("short", dtype, ("time", "x"))[:written] = values
            file.createGroup("inner").createVariable("long", "f8", ("x", "time"))[:, :5] = np.ones((3, 5))
    padded = np.ma.masked_all((5, 3), dtype)
    padded[:written] = values
    expected = np.ma.vstack([padded, padded])
    check_scan(shardrun, expected, axis="0", source="'in*.nc:/short'")
    check_reduce(
        shardrun, expected, "sum,count,missing", "1", source="'in*.nc:/short'", options="--raw", dimensions=("time",)
    )


def test_padding_along_several_unlimited_dimensions(shardrun):
    with netCDF4.Dataset(shardrun.folder / "in.nc", "w") as file:
        for name in "tyx":
            file.createDimension(name, None)
        file.createVariable("t", "f8", "t")[:2] = [1, 2]
        file.createVariable("long", "f4", tuple("tyx"))[:4, :3, :5] = np.ones((4, 3, 5))
        file.createVariable("short", "i2", tuple("tyx"))[:3, :2, :3] = np.arange(18).reshape(3, 2, 3)
        file["short"].scale_factor = 0.5
    expected = np.full((4, 3, 5), np.nan)
    expected[:3, :2, :3] = np.arange(18).reshape(3, 2, 3) / 2 + 1
    assert_equal(shardrun.run("add in.nc:/short in.nc:/long")["add"], expected)
    assert_equal(shardrun.run("add in.nc:/short in.nc:/long --columns 1:7")["add"], expected.reshape(4, 15)[:, 1:7])
    assert sum_and_missing(shardrun, "in.nc:/t") == (3, 2)


def test_nat_of_pandas_is_missing(shardrun):
    pytest.importorskip("tables")
    times = pd.to_datetime(["2020-01-01", None, "2021-01-01"])
    frame = pd.DataFrame({"wait": pd.to_timedelta([1, 2, None], unit="s"), "at": times.tz_localize("UTC")}, times)
    path = shardrun.folder / "in.h5"
    frame.to_hdf(path, key="columns", format="table", data_columns=True)
    frame.to_hdf(path, key="blocks", format="table")
    frame.to_hdf(path, key="fixed")
    frame["wait"].to_hdf(path, key="series")
    tables = ["columns/table#wait", "columns/table#at", "columns/table#index", "blocks/table#values_block_0"]
    for name in [*tables, "fixed/block0_values", "fixed/block1_values", "fixed/axis1", "series/values"]:
        result = shardrun.report(f"reduce in.h5:/{name} --stats count,missing", device="cpu")["result"]
        assert result == {"count": 2, "missing": 1}, name


def test_nat_among_periods_and_among_durations_of_xarray(shardrun):
    pytest.importorskip("tables")
    pd.Series(0.5, pd.PeriodIndex(["1970-02", None, "1970-03"], freq="M")).to_hdf(shardrun.folder / "p.h5", key="s")
    assert sum_and_missing(shardrun, "p.h5:/s/index") == (3, 1)
    durations = np.array([1, "NaT", 2], "m8[s]").view("i8")
    assert sum_and_missing(shardrun, shardrun.store(durations, {"units": "seconds"})) == (3, 1)


def test_codes_of_categories_are_refused(shardrun):
    pytest.importorskip("tables")
    frame = pd.DataFrame({"dose": pd.Categorical([100, 500, 500])})
    frame.to_hdf(shardrun.folder / "in.h5", key="columns", format="table", data_columns=True)
    frame.to_hdf(shardrun.folder / "in.h5", key="blocks", format="table")
    pd.Series(0.5, pd.MultiIndex.from_arrays([[100, 500, 500], [1, 2, 3]])).to_hdf(
        shardrun.folder / "in.h5", key="levels"
    )
    with h5py.File(shardrun.folder / "in.h5", "a") as file:
        file["new/codes"] = file["old"] = np.int8([0, 1, 1])
        file["new/categories"] = [100, 500]
        file["new"].attrs["encoding-type"] = "categorical"
        file["old"].attrs["categories"] = file["new/categories"].ref
    for name in ("columns/table#dose", "blocks/table#values_block_0", "levels/index_label0", "new/codes", "old"):
        shardrun.refuse(f"reduce in.h5:/{name}", "categorical", "--raw")
        assert sum_and_missing(shardrun, f"in.h5:/{name}", "--raw") == (2, 0)
    shardrun.refuse("reduce in.h5:/new", "categorical")


@pytest.mark.parametrize("dtype", ["?", "i1", "u4", "i8", "f4"])
@pytest.mark.parametrize("name", ["obs/n", "obs/n/values"])
def test_nullable_arrays_of_anndata(shardrun, rng, dtype, name):
    values, mask = rng.integers(0, 100, 70_000).astype(dtype), rng.random(70_000) < 0.3
    values[mask] = {"i8": np.iinfo("i8").min, "f4": np.nan}.get(dtype, 1)
    with h5py.File(shardrun.folder / "in.h5ad", "w") as file:
        file["obs/n/values"] = values
        file.create_dataset("obs/n/mask", data=mask, compression="gzip")
        file["obs/n"].attrs["encoding-type"] = "nullable-boolean" if dtype == "?" else "nullable-integer"
    expected = np.ma.masked_array(values.astype("u1" if dtype == "?" else dtype), mask)
    check_reduce(shardrun, expected, "sum,count,missing,argmax", source=f"in.h5ad:/{name}", options="--nan error")


def test_masked_columns_of_astropy_and_vaex(shardrun):
    with h5py.File(shardrun.folder / "in.h5", "w") as file:
        file["stars"] = np.array([(-128, False), (50, True), (127, False)], [("flux", "i1"), ("flux.mask", "?")])
        file["table/columns/flux/data"] = file["stars"]["flux"]
        file["table/columns/flux/mask"] = file["stars"]["flux.mask"]
    for name in ("stars#flux", "table/columns/flux/data"):
        assert sum_and_missing(shardrun, f"in.h5:/{name}") == (-1, 1)
        assert sum_and_missing(shardrun, f"in.h5:/{name}", "--raw") == (49, 0)


@pytest.mark.parametrize("attributes", [{"encoding-type": "csc_matrix"}, {"h5sparse_format": "csr"}, {}])
@pytest.mark.parametrize("text", ["in.h5:/X", "in.h5", "in.h5:/absent"])
def test_a_sparse_matrix_is_refused_without_pointing_to_its_parts(shardrun, attributes, text):
    with h5py.File(shardrun.folder / "in.h5", "w") as file:
        file.update({"X/data": [4.0, 8], "X/indices": [1, 3], "X/indptr": [0, 1, 1, 2]})
        file["X"].attrs.update(attributes)
    process = shardrun.launch(f"reduce {text}")
    assert process.returncode == 2 and "sparse" in process.stderr and "/X/" not in process.stderr
