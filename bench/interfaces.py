#!/usr/bin/env python3
"""Times every computing command through the shell, mpirun, a job file and Python, on a small and a large input.

All four write the same output file, whose bits are compared. Python is timed in a running interpreter, once from the
file to a file and once from an array to arrays. Each time is the best of three runs.
"""

import argparse
import json
import sys
import tempfile
import timeit
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from program import PROGRAM, run_timed

sys.path.insert(0, str(PROGRAM.parent / "python"))
import shardrun

GRID = (53, 107)
CASES: list[tuple[str, dict[str, str]]] = [
    ("reduce", {}),
    ("reduce", {"axis": "0", "stats": "mean,std"}),
    ("reduce", {"axis": "1,2", "stats": "mean", "expr": "sqrt(abs(x))", "where": "x != 0"}),
    ("reduce", {"stats": "median"}),
    ("reduce", {"axis": "0", "stats": "p99"}),
    ("histogram", {"bins": "77"}),
    ("sos", {"axis": "0"}),
    ("sos", {"axis": "2"}),
    ("scan", {"axis": "0"}),
    ("add", {}),
    ("map", {"expr": "x * x - 1"}),
    ("kmeans", {"axis": "2", "k": "23"}),
    ("predict", {"axis": "2"}),
]
INTERFACES = ("shell", "job file", "mpirun", "Python, file", "Python, array")


def write_input(path: Path, size: float) -> Any:
    """Rows of the last axis lie around 40 centres."""
    rng = np.random.default_rng(0)
    shape = (max(2, int(size) // 4 // GRID[0] // GRID[1]), *GRID)
    values = rng.standard_normal(shape, np.float32)
    values += rng.standard_normal((40, GRID[1]), np.float32)[rng.integers(40, size=shape[:2])]
    with h5py.File(path, "w") as file:
        file["data"] = values
    return values


def checksum_of(path: Path) -> int:
    with h5py.File(path) as file:
        return zlib.crc32(b"".join(file[name][...].tobytes() for name in file))


def ways_to_run(name: str, options: dict[str, str], values: Any, folder: Path, ranks: int) -> list[Callable[[], Any]]:
    """One for each of INTERFACES."""
    count = 2 if name == "add" else 1
    inputs = [f"{folder}/in.h5:/data"] * count
    to_file = {**options, "output": str(folder / "out.h5")}
    words = [str(PROGRAM), name, *inputs, *(f"--{key}={value}" for key, value in to_file.items())]
    keys = {"op": name, "input": inputs, **to_file}
    (folder / "job.toml").write_text("\n".join(["[[step]]", *(f"{key} = {json.dumps(keys[key])}" for key in keys)]))
    commands = [words, [str(PROGRAM), "run", "job.toml"], ["mpirun", "--oversubscribe", "-np", str(ranks), *words]]
    return [
        *(partial(run_timed, command, folder) for command in commands),
        partial(shardrun.run, name, *inputs, **to_file),
        partial(shardrun.run, name, *[values] * count, **options),
    ]


def time_case(name: str, options: dict[str, str], values: Any, folder: Path, ranks: int) -> list[float]:
    output = folder / "out.h5"
    if name == "predict":
        options = {**options, "model": str(folder / "model.h5")}
    seconds, checksums = [], set()
    for run in ways_to_run(name, options, values, folder, ranks):
        seconds.append(min(timeit.repeat(run, partial(output.unlink, missing_ok=True), repeat=3, number=1)))
        if output.exists():
            checksums.add(checksum_of(output))
            output.replace(folder / ("model.h5" if name == "kmeans" else "earlier.h5"))
    if len(checksums) > 1:
        raise SystemExit(f"{name} {options}: the result depends on the interface")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=float, nargs="+", default=[1e5, 5e8], help="of the input, in bytes")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--folder", help="on the disk to measure")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name).absolute()
        for size in options.sizes:
            values = write_input(folder / "in.h5", size)
            print(f"\n{f'ms for {values.shape}':68}", *(f"{interface:>13}" for interface in INTERFACES))
            for operation, given in CASES:
                seconds = time_case(operation, given, values, folder, options.ranks)
                title = " ".join([operation, *(f"--{key} {value}" for key, value in given.items())])
                print(f"{title:68}", *(f"{1e3 * each:13.1f}" for each in seconds), flush=True)


if __name__ == "__main__":
    main()
