"""Translates xarray's names, units and coordinates for the library, and back."""

import operator
from collections.abc import Sequence
from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import Kind, host_values, is_instance, keeping_64_bits, numpy_view, to_numpy, view_of
from ._core import Array, View

MADE_UP_PREFIX = "phony_dim_"
_TIME_UNITS = "seconds since 1970-01-01"
# Copying more texts would take longer than most calls. Files have the same limit.
_MOST_LABELS = 1 << 17
# Those that mean the same to xarray and in an expression.
_TIME_FIELDS = {"year", "month", "day", "dayofyear", "hour", "minute", "second"}


class Coordinate(NamedTuple):
    """The positions along some axes: texts, or numbers in the manner of the CF conventions."""

    name: str  # empty for a dimension's own
    axes: list[int]
    values: NDArray[Any]
    units: str
    calendar: str
    attributes: dict[str, str]
    missing: Sequence[float] = ()


def _positions_in(stored: Array | list[bytes]) -> NDArray[Any]:
    if isinstance(stored, Array):
        return host_values(stored)
    return np.array([each.decode(errors="surrogateescape") for each in stored], object)


class Description(NamedTuple):
    """All that the library knows of an array beside its values."""

    dimensions: list[str]
    units: str
    coordinates: list[Coordinate]
    shape: Sequence[int] = ()
    fill_bits: int | None = None
    first_row: int = 0
    all_rows: int = 0

    @classmethod
    def of(cls, array: Array) -> "Description":
        coordinates = [Coordinate(each[0], each[1], _positions_in(each[2]), *each[3:]) for each in array.coordinates()]
        return cls(
            array.dimensions, array.units, coordinates, array.shape, array.fill_bits, array.first_row, array.all_rows
        )

    @classmethod
    def of_labelled(cls, labelled: Any) -> "Description":
        encoded = (_encoded(name, labelled) for name in labelled.coords)
        return cls(list(map(str, labelled.dims)), str(labelled.attrs.get("units", "")), list(filter(None, encoded)))

    def apply_to(self, view: View, name: str = "") -> None:
        view.set_names(name, self.dimensions, self.units)
        for own_name, axes, values, units, calendar, attributes, missing in self.coordinates:
            if values.dtype.kind == "O":
                view.set_labels(axes[0], [each.encode(errors="surrogateescape") for each in values])
                continue
            numbers = numpy_view(np.asarray(values, order="C"))
            if own_name:
                view.add_auxiliary(own_name, axes, numbers, units, calendar, attributes, missing)
            else:
                view.set_coordinate(axes[0], numbers, units, calendar, attributes)


def is_labelled(values: Any) -> bool:
    return is_instance(values, "xarray", "DataArray")


def _declared_fills(labelled: Any) -> list[float]:
    declared = [np.ravel(labelled.attrs.get(key, ())).tolist() for key in ("_FillValue", "missing_value")]
    return [each for some in declared for each in some if isinstance(each, int | float) and each == each]


def _holds_numbers(variable: Any) -> bool:
    """Times count as numbers, and what lies in another framework's memory does not."""
    dtype = variable.dtype if isinstance(variable.dtype, np.dtype) else variable.values.dtype  # it may be pandas's
    if dtype.kind == "O":
        return bool(variable.size) and hasattr(variable.values.flat[0], "calendar")
    if dtype.kind not in "biufmM" or dtype.itemsize > 8:
        return False
    return isinstance(variable.data, np.ndarray) or not hasattr(variable.data, "__dlpack__")


def _is_for_library(name: Any, variable: Any) -> bool:
    return _holds_numbers(variable) or (variable.dims == (name,) and variable.size <= _MOST_LABELS)


def _encoded(name: Any, labelled: Any) -> Coordinate | None:
    """Returns a coordinate of a DataArray or Dataset, unless the library cannot take it."""
    variable, dimensions = labelled.coords.variables[name], list(labelled.dims)
    if not _is_for_library(name, variable):
        return None
    axes = sorted(map(dimensions.index, variable.dims))
    values = np.asarray(variable.values).transpose([variable.dims.index(dimensions[axis]) for axis in axes])
    attributes = {str(key): value for key, value in variable.attrs.items() if isinstance(value, str)}
    units, calendar = attributes.pop("units", ""), attributes.pop("calendar", "")
    if not _holds_numbers(variable):
        texts = [
            each.decode(errors="surrogateescape") if type(each) is bytes else str(each) for each in values.tolist()
        ]
        values = np.array(texts, object)
    elif values.dtype.kind == "b":
        attributes["dtype"] = "bool"  # as xarray marks it in a file
    elif values.dtype.kind == "M":
        values, units = (values - np.datetime64(0, "s")) / np.timedelta64(1, "s"), _TIME_UNITS
        calendar = "proleptic_gregorian"
    elif values.dtype.kind == "m":
        values, units = values / np.timedelta64(1, "s"), "seconds"
    elif values.dtype.kind == "O":
        import cftime

        units, calendar = _TIME_UNITS, values.flat[0].calendar
        values = np.asarray(cftime.date2num(values, units, calendar), np.float64)
    own_name = "" if variable.dims == (name,) else str(name)
    return Coordinate(own_name, axes, values, units, calendar, attributes, _declared_fills(variable))


def labelled_view(labelled: Any, nan_is_missing: bool) -> tuple[View, Kind]:
    """Returns the view of a DataArray, and the kind of the array inside it."""
    values = labelled.data if hasattr(labelled.data, "__dlpack__") else to_numpy(labelled.data)
    view, kind = view_of(values)
    if fills := _declared_fills(labelled):
        with keeping_64_bits():
            view.set_mask(view_of(reduce(operator.or_, (values == each for each in fills)))[0])
    if nan_is_missing:
        view.treat_nan_as_missing()
    Description.of_labelled(labelled).apply_to(view, "" if labelled.name is None else str(labelled.name))
    return view, kind


def unseen_coordinates(labelled: Any) -> dict[str, Any]:
    """The coordinates along dimensions that the library does not get, such as texts that are no dimension's own."""
    variables = labelled.coords.variables
    return {name: each for name, each in variables.items() if each.ndim and not _is_for_library(name, each)}


def _same_positions(one: Any, other: Any) -> bool:
    one, other = one.to_base_variable(), other.to_base_variable()
    if {one.dtype.name, other.dtype.name} == {"float32", "float64"}:
        one, other = one.astype(np.float32), other.astype(np.float32)
    return bool(one.broadcast_equals(other))


def require_same_auxiliaries(arrays: Sequence[Any], advice: str) -> None:
    """The library compares only the dimensions' own coordinates of operands. This compares the others."""
    for one, other in combinations([each.coords.variables for each in arrays], 2):
        for name, own in one.items():
            if name not in other or not own.ndim or (own.dims == (name,) and _is_for_library(name, own)):
                continue
            if own.sizes == other[name].sizes and not _same_positions(own, other[name]):
                along = ", ".join(map(str, own.dims))
                raise ValueError(f"the arrays differ in their coordinate {name!r} along {along}; {advice}")


def _as_variable(name: str, dimensions: Sequence[str], coordinate: Coordinate) -> Any:
    import xarray

    attributes = {"units": coordinate.units, "calendar": coordinate.calendar, **coordinate.attributes}
    own = [dimensions[axis] for axis in coordinate.axes]
    stored = xarray.Variable(own, coordinate.values, {key: text for key, text in attributes.items() if text})
    is_duration = coordinate.attributes.get("dtype", "").startswith("timedelta")
    return xarray.decode_cf(xarray.Dataset(coords={name: stored}), decode_timedelta=is_duration)[name].variable


def _indices_in(labels: Any, dimension: str, length: int, written: Coordinate | None, keeps_order: bool) -> Any:
    """Which of an input's indices a dimension of a result has, or None if that is not known."""
    from pandas import Index  # type: ignore[import-untyped]

    is_whole = keeps_order and length == labels.sizes[dimension]
    if written is None:
        return slice(None) if is_whole else None
    before = _encoded(dimension, labels) if dimension in labels.coords else None
    if before is None or before.units != written.units or not length:
        return None
    known, wanted = (Index(each.values, each.values.dtype) for each in (before, written))
    if known.equals(wanted) and (is_whole or known.is_unique):
        return slice(None)
    indices = known.get_indexer(wanted) if known.is_unique else np.array([-1])
    return indices if indices.min() >= 0 else None


def to_labelled(
    name: str,
    values: Any,
    description: Description,
    unnamed: dict[tuple[int, int], str],
    inputs: Sequence[Any] = (),
    keeps_order: bool = False,
) -> Any:
    """`unnamed` has the names that were made up so far, by the axis and its length. They are those of netCDF.

    `inputs` are Datasets with the coordinates of the inputs, which hold more than the library's description can.
    `keeps_order` says that the call neither selects nor rearranges indices.
    """
    import xarray

    names = description.dimensions or [""] * values.ndim
    dimensions = [
        each or unnamed.setdefault((axis, values.shape[axis]), f"{MADE_UP_PREFIX}{len(unnamed)}")
        for axis, each in enumerate(names)
    ]
    attributes: dict[str, Any] = {"units": description.units} if description.units else {}
    if description.fill_bits is not None and values.dtype.kind in "iu":
        attributes["_FillValue"] = np.array(description.fill_bits, f"u{values.dtype.itemsize}").view(values.dtype)[()]
    result = xarray.DataArray(values, dims=dimensions, name=name, attrs=attributes)
    written = {each.name or dimensions[each.axes[0]]: each for each in description.coordinates}
    # The library keeps an auxiliary coordinate only along axes that stay in order.
    in_order = {dimensions[axis] for each in written.values() if each.name for axis in each.axes}
    for labels in reversed(inputs):
        found = {
            each: _indices_in(labels, each, length, written.get(each), keeps_order or each in in_order)
            for each, length in zip(dimensions, values.shape, strict=True)
            if each in labels.dims
        }
        kept = {each: indices for each, indices in found.items() if indices is not None}
        labels = labels.drop_dims(set(labels.dims) - set(kept)).isel(kept, missing_dims="ignore")
        result = result.assign_coords(labels.drop_vars(set(dimensions) - set(kept), errors="ignore").coords)
    # As in xarray, the difference of two levels lies at neither of them.
    scalars = [(key, each.variable) for labels in inputs for key, each in labels.coords.items() if not each.ndim]
    result = result.drop_vars(
        {
            key
            for key, each in scalars
            if key not in dimensions and not result[key].ndim and not each.equals(result[key].variable)
        }
    )
    return result.assign_coords(
        {key: _as_variable(key, dimensions, each) for key, each in written.items() if key not in result.coords}
    )


def _is_field_of_time(key: Any) -> bool:
    """Whether a named key is what `time.dt.month` or its like gives."""
    times = getattr(key[key.dims[0]], "dt", None) if key.ndim == 1 and key.name in _TIME_FIELDS else None
    return times is not None and np.array_equal(getattr(times, key.name, None), key)  # type: ignore[arg-type]


def as_labelled(inputs: Sequence[Any], keeps_order: bool, key: Any, inner: Kind, name: str, array: Array) -> Any:
    """`key` is the value of `by`. If it has a name, the groups take that."""
    values = host_values(array) if array.gpu < 0 else inner(name, array)
    result = to_labelled(name, values, Description.of(array), {}, inputs, keeps_order)
    key_name = getattr(key, "name", None)
    if isinstance(key_name, str) and result.dims[:1] == ("group",) and key_name not in (*result.coords, *result.dims):
        result = result.rename(group=key_name)
        if is_labelled(key) and _is_field_of_time(key):
            result[key_name].attrs["key"] = f"`{key.dims[0]}`.{key_name}"
    return result
