#!/usr/bin/env python3
"""Writes inputs in very many pieces, for bench/memory.py.

Usage: bench/scattered_inputs.py FOLDER
"""

import sys
from pathlib import Path
from typing import Any

import h5py
import numpy as np

FILES = 20_000
VIRTUAL_SOURCES = 4_000
PART_SHAPE = (200, 4)


def write_parts(folder: Path, name: str, **layout: Any) -> None:
    """Writes the files of the folder `name`, and `name`.h5 as a virtual data set of the first ones."""
    (folder / name).mkdir()
    paths = [folder / name / f"simulation_output_part_{number}.h5" for number in range(FILES)]
    with h5py.File(paths[0], "w") as file:
        file.create_dataset("data", data=np.random.default_rng(0).random(PART_SHAPE, np.float32), **layout)
    content = paths[0].read_bytes()
    for path in paths[1:]:
        path.write_bytes(content)

    rows, columns = PART_SHAPE
    view = h5py.VirtualLayout((VIRTUAL_SOURCES * rows, columns), "f4")
    for number, path in enumerate(paths[:VIRTUAL_SOURCES]):
        view[number * rows : (number + 1) * rows] = h5py.VirtualSource(f"{name}/{path.name}", "data", PART_SHAPE)
    with h5py.File(folder / f"{name}.h5", "w") as file:
        file.create_virtual_dataset("data", view)


def write_days(folder: Path) -> None:
    """Hourly maps with their coordinates, in a file a day that counts time from its own epoch."""
    (folder / "days").mkdir()
    first, path = np.datetime64("1970-01-01"), folder / "days" / "day0.nc"
    with h5py.File(path, "w") as file:
        data = file.create_dataset("tas", data=np.ones((24, 6, 8), "f4"))
        units = {"time": f"hours since {first}", "lat": "degrees_north", "lon": "degrees_east"}
        for axis, name in enumerate(units):
            file[name] = np.arange(data.shape[axis], dtype="f8")
            file[name].attrs["units"] = np.bytes_(units[name])
            file[name].make_scale(name)
            data.dims[axis].attach_scale(file[name])
    content = path.read_bytes()
    for day in range(1, FILES):
        path.with_stem(f"day{day}").write_bytes(content.replace(str(first).encode(), str(first + day).encode()))


def write_tiny_chunks(path: Path) -> None:
    rows, step = 1_000_000, 1000
    with h5py.File(path, "w") as file:
        data = file.create_dataset("data", (rows, 4), "f4", chunks=(1, 4))
        for first in range(0, rows, step):
            data[first : first + step] = np.ones((step, 4), "f4")


def main() -> None:
    folder = Path(sys.argv[1])
    write_parts(folder, "contiguous")
    write_parts(folder, "chunked", chunks=(2, 4), compression="gzip")
    write_days(folder)
    write_tiny_chunks(folder / "tiny_chunks.h5")


if __name__ == "__main__":
    main()
