"""Random inputs, each kind hard in its own way."""

from typing import Any

import numpy as np
from numpy.random import Generator
from references import ALL_STATS, Array

Shape = int | tuple[int, ...]

# One command for each way of computing a result; {0} and {1} are inputs of one shape.
OPERATIONS = {
    "reduce-all": f"reduce {{0}} --stats {ALL_STATS}",
    "reduce-0": f"reduce {{0}} --stats {ALL_STATS} --axis 0",
    "reduce-1": "reduce {0} --stats sum,var,argmax --axis 1",
    "scan-all": "scan {0}",
    "scan-0": "scan {0} --axis 0 --exclusive",
    "scan-1": "scan {0} --axis 1",
    "sos": "sos {0}",
    "add": "add {0} {1}",
    "kmeans": "kmeans {0} -k 5 --seed 3 --max-iter 3",
}


def wide_floats(rng: Generator, shape: Shape, dtype: Any = "f8", spread: int = 0) -> Array:
    """Full mantissas under binary exponents within +-spread, so that nearly every addition rounds."""
    spread = spread or {2: 8, 4: 30, 8: 60}[np.dtype(dtype).itemsize]
    return np.asarray(np.ldexp(rng.uniform(-1, 1, shape), rng.integers(-spread, spread, shape)), dtype)


def cancelling_floats(rng: Generator, count: int, dtype: Any = "f8") -> Array:
    """Pairs of opposites from the type's whole range, shuffled with a few small values that make up the sum."""
    large = wide_floats(rng, count // 2, dtype, spread=np.finfo(dtype).maxexp)
    return rng.permutation(np.concatenate([large, -large, wide_floats(rng, 5, dtype, spread=4)]))


def eighths(rng: Generator, shape: Shape, dtype: Any = "f4") -> Array:
    """Floats whose sums and squares are exact in float64 in any order, which makes plain NumPy a reference."""
    return (rng.integers(-8000, 8000, shape, "i2") / np.float32(8)).astype(dtype)


def numbers(rng: Generator, shape: Shape, dtype: Any) -> Array:
    """Values of any element type, small enough that the squares of 100,000 of them fit a 64-bit sum."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return wide_floats(rng, shape, dtype)
    low, high = (0, 1) if dtype.kind == "b" else (max(np.iinfo(dtype).min, -(2**23)), min(np.iinfo(dtype).max, 2**23))
    return np.asarray(rng.integers(low, high, shape, endpoint=True), dtype)


def blobs(rng: Generator, rows: int, columns: int, centers: int, dtype: Any = "f4") -> Array:
    """Clusters that overlap, so that many rows lie near a boundary."""
    positions = rng.uniform(-3, 3, (centers, columns))
    return (positions[rng.integers(centers, size=rows)] + rng.standard_normal((rows, columns))).astype(dtype)
