"""predict: the nearest centroid of a saved model."""

import math

import h5py
import numpy as np
import pytest
from checks import assert_data_set, assert_equal
from kmeans_reference import UNSCALED, complete_rows, nearest, store_masked, with_gaps
from numpy.random import Generator
from references import Array, as_table
from runner import Output, Runner
from samples import blobs


def train(shardrun: Runner, data: Array, k: int, options: str = "--max-iter 3") -> None:
    """Writes model.h5, on the CPU: a model serves either device."""
    shardrun.succeed(f"kmeans {store_masked(shardrun, data)} -k {k} --init first {options} -o model.h5", device="cpu")


def check_predict(shardrun: Runner, data: Array, options: str = "", ranks: int = 1) -> Output:
    with h5py.File(shardrun.folder / "model.h5") as model:
        centroids = model["centroids"][...]
        scaling = (model["offset"][...], model["factor"][...]) if "offset" in model else UNSCALED
    output = shardrun.run(f"predict {store_masked(shardrun, data)} --model model.h5 {options}", ranks=ranks)
    labels, squares = nearest(as_table(np.asarray(data, "f8")), centroids, scaling)
    missing = ~complete_rows(data)
    assert_equal(output["labels"], np.where(missing, np.int32(-1), labels), "/labels")
    assert_data_set(output, "distances", np.ma.masked_array(np.sqrt(squares), missing))
    if missing.any():
        assert np.ravel(output.fill_values["labels"]).tolist() == [-1]
    return output


@pytest.mark.smoke
def test_training_data_keeps_its_labels(shardrun: Runner, rng: Generator) -> None:
    data = blobs(rng, 1001, 34, 9) + 1e6
    train(shardrun, data, 40)
    assert_equal(check_predict(shardrun, data)["labels"], shardrun.read("model.h5", "labels"))


def test_standardized_model_scales_new_rows_as_it_did_its_own(shardrun: Runner, rng: Generator) -> None:
    units = np.array([1e-6, 1, 1e6, 0])
    data = with_gaps(rng, blobs(rng, 1001, 4, 9) * units, whole_rows=9)
    train(shardrun, data, 9, "--standardize")
    others = (blobs(rng, 2000, 4, 3) * 3 + 1) * units + [0, 0, 0, 2]
    output = check_predict(shardrun, np.ma.concatenate([data, others]), ranks=2)
    assert_equal(output["labels"][:1001], shardrun.read("model.h5", "labels"))


def test_ties_and_rows_unlike_the_model(shardrun: Runner, rng: Generator) -> None:
    train(shardrun, 2 * rng.integers(0, 3, (300, 7)), 300, "--max-iter 0")
    data = rng.integers(0, 5, (2001, 7)).astype("f4")
    data[[5, 900, 2000]] *= np.array([[1e30], [1e-25], [-1e6]], "f4")
    check_predict(shardrun, data)
    check_predict(shardrun, data[:1].astype("u1"), ranks=2)
    check_predict(shardrun, data[:0])


def test_streaming(shardrun: Runner, rng: Generator) -> None:
    data = blobs(rng, 1_500_001, 2, 5)  # 12 MB in, 18 MB out
    train(shardrun, data[:500], 5)
    check_predict(shardrun, data, "--memory 16MiB --gpu-memory 16MiB")


def test_refusals(shardrun: Runner, rng: Generator) -> None:
    data = blobs(rng, 90, 3, 2)
    train(shardrun, data, 2)
    model, source = shardrun.folder / "model.h5", shardrun.store(data, name="plain.h5")
    before = model.read_bytes()
    shardrun.refuse(f"predict {shardrun.store(data[:, :2])} --model model.h5 -o out.h5", "column")
    shardrun.refuse(f"predict {source} --model plain.h5 -o out.h5", "plain.h5")
    shardrun.refuse(f"predict {source} --model model.h5 -o model.h5 --force", "model.h5")
    assert model.read_bytes() == before
    data[87, 1] = math.nan
    shardrun.refuse(f"predict {shardrun.store(data, name='bad.h5')} --model model.h5 -o out.h5", "bad.h5", "row 87")


def test_nan_propagates_to_the_distance_but_not_into_a_fit(shardrun: Runner) -> None:
    shardrun.succeed(f"kmeans {shardrun.store([0.0, 4.0])} -k 2 --init first --nan propagate -o model.h5")
    source = shardrun.store([1, math.nan, 7])
    output = shardrun.run(f"predict {source} --model model.h5 --nan propagate")
    np.testing.assert_array_equal(output["labels"], [0, -1, 1])
    np.testing.assert_array_equal(output["distances"], [1, math.nan, 3])
    shardrun.refuse(f"kmeans {source} -k 2 --nan propagate -o out.h5", "row 1", "--nan skip")


@pytest.mark.parametrize("fit", ["", "--standardize"])
def test_all_distances_and_their_squares(shardrun: Runner, rng: Generator, fit: str) -> None:
    data = with_gaps(rng, blobs(rng, 301, 6, 5) * [1, 10, 100, 1, 1, 1], whole_rows=4)
    train(shardrun, data, 7, f"--max-iter 3 --incomplete rows {fit}")
    with h5py.File(shardrun.folder / "model.h5") as model:
        differences = (data.filled(np.nan)[:, None, :] - model["centroids"][...]) * (model["factor"][...] if fit else 1)
    squares = (differences**2).sum(axis=2)
    nearest_only = check_predict(shardrun, data)
    command = f"predict {store_masked(shardrun, data)} --model model.h5"
    every = shardrun.run(f"{command} --all-distances", ranks=2 if fit else 1)
    np.testing.assert_allclose(every["distances"], np.sqrt(squares), 1e-9)
    assert_equal(every["labels"], nearest_only["labels"])
    np.testing.assert_array_equal(every["distances"].min(axis=1), nearest_only["distances"])
    np.testing.assert_allclose(shardrun.run(f"{command} --squared")["distances"], squares.min(axis=1), 1e-9)
    check_predict(shardrun, data[:20])
    weights = rng.random(len(data))
    weighted = f"{command} --weights {shardrun.store(weights)}"
    for options, expected in (("--top 2", np.sort(squares)[:, :2]), ("--all-distances", squares)):
        found = shardrun.run(f"{weighted} --squared {options}", ranks=1 if fit else 2)["distances"]
        np.testing.assert_allclose(found, weights[:, None] * expected, 1e-9)
    shardrun.refuse(f"{weighted} -o out.h5", "--weights needs --squared")
