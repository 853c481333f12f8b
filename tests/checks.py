"""Runs one operation and compares all that it returns with the reference.

`data` holds the values that the program should see. It is stored as it is, unless `source` names an INPUT.
"""

from typing import Any

import numpy as np
import references
from references import ALL_STATS, Array
from runner import Output, Runner


def assert_equal(actual: Array, expected: Any, what: str = "", tolerance: Any = None) -> None:
    """The same type, shape and values. NaN equals NaN, and -0 differs from +0 unless there is a tolerance."""
    expected = np.asarray(expected)
    found, wanted = (actual.dtype, actual.shape), (expected.dtype, expected.shape)
    assert found == wanted, f"{what} is {found}, not {wanted}"
    same = actual == expected
    if actual.dtype.kind == "f":
        if tolerance is None:
            same &= np.signbit(actual) == np.signbit(expected)
        else:
            with np.errstate(invalid="ignore", over="ignore"):
                same |= np.isfinite(expected) & (np.abs(actual - expected) <= tolerance)
        same |= np.isnan(actual) & np.isnan(expected)
    if not same.all():
        at = tuple(map(int, np.unravel_index(same.argmin(), same.shape)))
        raise AssertionError(f"{what}{list(at)} is {actual[at]!r}, not {expected[at]!r}; {(~same).sum()} values differ")


def assert_data_set(output: Output, name: str, expected: Array, tolerance: Any = None) -> None:
    """Masked entries of `expected` must hold the type's fill value, and the data set must declare it."""
    fill = references.fill_value(expected.dtype)
    assert_equal(output[name], np.ma.filled(expected, fill), f"/{name}", tolerance)
    if np.ma.is_masked(expected):
        assert name in output.fill_values, f"/{name} declares no _FillValue"
        assert_equal(np.ravel(output.fill_values[name]), np.array([fill], expected.dtype), f"_FillValue of /{name}")


def assert_same_bits(actual: Output, expected: Output) -> None:
    assert actual.data.keys() == expected.data.keys(), f"{list(actual.data)} are not {list(expected.data)}"
    for name in expected.data:
        assert_equal(actual[name], expected[name], f"/{name}")
        assert actual[name].tobytes() == expected[name].tobytes(), f"/{name} holds different NaNs"
    assert repr(actual.result) == repr(expected.result), "the JSON results differ"


def _assert_printed(printed: Any, expected: Array, written: Array, name: str) -> None:
    entries = np.array(printed, object)
    undefined = np.array([entry is None for entry in entries.flat], bool).reshape(entries.shape)
    assert_equal(undefined, np.ma.getmaskarray(expected), f"null in JSON {name}")
    entries[undefined] = references.fill_value(written.dtype)
    assert_equal(entries.astype(written.dtype), written, f"JSON {name}")


def check_reduce(
    shardrun: Runner,
    data: Array,
    stats: str = ALL_STATS,
    axis: str = "all",
    *,
    source: str = "",
    options: str = "",
    ranks: int = 1,
    dimensions: tuple[str, ...] = (),
) -> Output:
    command = f"reduce {source or shardrun.store(data)} --stats {stats} --axis {axis} {options}"
    output = shardrun.run(command, ranks=ranks)
    assert set(output.data) == {*stats.split(","), *dimensions}, f"the output holds {list(output.data)}"
    for name, expected in references.reduce(data, stats, axis).items():
        # 1e-15 is promised; the rest allows for the reference's own rounding.
        tolerance = 1.2e-15 * np.ma.filled(expected, 0) if name in ("var", "std") else None
        assert_data_set(output, name, expected, tolerance)
        if expected.size <= 65_536:
            _assert_printed(output.result[name], expected, output[name], name)
    return output


def check_scan(
    shardrun: Runner,
    data: Array,
    op: str = "sum",
    axis: str = "all",
    *,
    exclusive: bool = False,
    source: str = "",
    options: str = "",
    ranks: int = 1,
) -> Output:
    command = f"scan {source or shardrun.store(data)} --op {op} --axis {axis} {options}"
    output = shardrun.run(command + " --exclusive" * exclusive, ranks=ranks)
    tolerance = references.scan_error_bound(data, axis, exclusive) if op == "sum" else None
    assert_data_set(output, "scan", references.scan(data, op, axis, exclusive), tolerance)
    return output


def check_sos(shardrun: Runner, data: Array, *, source: str = "", options: str = "", ranks: int = 1) -> Output:
    output = shardrun.run(f"sos {source or shardrun.store(data)} {options}", ranks=ranks)
    expected = references.sos(data)
    assert_data_set(output, "sos", expected, 1e-13 * np.ma.filled(expected, 0))
    return output


def check_add(
    shardrun: Runner, left: Array, right: Array, *, sources: str = "", options: str = "", ranks: int = 1
) -> Output:
    sources = sources or f"{shardrun.store(left)} {shardrun.store(right)}"
    output = shardrun.run(f"add {sources} {options}", ranks=ranks)
    assert_data_set(output, "add", references.add(left, right))
    return output
