"""What the user asked a comparison to cover."""

import importlib.util
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

PEER_MODULES = {
    "numpy": "numpy",
    "pool": "h5py",
    "stream": "h5py",
    "cupy": "cupy",
    "heat": "heat",
    "sklearn": "sklearn",
    "flashlib": "flashlib",
    "series_pool": "h5py",
    "xarray": "xarray dask netCDF4",
    "cdo": "",
    "duckdb": "duckdb pyarrow",
}
GPU_PEERS = ("cupy", "flashlib")


def is_installed(peer: str) -> bool:
    """A peer without modules is a program."""
    modules = PEER_MODULES[peer].split()
    return all(map(importlib.util.find_spec, modules)) if modules else shutil.which(peer) is not None


@dataclass(frozen=True)
class Selection:
    folder: Path
    scale: float
    only: str
    has_gpu: bool
    named_peers: list[str] | None
    skipped_peers: list[str]
    cap: float | None
    runs: int

    def has_row(self, name: str) -> bool:
        return re.search(self.only, name) is not None

    def has_peer(self, name: str) -> bool:
        is_wanted = name not in self.skipped_peers and (self.named_peers is None or name in self.named_peers)
        return is_wanted and is_installed(name) and (self.has_gpu or name not in GPU_PEERS)

    def rows(self, full_count: int, k: int = 1) -> int:
        return max(round(full_count * self.scale), 16 * k)
