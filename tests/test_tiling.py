"""Shapes around the sizes of vectors, blocks and tiles, under the smallest memory limit."""

import math

import numpy as np
import pytest
from checks import assert_equal, check_reduce, check_scan, check_sos
from numpy.random import Generator
from runner import Runner
from samples import eighths, numbers, wide_floats

LIMIT = "--memory 16MiB"
WIDTHS = [1, 2, 3, 7, 33, 64, 65, 100, 1000, 1025, 4097, 16_384, 16_385]


@pytest.mark.parametrize("width", WIDTHS)
def test_widths(shardrun: Runner, rng: Generator, width: int) -> None:
    dtype = ["f4", "f8", "i2"][WIDTHS.index(width) % 3]
    data = numbers(rng, (max(3, 20_000 // width) | 1, width), dtype)
    source = shardrun.store(data)
    for axis in ("0", "1"):
        check_reduce(shardrun, data, "sum,min,argmax,var", axis, source=source, options=LIMIT)
        check_scan(shardrun, data, axis=axis, source=source, options=LIMIT)
    check_sos(shardrun, data, source=source, options=LIMIT)


@pytest.mark.parametrize("length", [63, 64, 65, 4095, 4096, 4097])
def test_lengths(shardrun: Runner, rng: Generator, length: int) -> None:
    data = wide_floats(rng, length, "f4", spread=8)
    check_reduce(shardrun, data, options=LIMIT)
    check_scan(shardrun, data, options=LIMIT)


@pytest.mark.parametrize(
    ("shape", "axis", "dtype", "ranks"),
    [
        ((3, 1_500_000), 1, "f8", 2),
        ((5, 300_000), 0, "f8", 2),
        ((700, 9000), 0, "f4", 1),
        ((1_000_003, 3), 0, "i4", 1),
        ((1_000_003, 3), 1, "f4", 1),
    ],
    ids=["long-rows", "very-wide", "wide", "tall-by-column", "tall-by-row"],
)
def test_lanes_larger_or_more_than_memory_holds(
    shardrun: Runner, rng: Generator, shape: tuple[int, int], axis: int, dtype: str, ranks: int
) -> None:
    data = eighths(rng, shape, dtype)
    wide = data.astype(f"{data.dtype.kind}8")
    arguments = f"{shardrun.store(data)} --axis {axis} {LIMIT}"
    output = shardrun.run(f"reduce {arguments} --stats sum,sumsq,min,argmax", ranks=ranks)
    assert_equal(output["sum"], wide.sum(axis), "/sum")
    assert_equal(output["sumsq"], (wide * wide).sum(axis), "/sumsq")
    assert_equal(output["min"], data.min(axis), "/min")
    assert_equal(output["argmax"], data.argmax(axis), "/argmax")
    assert_equal(shardrun.run(f"scan {arguments}", ranks=ranks)["scan"], wide.cumsum(axis), "/scan")


@pytest.mark.parametrize("layout", [{}, {"chunks": (2, 100_000)}], ids=["contiguous", "chunked"])
def test_rows_longer_than_a_tile(shardrun: Runner, rng: Generator, layout: dict[str, tuple[int, int]]) -> None:
    data = eighths(rng, (3, 1_500_000), "f8")
    source = shardrun.store(data, None, "long.h5", **layout)
    assert_equal(shardrun.run(f"sos {source} {LIMIT}")["sos"], (data * data).sum(axis=1))
    assert_equal(shardrun.run(f"scan {source} {LIMIT}", ranks=2)["scan"], data.cumsum().reshape(data.shape))
    assert_equal(shardrun.run(f"add {source} {source} {LIMIT}")["add"], data + data)


@pytest.mark.parametrize(("shape", "axis"), [((2, 1_200_000), 1), ((9, 100_000), 0)], ids=["long-rows", "very-wide"])
def test_sums_stay_exact_across_tiles(shardrun: Runner, rng: Generator, shape: tuple[int, int], axis: int) -> None:
    data = wide_floats(rng, shape, spread=900)
    output = shardrun.run(f"reduce {shardrun.store(data)} --axis {axis} --stats sum {LIMIT}")
    assert_equal(output["sum"], [math.fsum(lane) for lane in (data if axis else data.T).tolist()])


def test_positions_in_a_late_tile(shardrun: Runner) -> None:
    data = np.zeros((1_000_003, 3), "i8")
    data[999_998, 2] = 2**62
    source = shardrun.store(data)
    assert shardrun.report(f"reduce {source} --stats argmax {LIMIT}")["result"] == {"argmax": 999_998 * 3 + 2}
    shardrun.refuse(f"add {source} {source} {LIMIT} -o out.h5", "overflow", "row 999998", "column 2")
