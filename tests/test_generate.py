"""generate: seeded random data. Statistical checks allow six standard errors."""

import math

import numpy as np
import pytest
from checks import assert_equal
from references import Array
from runner import Runner


def generate(shardrun: Runner, arguments: str, ranks: int = 1) -> Array:
    shardrun.succeed(f"generate {arguments} --force -o generated.h5", ranks=ranks, device="")
    return shardrun.read("generated.h5", "data")


def assert_moments(values: Array, mean: float, deviation: float) -> None:
    allowance = 6 * deviation / math.sqrt(values.size)
    assert values.mean(dtype="f8") == pytest.approx(mean, abs=allowance)
    assert values.std(dtype="f8") == pytest.approx(deviation, abs=allowance)


@pytest.mark.parametrize(("kind", "ranks"), [("uniform", 2), ("normal", 3), ("integers", 5), ("blobs", 3)])
def test_seed_alone_decides_the_values(shardrun: Runner, kind: str, ranks: int) -> None:
    arguments = f"{kind} --shape 10007,3"
    data = generate(shardrun, arguments)
    assert (data.shape, data.dtype) == ((10_007, 3), "i8" if kind == "integers" else "f4")
    assert_equal(generate(shardrun, f"{arguments} --seed 0", ranks), data)
    assert (generate(shardrun, f"{arguments} --seed 1") != data).mean() > 0.9


def test_fewer_rows_than_ranks(shardrun: Runner) -> None:
    data = generate(shardrun, "normal --shape 2")
    assert data.shape == (2,)
    assert_equal(generate(shardrun, "normal --shape 2", ranks=3), data)


@pytest.mark.parametrize(
    ("options", "dtype", "low", "high"),
    [("", "f4", 0, 1), ("--range -3:5.5 --dtype float64", "f8", -3, 5.5), ("--range 1:2 --dtype float16", "f2", 1, 2)],
)
def test_uniform(shardrun: Runner, options: str, dtype: str, low: float, high: float) -> None:
    data = generate(shardrun, f"uniform --shape 100000 {options}")
    assert data.dtype == dtype
    assert low <= data.min() and data.max() < high  # in float16, rounding alone would reach the end
    assert_moments(data, (low + high) / 2, (high - low) / math.sqrt(12))


@pytest.mark.parametrize(
    ("options", "dtype", "low", "high"), [("", "i8", 0, 100), ("--range -128:128 --dtype int8", "i1", -128, 128)]
)
def test_integers(shardrun: Runner, options: str, dtype: str, low: int, high: int) -> None:
    data = generate(shardrun, f"integers --shape 100000 {options}")
    assert data.dtype == dtype
    assert np.unique(data).tolist() == list(range(low, high))
    assert_moments(data, (low + high - 1) / 2, math.sqrt(((high - low) ** 2 - 1) / 12))


def test_normal(shardrun: Runner) -> None:
    data = generate(shardrun, "normal --shape 50000,4 --dtype float64")
    assert_moments(data, 0, 1)
    assert (np.abs(data) > 2).mean() == pytest.approx(math.erfc(math.sqrt(2)), abs=0.003)
    neighbours = np.hstack([data[:-1], data[1:]])
    assert np.abs(np.corrcoef(neighbours.T) - np.eye(8)).max() < 6 / math.sqrt(len(data))


@pytest.mark.parametrize(
    ("options", "count", "low", "high"), [("", 8, -10, 10), ("--centers 3 --range 100:200", 3, 100, 200)]
)
def test_blobs(shardrun: Runner, options: str, count: int, low: float, high: float) -> None:
    # With 64 columns the rows of one blob lie about 11 apart, and centres at least about 50.
    rest = generate(shardrun, f"blobs --shape 4000,64 {options}").astype("f8")
    for _ in range(count):
        near = np.linalg.norm(rest - rest[0], axis=1) < 25
        blob, rest = rest[near], rest[~near]
        center = blob.mean(axis=0)
        assert low - 0.5 < center.min() < (low + high) / 2 < center.max() < high + 0.5
        assert_moments(blob - center, 0, 1)
    assert len(rest) == 0


@pytest.mark.parametrize(
    "arguments",
    [
        "uniform",
        "poisson --shape 10",
        "uniform --shape ten",
        "uniform --shape 10 --range 5:1",
        "integers --shape 1000 --range 0:300 --dtype int8",
        "blobs --shape 10,2 --centers 0",
    ],
)
def test_bad_usage(shardrun: Runner, arguments: str) -> None:
    shardrun.refuse(f"generate {arguments} -o out.h5", device="")
