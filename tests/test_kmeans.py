"""kmeans: Lloyd's algorithm, bit for bit."""

import math
from dataclasses import replace

import numpy as np
import pytest
from checks import assert_equal
from kmeans_reference import assert_clustering, check_kmeans, lloyd
from numpy.random import Generator
from references import Array
from runner import Runner
from samples import blobs, wide_floats


@pytest.mark.parametrize(
    ("rows", "columns", "k", "dtype", "ranks"),
    [
        pytest.param(1001, 5, 7, "f4", 1, marks=pytest.mark.smoke),
        (1001, 1, 4, "f8", 2),
        (301, 1000, 5, "f4", 2),
        (1001, 3, 1, "f8", 3),
        (4099, 2, 300, "f4", 1),
        (2003, 33, 65, "f8", 5),
        (2003, 128, 16, "f2", 1),
        (17, 4, 17, "f4", 3),
    ],
)
def test_lloyd(shardrun: Runner, rng: Generator, rows: int, columns: int, k: int, dtype: str, ranks: int) -> None:
    check_kmeans(shardrun, blobs(rng, rows, columns, 6, dtype), k, ranks=ranks)


def test_trailing_axes_are_columns(shardrun: Runner, rng: Generator) -> None:
    check_kmeans(shardrun, blobs(rng, 301, 6, 3).reshape(301, 2, 3), 3)


@pytest.mark.parametrize(("max_iter", "tol"), [(300, 0), (300, 0.02), (300, 1)])
def test_stopping(shardrun: Runner, rng: Generator, max_iter: int, tol: float) -> None:
    check_kmeans(shardrun, blobs(rng, 2001, 3, 4), 9, max_iter=max_iter, tol=tol)


def test_default_stopping(shardrun: Runner, rng: Generator) -> None:
    data = rng.random((30_001, 2))  # enough rows for the default tolerance to allow three changes
    output = shardrun.run(f"kmeans {shardrun.store(data)} -k 4 --init first")
    assert_clustering(output, lloyd(data, data[:4]))


def test_ties_go_to_the_lowest_centroid(shardrun: Runner, rng: Generator) -> None:
    grid = rng.integers(0, 5, (2001, 3))
    check_kmeans(shardrun, grid, 12, max_iter=0)
    check_kmeans(shardrun, grid, 40, ranks=3)


def test_labels_that_depend_on_the_order_of_rounding(shardrun: Runner, rng: Generator) -> None:
    # A row of equal values is equally far from every permutation of one centroid, but for rounding.
    start = rng.permuted(np.tile(rng.standard_normal(19), (8, 1)), axis=1)
    data = np.repeat(rng.standard_normal((2001, 1)), 19, axis=1)
    check_kmeans(shardrun, data, start, max_iter=0)


def test_centroids_are_exact_sums(shardrun: Runner, rng: Generator) -> None:
    check_kmeans(shardrun, wide_floats(rng, (2001, 4), spread=300), 3, ranks=2)
    check_kmeans(shardrun, blobs(rng, 2001, 4, 5, "f8") * [1, 1e-30, 1, 1] + [1e12, 0, -1e9, 0], 5)


@pytest.mark.parametrize("ranks", [pytest.param(1, marks=pytest.mark.smoke), 3])
def test_empty_clusters_restart_at_the_farthest_rows(shardrun: Runner, rng: Generator, ranks: int) -> None:
    data = blobs(rng, 901, 2, 3)
    data[[5, 450, 700, 890]] = [[0, 30], [30, 0], [0, -40], [-30, 0]]  # three tie for second farthest
    start = np.array([[500.0, 500], [0, 0], [600, 600], [0, 0]])
    output = check_kmeans(shardrun, data, start, max_iter=1, ranks=ranks)
    assert output["centroids"][[0, 2, 3]].tolist() == data[[700, 5, 450]].tolist()


def test_large_offset(shardrun: Runner) -> None:
    output = shardrun.run(f"kmeans {shardrun.store(np.array([0, 1, 10, 11], 'f4') + 1e6)} -k 2")
    assert sorted(output["centroids"].flat) == [1_000_000.5, 1_000_010.5]
    assert output.result["inertia"] == 1


def test_small_spread_far_from_the_mean(shardrun: Runner) -> None:
    data = np.array([4096.25, 4095.75, -4096.25, -4095.75], "f4")
    assert shardrun.run(f"kmeans {shardrun.store(data)} -k 2").result["inertia"] == 0.25


def test_equal_starting_centroids(shardrun: Runner) -> None:
    output = shardrun.run(f"kmeans {shardrun.store([3, 3, 20, 22])} -k 2 --init first")
    assert output["centroids"].tolist() == [[3], [21]]
    assert output.result["inertia"] == 2


@pytest.mark.parametrize("init", ["first", "random", "kmeans++"])
def test_fewer_distinct_rows_than_clusters(shardrun: Runner, init: str) -> None:
    output = shardrun.run(f"kmeans {shardrun.store(np.repeat([1.0, 9.0], 50))} -k 3 --init {init}", ranks=2)
    assert output.result["inertia"] == 0
    assert np.isfinite(output["centroids"]).all()
    assert sorted(output["sizes"]) == [0, 50, 50]
    assert output.stderr.count("2 of 3 clusters are in use") == 1


def test_fewer_rows_than_ranks(shardrun: Runner) -> None:
    source = shardrun.store([0.0, 5.0, 9.0])
    assert shardrun.run(f"kmeans {source} -k 3", ranks=4).result["inertia"] == 0
    shardrun.refuse(f"kmeans {source} -k 4 -o out.h5", ranks=4)


def test_no_rows(shardrun: Runner) -> None:
    shardrun.refuse(f"kmeans {shardrun.store(np.zeros((0, 2)))} -k 1 -o out.h5")


@pytest.mark.parametrize(("bad", "ranks"), [(math.nan, 3), (-math.inf, 2), (2**53 + 1, 2)])
def test_unusable_value_in_the_last_shard(shardrun: Runner, bad: float, ranks: int) -> None:
    data = np.arange(1800, dtype=type(bad)).reshape(900, 2)
    data[897, 1] = bad
    shardrun.refuse(f"kmeans {shardrun.store(data, name='bad.h5')} -k 2 -o out.h5", "bad.h5", "row 897", ranks=ranks)


def test_values_near_1e200(shardrun: Runner) -> None:
    output = shardrun.run(f"kmeans {shardrun.store([1e200, 2e200, 4e200, 4e200, 2e200, 1e200])} -k 3")
    assert sorted(output["centroids"].flat) == [1e200, 2e200, 4e200]
    assert output.result["inertia"] == 0
    # With one cluster the inertia itself is too large.
    shardrun.refuse(f"kmeans {shardrun.store([1e200, -1e200])} -k 1 -o out.h5", "overflow")


def test_squares_that_would_overflow(shardrun: Runner, rng: Generator) -> None:
    centers = np.array([[0.0, 4.0], [4.0, 0.0], [-4.0, -4.0]])
    data = centers[rng.integers(3, size=501)] + rng.standard_normal((501, 2)) * 2.0**-30
    start, scale = centers + 1, 2.0**520
    output = shardrun.run(f"kmeans {shardrun.store(data * scale)} -k 3 --init {shardrun.store(start * scale)}", ranks=2)
    small = lloyd(data, start)
    assert_clustering(output, replace(small, centroids=small.centroids * scale, inertia=small.inertia * scale * scale))


def test_huge_value_does_not_erase_the_small_ones(shardrun: Runner) -> None:
    small = np.array([0, 1, 10, 11]) * 2.0**-530
    output = shardrun.run(f"kmeans {shardrun.store([2.0**500, *small])} -k 3 --init first")
    assert output["labels"].tolist() == [0, 1, 1, 2, 2]
    assert output.result["inertia"] == 2.0**-1060
    # A common mark for "no data", here not declared.
    marked = shardrun.store([0, 1, 10, 11, np.finfo("f8").min])
    shardrun.refuse(f"kmeans {marked} -k 3 -o out.h5", "overflow")


def test_squares_that_would_underflow(shardrun: Runner, rng: Generator) -> None:
    data, scale = blobs(rng, 501, 2, 3, "f8"), 2.0**-600
    output = shardrun.run(f"kmeans {shardrun.store(data * scale)} -k 3 --init first", ranks=2)
    large = lloyd(data, data[:3])
    assert_equal(output["labels"], large.labels)
    assert_equal(output["centroids"], large.centroids * scale)


@pytest.mark.parametrize(
    "start", [np.ones((3, 2)), np.ones((2, 3)), np.array([[0, 0], [math.nan, 1]])], ids=["rows", "columns", "nan"]
)
def test_unusable_starting_centroids(shardrun: Runner, start: Array) -> None:
    shardrun.refuse(f"kmeans {shardrun.store(np.eye(5, 2))} -k 2 --init {shardrun.store(start)} -o out.h5")


def test_random_start_is_distinct_rows(shardrun: Runner, rng: Generator) -> None:
    data = rng.standard_normal((50, 3))
    output = shardrun.run(f"kmeans {shardrun.store(data)} -k 45 --init random --max-iter 0", ranks=3)
    chosen = set(map(tuple, output["centroids"].tolist()))
    assert len(chosen) == 45
    assert chosen <= set(map(tuple, data.tolist()))


@pytest.mark.parametrize("init", ["random", "kmeans++"])
def test_seed_alone_decides_the_start(shardrun: Runner, rng: Generator, init: str) -> None:
    data = blobs(rng, 2003, 3, 6)
    command = f"kmeans {shardrun.store(data)} -k 6 --init {init}"
    start = shardrun.run(f"{command} --max-iter 0")["centroids"]
    assert_clustering(shardrun.run(f"{command} --max-iter 5 --seed 0", ranks=3), lloyd(data, start, 5))
    assert not np.array_equal(shardrun.run(f"{command} --max-iter 0 --seed 1")["centroids"], start)


@pytest.mark.parametrize("ranks", [pytest.param(1, marks=pytest.mark.smoke), 2])
def test_default_start_finds_small_distant_clusters(shardrun: Runner, rng: Generator, ranks: int) -> None:
    # Uniformly chosen rows would nearly all come from the large cluster.
    sizes = [2000, 3, 4, 5, 6]
    data = np.repeat(1e6 * np.eye(5), sizes, axis=0) + rng.standard_normal((sum(sizes), 5))
    output = shardrun.run(f"kmeans {shardrun.store(data)} -k 5 --max-iter 0", ranks=ranks)
    assert sorted(output["sizes"]) == sorted(sizes)
