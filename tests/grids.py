"""Small netCDF inputs with dimensions and coordinates."""

import h5py
import numpy as np

COORDINATES = {
    "time": (lambda n: 15.0 + 30 * np.arange(n), {"units": "days since 2000-01-01", "calendar": "360_day"}),
    "level": (lambda n: 1000 - 50 * np.arange(n, dtype="i4"), {"units": "hPa", "positive": "down", "axis": "Z"}),
    "lat": (lambda n: np.linspace(-60, 60, n, dtype="f4"), {"units": "degrees_north", "standard_name": "latitude"}),
    "lon": (lambda n: np.linspace(0, 300, n), {"units": "degrees_east", "bounds": "lon_bnds"}),
}


def store_grid(shardrun, data, names="time lat lon", file="grid.nc", coordinates=None, **layout):
    """Writes /t in kelvin, as netCDF-4 does. A name that is not in COORDINATES counts from 10, and - has no scale."""
    with h5py.File(shardrun.folder / file, "w") as out:
        variable = out.create_dataset("t", data=data, **layout)
        variable.attrs["units"] = np.bytes_("K")
        for axis, name in enumerate(names.split()):
            if name == "-":
                continue
            if name not in out:
                values, attributes = COORDINATES.get(name, (lambda n: 10 + np.arange(n), {}))
                out[name] = (coordinates or {}).get(name, values(variable.shape[axis]))
                out[name].attrs.update({key: np.bytes_(text) for key, text in attributes.items()})
                out[name].make_scale(name)
            variable.dims[axis].attach_scale(out[name])
    return f"{file}:/t"


def dimensions_in(shardrun, name, file="out.nc"):
    with h5py.File(shardrun.folder / file) as out:
        return [axis[0].name[1:] for axis in out[name].dims]
