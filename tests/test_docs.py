"""The examples in the manual and in --help run as they are written."""

import importlib.util
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from runner import PROGRAM

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# test_guides.py follows the guides.
REFERENCE_PAGES = [page for page in PAGES if not page.name.startswith("guide-")]
COMMANDS = "generate info reduce histogram map scan sos add kmeans predict report import run submit doctor completion"
STEP = '[[step]]\nop = "reduce"\ninput = "points.h5"\n'


def blocks_of(page):
    return re.findall(r"(?ms)^```(sh|python|toml)\n(.*?)^```", page.read_text())


def is_ours(line):
    """Lines that build, install or need a cluster have tests of their own, or cannot run here."""
    return bool(re.search(r"(^|\| |-np \d+ )(build/)?shardrun ", line)) and not re.search(r"submit \S+ +#", line)


def has_packages_of(code):
    """Some builds, such as the sanitizers', lack the Python package."""
    names = re.findall(r"(?m)^(?:from|import) (\w+)", code)
    return all(
        (PROGRAM.parent / "python").exists() if name == "shardrun" else importlib.util.find_spec(name) for name in names
    )


@pytest.fixture
def shell(shardrun, shell):
    """Adds jobs/ and the files that the examples take for granted."""
    folder = shardrun.folder
    shutil.copytree(ROOT / "jobs", folder / "jobs", ignore=shutil.ignore_patterns("*.h5", "*.checkpoint", ".*"))
    for name in ("sales.csv", "table.csv"):
        (folder / name).write_text("a,b,c\n1,2,3.5\n4,5,6\n")
    (folder / "kdd_cup").write_text("1 0.5 2\n2 1.5 3\n")
    (folder / "job.toml").write_text(STEP)
    shell("gzip <table.csv >points.tsv.gz")
    return shell


@pytest.mark.parametrize("page", list(filter(blocks_of, REFERENCE_PAGES)), ids=lambda page: page.name)
def test_a_pages_examples_run(shardrun, shell, rng, page):
    text = "".join(code for _, code in blocks_of(page))
    for name in ("points.h5", "more.h5"):
        if f"-o {name}" not in text:
            shardrun.store(rng.standard_normal((500, 3)), name=name)
    if "clusters.h5" in text and "-o clusters.h5" not in text:
        shell("shardrun kmeans points.h5 -k 3 -o clusters.h5")
    for language, code in blocks_of(page):
        if language == "python":
            if has_packages_of(code):
                assert subprocess.run([sys.executable, "-c", code], cwd=shardrun.folder).returncode == 0
        elif language == "toml":
            (shardrun.folder / "page.toml").write_text(code if "[[step]]" in code else STEP + code)
            assert "srun" in shell("shardrun submit page.toml --print && shardrun run page.toml")
        else:
            for line in filter(is_ours, code.splitlines()):
                assert shell(line), line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]


def test_every_commands_help_has_an_example_that_runs(shell):
    assert sorted(re.findall(r"(?m)^  (\w+) ", shell("shardrun --help"))) == sorted(COMMANDS.split())
    for command in COMMANDS.split():
        (example,) = re.findall(rf"Example: (shardrun {command} .*)", shell(f"shardrun {command} --help"))
        shell(example)
    assert shell("shardrun help scan") == shell("shardrun scan -h")


def test_version_names_the_libraries(shell):
    versions = dict(line.split(" ", 1) for line in shell("shardrun --version").splitlines())
    assert re.fullmatch(r"\d+\.\d+\.\d+", versions["shardrun"]) and re.match(r"\d+\.\d+", versions["hdf5"])
    assert {"mpi", "nccl", "cuda_runtime"} <= versions.keys()


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("km", ["kmeans"]),
        ("kmeans a.h5 --ma", ["--max-iter"]),
        ("scan --op m", ["min", "max"]),
        ("add --dtype float", ["float16", "float32", "float64"]),
        ("generate b", ["blobs"]),
        ("reduce poi", []),
    ],
)
def test_bash_completes(shell, typed, offered):
    script = f"source <(shardrun completion); COMP_WORDS=(shardrun {typed}); COMP_CWORD={len(typed.split())}"
    assert shell(f'{script}; _shardrun; echo "${{COMPREPLY[@]}}"').split() == offered


def test_the_summary_is_short_unless_it_is_the_only_result(shardrun):
    source = shardrun.store(np.arange(100).reshape(1, 100))
    lines = shardrun.succeed(f"reduce {source} --axis 0 --stats max -o out.h5").stdout.splitlines()
    assert [line.split() for line in lines[:13]] == [["column", "max"], *([str(i)] * 2 for i in range(12))]
    assert lines[13] == "... and 88 more" and lines[15].startswith("wrote      out.h5 in ")
    printed = shardrun.succeed(f"reduce {source} --axis 0 --stats max").stdout.partition("read ")[0]
    assert printed.split()[3::2] == list(map(str, range(100)))


def test_the_summary_numbers_columns_as_the_input_does(shardrun):
    printed = shardrun.succeed(f"reduce {shardrun.store([[5, 6, 7]])} --axis 0 --stats max --columns 2,1").stdout
    assert printed.partition("read ")[0].split() == ["column", "max", "2", "7", "1", "6"]
