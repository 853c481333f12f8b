#!/usr/bin/env python3
"""Times `KMeans.fit` and `predict` beside e-means, in one process and on tensors that are already on the device.

The cases and the error are those of kmeans_peers.py. Each time is the whole call's, and the best of the runs after a
warm-up. Needs PyTorch. PEER_SITE may list folders with the peer's packages.
"""

import argparse
import os
import site
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from embeddings import HELD_OUT, make
from kmeans_cases import DEFAULTS, Case
from kmeans_error import mean_squared_distance
from kmeans_fits import EMEANS, Fit, as_operands, clock, emeans
from program import PROGRAM

sys.path.insert(0, str(PROGRAM.parent / "python"))
import shardrun


def fit_ours(rows: torch.Tensor, k: int) -> Fit:
    model = shardrun.KMeans(k, device="gpu" if rows.is_cuda else "cpu")
    began = clock(rows)
    model.fit(rows)
    fitted = clock(rows)
    labels = model.predict(rows)
    ended = clock(rows)
    if not torch.equal(labels, model.labels_):
        raise SystemExit("predict gave other labels than the fit")
    return Fit(model.cluster_centers_, fitted - began, ended - fitted)


def measure(name: str, fit: Callable[[], Fit], testing: torch.Tensor, runs: int) -> tuple[float, float]:
    fits = [fit() for _ in range(runs + 1)][1:]
    seconds, labelling = min(each.seconds for each in fits), min(each.labelling_seconds or 0 for each in fits)
    error = mean_squared_distance(testing, torch.as_tensor(fits[0].centroids))
    print(f"  {name}: {seconds:.3f} s, labels alone {labelling:.3f} s, error {error:.6g}", flush=True)
    return seconds, error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Case.parse, help="a name, or ROWSxCOLUMNS:K[:KIND]")
    parser.add_argument("--device", choices=DEFAULTS, default="gpu")
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--real", type=Path, help="holds all-MiniLM-L6-v2's files, and English text as lines.txt")
    options = parser.parse_args()
    for folder in filter(None, os.environ.get("PEER_SITE", "").split(os.pathsep)):
        site.addsitedir(folder)
    device = torch.device("cuda" if options.device == "gpu" else "cpu")
    for case in options.cases:
        print(case)
        rows, testing = make(case.rows, HELD_OUT, device, options.real).split([case.rows.count, HELD_OUT])
        seconds, error = measure("shardrun", partial(fit_ours, rows, case.k), testing, options.runs)
        if not options.no_peer:
            peer = measure(EMEANS, partial(emeans, as_operands(rows, EMEANS), case.k), testing, options.runs)
            print(f"  {peer[0] / seconds:.2f}x the speed of {EMEANS}, error {error / peer[1] - 1:+.3%}")


if __name__ == "__main__":
    main()
