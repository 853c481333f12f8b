#!/usr/bin/env python3
"""Measures each operation's peak resident memory on input ten times --memory, and on input in many pieces.

Usage: bench/memory.py [--device cpu|gpu] [--limits MIB,MIB...] [--folder DIR]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from program import PROGRAM

# The most that a run may take beyond --memory, in MiB. docs/performance.md states the same figures.
OVERHEAD = {"cpu": 32, "gpu": 128}

JOBS = [
    (4, "reduce data.h5"),
    (4, "reduce data.h5 --axis 1 --stats sum,var,argmin"),
    (100_000, "reduce data.h5 --axis 0 --stats sum,var,argmin"),
    (4, "scan data.h5"),
    (100_000, "scan data.h5 --axis 0"),
    (4, "sos data.h5"),
    (100_000, "sos data.h5"),
    (4, "add data.h5 data.h5"),
    (4, "kmeans data.h5 -k 3 --max-iter 2"),
]

# The names are those of bench/scattered_inputs.py.
SCATTERED_JOBS = [
    ("20,000 files", "reduce contiguous/*.h5"),
    ("20,000 files", "kmeans contiguous/*.h5 -k 3 --max-iter 2"),
    ("20,000 files of 100 chunks", "scan chunked/*.h5"),
    ("20,000 files with coordinates", "reduce days/*.nc:/tas --axis lat,lon --stats mean"),
    ("4,000 virtual sources", "reduce contiguous.h5"),
    ("4,000 virtual sources of 100 chunks", "scan chunked.h5"),
    ("a million chunks", "reduce tiny_chunks.h5"),
    ("a million chunks", "scan tiny_chunks.h5 --axis 0"),
]


def peak_mebibytes(arguments: str, folder: str) -> float:
    process = subprocess.Popen([PROGRAM, *arguments.split(), "--force"], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"shardrun {arguments} failed")
    return usage.ru_maxrss / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=list(OVERHEAD), default="cpu")
    parser.add_argument("--limits", default="16,256")
    parser.add_argument("--folder")
    options = parser.parse_args()
    worst = -float("inf")
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        # A child's peak starts at its parent's, so this process must stay without h5py and NumPy.
        subprocess.run([sys.executable, Path(__file__).with_name("scattered_inputs.py"), folder], check=True)

        def measure(what: str, job: str, limit: int) -> float:
            settings = f"--memory {limit}MiB --threads 16 --device {options.device} -o out.h5"
            peak = peak_mebibytes(f"{job} {settings}", folder)
            print(f"--memory {limit:4}MiB  peak {peak:6.1f} MiB  {what}: {job}", flush=True)
            return peak - limit

        for limit in map(int, options.limits.split(",")):
            for columns in sorted({columns for columns, _ in JOBS}):
                rows = 10 * limit * 2**20 // (4 * columns) + 1
                peak_mebibytes(f"generate uniform --shape {rows},{columns} -o data.h5", folder)
                for job in (job for width, job in JOBS if width == columns):
                    worst = max(worst, measure(f"{rows} x {columns}", job, limit))
            for what, job in SCATTERED_JOBS:
                worst = max(worst, measure(what, job, limit))
    print(f"the most beyond the limit was {worst:.1f} MiB; {OVERHEAD[options.device]} MiB is allowed")
    return int(worst > OVERHEAD[options.device])


if __name__ == "__main__":
    raise SystemExit(main())
