"""Checks the results of the statistics against NumPy: shardrun's to 12 digits, and a peer's loosely."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from inputs import in_parallel, read_rows
from numpy.typing import NDArray
from peer_io import BINS, FRACTIONS, LENGTHS
from statistics_inputs import EPOCH, Points, Series
from verification import Outcome, expect


def result(outcome: Outcome, name: str) -> NDArray[Any]:
    return np.asarray(read_rows(outcome.output, ..., name))


def expect_close(outcome: Outcome, name: str, got: NDArray[Any], wanted: Any, peer_error: float = 1e-4) -> None:
    error = peer_error if outcome.is_peer else 1e-12
    expect(got.shape == np.shape(wanted) and np.allclose(got, wanted, error, error), f"/{name} is {got}, not {wanted}")


class SeriesChecks:
    """Maps are checked in a sample of their cells, and the series at a few steps."""

    def __init__(self, series: Series) -> None:
        self.series = series
        self.sample = series.sample()

    def expect_maps(self, outcome: Outcome, name: str, wanted: NDArray[Any], peer_error: float = 1e-4) -> None:
        maps = result(outcome, name).reshape(-1, math.prod(self.series.shape[1:]))
        expect_close(outcome, name, maps[:, self.series.sampled_cells], np.atleast_2d(wanted), peer_error)

    def count(self, outcome: Outcome) -> None:
        expect(result(outcome, "count") == math.prod(self.series.shape), "the count")

    def time_mean(self, outcome: Outcome) -> None:
        self.expect_maps(outcome, "mean", self.sample.mean(0))

    def time_spread(self, outcome: Outcome) -> None:
        self.time_mean(outcome)
        self.expect_maps(outcome, "std", self.sample.std(0))

    def percentile(self, outcome: Outcome) -> None:
        # CDO estimates it from a histogram.
        self.expect_maps(outcome, "p95", np.quantile(self.sample, 0.95, axis=0), peer_error=1e-2)

    def monthly_means(self, outcome: Outcome) -> None:
        months = (np.datetime64(EPOCH) + np.arange(len(self.sample))).astype("M8[M]").astype(int) % 12
        self.expect_maps(outcome, "mean", np.array([self.sample[months == month].mean(0) for month in range(12)]))

    def area_mean(self, outcome: Outcome) -> None:
        series = self.series
        weights = np.cos(np.radians(series.latitudes))
        maps = [read_rows(series.folder / name, slice(-1, None), "tas")[0] for name in series.names]
        wanted = [np.average(values.mean(1, dtype="f8"), weights=weights) for values in maps]
        got = result(outcome, "mean").ravel()[series.steps_a_file - 1 :: series.steps_a_file]
        # CDO weights by the cells' areas, which on a coarse grid differ from the cosines.
        expect_close(outcome, "mean", got, wanted, peer_error=2e-2)


def column(folder: Path, name: str, rows: slice) -> NDArray[Any]:
    return read_rows(folder / f"{name}.h5", rows, name)


def _power_sums(folder: Path, rows: slice) -> list[list[float]]:
    columns = [column(folder, name, rows).astype("f8") for name in "xyz"]
    return [[values.sum(), np.square(values).sum()] for values in columns]


def _members(folder: Path, rows: slice, key: str, below: int) -> NDArray[np.float64]:
    keys = column(folder, key, rows)
    return np.array([keys[keys < below], column(folder, "x", rows)[keys < below]], "f8")


def _counts(folder: Path, rows: slice) -> NDArray[np.int64]:
    x, y, z = (column(folder, name, rows).astype("f8") for name in "xyz")
    return np.histogram(np.sqrt(x * x + y * y + z * z)[x > 0], BINS, LENGTHS)[0]


def _ranks(folder: Path, rows: slice, limits: list[float]) -> list[list[int]]:
    values = column(folder, "x", rows).astype("f8")
    return [[int(np.count_nonzero(values < limit)), int(np.count_nonzero(values <= limit))] for limit in limits]


class PointChecks:
    def __init__(self, points: Points) -> None:
        self.rows = points.rows
        self.tasks = [(points.folder, rows) for rows in points.slices]

    def column_spread(self, outcome: Outcome) -> None:
        mean, squares = np.sum(in_parallel(_power_sums, self.tasks), 0).T / self.rows
        expect_close(outcome, "mean", result(outcome, "mean"), mean)
        expect_close(outcome, "std", result(outcome, "std"), np.sqrt(squares - mean**2))

    def by_key(self, key: str, outcome: Outcome) -> None:
        """Checks the first groups."""
        below = int(result(outcome, key)[:5][-1]) + 1
        keys, values = np.hstack(in_parallel(_members, [(*task, key, below) for task in self.tasks]))
        groups = [values[keys == each] for each in np.unique(keys)]
        expect_close(outcome, "mean", result(outcome, "mean")[:5], [group.mean() for group in groups])
        expect_close(outcome, "std", result(outcome, "std")[:5], [group.std() for group in groups])

    def histogram(self, outcome: Outcome) -> None:
        misplaced = abs(result(outcome, "counts") - np.sum(in_parallel(_counts, self.tasks), 0)).sum()
        expect(misplaced <= (1e-4 * self.rows if outcome.is_peer else 0), f"the counts differ by {misplaced}")

    def quantiles(self, outcome: Outcome) -> None:
        """Each must lie between the two order statistics around its place."""
        limits = [float(result(outcome, name)) for name in FRACTIONS]
        ranks = np.sum(in_parallel(_ranks, [(*task, limits) for task in self.tasks]), 0)
        for (name, fraction), (below, up_to) in zip(FRACTIONS.items(), ranks, strict=True):
            place = fraction * (self.rows - 1)
            expect(below <= math.ceil(place) and up_to > math.floor(place), f"/{name} has {below} values below it")
