"""Zarr 2 and 3, as zarr-python, xarray and tensorstore write them."""

import json
import os
import shutil
import struct
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from references import Array
from runner import Runner
from samples import OPERATIONS, blobs, numbers
from test_changing_inputs import assert_refused, during, keeping_times
from test_checkpoints import check_scan_continues
from test_formats import CODES, assert_reads, listing

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


def named(name: str, **configuration: Any) -> dict[str, Any]:
    return {"name": name, "configuration": configuration}


def sharding(chunks: list[int], codecs: list[Any], **more: Any) -> dict[str, Any]:
    return named("sharding_indexed", chunk_shape=chunks, codecs=codecs, **more)


LITTLE, BIG = named("bytes", endian="little"), named("bytes", endian="big")
ZSTD, GZIP, CRC = named("zstd", level=1), named("gzip", level=1), {"name": "crc32c"}


def by_zarr(shardrun: Runner, data: Array, name: str = "in.zarr", path: str = "x", **options: Any) -> str:
    zarr = pytest.importorskip("zarr")
    if options.get("zarr_format") == 2 and "filters" in options:
        options["filters"] = [pytest.importorskip("numcodecs").get_codec(one) for one in options["filters"]]
    array = zarr.create_array(shardrun.folder / name, name=path, shape=data.shape, dtype=data.dtype, **options)
    array[...] = data
    return f"{name}:/{path}"


def open_tensorstore(folder: Path, shape: Any, dtype: Any, /, driver: str = "zarr3", **metadata: Any) -> Any:
    tensorstore = pytest.importorskip("tensorstore")
    if driver == "zarr3":
        metadata["chunk_grid"] = named("regular", chunk_shape=metadata.pop("chunks"))
    fill = metadata.pop("fill_value", None)
    spec = {"driver": driver, "kvstore": f"file://{folder}", "metadata": metadata, "context": {"file_io_sync": False}}
    return tensorstore.open(spec, create=True, shape=shape, dtype=dtype, fill_value=fill).result()


def by_tensorstore(shardrun: Runner, data: Array, name: str = "in.zarr", **metadata: Any) -> str:
    open_tensorstore(shardrun.folder / name, data.shape, data.dtype, **metadata).write(data).result()
    return f"{name}:/"


def edit_json(path: Path, **changes: Any) -> None:
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("code", CODES)
def test_types(shardrun: Runner, rng: np.random.Generator, code: str) -> None:
    data = numbers(rng, (7, 5), code)
    assert_reads(shardrun, by_zarr(shardrun, data.astype(">" + code), "2.zarr", zarr_format=2, chunks=(3, 2)), data)
    assert_reads(shardrun, by_zarr(shardrun, data, "3.zarr", chunks=(3, 2)), data)


@pytest.mark.parametrize("driver", ["zarr", "zarr3"])
def test_bfloat16(shardrun: Runner, driver: str) -> None:
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    array = open_tensorstore(shardrun.folder / "in.zarr", [6], bfloat16, driver, chunks=[2], fill_value=1.5)
    array[:4] = np.array([1, 2.5, -(2**20), 0.125], bfloat16)
    report = shardrun.report("reduce in.zarr")
    assert (report["read"]["dtype"], report["result"]["sum"]) == ("bfloat16", 6.625 - 2**20)


def blosc(cname: str, shuffle: int) -> dict[str, Any]:
    return {"id": "blosc", "cname": cname, "shuffle": shuffle}


VERSION_2: dict[str, dict[str, Any]] = {
    "default": {},
    "none": {"compressors": None},
    **{name: {"compressors": {"id": name}} for name in ("zlib", "gzip", "zstd", "lz4")},
    **{
        f"blosc-{name}": {"compressors": blosc(name, i % 3)}
        for i, name in enumerate(["lz4", "zstd", "zlib", "blosclz"])
    },
    "fortran": {"order": "F"},
    "fortran-none": {"order": "F", "compressors": None},
    "slash": {"chunk_key_encoding": {"name": "v2", "separator": "/"}},
    "shuffle": {"filters": [{"id": "shuffle", "elementsize": 4}, {"id": "fletcher32"}], "compressors": {"id": "zlib"}},
    "delta": {"filters": [{"id": "delta", "dtype": "<i4"}, {"id": "shuffle"}], "order": "F"},
}
VERSION_3: dict[str, dict[str, Any]] = {
    "default": {},
    "none": {"compressors": None},
    "gzip-crc32c": {"compressors": [GZIP, CRC]},
    "crc32c-blosc": {"compressors": [CRC, named("blosc", cname="lz4", shuffle="bitshuffle")]},
    "big": {"serializer": BIG},
    "transposed": {"filters": [named("transpose", order=[1, 2, 0])]},
    "dots": {"chunk_key_encoding": {"name": "default", "separator": "."}},
    "v2-keys": {"chunk_key_encoding": {"name": "v2", "separator": "."}},
    "sharded": {"shards": (8, 6, 5)},
    "sharded-none": {"shards": {"shape": (8, 3, 10), "index_location": "start"}, "compressors": None},
    "numcodecs": {
        "filters": [named("numcodecs.delta", dtype="<i4")],
        "compressors": [named("numcodecs.shuffle", elementsize=4), named("numcodecs.lz4")],
    },
}


@pytest.mark.parametrize(("version", "variant"), [*((2, v) for v in VERSION_2), *((3, v) for v in VERSION_3)])
def test_variants_of_zarr_python(shardrun: Runner, rng: np.random.Generator, version: int, variant: str) -> None:
    data = rng.integers(-(2**31), 2**31, (9, 7, 6), "i4")
    data[4:8, :3] = 42  # chunks of nothing but the fill value are not written
    options = (VERSION_2 if version == 2 else VERSION_3)[variant]
    source = by_zarr(shardrun, data, zarr_format=version, chunks=(4, 3, 5), fill_value=42, **options)
    assert_reads(shardrun, source, data)
    assert listing(shardrun, "in.zarr")[source]["unwritten_chunks"] == 2


TENSORSTORE: dict[str, dict[str, Any]] = {
    "2": {"driver": "zarr"},
    "2-fortran": {"driver": "zarr", "order": "F", "dtype": ">f4", "dimension_separator": "/"},
    "3": {},
    "3-two-transposes": {
        "codecs": [named("transpose", order=[1, 0, 2]), named("transpose", order=[2, 0, 1]), BIG, CRC]
    },
    "3-sharded": {"codecs": [sharding([2, 3, 2], [named("transpose", order=[2, 1, 0]), LITTLE, ZSTD])]},
    "3-bare-index": {"codecs": [sharding([1, 2, 4], [BIG], index_codecs=[BIG], index_location="start")]},
}


@pytest.mark.parametrize("variant", TENSORSTORE)
def test_variants_of_tensorstore(shardrun: Runner, rng: np.random.Generator, variant: str) -> None:
    data = numbers(rng, (9, 7, 6), "f4")
    by_tensorstore(shardrun, data, chunks=[4, 6, 4], **TENSORSTORE[variant])
    assert_reads(shardrun, "in.zarr", data)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("shape", [(), (0, 3), (1,)])
def test_scalars_and_empty_arrays(shardrun: Runner, version: int, shape: tuple[int, ...]) -> None:
    data = np.full(shape, 2.5)
    assert_reads(shardrun, by_zarr(shardrun, data, zarr_format=version), data)


def test_filters_that_only_round(shardrun: Runner, rng: np.random.Generator) -> None:
    filters = [{"id": "quantize", "digits": 3, "dtype": "<f4"}, {"id": "bitround", "keepbits": 6}]
    source = by_zarr(shardrun, rng.standard_normal(50, "f4"), zarr_format=2, filters=filters)
    assert_reads(shardrun, source, pytest.importorskip("zarr").open_array(shardrun.folder / "in.zarr/x")[...])


@pytest.mark.parametrize("codecs", [[LITTLE], [LITTLE, ZSTD], [sharding([350, 8], [LITTLE, GZIP])]], ids=str)
@pytest.mark.parametrize("chunks", [[700, 8], [7000, 24]], ids=["small", "large"])
def test_selections_and_ranks(shardrun: Runner, rng: np.random.Generator, codecs: Any, chunks: list[int]) -> None:
    data = rng.integers(1000, size=(20_000, 21))
    data[7000:14000] = 0
    source = by_tensorstore(shardrun, data, chunks=chunks, codecs=codecs)
    found = shardrun.run(f"sos {source} --rows 55:19000 --columns 3:17,20 --memory 16MiB --threads 3")
    np.testing.assert_array_equal(found["sos"], (data[55:19000, [*range(3, 17), 20]] ** 2).sum(axis=1))
    ranks = 3 if codecs[0]["name"] == "sharding_indexed" else 1
    assert shardrun.report(f"reduce {source}", ranks=ranks)["result"]["sum"] == data.sum()


@pytest.mark.parametrize("operation", ["reduce-0", "scan-all", "sos", "add", "kmeans"])
def test_same_bits_as_hdf5(shardrun: Runner, rng: np.random.Generator, operation: str) -> None:
    data = blobs(rng, 600, 7, 4)
    by_tensorstore(shardrun, data[:250], "part1.zarr", chunks=[64, 4], codecs=[sharding([16, 2], [LITTLE, ZSTD])])
    by_tensorstore(shardrun, data[250:], "part2.zarr", driver="zarr", chunks=[100, 7])
    sources = [shardrun.store(data), "'part*.zarr:/'"]
    expected, found = (shardrun.run(OPERATIONS[operation].format(source, source)) for source in sources)
    assert expected.data
    assert {name: x.tobytes() for name, x in found.data.items()} == {
        name: x.tobytes() for name, x in expected.data.items()
    }


@pytest.mark.parametrize("version", [2, 3])
def test_xarray(shardrun: Runner, version: int) -> None:
    pytest.importorskip("zarr")
    xarray = pytest.importorskip("xarray")
    values = np.array([[1.5, np.nan, 3], [4, 5, np.nan], [np.nan] * 3])
    dimensions = ("time", "lat")
    variables = dict.fromkeys(["plain", "marked", "packed"], (dimensions, values))
    dataset = xarray.Dataset({**variables, "counts": ("lat", [0, 0, 2])}, {"lat": [10.0, 20, 30]}, {"gap": np.nan})
    dataset["when"] = ("time", np.array(["2000-01-01", "NaT", "2000-01-03"], "M8[ns]"))
    encoding = {
        "plain": {"chunks": (1, 3)},
        "marked": {"_FillValue": 1e20, "dtype": "f4"},
        "packed": {"_FillValue": -999, "dtype": "i2", "scale_factor": 0.5, "add_offset": 1.0, "chunks": (1, 2)},
    }
    dataset.to_zarr(shardrun.folder / "in.zarr", zarr_format=version, encoding=encoding, consolidated=True)
    for name in variables:
        report = shardrun.report(f"reduce in.zarr:/{name} --stats count,sum")
        assert (report["result"]["count"], report["result"]["sum"]) == (4, 13.5), name
        assert report["read"]["inputs"][0]["dimensions"] == list(dimensions)
    assert shardrun.report("reduce in.zarr:/when --stats count,min")["result"].items() >= {"count": 2, "min": 0}.items()
    assert shardrun.report("reduce in.zarr:/counts --stats count")["result"]["count"] == 3
    assert shardrun.report("reduce in.zarr:/packed --raw --stats min")["result"]["min"] == -999


@pytest.mark.parametrize("version", [2, 3])
def test_fill_value_alone_is_not_missing(shardrun: Runner, version: int) -> None:
    source = by_zarr(shardrun, np.array([-1, -1, -1, 5]), zarr_format=version, chunks=(2,), fill_value=-1)
    process = shardrun.succeed(f"reduce {source} --stats count,sum --json")
    result = json.loads(process.stdout)["result"]
    assert (result["count"], result["sum"]) == (4, 2)
    assert "1 chunk of in.zarr:/x was never written" in process.stderr


def test_slices_and_patterns(shardrun: Runner) -> None:
    data = np.arange(120).reshape(2, 5, 3, 4)
    for number, part in enumerate(data):
        by_zarr(shardrun, part, path=f"runs/r{number}", chunks=(2, 2, 3))
    assert_reads(shardrun, "'in.zarr:/runs/r*[1::2,-1,::-2]'", np.concatenate(data)[1::2, -1, ::-2])


def test_fill_value_in_hexadecimal(shardrun: Runner) -> None:
    open_tensorstore(shardrun.folder / "in.zarr", [3], np.float32, chunks=[2])
    edit_json(shardrun.folder / "in.zarr/zarr.json", fill_value="0x3fc00000")
    assert shardrun.report("reduce in.zarr")["result"]["sum"] == 4.5


@pytest.mark.parametrize("version", [2, 3])
def test_groups(shardrun: Runner, version: int) -> None:
    by_zarr(shardrun, np.arange(6, dtype="u2").reshape(2, 3), path="a/b", zarr_format=version, chunks=(1, 3))
    by_zarr(shardrun, np.array(["x", "y"]), path="words", zarr_format=version)
    assert shardrun.report("reduce in.zarr")["result"]["sum"] == 15
    assert shardrun.report("reduce in.zarr/a/b")["result"]["sum"] == 15
    by_zarr(shardrun, np.ones(2, "c8"), path="waves", zarr_format=version)
    (shardrun.folder / "in.zarr/a/loop").symlink_to("..")
    listed = listing(shardrun, "in.zarr")
    assert list(listed) == ["in.zarr:/a/b", "in.zarr:/waves"]
    assert [listed["in.zarr:/a/b"][key] for key in ("shape", "dtype", "chunks")] == [[2, 3], "uint16", [1, 3]]
    shardrun.refuse("reduce in.zarr", "name a data set", "/a/b")
    shardrun.refuse("reduce in.zarr:/a", "it is a group", "/a/b")
    shardrun.refuse("reduce in.zarr:/b", "in.zarr has no data set /b", "/a/b")
    shardrun.refuse("reduce in.zarr:/words", "in.zarr:/words is not numeric")
    shardrun.refuse("reduce in.zarr:/waves", "in.zarr:/waves", "complex64")
    by_zarr(shardrun, np.ones(2), "other.zarr", zarr_format=version)
    assert shardrun.report("reduce '*.zarr:/a/b' --skip-absent")["read"]["files_skipped"] == 1


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({"shape": [2**40, 2**40]}, "impossible shape"),
        ({"shape": [-1]}, "no list of lengths"),
        ({"shape": [8, 8]}, "impossible shape [4] for its chunks"),
        ({"chunk_grid": named("regular", chunk_shape=[0])}, "impossible shape [0] for its chunks"),
        ({"chunk_grid": named("regular", chunk_shape=[2**44])}, "holds 16 bytes"),
        ({"chunk_grid": named("rectilinear")}, "the chunk grid rectilinear"),
        ({"chunk_grid": 7}, "damaged Zarr metadata"),
        ({"zarr_format": 4}, "Zarr 4"),
        ({"fill_value": 2**31}, "fill_value 2147483648 is no int32"),
        ({"codecs": [LITTLE, named("numcodecs.bz2")]}, "the codec bz2"),
        ({"codecs": [LITTLE, GZIP, ZSTD]}, "zstd after another compression"),
        ({"codecs": [named("transpose", order=[1]), LITTLE]}, "transpose"),
        ({"codecs": [sharding([3], [LITTLE], index_codecs=[LITTLE])]}, "do not divide"),
        ({"codecs": [sharding([2], [LITTLE], index_codecs=[LITTLE]), ZSTD]}, "sharding_indexed"),
        ({"storage_transformers": [named("log")]}, "storage_transformers"),
    ],
)
def test_bad_metadata(shardrun: Runner, changes: dict[str, Any], phrase: str) -> None:
    by_tensorstore(shardrun, np.arange(8, dtype="i4"), chunks=[4])
    edit_json(shardrun.folder / "in.zarr/zarr.json", **changes)
    shardrun.refuse("reduce in.zarr", "in.zarr", phrase)


def test_folders_that_are_no_sound_store(shardrun: Runner) -> None:
    (shardrun.folder / "notes").mkdir()
    shardrun.refuse("reduce notes", "notes", "Zarr")
    for text, phrase in [
        ('{"zarr_format": 2, "sha', "not a JSON object"),
        ("[" * 10**6, "nested"),
        ("{}", "zarr_format"),
    ]:
        (shardrun.folder / "notes/.zarray").write_text(text)
        shardrun.refuse("reduce notes", "notes/.zarray", phrase)


@pytest.mark.parametrize("compressor", [None, "zlib", "gzip", "zstd", "lz4", "blosc"])
def test_truncated_chunk(shardrun: Runner, compressor: str | None) -> None:
    codec = compressor and {"id": compressor}
    source = by_zarr(shardrun, np.arange(1000), zarr_format=2, chunks=(300,), compressors=codec)
    chunk = shardrun.folder / "in.zarr/x/2"
    for size in (chunk.stat().st_size - 1, 0):
        os.truncate(chunk, size)
        shardrun.refuse(f"reduce {source}", "the chunk at [600] in in.zarr/x/2 is bad")


def test_damaged_shards(shardrun: Runner) -> None:
    by_tensorstore(shardrun, np.arange(1, 9), chunks=[4], codecs=[sharding([2], [LITTLE, CRC])])
    shard = shardrun.folder / "in.zarr/c/1"
    whole = shard.read_bytes()
    for content, phrase in [
        (b"\xff" + whole[1:], "the chunk at [4] in in.zarr/c/1 is bad: its checksum is wrong"),
        (whole[:-1], "the index of the shard in.zarr/c/1 is bad: its checksum is wrong"),
        (whole[:10], "needs 36 bytes"),
        (whole[1:], "puts chunk 1 outside"),
    ]:
        shard.write_bytes(content)
        for bytes_ in ("16", "64"):
            shardrun.refuse("reduce in.zarr", phrase, env={"SHARDRUN_VECTOR_BYTES": bytes_})


def test_a_chunk_that_cannot_be_opened_is_not_taken_for_absent(shardrun: Runner) -> None:
    by_tensorstore(shardrun, np.arange(1, 9), chunks=[4])
    chunk = shardrun.folder / "in.zarr/c/1"
    chunk.rename(shardrun.folder / "annex")
    chunk.symlink_to("../../annex")
    assert shardrun.report("reduce in.zarr")["result"]["sum"] == 36
    (shardrun.folder / "annex").unlink()
    shardrun.refuse("reduce in.zarr", "cannot open in.zarr/c/1")
    os.mkfifo(shardrun.folder / "annex")
    shardrun.refuse("reduce in.zarr", "in.zarr/c/1 is not a regular file")


def rewrite_chunk(path: Path) -> None:
    with path.open("r+b") as file:
        file.write(struct.pack("<q", 7))


CHANGES = {
    "rewritten-ahead": lambda chunks: rewrite_chunk(chunks / "19"),
    "rewritten-behind": lambda chunks: rewrite_chunk(chunks / "0"),
    "rewritten-at-the-old-time": lambda chunks: keeping_times(chunks / "19", lambda: rewrite_chunk(chunks / "19")),
    "removed": lambda chunks: (chunks / "19").unlink(),
    "appeared": lambda chunks: shutil.copy2(chunks / "0", chunks / "18"),
    "all-removed": shutil.rmtree,
}


@pytest.mark.parametrize("change", CHANGES)
def test_change_during_a_run(shardrun, faults, change):
    data = np.ones(100_000, "i8")
    data[90_000:95_000] = 0
    by_tensorstore(shardrun, data, chunks=[5000])
    ended = during(shardrun, faults, "scan in.zarr", lambda: CHANGES[change](shardrun.folder / "in.zarr/c"))
    assert_refused(shardrun, ended, "in.zarr")


def test_a_stopped_run_continues(shardrun: Runner, rng: np.random.Generator) -> None:
    check_scan_continues(shardrun, rng, lambda data: by_zarr(shardrun, data, chunks=(70_001,)))


def test_edited_chunk_makes_a_step_stale(shardrun: Runner) -> None:
    by_tensorstore(shardrun, np.ones(100, "i8"), chunks=[2])
    (shardrun.folder / "job.toml").write_text('[[step]]\nop = "scan"\ninput = "in.zarr"\noutput = "out.h5"\n')
    output = shardrun.folder / "out.h5"
    shardrun.succeed("run job.toml", device="")
    written = output.stat().st_mtime_ns
    shutil.copytree(shardrun.folder / "in.zarr", shardrun.folder / "copy")
    shutil.rmtree(shardrun.folder / "in.zarr")
    (shardrun.folder / "copy").rename(shardrun.folder / "in.zarr")
    shardrun.succeed("run job.toml", device="")
    assert output.stat().st_mtime_ns == written
    rewrite_chunk(shardrun.folder / "in.zarr/c/31")
    shardrun.succeed("run job.toml", device="")
    assert shardrun.read("out.h5", "scan")[-1] == 106


def test_no_output_within_the_store(shardrun: Runner) -> None:
    source = by_zarr(shardrun, np.array([1, 2, 0, 0]), zarr_format=2, chunks=(2,))
    (shardrun.folder / "link").symlink_to("in.zarr/x")
    before = sorted(shardrun.folder.rglob("*"))
    for output in ("in.zarr/x/0", "in.zarr/x/1", "in.zarr/.zgroup", "link/.zarray", "link/1"):
        shardrun.refuse(f"scan {source} -o {output} --force", output, "the input in.zarr")
    assert sorted(shardrun.folder.rglob("*")) == before


def test_report_finds_the_store_again(shardrun: Runner, rng: np.random.Generator) -> None:
    by_tensorstore(shardrun, blobs(rng, 200, 3, 2), chunks=[50, 3])
    shardrun.succeed("kmeans in.zarr -k 2 -o model.h5")
    shardrun.succeed("report model.h5 -o fresh.html", device="")
    (shardrun.folder / "in.zarr/c/1/0").unlink()
    shardrun.succeed("report model.h5 -o stale.html", device="")
    assert "has changed" in (shardrun.folder / "stale.html").read_text()
    assert "the input in.zarr" not in (shardrun.folder / "fresh.html").read_text()
    shardrun.refuse("report model.h5 -o in.zarr/page.html", "within the input", device="")


@pytest.mark.parametrize("version", [2, 3])
def test_groups_of_anndata(shardrun: Runner, version: int) -> None:
    root = pytest.importorskip("zarr").open_group(shardrun.folder / "in.zarr", zarr_format=version)
    for name, encoding, arrays in [
        ("n", "nullable-integer", {"values": [2, 1, 5], "mask": [False, True, False]}),
        ("short", "nullable-integer", {"values": [2, 1, 5], "mask": [False]}),
        ("c", "categorical", {"codes": [0, 1, 1], "categories": [10, 20]}),
        ("X", "csr_matrix", {"data": [4.0], "indices": [1], "indptr": [0, 1]}),
    ]:
        group = root.create_group(name, attributes={"encoding-type": encoding})
        for member, values in arrays.items():
            group.create_array(member, data=np.array(values))
    for source, expected in {"n": (7, 1), "n/values": (7, 1), "n --raw": (8, 0), "c/codes --raw": (2, 0)}.items():
        result = shardrun.report(f"reduce in.zarr:/{source}")["result"]
        assert (result["sum"], result["missing"]) == expected
    for path, cause in {"short": "mask", "c": "categorical", "c/codes": "categorical", "X": "sparse"}.items():
        shardrun.refuse(f"reduce in.zarr:/{path}", cause)
    assert "zeros are left out" in shardrun.succeed("reduce in.zarr:/X/data").stdout


def test_a_pattern_of_arrays_leaves_nothing_out(shardrun: Runner) -> None:
    for number in (1, 2, 10):
        by_zarr(shardrun, np.array([number]), path=f"run{number}/x")
    assert_reads(shardrun, "'in.zarr:/run*/x'", np.array([1, 2, 10]))
    (shardrun.folder / "in.zarr/run3").symlink_to("gone")
    shardrun.refuse("reduce 'in.zarr:/run*/x'", "/run3/x")
    by_zarr(shardrun, np.array(["text"]), path="run2/y")
    shardrun.refuse("reduce 'in.zarr:/run2/*'", "/run2/y is not numeric")
