"""Writes the float32 inputs of the comparisons, on all cores."""

import multiprocessing
from collections.abc import Callable, Iterable
from pathlib import Path
from types import EllipsisType
from typing import Any, TypeVar

import h5py
import numpy as np
from ceilings import CORES, shuffled_gzip
from numpy.typing import NDArray
from peer_io import RawOutput, load
from program import PROGRAM, run_timed

CHUNK = 1 << 18  # 1 MiB
GZIP = {"shuffle": True, "compression": "gzip"}

Result = TypeVar("Result")


def in_parallel(work: Callable[..., Result], tasks: Iterable[Iterable[Any]]) -> list[Result]:
    with multiprocessing.get_context("fork").Pool(CORES) as pool:
        return pool.starmap(work, tasks)


def read_rows(path: Path, rows: slice | EllipsisType, name: str = "data") -> NDArray[Any]:
    with h5py.File(path) as file:
        values: NDArray[Any] = file[name][rows]
    return values


def write_normal(path: Path, *shape: int, seed: int = 0) -> None:
    options = ["--shape", ",".join(map(str, shape)), "--seed", str(seed), "--force"]
    run_timed([PROGRAM, "generate", "normal", *options, "-o", path.name], path.parent)


def blobs(rows: int, columns: int, k: int, stream: int = 0) -> NDArray[np.float32]:
    """2k centres from N(0,1), which all streams share, plus N(0,1) noise."""
    centres = np.random.default_rng(0).standard_normal((2 * k, columns), np.float32)
    rng = np.random.default_rng(1 + stream)
    data = rng.standard_normal((rows, columns), np.float32)
    data += centres[rng.integers(2 * k, size=rows)]
    return data


def _write_some_blobs(output: RawOutput, first: int, rows: int, columns: int, k: int) -> None:
    output.write(first, blobs(rows, columns, k, first))


def write_blobs(path: Path, rows: int, columns: int, k: int) -> None:
    output, step = RawOutput(str(path), "data", (rows, columns), "f4"), 4 * CHUNK // columns
    in_parallel(_write_some_blobs, [(output, at, min(step, rows - at), columns, k) for at in range(0, rows, step)])
    output.sync()


def _compressed_chunk(seed: int) -> bytes:
    values = np.random.default_rng(seed).standard_normal(CHUNK, np.float32)
    return shuffled_gzip(values)


def write_compressed(path: Path, chunks: int) -> None:
    """Values from N(0,1), through shuffle and gzip."""
    stored = in_parallel(_compressed_chunk, [(seed,) for seed in range(chunks)])
    with h5py.File(path, "w") as file:
        data = file.create_dataset("data", chunks * CHUNK, "f4", chunks=(CHUNK,), **GZIP)
        for number, chunk in enumerate(stored):
            data.id.write_direct_chunk((number * CHUNK,), chunk)


def _write_part(whole: Path, number: int, parts: int) -> None:
    with h5py.File(whole) as source, h5py.File(whole.with_stem(f"{whole.stem}-part{number}"), "w") as target:
        data = source["data"]
        step = CHUNK if data.chunks else 1
        begin, end = (len(data) // step * cut // parts * step for cut in (number, number + 1))
        if not data.chunks:
            target["data"] = data[begin:end]
            return
        part = target.create_dataset("data", end - begin, "f4", chunks=(CHUNK,), **GZIP)
        for at in range(begin, end, CHUNK):
            part.id.write_direct_chunk((at - begin,), data.id.read_direct_chunk((at,))[1])


def write_parts(whole: Path, parts: int) -> None:
    """The same values and layout as NAME-part*.h5. A compressed file must have at least that many chunks."""
    in_parallel(_write_part, [(whole, number, parts) for number in range(parts)])


def write_text(path: Path, source: Path) -> None:
    np.savetxt(path, load(str(source)), "%.4f", ",")
