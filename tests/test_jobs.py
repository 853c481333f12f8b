"""Running a job: reruns, ownership of outputs, shared reads and dry runs."""

import json
import math
import os
import shutil
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest
from checks import assert_equal
from running import start, wait_until


def write_job(shardrun, *steps, name="job.toml"):
    """Each step takes one line for its header and one for each key."""
    tables = ["[[step]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in step.items()) for step in steps]
    (shardrun.folder / name).write_text("".join(tables))


def step(op, source, output=None, **options):
    return {"op": op, "input": source, **({"output": output} if output else {}), **options}


def skipped(shardrun, job="job.toml", **settings):
    return [report.get("skipped", False) for report in shardrun.report(f"run {job}", **settings)["steps"]]


def contents(shardrun, name):
    with h5py.File(shardrun.folder / name) as file:
        return {key: file[key][...].tobytes() for key in file}


PIPELINE = [step("sos", "in.h5", "sos.h5"), step("scan", "sos.h5", "scan.h5"), step("reduce", "in.h5", "reduce.h5")]


def test_a_rerun_redoes_only_what_changed(shardrun, rng):
    data = rng.integers(-9, 9, (1000, 3))
    shardrun.store(data, name="in.h5")
    write_job(shardrun, *PIPELINE)
    assert skipped(shardrun) == [False, False, False]
    assert_equal(shardrun.read("scan.h5", "scan"), np.cumsum((data**2).sum(1)))
    again = shardrun.report("run job.toml --threads 1 --memory 20MiB", ranks=2)["steps"]
    assert all(report["skipped"] for report in again) and again[2]["result"]["sum"] == data.sum()

    write_job(shardrun, {**PIPELINE[0], "columns": "0:2"}, *PIPELINE[1:])
    assert skipped(shardrun) == [False, False, True]
    assert_equal(shardrun.read("scan.h5", "scan"), np.cumsum((data[:, :2] ** 2).sum(1)))
    (shardrun.folder / "scan.h5").unlink()
    assert skipped(shardrun) == [True, False, True]
    shardrun.store(data + 1, name="in.h5")
    assert skipped(shardrun) == [False, False, False]
    assert shardrun.read("reduce.h5", "sum") == (data + 1).sum()


def test_a_new_file_under_a_glob_is_a_change(shardrun):
    shardrun.store(np.arange(5), name="part1.h5")
    write_job(shardrun, step("reduce", "part*.h5", "total.h5"))
    shardrun.succeed("run job.toml")
    shardrun.store(np.arange(3), name="part2.h5")
    assert shardrun.report("run job.toml")["steps"][0]["result"]["sum"] == 13


def test_a_job_that_is_moved_with_its_files_stays_up_to_date(shardrun):
    (shardrun.folder / "here").mkdir()
    shardrun.store(np.ones((9, 2)), name="here/in.h5")
    write_job(shardrun, *PIPELINE, name="here/job.toml")
    shardrun.succeed("run here/job.toml")
    (shardrun.folder / "here").rename(shardrun.folder / "there")
    assert skipped(shardrun, "there/job.toml") == [True, True, True]


@pytest.mark.parametrize("writer", ["user", "command", "another job", "another step"])
def test_a_step_never_replaces_what_it_did_not_write(shardrun, writer):
    shardrun.store(np.arange(4), name="in.h5")
    kept = shardrun.folder / "kept.h5"
    if writer == "user":
        kept.write_text("notes")
    elif writer == "command":
        shardrun.succeed("sos in.h5 -o kept.h5")
    elif writer == "another job":
        write_job(shardrun, step("sos", "in.h5", "kept.h5"), name="other.toml")
        shardrun.succeed("run other.toml")
    else:
        write_job(shardrun, step("sos", "in.h5", "sos.h5"))
        shardrun.succeed("run job.toml")
        shutil.copy(shardrun.folder / "sos.h5", kept)
    before = kept.read_bytes()
    write_job(shardrun, step("scan", "in.h5", "first.h5"), step("scan", "in.h5", "kept.h5"))
    shardrun.refuse("run job.toml", "job.toml:8", "did not write it")
    assert kept.read_bytes() == before
    write_job(shardrun, step("scan", "in.h5", "kept.h5", force=True))
    assert skipped(shardrun) == [False]
    assert_equal(shardrun.read("kept.h5", "scan"), np.array([0, 1, 3, 6]))
    assert skipped(shardrun) == [True]  # or a requeued job would never end


def test_reduce_sos_and_kmeans_read_their_input_once(shardrun, rng):
    data = rng.standard_normal((50_000, 20)).astype("f4")
    source = shardrun.store(data, chunks=(1000, 20), compression="gzip")
    steps = [step("reduce", source, "a.h5"), step("sos", source, "b.h5"), step("kmeans", source, "c.h5", k=5)]
    write_job(shardrun, *steps, step("predict", source, "d.h5", model="c.h5"))
    reports = shardrun.report("run job.toml")["steps"]
    assert [report["bytes_read"] for report in reports] == [data.nbytes, 0, 0, 0]
    assert reports[0]["result"]["sum"] == math.fsum(data.ravel().tolist())
    assert contents(shardrun, "c.h5")["labels"] == contents(shardrun, "d.h5")["labels"]
    assert contents(shardrun, "c.h5")["centroids"] == shardrun.run(f"kmeans {source} -k 5")["centroids"].tobytes()


def test_the_system_sees_one_read(shardrun, rng):
    """Linux adds the bytes that a child has read to its parent's count."""
    data = rng.standard_normal((400_000, 20))
    source = shardrun.store(data)
    write_job(shardrun, step("reduce", source), step("sos", source, "b.h5"), step("kmeans", source, "c.h5", k=2))

    def bytes_read():
        with open("/proc/self/io") as counts:
            return int(counts.readline().split()[1])

    before = bytes_read()
    shardrun.succeed("run job.toml", device="cpu")
    assert data.nbytes <= bytes_read() - before < 1.1 * data.nbytes


ONE_PASS = {
    "reduce --stats sum,argmin,var": {"stats": "sum,argmin,var"},
    "reduce --axis 0": {"axis": 0},
    "sos": {},
    "scan": {},
    "scan --axis 0": {"axis": 0},
    "scan --axis 1": {"axis": 1},
}


def write_one_pass_job(shardrun, source):
    steps = [step(command.split()[0], source, f"{i}.h5", **keys) for i, (command, keys) in enumerate(ONE_PASS.items())]
    steps.insert(3, step("scan", "2.h5", "later.h5"))
    write_job(shardrun, *steps)


def assert_as_if_alone(shardrun, source):
    for i, command in enumerate(ONE_PASS):
        alone = shardrun.run(f"{command} {source}")
        assert contents(shardrun, f"{i}.h5") == {name: values.tobytes() for name, values in alone.data.items()}, command


@pytest.mark.parametrize("ranks", [1, 3])
def test_one_pass_steps_share_a_read_of_what_does_not_fit(shardrun, rng, ranks):
    data = rng.standard_normal((300_000, 17))
    source = shardrun.store(data)
    write_one_pass_job(shardrun, source)
    reports = shardrun.report("run job.toml --memory 16MiB", ranks=ranks)["steps"]
    del reports[3]
    assert sum(report["bytes_read"] for report in reports) == pytest.approx(data.nbytes / ranks, rel=0.01)
    assert_as_if_alone(shardrun, source)


def test_steps_that_share_a_read_stop_and_continue_together(shardrun, rng):
    source = shardrun.store(rng.standard_normal((300_000, 17)))
    write_one_pass_job(shardrun, source)
    with start(shardrun, f"run job.toml --memory 16MiB --checkpoint-every 0 --device {shardrun.device}", 2) as run:
        wait_until((shardrun.folder / "3.h5.checkpoint").exists, "a checkpoint")
        run.send(signal.SIGUSR1, 1)
        assert run.end().code == 75
    reports = shardrun.report("run job.toml --memory 20MiB", ranks=3)["steps"]
    assert [report.get("resumed", False) for report in reports] == [True] * 3 + [False] + [True] * 3
    assert_as_if_alone(shardrun, source)


def test_a_shared_input_keeps_each_steps_rule_for_nan(shardrun):
    source = shardrun.store(np.array([[1.0, 2], [3, 4], [np.nan, 6]]))
    write_job(shardrun, step("sos", source, "a.h5"), step("kmeans", source, "b.h5", k=1))
    process = shardrun.launch("run job.toml")
    assert process.returncode == 2 and "job.toml:5" in process.stderr and "row 2" in process.stderr
    assert_equal(shardrun.read("a.h5", "sos"), np.array([5, 25, np.nan]))


@pytest.mark.parametrize("command", ["run job.toml --dry-run", "run job.toml"])
@pytest.mark.parametrize("ranks", [1, 2])
def test_every_problem_is_listed_before_anything_is_written(shardrun, command, ranks):
    shardrun.store(np.ones((10, 2)), name="in.h5")
    write_job(
        shardrun,
        step("sos", "in.h5", "sos.h5"),
        step("scan", "sos.h5:/energy", "a.h5"),
        step("scan", "absent.h5", "no/such/folder.h5"),
        step("add", ["in.h5:/data", "sos.h5:/sos"], "b.h5"),
        step("scan", "last.h5", "sos.h5"),
        step("kmeans", "in.h5", "last.h5", k=2, sed=1),
        step("scan", "a.h5", "blameless.h5"),
    )
    shardrun.refuse(
        command,
        "has 7 problems",
        "job.toml:7: sos.h5 has no data set /energy; its numeric data sets are: /sos",
        "job.toml:11: cannot open absent.h5",
        "job.toml:12: cannot create no/such/folder.h5",
        "job.toml:13: add needs inputs of one shape",
        "job.toml:19: last.h5 is written only later",
        "job.toml:20: the step at line 1 writes sos.h5 too",
        "job.toml:26:",
        ranks=ranks,
    )


def test_a_dry_run_needs_no_gpu_and_follows_shapes_through_the_steps(shardrun):
    parts = [step("generate", "normal", f"part{i}.h5", shape=[500_000, 8]) for i in (1, 2)]
    write_job(shardrun, *parts, step("scan", "part*.h5", "scan.h5"), step("sos", "scan.h5", "sos.h5"))
    with open(shardrun.folder / "job.toml", "a") as job:
        job.write("[slurm]\nnodes = 2\ngpus-per-node = 4\n")
    settings = {"device": "gpu", "env": {"CUDA_VISIBLE_DEVICES": ""}}
    steps = shardrun.report("run job.toml --dry-run --memory 1GiB", **settings)["steps"]
    assert [entry["output_bytes"] for entry in steps] == [16_000_000, 16_000_000, 64_000_000, 8_000_000]
    assert steps[3]["shard"] == {"rows": 125_000, "bytes": 8_000_000} and steps[3]["memory_bytes"] == 2**30
    text = shardrun.succeed("run job.toml --dry-run", **settings).stdout
    assert "/scan: 1000000 x 8 float64, 61 MiB" in text and "8 of up to 125000 rows" in text
    assert shardrun.files() == {"job.toml"}


def test_an_output_that_cannot_fit_on_the_disk_is_a_problem(shardrun):
    write_job(shardrun, step("generate", "normal", "huge.h5", shape=2**50))
    shardrun.refuse("run job.toml --dry-run", "huge.h5 needs 4 PiB")


def test_steps_after_an_import_are_checked_and_share_once_it_is_done(shardrun):
    (shardrun.folder / "table.csv").write_text("1,2\n3,4\n")
    write_job(shardrun, step("import", "table.csv", "t.h5"), step("reduce", "t.h5"), step("sos", "t.h5", "sos.h5"))
    assert "checked after" in shardrun.succeed("run job.toml --dry-run").stdout
    reports = shardrun.report("run job.toml")["steps"]
    assert reports[1]["result"]["sum"] == 10 and reports[2]["bytes_read"] == 0
    assert skipped(shardrun) == [True, False, True]


def test_an_input_that_grows_after_the_check_is_read_whole(shardrun):
    shardrun.store(np.ones(1000), name="part1.h5")
    os.mkfifo(shardrun.folder / "pipe")
    write_job(shardrun, step("import", "pipe", "t.h5"), step("reduce", "part*.h5"), step("sos", "part*.h5", "sos.h5"))
    with start(shardrun, "run job.toml --json") as run:
        with open(shardrun.folder / "pipe", "w") as pipe:  # opens once the import has begun
            shardrun.store(np.ones(200_000), name="part2.h5")
            pipe.write("1\n")
        assert json.loads(run.end().stdout)["steps"][1]["result"]["sum"] == 201_000
    assert_equal(shardrun.read("sos.h5", "sos"), np.ones(201_000))


def test_shapes_that_only_a_fit_finds_are_checked_after_it(shardrun):
    shardrun.store(np.repeat([0.0, 100, 200], 9) + np.tile(np.arange(9) / 99, 3), name="in.h5")
    write_job(
        shardrun,
        step("kmeans", "in.h5", "sweep.h5", k="2:5"),
        step("kmeans", "in.h5", "again.h5", k=3, init="sweep.h5:/centroids"),
        step("reduce", "again.h5:/moved", rows="0:1"),
    )
    assert shardrun.report("run job.toml")["steps"][2]["result"]["count"] == 1


def test_one_problem_hides_no_other(shardrun):
    (shardrun.folder / "table.csv").write_text("1,2\n")
    write_job(
        shardrun,
        step("import", "table.csv", "t.h5"),
        step("add", ["t.h5:/data", "nope.h5:/x"], "a.h5"),
        step("sos", "gone.h5", "no/folder.h5", memroy="1G", id="missing.h5"),
    )
    shardrun.refuse("run job.toml --dry-run", "5 problems", "nope.h5", "gone.h5", "no/folder", "memroy", "missing.h5")


@pytest.mark.parametrize("output", ["list.txt", "job.toml", "a.h5.checkpoint"])
def test_names_that_no_step_may_write(shardrun, output):
    shardrun.store(np.ones(3), name="in.h5")
    (shardrun.folder / "list.txt").write_text("in.h5")
    write_job(shardrun, step("scan", "@list.txt:/data", output, force=True))
    shardrun.refuse("run job.toml", f"the output {output}")


def test_the_second_operand_of_add_is_shared(shardrun):
    left, right = shardrun.store(np.ones(10)), shardrun.store(np.ones(10))
    write_job(shardrun, step("add", [left, right], "a.h5"), step("reduce", right))
    assert [report["bytes_read"] for report in shardrun.report("run job.toml")["steps"]] == [160, 0]


@pytest.mark.parametrize("columns", [3, 300, 6000])
@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_a_skipped_reduce_has_its_values_however_it_was_first_printed(shardrun, rng, columns, dtype):
    data = rng.integers(1, 99, (4, columns)).astype(dtype)
    data[:, 1] = -1
    if dtype == "f4":
        data[0, 2] = np.nan
    shardrun.store(data, {"_FillValue": data.dtype.type(-1)}, name="in.h5")
    expected = {"mean": data.mean(0, "f8").tolist(), "max": data.max(0).tolist()}
    for values in expected.values():
        values[1] = None
        values[2] = "nan" if dtype == "f4" else values[2]
    write_job(shardrun, step("reduce", "in.h5", "out.h5", axis=0, stats=["mean", "max"]))
    stored = []
    for option in ("", "--json"):
        (shardrun.folder / "out.h5").unlink(missing_ok=True)
        shardrun.succeed(f"run job.toml {option}")
        [report] = shardrun.report("run job.toml")["steps"]
        assert report["skipped"] and report["result"] == expected
        with h5py.File(shardrun.folder / "out.h5") as file:
            stored.append(file.attrs["result"])
    assert stored[0] == stored[1]


def test_a_skipped_reduce_reads_an_output_that_lists_no_empty_lines(shardrun):
    shardrun.store(np.arange(-1.0, 299).reshape(1, 300), {"_FillValue": -1.0}, name="in.h5")
    write_job(shardrun, step("reduce", "in.h5", "out.h5", axis=0, stats=["max"]))
    shardrun.succeed("run job.toml")
    with h5py.File(shardrun.folder / "out.h5", "r+") as file:
        del file.attrs["empty_lines"]
    assert shardrun.report("run job.toml")["steps"][0]["result"] == {"max": [None, *range(299)]}


def test_the_check_does_not_grow_with_the_square_of_the_imports(shardrun):
    def reads_of_a_job(imports):
        """Every check of a step reads the header of its input, and the kernel counts the reads."""
        steps = []
        for i in range(imports):
            name = f"{imports}-{i}"
            (shardrun.folder / f"{name}.csv").write_text(f"{i}\n1\n")
            steps += [
                step("import", f"{name}.csv", f"{name}.h5"),
                step("add", ["ones.h5", f"{name}.h5"], f"+{name}.h5"),
            ]
        write_job(shardrun, *steps, step("reduce", f"+{imports}-*.h5"))
        with start(shardrun, "run job.toml --device cpu --json", prelude="exec >report") as run:
            os.waitid(os.P_PID, run.pid(0), os.WEXITED | os.WNOWAIT)
            counts = dict(line.split(": ") for line in Path(f"/proc/{run.pid(0)}/io").read_text().splitlines())
            assert run.end().code == 0
        total = json.loads((shardrun.folder / "report").read_text())["steps"][-1]["result"]["sum"]
        assert total == sum(range(imports)) + 3 * imports
        return int(counts["syscr"])

    shardrun.store(np.ones(2, int), name="ones.h5")
    assert reads_of_a_job(48) < 5 * reads_of_a_job(12)


def test_a_problem_shows_as_soon_as_the_import_that_it_depends_on_is_done(shardrun):
    (shardrun.folder / "t.csv").write_text("1,2\n3,4\n")
    first, last = step("import", "t.csv", "t.h5"), step("reduce", "sos.h5", columns="5")
    write_job(shardrun, first, step("scan", "t.h5", "scan.h5"), step("sos", "t.h5", "sos.h5"), last)
    process = shardrun.launch("run job.toml")
    assert process.returncode == 2 and "job.toml:13" in process.stderr
    assert shardrun.files() == {"t.csv", "job.toml", "t.h5"}


def test_k_may_be_a_list(shardrun, rng):
    write_job(shardrun, step("kmeans", shardrun.store(rng.random((50, 2))), "out.h5", k=[2, 5]))
    shardrun.report("run job.toml")
    assert shardrun.read("out.h5", "sweep_k").tolist() == [2, 5]


def test_verify_says_that_it_passed_over_a_finished_step(shardrun):
    shardrun.store(np.arange(5), name="in.h5")
    write_job(shardrun, step("reduce", "in.h5", "total.h5"))
    assert "did not verify" not in shardrun.succeed("run job.toml --verify").stderr
    assert "did not verify" not in shardrun.succeed("run job.toml").stderr
    assert "total.h5 is up to date, so this run did not verify it" in shardrun.succeed("run job.toml --verify").stderr
