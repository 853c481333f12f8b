"""Run clang-tidy on every unit that a build folder compiles.

Usage: tidy.py BUILD_FOLDER

Most of clang-tidy's time goes into the headers, so the files of a unity build's unit are checked together. They are
joined into one file, since some checks look only at a unit's main file, and findings are traced back to them.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


@dataclass
class Unit:
    file: str
    command: str
    directory: str
    # For each line of a joined file, the place that it came from.
    origins: list[str] = field(default_factory=list)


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


def join_sources(unit: Unit, joined: Path) -> None:
    lines = []
    for source in re.findall(r'^#include "(.+)"', Path(unit.file).read_text(), re.M):
        # The directive makes the check for repeated includes start afresh.
        own = ["#undef SHARDRUN_NEXT_FILE", *Path(source).read_text().splitlines()]
        unit.origins += [f"{source}:{number}" for number in range(len(own))]
        lines += own
    joined.write_text("\n".join(lines) + "\n")
    unit.command = unit.command.replace(unit.file, str(joined))
    unit.file = str(joined)


def units_of(build: Path, folder: Path) -> list[Unit]:
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        unit = Unit(entry["file"], entry["command"], entry["directory"])
        path = Path(unit.file)
        if path.parent.name == "Unity":
            join_sources(unit, folder / f"{path.parents[1].stem}_{path.stem}.cpp")
        elif "site-packages" in path.parts or not path.resolve().is_relative_to(CHECKOUT):
            continue  # nanobind's own sources
        elif path.suffix == ".cu":
            unit.command = clang_command(unit.command, unit.file)
        units.append(unit)
    # The longest come first, so that all cores are busy to the end.
    return sorted(units, key=lambda unit: (not unit.file.endswith(".cu"), -len(unit.origins)))


def check(unit: Unit, folder: Path) -> bool:
    words = ["clang-tidy", "--quiet", f"--config-file={CHECKOUT}/.clang-tidy", "-p", str(folder), unit.file]
    run = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    text = run.stdout
    if unit.origins:
        text = re.sub(rf"{re.escape(unit.file)}:(\d+)", lambda place: unit.origins[int(place[1]) - 1], text)
    if run.returncode != 0:
        print(text, end="", flush=True)
    return run.returncode == 0


def main(build: Path) -> bool:
    folder = build / "tidy"
    folder.mkdir(exist_ok=True)
    units = units_of(build, folder)
    database = [{"file": unit.file, "command": unit.command, "directory": unit.directory} for unit in units]
    (folder / "compile_commands.json").write_text(json.dumps(database, indent=2))
    if not any(unit.file.endswith(".cu") for unit in units):
        print("No CUDA toolkit: clang-tidy skips the CUDA files", file=sys.stderr)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(lambda unit: check(unit, folder), units)).count(False) == 0


if __name__ == "__main__":
    sys.exit(0 if main(Path(sys.argv[1]).resolve()) else 1)
