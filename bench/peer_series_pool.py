"""The tuned script for a series of maps: h5py and NumPy on a process a core, a time step at a time."""

import mmap
import multiprocessing
import os
import sys
from collections.abc import Iterator
from functools import cache
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import h5py
import numpy as np
from numpy.typing import NDArray
from peer_io import save

task, output, *inputs = sys.argv[1:]
with h5py.File(inputs[0]) as first:
    steps_a_file, *grid = first["tas"].shape
    weights = np.cos(np.radians(first["lat"][...]))
    epoch = np.datetime64(first["time"].attrs["units"].decode().split()[-1])
steps = np.arange(steps_a_file * len(inputs))
months = (epoch + steps).astype("M8[M]").astype(int) % 12
cores = len(os.sched_getaffinity(0))
if task == "percentile":
    whole = np.ndarray((len(steps), *grid), "f4", mmap.mmap(-1, 4 * len(steps) * grid[0] * grid[1]))


@cache
def opened(number: int) -> h5py.Dataset:
    return h5py.File(inputs[number])["tas"]


def maps(share: NDArray[Any]) -> Iterator[NDArray[Any]]:
    return (opened(step // steps_a_file)[step % steps_a_file] for step in share.tolist())


def total(share: NDArray[Any]) -> NDArray[Any]:
    sums = np.zeros(grid)
    for values in maps(share):
        sums += values
    return sums


def area_means(share: NDArray[Any]) -> list[float]:
    return [float(values.mean(1, dtype="f8") @ weights / weights.sum()) for values in maps(share)]


def load(share: NDArray[Any]) -> None:
    for step, values in zip(share, maps(share), strict=True):
        whole[step] = values


def percentiles(row: int) -> NDArray[Any]:
    return np.asarray(np.percentile(whole[:, row].T.copy(), 95, axis=1, overwrite_input=True))


with multiprocessing.get_context("fork").Pool(cores) as pool:
    shares = np.array_split(steps, cores)
    if task == "time-mean":
        save(output, mean=np.sum(pool.map(total, shares), 0) / len(steps))
    elif task == "area-mean":
        save(output, mean=np.concatenate(pool.map(area_means, shares)))
    elif task == "monthly-means":
        sums = pool.map(total, [steps[months == month] for month in range(12)])
        save(output, mean=np.array(sums) / np.bincount(months)[:, None, None])
    else:
        pool.map(load, shares)
        save(output, p95=np.array(pool.map(percentiles, range(grid[0]))))
