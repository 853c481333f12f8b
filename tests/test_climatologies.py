"""Weighted and grouped means of netCDF series, beside xarray's."""

import numpy as np
import pytest
from checks import assert_equal, assert_same_bits
from grids import dimensions_in, store_grid
from test_jobs import step, write_job

xr = pytest.importorskip("xarray")
pytest.importorskip("netCDF4")

CALENDARS = ["standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"]
KEYS = {
    "year": lambda time: time.year,
    "month": lambda time: time.month,
    "season": lambda time: time.month % 12 // 3 + 1,
    "yearmonth": lambda time: 100 * time.year + time.month,
    "date": lambda time: 10000 * time.year + 100 * time.month + time.day,
    "dayofyear": lambda time: time.dayofyear,
    "hour": lambda time: time.hour,
}


def write_series(shardrun, rng, calendar):
    """Two files, each with an epoch of its own."""
    time = xr.date_range("1899-11-20", periods=60, freq="203h", calendar=calendar, use_cftime=True)
    values = rng.normal(280, 9, (60, 5, 30)).astype("f4")
    values[rng.random(values.shape) < 0.1] = np.nan
    coordinates = {"time": time, "lat": np.linspace(-80, 80, 5), "lon": np.arange(30) * 12.0}
    series = xr.DataArray(values, coordinates, name="t", attrs={"units": "K"})
    for number, units in enumerate(["days since 1850-01-01", "hours since 1900-03-01"]):
        part = series[30 * number : 30 * number + 30]
        part.to_netcdf(shardrun.folder / f"t{number}.nc", encoding={"time": {"units": units, "dtype": "f8"}})
    return series.astype("f8")


@pytest.mark.parametrize("trials", [7, pytest.param(200, marks=pytest.mark.slow)])
def test_random_climatologies_match_xarray(shardrun, rng, trials):
    for trial in range(trials):
        series = write_series(shardrun, rng, CALENDARS[trial % len(CALENDARS)])
        field = list(KEYS)[trial % len(KEYS)]
        axes = [name for name in ("lat", "lon") if rng.random() < 0.5]
        is_weighted = rng.random() < 0.5
        options = f"--by time.{field}" + f" --axis {','.join(axes)}" * bool(axes)
        options += " --weights 'cos(radians(lat))'" * is_weighted
        shardrun.succeed(f"reduce 't?.nc:/t' {options} --stats mean,std,count -o out.nc --force")

        weights = np.cos(np.radians(series.lat)) if is_weighted else xr.ones_like(series.lat)
        groups = series.groupby(KEYS[field](series.time.dt).rename(field))
        over = ["time", *axes]
        with xr.open_dataset(shardrun.folder / "out.nc") as found:
            for name in ("mean", "std"):
                expected = groups.map(lambda own, name=name, w=weights, over=over: getattr(own.weighted(w), name)(over))
                xr.testing.assert_allclose(found[name], expected.transpose(field, ...), rtol=1e-12, atol=1e-9)
                assert found[name].attrs["units"] == "K"
            xr.testing.assert_equal(found["count"], groups.count(over).transpose(field, ...))


def test_a_key_reduces_its_axis_even_if_that_has_one_step(shardrun):
    source = store_grid(shardrun, np.arange(6.0).reshape(1, 2, 3))
    shardrun.succeed(f"reduce {source} --by time.month --stats mean -o out.nc")
    assert dimensions_in(shardrun, "mean") == ["month", "lat", "lon"]


def test_a_summary_names_the_seasons(shardrun):
    source = store_grid(shardrun, np.arange(12.0), "time")
    lines = shardrun.succeed(f"reduce {source} --by time.season --stats count,max").stdout.splitlines()
    assert [line.split() for line in lines[:3]] == [
        ["season", "count", "max"],
        ["DJF", "3", "11.0"],
        ["MAM", "3", "4.0"],
    ]


def test_a_summary_shows_the_coordinates_that_are_kept(shardrun):
    source = store_grid(shardrun, np.arange(12.0).reshape(2, 2, 3))
    lines = shardrun.succeed(f"reduce {source} --axis lon --stats max").stdout.splitlines()
    assert [line.split() for line in lines[:2]] == [["time", "lat", "max"], ["2000-01-16", "-60.0", "2.0"]]
    kept = shardrun.report(f"reduce {source} --axis time,lon --stats max")["kept_axes"]
    assert kept == [{"axis": 1, "name": "lat", "coordinate": [-60, 60]}]


def test_errors_list_what_there_is(shardrun):
    source = store_grid(shardrun, np.ones((4, 2, 3)))
    shardrun.refuse(f"reduce {source} --axis level", "level", "0 time (4), 1 lat (2) and 2 lon (3)")
    shardrun.refuse(f"reduce {source} --weights {shardrun.store(np.ones(5))}", "5", "4")
    shardrun.refuse(f"reduce {source} --by time.fortnight", "fortnight", "month")
    shardrun.refuse(f"reduce {source} --by 'lon / 7'", "whole numbers")


@pytest.mark.parametrize("groups", [3, 300])
def test_a_job_reduces_by_the_result_of_an_earlier_step(shardrun, rng, groups):
    key = np.arange(900) % groups
    data = rng.integers(100, size=(900, 2))
    shardrun.store(data, name="in.h5")
    shardrun.store(key, name="key.h5")
    doubled = step("add", ["key.h5", "key.h5"], "twice.h5")
    write_job(shardrun, doubled, step("reduce", "in.h5", "out.h5", by="twice.h5:/add", weights="key.h5", stats=["sum"]))
    shardrun.succeed("run job.toml --dry-run")
    assert shardrun.files() == {"in.h5", "key.h5", "job.toml"}
    shardrun.succeed("run job.toml")
    sums = (data * key[:, None]).reshape(-1, groups, 2).sum(axis=0, dtype="f8")
    assert_equal(shardrun.read("out.h5", "sum"), sums)
    again = shardrun.report("run job.toml")["steps"][1]
    assert again["skipped"] and again["result"] == {"sum": sums.tolist(), "groups": list(range(0, 2 * groups, 2))}


def test_any_split_into_files_gives_the_same_bits(shardrun, rng):
    write_series(shardrun, rng, "noleap").astype("f4").to_netcdf(shardrun.folder / "whole.nc")
    options = "--by time.season --weights 'cos(radians(lat))' --axis lat --stats mean,var,argmax"
    assert_same_bits(
        shardrun.run(f"reduce 't?.nc:/t' {options}", ranks=2), shardrun.run(f"reduce whole.nc:/t {options}")
    )
