"""The C++ library on several ranks: where results lie, that they have the commands' bits, and how errors spread."""

import json
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import h5py
import numpy as np
import pytest
from runner import MPI_SETTINGS, MPIRUN, PROGRAM, TIMEOUT_SECONDS, Runner

CALLER = PROGRAM.with_name("library_caller")
BOUNDS = [0, 1501, 1501, 4003]  # rank 1 has no rows
COLUMNS = 7
NAN_ROW = 3000

# Each call, and the command that must give its bits. "@" is the ranks' rows and "#" their first column.
SAME_AS_COMMAND = {
    "reduce @ stats=sum,var,argmax nan=skip": "reduce {data} --stats sum,var,argmax --nan skip",
    "reduce @ axis=0 stats=mean,min verify=true": "reduce {data} --axis 0 --stats mean,min",
    "reduce @ axis=1 stats=sum,max": "reduce {data} --axis 1 --stats sum,max",
    "scan @ verify=true": "scan {data}",
    "scan @ axis=0 rows=700:3500": "scan {data} --axis 0 --rows 700:3500",
    "scan @ axis=0 rows=1490:1510": "scan {data} --axis 0 --rows 1490:1510",
    "scan @ rows=1501:2900 columns=3,4": "scan {data} --rows 1501:2900 --columns 3,4",
    "sos @": "sos {data}",
    "add @ {data}": "add {data} {data}",
    "kmeans @ k=5 nan=skip weights=#": "kmeans {data} -k 5 --nan skip --weights {weights}",
    "kmeans @ k=9 nan=skip passes=2 standardize=true": "kmeans {data} -k 9 --nan skip --passes 2 --standardize",
    "kmeans {data} k=3 nan=skip weights=#": "kmeans {data} -k 3 --nan skip --weights {weights}",
    "predict @ model=model.h5 nan=skip top=2": "predict {data} --model model.h5 --nan skip --top 2",
    "scan {data} axis=0": "scan {data} --axis 0",
    "generate uniform shape=1001,3": "generate uniform --shape 1001,3",
    "import table.csv": "import table.csv",
}
# Each is followed by calls that must still work.
FAILING = {
    "reduce @ nan=error": (2, f"row {NAN_ROW}"),
    "kmeans @ k=5 nan=skip seed=RANK": (2, "rank 1 was given another"),
    "predict @ model=OWN nan=skip": (2, "whole of <model>, but rank 1 has another"),
    "kmeans @ k=1 init=OWN nan=skip": (2, "whole of <init>, but rank 1 has another"),
    "reduce @ transpose=true": (2, "each rank holds some of its rows"),
    "reduce absent.h5": (2, "absent.h5"),
    "scan @ stop": (75, "stopped on request"),
    "scan @ stop output=stopped.h5": (75, "stopped on request"),
    "scan {data} stop axis=1 output=resumed.h5": (75, "continues from resumed.h5.checkpoint"),
}
RESUMED = "scan {data} axis=1 output=resumed.h5"
GIVEN_MODEL = "predict @ model=SAME nan=skip"
TO_FILE = "scan @ axis=1 output=written.h5"


@dataclass
class Outcome:
    """What one call gave one rank."""

    arrays: dict[str, tuple[int, bytes]] = field(default_factory=dict)  # the first row, and the values
    error: tuple[int, str] | None = None
    report: str = field(default="", compare=False)


@dataclass
class Calls:
    runner: Runner
    data: np.ndarray
    names: dict[str, str]
    outcomes: dict[str, list[Outcome]]  # of each rank


@pytest.fixture(scope="module")
def calls(tmp_path_factory: pytest.TempPathFactory) -> Calls:
    """One launch makes them all, in one session. It fails if the library has changed the process."""
    if not CALLER.exists():
        pytest.skip("needs a build with -DSHARDRUN_TESTS=ON")
    folder = tmp_path_factory.mktemp("library")
    runner = Runner(folder, "cpu")
    data = np.random.default_rng(14).uniform(1, 2, (BOUNDS[-1], COLUMNS)).astype("f4")
    data[NAN_ROW, 2] = np.nan
    data.tofile(folder / "data.f32")
    (folder / "table.csv").write_text("1,2\n3,4\n5,6\n7,8.5\n")
    names = {"data": runner.store(data), "weights": runner.store(data[:, 0])}
    runner.succeed(f"kmeans {names['data']} -k 4 --nan skip -o model.h5")
    lines = [*FAILING, *SAME_AS_COMMAND, GIVEN_MODEL, TO_FILE, RESUMED]
    (folder / "calls.txt").write_text("".join(f"{line.format(**names)}\n" for line in lines))
    words = [*MPIRUN, "-np", len(BOUNDS) - 1, CALLER, "data.f32", COLUMNS, *BOUNDS]
    env = {**os.environ, **MPI_SETTINGS, "TMPDIR": str(folder), "HDF5_USE_FILE_LOCKING": "TRUE"}
    process = subprocess.run(
        list(map(str, words)), cwd=folder, env=env, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False
    )
    assert (process.returncode, process.stdout, process.stderr) == (0, "", "")

    outcomes = {line: [Outcome() for _ in BOUNDS[1:]] for line in lines}
    for rank in range(len(BOUNDS) - 1):
        for text in (folder / f"{rank}.txt").read_text().splitlines():
            number, name, first, rest = text.split(" ", 3)
            outcome = outcomes[lines[int(number)]][rank]
            if name == "error":
                outcome.error = int(first), rest
            elif name == "report":
                outcome.report = rest
            else:
                outcome.arrays[name] = int(first), bytes.fromhex(rest)
    return Calls(runner, data, names, outcomes)


@pytest.mark.parametrize("call", SAME_AS_COMMAND)
def test_results_have_the_commands_bits(calls: Calls, call: str) -> None:
    expected = calls.runner.run(SAME_AS_COMMAND[call].format(**calls.names), device="").data
    is_combined = call.startswith("reduce") and "axis=1" not in call
    for name, values in expected.items():
        assert [outcome.error for outcome in calls.outcomes[call]] == [None] * 3
        shards = [outcome.arrays[name][1] for outcome in calls.outcomes[call]]
        if is_combined or (call.startswith("kmeans") and name != "labels"):
            assert shards == [values.tobytes()] * 3, name
        else:
            assert b"".join(shards) == values.tobytes(), name
    assert set(calls.outcomes[call][0].arrays) == set(expected)


def test_rows_stay_on_their_rank(calls: Calls) -> None:
    totals = np.cumsum(calls.data, dtype="f8").reshape(calls.data.shape)
    for rank, outcome in enumerate(calls.outcomes["scan @ verify=true"]):
        first_row, values = outcome.arrays["scan"]
        wanted = totals[BOUNDS[rank] : BOUNDS[rank + 1]].ravel()
        assert first_row == BOUNDS[rank]
        np.testing.assert_allclose(np.frombuffer(values), wanted, 1e-6)
    selected = calls.outcomes["scan @ axis=0 rows=700:3500"]
    assert [outcome.arrays["scan"][0] for outcome in selected] == [0, 801, 801]


def test_every_rank_gives_a_whole_model(calls: Calls) -> None:
    distances = np.frombuffer(b"".join(outcome.arrays["distances"][1] for outcome in calls.outcomes[GIVEN_MODEL]))
    np.testing.assert_allclose(distances, np.linalg.norm(calls.data.astype("f8") - 1, axis=1), 1e-12)


def test_every_rank_gets_the_whole_report(calls: Calls) -> None:
    (text,) = {outcome.report for outcome in calls.outcomes["import table.csv"]}
    report = json.loads(text)
    assert report["result"]["shape"] == [4, 2]
    assert len(report["by_rank"]["bytes_read"]) == 3


@pytest.mark.parametrize("call", FAILING)
def test_an_error_on_one_rank_is_thrown_on_all(calls: Calls, call: str) -> None:
    code, words = FAILING[call]
    (error,) = {outcome.error for outcome in calls.outcomes[call]}
    assert error is not None
    assert error[0] == code
    assert words in error[1]


@pytest.mark.parametrize(("call", "name"), [(TO_FILE, "written.h5"), (RESUMED, "resumed.h5")])
def test_results_go_to_a_file_and_leave_nothing_else(calls: Calls, call: str, name: str) -> None:
    folder: Path = calls.runner.folder
    with h5py.File(folder / name) as file:
        np.testing.assert_allclose(file["scan"], np.cumsum(calls.data, axis=1, dtype="f8"), 1e-6)
    assert calls.outcomes[call] == [Outcome()] * 3
    assert [path.name for pattern in ("*stopped*", "*checkpoint*") for path in folder.glob(pattern)] == []
