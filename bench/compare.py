#!/usr/bin/env python3
"""Generates data, checks every result, and times shardrun beside each installed peer.

Whole commands are timed from process start to exit, with their input in the page cache: the median of up to five runs
in a second, so a slow one runs once. The ceiling is the longer of reading the input and writing the output.
Exits with 1 if shardrun fails or a result of its is wrong, but not for a missed target or a peer's failure.
"""

import argparse
import contextlib
import importlib.util
import json
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from ceilings import Ceilings
from comparison import Comparison
from contest import OUTPUT, Contest
from kernel_rates import BENCH_KERNELS, kernel_rates
from kmeans_cpu import cpu_iterations
from program import has_gpu
from selection import PEER_MODULES, Selection, is_installed
from statistics_commands import series_commands, table_commands
from whole_commands import large_commands, many_files, small_commands

TITLES = {
    "whole": "Whole commands",
    "small": "Whole commands on 1 MB",
    "files": "Many files",
    "series": "Statistics of a series of maps",
    "table": "Statistics of a table",
    "kernels": "Kernels, on data already on the GPU",
    "kmeans-gpu": "k-means iterations on the GPU",
    "kmeans-cpu": "k-means iterations on the CPU",
}


def why_skipped(part: str, selection: Selection) -> str:
    if part in ("kernels", "kmeans-gpu") and not selection.has_gpu:
        return "there is no GPU"
    if part == "kernels" and not BENCH_KERNELS.exists():
        return f"{BENCH_KERNELS} is not built"
    if part == "kmeans-gpu" and not importlib.util.find_spec("torch"):
        return "PyTorch is not installed"
    return ""


def rows_of(part: str, contest: Contest) -> Iterator[Comparison]:
    if part == "kmeans-gpu":
        from kmeans_gpu import gpu_iterations  # it needs PyTorch

        return gpu_iterations(contest.selection)
    if part in ("kernels", "kmeans-cpu"):
        return (kernel_rates if part == "kernels" else cpu_iterations)(contest.selection)
    commands = {"whole": large_commands, "small": small_commands, "files": many_files}
    return {**commands, "series": series_commands, "table": table_commands}[part](contest)


def run_part(part: str, contest: Contest) -> Iterator[Comparison]:
    """A failure ends this part, and not the next."""
    if reason := why_skipped(part, contest.selection):
        print(f"skipped: {reason}", flush=True)
        return
    try:
        yield from rows_of(part, contest)
    except Exception as error:
        yield Comparison(part, "", error=repr(error))


def peer_names(text: str) -> list[str]:
    names = list(PEER_MODULES) if text == "all" else text.split(",")
    if unknown := set(names) - set(PEER_MODULES):
        raise argparse.ArgumentTypeError(f"{', '.join(unknown)} is not among {', '.join(PEER_MODULES)}")
    return names


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(TITLES), help=f"any of {', '.join(TITLES)}")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows")
    parser.add_argument("--only", default="", help="a regular expression that a row's name must match")
    parser.add_argument("--peers", type=peer_names, help="only these, or all, and on every row that they can do")
    parser.add_argument("--skip-peers", type=peer_names, default=[], help=f"all, or any of {','.join(PEER_MODULES)}")
    parser.add_argument("--cap", type=float, help="the seconds that a peer's script gets; 8 to 30, by the row")
    parser.add_argument("--runs", type=int, default=5, help="the most times that a command runs")
    parser.add_argument("--folder", help="on the disk to measure, with 50 GB free")
    parser.add_argument("--keep", action="store_true", help="leave the inputs in the folder, for the next run")
    parser.add_argument("--json", type=Path, default=Path("compare.json"))
    parser.add_argument("--chart", type=Path, default=Path("compare.png"), help="PNG or SVG; needs Matplotlib")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(TITLES):
        parser.error(f"there is no part {', '.join(unknown)}")
    return options


@contextlib.contextmanager
def working_folder(options: argparse.Namespace) -> Iterator[Path]:
    if not options.keep:
        with tempfile.TemporaryDirectory(dir=options.folder) as name:
            yield Path(name).absolute()
        return
    folder = Path(options.folder or tempfile.gettempdir()).absolute() / f"shardrun-inputs-{options.scale:g}"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / OUTPUT).unlink(missing_ok=True)
    yield folder


def main() -> int:
    options, began = parse_options(), time.perf_counter()
    parts: dict[str, list[Comparison]] = {}
    with working_folder(options) as folder:
        selection = Selection(
            folder, options.scale, options.only, has_gpu(), options.peers, options.skip_peers, options.cap, options.runs
        )
        ceilings = Ceilings.measure(folder) if set(options.parts) - {"series", "table"} else None
        contest = Contest(selection, ceilings)
        if ceilings:
            print(ceilings)
        print(f"peers: {', '.join(filter(selection.has_peer, PEER_MODULES))}")
        print(f"not installed: {', '.join(peer for peer in PEER_MODULES if not is_installed(peer)) or 'none'}")
        for part in options.parts:
            print(f"\n{TITLES[part]} (at {time.perf_counter() - began:.0f} s)", flush=True)
            for row in run_part(part, contest):
                print(row, flush=True)
                parts.setdefault(part, []).append(row)
                # After every row, so that a run that is cut short leaves what it has.
                tables = {key: list(map(asdict, rows)) for key, rows in parts.items()}
                record = {"scale": options.scale, "ceilings": ceilings and asdict(ceilings), "parts": tables}
                options.json.write_text(json.dumps(record, indent=1))
    rows = [row for some in parts.values() for row in some]
    verdicts = [row.is_met for row in rows if row.is_met is not None]
    print(f"\n{sum(verdicts)} of {len(verdicts)} targets met, in {time.perf_counter() - began:.0f} s", flush=True)
    if not importlib.util.find_spec("matplotlib"):
        print("no chart: Matplotlib is not installed")
    elif parts:
        from chart import draw

        draw({TITLES[part]: some for part, some in parts.items()}, options.chart)
    return int(any(row.error for row in rows))


if __name__ == "__main__":
    raise SystemExit(main())
