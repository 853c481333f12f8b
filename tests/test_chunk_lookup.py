"""The lookup of HDF5's chunks checks the library first, and leaves the reading to one that behaves otherwise."""

import json
import os
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from runner import SANITIZED, WRAPPER, Runner

pytestmark = pytest.mark.skipif(bool(WRAPPER) or SANITIZED, reason="a wrapper or a sanitizer must be loaded first")


@pytest.fixture(scope="module")
def other_hdf5(tmp_path_factory: pytest.TempPathFactory) -> Path:
    library = tmp_path_factory.mktemp("other_hdf5") / "other_hdf5.so"
    source = Path(__file__).with_name("other_hdf5.c")
    subprocess.run([os.environ.get("CC", "cc"), "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    return library


@pytest.mark.parametrize("compression", [None, "gzip", "lzf"])
@pytest.mark.parametrize("way", ["same", "copies", "rewords"])
def test_fallback(shardrun: Runner, other_hdf5: Path, way: str, compression: str | None) -> None:
    # With so many chunks and so few rows, the index is not walked, and each chunk is looked up.
    with h5py.File(shardrun.folder / "in.h5", "w", userblock_size=512) as file:
        data = file.create_dataset("data", (200_000,), "i8", chunks=(10,), fillvalue=3, compression=compression)
        data[:500] = np.arange(500)
    env = {"LD_PRELOAD": str(other_hdf5), "OTHER_HDF5": way}
    process = shardrun.succeed("reduce in.h5 --rows 0:600 --json", env=env)
    assert json.loads(process.stdout)["result"]["sum"] == sum(range(500)) + 300
    assert "never written" in process.stderr
    raw_reads = process.stderr.count("raw read")
    assert raw_reads >= 60 if way == "same" else raw_reads <= 2
