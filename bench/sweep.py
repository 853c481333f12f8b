#!/usr/bin/env python3
"""Times operation x type x width x axis x size x layout x device x launch, and sorts by distance from the ceiling.

A case's ceiling is the start of an empty run, launched the same way, plus the longer of reading the input from the
page cache and writing the output to the disk. Each part varies a few of the axes.
"""

import argparse
import json
import math
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import combinations, groupby
from pathlib import Path

import numpy as np
from ceilings import CORES, Ceilings
from program import PROGRAM, OverTime, run_timed
from sweep_inputs import GRID_LAYOUTS, LAYOUTS, Grid, Table

TYPES = ("int8", "int16", "int32", "int64", "float16", "float32", "float64")
WIDTHS = (1, 3, 32, 300, 4096, 100_000)
OPERATIONS = ("reduce", "reduce --axis 0", "reduce --axis 1", "sos", "scan", "scan --axis 0", "scan --axis 1", "add")
VARIANTS = ("reduce --stats var", "reduce --stats argmin", "reduce --stats var --axis 0", "scan --op max")
LAUNCHES = {
    "bare": [],
    "job": [],
    "mpirun -np 1": ["mpirun", "-np", "1"],
    "mpirun -np 2": ["mpirun", "-np", "2"],
    "mpirun -np 1, unbound": ["mpirun", "-np", "1", "--bind-to", "none"],
    "mpirun -np 2, unbound": ["mpirun", "-np", "2", "--bind-to", "none"],
}
# Smaller cases are all start-up.
LARGE_SECONDS = 0.008
# A case that is stopped counts as having taken this long.
CAP_SECONDS = 20


@dataclass(frozen=True)
class Case:
    table: Table
    operation: str
    device: str = "cpu"
    launch: str = "bare"
    most_written: int = 2**62  # rows are left out to stay below this
    results: int = 0  # how many float64 values it writes, where that does not follow from the rows

    @property
    def written_a_row(self) -> int:
        if self.operation.startswith("scan"):
            return 8 * self.table.width
        if self.operation == "add":
            return 8 * self.table.width if self.table.layout == "packed" else self.table.row_bytes
        return {"sos": 8, "reduce --axis 1": 44}.get(self.operation, 0)

    @property
    def rows(self) -> int:
        return max(1, min(self.table.rows, self.most_written // max(1, self.written_a_row)))

    def __str__(self) -> str:
        table = self.table
        shape = f"{table.shape_text(self.rows)} {table.dtype}"
        return f"{self.operation:34} {shape:28} {table.layout:10} {self.device:4} {self.launch}"


def cases_along_axes(grid: Grid, operations: tuple[str, ...]) -> Iterator[Case]:
    """Every choice of axes. Those of a scan must be neighbours."""
    shape = (grid.rows, *grid.step_shape)
    for axes in (some for count in range(len(shape)) for some in combinations(range(len(shape)), count + 1)):
        option = f"--axis {','.join(map(str, axes))}"
        kept = math.prod(length for axis, length in enumerate(shape) if axis not in axes)
        for operation in operations:
            if operation != "scan":
                yield Case(grid, f"{operation} {option}", results=kept)
            elif axes[-1] - axes[0] < len(axes):
                yield Case(grid, f"scan {option}", results=math.prod(shape))


def cases_of(part: str, size: int) -> Iterator[Case]:
    def short(table: Table, operations: tuple[str, ...], device: str = "cpu", launch: str = "bare") -> Iterator[Case]:
        for operation in operations:
            yield Case(table, operation, device, launch, most_written=size // 8)

    if part == "types":
        for dtype in TYPES:
            for width in WIDTHS:
                yield from short(Table(dtype, width, size), OPERATIONS + (VARIANTS if width == 32 else ()))
    if part == "layouts":
        for layout in LAYOUTS[1:]:
            for width in (3, 300, 100_000):
                yield from short(Table("int16" if layout == "packed" else "float32", width, size, layout), OPERATIONS)
    if part == "axes":
        for step_shape in ((361, 720), (16, 91, 180)):
            for layout in GRID_LAYOUTS:
                yield from cases_along_axes(Grid.of(step_shape, size, layout), ("reduce --stats mean", "sos"))
                yield from cases_along_axes(Grid.of(step_shape, size // 16, layout), ("scan",))
    if part == "gpu":
        for dtype, width in (("float32", 1), ("float32", 300), ("int16", 32), ("float64", 100_000)):
            yield from short(Table(dtype, width, size), OPERATIONS, device="gpu")
    if part == "launches":
        for launch in LAUNCHES:
            yield from short(Table("float32", 32, 4 * size), ("reduce", "sos", "scan"), launch=launch, device="auto")
    if part == "sizes":
        for bytes_ in (10**3, 10**6, size // 10, size, 10 * size, 16 * size):
            for operation in ("reduce", "reduce --axis 0", "sos", *(("scan", "add") if bytes_ <= size else ())):
                yield Case(Table("float32", 32, bytes_), operation, "auto")


class Sweep:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.ceilings = Ceilings.measure(folder)
        self.starts: dict[tuple[str, str], float] = {}
        self.tiny = Table("float32", 1, 4).write(folder, "tiny")

    def command(self, case: Case, source: str) -> list[str]:
        name, *options = case.operation.split()
        sources = [source] * (2 if name == "add" else 1)
        options += [*case.table.options, "--device", case.device]
        if case.rows < case.table.rows:
            options += ["--rows", f":{case.rows}"]
        if case.written_a_row or "--axis" in options:
            options += ["--output", "out.h5"]
        if case.launch != "job":
            return [*LAUNCHES[case.launch], str(PROGRAM), name, *sources, *options]
        keys = "".join(f'{key[2:]} = "{value}"\n' for key, value in zip(options[::2], options[1::2], strict=True))
        (self.folder / "job.toml").write_text(f'[[step]]\nop = "{name}"\ninput = {json.dumps(sources)}\n{keys}')
        return [str(PROGRAM), "run", "job.toml"]

    def seconds(self, case: Case, source: str) -> float:
        """The best of up to three runs."""
        command = self.command(case, source)
        times: list[float] = []
        while len(times) < 3 and sum(times) < (0.1 if case.launch == "bare" else 1):
            try:
                times.append(run_timed(command, self.folder, CAP_SECONDS)[0])
            except OverTime:
                times.append(CAP_SECONDS)
            for path in self.folder.glob("*out.h5*"):
                path.unlink()
        return min(times)

    def start_seconds(self, case: Case) -> float:
        key = case.device, case.launch
        if key not in self.starts:
            empty = Case(Table("float32", 1, 4), "reduce", *key)
            self.starts[key] = float(np.median([self.seconds(empty, self.tiny) for _ in range(3)]))
        return self.starts[key]

    def measure(self, case: Case, source: str) -> dict[str, object]:
        read = case.rows * case.table.row_bytes * (2 if case.operation == "add" else 1)
        written = 44 * case.table.width if "reduce --axis 0" in case.operation else case.rows * case.written_a_row
        work = self.ceilings.seconds(read, 8 * case.results or written, case.table.is_compressed)
        seconds = self.seconds(case, source)
        share = (self.start_seconds(case) + work) / seconds
        return {**asdict(case), "name": str(case), "seconds": seconds, "share": share, "large": work > LARGE_SECONDS}


def compare_devices(folder: Path, size: int) -> None:
    """Prints the time of --device auto beside the better device's, on work of either side of the crossover."""
    fits = [(rows, 16, f"kmeans -k {k}") for rows in (10**5, 10**6, 4 * 10**6) for k in (8, 100)]
    fits += [(200_000, 128, "kmeans -k 256"), (10**6, 16, "kmeans -k 40 --restarts 5")]
    fits += [(500_000, 50, "kmeans -k 30"), (300_000, 4, "kmeans -k 2:20")]
    passes = [(size // 128, 32, operation) for operation in ("reduce --axis 0 --stats var", "sos")]
    for rows, width, operation in fits + passes:
        blobs = ["generate", "blobs", "--shape", f"{rows},{width}", "--centers", "50", "--range", "0:4"]
        subprocess.run([PROGRAM, *blobs, "-o", "in.h5", "--force"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        seconds: dict[str, float] = {}
        reports = {}
        for device in ("cpu", "gpu", "auto") * 2:
            if seconds.get(device, 0) > 1:
                continue
            command = [
                str(PROGRAM),
                *operation.split(),
                "in.h5",
                "-o",
                "out.h5",
                "--force",
                "--json",
                "--device",
                device,
            ]
            began = time.perf_counter()
            reports[device] = json.loads(subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout)
            seconds[device] = min(time.perf_counter() - began, seconds.get(device, 1e9))
        assert reports["cpu"]["result"] == reports["gpu"]["result"] == reports["auto"]["result"]
        ratio = seconds["auto"] / min(seconds["cpu"], seconds["gpu"])
        times = ", ".join(f"{device} {value:.3f} s" for device, value in seconds.items())
        print(
            f"{ratio:5.2f}x {operation:28} {rows} x {width}: {times}, ending on the {reports['auto']['device']}",
            flush=True,
        )


def main() -> None:
    parts = ["types", "layouts", "axes", "launches", "sizes", *(["gpu", "auto"] if shutil.which("nvidia-smi") else [])]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, help=f"any of {', '.join(parts)}")
    parser.add_argument("--size", type=float, default=CORES * 1e9 / 16, help="of the usual input, in bytes")
    parser.add_argument("--only", default="", help="a regular expression that a case's line must match")
    parser.add_argument("--folder", help="on the disk to measure")
    parser.add_argument("--json", type=Path, help="where to write every case")
    options = parser.parse_args()
    cases = [case for part in options.parts for case in cases_of(part, int(options.size))]
    results = []
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        sweep = Sweep(Path(name))
        print(sweep.ceilings, flush=True)
        if "auto" in options.parts:
            compare_devices(sweep.folder, int(options.size))
        for table, group in groupby((c for c in cases if re.search(options.only, str(c))), lambda case: case.table):
            source = table.write(sweep.folder, "in")
            os.sync()
            sweep.seconds(Case(table, "reduce"), source)  # in case the page cache has let some of it go
            results += [sweep.measure(case, source) for case in group]
            if options.json:
                options.json.write_text(json.dumps({"ceilings": asdict(sweep.ceilings), "cases": results}))
    for result in sorted(results, key=lambda result: (not result["large"], result["share"])):
        note = "" if result["large"] else " (small)"
        print(f"{result['share']:5.0%} {result['seconds']:8.4f} s  {result['name']}{note}")


if __name__ == "__main__":
    main()
