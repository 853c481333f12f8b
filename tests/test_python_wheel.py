"""The wheel holds all that it needs, and lives beside other packages' copies of the same libraries.

scikit-build-core packs it as `pip wheel` would, but from the build folder, so that nothing is compiled again.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from package import sr
from runner import MPI_SETTINGS, MPIRUN, PROGRAM, TIMEOUT_SECONDS

CHECKOUT = Path(__file__).resolve().parents[1]
INSTALL_SCRIPT = PROGRAM.parent / "python/cmake_install.cmake"

BESIDE_OTHERS = """
import importlib, sys
for name in sys.argv[1:]:
    if name == "shardrun":
        import shardrun
        shardrun.scan([1, 2], output="scan.h5", force=True)
    else:
        importlib.import_module(name)
import h5py, netCDF4, pyarrow, pyarrow.parquet
with netCDF4.Dataset("x.nc", "w") as file:
    file.createVariable("x", "f4", file.createDimension("n", 2), compression="zlib")[:] = h5py.File("scan.h5")["scan"]
pyarrow.parquet.write_table(pyarrow.table({"x": [5, 6]}), "x.parquet")
print(shardrun.reduce("x.nc")["sum"], shardrun.reduce("x.parquet")["sum"], shardrun.__file__.startswith(sys.prefix))
"""


def test_the_wheel_in_a_fresh_environment(tmp_path):
    for name in ("scikit_build_core", "netCDF4", "pyarrow"):
        pytest.importorskip(name)
    if not (INSTALL_SCRIPT.exists() and (PROGRAM.parent / "parquet").exists() and shutil.which("cmake")):
        pytest.skip("needs CMake and the folder of a build with Parquet")
    env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "LD_LIBRARY_PATH")}
    env |= {**MPI_SETTINGS, "TMPDIR": str(tmp_path), "HDF5_PLUGIN_PATH": ""}

    def output_of(*words):
        return subprocess.check_output(words, cwd=tmp_path, env=env, text=True, timeout=TIMEOUT_SECONDS)

    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.24)\nproject(built NONE)\n"
        f"install(SCRIPT [[{INSTALL_SCRIPT}]] COMPONENT python)\n"
    )
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    settings = [f"--config-settings={each}" for each in (f"cmake.source-dir={tmp_path}", f"build-dir={tmp_path}/build")]
    output_of(*pip, "wheel", "--no-deps", "--no-build-isolation", *settings, CHECKOUT)
    (wheel,) = tmp_path.glob(f"shardrun-{sr.__version__}-*.whl")

    output_of(sys.executable, "-m", "venv", "--without-pip", "fresh")
    python, command = tmp_path / "fresh/bin/python", tmp_path / "fresh/bin/shardrun"
    output_of(*pip, "--python", python, "install", "--no-deps", "--no-index", "--no-compile", wheel)
    (packages,) = tmp_path.glob("fresh/lib/python*/site-packages")
    (packages / "others.pth").write_text(sysconfig.get_path("platlib"))

    own = packages / "shardrun"
    for binary in [*own.glob("_core*.so"), *own.glob("lib/shardrun"), *own.glob("lib/libshardrun[._]*")]:
        outside = {
            name for name, path in re.findall(r"(\S+) => (.*)", output_of("ldd", binary)) if str(own) not in path
        }
        assert all(re.match(r"lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+)\.so", name) for name in outside), outside

    for order in ("shardrun h5py netCDF4 pyarrow.parquet", "pyarrow.parquet netCDF4 h5py shardrun"):
        assert output_of(python, "-c", BESIDE_OTHERS, *order.split()) == "4.0 11 True\n"
    assert output_of(command, "--version").startswith(f"shardrun {sr.__version__}\nmpi Open MPI")
    assert re.search(r'"ranks": ?2', output_of(*MPIRUN, "-np", "2", command, "reduce", "x.parquet", "--json"))
    assert {"py.typed", "_core.pyi"} <= {path.name for path in own.iterdir()}

    # The program then asks for a library that no machine has.
    program = own / "lib/shardrun"
    program.write_bytes(program.read_bytes().replace(b"libmpi.so", b"libnon.so"))
    assert "mpi none" in output_of(command, "--version") and "11" in output_of(command, "reduce", "x.parquet")
    launched = subprocess.run([*MPIRUN, "-np", "2", command, "doctor"], env=env, capture_output=True, text=True)
    assert launched.returncode == 1 and "several ranks need Open MPI" in launched.stderr
    wheel.unlink()
    shutil.rmtree(tmp_path / "fresh")
