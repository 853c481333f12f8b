"""Mini-batch training gives the bits of its statement in NumPy. No data here has outliers to repair."""

import numpy as np
import pytest
from checks import assert_equal
from kmeans_reference import nearest, store_masked, with_gaps
from minibatch_reference import Training
from samples import blobs


def check_training(shardrun, data, k, passes=None, weights=None, seed=0, leaves_empty=False):
    command = f"kmeans {store_masked(shardrun, data)} -k {k} --method minibatch --seed {seed}"
    command += f" --passes {passes}" if passes else ""
    command += f" --weights {shardrun.store(weights)}" if weights is not None else ""
    output = shardrun.run(command)
    expected = Training(np.ma.filled(data.astype("f8"), np.nan), k, passes, weights, seed)
    assert output.result["steps"] == expected.schedule.steps
    # The repair moves an empty cluster's centroid, and no other.
    kept = np.unique(nearest(data, expected.result)[0]) if leaves_empty else ...
    assert_equal(output["centroids"][kept], expected.result[kept], "/centroids")
    return expected


def far_groups(rng, rows, columns):
    """Eight bits span the gap between the groups, and so cannot tell the rows of one apart."""
    return blobs(rng, rows, columns, 10) + 300 * rng.integers(2, size=(rows, 1))


@pytest.mark.parametrize(("dtype", "columns"), [("f4", 17), ("f2", 64), ("f8", 300)])
def test_8_bit_codes(shardrun, rng, dtype, columns):
    training = check_training(shardrun, blobs(rng, 2001, columns, 20, dtype), 20, passes=4)
    assert not training.is_precise and training.relocations > 0


@pytest.mark.parametrize("columns", [1, 3, 16])
def test_narrow_rows_have_precise_codes(shardrun, rng, columns):
    training = check_training(shardrun, rng.uniform(5, 9, (3001, columns)), 12, seed=columns)
    assert training.is_precise and training.switched_at is None


@pytest.mark.parametrize("passes", [0.01, 0.6, 2.9, 3, 3.4])
def test_the_last_pass_is_balanced_from_three_passes_on(shardrun, rng, passes):
    check_training(shardrun, blobs(rng, 1501, 20, 5), 8, passes)


def test_large_clusters_take_blocks_of_rows(shardrun, rng):
    assert check_training(shardrun, blobs(rng, 30_001, 18, 7), 3).schedule.block > 1


@pytest.mark.parametrize("columns", [6, 24])
def test_more_centroids_than_a_cell_holds(shardrun, rng, columns):
    assert check_training(shardrun, blobs(rng, 6001, columns, 100), 300, passes=3, leaves_empty=True).relocations > 0


def test_many_centroids_are_ranked_by_class(shardrun, rng):
    assert check_training(shardrun, rng.random((4001, 17)), 1900, passes=5).relocations > 0


def test_ties_between_centroids(shardrun, rng):
    check_training(shardrun, rng.integers(3, size=(4001, 10)).astype("i1"), 270, passes=3)


@pytest.mark.parametrize("columns", [5, 40])
def test_weights_and_missing_rows(shardrun, rng, columns):
    weights = np.where(rng.random(3001) < 0.2, 0, rng.uniform(1, 5, 3001))
    check_training(shardrun, with_gaps(rng, blobs(rng, 3001, columns, 15)), 15, 5, weights)


def test_a_first_batch_with_fewer_usable_rows_than_centroids(shardrun, rng):
    check_training(shardrun, blobs(rng, 4001, 20, 30), 40, 2, weights=1.0 * (rng.random(4001) < 0.3))


def test_far_groups_force_precise_codes(shardrun, rng):
    training = check_training(shardrun, far_groups(rng, 3001, 24), 20, passes=4)
    assert training.switched_at is not None and training.relocations > 0


@pytest.mark.parametrize("columns", [4, 17])
def test_centroids_in_cells(shardrun, rng, columns):
    training = check_training(shardrun, rng.random((10_051, columns)), 5001, passes=5)
    assert training.cells.probes > 0 and training.relocations > 0 and training.switched_at is None


def test_cells_are_built_again_for_precise_codes(shardrun, rng):
    training = check_training(shardrun, far_groups(rng, 10_051, 17), 5001, passes=5, leaves_empty=True)
    assert training.cells.probes > 0 and training.switched_at is not None
