"""The GPU gives the CPU's bits: alone, streaming, and combining through NCCL or MPI."""

import math
import os
import subprocess

import numpy as np
import pytest
from checks import assert_same_bits
from numpy.random import Generator
from runner import Output, Runner
from samples import OPERATIONS, blobs, wide_floats

pytestmark = pytest.mark.gpu

ONE_GPU = {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]}


def assert_same_as_cpu(shardrun: Runner, command: str, comm: str, *outputs: Output) -> None:
    expected = shardrun.run(command, device="cpu")
    for output in outputs:
        assert (output.report["device"], output.report["comm"]) == ("gpu", comm)
        assert_same_bits(output, expected)


def run_with_nccl(shardrun: Runner, command: str, ranks: int) -> Output:
    return shardrun.run(f"{command} --comm nccl", ranks=ranks, env=ONE_GPU, separate_nccl_hosts=True)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_data_that_fits_gpu_memory_or_streams(shardrun: Runner, rng: Generator, operation: str) -> None:
    source = shardrun.store(wide_floats(rng, (76_001, 131), "f4", spread=24))  # 40 MB
    command = OPERATIONS[operation].format(source, source)
    assert_same_as_cpu(shardrun, command, "none", shardrun.run(command), shardrun.run(f"{command} --gpu-memory 16MiB"))


def test_labels_larger_than_gpu_memory(shardrun: Runner, rng: Generator) -> None:
    command = OPERATIONS["kmeans"].format(shardrun.store(blobs(rng, 5_000_003, 2, 5)))
    assert_same_as_cpu(shardrun, command, "none", shardrun.run(f"{command} --gpu-memory 16MiB"))


@pytest.mark.parametrize("operation", ["reduce-all", "reduce-0", "scan-all", "scan-0", "kmeans"])
def test_nccl_on_two_and_four_ranks(shardrun: Runner, rng: Generator, operation: str) -> None:
    command = OPERATIONS[operation].format(shardrun.store(wide_floats(rng, (10_007, 7), spread=12)))
    assert_same_as_cpu(shardrun, command, "nccl", *(run_with_nccl(shardrun, command, ranks) for ranks in (2, 4)))


def test_nccl_keeps_nan_and_negative_zero_with_an_empty_shard(shardrun: Runner) -> None:
    data = np.array([[1, 0.0, math.inf], [math.nan, -0.0, 1], [2, 0.0, -math.inf]])
    command = OPERATIONS["reduce-0"].format(shardrun.store(data))
    assert_same_as_cpu(shardrun, command, "nccl", run_with_nccl(shardrun, command, 4))


def test_nccl_on_one_rank(shardrun: Runner) -> None:
    command = f"reduce {shardrun.store([1e16, 1, -1e16, 1])}"
    assert_same_as_cpu(shardrun, command, "nccl", shardrun.run(f"{command} --comm nccl"))


def test_error_on_one_rank_ends_an_nccl_run(shardrun: Runner) -> None:
    command = f"kmeans {shardrun.store([1, 2, 3, math.nan])} -k 2 --comm nccl -o out.h5"
    shardrun.refuse(command, "row 3", ranks=2, env=ONE_GPU, separate_nccl_hosts=True)


def test_ranks_that_share_a_gpu_combine_through_mpi(shardrun: Runner) -> None:
    command = f"reduce {shardrun.store([1e16, 1, -1e16, 1])}"
    assert_same_as_cpu(shardrun, command, "mpi", shardrun.run(command, ranks=2, env=ONE_GPU))


def test_a_fit_that_proves_long_moves_to_the_gpu_with_the_same_bits(shardrun: Runner, rng: Generator) -> None:
    # Too small for the GPU to be chosen at the start, but it never settles, and the CPU has one thread.
    command = f"kmeans {shardrun.store(rng.random((300_000, 8), np.float32))} -k 60 --init random --tol 1e-9"
    moved = shardrun.run(f"{command} --threads 1", device="auto")
    assert moved.report["device"] == "gpu" and moved.report["bytes_read"] == 2 * 300_000 * 8 * 4
    assert_same_bits(moved, shardrun.run(command, device="cpu"))


def test_an_nccl_that_cannot_be_loaded_is_named(shardrun: Runner) -> None:
    (shardrun.folder / "libnccl.so.2").write_text("not a library")
    env = {"LD_LIBRARY_PATH": f"{shardrun.folder}:{os.environ.get('LD_LIBRARY_PATH', '')}"}
    command = f"reduce {shardrun.store([1, 2])} --comm nccl"
    shardrun.refuse(command, "cannot load NCCL", "--comm mpi", codes=(1,), env=env)


def test_an_nccl_that_is_too_old_is_named(shardrun: Runner) -> None:
    source = "int ncclGetVersion(int* code) { *code = 22304; return 0; }"
    library = shardrun.folder / "libnccl.so.2"
    subprocess.run(["cc", "-shared", "-fPIC", "-x", "c", "-o", library, "-"], input=source, text=True, check=True)
    env = {"LD_LIBRARY_PATH": f"{shardrun.folder}:{os.environ.get('LD_LIBRARY_PATH', '')}"}
    command = f"reduce {shardrun.store([1, 2])} --comm nccl"
    shardrun.refuse(command, "NCCL 2.23.4 is older than 2.24", "--comm mpi", codes=(1,), env=env)
