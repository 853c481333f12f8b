"""Times one command of shardrun's, then the peers' scripts on the same files, and checks every result."""

import json
import os
import statistics
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ceilings import Ceilings
from comparison import Comparison, Timing
from program import PROGRAM, Failed, OverTime, run_timed
from selection import Selection
from verification import Outcome

OUTPUT = "out.h5"
ONE_PASS = ("reduce", "sos", "scan", "add")
SERIES_TASKS = ("time-mean", "area-mean", "monthly-means", "percentile")
PEER_OPERATIONS = {
    "pool": ONE_PASS,
    "stream": ("scan",),
    "numpy": ONE_PASS,
    "cupy": ONE_PASS,
    "flashlib": ("kmeans",),
    "sklearn": ("kmeans",),
    "heat": (*ONE_PASS, "kmeans"),
    "series_pool": SERIES_TASKS,
    "xarray": SERIES_TASKS,
    "cdo": SERIES_TASKS,
    "duckdb": ("columns", "few", "many", "histogram", "quantiles"),
}
# A command is run again until it has had this long, or all its runs.
REPEAT_SECONDS = 1.0


@dataclass(frozen=True)
class Job:
    name: str
    arguments: str
    inputs: tuple[str, ...]
    check: Callable[[Outcome], None]
    read: int = 0  # bytes after decoding, for the ceiling
    written: int = 0
    is_compressed: bool = False
    peers: tuple[str, ...] = ()  # unless the user names others
    judge: Callable[[Comparison], None] = lambda _: None
    cap: float = 12  # seconds for a peer
    task: str = ""  # what the peers call it, unless that is the command's name
    peer_inputs: tuple[str, ...] = ()  # unless they read the same files
    launcher: tuple[str, ...] = ()

    @property
    def operation(self) -> str:
        return self.task or self.arguments.split()[0]

    def chosen_peers(self, selection: Selection) -> list[str]:
        able = [name for name, operations in PEER_OPERATIONS.items() if self.operation in operations]
        wanted = able if selection.named_peers and self.peers else self.peers
        return [name for name in wanted if selection.has_peer(name)]


def peer_command(peer: str, operation: str, output: str, inputs: Sequence[str]) -> list[str | Path]:
    return [sys.executable, Path(__file__).absolute().with_name(f"peer_{peer}.py"), operation, output, *inputs]


class Contest:
    def __init__(self, selection: Selection, ceilings: Ceilings | None) -> None:
        self.selection = selection
        self.folder = selection.folder
        self.ceilings = ceilings
        self.peer_timings: dict[tuple[str, str, tuple[str, ...]], Timing] = {}

    def run(self, job: Job) -> Comparison:
        for name in job.inputs:
            self._bring_into_cache(self.folder / name)
        comparison = Comparison(job.name, "s")
        try:
            command: list[str | Path] = [*job.launcher, PROGRAM, *job.arguments.split()]
            comparison.time, printed = self._median_seconds(job, command, 600, is_peer=False)
        except Failed as failure:
            comparison.error = str(failure)
            return comparison
        if "--json" in command:
            report = json.loads(printed)
            comparison.peak_bytes = max(report["by_rank"]["peak_resident_bytes"])
            comparison.combined_bytes = report["collectives"]["payload"]["bytes"] if job.launcher else 0
        if job.read and self.ceilings:
            least = self.ceilings.seconds(job.read, job.written, job.is_compressed)
            comparison.ceiling_share = least / comparison.time
        comparison.peers = {peer: self._time_peer(job, peer) for peer in job.chosen_peers(self.selection)}
        job.judge(comparison)
        return comparison

    @staticmethod
    def _bring_into_cache(path: Path) -> None:
        """A file that was written past the page cache is not in it."""
        with open(path, "rb") as file, open(os.devnull, "wb") as nowhere:
            while os.sendfile(nowhere.fileno(), file.fileno(), None, 1 << 30):
                pass

    def _time_peer(self, job: Job, peer: str) -> Timing:
        inputs = job.peer_inputs or job.inputs
        key = peer, job.operation, inputs
        if key not in self.peer_timings:
            for name in job.peer_inputs:
                self._bring_into_cache(self.folder / name)
            cap = self.selection.cap or job.cap
            command = peer_command(peer, job.operation, OUTPUT, inputs)
            try:
                self.peer_timings[key] = Timing(self._median_seconds(job, command, cap, is_peer=True)[0])
            except OverTime:
                self.peer_timings[key] = Timing(cap, is_capped=True)
            except (Failed, OSError, LookupError, ValueError) as failure:
                self.peer_timings[key] = Timing(None, error=str(failure))
        return self.peer_timings[key]

    def _median_seconds(self, job: Job, command: Sequence[str | Path], cap: float, is_peer: bool) -> tuple[float, str]:
        """And what the last run printed."""
        times: list[float] = []
        while len(times) < self.selection.runs and sum(times) < REPEAT_SECONDS:
            try:
                seconds, printed = run_timed(command, self.folder, cap)
                if not times:
                    job.check(
                        Outcome([self.folder / name for name in job.inputs], self.folder / OUTPUT, printed, is_peer)
                    )
            finally:
                (self.folder / OUTPUT).unlink(missing_ok=True)
                os.sync()
            times.append(json.loads(printed)["query_seconds"] if "query_seconds" in printed else seconds)
        return statistics.median_low(times), printed
