""".npy, safetensors, the vector formats and netCDF-3, read in place."""

import io
import json
import os
import struct
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pytest
from references import Array
from runner import Runner
from samples import OPERATIONS, blobs, numbers

CODES = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "b1"]
VARIANTS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]


def npy(data: Any, version: tuple[int, int] | None = None) -> bytes:
    stream = io.BytesIO()
    np.lib.format.write_array(stream, np.asanyarray(data), version)
    return stream.getvalue()


def vecs(data: Array) -> bytes:
    return b"".join(struct.pack("<i", len(row)) + row.tobytes() for row in data)


def vector_bin(data: Array) -> bytes:
    return struct.pack("<II", *data.shape) + data.tobytes()


def write(shardrun: Runner, name: str, content: bytes) -> str:
    (shardrun.folder / name).write_bytes(content)
    return name


def write_records(path: Path, variant: str, **variables: Array) -> None:
    """All the variables share the unlimited dimension as their first."""
    with pytest.importorskip("netCDF4").Dataset(path, "w", format=variant) as file:
        file.createDimension("time", None)
        for name, data in variables.items():
            axes = [file.createDimension(f"{name}{axis}", length) for axis, length in enumerate(data.shape[1:])]
            file.createVariable(name, data.dtype, ("time", *axes))[: len(data)] = data


def assert_reads(shardrun: Runner, source: str, expected: Array, options: str = "") -> None:
    zeros = shardrun.store(np.zeros(expected.shape, "u1"))
    found = shardrun.run(f"add {source} {zeros} {options}")
    np.testing.assert_array_equal(found["add"], expected)
    assert found["add"].shape == expected.shape
    stored = "uint8" if expected.dtype == bool else expected.dtype.name
    assert found.report["read"]["inputs"][0]["stored_dtypes"] == [stored]


def listing(shardrun: Runner, files: str) -> dict[str, Any]:
    return {one["input"]: one for one in shardrun.report(f"info {files}", device="")["result"]["datasets"]}


@pytest.mark.parametrize("code", CODES)
def test_npy_types(shardrun: Runner, rng: np.random.Generator, code: str) -> None:
    for order, version in [("<", (1, 0)), (">", (2, 0))]:
        data = numbers(rng, (5, 3), code).astype(order + code)
        assert_reads(shardrun, write(shardrun, "in.npy", npy(data, version)), data)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("shape", [(), (0, 3), (7,), (300, 500), (5, 4, 3, 2)])
def test_npy_shapes(shardrun: Runner, rng: np.random.Generator, order: Any, shape: tuple[int, ...]) -> None:
    data = np.array(rng.normal(size=shape), order=order)
    assert_reads(shardrun, write(shardrun, "no-ending", npy(data, (3, 0))), data)


@pytest.mark.parametrize(("order", "align", "name"), [("C", False, "café"), ("F", True, "能量")])
def test_npy_members(shardrun: Runner, rng: np.random.Generator, order: Any, align: bool, name: str) -> None:
    others = [("text", "U3"), ("when", "M8[ns]"), ("inner", [("a", "i2"), ("b", "c8")], 2), ('it\'s "so"', "S1")]
    dtype = np.dtype([("flag", "?"), *others, (("a title", name), ">f8"), ("grid", "<i2", (2, 3))], align=align)
    data = np.zeros((70, 50), dtype, order)
    for member in ("flag", name, "grid"):
        data[member] = numbers(rng, data[member].shape, data[member].dtype)
    write(shardrun, "in.npy", npy(data, (1, 0) if name == "café" else (3, 0)))
    assert list(listing(shardrun, "in.npy")) == [f"in.npy:/data#{member}" for member in ("flag", name, "grid")]
    for member in ("flag", name, "grid"):
        assert_reads(shardrun, f"in.npy:/data#{member}", data[member])
    shardrun.refuse("reduce in.npy:/data", "needs a numeric #member", "#grid")
    shardrun.refuse("reduce in.npy:/data#text", "not numeric")


def test_safetensors(shardrun: Runner, rng: np.random.Generator) -> None:
    tensors = {f"layer.{code}/w": numbers(rng, (4, 3, 2), code) for code in CODES}
    tensors |= {"scalar": np.array(2.5), "empty": np.zeros((0, 4), "f4")}
    save = pytest.importorskip("safetensors.numpy").save
    write(shardrun, "m.safetensors", save(tensors, metadata={"format": "np"}))
    for name, data in tensors.items():
        assert_reads(shardrun, f"m.safetensors:/{name}", data)
    assert listing(shardrun, "m.safetensors").keys() == {f"m.safetensors:/{name}" for name in tensors}
    shardrun.refuse("reduce m.safetensors", "name a data set", "/scalar")
    shardrun.refuse("reduce m.safetensors:/absent", "has no data set /absent", "/scalar")
    assert_reads(shardrun, write(shardrun, "blob", save({"only": np.arange(3)})), np.arange(3))


def tensor_file(data_bytes: int, **tensors: tuple[str, list[Any], list[int]]) -> bytes:
    keys = ("dtype", "shape", "data_offsets")
    header = json.dumps({name: dict(zip(keys, facts, strict=True)) for name, facts in tensors.items()}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(data_bytes)


def test_float8_is_refused_by_name(shardrun: Runner) -> None:
    write(shardrun, "m.safetensors", tensor_file(16, w=("F8_E4M3", [2, 4], [0, 8]), b=("F32", [2], [8, 16])))
    shardrun.refuse("reduce m.safetensors:/w", "m.safetensors:/w", "F8_E4M3")
    assert shardrun.report("reduce m.safetensors:/b")["result"]["count"] == 2
    assert listing(shardrun, "m.safetensors")["m.safetensors:/w"]["dtype"] == "'F8_E4M3'"


@pytest.mark.parametrize(
    ("ending", "code"),
    {"fvecs": "f4", "ivecs": "i4", "bvecs": "u1", "fbin": "f4", "ibin": "i4", "u8bin": "u1", "i8bin": "i1"}.items(),
)
def test_vectors(shardrun: Runner, rng: np.random.Generator, ending: str, code: str) -> None:
    for shape in [(9000, 13), (2000, 133), (3, 70_001)]:
        data = numbers(rng, shape, code)
        content = vecs(data) if ending.endswith("vecs") else vector_bin(data)
        assert_reads(shardrun, write(shardrun, f"base.{ending}", content), data)


@pytest.mark.parametrize("variant", VARIANTS)
def test_netcdf3_records(shardrun: Runner, rng: np.random.Generator, variant: str) -> None:
    codes = ["i1", "i2", "i4", "f4", "f8", *(["u1", "u2", "u4", "i8", "u8"] if variant == VARIANTS[2] else [])]
    variables = {code: rng.integers(0, 100, (50, 3, 7)).astype(code) for code in codes}
    write_records(shardrun.folder / "all.nc", variant, **variables)
    for name, data in variables.items():
        assert_reads(shardrun, f"all.nc:/{name}", data, "--raw")
    # The records of a lone variable are not padded.
    write_records(shardrun.folder / "lone.nc", variant, x=variables["i1"])
    assert_reads(shardrun, "lone.nc", variables["i1"])
    # A writer that streams leaves the count of records all ones.
    content = (shardrun.folder / "all.nc").read_bytes()
    width = 8 if variant == VARIANTS[2] else 4
    write(shardrun, "stream.nc", content[:4] + b"\xff" * width + content[4 + width :])
    assert_reads(shardrun, "stream.nc:/f8", variables["f8"])
    write(shardrun, "cut.nc", content[:-9])
    shardrun.refuse("reduce cut.nc:/i1", "cut.nc", "truncated", "50 records")


def write_climate(path: Path, variant: str) -> None:
    with pytest.importorskip("netCDF4").Dataset(path, "w", format=variant) as file:
        file.history = "a long text " * 2000
        for name, length in [("time", None), ("lat", 3), ("lon", 2)]:
            file.createDimension(name, length)
        packed = file.createVariable("packed", "i2", ("time", "lat", "lon"), fill_value=-99)
        packed.setncatts({"scale_factor": 0.5, "add_offset": 10.0, "valid_max": np.int16(20)})
        unsigned = file.createVariable("unsigned", "i1", ("lat",))
        unsigned.setncatts({"_Unsigned": "true", "missing_value": np.int8(-1)})
        file.createVariable("short", "f4", ("time",))[:2] = [1, 2]
        file.createVariable("scalar", "f8", ())[...] = 7
        file.createVariable("label", "S1", ("lon",))
        file.set_auto_maskandscale(False)
        packed[:4] = np.array([-99, *range(1, 24)]).reshape(4, 3, 2)
        unsigned[:] = [-1, -2, 3]


@pytest.mark.parametrize("variant", [*VARIANTS, "NETCDF4"])
def test_netcdf_conventions_are_the_same_in_every_variant(shardrun: Runner, variant: str) -> None:
    write_climate(shardrun.folder / "in.nc", variant)
    for name, total, missing, dimensions in [
        ("packed", sum(range(1, 21)) * 0.5 + 20 * 10, 4, ["time", "lat", "lon"]),
        ("unsigned", 254 + 3, 1, ["lat"]),
        ("short", 3, 2, ["time"]),
        ("scalar", 7, 0, []),
    ]:
        report = shardrun.report(f"reduce in.nc:/{name}")
        assert (report["result"]["sum"], report["result"]["missing"]) == (total, missing)
        assert report["read"]["inputs"][0]["dimensions"] == dimensions
    assert shardrun.report("reduce in.nc:/packed --raw")["result"]["sum"] == sum(range(24)) - 99
    assert listing(shardrun, "in.nc").keys() == {f"in.nc:/{name}" for name in ("packed", "unsigned", "short", "scalar")}
    shardrun.refuse("reduce in.nc:/label", "not numeric")


def write_mixed_parts(shardrun: Runner, data: Array) -> str:
    parts = np.array_split(data, 6)
    write(shardrun, "part0.npy", npy(parts[0]))
    write(shardrun, "part1.npy", npy(np.asfortranarray(parts[1])))
    write(shardrun, "part2.fvecs", vecs(parts[2]))
    write(shardrun, "part3.fbin", vector_bin(parts[3]))
    write(shardrun, "part4.safetensors", pytest.importorskip("safetensors.numpy").save({"data": parts[4]}))
    write_records(shardrun.folder / "part5.nc", VARIANTS[1], other=parts[5][:, 0], data=parts[5])
    return "'part*:/data'"


@pytest.mark.parametrize("command", [*OPERATIONS.values(), "scan {0} --rows 5:20 --columns 7,2:5 --transpose"])
def test_a_glob_of_all_formats_gives_the_bits_of_hdf5(shardrun: Runner, rng: np.random.Generator, command: str) -> None:
    data = blobs(rng, 3001, 24, 5)
    parts, whole = write_mixed_parts(shardrun, data), shardrun.store(data)
    found = shardrun.run(command.format(parts, parts), ranks=3 if command.startswith("kmeans") else 1)
    expected = shardrun.run(command.format(whole, whole))
    assert expected.data
    for name, values in expected.data.items():
        assert found[name].tobytes() == values.tobytes(), name


def test_side_by_side_and_skip_absent(shardrun: Runner) -> None:
    write(shardrun, "x.npy", npy([1, 2]))
    write(shardrun, "y.ivecs", vecs(np.array([[3], [4]], "i4")))
    assert shardrun.run("sos x.npy:/data y.ivecs:/data")["sos"].tolist() == [10, 20]
    write(shardrun, "z.npy", npy(np.array([(5, 6.0)], [("a", "i4"), ("b", "f8")])))
    shardrun.refuse("reduce '*.npy:/data#a'", "x.npy has no data set", "--skip-absent")
    report = shardrun.report("reduce '*.npy:/data#a' --skip-absent")
    assert (report["result"]["sum"], report["read"]["files_skipped"]) == (5, 1)


def test_a_job_runs_again_only_if_the_content_is_another(shardrun: Runner) -> None:
    source, output = shardrun.folder / "in.npy", shardrun.folder / "out.h5"
    (shardrun.folder / "job.toml").write_text('[[step]]\nop = "sos"\ninput = "in.npy"\noutput = "out.h5"\n')
    np.save(source, [[1, 2]])
    shardrun.succeed("run job.toml")
    first, times = output.stat().st_mtime_ns, source.stat()
    shardrun.succeed("run job.toml")
    assert output.stat().st_mtime_ns == first
    np.save(source, [[3, 4]])
    os.utime(source, ns=(times.st_atime_ns, times.st_mtime_ns))
    shardrun.succeed("run job.toml")
    assert shardrun.read("out.h5", "sos").tolist() == [25]
    shardrun.refuse("sos in.npy -o in.npy --force", "in.npy", "input")


def test_a_model_from_npy_predicts_and_reports(shardrun: Runner) -> None:
    write(shardrun, "in.npy", npy([[0.0, 1], [9, 9], [1, 0]]))
    write(shardrun, "start.fbin", vector_bin(np.array([[8, 8], [0, 0]], "f4")))
    shardrun.succeed("kmeans in.npy -k 2 --init start.fbin -o model.h5")
    assert shardrun.run("predict in.npy --model model.h5")["labels"].tolist() == [1, 0, 1]
    assert shardrun.succeed("report model.h5 -o page.html", device="").stderr == ""


def test_hdf5_is_read_whatever_its_name(shardrun: Runner) -> None:
    for name in ("out.npy", "out.fvecs", "out.safetensors"):
        with h5py.File(shardrun.folder / name, "w") as file:
            file["x"] = [1, 2]
    assert shardrun.report("reduce 'out.*'")["result"]["sum"] == 9


def classic(length: int = 2, dimension: int = 0, kind: int = 4, begin: int = 80) -> bytes:
    """A netCDF-3 file with one variable of two integers, after a header of 80 bytes."""
    dimensions = struct.pack(">III4sI", 10, 1, 1, b"n", length)
    variables = struct.pack(">III4sII8xIII", 11, 1, 1, b"v", 1, dimension, kind, 8, begin)
    return b"CDF\x01" + bytes(4) + dimensions + bytes(8) + variables + struct.pack(">ii", 3, 4)


ROWS = np.ones((3, 2), "f4")
DAMAGED = [
    ("npy", npy([1, 2])[:-1], "truncated"),
    ("npy", npy([1, 2])[:20], "within its header"),
    ("npy", b"", "within its header"),
    ("npy", b"1,2,3,4,5\n", "not a .npy file"),
    ("npy", npy([1]) + npy([2]), "too long"),
    ("npy", npy([1]).replace(b"(1,), }" + b" " * 12, b"(1000000000000,), }"), "but 8 follow"),
    ("npy", npy([1]).replace(b"shape", b"shope"), "damaged"),
    ("npy", npy(np.zeros(1, [("a", "i4"), ("b", "O")])), "Python objects"),
    ("npy", npy([1j]), "complex"),
    ("npy", npy(np.zeros(1, "V2")), "bfloat16"),
    ("npz", b"PK\x03\x04" + bytes(30), "unzip"),
    ("safetensors", tensor_file(7, a=("F32", [2], [0, 8])), "truncated"),
    ("safetensors", tensor_file(8, a=("F32", [2], [0, 8]))[:30], "within its header"),
    ("safetensors", tensor_file(8, a=("F32", [3], [0, 8])), "needs 12 bytes"),
    ("safetensors", tensor_file(8, a=("F32", [-2], [0, 8])), "sound dtype, shape"),
    ("safetensors", tensor_file(8, a=("F32", [2**40, 2**40], [0, 8])), "impossible shape"),
    ("safetensors", tensor_file(8, a=("F32", [2], [0, 8]), b=("F32", [1], [4, 8])), "overlap"),
    ("safetensors", b"\xff" * 20, "claims"),
    ("safetensors", struct.pack("<Q", 2) + b"{[", "JSON"),
    ("fvecs", vecs(ROWS)[:-1], "truncated"),
    ("fvecs", vecs(ROWS) + vecs(np.ones((1, 5), "f4")), "row 3 claims 5 values"),
    ("fvecs", struct.pack("<i", -1), "claims -1 values"),
    ("fbin", vector_bin(ROWS)[:-4], "but 20 follow"),
    ("fbin", vector_bin(ROWS) + bytes(24), "too long"),
    ("fbin", b"\xff" * 8, "impossible shape"),
    ("nc", classic()[:-1], "truncated"),
    ("nc", classic()[:50], "within its header"),
    ("nc", classic(length=2**31), "up to byte"),
    ("nc", classic(dimension=1), "impossible dimension"),
    ("nc", classic(kind=12), "type 12"),
    ("nc", classic(begin=76), "overlap"),
    ("nc", b"CDF\x03" + bytes(28), "variant 3"),
]


@pytest.mark.parametrize(("ending", "content", "cause"), DAMAGED, ids=[f"{case[0]}-{case[2]}" for case in DAMAGED])
def test_damage(shardrun: Runner, ending: str, content: bytes, cause: str) -> None:
    name = write(shardrun, f"bad.{ending}", content)
    shardrun.refuse(f"reduce {name}", name, cause)


def test_braces(shardrun: Runner) -> None:
    for number in range(8, 12):
        write(shardrun, f"a{number:02}.npy", npy([number]))
        write(shardrun, f"b{number}.npy", npy([-number]))
    assert_reads(shardrun, "'a{08..10}.npy'", np.array([8, 9, 10]))
    assert_reads(shardrun, "'b{10..9}.npy:/data'", np.array([-10, -9]))
    assert_reads(shardrun, "'{b,a}1{0..1}.*'", np.array([-10, -11, 10, 11]))
    shardrun.refuse("reduce 'b{8..99999999999}.npy'", "no file matches b12.npy")
    write(shardrun, "b{8,9}.npy", npy([5]))
    assert_reads(shardrun, "'b{8,9}.npy'", np.array([5]))
    assert_reads(shardrun, "'b{8,9}.*'", np.array([5]))


def test_what_is_no_input_is_named(shardrun: Runner) -> None:
    pointer = write(shardrun, "model.safetensors", b"version https://git-lfs.github.com/spec/v1\nsize 123\n")
    shardrun.refuse(f"reduce {pointer}", "git lfs pull")
    shardrun.refuse("reduce " + write(shardrun, "table.feather", b"ARROW1\0\0"), "Feather")
    shardrun.refuse("reduce s3://bucket/store.zarr:/t", "is a URL")
    shardrun.refuse("reduce store.zarr:t", "store.zarr:/t")
