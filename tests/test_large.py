"""Counts and offsets beyond 32 bits. These need about 5 GB of disk."""

import h5py
import numpy as np
import pytest
from runner import Runner

pytestmark = pytest.mark.slow


def store_ones(shardrun: Runner, count: int, last: int = 1) -> str:
    block = np.ones(2**26, "i1")
    with h5py.File(shardrun.folder / "ones.h5", "w") as file:
        data = file.create_dataset("data", (count,), block.dtype)
        for start in range(0, count, len(block)):
            data[start : start + len(block)] = block[: count - start]
        data[-1] = last
    return "ones.h5:/data"


def test_just_under_2_to_the_31_values(shardrun: Runner) -> None:
    count = 2**31 - 100
    result = shardrun.report(f"reduce {store_ones(shardrun, count)}")["result"]
    assert result == {"sum": count, "min": 1, "max": 1, "mean": 1, "count": count, "missing": 0}


def test_more_than_2_to_the_32_values(shardrun: Runner) -> None:
    count = 2**32 + 10
    command = f"reduce {store_ones(shardrun, count, last=5)} --stats sum,count,argmax"
    for ranks in (1, 2):
        assert shardrun.report(command, ranks=ranks)["result"] == {
            "sum": count + 4,
            "count": count,
            "argmax": count - 1,
        }


@pytest.mark.parametrize("ranks", [1, 2])
def test_output_over_2_gib(shardrun: Runner, ranks: int) -> None:
    count = 2**28 + 10
    shardrun.succeed(f"scan {store_ones(shardrun, count)} -o out.h5", ranks=ranks)
    assert shardrun.read("out.h5", "scan", np.s_[-20:]).tolist() == list(range(count - 19, count + 1))
    assert shardrun.read("out.h5", "scan", np.s_[:: 2**24]).tolist() == list(range(1, count + 1, 2**24))


def test_kmeans_on_nine_million_columns(shardrun: Runner, rng: np.random.Generator) -> None:
    data = rng.integers(0, 4, (4, 9_000_000), "i1") + np.array([[0], [50], [0], [50]], "i1")
    output = shardrun.run(f"kmeans {shardrun.store(data)} -k 2 --init first")
    assert output["labels"].tolist() == [0, 1, 0, 1]
    assert np.array_equal(output["centroids"], (data[:2] + data[2:]) / 2)
