"""Mini-batch training that is stopped or killed continues to the bits of an unbroken run, and by its own method.

The archives in stored/kmeans/ are never written again. Each holds an input and the checkpoint of a killed run.
"""

import contextlib
import signal
import tarfile
from pathlib import Path

import pytest
from checks import assert_equal
from faults import exports
from kmeans_reference import store_masked, with_gaps
from minibatch_reference import Training
from running import start, wait_until
from samples import blobs
from test_checkpoints import CHECKPOINT, contents
from test_minibatch_reference import far_groups

EVERY_STEP = "--checkpoint-every 0"
STOP, KILL = signal.SIGUSR1, signal.SIGKILL
LARGE = "kmeans points.h5 -k 500"  # with 250,000 rows of 80 columns, the least work for which minibatch is the default


@contextlib.contextmanager
def started(shardrun, command, hold, ranks, threads=2):
    """Only the first rank can be held."""
    prelude = f'[ "$rank" = 0 ] && {exports(hold.settings)}'
    command += f" -o out.h5 --threads {threads} --device {shardrun.device}"
    with start(shardrun, command, ranks, prelude) as run:
        wait_until(lambda: hold.flag.exists() or not run.is_alive(0), "the run to be held or to end")
        yield run


def signal_held(run, hold, number):
    assert hold.flag.exists(), run.end()
    run.send(number, 0)
    wait_until(lambda: not run.status(0, "ShdPnd").strip("0"), "the signal to be taken")
    hold.release()
    ended = run.end()
    assert ended.code == (75 if number == STOP else -number), ended


def interrupt(shardrun, faults, command, steps, number=STOP, ranks=1):
    """Leaves the checkpoint of `steps` more steps. A kill loses the one that is being written."""
    hold = faults.hold(CHECKPOINT, steps + (number == KILL))
    with started(shardrun, f"{command} {EVERY_STEP}", hold, ranks) as run:
        signal_held(run, hold, number)
    assert CHECKPOINT in shardrun.files() and "out.h5" not in shardrun.files()


def assert_continues(shardrun, faults, command, unbroken, steps_left, ranks=1):
    """A run that began again would give the same bits, so its steps are counted too."""
    hold = faults.hold(CHECKPOINT, steps_left + 1)
    with started(shardrun, f"{command} {EVERY_STEP}", hold, ranks) as run:
        assert not hold.flag.exists(), "steps are taken again"
        ended = run.end()
    assert ended.code == 0 and "continuing from the checkpoint" in ended.stderr, ended
    assert contents(shardrun) == {name: values.tobytes() for name, values in unbroken.data.items()}
    assert not [name for name in shardrun.files() if "checkpoint" in name or "partial" in name]


def unpack(shardrun, archive, *names):
    with tarfile.open(Path(__file__).with_name("stored") / "kmeans" / f"{archive}.tar.xz") as file:
        file.extractall(shardrun.folder, [file.getmember(name) for name in names] or None, filter="data")


# Of 40 steps, every fourth ends in a review, and the last ten are the balanced pass.
@pytest.mark.parametrize(("number", "steps"), [(STOP, 1), (KILL, 7), (STOP, 8), (KILL, 12), (STOP, 35)])
@pytest.mark.parametrize("columns", [5, 40])
def test_continues_from_any_step(shardrun, faults, rng, columns, number, steps):
    command = f"kmeans {shardrun.store(blobs(rng, 1000, columns, 30))} -k 50 --passes 4"
    unbroken = shardrun.run(command)
    assert unbroken.result["steps"] == 40
    interrupt(shardrun, faults, command, steps, number)
    assert_continues(shardrun, faults, command, unbroken, 40 - steps)


@pytest.mark.parametrize("options", ["--standardize", "--metric cosine --init random"])
def test_continues_twice_on_other_ranks(shardrun, faults, rng, options):
    source = store_masked(shardrun, with_gaps(rng, blobs(rng, 2001, 24, 30)))
    weights = shardrun.store(rng.uniform(0.5, 4, 2001))
    command = f"kmeans {source} -k 100 --passes 3 --weights {weights} --distances {options}"
    unbroken = shardrun.run(command)
    interrupt(shardrun, faults, command, 6, STOP, ranks=2)
    interrupt(shardrun, faults, command, 9, KILL)
    assert_continues(shardrun, faults, command, unbroken, unbroken.result["steps"] - 15, ranks=3)


@pytest.mark.parametrize("kind", ["8-bit", "narrow", "far"])
def test_continues_with_cells(shardrun, faults, rng, kind):
    data = far_groups(rng, 12_001, 17) if kind == "far" else blobs(rng, 12_001, 4 if kind == "narrow" else 17, 50)
    command = f"kmeans {shardrun.store(data)} -k 5001 --passes 6"
    unbroken = shardrun.run(command)
    # Between reviews, a cell's mean is older than its centroids.
    interrupt(shardrun, faults, command, 2, STOP)
    interrupt(shardrun, faults, command, 4, KILL)
    assert_continues(shardrun, faults, command, unbroken, unbroken.result["steps"] - 6, ranks=1 + (kind == "8-bit"))


@pytest.mark.parametrize("steps_after", [-1, 0, 5])
def test_continues_around_the_switch_to_precise_codes(shardrun, faults, rng, steps_after):
    data = far_groups(rng, 1000, 24)
    steps = Training(data, 50, 4).switched_at + 1 + steps_after
    command = f"kmeans {shardrun.store(data)} -k 50 --passes 4"
    unbroken = shardrun.run(command)
    interrupt(shardrun, faults, command, steps)
    assert_continues(shardrun, faults, command, unbroken, unbroken.result["steps"] - steps)


@pytest.mark.parametrize(("number", "steps"), [(STOP, 5), (KILL, 20), (STOP, 27), (STOP, 40), (KILL, 55), (STOP, 68)])
def test_continues_among_restarts_and_a_list_of_k(shardrun, faults, rng, number, steps):
    """Each start takes 20 steps for the first k, and 14 for the second."""
    source = shardrun.store(blobs(rng, 400, 20, 20))
    command = f"kmeans {source} -k 20,30 --restarts 2 --passes 2"
    unbroken = shardrun.run(command)
    assert unbroken.result["steps"] == {20: 20, 30: 14}[unbroken.result["k"]]
    interrupt(shardrun, faults, command, steps, number)
    assert_continues(shardrun, faults, command, unbroken, 68 - steps)


def test_stopped_in_the_labelling_trains_no_more(shardrun, faults, rng):
    data = blobs(rng, 20_000, 20, 10)
    data[rng.choice(len(data), 8, replace=False)] *= 1000
    command = f"kmeans {shardrun.store(data)} -k 50 --passes 0.1"
    unbroken = shardrun.run(command)
    assert (unbroken["centroids"] != Training(data, 50, 0.1).result).any(), "the far rows needed no repair"
    interrupt(shardrun, faults, command, unbroken.result["steps"])
    assert_continues(shardrun, faults, command, unbroken, 0, ranks=2)


@pytest.mark.parametrize("options", ["-k 9", "-k 5,9 --restarts 2"])
def test_stopped_while_writing_trains_no_more(shardrun, faults, rng, options):
    # Smaller results wait in memory, and are written when it is too late to stop.
    rows = 3_200_000 if shardrun.device == "gpu" else 400_000  # several tiles, between which a run can stop
    command = f"kmeans {shardrun.store(blobs(rng, rows, 2, 10))} {options} --passes 0.01 --distances"
    unbroken = shardrun.run(command)
    hold = faults.hold_write(1)
    # A second thread could finish the rest meanwhile, and leave nothing to stop.
    with started(shardrun, command, hold, 1, threads=1) as run:
        signal_held(run, hold, STOP)
    assert_continues(shardrun, faults, command, unbroken, 0)


def test_a_stored_checkpoint_continues(shardrun, faults):
    unpack(shardrun, "minibatch-format-2")  # after 20 steps
    command = "kmeans points.h5 -k 6 --passes 3"
    unbroken = shardrun.run(command)
    assert_continues(shardrun, faults, command, unbroken, unbroken.result["steps"] - 20)


def test_a_default_fit_of_version_1_continues_as_lloyd(shardrun):
    unpack(shardrun, "default-format-1")  # with the centroids of that version's unbroken run
    report = shardrun.report(f"{LARGE} -o out.h5")
    assert report["resumed"] and (report["result"]["method"], report["result"]["iterations"]) == ("lloyd", 1)
    assert_equal(shardrun.read("out.h5", "centroids"), shardrun.read("unbroken.h5", "data"))


def test_naming_a_default_of_lloyd_does_a_finished_step_again(shardrun):
    unpack(shardrun, "default-format-1", "points.h5")
    job = shardrun.folder / "job.toml"
    job.write_text('[[step]]\nop = "kmeans"\ninput = "points.h5"\nk = 500\noutput = "out.h5"\n')
    assert shardrun.report("run job.toml")["steps"][0]["result"]["method"] == "minibatch"
    assert shardrun.report("run job.toml")["steps"][0]["skipped"]
    job.write_text(job.read_text() + "max-iter = 300\n")
    step = shardrun.report("run job.toml")["steps"][0]
    assert not step.get("skipped") and step["result"]["method"] == "lloyd"


def test_naming_a_default_of_lloyd_sets_a_minibatch_checkpoint_aside(shardrun, faults):
    unpack(shardrun, "default-format-1", "points.h5")
    interrupt(shardrun, faults, LARGE, 3)
    report = shardrun.report(f"{LARGE} --max-iter 300 -o out.h5")
    assert not report.get("resumed") and report["result"]["method"] == "lloyd"
