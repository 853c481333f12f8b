"""Arrays that are lined up must agree in what they declare, and nothing ordinary is refused."""

import os
from typing import Any

import h5py
import numpy as np
import pytest
from numpy.random import Generator
from runner import Runner

netCDF4 = pytest.importorskip("netCDF4")
cftime = pytest.importorskip("cftime")

DAYS = "days since 2001-01-01"
LATITUDES = np.linspace(-89.9, 89.9, 7)
CALENDARS = ["standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"]


def write(shardrun: Runner, name: str, units: str = "", form: str = "NETCDF4", **axes: Any) -> str:
    """A variable of ones. An axis is a length, its coordinate, or that with units and a calendar."""
    with netCDF4.Dataset(shardrun.folder / name, "w", format=form) as file:
        for axis, given in axes.items():
            points, *texts = given if isinstance(given, tuple) else (given,)
            file.createDimension(axis, points if isinstance(points, int) else len(points))
            if not isinstance(points, int):
                points = np.asarray(points, float if isinstance(points, list) else None)
                file.createVariable(axis, points.dtype, axis)[:] = points
                file[axis].setncatts(dict(zip(("units", "calendar"), texts, strict=False)))
        file.createVariable("v", "f4", tuple(axes))[:] = 1
        if units:
            file["v"].units = units
    return f"{name}:/v"


def require_refusal(shardrun: Runner, command: str, *phrases: str, **settings: Any) -> None:
    shardrun.refuse(command, *phrases, "--join as-is", **settings)
    shardrun.succeed(f"{command} --join as-is --force")


def joined_times(shardrun: Runner, **settings: Any) -> Any:
    shardrun.succeed("scan f*.nc:/v --axis 0 -o out.h5 --force", **settings)
    return shardrun.read("out.h5", "time")


SAME_UNITS = [
    ("K", "kelvin", "Kelvin", "degK", "degrees K", "", "unknown"),
    ("m s-1", "m/s", "m s**-1", "m.s^-1", "meters per second", "metre second-1", "m s⁻¹"),
    ("degC", "Celsius", "°C", "deg C", "degrees_Celsius"),
    ("kg m-2 s-1", "kg/m2/s", "kg/(m^2 s)", "kg m**-2 s**-1"),
    ("hPa", "mbar", "millibars", "mb", "100 Pa"),
    ("W m-2", "J/s/m²"),
    ("1", "kg kg-1", "-", "dimensionless"),
    ("mm/day", "mm d-1"),
    ("Counts", "count"),
    ("days since 2001-1-1", "day since 2001-01-01T00:00:00Z"),
]
OTHER_UNITS = [("K", "degC"), ("Pa", "hPa"), ("m/s", "ms-1"), ("%", "1"), ("mm", "Mm"), ("a[", "b["), (DAYS, "days")]


def store_with_units(shardrun: Runner, spellings: tuple[str, ...]) -> str:
    for number, units in enumerate(spellings):
        shardrun.store([1], {"units": units}, f"f{number}.h5")
    return "reduce f*.h5"


@pytest.mark.parametrize("spellings", SAME_UNITS, ids=lambda spellings: spellings[0])
def test_spellings_of_the_same_units(shardrun, spellings):
    [read] = shardrun.report(store_with_units(shardrun, spellings))["read"]["inputs"]
    assert read["units"] == spellings[0]


@pytest.mark.parametrize(("one", "other"), OTHER_UNITS)
def test_units_that_differ(shardrun, one, other):
    require_refusal(shardrun, store_with_units(shardrun, ("", one, "", other)), one, other, "f1.h5", "f3.h5")


GRIDS = {
    "reversed": ({"lat": LATITUDES[::-1], "lon": 7}, ["lat", "the other way"]),
    "shifted": ({"lat": LATITUDES + 1e-3, "lon": 7}, ["lat", "-89.9"]),
    "one point": ({"lat": np.where(np.arange(7) == 3, 1, LATITUDES), "lon": 7}, ["lat", "index 3"]),
    "other units": ({"lat": (LATITUDES, "km"), "lon": 7}, ["lat", "km"]),
    "transposed": ({"lon": 7, "lat": LATITUDES}, ["(time, lat, lon)", "(time, lon, lat)"]),
}


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC"])
@pytest.mark.parametrize("case", GRIDS)
def test_grids_that_differ(shardrun, case, form):
    axes, phrases = GRIDS[case]
    shardrun.store(np.ones((1, 7, 7)), name="f0.nc")
    write(shardrun, "f1.nc", time=[0], lat=(LATITUDES, "degrees_north"), lon=7)
    write(shardrun, "f2.nc", form=form, time=[1], **axes)
    with h5py.File(shardrun.folder / "f0.nc", "a") as declares_nothing:
        declares_nothing.move("data", "v")
    require_refusal(shardrun, "reduce f*.nc:/v", "f1.nc", "f2.nc", *phrases)


def test_a_small_difference_counts_where_the_step_is_small(shardrun):
    write(shardrun, "f1.nc", time=[0], x=1e9 + np.arange(3))
    write(shardrun, "f2.nc", time=[1], x=1e9 + np.arange(3) + 0.4)
    assert shardrun.report("reduce f*.nc:/v")["result"]["sum"] == 6
    write(shardrun, "f2.nc", time=[1], x=1e9 + np.arange(3) + 0.5)
    require_refusal(shardrun, "reduce f*.nc:/v", "coordinate x")


def test_an_axis_of_one_level_is_compared(shardrun):
    write(shardrun, "f1.nc", time=[0], level=([500], "hPa"), x=3)
    write(shardrun, "f2.nc", time=[1], level=([50000], "Pa"), x=3)
    write(shardrun, "f3.nc", time=[2], x=3)
    assert shardrun.report("reduce f*.nc:/v")["result"]["sum"] == 9
    write(shardrun, "f4.nc", time=[3], level=([850], "hPa"), x=3)
    require_refusal(shardrun, "reduce f*.nc:/v", "level", "500", "850")


@pytest.mark.parametrize("ranks", [1, 2])
def test_many_files_that_each_round_the_grid_their_own_way(shardrun, rng, ranks):
    write(shardrun, "f0.nc", time=([0], DAYS), lat=7)
    for number in range(1, 60):
        points = (LATITUDES * (1 + 1e-8 * rng.standard_normal(7))).astype("f4" if number % 9 == 0 else "f8")
        write(shardrun, f"f{number}.nc", form="NETCDF3_CLASSIC", time=([number], DAYS), lat=points)
    assert joined_times(shardrun, ranks=ranks).tolist() == list(range(60))
    np.testing.assert_allclose(shardrun.read("out.h5", "lat"), LATITUDES, atol=1e-5)
    write(shardrun, "f57.nc", time=([57], DAYS), lat=-LATITUDES)
    shardrun.refuse("reduce f*.nc:/v", "f1.nc", "f57.nc", ranks=ranks)


def write_curvilinear(shardrun: Runner, number: int, lon: Any, form: str = "NETCDF4") -> None:
    write(shardrun, f"f{number}.nc", form=form, time=([number], DAYS), j=lon.shape[0], i=lon.shape[1])
    with netCDF4.Dataset(shardrun.folder / f"f{number}.nc", "a") as file:
        file.createVariable("lon", lon.dtype, ("j", "i"), zlib=True, fill_value=-500)[:] = lon
        file["lon"].units = "degrees_east"
        # These two differ from file to file.
        file.createVariable("track", "f8", ("time", "i"))[:] = number + 1
        file.createVariable("run", "f8")[:] = number + 1
        file["v"].coordinates = "run track lon absent"


@pytest.mark.parametrize(("shape", "ranks"), [((3, 2), 1), ((70, 90), 2)])
def test_auxiliary_coordinates(shardrun, rng, shape, ranks):
    lon, is_land = rng.uniform(-180, 180, shape), rng.random(shape) < 0.4
    alike = [lon, lon.astype("f4"), lon % 360, np.ma.array(lon, mask=is_land)]
    alike += [np.where(is_land, fill, lon) for fill in (0, -1, 1e20)]
    for number, grid in enumerate(alike):
        write_curvilinear(shardrun, number, grid, "NETCDF3_CLASSIC" if number == 1 else "NETCDF4")
    shardrun.succeed("reduce f*.nc:/v --axis time --stats mean -o out.nc", ranks=ranks)
    assert np.array_equal(shardrun.read("out.nc", "lon"), lon)
    for other in (lon + 50, lon + 0.01, lon[::-1]):
        write_curvilinear(shardrun, 5, other)
        require_refusal(shardrun, "reduce f*.nc:/v", "coordinate lon", "f0.nc", "f5.nc", ranks=ranks)


GRID_JOINS = [
    "add f0.nc:/v f1.nc:/v",
    "add f0.nc:/v f1.nc:/v --where 'x1 > 0'",
    "map f0.nc:/v --let w=f1.nc:/v --expr 'v - w'",
    "map f0.nc:/v --let w=f1.nc:/v --expr 'v[0] - 2 * w[0]'",
    "map f0.nc:/v --let w=f1.nc:/v --let plain=plain.nc:/v --expr 'plain + v + w'",
    "reduce f0.nc:/v --weights 'f1.nc:/v[0]'",
    "reduce f0.nc:/v --expr '2 * v' --weights f1.nc:/v",
    "reduce f0.nc:/v --let w=f1.nc:/v --by 'w > 0'",
    "reduce f0.nc:/v --let w=f1.nc:/v --where 'w > 0'",
    "kmeans f0.nc:/v -k 1 --axis time --weights 'f1.nc:/v[0]'",
    "predict f1.nc:/v --model model.nc",
]


@pytest.mark.parametrize("command", GRID_JOINS)
def test_auxiliary_coordinates_of_operands(shardrun, rng, command):
    def write_grid(number, lon):
        name = write(shardrun, f"f{number}.nc", time=([0], DAYS), j=5, i=4).split(":")[0]
        with netCDF4.Dataset(shardrun.folder / name, "a") as file:
            file.createVariable("lon", lon.dtype, ("j", "i"))[:] = lon
            file.createVariable("lead", "f8", "time")[:] = 6 + number
            file["lon"].units, file["lead"].units, file["v"].coordinates = "degrees_east", "hours", "lead lon"

    lon = rng.uniform(-180, 180, (5, 4))
    write(shardrun, "plain.nc", time=1, j=5, i=4)
    write_grid(0, lon)
    shardrun.succeed("kmeans f0.nc:/v -k 1 -o model.nc")
    write_grid(1, (lon % 360).astype("f4"))
    shardrun.succeed(f"{command} -o out.nc")
    write_grid(1, lon[::-1])
    require_refusal(shardrun, f"{command} -o other.nc", "coordinate lon", "f1.nc")
    # A slice in an expression lines its axis up by position, and one in an INPUT is compared as it leaves the grid.
    shardrun.succeed("map f0.nc:/v --let w=f1.nc:/v --expr 'v - w[:,::-1]' -o turned.nc")
    shardrun.succeed("add f0.nc:/v 'f1.nc:/v[:,::-1]' -o sum.nc")


@pytest.mark.parametrize("command", ["reduce a.nc:/v b.nc:/v", "kmeans a.nc:/v -k 1 --weights b.nc:/v -o out.nc"])
def test_auxiliary_coordinates_of_rows(shardrun, command):
    for name, numbers in (("a.nc", [11, 12, 13]), ("b.nc", [11, 12, 14])):
        write(shardrun, name, station=3)
        with netCDF4.Dataset(shardrun.folder / name, "a") as file:
            file.createVariable("number", "i4", "station")[:] = numbers
            file["v"].coordinates = "number"
    require_refusal(shardrun, command, "coordinate number", "13 in a.nc", "14 in b.nc")
    shardrun.succeed(f"{command} --rows 0:2 --force")


def test_predict_needs_the_expression_of_its_fit(shardrun):
    rows = np.array([[1.0, 1, 1], [2, 1, 1], [30, 1, 1], [31, 1, 1]])
    with h5py.File(shardrun.folder / "f.h5", "w") as file:
        file.update({"size": rows, "log_size": np.log(rows), "pairs/size": rows[:, :2]})
    shardrun.succeed("kmeans f.h5:/size --expr 'log(size)' -k 2 --init first -o model.h5")
    require_refusal(shardrun, "predict f.h5:/size --model model.h5 -o out.h5", "--expr 'log(size)'")
    shardrun.succeed("kmeans f.h5:/size --expr 'size[:,:2]' -k 2 --init first -o pairs.h5")
    for words in (
        "f.h5:/size --expr 'log(x)' --model model.h5",
        "f.h5:/log_size --model model.h5",
        "f.h5:/pairs/size --model pairs.h5",
    ):
        shardrun.succeed(f"predict {words} -o out.h5 --force")
        assert shardrun.read("out.h5", "labels").tolist() == [0, 0, 1, 1]


TIMES = {
    "overlap": (([0, 1, 2], DAYS), ([2, 3], DAYS), ["2001-01-03", "overlaps"]),
    "order": (([5, 6], DAYS), ([0, 1], DAYS), ["2001-01-07", "in order"]),
    "epochs": (([0, 40], DAYS), ([100, 200], "hours since 2001-02-01"), ["2001-02-10", "2001-02-05 04:00:00"]),
    "float32 after": (([1 / 24], DAYS), (np.float32([1 / 24]), DAYS), ["01:00:00"]),
    "float32 before": ((np.float32([0.7]),), ([0.7],), ["0.7"]),
    "no epoch": (([0, 2], "s"), ([1500, 2500], "ms"), ["1500 ms"]),
    "calendars": (([0], DAYS, "noleap"), ([1], DAYS, "360_day"), ["noleap", "360_day"]),
}


@pytest.mark.parametrize("case", TIMES)
def test_time_must_increase(shardrun, case):
    first, second, phrases = TIMES[case]
    write(shardrun, "f1.nc", time=first)
    write(shardrun, "f2.nc", time=0)
    write(shardrun, "f3.nc", time=second)
    require_refusal(shardrun, "reduce f*.nc:/v", "time", "f1.nc", "f3.nc", *phrases)


def test_only_dates_must_increase_under_another_name(shardrun):
    for name in ("f1.nc", "f2.nc"):
        write(shardrun, name, step=([0, 1], "days after 2001-01-01"))
        write(shardrun, f"g{name}", step=([0, 1], "degrees from north"))
    require_refusal(shardrun, "reduce f*.nc:/v", "time must increase")
    shardrun.succeed("reduce g*.nc:/v")


def test_a_row_index_may_restart_in_each_file(shardrun):
    for name in ("f1.nc", "f2.nc"):
        write(shardrun, name, sample=np.arange(3), x=[1, 2])
    shardrun.succeed("scan f*.nc:/v --axis 0 -o out.h5")
    assert shardrun.read("out.h5", "sample").tolist() == [0, 1, 2, 0, 1, 2]


# Each is noon on 2 January 2001, in UTC.
NOON = [
    (36, "hours since 2001-1-1 0:0:0.0"),
    (36, "Hours Since 2001-01-01T00:00:00Z"),
    (30, "hrs since 2001-01-01 00:00:00 -6:00"),
    (41.5, "h since 2001-01-01T00:00:00+0530"),
    (129600, "seconds since 2001-01-01 00:00:00 0:00"),
    (129599.5, "s since 2001-01-01 00:00:00.5 UTC"),
    (720, "minutes since 2001-01-02_00:00:00"),
    (1, "days since 20010101T120000"),
    (1.5, "days since 2001"),
    (1.5, "DAYS since 01-JAN-2001"),
    (978436800 * 10**9, "nanoseconds since 1970-01-01"),
    (730488.5, "days since 0001-01-01 00:00:00"),
    (2451912, "days since -4713-01-01 12:00"),
    (12, "months since 2000-01-02 12:00"),
    (20010102.5, "day as %Y%m%d.%f"),
]


def test_spellings_of_epochs(shardrun):
    write(shardrun, "f1.nc", time=([0], DAYS))
    for value, units in NOON:
        write(shardrun, "f2.nc", time=(np.array([value]), units))
        assert joined_times(shardrun).tolist() == [0, 1.5], units


@pytest.mark.filterwarnings("ignore:this date/calendar/year zero")
@pytest.mark.parametrize("calendar", CALENDARS)
def test_an_epoch_for_each_file_as_cftime_counts(shardrun: Runner, rng: Generator, calendar: str, request: Any) -> None:
    files = 2000 if request.config.getoption("--slow") else 20
    common = "hours since 1582-10-01"
    # From the year -130 to 3300, and close to the day on which the standard calendar turns Gregorian.
    hours = np.unique([*rng.integers(-15_000_000, 15_000_000, 3 * files), *range(0, 240, 8)])
    dates = cftime.num2date(hours, common, calendar)
    for number, some in enumerate(np.array_split(dates, files)):
        epoch = dates[rng.integers(len(dates))]
        unit = rng.choice(["days", "hours", "minutes", "seconds"])
        units = f"{unit} since {epoch.year}-{epoch.month}-{epoch.day} {epoch.hour}:00" if number else common
        points = np.asarray(cftime.date2num(some, units, calendar), float)
        write(shardrun, f"f{number}.nc", form="NETCDF3_CLASSIC", time=(points, units, calendar))
    assert joined_times(shardrun).tolist() == hours.tolist()


@pytest.mark.filterwarnings("ignore:this date/calendar/year zero")
@pytest.mark.parametrize("calendar", CALENDARS)
def test_dates_as_cftime_gives_them(shardrun, rng, calendar):
    hours = np.concatenate([rng.integers(-15_000_000, 15_000_000, 3000), np.arange(-48, 48 * 365, 7)])
    dates = cftime.num2date(hours, "hours since 1582-10-01", calendar)
    # Half of them lie one bit before their hour.
    days = np.where(hours % 2, hours / 24, np.nextafter(hours / 24, -np.inf))
    source = write(shardrun, "f.nc", time=(days, "days since 1582-10-01", calendar))
    found = shardrun.run(f"map {source} --expr '(time.yearmonth * 1000 + time.dayofyear) * 100 + time.hour'")["map"]
    for number, date in zip(found.tolist(), dates, strict=True):
        # The `dayofyr` of cftime 1.6.5 counts the ten days that October 1582 skipped.
        day = (date - date.replace(month=1, day=1)).days + 1
        assert number == ((100 * date.year + date.month) * 1000 + day) * 100 + date.hour


def test_joined_times_stay_exact(shardrun):
    nanoseconds = 1_700_000_000_000_000_001 + np.arange(3)
    write(shardrun, "f1.nc", time=(nanoseconds, "nanoseconds since 1970-01-01"))
    write(shardrun, "f2.nc", time=(np.int32([0, 1]), "days since 2030-01-01"))
    later = np.array(["2030-01-01", "2030-01-02"], "M8[ns]").astype("i8")
    assert joined_times(shardrun).tolist() == [*nanoseconds, *later]
    write(shardrun, "f1.nc", time=(np.int32([0]), "hours since 2001-01-01"))
    write(shardrun, "f2.nc", time=(np.float32(np.arange(48) / 24), "days since 2001-02-01"))
    assert joined_times(shardrun).tolist() == [0, *range(744, 792)]


def test_the_epoch_comes_from_the_first_file_that_has_one(shardrun):
    write(shardrun, "f1.nc", time=[0])
    write(shardrun, "f2.nc", time=([1], DAYS))
    write(shardrun, "f3.nc", time=([0], "days since 2001-02-01"))
    assert joined_times(shardrun).tolist() == [0, 1, 31]


def test_times_that_are_too_many_to_keep_are_read_again(shardrun, rng):
    times = np.cumsum(rng.integers(1, 9, 140_000))
    write(shardrun, "f1.nc", time=(times[:70_000], DAYS))
    write(shardrun, "f2.nc", time=(times[70_000:] - 31, "days since 2001-02-01"))
    assert np.array_equal(joined_times(shardrun), times)


def test_imported_columns_in_another_order(shardrun):
    for number, heading in enumerate(["age,pay", "", "pay,age"]):
        (shardrun.folder / "t.csv").write_text(f"{heading}\n1,2\n".lstrip())
        shardrun.succeed(f"import t.csv -o t{number}.h5", device="")
    assert shardrun.report("reduce 't{0,1}.h5:/data'")["result"]["sum"] == 6
    require_refusal(shardrun, "reduce t*.h5:/data", "column names", "age", "pay", "t0.h5", "t2.h5")


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC", "characters", "fixed", "table"])
def test_named_columns_of_other_writers(shardrun, form):
    pandas = pytest.importorskip("pandas")
    xarray = pytest.importorskip("xarray")
    if form in ("fixed", "table"):
        pytest.importorskip("tables")
    for number, names in enumerate([["age", "pay"], ["age", "pay"], ["pay", "age"]]):
        path = shardrun.folder / f"f{number}.h5"
        if form in ("fixed", "table"):
            pandas.DataFrame(np.ones((3, 2)), columns=names).to_hdf(path, key="df", format=form)
            continue
        array = xarray.DataArray(np.ones((3, 2)), dims=("row", "feature"), coords={"feature": names}, name="v")
        encoding = {"feature": {"dtype": "S1"}} if form == "characters" else {}
        array.to_netcdf(path, format="NETCDF4" if encoding else form, encoding=encoding)
    path = {"fixed": "/df/block0_values", "table": "/df/table#values_block_0"}.get(form, "/v")
    assert shardrun.report(f"reduce 'f[01].h5:{path}'")["result"]["sum"] == 12
    require_refusal(shardrun, f"reduce 'f*.h5:{path}'", '"age" in f0.h5', '"pay" in f2.h5')


def test_zarr_stores(shardrun):
    xarray = pytest.importorskip("xarray")
    pytest.importorskip("zarr")
    for number, (day, lat) in enumerate([(1, [0, 5]), (2, [0, 5]), (2, [0, 5]), (3, [5, 0])]):
        coordinates = {"time": [np.datetime64(f"2001-01-0{day}")], "lat": lat}
        array = xarray.DataArray(np.ones((1, 2)), coordinates, name="v")
        array.to_zarr(shardrun.folder / f"s{number}.zarr", consolidated=False)
    assert shardrun.report("reduce 's{0,1}.zarr:/v'")["result"]["sum"] == 4
    require_refusal(shardrun, "reduce 's{1,2}.zarr:/v'", "time")
    require_refusal(shardrun, "reduce 's{0,3}.zarr:/v'", "lat")


@pytest.mark.filterwarnings("ignore:The data type")
@pytest.mark.parametrize("version", [2, 3])
def test_named_columns_in_zarr(shardrun, version):
    xarray = pytest.importorskip("xarray")
    pytest.importorskip("zarr")
    for number, names in enumerate([["âge", "pay", "x"], ["âge", "pay", "x"], ["âge", "x", "pay"]]):
        array = xarray.DataArray(np.ones((1, 3)), dims=("row", "feature"), coords={"feature": names}, name="v")
        encoding = {"feature": {"chunks": (number + 1,)}}
        array.to_zarr(shardrun.folder / f"s{number}.zarr", zarr_format=version, consolidated=False, encoding=encoding)
    assert shardrun.report("reduce 's{0,1}.zarr:/v'")["result"]["sum"] == 6
    require_refusal(shardrun, "reduce s*.zarr:/v", '"pay" in s0.zarr', '"x" in s2.zarr')


def store_virtual(shardrun: Runner, name: str, source: str, selection: Any) -> None:
    selected = h5py.VirtualSource(source, "data", (6, 2))[selection]
    layout = h5py.VirtualLayout(selected.shape, "f8")
    layout[...] = selected
    with h5py.File(shardrun.folder / name, "w") as file:
        file.create_virtual_dataset("data", layout)


@pytest.mark.parametrize("way", ["symbolic", "hard", "external", "virtual", "some rows", "nested"])
def test_no_rows_come_twice(shardrun, way):
    for name in ("f1.h5", "f2.h5"):
        shardrun.store(np.ones((6, 2)), name=name)
    if way in ("symbolic", "hard"):
        (os.symlink if way == "symbolic" else os.link)(shardrun.folder / "f1.h5", shardrun.folder / "f3.h5")
    elif way == "external":
        with h5py.File(shardrun.folder / "f3.h5", "w") as file:
            file["data"] = h5py.ExternalLink("f1.h5", "/data")
    else:
        store_virtual(shardrun, "middle.h5", "f1.h5", np.s_[:])
        source = "middle.h5" if way == "nested" else "f1.h5"
        store_virtual(shardrun, "f3.h5", source, np.s_[4:] if way == "some rows" else np.s_[:])
    require_refusal(shardrun, "reduce f*.h5:/data", "f1.h5", "f3.h5", "twice")
    assert shardrun.report("reduce 'f{2,3}.h5:/data'")["result"]["count"] == (16 if way == "some rows" else 24)
    assert shardrun.report("reduce 'f{1,1}.h5:/data'")["result"]["count"] == 24


@pytest.mark.parametrize(("one", "other"), [(np.s_[:3], np.s_[3:]), (np.s_[::2], np.s_[1::2])])
def test_virtual_files_may_share_a_source(shardrun, one, other):
    shardrun.store(np.arange(12.0).reshape(6, 2), name="whole.h5")
    store_virtual(shardrun, "f1.h5", "whole.h5", one)
    store_virtual(shardrun, "f2.h5", "whole.h5", other)
    assert shardrun.report("reduce f*.h5")["result"]["sum"] == 66
    store_virtual(shardrun, "f2.h5", "whole.h5", np.s_[2::3])
    require_refusal(shardrun, "reduce f*.h5", "whole.h5", "twice")


@pytest.mark.parametrize("form", ["reduce {} {}", "add {} {}", "sos {} --id {}", "kmeans {} -k 1 --weights {}"])
def test_rows_side_by_side(shardrun, form):
    for year in (1, 2):
        write(shardrun, f"a{year}.nc", time=([0, 1], f"days since 200{year}-01-01"))
    same = write(shardrun, "same.nc", time=(np.int32([0, 24, 8760, 8784]), "hours since 2001-01-01"))
    other = write(shardrun, "other.nc", time=([0, 1, 365, 367], DAYS))
    command = f"{form} -o out.h5"
    shardrun.succeed(command.format("a*.nc:/v", same))
    shardrun.succeed(command.format("a*.nc:/v", shardrun.store(np.ones(4))) + " --force")
    shardrun.succeed(command.format("a*.nc:/v", other) + " --rows :3 --force")
    require_refusal(shardrun, command.format("a*.nc:/v", other) + " --force", "2002-01-02", "2002-01-03", "other.nc")


def test_the_operands_of_add_agree_along_every_axis(shardrun):
    first = write(shardrun, "a.nc", y=3, x=[1, 2, 3])
    require_refusal(shardrun, f"add {first} {write(shardrun, 'b.nc', y=3, x=[3, 2, 1])} -o b.h5", "coordinate x")
    require_refusal(shardrun, f"add {first} {write(shardrun, 'c.nc', x=3, y=3)} -o c.h5", "(y, x)", "(x, y)")
