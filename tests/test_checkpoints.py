"""A run that is stopped continues, on other ranks and either device, to the bits of an unbroken one."""

import os
import signal
import struct

import h5py
import numpy as np
import pytest
from checks import assert_equal
from faults import exports, shared_faults
from running import start, wait_until

CHECKPOINT = "out.h5.checkpoint"
PARTIAL = ".out.h5.partial"
SMALL = "--memory 16MiB --gpu-memory 16MiB"


def interrupt(shardrun, command, ranks=1, saves=3, number=signal.SIGUSR1, device=None):
    """Signals the last rank while the run is held at a checkpoint. None if the work is too short for that many."""
    hold = shared_faults().hold("*.checkpoint", saves + (number == signal.SIGKILL))  # a kill loses the one that is held
    options = f"--checkpoint-every 0 --threads 2 {SMALL} --device {device or shardrun.device}"
    with start(shardrun, f"{command} {options}", ranks, f"exec >/dev/null; {exports(hold.settings)}") as run:
        wait_until(lambda: hold.flag.exists() or not run.is_alive(0), "the run to be held or to end")
        if hold.flag.exists():
            run.deliver(number, ranks - 1)
            hold.release()
        ended = run.end()
    return None if ended.code == 0 else ended


def stop(shardrun, command, **settings):
    """Leaves a checkpoint from the middle of the work. A GPU's larger tiles may allow only an early one."""
    for saves in (3, 2, 1):
        if ended := interrupt(shardrun, command, saves=saves, **settings):
            return ended
        (shardrun.folder / "out.h5").unlink(missing_ok=True)
    pytest.fail("the work was always done before the signal")


def contents(shardrun, name="out.h5"):
    with h5py.File(shardrun.folder / name) as file:
        return {key: file[key][...].tobytes() for key in file}


def check_scan_continues(shardrun, rng, store):
    """`store` writes a vector in some format, and returns its INPUT."""
    data = rng.integers(-1000, 1000, 6_000_000)
    command = f"scan {store(data)} -o out.h5"
    assert stop(shardrun, command).code == 75
    assert shardrun.report(command, ranks=2)["resumed"]
    assert_equal(shardrun.read("out.h5", "scan"), data.cumsum())


def store_table(shardrun, rng, shape=(150_000, 40), **layout):
    if shardrun.device == "gpu" and shape[0] * shape[1] >= 6_000_000:  # its tiles are larger
        shape = (3 * shape[0], shape[1]) if shape[0] >= 150_000 else (shape[0], 3 * shape[1])
    data = (rng.standard_normal(shape) * 10.0 ** rng.integers(-3, 9, shape)).astype("f4")
    data.flat[rng.integers(data.size, size=50)] = -1
    return shardrun.store(data, {"_FillValue": np.float32(-1)}, **layout)


STATS = "--stats sum,var,min,argmin,argmax,missing"
CASES = {
    "reduce": f"reduce {{table}} {STATS}",
    "reduce columns": f"reduce {{table}} {STATS} --axis 0",
    "reduce rows": f"reduce {{broad}} {STATS} --axis 1",
    "reduce long rows": f"reduce {{wide}} {STATS} --axis 1",
    "reduce in sweeps": "reduce {chunked} --stats sum,argmax --axis 0",
    "reduce column-major": "reduce {long} --transpose --stats sum,max",
    "scan": "scan {table}",
    "scan columns": "scan {table} --axis 0 --exclusive",
    "scan rows": "scan {table} --axis 1 --op max",
    "scan long rows": "scan {wide} --axis 1",
    "scan in sweeps": "scan {chunked} --axis 0",
    "sos": "sos {table} --id {table}",
    "add": "add {table} {table}",
    "generate": "generate normal --shape 5000000",
    "predict": "predict {table} --model model.h5",
    "kmeans": "kmeans {table} --rows :20000 -k 12 --init random --max-iter 25 --tol 0",
    "kmeans sweep": "kmeans {table} --rows :5000 -k 2:5 --restarts 2 --standardize",
}
LAYOUTS = {
    "table": {},
    "broad": {"shape": (65_000, 200)},
    "long": {"shape": (2_000_000, 10)},
    "wide": {"shape": (1, 6_000_000)},
    "chunked": {"shape": (1200, 6000), "chunks": (8, 6000), "compression": "lzf"},
}


@pytest.mark.parametrize("case", CASES)
def test_stopped_twice_gives_the_unbroken_bits(shardrun, rng, case):
    needed = {name: layout for name, layout in LAYOUTS.items() if f"{{{name}}}" in CASES[case]}
    command = CASES[case].format(**{name: store_table(shardrun, rng, **layout) for name, layout in needed.items()})
    with h5py.File(shardrun.folder / "model.h5", "w") as file:
        file["centroids"] = rng.standard_normal((9, 40)) * 1e6
    unbroken = shardrun.run(command)
    before = shardrun.files()
    command += " -o out.h5"

    first, second, last = rng.permutation([1, 2, 3])
    ended = stop(shardrun, command, ranks=first)
    assert ended.code == 75 and CHECKPOINT in ended.messages[-1]
    assert "out.h5" not in shardrun.files()
    # The checkpoint comes from one device and goes to the other, if there are two.
    if interrupt(shardrun, command, ranks=second, saves=2, device="cpu"):
        report = shardrun.report(command, ranks=last)
        assert report["resumed"] is True
        assert repr(report["result"]) == repr(unbroken.result)
    else:
        assert shardrun.device == "gpu", "the first stop left too little work for a second"
    assert contents(shardrun) == {name: values.tobytes() for name, values in unbroken.data.items()}
    assert shardrun.files() == before | {"out.h5"}


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_work_that_is_done_is_not_read_again(shardrun, rng, number):
    data = rng.integers(-1000, 1000, 6_000_000)
    command = f"scan {shardrun.store(data)} -o out.h5"
    assert stop(shardrun, command, number=number).code == (-number if number == signal.SIGKILL else 75)
    report = shardrun.report(command)
    assert report["resumed"] and report["bytes_read"] < data.nbytes
    assert_equal(shardrun.read("out.h5", "scan"), np.cumsum(data))


def test_reduce_without_an_output_continues(shardrun, rng):
    data = rng.integers(-1000, 1000, 8_000_000)
    command = f"reduce {shardrun.store(data)}"
    before = shardrun.files()
    assert stop(shardrun, command).code == 75
    report = shardrun.report(command, ranks=2)
    assert report["resumed"] and report["result"]["sum"] == data.sum()
    assert shardrun.files() == before


def test_another_spelling_and_other_running_options_continue(shardrun, rng):
    source = store_table(shardrun, rng, (20_000, 8))
    stop(shardrun, f"kmeans {source} -k 30 --tol 1e-9 -o out.h5")
    absolute = shardrun.folder / source.split(":")[0]
    again = f"kmeans {absolute} -k 30 --tol 0.000000001 --seed 0 -o ./out.h5 --threads 1 --verify --timeout 99"
    assert shardrun.report(again)["resumed"]


def edit(path, at, new):
    with open(path, "r+b") as file:
        file.seek(at, os.SEEK_END if at < 0 else os.SEEK_SET)
        file.write(new)


def negate_input(folder):
    with h5py.File(folder / "in.h5", "r+") as file:
        file["data"][0] *= -1


MISHAPS = {
    "flipped bytes": (lambda folder: edit(folder / CHECKPOINT, 90, b"\xa5\x5a"), "damaged"),
    "cut short": (lambda folder: os.truncate(folder / CHECKPOINT, 60), "damaged"),
    "emptied": (lambda folder: os.truncate(folder / CHECKPOINT, 0), "damaged"),
    "later version": (lambda folder: edit(folder / CHECKPOINT, 20, struct.pack("<I", 99)), "version 99"),
    "partial removed": (lambda folder: (folder / PARTIAL).unlink(), "missing or damaged"),
    "partial cut short": (lambda folder: os.truncate(folder / PARTIAL, 9999), "missing or damaged"),
    "another run's partial": (lambda folder: edit(folder / PARTIAL, -8, bytes(8)), "missing or damaged"),
    "input changed": (negate_input, "outdated"),
}


@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_checkpoint_that_does_not_hold_is_reported_and_not_used(shardrun, rng, mishap):
    command = f"scan {shardrun.store(rng.integers(1, 1000, 4_000_000), name='in.h5')} -o out.h5"
    stop(shardrun, command)
    spoil, phrase = MISHAPS[mishap]
    spoil(shardrun.folder)
    process = shardrun.succeed(f"{command} --json", ranks=2)
    assert process.stderr.count(phrase) == 1 and "set aside" in process.stderr and "resumed" not in process.stdout
    assert_equal(shardrun.read("out.h5", "scan"), np.cumsum(shardrun.read("in.h5", "data")))
    assert shardrun.files() == {"in.h5", "out.h5"}


def test_a_changed_option_starts_over(shardrun, rng):
    data = rng.integers(1, 1000, 4_000_000)
    command = f"scan {shardrun.store(data)} -o out.h5"
    stop(shardrun, command)
    assert "outdated" in shardrun.succeed(f"{command} --op max").stderr
    assert_equal(shardrun.read("out.h5", "scan"), np.maximum.accumulate(data))


def test_a_rerun_that_is_refused_keeps_the_checkpoint(shardrun, rng):
    command = f"scan {shardrun.store(rng.integers(1, 1000, 4_000_000))} -o out.h5"
    stop(shardrun, command)
    assert "needs a GPU" in shardrun.launch(command, device="gpu", env={"CUDA_VISIBLE_DEVICES": ""}).stderr
    assert shardrun.report(command)["resumed"]


def test_an_earlier_result_is_whole_while_its_replacement_is_stopped(shardrun, rng):
    source = shardrun.store(rng.integers(1, 1000, 6_000_000))
    shardrun.succeed(f"sos {source} -o out.h5")
    earlier = contents(shardrun)
    assert interrupt(shardrun, f"scan {source} -o out.h5 --force", saves=2).code == 75
    assert contents(shardrun) == earlier


def test_a_name_as_long_as_the_file_system_allows(shardrun):
    name = "x" * 252 + ".h5"
    shardrun.succeed(f"scan {shardrun.store(np.arange(99_999))} -o {name} --checkpoint-every 0")
    assert_equal(shardrun.read(name, "scan"), np.cumsum(np.arange(99_999)))
    assert len(shardrun.files()) == 2


def test_a_file_that_takes_the_name_meanwhile_costs_no_work(shardrun, faults, rng):
    command = f"scan {shardrun.store(rng.integers(1, 1000, 8_000_000))} -o out.h5"
    hold = faults.hold(CHECKPOINT, 2)
    with start(shardrun, f"{command} --checkpoint-every 0 --threads 1 --device cpu", 1, exports(hold.settings)) as run:
        hold.await_arrival()
        (shardrun.folder / "out.h5").touch()
        hold.release()
        assert run.end().code == 2
    assert shardrun.report(f"{command} --force")["resumed"]


def test_someone_elses_file_under_the_checkpoints_name_is_kept(shardrun):
    (shardrun.folder / CHECKPOINT).write_text("notes")
    shardrun.succeed(f"scan {shardrun.store([1, 2])} -o out.h5")
    assert (shardrun.folder / f"{CHECKPOINT}.old").read_text() == "notes"


def test_someone_elses_file_is_not_replaced_by_what_is_set_aside(shardrun):
    for name, text in {CHECKPOINT: "notes", f"{CHECKPOINT}.old": "older notes"}.items():
        (shardrun.folder / name).write_text(text)
    assert f"{CHECKPOINT}.old2" in shardrun.succeed(f"scan {shardrun.store([1, 2])} -o out.h5").stderr
    assert {path.read_text() for path in shardrun.folder.glob(f"{CHECKPOINT}*")} == {"notes", "older notes"}


def test_verify_finds_a_value_that_was_spoilt(shardrun, faults, rng):
    command = f"scan {shardrun.store(rng.integers(1, 1000, 1_000_000))} -o out.h5 --verify"
    hold = faults.hold(CHECKPOINT, 2)
    with start(shardrun, f"{command} --checkpoint-every 0 --threads 1 --device cpu", 1, exports(hold.settings)) as run:
        hold.await_arrival()
        with h5py.File(shardrun.folder / PARTIAL) as file:
            offset = file["scan"].id.get_offset()
        edit(shardrun.folder / PARTIAL, offset + 8 * 7, bytes(8))
        hold.release()
        ended = run.end()
    assert ended.code == 1 and "/scan differs on the CPU at row 7\n" in ended.stderr
    assert "out.h5" not in shardrun.files()
    assert "missing or damaged" in shardrun.succeed(command).stderr
