"""A function for each operation."""

import inspect
import os
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from . import _core
from ._arrays import as_numpy
from ._call import call
from ._options import declare_keywords, documentation_of, options_of
from ._result import Result
from ._sessions import in_session

__version__: str = _core.version

Function = TypeVar("Function", bound=Callable[..., Any])

_COMMON = """\
An input is an array, or a path or the text of an INPUT. Results have the first input's kind and lie on its device.
With ``output``, they go to that file instead, and the Result holds only the report.

Parameters
----------
comm : mpi4py.MPI.Intracomm, optional
    Runs the call on all these ranks. Each rank's array is its shard of the rows.
progress : bool or callable, optional
    True shows a line on standard error. A function is called with that text and the fraction that is done, or None.
"""


def _operation(function: Function) -> Function:
    """Gives a function the library's list of options, for `help` and for completion."""
    name = function.__name__.rstrip("_")
    function.__module__ = "shardrun"
    if name not in _core.operation_names():
        return function
    function.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\n{_COMMON}\n{documentation_of(name)}"
    declare_keywords(function, [*options_of(name), "comm", "progress"])
    return function


def _only_array(operation: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    result = call(operation, inputs, options)
    return result[operation] if result else result


@cache
def _default_stats() -> str:
    return next(each.fallback for each in _core.options_of("reduce") if each.name == "stats")


def run(operation: str, /, *inputs: Any, **options: Any) -> Result:
    """Runs an operation by its name, and returns all of its arrays."""
    return call(operation, inputs, options)


def load(path: str | os.PathLike[str]) -> Result:
    """Reads an output file into NumPy arrays."""
    return Result(in_session(None, -1, _core.Session.load, path), as_numpy)


@_operation
def reduce(*inputs: Any, **options: Any) -> Result:
    """Returns exact sums, quantiles and other statistics, each under its name.

    >>> reduce(x, stats=["mean", "p99"], axis=0)["mean"]  # doctest: +SKIP
    """
    result = call("reduce", inputs, options)
    if len(result) > 1:
        stats = _default_stats() if options.get("stats") is None else options["stats"]
        # In the order that was asked for, so that the values can be unpacked.
        for name in filter(result.__contains__, stats.split(",") if isinstance(stats, str) else stats):
            result[name] = result.pop(name)
    return result


@_operation
def histogram(*inputs: Any, **options: Any) -> Result:
    """Returns ``counts`` and ``edges``, as `numpy.histogram` gives them for the values as float64."""
    return call("histogram", inputs, options)


@_operation
def scan(*inputs: Any, **options: Any) -> Any:
    """Returns the array of running sums, minima or maxima."""
    return _only_array("scan", inputs, options)


@_operation
def sos(*inputs: Any, **options: Any) -> Any:
    """Returns the array of each row's sum of squares."""
    return _only_array("sos", inputs, options)


@_operation
def add(x: Any, y: Any, /, **options: Any) -> Any:
    """Returns the sum of two arrays, element by element. Integers never wrap around."""
    return _only_array("add", (x, y), options)


@_operation
def map(*inputs: Any, **options: Any) -> Any:
    """Returns the array of an expression's values. The first input is called ``x``, and ``let`` names others.

    If the input has a coordinate ``x``, that name means the coordinate, and the input is ``x1``.

    >>> map(u, expr="hypot(x, v)", let={"v": v})  # doctest: +SKIP
    """
    return _only_array("map", inputs, options)


@_operation
def kmeans(*inputs: Any, **options: Any) -> Result:
    """Clusters the rows, and returns ``centroids``, ``labels`` and ``sizes``. `KMeans` does this as an estimator."""
    return call("kmeans", inputs, options)


@_operation
def predict(*inputs: Any, model: Any, **options: Any) -> Result:
    """Returns the ``labels`` and ``distances`` of each row's nearest centroid.

    The model is the path of an output of kmeans, a Result of `kmeans`, a fitted `KMeans` or an array of centroids.
    """
    return call("predict", inputs, {**options, "model": model})


@_operation
def generate(distribution: str, /, **options: Any) -> Result:
    """Returns random ``data`` from the distribution "uniform", "normal", "integers" or "blobs"."""
    return call("generate", (distribution,), options)


@_operation
def import_(file: str | os.PathLike[str], /, **options: Any) -> Result:
    """Reads a table of text, a .npy file or Rodinia's binary format, and returns it as ``data``."""
    return call("import", (file,), options)
