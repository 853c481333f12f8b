"""What the peers' scripts share. Each is run as: SCRIPT OPERATION OUTPUT INPUT..."""

import json
import os
from typing import Any

import h5py
from numpy.typing import NDArray

K = 256
ITERATIONS = 20
SLICE_BYTES = 4 << 20
BINS = 100
LENGTHS = (0, 6)  # the range of the histogram
FRACTIONS = {"p1": 0.01, "median": 0.5, "p99": 0.99}


def load(path: str) -> NDArray[Any]:
    with h5py.File(path) as file:
        values: NDArray[Any] = file["data"][...]
    return values


def save(path: str, **arrays: NDArray[Any]) -> None:
    with h5py.File(path, "w") as file:
        file.update(arrays)


def print_sum(total: float) -> None:
    print(json.dumps({"result": {"sum": total}}))


def slices_of(data: h5py.Dataset) -> list[slice]:
    step = max(1, SLICE_BYTES * len(data) // data.nbytes)
    return [slice(at, at + step) for at in range(0, len(data), step)]


class RawOutput:
    """A contiguous data set that forked processes fill without HDF5, which would allow only one writer."""

    def __init__(self, path: str, name: str, shape: tuple[int, ...], dtype: str) -> None:
        creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        creation.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        with h5py.File(path, "w") as file:
            data = file.create_dataset(name, shape, dtype, dcpl=creation, fill_time="never")
            self.offset, self.row_bytes = data.id.get_offset(), data.nbytes // len(data)
        self.descriptor = os.open(path, os.O_WRONLY)
        os.posix_fallocate(self.descriptor, self.offset, self.row_bytes * shape[0])

    def write(self, first_row: int, values: NDArray[Any]) -> None:
        place = self.offset + first_row * self.row_bytes
        if os.pwrite(self.descriptor, values.data, place) != values.nbytes:
            raise OSError("the disk is full")
        # This starts the write-back, so the sync has little left to do.
        os.posix_fadvise(self.descriptor, place, values.nbytes, os.POSIX_FADV_DONTNEED)

    def sync(self) -> None:
        os.fsync(self.descriptor)
        os.close(self.descriptor)
