"""Times a sum over each format, beside the same values in contiguous HDF5 or beside the format's own library.

shardrun is timed from process start to exit. A peer is timed within this process, after its import. The files are in
the page cache, and each time is the least of several runs. Peers that are not installed are left out.
"""

import argparse
import importlib.util
import io
import json
import math
import os
import shutil
import struct
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from program import PROGRAM, Failed, run_timed

Values = NDArray[Any]
Timed = Callable[[], float]  # does the work once, and returns its seconds


@dataclass
class Row:
    name: str
    beside: str
    seconds: float
    seconds_beside: float
    most: float  # the target for the ratio of the two

    def text(self) -> str:
        ratio = self.seconds / self.seconds_beside
        cells = [self.name, f"{self.seconds:.3f} s", self.beside, f"{self.seconds_beside:.3f} s", f"{ratio:.2f}"]
        return f"| {' | '.join(cells)} | {self.most:g}{'' if ratio <= self.most else ', missed'} |"


@dataclass
class Bench:
    folder: Path
    runs: int

    def sum_of(self, source: str, expected: float) -> Timed:
        def run() -> float:
            seconds, printed = run_timed([PROGRAM, "reduce", source, "--device", "cpu", "--json"], self.folder)
            if not math.isclose(json.loads(printed)["result"]["sum"], expected, rel_tol=1e-9):
                raise Failed(f"the sum of {source} is wrong")
            return seconds

        return run

    def compare(self, name: str, own: Timed, beside: str, other: Timed, most: float) -> Row:
        """The two take turns, so that a slow spell of the machine hits both."""
        times = [(own(), other()) for _ in range(self.runs)]
        return Row(name, beside, min(first for first, _ in times), min(second for _, second in times), most)


def timed(work: Callable[[], object]) -> Timed:
    def run() -> float:
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return run


def has(*packages: str) -> bool:
    return all(importlib.util.find_spec(package) for package in packages)


def total_of(values: Values) -> float:
    return float(values.sum(dtype="f8"))


def as_hdf5(values: Values, **attributes: Any) -> bytes:
    stream = io.BytesIO()
    with h5py.File(stream, "w") as file:
        file.create_dataset("data", data=values).attrs.update(attributes)
    return stream.getvalue()


def as_npy(values: Values) -> bytes:
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, np.lib.format.header_data_from_array_1_0(values))
    return stream.getvalue() + values.data


def as_safetensors(values: Values) -> bytes:
    header = json.dumps({"data": {"dtype": "F32", "shape": values.shape, "data_offsets": [0, values.nbytes]}})
    header += " " * (-len(header) % 8)
    return struct.pack("<Q", len(header)) + header.encode() + values.data


def as_vecs(values: Values) -> bytes:
    lengths = np.full((len(values), 1), values.shape[1], "<i4")
    return np.hstack([lengths.view(values.dtype), values]).tobytes()


def as_bin(values: Values) -> bytes:
    return struct.pack("<II", *values.shape) + values.data


def as_netcdf3(values: Values) -> bytes:
    """One float32 variable in the 64-bit offset variant, so that netCDF4 need not be installed."""
    dimensions = struct.pack(">III4sII4sI", 10, 2, 4, b"rows", len(values), 4, b"cols", values.shape[1])
    variable = struct.pack(">III4sIII8xII", 11, 1, 4, b"data", 2, 0, 1, 5, min(values.nbytes, 2**32 - 1))
    header = b"CDF\x02" + bytes(4) + dimensions + bytes(8) + variable
    return header + struct.pack(">Q", len(header) + 8) + values.astype(">f4").data


def plain_rows(bench: Bench, floats: Values) -> Iterator[Row]:
    """Each file is written in one call, since the way of writing decides the size of its pages in the cache."""
    encoders = {"npy": as_npy, "safetensors": as_safetensors, "fbin": as_bin, "fvecs": as_vecs, "nc": as_netcdf3}
    for values, formats in [(floats, encoders), (floats.view("u1").reshape(-1, 128), {"bvecs": as_vecs})]:
        (bench.folder / "in.h5").write_bytes(as_hdf5(values))
        total = total_of(values)
        for ending, encode in formats.items():
            path = bench.folder / f"in.{ending}"
            path.write_bytes(encode(values))
            own, other = bench.sum_of(path.name, total), bench.sum_of("in.h5", total)
            yield bench.compare(f".{ending}", own, "HDF5", other, 1.1)
            if ending == "nc":  # netCDF always has a fill value, for which each value is tested
                (bench.folder / "in.h5").write_bytes(as_hdf5(values, _FillValue=np.float32(15 * 2.0**119)))
                yield bench.compare(f".{ending}", own, "HDF5 with its fill value", other, 1.1)
            path.unlink()
        (bench.folder / "in.h5").unlink()


def zarr_layouts(columns: int) -> dict[str, tuple[str, dict[str, Any]]]:
    """tensorstore's driver and metadata for chunks of 1 MiB, compressed as zarr-python 2 and 3 do by default."""

    def version_3(rows: int, codecs: list[Any]) -> tuple[str, dict[str, Any]]:
        grid = {"name": "regular", "configuration": {"chunk_shape": [rows, columns]}}
        return "zarr3", {"chunk_grid": grid, "codecs": codecs}

    rows = 2**18 // columns
    zstd = ["bytes", {"name": "zstd", "configuration": {"level": 1}}]
    shard = {"name": "sharding_indexed", "configuration": {"chunk_shape": [rows, columns], "codecs": zstd}}
    blosc = {"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": 1}
    return {
        "Zarr 2, blosc": ("zarr", {"chunks": [rows, columns], "compressor": blosc}),
        "Zarr 3, zstd": version_3(rows, zstd),
        "Zarr 3, zstd in shards": version_3(64 * rows, [shard]),
    }


def zarr_rows(bench: Bench, values: Values) -> Iterator[Row]:
    if not has("tensorstore"):
        return
    import tensorstore

    store = bench.folder / "in.zarr"
    own = bench.sum_of(store.name, total_of(values))

    def read(spec: dict[str, Any]) -> object:
        return tensorstore.open(spec).result().read().result()

    def sum_by_dask() -> object:
        return importlib.import_module("dask.array").from_zarr(store).sum(dtype="f8").compute()

    for name, (driver, metadata) in zarr_layouts(values.shape[1]).items():
        spec = {"driver": driver, "kvstore": f"file://{store}", "context": {"file_io_sync": False}}
        created = tensorstore.open({**spec, "metadata": metadata}, create=True, shape=values.shape, dtype=values.dtype)
        created.result().write(values).result()
        yield bench.compare(name, own, "tensorstore's read", timed(partial(read, spec)), 1)
        if has("zarr", "dask"):
            yield bench.compare(name, own, "zarr-python and dask", timed(sum_by_dask), 0.5)
        shutil.rmtree(store)


def parquet_rows(bench: Bench, values: Values) -> Iterator[Row]:
    if not has("pyarrow"):
        return
    import pyarrow
    import pyarrow.parquet

    flat = values.ravel()
    nulls = flat < 25.6
    distinct = np.random.default_rng(0).random(flat.size, "f4")  # too many for a dictionary
    path = bench.folder / "in.parquet"
    for name, column, total in [
        ("a dictionary", flat, total_of(flat)),
        ("a dictionary and 10% nulls", pyarrow.array(flat, mask=nulls), total_of(flat) - total_of(flat[nulls])),
        ("distinct values", distinct, total_of(distinct)),
        ("lists of distinct values", pyarrow.FixedSizeListArray.from_arrays(distinct, 128), total_of(distinct)),
    ]:
        pyarrow.parquet.write_table(pyarrow.table({"x": column}), path)
        read = timed(partial(pyarrow.parquet.read_table, path, columns=["x"]))
        yield bench.compare(f"Parquet, {name}", bench.sum_of(path.name, total), "pyarrow's read", read, 1.2)
    path.unlink()


PARTS = {"plain": plain_rows, "zarr": zarr_rows, "parquet": parquet_rows}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--mebibytes", type=int, default=1024, help="of the values")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--folder", type=Path, help="for the files, which take three times the size of the values")
    parser.add_argument("--json", type=Path, help="also write the rows there")
    arguments = parser.parse_args()

    # Values of about 12 significant bits, which compress to some two thirds as measured data does.
    shape = (arguments.mebibytes * 2**11, 128)
    values = np.random.default_rng(0).integers(2**12, size=shape, dtype="i2") / np.float32(16)
    print(f"{arguments.mebibytes} MiB in rows of 128 values, on {len(os.sched_getaffinity(0))} cores\n")
    print("| Format | shardrun | Beside | Its time | Ratio | Target |\n|---|---|---|---|---|---|")
    rows = []
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        for part in arguments.parts or PARTS:
            for row in PARTS[part](Bench(Path(folder).absolute(), arguments.runs), values):
                print(row.text(), flush=True)
                rows.append(asdict(row))
    if arguments.json:
        arguments.json.write_text(json.dumps(rows, indent=1))
    return 0


if __name__ == "__main__":
    sys.exit(main())
