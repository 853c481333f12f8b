#!/usr/bin/env python3
"""Times k-means on the CPU beside scikit-learn's two algorithms, on the same cores.

Each runs up to 20 iterations from the first k rows with a tolerance of 0. A run that converges stops early, so the
iterations are in brackets. The ratio is scikit-learn's better time for the fit over our stages prepare and iterate.

Usage: bench/kmeans_cpu.py [--scale F] [--threads N] [--shapes ROWSxCOLUMNSxK,...] [--folder DIR]
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

PROGRAM = Path(os.environ.get("SHARDRUN", Path(__file__).parents[1] / "build" / "shardrun")).absolute()
ITERATIONS = 20

SHAPES = [
    (6_000_000, 3, 16),
    (2_000_000, 34, 32),
    (500_000, 128, 16),
    (500_000, 128, 64),
    (300_000, 128, 256),
    (200_000, 128, 1024),
    (100_000, 768, 16),
    (100_000, 768, 64),
    (100_000, 768, 256),
    (40_000, 768, 4096),
]


class Timing(NamedTuple):
    seconds: float
    iterations: int

    def __str__(self) -> str:
        return f"{self.seconds:.3f} ({self.iterations})"


def blobs(rows: int, columns: int, k: int) -> NDArray[np.float32]:
    rng = np.random.default_rng(0)
    data = rng.standard_normal((rows, columns), np.float32)
    data += rng.standard_normal((2 * k, columns), np.float32)[rng.integers(2 * k, size=rows)]
    return data


def time_shardrun(data: NDArray[np.float32], k: int, threads: int, folder: str) -> tuple[Timing, float]:
    """The two stages, and the seconds of the whole command."""
    with h5py.File(Path(folder) / "data.h5", "w") as file:
        file["data"] = data
    options = f"-k {k} --init first --max-iter {ITERATIONS} --tol 0 --device cpu --threads {threads}"
    command = [str(PROGRAM), *f"kmeans data.h5 {options} -o out.h5 --force --json".split()]
    start = time.perf_counter()
    output = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout
    whole = time.perf_counter() - start
    report = json.loads(output)
    return Timing(report["stages"]["prepare"] + report["stages"]["iterate"], report["result"]["iterations"]), whole


def time_sklearn(data: NDArray[np.float32], k: int, threads: int, algorithm: str) -> Timing:
    model = KMeans(k, init=data[:k], n_init=1, max_iter=ITERATIONS, tol=0, algorithm=algorithm)
    with threadpool_limits(threads):
        start = time.perf_counter()
        model.fit(data)
        return Timing(time.perf_counter() - start, model.n_iter_)


def print_row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell!s:>20}" if i == 0 else f"{cell!s:>11}" for i, cell in enumerate(cells)),
        "|",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--shapes", default=",".join("x".join(map(str, shape)) for shape in SHAPES))
    parser.add_argument("--folder")
    options = parser.parse_args()
    print_row("rows x columns, k", "shardrun", "command", "lloyd", "elkan", "ratio")
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        for shape in options.shapes.split(","):
            rows, columns, k = map(int, shape.split("x"))
            data = blobs(max(round(rows * options.scale), 2 * k), columns, k)
            ours, whole = time_shardrun(data, k, options.threads, folder)
            peers = [time_sklearn(data, k, options.threads, algorithm) for algorithm in ("lloyd", "elkan")]
            ratio = min(peers).seconds / ours.seconds
            print_row(f"{len(data)} x {columns}, {k}", ours, f"{whole:.3f}", *peers, f"{ratio:.1f}")


if __name__ == "__main__":
    main()
