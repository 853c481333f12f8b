"""--missing and --skip-absent, and the summary that says what was read."""

import h5py
import netCDF4
import numpy as np
import pytest
from checks import assert_equal, check_reduce, check_scan


@pytest.mark.parametrize(
    ("dtype", "gaps"),
    [("u4", [2**32 - 1, 2**32 - 2]), ("u8", [2**64 - 1]), ("f4", [-9999.9, np.inf, np.nan]), ("i1", [-1])],
)
def test_named_values_are_missing(shardrun, dtype, gaps):
    data = np.ma.masked_array(np.array([5, *gaps, 6], dtype), [0, *[1] * len(gaps), 0])
    options = f"--missing {','.join(map(str, gaps))}"
    check_reduce(shardrun, data, source=shardrun.store(data.data), options=options)
    check_scan(shardrun, data, source=shardrun.store(data.data), options=f"{options} --raw")


def test_named_values_are_stored_values_and_add_to_the_declared_ones(shardrun):
    source = shardrun.store(np.int16([10, 20, -1, 5]), {"scale_factor": 0.5, "_FillValue": np.int16(-1)})
    assert shardrun.report(f"reduce {source} --missing 10 --stats sum,missing")["result"] == {"sum": 12.5, "missing": 2}


def test_a_named_value_never_wraps(shardrun):
    report = shardrun.report(f"reduce {shardrun.store(np.uint8([255, 0]))} --missing -1,256,0.5")
    assert report["result"]["count"] == 2
    assert "--missing -1, which uint8 cannot hold" in report["read"]["inputs"][0]["not_applied"]


def test_a_named_value_that_would_round_to_zero_matches_nothing(shardrun):
    assert shardrun.report(f"reduce {shardrun.store(np.float32([0, 1]))} --missing 1e-60")["result"]["count"] == 2


def test_named_values_leave_a_model_alone_and_reach_the_report(shardrun):
    source = shardrun.store([[-1.0], [1.0], [0.0], [9.0], [11.0]] * 2)
    shardrun.succeed(f"kmeans {source} -k 2 --missing 0 -o model.h5")
    assert sorted(shardrun.read("model.h5", "centroids").ravel()) == [0, 10]
    assert_equal(
        shardrun.run(f"predict {source} --model model.h5 --missing 0")["labels"], shardrun.read("model.h5", "labels")
    )
    assert shardrun.report("report model.h5 -o page.html", device="")["result"]["warnings"] == []


def test_steps_that_differ_in_named_values_share_no_read(shardrun):
    shardrun.store([1, 20, 300], name="in.h5")
    step = '[[step]]\nop = "reduce"\ninput = "in.h5"\noutput = "{}.h5"\nmissing = {}\n'
    (shardrun.folder / "job.toml").write_text(step.format("a", "[1, 20]") + step.format("b", "300"))
    assert [one["result"]["sum"] for one in shardrun.report("run job.toml")["steps"]] == [300, 21]
    (shardrun.folder / "job.toml").write_text(step.format("a", '"20.0,1,1"') + step.format("b", "1"))
    assert [one.get("skipped") for one in shardrun.report("run job.toml")["steps"]] == [True, None]


def write_snapshot(shardrun, *parts):
    for number, part in enumerate(parts):
        with h5py.File(shardrun.folder / f"snap.{number}.h5", "w") as file:
            file.update(part)


@pytest.mark.parametrize("ranks", [1, 3])
def test_files_without_the_data_set_are_skipped_and_counted(shardrun, ranks):
    write_snapshot(shardrun, {"gas/x": [9]}, {"stars/x": [[1, 2]]}, {"stars/y": [9]}, {"stars/x": [[3, 4]]})
    shardrun.refuse("reduce 'snap.*.h5:/stars/x'", "snap.0.h5", "--skip-absent")
    output = check_scan(shardrun, np.array([[1, 2], [3, 4]]), source="'snap.*.h5:/stars/x' --skip-absent", ranks=ranks)
    (read,) = output.report["read"]["inputs"]
    assert (read["files"], read["files_skipped"], read["skipped"]) == (2, 2, ["snap.0.h5", "snap.2.h5"])
    shardrun.refuse("scan 'snap.*.h5:/stars/x' --skip-absent -o snap.0.h5 --force", "would replace the input")


def test_only_what_is_absent_is_skipped(shardrun):
    write_snapshot(shardrun, {"x": [1]}, {"y": [1]})
    shardrun.refuse("reduce 'snap.*.h5:/z' --skip-absent", "no file", "/z")
    for other in (h5py.ExternalLink("gone.h5", "/x"), h5py.SoftLink("/gone"), "text"):
        write_snapshot(shardrun, {"x": [1]}, {"x": other})
        shardrun.refuse("reduce 'snap.*.h5:/x' --skip-absent", "snap.1.h5")
    (shardrun.folder / "snap.1.h5").write_bytes(b"")
    shardrun.refuse("reduce 'snap.*.h5:/x' --skip-absent", "snap.1.h5")


@pytest.mark.parametrize("command", ["reduce {} {}", "add {} {}", "sos {} --id {}"])
def test_skipping_never_lines_up_the_rows_of_different_files(shardrun, command):
    command = command.format("'snap.*.h5:/x'", "'snap.*.h5:/y'") + " --skip-absent"
    write_snapshot(shardrun, {"x": [1]}, {"y": [2]})
    shardrun.refuse(f"{command} -o out.h5", "line up", "snap.0.h5")
    write_snapshot(shardrun, {"x": np.zeros(0, int)}, {"x": [1], "y": [2]})
    assert shardrun.run(command).report["read"]["files_skipped"] == 1


def test_a_skipped_file_that_gains_the_data_set_makes_a_step_run_again(shardrun):
    write_snapshot(shardrun, {"x": [1]}, {"y": [1]})
    job = '[[step]]\nop = "reduce"\ninput = "snap.*.h5:/x"\nskip-absent = true\noutput = "out.h5"\n'
    (shardrun.folder / "job.toml").write_text(job)
    shardrun.succeed("run job.toml")
    with h5py.File(shardrun.folder / "snap.1.h5", "a") as file:
        file["x"] = [20]
    assert shardrun.report("run job.toml")["steps"][0]["result"]["sum"] == 21


def test_the_summary_says_what_was_read(shardrun):
    for number in range(2):
        with netCDF4.Dataset(shardrun.folder / f"in{number}.nc", "w") as file:
            file.createDimension("time", None)
            file.createDimension("lat", 4)
            file.createVariable("time", "f8", "time")[:] = np.arange(3) + 3 * number
            variable = file.createGroup("model").createVariable("v", "i2", ("time", "lat"), fill_value=-999)
            variable[:2] = np.ones((2, 4))
            variable.setncatts(
                {"scale_factor": 0.5, "valid_min": np.int16(0), "Slope": np.float32(0.01), "Intercept": 0}
            )
    command = "reduce 'in*.nc:/model/v' --rows 1: --columns 0,0,2"
    lines = shardrun.succeed(command).stdout.splitlines()
    assert lines[6:] == [
        "read       in*.nc:/model/v: time 6 x lat 4, float64 stored as int16, in 2 files",
        "           missing: -999 (_FillValue); below 0 (valid_min); "
        "8 values that a netCDF variable lacks of its unlimited dimension",
        "           not applied: Slope = 0.01",
        "           selected: 5 x 3, leaving out 1 row and 2 columns",
    ]
    read = shardrun.report(command)["read"]
    assert (read["shape"], read["rows_left_out"], read["columns_left_out"]) == ([5, 3], 1, 2)
    expected = {"shape": [6, 4], "dimensions": ["time", "lat"], "dtype": "float64", "not_applied": ["Slope = 0.01"]}
    assert expected.items() <= read["inputs"][0].items()


def test_the_summary_has_every_input_with_its_labels(shardrun):
    with h5py.File(shardrun.folder / "in.h5", "w") as file:
        file.update({"x": np.ones((3, 2), "f4"), "id": [1, 2, 3]})
        file["x"].dims[1].label = "axis"
        file["x"].attrs["conversion"] = 2.5
    data, names = shardrun.run("sos in.h5:/x --id in.h5:/id").report["read"]["inputs"]
    assert (data["dimensions"], data["not_applied"]) == ([None, "axis"], ["conversion = 2.5"])
    assert (names["option"], names["input"], names["dtype"]) == ("id", "in.h5:/id", "int64")
