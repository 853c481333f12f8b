"""INPUTs side by side, --rows, --columns, --transpose, MATLAB's orientation and sos --id."""

import math
from typing import Any

import h5py
import numpy as np
import pytest
from checks import assert_equal, assert_same_bits, check_add, check_reduce, check_scan, check_sos
from numpy.random import Generator
from references import Array
from runner import Runner
from samples import OPERATIONS, blobs, eighths


def store_matlab(shardrun: Runner, name: str, shown: Array, kind: str = "double", **layout: Any) -> str:
    with h5py.File(shardrun.folder / name, "w", userblock_size=512) as file:
        file.create_dataset("x", data=shown.T, **layout).attrs["MATLAB_class"] = np.bytes_(kind)
    return f"{name}:/x"


def store_in_pieces(shardrun: Runner, rng: Generator, table: Array) -> str:
    """Cuts a table into INPUTs and those into files, each stored in some other way."""
    inputs = []
    for block in np.split(table, np.unique(rng.integers(1, table.shape[1], rng.integers(3))), axis=1):
        stem = f"table{len(shardrun.files())}_"
        for number, part in enumerate(np.split(block, np.unique(rng.integers(1, len(table), rng.integers(3))))):
            chunks = {"chunks": tuple(rng.integers(1 + np.array(part.shape) // 9, np.add(part.shape, 1)))}
            layout = [{}, {"dtype": ">i4"}, {"dtype": "f4"}, {**chunks, "compression": "gzip"}][rng.integers(4)]
            as_matlab = rng.random() < 0.3
            with h5py.File(shardrun.folder / f"{stem}{number}.h5", "w") as file:
                if as_matlab and "chunks" in layout:
                    layout["chunks"] = layout["chunks"][::-1]
                stored = file.create_dataset("x", data=part.T if as_matlab else part, **layout)
                stored.attrs.update({"MATLAB_class": "double"} if as_matlab else {})
        inputs.append(f"'{stem}*.h5:/x'")
    return " ".join(inputs)


@pytest.mark.parametrize("shape", [(9, 5), (3000, 11), (300, 700), (3, 70_001), (70_001, 3)])
def test_random_selections_of_random_layouts(shardrun: Runner, rng: Generator, shape: tuple[int, int]) -> None:
    for trial in range(8):
        table = rng.integers(-1000, 1000, shape).astype("f8")
        source = store_in_pieces(shardrun, rng, table)
        expected, options = (table.T, "--transpose") if trial % 2 else (table, "")
        if trial & 2:
            begin, end = sorted(rng.integers(len(expected) + 1, size=2))
            expected, options = expected[begin:end], f"{options} --rows {begin}:{end}"
        if trial & 4:
            runs = [sorted(rng.integers(expected.shape[1] + 1, size=2)) for _ in range(3)]
            last = expected.shape[1] - 1
            expected = expected[:, [last, *(column for run in runs for column in range(*run))]]
            options += f" --columns {last}," + ",".join(f"{begin}:{end}" for begin, end in runs)
        axis = rng.choice(["all", "0", "1"])
        output = shardrun.run(f"scan {source} {options} --axis {axis} --dtype float64", device="cpu")
        sums = np.cumsum(expected, None if axis == "all" else int(axis)).reshape(expected.shape)
        assert_equal(output["scan"], sums, f"scan {source} {options} --axis {axis}")


@pytest.mark.parametrize("operation", ["reduce-0", "sos", "kmeans"])
def test_one_data_set_a_column(shardrun: Runner, rng: Generator, operation: str) -> None:
    data = blobs(rng, 5001, 4, 5, "f8")
    data[:, 1] = np.round(data[:, 1])
    with h5py.File(shardrun.folder / "table.h5", "w") as file:
        file["a"], file["b"] = data[:, 0], data[:, 1].astype("i1")
        records = np.zeros(len(data), [("name", "S3"), ("position", "f8", 2)])
        records["position"] = data[:, 2:]
        file["records"] = records
    columns = "table.h5:/a table.h5:/b table.h5:/records#position"
    expected = shardrun.run(OPERATIONS[operation].format(shardrun.store(data)), device="cpu")
    assert_same_bits(shardrun.run(OPERATIONS[operation].format(columns), ranks=2), expected)


def test_what_is_left_out_has_no_say(shardrun: Runner) -> None:
    floats = shardrun.store([[1, math.nan, 3], [math.nan, 5, 6]])
    check_reduce(shardrun, np.array([[3.0, 1.0]]), source=floats, options="--columns 2,0 --rows :1 --nan error")
    shardrun.refuse(f"reduce {floats} --columns 2,0 --nan error", "row 1, column 0")
    large = np.array([[2**60 + 1], [1]])
    check_scan(shardrun, large, source=f"{floats} {shardrun.store(large)}", options="--columns 3")


def test_selection_applies_to_both_operands_and_to_weights(shardrun: Runner, rng: Generator) -> None:
    left, right = eighths(rng, (2, 6, 4))
    sources = f"{shardrun.store(left)} {shardrun.store(right)}"
    check_add(
        shardrun, left.T[1:3, [5, 0]], right.T[1:3, [5, 0]], sources=f"{sources} --transpose --rows 1:3 --columns 5,0"
    )
    output = shardrun.run(f"kmeans {shardrun.store([9, 0, 4])} -k 1 --rows 1: --weights {shardrun.store([5, 1, 3])}")
    assert_equal(output["centroids"], [[3.0]])


@pytest.mark.parametrize(
    ("options", "phrases"),
    [
        ("--rows 1:4", ["--rows", "3 rows"]),
        ("--columns 2", ["--columns", "2 columns"]),
        ("--rows 2:1", ["--rows"]),
        ("--columns 0,,1", ["--columns"]),
        ("short.h5:/data", ["rows", "short.h5"]),
        ("short.h5", [":/path", "short.h5"]),
    ],
)
def test_refusals(shardrun: Runner, options: str, phrases: list[str]) -> None:
    shardrun.store([1, 2], name="short.h5")
    shardrun.refuse(f"reduce {shardrun.store(np.ones((3, 2)))} {options}", *phrases, device="cpu")


def test_matlab_arrays_are_as_matlab_shows_them(shardrun: Runner, rng: Generator) -> None:
    check_sos(
        shardrun, np.array([[1.0, 3], [4, 2]]), source=store_matlab(shardrun, "a.mat", np.array([[1.0, 3], [4, 2]]))
    )
    cube = eighths(rng, (5, 2, 3, 4))
    check_scan(shardrun, cube, source=store_matlab(shardrun, "b.mat", cube, "single", compression="gzip"))
    cube[3, 1, 0, 2] = math.nan
    shardrun.refuse(f"reduce {store_matlab(shardrun, 'c.mat', cube)} --nan error", "row 3, column 14")


@pytest.mark.parametrize(("axis", "stats"), [("all", "sum,var,max,count"), ("all", "argmax"), ("1:", "sum,argmin")])
def test_long_rows_of_a_matlab_array(shardrun: Runner, rng: Generator, axis: str, stats: str) -> None:
    images = eighths(rng, (5, 300, 301))
    source = store_matlab(shardrun, "images.mat", images, "single")
    check_reduce(shardrun, images, stats, axis, source=source, options="--memory 16MiB", ranks=2)


def test_matlab_empty_arrays_and_text(shardrun: Runner) -> None:
    empty = shardrun.store(np.array([0, 3], "u8"), {"MATLAB_class": np.bytes_("double"), "MATLAB_empty": np.uint8(1)})
    check_reduce(shardrun, np.zeros((0, 3)), "sum,count", "0", source=empty)
    shardrun.refuse(f"reduce {store_matlab(shardrun, 'text.mat', np.array([[104, 105]], 'u2'), 'char')}", "char")


def test_ids_are_copied(shardrun: Runner, rng: Generator) -> None:
    data, ids = eighths(rng, (70_001, 3)), rng.integers(2**63, 2**64, 70_001, "u8")
    source = shardrun.store(data)
    output = check_sos(
        shardrun, data[5:, 1:], source=source, options=f"--id {shardrun.store(ids)} --rows 5: --columns 1:", ranks=2
    )
    assert_equal(output["id"], ids[5:])
    shardrun.refuse(f"sos {source} --id {shardrun.store([1, 2])} -o out.h5", "--id", "2 rows", device="cpu")


@pytest.mark.parametrize("ranks", [1, 2])
def test_columns_of_frames_too_large_to_cache(shardrun: Runner, rng: Generator, ranks: int) -> None:
    frames = eighths(rng, (150, 90, 101))
    frames[77, 5, 5] = frames[140, 5, 5] = 1e4
    source = shardrun.store(frames, chunks=(1, 90, 101), compression="gzip", compression_opts=1)
    wide = frames.astype("f8")
    output = shardrun.run(f"reduce {source} --axis 0 --stats sum,max,argmax --memory 16MiB", ranks=ranks)
    for name, expected in {"sum": wide.sum(0), "max": frames.max(0), "argmax": frames.argmax(0)}.items():
        assert_equal(output[name], expected, name)
    output = shardrun.run(f"scan {source} --axis 0 --memory 16MiB", ranks=ranks)
    assert_equal(output["scan"], wide.cumsum(0))


@pytest.mark.parametrize("dtype", ["i1", "u4", "f2", "f8"])
@pytest.mark.parametrize(("axis", "stats"), [("all", "sum,min,var"), ("0", "sum,max,argmin,argmax,missing,var")])
def test_long_columns_of_transposed_data(shardrun: Runner, rng: Generator, dtype: str, axis: str, stats: str) -> None:
    stored = rng.integers(0, 100, (23, 9001)).astype(dtype)
    source = shardrun.store(stored, {"_FillValue": stored.dtype.type(7)})
    expected = np.ma.masked_equal(stored, 7).T[5:, [20, 1, 2, 3, *range(6, 19)]]
    options = "--transpose --rows 5: --columns 20,1:4,6:19 --memory 16MiB"
    check_reduce(shardrun, expected, stats, axis, source=source, options=options, ranks=2)
