"""Each guide runs as it is written, prints what it shows, and gives the results that NumPy and xarray find."""

import math
import re
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import Array
from report_page import Page
from runner import Runner

DOCS = Path(__file__).parents[1] / "docs"
Shell = Callable[[str], str]


def follow(guide: str, shell: Shell) -> None:
    """A block of text is what the block before it prints."""
    printed = ""
    for language, code in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", (DOCS / f"guide-{guide}.md").read_text()):
        if language == "text":
            assert printed == code
        else:
            printed = shell(code if language == "sh" else f"'{sys.executable}' - <<'END'\n{code}END")


def test_climate(shardrun: Runner, shell: Shell) -> None:
    pytest.importorskip("netCDF4")
    xr = pytest.importorskip("xarray")
    follow("climate", shell)

    years = [xr.load_dataset(path)["tas"] for path in sorted(shardrun.folder.glob("tas_*.nc"))]
    tas = xr.concat(years, "time").astype("f8")
    area = np.cos(np.radians(tas.lat))
    climate = tas.groupby("time.month").mean()
    anomalies = (tas.groupby("time.month") - climate).drop_vars("month")
    for file, name, expected in [
        ("series.nc", "mean", tas.weighted(area).mean(["lat", "lon"])),
        ("climate.nc", "mean", climate),
        ("anomalies.nc", "map", anomalies),
        ("years.nc", "mean", anomalies.weighted(area).mean(["lat", "lon"]).groupby("time.year").mean()),
        ("warming.nc", "mean", anomalies[-36:].mean("time")),
    ]:
        xr.testing.assert_allclose(xr.load_dataset(shardrun.folder / file)[name], expected, rtol=0, atol=1e-10)

    cycles = shardrun.read("climate.nc", "mean").transpose(1, 2, 0)
    distances = np.linalg.norm(cycles[:, :, None] - shardrun.read("zones.nc", "centroids"), axis=-1)
    assert_array_equal(shardrun.read("zones.nc", "labels"), distances.argmin(-1))
    assert len(Page(shardrun, "climate.nc")["maps"].marks("h4")) == 12


def test_particles(shardrun: Runner, shell: Shell) -> None:
    follow("particles", shell)

    def gas(name: str) -> Array:
        return np.concatenate([shardrun.read(f"snap.{part}.h5", f"gas/{name}") for part in (0, 1, 3)]).astype("f8")

    mass, temperature, halo = gas("mass"), gas("temperature"), gas("halo")
    dense = temperature[gas("density") > 1e-3]
    assert [shardrun.read("dense.h5", name) for name in ("count", "p5", "median", "p95")] == [
        len(dense),
        *np.quantile(dense, [0.05, 0.5, 0.95]),
    ]
    assert_allclose(shardrun.read("speed.h5", "p99.9"), np.quantile(np.linalg.norm(gas("velocity"), axis=1), 0.999))
    assert shardrun.read("parallel.h5", "sum") == math.fsum(mass)

    members = [halo == number for number in range(-1, 5)]
    assert_array_equal(shardrun.read("halos.h5", "halo"), range(-1, 5))
    assert_array_equal(shardrun.read("halos.h5", "p90"), [np.quantile(temperature[own], 0.9) for own in members])
    means = [np.average(temperature[own], weights=mass[own]) for own in members]
    assert_allclose(shardrun.read("weighted.h5", "mean"), means, rtol=1e-12)
    edges = np.logspace(3, 8, 41)
    masses = [np.histogram(temperature[own], edges, weights=mass[own])[0] for own in members]
    assert_allclose(shardrun.read("phases.h5", "counts"), masses, atol=1e-8)


def test_embeddings(shardrun: Runner, shell: Shell) -> None:
    faiss = pytest.importorskip("faiss")
    follow("embeddings", shell)

    vectors = np.concatenate([np.load(shardrun.folder / f"emb_{part}.npy") for part in range(4)]).astype("f8")
    queries = np.load(shardrun.folder / "queries.npy").astype("f8")
    centroids = shardrun.read("model.h5", "centroids")
    assert_array_equal(shardrun.read("model.h5", "labels"), (vectors @ centroids.T).argmax(1))
    assert_array_equal(shardrun.read("probes.h5", "labels"), np.argsort(-queries @ centroids.T)[:, :8])

    _, found = faiss.read_index(str(shardrun.folder / "embeddings.faiss")).search(queries.astype("f4"), 10)
    nearest = np.argsort(-queries @ vectors.T)[:, :10]
    assert np.mean([np.isin(wanted, row) for wanted, row in zip(nearest, found, strict=True)]) > 0.95
