"""reduce: exact sums, extremes and moments."""

import math
from typing import Any

import numpy as np
import pytest
from checks import check_reduce
from numpy.random import Generator
from references import DEFAULT_STATS
from runner import Runner
from samples import cancelling_floats, numbers, wide_floats

LARGEST = np.finfo("f8").max


@pytest.mark.smoke
@pytest.mark.parametrize(("axis", "dtype"), [("all", "f4"), ("all", "i2"), ("0", "f8"), ("1", "f8")])
def test_all_statistics(shardrun: Runner, rng: Generator, axis: str, dtype: str) -> None:
    check_reduce(shardrun, numbers(rng, (263, 37), dtype), axis=axis)


@pytest.mark.parametrize(
    ("axis", "dtype", "rows", "ranks"),
    [("all", "f4", 1009, 3), ("all", "i4", 3, 5), ("0", "f8", 1009, 2), ("0", "u2", 2, 3), ("1", "f4", 4, 5)],
)
def test_uneven_and_empty_shards(
    shardrun: Runner, rng: Generator, axis: str, dtype: str, rows: int, ranks: int
) -> None:
    check_reduce(shardrun, numbers(rng, (rows, 7), dtype), axis=axis, ranks=ranks)


def test_default_statistics_need_no_output(shardrun: Runner) -> None:
    result = shardrun.report(f"reduce {shardrun.store([[1, 2], [3, 6]])}")["result"]
    assert result == {"sum": 12, "min": 1, "max": 6, "mean": 3, "count": 4, "missing": 0}
    assert shardrun.files() == {"input0.h5"}


def test_more_than_65536_results_need_an_output(shardrun: Runner) -> None:
    fits, too_many = (shardrun.store(np.arange(rows)) for rows in (65_536, 65_537))
    assert shardrun.report(f"reduce {fits} --axis 1 --stats sum", ranks=2)["result"] == {"sum": list(range(65_536))}
    shardrun.refuse(f"reduce {too_many} --axis 1 --stats sum --json")


@pytest.mark.parametrize(("count", "dtype"), [(20_000_000, "f4"), (70_000, "f2")])
def test_ones_past_the_precision_of_their_type(shardrun: Runner, count: int, dtype: str) -> None:
    result = shardrun.report(f"reduce {shardrun.store(np.ones(count, dtype))}")["result"]
    assert (result["sum"], result["count"], result["mean"]) == (count, count, 1)


@pytest.mark.parametrize("ranks", [1, 2, 3, 4, 5])
def test_small_values_survive_between_large_ones(shardrun: Runner, ranks: int) -> None:
    assert shardrun.report(f"reduce {shardrun.store([1e16, 1, -1e16, 1])}", ranks=ranks)["result"]["sum"] == 2


@pytest.mark.parametrize(("dtype", "ranks"), [pytest.param("f8", 1, marks=pytest.mark.smoke), ("f8", 3), ("f4", 2)])
def test_cancellation_over_the_whole_exponent_range(shardrun: Runner, rng: Generator, dtype: str, ranks: int) -> None:
    check_reduce(shardrun, cancelling_floats(rng, 20_000, dtype), DEFAULT_STATS, ranks=ranks)


@pytest.mark.parametrize("axis", ["0", "1"])
def test_sums_equal_fsum_at_any_scale(shardrun: Runner, rng: Generator, axis: str) -> None:
    """Each lane has its own scale and spread, from subnormal to nearly the largest float."""
    lowest = rng.integers(-1080, 1000, (500, 1))
    highest = np.minimum(lowest + 2 ** rng.integers(0, 12, (500, 1)), 1010)
    data = np.ldexp(rng.uniform(-1, 1, (500, 151)), rng.integers(lowest, highest, (500, 151)))
    data[::2, :75] = -data[::2, 75:150]
    output = shardrun.run(f"reduce {shardrun.store(data.T if axis == '0' else data)} --axis {axis}", ranks=2)
    assert output["sum"].tolist() == [math.fsum(lane) for lane in data]


@pytest.mark.parametrize(("axis", "ranks"), [("0", 1), ("0", 3), ("1", 1)])
def test_sums_at_the_edges_of_float64(shardrun: Runner, axis: str, ranks: int) -> None:
    data = np.array(
        [
            [1, 2**-53, 0],  # a tie, down to even
            [1 + 2**-52, 2**-53, 0],  # a tie, up to even
            [1, 2**-53, 5e-324],  # the smallest float breaks the tie
            [-1, -(2**-53), -5e-324],
            [1, -(2**-54), -5e-324],  # floats are denser below a power of two
            [5e-324, 5e-324, 5e-324],
            [2**-1022, -5e-324, 0],
            [1e308, 1e308, -1e308],
            [-LARGEST, -LARGEST, LARGEST],
            [LARGEST, 2.0**970, -5e-324],  # just short of rounding to infinity
            [1e308, 5e-324, -1e308],
            [1e308, 1e308, -math.inf],
        ]
    )
    check_reduce(shardrun, data.T if axis == "0" else data, DEFAULT_STATS, axis, ranks=ranks)


@pytest.mark.parametrize(("axis", "dtype", "ranks"), [("0", "f8", 3), ("0", "f2", 1), ("1", "f4", 1)])
def test_every_triple_of_special_values(shardrun: Runner, axis: str, dtype: str, ranks: int) -> None:
    values = [0.0, -0.0, 1.5, -1.5, math.inf, -math.inf, math.nan]
    data = np.array(np.meshgrid(values, values, values), dtype).reshape(3, -1)
    check_reduce(shardrun, data if axis == "0" else data.T, axis=axis, ranks=ranks)


@pytest.mark.parametrize(
    ("background", "planted"),
    [
        (1.0, [math.inf, -math.inf]),
        (1.0, [math.nan, math.nan]),
        (0.0, [-0.0, -0.0]),
        (-0.0, [-0.0, -0.0]),
        (1.0, [7.0, 7.0]),
    ],
    ids=str,
)
def test_special_values_and_ties_in_different_shards(shardrun: Runner, background: float, planted: list[float]) -> None:
    data = np.full((3001, 3), background, "f4")
    data[[1400, 2900], [2, 0]] = planted
    check_reduce(shardrun, data, ranks=2)


def test_only_the_final_sum_can_overflow(shardrun: Runner) -> None:
    check_reduce(shardrun, np.repeat([1e308, -1e308], [5001, 5000]), DEFAULT_STATS, ranks=2)
    check_reduce(shardrun, np.repeat([2**63 - 1, -(2**63)], [5001, 5000]), DEFAULT_STATS, ranks=2)


def test_integer_sums_reach_the_limits_of_their_type(shardrun: Runner) -> None:
    check_reduce(shardrun, np.array([[2**62, -(2**62)], [2**62 - 1, -(2**62)]]), "sum", axis="0")
    check_reduce(shardrun, np.array([2**63, 2**63 - 1], "u8"), "sum")


@pytest.mark.parametrize(
    ("data", "options", "where", "ranks"),
    [
        (np.array([2**62, 2**62]), "", [], 2),
        (np.array([2**63, 2**63], "u8"), "", [], 1),
        (np.array([1e308, 1e308]), "", [], 2),
        (np.array([LARGEST, 2.0**970]), "", [], 1),
        (np.array([1e200]), "--stats sumsq", [], 1),
        (np.array([2**32]), "--stats sumsq", [], 1),
        (np.array([[0, 0], [1, 1], [-(2**63), -1]]), "--axis 1", ["row 2"], 3),
        (np.array([[0, 0, -1e308], [1, 1, -1e308]]), "--axis 0", ["column 2"], 1),
    ],
    ids=["int64", "uint64", "float64", "by-rounding", "float-sumsq", "integer-sumsq", "row", "column"],
)
def test_overflow(shardrun: Runner, data: Any, options: str, where: list[str], ranks: int) -> None:
    shardrun.refuse(f"reduce {shardrun.store(data)} {options} -o out.h5", "overflow", *where, ranks=ranks)


def test_sumsq_is_rounded_once(shardrun: Runner, rng: Generator) -> None:
    # The lowest scales make subnormal results, and squares too small to be floats themselves.
    scales = 2.0 ** np.concatenate([np.arange(-545, -500), np.arange(-500, 500, 10)])
    check_reduce(shardrun, wide_floats(rng, (101, len(scales)), spread=3) * scales, "sumsq", axis="0", ranks=2)


def test_variance_survives_a_large_offset(shardrun: Runner, rng: Generator) -> None:
    data = rng.standard_normal((4001, 5)) + [0, 1e9, -1e15, 1e100, 1e200]
    check_reduce(shardrun, data, "mean,var,std", axis="0", ranks=3)
    check_reduce(shardrun, data[:, 2], "mean,var,std")
    check_reduce(shardrun, 2**62 + rng.integers(0, 10, 1001), "var,std")


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u8"])
@pytest.mark.parametrize("shape", [(40_003, 3), (701, 2100)], ids=str)
def test_first_extremes_of_integer_columns(
    shardrun: Runner, rng: Generator, dtype: str, shape: tuple[int, int]
) -> None:
    data = rng.integers(1, 120, shape).astype(dtype)
    data[:, 0] = np.iinfo(dtype).max
    data[:-9, :2] = 7
    data[-1, 2] = np.iinfo(dtype).min
    source = shardrun.store(data, {"_FillValue": data.dtype.type(7)})
    check_reduce(shardrun, np.ma.masked_equal(data, 7), "argmin,argmax,missing", "0", source=source, ranks=2)
