"""Every element type, in either byte order."""

import h5py
import numpy as np
import pytest
from checks import check_add, check_reduce, check_scan, check_sos
from kmeans_reference import check_kmeans
from numpy.random import Generator
from runner import Runner
from samples import numbers

SHAPE = (523, 9)


@pytest.mark.parametrize("dtype", ["bool", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"])
def test_reduce_scan_and_add(shardrun: Runner, rng: Generator, dtype: str) -> None:
    data = numbers(rng, SHAPE, dtype)
    check_reduce(shardrun, data)
    check_scan(shardrun, data)
    if data.dtype.kind in "iu":
        data //= 2  # so that sums fit the type
    check_add(shardrun, data, rng.permutation(data))


@pytest.mark.parametrize("dtype", ["bool", "i1", "u2", "i4", "u8", "f2"])
def test_sos_and_kmeans(shardrun: Runner, rng: Generator, dtype: str) -> None:
    data = numbers(rng, SHAPE, dtype)
    check_sos(shardrun, data)
    check_kmeans(shardrun, data, 3, max_iter=3)


@pytest.mark.parametrize("dtype", ["i2", "u4", "i8", "f2", "f4", "f8"])
def test_big_endian(shardrun: Runner, rng: Generator, dtype: str) -> None:
    data = numbers(rng, SHAPE, f">{dtype}")
    check_reduce(shardrun, data, axis="0")


def test_operands_of_different_byte_orders(shardrun: Runner, rng: Generator) -> None:
    check_add(shardrun, numbers(rng, SHAPE, ">f4"), numbers(rng, SHAPE, "<f4"), ranks=2)


@pytest.mark.parametrize("base", ["u1", ">i2"])
def test_enum_is_read_as_its_base_type(shardrun: Runner, rng: Generator, base: str) -> None:
    members = {"solid": 3, "liquid": 200, "gas": 17}
    data = rng.choice(list(members.values()), SHAPE).astype(base)
    check_reduce(shardrun, data, source=shardrun.store(data, dtype=h5py.enum_dtype(members, basetype=base)))


@pytest.mark.parametrize("dtype", ["i4", "u4"])
def test_whole_range_of_32_bit_integers(shardrun: Runner, rng: Generator, dtype: str) -> None:
    limits = np.iinfo(dtype)
    data = rng.integers(limits.min, limits.max, 5000).astype(dtype)
    data[[100, 4000]] = limits.min, limits.max
    check_reduce(shardrun, data, "sum,min,max,mean,var,argmin,argmax")
    check_scan(shardrun, data)


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_whole_range_of_64_bit_integers(shardrun: Runner, rng: Generator, dtype: str) -> None:
    limits = np.iinfo(dtype)
    data = rng.integers(limits.min, limits.max, 5000, np.dtype(dtype))
    data[[100, 4000]] = limits.min, limits.max
    check_reduce(shardrun, data, "min,max,mean,var,std,argmin,argmax", ranks=2)
    check_scan(shardrun, data, "max")


def test_every_finite_float16(shardrun: Runner) -> None:
    data = np.arange(2**16, dtype="u2").view("f2")
    data = data[np.isfinite(data)]
    check_add(shardrun, data, np.zeros(data.shape, "f4"))


def test_bool_of_pytables(shardrun: Runner) -> None:
    # h5py cannot set the precision of a bit field, so this is HDF5's encoding of a byte with one bit.
    one_bit = h5py.h5t.decode(bytes.fromhex("0300140000000100000000000100"))
    with h5py.File(shardrun.folder / "flags.h5", "w") as file:
        flags = h5py.h5d.create(file.id, b"flags", one_bit, h5py.h5s.create_simple((4,)))
        flags.write(h5py.h5s.ALL, h5py.h5s.ALL, np.array([1, 0, 1, 1], "u1"), one_bit)
    assert shardrun.run("scan flags.h5", device="cpu")["scan"].tolist() == [1, 1, 2, 3]
