"""The shape of the chunks must not multiply the bytes that are read, or the memory that a run takes."""

import subprocess
import sys

import h5py
import numpy as np
import pytest
from numpy.random import Generator
from runner import PROGRAM, SANITIZED, WRAPPER, Runner

pytestmark = pytest.mark.skipif(bool(WRAPPER) or SANITIZED, reason="a wrapper or a sanitizer has costs of its own")

# A small parent, because a child's peak memory starts at its parent's. A parent's bytes read include its children's.
MEASURE = """
import resource, subprocess, sys
bytes_read = lambda: int(open("/proc/self/io").readline().split()[1])
before = bytes_read()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(bytes_read() - before, 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def bytes_read_and_peak(shardrun: Runner, command: str, threads: int = 2) -> list[int]:
    words = [
        sys.executable,
        "-c",
        MEASURE,
        str(PROGRAM),
        *command.split(),
        "--device=cpu",
        f"--threads={threads}",
        "-o",
        "out.h5",
    ]
    return [int(word) for word in subprocess.check_output(words, cwd=shardrun.folder).split()]


def test_stack_of_frames_is_read_once_down_the_columns(shardrun: Runner, rng: Generator) -> None:
    data = rng.integers(0, 4096, (20, 256, 512), "u2")
    source = shardrun.store(data, chunks=(1, 256, 512), compression="gzip")
    bytes_read, _ = bytes_read_and_peak(shardrun, f"reduce {source} --axis 0 --stats sum")
    assert bytes_read < 2 * data.nbytes
    assert np.array_equal(shardrun.read("out.h5", "sum"), data.sum(axis=0))


@pytest.mark.parametrize("chunks", [(2000, 3000), (100, 3000), (2000, 50)], ids=str)
def test_each_chunk_is_fetched_once(shardrun: Runner, rng: Generator, chunks: tuple[int, int]) -> None:
    data = rng.integers(0, 2**16, (2000, 3000), "u2")
    source = shardrun.store(data, chunks=chunks, compression="gzip", compression_opts=1)
    bytes_read, _ = bytes_read_and_peak(shardrun, f"reduce {source}")
    assert bytes_read < 1.2 * data.nbytes
    assert shardrun.read("out.h5", "sum") == data.sum()


def test_chunks_that_do_not_fit_are_read_back_from_scratch(shardrun: Runner, rng: Generator) -> None:
    data = rng.integers(0, 2**16, (2000, 10_000), "u2")
    source = shardrun.store(data, chunks=(2000, 100), compression="gzip", compression_opts=1)
    bytes_read, peak = bytes_read_and_peak(shardrun, f"reduce {source} --memory 16MiB")
    assert bytes_read < 2.5 * data.nbytes
    assert peak < (16 + 32) * 2**20
    assert shardrun.read("out.h5", "sum") == data.sum()


def test_used_up_chunks_leave_the_cache(shardrun: Runner) -> None:
    source = shardrun.store(np.ones(2**25, "i4"), chunks=(2**18,), compression="gzip", compression_opts=1)
    # How far a second thread decodes ahead would depend on the scheduler.
    _, peak = bytes_read_and_peak(shardrun, f"reduce {source} --memory 4GiB", threads=1)
    assert peak < 64 * 2**20


def test_large_chunks_of_virtual_sources_are_read_once(shardrun: Runner, rng: Generator) -> None:
    data = rng.integers(0, 4096, (2, 1_500_000), "u2")
    layout = h5py.VirtualLayout(data.shape, data.dtype)
    for row, values in enumerate(data):
        shardrun.store(values, name=f"{row}.h5", chunks=values.shape, compression="gzip")
        layout[row] = h5py.VirtualSource(f"{row}.h5", "data", values.shape)
    with h5py.File(shardrun.folder / "virtual.h5", "w") as file:
        file.create_virtual_dataset("data", layout)
    bytes_read, _ = bytes_read_and_peak(shardrun, "reduce virtual.h5")
    assert bytes_read < 2 * data.nbytes
    assert shardrun.read("out.h5", "sum") == data.sum()


@pytest.mark.parametrize("shape", [(50_000,), (3, 20_001), (37, 41, 43)], ids=str)
def test_tiny_chunks_stay_within_the_memory_limit(shardrun: Runner, rng: Generator, shape: tuple[int, ...]) -> None:
    data = rng.integers(0, 100, shape, "i1")
    source = shardrun.store(data, chunks=(1,) * (len(shape) - 1) + (2,))
    _, peak = bytes_read_and_peak(shardrun, f"scan {source} --memory 16MiB")
    assert peak < (16 + 32) * 2**20
    assert np.array_equal(shardrun.read("out.h5", "scan").ravel(), data.cumsum())


@pytest.mark.parametrize("rows_a_chunk", [500, 40_000])
def test_members_side_by_side_share_their_chunks(shardrun: Runner, rng: Generator, rows_a_chunk: int) -> None:
    data = rng.integers(0, 2**31, (100_001, 20), "i4")
    records = data.view([(f"m{number}", "i4") for number in range(20)])[:, 0]
    source = shardrun.store(records, chunks=(rows_a_chunk,), compression="gzip", compression_opts=1)
    sources = " ".join(f"{source}#m{number}" for number in range(19, 0, -1))
    bytes_read, _ = bytes_read_and_peak(shardrun, f"scan {sources} --axis 0")
    assert bytes_read < 2 * data.nbytes
    assert np.array_equal(shardrun.read("out.h5", "scan"), data[:, :0:-1].cumsum(axis=0))


@pytest.mark.parametrize("dtype", ["u2", "g"], ids=["filter-of-the-library", "type-that-is-converted"])
def test_tall_chunks_that_the_library_decodes_are_fetched_once(shardrun: Runner, rng: Generator, dtype: str) -> None:
    data = rng.integers(0, 2**16, (2000, 4000 if dtype == "u2" else 500)).astype(dtype)
    source = shardrun.store(data, chunks=(2000, 20), **({"scaleoffset": 0} if dtype == "u2" else {"shuffle": True}))
    bytes_read, _ = bytes_read_and_peak(shardrun, f"reduce {source} --memory 16MiB")
    assert bytes_read < 2.5 * data.nbytes
    assert shardrun.read("out.h5", "sum") == data.sum()


def test_a_few_rows_do_not_walk_the_whole_index(shardrun: Runner) -> None:
    with h5py.File(shardrun.folder / "sparse.h5", "w", libver="v110") as file:
        stored = file.create_dataset("data", (10**12,), "i4", chunks=(1000,), maxshape=(None,), fillvalue=2)
        stored[:1000] = stored[-1000:] = 1
        layout = h5py.VirtualLayout(stored.shape, "i4")
        layout[:] = h5py.VirtualSource("sparse.h5", "data", stored.shape)
    for selection in ("--rows 500:3500", "--transpose --columns 2000:3500,500:2000"):
        report = shardrun.report(f"reduce sparse.h5 {selection}")
        assert (report["result"]["sum"], report["read"]["inputs"][0]["unwritten_chunks"]) == (500 + 2 * 2500, 3)
    with h5py.File(shardrun.folder / "view.h5", "w") as file:
        file.create_virtual_dataset("data", layout)
    assert shardrun.report("reduce view.h5 --rows 500:3500")["result"]["sum"] == 500 + 2 * 2500
    shardrun.report("kmeans sparse.h5 --rows 500:3500 -k 2 -o clusters.h5")
    shardrun.report("report clusters.h5 -o page.html", device="")
    assert "<circle" in (shardrun.folder / "page.html").read_text()
    assert shardrun.report("info sparse.h5", device="")["result"]["datasets"][0]["shape"] == [10**12]
