"""The rows that an estimator is given, and the options by which it reads them."""

import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._arrays import column_names, is_array, to_numpy
from ._options import TEXT_TYPES, text_of
from ._result import Result


class _Table:
    """The values of a DataFrame that has been checked, with the names of its columns."""

    def __init__(self, values: Any, columns: list[str]) -> None:
        self.values, self.columns, self.shape = values, columns, values.shape

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return self.values


def rows_of(X: Any) -> Any:
    """Refuses what scikit-learn's estimators refuse, in the words that its users and its checks know."""
    if isinstance(X, TEXT_TYPES):
        return X
    names = None if type(X) is np.ndarray else column_names(X)
    if not is_array(X):
        X = to_numpy(X)
    if isinstance(X, np.ndarray) and X.dtype.kind in "Oc":
        if X.dtype.kind == "c":
            raise ValueError("Complex data not supported")
        X = X.astype(np.float64)
    shape = tuple(getattr(X, "shape", (1, 1)))
    if len(shape) < 2:
        raise ValueError(f"Expected 2D array, got {len(shape)}D array instead. Reshape your data to rows by features.")
    if 0 in shape[1:]:
        raise ValueError(f"Found array with 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    return _Table(X, names) if names else X


def reading_options(result: Result) -> dict[str, Any]:
    """The options by which a stored fit made its table, which a prediction must apply too."""
    stored = json.loads(result.attributes.get("options", "{}"))
    options = {name: stored[name] for name in ("expr", "where", "columns", "missing") if name in stored}
    options |= {name: True for name in ("transpose", "raw") if stored.get(name) == "true"}
    if stored.get("axis", "1:") != "1:":
        options["axis"] = stored["axis"]
    if stored.get("nan") == "skip":
        options["nan"] = "skip"
    # Arrays are not stored. Without them, an expression that names one is refused.
    if "let" in stored and "=<let." not in stored["let"]:
        options["let"] = stored["let"]
    return options


def names_an_axis(axis: Any) -> bool:
    return axis is not None and not re.fullmatch(r"all|[-\d:, ]*", text_of("axis", "list", axis))


def gives_arrays(name: str, value: Any) -> bool:
    operands = value.values() if isinstance(value, Mapping) else [value]
    return name in ("let", "where") and not all(each is None or isinstance(each, TEXT_TYPES) for each in operands)
