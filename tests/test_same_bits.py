"""One answer, whatever the ranks, threads, vector width and memory limit."""

import math

import numpy as np
import pytest
from checks import assert_same_bits
from kmeans_reference import assert_clustering, lloyd
from numpy.random import Generator
from runner import Runner
from samples import OPERATIONS, blobs, numbers, wide_floats


@pytest.mark.parametrize("operation", OPERATIONS)
def test_any_ranks_and_threads(shardrun: Runner, rng: Generator, operation: str) -> None:
    shape = int(rng.integers(5000, 9000)), int(rng.integers(3, 70))
    command = OPERATIONS[operation].format(*(shardrun.store(wide_floats(rng, shape, spread=12)) for _ in range(2)))
    expected = shardrun.run(f"{command} --threads 1")
    assert_same_bits(shardrun.run(f"{command} --threads 3", ranks=int(rng.choice([3, 5]))), expected)


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "i4"])
@pytest.mark.parametrize("operation", OPERATIONS)
def test_any_vector_width(shardrun: Runner, rng: Generator, operation: str, dtype: str) -> None:
    command = OPERATIONS[operation].format(*(shardrun.store(numbers(rng, (1009, 71), dtype)) for _ in range(2)))
    expected = shardrun.run(command)
    for width in ("16", "32"):
        assert_same_bits(shardrun.run(command, device="cpu", env={"SHARDRUN_VECTOR_BYTES": width}), expected)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_streaming(shardrun: Runner, rng: Generator, operation: str) -> None:
    source = shardrun.store(wide_floats(rng, (135_001, 37), spread=12))  # 40 MB
    command = OPERATIONS[operation].format(source, source)
    assert_same_bits(shardrun.run(f"{command} --memory 16MiB", ranks=2), shardrun.run(f"{command} --threads 7"))


@pytest.mark.parametrize("operation", ["scan-1", "sos"])
def test_rows_split_into_tiles(shardrun: Runner, rng: Generator, operation: str) -> None:
    command = OPERATIONS[operation].format(shardrun.store(wide_floats(rng, (3, 1_500_001), spread=12)))
    assert_same_bits(shardrun.run(f"{command} --memory 16MiB --threads 3", ranks=2), shardrun.run(command))


def test_kmeans_whose_labels_alone_exceed_memory(shardrun: Runner, rng: Generator) -> None:
    data = blobs(rng, 5_000_003, 2, 3)
    output = shardrun.run(f"kmeans {shardrun.store(data)} -k 3 --init first --max-iter 2 --memory 16MiB")
    assert_clustering(output, lloyd(data, data[:3], max_iter=2))


def test_any_layout(shardrun: Runner, rng: Generator) -> None:
    data = wide_floats(rng, (20_011, 5), spread=12)
    chunked = shardrun.store(data.astype(">f8"), chunks=(999, 2), compression="gzip")
    assert_same_bits(shardrun.run(f"scan {chunked}", ranks=2), shardrun.run(f"scan {shardrun.store(data)}"))


def test_ten_scans_of_a_million_floats(shardrun: Runner, rng: Generator) -> None:
    command = f"scan {shardrun.store(rng.standard_normal(1_000_000))}"
    first = shardrun.run(command)
    for _ in range(9):
        assert_same_bits(shardrun.run(command), first)


def test_nan_has_one_bit_pattern(shardrun: Runner) -> None:
    payloads = np.array([0x7FF8_0000_0000_0123, 0xFFF8_0000_0000_0000, 0x7FF0_0000_0000_0001], "u8").view("f8")
    data = np.array([[math.inf, -math.inf], [payloads[0], 1], [1, payloads[1]], [payloads[2], 1]])
    source, mirrored = shardrun.store(data), shardrun.store(data[:, ::-1])
    patterns = set()
    for command in ["reduce {0} --axis 1", "scan {0}", "scan {0} --op max --axis 1", "sos {0}", "add {0} {1}"]:
        results = shardrun.run(command.format(source, mirrored)).data.values()
        found = {bits for values in results for bits in values[np.isnan(values)].view("u8").tolist()}
        assert found, command
        patterns |= found
    assert len(patterns) == 1, [hex(bits) for bits in patterns]


@pytest.mark.parametrize("operation", ["reduce-0", "scan-all", "kmeans"])
def test_verify_passes_and_changes_nothing(shardrun: Runner, rng: Generator, operation: str) -> None:
    source = shardrun.store(wide_floats(rng, (3001, 7), "f4", spread=12))
    command = OPERATIONS[operation].format(source, source)
    assert_same_bits(shardrun.run(f"{command} --verify", ranks=2), shardrun.run(command, device="cpu"))
