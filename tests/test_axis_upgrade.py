"""Jobs from the release in which --axis 1 meant all the axes after the first.

That release wrote the archive. It holds two inputs of time x lat x lon, and jobs that it finished or began on them.
"""

import tarfile
from pathlib import Path

import numpy as np
import pytest
from checks import assert_equal
from grids import dimensions_in, store_grid
from test_jobs import skipped, step, write_job


@pytest.fixture
def stored(shardrun):
    with tarfile.open(Path(__file__).with_name("stored") / "axes" / "format-1.tar.xz") as archive:
        archive.extractall(shardrun.folder, filter="data")
    return shardrun


def upgrade(shardrun, job, axis):
    path = shardrun.folder / job
    path.write_text(path.read_text().replace("axis = 1", f"axis = {axis}"))


@pytest.mark.parametrize(("name", "upgraded"), [("finished-scan-1", '"1:"'), ("finished-reduce-1", '["lat", -1]')])
def test_a_finished_step_is_refused_until_it_is_upgraded(stored, name, upgraded):
    before = (stored.folder / f"{name}.h5").read_bytes()
    for options in ("", "--force", "--dry-run"):
        stored.refuse(f"run {name}.toml {options}", f"{name}.h5", "--axis 1 becomes --axis 1:")
    upgrade(stored, f"{name}.toml", upgraded)
    assert skipped(stored, f"{name}.toml") == [True]
    assert (stored.folder / f"{name}.h5").read_bytes() == before


def test_a_finished_step_is_refused_even_if_its_input_has_changed(stored):
    (stored.folder / "small.nc").touch()
    stored.refuse("run finished-scan-1.toml", "--axis 1:", ranks=2)


def test_a_finished_flat_reduction_is_refused_until_it_is_moved(stored):
    stored.refuse("run finished-reduce-0.toml", "--axis 0 now keeps the shape")
    (stored.folder / "finished-reduce-0.h5").unlink()
    assert skipped(stored, "finished-reduce-0.toml") == [False]
    assert_equal(stored.read("finished-reduce-0.h5", "sum"), stored.read("small.nc", "t").sum(0, "f8"))
    assert skipped(stored, "finished-reduce-0.toml") == [True]


def test_steps_whose_meaning_has_not_changed_are_up_to_date(stored):
    """The job's default axis was never that of its sos and kmeans."""
    assert skipped(stored, "unchanged.toml") == [True] * 4
    assert_equal(stored.run("predict small.nc:/t --model model.h5")["labels"], stored.read("model.h5", "labels"))


@pytest.mark.parametrize(
    ("name", "dataset", "dimensions", "compute"),
    [
        ("begun-scan-1", "scan", "time lat lon", lambda t: t.reshape(-1, 64).cumsum(1).reshape(t.shape)),
        ("begun-reduce-1", "sum", "time", lambda t: t.sum((1, 2), "f8")),
        ("begun-reduce-0", "sum", "lat lon", lambda t: t.sum(0, "f8")),
        ("begun-sos", "sos", "time", lambda t: (t**2).sum((1, 2), "f8")),
    ],
)
def test_a_checkpoint_continues_and_its_output_gains_dimensions(stored, name, dataset, dimensions, compute):
    if name.endswith("1"):
        stored.refuse(f"run {name}.toml", f"{name}.h5", "--axis 1 becomes --axis 1:")
        upgrade(stored, f"{name}.toml", '"1:"')
    (report,) = stored.report(f"run {name}.toml")["steps"]
    data = stored.read("long.nc", "t")
    assert report["resumed"] and report["bytes_read"] < data.nbytes
    assert_equal(stored.read(f"{name}.h5", dataset), compute(data))
    assert dimensions_in(stored, dataset, f"{name}.h5") == dimensions.split()
    for axis in dimensions.split():
        assert_equal(stored.read(f"{name}.h5", axis), stored.read("long.nc", axis))


def test_every_spelling_of_the_axes_is_one_request(shardrun):
    words = store_grid(shardrun, np.ones((2, 3, 4)))
    for axis, is_skipped in [("1:", False), (["lon", 1], True), (1, False), ("lat", True), (-2, True), (0, False)]:
        write_job(shardrun, step("scan", words, "scan.nc", axis=axis), step("sos", words, "sos.nc", axis=axis))
        assert skipped(shardrun) == [is_skipped] * 2, axis


def test_a_step_names_the_axes_of_an_output_that_is_yet_to_be_written(shardrun, rng):
    data = rng.integers(-9, 9, (4, 3, 5))
    steps = [step("scan", store_grid(shardrun, data), "scan.nc", axis="lat"), step("sos", "scan.nc", "sos.nc")]
    write_job(shardrun, steps[0], steps[1] | {"axis": "depth"})
    shardrun.refuse("run job.toml", "job.toml:6", "0 time (4), 1 lat (3) and 2 lon (5)")
    write_job(shardrun, steps[0], steps[1] | {"axis": "time"})
    assert skipped(shardrun, ranks=2) == [False, False]
    assert_equal(shardrun.read("sos.nc", "sos"), (data.cumsum(1) ** 2).sum(0))
    write_job(shardrun, steps[0] | {"axis": "lon"}, steps[1] | {"axis": "time"})
    assert skipped(shardrun) == [False, False]
