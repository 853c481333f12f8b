"""Copy a compilation database from standard input to standard output, turning nvcc's commands into clang's."""

import json
import shlex
import subprocess
import sys
from functools import cache
from pathlib import Path


@cache
def toolkit_flags(nvcc: str) -> list[str]:
    """Ask nvcc where its headers are: NVIDIA's packages, conda's and pip's each lay them out differently."""
    plan = subprocess.run([nvcc, "--dryrun", "-E", "-x", "cu", "/dev/null"], capture_output=True, text=True, check=True)
    flags = [f"--cuda-path={Path(nvcc).resolve().parents[1]}"]
    for line in plan.stderr.splitlines():
        name, _, value = line.removeprefix("#$ ").partition("=")
        if name in ("INCLUDES", "SYSTEM_INCLUDES"):
            flags += ["-isystem" + word.removeprefix("-I") for word in shlex.split(value) if word != "-isystem"]
    return flags


def clang_command(command: str, file: str) -> str:
    """Keep the macros and include paths. The host pass alone also parses and checks device code."""
    nvcc, *words = shlex.split(command)
    flags = ["-xcuda", "-std=c++20", "--cuda-host-only", "--cuda-gpu-arch=sm_90a", "-nocudalib", *toolkit_flags(nvcc)]
    for previous, word in zip(["", *words], words, strict=False):
        if previous == "-isystem":
            flags.append("-isystem" + word)
        elif word.startswith(("-D", "-I", "-isystem=")):
            flags.append(word.replace("-isystem=", "-isystem"))
    return shlex.join(["clang++", *flags, "-c", file])


if __name__ == "__main__":
    entries = json.load(sys.stdin)
    for entry in entries:
        if entry["file"].endswith(".cu"):
            entry["command"] = clang_command(entry["command"], entry["file"])
    json.dump(entries, sys.stdout, indent=2)
