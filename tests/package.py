"""Imports the Python package for a test module, and runs scripts that use it in interpreters of their own."""

import os
import subprocess
import sys
import tempfile
import textwrap

import pytest
from runner import MPI_SETTINGS, MPIRUN, PROGRAM, TIMEOUT_SECONDS

if not (PROGRAM.parent / "python/shardrun").is_dir():
    pytest.skip("needs a build with -DSHARDRUN_PYTHON=ON", allow_module_level=True)

import shardrun as sr

__all__ = ["run_script", "sr"]


def run_script(script: str, ranks: int = 1) -> str:
    """Returns what it printed. It must succeed."""
    launcher = [*MPIRUN, "-np", str(ranks)] if ranks > 1 else []
    code = f"import numpy as np, shardrun\n{textwrap.dedent(script)}"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        env = {**os.environ, **MPI_SETTINGS, "TMPDIR": folder}
        words = [*launcher, sys.executable, "-c", code]
        process = subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert process.returncode == 0, f"exit code {process.returncode}\n{process.stderr}{process.stdout}"
    return process.stdout
