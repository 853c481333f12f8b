"""Ways in which HDF5 can hold a data set, and how INPUT names it."""

import fcntl
import os
import subprocess
from typing import Any

import h5py
import numpy as np
import pytest
from checks import check_add, check_reduce, check_scan, check_sos
from numpy.random import Generator
from runner import Runner
from samples import numbers

LAYOUTS: dict[str, dict[str, Any]] = {
    "chunked": {"chunks": (64, 5)},
    "gzip": {"chunks": (100, 7), "compression": "gzip"},
    "shuffled-with-checksum": {"chunks": (33, 13), "compression": "gzip", "shuffle": True, "fletcher32": True},
    "one-chunk": {"chunks": (1001, 13), "compression": "gzip"},
    "extendible": {"chunks": (2000, 4), "maxshape": (None, 13)},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_chunks_that_straddle_shards(shardrun: Runner, rng: Generator, layout: str) -> None:
    data = numbers(rng, (1001, 13), ">i4")
    check_scan(shardrun, data, source=shardrun.store(data, **LAYOUTS[layout]), ranks=3)


def test_operands_with_different_layouts(shardrun: Runner, rng: Generator) -> None:
    left, right = numbers(rng, (2, 1001, 13), "f4")
    check_add(shardrun, left, right, sources=f"{shardrun.store(left)} {shardrun.store(right, **LAYOUTS['gzip'])}")


def test_compact(shardrun: Runner, rng: Generator) -> None:
    data = numbers(rng, (41, 3), "i4")
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_layout(h5py.h5d.COMPACT)
    check_scan(shardrun, data, source=shardrun.store(data, dcpl=properties), ranks=2)


def test_values_kept_in_an_external_file(shardrun: Runner, rng: Generator) -> None:
    data = numbers(rng, (41, 3), "i4")
    (shardrun.folder / "values.bin").write_bytes(bytes(16) + data.tobytes())
    source = shardrun.store(None, shape=data.shape, dtype=data.dtype, external=[("values.bin", 16, data.nbytes)])
    check_scan(shardrun, data, source=source)


def test_values_in_an_external_file_keep_their_attributes_and_axes(shardrun: Runner) -> None:
    np.array([[1, -9], [3, 4]], "i4").tofile(shardrun.folder / "values.bin")
    np.array([10.0, 20.0]).tofile(shardrun.folder / "depths.bin")
    with h5py.File(shardrun.folder / "raw.h5", "w") as file:
        values = file.create_dataset("data", (2, 2), "i4", external=[("values.bin", 0, 16)])
        values.attrs["_FillValue"] = np.int32(-9)
        depths = file.create_dataset("depth", (2,), "f8", external=[("depths.bin", 0, 16)])
        depths.make_scale("depth")
        values.dims[1].attach_scale(depths)
    shardrun.report("reduce raw.h5:/data --axis 0 --stats sum -o out.h5")
    assert shardrun.read("out.h5", "sum").tolist() == [4, 4]
    assert shardrun.read("out.h5", "depth").tolist() == [10, 20]


def test_short_external_file_is_not_read_as_zeros(shardrun: Runner) -> None:
    segments = [("first.bin", 0, 80), ("second.bin", 8, h5py.h5f.UNLIMITED)]
    source = shardrun.store(None, shape=(30,), dtype="f8", external=segments)
    np.ones(10).tofile(shardrun.folder / "first.bin")
    np.ones(20).tofile(shardrun.folder / "second.bin")
    shardrun.refuse(f"reduce {source}", "second.bin", "168")
    np.ones(21).tofile(shardrun.folder / "second.bin")
    assert shardrun.report(f"reduce {source}")["result"]["sum"] == 30


@pytest.mark.parametrize("name", ["plain.h5", "50%b.h5"])
def test_absent_virtual_source_is_not_read_as_zeros(shardrun: Runner, name: str) -> None:
    layout = h5py.VirtualLayout((3,), "i8")
    layout[:] = h5py.VirtualSource(name.replace("%", "%%"), "data", (3,))
    with h5py.File(shardrun.folder / "virtual.h5", "w") as file:
        file.create_virtual_dataset("data", layout)
    shardrun.refuse("reduce virtual.h5", name)
    shardrun.store([1, 2, 3], name=name)
    assert shardrun.report("reduce virtual.h5")["result"]["sum"] == 6


def test_other_files_resolve_beside_the_one_that_names_them(shardrun: Runner) -> None:
    (shardrun.folder / "run").mkdir()
    np.array([1, 2, 3]).tofile(shardrun.folder / "run/values.bin")
    np.array([9, 9, 9]).tofile(shardrun.folder / "values.bin")
    shardrun.store(None, name="run/raw.h5", shape=(3,), dtype="i8", external=[("values.bin", 0, 24)])
    layout = h5py.VirtualLayout((3,), "i8")
    layout[:] = h5py.VirtualSource("link.h5", "data", (3,))
    with h5py.File(shardrun.folder / "run/virtual.h5", "w") as file:
        file.create_virtual_dataset("data", layout)
    for name, target in [("link.h5", "middle.h5"), ("middle.h5", "raw.h5")]:
        with h5py.File(shardrun.folder / "run" / name, "w") as file:
            file["data"] = h5py.ExternalLink(target, "/data")
    sources = ["run/virtual.h5:/data", "run/link.h5:/data", "run/link.h5"]
    for source in sources:
        assert shardrun.report(f"reduce {source}", device="cpu")["result"]["sum"] == 6
    for absent in ("values.bin", "raw.h5"):
        (shardrun.folder / "run" / absent).unlink()
        for source in sources:
            shardrun.refuse(f"reduce {source}", f"{absent} is absent", device="cpu")


def test_broken_link_does_not_hide_other_data_sets(shardrun: Runner) -> None:
    shardrun.store([1, 2, 3], name="links.h5")
    with h5py.File(shardrun.folder / "links.h5", "a") as file:
        file["broken"] = h5py.ExternalLink("gone.h5", "/group")
    assert shardrun.report("reduce links.h5:/data", device="cpu")["result"]["sum"] == 6
    shardrun.refuse("reduce links.h5", "gone.h5", device="cpu")  # the link may be the one that was meant
    shardrun.refuse("reduce links.h5:/broken/table#member", "gone.h5", device="cpu")


def test_misspelt_member_lists_the_members(shardrun: Runner) -> None:
    source = shardrun.store(np.zeros(3, [("mass", "f4"), ("charge", "i1")]))
    shardrun.refuse(f"reduce {source}#mas", "mass, charge", device="cpu")


def test_locked_file_in_a_read_only_folder(shardrun: Runner) -> None:
    source = shardrun.store([1, 2, 3], name="locked.h5", compression="gzip")
    with (shardrun.folder / "locked.h5").open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        shardrun.folder.chmod(0o555)
        process = shardrun.launch(f"reduce {source}", device="cpu", env={"HDF5_USE_FILE_LOCKING": "TRUE"})
        shardrun.folder.chmod(0o755)
    assert process.returncode == 0


def test_file_system_without_locks(shardrun: Runner) -> None:
    source = shardrun.store([1, 2, 3], compression="gzip")
    shim = "#include <errno.h>\nint flock(int file, int operation) { errno = ENOLCK; return -1; }"
    library = shardrun.folder / "no_locks.so"
    compiler = os.environ.get("CC", "cc")
    subprocess.run([compiler, "-shared", "-fPIC", "-xc", "-", "-o", library], input=shim, text=True, check=True)
    env = {"LD_PRELOAD": str(library), "HDF5_USE_FILE_LOCKING": "TRUE"}
    assert shardrun.run(f"scan {source}", device="cpu", env=env)["scan"].tolist() == [1, 3, 6]


def test_growing_virtual_data_set_whose_source_is_locked(shardrun: Runner) -> None:
    source = shardrun.store([1, 2, 3], name="source.h5", maxshape=(None,))
    layout = h5py.VirtualLayout((3,), "i8", maxshape=(None,))
    endless = slice(0, h5py.h5s.UNLIMITED)
    layout[endless] = h5py.VirtualSource("source.h5", "data", (3,), maxshape=(None,))[endless]
    with h5py.File(shardrun.folder / "virtual.h5", "w") as file:
        file.create_virtual_dataset("data", layout)
    with (shardrun.folder / "source.h5").open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        for other in ("virtual.h5", source):
            assert shardrun.run(f"add virtual.h5 {other}")["add"].tolist() == [2, 4, 6]


def test_user_block(shardrun: Runner, rng: Generator) -> None:
    data = numbers(rng, (301, 3), "i4")
    with h5py.File(shardrun.folder / "block.h5", "w", userblock_size=1024) as file:
        file["contiguous"] = data
        file.create_dataset("chunked", data=data, chunks=(50, 2), compression="gzip")
        file.create_dataset("unwritten", data.shape, data.dtype, fillvalue=7)
    check_scan(shardrun, data, source="block.h5:/contiguous", ranks=2)
    check_scan(shardrun, data, source="block.h5:/chunked")
    assert "never written" in check_scan(shardrun, np.full_like(data, 7), source="block.h5:/unwritten").stderr


def test_chunks_that_were_never_written_or_skipped_their_filter(shardrun: Runner) -> None:
    data = np.concatenate([np.arange(20), np.full(10, 7)]).astype("i4")
    with h5py.File(shardrun.folder / "holes.h5", "w") as file:
        stored = file.create_dataset("data", data.shape, data.dtype, chunks=(10,), compression="gzip", fillvalue=7)
        stored[:10] = data[:10]
        stored.id.write_direct_chunk((10,), data[10:20].tobytes(), filter_mask=1)
    check_scan(shardrun, data, source="holes.h5:/data")


def test_array_element_type_adds_axes(shardrun: Runner, rng: Generator) -> None:
    data = numbers(rng, (31, 2, 3), "f4")
    with h5py.File(shardrun.folder / "arrays.h5", "w") as file:
        file.create_dataset("data", (31,), np.dtype(("f4", (2, 3))))[...] = data
    check_scan(shardrun, data, axis="1:", source="arrays.h5:/data", ranks=2)


@pytest.mark.parametrize("shape", [(), (0, 3), (4, 0), (11, 3, 2, 5)], ids=str)
def test_scalar_empty_and_many_axes(shardrun: Runner, rng: Generator, shape: tuple[int, ...]) -> None:
    data = numbers(rng, shape, "f4")
    check_reduce(shardrun, data, "sum,min,mean,var,argmax,count,missing", ranks=2)
    check_reduce(shardrun, data, "sum,max,count", axis="0")
    check_scan(shardrun, data)
    check_sos(shardrun, data)
    check_add(shardrun, data, data)


def test_path_may_be_left_out_for_the_only_numeric_data_set(shardrun: Runner) -> None:
    with h5py.File(shardrun.folder / "one file.h5", "w") as file:
        file["title"] = "not a number"
        file["run/7/values"] = [1, 2, 3]
    assert shardrun.report("reduce 'one file.h5'")["result"]["sum"] == 6


def test_path_left_out_lists_the_candidates(shardrun: Runner) -> None:
    with h5py.File(shardrun.folder / "two.h5", "w") as file:
        file["pressure"] = [1.0]
        file["wind/speed"] = [2.0]
    shardrun.refuse("reduce two.h5", "/pressure", "/wind/speed", ranks=2)


def test_absent_or_non_numeric_data_set_is_refused(shardrun: Runner) -> None:
    shardrun.store(np.array([b"a", b"b"]), name="text.h5")
    shardrun.refuse("reduce text.h5:/data", "text.h5")
    shardrun.refuse("reduce text.h5:/absent", "absent")


def test_unreadable_files_are_refused(shardrun: Runner) -> None:
    (shardrun.folder / "text.h5").write_text("1,2,3\n")
    shardrun.store(np.ones(10_000), name="truncated.h5")
    with (shardrun.folder / "truncated.h5").open("r+b") as file:
        file.truncate(50_000)
    for name in ("absent.h5", "text.h5", "truncated.h5"):
        shardrun.refuse(f"reduce {name}:/data", name)


def test_netcdf_dimension_without_coordinates_is_no_data_set(shardrun: Runner) -> None:
    shardrun.store([1, 2, 3], name="grid.nc")
    with h5py.File(shardrun.folder / "grid.nc", "a") as file:
        file.create_dataset("x", (3,), ">f4").make_scale(f"This is a netCDF dimension but not a netCDF variable.{3:10}")
    assert shardrun.report("reduce grid.nc", device="cpu")["result"]["sum"] == 6
    shardrun.refuse("reduce grid.nc:/x", "dimension", "/data", device="cpu")
