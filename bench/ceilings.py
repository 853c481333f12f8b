#!/usr/bin/env python3
"""Measures what this host allows a pass over a file: reading the page cache, inflating, and writing to the disk.

Usage: bench/ceilings.py [FOLDER]
"""

import ctypes
import mmap
import multiprocessing
import os
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.synchronize import Barrier
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

CORES = len(os.sched_getaffinity(0))
MEBIBYTE = 1 << 20


def on_all_cores(work: Callable[[int], None], processes: int = CORES) -> float:
    """The seconds that work(number) takes in all processes at once, without their start."""
    context = multiprocessing.get_context("fork")
    barrier = context.Barrier(processes + 1)

    def run(number: int, barrier: Barrier) -> None:
        barrier.wait()
        try:
            work(number)
        except BaseException:
            barrier.abort()
            raise
        barrier.wait()

    children = [context.Process(target=run, args=(number, barrier)) for number in range(processes)]
    for child in children:
        child.start()
    while barrier.n_waiting < processes:
        time.sleep(0.001)
    began = time.perf_counter()
    barrier.wait()
    barrier.wait()
    seconds = time.perf_counter() - began
    for child in children:
        child.join()
    return seconds


def read_rate(path: Path) -> float:
    """Copies a cached file into buffers that stay in each core's cache, and computes nothing."""
    piece, size = MEBIBYTE // 4, path.stat().st_size

    def read(number: int) -> None:
        buffer = [bytearray(piece)]
        with open(path, "rb", buffering=0) as file:
            for offset in range(number * piece, size, CORES * piece):
                os.preadv(file.fileno(), buffer, offset)

    return size / min(on_all_cores(read) for _ in range(4))


def write_rate(path: Path, size: int) -> float:
    """Writes past the page cache, four requests at a time, and syncs."""
    piece, writers = 8 * MEBIBYTE, 4
    with open(path, "wb") as file:
        os.posix_fallocate(file.fileno(), 0, size)
    buffer = mmap.mmap(-1, piece)
    buffer.write(os.urandom(piece))

    def write(number: int) -> None:
        descriptor = os.open(path, os.O_WRONLY | os.O_DIRECT)
        for offset in range(number * piece, size, writers * piece):
            os.pwrite(descriptor, buffer, offset)
        os.fsync(descriptor)

    return size / on_all_cores(write, writers)


def shuffled_gzip(values: NDArray[Any], level: int = 4) -> bytes:
    """A chunk as HDF5's shuffle and gzip filters store it."""
    return zlib.compress(values.reshape(-1, 1).view("u1").T.tobytes(), level)


def inflate_rate() -> float:
    """Of libdeflate, on shuffled float32 values from N(0,1)."""
    values = np.random.default_rng(0).standard_normal(MEBIBYTE // 4, np.float32)
    packed = shuffled_gzip(values)
    library = ctypes.CDLL("libdeflate.so.0")
    library.libdeflate_alloc_decompressor.restype = ctypes.c_void_p
    repeats = 50

    def inflate(_: int) -> None:
        state, room = ctypes.c_void_p(library.libdeflate_alloc_decompressor()), ctypes.create_string_buffer(MEBIBYTE)
        sizes = ctypes.c_size_t(len(packed)), ctypes.c_size_t(MEBIBYTE)
        for _ in range(repeats):
            assert library.libdeflate_zlib_decompress(state, packed, sizes[0], room, sizes[1], None) == 0

    return CORES * repeats * MEBIBYTE / min(on_all_cores(inflate) for _ in range(2))


@dataclass(frozen=True)
class Ceilings:
    """In bytes a second."""

    read: float
    inflate: float
    write: float

    @staticmethod
    def measure(folder: Path) -> "Ceilings":
        size = CORES * 128 * MEBIBYTE
        with tempfile.TemporaryDirectory(dir=folder) as name:
            path = Path(name) / "ceiling"
            write = max(write_rate(path, size // 2) for _ in range(3))
            piece = os.urandom(8 * MEBIBYTE)
            with open(path, "wb") as file:
                for _ in range(size // len(piece)):
                    file.write(piece)
                os.fsync(file.fileno())
            return Ceilings(read_rate(path), inflate_rate(), write)

    def seconds(self, read: float, written: float = 0, compressed: bool = False) -> float:
        """The least time for a pass, in which reading and writing overlap."""
        return max(read / self.read + (read / self.inflate if compressed else 0), written / self.write)

    def __str__(self) -> str:
        rates = f"read {self.read / 1e9:.1f}, inflate {self.inflate / 1e9:.1f}, write {self.write / 1e9:.2f} GB/s"
        return f"ceilings on {CORES} cores: {rates}"


if __name__ == "__main__":
    print(Ceilings.measure(Path(sys.argv[1] if len(sys.argv) > 1 else tempfile.gettempdir())))
