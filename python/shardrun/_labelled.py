"""Translates xarray's names, units and coordinates for the library, and back."""

import operator
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import Kind, host_values, numpy_view, to_numpy, view_of
from ._core import Array, View

_TIME_UNITS = "seconds since 1970-01-01"


class Coordinate(NamedTuple):
    """The positions along one axis, as numbers in the manner of the CF conventions."""

    axis: int
    values: NDArray[Any]
    units: str
    calendar: str
    attributes: dict[str, str]


class Description(NamedTuple):
    """All that the library says about a result beside its values."""

    dimensions: list[str]
    units: str
    coordinates: list[Coordinate]
    fill_bits: int | None = None
    first_row: int = 0
    all_rows: int = 0

    @classmethod
    def of(cls, array: Array) -> "Description":
        coordinates = [Coordinate(each[0], host_values(each[1]), *each[2:]) for each in array.coordinates()]
        return cls(array.dimensions, array.units, coordinates, array.fill_bits, array.first_row, array.all_rows)

    def apply_to(self, view: View, name: str = "") -> None:
        view.set_names(name, self.dimensions, self.units)
        for axis, values, units, calendar, attributes in self.coordinates:
            view.set_coordinate(axis, numpy_view(np.ascontiguousarray(values)), units, calendar, attributes)


def _encoded(axis: int, coordinate: Any) -> Coordinate | None:
    """Returns None for positions that are no numbers or times, such as names."""
    values = coordinate.values
    attributes = {str(key): value for key, value in coordinate.attrs.items() if isinstance(value, str)}
    units, calendar = attributes.pop("units", ""), attributes.pop("calendar", "")
    if values.dtype.kind == "M":
        values, units = (values - np.datetime64(0, "s")) / np.timedelta64(1, "s"), _TIME_UNITS
        calendar = "proleptic_gregorian"
    elif values.dtype.kind == "m":
        values, units = values / np.timedelta64(1, "s"), "seconds"
    elif values.size and hasattr(values[0], "calendar"):
        import cftime

        units, calendar = _TIME_UNITS, values[0].calendar
        values = np.asarray(cftime.date2num(values, units, calendar), np.float64)
    return Coordinate(axis, values, units, calendar, attributes) if values.dtype.kind in "iuf" else None


def _coordinates_of(labelled: Any) -> dict[str, Coordinate | None]:
    return {
        str(name): _encoded(axis, labelled.coords[name])
        for axis, name in enumerate(labelled.dims)
        if name in labelled.coords
    }


def labelled_view(labelled: Any, nan_is_missing: bool) -> tuple[View, Kind]:
    """Returns the view of a DataArray, and the kind of the array inside it."""
    values = labelled.data if hasattr(labelled.data, "__dlpack__") else to_numpy(labelled.data)
    view, kind = view_of(values)
    declared = [np.ravel(labelled.attrs.get(key, ())).tolist() for key in ("_FillValue", "missing_value")]
    if fills := [each for some in declared for each in some if isinstance(each, int | float) and each == each]:
        view.set_mask(view_of(reduce(operator.or_, (values == each for each in fills)))[0])
    if nan_is_missing:
        view.treat_nan_as_missing()
    coordinates = [each for each in _coordinates_of(labelled).values() if each]
    description = Description(list(map(str, labelled.dims)), str(labelled.attrs.get("units", "")), coordinates)
    description.apply_to(view, "" if labelled.name is None else str(labelled.name))
    return view, kind


def auxiliary_coordinates(labelled: Any, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The coordinates that are no dimension's own and that an expression mentions. They become operands."""
    texts = [text for key in ("expr", "where", "weights", "by") if isinstance(text := keywords.get(key), str)]
    words = set(re.findall(r"\w+", " ".join(texts)))
    return {name: labelled.coords[name] for name in labelled.coords if name in words and name not in labelled.dims}


def other_coordinates(labelled: Any) -> dict[str, Any]:
    """The coordinates along dimensions that the library does not see: text, and those that are no dimension's own."""
    return {
        name: coordinate.variable
        for name, coordinate in labelled.coords.items()
        if coordinate.ndim and (name not in labelled.dims or _encoded(0, coordinate) is None)
    }


def _same_positions(one: Any, other: Any) -> bool:
    one, other = one.to_base_variable(), other.to_base_variable()
    if {one.dtype.name, other.dtype.name} == {"float32", "float64"}:
        one, other = one.astype(np.float32), other.astype(np.float32)
    return bool(one.broadcast_equals(other))


def require_same_labels(inputs: Sequence[Any]) -> None:
    """The library compares the dimensions' own coordinates that are numbers or times. This compares the others."""
    for labelled in inputs:
        for name, own in other_coordinates(labelled).items():
            for other in (
                each.coords[name].variable for each in inputs if each is not labelled and name in each.coords
            ):
                if own.sizes == other.sizes and not _same_positions(own, other):
                    raise ValueError(
                        f"the arrays differ in their coordinate {name!r} along {', '.join(map(str, own.dims))}; "
                        "join='as-is' lines them up by position"
                    )


def _indices(text: Any, length: int) -> NDArray[Any] | None:
    """Those that a value of `rows` or `columns` selects, or None unless it has only plain numbers and ranges."""
    items = [re.fullmatch(r"(\d+)|(\d*):(\d*)", each) for each in str(text).split(",")]
    ranges = [
        np.arange(int(item[1] or item[2] or 0), min(int(item[1]) + 1 if item[1] else int(item[3] or length), length))
        for item in items
        if item
    ]
    return np.concatenate(ranges) if all(items) else None


def selected_labels(inputs: Sequence[Any], options: Mapping[str, Any], first_is_table: bool) -> list[Any]:
    """Returns each input's coordinates after `rows` and `columns`, without those whose new order is not known.

    `first_is_table` says that the selection counts in the first array, and not in something that is made from it.
    """
    labels = [each.coords.to_dataset() for each in inputs]
    dimensions, is_transposed = inputs[0].dims, options.get("transpose") == "true"
    chosen = {}
    if first_is_table and (len(dimensions) == 2 or not is_transposed):
        keywords = ("rows", "columns") if len(dimensions) == 2 else ("rows",)
        for keyword, dimension in zip(keywords, dimensions[::-1] if is_transposed else dimensions, strict=False):
            if (indices := _indices(options.get(keyword), inputs[0].sizes[dimension])) is not None:
                chosen[dimension] = indices
    # Only `columns` can change the order of a dimension and keep its length.
    unknown = set(chosen)
    if "columns" in options:
        unknown |= {name for each in inputs for name in each.dims} - set(() if is_transposed else dimensions[:1])
    labels[0] = labels[0].isel(chosen, missing_dims="ignore").drop_dims(unknown - set(chosen), errors="ignore")
    return [labels[0], *(each.drop_dims(unknown, errors="ignore") for each in labels[1:])]


def _as_variable(dimension: str, coordinate: Coordinate) -> Any:
    import xarray

    attributes = {"units": coordinate.units, "calendar": coordinate.calendar, **coordinate.attributes}
    stored = xarray.Variable(dimension, coordinate.values, {key: text for key, text in attributes.items() if text})
    return xarray.decode_cf(xarray.Dataset(coords={dimension: stored}), decode_timedelta=False)[dimension].variable


def _unchanged_coordinates(labels: Any, sizes: Mapping[str, int], written: Mapping[str, Coordinate]) -> Any:
    """An input's coordinates along the dimensions that the result has in full, such as names or a curved grid."""

    def is_kept(dimension: str) -> bool:
        if sizes.get(dimension) != labels.sizes[dimension]:
            return False
        if dimension not in written:
            return True
        before = _encoded(0, labels[dimension]) if dimension in labels.coords else None
        return before is not None and np.array_equal(before.values, written[dimension].values, equal_nan=True)

    return labels.drop_dims([each for each in labels.dims if not is_kept(each)]).coords


def to_labelled(
    name: str, values: Any, description: Description, inputs: Sequence[Any], unnamed: dict[tuple[int, int], str]
) -> Any:
    """`inputs` are Datasets with the coordinates of the inputs.

    `unnamed` has the names that were made up so far, by the axis and its length. They are those of netCDF.
    """
    import xarray

    names = description.dimensions or [""] * values.ndim
    dimensions = [
        each or unnamed.setdefault((axis, values.shape[axis]), f"phony_dim_{len(unnamed)}")
        for axis, each in enumerate(names)
    ]
    attributes: dict[str, Any] = {"units": description.units} if description.units else {}
    if description.fill_bits is not None and values.dtype.kind in "iu":
        attributes["_FillValue"] = np.array(description.fill_bits, f"u{values.dtype.itemsize}").view(values.dtype)[()]
    result = xarray.DataArray(values, dims=dimensions, name=name, attrs=attributes)
    written = {dimensions[each.axis]: each for each in description.coordinates}
    sizes = dict(zip(dimensions, values.shape, strict=True))
    for labels in reversed(inputs):
        result = result.assign_coords(_unchanged_coordinates(labels, sizes, written))
    # As in xarray, the difference of two levels lies at neither of them.
    scalars = [(key, each.variable) for labels in inputs for key, each in labels.coords.items() if not each.ndim]
    result = result.drop_vars(
        {key for key, each in scalars if not result[key].ndim and not each.equals(result[key].variable)}
    )
    return result.assign_coords(
        {key: _as_variable(key, each) for key, each in written.items() if key not in result.coords}
    )


def as_labelled(inputs: Sequence[Any], key: Any, inner: Kind, name: str, array: Array) -> Any:
    """`key` is the value of `by`. If it has a name, the groups take that."""
    values = host_values(array) if array.gpu < 0 else inner(name, array)
    result = to_labelled(name, values, Description.of(array), inputs, {})
    key_name = getattr(key, "name", None)
    if isinstance(key_name, str) and result.dims[:1] == ("group",) and key_name not in result.coords:
        result = result.rename(group=key_name)
        result[key_name].attrs.pop("key", None)  # it names no expression
    return result
