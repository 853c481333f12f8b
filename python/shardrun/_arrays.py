"""Shows a caller's arrays to the library where they lie, and gives results the same kind."""

import importlib
import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._core import Array, View

# Turns the result of a given name into an array of one framework.
Kind: TypeAlias = Callable[[str, Array], Any]

_DLPACK_CUDA = (2, 13)  # device memory and managed memory
_DEFAULT_STREAM = 1  # as DLPack numbers it. The library waits for this stream before it reads.


class WrongType(TypeError, ValueError):
    """Python calls this mistake a TypeError, and shardrun promises a ValueError for all bad input."""


def is_instance(value: object, module: str, name: str) -> bool:
    """A package that has not been imported cannot have made the value, so this imports none."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_masked(value: object) -> bool:
    return is_instance(value, "numpy.ma", "MaskedArray")


def is_array(value: object) -> bool:
    """Whether it is an array already. Anything else, such as a list, goes through `numpy.asarray`."""
    return hasattr(value, "__dlpack__") or is_instance(value, "xarray", "DataArray")


def view_of(values: Any) -> tuple[View, Kind]:
    """Returns the library's view of an array without names, and the kind of the results that it asks for."""
    if type(values) is np.ndarray:
        return numpy_view(values), as_numpy
    if is_masked(values):
        view = numpy_view(values.data)
        if values.mask is not np.ma.nomask:
            view.set_mask(numpy_view(np.asarray(values.mask)))
        return view, _as_masked
    if isinstance(values, np.ndarray) or not hasattr(values, "__dlpack__") or is_instance(values, "pyarrow", "Array"):
        return view_of(to_numpy(values))
    try:
        return _dlpack_view(values)
    except (AttributeError, BufferError, RuntimeError, TypeError) as cause:
        raise WrongType(f"this {type(values).__name__} cannot be read through DLPack: {cause}") from cause


def column_names(table: Any) -> list[str] | None:
    """Those of a DataFrame, if all are texts."""
    names = list(getattr(table, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def to_numpy(values: Any) -> NDArray[Any]:
    if hasattr(values, "nnz"):
        raise WrongType("sparse input is not supported; convert it to a dense array first")
    if isinstance(values, list | tuple) and "numpy.ma" in sys.modules and any(map(is_masked, values)):
        return np.ma.stack(values)
    array = np.asanyarray(values)  # a variable of netCDF4 gives a masked array
    if array.dtype.kind == "O" and array.ndim == 0:
        raise WrongType(f"expected an array or the text of an INPUT, not {type(values).__name__}")
    return array if is_masked(array) else np.asarray(array)


@cache
def _name_of(dtype: np.dtype[Any]) -> str:
    if dtype.kind in "OSUTMmc" or dtype.names or dtype.itemsize > 8:
        raise WrongType(f"an array must hold booleans, integers, or real numbers of up to 64 bits, not {dtype}")
    return dtype.name


def numpy_view(values: NDArray[Any]) -> View:
    dtype = values.dtype
    name = _name_of(dtype)
    return View.of_buffer(values if dtype.isnative else values.astype(name), name)


def _dlpack_view(values: Any) -> tuple[View, Kind]:
    is_on_gpu = values.__dlpack_device__()[0] in _DLPACK_CUDA
    device: Any = nullcontext()  # the caller's stream is the current one of the array's own device
    kind: Kind
    if is_instance(values, "torch", "Tensor"):
        torch = sys.modules["torch"]
        values, kind = values.detach().resolve_neg(), partial(_through_dlpack, torch)
        if is_on_gpu:
            device = torch.cuda.device(values.device)
    elif is_instance(values, "cupy", "ndarray"):
        kind, device = partial(_through_dlpack, sys.modules["cupy"]), values.device
    elif is_instance(values, "jax", "Array"):
        kind = _as_jax
    elif hasattr(values, "__array_namespace__"):
        kind = partial(_through_dlpack, values.__array_namespace__())
    else:
        kind = as_numpy
    with device:
        stream = {"stream": _DEFAULT_STREAM} if is_on_gpu else {}
        try:
            capsule = values.__dlpack__(**stream)
        except BufferError:  # a read-only array needs DLPack 1, which older producers do not know
            capsule = values.__dlpack__(**stream, max_version=(1, 0))
    return View.of_capsule(capsule), kind


def host_values(array: Array) -> NDArray[Any]:
    values = array.numpy()
    if values.dtype.char in "qQ":  # C's long long, whose scalars would not be instances of numpy.int64
        values = values.view(array.dtype)
    elif values.dtype.char == "H" and array.dtype == "bfloat16":
        try:
            import ml_dtypes
        except ImportError:
            raise WrongType("a bfloat16 result needs the package ml_dtypes; or choose another dtype") from None
        values = values.view(ml_dtypes.bfloat16)
    return values


def _is_fill(values: NDArray[Any], fill_bits: int | None) -> Any:
    return np.ma.nomask if fill_bits is None else values.view(f"u{values.itemsize}") == fill_bits


def as_numpy(name: str, array: Array) -> Any:
    """A missing float is NaN and a missing label is -1. Other integers have no such value, so they get a mask."""
    if (number := array.number()) is not None:
        return np.float64(number) if type(number) is float else np.int64(number)
    if array.gpu >= 0:
        return array.dlpack()  # NumPy cannot hold it, and the input's framework is unknown
    values = host_values(array)
    if values.dtype.kind in "iu" and array.fill_bits is not None and name != "labels":
        is_missing = _is_fill(values, array.fill_bits)
        if is_missing.any():
            values = np.ma.MaskedArray(values, is_missing)
    return values if values.ndim else values[()]


def _as_masked(name: str, array: Array) -> Any:
    values = host_values(array)
    masked: Any = np.ma.MaskedArray(values, _is_fill(values, array.fill_bits))
    return masked if values.ndim else masked[()]


def _through_dlpack(framework: Any, name: str, array: Array) -> Any:
    return framework.from_dlpack(array.dlpack())


def keeping_64_bits() -> Any:
    """By default JAX would round what it makes in this context to 32 bits."""
    jax = sys.modules.get("jax")
    if jax is None:
        return nullcontext()
    return (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True)


def _as_jax(name: str, array: Array) -> Any:
    with keeping_64_bits():
        return _through_dlpack(sys.modules["jax"].numpy, name, array)


def _unpickle_whole(pickled: bytes) -> Any:
    import pickle

    importlib.import_module("jax")
    with keeping_64_bits():
        return pickle.loads(pickled)


class _PickledWhole:
    """Is pickled in place of a JAX array, and comes back as that array."""

    def __init__(self, values: Any) -> None:
        self._values = values

    def __reduce__(self) -> tuple[Any, ...]:
        import pickle

        return _unpickle_whole, (pickle.dumps(self._values),)


def for_pickling(values: Any) -> Any:
    inner = values.data if is_instance(values, "xarray", "DataArray") else values
    return _PickledWhole(values) if is_instance(inner, "jax", "Array") else values
