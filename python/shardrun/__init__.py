"""Exact statistics, scans and k-means, on files or on arrays in host or GPU memory.

>>> import shardrun
>>> shardrun.reduce([1e16, 1.0, -1e16])["sum"]
np.float64(1.0)

An input is an array, or the text of an INPUT such as ``"tas*.nc:/tas"``. Keywords are the options of the commands,
and results have the same bits as theirs.
"""

# Each name is imported when it is first used. The `shardrun` command passes through this file and needs none of them,
# and only KMeans has any use for scikit-learn. Even the module `typing` would slow the command down.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._core import Error
    from ._kmeans import KMeans
    from ._operations import (
        __version__,
        add,
        generate,
        histogram,
        import_,
        kmeans,
        load,
        map,
        predict,
        reduce,
        run,
        scan,
        sos,
    )
    from ._result import Result
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'shardrun' has no attribute {name!r}")
        from importlib import import_module

        home = {"Error": "._core", "KMeans": "._kmeans", "Result": "._result"}.get(name, "._operations")
        return globals().setdefault(name, getattr(import_module(home, __name__), name))

    def __dir__():
        return __all__


__all__ = [
    "Error",
    "KMeans",
    "Result",
    "__version__",
    "add",
    "generate",
    "histogram",
    "import_",
    "kmeans",
    "load",
    "map",
    "predict",
    "reduce",
    "run",
    "scan",
    "sos",
]
