"""The part of the comparison that runs bench_kernels: one-pass kernels beside CUB and a plain copy."""

import re
from collections.abc import Iterator

from comparison import Comparison, Timing
from program import PROGRAM, run_timed
from selection import Selection

BENCH_KERNELS = PROGRAM.with_name("bench_kernels")
TARGETS = {"exact sum": 0.95, "scan": 0.95, "add": 0.9, "sos": 0.9, "column sums": 0.9}
HEADING = re.compile(r"(\w+), \d+ values; a copy moves (\d+) GB/s")
RATES = re.compile(r"(.+?) +(\d+) GB/s +\d+% of (\w+) \((\d+)\)")


def kernel_rates(selection: Selection) -> Iterator[Comparison]:
    """A kernel that is timed at many widths is given at its slowest."""
    _, printed = run_timed([BENCH_KERNELS, str(max(1, round(4 * selection.scale)))], selection.folder)
    slowest: dict[tuple[str, str], Comparison] = {}
    for line in printed.splitlines():
        if heading := HEADING.match(line):
            dtype, copy_rate = heading[1], float(heading[2])
        elif rates := RATES.match(line):
            name, ours, peer, theirs = rates[1], float(rates[2]), rates[3], float(rates[4])
            kernel = name.split(",")[0]
            row = Comparison(f"{name}, {dtype}", "ms a GB", 1e3 / ours, {peer: Timing(1e3 / theirs)}, ours / copy_rate)
            row.require(TARGETS[kernel.split(" to ")[0]], peer, peer)
            slowest[kernel, dtype] = max(slowest.get((kernel, dtype), row), row, key=lambda each: each.time or 0)
    return (row for row in slowest.values() if selection.has_row(row.name))
