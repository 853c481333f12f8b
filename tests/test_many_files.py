"""Files joined by rows: globs, lists, and layouts and packing that differ from file to file."""

import contextlib
import math
import resource
from typing import Any

import h5py
import numpy as np
import pytest
from checks import assert_equal, assert_same_bits, check_add, check_reduce, check_scan, check_sos
from numpy.random import Generator
from runner import Runner
from samples import OPERATIONS, eighths, wide_floats

LAYOUTS: list[dict[str, Any]] = [
    {},
    {"chunks": (97, 3), "compression": "gzip", "shuffle": True},
    {"dtype": ">f4"},
    {"chunks": (1, 7), "fletcher32": True},
    {"dtype": "f8", "chunks": (500, 1), "compression": "gzip"},
]


def store_parts(shardrun: Runner, parts: list[Any], **layout: Any) -> str:
    for number, part in enumerate(parts):
        shardrun.store(part, name=f"part{number}.h5", **layout)
    return "'part*.h5:/data'"


@pytest.mark.parametrize("operation", OPERATIONS)
def test_same_bits_as_one_file(shardrun: Runner, rng: Generator, operation: str) -> None:
    data = wide_floats(rng, (9001, 7), "f4", spread=12)
    cuts = [500, 500, 1000, 1700, 2400, 4096, 4596, 5100, 6000, 7000, 8000, 8500]
    for number, part in enumerate(np.split(data, cuts)):
        shardrun.store(part, name=f"part{number}.h5", **(LAYOUTS[number % 5] if len(part) else {}))
    whole, parts = shardrun.store(data.astype("f8")), "'part*.h5'"
    expected = shardrun.run(OPERATIONS[operation].format(whole, whole), device="cpu")
    assert_same_bits(shardrun.run(OPERATIONS[operation].format(parts, parts), ranks=2), expected)


def test_natural_order_is_recorded(shardrun: Runner) -> None:
    names = ["a2_b9.h5", "a2_b10.h5", "a03_b1.h5", "a10_b0.h5", "a100_b0.h5", "b0.h5"]
    for number, name in enumerate(names):
        shardrun.store(np.full(number, number), name=name)
    output = check_scan(shardrun, np.repeat(np.arange(6), np.arange(6)), source="'*.h5'")
    assert list(output.attributes["input_files"]) == names
    assert list(output.attributes["input_rows"]) == list(range(6))


def test_two_stars_search_every_depth(shardrun: Runner) -> None:
    for number, name in enumerate(["t/a.h5", "t/k=[1]/b.h5", "t/k=[1]/m/c.h5", "u/d.h5", "t/.hidden/e.h5"]):
        (shardrun.folder / name).parent.mkdir(exist_ok=True)
        shardrun.store([10**number], name=name)
    (shardrun.folder / "t/link").symlink_to("../u")
    (shardrun.folder / "u/circle").symlink_to("../t")
    check_scan(shardrun, np.array([1, 10, 100, 1000]), source="'t/**/*.h5:/data'")
    check_scan(shardrun, np.array([100]), source="'**/m/**/c.h5'")
    shardrun.refuse("reduce t/", "'t/**/*.parquet:/COLUMN'")


def test_list_keeps_its_order_as_people_save_it(shardrun: Runner) -> None:
    (shardrun.folder / "run").mkdir()
    shardrun.store([1], name="run/one file.h5")
    shardrun.store([20], name="run/two.h5")
    (shardrun.folder / "run/list.txt").write_bytes(b"\xef\xbb\xbftwo.h5 \r\n\r\n# note\r\none file.h5\r\nrun/two.h5")
    check_scan(shardrun, np.array([20, 1, 20]), source="@run/list.txt:/data")
    shardrun.store([300], name="two.h5")
    shardrun.refuse("reduce @run/list.txt", "line 1", "two.h5")


def test_packing_applies_file_by_file(shardrun: Runner) -> None:
    fill = np.int16(-999)
    shardrun.store(np.array([10, 20, fill], "i2"), {"_FillValue": fill, "scale_factor": 0.5, "add_offset": 100}, "a.h5")
    shardrun.store(np.array([10], "i2"), {"scale_factor": 2}, "b.h5")
    result = shardrun.report("reduce '[ab].h5'")["result"]
    assert (result["sum"], result["count"], result["missing"]) == (235, 3, 1)


def test_one_files_fill_value_is_anothers_value(shardrun: Runner) -> None:
    shardrun.store(np.array([0, 255, 7], "u1"), {"_FillValue": np.uint8(0)}, "a.h5")
    shardrun.store(np.array([0, 255, 9], "u1"), {"_FillValue": np.uint8(255)}, "b.h5")
    data = np.ma.masked_array(np.array([0, 255, 7, 0, 255, 9], "u1"), [1, 0, 0, 0, 1, 0])
    check_reduce(shardrun, data, source="'[ab].h5'")
    check_scan(shardrun, data, source="'[ab].h5'")
    check_sos(shardrun, data, source="'[ab].h5'")
    check_add(shardrun, data[2:], np.ones(4, "u1"), sources=f"'[ab].h5' {shardrun.store(np.ones(6, 'u1'))} --rows 2:")


@pytest.mark.parametrize("types", [("i1", "u1"), ("u1", "i1", "f2"), ("f2", "i2"), ("f4", "i4"), ("u8", "i1")])
def test_types_take_numpys_result_type(shardrun: Runner, types: tuple[str, ...]) -> None:
    parts = [np.array([1, 50], dtype) for dtype in types]
    source = store_parts(shardrun, parts)
    whole = np.concatenate(parts, dtype=np.result_type(*types))
    check_add(shardrun, whole, whole, sources=f"{source} {source}")


def test_empty_files_have_no_say(shardrun: Runner) -> None:
    source = store_parts(shardrun, [np.zeros(0, "f4"), np.array([[1, 2]]), np.zeros((0, 9)), np.array([[3, 4]])])
    with h5py.File(shardrun.folder / "part4.h5", "w") as file:
        file["data"] = h5py.Empty("f4")
    check_scan(shardrun, np.array([[1, 2], [3, 4]]), source=source, ranks=3)


def test_scalars_and_frames(shardrun: Runner, rng: Generator) -> None:
    check_scan(shardrun, np.array([5.0, 6.0]), source=store_parts(shardrun, [5.0, 6.0]))
    frames = eighths(rng, (5, 3, 4))
    check_scan(shardrun, frames, axis="0", source=store_parts(shardrun, [frames[:2], frames[2:]]))


@pytest.mark.parametrize(
    ("parts", "options", "phrases"),
    [
        ([np.ones((2, 3)), np.ones((2, 4))], "", ["columns", "part0.h5", "part1.h5"]),
        ([np.ones((2, 3, 4)), np.ones((2, 4, 3))], "", ["columns", "part1.h5"]),
        ([[0.5], [1, 2, 2**53 + 1]], "", ["part1.h5", "row 2", "exactly"]),
        ([[0.5, 1.5], [1, math.nan]], "--nan error", ["part1.h5", "row 1", "NaN"]),
        ([], "", ["no file matches"]),
    ],
)
def test_refusals_name_the_file(shardrun: Runner, parts: list[Any], options: str, phrases: list[str]) -> None:
    shardrun.refuse(f"reduce {store_parts(shardrun, parts)} {options} -o out.h5", *phrases, ranks=2, device="cpu")


def test_kmeans_names_the_file_and_its_own_row(shardrun: Runner) -> None:
    source = store_parts(shardrun, [np.ones((4, 2)), [[1, 2], [3, math.inf]]])
    shardrun.refuse(f"kmeans {source} -k 2 -o out.h5", "part1.h5", "row 1, column 1")


def test_unquoted_glob_is_refused_with_the_quoted_one(shardrun: Runner) -> None:
    store_parts(shardrun, [[1]] * 12)
    shardrun.refuse("reduce part1.h5 part10.h5 part11.h5", "'part*.h5'")


def test_no_part_is_overwritten(shardrun: Runner) -> None:
    shardrun.refuse(f"scan {store_parts(shardrun, [[1], [2]])} -o part1.h5 --force", "part1.h5", "input")
    assert_equal(shardrun.read("part1.h5", "data"), [2])


@contextlib.contextmanager
def few_descriptors():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def test_short_reads_of_many_threads_leave_descriptors_for_files(shardrun: Runner) -> None:
    for number in range(12):
        shardrun.store(np.ones((8000, 128), "f4"), name=f"part{number}.h5", chunks=(1, 128))
    with few_descriptors():
        assert shardrun.report("reduce 'part*.h5' --threads 62", device="cpu")["result"]["sum"] == 12 * 8000 * 128


def test_more_files_than_descriptors(shardrun: Runner) -> None:
    for number in range(400):
        shardrun.store([number, 1], name=f"part{number}.h5", **({"compression": "gzip"} if number % 2 else {}))
    with few_descriptors():
        output = shardrun.run("scan 'part*.h5' --threads 4", device="cpu")
    assert_equal(output["scan"], np.cumsum([[number, 1] for number in range(400)]))
    (shardrun.folder / "part333.h5").write_bytes(b"")
    shardrun.refuse("reduce 'part*.h5' --threads 4", "part333.h5", device="cpu")


@pytest.mark.parametrize("column", ["/chunked{}", "/records#m{}"])
def test_more_columns_than_descriptors(shardrun: Runner, column: str) -> None:
    with h5py.File(shardrun.folder / "table.h5", "w") as file:
        file["records"] = np.array([tuple(range(200))] * 3, [(f"m{number}", "i4") for number in range(200)])
        for number in range(200):
            file.create_dataset(f"chunked{number}", data=[number] * 3, compression="gzip")
    sources = " ".join(f"table.h5:{column.format(number)}" for number in range(200))
    with few_descriptors():
        assert shardrun.report(f"reduce {sources}", device="cpu")["result"]["sum"] == 3 * sum(range(200))


def test_empty_frame_of_pandas_adds_no_row(shardrun: Runner) -> None:
    shardrun.store([[1.0], [2.0]], name="part1.h5")
    placeholder = {"value_type": np.bytes_("float64"), "shape": np.bytes_("(I1\nI0\ntp0\n.")}
    shardrun.store([[7.0]], placeholder, name="part2.h5")
    assert shardrun.run("scan 'part*.h5'", device="cpu")["scan"].ravel().tolist() == [1, 3]


def test_absent_file_in_braces_is_not_passed_over(shardrun: Runner) -> None:
    store_parts(shardrun, [[1], [2]])
    shardrun.refuse("reduce 'part{0,1,2}.h5'", "part{0,1,2}.h5", device="cpu")
