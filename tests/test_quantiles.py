"""Quantiles have the bits of NumPy's, however the work is divided."""

import warnings

import numpy as np
import pytest
from checks import assert_equal, assert_same_bits
from random_cells import KINDS, random_reduction, random_values
from test_checkpoints import SMALL, contents, interrupt, stop


def percent_of(name):
    return 50 if name == "median" else float(name[1:])


def numpy_quantiles(values, stats, axis=None):
    with warnings.catch_warnings(action="ignore"):  # an infinite neighbour gives NaN
        return np.percentile(values.astype("f8"), [percent_of(name) for name in stats.split(",")], axis)


def check(shardrun, data, stats, axis=None, options="", **layout):
    source = shardrun.store(data, **layout)
    output = shardrun.run(f"reduce {source} --stats {stats} --axis {'all' if axis is None else axis} {options}")
    for name, expected in zip(stats.split(","), numpy_quantiles(data, stats, axis), strict=True):
        assert_equal(output[name], expected, name)
    return output


def reads_of(output, data):
    return round(output.report["bytes_read"] / data.nbytes)


@pytest.mark.smoke
def test_names_are_kept_as_typed(shardrun, rng):
    data = rng.standard_normal(1001).astype("f4")
    stats = "median,p1,p99.9,p0,p100,p50.0,p05"
    output = check(shardrun, data, stats)
    assert output.result == dict(zip(stats.split(","), numpy_quantiles(data, stats), strict=True))


@pytest.mark.parametrize("length", [1, 5, 128, 3000])
def test_many_percentiles_of_each_cell(shardrun, rng, length):
    stats = ",".join(f"p{percent}" for percent in range(0, 101, 2))
    data = rng.integers(-50, 50, (40, length)).astype("f4") / 8
    check(shardrun, data, stats, axis=1)
    data[:, 1::3] = -999
    output = shardrun.run(f"reduce {shardrun.store(data)} --stats {stats} --axis 1 --missing=-999")
    present = np.delete(data, np.s_[1::3], axis=1)
    for name, expected in zip(stats.split(","), numpy_quantiles(present, stats, 1), strict=True):
        assert_equal(output[name], expected, name)


def test_beside_other_statistics(shardrun):
    source = shardrun.store(np.array([[1, 7, -1], [2, -1, -1], [4, 8, -1]], "i2"), {"_FillValue": np.int16(-1)})
    result = shardrun.report(f"reduce {source} --axis 0 --stats p75,sum,median,count,median")["result"]
    assert list(result.items()) == [
        ("p75", [3, 7.75, None]),
        ("sum", [7, 15, 0]),
        ("median", [2, 7.5, None]),
        ("count", [3, 2, 0]),
    ]


def test_random_reductions(shardrun, rng, request):
    for trial in range(400 if request.config.getoption("--slow") else 25):
        check_random_reduction(shardrun, rng, trial)
        for name in shardrun.files():
            (shardrun.folder / name).unlink()


def check_random_reduction(shardrun, rng, trial):
    case = random_reduction(shardrun, rng, int(rng.choice([50, 5000, 100_000, 2_500_000 if trial >= 22 else 500])))
    stats = ",".join(
        rng.permutation(["median", "p0", "p100", "p95", f"p{rng.uniform(0, 100):.3f}"])[: rng.integers(1, 5)]
    )
    ranks = int(rng.integers(2, 5)) if trial % 12 == 0 else 1
    output = shardrun.run(f"reduce {case.arguments} --stats {stats},count", ranks=ranks)
    cells = case.by_cell(case.data)
    expected = np.array([numpy_quantiles(cell if cell.size else np.array([np.nan]), stats) for cell in cells])
    for name, column in zip(stats.split(","), expected.T, strict=True):
        # NumPy takes -0 and +0 in whichever order they come.
        assert_equal(output[name], column.reshape(case.shape), f"{name} of {case.arguments}", tolerance=0)
    assert output["count"].ravel().tolist() == [cell.size for cell in cells]


@pytest.mark.parametrize(
    "values",
    [
        [-0.0],
        [-0.0, -0.0],
        [1, np.inf],
        [-np.inf, 1, 2, 3, np.inf],
        [1, 2, np.nan, 3],
        [-1.7e308, 1.7e308],
        [5e-324, 1e-323, 2.5e-323],
        np.array([2**64 - 1, 2**63 + 1025, 2**53 + 1, 0], "u8"),
        np.array([-(2**63), 2**63 - 1, 2**53 + 1], "i8"),
    ],
)
def test_unusual_values(shardrun, values):
    check(shardrun, np.array(values), "p0,p25,median,p60,p100")


def test_negative_zero_sorts_first_and_nan_can_be_omitted(shardrun):
    source = shardrun.store([0.0, np.nan, -0.0, -0.0])
    output = shardrun.run(f"reduce {source} --stats p25,p75 --nan skip")
    assert [np.signbit(output[name]) for name in ("p25", "p75")] == [True, False]
    assert shardrun.report(f"reduce {shardrun.store(np.zeros(0))} --stats median")["result"] == {"median": None}


@pytest.mark.parametrize(("dtype", "most_reads"), [("f4", 2), ("f8", 4)])
@pytest.mark.parametrize("kind", KINDS)
def test_one_long_cell_takes_few_passes(shardrun, rng, kind, dtype, most_reads):
    data = random_values(rng, 1_100_000, dtype, kind)
    assert reads_of(check(shardrun, data, "median,p1,p99.9"), data) <= most_reads


@pytest.mark.parametrize("kind", ["normal", "rain", "tails"])
def test_a_map_in_little_memory(shardrun, rng, kind):
    data = random_values(rng, 1200 * 2500, "f4", kind).reshape(1200, 2500)
    layout = {"chunks": (1, 2500)}
    assert reads_of(check(shardrun, data, "median,p95", 0, **layout), data) == 1
    assert 1 < reads_of(check(shardrun, data, "median,p95", 0, SMALL, **layout), data) <= 9


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_tails_of_a_map_take_one_pass_in_little_memory(shardrun, rng, kind, dtype):
    data = random_values(rng, 1500 * 2100, dtype, kind).reshape(1500, 2100)
    output = check(shardrun, data, "p0,p1,p97.5,p99,p100", 0, SMALL, chunks=(1, 2100))
    assert reads_of(output, data) == 1 or shardrun.device == "gpu"


@pytest.mark.parametrize("stats", ["p99", "p2", "p0.5,p98"])
def test_tails_with_missing_values_nan_and_groups(shardrun, rng, stats):
    data = rng.integers(0, 300, (1800, 1100)).astype("f4")
    data[rng.random(data.shape) < rng.random(1100) ** 0.1] = -1  # from a few values a cell to most of them
    data[:, 0], data[1:, 1], data[0, 1:3] = -1, -1, [5, np.nan]
    keys = np.arange(1800) % 2
    command = f"reduce {shardrun.store(data, {'_FillValue': np.float32(-1)})} --stats {stats},count"
    for options, ranks, groups in [
        ("--axis 0", 3, [data]),
        (f"--by {shardrun.store(keys)}", 1, [data[::2], data[1::2]]),
    ]:
        output = shardrun.run(f"{command} {options}", ranks=ranks)
        cells = [cell[cell != -1] for group in groups for cell in group.T]
        expected = np.array([numpy_quantiles(cell if cell.size else np.array([np.nan]), stats) for cell in cells])
        for name, column in zip(stats.split(","), expected.T, strict=True):
            assert_equal(output[name].ravel(), column, name)
        assert output["count"].ravel().tolist() == [cell.size for cell in cells]


def test_tails_by_a_key_for_each_value(shardrun, rng):
    data, keys = rng.standard_normal(1100 * 230), rng.permutation(1100 * 230) % 1100
    output = shardrun.run(f"reduce {shardrun.store(data)} --by {shardrun.store(keys)} --stats p99")
    assert_equal(output["p99"], np.percentile(data[keys.argsort()].reshape(1100, 230), 99, axis=1))


@pytest.mark.parametrize(("ranks", "name"), [(1, "p0.1"), (2, "p99.95")])
def test_tails_continue_from_a_checkpoint(shardrun, rng, ranks, name):
    data = rng.standard_normal((4000, 1030), "f4")
    command = f"reduce {shardrun.store(data, chunks=(1, 1030))} --axis 0 --stats {name} -o out.h5"
    assert stop(shardrun, command, ranks=ranks).code == 75
    report = shardrun.report(command, ranks=3 - ranks)
    assert report["resumed"]
    assert sum(report["by_rank"]["bytes_read"]) < data.nbytes or shardrun.device == "gpu"
    assert contents(shardrun) == {name: numpy_quantiles(data, name, 0).tobytes()}


def test_many_uneven_groups(shardrun, rng):
    keys = np.where(rng.random(700_000) < 0.5, 7, rng.integers(0, 60_000, 700_000))
    data = rng.standard_normal(keys.size)
    command = f"reduce {shardrun.store(data)} --by {shardrun.store(keys)} --stats p0,median"
    output = shardrun.run(command)
    ordered = data[np.lexsort((data, keys))]
    sizes = np.unique_counts(keys).counts
    starts = sizes.cumsum() - sizes
    lower, upper = ordered[starts + (sizes - 1) // 2], ordered[starts + sizes // 2]
    assert_equal(output["p0"], ordered[starts])
    assert_equal(output["median"], upper - (upper - lower) * 0.5)
    assert_same_bits(shardrun.run(f"{command} {SMALL} --verify", ranks=2), output)


@pytest.mark.parametrize(("shape", "axis"), [((4_000_000,), "all"), ((3000, 1000), "0"), ((30_000, 100), "1")])
def test_stopped_twice_gives_the_unbroken_bits(shardrun, rng, shape, axis):
    data = rng.standard_normal(shape)
    command = f"reduce {shardrun.store(data, chunks=True)} --axis {axis} --stats median,p99 -o out.h5"
    assert stop(shardrun, command, ranks=2).code == 75
    if interrupt(shardrun, command, saves=12, device="cpu"):
        assert shardrun.report(command)["resumed"]
    median, p99 = numpy_quantiles(data, "median,p99", None if axis == "all" else int(axis))
    assert contents(shardrun) == {"median": median.tobytes(), "p99": p99.tobytes()}


def test_mistakes(shardrun):
    source = shardrun.store(np.arange(4.0))
    for name in ("p101", "p-1", "pnan"):
        shardrun.refuse(f"reduce {source} --stats {name}", "p0 to p100")
    for name in ("p", "p5x", "medain"):
        shardrun.refuse(f"reduce {source} --stats {name}", "median")
    shardrun.refuse(f"reduce {source} --stats mean,p95 --weights {source}", "p95", "--weights")
