"""What each operation should return, from Python's exact integers, math.fsum and NumPy.

Missing input values are the masked entries of a masked array, and so are missing or undefined results.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]

DEFAULT_STATS = "sum,min,max,mean,count,missing"
ALL_STATS = f"{DEFAULT_STATS},sumsq,var,std,argmin,argmax"


def value_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type that stored values are read as: native byte order, bool as uint8, an enum as its base."""
    return np.dtype("u1" if dtype.kind == "b" else f"{dtype.kind}{dtype.itemsize}")


def sum_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(f"{value_type(dtype).kind}8")


def fill_value(dtype: np.dtype[Any]) -> Any:
    if dtype.kind == "f":
        return math.nan
    return np.iinfo(dtype).min if dtype.kind == "i" else np.iinfo(dtype).max


def as_table(data: Array) -> Array:
    return data.reshape(len(data) if data.ndim else 1, math.prod(data.shape[1:]))


def lanes(data: Array, axis: str) -> Array:
    """One row for each sequence of values that an operation along `axis` runs over."""
    table = as_table(data.astype(value_type(data.dtype)))
    return {"all": table.reshape(1, table.size), "0": table.T, "1": table, "1:": table}[axis]


def _from_lanes(values: Array, shape: tuple[int, ...], axis: str) -> Array:
    return (values.T if axis == "0" else values).reshape(shape)


def _masked(values: list[Any], dtype: npt.DTypeLike) -> Array:
    filled = np.array([0 if value is None else value for value in values], dtype)
    return np.ma.masked_array(filled, [value is None for value in values])


def _over_common_denominator(values: list[Any]) -> tuple[list[int], int]:
    ratios = [value.as_integer_ratio() for value in values]
    denominator = max((below for _, below in ratios), default=1)  # all are powers of two
    return [above * (denominator // below) for above, below in ratios], denominator


def _extreme(choose: Callable[..., Any], values: list[Any]) -> Any:
    """min or max, where NaN wins and -0 is below +0."""
    if any(map(math.isnan, values)):
        return math.nan
    return choose(values, key=lambda value: (value, math.copysign(1, value)))


def _position(extreme: Any, lane: list[Any]) -> int:
    # Unlike ==, repr matches NaN and tells the zeros apart.
    return list(map(repr, lane)).index(repr(extreme)) if extreme == 0 or math.isnan(extreme) else lane.index(extreme)


def _lane_statistics(lane: list[Any], is_float: bool, names: list[str]) -> list[Any]:
    values = [value for value in lane if value is not None]
    count = len(values)
    special = [value for value in values if not math.isfinite(value)]
    numerators, denominator = _over_common_denominator([] if special else values)
    total, squares = sum(numerators), sum(n * n for n in numerators)
    # Dividing two Python integers rounds once. Formulas are lazy because those not asked for may overflow.
    formulas: dict[str, Callable[[], Any]] = {
        "count": lambda: count,
        "missing": lambda: len(lane) - count,
        "sum": lambda: sum(special) if special else total / denominator if is_float else total,
        "sumsq": lambda: sum(map(abs, special)) if special else squares / denominator**2 if is_float else squares,
        "mean": lambda: float(formulas["sum"]()) / count,
        "var": lambda: math.nan if special else (count * squares - total**2) / (count * denominator) ** 2,
        "std": lambda: math.sqrt(formulas["var"]()),
        "min": lambda: _extreme(min, values),
        "max": lambda: _extreme(max, values),
        "argmin": lambda: _position(formulas["min"](), lane),
        "argmax": lambda: _position(formulas["max"](), lane),
    }
    return [formulas[name]() if count or name in ("count", "missing", "sum", "sumsq") else None for name in names]


def reduce(data: Array, stats: str = ALL_STATS, axis: str = "all") -> dict[str, Array]:
    names = stats.split(",")
    # Where values may be missing, a narrow integer type would have none to spare for the fill value.
    widened = np.ma.isMaskedArray(data) and data.dtype.kind != "f"
    types = {
        **dict.fromkeys(["sum", "sumsq"], sum_type(data.dtype)),
        **dict.fromkeys(["min", "max"], sum_type(data.dtype) if widened else value_type(data.dtype)),
        **dict.fromkeys(["mean", "var", "std"], np.dtype("f8")),
        **dict.fromkeys(["count", "missing", "argmin", "argmax"], np.dtype("i8")),
    }
    results = [_lane_statistics(lane, data.dtype.kind == "f", names) for lane in lanes(data, axis).tolist()]
    shape = {"all": (), "0": data.shape[1:] or (1,)}.get(axis, (len(results),))
    return {name: _masked([row[i] for row in results], types[name]).reshape(shape) for i, name in enumerate(names)}


def _running_sums(values: list[Any], is_float: bool) -> list[Any]:
    numerators, denominator = _over_common_denominator([value if math.isfinite(value) else 0 for value in values])
    specials = itertools.accumulate(0 if math.isfinite(value) else value for value in values)
    totals = itertools.accumulate(numerators)
    return [s or (total / denominator if is_float else total) for s, total in zip(specials, totals, strict=True)]


def scan(data: Array, op: str = "sum", axis: str = "all", exclusive: bool = False) -> Array:
    dtype = sum_type(data.dtype)
    is_float = dtype.kind == "f"
    lowest, highest = (-math.inf, math.inf) if is_float else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    identity = {"sum": 0, "min": highest, "max": lowest}[op]
    choose = min if op == "min" else max
    table, results = lanes(data, axis), []
    for lane in table.tolist():
        values = [identity if value is None else value for value in lane]
        if exclusive:
            values = [identity, *values][:-1]
        if op == "sum":
            results += _running_sums(values, is_float)
        else:
            results += itertools.accumulate(values, lambda a, b: _extreme(choose, [a, b]))
    scanned = _from_lanes(np.array(results, dtype).reshape(table.shape), data.shape, axis)
    return np.ma.masked_array(scanned, np.ma.getmaskarray(data))


def scan_error_bound(data: Array, axis: str = "all", exclusive: bool = False) -> Array:
    """1e-13 of the running sum of magnitudes, scaled before it is summed so that it cannot overflow."""
    shares = 1e-13 * np.abs(lanes(np.where(np.isfinite(data), np.ma.filled(data, 0), 0).astype("f8"), axis))
    if exclusive:
        shares = np.pad(shares, [(0, 0), (1, 0)])[:, :-1]
    return _from_lanes(shares.cumsum(axis=1), data.shape, axis)


def sos(data: Array) -> Array:
    incomplete = as_table(np.ma.getmaskarray(data)).any(axis=1)
    return np.ma.masked_array(reduce(data, "sumsq", "1")["sumsq"], incomplete)


def add(left: Array, right: Array) -> Array:
    dtype = np.result_type(value_type(left.dtype), value_type(right.dtype))
    with np.errstate(invalid="ignore"):  # opposite infinities
        total = np.ma.filled(left, 0).astype(dtype) + np.ma.filled(right, 0).astype(dtype)
    return np.ma.masked_array(total, np.ma.getmaskarray(left) | np.ma.getmaskarray(right))
