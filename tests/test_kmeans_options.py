"""kmeans with --weights, --standardize, --restarts and a range of k."""

import math
from typing import Any

import numpy as np
import pytest
import references
from checks import assert_equal, assert_same_bits
from kmeans_reference import assert_consistent, check_kmeans, lloyd, store_masked, stored_scaling, with_gaps
from numpy.random import Generator
from references import Array
from runner import Output, Runner
from samples import blobs, wide_floats


def uneven_weights(rng: Generator, rows: int, dtype: str = "f8", spread: int = 6) -> Array:
    """A fifth of them are 0."""
    return np.abs(wide_floats(rng, rows, dtype, spread)) * (rng.random(rows) < 0.8)


def separate_clusters(rng: Generator, rows: int, k: int) -> Array:
    return 100 * np.eye(k)[rng.integers(k, size=rows)] + rng.standard_normal((rows, k))


@pytest.mark.smoke
def test_weights(shardrun: Runner, rng: Generator) -> None:
    check_kmeans(shardrun, blobs(rng, 1001, 7, 6), 9, weights=uneven_weights(rng, 1001, "f4"))


def test_weights_of_any_magnitude_and_missing_ones(shardrun: Runner, rng: Generator) -> None:
    data = with_gaps(rng, blobs(rng, 3001, 3, 6, "f8") + 1e6, whole_rows=40)
    weights = with_gaps(rng, uneven_weights(rng, 3001, spread=200), whole_rows=40)
    output = check_kmeans(shardrun, data, 40, weights=weights, max_iter=25, ranks=2)
    assert (output["labels"][weights.mask] == -1).all()


def test_tiny_weights(shardrun: Runner) -> None:
    data, weights = np.array([0, 1, 10, 11]), shardrun.store(np.full(4, 2.0**-900))
    # Each weight times a squared distance would underflow, and then each weight times a value too.
    output = shardrun.run(f"kmeans {shardrun.store(data * 2.0**-100)} -k 2 --weights {weights}")
    assert output.result["rmse"] == 2.0**-101
    shardrun.refuse(f"kmeans {shardrun.store(data * 2.0**-200)} -k 2 --weights {weights} -o out.h5", "too small")


def test_cluster_of_no_weight_restarts_at_the_farthest_row_with_some(shardrun: Runner) -> None:
    # Cluster 1 holds the two weightless rows. By weighted distance, the row at 3 would be the farthest.
    data, weights = np.array([0.0, 3, -5, 90, 200]), np.array([[4], [100], [1], [0], [0]], "u1")
    output = check_kmeans(shardrun, data, np.array([0.0, 100]), weights=weights, max_iter=1)
    assert output["centroids"].tolist() == [[295 / 105], [-5]]
    assert output["sizes"].tolist() == [4, 1]


@pytest.mark.parametrize("init", ["random", "kmeans++"])
def test_rows_of_no_weight_are_never_a_start(shardrun: Runner, rng: Generator, init: str) -> None:
    weights = np.where(rng.random(2001) < 0.03, rng.uniform(1, 2, 2001), 0)
    data = rng.random((2001, 3)) + 1e4 * (weights == 0)[:, None]
    command = f"kmeans {shardrun.store(data)} -k 20 --weights {shardrun.store(weights)} --init {init} --max-iter 0"
    output = shardrun.run(command)
    assert output["centroids"].max() <= 1
    assert len(np.unique(output["centroids"], axis=0)) == 20
    assert_consistent(output, data, weights)


def test_far_more_clusters_than_usable_rows(shardrun: Runner) -> None:
    # A seeding pass for every two centroids would take many minutes.
    weights = np.ma.masked_array(np.ones(20_000), np.arange(20_000) >= 2)
    command = f"kmeans {shardrun.store(np.arange(20_000.0))} -k 20000 --weights {store_masked(shardrun, weights)}"
    shardrun.refuse(f"{command} -o out.h5", "2 usable rows")


@pytest.mark.parametrize(
    ("weights", "phrases", "ranks"),
    [
        pytest.param(np.ones(8), ["row"], 1, id="rows"),
        pytest.param(np.ones((9, 2)), ["column"], 1, id="columns"),
        pytest.param([1] * 7 + [-0.5, 1], ["negative", "row 7"], 2, id="negative"),
        pytest.param([1] * 8 + [math.inf], ["finit"], 1, id="infinite"),
        pytest.param(np.zeros(9), [], 1, id="zero"),
    ],
)
def test_unusable_weights(shardrun: Runner, weights: Any, phrases: list[str], ranks: int) -> None:
    command = f"kmeans {shardrun.store(np.arange(9.0))} -k 2 --weights {shardrun.store(weights)} -o out.h5"
    shardrun.refuse(command, "weight", *phrases, ranks=ranks)


def assert_scaling(output: Output, data: Array) -> None:
    columns = references.reduce(data, "mean,std", "0")
    mean, std = np.asarray(columns["mean"]), np.asarray(columns["std"])
    factor = 1 / np.where(std == 0, 1, std)
    assert_equal(output["offset"], mean, "/offset")
    # 1e-15 is promised; the rest allows for the reference's own rounding.
    assert_equal(output["factor"], factor, "/factor", np.where(std == 0, 0, 1.3e-15 * factor))


@pytest.mark.smoke
def test_standardize(shardrun: Runner, rng: Generator) -> None:
    data = (blobs(rng, 1001, 6, 6) * [1, 1e-20, 1e20, 1, 0, 50] + [0, 0, 0, 1e6, 0.1, -7]).astype("f4")
    output = check_kmeans(shardrun, data, 9, standardize=True)
    assert_scaling(output, data)


def test_standardize_with_weights_gaps_and_a_given_start(shardrun: Runner, rng: Generator) -> None:
    whole = blobs(rng, 2001, 3, 6, "f8") * [1e-9, 1, 1e9] + [5, -1e12, 0]
    data, start = with_gaps(rng, whole), whole[[1, 2, 3, 1, 4, 5, 2]]  # two clusters restart
    output = check_kmeans(shardrun, data, start, weights=uneven_weights(rng, 2001), standardize=True, ranks=2)
    assert_scaling(output, data)


def test_standardize_integers_with_ties(shardrun: Runner, rng: Generator) -> None:
    data = (rng.integers(0, 2, (701, 160)) * rng.integers(1, 999, 160)).astype("i2")
    data[:, 8:] *= rng.random((701, 152)) < 0.01
    check_kmeans(shardrun, data, 33, standardize=True, max_iter=4)


def test_weights_and_standardize_while_streaming(shardrun: Runner, rng: Generator) -> None:
    data, weights = blobs(rng, 300_001, 8, 6, "f8") * np.logspace(-3, 3, 8), uneven_weights(rng, 300_001)  # 22 MB
    limits = "--memory 16MiB --gpu-memory 16MiB"
    check_kmeans(shardrun, data, 5, weights=weights, standardize=True, max_iter=2, options=limits)


def test_restarts_keep_the_lowest_inertia(shardrun: Runner, rng: Generator) -> None:
    # Ten random rows come from ten different clusters once in 2,756 tries, so the first run is hardly the best.
    data = separate_clusters(rng, 601, 10)
    command = f"kmeans {shardrun.store(data)} -k 10 --init random --max-iter 1 --seed 5"
    best = shardrun.run(f"{command} --restarts 60 --threads 1")
    assert_consistent(best, data)
    assert best.result["inertia"] < shardrun.run(command).result["inertia"]
    assert_same_bits(shardrun.run(f"{command} --restarts 60 --threads 3 --memory 16MiB", ranks=2), best)


def test_restarts_keep_the_first_on_a_tie(shardrun: Runner, rng: Generator) -> None:
    # Every run finds the same clusters, in its own order.
    command = f"kmeans {shardrun.store(separate_clusters(rng, 601, 7))} -k 7 --seed 2"
    assert_same_bits(shardrun.run(f"{command} --restarts 4"), shardrun.run(command))


def score(total: float, within: float, k: int, rows: int) -> float:
    """Calinski-Harabasz, or NaN where there is none."""
    if k in (1, rows) or total == 0:
        return math.nan
    return (total - within) / (k - 1) / (within / (rows - k)) if within else math.inf


def assert_sweep(output: Output, data: Array, first: int, last: int, weights: Array | None = None) -> None:
    assert_consistent(output, data, weights)
    single = lloyd(data, output["centroids"][:1], 1, weights=weights, scaling=stored_scaling(output))
    ks, inertias = list(range(first, last + 1)), output["sweep_inertia"].tolist()
    scores = np.array([score(single.inertia, w, k, single.sizes[0]) for k, w in zip(ks, inertias, strict=True)])
    assert output["sweep_k"].tolist() == ks
    assert_equal(output["sweep_rmse"], np.sqrt(output["sweep_inertia"] / single.total_weight), "/sweep_rmse")
    assert_equal(output["sweep_score"], scores, "/sweep_score", 1e-13 * np.abs(scores))
    for name in ("k", "inertia", "rmse", "score"):
        written = output[f"sweep_{name}"].tolist()
        expected = [None if math.isnan(value) else "inf" if value == math.inf else value for value in written]
        assert [entry[name] for entry in output.result["sweep"]] == expected
    best = 0 if np.isnan(scores).all() else int(np.nanargmax(scores))
    assert (output.result["k"], output.result["inertia"]) == (ks[best], inertias[best])
    assert first > 1 or inertias[0] == single.inertia


def test_sweep_keeps_the_run_with_the_best_score(shardrun: Runner, rng: Generator) -> None:
    data = separate_clusters(rng, 901, 4)
    command = f"kmeans {shardrun.store(data)} --seed 7"
    sweep = shardrun.run(f"{command} -k 1:7", ranks=2)
    assert_sweep(sweep, data, 1, 7)
    kept = shardrun.run(f"{command} -k 4")
    assert kept.result.items() <= sweep.result.items()
    for name in kept.data:
        assert_equal(sweep[name], kept[name], f"/{name}")
    assert sweep["sweep_inertia"][-1] == shardrun.run(f"{command} -k 7").result["inertia"]


def test_sweep_with_every_other_option(shardrun: Runner, rng: Generator) -> None:
    data, weights = with_gaps(rng, blobs(rng, 1201, 5, 5) * np.logspace(0, 4, 5)), rng.uniform(0.5, 9, 1201)
    command = f"kmeans {store_masked(shardrun, data)} --weights {shardrun.store(weights)} --standardize --restarts 2"
    sweep = shardrun.run(f"{command} --init random -k 3:6")
    assert_sweep(sweep, data, 3, 6, weights)
    assert sweep["sweep_inertia"][-1] == shardrun.run(f"{command} --init random -k 6").result["inertia"]


@pytest.mark.parametrize(
    ("values", "first", "last", "kept"),
    [
        pytest.param([0, 5, 9], 1, 3, 2, id="none-for-one-cluster-or-one-a-row"),
        pytest.param([1, 9] * 50, 1, 4, 2, id="infinite-and-tied"),
        pytest.param([0, 5], 1, 2, 1, id="none-at-all"),
        pytest.param([7] * 20, 2, 4, 2, id="constant"),
    ],
)
def test_sweep_scores(shardrun: Runner, values: list[int], first: int, last: int, kept: int) -> None:
    data = np.array(values, "f8")
    output = shardrun.run(f"kmeans {shardrun.store(data)} -k {first}:{last}")
    assert output.result["k"] == kept
    assert_sweep(output, data, first, last)


@pytest.mark.parametrize("options", ["-k 3:2", "-k 2:6", "-k 2:3 --init {0}", "-k 2 --restarts 0"])
def test_unusable_options(shardrun: Runner, options: str) -> None:
    shardrun.refuse(f"kmeans {shardrun.store(np.eye(5, 2))} {options.format(shardrun.store(np.eye(2)))} -o out.h5")
