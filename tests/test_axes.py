"""scan, sos, kmeans and predict along any axes, by name or by number."""

import math

import numpy as np
import pytest
from checks import assert_equal
from grids import store_grid
from test_checkpoints import contents, stop

NAMES = ["time", "level", "lat", "lon"]
SMALL = "--memory 16MiB --gpu-memory 16MiB"


@pytest.fixture
def trials(request):
    return range(300 if request.config.getoption("--slow") else 12)


def spell(rng, axes, count):
    """One of the ways to write these axes."""
    if axes == list(range(axes[0], axes[-1] + 1)) and rng.random() < 0.3:
        return f"{axes[0]}:{'' if axes[-1] + 1 == count else axes[-1] + 1 - count}"
    return ",".join(str(rng.choice([NAMES[-count:][axis], axis, axis - count])) for axis in rng.permutation(axes))


def random_grid(shardrun, rng):
    """Whole numbers, whose sums are exact in any order. Returns the words that read them, and what those select."""
    count = rng.integers(2, 5)
    shape = rng.choice([1, 2, 3, 5, 9], count)
    shape[rng.integers(count)] = rng.choice([4, 70, 700])
    data = rng.integers(-99, 100, shape).astype(rng.choice(["i2", "f4", "f8"]))
    chunks = [None, (1, *shape[1:]), (shape[0], *np.minimum(shape[1:], 4))][rng.integers(3)]
    layout = {"chunks": chunks, "compression": "gzip"} if chunks else {}
    words = store_grid(shardrun, data, " ".join(NAMES[-count:]), **layout)
    if rng.random() < 0.2:
        words, data = f"'{words}[:,::-1]'", data[:, ::-1]
    if len(data) > 2 and rng.random() < 0.3:
        words, data = f"{words} --rows 1:", data[1:]
    return f"{words} {rng.choice(['', SMALL])}", data


def as_matrix(data, axes):
    """The matrix whose columns are these axes, and the shape of the others."""
    others = [axis for axis in range(data.ndim) if axis not in axes]
    shape = tuple(data.shape[axis] for axis in others)
    return data.transpose(others + axes).reshape(math.prod(shape), -1), shape


def any_axes(rng, data):
    return sorted(rng.choice(data.ndim, rng.integers(1, data.ndim + 1), replace=False).tolist())


def test_scan_along_random_axes(shardrun, rng, trials):
    for _ in trials:
        words, data = random_grid(shardrun, rng)
        first, end = sorted(rng.choice(data.ndim + 1, 2, replace=False).tolist())
        op, function = [("sum", np.add), ("max", np.maximum)][rng.integers(2)]
        slabs = data.reshape(math.prod(data.shape[:first]), -1, math.prod(data.shape[end:]))
        expected = function.accumulate(slabs, 1, "i8" if data.dtype.kind == "i" else "f8").reshape(data.shape)
        command = f"scan {words} --op {op} --axis {spell(rng, list(range(first, end)), data.ndim)}"
        assert_equal(shardrun.run(command)["scan"], expected, command)


def test_sos_over_random_axes(shardrun, rng, trials):
    for _ in trials:
        words, data = random_grid(shardrun, rng)
        axes = any_axes(rng, data)
        expected = np.square(data, dtype="i8" if data.dtype.kind == "i" else "f8").sum(tuple(axes))
        command = f"sos {words} --axis {spell(rng, axes, data.ndim)}"
        assert_equal(shardrun.run(command)["sos"], expected, command)


@pytest.mark.parametrize("axes", [(0,), (1,), (0, 2)], ids=str)
def test_sos_of_many_features_that_lie_apart_is_exact(shardrun, rng, axes):
    shape = (70, 90, 6)
    data = (rng.standard_normal(shape) * 10.0 ** rng.integers(-3, 4, shape)).astype("f4")
    data[3, 4, 5], data[9, 8, 0] = -999, np.inf
    matrix, others = as_matrix(data.astype("f8"), list(axes))
    expected = np.reshape([math.nan if -999 in row else math.fsum(row**2) for row in matrix], others)
    for layout, ranks in [({}, 1), ({"chunks": (32, 20, 4), "compression": "gzip"}, 2)]:
        source = shardrun.store(data, {"_FillValue": np.float32(-999)}, **layout)
        assert_equal(shardrun.run(f"sos {source} --axis {','.join(map(str, axes))}", ranks=ranks)["sos"], expected)


def test_a_layer_of_chunks_that_outgrows_the_memory(shardrun, rng):
    data = rng.integers(-999, 999, (100, 200, 300)).astype("f4")
    source = shardrun.store(data, chunks=(100, 20, 30), compression="gzip", compression_opts=1)
    for axes in [(0, 1, 2), (1, 2), (2,)]:
        reading = f"{source} --axis {','.join(map(str, axes))} {SMALL}"
        found = shardrun.run(f"reduce {reading} --stats sum,argmax")
        assert_equal(found["sum"], data.sum(axes, "f8"))
        assert_equal(found["argmax"], data.reshape(*data.shape[: axes[0]], -1).argmax(-1))
        assert_equal(shardrun.run(f"sos {reading}")["sos"].squeeze(), np.square(data, dtype="f8").sum(axes))


def test_kmeans_over_random_axes_is_that_of_the_matrix(shardrun, rng, trials):
    for _ in trials[::3]:
        words, data = random_grid(shardrun, rng)
        axes = any_axes(rng, data)
        matrix, shape = as_matrix(data, axes)
        options = f"-k {min(3, len(matrix))} --distances --seed 1"
        reading = f"{words} --axis {spell(rng, axes, data.ndim)}"
        expected = shardrun.run(f"kmeans {shardrun.store(matrix)} {options}")
        shardrun.succeed(f"kmeans {reading} {options} -o model.nc --force")
        assert_equal(shardrun.read("model.nc", "centroids"), expected["centroids"], reading)
        predicted = shardrun.run(f"predict {reading} --model model.nc --top 1")
        for name in ("labels", "distances"):
            assert_equal(shardrun.read("model.nc", name), expected[name].reshape(shape), reading)
            assert_equal(predicted[name], expected[name].reshape(*shape, 1), reading)


@pytest.mark.parametrize("shape", [(3, 40_000, 3), (2, 70, 9000), (900, 70, 5), (13, 200, 300)])
def test_a_middle_axis_has_the_bits_of_a_first_axis(shardrun, rng, shape):
    data = (rng.standard_normal(shape) * 10.0 ** rng.integers(-3, 9, shape)).astype("f4")
    expected = shardrun.run(f"scan {shardrun.store(data.swapaxes(0, 1))} --axis 0")["scan"].swapaxes(0, 1)
    command = f"scan {shardrun.store(data)} --axis 1"
    assert_equal(shardrun.run(command)["scan"], expected)
    assert_equal(shardrun.run(f"{command} {SMALL}", ranks=3)["scan"], expected)


@pytest.mark.parametrize(
    ("command", "shape"),
    [("scan --axis lat", (20, 150, 1000)), ("sos --axis time", (20, 400, 500)), ("sos --axis time", (100, 160, 250))],
)
def test_work_along_any_axes_continues_on_other_ranks(shardrun, rng, command, shape):
    command = f"{command} {store_grid(shardrun, rng.standard_normal(shape, 'f4'))}"
    shardrun.succeed(f"{command} -o whole.h5")
    assert stop(shardrun, f"{command} -o out.h5").code == 75
    by_number = command.replace("lat", "-2").replace("time", "0")
    assert shardrun.report(f"{by_number} -o out.h5", ranks=2)["resumed"]
    assert contents(shardrun) == contents(shardrun, "whole.h5")


@pytest.mark.parametrize("method", ["lloyd --max-iter 2", "minibatch"])
def test_kmeans_of_series_that_do_not_fit_in_memory(shardrun, rng, method):
    data, weights = rng.integers(0, 99, (50, 200, 400), "i2"), rng.random((200, 400))
    flat = f"{shardrun.store(data.reshape(50, -1).T)} --weights {shardrun.store(weights.ravel())}"
    expected = shardrun.run(f"kmeans {flat} -k 5 --method {method}")
    words = f"{store_grid(shardrun, data)} --axis time --weights {shardrun.store(weights)}"
    found = shardrun.run(f"kmeans {words} -k 5 --method {method} {SMALL}")
    assert_equal(found["centroids"], expected["centroids"])
    assert_equal(found["labels"].ravel(), expected["labels"])


def test_a_selection_comes_before_the_axes(shardrun, rng):
    data = rng.integers(-9, 9, (4, 3, 5))
    words, table = store_grid(shardrun, data), data.reshape(4, 15)
    for options, expected in [
        ("--columns 7,2:4 --axis 0", table[:, [7, 2, 3]].T),
        ("--transpose --rows 2:9 --axis time", table[:, 2:9].T),
        ("--transpose --columns 3,0 --axis 0", table[[3, 0]]),
        (f"{words} --axis time", np.hstack([table, table]).T),
    ]:
        assert_equal(shardrun.run(f"sos {words} {options}")["sos"], (expected**2).sum(1), options)


def test_weights_and_ids_have_one_value_a_row(shardrun, rng):
    data, weights = rng.standard_normal((6, 4, 5)), rng.random((4, 5))
    words = f"{store_grid(shardrun, data)} --axis time --rows 1:5"
    flat = f"{shardrun.store(data[1:5].reshape(4, 20).T)} --weights {shardrun.store(weights.ravel())}"
    expected = shardrun.run(f"kmeans {flat} -k 3")
    assert_equal(
        shardrun.run(f"kmeans {words} --weights {shardrun.store(weights)} -k 3")["centroids"], expected["centroids"]
    )
    assert_equal(shardrun.run(f"sos {words} --id {shardrun.store(weights)}")["id"], weights)
    shardrun.refuse(f"kmeans {words} --weights {shardrun.store(weights.T)} -k 3 -o out.nc", "weights", "4 x 5")
    flat_weights = shardrun.run(f"kmeans {words} --weights {shardrun.store(weights.ravel())} -k 3")
    assert_equal(flat_weights["centroids"], expected["centroids"])


def test_weights_must_lie_on_the_grid_of_the_rows(shardrun, rng):
    command = f"kmeans {store_grid(shardrun, rng.random((6, 4, 4)))} --axis time -k 2 --weights"
    store_grid(shardrun, np.ones((4, 4)), "lat lon", "area.nc")
    shardrun.run(f"{command} area.nc:/t")
    shardrun.refuse(f"{command} 'area.nc:/t[::-1]' -o out.nc", "lat", "--join as-is")
    shardrun.refuse(f"{command} {store_grid(shardrun, np.ones((4, 4)), 'lon lat', 'turned.nc')} -o out.nc", "order")


@pytest.mark.parametrize(
    ("command", "fault"),
    [
        ("sos --axis depth", "names no axis"),
        ("sos --axis 3", "is no axis"),
        ("sos --axis -4", "is no axis"),
        ("kmeans -k 2 --axis 3:", "takes no axis"),
        ("sos --axis lon,-1", "twice"),
        ("scan --axis time,lon", "neighbouring"),
    ],
)
def test_a_wrong_axis_is_refused_with_those_that_there_are(shardrun, command, fault):
    words = store_grid(shardrun, np.ones((4, 3, 5)))
    shardrun.refuse(f"{command} {words} -o out.nc", fault, "0 time (4), 1 lat (3) and 2 lon (5)")


def test_a_refused_value_is_named_by_its_place_in_the_file(shardrun):
    data = np.ones((4, 3, 5))
    data[2, 1, 3] = np.nan
    shardrun.refuse(f"kmeans {store_grid(shardrun, data)} --axis lat -k 2 -o out.nc", "row 2, column 8")
