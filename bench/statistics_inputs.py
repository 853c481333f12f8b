"""Writes the inputs of the statistics: a series of maps in netCDF-4 files, and a table in HDF5 and in Parquet."""

import importlib.util
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from ceilings import shuffled_gzip
from inputs import GZIP, in_parallel
from numpy.typing import NDArray
from peer_io import RawOutput

EPOCH = "2001-01-01"
KEYS = {"few": 1_000, "many": 10_000_000}


@dataclass(frozen=True)
class Series:
    """Daily temperatures: a smooth field with seasons and waves, plus noise. Each time step is one chunk."""

    folder: Path
    scale: float
    files: int = 12
    steps_a_file: int = 120

    @property
    def shape(self) -> tuple[int, int, int]:
        half = max(2, round(720 * math.sqrt(self.scale)))
        return self.files * self.steps_a_file, half + 1, 2 * half

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"series{number:02}.nc" for number in range(self.files))

    @property
    def latitudes(self) -> NDArray[np.float64]:
        return np.linspace(-90, 90, self.shape[1])

    @property
    def sampled_cells(self) -> NDArray[np.int64]:
        return np.linspace(0, self.shape[1] * self.shape[2] - 1, 97).astype(np.int64)

    def sample(self) -> NDArray[np.float64]:
        """Every time step of the sampled cells. It writes the files, unless an earlier run has."""
        path = self.folder / "series-sample.npy"
        if not path.exists():
            np.save(path, np.concatenate(in_parallel(self.write_file, [(number,) for number in range(self.files)])))
        values: NDArray[np.float64] = np.load(path).astype("f8")
        return values

    def write_file(self, number: int) -> NDArray[np.float32]:
        _, rows, columns = self.shape
        days = np.arange(self.steps_a_file) + number * self.steps_a_file
        longitudes = np.arange(columns) * 360 / columns
        sines = np.sin(np.radians(self.latitudes, dtype="f4"))[:, None]
        rng = np.random.default_rng(number)
        sample = []
        with h5py.File(self.folder / self.names[number], "w") as file:
            data = file.create_dataset("tas", (len(days), rows, columns), "f4", chunks=(1, rows, columns), **GZIP)
            data.attrs["units"] = np.bytes_("K")
            axes = {
                "time": (days.astype("f8"), f"days since {EPOCH}"),
                "lat": (self.latitudes, "degrees_north"),
                "lon": (longitudes, "degrees_east"),
            }
            for axis, (name, (points, units)) in enumerate(axes.items()):
                file[name] = points
                file[name].attrs["units"] = np.bytes_(units)
                file[name].make_scale(name)
                data.dims[axis].attach_scale(file[name])
            for step, day in enumerate(days.tolist()):
                values = rng.standard_normal((rows, columns), np.float32)
                values += 300 - 45 * sines**2 - 12 * math.cos(2 * math.pi * day / 365.25) * sines
                values += 4 * np.sin(np.radians(5 * longitudes - 9 * day), dtype="f4")
                data.id.write_direct_chunk((step, 0, 0), shuffled_gzip(values, level=1))
                sample.append(values.ravel()[self.sampled_cells])
        return np.array(sample)


@dataclass(frozen=True)
class Points:
    """Three columns from N(0,1) and two keys. NAME.h5:/NAME has each column, and xyz.h5:/xyz has all three."""

    folder: Path
    scale: float
    parts: int = 32

    @property
    def rows(self) -> int:
        return self.parts * max(16, round(2**28 * self.scale / self.parts))

    @property
    def slices(self) -> list[slice]:
        step = self.rows // self.parts
        return [slice(first, first + step) for first in range(0, self.rows, step)]

    @property
    def parquet_names(self) -> tuple[str, ...]:
        return tuple(f"points{number:02}.parquet" for number in range(self.parts))

    def write(self, with_parquet: bool) -> None:
        """Unless an earlier run has."""
        with_parquet &= importlib.util.find_spec("pyarrow") is not None
        done = self.folder / ("points-with-parquet.done" if with_parquet else "points.done")
        if done.exists():
            return
        types = {**dict.fromkeys("xyz", "f4"), **dict.fromkeys(KEYS, "i4"), "xyz": "f4"}
        outputs = {
            name: RawOutput(f"{self.folder / name}.h5", name, (self.rows, 3) if name == "xyz" else (self.rows,), dtype)
            for name, dtype in types.items()
        }
        in_parallel(self.write_part, [(number, outputs, with_parquet) for number in range(self.parts)])
        for output in outputs.values():
            output.sync()
        done.touch()
        (self.folder / "points.done").touch()

    def write_part(self, number: int, outputs: dict[str, RawOutput], with_parquet: bool) -> None:
        rng, count = np.random.default_rng(number), self.rows // self.parts
        columns: dict[str, NDArray[Any]] = {name: rng.standard_normal(count, np.float32) for name in "xyz"}
        columns |= {name: rng.integers(keys, size=count, dtype=np.int32) for name, keys in KEYS.items()}
        for name, values in {**columns, "xyz": np.column_stack([columns[name] for name in "xyz"])}.items():
            outputs[name].write(self.slices[number].start, values)
        if with_parquet:
            import pyarrow.parquet

            path = self.folder / self.parquet_names[number]
            pyarrow.parquet.write_table(pyarrow.table(columns), path, compression="none", use_dictionary=False)
