"""Signals, ranks that stop or die, and launches that are wrong."""

import contextlib
import errno
import os
import signal
import socket
import time
from collections.abc import Iterator
from pathlib import Path
from signal import SIGCONT, SIGINT, SIGKILL, SIGSTOP, SIGTERM, SIGUSR1, SIGUSR2
from typing import BinaryIO

import numpy as np
import pytest
from runner import Runner
from running import ONE_GPU, Ended, Running, start, wait_until

HOST = socket.gethostname()
TIMEOUT = 2  # only for tests of timeouts, since a busy machine may keep a sound rank waiting as long
IMPATIENT = f"--timeout {TIMEOUT}"


def open_when_read(pipe: Path) -> BinaryIO:
    opened: list[int] = []

    def try_open() -> list[int]:
        try:
            opened.append(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK))
        except OSError as error:
            assert error.errno == errno.ENXIO
        return opened

    wait_until(try_open, f"a reader of {pipe.name}")
    return os.fdopen(opened[0], "wb", buffering=0)


@contextlib.contextmanager
def held_scan(shardrun: Runner, ranks: int, options: str = "") -> Iterator[tuple[Running, BinaryIO]]:
    """A run whose rank 0 is blocked in a read until the pipe is closed, while the others wait for it."""
    shardrun.store(np.ones(1_000_000), name="ones.h5")
    os.mkfifo(shardrun.folder / "list")
    command = f"scan @list:/data -o out.h5 --device {shardrun.device} {options}"
    with start(shardrun, command, ranks) as run, open_when_read(shardrun.folder / "list") as pipe:
        pipe.write(b"ones.h5\n")
        yield run, pipe


@contextlib.contextmanager
def endless_kmeans(shardrun: Runner, options: str = "", nccl: bool = False) -> Iterator[Running]:
    """Two ranks that combine all the time, and have claimed out.h5."""
    source = shardrun.store(np.random.default_rng(0).random((10_000, 4)), name="points.h5")
    command = f"kmeans {source} -k 20 --restarts 1000000 -o out.h5 --device {shardrun.device} {IMPATIENT}"
    with start(shardrun, f"{command} {options}", 2, nccl=nccl) as run:
        wait_until(lambda: ".out.h5.partial" in shardrun.files(), "the output's draft")
        time.sleep(0.2)
        yield run


def assert_scan_works(shardrun: Runner, options: str = "") -> None:
    shardrun.succeed(f"scan ones.h5 -o out.h5 {options}", ranks=2)
    assert shardrun.read("out.h5", "scan", -1) == 1_000_000
    assert shardrun.files() - {"list"} == {"ones.h5", "out.h5"}


def assert_blames(ended: Ended, *ranks: int) -> None:
    names = ", ".join(f"rank {rank} on {HOST}" for rank in ranks)
    assert ended.messages == [f"shardrun: {names} stopped responding (--timeout {TIMEOUT})"], ended.stderr
    assert ended.code == 1


def assert_stopped(shardrun: Runner, ended: Ended) -> None:
    assert ended.code == 75, ended.stderr
    assert len(ended.messages) == 1 and "rank" not in ended.messages[0]
    assert "out.h5" not in shardrun.files()


@pytest.mark.parametrize(
    ("number", "ranks", "target"), [(SIGUSR1, 1, 0), (SIGINT, 1, 0), (SIGUSR1, 3, 2), (SIGTERM, 3, 0), (SIGINT, 2, 1)]
)
def test_signal_to_one_rank_stops_all(shardrun: Runner, number: signal.Signals, ranks: int, target: int) -> None:
    with held_scan(shardrun, ranks) as (run, pipe):
        run.deliver(number, target)
        pipe.close()
        assert_stopped(shardrun, run.end())
    assert_scan_works(shardrun)


def test_signal_to_mpirun(shardrun: Runner) -> None:
    with held_scan(shardrun, 2) as (run, pipe):
        run.suspend(0, 1)  # so that the signal stays pending, where it can be seen
        run.process.send_signal(SIGUSR2)  # which every mpirun passes on
        wait_until(lambda: all(run.has_signal(rank, "ShdPnd", SIGUSR2) for rank in (0, 1)), "mpirun to pass it on")
        run.send(SIGCONT, 0, 1)
        wait_until(lambda: not run.has_signal(0, "ShdPnd", SIGUSR2), "rank 0 to take it")
        pipe.close()
        assert_stopped(shardrun, run.end())


def test_signal_while_mpi_starts(shardrun: Runner) -> None:
    command = f"scan {shardrun.store(np.ones(1000))} -o out.h5 --device {shardrun.device}"
    with start(shardrun, command, 2, prelude="[ $rank = 0 ] || until [ -e go ]; do sleep 0.01; done") as run:
        run.await_handlers(0)
        for _ in range(30):
            run.send(SIGUSR1, 0)
            time.sleep(0.01)
        (shardrun.folder / "go").touch()
        assert_stopped(shardrun, run.end())


def test_second_interrupt_ends_a_bare_run(shardrun: Runner) -> None:
    with held_scan(shardrun, 1) as (run, _):
        assert run.has_signal(0, "SigCgt", SIGINT)
        run.deliver(SIGINT, 0)
        assert run.is_alive(0)
        run.send(SIGINT, 0)
        assert run.end().code == -SIGINT


@pytest.mark.parametrize("command", ["info @pipe", "import pipe -o out.h5"])
def test_command_without_checkpoints_dies_of_a_signal(shardrun: Runner, command: str) -> None:
    os.mkfifo(shardrun.folder / "pipe")
    with start(shardrun, command) as run, open_when_read(shardrun.folder / "pipe"):
        run.send(SIGTERM, 0)
        assert run.end().code == -SIGTERM


@pytest.mark.parametrize(("stopped", "blamed"), [([2], [2]), ([0], [0]), ([1, 3], [1, 3]), ([0, 1], [0])], ids=str)
def test_stopped_rank_ends_the_job(shardrun: Runner, stopped: list[int], blamed: list[int]) -> None:
    with held_scan(shardrun, 4, IMPATIENT) as (run, _):
        run.send(SIGSTOP, *stopped)
        assert_blames(run.end(), *blamed)
    assert "out.h5" not in shardrun.files()
    assert_scan_works(shardrun)


@pytest.mark.parametrize("stopped", [[0], [1, 2]], ids=str)
def test_rank_stopped_before_mpi_has_started(shardrun: Runner, stopped: list[int]) -> None:
    prelude = f"case $rank in {'|'.join(map(str, stopped))}) kill -STOP $$;; esac"
    with start(shardrun, f"reduce {shardrun.store([1])} {IMPATIENT}", 4, prelude) as run:
        assert_blames(run.end(), *stopped)


def test_rank_stopped_while_another_reports_an_error(shardrun: Runner) -> None:
    with held_scan(shardrun, 3, IMPATIENT) as (run, pipe):
        run.send(SIGSTOP, 1)
        pipe.write(b"absent.h5\n")
        pipe.close()
        ended = run.end()
    # Whether the error is printed first depends on how far rank 1 had come.
    assert ended.code == 1 and len(ended.messages) <= 2
    assert f"rank 1 on {HOST} stopped responding" in ended.messages[-1]


@pytest.mark.parametrize("rank", [0, 1])
def test_rank_stopped_while_mpi_ends(shardrun: Runner, rank: int) -> None:
    """The last thing that a rank does before it leaves MPI is to set a timer."""
    command = f"reduce {shardrun.store([1])} --device cpu {IMPATIENT}"
    with start(shardrun, command, 2) as run:
        timers = Path(f"/proc/{run.pid(rank)}/timers")
        try:
            wait_until(lambda: not run.is_alive(rank) or timers.read_text(), "MPI to end")
        except (FileNotFoundError, ProcessLookupError):
            pytest.skip("the rank's timers cannot be seen")
        run.send(SIGSTOP, rank)
        ended = run.end()
    if ended.code == 0:
        pytest.skip("the rank exited first")
    if ended.code != 128 + SIGKILL:  # with no rank left to name it
        assert_blames(ended, rank)


def test_slow_rank_is_not_a_stopped_one(shardrun: Runner) -> None:
    with held_scan(shardrun, 3, IMPATIENT) as (run, pipe):
        time.sleep(2 * TIMEOUT)
        pipe.close()
        ended = run.end()
    assert (ended.code, ended.messages) == (0, [])


def test_slow_start_is_not_a_stopped_rank(shardrun: Runner) -> None:
    command = f"reduce {shardrun.store([1])} {IMPATIENT}"
    with start(shardrun, command, 2, prelude=f"[ $rank = 0 ] || sleep {2 * TIMEOUT}") as run:
        ended = run.end()
    assert (ended.code, ended.messages) == (0, [])


def test_suspending_every_rank_is_no_failure(shardrun: Runner) -> None:
    with held_scan(shardrun, 3, IMPATIENT) as (run, pipe):
        run.send(SIGSTOP, 0, 1, 2)
        time.sleep(2 * TIMEOUT)
        run.send(SIGCONT, 0, 1, 2)
        time.sleep(0.5)
        pipe.close()
        ended = run.end()
    assert (ended.code, ended.messages) == (0, [])


@pytest.mark.parametrize("rank", [0, 2])
def test_killed_rank_leaves_the_earlier_result_whole(shardrun: Runner, rank: int) -> None:
    (shardrun.folder / "out.h5").write_text("earlier")
    with held_scan(shardrun, 3, "--force") as (run, _):
        run.send(SIGKILL, rank)
        ended = run.end()
    assert ended.code != 0 and len(ended.messages) <= 1
    assert (shardrun.folder / "out.h5").read_text() == "earlier"
    assert_scan_works(shardrun, "--force")


def test_output_is_refused_to_others_until_the_job_has_ended(shardrun: Runner) -> None:
    command = f"scan {shardrun.store([1, 2, 3])} -o out.h5"
    with endless_kmeans(shardrun) as run:
        shardrun.refuse(command, "another run")
        run.send(SIGSTOP, 0)
        assert_blames(run.end(), 0)
    shardrun.succeed(command)
    assert shardrun.files() == {"input0.h5", "points.h5", "out.h5"}


def test_rank_that_cannot_see_its_file(shardrun: Runner) -> None:
    command = f"scan {shardrun.store(np.ones(1_000_000), name='local.h5')} -o {shardrun.folder}/out.h5"
    (shardrun.folder / "elsewhere").mkdir()
    with start(shardrun, command, 3, prelude="[ $rank != 2 ] || cd elsewhere") as run:
        ended = run.end()
    assert ended.code == 2 and len(ended.messages) == 1 and "local.h5" in ended.messages[0]
    assert shardrun.files() == {"local.h5", "elsewhere"}


def test_failure_names_rank_and_host(shardrun: Runner) -> None:
    with start(shardrun, f"reduce {shardrun.store([1])}", 2, prelude="exec >/dev/full") as run:
        ended = run.end()
    assert ended.code == 1
    assert ended.messages == [f"shardrun: rank 0 on {HOST}: cannot write to standard output: No space left on device"]


ALLOCATION = {"SLURM_JOB_ID": "7", "SLURM_NTASKS": "4", "SLURM_NPROCS": "4", "SLURM_PROCID": "0"}
SRUN = {**ALLOCATION, "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "4"}
PMI2 = {"PMI_RANK": "0", "PMI_SIZE": "4"}
PMIX = {"PMIX_RANK": "0", "PMIX_NAMESPACE": "slurm.pmix.7.0", "SLURM_NODELIST": "n1"}
TYPED = {"SLURM_PTY_PORT": "1", "SLURM_TASK_PID": str(os.getpid())}


@pytest.mark.parametrize("env", [PMI2, {"PMI_SIZE": "4"}, PMI2 | {"MPI_LOCALNRANKS": "4"}], ids=str)
def test_ranks_of_another_mpis_launcher_are_refused(shardrun: Runner, env: dict[str, str]) -> None:
    shardrun.refuse(f"scan {shardrun.store([1, 2, 3])} -o out.h5", "4 tasks", "not joined by MPI", env=env)


@pytest.mark.parametrize("env", [SRUN, SRUN | PMI2], ids=["none", "pmi2"])
def test_srun_without_pmix_is_refused_once(shardrun: Runner, env: dict[str, str]) -> None:
    command = f"scan {shardrun.store([1, 2, 3])} -o out.h5"
    shardrun.refuse(command, "4 tasks", "--mpi=pmix", env=env)
    other = shardrun.launch(command, env=env | {"SLURM_PROCID": "3"})
    assert (other.returncode, other.stderr, shardrun.files()) == (2, "", {"input0.h5"})


@pytest.mark.parametrize(
    "env",
    [
        ALLOCATION,
        SRUN | PMI2 | {"SLURM_STEP_NUM_TASKS": "1", "PMI_SIZE": "1"},
        SRUN | PMIX | {"SLURM_STEP_NUM_TASKS": "1"},
        SRUN | TYPED,
        SRUN | TYPED | PMIX,
        SRUN | TYPED | PMI2,
    ],
    ids=["batch script", "one task", "one task of PMIx", "shell", "shell under PMIx", "shell under PMI-2"],
)
def test_bare_run_inside_an_allocation(shardrun: Runner, env: dict[str, str]) -> None:
    output = shardrun.run(f"scan {shardrun.store([1, 2, 3])}", env=env)
    assert (output.report["ranks"], output["scan"].tolist()) == (1, [1, 3, 6])


@pytest.mark.gpu
def test_ranks_that_see_one_gpu_use_it_and_say_that_they_share(shardrun: Runner) -> None:
    output = shardrun.run(f"scan {shardrun.store([1, 2, 3])}", ranks=2, env=ONE_GPU)
    assert (output.report["device"], output.report["comm"]) == ("gpu", "mpi")
    assert output.stderr.count("share a GPU") == 1


@pytest.mark.gpu
def test_rank_without_a_gpu_is_named(shardrun: Runner) -> None:
    command = f"reduce {shardrun.store([1])} --device gpu"
    with start(shardrun, command, 2, prelude="[ $rank = 0 ] || export CUDA_VISIBLE_DEVICES=") as run:
        ended = run.end()
    assert ended.code == 2 and len(ended.messages) == 1 and f"rank 1 on {HOST}" in ended.messages[0]


@pytest.mark.gpu
@pytest.mark.parametrize("rank", [0, 1])
def test_nccl_that_cannot_start_on_one_rank(shardrun: Runner, rank: int) -> None:
    command = f"reduce {shardrun.store([1, 2, 3])} --comm nccl"
    with start(shardrun, command, 2, f"[ $rank != {rank} ] || export NCCL_SOCKET_IFNAME=absent", nccl=True) as run:
        ended = run.end()
    assert ended.code == 1 and len(ended.messages) == 1, ended.stderr
    assert f"rank {rank} on {HOST}: NCCL failed" in ended.messages[0]


@pytest.mark.gpu
@pytest.mark.parametrize("rank", [0, 1])
def test_rank_stopped_under_nccl(shardrun: Runner, rank: int) -> None:
    with endless_kmeans(shardrun, "--comm nccl", nccl=True) as run:
        time.sleep(6)  # for NCCL to start
        run.send(SIGSTOP, rank)
        assert_blames(run.end(), rank)
