"""Options, markers and fixtures of the end-to-end suite."""

import importlib
import os
import subprocess
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from faults import Faults
from runner import MPI_SETTINGS, PROGRAM, Runner

# netCDF4 points HDF5_PLUGIN_PATH at plugins for its own copy of HDF5, which h5py and shardrun must not load.
with patch.dict(os.environ), suppress(ImportError):
    importlib.import_module("netCDF4")

# The Python package that was built beside the program, for the tests and for the interpreters that they start.
sys.path.insert(0, str(PROGRAM.parent / "python"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [sys.path[0], os.environ.get("PYTHONPATH")]))


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--device", choices=["cpu", "gpu"], default="cpu", help="the device that shardrun computes on")
    parser.addoption("--slow", action="store_true", help="also run the multi-gigabyte cases")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "gpu: needs --device gpu")
    config.addinivalue_line("markers", "slow: needs --slow")
    config.addinivalue_line("markers", "smoke: small single-rank runs that together reach every kernel family")


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("gpu") and item.config.getoption("--device") != "gpu":
        pytest.skip("needs --device gpu")
    if item.get_closest_marker("slow") and not item.config.getoption("--slow"):
        pytest.skip("needs --slow")


@pytest.fixture
def shardrun(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Runner]:
    assert PROGRAM.is_file(), f"{PROGRAM} does not exist: build it, or set SHARDRUN"
    yield Runner(tmp_path, request.config.getoption("--device"))
    # pytest keeps the folders of recent runs, which helps debugging but must not fill the disk.
    for path in tmp_path.iterdir():
        if path.lstat().st_size > 2**22:
            path.unlink()


@pytest.fixture
def shell(shardrun: Runner) -> Callable[[str], str]:
    """Runs bash in the test's folder, where the program is both `shardrun` and build/shardrun."""
    build = shardrun.folder / "build"
    build.mkdir()
    (build / "shardrun").symlink_to(PROGRAM)
    settings = {"OMPI_MCA_rmaps_base_oversubscribe": "1", "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe"}

    def run(script: str) -> str:
        env = {**os.environ, **MPI_SETTINGS, **settings, "PATH": f"{build}:{os.environ['PATH']}", "TMPDIR": str(build)}
        command = ["bash", "-ec", script]
        process = subprocess.run(command, cwd=shardrun.folder, env=env, capture_output=True, text=True, check=False)
        assert process.returncode == 0, f"{script}\n{process.stderr}"
        return process.stdout

    return run


@pytest.fixture(scope="session")
def faults(tmp_path_factory: pytest.TempPathFactory) -> Faults:
    return Faults(tmp_path_factory.mktemp("faults"))


@pytest.fixture
def rng(request: pytest.FixtureRequest) -> np.random.Generator:
    """Seeded by the test's name, so its data does not depend on which other tests run."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))
