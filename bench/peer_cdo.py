"""The Climate Data Operators, for a series of maps."""

import os
import sys

task, output, *inputs = sys.argv[1:]
series = ["-cat", "[", *inputs, "]"]
operators = {
    "time-mean": ["-setname,mean", "-timmean", *series],
    "area-mean": ["-setname,mean", "-fldmean", *series],
    "monthly-means": ["-setname,mean", "-ymonmean", *series],
    "percentile": ["-setname,p95", "-timpctl,95", "[", *series, "-timmin", *series, "-timmax", *series, "]"],
}
os.execvp("cdo", ["cdo", "-s", "-L", "-f", "nc4", "-P", str(len(os.sched_getaffinity(0))), *operators[task], output])
