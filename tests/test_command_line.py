"""Usage errors, the choice of device, and the JSON report."""

import subprocess

import numpy as np
import pytest
from runner import PROGRAM, SANITIZED, Runner

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.mark.parametrize(
    ("command", "phrase"),
    [
        ("integrate {0}", "integrate"),
        ("reduce", ""),
        ("reduce {0} --stats sum,mode", "mode"),
        ("reduce {0} --axis 2", "axis"),
        ("reduce {0} --exclusive", "exclusive"),
        ("reduce {0} --device tpu", "device"),
        ("reduce {0} --nan ignore", "nan"),
        ("reduce {0} --memory plenty", "memory"),
        ("reduce {0} --threads=-1", "threads"),
        ("reduce input0.h5:data", "input0.h5:/data"),
        ("scan {0}", ""),
        ("scan {0} -o --force", "-o needs a value"),
        ("scan {0} --op product -o out.h5", "product"),
        ("scan {0} --dtype complex64 -o out.h5", "complex64"),
        ("add {0} -o out.h5", ""),
        ("kmeans {0} -o out.h5", "-k"),
        ("kmeans {0} -k 0 -o out.h5", "-k"),
        ("kmeans {0} -k 2 --max-iter=-1 -o out.h5", "max-iter"),
        ("kmeans {0} -k 2 --tol=-0.1 -o out.h5", "tol"),
        ("kmeans {0} -k 2 --init best -o out.h5", "best"),
    ],
)
def test_bad_usage(shardrun: Runner, command: str, phrase: str) -> None:
    shardrun.refuse(command.format(shardrun.store([1.0, 2.0, 3.0])), phrase, device="")


def test_bad_usage_is_reported_once_not_once_a_rank(shardrun: Runner) -> None:
    shardrun.refuse(f"reduce {shardrun.store([1])} --colour", "colour", ranks=3)


def test_help_lists_the_commands(shardrun: Runner) -> None:
    text = shardrun.succeed("--help", device="").stdout
    assert [name for name in ("reduce", "scan", "sos", "add", "kmeans", "generate") if name not in text] == []


def test_without_a_gpu(shardrun: Runner) -> None:
    command = f"reduce {shardrun.store([1, 2, 3])}"
    shardrun.refuse(command, device="gpu", env=NO_GPU)
    shardrun.refuse("generate normal --shape 3 -o out.h5", "needs a GPU", device="gpu", env=NO_GPU)
    shardrun.refuse(command, device="gpu", env=NO_GPU, ranks=2)
    report = shardrun.report(command, device="", env=NO_GPU, ranks=2)
    assert (report["device"], report["comm"], report["result"]["sum"]) == ("cpu", "mpi", 6)


@pytest.mark.parametrize(("ranks", "options", "comm"), [(1, "--memory 8G", "none"), (3, "--comm mpi", "mpi")])
def test_report(shardrun: Runner, ranks: int, options: str, comm: str) -> None:
    report = shardrun.report(f"reduce {shardrun.store([1e16, 1, -1e16, 1])} {options}", ranks=ranks)
    assert [report[key] for key in ("op", "ranks", "device", "comm")] == ["reduce", ranks, shardrun.device, comm]
    assert report["result"] == {"sum": 2, "min": -1e16, "max": 1e16, "mean": 0.5, "count": 4, "missing": 0}
    assert report["seconds"].keys() >= {"total", "start", "read", "compute", "combine", "write"}


def test_report_spells_out_values_that_are_not_finite(shardrun: Runner) -> None:
    result = shardrun.report(f"reduce {shardrun.store([float('inf'), float('-inf')])} --stats sum,min,max")["result"]
    assert result == {"sum": "nan", "min": "-inf", "max": "inf"}


def test_result_is_printed_once_without_json(shardrun: Runner) -> None:
    process = shardrun.succeed(f"reduce {shardrun.store([400, 31.25])} --stats sum", ranks=2)
    assert process.stdout.count("431.25") == 1


@pytest.mark.parametrize(
    ("prelude", "message"),
    [
        ("ulimit -f 1", "shardrun: cannot write out.h5: File too large\n"),
        ("ulimit -s 4000000 -v 3000000", "--threads"),  # a thread's stack then exceeds the address space
        ("ulimit -f 1; exec 2>/dev/full", ""),
    ],
)
def test_limits_of_the_system_give_one_plain_line(shardrun: Runner, prelude: str, message: str) -> None:
    if SANITIZED and " -v " in prelude:
        pytest.skip("a sanitizer needs the address space")
    command = f"scan {shardrun.store(np.ones(100_000))} --device cpu --threads 2 -o out.h5"
    words = ["bash", "-c", f'{prelude}; exec "$0" {command}', str(PROGRAM)]
    process = subprocess.run(words, cwd=shardrun.folder, capture_output=True, text=True)
    assert process.returncode == 1
    assert message in process.stderr
    assert shardrun.files() == {"input0.h5"}
