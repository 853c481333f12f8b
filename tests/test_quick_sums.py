"""The CPU's quick sums hold only within a range of exponents. These inputs lie on either side of each limit."""

import numpy as np
import pytest
from checks import check_add, check_reduce, check_sos

STATS = "sum,min,max,mean,count,missing"


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("axis", "stats"), [("0", STATS), ("1", STATS), ("1", "sumsq"), ("all", "sum,sumsq")])
def test_each_line_has_one_value_further_below_the_rest(shardrun, rng, dtype, axis, stats):
    # The large values cancel, so the sum is the small one alone, with every bit set.
    lines, half = 110, 150
    large = (1 + rng.random((lines, half))).astype(dtype) * 2**20
    small = np.ldexp(2 - np.finfo(dtype).eps, 19 - np.arange(lines)).astype(dtype)
    data = np.column_stack([large[:, :5], small, large[:, 5:], -large])
    check_reduce(shardrun, np.ascontiguousarray(data.T) if axis == "0" else data, stats, axis=axis)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4"])
@pytest.mark.parametrize("shape", [(17_000, 3), (2, 16_384), (130, 2100)])
def test_integers_at_their_limits_do_not_wrap_in_narrow_lanes(shardrun, dtype, shape):
    limits = np.iinfo(dtype)
    data = np.full(shape, limits.min or limits.max, dtype)
    data[1, 1] = 1
    for axis in ("0", "1", "all"):
        check_reduce(shardrun, data, f"{STATS},var", axis=axis)
    if limits.bits < 32:
        check_sos(shardrun, data)


def test_sums_of_float16_round_once(shardrun, rng):
    finite = rng.integers(0, 0x7400, (2, 50_000)) | rng.integers(0, 2, (2, 50_000)) << 15
    check_add(shardrun, *finite.astype("u2").view("f2"))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_longest_row_of_values_just_below_a_power_of_two(shardrun, dtype, sign):
    data = np.full((2, 16_384), sign * (1 - np.finfo(dtype).epsneg), dtype)
    check_reduce(shardrun, data, "sum,sumsq,var", axis="1")


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("jump", [1, 2, 3, 20, 60, -1, -25, -60])
def test_magnitudes_that_change_from_one_run_to_the_next(shardrun, rng, dtype, jump):
    # Each run of a long line is first summed with the exponent of the run before it.
    exponents = np.repeat([0, jump, jump, 0, jump], 4096)
    values = np.ldexp(2 - rng.random(exponents.size) / 64, exponents).astype(dtype)
    small = np.ldexp(rng.random(exponents.size), exponents).astype(dtype)
    check_reduce(shardrun, np.concatenate([values, small, -values]), STATS)
