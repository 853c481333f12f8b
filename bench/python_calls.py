#!/usr/bin/env python3
"""Times the Python package beside its peers: small calls, large NumPy arrays, and large arrays on a GPU.

The package is the one that was built beside the program, or else the installed one. `gpu` needs CuPy and PyTorch,
whose sum and cumsum respectively call CUB. Each time is the best of several runs, and every result is
checked against the peer's.
"""

import argparse
import subprocess
import sys
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from program import PROGRAM

sys.path.insert(0, str(PROGRAM.parent / "python"))
import shardrun

Work = Callable[[], Any]


def seconds_of(work: Work, calls: int, runs: int) -> float:
    return min(timeit.repeat(work, number=calls, repeat=runs)) / calls


def compare(name: str, ours: Work, peer_name: str, peer: Work, calls: int = 1, runs: int = 3) -> None:
    our_time, peer_time = (seconds_of(work, calls, runs) for work in (ours, peer))
    unit, scale = ("us", 1e6) if calls > 10 else ("ms", 1e3)
    print(
        f"{name:30} {our_time * scale:9.2f} {unit}   {peer_name:13} {peer_time * scale:9.2f} {unit}"
        f"   {peer_time / our_time:6.2f}x its speed",
        flush=True,
    )


def statistic(x: Any, name: str) -> Any:
    return shardrun.reduce(x, stats=name)[name]


def check(name: str, ours: Any, expected: Any) -> None:
    if not (abs(ours - expected) <= 1e-3 * abs(expected)).all():
        raise SystemExit(f"{name}: wrong result")


def small(_: int) -> None:
    def interpreter(code: str) -> Work:
        return partial(subprocess.run, [sys.executable, "-c", code], cwd=sys.path[0], check=True)

    first_call = "import shardrun; shardrun.reduce([1])"
    compare("import and a first call", interpreter(first_call), "import numpy", interpreter("import numpy"), runs=7)
    x = np.random.default_rng(0).random(100)
    check("sum", statistic(x, "sum"), x.sum())
    compare("sum of 100 values", lambda: shardrun.reduce(x, stats="sum"), "NumPy", x.sum, 1000, 7)
    compare("six statistics of 100 values", lambda: shardrun.reduce(x), "NumPy's sum", x.sum, 1000, 7)

    from sklearn.cluster import KMeans

    for columns, k in [(16, 8), (384, 1024)]:
        rows = np.random.default_rng(0).random((2 * k + 100, columns), np.float32)
        ours, peer = (kind(k, init=rows[:k], max_iter=1, n_init=1).fit(rows) for kind in (shardrun.KMeans, KMeans))
        check("predict", ours.predict(rows[:1]), peer.predict(rows[:1]))
        calls = partial(ours.predict, rows[:1]), partial(peer.predict, rows[:1])
        compare(f"predict a row of {columns}, k={k}", calls[0], "scikit-learn", calls[1], 100, 7)


def host(size: int) -> None:
    for dtype in (np.float32, np.float64):
        x = np.random.default_rng(0).random(size // dtype().itemsize, dtype)
        cases: dict[str, tuple[Work, Work]] = {
            "sum": (partial(statistic, x, "sum"), x.sum),
            "var": (partial(statistic, x, "var"), x.var),
            "p99": (partial(statistic, x, "p99"), partial(np.quantile, x, 0.99)),
            "cumsum": (partial(shardrun.scan, x), x.cumsum),
        }
        for name, (ours, peer) in cases.items():
            if name == "cumsum":  # NumPy's own drifts far off in float32
                check(name, ours()[-1], x.sum(dtype=np.float64))
            else:
                check(name, ours(), peer())
            compare(f"{name} of {x.dtype}", ours, "NumPy", peer)


def gpu(size: int) -> None:
    import cupy
    import torch

    def waiting(work: Work) -> Work:
        return lambda: (work(), cupy.cuda.runtime.deviceSynchronize())

    for dtype in (np.float32, np.float64):
        x, y = cupy.random.random((2, size // dtype().itemsize), dtype)
        rows = x.reshape(-1, 256)
        check("sum", statistic(x, "sum"), x.sum())
        check("scan", shardrun.scan(x)[-1], x.sum())
        check("sos", shardrun.sos(rows), (rows * rows).sum(1))
        check("add", shardrun.add(x, y), x + y)
        # Each copy moves as many bytes as the operation beside it.
        source, target = cupy.empty((2, size * 3 // 2), np.uint8)
        copy = partial(target.data.copy_from_device, source.data)
        cases: list[tuple[str, Work, str, Work]] = [
            ("sum", partial(statistic, x, "sum"), "CUB", x.sum),
            ("scan", partial(shardrun.scan, x), "CUB", partial(torch.from_dlpack(x).cumsum, 0)),
            ("sos", partial(shardrun.sos, rows), "a copy", partial(copy, size // 2)),
            ("add", partial(shardrun.add, x, y), "a copy", partial(copy, size * 3 // 2)),
        ]
        for name, ours, peer_name, peer in cases:
            compare(f"{name} of {x.dtype} on the GPU", ours, peer_name, waiting(peer), runs=10)


def main() -> None:
    parts = {"small": small, "host": host, "gpu": gpu}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--mebibytes", type=int, default=1024, help="the size of a large array")
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options.mebibytes << 20)


if __name__ == "__main__":
    main()
