"""An input that changes is never read as if it had not: not during a run, and not between two runs."""

import os
import shutil

import h5py
import numpy as np
import pytest
from faults import exports
from running import start

ROWS = 100_000  # several tiles
LAYOUTS = {
    "contiguous": {},
    "listed-chunks": {"chunks": (ROWS // 10,), "compression": "gzip"},
    "many-chunks": {"chunks": (100,)},
    "library": {"chunks": (ROWS // 10,), "scaleoffset": 0},
}


def during(shardrun, faults, command, change, ranks=1):
    """Makes the change while the run is held at its first checkpoint, and returns how the run ended."""
    hold = faults.hold("out.h5.checkpoint")
    options = "-o out.h5 --checkpoint-every 0 --memory 16MiB --threads 1 --device cpu"
    with start(shardrun, f"{command} {options}", ranks, prelude=exports(hold.settings)) as run:
        hold.await_arrival()
        change()
        hold.release()
        return run.end()


def assert_refused(shardrun, ended, name):
    assert ended.code == 2 and f"{name} changed" in ended.stderr, ended
    assert "out.h5" not in shardrun.files()


def keeping_times(path, change):
    before = path.stat()
    change()
    assert path.stat().st_size == before.st_size
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def rewrite(path, place=-1):
    with h5py.File(path, "r+") as file:
        file["data"][place] = 7


def replace(path):
    with h5py.File(path.with_name("new"), "w") as file:
        file["before"] = np.full(1000, 7)
        file["data"] = np.ones(ROWS, "i8")
    path.with_name("new").replace(path)


def replace_by_pipe(path):
    path.unlink()
    os.mkfifo(path)


CHANGES = {
    "replaced": replace,
    "rewritten": rewrite,
    "rewritten-at-the-old-time": lambda path: keeping_times(path, lambda: rewrite(path, ROWS // 3)),
    "removed": os.unlink,
    "truncated": lambda path: os.truncate(path, 5000),
    "now-a-pipe": replace_by_pipe,
}


def store_parts(shardrun, **layout):
    for number in range(3):
        shardrun.store(np.ones(ROWS, "i8"), name=f"part{number}.h5", **layout)


@pytest.mark.parametrize("name", ["part0.h5", "part2.h5"], ids=["open", "not-yet-open"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_file_that_changes(shardrun, faults, change, name):
    store_parts(shardrun)
    ended = during(shardrun, faults, "scan 'part*.h5'", lambda: CHANGES[change](shardrun.folder / name))
    assert_refused(shardrun, ended, name)


@pytest.mark.parametrize("layout", list(LAYOUTS)[1:])
@pytest.mark.parametrize(("change", "name"), [("truncated", "part0.h5"), ("replaced", "part2.h5")])
def test_every_reader_notices(shardrun, faults, layout, change, name):
    store_parts(shardrun, **LAYOUTS[layout])
    ended = during(shardrun, faults, "reduce 'part*.h5'", lambda: CHANGES[change](shardrun.folder / name))
    assert_refused(shardrun, ended, name)


def test_a_file_that_another_rank_opened(shardrun, faults):
    store_parts(shardrun)
    change = CHANGES["rewritten-at-the-old-time"]
    ended = during(shardrun, faults, "scan 'part*.h5'", lambda: change(shardrun.folder / "part2.h5"), ranks=2)
    assert_refused(shardrun, ended, "part2.h5")


def test_permissions_and_new_links_are_no_change(shardrun, faults):
    store_parts(shardrun)

    def change():
        (shardrun.folder / "part0.h5").chmod(0o400)
        os.link(shardrun.folder / "part2.h5", shardrun.folder / "backup")

    assert during(shardrun, faults, "reduce 'part*.h5'", change).code == 0
    assert shardrun.read("out.h5", "sum") == 3 * ROWS


def write_chain(shardrun):
    """top.h5:/data is virtual. Its source leads through two links to a data set whose values lie in a raw file."""
    np.ones(3 * ROWS, "i8").tofile(shardrun.folder / "values.bin")
    shardrun.store(None, name="holder.h5", shape=(3 * ROWS,), dtype="i8", external=[("values.bin", 0, 24 * ROWS)])
    with h5py.File(shardrun.folder / "middle.h5", "w") as file:
        file["inner"] = h5py.ExternalLink("holder.h5", "/")
        file["current"] = h5py.SoftLink("/inner/data")
    with h5py.File(shardrun.folder / "source.h5", "w") as file:
        file["data"] = h5py.ExternalLink("middle.h5", "/current")
    layout = h5py.VirtualLayout((3 * ROWS,), "i8")
    layout[:] = h5py.VirtualSource("source.h5", "data", (3 * ROWS,))
    with h5py.File(shardrun.folder / "top.h5", "w") as file:
        file.create_virtual_dataset("data", layout)


CHAIN = ["top.h5", "source.h5", "middle.h5", "holder.h5", "values.bin"]


@pytest.mark.parametrize("name", CHAIN)
def test_every_file_behind_an_input_is_watched(shardrun, faults, name):
    write_chain(shardrun)
    assert_refused(shardrun, during(shardrun, faults, "reduce top.h5", (shardrun.folder / name).unlink), name)


def test_every_file_behind_an_input_is_protected_and_makes_a_step_run_again(shardrun):
    write_chain(shardrun)
    (shardrun.folder / "job.toml").write_text('[[step]]\nop = "reduce"\ninput = "top.h5"\noutput = "out.h5"\n')
    for name in CHAIN:
        shardrun.refuse(f"reduce top.h5 -o {name} --force", "would replace the input")
        os.utime(shardrun.folder / name, (1, 1))
        assert "skipped" not in shardrun.report("run job.toml")["steps"][0]
    assert shardrun.report("run job.toml")["steps"][0]["skipped"]


@pytest.mark.parametrize("state", ["recorded", "older-result", "chain-is-broken"])
def test_a_page_never_replaces_raw_storage(shardrun, state):
    write_chain(shardrun)
    shardrun.succeed("reduce top.h5 -o out.h5")
    if state == "older-result":
        with h5py.File(shardrun.folder / "out.h5", "r+") as file:
            del file.attrs["linked_files"]
    if state == "chain-is-broken":
        (shardrun.folder / "middle.h5").unlink()
    shardrun.refuse("report out.h5 -o values.bin --force", "would replace the input", device="")


@pytest.mark.parametrize("rows", [10, ROWS])
def test_other_content_of_the_same_size_and_time_is_another_input(shardrun, rows):
    tree = shardrun.folder / "tree"
    tree.mkdir()
    shardrun.store(np.ones(rows, "i8"), name="tree/in.h5")
    (tree / "in.csv").write_text("1\n2\n")
    steps = [("reduce", "in.h5", "sum.h5"), ("import", "in.csv", "table.h5")]
    (tree / "job.toml").write_text("".join('[[step]]\nop="{}"\ninput="{}"\noutput="{}"\n'.format(*s) for s in steps))
    shardrun.succeed("run tree/job.toml")
    moved = shutil.copytree(tree, shardrun.folder / "moved")
    assert all(step["skipped"] for step in shardrun.report("run moved/job.toml")["steps"])

    keeping_times(moved / "in.h5", lambda: rewrite(moved / "in.h5", slice(None)))
    keeping_times(moved / "in.csv", lambda: (moved / "in.csv").write_text("3\n4\n"))
    shardrun.succeed("run moved/job.toml")
    assert shardrun.read("moved/sum.h5", "sum") == 7 * rows
    assert shardrun.read("moved/table.h5", "data").tolist() == [3, 4]


def test_a_checkpoint_is_not_continued_on_other_content(shardrun, faults):
    shardrun.store(np.ones(3 * ROWS, "i8"), name="in.h5")
    path = shardrun.folder / "in.h5"
    ended = during(shardrun, faults, "reduce in.h5", lambda: keeping_times(path, lambda: rewrite(path, slice(None))))
    assert_refused(shardrun, ended, "in.h5")
    assert "out.h5.checkpoint" in shardrun.files()
    report = shardrun.report("reduce in.h5 -o out.h5")
    assert report["result"]["sum"] == 21 * ROWS and "resumed" not in report


def test_no_model_is_saved_once_its_input_has_changed(shardrun, faults):
    """A model's checkpoint grows with each iteration, so its size tells which one was saved last."""
    rows = np.random.default_rng(0).random((20000, 4))
    path = shardrun.folder / "in.h5"
    checkpoint = shardrun.folder / "out.h5.checkpoint"
    shardrun.store(rows, name="in.h5")
    sizes = []

    def change():
        sizes.append(max(draft.stat().st_size for draft in shardrun.folder.glob("*out.h5.checkpoint*")))
        keeping_times(path, lambda: rewrite(path, 7000))

    ended = during(shardrun, faults, "kmeans in.h5 -k 20 --init first --max-iter 10 --tol 0", change)
    assert_refused(shardrun, ended, "in.h5")
    assert sizes == [checkpoint.stat().st_size]


@pytest.mark.parametrize(("spelling", "holds"), [("_FillValue", True), ("Fill_Value", False)])
def test_a_step_of_the_first_release_holds_unless_its_input_is_now_read_otherwise(shardrun, spelling, holds):
    shardrun.store([1.0, -9.0], {"_FillValue": -9.0}, "in.h5")
    (shardrun.folder / "job.toml").write_text('[[step]]\nop = "reduce"\ninput = "in.h5"\noutput = "out.h5"\n')
    shardrun.succeed("run job.toml")
    # That release stored only the digest of names, sizes and times, and knew only the first spelling.
    with h5py.File(shardrun.folder / "out.h5", "r+") as file:
        file.attrs["recipe"] = file.attrs["recipe"].partition(":")[0]
    keeping_times(shardrun.folder / "in.h5", lambda: shardrun.store([1.0, -9.0], {spelling: -9.0}, "in.h5"))
    assert shardrun.report("run job.toml")["steps"][0].get("skipped", False) == holds
