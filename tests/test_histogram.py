"""Counts and edges are those of numpy.histogram on the values as float64."""

import json
import math

import h5py
import numpy as np
import pytest
from checks import assert_equal, assert_same_bits
from random_cells import random_reduction
from test_checkpoints import SMALL, interrupt, stop
from test_jobs import step, write_job


def check(shardrun, data, bins, span=None):
    option = f"--range={span[0]!r}:{span[1]!r}" if span else ""
    output = shardrun.run(f"histogram {shardrun.store(data)} --bins {bins} {option}")
    counts, edges = np.histogram(data.astype("f8"), bins, span)
    assert_equal(output["edges"], edges, "/edges")
    assert_equal(output["counts"], counts, "/counts")
    return output


def around(edges, dtype):
    nearest = edges.astype(dtype)
    return np.concatenate([np.nextafter(nearest, -np.inf), nearest, np.nextafter(nearest, np.inf)])


@pytest.mark.smoke
def test_what_lies_outside_is_counted(shardrun):
    data = np.array([-np.inf, -1, 0, 0.5, 1, 2, 2, 3, np.inf, np.inf, np.nan, 9], "f4")
    source = shardrun.store(data, {"_FillValue": np.float32(9)})
    result = shardrun.report(f"histogram {source} --bins 2 --range 0:2")["result"]
    assert result == {"counts": [2, 3], "edges": [0, 1, 2], "below": 2, "above": 3, "nan": 1, "missing": 1}
    found = shardrun.report(f"histogram {source} --bins 2")["result"]
    assert found == {"counts": [3, 4], "edges": [-1, 1, 3], "below": 1, "above": 2, "nan": 1, "missing": 1}
    lines = [line.split() for line in shardrun.succeed(f"histogram {source} --bins 2 --range -1:3").stdout.splitlines()]
    assert lines[:5] == [
        ["from", "to", "count"],
        ["-1.0", "1.0", "3"],
        ["1.0", "3.0", "4"],
        ["below", "1"],
        ["above", "2"],
    ]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("bins", "span"),
    [
        (10, (0, 1)),
        (7, (-0.3, 0.9)),
        (1, (0.1, 0.7)),
        (1000, (1e7, 1e7 + 1)),
        (30_000, (-1e-40, 3e-38)),
        (9, (-1e30, 1e38)),
    ],
)
def test_values_on_the_edges(shardrun, dtype, bins, span):
    check(shardrun, around(np.linspace(*span, bins + 1), dtype), bins, span)


@pytest.mark.parametrize(
    ("data", "span"),
    [
        (np.zeros(0), None),
        (np.full(3, 2.5, "f4"), None),
        (np.array([1.0, 2, 3]), (2, 2)),
        (np.array([-3e38, 3e38, 1], "f4"), (-1e300, 1e300)),
        (np.array([-(2**63), 2**63 - 1, 2**53 + 1], "i8"), None),
        (np.array([2**64 - 1, 2**63, 5], "u8"), None),
    ],
)
def test_unusual_ranges(shardrun, data, span):
    check(shardrun, data, 4, span)


@pytest.mark.parametrize(("dtype", "span"), [("f4", (1e-3, 1e3)), ("f8", (2, 2.001)), ("f8", (1e-320, 1e300))])
def test_logarithmic_bins(shardrun, dtype, span):
    source = shardrun.store(np.array([-1, 0, *span], "f8"))
    edges = shardrun.run(f"histogram {source} --log --bins 60")["edges"]
    assert (edges[0], edges[-1]) == span
    np.testing.assert_allclose(edges, np.geomspace(*span, 61), rtol=1e-13)
    data = np.append(around(edges, dtype), np.array([0, -5], dtype))
    output = shardrun.run(f"histogram {shardrun.store(data)} --log --bins 60 --range {span[0]}:{span[1]}")
    assert_equal(output["counts"], np.histogram(data.astype("f8"), edges)[0])
    assert output.result["below"] == np.sum(data < edges[0])


def test_decades_are_exact(shardrun):
    result = shardrun.report(f"histogram {shardrun.store([1, 10, 100, 1000])} --log --bins 3")["result"]
    assert (result["edges"], result["counts"]) == ([1, 10, 100, 1000], [1, 1, 2])


def test_random_reductions(shardrun, rng, request):
    for trial in range(300 if request.config.getoption("--slow") else 20):
        check_random_reduction(shardrun, rng, trial)
        for name in shardrun.files():
            (shardrun.folder / name).unlink()


def check_random_reduction(shardrun, rng, trial):
    case = random_reduction(shardrun, rng, int(rng.choice([50, 5000, 200_000])), most_cells=100)
    bins = int(rng.choice([1, 10, 300]))
    cells = case.by_cell(case.data)
    used = np.concatenate(cells)
    finite = used[np.isfinite(used)]
    span = (-20.5, 40.1) if rng.random() < 0.5 or np.any(np.abs(finite) > 1e15) else None
    command = f"histogram {case.arguments} --bins {bins}" + (" --range -20.5:40.1" if span else "")
    edges = np.histogram_bin_edges(finite, bins, span)
    expected = [np.histogram(cell, bins, edges[[0, -1]])[0] for cell in cells]
    if rng.random() < 0.4:
        weights = (rng.random(case.data.shape) * 10.0 ** rng.integers(-20, 20, case.data.shape)).astype(
            rng.choice(["f4", "f8"])
        )
        command += f" --weights {shardrun.store(weights)}"
        expected = []
        for cell, cell_weights, counts in zip(
            cells, case.by_cell(weights), [np.histogram(cell, edges)[0] for cell in cells], strict=True
        ):
            ordered = cell_weights[np.argsort(cell)][np.sum(cell < edges[0]) :]
            expected.append([math.fsum(part) for part in np.split(ordered, counts.cumsum())[:-1]])
    output = shardrun.run(command, ranks=int(rng.integers(2, 5)) if trial % 10 == 0 else 1)
    assert_equal(output["edges"], edges, command)
    assert_equal(output["counts"], np.reshape(expected, (*case.shape, bins)), command)
    outside = [np.sum(used < edges[0]), np.sum(used > edges[-1]), np.sum(np.isnan(used))]
    assert [output.result[name] for name in ("below", "above", "nan")] == outside


def test_weights_sum_exactly_and_a_missing_one_leaves_its_value_out(shardrun):
    weights = np.full(100_000, 0.1)
    weights[[0, 1]] = -1, 1e18
    data = np.zeros(weights.size)
    data[0] = 1e9
    command = f"histogram {shardrun.store(data)} --bins 1 --weights {shardrun.store(weights, {'_FillValue': -1.0})}"
    result = shardrun.report(command)["result"]
    assert (result["counts"], result["edges"], result["missing"]) == ([math.fsum(weights[1:])], [-0.5, 0.5], 1)
    huge = shardrun.store([1e308, 1e308])
    shardrun.refuse(f"histogram {huge} --range 0:1e308 --weights {huge}", "overflow", "/counts")


def test_the_bins_have_a_coordinate(shardrun):
    source = shardrun.store(np.arange(12.0).reshape(4, 3), {"units": "K"})
    shardrun.succeed(f"histogram {source} --axis 0 --bins 2 --range 0:12 -o out.h5")
    with h5py.File(shardrun.folder / "out.h5") as file:
        assert file["counts"][...].tolist() == [[2, 2]] * 3
        assert file["counts"].dims[1][0][...].tolist() == [3, 9]


@pytest.mark.parametrize("groups", [3, 200, 300, 40_000])
def test_a_skipped_step_recalls_what_its_attribute_leaves_out(shardrun, groups):
    source = shardrun.store(np.arange(groups))
    write_job(shardrun, step("histogram", source, "out.h5", by=source, bins=2))
    [first], [again] = (shardrun.report("run job.toml")["steps"] for _ in range(2))
    assert again["skipped"] and again["result"] == first["result"]
    assert first["result"]["groups"] == list(range(groups))
    with h5py.File(shardrun.folder / "out.h5") as file:
        stored = json.loads(file.attrs["result"])
    assert ("counts" in stored, "groups" in stored) == (2 * groups <= 256, groups <= 256)


def test_many_cells_in_little_memory_and_after_a_stop(shardrun, rng):
    data = rng.standard_normal((150, 20_000)).astype("f4")
    command = f"histogram {shardrun.store(data)} --axis 0 --bins 8"
    unbroken = shardrun.run(command)
    assert_equal(unbroken["counts"].sum(axis=0), np.histogram(data.astype("f8"), 8)[0])
    assert_same_bits(shardrun.run(f"{command} {SMALL} --threads 2 --verify"), unbroken)
    command += " -o out.h5"
    assert stop(shardrun, command, ranks=2).code == 75
    # The second stop falls in the counting, after the search for the range. A GPU may have left too little for that.
    if interrupt(shardrun, command, saves=18, device="cpu"):
        assert shardrun.report(command)["result"] == unbroken.result
    else:
        assert shardrun.device == "gpu"
    assert_equal(shardrun.read("out.h5", "counts"), unbroken["counts"])


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ("--bins 0", "--bins"),
        ("--range 2:1", "LO at most HI"),
        ("--range 1", "LO:HI"),
        ("--range 0:inf", "finite"),
        ("--range 0:1 --log", "above zero"),
        ("--range -1e308:1e308", "too wide"),
        ("--range 1:1.0000000000000002", "fewer --bins"),
        ("--bins 1e6 --memory 16MiB -o out.h5", "--memory"),
    ],
)
def test_mistakes(shardrun, options, phrase):
    shardrun.refuse(f"histogram {shardrun.store(np.arange(4.0))} {options}", phrase)
