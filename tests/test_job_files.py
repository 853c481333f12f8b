"""Reading job files, the messages about them, and the examples in jobs/."""

import json
import math
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from checks import assert_equal
from kmeans_reference import nearest
from runner import Runner

EXAMPLES = Path(__file__).parents[1] / "jobs"
SOS = '[[step]]\nop = "sos"\ninput = "in.h5"\noutput = "out.h5"\n'


def step(op: str, keys: str, output: str = "out.h5") -> str:
    """Its `keys` start on the fifth line."""
    return f'[[step]]\nop = "{op}"\ninput = "in.h5"\noutput = "{output}"\n{keys}\n'


@pytest.fixture(autouse=True)
def small_input(shardrun: Runner, rng: np.random.Generator) -> None:
    shardrun.store(rng.random((40, 6)), name="in.h5")


def write_job(shardrun: Runner, text: str | bytes) -> None:
    (shardrun.folder / "job.toml").write_bytes(text if isinstance(text, bytes) else text.encode())


def problems_of(shardrun: Runner, text: str | bytes) -> list[tuple[int, str]]:
    write_job(shardrun, text)
    process = shardrun.launch("run job.toml --dry-run")
    assert process.returncode == 2, process.stderr
    return [(int(line or 0), message) for line, message in re.findall(r"job\.toml:(?:(\d+):)? (.*)", process.stderr)]


def run_job(shardrun: Runner, text: str | bytes) -> list[bool]:
    """Says of each step whether it was skipped."""
    write_job(shardrun, text)
    return [each.get("skipped", False) for each in shardrun.report("run job.toml")["steps"]]


def recorded_options(shardrun: Runner, name: str = "out.h5") -> dict[str, str]:
    with h5py.File(shardrun.folder / name) as file:
        return json.loads(file.attrs["options"])


@pytest.mark.parametrize(
    ("text", "line", "phrase"),
    [
        (step("kmeans", "k = 2\nmax_iter = 3"), 6, "did you mean 'max-iter'?"),
        (step("kmeans", "K = 2"), 5, "did you mean 'k'?"),
        (SOS.replace("input", "inputs"), 3, "did you mean 'input'?"),
        (SOS.replace("output", "ouptut"), 4, "did you mean 'output'?"),
        (step("k-means", "k = 2"), 2, "did you mean 'kmeans'?"),
        (step("max", ""), 2, "scan-op"),
        (step("info", ""), 2, "must be one of reduce, histogram, scan"),
        (SOS.replace('op = "sos"\n', ""), 1, "needs op"),
        (SOS.replace('input = "in.h5"\n', ""), 1, "sos needs input"),
        (SOS.replace('"in.h5"', "true"), 3, "input is true"),
        (step("add", ""), 3, "add takes INPUT INPUT"),
        (step("kmeans", ""), 1, "kmeans needs k"),
        (step("kmeans", "k = 2\nseed = [2, 3]"), 6, "seed is [2, 3], but must be N"),
        (step("kmeans", "k = 2.5"), 5, "whole number"),
        (SOS + "k = 2", 5, "an option of kmeans"),
        (SOS + "colour = 2", 5, "sos has no key 'colour'"),
        (SOS + 'raw = "yes"', 5, "true or false"),
        (SOS + "columns = [[1]]", 5, "must be LIST"),
        (SOS + "columns = []", 5, "must be A:B"),
        (SOS + 'id = "in.h5\\u0000"', 5, "NUL"),
        (SOS.replace("[[step]]", "[step]"), 1, "did you mean '[[step]]'?"),
        (SOS.replace("[[step]]", "[step]") * 2, 5, "each step starts with [[step]]"),
        (SOS.replace("[[step]]", "[[steps]]"), 1, "did you mean '[[step]]'?"),
        (SOS + "[default]", 5, "did you mean '[defaults]'?"),
        (SOS + "[cluster]", 5, "there is no table [cluster]"),
        ("threads = 2\n" + SOS, 1, "must stand under"),
        (SOS + "[defaults]\nthraeds = 2", 6, "did you mean 'threads'?"),
        (SOS + '[defaults]\nop = "sos"', 6, "cannot be a default"),
        (SOS + "[defaults]\nrestarts = 0", 6, "at least 1"),
        (SOS + step("scan", '[defaults]\nmemory = "lots"', "b.h5"), 10, "memory is 'lots'"),
        (SOS + "memory = 8G", 5, "text needs quotes"),
        (SOS + "dtype = “float32”", 5, "curly"),
        (SOS + "é = 1", 5, "not valid TOML"),
        (SOS + "[[]]", 5, "not valid TOML"),
        (SOS + "[=", 5, "not valid TOML"),
        (SOS + "columns = [}", 5, "not valid TOML"),
        (SOS + 'output = "again.h5"', 5, "redefine"),
        (SOS.encode("utf-16"), 0, "UTF-16"),
        (SOS.encode("utf-16-be"), 0, "UTF-16"),
        (b"\x89HDF\r\n\x1a\n\0\0", 0, "not a job file"),
        ("", 0, "no steps"),
    ],
)
def test_one_mistake_gives_one_problem(shardrun: Runner, text: str | bytes, line: int, phrase: str) -> None:
    [(found_line, message)] = problems_of(shardrun, text)
    assert (found_line, phrase in message) == (line, True), message


def test_all_problems_are_listed_and_later_steps_are_not_blamed(shardrun: Runner) -> None:
    reader = '[[step]]\nop = "reduce"\ninput = "out.h5:/labels"\n'
    text = step("kmeans", "k = 0\ntol = 2\nsede = 1") + reader + step("scan", 'axis = "1,"', "b.h5")
    assert [line for line, _ in problems_of(shardrun, text)] == [5, 6, 7, 15]


@pytest.mark.parametrize(
    ("command", "phrase"),
    [
        ("run absent.toml", "absent.toml"),
        ("run .", "directory"),
        ("run job.toml --threads 0", "--threads"),
        ("run job.toml --dryrun", "did you mean '--dry-run'?"),
        ("kmaens in.h5", "did you mean 'kmeans'?"),
        ("kmeans in.h5 --max_iter=3", "did you mean '--max-iter'?"),
    ],
)
def test_bad_command_lines(shardrun: Runner, command: str, phrase: str) -> None:
    shardrun.refuse(command, phrase)


@pytest.mark.parametrize(
    ("op", "keys", "options"),
    [
        ("reduce", 'stats = ["sum", "min"]\naxis = 0', "--stats sum,min --axis 0"),
        ("scan", 'scan-op = "min"\nexclusive = true\nraw = false', "--op min --exclusive"),
        ("sos", 'columns = [0, "2:5"]\nrows = 3', "--columns 0,2:5 --rows 3"),
        ("kmeans", 'k = "2:4"\ntol = 0.30000000000000004', "-k 2:4 --tol 0.30000000000000004"),
    ],
)
def test_keys_mean_what_options_do(shardrun: Runner, op: str, keys: str, options: str) -> None:
    run_job(shardrun, step(op, keys))
    expected = shardrun.run(f"{op} in.h5 {options}")
    assert recorded_options(shardrun) == json.loads(expected.attributes["options"])
    for name, values in expected.data.items():
        assert_equal(shardrun.read("out.h5", name), values)


def test_generate_and_import(shardrun: Runner) -> None:
    (shardrun.folder / "table.csv").write_text("1,2\n3,4\n")
    generate = '[[step]]\nop = "generate"\ninput = "integers"\nshape = [3, 2]\nrange = [7, 8]\noutput = "a.h5"\n'
    run_job(shardrun, generate + step("import", "header = true").replace("in.h5", "table.csv"))
    assert shardrun.read("a.h5", "data").tolist() == [[7, 7]] * 3
    assert shardrun.read("out.h5", "data").tolist() == [[3, 4]]


def test_a_default_goes_to_the_steps_that_have_the_option(shardrun: Runner) -> None:
    steps = step("scan", "", "a.h5") + step("scan", "exclusive = false\naxis = 1", "b.h5") + SOS
    run_job(shardrun, "[defaults]\nexclusive = true\naxis = 0\nk = 3\n" + steps)
    found = [recorded_options(shardrun, name) for name in ("a.h5", "b.h5", "out.h5")]
    assert [(each.get("exclusive"), each.get("axis")) for each in found] == [("true", "0"), (None, "1"), (None, "1:")]


def test_the_command_line_overrides_the_file(shardrun: Runner) -> None:
    write_job(shardrun, SOS + 'device = "gpu"')
    report = shardrun.report("run job.toml", device="cpu", env={"CUDA_VISIBLE_DEVICES": ""})
    assert report["steps"][0]["device"] == "cpu"


def test_encoding_and_the_slurm_table_do_not_count(shardrun: Runner) -> None:
    assert run_job(shardrun, SOS) == [False]
    assert run_job(shardrun, SOS.replace("\n", "\r\n").encode("utf-8-sig")) == [True]
    assert run_job(shardrun, SOS + '[slurm]\nnodes = 9\nmem = "1M"\nlauncher = "other"') == [True]


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("k = 2", 'k = "2.0"\ntol = 0.0001\nseed = 0\ninit = "kmeans++"\nrows = "0:"\nraw = false', True),
        ('k = 2\ntol = "1e-2"\nrows = ":9"', 'k = 2\ntol = 0.01\nrows = "0:9"', True),
        ("k = 2\ncolumns = [0, 1, 4]", 'k = 2\ncolumns = ":2,4:5"', True),
        ("k = 2\ncolumns = [0, 1]", "k = 2\ncolumns = [1, 0]", False),
        ("k = 2", 'k = "2:2"', False),
        ("k = 2\ntol = 0.3", "k = 2\ntol = 0.30000000000000004", False),
        ('k = 2\nseed = "18446744073709551614"', 'k = 2\nseed = "18446744073709551615"', False),
    ],
)
def test_meaning_counts_and_spelling_does_not(shardrun: Runner, first: str, second: str, is_same: bool) -> None:
    run_job(shardrun, step("kmeans", first))
    assert run_job(shardrun, step("kmeans", second)) == [is_same]


def check_reduce(read) -> None:
    data = read("data", "data").astype("f8")
    assert read("all", "sum") == math.fsum(data.ravel())
    np.testing.assert_allclose(read("columns", "std"), data.std(axis=0), rtol=1e-10)
    assert read("columns", "argmax").tolist() == data.argmax(axis=0).tolist()


def check_map(read) -> None:
    velocity = read("velocity", "data").astype("f8")
    expected = np.where(np.abs(velocity[:, 0]) > 0.5, np.linalg.norm(velocity, axis=1), np.nan)
    np.testing.assert_allclose(read("speed", "map"), expected, rtol=1e-15)


def check_histogram(read) -> None:
    column, labels = read("points", "data")[:, 0].astype("f8"), read("clusters", "labels")
    for cluster in range(3):
        values = column[labels == cluster]
        assert read("counts", "counts")[cluster].tolist() == np.histogram(values, 60, (-15, 15))[0].tolist()
        assert read("percentiles", "p99")[cluster] == np.percentile(values, 99)


def check_scan(read) -> None:
    data = read("data", "data")
    np.testing.assert_array_equal(read("sums", "scan").ravel(), data.cumsum())
    np.testing.assert_array_equal(read("maxima", "scan"), np.maximum.accumulate(data))


def check_sos(read) -> None:
    data = read("data", "data").astype("f8")
    np.testing.assert_allclose(read("rows", "sos"), (data[:, [0, 2, 3, 4]] ** 2).sum(axis=1), rtol=1e-13)


def check_add(read) -> None:
    np.testing.assert_array_equal(read("sum", "add"), read("left", "data") + read("right", "data"))


def check_kmeans(read) -> None:
    centroids = read("clusters", "centroids")
    assert len(centroids) == 5
    np.testing.assert_array_equal(read("clusters", "labels"), nearest(read("points", "data"), centroids)[0])


def check_predict(read) -> None:
    expected, _ = nearest(read("points", "data")[10000:], read("model", "centroids"))
    np.testing.assert_array_equal(read("labels", "labels"), expected)


def check_pipeline(read) -> None:
    points = read("points", "data").astype("f8")
    energy = (points**2).sum(axis=1)
    np.testing.assert_allclose(read("statistics", "sum"), points.sum(), rtol=1e-10)
    np.testing.assert_allclose(read("sum", "add"), energy + energy.cumsum(), rtol=1e-10)
    expected, _ = nearest(points[::100], read("clusters", "centroids"))
    np.testing.assert_array_equal(read("clusters", "labels")[::100], expected)


@pytest.mark.parametrize("name", sorted(path.stem for path in EXAMPLES.glob("*.toml")))
def test_example(shardrun: Runner, name: str) -> None:
    shutil.copy(EXAMPLES / f"{name}.toml", shardrun.folder)
    shardrun.succeed(f"run {name}.toml", ranks=2)
    globals()[f"check_{name}"](lambda file, data_set: shardrun.read(f"{name}-{file}.h5", data_set))
