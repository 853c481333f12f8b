"""Writes the inputs of the sweep: one block of random values, repeated, in any type, width and layout."""

import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from ceilings import shuffled_gzip
from inputs import GZIP
from numpy.typing import NDArray

CHUNK_BYTES = 1 << 20
FILES = 200
LAYOUTS = ("contiguous", "chunked", "gzip", "transposed", "files", "big-endian", "masked", "packed")
GRID_LAYOUTS = ("step", "tile", "step, gzip", "tile, gzip")


def write_repeated_chunk(file: h5py.File, shape: tuple[int, ...], chunk: NDArray[Any], is_compressed: bool) -> None:
    data = file.create_dataset("data", shape, chunk.dtype, chunks=chunk.shape, **(GZIP if is_compressed else {}))
    stored = shuffled_gzip(chunk) if is_compressed else chunk.tobytes()
    for corner in itertools.product(*map(range, [0] * len(shape), shape, chunk.shape)):
        data.id.write_direct_chunk(corner, stored)


@dataclass(frozen=True)
class Table:
    dtype: str
    width: int
    size: int  # in bytes, about
    layout: str = "contiguous"

    @property
    def row_bytes(self) -> int:
        return self.width * np.dtype(self.dtype).itemsize

    @property
    def rows(self) -> int:
        return max(1, self.size // self.row_bytes)

    @property
    def options(self) -> list[str]:
        return ["--transpose"] if self.layout == "transposed" else []

    @property
    def is_compressed(self) -> bool:
        return self.layout.endswith("gzip")

    def shape_text(self, rows: int) -> str:
        return f"{rows} x {self.width}"

    def block(self, rows: int, columns: int) -> NDArray[Any]:
        values = np.random.default_rng(0).standard_normal((rows, columns))
        scaled = values if np.dtype(self.dtype).kind == "f" else values * (10 if self.dtype == "int8" else 2500)
        return scaled.astype(np.dtype(self.dtype).newbyteorder(">" if self.layout == "big-endian" else "="))

    def write(self, folder: Path, name: str) -> str:
        """Returns the INPUT."""
        for old in folder.glob(f"{name}*.h5"):
            old.unlink()
        if self.layout == "files":
            for number in range(FILES):
                self._write_one(folder / f"{name}{number}.h5", (self.rows + number) // FILES, self.width)
        else:
            shape = (self.width, self.rows) if self.layout == "transposed" else (self.rows, self.width)
            self._write_one(folder / f"{name}.h5", *shape)
        return f"{name}*.h5:/data"

    def _write_one(self, path: Path, rows: int, columns: int) -> None:
        itemsize = np.dtype(self.dtype).itemsize
        with h5py.File(path, "w") as file:
            if self.layout in ("chunked", "gzip"):
                block = self.block(max(1, min(rows, CHUNK_BYTES // self.row_bytes)), columns)
                write_repeated_chunk(file, (rows, columns), block, self.is_compressed)
                return
            # A prime length, so that no column repeats a few values.
            block = self.block(min(1_000_003, max(1, rows * columns)), 1)
            creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            creation.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            data = file.create_dataset("data", (rows, columns), block.dtype, dcpl=creation, fill_time="never")
            if self.layout in ("masked", "packed"):
                data.attrs["_FillValue"] = block.flat[0]
            if self.layout == "packed":
                data.attrs.update(scale_factor=0.01, add_offset=273.15)
            offset = data.id.get_offset()
        with open(path, "r+b") as raw:
            raw.seek(offset or 0)
            stored = block.tobytes()
            for done in range(0, rows * columns * itemsize, block.nbytes):
                raw.write(stored[: rows * columns * itemsize - done])


@dataclass(frozen=True)
class Grid(Table):
    """A table whose rows are time steps with several axes. A chunk is a step, or a tile of many steps."""

    step_shape: tuple[int, ...] = ()

    @staticmethod
    def of(step_shape: tuple[int, ...], size: int, layout: str) -> "Grid":
        return Grid("float32", math.prod(step_shape), size, layout, step_shape)

    def shape_text(self, rows: int) -> str:
        return " x ".join(map(str, (rows, *self.step_shape)))

    def _write_one(self, path: Path, rows: int, columns: int) -> None:
        shape = (rows, *self.step_shape)
        tile = (128, 45, 45) if len(shape) == 3 else (64, 4, 30, 30)
        chunk = (1, *self.step_shape) if self.layout.startswith("step") else tuple(map(min, tile, shape))
        with h5py.File(path, "w") as file:
            write_repeated_chunk(file, shape, self.block(math.prod(chunk), 1).reshape(chunk), self.is_compressed)
