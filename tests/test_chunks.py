"""Chunks of every shape, through every filter."""

import ctypes
import itertools
import zlib
from typing import Any

import h5py
import numpy as np
import pytest
from numpy.random import Generator
from references import Array
from runner import Runner


def check_values(shardrun: Runner, source: str, data: Array, options: str = "", **settings: Any) -> None:
    """Every value must arrive in its place, in tiles of whole rows and in tiles of some columns."""
    scanned = shardrun.run(f"scan {source} --threads 4 {options}", device="cpu", **settings)["scan"]
    assert np.array_equal(scanned.ravel(), data.cumsum(dtype="i8"))
    summed = shardrun.run(f"reduce {source} --axis 0 --stats sum --threads 4 {options}", device="cpu", **settings)
    assert np.array_equal(summed["sum"], np.atleast_1d(data.sum(axis=0, dtype="i8")))


def properties(*filters: str | int) -> Any:
    """Filters in the order given: a name that h5py knows, or any number."""
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    for name in filters:
        if isinstance(name, int):
            creation.set_filter(name, h5py.h5z.FLAG_OPTIONAL)
        else:
            getattr(creation, f"set_{name}")()
    return creation


GRIDS = {
    "larger-than-tiles": ((1_000_003,), (150_000,)),
    "tiny": ((5001,), (3,)),
    "too-many-to-list": ((1499, 999), (50, 100)),
    "columns": ((3001, 70), (3001, 1)),
    "wide-rows": ((5, 100_003), (2, 9000)),
    "four-axes": ((67, 11, 23, 31), (9, 4, 23, 7)),
}


@pytest.mark.parametrize("filters", [(), ("shuffle", "deflate")], ids=str)
@pytest.mark.parametrize("grid", GRIDS)
def test_shapes_of_chunks(shardrun: Runner, rng: Generator, grid: str, filters: tuple[str, ...]) -> None:
    shape, chunks = GRIDS[grid]
    data = rng.integers(-999, 999, shape).astype(">i4")
    check_values(shardrun, shardrun.store(data, chunks=chunks, dcpl=properties(*filters)), data)


@pytest.mark.parametrize("filters", list(itertools.permutations(["shuffle", "deflate", "fletcher32"])), ids=str)
@pytest.mark.parametrize("dtype", ["u1", "<i2", ">i8"])
def test_filters_in_any_order(shardrun: Runner, rng: Generator, dtype: str, filters: tuple[str, ...]) -> None:
    data = rng.integers(-999, 999, (301, 7)).astype(dtype)
    check_values(shardrun, shardrun.store(data, chunks=(111, 5), dcpl=properties(*filters)), data)


@pytest.mark.parametrize("value", [0, -1])
def test_checksum_at_its_extremes(shardrun: Runner, value: int) -> None:
    data = np.full((70_000, 1), value, "i2")
    check_values(shardrun, shardrun.store(data, chunks=data.shape, fletcher32=True), data)


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("maxshape", [None, (None, 40), (50, None), (None, None), (99, 77)], ids=str)
@pytest.mark.parametrize("file_format", [{}, {"libver": "v110"}, {"libver": "v110", "userblock_size": 512}], ids=str)
def test_kinds_of_index_with_unwritten_chunks(
    shardrun: Runner, rng: Generator, file_format: dict[str, Any], maxshape: Any, compression: str | None
) -> None:
    if "libver" in file_format:
        file_format = {**file_format, "libver": ("v110", "v110")}
    data = np.full((50, 40), 258, "i4")
    data[7:30, 11:] = rng.integers(0, 99, (23, 29))
    with h5py.File(shardrun.folder / "holes.h5", "w", **file_format) as file:
        layout = {"chunks": (4, 6), "maxshape": maxshape, "compression": compression, "fillvalue": 258}
        file.create_dataset("data", data.shape, data.dtype, **layout)[7:30, 11:] = data[7:30, 11:]
    check_values(shardrun, "holes.h5", data)


@pytest.mark.parametrize("layout", [{}, {"chunks": (1000,)}, {"compression": "gzip", "shuffle": True}], ids=str)
@pytest.mark.parametrize("text", ["S5", h5py.string_dtype()], ids=["fixed-text", "text-of-any-length"])
def test_members_of_a_table(shardrun: Runner, rng: Generator, text: Any, layout: dict[str, Any]) -> None:
    table = np.zeros(9001, [("name", text), ("index", ">i8"), ("block", "i2", (7, 3)), ("last", "u1")])
    table["name"] = b"row"
    for member in ("index", "block", "last"):
        table[member] = rng.integers(0, 200, table[member].shape)
    source = shardrun.store(table, **layout)
    for member in ("index", "block", "last"):
        check_values(shardrun, f"{source}#{member}", table[member])


def test_fill_value_of_an_array_member(shardrun: Runner) -> None:
    fill = np.array((5, np.arange(1001)), [("index", "u1"), ("block", ">i4", 1001)])
    source = shardrun.store(None, shape=(300,), dtype=fill.dtype, chunks=(7,), fillvalue=fill)
    check_values(shardrun, f"{source}#block", np.tile(fill["block"], (300, 1)))


@pytest.mark.parametrize("layout", [{}, {"chunks": (10,)}, {"chunks": (10,), "scaleoffset": 0}], ids=str)
def test_unwritten_values_that_the_library_would_not_fill(shardrun: Runner, layout: dict[str, Any]) -> None:
    source = shardrun.store(None, shape=(95,), dtype="i4", fillvalue=7, fill_time="never", **layout)
    check_values(shardrun, source, np.full(95, 7))


def test_few_written_chunks_among_millions(shardrun: Runner) -> None:
    with h5py.File(shardrun.folder / "sparse.h5", "w") as file:
        file.create_dataset("data", (2**28,), "i1", chunks=(128,))[2**27 - 5 : 2**27 + 5] = 3
    assert shardrun.report("reduce sparse.h5 --stats sum", device="cpu")["result"]["sum"] == 30


def test_edge_chunks_that_are_not_filtered(shardrun: Runner, rng: Generator) -> None:
    data = rng.integers(0, 99, (25, 13), "i4")
    creation = properties("shuffle", "deflate")
    # h5py does not wrap this call, but its module links to the library that has it.
    set_options = ctypes.CDLL(h5py.h5p.__file__).H5Pset_chunk_opts
    creation.set_chunk((10, 5))
    assert set_options(ctypes.c_int64(creation.id), 2) == 0
    with h5py.File(shardrun.folder / "edges.h5", "w", libver=("v110", "v110")) as file:
        space = h5py.h5s.create_simple(data.shape)
        h5py.Dataset(h5py.h5d.create(file.id, b"data", h5py.h5t.STD_I32LE, space, creation))[...] = data
    check_values(shardrun, "edges.h5", data)


def test_row_that_crosses_more_chunks_than_fit(shardrun: Runner, rng: Generator) -> None:
    data = rng.integers(0, 99, (500, 6001), "i4")
    source = shardrun.store(data, chunks=(400, 100), compression="gzip", compression_opts=1)
    check_values(shardrun, source, data, "--memory 16MiB")


@pytest.mark.parametrize("layout", [{"compression": "szip"}, {"scaleoffset": 0}], ids=str)
def test_filters_of_the_library(shardrun: Runner, rng: Generator, layout: dict[str, Any]) -> None:
    data = rng.integers(0, 9, (301, 32), "i4")
    source = shardrun.store(data, chunks=(64, 32), **layout)
    check_values(shardrun, source, data)


@pytest.mark.parametrize("name", ["Blosc", "LZ4", "BZip2", "Bitshuffle"])
def test_filters_of_plugins(shardrun: Runner, rng: Generator, name: str) -> None:
    data = rng.integers(0, 9, (301, 32), "i4")
    source = shardrun.store(data, chunks=(64, 32), **getattr(pytest.importorskip("hdf5plugin"), name)())
    if "install its plugin" in shardrun.launch(f"reduce {source}", device="cpu").stderr:
        pytest.skip("the plugin is not installed")
    check_values(shardrun, source, data)


def store_virtual(shardrun: Runner, name: str, data: Array) -> str:
    layout = h5py.VirtualLayout(data.shape, data.dtype)
    layout[:] = h5py.VirtualSource(name, "data", data.shape)
    with h5py.File(shardrun.folder / "virtual.h5", "w") as file:
        file.create_virtual_dataset("data", layout)
    return "virtual.h5"


@pytest.mark.parametrize("name", ["zstd", "lzf"])
def test_filters_that_need_no_plugin(shardrun: Runner, rng: Generator, name: str) -> None:
    data = rng.integers(0, 999, (301, 32), "i4")
    layout = pytest.importorskip("hdf5plugin").Zstd() if name == "zstd" else {"compression": name}
    shardrun.store(data, name="packed.h5", chunks=(64, 20), shuffle=True, **layout)
    for source in ("packed.h5", store_virtual(shardrun, "packed.h5", data)):
        check_values(shardrun, source, data, env={"HDF5_PLUGIN_PRELOAD": "::"})


def test_missing_filter_is_named_unless_every_chunk_skipped_it(shardrun: Runner) -> None:
    data = np.arange(20, dtype="i4")
    for last_mask in (1, 0):
        with h5py.File(shardrun.folder / "odd.h5", "w") as file:
            stored = file.create_dataset("data", data.shape, data.dtype, chunks=(10,), dcpl=properties(305, "deflate"))
            stored.id.write_direct_chunk((0,), zlib.compress(data[:10].tobytes()), filter_mask=1)
            stored.id.write_direct_chunk((10,), zlib.compress(data[10:].tobytes()), filter_mask=last_mask)
        for source in ("odd.h5", store_virtual(shardrun, "odd.h5", data)):
            if last_mask:
                check_values(shardrun, source, data)
            else:
                no_plugins = {"HDF5_PLUGIN_PRELOAD": "::"}
                shardrun.refuse(f"reduce {source}", "odd.h5", "305", "lzo", device="cpu", env=no_plugins)


@pytest.mark.parametrize("file_format", [{}, {"libver": "v110", "userblock_size": 512}], ids=str)
def test_more_chunks_than_are_remembered(shardrun: Runner, rng: Generator, file_format: dict[str, Any]) -> None:
    data = rng.integers(1, 100, 140_000, "i1")
    with h5py.File(shardrun.folder / "many.h5", "w", **file_format) as file:
        stored = file.create_dataset("data", data.shape, data.dtype, chunks=(2,))
        stored[:100], stored[200:] = data[:100], data[200:]
    with h5py.File(shardrun.folder / "link.h5", "w") as file:
        file["data"] = h5py.ExternalLink("many.h5", "data")
    data[100:200] = 0
    assert np.array_equal(shardrun.run("scan link.h5:/data")["scan"], data.cumsum())
