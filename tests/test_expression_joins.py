"""Slices and lookups: each value must meet the weight, key or group that belongs to it."""

import h5py
import numpy as np
import pytest
from grids import store_grid
from test_expression_values import mapped
from test_expressions import add_to_grid, refuse, store_years


def store_all(shardrun, name, **arrays):
    with h5py.File(shardrun.folder / name, "w") as file:
        file.update(arrays)


def test_a_slice_is_passed_on_by_position(shardrun, rng):
    pos, mass, scale, wide = (rng.integers(1, 99, shape) for shape in ((8, 3), 8, 3, (8, 5)))
    store_all(shardrun, "p.h5", pos=pos, mass=mass, scale=scale, wide=wide, square=pos[:3])
    for part in range(2):
        store_all(shardrun, f"q{part}.h5", pos=pos[4 * part :][:4], mass=mass[4 * part :][:4], scale=scale)
    for files in ("p.h5", "q*.h5"):
        result = shardrun.run(f"reduce '{files}:/pos[::-1,0]' --weights mass --stats sum")
        assert result["sum"] == pos[:, 0] @ mass
        result = mapped(shardrun, f"'{files}:/pos[6:1:-1,::-2]'", "pos * mass * scale")
        assert np.array_equal(result["map"], (pos * mass[:, None] * scale)[6:1:-1, ::-2])
    for source, text, expected in (
        ("mass[::-1]", "mass * pos", (pos * mass[:, None])[::-1]),
        ("mass[::-1]", "mass * pos[:,1]", (mass * pos[:, 1])[::-1]),
        ("mass[1:]", "mass - pos[:-1,1]", mass[1:] - pos[:-1, 1]),
        ("pos[::-1,0]", "pos * wide[:,4]", (pos[:, 0] * wide[:, 4])[::-1]),
        ("pos[2]", "pos * mass", pos[2] * mass[2]),
    ):
        assert np.array_equal(mapped(shardrun, f"'p.h5:/{source}'", text)["map"], expected), (source, text)
    refuse(shardrun, "'p.h5:/square[::-1,0]'", "square * scale", "cannot be passed on")


def test_a_slice_is_passed_on_by_name(shardrun, rng):
    tas, u, _, _ = store_years(shardrun, rng, 12)
    area = rng.random((4, 5))
    for part in range(2):
        add_to_grid(shardrun, "area", area, "lon lat", f"part{part}.nc")
    result = shardrun.run("reduce 'part*.nc:/tas[:,1:3]' --weights area --stats sum")
    assert result["sum"] == pytest.approx((tas * area.T)[:, 1:3].sum())
    result = shardrun.run("reduce 'part*.nc:/u[4:9]' --where 'tas > 0' --stats sum")
    assert result["sum"] == pytest.approx(u[4:9][tas[4:9] > 0].sum())
    # An axis that the expression slices lines up by position.
    result = shardrun.run("reduce 'part*.nc:/u' --expr 'u[:,::-1]' --weights area --stats sum")
    assert result["sum"] == pytest.approx((u[:, ::-1] * area.T).sum())


def store_levels(shardrun, rng):
    u, v, w, wl = rng.random((4, 3, 2)), rng.random((4, 3, 2)), rng.random(4), rng.random(2)
    store_grid(shardrun, u, "time lev lat", "f.nc", {"lev": [1000.0, 850, 500]})
    for name, values, axes in (("u", u, "time lev lat"), ("v", v, "time lev lat"), ("w", w, "time"), ("wl", wl, "lat")):
        add_to_grid(shardrun, name, values, axes, "f.nc")
    return u, v, w, wl


def test_an_index_is_passed_on_to_a_data_set_that_the_expression_slices(shardrun, rng):
    u, v, _, _ = store_levels(shardrun, rng)
    for index, text, expected in (
        (":,2", "v[1:] - u[1:]", (v - u)[1:, 2]),
        (":,2", "v[1:,:] - u[1:,:]", (v - u)[1:, 2]),
        ("1", "v[...,0] - u[...,0]", (v - u)[1, :, 0]),
        (":,1:,0", "v[0] - u[0]", (v - u)[0, 1:, 0]),
        ("...,0", "v[:,:,1] - u", v[..., 1] - u[..., 0]),
    ):
        assert np.array_equal(mapped(shardrun, f"'f.nc:/u[{index}]'", text)["map"], expected), (index, text)
    for index, text in ((":,2", "v[:,0]"), (":,2", "v[:,:,0]"), ("1", "v[::-1]"), ("1", "v[:,0]")):
        refuse(shardrun, f"'f.nc:/u[{index}]'", text, "may or may not count", "--let")


def test_one_subscript_may_slice_different_axes(shardrun, rng):
    u, _, _, wl = store_levels(shardrun, rng)
    refuse(shardrun, "'f.nc:/u[::-1]' 'f.nc:/wl[::-1]'", "u * wl", "lat", "the other way")
    result = mapped(shardrun, "'f.nc:/u[...,::-1]' 'f.nc:/wl[...,::-1]'", "u * wl")
    assert np.array_equal(result["map"], (u * wl)[..., ::-1])


def test_weights_of_rows_line_up_by_position_along_a_sliced_axis(shardrun, rng):
    u, _, w, wl = store_levels(shardrun, rng)
    steps = u[1:] - u[:-1] * 2
    for text, options, rows, weights in (
        ("u[1:] - u[:-1] * 2", "--weights 'f.nc:/w[:-1]'", steps, w[:-1]),
        ("u[1:] - u[:-1] * 2", "--columns 0:2 --let 'k=f.nc:/w[:-1]' --weights k", steps[:, 0], w[:-1]),
        ("u[...,::-1]", "--axis time,lev --weights f.nc:/wl", np.moveaxis(u, 2, 0)[::-1], wl),
        ("u[:,0,::-1]", "--transpose --weights f.nc:/wl", u[:, 0, ::-1].T, wl),
    ):
        result = shardrun.run(f"kmeans f.nc:/u --expr '{text}' {options} -k 1")
        np.testing.assert_allclose(result["centroids"].ravel(), np.average(rows, 0, weights).ravel(), err_msg=options)
    shardrun.refuse("kmeans f.nc:/u --expr 'u[:,1:]' --weights 'f.nc:/w[::-1]' -k 1 -o out.h5", "time")


def test_foreign_climatologies_are_looked_up_or_refused(shardrun, rng):
    tas, _, _, month = store_years(shardrun, rng, 12)
    normal = rng.random((4, 5, 4))
    expected = tas - normal[np.array([0, 2, 1, 3])[(month + 1) % 12 // 3]]
    seasons = np.array(["DJF", "JJA", "MAM", "SON"], h5py.string_dtype())
    data, let = "'part*.nc:/tas'", "--let n=n.nc:/t"
    for values, names, labels in (
        (normal, "season lat lon", seasons),
        (normal.transpose(1, 2, 0), "lat lon season", seasons),
        (normal, "season lat lon", [1.0, 3.0, 2.0, 4.0]),
    ):
        store_grid(shardrun, values, names, "n.nc", {"season": labels})
        assert np.array_equal(mapped(shardrun, data, "tas - n", let)["map"], expected)
    assert np.array_equal(mapped(shardrun, data, "(tas - n)[2:7]", let)["map"], expected[2:7])
    for text in ("tas[2:7] - n", "tas[::-1] - 2 * n"):
        refuse(shardrun, data, text, "slice afterwards", options=let)
    store_grid(shardrun, normal, "season lat lon", "n.nc", {"season": np.array(list("abcd"), h5py.string_dtype())})
    refuse(shardrun, data, "tas - n", "DJF", options=let)


def test_whose_keys_a_lookup_uses(shardrun):
    mass, old, new = np.array([1.0, 3, 10, 30]), np.array([0, 0, 1, 1]), np.array([1, 0, 1, 1])
    means = np.array([2.0, 20])
    (shardrun.folder / "sub").mkdir()
    store_all(shardrun, "a.h5", mass=mass, halo=old, **{"ids/halo": old})
    store_all(shardrun, "b.h5", mass=mass, halo=new, **{"ids/halo": new})
    store_all(shardrun, "bare.h5", mass=mass)
    store_all(shardrun, "keys.h5", halo=old)
    for key, source, expected in (
        ("a.h5:/halo", "b.h5:/mass", means[new]),
        ("a.h5:/ids/halo", "'b.h5:/mass[::-1]'", means[new][::-1]),
        ("a.h5:/halo", "bare.h5:/mass", means[old]),
        ("keys.h5:/halo", "b.h5:/mass", means[old]),
    ):
        shardrun.succeed(f"reduce a.h5:/mass --by {key} --stats mean -o sub/m.h5 --force")
        assert np.array_equal(mapped(shardrun, source, "n", "--let n=sub/m.h5:/mean")["map"], expected), key
    # The result and its keys may move together.
    (shardrun.folder / "moved").mkdir()
    for name in ("sub", "keys.h5"):
        (shardrun.folder / name).rename(shardrun.folder / "moved" / name)
    assert np.array_equal(mapped(shardrun, "b.h5:/mass", "n", "--let n=moved/sub/m.h5:/mean")["map"], means[old])


def test_a_lookup_keeps_to_a_key_that_was_given_by_name(shardrun):
    mass, keys = np.array([1.0, 3, 10, 30]), np.array([0, 0, 1, 1])
    expected = np.array([2.0, 20])[keys]
    store_all(shardrun, "a.h5", mass=mass, halo=[0, 1, 0, 1])
    store_all(shardrun, "new.h5", halo=keys)
    reduce = "reduce a.h5:/mass --stats mean -o m.h5 --force"
    for given in ("--let halo=new.h5:/halo", "new.h5:/halo --expr mass"):
        shardrun.succeed(f"reduce a.h5:/mass {given} --by halo --stats mean -o m.h5 --force")
        assert np.array_equal(mapped(shardrun, "a.h5:/mass", "n", "--let n=m.h5:/mean")["map"], expected)
    shardrun.succeed(f"{reduce} --let halo=new.h5:/halo --by '2 * halo'")
    refuse(shardrun, "a.h5:/mass", "n", "--let halo=new.h5:/halo", options="--let n=m.h5:/mean")
    found = mapped(shardrun, "a.h5:/mass", "n", "--let n=m.h5:/mean --let halo=new.h5:/halo")
    assert np.array_equal(found["map"], expected)


def test_data_sets_in_the_same_files_line_up_file_by_file(shardrun):
    for number, (rows, others) in enumerate([(5, 5), (4, 6), (6, 4)]):
        store_all(shardrun, f"f{number}.h5", m=np.ones(rows), w=np.ones(others))
        store_all(shardrun, f"g{number}.h5", w=np.ones(others))
    for beside in ("--expr 'm - w'", "--weights w", "'f?.h5:/w'"):
        shardrun.refuse(f"reduce 'f?.h5:/m' {beside}", "in f1.h5", "m has 4", "w has 6")
    for beside in ("--weights w --join as-is", "--weights 'g?.h5:/w'"):
        assert shardrun.run(f"reduce 'f?.h5:/m' {beside} --stats sum")["sum"] == 15


def test_a_constant_vector_may_be_as_long_as_the_first_file(shardrun):
    centre = np.array([1, 2, 3])
    for number, rows in enumerate([3, 10]):
        store_all(shardrun, f"p{number}.h5", pos=np.ones((rows, 3), int), centre=centre)
    for files in ("p{0,1}.h5", "p{1,0}.h5"):
        assert np.array_equal(mapped(shardrun, f"'{files}:/pos'", "pos - centre")["map"], np.ones((13, 3)) - centre)


def test_a_bad_weight_is_not_blamed_on_its_operand(shardrun):
    store_all(shardrun, "w.h5", m=[1.0, 2], err=[1.0, 0])
    shardrun.refuse("reduce w.h5:/m --weights '1/err**2'", "1/err**2 for w.h5:/err at row 1 is inf")
