"""The arrays that an operation gives, with what describes them."""

import json
import os
from functools import cached_property
from typing import Any

import numpy as np

from . import _core
from ._arrays import Kind, WrongType, for_pickling, is_array, is_masked, to_numpy, view_of
from ._labelled import MADE_UP_PREFIX, Description, is_labelled, require_same_auxiliaries, to_labelled
from ._options import TEXT_TYPES
from ._sessions import in_session, on_all_ranks

# The arrays of kmeans that describe the rows, and not the model.
OF_ROWS = {"labels", "distances"}


def bare(values: Any) -> Any:
    """Without xarray's labels and NumPy's mask."""
    return values.data if is_labelled(values) or is_masked(values) else values


def _as_it_is_now(name: str, values: Any, made: Description) -> Description:
    """Corrects the description of an array that the caller may have changed since it was made."""
    now = made
    if is_labelled(values) and values.size:
        own = Description.of_labelled(values)
        dimensions = ["" if each.startswith(MADE_UP_PREFIX) else each for each in own.dimensions]
        now = made._replace(dimensions=dimensions, units=own.units, coordinates=own.coordinates)
    elif (values.ndim, *values.shape[1:]) != (len(made.shape), *made.shape[1:]):
        now = made._replace(dimensions=[], coordinates=[])
    if not made.shape or made.shape[0] == made.all_rows:
        return now._replace(all_rows=(*values.shape, 1)[0])
    if any(each in made.dimensions[:1] for each in now.dimensions[1:] if each):
        raise ValueError(f"each rank has some rows of {name}, so {made.dimensions[0]} must stay its first dimension")
    return now


def _filled(name: str, values: Any, fill_bits: int | None) -> tuple[Any, int | None]:
    """Returns a masked array's values with the fill value under the mask, and the bits of that value."""
    dtype, unsigned = values.dtype, f"u{values.itemsize}"
    if fill_bits is not None:
        return values.filled(np.array(fill_bits, unsigned).view(dtype)), fill_bits
    if dtype.kind in "iu":
        fill = np.array(np.iinfo(dtype).min or np.iinfo(dtype).max, dtype)
    else:
        fill = np.array(np.nan, dtype)
    if (values.compressed() == fill).any():
        raise ValueError(f"{name} holds {fill}, which would stand for its masked values")
    return values.filled(fill), int(fill.view(unsigned))


def _empty_result() -> "Result":
    return Result.__new__(Result)


class Result(dict[str, Any]):
    """The arrays of a result, by the names that they have in an output file.

    Indexing also finds a coordinate by its name, such as ``result["month"]``. It finds the keys of ``by`` as
    ``result["groups"]``, and the figures of the report's result, such as ``result["inertia"]``.
    """

    __module__ = "shardrun"

    def __init__(self, made: _core.Result, kind: Kind, is_grouped: bool = False) -> None:
        self._arrays = made.arrays
        self._report = made.report
        self._attributes = made.attributes
        self._is_grouped = is_grouped
        for name, array in self._arrays.items():
            self[name] = kind(name, array)

    @cached_property
    def report(self) -> dict[str, Any]:
        """What ``--json`` prints. A call on arrays alone makes it only for k-means, or with ``json=True``."""
        if not self._report:
            raise ValueError("this call made no report; give it json=True")
        return dict(json.loads(self._report))

    @cached_property
    def attributes(self) -> dict[str, Any]:
        """Those of the output file. They are there whenever the report is."""
        return dict(json.loads(self._attributes or "{}"))

    @cached_property
    def _descriptions(self) -> dict[str, Description]:
        return {name: Description.of(array) for name, array in self._arrays.items()}

    def _described(self, name: str) -> tuple[Any, Description]:
        """An array as it is now, without labels or a mask. The caller may have changed it, or added it."""
        values: Any = self[name] if is_array(self[name]) else to_numpy(self[name])
        description = _as_it_is_now(name, values, self._descriptions.get(name, Description([], "", [])))
        if is_masked(values) and values.mask.any():
            values, fill_bits = _filled(name, values, description.fill_bits)
            description = description._replace(fill_bits=fill_bits)
        return bare(values), description

    def __missing__(self, name: str) -> Any:
        for description in self._descriptions.values():
            for each in description.coordinates:
                is_of_groups = self._is_grouped and not each.name and each.axes == [0]
                if name == (each.name or description.dimensions[each.axes[0]]) or (name == "groups" and is_of_groups):
                    return each.values
        for values in self.values():
            if is_labelled(values) and name in values.coords:
                return values.coords[name].values
        if self._report and name in self.report.get("result", ()):
            return self.report["result"][name]
        raise KeyError(f"the result has no {name!r}; it has {', '.join(self) or 'no arrays'}")

    def to_xarray(self) -> Any:
        """Returns a Dataset with the names, coordinates and units that the inputs gave."""
        import xarray

        unnamed: dict[tuple[int, int], str] = {}

        def labelled(name: str, values: Any) -> Any:
            if isinstance(values, xarray.DataArray):
                return values
            return to_labelled(name, *self._described(name), unnamed)

        return xarray.Dataset({name: labelled(name, values) for name, values in self.items()})

    def save(self, path: str | os.PathLike[str], *, force: bool = False, comm: Any = None) -> None:
        """Writes the file that ``output=path`` would have written. It replaces a file only with ``force``.

        If ranks hold shards of the result, they all call this with their communicator.
        """
        with on_all_ranks(comm):
            if not self._attributes:
                raise ValueError("this result cannot be saved; give the call json=True, or output=")
            if not isinstance(path, TEXT_TYPES):
                raise WrongType(f"path must be a path, not {path!r}")
            require_same_auxiliaries(list(filter(is_labelled, self.values())), "a file holds only one of each name")
            arguments = os.fspath(path), bool(force)
            made = self._for_library(*self)
        gpu = max([-1, *(each.gpu for each in made.arrays.values())])
        in_session(comm, gpu, _core.Session.save, made, *arguments)

    def _is_shard(self, name: str) -> bool:
        return bool(self[name].ndim and len(self[name]) < self._descriptions[name].all_rows)

    def _for_library(self, *names: str) -> _core.Result:
        """With the named arrays as they are now."""
        arrays = {}
        for name in names:
            values, description = self._described(name)
            view, _ = view_of(np.asarray(values, order="C") if isinstance(values, np.ndarray) else values)
            description.apply_to(view)
            arrays[name] = view.as_array(description.fill_bits, description.first_row, description.all_rows)
        return _core.Result(arrays, self._report, self._attributes)

    def _as_model(self) -> _core.KmeansModel:
        return _core.KmeansModel(self._for_library(*self.keys() - OF_ROWS))

    def __copy__(self) -> "Result":
        twin = _empty_result()
        twin.update(self)
        vars(twin).update(vars(self))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        state = {**vars(self), "_arrays": {}, "_descriptions": self._descriptions}
        return _empty_result, (), state, None, ((name, for_pickling(each)) for name, each in self.items())
