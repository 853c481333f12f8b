"""The parts of the comparison that time statistics: along the axes of a series of maps, and in groups of a table."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from comparison import Comparison
from contest import OUTPUT, Contest, Job
from inputs import write_normal
from peer_io import BINS, FRACTIONS, LENGTHS
from program import PROGRAM, run_timed
from statistics_checks import PointChecks, SeriesChecks
from statistics_inputs import KEYS, Points, Series
from verification import Outcome
from whole_commands import times_peer


def mpirun(ranks: int) -> tuple[str, ...]:
    return "mpirun", "--oversubscribe", "-np", str(ranks)


class Rows:
    """Runs each job once, whether the user chose its row or a target refers to its time."""

    def __init__(self, contest: Contest) -> None:
        self.contest = contest
        self.times: dict[str, float | None] = {}

    def chosen(self, jobs: list[Job]) -> Iterator[Comparison]:
        os.sync()
        for job in jobs:
            if self.contest.selection.has_row(job.name):
                row = self.contest.run(job)
                self.times[job.name] = row.time
                yield row

    def time_of(self, job: Job) -> float | None:
        if job.name not in self.times:
            self.times[job.name] = self.contest.run(replace(job, peers=(), judge=lambda _: None)).time
        return self.times[job.name]

    def start_of_mpi(self, ranks: int) -> float:
        folder = self.contest.folder
        write_normal(folder / "one.h5", 1)
        return min(run_timed([*mpirun(ranks), PROGRAM, "reduce", "one.h5"], folder)[0] for _ in range(2))

    def at_most(self, factor: float, other: Job, ranks: int = 0) -> Callable[[Comparison], None]:
        def judge(row: Comparison) -> None:
            base, start = self.time_of(other), self.start_of_mpi(ranks) if ranks else 0
            row.target = f"{factor:g}x the time of the {other.name}" + (
                f", plus {start:.2f} s for MPI" if ranks else ""
            )
            if base and row.time:
                row.target += f" (is {(row.time - start) / base:.2f}x)"
                row.is_met = row.time - start <= factor * base

        return judge


def judge_footprint(scale: float, row: Comparison) -> None:
    combined, peak = 170e6 * scale, 240e6
    row.target = f"{combined / 1e6:.3g} MB combined, {peak / 1e6:.3g} MB a rank"
    row.is_met = row.combined_bytes <= combined and row.peak_bytes <= peak


def series_commands(contest: Contest) -> Iterator[Comparison]:
    series, rows = Series(contest.folder, contest.selection.scale), Rows(contest)
    checks = SeriesChecks(series)

    def job(name: str, options: str, check: Callable[[Outcome], None], task: str = "") -> Job:
        peers = ("series_pool", "xarray", "cdo") if task else ()
        return Job(
            name,
            f"reduce series*.nc:/tas {options} -o {OUTPUT} --json",
            series.names,
            check,
            peers=peers,
            cap=20,
            task=task,
        )

    def on_ranks(base: Job, ranks: int, judge: Callable[[Comparison], None]) -> Job:
        return replace(base, name=f"{base.name} on {ranks} ranks", launcher=mpirun(ranks), peers=(), judge=judge)

    count = job("count", "--stats count", checks.count)
    mean = job("time mean", "--axis time --stats mean", checks.time_mean, "time-mean")
    spread = job("time mean and std", "--axis time --stats mean,std", checks.time_spread)
    area = job("area mean", "--axis lat,lon --weights cos(radians(lat)) --stats mean", checks.area_mean, "area-mean")
    monthly = job("monthly means", "--by time.month --stats mean", checks.monthly_means, "monthly-means")
    percentile = job("95th percentile", "--axis time --stats p95", checks.percentile, "percentile")
    confined = job("95th percentile in 1 GiB", "--axis time --stats p95 --memory 1GiB", checks.percentile)
    return rows.chosen(
        [
            count,
            replace(mean, judge=times_peer(2.3, "series_pool")),
            *(on_ranks(mean, ranks, rows.at_most(1.2, mean, ranks)) for ranks in (4, 16)),
            on_ranks(spread, 4, partial(judge_footprint, series.scale)),
            replace(area, judge=times_peer(2.2, "series_pool")),
            replace(monthly, judge=rows.at_most(1.3, count)),
            replace(percentile, judge=times_peer(2, "series_pool")),
            replace(confined, judge=rows.at_most(4, percentile)),
        ]
    )


def table_commands(contest: Contest) -> Iterator[Comparison]:
    points = Points(contest.folder, contest.selection.scale)
    has_duckdb = contest.selection.has_peer("duckdb")
    points.write(with_parquet=has_duckdb)
    checks = PointChecks(points)

    def job(name: str, words: str, check: Callable[[Outcome], None], task: str, factor: float) -> Job:
        inputs = tuple(word.split(":")[0].split("=")[-1] for word in words.split() if ".h5:" in word)
        return Job(
            name,
            f"{words} -o {OUTPUT} --json",
            inputs,
            check,
            peers=("duckdb",),
            judge=times_peer(factor, "duckdb"),
            cap=30,
            task=task,
            peer_inputs=points.parquet_names,
        )

    spread = "--stats mean,std"
    length = "--let y=y.h5:/y --let z=z.h5:/z --expr sqrt(x*x+y*y+z*z) --where x>0"
    bins = f"--bins {BINS} --range {LENGTHS[0]}:{LENGTHS[1]}"
    # The first row must keep its lead, which is larger than the others must have.
    jobs = [
        job("columns' mean and std", f"reduce xyz.h5:/xyz --axis 0 {spread}", checks.column_spread, "columns", 5.5),
        job(
            "columns' mean and std, side by side",
            f"reduce x.h5:/x y.h5:/y z.h5:/z --axis 0 {spread}",
            checks.column_spread,
            "columns",
            1,
        ),
        *(
            job(
                f"mean and std by {count:,} keys",
                f"reduce x.h5:/x --by {key}.h5:/{key} {spread}",
                partial(checks.by_key, key),
                key,
                2,
            )
            for key, count in KEYS.items()
        ),
        job("histogram of lengths", f"histogram x.h5:/x {length} {bins}", checks.histogram, "histogram", 2),
        job("three quantiles", f"reduce x.h5:/x --stats {','.join(FRACTIONS)}", checks.quantiles, "quantiles", 20),
    ]
    return Rows(contest).chosen(jobs)
