"""An output appears whole or not at all, harms no other file, and says where it came from."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
from checks import assert_equal
from runner import PROGRAM, Runner


def test_existing_output_is_replaced_only_with_force(shardrun: Runner) -> None:
    command = f"scan {shardrun.store([1, 2, 3])} -o out.h5"
    (shardrun.folder / "out.h5").write_text("earlier")
    shardrun.refuse(command, "out.h5", "--force", ranks=2)
    assert (shardrun.folder / "out.h5").read_text() == "earlier"
    shardrun.succeed(f"{command} --force", ranks=2)
    assert shardrun.read("out.h5", "scan").tolist() == [1, 3, 6]
    assert shardrun.files() == {"input0.h5", "out.h5"}


@pytest.mark.parametrize(
    "command",
    [
        "scan precious.h5 -o precious.h5",
        "scan precious.h5 -o symbolic.h5",
        "scan symbolic.h5 -o precious.h5",
        "scan precious.h5 -o hard.h5",
        "add other.h5 precious.h5 -o precious.h5",
        "kmeans other.h5 -k 2 --init precious.h5:/data -o precious.h5",
    ],
)
def test_input_is_never_overwritten(shardrun: Runner, command: str) -> None:
    for name in ("precious.h5", "other.h5"):
        shardrun.store([[1.0], [2.0]], name=name)
    precious = shardrun.folder / "precious.h5"
    (shardrun.folder / "symbolic.h5").symlink_to(precious)
    (shardrun.folder / "hard.h5").hardlink_to(precious)
    before = precious.read_bytes()
    shardrun.refuse(f"{command} --force")
    assert precious.read_bytes() == before


@pytest.mark.parametrize("command", ["reduce {0}", "scan {0}", "kmeans {0} -k 2"])
def test_damaged_chunk_on_one_rank_ends_all(shardrun: Runner, command: str) -> None:
    source = shardrun.store(np.arange(3000.0), name="damaged.h5", chunks=(100,), fletcher32=True)
    with h5py.File(shardrun.folder / "damaged.h5", "r+") as file:
        _, chunk = file["data"].id.read_direct_chunk((2900,))
        file["data"].id.write_direct_chunk((2900,), b"\x01" + chunk[1:])
    shardrun.refuse(f"{command.format(source)} -o out.h5", "damaged.h5", ranks=3)


def test_failed_run_leaves_the_earlier_result_whole(shardrun: Runner) -> None:
    shardrun.succeed(f"scan {shardrun.store([1, 2, 3])} -o out.h5")
    before = (shardrun.folder / "out.h5").read_bytes()
    shardrun.refuse(f"scan {shardrun.store([1, 2**62, 2**62])} --force -o out.h5", "overflow", ranks=2)
    assert (shardrun.folder / "out.h5").read_bytes() == before


def test_one_of_two_runs_on_one_output_is_refused(shardrun: Runner) -> None:
    # Whether or not the runs overlap, exactly one may succeed.
    inputs = [np.full(2_000_000, value) for value in (1, 2)]
    commands = [f"scan {shardrun.store(data)} -o out.h5" for data in inputs]
    with ThreadPoolExecutor() as pool:
        codes = [process.returncode for process in pool.map(shardrun.launch, commands)]
    assert sorted(codes) in ([0, 1], [0, 2])
    assert_equal(shardrun.read("out.h5", "scan"), inputs[codes.index(0)].cumsum())
    assert shardrun.files() == {"input0.h5", "input1.h5", "out.h5"}


def test_output_in_another_folder(shardrun: Runner) -> None:
    command = f"scan {shardrun.store([1, 2, 3])} -o 'new folder/out.h5'"
    shardrun.refuse(command, "new folder", codes=(1, 2), ranks=2)
    (shardrun.folder / "new folder").mkdir()
    shardrun.succeed(command, ranks=2)
    assert shardrun.read("new folder/out.h5", "scan").tolist() == [1, 3, 6]
    assert [path.name for path in (shardrun.folder / "new folder").iterdir()] == ["out.h5"]


def test_output_in_a_folder_that_cannot_be_listed(shardrun: Runner) -> None:
    (shardrun.folder / "drop").mkdir(0o300)
    unprivileged = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    words = [*unprivileged, str(PROGRAM), "scan", shardrun.store([1, 2, 3]), "-o", "drop/out.h5"]
    process = subprocess.run(words, cwd=shardrun.folder, capture_output=True, text=True)
    (shardrun.folder / "drop").chmod(0o700)
    if process.stderr.startswith("setpriv"):
        pytest.skip(process.stderr)
    assert process.returncode == 0, process.stderr
    assert shardrun.read("drop/out.h5", "scan").tolist() == [1, 3, 6]


def test_attributes_record_the_run(shardrun: Runner) -> None:
    left, right = (shardrun.store(np.ones((7, 2)), name=name) for name in ("left.h5", "right.h5"))
    attributes = shardrun.run(f"add {left} {right} --dtype float32", ranks=2).attributes

    def text(value: str | bytes) -> str:
        return value.decode() if isinstance(value, bytes) else value

    assert attributes["format_version"] == 1
    assert text(attributes["program_version"])[0].isdigit()
    assert "add" in text(attributes["command"]).split()
    assert json.loads(attributes["options"])["dtype"] == "float32"
    assert [text(name).split("/")[-1] for name in attributes["input_files"]] == ["left.h5", "right.h5"]
    assert_equal(attributes["input_rows"], [7, 7])
