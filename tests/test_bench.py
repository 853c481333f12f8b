"""The benchmarks run, at a tiny size, and notice a wrong result."""

import importlib.util
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest
from runner import MPI_SETTINGS, MPIRUN, PROGRAM, READS_PARQUET, TIMEOUT_SECONDS

BENCH = Path(__file__).parents[1] / "bench"


def run_script(name: str, arguments: str, folder: Path, program: Path = PROGRAM) -> tuple[int, str, Any]:
    """The exit code, what was printed, and the JSON."""
    command = [sys.executable, BENCH / name, *shlex.split(arguments), "--folder", folder, "--json", "record.json"]
    env = {**os.environ, **MPI_SETTINGS, "SHARDRUN": str(program), "TMPDIR": str(folder)}
    process = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert (folder / "record.json").exists(), process.stdout + process.stderr
    return process.returncode, process.stdout, json.loads((folder / "record.json").read_text())


def test_compare(tmp_path: Path) -> None:
    arguments = "whole small files --scale 0.001 --skip-peers cupy,heat,flashlib,sklearn --runs 1"
    code, printed, record = run_script("compare.py", arguments, tmp_path)
    assert code == 0, printed
    assert {row["name"].split(",")[0] for row in record["parts"]["whole"]} == {"reduce", "sos", "scan", "add", "kmeans"}
    assert len(record["parts"]["small"]) >= 10 and len(record["parts"]["files"]) == 2
    peers = [peer for rows in record["parts"].values() for row in rows for peer in row["peers"].values()]
    assert len(peers) >= 20 and all(peer["time"] for peer in peers), printed


def test_compare_statistics(tmp_path: Path) -> None:
    rows = "^(time mean|area mean|monthly means|95th percentile)$|std$|keys|histogram|quantiles"
    arguments = f"series table --scale 0.00002 --only '{rows}' --peers series_pool,duckdb --runs 1"
    code, printed, record = run_script("compare.py", arguments, tmp_path)
    assert code == 0 and [len(part) for part in record["parts"].values()] == [4, 5], printed
    assert all(row["peers"]["series_pool"]["time"] for row in record["parts"]["series"]), printed


def test_compare_caps_a_peer_and_notices_a_wrong_result(tmp_path: Path) -> None:
    program = tmp_path / "wrong-scan"
    program.write_text(f'#!/bin/sh\n[ "$1" = scan ] && set -- "$@" --exclusive\nexec "{PROGRAM}" "$@"\n')
    program.chmod(0o755)
    code, printed, record = run_script("compare.py", "small --only 'sos|scan' --cap 0.001", tmp_path, program)
    sos, scan = record["parts"]["small"]
    assert code == 1 and "wrong result" in scan["error"]
    assert sos["peers"]["numpy"]["is_capped"] and "over 0.001 s" in printed


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
def test_kmeans_peers_goes_on_after_a_failure_and_keeps_its_figures(tmp_path: Path) -> None:
    cases = "3kx16:8 3kx16:8:sorted 3kx16:8:duplicates 3kx16:8:far --device cpu --held-out 1k --no-peer"
    code, printed, record = run_script("kmeans_peers.py", f"{cases} --lloyd --variant=--nonsense --variant=", tmp_path)
    assert code == 1 and printed.count("FAILED") == 4, printed
    for figures in record.values():
        lloyd, ours = figures["runs"]
        assert ours["error"] < 1.1 * lloyd["error"] and ours["seconds"] > 0
    for cached in tmp_path.glob("*.h5"):
        cached.unlink()
    code, printed, again = run_script("kmeans_peers.py", f"{cases} --predict", tmp_path)
    assert code == 0 and printed.count("of Lloyd's") == printed.count("predict:") == 4, printed
    assert [figures["runs"][1]["error"] for figures in again.values()] == [
        figures["runs"][1]["error"] for figures in record.values()
    ]


def test_scaling(tmp_path: Path) -> None:
    arguments = f"scan kmeans --ranks 2,3 --rows 8192 --launcher '{shlex.join(MPIRUN)} -np {{ranks}}'"
    code, printed, record = run_script("scaling.py", arguments, tmp_path)
    assert code == int(bool(record["faults"])) and "MODEL" in printed, printed
    # Reads and results are the same in every run. Peak memory varies by more than these few rows take.
    assert [fault for fault in record["faults"] if "memory" not in fault] == [], printed
    assert [run["rows"] for run in record["runs"]["scan"]["weak"]] == [2 * 8192, 3 * 8192]
    assert record["costs"]["scan"]["read"] == 2


@pytest.mark.gpu
@pytest.mark.parametrize(("block", "values"), [(64, 1001), (128, 300_007), (1024, 5_000_011)])
def test_baselines(block: int, values: int) -> None:
    program = PROGRAM.with_name("bench_baselines")
    if not program.exists():
        pytest.skip("needs a build with -DSHARDRUN_BENCH=ON")
    process = subprocess.run(
        [program, str(block), str(values)], capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )
    assert process.returncode == 0, process.stderr
    assert process.stdout.count("shardrun is") == 8 and "ms an iteration" in process.stdout


def test_formats(tmp_path: Path) -> None:
    parts = "" if READS_PARQUET else "plain zarr"
    code, printed, rows = run_script("formats.py", f"{parts} --mebibytes 1 --runs 1", tmp_path)
    assert code == 0, printed
    assert {".npy", ".fvecs", ".bvecs", ".nc"} <= {row["name"] for row in rows}
