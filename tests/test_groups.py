"""reduce over any axes, with weights and in groups."""

import math

import cell_reference
import numpy as np
import pytest
from checks import assert_data_set, assert_equal, assert_same_bits
from references import ALL_STATS
from test_checkpoints import contents, interrupt, stop, store_table
from test_gpu import assert_same_as_cpu, run_with_nccl

SMALL = "--memory 16MiB --gpu-memory 16MiB"


def store(shardrun, array, **layout):
    if not np.ma.isMaskedArray(array):
        return shardrun.store(array, **layout)
    return shardrun.store(array.filled(77), {"_FillValue": array.dtype.type(77)}, **layout)


def command_for(shardrun, data, axes, stats, weights=None, key=None, **layout):
    words = [f"reduce {store(shardrun, data, **layout)} --stats {stats}"]
    words += [f"--axis {','.join(map(str, axes))}"] if axes else []
    words += [] if weights is None else [f"--weights {store(shardrun, weights)}"]
    words += [] if key is None else [f"--by {store(shardrun, key)}"]
    return " ".join(words)


def check(shardrun, data, axes, stats=ALL_STATS, weights=None, key=None, options="", ranks=1, **layout):
    output = shardrun.run(f"{command_for(shardrun, data, axes, stats, weights, key, **layout)} {options}", ranks=ranks)
    of_key = [] if key is None else [axis for axis, length in enumerate(key.shape) if length > 1]
    expected, groups = cell_reference.reduce(data, tuple({*axes, *of_key}), stats, weights, key)
    for name, values in expected.items():
        assert_data_set(output, name, values, 1.2e-15 * np.ma.filled(values, 0) if name in ("var", "std") else None)
    if key is not None:
        assert output.result["groups"] == output["data"].tolist() == groups
    return output


def with_gaps(rng, array, share):
    return np.ma.masked_array(array, (rng.random(array.shape) < share) | (array == 77))


def random_values(rng, shape):
    dtype = np.dtype(rng.choice(["f4", "f4", "f8", "f8", "f2", "i1", "u2", "i4", "i8"]))
    if dtype.kind != "f":
        most = min(np.iinfo(dtype).max, 2**24)
        return rng.integers(-most * (dtype.kind == "i"), most, shape).astype(dtype)
    spread = rng.choice([0, 3, 30 if dtype.itemsize == 4 else 140]) if dtype.itemsize > 2 else 0
    values = (rng.choice([0, 300]) + rng.standard_normal(shape)) * 10.0 ** rng.uniform(-spread, spread, shape)
    if rng.random() < 0.3:
        values = np.round(values)  # for ties and both zeros
    if rng.random() < 0.3:
        values.flat[rng.integers(values.size, size=4)] = rng.choice([math.nan, math.inf, -math.inf], 4)
    return values.astype(dtype)


def random_case(rng):
    shape = [int(length) for length in rng.integers(2, 5, rng.integers(1, 5))]
    shape[rng.integers(len(shape))] = max(int(rng.choice([30, 300, 1200])) // (1 + math.prod(shape) // 16), 25)

    def some_axes():
        return [length if rng.random() < 0.5 else 1 for length in shape]

    data = random_values(rng, shape)
    case = {"data": with_gaps(rng, data, 0.2) if rng.random() < 0.5 else data}
    if rng.random() < 0.5:
        weights = (rng.random(some_axes()) * 3).astype(rng.choice(["f4", "f8", "i4"]))
        case["weights"] = with_gaps(rng, weights, 0.2) if rng.random() < 0.3 else weights
    if rng.random() < 0.7 and max(key_shape := some_axes()) > 1:
        dtype = np.dtype(rng.choice(["i1", "i4", "i8", "u8", "f4"]))
        choices = rng.integers(0, 2**64, 5, "u8").astype(dtype) if dtype.itemsize == 8 else rng.integers(-3, 9, 5)
        key = rng.choice(choices.astype(dtype), key_shape)
        key = np.sort(key, axis=None).reshape(key_shape) if rng.random() < 0.3 else key
        case["key"] = with_gaps(rng, key, 0.1 * (key.size > 20)) if rng.random() < 0.3 else key
    case["axes"] = tuple(axis for axis in range(len(shape)) if rng.random() < 0.5)
    if "key" not in case and len(shape) == 1:
        case["axes"] = (-1,)
    elif "key" not in case and not case["axes"]:
        case["axes"] = (0,)
    if rng.random() < 0.5:
        case |= {"chunks": tuple(int(rng.integers(1, length + 1)) for length in shape), "compression": "gzip"}
    stats = ALL_STATS.split(",")
    return case | {"stats": ",".join(rng.permutation(stats)[: rng.integers(1, len(stats) + 1)])}


@pytest.mark.parametrize("trials", [40, pytest.param(1500, marks=pytest.mark.slow)])
def test_random_cases_match_exact_fractions(shardrun, rng, monkeypatch, trials):
    for trial in range(trials):
        case = random_case(rng)
        case["axes"] = tuple(axis % case["data"].ndim for axis in case["axes"])
        if case["data"].ndim == 1 and "key" not in case:
            case["data"], case["axes"] = case["data"].reshape(1, -1), (0, 1)
            case |= {"weights": case["weights"].reshape(1, -1)} if "weights" in case else {}
            case.pop("chunks", None)
        monkeypatch.setenv("SHARDRUN_VECTOR_BYTES", str(rng.choice([16, 32, 64])))
        print(trial, {name: getattr(value, "shape", value) for name, value in case.items()})
        check(shardrun, **case)


@pytest.mark.smoke
def test_weighted_groups(shardrun, rng):
    data = with_gaps(rng, rng.normal(280, 10, (12, 3, 40)).astype("f4"), 0.1)
    check(shardrun, data, (2,), weights=rng.random((1, 3, 40)), key=np.arange(12).reshape(12, 1, 1) % 5)


def test_values_at_the_ends_of_float64(shardrun):
    data = np.array([[1e308, 1e308, -1e308, 5e-324], [5e-324, 1e-300, -0.0, 3e-310]] * 2).T.reshape(2, 4, 2)
    check(shardrun, data.transpose(1, 0, 2).reshape(2, 4, 2), (1,), "min,max,argmax,count")
    key = np.array([[0], [0], [0], [1]])
    check(shardrun, data.reshape(4, 4), (), "sum,mean,min", key=key)
    check(
        shardrun,
        data.reshape(4, 4)[:, 1::2],
        (),
        ALL_STATS,
        weights=np.array([[3.3], [1e-10], [7e100], [0.1]]),
        key=key,
    )


def test_products_may_overflow_if_their_sum_does_not(shardrun):
    data, weights = shardrun.store(np.array([1e300, -1e300, 3.0])), shardrun.store(np.array([1e100, 1e100, 2.0]))
    assert shardrun.report(f"reduce {data} --weights {weights} --stats sum")["result"] == {"sum": 6.0}
    shardrun.refuse(f"reduce {data} --weights {weights} --stats sum --rows :1", "overflow: /sum")


def test_integers_beyond_float64_stay_exact(shardrun, rng):
    key = rng.integers(0, 3, (60, 1))
    check(shardrun, rng.integers(-(2**57), 2**57, (60, 2)), (), "sum,min,max,argmin,mean,var", key=key)
    check(shardrun, rng.integers(0, 2**58, (60, 2), "u8"), (), "sum,max,std", key=key)
    shardrun.refuse(
        f"reduce {shardrun.store(np.full((60, 2), 2**62))} --by {shardrun.store(key)} -o out.h5", "overflow: /sum at"
    )


def test_weighted_variance_is_right_at_any_offset(shardrun, rng):
    check(shardrun, 1e9 + rng.standard_normal((1, 500)), (0, 1), "var,std,mean", weights=rng.random((1, 500)))


def test_unit_weights_and_one_group_change_no_bit(shardrun, rng):
    data = shardrun.store(rng.standard_normal((3000, 5)))
    ones = shardrun.store(np.ones((3000, 1)))
    plain = shardrun.run(f"reduce {data} --axis 0 --stats {ALL_STATS}")
    assert_same_bits(shardrun.run(f"reduce {data} --axis 0 --weights {ones} --stats {ALL_STATS}"), plain)
    grouped = shardrun.run(f"reduce {data} --by {ones} --stats {ALL_STATS}")
    for name, values in plain.data.items():
        assert_equal(grouped[name][0], values, name)


def test_carries_move_in_long_lines(shardrun):
    rows = 9_000_000
    data = shardrun.store(np.full(rows, -(2.0**20) + 2.0**-20))
    key = shardrun.store((np.arange(rows) % 200 == 0).astype("i1"))
    sums = shardrun.run(f"reduce {data} --by {key} --stats sum --threads 1")["sum"]
    assert_equal(sums, np.array([199, 1]) * (rows // 200) * (-(2.0**20) + 2.0**-20))


@pytest.mark.parametrize("stride", [1, 3, 2**40 + 12345])
def test_many_groups_take_more_passes_in_little_memory(shardrun, rng, stride):
    groups = 120_000
    numbers = rng.permutation(np.arange(3 * groups) % groups)
    data = rng.integers(-1000, 1000, (len(numbers), 2)).astype("f4")
    command = f"reduce {shardrun.store(data)} --by {shardrun.store((numbers[:, None] - 7) * stride)}"
    command += " --stats sum,count,max,argmin,var"
    roomy = shardrun.run(command)
    order = np.argsort(numbers, kind="stable").reshape(groups, 3)
    assert_equal(roomy["data"], (np.arange(groups) - 7) * stride)
    assert_equal(roomy["sum"], data[order].sum(axis=1, dtype="f8") + 0)
    assert_equal(roomy["max"], data[order].max(axis=1))
    assert_equal(roomy["argmin"], np.take_along_axis(order, data[order].argmin(axis=1), axis=1))
    tight = shardrun.run(f"{command} {SMALL}", ranks=1 if stride == 1 else 3)
    assert_same_bits(tight, roomy)
    assert tight.report["bytes_read"] > roomy.report["bytes_read"]


@pytest.mark.parametrize("layout", [{}, {"chunks": (1, 150, 200)}, {"chunks": (24, 16, 16), "compression": "lzf"}])
def test_wide_maps_have_the_same_bits_everywhere(shardrun, rng, layout):
    data = rng.standard_normal((24, 150, 200))
    data[20:, 70:] *= 10.0 ** rng.integers(-100, 100, (4, 80, 200))  # sums that grow wide late
    source = shardrun.store(data, **layout)
    months = shardrun.store(np.arange(24).reshape(24, 1, 1) % 3)
    for how, members in [("--axis 0", [slice(None)]), (f"--by {months}", [slice(i, None, 3) for i in range(3)])]:
        command = f"reduce {source} {how} --stats sum,std,argmax"
        alone = shardrun.run(command)
        sums = [[math.fsum(line) for line in data[own].reshape(-1, 30_000).T.tolist()] for own in members]
        assert_equal(alone["sum"].reshape(len(members), -1), np.array(sums))
        assert_same_bits(shardrun.run(f"{command} {SMALL} --threads 3"), alone)
        assert_same_bits(shardrun.run(f"{command} {SMALL * ('by' in how)}", ranks=3), alone)


def test_ranks_combine_a_few_words_a_cell(shardrun, rng):
    source = shardrun.store(rng.normal(280, 5, (8, 100, 300)).astype("f4"), chunks=(1, 100, 300))
    report = shardrun.run(f"reduce {source} --axis 0 --stats mean,std", ranks=2).report
    assert report["collectives"]["payload"]["bytes"] <= 40 * 30_000


def test_missing_keys_leave_values_out(shardrun):
    data = shardrun.store(np.arange(8.0).reshape(4, 2))
    key = shardrun.store(np.array([[2], [math.nan], [2], [-1]]))
    result = shardrun.report(f"reduce {data} --by {key} --stats sum")["result"]
    assert result == {"sum": [[6, 7], [4, 6]], "groups": [-1, 2], "left_out": 2}
    nothing = shardrun.run(f"reduce {data} --by {shardrun.store(np.full((4, 1), math.nan))} --stats mean")
    assert nothing["mean"].shape == (0, 2)
    assert nothing.result == {"mean": [], "groups": [], "left_out": 8}


def test_the_weight_of_a_missing_value_may_be_anything(shardrun):
    data = shardrun.store(np.array([2.0, 0, -4, 4]))
    result = shardrun.report(f"reduce {data} --weights 1/data --where 'data > 0' --stats sum,mean,missing")["result"]
    assert result == {"sum": 2.0, "mean": 2 / 0.75, "missing": 2}


def test_several_ranks_print_one_summary(shardrun):
    lines = shardrun.succeed(f"reduce {shardrun.store(np.ones((2, 3)))} --axis 1 --stats sum", ranks=3).stdout
    assert [line.split() for line in lines.splitlines()[:3]] == [["row", "sum"], ["0", "3.0"], ["1", "3.0"]]


def test_bad_weights_and_keys_are_named(shardrun):
    data = shardrun.store(np.ones(4))
    for weight, phrase in [(-1, "is -1"), (math.inf, "is inf"), (math.nan, "--nan skip")]:
        weights = shardrun.store(np.array([1, 1, weight, 1.0]))
        shardrun.refuse(f"reduce {data} --weights {weights}", "not negative", f"{weights} at row 2", phrase)
    for value in (0.5, math.inf, 1e19):
        key = shardrun.store(np.array([1, value, 1, 1]))
        shardrun.refuse(f"reduce {data} --by {key} -o out.h5", "whole numbers", f"{key} at row 1")
    many = shardrun.store(np.arange(70_000))
    shardrun.refuse(f"reduce {many} --by {many}", "70000 values", "-o")


@pytest.mark.parametrize("groups", [7, 100_000])
def test_groups_continue_after_two_stops(shardrun, rng, groups):
    source = store_table(shardrun, rng, (1_500_000, 4))
    rows = len(shardrun.read(source.split(":")[0], "data", np.s_[:, 0]))
    key, weights = shardrun.store(rng.integers(groups, size=(rows, 1), dtype="i4")), shardrun.store(rng.random((1, 4)))
    command = f"reduce {source} --by {key} --weights {weights} --stats mean,argmax"
    unbroken = shardrun.run(command)
    command += " -o out.h5"
    assert stop(shardrun, command, ranks=2).code == 75
    if interrupt(shardrun, command, saves=2, device="cpu"):
        report = shardrun.report(f"{command} --verify", ranks=3)
        assert report["resumed"] and repr(report["result"]) == repr(unbroken.result)
    assert contents(shardrun) == {name: values.tobytes() for name, values in unbroken.data.items()}


@pytest.mark.gpu
@pytest.mark.parametrize("key_shape", [(40, 1, 1), (1, 50, 300)])
def test_nccl_gives_the_bits_of_the_cpu(shardrun, rng, key_shape):
    data = with_gaps(rng, np.round(rng.normal(0, 9, (40, 50, 300)), 1).astype("f4"), 0.1)
    command = command_for(shardrun, data, (0,), ALL_STATS, rng.random((1, 50, 1)), rng.integers(3, size=key_shape))
    assert_same_as_cpu(shardrun, command, "nccl", run_with_nccl(shardrun, command, 3))
