"""Outputs keep dimensions, coordinates and units, and netCDF's tools open them."""

import shutil
import subprocess

import h5py
import numpy as np
import pytest
from checks import assert_equal
from grids import dimensions_in, store_grid


@pytest.fixture
def xarray():
    pytest.importorskip("netCDF4")
    pytest.importorskip("cftime")
    return pytest.importorskip("xarray")


def tool(shardrun, *words):
    if not shutil.which(words[0]):
        pytest.skip(f"needs {words[0]}")
    done = subprocess.run(words, cwd=shardrun.folder, capture_output=True, text=True, check=True)
    assert not done.stderr
    return done.stdout


def test_xarray_finds_what_it_would_compute(shardrun, rng, xarray):
    words = store_grid(shardrun, rng.integers(-9, 9, (6, 2, 4, 5)).astype("f8"), "time level lat lon")
    t = xarray.load_dataset(shardrun.folder / "grid.nc")["t"]
    for command, name, expected, units in [
        (f"scan {words} --axis lat --rows 2:5", "scan", t[2:5].cumsum("lat"), "K"),
        (f"sos '{words}[::2,0,::-1]' --axis lon", "sos", (t[::2, 0, ::-1] ** 2).sum("lon").drop_vars("level"), None),
        (f"add {words} {words}", "add", t + t, "K"),
    ]:
        shardrun.succeed(f"{command} -o out.nc --force")
        found = xarray.load_dataset(shardrun.folder / "out.nc")[name]
        xarray.testing.assert_equal(found, expected)
        assert found.attrs.get("units") == units
        assert found["lat"].attrs == t["lat"].attrs and found["lat"].dtype == "f4"
        assert "bounds" not in found.coords.get("lon", found).attrs


def test_a_model_and_its_predictions_have_dimensions(shardrun, rng, xarray):
    words = store_grid(shardrun, rng.standard_normal((9, 4, 5)))
    grid = xarray.load_dataset(shardrun.folder / "grid.nc")
    shardrun.succeed(f"kmeans {words} --axis time -k 2:3 --distances --standardize -o cells.nc")
    cells = xarray.load_dataset(shardrun.folder / "cells.nc")
    assert cells["labels"].dims == cells["distances"].dims == ("lat", "lon")
    assert cells["centroids"].dims == ("cluster", "time") and cells["sizes"].dims == ("cluster",)
    assert cells["centroids"].units == "K" and "units" not in cells["distances"].attrs
    assert cells.coords.equals(grid.coords)

    shardrun.succeed(f"kmeans {words} -k 3 -o regimes.nc")
    regimes = xarray.load_dataset(shardrun.folder / "regimes.nc")
    assert regimes["centroid_fields"].dims == ("cluster", "lat", "lon")
    assert_equal(regimes["centroid_fields"].values.reshape(3, 20), regimes["centroids"].values)
    shardrun.succeed(f"predict {words} --model regimes.nc --top 2 -o out.nc")
    distances = xarray.load_dataset(shardrun.folder / "out.nc")["distances"]
    assert distances.dims == ("time", "nearest") and distances.units == "K"
    for name in ("cells", "regimes"):
        assert "alone" not in shardrun.succeed(f"report {name}.nc -o {name}.html", device="").stderr


def test_cdo_sees_the_grid_and_the_times(shardrun):
    shardrun.succeed(f"scan {store_grid(shardrun, np.ones((3, 4, 5)))} --axis time -o out.nc")
    assert "double scan(time, lat, lon)" in tool(shardrun, "ncdump", "out.nc")
    assert "lonlat" in tool(shardrun, "cdo", "-s", "griddes", "out.nc")
    assert tool(shardrun, "cdo", "-s", "showdate", "out.nc").split() == ["2000-01-16", "2000-02-16", "2000-03-16"]


def test_a_curvilinear_grid_and_the_names_of_indices_are_kept(shardrun, rng, xarray):
    coordinates = {
        "member": ["first", "zwölf"],
        "lat": (("y", "x"), rng.uniform(-9, 9, (4, 5)).astype("f4"), {"units": "degrees_north"}),
        "lon": (("y", "x"), rng.uniform(0, 9, (4, 5)), {"units": "degrees_east"}),
        "seed": ("member", [7, 8]),
    }
    t = xarray.DataArray(rng.integers(9, size=(2, 4, 5)), coordinates, ["member", "y", "x"], "t")
    t.to_netcdf(shardrun.folder / "in.nc")
    for command, name, expected in [
        ("scan 'in.nc:/t[:,::-2,1]' --axis y --rows 1:", "scan", t[1:, ::-2, 1].cumsum("y")),
        ("sos in.nc --axis y", "sos", (t**2).sum("y")),
        ("reduce in.nc --expr 't + 1' --axis member --stats max", "max", t.max("member") + 1),
    ]:
        shardrun.succeed(f"{command} -o out.nc --force")
        xarray.testing.assert_equal(xarray.load_dataset(shardrun.folder / "out.nc")[name], expected)
    assert "curvilinear" in tool(shardrun, "cdo", "-s", "griddes", "out.nc")


@pytest.mark.parametrize(
    ("names", "written"),
    [("scan lat lon", "scan_2 lat lon"), ("x x time", "x x_2 time"), ("- lat -", "phony_dim_0 lat phony_dim_1")],
)
def test_every_axis_gets_a_name_of_its_own(shardrun, xarray, names, written):
    shardrun.succeed(f"scan {store_grid(shardrun, np.ones((3, 3, 3)), names)} -o out.nc")
    assert dimensions_in(shardrun, "scan") == written.split()
    assert xarray.load_dataset(shardrun.folder / "out.nc")["scan"].dims == tuple(written.split())


def test_the_inputs_names_come_before_made_up_ones(shardrun, rng):
    shardrun.succeed(f"kmeans {store_grid(shardrun, rng.random((5, 2)), 'cluster sizes')} -k 2 -o out.nc")
    assert dimensions_in(shardrun, "labels") == ["cluster"]
    assert dimensions_in(shardrun, "centroids") == ["cluster_2", "sizes_2"]


def test_an_input_without_names_gives_no_more_data_sets(shardrun, rng):
    output = shardrun.run(f"kmeans {shardrun.store(rng.random((9, 2, 3)))} -k 2")
    assert sorted(output.data) == ["centroids", "labels", "moved", "sizes"]


def test_a_long_coordinate_is_joined_from_its_files(shardrun):
    times = [np.arange(100_000, dtype="i4"), np.arange(100_000, 170_000) + 0.5]
    for number, part in enumerate(times):
        store_grid(shardrun, np.ones(len(part), "i1"), "time", f"part{number}.nc", {"time": part})
    shardrun.succeed("scan 'part*.nc:/t' --rows 5: --memory 16MiB -o out.nc", ranks=2)
    assert_equal(shardrun.read("out.nc", "time"), np.concatenate(times)[5:])


def test_an_output_is_an_input_by_its_bare_name(shardrun):
    """65535 is netCDF's default fill value of uint16, but here it is a result."""
    words = store_grid(shardrun, np.array([[65535, 1], [2, 3]], "u2"), "- lat")
    shardrun.succeed(f"scan {words} --op max --axis 0 --dtype uint16 -o out.nc")
    report = shardrun.report("reduce out.nc --stats sum")
    assert report["result"]["sum"] == 2 * 65535 + 4
    assert report["read"]["inputs"][0]["dimensions"] == [None, "lat"]


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC", "zarr"])
def test_coordinates_do_not_count_for_a_bare_name(shardrun, xarray, form):
    dataset = xarray.Dataset(
        {"t": (("y", "x"), np.ones((2, 3))), "x_bnds": (("x", "two"), np.zeros((3, 2)))},
        {"x": ("x", [1.0, 2, 3], {"bounds": "x_bnds"}), "lat": (("y", "x"), np.zeros((2, 3))), "height": 2.0},
    )
    if form == "zarr":
        pytest.importorskip("zarr")
        dataset.to_zarr(shardrun.folder / "in.zarr", consolidated=False)
    else:
        dataset.to_netcdf(shardrun.folder / "in.nc", format=form)
    assert shardrun.report(f"reduce {'in.zarr' if form == 'zarr' else 'in.nc'}")["result"]["sum"] == 6


def test_predict_checks_the_coordinates_of_its_features(shardrun, rng):
    data = rng.standard_normal((8, 4, 4))
    shardrun.succeed(f"kmeans {store_grid(shardrun, data)} -k 2 -o model.nc")
    predict = "predict --model model.nc"
    later = store_grid(shardrun, data, file="later.nc", coordinates={"time": 900.0 + np.arange(8)})
    assert_equal(shardrun.run(f"{predict} {later}")["labels"], shardrun.read("model.nc", "labels"))
    shardrun.run(f"{predict} {shardrun.store(data)}")
    for words, phrase in [
        ("'grid.nc:/t[:,::-1]'", "lat"),
        (store_grid(shardrun, data, "time lon lat", "turned.nc"), "order"),
        (store_grid(shardrun, data.reshape(8, 2, 8), file="other.nc"), "length of lat"),
        ("'grid.nc:/t[:4]' --axis time,lat", "--axis lat,lon"),
    ]:
        shardrun.refuse(f"{predict} {words} -o out.nc", phrase, "model.nc", "--join as-is")
        shardrun.run(f"{predict} {words} --join as-is")


def test_predict_checks_the_order_of_its_columns(shardrun, rng):
    with h5py.File(shardrun.folder / "f.h5", "w") as file:
        file.update({name: rng.random(9) for name in ("east", "north", "up")})
    data = rng.random((9, 3))
    plain, abc, bac = (shardrun.store(data, {"column_names": list(n)} if n else {}) for n in ("", "abc", "bac"))
    for fitted, accepted, refused, phrase in [
        ("f.h5:/east f.h5:/north", "f.h5:/up f.h5:/east", "f.h5:/north f.h5:/east", "north, east"),
        ("f.h5:/east f.h5:/north f.h5:/up --columns :2", "f.h5:/east f.h5:/north", "f.h5:/north f.h5:/east", "order"),
        (abc, f"{bac} --columns 1,0,2", bac, "b, a, c"),
        (f"{plain} --columns 1:", f"{plain} --columns 1,2", f"{plain} --columns :2", "--columns 1:3"),
    ]:
        shardrun.succeed(f"kmeans {fitted} -k 2 -o model.h5 --force")
        shardrun.run(f"predict {accepted} --model model.h5")
        shardrun.refuse(f"predict {refused} --model model.h5 -o out.h5", phrase, "model.h5")
