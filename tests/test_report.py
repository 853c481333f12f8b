"""`report`: what the page plots is what the files hold."""

import json
import os
import tarfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pytest
from numpy.random import Generator
from references import Array
from report_page import Figure, Page
from runner import Runner


def blobs(rng: Generator, rows: int = 300, columns: int = 5) -> Array:
    centres = rng.normal(size=(4, columns)) * 6
    return np.asarray(centres[rng.integers(4, size=rows)] + rng.normal(size=(rows, columns)))


def page_of(shardrun: Runner, command: str, **settings: Any) -> Page:
    shardrun.succeed(f"{command} -o out.h5 --force", **settings)
    return Page(shardrun, "out.h5")


def assert_drawn(drawn: Array, expected: Any) -> None:
    """To a fraction of a pixel."""
    np.testing.assert_allclose(drawn, expected, rtol=0, atol=1e-3 * np.abs(expected).max())


def assert_components(figure: Figure, rows: Array, centroids: Array) -> None:
    mean = rows.mean(0)
    _, spreads, directions = np.linalg.svd(rows - mean, full_matrices=False)
    expected = (np.vstack([rows, centroids]) - mean) @ directions[:2].T
    drawn = np.vstack([figure.dots("row"), figure.dots("centroid")])
    assert_drawn(drawn * np.sign((drawn * expected).sum(0)), expected)
    for title, spread in zip(figure.titles, spreads, strict=False):
        assert f"{100 * spread**2 / (spreads**2).sum():.1f}%" in title


@pytest.mark.parametrize("columns", [2, 5, 3000])
def test_kmeans(shardrun: Runner, rng: Generator, columns: int) -> None:
    data = blobs(rng, columns=columns)
    page = page_of(shardrun, f"kmeans {shardrun.store(data)} -k 6 --init first")
    centroids, sizes, moved = (shardrun.read("out.h5", name) for name in ("centroids", "sizes", "moved"))
    assert_components(page["clusters"], data, centroids)
    assert page["clusters"].colours("row") == shardrun.read("out.h5", "labels").tolist()
    assert_drawn(page["sizes"].bars()[:, 2], sizes)
    assert np.rint(page["convergence"].lines()[0]).tolist() == [[i + 1, count] for i, count in enumerate(moved)]
    for cluster, size, *values in page["centroids"].table():
        assert int(size) == sizes[int(cluster)]
        assert list(map(float, values)) == centroids[int(cluster), :8].tolist()
    with h5py.File(shardrun.folder / "out.h5") as file:
        inertia = json.loads(file.attrs["result"])["inertia"]
    assert float(page.values["inertia"]) == inertia
    assert float(page.rounded["inertia"]) == pytest.approx(inertia, rel=5e-6) and len(page.rounded["inertia"]) <= 9
    assert ["init", "first"] in page["options"].table()


def test_sweep(shardrun: Runner, rng: Generator) -> None:
    page = page_of(shardrun, f"kmeans {shardrun.store(blobs(rng))} -k 1:7")
    k, inertia = page["inertia"].lines()[0].T
    assert_drawn(k, range(1, 8))
    assert_drawn(inertia, shardrun.read("out.h5", "sweep_inertia"))
    assert_drawn(page["score"].lines()[0][:, 1], shardrun.read("out.h5", "sweep_score")[1:])
    assert round(page["inertia"].dots("kept")[0, 0]) == int(page.values["k"])


def test_selection_from_many_files_side_by_side(shardrun: Runner, rng: Generator) -> None:
    data = blobs(rng, columns=6)
    for i, part in enumerate(np.split(data[:, :4], 12)):
        shardrun.store(part, name=f"part{i}.h5", chunks=(7, 2), compression="gzip")
    shardrun.succeed(f"kmeans 'part*.h5:/data' {shardrun.store(data[:, 4:])} --rows 20: --columns 5,1:4 -k 4 -o out.h5")
    shardrun.store(data[:9, :4], name="part00.h5")  # the glob now matches more
    assert_components(
        Page(shardrun, "out.h5")["clusters"], data[20:, [5, 1, 2, 3]], shardrun.read("out.h5", "centroids")
    )


def test_slice_beside_a_whole_input(shardrun: Runner, rng: Generator) -> None:
    data = blobs(rng, columns=6)
    page = page_of(shardrun, f"kmeans {shardrun.store(data[:, :2])} {shardrun.store(data[::-1])}[::-1,3::2] -k 4")
    assert_components(page["clusters"], data[:, [0, 1, 3, 5]], shardrun.read("out.h5", "centroids"))


def test_transposed_and_standardized(shardrun: Runner, rng: Generator) -> None:
    data = blobs(rng) * [1, 10, 100, 1e3, 1e4]
    page = page_of(shardrun, f"kmeans {shardrun.store(data.T)} --transpose --standardize -k 4")
    rows, centroids = ((values - data.mean(0)) / data.std(0) for values in (data, shardrun.read("out.h5", "centroids")))
    assert_components(page["clusters"], rows, centroids)


@pytest.mark.parametrize("raw", [False, True])
def test_packed_rows(shardrun: Runner, rng: Generator, raw: bool) -> None:
    stored = (blobs(rng) * 10).astype("i2")
    stored[::10, 2] = -999
    name = shardrun.store(stored, {"_FillValue": np.int16(-999), "scale_factor": 0.25})
    page = page_of(shardrun, f"kmeans {name} -k 4 {'--raw' * raw}")
    rows = stored if raw else stored[stored[:, 2] != -999] * 0.25
    assert_components(page["clusters"], rows, shardrun.read("out.h5", "centroids"))
    assert page.values.get("rows labelled -1") == (None if raw else "30")


def test_sampled_rows_keep_their_labels(shardrun: Runner, rng: Generator) -> None:
    data = np.sort(rng.normal(size=50_000))
    figure = page_of(shardrun, f"kmeans {shardrun.store(data)} -k 3")["clusters"]
    assert "sample: 4,000 of 50,000 rows" in figure.caption
    values, clusters = figure.dots("row").T
    assert_drawn(values[[0, -1]], data[[0, -1]])
    distances = np.abs(values[:, None] - shardrun.read("out.h5", "centroids").T)
    assert_drawn(distances[np.arange(4000), np.rint(clusters).astype(int)], distances.min(1))


@pytest.mark.parametrize("scale", [1e-200, 1e150, 0])
def test_extreme_rows(shardrun: Runner, rng: Generator, scale: float) -> None:
    data = blobs(rng)
    figure = page_of(shardrun, f"kmeans {shardrun.store(data * scale)} -k 2 --max-iter 0")["clusters"]
    largest_spread = np.linalg.svd(data - data.mean(0))[1][0]
    assert np.linalg.norm(figure.dots("row")[:, 0] / (scale or 1)) == pytest.approx(
        largest_spread if scale else 0, rel=1e-3, abs=1e-2
    )


def test_many_clusters(shardrun: Runner, rng: Generator) -> None:
    page = page_of(shardrun, f"kmeans {shardrun.store(rng.random((70_000, 2)))} -k 65536 --init first --max-iter 0")
    assert len(page["clusters"].dots("centroid")) == 1000
    sizes = np.sort(shardrun.read("out.h5", "sizes"))
    assert_drawn(page["sizes"].lines()[0][[0, -1], 1], sizes[[-1, 0]])


def test_a_job_finds_its_input_after_moves(shardrun: Runner, rng: Generator) -> None:
    data, tree = blobs(rng), shardrun.folder / "tree"
    (tree / "results").mkdir(parents=True)
    shardrun.store(data, name="tree/points.h5")
    (tree / "job.toml").write_text('[[step]]\nop = "kmeans"\ninput = ["points.h5"]\nk = 4\noutput = "results/k.h5"\n')
    shardrun.succeed("run tree/job.toml")
    centroids = shardrun.read("tree/results/k.h5", "centroids")
    alone = (tree / "results/k.h5").rename(shardrun.folder / "alone.h5")
    assert_components(Page(shardrun, "alone.h5")["clusters"], data, centroids)
    alone.rename(tree / "results/k.h5")
    tree.rename(shardrun.folder / "moved")
    assert_components(Page(shardrun, "moved/results/k.h5")["clusters"], data, centroids)


@pytest.mark.parametrize("fate", ["is gone", "has changed", "can no longer be read"])
def test_other_data_is_never_plotted(shardrun: Runner, rng: Generator, fate: str) -> None:
    shardrun.succeed(f"kmeans {shardrun.store(blobs(rng), name='points.h5')} -k 4 -o out.h5")
    (shardrun.folder / "points.h5").unlink()
    if fate == "has changed":
        shardrun.store(blobs(rng), name="points.h5")
    if fate == "can no longer be read":
        (shardrun.folder / "points.h5").write_text("text")
    page = Page(shardrun, "out.h5")
    assert f"points.h5 {fate}" in page.text and fate in page.result["warnings"][0]
    assert (len(page["clusters"].dots("row")), len(page["clusters"].dots("centroid"))) == (0, 4)


def test_a_result_of_the_first_release(shardrun: Runner) -> None:
    with tarfile.open(Path(__file__).with_name("stored") / "format-1.tar.xz") as archive:
        archive.extractall(shardrun.folder, filter="data")
    page = Page(shardrun, "model.h5")
    assert_drawn(page["sizes"].bars()[:, 2], shardrun.read("model.h5", "sizes"))
    assert "does not record" in page["time"].caption and "plotted alone" in page.text


@pytest.mark.parametrize("axis", ["all", "0", "1"])
def test_scan(shardrun: Runner, rng: Generator, axis: str) -> None:
    page = page_of(shardrun, f"scan {shardrun.store(rng.normal(size=(1500, 8)))} --axis {axis}")
    scan = shardrun.read("out.h5", "scan")
    expected = {"all": [scan.ravel()], "0": scan.T, "1": scan[np.ceil(np.arange(8) * 1500 / 8).astype(int)]}[axis]
    for line, values in zip(page["curve"].lines(), expected, strict=True):
        assert_drawn(line[:, 1], values[np.rint(line[:, 0]).astype(int)])
        assert_drawn(np.sort(line[:, 1])[[0, -1]], [values.min(), values.max()])
    assert float(page.values["last value"]) == scan[-1, -1]


@pytest.mark.parametrize(
    ("command", "dataset"),
    [
        ("sos in.h5", "sos"),
        ("add in.h5 in.h5", "add"),
        ("predict in.h5 --model model.h5", "distances"),
        ("generate normal --shape 500,3", "data"),
        ("import in.npy", "data"),
    ],
)
def test_histograms(shardrun: Runner, rng: Generator, command: str, dataset: str) -> None:
    data = blobs(rng)
    np.save(shardrun.folder / "in.npy", data)
    shardrun.succeed(f"kmeans {shardrun.store(data, name='in.h5')} -k 3 -o model.h5")
    figure = page_of(shardrun, command, device="").all("histogram")[-1]
    values = shardrun.read("out.h5", dataset)
    bars = figure.bars()
    width = float(f"{bars[0, 1] - bars[0, 0]:.1g}")
    bins, counts = np.unique(np.floor(values.astype("f8") / width), return_counts=True)
    assert_drawn(bars[:, 0], bins * width)
    assert_drawn(bars[:, 2], counts)
    assert f"all {values.size:,} values" in figure.caption


@pytest.mark.parametrize(
    ("values", "plotted"),
    [
        (np.zeros(0), 0),
        (np.zeros((3, 0)), 0),
        (np.float64(4), 1),
        (np.full(5, np.nan), 0),
        (np.array([1, np.nan, np.inf, -np.inf, 2]), 2),
        (np.full(9, 7.5), 9),
        (np.array([-1.7e308, 1.7e308]), 2),
        (np.array([0, 5e-324]), 2),
        (np.array([1, 1 + 2**-52]), 2),
        (np.array([2**64 - 1, 2**64 - 2], "u8"), 2),
        (np.array([3, -99, 4], "i2"), 2),
    ],
    ids=str,
)
def test_awkward_values(shardrun: Runner, values: Array, plotted: int) -> None:
    name = shardrun.store(values, {"_FillValue": np.int16(-99)} if values.dtype == "i2" else {})
    page = page_of(shardrun, f"add {name} {shardrun.store(np.zeros_like(values))}")
    figure = page["histogram"]
    assert (round(figure.bars()[:, 2].sum()) if figure.marks("svg") else 0) == plotted
    assert (f"infinite: {values.size - plotted}." in figure.caption) == (plotted < values.size)
    for figure in [page["histogram"], *page.all("curve")]:
        for axis in "xy" if figure.marks("svg") else "":
            labels = [tick.text for tick in figure.marks("text", axis)]
            assert len(set(labels)) == len(labels) >= 2


def test_a_billion_rows_are_sampled(shardrun: Runner) -> None:
    shardrun.succeed(f"sos {shardrun.store([1.0])} -o out.h5")
    with h5py.File(shardrun.folder / "out.h5", "r+") as file:
        del file["sos"]
        file.create_dataset("sos", (10**9,), "f8", fill_time="never")[-1] = 5  # a sparse file
    page = Page(shardrun, "out.h5")
    assert_drawn(page["curve"].lines()[0][-1] / [1e9, 5], [1, 1])
    for kind in ("curve", "histogram"):
        assert "sample: 2,097,152 of 1,000,000,000 values" in page[kind].caption


def test_reduce(shardrun: Runner, rng: Generator) -> None:
    name = shardrun.store(rng.normal(size=(50, 40)))
    expected = shardrun.report(f"reduce {name} -o all.h5")["result"]
    shardrun.succeed(f"reduce {name} --axis 0 --stats mean,argmax,mean -o columns.h5")
    page = Page(shardrun, "all.h5 columns.h5")
    assert {stat: float(text) for stat, text in page.values.items()} == expected
    for i, (stat, figure) in enumerate(zip(["mean", "argmax"], page.all("curve"), strict=True)):
        values = shardrun.read("columns.h5", stat)
        assert_drawn(figure.lines()[0][:, 1], values)
        assert [float(row[i + 1]) for row in page["values"].table()] == values[:32].tolist()


def test_time_on_each_rank(shardrun: Runner) -> None:
    seconds = shardrun.report(f"sos {shardrun.store(np.ones(99))} -o out.h5", ranks=2)["by_rank"]["seconds"]
    left, right, _ = Page(shardrun, "out.h5", ranks=2)["time"].bars().T
    assert_drawn(right - left, np.transpose(list(seconds.values())).ravel())


def test_many_ranks_and_files_are_summarised(shardrun: Runner) -> None:
    shardrun.succeed(f"sos {shardrun.store([1.0])} -o out.h5")
    with h5py.File(shardrun.folder / "out.h5", "r+", libver="v108") as file:
        for phase in ("start", "read", "compute", "combine", "write"):
            file.attrs[f"rank_microseconds_{phase}"] = np.where(np.arange(1024) == 777, 9000, 1000)
        file.attrs["input_files"] = [f"part{i}.h5" for i in range(10_000)]
        file.attrs["input_rows"] = np.full(10_000, 3)
    page = Page(shardrun, "out.h5")
    assert len(page["time"].bars()) == 64 * 5 and "rank 777, read: 0.009000 s" in page.text
    assert page["time"].table()[-1] == ["total", "0.005000", "0.005000", "0.045000"]
    assert page["inputs"].table()[16] == ["… 9,980 more files", "29,940"]
    assert page["inputs"].table()[-1] == ["part9999.h5", "3"]


def test_names_stay_text(shardrun: Runner, rng: Generator) -> None:
    name = os.fsdecode('<script>&"é\x01'.encode() + b"\xff.h5")
    shardrun.store(blobs(rng), name=name)
    shardrun.succeed(f"kmeans '{name}' -k 2 -o '<b>.h5'")
    page = Page(shardrun, "'<b>.h5'")
    assert page["inputs"].table() == [['<script>&"é\\x01\\xff.h5', "300"]]
    assert page.root.findtext(".//h2") == "<b>.h5" and len(page["clusters"].dots("row")) == 300


def test_refusals(shardrun: Runner) -> None:
    (shardrun.folder / "in.csv").write_text("1,2\n3,4\n")
    shardrun.store([1.0], name="plain.h5")
    np.save(shardrun.folder / "in.npy", [1.0])
    shardrun.succeed("import in.csv -o out.h5", device="")
    shardrun.succeed("report out.h5 -o page.html", device="")
    for command, phrase in [
        ("out.h5", "needs -o REPORT.html"),
        ("out.h5 -o page.html", "--force"),
        ("out.h5 -o out.h5 --force", "would replace the input"),
        ("out.h5 -o in.csv --force", "would replace the input"),
        ("out.h5 -o plain.h5 --force", "HDF5"),
        ("out.h5 plain.h5 -o new.html", "plain.h5 is not a result"),
        ("in.csv -o new.html", "in.csv"),
        ("in.npy -o new.html", "in.npy is not a result"),
        ("absent.h5 -o new.html", "absent.h5"),
    ]:
        shardrun.refuse(f"report {command}", phrase, device="")
    with h5py.File(shardrun.folder / "out.h5", "r+") as file:
        file.attrs["format_version"] = 2
    shardrun.refuse("report out.h5 -o new.html", "format version 2", device="", ranks=2)


def test_numbers_within_a_selection_and_merged_bars_are_called_so(shardrun: Runner, rng: Generator) -> None:
    source = shardrun.store(rng.integers(100, size=(400, 3)))
    shardrun.succeed(f"reduce {source} --columns 2,0 --axis 0 -o a.h5")
    shardrun.succeed(f"add {source} {source} -o b.h5")
    shardrun.succeed("report a.h5 b.h5 -o page.html", device="")
    text = (shardrun.folder / "page.html").read_text()
    assert "sum by selected column" in text and "Each bar covers 5 whole numbers" in text


def test_a_list_of_inputs_is_never_replaced(shardrun: Runner) -> None:
    shardrun.store(np.ones(3), name="in.h5")
    (shardrun.folder / "list.txt").write_text("in.h5")
    shardrun.succeed("sos @list.txt:/data -o out.h5")
    shardrun.succeed("map in.h5 --let a=in.h5 --let b=@list.txt:/data --expr a+b -o named.h5")
    for result in ("out.h5", "named.h5"):
        shardrun.refuse(f"report {result} -o list.txt --force", "list.txt", device="")
