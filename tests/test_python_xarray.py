"""A DataArray keeps its names, coordinates and units through the Python package, and NaN is its missing value."""

import numpy as np
import pytest
from package import sr

xr = pytest.importorskip("xarray")


@pytest.fixture(params=["standard", "360_day"])
def tas(request, rng):
    if request.param != "standard":
        pytest.importorskip("cftime")
    time = xr.date_range("1968-11-20 06:00", periods=40, freq="17D", calendar=request.param)
    coordinates = {"time": time, "lat": ("lat", [-30.0, 10.0, 50.0], {"units": "degrees_north"}), "site": ["a", "b"]}
    values = np.where(rng.random((40, 3, 2)) < 0.1, np.nan, rng.integers(250, 300, (40, 3, 2)))
    plain = xr.DataArray(values, coordinates, ("time", "lat", "site"), "tas", {"units": "K"})
    return plain.assign_coords(height=2.0, area=(("site", "lat"), [[1.0, 2, 3], [4, 5, 6]]))


def test_results_keep_what_remains(tas, shardrun):
    on = {"device": shardrun.device}
    for axes in ("time", ["lat", "site"], ["time", "lat", "site"]):
        result = sr.reduce(tas, stats="mean,count", axis=axes, **on)
        xr.testing.assert_equal(result["mean"], tas.mean(axes))
        xr.testing.assert_equal(result["count"], tas.count(axes))
        assert result["mean"].units == "K" and "units" not in result["count"].attrs
    xr.testing.assert_equal(sr.add(tas, tas, **on), tas + tas)
    first = tas.isel(site=0, drop=True).T.drop_vars("area")
    xr.testing.assert_equal(sr.map(tas, expr="tas - first", let={"first": first}, **on), tas - first)
    xr.testing.assert_equal(sr.scan(tas.fillna(0), axis="time", **on), tas.copy(data=np.nancumsum(tas, 0)))
    assert sr.reduce(tas, nan="propagate", **on)["sum"].isnull()


def test_a_selection_has_its_own_coordinate(tas):
    result = sr.reduce(tas, stats="max", axis="lat", rows=slice(3, 9))["max"]
    xr.testing.assert_equal(result, tas[3:9].max("lat"))


def test_groups_weights_and_expressions(tas, shardrun):
    on = {"device": shardrun.device, "stats": "mean"}
    normal = sr.reduce(tas, by="time.month", **on)["mean"]
    xr.testing.assert_equal(normal, tas.groupby("time.month").mean())
    anomalies = sr.map(tas, expr="tas - normal", let={"normal": normal})
    xr.testing.assert_equal(anomalies, tas.copy(data=tas.groupby("time.month") - normal))
    by_array = sr.reduce(tas, by=tas.time.dt.month, **on)["mean"]
    xr.testing.assert_equal(sr.map(tas, expr="tas - normal", let={"normal": by_array}), anomalies)
    for weights in ("area", "sqrt(area * area)", tas.area):
        series = sr.reduce(tas, axis=("lat", "site"), weights=weights, **on)["mean"]
        xr.testing.assert_equal(series, tas.weighted(tas.area).mean(("lat", "site")))
    zone = xr.DataArray([5, 2, 5], {"lat": tas.lat.values}, name="zone")
    by_zone = sr.reduce(tas, by=zone, **on)["mean"]
    xr.testing.assert_equal(by_zone, tas.groupby(zone).mean().transpose("zone", ...))


def test_coordinates_that_differ_are_refused(tas):
    for name in tas.dims:
        other = tas.isel({name: slice(None, None, -1)})
        with pytest.raises(ValueError, match=name):
            sr.add(tas, other)
        np.testing.assert_array_equal(sr.add(tas, other, join="as-is"), tas.values + other.values)


def test_a_result_of_files_becomes_a_dataset(tas, tmp_path):
    pytest.importorskip("netCDF4")
    tas = tas.drop_vars(["height", "area", "site"])
    tas.to_netcdf(tmp_path / "tas.nc")
    result = sr.reduce(f"{tmp_path}/tas.nc:/tas", stats="max", axis="site")
    assert type(result["max"]) is np.ndarray and result["lat"].tolist() == [-30, 10, 50]
    xr.testing.assert_equal(result.to_xarray()["max"], tas.max("site"))


def test_a_model_knows_its_features(tas):
    maps = tas.fillna(0)
    model = sr.KMeans(3).fit(maps)
    assert model.labels_.time.equals(tas.time) and model.n_features_in_ == 6
    xr.testing.assert_equal(model.predict(maps), model.labels_)
    assert model.result_["centroids"].shape == (3, 6)
    assert sr.kmeans(maps.drop_vars("time"), k=2)["labels"].dims == ("time",)
    with pytest.raises(ValueError, match="lat"):
        model.predict(maps.assign_coords(lat=[0.0, 1, 2]))


@pytest.fixture
def table():
    return xr.DataArray(
        np.arange(12).reshape(4, 3), {"t": list("pqrs"), "s": list("abc"), "area": ("s", [0.1, 2, 3])}, ("t", "s")
    )


def test_declared_fill_values_are_missing(table):
    result = sr.reduce(sr.map(table, expr="x", where="x > 3"), stats="count,min")
    assert (result["count"], result["min"]) == (8, 4)
    assert sr.reduce(table.astype("f4").assign_attrs(missing_value=[0, 11]))["sum"] == 55
    assert sr.reduce(table[0, 1].assign_attrs(_FillValue=1), stats="count")["count"] == 0


def test_a_coordinate_called_x_leaves_the_input_as_x1():
    raster = xr.DataArray(np.arange(6).reshape(2, 3), {"y": [1, 2], "x": [100, 200, 300]})
    xr.testing.assert_equal(sr.map(raster, expr="x1 + x"), raster + raster.x)


def test_text_and_auxiliary_coordinates_follow_a_selection(table):
    chosen = sr.reduce(table, axis=0, columns=[2, slice(0, 2)])["sum"]
    xr.testing.assert_equal(chosen, table[:, [2, 0, 1]].sum("t"))
    xr.testing.assert_equal(sr.reduce(table, axis=1, rows="1:3")["sum"], table[1:3].sum("s"))
    doubled = sr.reduce(table, expr="2 * x", axis=0, columns=[2, 1, 0])["sum"]
    xr.testing.assert_equal(doubled, 2 * table[:, ::-1].sum("t"))
    for unit in ("timedelta64[ns]", "datetime64[ns]"):
        timed = table.assign_coords(t=(10**18 + 1001 + 10**9 * np.arange(4)).astype(unit))
        xr.testing.assert_equal(sr.reduce(timed, axis=1, rows="2:")["sum"], timed[2:].sum("s"))


def test_auxiliary_coordinates_must_agree(table):
    with pytest.raises(ValueError, match="area"):
        sr.add(table, table.assign_coords(area=table.area + 1))
    xr.testing.assert_equal(sr.add(table, table.assign_coords(area=table.area.astype("f4"))), 2 * table)
    xr.testing.assert_equal(sr.add(table[0], table[1]), table[0] + table[1])


def test_a_stacked_dimension_and_a_named_key(table):
    stacked = table.stack(z=["t", "s"])
    xr.testing.assert_equal(sr.reduce(stacked.expand_dims("e"), axis="e")["sum"], stacked)
    assert sr.reduce(table, by=xr.DataArray([7, 2, 7], dims="s", name="r"))["r"].tolist() == [2, 7]
    xr.testing.assert_equal(sr.map(stacked, expr="x[::-1]"), stacked[::-1])


@pytest.fixture
def curved():
    grid = {"lat": (("j", "i"), [[0.0, 1], [50, 52]], {"units": "degrees_north"}), "s": list("abc")}
    return xr.DataArray(np.arange(12.0).reshape(3, 2, 2), grid, ("s", "j", "i"), "u")


@pytest.fixture
def stored(tmp_path):
    pytest.importorskip("netCDF4")

    def store(array):
        array.to_netcdf(tmp_path / "in.nc")
        return f"{tmp_path}/in.nc:/{array.name}"

    return store


def test_text_coordinates_are_compared_with_those_of_models_and_files(table, stored):
    model = sr.KMeans(2).fit(table)
    xr.testing.assert_equal(model.predict(table), model.labels_)
    with pytest.raises(ValueError, match="features' names"):
        model.predict(table[:, ::-1])
    path = stored(table.rename("u"))
    xr.testing.assert_equal(sr.add(table, path), 2 * table)
    with pytest.raises(ValueError, match="names along s"):
        sr.add(table[:, ::-1], path)
    for expr in ("x1 + x2", "x2 + x1"):
        assert sr.map(path, table.drop_vars(table.coords), expr=expr).s.values.tolist() == ["a", "b", "c"]


def test_coordinates_follow_the_slices_of_an_expression(table, curved):
    table = table.assign_coords(kind=("t", list("aabb")))
    xr.testing.assert_equal(sr.map(table, expr="x[::-1, 1:]"), table[::-1, 1:])
    curved = curved.assign_coords(band=("j", ["south", "north"]))
    xr.testing.assert_equal(sr.map(curved, expr="2 * x[::-1]"), 2 * curved[::-1])
    xr.testing.assert_equal(sr.map(curved, expr="x[:, ::-1]"), curved[:, ::-1].drop_vars(["lat", "band"]))
    xr.testing.assert_equal(sr.reduce(curved, axis="j")["sum"], curved.sum("j"))
    twins = xr.DataArray([1, 2], {"s": ["a", "a"], "kind": ("s", ["p", "q"])}, "s")
    xr.testing.assert_equal(sr.map(twins, expr="x[::-1]"), twins[::-1].drop_vars("kind"))


def test_an_expression_keeps_the_auxiliary_coordinates_of_every_operand(curved):
    plain = curved.drop_vars("lat")
    for first, second in ((plain, curved), (curved, plain)):
        xr.testing.assert_equal(sr.map(first, expr="x * other", let={"other": second}), curved * curved)
    xr.testing.assert_equal(sr.map(curved, expr="lat * x"), curved * curved.lat)


def test_results_keep_text_and_auxiliary_coordinates_in_memory_and_in_files(curved, stored, tmp_path):
    expected = xr.Dataset({"min": curved, "max": curved})
    curved = curved.expand_dims(e=2)
    for given in (curved, stored(curved)):
        options = {"axis": "e", "stats": "min,max", "force": True}
        result = sr.reduce(given, json=True, **options)
        assert result["s"].tolist() == ["a", "b", "c"] and result["lat"].tolist() == [[0, 1], [50, 52]]
        xr.testing.assert_equal(result.to_xarray(), expected)
        sr.reduce(given, output=tmp_path / "direct.nc", **options)
        result.save(tmp_path / "saved.nc", force=True)
        sr.load(tmp_path / "saved.nc").save(tmp_path / "again.nc", force=True)
        for name in ("direct.nc", "saved.nc", "again.nc"):
            xr.testing.assert_equal(xr.load_dataset(tmp_path / name), expected)
            xr.testing.assert_equal(sr.load(tmp_path / name).to_xarray(), expected)


def test_a_changed_result_is_saved_as_it_is(curved, tmp_path):
    pytest.importorskip("netCDF4")
    for change in (lambda a: a.T, lambda a: a.transpose("s", "i", "j"), lambda a: a[:0:-1], lambda a: a.rename(s="r")):
        result = sr.run("map", curved, expr="x", json=True)
        result["map"] = change(result["map"])
        result.save(tmp_path / "changed.nc", force=True)
        xr.testing.assert_equal(xr.load_dataset(tmp_path / "changed.nc")["map"], change(curved))
    result["other"] = result["map"][::-1]
    result.save(tmp_path / "two.nc")
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "two.nc")["other"].rename(r_2="s"), curved[::-1])
    result["other"] = result["map"][:, ::-1]
    with pytest.raises(ValueError, match="'lat'"):
        result.save(tmp_path / "two.nc", force=True)


def test_xarrays_seasons(tas):
    normal = tas.groupby("time.season").mean()
    anomalies = tas.groupby("time.season") - normal
    found = sr.map(tas, expr="x - normal", let={"normal": normal})
    xr.testing.assert_equal(found, tas.copy(data=anomalies))
    highest = anomalies.groupby("time.season").max().sel(season=["DJF", "MAM", "JJA", "SON"])
    np.testing.assert_array_equal(sr.reduce(anomalies, by="time.season", stats="max")["max"], highest)


@pytest.mark.parametrize("name", ["region", "month"])
def test_the_groups_of_a_named_key_are_looked_up(tas, name):
    key = xr.DataArray(np.arange(40) % 3, {"time": tas.time}, name=name)
    expected = tas.copy(data=tas.groupby(key) - tas.groupby(key).max())
    let = {"top": sr.reduce(tas, by=key, stats="max")["max"]}
    xr.testing.assert_equal(sr.map(tas, expr="x - top", let={**let, name: key}), expected)
    with pytest.raises(ValueError, match=f"--let {name}="):
        sr.map(tas, expr="x - top", let=let)
    keyed = tas.assign_coords({name: key})
    let = {"top": sr.reduce(keyed, by=name, stats="max")["max"]}
    xr.testing.assert_equal(sr.map(keyed, expr="x - top", let=let).drop_vars(name), expected)


def test_an_expression_names_any_coordinate_of_numbers_or_times(tas):
    tas = tas.assign_coords(valid=("time", tas.time.values[::-1]), is_north=tas.lat > 0)
    by_month = sr.reduce(tas, by="valid.month", stats="max")["max"]
    xr.testing.assert_equal(by_month, tas.groupby("valid.month").max())
    xr.testing.assert_equal(sr.map(tas, expr="x * height", where="~is_north"), (2 * tas).where(~tas.is_north))
    zoned = tas.assign_coords(zone=("lat", [4, -1, 4], {"_FillValue": -1}))
    assert sr.reduce(zoned, by="zone")["groups"].tolist() == [4]


def test_an_import_keeps_the_names_of_its_columns(tmp_path):
    (tmp_path / "table.csv").write_text("p,q\n1,2\n3,4\n")
    sr.import_(tmp_path / "table.csv").save(tmp_path / "table.h5")
    table = sr.load(tmp_path / "table.h5").to_xarray()["data"]
    assert table.sum(table.dims[0]).to_series().to_dict() == {"p": 4, "q": 6}


def test_a_files_durations_stay_durations(tmp_path):
    steps = np.array([0, 6, 12], "m8[h]").astype("m8[ns]")
    xr.DataArray(np.ones((2, 3)), {"member": [1, 2], "step": steps}, name="t").to_netcdf(tmp_path / "t.nc")
    found = sr.reduce(f"{tmp_path}/t.nc:/t", axis="member", stats="sum").to_xarray()["step"].values
    assert found.dtype.kind == "m" and (found == steps).all()
