"""sos: each row's sum of squares."""

import math
from typing import Any

import numpy as np
import pytest
from checks import assert_equal, check_sos
from numpy.random import Generator
from runner import Runner
from samples import eighths, numbers, wide_floats


@pytest.mark.smoke
@pytest.mark.parametrize(("shape", "dtype"), [((1001, 3), "i2"), ((9, 1500), "f4")], ids=["narrow", "wide"])
def test_rows(shardrun: Runner, rng: Generator, shape: tuple[int, int], dtype: str) -> None:
    check_sos(shardrun, numbers(rng, shape, dtype))


@pytest.mark.parametrize(("rows", "ranks"), [(1009, 3), (3, 5)])
def test_uneven_and_empty_shards(shardrun: Runner, rng: Generator, rows: int, ranks: int) -> None:
    check_sos(shardrun, wide_floats(rng, (rows, 7), spread=500), ranks=ranks)


def test_squares_too_large_for_the_input_type(shardrun: Runner) -> None:
    assert_equal(shardrun.run(f"sos {shardrun.store(np.array([[50_000, 50_000]], 'i4'))}")["sos"], [5_000_000_000])
    check_sos(shardrun, np.array([[3e38, -3e38], [1e-45, 1e-45]], "f4"))
    check_sos(shardrun, np.array([[2**32 - 1, 92_681]], "u4"))
    check_sos(shardrun, np.array([[-3_037_000_499, 1]]))


def test_error_does_not_grow_with_length(shardrun: Runner) -> None:
    data = np.full((1, 200_001), 1.04e-8)  # each square is under half a unit in the last place of 1
    data[0, 0] = 1
    check_sos(shardrun, data)


def test_special_values(shardrun: Runner) -> None:
    check_sos(shardrun, np.array([[math.inf, -math.inf], [math.nan, math.inf], [-0.0, -0.0], [1e200, math.inf]]))


@pytest.mark.parametrize(
    ("large", "options"),
    [(np.int32(-(2**31)), ""), (2**32, ""), (np.uint32(2**32 - 1), ""), (1e154, ""), (200.0, "--dtype float16")],
    ids=["int32", "int64", "uint32", "float64", "float16"],
)
def test_overflow_says_where(shardrun: Runner, large: Any, options: str) -> None:
    data = np.ones((900, 2), type(large))
    data[800] = large
    shardrun.refuse(f"sos {shardrun.store(data)} {options} -o out.h5", "overflow", "row 800", ranks=2)


def test_dtype_rounds_once_at_the_end(shardrun: Runner, rng: Generator) -> None:
    data = eighths(rng, (301, 50), "f8")
    output = shardrun.run(f"sos {shardrun.store(data)} --dtype float32")
    assert_equal(output["sos"], (data * data).sum(axis=1).astype("f4"))


def test_integer_dtype_is_exact_beyond_the_precision_of_floats(shardrun: Runner) -> None:
    output = shardrun.run(
        f"sos {shardrun.store([[2.0**27 + 1, 0, 0, 0], [2.0**27, 1, 0, 0], [0.5] * 4])} --dtype int64"
    )
    assert_equal(output["sos"], [(2**27 + 1) ** 2, 2**54 + 1, 1])


@pytest.mark.parametrize("width", [2, 16_385])
@pytest.mark.parametrize("row", [[1, 1e-9], [3.1e9, 0.5], [3.1e9, 1e-30]], ids=str)
def test_integer_dtype_refuses_a_fraction_however_small(shardrun: Runner, row: list[float], width: int) -> None:
    data = np.zeros((2, width))
    data[1, :2] = row
    shardrun.refuse(f"sos {shardrun.store(data)} --dtype uint64 -o out.h5", "whole", "row 1")
