"""xarray on dask's processes, for a series of maps."""

import sys

import dask
import numpy as np
import xarray
from peer_io import save


def main() -> None:
    task, output, *inputs = sys.argv[1:]
    tas = xarray.open_mfdataset(inputs, chunks={"time": 15}, engine="netcdf4")["tas"]
    if task == "time-mean":
        result = tas.mean("time")
    elif task == "area-mean":
        result = tas.weighted(np.cos(np.radians(tas.lat))).mean(("lat", "lon"))
    elif task == "monthly-means":
        result = tas.groupby("time.month").mean()
    else:
        result = tas.chunk(time=-1, lat="auto").quantile(0.95, "time", skipna=False)
    with dask.config.set(scheduler="processes"):
        save(output, **{"p95" if task == "percentile" else "mean": result.to_numpy()})


# dask starts its processes afresh, and each imports this file.
if __name__ == "__main__":
    main()
