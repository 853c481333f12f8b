"""Install nvcc, the CUDA runtime and NCCL from conda-forge, with no need for conda.

Usage: install_cuda.py FOLDER
"""

import asyncio
import sys
from pathlib import Path

import rattler

PACKAGES = [
    "cuda-version=12.9",  # its machine code runs on every driver from CUDA 12.0 on
    "cuda-nvcc-impl",  # nvcc without conda's own g++ and sysroot
    "cuda-cudart-static",
    "libcurand-dev",  # clang-tidy includes one of its headers in every CUDA file
    "nccl=2.26",  # recent builds need a newer libstdc++ than Debian 12's
]

# The folder ends up on the program's RPATH, where these would shadow the system's.
COMPILER_RUNTIMES = ("libstdcxx", "libgcc", "libgomp", "_openmp_mutex")


async def install(folder: Path) -> None:
    records = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=rattler.VirtualPackage.detect())
    wanted = [record for record in records if not record.name.normalized.startswith(COMPILER_RUNTIMES)]
    await rattler.install(wanted, folder, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]).resolve()))
