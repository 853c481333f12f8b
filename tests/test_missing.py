"""netCDF/CF attributes, --raw and --nan."""

import math
from typing import Any

import numpy as np
import pytest
from checks import check_add, check_reduce, check_scan, check_sos
from kmeans_reference import check_kmeans
from numpy.random import Generator
from references import Array
from runner import Runner

FILL = -999
PACKING = {"_FillValue": np.int16(FILL), "scale_factor": np.float32(0.01), "add_offset": 273.15}


def with_gaps(rng: Generator, dtype: str, gap: float) -> tuple[Array, Array]:
    """Stored values, and the same with the gaps masked. The first rows are whole, to start k-means from."""
    stored = rng.integers(-900, 900, (601, 5)).astype(dtype)
    gaps = rng.random(stored.shape) < 0.05
    gaps[:3], gaps[300] = False, True
    stored[gaps] = gap
    return stored, np.ma.masked_array(stored, gaps)


def unpack(values: Array) -> Array:
    return values.astype("f8") * np.float64(PACKING["scale_factor"]) + np.float64(PACKING["add_offset"])


@pytest.mark.parametrize(("kind", "axis"), [("integer", "all"), ("packed", "0"), ("skipped-nan", "1")])
def test_every_operation(shardrun: Runner, rng: Generator, kind: str, axis: str) -> None:
    stored, data = with_gaps(rng, "f4", math.nan) if kind == "skipped-nan" else with_gaps(rng, "i2", FILL)
    attributes: dict[str, Any] = {"integer": {"_FillValue": np.int16(FILL)}, "packed": PACKING}.get(kind, {})
    if kind == "packed":
        data = unpack(data)
    source, options = shardrun.store(stored, attributes), "--nan skip" if kind == "skipped-nan" else ""
    check_reduce(shardrun, data, axis="0" if axis == "all" else "all", source=source, options=options, ranks=2)
    stats = "sum,min,max,mean,count,missing,var,argmin,argmax"
    check_reduce(shardrun, data, stats, "1", source=source, options=options)
    check_scan(shardrun, data, axis=axis, source=source, options=options, ranks=2)
    check_sos(shardrun, data, source=source, options=options)
    check_add(
        shardrun, data, data[::-1], sources=f"{source} {shardrun.store(stored[::-1], attributes)}", options=options
    )
    check_kmeans(shardrun, data, 3, source=source, options=options, ranks=2)


@pytest.mark.smoke
def test_exclusive_maximum_of_packed_values(shardrun: Runner, rng: Generator) -> None:
    stored, data = with_gaps(rng, "i2", FILL)
    check_scan(shardrun, unpack(data), "max", exclusive=True, source=shardrun.store(stored, PACKING))


@pytest.mark.parametrize(
    ("attributes", "kept"),
    [
        ({"missing_value": np.int16(3)}, [0, 1, 2, 4, 5]),
        ({"missing_value": np.array([1, 4], "i2"), "_FillValue": np.array([0], "i2")}, [2, 3, 5]),
        ({"valid_min": np.int16(2)}, [2, 3, 4, 5]),
        ({"valid_max": np.int16(2)}, [0, 1, 2]),
        ({"valid_range": np.array([1, 4], "i2")}, [1, 2, 3, 4]),
        ({"valid_min": np.int16(6)}, []),
    ],
    ids=["missing_value", "several", "valid_min", "valid_max", "valid_range", "all-missing"],
)
def test_ways_to_declare_missing_values(shardrun: Runner, attributes: dict[str, Any], kept: list[int]) -> None:
    stored = np.arange(6, dtype="i2")
    data = np.ma.masked_array(stored, ~np.isin(stored, kept))
    check_reduce(shardrun, data, "sum,min,max,mean,count,missing,argmin", source=shardrun.store(stored, attributes))


def test_scaling_past_float64_is_an_overflow(shardrun: Runner) -> None:
    source = shardrun.store(np.array([1, math.inf, 1e300, -1e300]), {"scale_factor": 1e100})
    shardrun.refuse(f"reduce {source}", "overflow", "row 2")


def test_masks_apply_to_stored_values(shardrun: Runner) -> None:
    attributes = {"_FillValue": np.int16(105), "valid_max": np.int16(106), "scale_factor": 0.5, "add_offset": 100.0}
    result = shardrun.report(f"reduce {shardrun.store(np.array([10, 20, 105, 107], 'i2'), attributes)}")["result"]
    assert (result["sum"], result["count"], result["missing"]) == (215, 2, 2)


@pytest.mark.parametrize(("attribute", "expected"), [("scale_factor", 7.5), ("add_offset", 8)])
def test_scale_or_offset_alone(shardrun: Runner, attribute: str, expected: float) -> None:
    assert shardrun.report(f"reduce {shardrun.store([1, 2], {attribute: 2.5})}")["result"]["sum"] == expected


@pytest.mark.parametrize("true", ["true", np.bytes_("true")], ids=["variable-length", "fixed-length"])
def test_unsigned_comes_first(shardrun: Runner, true: Any) -> None:
    data = np.array([1, 127, 128, 200, 255], "u1")
    source = shardrun.store(data.view("i1"), {"_Unsigned": true, "_FillValue": np.int8(-1)})
    check_reduce(shardrun, np.ma.masked_equal(data, 255), source=source)


def test_64_bit_fill_value_is_compared_exactly(shardrun: Runner) -> None:
    data = np.array([2**63 - 2, 2**63 - 3, -5])
    source = shardrun.store(data, {"_FillValue": data[0]})
    check_reduce(shardrun, np.ma.masked_equal(data, data[0]), "sum,max,count,missing", source=source)


def test_raw_ignores_the_attributes(shardrun: Runner, rng: Generator) -> None:
    stored, _ = with_gaps(rng, "i2", FILL)
    check_reduce(shardrun, stored, source=shardrun.store(stored, PACKING), options="--raw")


@pytest.mark.parametrize("dtype", ["f4", "u2"])
def test_next_step_sees_the_missing_values(shardrun: Runner, dtype: str) -> None:
    source = shardrun.store(np.array([1, 99, 2], dtype), {"_FillValue": np.array(99, dtype)})
    shardrun.succeed(f"scan {source} -o scan.h5")
    result = shardrun.report("reduce scan.h5:/scan --nan error")["result"]
    assert (result["sum"], result["count"], result["missing"]) == (4, 2, 1)


@pytest.mark.parametrize("half", [np.int8(-64), np.int64(-(2**62))], ids=["int8", "int64"])
def test_true_result_equal_to_the_fill_value_is_an_overflow(shardrun: Runner, half: Any) -> None:
    source = shardrun.store(np.array([1, 7, half], half.dtype), {"_FillValue": half.dtype.type(7)})
    shardrun.refuse(f"add {source} {source} -o out.h5", "overflow", "row 2")


def test_undeclared_nan_propagates_beside_declared_gaps(shardrun: Runner) -> None:
    stored = np.array([[1, FILL], [math.nan, FILL], [2, 3]], "f4")
    source = shardrun.store(stored, {"_FillValue": np.float32(FILL)})
    check_reduce(shardrun, np.ma.masked_array(stored, stored == FILL), axis="1", source=source)


@pytest.mark.parametrize("command", ["reduce {0}", "scan {0}", "add {0} {0}"])
def test_nan_error_names_file_and_row(shardrun: Runner, command: str) -> None:
    data = np.ones((900, 3), "f4")
    data[801, 1] = math.nan
    source = shardrun.store(data, name="bad.h5")
    shardrun.refuse(f"{command.format(source)} --nan error -o out.h5", "bad.h5", "row 801", ranks=2)


@pytest.mark.parametrize(
    ("dtype", "fill"), [("f4", 9.969209968386869e36), ("f8", 9.969209968386869e36), ("i2", -32767), ("u8", 2**64 - 2)]
)
def test_default_fill_value_of_netcdf(shardrun: Runner, dtype: str, fill: float) -> None:
    data = np.array([1, fill, 2], dtype)
    variable = {"_Netcdf4Coordinates": np.zeros(1, "i4")}
    for attributes, count in [(variable, 2), ({}, 3), ({**variable, "_FillValue": np.array(7, dtype)}, 3)]:
        report = shardrun.report(f"reduce {shardrun.store(data, attributes)} --stats count", device="cpu")
        assert report["result"]["count"] == count
