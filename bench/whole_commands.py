"""The parts of the comparison that time whole commands: on large files, on 1 MB, and on many files."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import verification
from comparison import Comparison, Timing
from contest import OUTPUT, Contest, Job, peer_command
from inputs import CHUNK, write_blobs, write_compressed, write_normal, write_parts, write_text
from peer_io import ITERATIONS, K
from program import PROGRAM, run_timed
from selection import Selection

FIXED_RUN = f"--init first --tol 0 --max-iter {ITERATIONS}"
FILES = 500


class Workload:
    """The five operations' jobs and input files, for a number of values. Files are written when first needed."""

    def __init__(self, folder: Path, values: int, points: int, suffix: str = "") -> None:
        self.folder = folder
        self.chunks = max(1, values // 4 // CHUNK)
        rows, half = values // 32, values // 2
        flat, gzip, table, left, right, blobs = (
            f"{name}{suffix}.h5" for name in ("flat", "gzip", "table", "left", "right", "blobs")
        )
        self.writers: dict[str, Callable[[Path], None]] = {
            blobs: lambda path: write_blobs(path, points, 64, K),
            flat: lambda path: write_normal(path, values),
            gzip: lambda path: write_compressed(path, self.chunks),
            table: lambda path: write_normal(path, rows, 32),
            left: lambda path: write_normal(path, half),
            right: lambda path: write_normal(path, half, seed=1),
        }

        def job(size: str, operation: str, *inputs: str, read: int, written: int = 0) -> Job:
            arguments = f"{operation} {' '.join(inputs)} {f'-o {OUTPUT}' if written else '--json'}"
            check = getattr(verification, f"check_{operation}")
            return Job(
                f"{operation}, {size}", arguments, inputs, check, read, written, gzip in inputs, ("pool", "numpy")
            )

        packed = self.chunks * CHUNK
        self.reduce = job(f"{values:,} values", "reduce", flat, read=4 * values)
        self.gzip = job(f"{packed:,} values, shuffle + gzip", "reduce", gzip, read=4 * packed)
        self.sos = job(f"{rows:,} x 32", "sos", table, read=128 * rows, written=8 * rows)
        self.scan = job(f"{values:,} values to float64", "scan", flat, read=4 * values, written=8 * values)
        self.add = job(f"2 x {half:,} values", "add", left, right, read=8 * half, written=4 * half)
        arguments = f"kmeans {blobs} -k {K} {FIXED_RUN} -o {OUTPUT}"
        self.kmeans = Job(f"kmeans, {points:,} x 64, k={K}", arguments, (blobs,), verification.KmeansCheck())

    def write(self, *jobs: Job) -> None:
        for name in (name for job in jobs for name in job.inputs):
            if name in self.writers and not (self.folder / name).exists():
                self.writers[name](self.folder / name)


def large_workload(selection: Selection) -> Workload:
    return Workload(selection.folder, selection.rows(1 << 30, 64), selection.rows(10_000_000, K))


def small_workload(selection: Selection) -> Workload:
    return Workload(selection.folder, 250_000, 250_000 // 64, "-1MB")


def times_tuned(factor: float) -> Callable[[Comparison], None]:
    return lambda comparison: comparison.require(factor, "tuned", "pool", "stream")


def times_peer(factor: float, peer: str) -> Callable[[Comparison], None]:
    return lambda comparison: comparison.require(factor, peer, peer)


def judge_add(comparison: Comparison) -> None:
    times_tuned(2)(comparison)
    comparison.target += ", or 90% of the disk's rate"
    comparison.is_met = (comparison.ceiling_share or 0) >= 0.9 or comparison.is_met


def judge_small(comparison: Comparison) -> None:
    comparison.target, comparison.is_met = "under 50 ms", (comparison.time or 0) < 0.05


@contextlib.contextmanager
def peers_warming_up(selection: Selection, jobs: list[Job], large: Workload) -> Iterator[None]:
    """Untimed runs bring the peers' libraries into the page cache, and have them compile their kernels."""
    small = small_workload(selection)
    runs = {(peer, job.operation) for job in jobs for peer in job.chosen_peers(selection)}
    processes = []
    for peer, operation in sorted(runs):
        workload = large if peer == "flashlib" else small  # its choice of kernel depends on the shape
        job = getattr(workload, operation)
        workload.write(job)
        command = peer_command(peer, operation, f"warm-{peer}-{operation}.h5", job.inputs)
        quiet = subprocess.DEVNULL
        if peer == "heat":  # it compiles nothing, and its k-means is slow at any size
            command = [sys.executable, "-c", "import heat"]
        processes.append(subprocess.Popen(command, cwd=selection.folder, stdin=quiet, stdout=quiet, stderr=quiet))
    try:
        yield
        for process in processes:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(30)
    finally:
        for process in processes:
            process.kill()
            process.wait()


def large_commands(contest: Contest) -> Iterator[Comparison]:
    selection = contest.selection
    work = large_workload(selection)
    on_gpu = replace(
        work.reduce, name=f"{work.reduce.name}, --device gpu", arguments=f"{work.reduce.arguments} --device gpu"
    )
    jobs = [
        replace(work.reduce, peers=("pool", "numpy", "cupy", "heat"), judge=times_tuned(3)),
        *([replace(on_gpu, peers=("numpy", "cupy"), judge=times_peer(3, "numpy"))] if selection.has_gpu else []),
        replace(work.gzip, judge=times_tuned(2.5)),
        replace(work.sos, judge=times_tuned(3)),
        replace(work.kmeans, peers=("flashlib", "sklearn", "heat"), judge=times_peer(8, "flashlib"), cap=8),
        replace(work.add, judge=judge_add),
        replace(work.scan, peers=("pool", "stream", "numpy", "cupy"), judge=times_tuned(2)),
    ]
    jobs = [job for job in jobs if selection.has_row(job.name)]
    with peers_warming_up(selection, jobs, work):
        work.write(*jobs)
    os.sync()
    yield from map(contest.run, jobs)


def small_commands(contest: Contest) -> Iterator[Comparison]:
    folder, work = contest.folder, small_workload(contest.selection)
    (table,), (blobs,) = work.sos.inputs, work.kmeans.inputs
    jobs = [replace(job, peers=("numpy",)) for job in (work.reduce, work.sos, work.scan, work.add)]
    work.write(*jobs, work.kmeans)
    run_timed([PROGRAM, "kmeans", blobs, "-k", "8", "-o", "model.h5", "--force"], folder)
    write_normal(folder / "numbers.h5", 4200, 32)
    write_text(folder / "table.csv", folder / "numbers.h5")
    (folder / "job.toml").write_text(f'[[step]]\nop = "sos"\ninput = ["{table}"]\noutput = "{OUTPUT}"\n')
    os.sync()
    job = partial(Job, "")
    jobs += [
        job(f"kmeans {blobs} -k 8 -o {OUTPUT}", (blobs,), verification.KmeansCheck()),
        job(f"predict {blobs} --model model.h5 -o {OUTPUT}", (blobs, "model.h5"), verification.check_predict),
        job("run job.toml", (table,), verification.check_sos),
        job(f"info {table}", (table,), verification.check_info),
        job(f"import table.csv -o {OUTPUT}", ("table.csv",), verification.check_import),
        job(f"generate normal --shape 250000 -o {OUTPUT}", (), verification.check_normal),
    ]
    for each in jobs:
        if contest.selection.has_row(name := f"{each.operation}, 1 MB"):
            yield contest.run(replace(each, name=name, read=0, judge=judge_small))


def many_files(contest: Contest) -> Iterator[Comparison]:
    work = large_workload(contest.selection)
    for job, parts in ((work.reduce, FILES), (work.gzip, min(FILES, work.chunks))):
        if not contest.selection.has_row(name := f"{job.name}, in {parts} files"):
            continue
        work.write(job)
        whole = contest.folder / job.inputs[0]
        write_parts(whole, parts)
        os.sync()
        one = contest.run(job)
        many = contest.run(replace(job, name=name, arguments=f"reduce {whole.stem}-part*.h5 --json", peers=()))
        many.peers = {"shardrun, one file": Timing(one.time, error=one.error)}
        many.peers.update({f"{peer}, one file": timing for peer, timing in one.peers.items()})
        yield many
