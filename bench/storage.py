#!/usr/bin/env python3
"""Times whole reduce commands over compressed and split files, beside h5py and NumPy on a pool of processes.

The files are in the page cache. Each time is the median of five runs, from process start to exit.
Usage: bench/storage.py [--scale F] [--folder DIR]
"""

import argparse
import json
import math
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np

PROGRAM = Path(os.environ.get("SHARDRUN", Path(__file__).parents[1] / "build" / "shardrun")).absolute()
CORES = len(os.sched_getaffinity(0))
SLICE = 1 << 20  # 4 MiB of float32
CHUNK = 1 << 18
FILES = 500


def sum_slices(path: str, first: int) -> float:
    with h5py.File(path) as file:
        data = file["data"]
        return sum(
            float(data[at : at + SLICE].sum(dtype="f8")) for at in range(first * SLICE, len(data), CORES * SLICE)
        )


def peer(path: str) -> None:
    with multiprocessing.get_context("fork").Pool(CORES) as pool:
        total = sum(pool.starmap(sum_slices, [(path, first) for first in range(CORES)]))
    print(json.dumps({"result": {"sum": total}}))


def write_part(source: Path, begin: int, end: int, target: Path, compressed: bool) -> None:
    layout = {"chunks": (min(CHUNK, end - begin),), "shuffle": True, "compression": "gzip"} if compressed else {}
    with h5py.File(source) as whole, h5py.File(target, "w") as part:
        part.create_dataset("data", data=whole["data"][begin:end], **layout)


def write_files(folder: Path, count: int, compressed: bool) -> None:
    """Writes whole.h5 and the same values as part*.h5. Compressed parts hold whole chunks, which whole.h5 reuses."""
    whole = folder / "whole.h5"
    subprocess.run(
        [PROGRAM, "generate", "normal", "--shape", str(count), "-o", whole, "--force"],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    chunks = count // CHUNK
    cuts = [number * chunks // min(chunks, FILES) * CHUNK for number in range(min(chunks, FILES) + 1)]
    parts = [folder / f"part{number}.h5" for number in range(len(cuts) - 1)]
    with multiprocessing.get_context("fork").Pool(CORES) as pool:
        pool.starmap(write_part, [(whole, cuts[i], cuts[i + 1], part, compressed) for i, part in enumerate(parts)])
    if compressed:
        with h5py.File(whole, "w") as file:
            data = file.create_dataset("data", count, np.float32, chunks=(CHUNK,), shuffle=True, compression="gzip")
            for first, part in zip(cuts, parts, strict=False):
                with h5py.File(part) as source:
                    for at in range(0, len(source["data"]), CHUNK):
                        data.id.write_direct_chunk((first + at,), source["data"].id.read_direct_chunk((at,))[1])
    os.sync()


def timed(command: list[str | Path], folder: Path) -> tuple[float, float]:
    """The seconds and the sum."""
    seconds = []
    for _ in range(5):
        began = time.perf_counter()
        report = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds), json.loads(report)["result"]["sum"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--folder")
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        return peer(options.peer)
    for name, values, compressed in (("contiguous", 1 << 30, False), ("shuffle + gzip", 1 << 28, True)):
        count = max(1, int(values * options.scale) // CHUNK) * CHUNK
        with tempfile.TemporaryDirectory(dir=options.folder) as place:
            folder = Path(place)
            write_files(folder, count, compressed)
            one, exact = timed([PROGRAM, "reduce", "whole.h5", "--json"], folder)
            many, same = timed([PROGRAM, "reduce", "part*.h5", "--json"], folder)
            theirs, close = timed([sys.executable, Path(__file__).absolute(), "--peer", "whole.h5"], folder)
            files = len(list(folder.glob("part*.h5")))
        if same != exact or not math.isclose(close, exact, abs_tol=1e-6):
            raise SystemExit(f"the sums differ: {exact}, {same}, {close}")
        print(
            f"{count} float32, {name}: {one:.3f} s; the pool of {CORES}: {theirs:.3f} s, {theirs / one:.2f}x;", end=" "
        )
        print(f"{files} files: {many:.3f} s, {many / one:.2f}x the time of one", flush=True)


if __name__ == "__main__":
    main()
