#!/usr/bin/env python3
"""Times k-means on the GPU beside FlashLib, in ms an iteration, and checks both against float64.

Needs PyTorch with CUDA, h5py and, unless --no-peer, FlashLib 0.3.
Usage: bench/kmeans_gpu.py [headline] [sweep] [whole] [streaming] [--no-peer] [--folder DIR]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import h5py
import torch

PROGRAM = Path(os.environ.get("SHARDRUN", Path(__file__).parents[1] / "build" / "shardrun")).absolute()
ITERATIONS = 20
FIXED_RUN = f"--init first --tol 0 --max-iter {ITERATIONS}"

# shardrun surveys the rows behind the upload. That is preparation too, so it is charged as one read at this rate.
READ_BYTES_A_SECOND = 3e12


def blobs(rows: int, columns: int, k: int) -> torch.Tensor:
    centres = torch.randn(2 * k, columns, device="cuda")
    return torch.randn(rows, columns, device="cuda").add_(centres[torch.randint(2 * k, (rows,), device="cuda")])


KINDS: dict[str, Callable[[int, int, int], torch.Tensor]] = {
    "blobs": blobs,
    "float16": lambda *shape: blobs(*shape).half(),
    "float64": lambda *shape: blobs(*shape).double().mul_(1.1),
    "shifted": lambda *shape: blobs(*shape).add_(1000),
    "uniform": lambda rows, columns, _: torch.rand(rows, columns, device="cuda"),
    "scales": lambda rows, columns, k: blobs(rows, columns, k) * torch.logspace(4, -4, columns, device="cuda"),
    "one loud": lambda rows, columns, k: blobs(rows, columns, k) * (1 + 999 * torch.eye(columns, device="cuda")[3]),
}


@dataclass(frozen=True)
class Case:
    rows: int
    columns: int
    k: int
    kind: str = "blobs"

    def __str__(self) -> str:
        return f"{self.rows / 1e6:g}M x {self.columns}, k={self.k}, {self.kind}"

    def write(self, folder: Path) -> torch.Tensor:
        torch.manual_seed(0)
        data = KINDS[self.kind](self.rows, self.columns, self.k)
        with h5py.File(folder / "data.h5", "w") as file:
            file["data"] = data.cpu().numpy()
        return data


MILLION = 1_000_000
HEADLINE = [
    Case(50 * MILLION, 3, 16),
    Case(10 * MILLION, 34, 32),
    Case(10 * MILLION, 64, 256),
    Case(10 * MILLION, 128, 1024),
    Case(MILLION, 768, 4096),
]
SWEEP = [
    *(Case(min(10 * MILLION, 200 * MILLION // columns), columns, 256) for columns in (1, 2, 7, 50, 100, 300, 2000)),
    *(Case(2 * MILLION, 50, k) for k in (1, 2, 33, 1000, 65536)),
    *(Case(4 * MILLION, 50, 256, kind) for kind in list(KINDS)[1:]),
]


def shardrun(folder: Path, options: str) -> tuple[dict[str, Any], float]:
    command = [str(PROGRAM), "kmeans", "data.h5", "-o", "out.h5", "--force", "--json", *options.split()]
    began = time.perf_counter()
    report = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout
    return json.loads(report), time.perf_counter() - began


def flashlib_kmeans() -> Callable[..., Any]:
    sys.modules["flashlib.primitives.kmeans.cutedsl"] = MagicMock()  # its other back end, which needs CuteDSL
    from flashlib.primitives.kmeans.triton import batch_kmeans_Euclid

    kmeans: Callable[..., Any] = batch_kmeans_Euclid
    return kmeans


def flashlib_milliseconds(data: torch.Tensor, k: int) -> float:
    seconds = []
    for iterations in (1, ITERATIONS, ITERATIONS):  # the first compiles
        torch.cuda.synchronize()
        began = time.perf_counter()
        flashlib_kmeans()(data[None], k, max_iters=iterations, tol=0.0, init_centroids=data[None, :k].clone())
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - began)
    return 1e3 * min(seconds[1:]) / ITERATIONS


def check_labels(data: torch.Tensor, folder: Path) -> None:
    """Compares an even sample of the labels with the definition."""
    with h5py.File(folder / "out.h5") as file:
        centroids = torch.from_numpy(file["centroids"][...]).cuda()
        step = max(1, len(data) * centroids.numel() // 10**10, len(data) * len(centroids) // 10**8)
        labels = torch.from_numpy(file["labels"][...][::step]).cuda()
    rows = data[::step].double()
    distances = torch.zeros(len(rows), len(centroids), dtype=torch.float64, device="cuda")
    for column in range(rows.shape[1]):
        distances += (rows[:, column, None] - centroids[:, column]).square_()
    if wrong := int((distances.argmin(1) != labels).sum()):
        raise SystemExit(f"{wrong} of {len(rows)} labels are not the nearest centroid")


def time_iterations(case: Case, folder: Path, peer_types: list[torch.dtype], with_seeding: bool) -> None:
    data = case.write(folder)
    report, _ = shardrun(folder, f"-k {case.k} --device gpu {FIXED_RUN}")
    check_labels(data, folder)
    iterations = report["result"]["iterations"]
    seconds = report["stages"]["prepare"] + report["stages"]["iterate"] + data.nbytes / READ_BYTES_A_SECOND
    ours = 1e3 * seconds / iterations
    line = f"{case!s:32} {ours:7.3f} ms x {iterations:2}"
    for dtype in peer_types:
        theirs = flashlib_milliseconds(data.to(dtype), case.k)
        line += f" | FlashLib {str(dtype)[6:]} {theirs:6.2f} ms, {theirs / ours:5.2f}x"
    if with_seeding:
        seeding = shardrun(folder, f"-k {case.k} --device gpu --max-iter 0")[0]["stages"]["seed"]
        line += f" | seeding {1e3 * seeding:5.1f} ms = {1e3 * seeding / ours:4.1f} iterations"
    print(line, flush=True)


def flashlib_script(folder: Path, k: int) -> None:
    """What a user of FlashLib would run."""
    with h5py.File(folder / "data.h5") as file:
        data = torch.from_numpy(file["data"][...]).cuda()[None]
    labels, centroids, _ = flashlib_kmeans()(data, k, max_iters=ITERATIONS, tol=0.0, init_centroids=data[:, :k].clone())
    with h5py.File(folder / "peer.h5", "w") as file:
        file["labels"], file["centroids"] = labels[0].cpu().numpy(), centroids[0].cpu().numpy()


def time_whole_command(folder: Path, with_peer: bool) -> None:
    case = HEADLINE[2]
    case.write(folder)
    os.sync()
    report, ours = min((shardrun(folder, f"-k {case.k} {FIXED_RUN}") for _ in range(3)), key=lambda run: run[1])
    print(f"whole command, {case}: {ours:.3f} s on the {report['device']} {report['seconds']}", flush=True)
    seconds = []
    for _ in range(2 if with_peer else 0):  # the first may fill Triton's cache
        began = time.perf_counter()
        subprocess.run([sys.executable, __file__, "flashlib-script", "--folder", folder], check=True)
        seconds.append(time.perf_counter() - began)
    if seconds:
        print(f"the FlashLib script: {min(seconds):.2f} s, {min(seconds) / ours:.1f}x", flush=True)


def time_streaming(folder: Path) -> None:
    case = HEADLINE[2]
    size = case.write(folder).nbytes
    subprocess.run([PROGRAM.with_name("bench_transfer"), folder / "data.h5"], check=True)
    options = f"-k {case.k} --device gpu --gpu-memory 1GiB {FIXED_RUN}"
    # So short a run keeps nothing in host memory. It labels the rows, finds the inertia and writes the labels.
    streamed = (shardrun(folder, f"{options} --max-iter 0")[0]["bytes_read"] - size) / 3
    for source, limit in (("host memory", ""), ("the file", "--memory 900MiB")):
        report, _ = shardrun(folder, f"{options} {limit}")
        passes = report["result"]["iterations"] + 2
        from_file = (report["bytes_read"] - size) / (passes + 1)
        rate = streamed * passes / report["stages"]["iterate"] / 1e9
        shares = f"{streamed / size:.0%} of the rows stream, {from_file / size:.0%} from the file"
        print(f"from {source}: {rate:.1f} GB/s; {shares}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["headline", "sweep", "whole", "streaming"])
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    if options.parts == ["flashlib-script"]:
        return flashlib_script(options.folder, HEADLINE[2].k)
    peer_types = [] if options.no_peer else [torch.float32, torch.float16]
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        for case in HEADLINE if "headline" in options.parts else []:
            time_iterations(case, Path(name), peer_types, with_seeding=True)
        for case in SWEEP if "sweep" in options.parts else []:
            time_iterations(case, Path(name), [], with_seeding=False)
        if "whole" in options.parts:
            time_whole_command(Path(name), not options.no_peer)
        if "streaming" in options.parts:
            time_streaming(Path(name))


if __name__ == "__main__":
    main()
