"""Translates xarray's names, units and coordinates for the library, and back."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import Kind, host_values, numpy_view, view_of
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
    view, kind = view_of(labelled.data)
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


def require_same_labels(inputs: Sequence[Any]) -> None:
    """The library compares the coordinates that are numbers or times. This compares the others."""
    first: dict[str, Any] = {}
    for labelled in inputs:
        for name in labelled.indexes.keys() & set(labelled.dims):
            index = labelled.indexes[name]
            if not first.setdefault(name, index).equals(index) and _encoded(0, labelled.coords[name]) is None:
                raise ValueError(
                    f"the arrays differ in their coordinate {name!r}; join='as-is' lines them up by position"
                )


def _as_variable(dimension: str, coordinate: Coordinate) -> Any:
    import xarray

    attributes = {"units": coordinate.units, "calendar": coordinate.calendar, **coordinate.attributes}
    stored = xarray.Variable(dimension, coordinate.values, {key: text for key, text in attributes.items() if text})
    return xarray.decode_cf(xarray.Dataset(coords={dimension: stored}), decode_timedelta=False)[dimension].variable


def _unchanged_coordinates(labelled: Any, sizes: Mapping[str, int], written: Mapping[str, Coordinate]) -> Any:
    """An input's coordinates along the dimensions that the result has in full, such as names or a curved grid."""
    given = _coordinates_of(labelled)

    def is_kept(dimension: str) -> bool:
        before, after = given.get(dimension), written.get(dimension)
        if sizes.get(dimension) != labelled.sizes[dimension]:
            return False
        return after is None or (before is not None and np.array_equal(before.values, after.values, equal_nan=True))

    kept = set(filter(is_kept, labelled.dims))
    return labelled.coords.to_dataset().drop_dims(set(labelled.dims) - kept, errors="ignore").coords


def to_labelled(
    name: str, values: Any, description: Description, inputs: Sequence[Any], unnamed: dict[tuple[int, int], str]
) -> Any:
    """`unnamed` has the names that were made up so far, by the axis and its length. They are those of netCDF."""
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
    for labelled in reversed(inputs):
        result = result.assign_coords(_unchanged_coordinates(labelled, sizes, written))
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
