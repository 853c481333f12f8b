#!/usr/bin/env python3
"""Times the mean of an expression on the CPU, beside the plain means of its operands.

The input is contiguous and cached. The commands take turns, each time is the best of all turns, and the time of a run
on one row is taken off. Every result is checked against NumPy's. `bench_expression` times the GPU's kernel.
"""

import argparse
import json
import math
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from program import PROGRAM, Failed, run_timed


class Case(NamedTuple):
    options: tuple[str, ...]
    operands: str  # a letter for each
    values: Callable[..., Any]


CASES = [
    Case(("--expr", "a * b + 2"), "ab", lambda a, b: a * b + 2),
    Case(("--expr", "c * d + 2"), "cd", lambda c, d: c * d + 2),
    Case(("--expr", "hypot(a, b)"), "ab", np.hypot),
    Case(
        ("--expr", "p[:,0]**2 + p[:,1]**2 + p[:,2]**2", "--where", "p[:,0] > 0"),
        "p",
        lambda p: (p[p[:, 0] > 0] ** 2).sum(1),
    ),
    Case(("--expr", "i * 3 + 1"), "i", lambda i: i * 3 + 1),
    Case(("--expr", "exp(d)"), "d", np.exp),
    Case(("--expr", "cos(d)"), "d", np.cos),
    Case(("--expr", "c ** d"), "cd", np.power),
]


def make_operands(rows: int) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    return {
        "a": rng.standard_normal(rows, np.float32),
        "b": rng.standard_normal(rows, np.float32),
        "c": rng.uniform(0.5, 1.5, rows),
        "d": rng.standard_normal(rows),
        "p": rng.standard_normal((rows, 3), np.float32),
        "i": rng.integers(10**9, size=rows),
    }


def time_case(case: Case, expected: float, folder: Path, turns: int) -> tuple[float, float]:
    """The seconds of the expression, and those of its operands together."""

    def mean_of(name: str, *options: str) -> tuple[float, float]:
        command = [str(PROGRAM), "reduce", f"in.h5:/{name}", "--stats=mean", "--device=cpu", "--json", *options]
        seconds, report = run_timed(command, folder)
        return seconds, json.loads(report)["result"]["mean"]

    first = case.operands[0]
    if not math.isclose(mean_of(first, *case.options)[1], expected, rel_tol=1e-9):
        raise Failed(f"{' '.join(case.options)}: wrong result")
    commands = [(first, "--rows=0:1"), (first, *case.options), *((name,) for name in case.operands)]
    empty, ours, *plain = np.min([[mean_of(*command)[0] for command in commands] for _ in range(turns)], axis=0)
    return ours - empty, sum(each - empty for each in plain)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1 << 26)
    parser.add_argument("--turns", type=int, default=15)
    parser.add_argument("--folder", help="for the input, which takes 44 bytes a row")
    options = parser.parse_args()
    operands = make_operands(options.rows)
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        with h5py.File(Path(name, "in.h5"), "w") as file:
            file.update(operands)
        for case in CASES:
            expected = case.values(*(operands[each].astype(np.float64) for each in case.operands)).mean()
            ours, plain = time_case(case, expected, Path(name), options.turns)
            title = f"{' '.join(case.options[1:])} of {operands[case.operands[0]].dtype}"
            print(f"{title:66} {1e3 * ours:8.1f} ms {plain / ours:5.0%} of the plain rate", flush=True)


if __name__ == "__main__":
    main()
