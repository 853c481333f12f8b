"""add: element by element, in NumPy's result type or the one asked for."""

import math
from typing import Any

import h5py
import numpy as np
import pytest
from checks import assert_equal, check_add
from numpy.random import Generator
from runner import Runner
from samples import numbers


@pytest.mark.parametrize(
    ("left", "right"),
    [
        pytest.param("f4", "f4", marks=pytest.mark.smoke),
        ("i1", "u1"),
        ("u4", "i4"),
        ("u1", "f2"),
        ("f4", "i4"),
        ("f4", "f8"),
        ("i8", "f4"),
        ("i8", "u8"),
    ],
)
def test_result_type(shardrun: Runner, rng: Generator, left: str, right: str) -> None:
    check_add(shardrun, numbers(rng, (263, 37), left), numbers(rng, (263, 37), right))


@pytest.mark.parametrize(("rows", "ranks"), [(1009, 3), (3, 5)])
def test_uneven_and_empty_shards(shardrun: Runner, rng: Generator, rows: int, ranks: int) -> None:
    check_add(shardrun, numbers(rng, (rows, 7), "f8"), numbers(rng, (rows, 7), "f8"), ranks=ranks)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_every_pair_of_special_values(shardrun: Runner, dtype: str) -> None:
    limits = np.finfo(dtype)
    values = [0.0, -0.0, 1, limits.eps / 2, limits.smallest_subnormal, -limits.tiny, math.inf, -math.inf, math.nan]
    left, right = np.array(np.meshgrid(values, values), dtype)
    check_add(shardrun, left, right)


def test_integers_reach_the_limits_of_their_type(shardrun: Runner) -> None:
    output = check_add(shardrun, np.array([2**62, -(2**62)]), np.array([2**62 - 1, -(2**62)]))
    assert not output.fill_values  # else the next step would take the minimum for a missing value


@pytest.mark.parametrize(
    ("left", "right", "dtype", "expected"),
    [
        (1 + 2**-24, 2**-80, "float32", 1 + 2**-23),  # by way of float64 these three would be ties
        (1 + 2**-11, 2**-80, "float16", 1 + 2**-10),
        (2**60 + 2**36, 1, "float32", 2.0**60 + 2.0**37),
        (np.float32(1), np.float32(2**-40), "float64", 1 + 2**-40),
        (np.int8(127), np.int8(127), "int16", 254),
        (2**62, 2**62, "uint64", 2**63),
        (0.5, 1.5, "int32", 2),
    ],
    ids=str,
)
def test_dtype_rounds_the_exact_sum_once(shardrun: Runner, left: Any, right: Any, dtype: str, expected: Any) -> None:
    output = shardrun.run(f"add {shardrun.store([left])} {shardrun.store([right])} --dtype {dtype}")
    assert_equal(output["add"], np.array([expected], dtype))


def test_integer_dtype_needs_whole_results(shardrun: Runner) -> None:
    shardrun.refuse(f"add {shardrun.store([1.0, 1.0])} {shardrun.store([1.0, 0.5])} --dtype int32 -o out.h5", "row 1")


@pytest.mark.parametrize(
    ("large", "ranks"),
    [(np.int8(-65), 1), (np.uint8(128), 1), (2**62, 3), (np.uint64(2**63), 1), (np.float16(4e4), 1), (1e308, 2)],
    ids=str,
)
def test_overflow_says_where(shardrun: Runner, large: Any, ranks: int) -> None:
    data = np.ones((900, 3), type(large))
    data[800, 2] = large
    source = shardrun.store(data)
    shardrun.refuse(f"add {source} {source} -o out.h5", "overflow", "row 800", "column 2", ranks=ranks)


@pytest.mark.parametrize("other", ["f8", "u8"])
def test_operand_that_float64_cannot_hold(shardrun: Runner, other: str) -> None:
    integers = shardrun.store([1, 2**60, 2**53 + 1], name="integers.h5")
    shardrun.refuse(f"add {shardrun.store(np.ones(3, other))} {integers} -o out.h5", "integers.h5", "row 2")


def test_shapes_must_agree(shardrun: Runner) -> None:
    for left, right in [((4, 3), (5, 3)), ((4, 3), (4, 1)), ((4, 2, 3), (4, 3, 2))]:
        shardrun.refuse(f"add {shardrun.store(np.ones(left))} {shardrun.store(np.ones(right))} -o out.h5")


@pytest.mark.parametrize(
    ("left", "right", "are_kept"),
    [
        ("K", "kelvin", True),
        ("K", "", False),
        ("", "K", False),
        ("degrees from north", "degrees from north", True),
        *((units, units, False) for units in ("days SINCE 2001-1-1", "days after 2001-1-1", "h @ 2001-1-1")),
    ],
)
def test_units_are_those_of_the_expression(shardrun: Runner, left: str, right: str, are_kept: bool) -> None:
    inputs = f"{shardrun.store([1.0], {'units': left})} {shardrun.store([2.0], {'units': right})}"
    for command, options in (("add", ""), ("map", "--expr x1+x2")):
        shardrun.succeed(f"{command} {inputs} {options} -o {command}.h5")
        with h5py.File(shardrun.folder / f"{command}.h5") as file:
            assert ("units" in file[command].attrs) == are_kept, command
