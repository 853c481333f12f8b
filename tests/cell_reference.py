"""What reduce should return over any axes, with weights and in groups, from Python's exact fractions."""

import math
from fractions import Fraction

import numpy as np
import references
from references import Array


def _weighted(values: list[float], weights: list[float], name: str) -> float | None:
    special = [x * w for x, w in zip(values, weights, strict=True) if not math.isfinite(x)]
    pairs = [(Fraction(x), Fraction(w)) for x, w in zip(values, weights, strict=True) if math.isfinite(x)]
    if name == "sumsq":
        return sum(map(abs, special)) if special else float(sum(w * x * x for x, w in pairs))
    total = sum(special) if special else math.fsum(x * w for x, w in zip(values, weights, strict=True))
    if name == "sum":
        return total + 0.0
    if not values:
        return None
    if special:
        return total if name == "mean" else math.nan
    if not any(weights):
        return math.nan
    if name == "mean":
        return total / math.fsum(weights) + 0.0
    weight = sum(w for _, w in pairs)
    variance = float(sum(w * x * x for x, w in pairs) / weight - (sum(w * x for x, w in pairs) / weight) ** 2)
    return variance if name == "var" else math.sqrt(variance)


def _statistics(values: Array, weights: Array | None, positions: Array, stats: str) -> dict[str, Array]:
    plain = [name for name in stats.split(",") if weights is None or name not in ("sum", "sumsq", "mean", "var", "std")]
    found = references.reduce(values, ",".join(plain)) if plain else {}
    for name in stats.split(","):
        if name.startswith("arg") and not np.ma.is_masked(found[name]):
            found[name] = np.ma.masked_array(positions[found[name]])
        elif name not in found and weights is not None:
            present = ~np.ma.getmaskarray(values)
            result = _weighted(values[present].astype("f8").tolist(), weights[present].astype("f8").tolist(), name)
            found[name] = np.ma.masked_array(result or 0.0, result is None)
    return found


def reduce(
    data: Array, axes: tuple[int, ...], stats: str, weights: Array | None = None, key: Array | None = None
) -> tuple[dict[str, Array], list[int]]:
    """The statistics and the groups. Weights and keys have all the axes, and `axes` includes the key's."""

    def as_lines(array: Array) -> Array:
        mask = np.broadcast_to(np.ma.getmaskarray(array), data.shape)
        whole = np.ma.masked_array(np.broadcast_to(np.ma.getdata(array), data.shape), mask)
        lines = whole.transpose(*kept, *sorted(axes)).reshape(math.prod(shape), math.prod(data.shape[i] for i in axes))
        return lines if np.ma.isMaskedArray(array) else lines.data

    kept = [axis for axis in range(data.ndim) if axis not in axes]
    shape = tuple(data.shape[axis] for axis in kept)
    lines, line_weights = as_lines(data), None if weights is None else as_lines(weights)
    if np.ma.isMaskedArray(line_weights):
        lines = np.ma.masked_array(lines, np.ma.getmaskarray(lines) | np.ma.getmaskarray(line_weights))
    groups, members = [], [np.arange(lines.shape[1])]
    if key is not None:
        keys = as_lines(key)[0]
        groups = [int(group) for group in np.unique(np.ma.compressed(key))]
        members = [np.flatnonzero(np.ma.filled(keys == keys.dtype.type(group), False)) for group in groups]
        shape = (len(groups), *shape)
    cells = [
        _statistics(line[own], None if line_weights is None else line_weights[i][own], own, stats)
        for own in members
        for i, line in enumerate(lines)
    ]
    return {name: np.ma.stack([cell[name] for cell in cells]).reshape(shape) for name in stats.split(",")}, groups
