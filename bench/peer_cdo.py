"""The Climate Data Operators, for a series of maps."""

import os
import subprocess
import sys
import tempfile

task, output, *inputs = sys.argv[1:]
series = ["-cat", "[", *inputs, "]"]


def cdo(*words: str) -> None:
    subprocess.run(["cdo", "-s", "-L", "-f", "nc4", "-P", str(len(os.sched_getaffinity(0))), *words], check=True)


if task == "percentile":
    # Its histograms need the extremes first, and a command can join files only once.
    with tempfile.TemporaryDirectory(dir=".") as folder:
        cdo("-timmin", *series, f"{folder}/min.nc")
        cdo("-timmax", *series, f"{folder}/max.nc")
        cdo("-setname,p95", "-timpctl,95", *series, f"{folder}/min.nc", f"{folder}/max.nc", output)
else:
    operator = {"time-mean": "-timmean", "area-mean": "-fldmean", "monthly-means": "-ymonmean"}[task]
    cdo("-setname,mean", operator, *series, output)
