"""scan: running sums, minima and maxima."""

import math
from typing import Any

import numpy as np
import pytest
from checks import assert_equal, check_scan
from numpy.random import Generator
from runner import Runner
from samples import eighths, numbers, wide_floats


@pytest.mark.smoke
@pytest.mark.parametrize(
    ("op", "axis", "dtype"), [("sum", "all", "f4"), ("max", "all", "i2"), ("sum", "0", "f8"), ("sum", "1", "i4")]
)
def test_inclusive(shardrun: Runner, rng: Generator, op: str, axis: str, dtype: str) -> None:
    check_scan(shardrun, numbers(rng, (263, 37), dtype), op, axis)


@pytest.mark.parametrize(
    ("op", "axis", "dtype", "ranks"),
    [
        ("sum", "all", "f8", 3),
        ("sum", "0", "i1", 2),
        ("min", "all", "u2", 2),
        ("min", "0", "f4", 3),
        ("max", "all", "f2", 1),
        ("max", "0", "i8", 2),
        ("max", "1:", "u1", 1),
    ],
)
def test_exclusive(shardrun: Runner, rng: Generator, op: str, axis: str, dtype: str, ranks: int) -> None:
    check_scan(shardrun, numbers(rng, (1009, 3, 2), dtype), op, axis, exclusive=True, ranks=ranks)


@pytest.mark.parametrize(("op", "axis"), [("min", "all"), ("max", "0")])
def test_extremes_that_keep_changing(shardrun: Runner, rng: Generator, op: str, axis: str) -> None:
    drift = -0.1 if op == "min" else 0.1
    walk = (drift + rng.standard_normal(30_003)).cumsum().reshape(-1, 3)
    check_scan(shardrun, walk, op, axis, ranks=3)


def test_empty_shards(shardrun: Runner, rng: Generator) -> None:
    assert shardrun.run(f"scan {shardrun.store([1, 2, 3])}", ranks=5)["scan"].tolist() == [1, 3, 6]
    check_scan(shardrun, numbers(rng, (3, 7), "f8"), axis="0", ranks=5)


def test_float32_ones_past_the_precision_of_their_type(shardrun: Runner) -> None:
    output = shardrun.run(f"scan {shardrun.store(np.ones(20_000_000, 'f4'))}")
    assert_equal(output["scan"], np.arange(1.0, 20_000_001))


def test_int32_prefixes_are_64_bit(shardrun: Runner) -> None:
    output = shardrun.run(f"scan {shardrun.store(np.full(3, 2_000_000_000, 'i4'))}")
    assert_equal(output["scan"], [2_000_000_000, 4_000_000_000, 6_000_000_000])


@pytest.mark.parametrize(("axis", "shape"), [("all", (100_001,)), ("0", (50_001, 2)), ("1", (2, 50_001))])
def test_error_does_not_grow_with_length(shardrun: Runner, axis: str, shape: tuple[int, ...]) -> None:
    # A plain running sum drops every value after the ones, and breaks the bound within a thousand steps.
    data = np.full(shape, 1.1e-16)
    data[np.s_[:, 0] if axis == "1" else 0] = 1
    check_scan(shardrun, data, axis=axis)


def test_wide_exponent_range_and_subnormals(shardrun: Runner, rng: Generator) -> None:
    data = wide_floats(rng, 10_001, spread=1000)
    check_scan(shardrun, data[np.argsort(np.abs(data))], ranks=2)  # growing, so that every value matters
    check_scan(shardrun, rng.integers(-1000, 1000, 10_001) * 5e-324)


@pytest.mark.parametrize("op", ["sum", "min", "max"])
def test_every_triple_of_special_values(shardrun: Runner, op: str) -> None:
    values = [0.0, -0.0, 1.5, math.inf, -math.inf, math.nan]
    data = np.array(np.meshgrid(values, values, values)).reshape(3, -1)
    check_scan(shardrun, data, op, "0", ranks=3)
    check_scan(shardrun, data.T.astype("f4"), op, "1")


@pytest.mark.parametrize(("op", "later"), [("sum", -math.inf), ("min", math.nan), ("max", math.nan)])
def test_special_values_carry_across_shards(shardrun: Runner, op: str, later: float) -> None:
    data = np.ones(30_001, "f4")
    data[[5000, 15_000]] = math.inf, later
    check_scan(shardrun, data, op, ranks=3)


def test_zero_sum_is_positive(shardrun: Runner) -> None:
    assert_equal(shardrun.run(f"scan {shardrun.store([-0.0, -0.0, -1.0, 1.0])}")["scan"], [0.0, 0.0, -1.0, 0.0])


@pytest.mark.parametrize("large", [1e308, 2**63 - 1])
def test_only_written_prefixes_can_overflow(shardrun: Runner, large: float) -> None:
    # Every prefix fits, but the sum of two neighbours may not.
    check_scan(shardrun, np.array([-large, *[large, large, -large, -large] * 2500]), ranks=2)
    check_scan(shardrun, np.array([large, large]), exclusive=True)


@pytest.mark.parametrize(
    ("large", "options", "ranks"),
    [(2**62, "", 3), (1e308, "", 2), (2**62, "--axis 0", 2), (100, "--dtype int8", 1), (3e38, "--dtype float32", 1)],
)
def test_overflow_says_where(shardrun: Runner, large: Any, options: str, ranks: int) -> None:
    data = np.zeros((900, 3), type(large))
    data[[10, 800, 801], 1] = large, large, -large
    command = f"scan {shardrun.store(data)} {options} -o out.h5"
    shardrun.refuse(command, "overflow", "row 800", "column 1", ranks=ranks)


def test_negative_prefix_overflows_an_unsigned_type(shardrun: Runner) -> None:
    shardrun.refuse(f"scan {shardrun.store([1, -2, 5])} --dtype uint64 -o out.h5", "overflow", "row 1")


def test_dtype_rounds_once_at_the_end(shardrun: Runner, rng: Generator) -> None:
    data = np.abs(eighths(rng, 50_001))
    output = shardrun.run(f"scan {shardrun.store(data)} --dtype float32", ranks=2)
    assert_equal(output["scan"], data.cumsum(dtype="f8").astype("f4"))
    # By way of float64 the second prefix would become a tie, and round down.
    output = shardrun.run(f"scan {shardrun.store([2**60 + 2**36, 1])} --dtype float32")
    assert_equal(output["scan"], np.array([2.0**60, 2.0**60 + 2.0**37], "f4"))


def test_integer_dtype_needs_whole_results(shardrun: Runner) -> None:
    output = shardrun.run(f"scan {shardrun.store([1.0, -3.0, 300.0])} --dtype int16")
    assert_equal(output["scan"], np.array([1, -2, 298], "i2"))
    shardrun.refuse(f"scan {shardrun.store([1.0, 0.5, 0.5])} --dtype int16 -o out.h5", "row 1")


def test_exclusive_minimum_starts_at_the_maximum_of_the_output_type(shardrun: Runner) -> None:
    output = shardrun.run(f"scan {shardrun.store([5, 3, 4])} --op min --exclusive --dtype int16")
    assert_equal(output["scan"], np.array([32_767, 5, 3], "i2"))


@pytest.mark.smoke
@pytest.mark.parametrize(("axis", "dtype", "ranks"), [("all", "f8", 3), ("0", "f4", 2), ("1", "f8", 1)])
def test_integer_dtype_is_exact_beyond_the_precision_of_floats(
    shardrun: Runner, rng: Generator, axis: str, dtype: str, ranks: int
) -> None:
    whole = rng.integers(-9, 9, (9000, 4))
    whole[:4000:2, ::2], whole[1:4000:2, ::2] = [2**62, -(2**60)], [-(2**62), 2**60]
    whole[4000, 0] = -(2**61)
    output = shardrun.run(f"scan {shardrun.store(whole.astype(dtype))} --axis {axis} --dtype int64", ranks=ranks)
    assert_equal(output["scan"], whole.cumsum(None if axis == "all" else int(axis)).reshape(whole.shape))


@pytest.mark.parametrize(
    ("second", "phrase"), [(1e-20, "whole"), (math.nan, "whole"), (2.0**63, "overflow"), (-1e300, "overflow")]
)
def test_integer_dtype_refuses_what_floats_would_hide(shardrun: Runner, second: float, phrase: str) -> None:
    shardrun.refuse(f"scan {shardrun.store([1, second, 1])} --dtype int64 -o out.h5", phrase, "row 1")


@pytest.mark.parametrize("last", [1e30, 0.5])
def test_an_exclusive_scan_refuses_only_results(shardrun: Runner, last: float) -> None:
    data = np.ones(3 * 4096)
    data[-1] = last
    command = "scan {} --exclusive --dtype int64"
    assert_equal(shardrun.run(command.format(shardrun.store(data)))["scan"], np.arange(len(data)))
    data[8191] = last
    shardrun.refuse(command.format(shardrun.store(data)) + " -o out.h5", "row 8192", ranks=3)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_late_infinity_changes_no_earlier_bit(shardrun: Runner, rng: Generator, dtype: str) -> None:
    """Values that are all finite take quicker loops, on either device."""
    data = np.ldexp(rng.standard_normal(3 * 4096 + 77), rng.integers(0, 40, 3 * 4096 + 77)).astype(dtype)
    finite = shardrun.run(f"scan {shardrun.store(data)}")["scan"]
    data[-1] = np.inf
    assert shardrun.run(f"scan {shardrun.store(data)}")["scan"][:-1].tobytes() == finite[:-1].tobytes()
