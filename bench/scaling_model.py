"""Extends the counts that scaling.py measures on a few ranks to many GPUs. It is a model, and says so."""

import math
from dataclasses import dataclass

import numpy as np

GPUS = (8, 64, 256, 1024)
INPUT_BYTES = 512e9

# Bytes a second. The first two are an H100 host's, from docs/performance.md; the others are assumed.
ONE_PASS_RATE = 3000e9
KMEANS_RATE = 1790e9
FEED_RATE = 25e9
FILE_SYSTEM_RATE = 500e9
LINK_RATE = 25e9
LINK_SECONDS = 3e-6

# Default k-means of float16 embeddings. The rates are rows a second on an H200, from docs/performance.md.
EMBEDDING_COLUMNS = 768
EMBEDDING_CLUSTERS = 16_384
TRAINING_VISITS = 2500 * EMBEDDING_CLUSTERS
TRAINING_STEPS = 125
TRAINING_RATE = 95e6
LABELLING_RATE = 34e6


@dataclass(frozen=True)
class Line:
    """A quantity that is linear in another."""

    at_zero: float
    slope: float

    @staticmethod
    def fit(x: list[float], y: list[float]) -> "Line":
        """Noise may not make the slope negative."""
        slope = max(0.0, float(np.polyfit(x, y, 1)[0]))
        return Line(float(np.mean(y) - slope * np.mean(x)), slope)

    def __call__(self, x: float) -> float:
        return self.at_zero + self.slope * x


@dataclass(frozen=True)
class Costs:
    """Of one operation."""

    read: float  # for each byte of the busiest rank's shard
    written: float
    kernel_seconds: float
    calls: int
    exchanged: Line  # bytes, by the number of ranks


def collective_seconds(costs: Costs, latency: Line, gpus: int) -> float:
    """A collective climbs a tree and comes down again."""
    levels = math.log2(gpus)
    each = latency(levels) + 2 * levels * LINK_SECONDS
    return costs.calls * each + 2 * costs.exchanged(gpus) / LINK_RATE


def total_seconds(costs: Costs, latency: Line, gpus: int) -> float:
    shard = INPUT_BYTES / gpus
    moving = shard * (costs.read + costs.written) / min(FEED_RATE, FILE_SYSTEM_RATE / gpus)
    return moving + shard * costs.kernel_seconds + collective_seconds(costs, latency, gpus)


def minibatch_seconds(latency: Line, gpus: int) -> tuple[float, float]:
    """In all, and in collectives. Ranks share a step's search, but no gain from that is assumed."""
    shard = INPUT_BYTES / gpus
    # A step gathers its matches and the three arrays of its codes. Unlike a sum, a gather crosses each link once.
    codes_and_matches = TRAINING_VISITS * (EMBEDDING_COLUMNS + 16 + 16)
    exchange = collective_seconds(Costs(1, 0, 0, 4 * TRAINING_STEPS, Line(0, 0)), latency, gpus)
    exchange += codes_and_matches / LINK_RATE
    computing = TRAINING_VISITS / TRAINING_RATE + shard / (2 * EMBEDDING_COLUMNS) / LABELLING_RATE
    return shard / min(FEED_RATE, FILE_SYSTEM_RATE / gpus) + computing + exchange, exchange


def describe(operations: dict[str, Costs], latency: Line) -> str:
    lines = [
        f"A MODEL, not a measurement: seconds for {INPUT_BYTES / 1e9:.0f} GB of input, without the start of MPI, CUDA",
        "and NCCL. In brackets is the part spent in collectives, in ms.\n",
        f"| GPUs | {' | '.join(operations)} | minibatch, {EMBEDDING_COLUMNS} columns, k = {EMBEDDING_CLUSTERS:,} |",
        "|---" * (2 + len(operations)) + "|",
    ]
    for gpus in GPUS:
        cells = (
            f"{total_seconds(costs, latency, gpus):.2f} ({1e3 * collective_seconds(costs, latency, gpus):.1f})"
            for costs in operations.values()
        )
        seconds, exchange = minibatch_seconds(latency, gpus)
        lines.append(f"| {gpus:,} | {' | '.join(cells)} | {seconds:.2f} ({1e3 * exchange:.0f}) |")
    lines += [
        f"\nMeasured: the counts, and a collective's latency: {1e6 * latency(1):.1f} us on two ranks,"
        f" and {1e6 * latency.slope:.1f} us more for each doubling.",
        f"Assumed: a link adds {1e6 * LINK_SECONDS:.0f} us a hop and moves {LINK_RATE / 1e9:.0f} GB/s;"
        f" the file system moves {FILE_SYSTEM_RATE / 1e9:.0f} GB/s, at most {FEED_RATE / 1e9:.0f} GB/s a GPU;",
        f"kernels move {ONE_PASS_RATE / 1e9:,.0f} GB/s, and k-means {KMEANS_RATE / 1e9:,.0f} GB/s an iteration;"
        " nothing overlaps.",
    ]
    return "\n".join(lines)
