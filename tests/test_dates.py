"""Dates that count from different epochs or in different calendars, as xarray saves them."""

import numpy as np
import pytest
from test_expression_values import mapped
from test_expressions import refuse

xr = pytest.importorskip("xarray")
pd = pytest.importorskip("pandas")
pytest.importorskip("netCDF4")

HOUR = np.timedelta64(1, "h")


def save(shardrun, name, variables, coordinates=None, **encoding):
    data = xr.Dataset(variables, coordinates)
    data.to_netcdf(shardrun.folder / name, encoding=encoding)
    return data


def assert_maps(shardrun, source, text, expected, options=""):
    np.testing.assert_array_equal(mapped(shardrun, source, text, options)["map"], expected, text)


@pytest.mark.parametrize("axis", ["time", "obs"])
def test_each_file_is_dated_in_its_own_calendar(shardrun, axis):
    days = []
    for number, calendar in enumerate(["standard", "noleap", "360_day"]):
        time = xr.date_range("2000-01-01", periods=14, freq="MS", calendar=calendar, use_cftime=True)
        variables = {"t": (axis, np.ones(14)), "end": (axis, time)}
        save(shardrun, f"m{number}.nc", variables, {"time": (axis, time)}, time={"units": "days since 1850-01-01"})
        days += [1000 * day.year + day.dayofyr for day in time]
    text = "1000 * time.year + time.dayofyear"
    assert_maps(shardrun, "'m?.nc:/t'", text, days, "--join as-is")
    assert_maps(shardrun, "'m?.nc:/t[::-3]'", text, days[::-3], "--join as-is")
    refuse(shardrun, "'m?.nc:/t'", "end - time", "calendars", options="--join as-is")
    shardrun.refuse("reduce 'm?.nc:/t' --by time.year", "how they count time", "noleap", "m1.nc", "--join as-is")


def test_an_epoch_for_each_file_off_the_rows_coordinate(shardrun):
    times = [
        pd.date_range("2001-01-01", periods=4, freq="MS"),
        pd.DatetimeIndex(["2002-03-01", None, "2002-05-09", "2002-02-01"]),
        pd.date_range("2003-12-31 22:00", periods=4, freq="h"),
    ]
    for number, time in enumerate(times):
        save(shardrun, f"o{number}.nc", {"t": ("obs", np.ones(4))}, {"time": ("obs", time)})
        if not time.hasnans:
            save(shardrun, f"g{number}.nc", {"t": (("time", "x"), np.ones((4, 2)))}, {"time": time})
    time = times[0].append(times[1:])
    text = "where(isnan(time), -1, 100 * time.date + time.hour)"
    assert_maps(shardrun, "'o?.nc:/t'", text, time.strftime("%Y%m%d%H").fillna("-1").astype(int))
    assert_maps(shardrun, "'o?.nc:/t'", "time.year", time.year[8:], "--join as-is --rows 8:")
    assert_maps(shardrun, "'g?.nc:/t[6]'", "time.year", times[2][2].year)
    found = shardrun.run("reduce 'o[01].nc:/time' --stats max", ranks=2)["max"]
    assert found == (times[1].max() - times[0][0]).days and found.dtype == np.int64


def test_dates_of_different_epochs_meet(shardrun):
    start = pd.date_range("2001-01-01", periods=5).to_numpy()
    end, later = start + np.array([72, 0, -5, 30, 1]) * HOUR, start + 96 * HOUR
    variables = {"start": start, "end": end, "later": later, "lead": end - start, "twin": end, "rough": end}
    encoding = {
        "twin": {"units": "days since 1999-01-01", "dtype": "f8"},
        "rough": {"units": "days since 2001-01-01", "dtype": "f4"},
    }
    save(shardrun, "e.nc", {name: ("event", values) for name, values in variables.items()}, **encoding)
    for text, expected in (
        ("later - start", [4] * 5),
        ("end - start", (end - start) / HOUR),
        ("start[1:] - end[:-1]", (start[1:] - end[:-1]) / HOUR),
        ("start < end <= later", (start < end) & (end <= later)),
        ("end > start + 1 and start > 0", (end > start + 24 * HOUR) & (start > start[0])),
        ("maximum(start, end) - start", (np.maximum(start, end) - start) / HOUR),
        ("where(lead > 0, later, start) - start", np.where(end > start, 4, 0)),
        ("(start + later) / 2 - end", (start + 48 * HOUR - end) / HOUR),
        ("start + lead == end == twin and rough == twin", [True] * 5),
        ("later - start > lead", later > end),
    ):
        assert_maps(shardrun, "e.nc:/start", text, expected)
    assert (
        "end - start: event 5, int64, units hours" in shardrun.succeed("reduce e.nc:/end --expr 'end - start'").stdout
    )
    refuse(shardrun, "e.nc:/start", "24 * start - end", "subtract the dates first")
    refuse(shardrun, "e.nc:/start", "start + (end - start) / 2", "duration in hours")
    model = xr.date_range("2001-01-01", periods=5, calendar="360_day", use_cftime=True)
    save(shardrun, "model.nc", {"model": ("event", model)})
    refuse(shardrun, "e.nc:/start", "start - model", "360_day", options="--let model=model.nc:/model")


@pytest.mark.parametrize("axis", ["time", "obs"])
def test_bounds_count_as_their_time_does(shardrun, axis):
    for year in (2003, 2004):
        edges = xr.date_range(f"{year}-01-01", periods=13, freq="MS", calendar="noleap", use_cftime=True).to_numpy()
        variables = {"t": (axis, np.ones(12)), "edges": ((axis, "nv"), np.stack([edges[:-1], edges[1:]], 1))}
        time = (axis, edges[:-1], {"bounds": "edges"})
        save(shardrun, f"b{year}.nc", variables, {"time": time}, time={"units": f"days since {year}-01-01"})
    assert_maps(shardrun, "'b*.nc:/t'", "edges[:,1] - time", [day.daysinmonth for day in edges[:-1]] * 2)
    assert_maps(shardrun, "'b*.nc:/edges[:,0]'", "edges.yearmonth", [*range(200301, 200313), *range(200401, 200413)])


def test_what_every_file_repeats_is_compared_with_its_units(shardrun):
    for number, (units, kind) in enumerate([("m2", "i4"), ("m^2", "i8"), ("km2", "f4")]):
        variables = {
            "t": (("step", "x"), np.ones((2, 3))),
            "area": ("x", np.array([1, 2, 3], kind), {"units": units}),
            "launch": pd.Timestamp("1999-05-01"),
            "day": pd.Timestamp(f"2001-0{number + 1}-01"),
        }
        save(shardrun, f"r{number}.nc", variables, launch={"units": f"days since 199{number}-01-01"})
    assert shardrun.run("reduce 'r[01].nc:/t' --weights area --stats sum")["sum"] == 24
    assert_maps(shardrun, "'r?.nc:/t'", "launch.date", 19990501)
    shardrun.refuse("reduce 'r?.nc:/t' --weights area", '"m2"', '"km2"', "r2.nc")
    shardrun.refuse("reduce 'r?.nc:/t' --by day.month", "r0.nc:/day differs from r1.nc:/day")


def test_a_coordinate_of_durations_stays_one(shardrun):
    step = pd.to_timedelta([0, 6, 48], "h")
    data = save(shardrun, "f.nc", {"t": (("member", "step"), np.ones((2, 3)))}, {"step": step})
    shardrun.succeed("reduce f.nc:/t --axis member --stats mean -o out.nc")
    with xr.open_dataset(shardrun.folder / "out.nc") as found:
        xr.testing.assert_equal(found["mean"], data.t.mean("member"))


@pytest.mark.parametrize(
    ("version", "layout"), [(2, {}), (2, {"compressors": {"id": "zlib"}}), (3, {"chunks": (3,)}), (3, {"shards": (4,)})]
)
def test_seasons_in_zarr_are_looked_up(shardrun, version, layout):
    pytest.importorskip("zarr")
    time = pd.date_range("2001-01-01", periods=12, freq="MS")
    series = save(shardrun, "t.nc", {"t": ("time", np.arange(12.0))}, {"time": time}).t.groupby("time.season")
    encoding = {"season": {"chunks": (2,), **layout}}
    series.mean().to_zarr(shardrun.folder / "n.zarr", zarr_format=version, consolidated=False, encoding=encoding)
    assert_maps(shardrun, "t.nc:/t", "t - n", series - series.mean(), "--let n=n.zarr:/t")


def test_a_date_is_not_taken_for_a_subtraction(shardrun):
    source = shardrun.store(np.arange(3))
    for text in ("x >= 2001-06-01", "x >= 2001-10-15", "x == 06", 'x > "2001-06-01"'):
        refuse(shardrun, source, text, "time.date >= 20010601")
    assert_maps(shardrun, source, "x + 2001 - 10 - 15 + 00 + 01.5", np.arange(3) + 1977.5)
