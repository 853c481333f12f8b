"""Mini-batch training: one answer everywhere, with labels, sizes and inertia that belong to the centroids."""

import numpy as np
import pytest
from checks import assert_equal, assert_same_bits
from kmeans_reference import assert_consistent, nearest, store_masked, with_gaps
from samples import blobs
from test_kmeans_filter import KINDS, memory_limits, smoke


@pytest.mark.parametrize(
    ("kind", "dtype", "rows", "columns", "k"),
    [
        smoke("blobs", "f2", 3001, 40, 30),
        smoke("uniform", "f4", 2001, 3, 300),
        ("lattice", "i1", 2001, 20, 64),
        ("repeated", "f4", 1501, 64, 256),
        ("constant", "f8", 333, 27, 33),
        ("sparse", "u1", 1501, 131, 65),
        ("offset", "f8", 1501, 128, 600),
        ("two-offsets", "f8", 1001, 300, 29),
        ("tiny", "f4", 1001, 132, 33),
        ("huge-row", "f4", 2001, 50, 16),
        ("heavy-tails", "f8", 3001, 21, 100),
        ("column-scales", "f4", 1001, 100, 64),
        ("half-range", "f2", 2001, 25, 128),
        ("large-integers", "i8", 63, 7, 2),
        ("uniform", "f4", 37, 2000, 37),
        ("tiny", "f8", 1, 64, 1),
    ],
)
def test_hard_data(shardrun, rng, kind, dtype, rows, columns, k):
    data = KINDS[kind](rng, rows, columns).astype(dtype)
    output = shardrun.run(f"kmeans {shardrun.store(data)} -k {k} --method minibatch --verify")
    assert output.result["method"] == "minibatch"
    assert_consistent(output, data)
    assert np.count_nonzero(output["sizes"]) == min(k, len(np.unique(data, axis=0)))


@pytest.mark.parametrize(
    ("kind", "dtype", "columns"),
    [
        smoke("blobs", "f2", 24),
        smoke("uniform", "f4", 2),
        ("two-offsets", "f8", 17),
        ("lattice", "i1", 18),
        ("heavy-tails", "f4", 17),
    ],
)
def test_centroids_in_cells(shardrun, rng, kind, dtype, columns):
    data = KINDS[kind](rng, 5001, columns).astype(dtype)
    output = shardrun.run(f"kmeans {shardrun.store(data)} -k 2500 --passes 4 --verify")
    assert_consistent(output, data)
    assert output["sizes"].all()


@pytest.mark.parametrize(("columns", "k"), [(5, 40), (40, 40), (33, 2200)])
def test_same_bits_on_any_ranks_threads_and_vectors(shardrun, rng, columns, k):
    data = with_gaps(rng, blobs(rng, 12_001, columns, 50))
    weights = np.where(rng.random(len(data)) < 0.2, 0, rng.uniform(0.5, 4, len(data)))
    command = (
        f"kmeans {store_masked(shardrun, data)} -k {k} --weights {shardrun.store(weights)} --passes 2.5 --distances"
    )
    expected = shardrun.run(f"{command} --threads 1", device="cpu")
    assert_consistent(expected, data, weights)
    assert_same_bits(shardrun.run(command, ranks=3), expected)
    for vector_bytes in ("16", "32"):
        assert_same_bits(shardrun.run(command, env={"SHARDRUN_VECTOR_BYTES": vector_bytes}), expected)


@pytest.mark.parametrize(("k", "rows"), [(2, 3001), (7, 30_001)])
def test_ranks_that_divide_the_update(shardrun, rng, k, rows):
    """With one thread and many rows a cluster, they also exchange the centroids in each step."""
    data = with_gaps(rng, blobs(rng, rows, 40, 5))
    command = f"kmeans {store_masked(shardrun, data)} -k {k} --passes 2"
    divided, repeated = (shardrun.run(f"{command} --threads {threads}", ranks=3, device="cpu") for threads in (1, 9))
    assert_same_bits(divided, shardrun.run(command))
    assert_same_bits(repeated, divided)
    calls = [output.report["collectives"]["payload"]["calls"] for output in (divided, repeated)]
    assert calls[0] - calls[1] == 3 * divided.result["steps"]


def test_same_bits_from_any_type(shardrun, rng):
    data = rng.integers(0, 200, (5001, 30))
    first, *others = (
        shardrun.run(f"kmeans {shardrun.store(data.astype(dtype))} -k 20 --passes 3")
        for dtype in ("f8", "u1", "i4", "f2")
    )
    for other in others:
        assert_same_bits(other, first)


@pytest.mark.parametrize("layout", [{}, {"chunks": (999, 70), "compression": "gzip", "compression_opts": 1}])
def test_rows_that_fit_no_memory(shardrun, rng, layout):
    data = blobs(rng, 150_001, 70, 12)  # 42 MB
    command = f"kmeans {shardrun.store(data, **layout)} -k 20 --passes 1.5 --distances"
    expected = shardrun.run(command, device="cpu")
    for limits in memory_limits(shardrun):
        output = shardrun.run(f"{command} {limits}")
        assert_same_bits(output, expected)
        assert output.report["bytes_read"] <= (1.5 + 3) * data.nbytes


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("dtype", "columns", "k"),
    [("f2", 96, 9000), ("f2", 160, 9000), ("f4", 200, 2600), ("f2", 1024, 2100), ("f4", 1100, 2100), ("f4", 3, 9000)],
)
def test_gpu_over_many_tiles(shardrun, rng, dtype, columns, k):
    command = f"kmeans {shardrun.store(blobs(rng, 70_001, columns, 3000).astype(dtype))} -k {k} --passes 2"
    assert_same_bits(shardrun.run(command), shardrun.run(command, device="cpu"))


@pytest.mark.gpu
@pytest.mark.parametrize("ranks", [2, 4])
def test_nccl_ranks(shardrun, rng, ranks):
    command = f"kmeans {shardrun.store(blobs(rng, 20_001, 40, 300))} -k 2100 --passes 2"
    output = shardrun.run(f"{command} --comm nccl", ranks=ranks, separate_nccl_hosts=True)
    assert output.report["comm"] == "nccl"
    assert_same_bits(output, shardrun.run(command, device="cpu"))


@pytest.mark.parametrize("init", ["first", "random", "given"])
def test_training_from_a_start(shardrun, rng, init):
    data = with_gaps(rng, blobs(rng, 3001, 20, 8), whole_rows=8)
    start = shardrun.store(np.asarray(data[:8])) if init == "given" else init
    output = shardrun.run(f"kmeans {store_masked(shardrun, data)} -k 8 --method minibatch --init {start} --standardize")
    assert_consistent(output, data)


def test_restarts_and_a_list_of_k(shardrun, rng):
    data = blobs(rng, 3001, 20, 6)
    output = shardrun.run(f"kmeans {shardrun.store(data)} -k 12,3,6 --passes 3 --restarts 2")
    assert_equal(output["sweep_k"], np.array([3, 6, 12]))
    assert_consistent(output, data)


@pytest.mark.parametrize(("ks", "is_at_edge"), [([3, 6, 12], False), ([2, 4, 6], True), ([6, 20], True)])
def test_a_best_k_at_the_edge_is_said_to_be_so(shardrun, rng, ks, is_at_edge):
    source = shardrun.store(blobs(rng, 3001, 20, 6))
    (shardrun.folder / "job.toml").write_text(
        f'[[step]]\nop = "kmeans"\ninput = "{source}"\nk = {ks}\noutput = "o.h5"\n'
    )
    result = shardrun.report("run job.toml")["steps"][0]["result"]
    assert (result["k"], result["best_k_at_edge"]) == (6, is_at_edge)
    assert ("at the edge" in shardrun.run(f"kmeans {source} -k {','.join(map(str, ks))}").stderr) == is_at_edge


@pytest.mark.parametrize("method", ["lloyd", "minibatch"])
def test_distances(shardrun, rng, method):
    data = with_gaps(rng, blobs(rng, 2001, 20, 8))
    output = shardrun.run(f"kmeans {store_masked(shardrun, data)} -k 8 --method {method} --distances", ranks=2)
    expected = np.sqrt(nearest(np.asarray(data, "f8"), output["centroids"])[1])
    assert_equal(output["distances"], np.where(data.mask.any(axis=1), np.nan, expected))


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ("-k 10", "lloyd"),
        ("-k 10 --passes 0.5", "minibatch"),
        ("-k 10 --passes 0.5 --init first", "minibatch"),
        ("-k 2500", "minibatch"),
        ("-k 2500 --tol 1", "lloyd"),
        ("-k 2500 --init first --max-iter 0", "lloyd"),
    ],
)
def test_auto_chooses_by_the_work_and_the_options(shardrun, rng, options, method):
    assert shardrun.run(f"kmeans {shardrun.store(rng.random((4000, 1000), 'f4'))} {options}").result["method"] == method


@pytest.mark.parametrize(
    ("options", "phrases"),
    [
        ("--method lloyd --passes 2", ["--passes", "--method lloyd"]),
        ("--method minibatch --max-iter 300", ["--max-iter", "--method minibatch"]),
        ("--passes 1 --tol 0", ["--tol", "--passes"]),
        ("--metric cosine --standardize", ["--standardize", "--metric cosine"]),
        ("--passes 0", ["--passes"]),
        ("--passes nan", ["--passes"]),
    ],
)
def test_options_that_contradict_each_other(shardrun, options, phrases):
    shardrun.refuse(f"kmeans absent.h5 -k 2 {options} -o out.h5", *phrases)


@pytest.mark.parametrize("method", ["lloyd", "minibatch"])
def test_too_few_usable_rows(shardrun, rng, method):
    data = np.ma.masked_array(rng.random((50, 20)), np.arange(1000).reshape(50, 20) >= 60)
    shardrun.refuse(f"kmeans {store_masked(shardrun, data)} -k 4 --method {method} -o out.h5", "3 usable rows")
