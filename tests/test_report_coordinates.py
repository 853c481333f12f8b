"""`report` draws results on their coordinates: maps, dated series, groups and histograms."""

from typing import Any

import h5py
import numpy as np
import pytest
from grids import store_grid
from numpy.random import Generator
from numpy.testing import assert_allclose, assert_array_equal
from references import Array
from report_page import Figure, Page, text_of
from runner import Runner
from test_report import assert_drawn, page_of


def assert_mapped(figure: Figure, field: Array, ys: Any, xs: Any, panel: int = 0) -> None:
    """Each pixel has the value of the cell that is nearest by the ticks, to within a shade."""
    plot, drawn = figure.plots()[panel], figure.mapped(panel)
    rows, columns = (np.abs(plot.pixel_centres(axis)[:, None] - at).argmin(1) for axis, at in (("y", ys), ("x", xs)))
    shade = 0 if figure.marks("i") else np.ptp(figure.plots()[-1].pixel_centres("x")) / 63
    assert_allclose(drawn, field[np.ix_(rows, columns)], rtol=0, atol=0.51 * shade)


def rises_upwards(plot: Figure) -> bool:
    return bool(np.all(np.diff(plot.pixel_centres("y")) < 0))


@pytest.mark.parametrize("names", ["time lat lon", "time lon lat"])
@pytest.mark.parametrize("lat", [[-60, -30, 0, 30, 60], [60, 30, 0, -30, -60], [80, 70, 45, 0, -50]], ids=str)
def test_a_map_has_north_up(shardrun: Runner, rng: Generator, names: str, lat: list[int]) -> None:
    data = rng.normal(280, 10, (3, 5, 7))
    data[:, 1, 2] = np.nan
    source = store_grid(
        shardrun, data if names.endswith("lon") else data.swapaxes(1, 2), names, coordinates={"lat": lat}
    )
    figure = page_of(shardrun, f"reduce {source} --axis time --stats mean --nan skip")["map"]
    assert_mapped(figure, data.mean(0), lat, np.linspace(0, 300, 7))
    assert rises_upwards(figure.plots()[0]) and "Grey cells are missing" in figure.caption
    assert figure.titles == ["lon (degrees_east)", "lat (degrees_north)", "mean (K)", ""]


def test_a_map_across_the_meridian(shardrun: Runner, rng: Generator) -> None:
    data = rng.normal(size=(3, 4))
    source = store_grid(shardrun, data, "lat lon", coordinates={"lon": [340, 350, 0, 10]})
    assert_mapped(page_of(shardrun, f"add {source} {source}")["map"], 2 * data, [-60, 0, 60], [-20, -10, 0, 10])


@pytest.mark.parametrize(
    ("stored", "drawn"),
    [
        ([0, 10, 20, 340, 350], [0, 10, 20, -20, -10]),
        ([350, 340, 20, 10, 0], [-10, -20, 20, 10, 0]),
        ([-180, -170, -160, 160, 170], [180, 190, 200, 160, 170]),
    ],
    ids=str,
)
def test_a_region_whose_longitudes_are_sorted(
    shardrun: Runner, rng: Generator, stored: list[int], drawn: list[int]
) -> None:
    data = rng.normal(size=(3, 5))
    source = store_grid(shardrun, data, "lat lon", coordinates={"lon": stored})
    figure = page_of(shardrun, f"add {source} {source}")["map"]
    assert_mapped(figure, 2 * data, [-60, 0, 60], drawn)
    assert np.ptp(figure.plots()[0].pixel_centres("x")) < 50
    curve = page_of(shardrun, f"reduce {source} --axis lat --stats max")["curve"]
    points = sorted(zip(drawn, data.max(0), strict=True), reverse=stored[0] > stored[-1])
    assert_drawn(curve.lines()[0], points)


def test_pressure_and_rows_count_downwards(shardrun: Runner, rng: Generator) -> None:
    data = rng.normal(size=(8, 9))
    for source, ys, xs in [
        (store_grid(shardrun, data, "level lat"), 1000 - 50 * np.arange(8), np.linspace(-60, 60, 9)),
        (shardrun.store(data), range(8), range(9)),
    ]:
        figure = page_of(shardrun, f"add {source} {source}")["map"]
        assert_mapped(figure, 2 * data, ys, xs)
        assert not rises_upwards(figure.plots()[0])


def test_maps_of_a_million_noisy_cells_make_a_small_page(shardrun: Runner, rng: Generator) -> None:
    shardrun.succeed(f"reduce {store_grid(shardrun, np.ones((1, 2, 2)))} --axis time --stats min,max -o out.h5")
    with h5py.File(shardrun.folder / "out.h5", "r+") as file:
        del file["min"], file["max"]
        file["min"], file["max"] = noise = rng.random((2, 1000, 1000), "f4")
    figure = Page(shardrun, "out.h5").all("map")[1]
    assert "of 1,000,000 cells" in figure.caption
    assert abs(figure.mapped()[0, 0] - noise[1, 0, 0]) < 1 / 64


def test_three_axes_give_a_few_maps_on_one_scale(shardrun: Runner, rng: Generator) -> None:
    data = rng.normal(size=(24, 4, 5))
    source = store_grid(shardrun, data)
    figure = page_of(shardrun, f"add {source} {source}")["maps"]
    assert [text_of(name) for name in figure.marks("h4")][:2] == ["2000-01-16", "2000-03-16"]
    assert "12 of 24 maps" in figure.caption
    for panel in range(12):
        assert_mapped(figure, 2 * data[2 * panel], np.linspace(-60, 60, 4), np.linspace(0, 300, 5), panel)


def test_labels_and_centroids_on_their_coordinates(shardrun: Runner, rng: Generator) -> None:
    data = rng.normal(size=(5, 8, 9))
    data[:, 3, 4] = np.nan
    source, lat, lon = store_grid(shardrun, data, "level lat lon"), np.linspace(-60, 60, 8), np.linspace(0, 300, 9)
    shardrun.succeed(f"kmeans {source} --axis level -k 20 --nan skip -o model.h5")
    shardrun.succeed(f"predict {source} --axis level --model model.h5 --top 2 --nan skip -o top.h5")
    page, labels = Page(shardrun, "model.h5 top.h5"), shardrun.read("model.h5", "labels")
    assert len(page.all("map")) == 2 and len(page["clusters"].dots("row")) == 71
    for figure in page.all("map"):
        assert_mapped(figure, np.where(labels < 0, np.nan, labels), lat, lon)
    profile = np.column_stack([1000 - 50 * np.arange(5), shardrun.read("model.h5", "centroids")[0]])
    assert_allclose(page["curve"].lines()[0], profile, atol=0.02)

    page = page_of(shardrun, f"kmeans {source} -k 2 --nan skip")
    assert_mapped(page["maps"], shardrun.read("out.h5", "centroids")[1].reshape(8, 9), lat, lon, panel=1)
    assert_array_equal(page["map"].mapped()[0, ::-1], shardrun.read("out.h5", "labels"))


@pytest.mark.parametrize(
    ("units", "calendar", "times", "ticks"),
    [
        ("days since 1990-01-01", "standard", range(10, 1400, 30), {"1991": 365, "1992": 730, "1993": 1096}),
        ("days since 1990-01-01", "360_day", range(10, 1400, 30), {"1991": 360, "1993": 1080}),
        ("days since 2000-01-01", "noleap", range(10, 130), {"2000-02": 31, "2000-03": 59}),
        ("hours since 2000-02-28", "standard", range(1, 96), {"2000-02-29": 24, "2000-03-01": 48}),
        ("seconds since 1970-01-01", "standard", range(80_000, 140_000, 600), {"1970-01-02": 86400, "06:00": 108000}),
    ],
)
def test_a_series_has_dates(shardrun: Runner, units: str, calendar: str, times: range, ticks: dict[str, int]) -> None:
    source = store_grid(shardrun, np.ones((len(times), 2)), "time lat", coordinates={"time": times})
    with h5py.File(shardrun.folder / "grid.nc", "r+") as file:
        file["time"].attrs.update(units=units, calendar=calendar)
    figure = page_of(shardrun, f"sos {source}")["curve"]
    steps = figure.marks("path", "line")[0].attrib["d"][1:].split("L")
    first, last = (float(steps[i].split(",")[0]) for i in (0, -1))
    for label, time in ticks.items():
        assert figure.ticks("x")[label] == pytest.approx(
            np.interp(time, [times[0], times[-1]], [first, last]), abs=0.05
        )


def test_a_scan_along_a_middle_axis(shardrun: Runner, rng: Generator) -> None:
    data = rng.normal(size=(2, 9, 3))
    page = page_of(shardrun, f"scan {store_grid(shardrun, data, 'lat depth lon')} --axis depth")
    for line, values in zip(page["curve"].lines(), data.cumsum(1).swapaxes(1, 2).reshape(6, 9), strict=True):
        assert_drawn(line, np.column_stack([10 + np.arange(9), values]))
    assert text_of(page["curve"].marks("li")[1]) == "lat -60, lon 150"
    assert_mapped(page["map"], data.sum(1), [-60, 60], [0, 150, 300])


@pytest.mark.parametrize("shape", [(4, 1000, 4), (1, 1000, 2), (40, 1000, 4), (2, 1000, 72)], ids=str)
def test_long_curves_along_a_middle_axis(shardrun: Runner, rng: Generator, shape: tuple[int, int, int]) -> None:
    data = rng.normal(size=shape)
    lines = page_of(shardrun, f"scan {shardrun.store(data)} --axis 1").all("curve")[0].lines()
    expected = data.cumsum(1).swapaxes(1, 2).reshape(-1, 1000)
    assert len(lines) == min(len(expected), 8)
    for line, values in zip(lines, expected[:: len(expected) // len(lines)], strict=True):
        assert_drawn(line, np.column_stack([np.arange(1000), values]))


def test_a_coordinate_named_x_is_no_longitude(shardrun: Runner) -> None:
    source = store_grid(shardrun, [[1, 2, 3]], "time x", coordinates={"x": [1000, 20, 1500]})
    figure = page_of(shardrun, f"reduce {source} --axis time --stats max")["curve"]
    assert figure.titles[0] == "index of x"
    assert_drawn(figure.lines()[0], [[0, 1], [1, 2], [2, 3]])


def test_a_coordinate_out_of_order_names_values_but_does_not_place_them(shardrun: Runner) -> None:
    source = store_grid(shardrun, [[1, 2, 3]], "time station", coordinates={"station": [70, 10, 40]})
    page = page_of(shardrun, f"reduce {source} --axis time --stats max")
    assert_drawn(page["curve"].lines()[0], [[0, 1], [1, 2], [2, 3]])
    assert page["curve"].titles[0] == "index of station"
    assert page["values"].table() == [["70", "1"], ["10", "2"], ["40", "3"]]


def test_a_very_long_coordinate(shardrun: Runner) -> None:
    steps = np.arange(2**20 + 9)
    source = store_grid(shardrun, steps.astype("f4"), "step", coordinates={"step": steps**2})
    x, y = page_of(shardrun, f"add {source} {source}")["curve"].lines()[0].T
    assert_drawn(x, (y / 2) ** 2)


def test_names_and_units_stay_text(shardrun: Runner) -> None:
    source = store_grid(shardrun, np.ones((2, 9, 9)), 'i<i> b<b> a"&')
    with h5py.File(shardrun.folder / "grid.nc", "r+") as file:
        file["t"].attrs["units"] = file["b<b>"].attrs["units"] = '"><script>'
    figure = page_of(shardrun, f"add {source} {source}")["maps"]
    assert figure.titles[:2] == ['a"&', 'b<b> ("><script>)'] and text_of(figure.marks("h4")[0]) == "i<i> 10"
    assert page_of(shardrun, f"reduce {source} --stats max").rounded == {"max": '1 "><script>'}


def test_groups_of_time_have_their_names(shardrun: Runner, rng: Generator) -> None:
    source = store_grid(shardrun, rng.normal(size=(24, 3)), "time lat")
    for key, ticks, rows in [
        ("month", {"Jan", "Jun", "Dec"}, ["Jan", "Feb"]),
        ("season", {"DJF", "MAM", "JJA", "SON"}, ["DJF", "MAM"]),
        ("yearmonth", {"2000-07", "2001-01"}, ["2000-01", "2000-02"]),
        ("date", {"2000-07", "2001-01"}, ["2000-01-16", "2000-02-16"]),
    ]:
        page = page_of(shardrun, f"reduce {source} --by time.{key} --axis lat --stats sum")
        assert ticks <= page["curve"].ticks("x").keys()
        assert [row[0] for row in page["values"].table()[:2]] == rows
        assert_allclose(np.diff([float(dot.attrib["cx"]) for dot in page["curve"].marks("circle")], 2), 0, atol=0.03)


@pytest.mark.parametrize(("name", "step"), [("yearmonth", 1000), ("date", 1000), ("season", 1)])
def test_a_key_that_is_only_named_like_a_time_is_a_number(shardrun: Runner, name: str, step: int) -> None:
    keys = step * np.arange(1, 4)
    command = f"reduce {shardrun.store([5, 6, 7])} --by {name}.h5 --stats sum"
    shardrun.store(keys, name=f"{name}.h5")
    page = page_of(shardrun, command)
    assert page["curve"].titles[0] == name
    assert_drawn(page["curve"].dots(""), np.column_stack([keys, [5, 6, 7]]))
    assert [row[0] for row in page["values"].table()] == [str(key) for key in keys]


def test_no_line_joins_other_groups(shardrun: Runner) -> None:
    values, keys = shardrun.store([1, 2, 3, 4]), shardrun.store([7, 20, 7, 9])
    figure = page_of(shardrun, f"reduce {values} --by {keys} --stats sum")["curve"]
    assert_drawn(figure.dots(""), [[7, 4], [9, 4], [20, 2]])
    assert not figure.lines()


def test_clusters_of_an_expression_are_not_drawn_on_its_operand(shardrun: Runner, rng: Generator) -> None:
    page = page_of(shardrun, f"kmeans {shardrun.store(rng.normal(size=(50, 3)))} --expr 'exp(data)' -k 2")
    assert "--expr 'exp(data)'" in page.text and "expression" in page.result["warnings"][0]
    assert len(page["clusters"].dots("row")) == 0


def test_histogram(shardrun: Runner, rng: Generator) -> None:
    data = rng.random(5000)
    for bins, bars in [(20, 20), (1000, 250)]:
        figure = page_of(shardrun, f"histogram {shardrun.store(data)} --bins {bins} --range 0:1")["histogram"]
        counts, edges = np.histogram(data, bars, (0, 1))
        assert_allclose(figure.bars(), np.column_stack([edges[:-1], edges[1:], counts]), rtol=1e-3, atol=1e-3)


def test_histograms_of_groups_in_logarithmic_bins(shardrun: Runner, rng: Generator) -> None:
    data, keys = 10 ** rng.uniform(0, 4, 900), rng.integers(3, size=900)
    command = f"histogram {shardrun.store(data)} --by {shardrun.store(keys)} --bins 8 --range 1:1e4 --log"
    figure = page_of(shardrun, command)["histogram"]
    ticks = figure.ticks("x")
    assert list(ticks) == ["1", "10", "100", "1000", "10000"]
    assert figure.marks("path", "line")[0].attrib["d"].split("L")[4].startswith(f"{ticks['10']:.2f},")
    for key, line in enumerate(figure.lines()):
        assert_drawn(line[::2, 1], np.histogram(data[keys == key], np.logspace(0, 4, 9))[0])
    assert len(figure.lines()) == len(figure.marks("li")) == 3
