"""Importing .npy files and Rodinia's binary format."""

import io
import struct
import subprocess
from typing import Any

import numpy as np
import pytest
from references import Array
from runner import PROGRAM, Runner


def npy(data: Any, version: tuple[int, int] = (1, 0)) -> bytes:
    stream = io.BytesIO()
    np.lib.format.write_array(stream, np.asanyarray(data), version)
    return stream.getvalue()


def claiming(shape: str) -> bytes:
    header = f"{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}, }}\n".encode()
    return b"\x93NUMPY\x01\0" + struct.pack("<H", len(header)) + header + bytes(8)


def load(shardrun: Runner, content: bytes, options: str = "") -> Array:
    (shardrun.folder / "in").write_bytes(content)
    return shardrun.run(f"import in {options}", device="")["data"]


@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize("code", ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "b1"])
def test_types(shardrun: Runner, rng: np.random.Generator, order: str, code: str) -> None:
    data = rng.integers(0, 100, (4, 3)).astype(order + code)
    np.testing.assert_array_equal(load(shardrun, npy(data)), data.astype(code.replace("b", "u")), strict=True)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 0), (300_000,), (700, 900), (2, 300_000), (5, 4, 3, 2)])
def test_shapes(shardrun: Runner, rng: np.random.Generator, order: Any, shape: tuple[int, ...]) -> None:
    data = np.array(rng.normal(size=shape), order=order)
    np.testing.assert_array_equal(load(shardrun, npy(data, (2, 0))), data, strict=True)


@pytest.mark.parametrize("order", ["C", "F"])
def test_columns_and_dtype(shardrun: Runner, rng: np.random.Generator, order: Any) -> None:
    data = np.array(rng.normal(size=(50, 3, 2)), order=order)
    flat = data.reshape(50, 6).astype("f4")
    for columns, expected in [("4:,1", flat[:, [4, 5, 1]]), ("3", flat[:, 3])]:
        found = load(shardrun, npy(data, (3, 0)), f"--columns {columns} --dtype float32")
        np.testing.assert_array_equal(found, expected, strict=True)


def test_from_a_pipe(shardrun: Runner, rng: np.random.Generator) -> None:
    data = np.asfortranarray(rng.normal(size=(20_000, 5)))
    subprocess.run([str(PROGRAM), "import", "-", "-o", "out.h5"], cwd=shardrun.folder, input=npy(data), check=True)
    np.testing.assert_array_equal(shardrun.read("out.h5", "data"), data, strict=True)


def test_rodinia(shardrun: Runner, rng: np.random.Generator) -> None:
    data = rng.normal(size=(7, 3)).astype("<f4")
    found = load(shardrun, struct.pack("<ii", 7, 3) + data.tobytes(), "--format rodinia")
    np.testing.assert_array_equal(found, data, strict=True)


REFUSED = {
    "objects": (npy(np.array([None])), ""),
    "complex": (npy([1j]), ""),
    "structured": (npy(np.zeros(2, "i4,f8")), ""),
    ".npz": (b"PK\x03\x04" + bytes(30), ""),
    "truncated": (npy([1, 2])[:-1], ""),
    "within its header": (npy([1, 2])[:20], ""),
    "too long": (npy([1]) + npy([2]), ""),
    "but 8 follow": (claiming("(1000000000000,)"), ""),
    "impossible shape": (claiming(f"({2**62}, {2**62}, 0)"), ""),
    "33 axes": (claiming(str((1,) * 33)), ""),
    "damaged": (claiming(f"({2**64},)"), ""),
    "4294967295 bytes": (b"\x93NUMPY\x02\0\xff\xff\xff\xff", ""),
    "version 4": (b"\x93NUMPY\x04\0\0\0", ""),
    "not a .npy": (b"1,2\n", "--format npy"),
    "row 1, column 0 is an overflow": (npy([[1, 2], [300, 4]]), "--dtype int8"),
    "(-1, 2)": (struct.pack("<ii", -1, 2), "--format rodinia"),
    "but 0 follow": (struct.pack("<ii", 2**30, 2**20), "--format rodinia"),
}


@pytest.mark.parametrize("phrase", REFUSED)
def test_refusals(shardrun: Runner, phrase: str) -> None:
    content, options = REFUSED[phrase]
    (shardrun.folder / "in").write_bytes(content)
    shardrun.refuse(f"import in {options} -o out.h5", phrase, device="")
