"""Parquet, as pyarrow and pandas write it."""

import decimal
import shutil
import struct
import subprocess
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from references import Array
from runner import PROGRAM, READS_PARQUET, SANITIZED, WRAPPER, Runner
from samples import OPERATIONS, blobs, numbers
from test_changing_inputs import assert_refused, during
from test_checkpoints import check_scan_continues
from test_chunk_costs import bytes_read_and_peak
from test_formats import CODES, listing

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

pytestmark = pytest.mark.skipif(not READS_PARQUET, reason="needs a build with Parquet")


def write(shardrun: Runner, columns: Any, name: str = "in.parquet", **options: Any) -> str:
    pq.write_table(
        pa.table(columns if isinstance(columns, dict) else {"x": columns}), shardrun.folder / name, **options
    )
    return name


def lists(data: Array, kind: str = "list", null_rows: Any = None, null_values: Any = None) -> Any:
    values = pa.array(data.ravel(), mask=None if null_values is None else null_values.ravel())
    rows = pa.FixedSizeListArray.from_arrays(values, data.shape[1])
    if null_rows is not None:
        rows = rows.take(pa.array(np.arange(len(data)), mask=null_rows))
    return rows if kind == "fixed" else rows.cast((pa.list_ if kind == "list" else pa.large_list)(values.type))


def assert_reads(shardrun: Runner, source: str, data: Array, missing: Any = False, options: str = "", **settings: Any):
    """Missing values are compared as NaN, so values that may be missing must fit float64."""
    zeros = shardrun.store(np.zeros(data.shape, "f8" if np.any(missing) else "u1"))
    found = shardrun.run(f"add {source} {zeros} {options}", **settings)
    assert found["add"].shape == data.shape
    np.testing.assert_array_equal(found["add"], np.where(missing, np.nan, data) if np.any(missing) else data)
    assert found.report["read"]["inputs"][0]["stored_dtypes"] == ["uint8" if data.dtype == bool else data.dtype.name]


@pytest.mark.parametrize("code", CODES)
def test_types(shardrun: Runner, rng: np.random.Generator, code: str) -> None:
    data, nulls = numbers(rng, (5000, 2), code), rng.random((5000, 2)) < 0.3
    whole = data[:, 0].copy()
    if code[0] in "iu":
        whole[:2] = np.iinfo(code).max, np.iinfo(code).min
    write(shardrun, {"whole": whole, "holes": lists(data, null_values=nulls)})
    result = shardrun.report("reduce in.parquet:/whole --stats min,max,mean,missing")["result"]
    mean = pytest.approx(sum(whole.tolist()) / len(whole))
    assert result == {"min": whole.min().item(), "max": whole.max().item(), "mean": mean, "missing": 0}
    assert_reads(shardrun, "in.parquet:/holes", data, nulls)


WRITERS = {
    **{codec: {"compression": codec} for codec in ("none", "snappy", "gzip", "brotli", "lz4", "zstd")},
    **{
        encoding: {"use_dictionary": False, "column_encoding": encoding}
        for encoding in ("PLAIN", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT")
    },
    "dictionary-overflows": {"dictionary_pagesize_limit": 20_000},
    "version-1": {"version": "1.0", "use_compliant_nested_type": False, "store_schema": False},
    "pages-2": {"data_page_version": "2.0", "write_page_index": True, "write_page_checksum": True},
    "no-statistics": {"write_statistics": False},
    "small-pages": {"data_page_size": 500, "write_batch_size": 50},
    "small-groups": {"row_group_size": 31},
}


@pytest.mark.parametrize("writer", WRITERS)
def test_codecs_encodings_and_layouts(shardrun: Runner, rng: np.random.Generator, writer: str) -> None:
    """The column spans several pieces of the cache, so decoding starts in the middle of row groups."""
    data = rng.integers(-9000, 9000, (40_000, 7))
    rows, values = rng.random(len(data)) < 0.05, rng.random(data.shape) < 0.1
    rows[:25_000] = False
    options = {"row_group_size": 25_000, "data_page_size": 100_000} | WRITERS[writer]
    source = write(shardrun, lists(data, "list", rows, values), **options)
    assert_reads(shardrun, source, data, rows[:, None] | values, "--threads 3")


@pytest.mark.parametrize("kind", ["fixed", "list", "large"])
def test_lists(shardrun: Runner, rng: np.random.Generator, kind: str) -> None:
    data = numbers(rng, (300, 1500), "f4")
    rows = np.arange(300) % 7 < 2
    write(shardrun, {"full": lists(data, kind), "holes": lists(data, kind, rows)}, data_page_size=50_000)
    assert_reads(shardrun, "in.parquet:/full", data)
    assert_reads(shardrun, "in.parquet:/holes", data, rows[:, None], ranks=2)
    picked = shardrun.run("reduce in.parquet:/full --rows 3:290 --columns 700:703 --axis 1 --stats max")
    np.testing.assert_array_equal(picked["max"], data[3:290, 700:703].max(1))


def test_structs_and_nested_lists(shardrun: Runner) -> None:
    points = [{"id": 1, "at": {"x": 0.5}}, None, {"id": 3, "at": None}, {"id": None, "at": {"x": 2.0}}]
    grids = [[None, [4, 5, 6]], None, [[1, None, 3], [7, 8, 9]], [[0, 0, 0], None]]
    hits = [[{"e": 1.5}, None], [{"e": 2.5}, {"e": 3.5}], None, [{"e": None}, {"e": 4.5}]]
    write(shardrun, {"point": points, "grid": grids, "hits": hits, "name": list("abcd"), "void": pa.nulls(4)})
    nan = np.nan
    expected = {
        "point/id": ("i8", [1, nan, 3, nan]),
        "point/at/x": ("f8", [0.5, nan, nan, 2]),
        "grid": ("i8", [[[nan] * 3, [4, 5, 6]], [[nan] * 3] * 2, [[1, nan, 3], [7, 8, 9]], [[0] * 3, [nan] * 3]]),
        "hits/e": ("f8", [[1.5, nan], [2.5, 3.5], [nan, nan], [nan, 4.5]]),
        "void": ("u1", [nan] * 4),
    }
    for name, (code, values) in expected.items():
        assert_reads(shardrun, f"in.parquet:/{name}", np.nan_to_num(values).astype(code), np.isnan(values))
    found = listing(shardrun, "in.parquet")
    assert list(found) == [f"in.parquet:/{name}" for name in expected]
    grid = found["in.parquet:/grid"]
    assert (grid["shape"], grid["filters"], grid["may_be_missing"]) == ([4, 2, 3], ["snappy"], True)
    shardrun.refuse("reduce in.parquet", "name a data set", "/point/at/x")
    shardrun.refuse("reduce in.parquet:/point", "has no data set /point", "/point/id")


def test_pandas_and_required_columns(shardrun: Runner) -> None:
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(
        {
            "count": pandas.array([1, None, 3], "Int16"),
            "mass": [0.5, np.nan, 2],
            "grade": pandas.Categorical([10, 20, 10]),
            "embedding": list(np.eye(3, 2, dtype="f4")),
        }
    )
    frame.to_parquet(shardrun.folder / "in.parquet")
    report = shardrun.report("reduce in.parquet:/count in.parquet:/mass in.parquet:/grade --axis 0 --stats sum,missing")
    assert (report["result"]["sum"], report["result"]["missing"]) == ([4, 2.5, 40], [1, 1, 0])
    assert "nulls" in str(report["read"]["inputs"][0])
    assert_reads(shardrun, "in.parquet:/embedding", np.eye(3, 2, dtype="f4"))
    schema = pa.schema([pa.field("x", pa.int32(), nullable=False)])
    pq.write_table(pa.table([[4, 5]], schema), shardrun.folder / "no-ending", write_statistics=False)
    assert_reads(shardrun, "no-ending", np.array([4, 5], "i4"))
    assert not listing(shardrun, "no-ending")["no-ending:/x"]["may_be_missing"]


@pytest.mark.parametrize("command", [*OPERATIONS.values(), "kmeans {0} -k 9 --method minibatch --memory 16MiB"])
def test_a_glob_gives_the_bits_of_hdf5(shardrun: Runner, rng: np.random.Generator, command: str) -> None:
    data = blobs(rng, 6001, 24, 5)
    for number, part in enumerate(np.split(data, [900, 900, 901, 2000, 3000, 4000])):
        write(shardrun, lists(part, ["list", "fixed"][number // 2 % 2]), f"part{number}.parquet", row_group_size=400)
    parts, whole = "'part*.parquet:/x'", shardrun.store(data)
    found = shardrun.run(command.format(parts, parts), ranks=3 if "minibatch" in command else 1)
    for name, values in shardrun.run(command.format(whole, whole)).data.items():
        assert found[name].tobytes() == values.tobytes(), name


def test_a_page_that_decodes_to_more_than_the_memory(shardrun: Runner) -> None:
    data = np.repeat(np.arange(8), 500_000)
    options = {"max_rows_per_page": len(data)} if int(pa.__version__.split(".")[0]) >= 22 else {}
    write(shardrun, data, row_group_size=len(data), **options)
    result = shardrun.report("reduce in.parquet --stats sum,argmax --memory 16MiB")["result"]
    assert result == {"sum": data.sum(), "argmax": data.argmax()}


@pytest.mark.skipif(bool(WRAPPER) or SANITIZED, reason="a wrapper or a sanitizer has costs of its own")
def test_one_large_row_group_is_streamed(shardrun: Runner) -> None:
    data = np.arange(2**23)
    write(shardrun, data, row_group_size=len(data), use_dictionary=False, compression="none")
    bytes_read, peak = bytes_read_and_peak(shardrun, "reduce in.parquet --stats sum --memory 16MiB")
    assert shardrun.read("out.h5", "sum") == data.sum()
    least_read, least_peak = bytes_read_and_peak(shardrun, "reduce in.parquet --rows 5000000:5000001 --force")
    assert shardrun.read("out.h5", "sum") == 5_000_000
    assert bytes_read < 1.2 * data.nbytes and least_read < data.nbytes / 10 and peak - least_peak < 16 * 2**20


def test_a_stopped_run_continues(shardrun: Runner, rng: np.random.Generator) -> None:
    check_scan_continues(shardrun, rng, lambda data: write(shardrun, data))


def test_a_job(shardrun: Runner) -> None:
    write(shardrun, [1, None, 5])
    job = '[[step]]\nop = "scan"\ninput = "in.parquet:/x"\noutput = "out.h5"\n'
    (shardrun.folder / "job.toml").write_text(job)
    shardrun.succeed("run job.toml")
    assert shardrun.read("out.h5", "scan")[-1] == 6
    write(shardrun, [1, None, 7])
    shardrun.succeed("run job.toml")
    assert shardrun.read("out.h5", "scan")[-1] == 8


def test_a_file_that_changes_during_a_run(shardrun: Runner, faults: Any) -> None:
    write(shardrun, np.arange(400_000))
    ended = during(shardrun, faults, "scan in.parquet", lambda: write(shardrun, np.arange(400_000)[::-1] * 3))
    assert_refused(shardrun, ended, "in.parquet")


@pytest.mark.parametrize(
    ("values", "name"),
    [
        (["a"], "string"),
        ([b"ab"], "binary"),
        (np.array([1], "M8[us]"), "timestamp[us]"),
        (np.array([1], "m8[s]"), "duration[s]"),
        (np.array([1], "M8[D]"), "date32"),
        ([decimal.Decimal("1.5")], "decimal128(2, 1)"),
        (pa.array([[(1, 2)]], pa.map_(pa.int8(), pa.int8())), "map<"),
    ],
)
def test_other_types_are_refused_by_name(shardrun: Runner, values: Any, name: str) -> None:
    write(shardrun, {"x": values, "y": [2]})
    shardrun.refuse("reduce in.parquet:/x", "in.parquet:/x is not numeric", name)
    assert shardrun.report("reduce in.parquet")["result"]["sum"] == 2


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([[1, 2], [3, 4, 5], [6, 7]], "ragged: row 1"),
        ([[1, 2], [3], [6, 7]], "ragged: row 1"),
        ([[1, 2], [3], [5, 6, 7]], "ragged: row 1"),
        ([[1, 2], [3, 4], [5]], "ragged: row 2"),
        ([[1, 2], [3, 4], [5, 6, 7]], "ragged: row 2"),
        ([None, [1, 2], [], [3, 4]], "ragged: row 2"),
        ([[1, 2], None, [3, 4, 5]], "ragged: row 2"),
        ([[], [1, 2]], "row 0 has an empty one"),
        ([[[1], [2]], [[3, 4]]], "ragged: row 1"),
        (pa.array([None, []], pa.list_(pa.int8())), "all null or empty"),
    ],
)
def test_ragged_lists(shardrun: Runner, rows: Any, cause: str) -> None:
    shardrun.refuse(f"reduce {write(shardrun, rows)}", "in.parquet:/x", cause)


def varint(number: int) -> bytes:
    """A number of Thrift's compact protocol that takes three bytes."""
    return bytes([2 * number & 127 | 128, 2 * number >> 7 & 127 | 128, 2 * number >> 14])


def in_footer(old: bytes, new: bytes) -> Callable[[bytes], bytes]:
    def change(content: bytes) -> bytes:
        start = -8 - struct.unpack("<I", content[-8:-4])[0]
        assert old in content[start:]
        return content[:start] + content[start:].replace(old, new)

    return change


ZSTD = b"\x01x\x15\x0c"  # the column's name, and its codec
DAMAGE = {
    "empty": (lambda content: b"", "not a Parquet file"),
    "magic": (lambda content: content[:4], "truncated"),
    "cut": (lambda content: content[:-100], "truncated"),
    "footer-length": (lambda content: content[:-8] + b"\xff\xff\xff\x7fPAR1", "footer claims 2147483647 bytes"),
    "footer": (lambda content: content[:-8] + b"\x09\0\0\0PAR1", "footer is damaged"),
    "middle-lost": (lambda content: content[:1000] + content[9000:], "its data ends at"),
    "more-rows": (in_footer(varint(30_000), varint(900_000)), "fewer values than its footer says"),
    "fewer-rows": (in_footer(varint(30_000), varint(10_000)), "more values than its footer says"),
    "flipped-bit": (lambda content: content[:900] + bytes([content[900] ^ 1]) + content[901:], "checksum"),
    "header": (lambda content: content[:4] + b"\xff" * 8 + content[12:], "page is damaged"),
    "lzo": (in_footer(ZSTD, ZSTD[:-1] + b"\x06"), "compressed with lzo"),
    "unknown-codec": (in_footer(ZSTD, ZSTD[:-1] + b"\x50"), "unknown codec"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage(shardrun: Runner, rng: np.random.Generator, damage: str) -> None:
    options = {"compression": "zstd", "use_dictionary": False, "write_page_checksum": True}
    path = shardrun.folder / write(shardrun, rng.random(30_000), **options)
    change, cause = DAMAGE[damage]
    path.write_bytes(change(path.read_bytes()))
    shardrun.refuse("reduce in.parquet", "in.parquet", cause)


@pytest.mark.parametrize("plaintext_footer", [False, True])
def test_encrypted_files(shardrun: Runner, plaintext_footer: bool) -> None:
    encryption = pytest.importorskip("pyarrow.parquet.encryption")

    class Keys(encryption.KmsClient):
        def wrap_key(self, key: bytes, name: str) -> str:
            return key.hex()

    wanted = encryption.EncryptionConfiguration("f", column_keys={"c": ["x"]}, plaintext_footer=plaintext_footer)
    factory = encryption.CryptoFactory(lambda _: Keys())
    properties = factory.file_encryption_properties(encryption.KmsConnectionConfig(), wanted)
    write(shardrun, [1, 2], encryption_properties=properties)
    shardrun.refuse("reduce in.parquet", "in.parquet", "encrypted")


def test_tensors_keep_their_axes(shardrun: Runner) -> None:
    data = np.arange(30).reshape(5, 2, 3)
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray
    write(shardrun, {"x": tensors(data), "permuted": tensors(data.transpose(0, 2, 1))})
    assert_reads(shardrun, "'in.parquet:/x[:,1,::2]'", data[:, 1, ::2])
    shardrun.refuse("reduce in.parquet:/permuted", "permuted axes")


def test_a_pattern_of_columns_leaves_no_text_out(shardrun: Runner) -> None:
    write(shardrun, {"x1": [1, 2], "x2": ["3", "4"]})
    shardrun.refuse("reduce 'in.parquet:/x*'", "in.parquet:/x2 is not numeric")


@pytest.mark.skipif(bool(WRAPPER) or SANITIZED, reason="a wrapper or a sanitizer has costs of its own")
def test_a_pattern_of_columns_reads_the_footer_a_few_times(shardrun: Runner) -> None:
    name = write(shardrun, {f"x{i}": [i] for i in range(300)})
    bytes_read, _ = bytes_read_and_peak(shardrun, f"scan {name}:/x*")
    assert bytes_read < 60 * (shardrun.folder / name).stat().st_size
    np.testing.assert_array_equal(shardrun.read("out.h5", "scan"), np.cumsum(range(300)))


def test_folders_and_summary_files(shardrun: Runner) -> None:
    written: list[Any] = []
    table = pa.table({"x": [1, 2]})
    pq.write_to_dataset(table, shardrun.folder / "set.parquet", metadata_collector=written)
    pq.write_metadata(table.schema, shardrun.folder / "_metadata", metadata_collector=written)
    shardrun.refuse("reduce set.parquet", "'set.parquet/*.parquet:/COLUMN'")
    shardrun.refuse("reduce _metadata", "other files")
    assert shardrun.report("reduce 'set.parquet/*.parquet:/x'")["result"]["sum"] == 3


def test_the_module_is_optional(shardrun: Runner) -> None:
    program = shutil.copy(PROGRAM, shardrun.folder)
    for source, code, phrase in [
        (shardrun.store([1]), 0, ""),
        (write(shardrun, [1]), 2, "in.parquet is a Parquet file, but this shardrun was built without Parquet"),
    ]:
        process = subprocess.run([program, "info", source], cwd=shardrun.folder, capture_output=True, text=True)
        assert process.returncode == code and phrase in process.stderr
