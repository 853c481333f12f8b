"""Names, broadcasting, lookups and mistakes in expressions, and their use in every command."""

import os
import re
import shlex
import threading
from functools import partial

import h5py
import numpy as np
import pytest
from checks import assert_data_set, assert_equal, assert_same_bits
from grids import COORDINATES, dimensions_in, store_grid
from test_checkpoints import contents, stop
from test_expression_values import command, mapped, store

LAT = COORDINATES["lat"][0](5).astype("f8")


def add_to_grid(shardrun, name, data, names, file="grid.nc", units="K"):
    with h5py.File(shardrun.folder / file, "a") as out:
        out[name] = data
        out[name].attrs["units"] = np.bytes_(units)
        for axis, dimension in enumerate(names.split()):
            out[name].dims[axis].attach_scale(out[dimension])


def refuse(shardrun, source, text, *phrases, options=""):
    shardrun.refuse(command(source, text, f"{options} -o out.h5"), *phrases)


def test_names_are_found_in_order(shardrun):
    source = store_grid(shardrun, np.ones((2, 5, 3)))
    add_to_grid(shardrun, "pi", np.full(5, 7.0), "lat")
    other = shardrun.store(np.full((2, 5, 3), 9.0))

    def first(text, options=""):
        return mapped(shardrun, source, text, options)["map"].flat[0]

    assert [first("t"), first("lat"), first("pi"), first("x"), first("e")] == [1, -60, 7, 1, np.e]
    assert [first(name, f"--let {name}={other}") for name in ("t", "lat", "pi")] == [9, 9, 9]
    assert first("a - b * t", f"--let a={source} --let b={other}") == -8
    assert mapped(shardrun, f"{source} {other}", "data - t + x2 * x1")["map"].flat[0] == 17
    refuse(shardrun, f"{other} {other}", "data", "several INPUTs", "x1")


def test_a_dimension_without_values_hides_no_name(shardrun, rng):
    u = rng.random((2, 3))
    pytest.importorskip("xarray").Dataset({"u": (("e", "x"), u)}).to_netcdf(shardrun.folder / "bare.nc")
    assert_equal(mapped(shardrun, "bare.nc:/u", "x * e")["map"], u * np.e)
    assert_equal(mapped(shardrun, "'bare.nc:/u[:,1]'", "x * 2")["map"], u[:, 1] * 2)


def test_names_of_members_files_and_odd_data_sets(shardrun):
    np.save(shardrun.folder / "speed.npy", np.arange(3))
    assert mapped(shardrun, "speed.npy", "speed * 2")["map"].tolist() == [0, 2, 4]
    with h5py.File(shardrun.folder / "t.h5", "w") as file:
        file["g/rows"] = np.array([(1, 10.0), (2, 20.0)], [("id", "i4"), ("mass", "f8")])
        file["g/odd name"] = [100, 200]
    assert mapped(shardrun, "t.h5:/g/rows#mass", "mass + id + `odd name`")["map"].tolist() == [111, 222]


def test_neighbours_in_many_files(shardrun, rng):
    t, v, area = rng.random((6, 5, 3)), rng.random((6, 5, 3)), rng.random((5, 3))
    for part in range(3):
        rows, file = slice(2 * part, 2 * part + 2), f"part{part}.nc"
        store_grid(shardrun, t[rows], file=file, coordinates={"time": np.arange(6.0)[rows]})
        add_to_grid(shardrun, "v", v[rows], "time lat lon", file)
        add_to_grid(shardrun, "area", area, "lat lon", file)
        add_to_grid(shardrun, "gain", np.full(3, part), "lon", file)
    output = mapped(shardrun, "'part*.nc:/t'", "t * v * area + time", ranks=2)
    assert_equal(output["map"], t * v * area + np.arange(6.0)[:, None, None])
    assert [read["input"] for read in output.report["read"]["inputs"]] == [
        "part*.nc:/t",
        "part*.nc:/v",
        "part0.nc:/area",
    ]
    assert_equal(mapped(shardrun, "'part*.nc:/t[1:5,2]'", "t - v")["map"], (t - v)[1:5, 2])
    refuse(shardrun, "'part*.nc:/t'", "t * gain", "gain", "part1.nc")


def test_a_list_of_files_is_read_once(shardrun, rng):
    u, v = rng.random(4), rng.random(4)
    store(shardrun, u=u, v=v)
    os.mkfifo(pipe := shardrun.folder / "list")
    threading.Thread(target=pipe.write_text, args=["in.h5\n"], daemon=True).start()
    result = shardrun.run("reduce @list:/u --expr u+v --weights @list:/v --stats sum")
    assert result["sum"] == pytest.approx((u + v) @ v)


def test_broadcasting_by_name(shardrun, rng):
    t, flipped = rng.random((5, 5, 5)), rng.random((5, 5))
    source = store_grid(shardrun, t)
    add_to_grid(shardrun, "flipped", flipped, "lon time")
    shardrun.succeed(command(source, "lat * flipped + t", "-o out.nc"))
    assert_equal(shardrun.read("out.nc", "map"), LAT[:, None] * flipped.T[:, None] + t)
    assert dimensions_in(shardrun, "map") == ["time", "lat", "lon"]
    assert_equal(shardrun.read("out.nc", "lat"), LAT.astype("f4"))
    assert_equal(mapped(shardrun, source, "lon * lat")["map"], np.outer(LAT, np.linspace(0, 300, 5)))
    assert_equal(mapped(shardrun, source, "t - t[0] + t[:, 2:3]")["map"], t - t[0] + t[:, 2:3])


def test_coordinates_must_agree_unless_sliced(shardrun, rng):
    t = rng.random((2, 5, 3))
    source = store_grid(shardrun, t)
    other = "--let o=" + store_grid(shardrun, t, file="o.nc", coordinates={"lat": LAT[::-1]})
    refuse(shardrun, source, "t - o", "lat", "grid.nc", "o.nc", "as-is", options=other)
    assert not mapped(shardrun, source, "t - o", f"{other} --join as-is")["map"].any()
    assert_equal(mapped(shardrun, source, "t - o[:, ::-1]", other)["map"], t - t[:, ::-1])
    renamed = "--let o=" + store_grid(shardrun, t, "time y lon", file="o.nc")
    refuse(shardrun, source, "t - o", "lat and y", "as-is", options=renamed)
    assert mapped(shardrun, source, "t - o", f"{renamed} --join as-is")["map"].shape == t.shape
    refuse(shardrun, source, "t - o", "time 1", "[0]", options="--let o=" + store_grid(shardrun, t[:1], file="o.nc"))


def test_broadcasting_by_position(shardrun, rng):
    arrays = {"a": rng.random((4, 3)), "s": rng.random((4, 4)), "r": rng.random(4), "c": rng.random(3)}
    a, s, r, c = arrays.values()
    source = store(shardrun, **arrays)
    cases = {"a * r + c": a * r[:, None] + c, "s * r[:,None]": s * r[:, None], "s * r[None]": s * r}
    cases |= {"r[:,None] - c": r[:, None] - c, "(r * 2)[:,None] - r": (r * 2)[:, None] - r, "7": np.full((4, 3), 7)}
    for text, expected in cases.items():
        assert_equal(mapped(shardrun, source, text)["map"], expected, text)
    refuse(shardrun, source, "s * r", "s (4, 4)", "r (4)", "both", "[:,None]")
    refuse(shardrun, source, "s + c", "s (4, 4)", "c (3)", "neither")
    shardrun.refuse("map in.h5:/r --where 'a > 0' -o out.h5", "more values than the data")


def random_slice(rng, length, count):
    """A count of zero asks for an index."""
    if count == 0:
        return str(rng.integers(length))
    step = int(rng.choice([1, 1, 1, -1, 2, -2])) if 2 * count <= length + 1 else int(rng.choice([1, -1]))
    low = int(rng.integers(length - abs(step) * (count - 1)))
    high = low + abs(step) * (count - 1)
    return f"{low}:{high + 1}:{step}" if step > 0 else f"{high}:{low - 1 if low else ''}:{step}"


def test_random_slices_and_selections(shardrun, rng, request):
    for _ in range(600 if request.config.getoption("--slow") else 25):
        shape = rng.integers(1, 7, rng.integers(1, 7))
        shape[rng.integers(len(shape))] = rng.choice([5, 40, 300])
        shape = np.minimum(shape, 5) if shape.prod() > 300_000 else shape
        a = rng.integers(-99, 99, shape).astype(rng.choice(["i2", "f4", "f8"]))
        layout = (
            {"chunks": tuple(rng.integers((shape + 1) // 2, shape + 1)), "compression": "lzf"}
            if rng.random() < 0.4
            else {}
        )
        counts = [int(rng.integers(1, length + 1)) if rng.random() < 0.8 else 0 for length in shape]
        pick = partial(random_slice, rng)
        text = "{} * 3 + {} - {}".format(*(f"data[{','.join(map(pick, shape, counts))}]" for _ in range(3)))
        expected = np.asarray(eval(text, {"data": a.astype("i8" if a.dtype.kind == "i" else "f8")}))
        options = f"--threads {rng.integers(1, 3)}"
        if expected.ndim > 1 and rng.random() < 0.3:
            expected, options = expected.reshape(len(expected), -1)[:, :1].T, "--transpose --rows :1"
        source = shardrun.store(a, name="a.h5", **layout)
        assert_equal(mapped(shardrun, source, text, options)["map"], expected, f"{shape} {text} {options}")
        if expected.ndim > 0:
            sums = shardrun.run(f"scan {source} --expr '{text}' --axis 0 {options}")["scan"]
            assert_equal(sums, expected.cumsum(axis=0), f"scan of {shape} {text}")


def test_each_operand_is_read_once(shardrun, rng):
    pos = rng.standard_normal((100_000, 3)).astype("f4")
    source = store(shardrun, pos=pos, t=np.arange(100_000) ** 2)
    output = mapped(shardrun, source, "pos[:,0]**2 + pos[:,1]**2 + pos[:,2]**2", "--where 'pos[:,0] > 0'")
    x, y, z = pos.astype("f8").T
    assert_data_set(output, "map", np.ma.array(x**2 + y**2 + z**2, mask=x <= 0))
    assert output.report["bytes_read"] == pos.nbytes
    steps = mapped(shardrun, source, "t[1:] - t[:-1]")
    assert_equal(steps["map"], 2 * np.arange(99_999) + 1)
    assert steps.report["bytes_read"] < 1.01 * 800_000


def test_units_stay_only_where_they_hold(shardrun):
    source = store_grid(shardrun, np.ones((2, 5, 3)))
    add_to_grid(shardrun, "v", np.ones((2, 5, 3)), "time lat lon", units="kelvin")
    kept = ["t", "t - v", "hypot(t, v)", "where(lat > 0, t, 0)", "-maximum(t[1:], 3)", "time[1:] - time[:-1]"]
    for text in [*kept, "t - 273.15", "t * v", "t + lat", "t > v", "time + time"]:
        shardrun.succeed(command(source, text, "--force -o out.nc"))
        with h5py.File(shardrun.folder / "out.nc") as file:
            assert ("units" in file["map"].attrs) == (text in kept), text


def test_fields_of_times(shardrun):
    # In this calendar every month has 30 days.
    source = store_grid(shardrun, np.ones(3), "time", coordinates={"time": [0.25, 359.5, 360 + 95.75]})
    fields = {"year": [2000, 2000, 2001], "month": [1, 12, 4], "season": [1, 1, 2], "dayofyear": [1, 360, 96]}
    fields |= {"yearmonth": [200001, 200012, 200104], "date": [20000101, 20001230, 20010406], "dt.hour": [6, 12, 18]}
    for field, expected in fields.items():
        assert mapped(shardrun, source, f"time.{field}")["map"].tolist() == expected, field
    refuse(shardrun, source, "time.mnth", "did you mean 'month'")
    refuse(shardrun, source, "t.month", "t", "K")


MISTAKES = {
    "hypot(t, lot)": ["no name 'lot'", "did you mean 'lat'", "hypot(t, lot)\n           ^^^"],
    "sqr(t)": ["no function 'sqr'", "did you mean 'sqrt'"],
    "where(t, 1)": ["where takes 3 arguments, but was given 2"],
    "t + * 2": ["expected a number, a name or (", "t + * 2\n      ^"],
    "(t + 1": ["expected an operator or )"],
    "t = 1": ["=="],
    "t 1": ["expected an operator"],
    "t > 0 & t < 1": ["brackets"],
    "t ^ 2": ["**"],
    "t[9]": ["no index 9", "t[9]\n   ^^^"],
    "t[lat]": ["a slice takes"],
    "99999999999999999999": ["64 bits"],
    "__import__('os')": ["expected"],
    "": ["expected"],
    "(" * 65 + "t" + ")" * 65: ["64 levels"],
    "-" * 4000 + "t": ["64 levels"],
    "t+" * 2048 + "t": ["4096"],
}


def test_mistakes_are_marked(shardrun):
    source = store_grid(shardrun, np.ones((2, 5, 3)))
    for text, phrases in MISTAKES.items():
        shardrun.refuse(
            f"map {source} -o out.h5 --expr {shlex.quote(' ' * text.startswith('-') + text)}", "--expr", *phrases
        )
    shardrun.refuse(f"map {source} --where 'tt > 0' -o out.h5", "--where", "tt")
    shardrun.refuse(f"map {source} --let a --expr a -o out.h5", "NAME=INPUT")
    shardrun.refuse(f"map {source} --let a={source} --let a={source} --expr a -o out.h5", "twice")


@pytest.mark.parametrize(("columns", "terms"), [(8, 8), (9, 9), (2, 30), (2, 34), (2, 60)])
def test_short_and_long_programs(shardrun, rng, columns, terms):
    """A GPU gets a program in another way once it has over 8 operands, 32 constants or 96 instructions."""
    values = rng.standard_normal((300_001, columns))
    text = "+".join(f"data[:,{term % columns}]*{term + 2}.5" for term in range(terms))
    expected = sum(values[:, term % columns] * (term + 2.5) for term in range(terms))
    assert_equal(shardrun.run(f"map {shardrun.store(values)} --expr '{text}'")["map"], expected)


def test_expressions_up_to_the_limits_work(shardrun):
    source = store(shardrun, a=np.array([1.0, 2.0]))
    assert mapped(shardrun, source, "a+" * 2047 + "a")["map"].tolist() == [2048, 4096]
    nested = "".join(f"a*{n}+(" for n in range(64)) + "a" + ")" * 64
    assert mapped(shardrun, source, nested)["map"].tolist() == [2017, 4034]


@pytest.mark.parametrize(
    "operation",
    ["reduce --stats sum,min,missing --axis 0", "scan", "sos", "kmeans -k 3 --init first", "predict --model m.h5:/c"],
)
def test_every_command_sees_the_values_as_if_they_were_stored(shardrun, rng, operation):
    a, b = rng.standard_normal((2, 40_000, 4))
    keep = rng.random(40_000) < 0.9
    with h5py.File(shardrun.folder / "m.h5", "w") as file:
        file["centroids"] = a[:3, 1:]
    operation = operation.replace("m.h5:/c", "m.h5") + " --rows 7: --columns 1:"
    stored = shardrun.store(np.where(keep[:, None], a * b - 1, -99), {"_FillValue": -99.0})
    source = store(shardrun, a=a, b=b, keep=keep)
    computed = shardrun.run(f"{operation} {source} --expr 'a * b - 1' --where keep --verify")
    assert_same_bits(computed, shardrun.run(f"{operation} {stored}"))


def test_where_masks_inputs_side_by_side_and_the_operands_of_add(shardrun):
    store(shardrun, a=np.arange(4), b=np.arange(4) * 10)
    assert shardrun.report("reduce in.h5:/a in.h5:/b --where 'b > 10' --axis 0 --stats sum")["result"]["sum"] == [5, 50]
    assert_data_set(
        shardrun.run("add in.h5:/a in.h5:/b --where 'a > 1'"), "add", np.ma.array([0, 0, 22, 33], mask=[1, 1, 0, 0])
    )
    shardrun.refuse("add in.h5:/a in.h5:/b --expr a -o out.h5", "map")


def test_a_condition_does_not_change_how_often_a_value_counts(shardrun, rng):
    t = rng.standard_normal((2, 5, 3))
    source, lat = store_grid(shardrun, t), np.broadcast_to(LAT[:, None], t.shape)
    for text, condition, expected in (("1", "lat > 0", (lat > 0).sum()), ("lat", "t > 0", lat[t > 0].sum())):
        assert shardrun.run(f"reduce {source} --expr {text} --where '{condition}' --stats sum")["sum"] == expected
    store(shardrun, mass=np.arange(5), pos=np.ones((5, 3)))
    for expression in ("", "--expr mass", "--expr 1"):
        shardrun.refuse(f"reduce in.h5:/mass {expression} --where 'pos > 0'", "more values than the data")


def test_weights_that_look_like_a_file_or_a_field(shardrun, rng):
    t, w = rng.random((2, 3, 5)), rng.random(6)
    source = store_grid(shardrun, t)
    for name, values in (("lat.npy", w), ("lat.1.npy", w[:2]), ("lat.2.npy", w[2:5])):
        np.save(shardrun.folder / name, values)
    for text, weights in (("t/1.e10", t / 1e10), ("lat.npy[1:]", w[1:]), ("lat.?.npy", w[:5])):
        result = shardrun.run(f"reduce {source} --weights '{text}' --stats sum")
        assert result["sum"] == pytest.approx((t * weights).sum(), rel=1e-12, abs=0), text


def test_kmeans_takes_an_expression_for_its_weights(shardrun, rng):
    points, w = rng.standard_normal((50, 50)), rng.random(50)
    source = store(shardrun, points=points, w=w, squares=w * w)
    fit = f"kmeans {source} -k 3 --init first --rows 5: --weights"
    assert_same_bits(shardrun.run(f"{fit} 'w ** 2'"), shardrun.run(f"{fit} in.h5:/squares"))
    shardrun.refuse(f"{fit} 'points ** 2' -o out.h5", "--weights", "points (50, 50)")


def test_the_same_bits_on_any_ranks_and_memory_and_after_a_stop(shardrun, rng):
    store_grid(shardrun, rng.standard_normal((40, 300, 400)).astype("f4"), chunks=(1, 300, 400))
    words = command("grid.nc:/t", "exp(t) * cos(radians(lat)) ** 1.5 + log1p(abs(t[0]))", "--where 't > -2' -o")
    shardrun.succeed(f"{words} whole.h5 --threads 1")
    assert stop(shardrun, f"{words} out.h5").code == 75
    assert shardrun.report(f"{words} out.h5 --memory 16MiB", ranks=3)["resumed"]
    assert contents(shardrun) == contents(shardrun, "whole.h5")


def store_years(shardrun, rng, months=30):
    """Six months to a file. Returns the values of /tas, /u and /v, and each step's month from 0."""
    fields = {name: rng.standard_normal((months, 5, 4)).astype("f4") for name in ("tas", "u", "v")}
    for part, first in enumerate(range(0, months, 6)):
        rows, file = slice(first, first + 6), f"part{part}.nc"
        store_grid(shardrun, fields["u"][rows], file=file, coordinates={"time": 15.0 + 30 * np.arange(months)[rows]})
        for name, values in fields.items():
            add_to_grid(shardrun, name, values[rows], "time lat lon", file)
    return *(values.astype("f8") for values in fields.values()), np.arange(months) % 12


def test_wind_speed_and_a_weighted_series(shardrun, rng):
    tas, u, v, _ = store_years(shardrun, rng)
    wind = shardrun.run("reduce 'part*.nc:/u' --expr 'hypot(u, v)' --axis time --stats mean,p95")
    np.testing.assert_allclose(wind["mean"], np.hypot(u, v).mean(axis=0), rtol=1e-14)
    np.testing.assert_allclose(wind["p95"], np.quantile(np.hypot(u, v), 0.95, axis=0), rtol=1e-14)
    series = shardrun.run("reduce 'part*.nc:/tas' --axis lat,lon --weights 'cos(radians(lat))' --stats mean")
    np.testing.assert_allclose(series["mean"], np.average(tas.mean(axis=2), 1, np.cos(np.radians(LAT))), atol=1e-14)


def test_anomalies_from_a_climatology(shardrun, rng):
    tas, _, _, month = store_years(shardrun, rng)
    normal = np.array([tas[month == each].mean(axis=0) for each in range(12)])
    shardrun.succeed("reduce 'part*.nc:/tas' --by time.month --stats mean -o climate.nc")
    anomalies = "map 'part*.nc:/tas' --let normal=climate.nc:/mean --expr 'tas - normal'"
    output = shardrun.run(anomalies, ranks=2)
    np.testing.assert_allclose(output["map"], tas - normal[month], atol=1e-14)
    assert output.report["read"]["lookups"] == {"normal": "time.month"}
    assert mapped(shardrun, "climate.nc:/mean", "mean * 2")["map"].shape == normal.shape
    np.testing.assert_allclose(
        shardrun.run(anomalies.replace("- normal", "- normal[3]"))["map"], tas - normal[3], atol=1e-14
    )

    # Another program's climatology records no key, and this one lacks most months.
    store_grid(shardrun, normal[[0, 2]], "month lat lon", "theirs.nc", {"month": [1, 3]})
    expected = np.ma.array(tas - normal[month])
    expected[(month != 0) & (month != 2)] = np.ma.masked
    assert_data_set(shardrun.run(anomalies.replace("climate.nc:/mean", "theirs.nc:/t")), "map", expected)


def test_the_summary_names_each_expression(shardrun):
    source = store_grid(shardrun, np.ones((2, 5, 3)))
    text = shardrun.succeed(
        f"reduce {source} --expr 't * 2' --where 'lon > 0' --weights 'abs(lat)' --by time.year"
    ).stdout
    for line in (
        r"expr +t \* 2: time 2 x lat 5 x lon 3, float64",
        "where +lon > 0",
        r"weights +abs\(lat\)",
        "by +time.year",
    ):
        assert re.search(f"(?m)^{line}", text), text


def test_a_long_time_coordinate_is_read_in_pieces(shardrun):
    source = store_grid(shardrun, np.ones(300_000, "f4"), "time", coordinates={"time": np.arange(300_000)})
    assert_equal(mapped(shardrun, source, "time.day + time")["map"], np.arange(300_000) % 30 + 1 + np.arange(300_000))


def test_a_cut_and_the_means_of_clusters(shardrun, rng):
    mass, density, pos = rng.random(900), rng.random(900) / 100, rng.random((900, 3))
    labels = rng.choice([-1, 2, 3, 70], 900)
    for part in range(3):
        with h5py.File(shardrun.folder / f"snap.{part}.h5", "w") as file:
            for name, values in {"mass": mass, "density": density, "pos": pos}.items():
                file[f"gas/{name}"] = np.split(values, 3)[part]
    output = shardrun.run("histogram 'snap.*.h5:/gas/mass' --where 'density > 1e-3' --bins 100")
    assert_equal(output["counts"], np.histogram(mass[density > 1e-3], 100)[0])

    keys = shardrun.store(labels, name="clusters.h5")
    medians = shardrun.run(f"reduce 'snap.*.h5:/gas/mass' --by {keys} --stats count,mean,median")["median"]
    np.testing.assert_allclose(medians, [np.median(mass[labels == key]) for key in np.unique(labels)], rtol=1e-15)
    shardrun.succeed(f"reduce 'snap.*.h5:/gas/pos' --by {keys} --stats max -o tops.h5")
    tops = np.array([pos[labels == key].max(axis=0) for key in labels])
    assert_equal(mapped(shardrun, "'snap.*.h5:/gas/pos'", "pos - top", "--let top=tops.h5:/max")["map"], pos - tops)
    (shardrun.folder / "clusters.h5").rename(shardrun.folder / "moved.h5")
    refuse(shardrun, "'snap.*.h5:/gas/pos'", "pos - top", "--let data=", options="--let top=tops.h5:/max")
    given = "--let top=tops.h5:/max --let data=moved.h5"
    assert_equal(mapped(shardrun, "'snap.*.h5:/gas/mass'", "mass - top[:,1]", given)["map"], mass - tops[:, 1])


@pytest.mark.parametrize("selection", ["", "--rows 1:3", "--columns 2,0 --rows 2:", "--transpose --rows 1:"])
def test_weights_are_selected_with_the_data(shardrun, rng, selection):
    arrays = {name: rng.integers(1, 9, shape) for name, shape in {"a": (4, 3), "r": 4, "c": 3, "full": (4, 3)}.items()}
    source = store(shardrun, **arrays)
    a, r, c, full = arrays.values()
    for text, weights in {"in.h5:/r": r[:, None], "c": c, "full + c": full + c, "2": 2}.items():
        expected = shardrun.report(f"reduce {shardrun.store(a * weights)} --stats sum --axis 0 {selection}")["result"]
        assert (
            shardrun.report(f"reduce {source} --stats sum --axis 0 --weights '{text}' {selection}")["result"]
            == expected
        )


JOB = """
[[step]]
op = "map"
input = "in.h5:/a"
expr = "a * b"
output = "first.h5"

[[step]]
op = "map"
input = "in.h5:/a"
let = {let}
expr = "product + c"
where = "a > 0"
output = "second.h5"
"""


@pytest.mark.parametrize("let", ['{product = "first.h5:/map", c = "c.h5"}', '["product=first.h5", "c=c.h5"]'])
def test_jobs_follow_the_operands(shardrun, let):
    store(shardrun, a=np.arange(3.0), b=np.full(3, 2.0))
    shardrun.store(np.ones(3), name="c.h5")
    (shardrun.folder / "job.toml").write_text(JOB.format(let=let))
    assert "No problems" in shardrun.succeed("run job.toml --dry-run").stdout
    shardrun.succeed("run job.toml")
    assert shardrun.read("second.h5", "map")[1:].tolist() == [3, 5]
    shardrun.store(np.zeros(3), name="c.h5")
    assert [step["state"][:8] for step in shardrun.report("run job.toml --dry-run")["steps"]] == [
        "up to da",
        "will run",
    ]
    shardrun.succeed("run job.toml")
    assert shardrun.read("second.h5", "map")[1:].tolist() == [2, 4]
    (shardrun.folder / "job.toml").write_text(JOB.format(let=let).replace("a > 0", "a >"))
    shardrun.refuse("run job.toml --dry-run", "job.toml:13", "expected")


def test_an_operand_is_not_overwritten(shardrun):
    source = store(shardrun, a=np.arange(3.0))
    shardrun.store(np.ones(3), name="c.h5")
    shardrun.refuse(command(source, "a + c", "--let c=c.h5 --force -o c.h5"), "c.h5", "input")
