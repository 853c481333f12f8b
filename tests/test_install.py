"""`cmake --install` gives a program and a library that work from any prefix, with the manual and examples."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytest
from runner import MPI_SETTINGS, MPIRUN, PROGRAM, SANITIZED, TIMEOUT_SECONDS, Runner

CHECKOUT = Path(__file__).resolve().parents[1]
READELF = os.environ.get("READELF", "readelf")


def output_of(*words: object, folder: Path | None = None) -> str:
    env = {**os.environ, **MPI_SETTINGS, **({"TMPDIR": str(folder)} if folder else {})}
    return subprocess.check_output(list(map(str, words)), cwd=folder, env=env, text=True, timeout=TIMEOUT_SECONDS)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    """Moved after the installation, so that nothing can depend on where it was."""
    if not (PROGRAM.parent / "cmake_install.cmake").exists() or not shutil.which("cmake"):
        pytest.skip("needs CMake and the program's build folder")
    folder = tmp_path_factory.mktemp("install")
    output_of("cmake", "--install", PROGRAM.parent, "--prefix", folder / "first")
    yield (folder / "first").rename(folder / "another prefix")
    shutil.rmtree(folder)


def test_the_program_runs_an_installed_example(prefix: Path, tmp_path: Path) -> None:
    job = shutil.copy(prefix / "share/doc/shardrun/jobs/pipeline.toml", tmp_path)
    output_of(*MPIRUN, "-np", 2, prefix / "bin/shardrun", "run", job, "--device=cpu", folder=tmp_path)
    assert (tmp_path / "pipeline-sum.h5").exists()


def test_it_finds_the_same_libraries_without_the_checkout(prefix: Path) -> None:
    # The versions include NCCL's, which is loaded to ask for it.
    assert output_of(prefix / "bin/shardrun", "--version") == output_of(PROGRAM, "--version")
    for program in (PROGRAM, prefix / "bin/shardrun", *prefix.glob("lib*/**/libshardrun.so")):
        for path in re.findall(r"R(?:UN)?PATH.*\[(.*)\]", output_of(READELF, "--dynamic", program)):
            assert all(path.split(":")), "an empty entry stands for the working directory"
            assert f"{CHECKOUT}/" not in path


def test_the_manual_and_the_examples_are_complete(prefix: Path) -> None:
    def names(root: Path, *patterns: str) -> set[Path]:
        return {path.relative_to(root) for pattern in patterns for path in root.glob(pattern) if path.is_file()}

    wanted = names(CHECKOUT, "README.md", "docs/**/*", "examples/*", "jobs/*.toml", "slurm/*.sbatch")
    assert names(prefix / "share/doc/shardrun", "**/*") == wanted


def test_the_completion_script_is_the_programs_own(prefix: Path) -> None:
    assert (prefix / "share/bash-completion/completions/shardrun").read_text() == output_of(PROGRAM, "completion")


def particles(member: int, rank: int) -> np.ndarray:
    """As examples/ensemble.cpp makes them."""
    particle, axis = np.ogrid[: 1000 + 337 * rank, :3]
    scatter = (particle * (31 + axis) + 17 * rank + 5 * member) % 101
    return np.asarray((1000 * ((particle + axis) % 4) + scatter).astype("f4") / np.float32(100))


@pytest.mark.skipif(SANITIZED, reason="the example is built without the sanitizers")
def test_a_program_outside_the_tree_uses_the_library(prefix: Path, shardrun: Runner, tmp_path: Path) -> None:
    source = shutil.copytree(prefix / "share/doc/shardrun/examples", tmp_path / "source")
    output_of("cmake", "-S", source, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path / "build")
    lines = output_of(*MPIRUN, "-np", 3, tmp_path / "build/ensemble", folder=tmp_path).splitlines()
    printed = {(int(words[1]), words[2]): np.array(words[3:], "f8") for words in map(str.split, lines)}

    for member, ranks in enumerate([2, 1]):
        data = np.concatenate([particles(member, rank) for rank in range(ranks)])
        mean, var, centroids = (printed[member, name] for name in ("mean", "var", "centroids"))
        np.testing.assert_allclose([mean, var], [data.mean(0, "f8"), data.var(0, "f8")], rtol=1e-12)
        labels = np.linalg.norm(data[:, None] - centroids.reshape(4, 3), axis=2).argmin(1)
        np.testing.assert_allclose(centroids.reshape(4, 3), [data[labels == i].mean(0, "f8") for i in range(4)], 1e-9)
        for first in [0, 1000][:ranks]:
            assert printed[member, f"labels@{first}"].tolist() == labels[first : first + 12].tolist()

        stored = shardrun.store(data)
        moments = shardrun.run(f"reduce {stored} --stats mean,var --axis 0")
        assert (mean.tolist(), var.tolist()) == (moments["mean"].tolist(), moments["var"].tolist())
        assert centroids.tolist() == shardrun.run(f"kmeans {stored} -k 4 --seed 7")["centroids"].ravel().tolist()


def test_the_library_exports_only_its_interface(prefix: Path) -> None:
    (library,) = prefix.glob("lib*/**/libshardrun.so")
    symbols = output_of(os.environ.get("NM", "nm"), "--dynamic", "--defined-only", "--demangle", library)
    names = set(re.findall(r"^\w+ \w (?:\w+ (?:name )?for )?shardrun::(\w+)", symbols, re.M))
    assert names == {
        "Session",
        "Result",
        "KmeansModel",
        "Error",
        "BadInput",
        "version",
        "operation_names",
        "describe_operation",
    }


def test_it_reads_parquet_without_the_checkout(prefix: Path, tmp_path: Path) -> None:
    if not (PROGRAM.parent / "parquet").exists():
        pytest.skip("needs a build with Parquet")
    table = pytest.importorskip("pyarrow").table({"mass": [1.5]})
    pytest.importorskip("pyarrow.parquet").write_table(table, tmp_path / "in.parquet")
    assert "in.parquet:/mass" in output_of(prefix / "bin/shardrun", "info", "in.parquet", folder=tmp_path)
    (module,) = prefix.glob("lib*/**/libshardrun_parquet.so")
    assert f"{CHECKOUT}/" not in output_of("ldd", module)
