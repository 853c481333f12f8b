"""NumPy's basic slices of an INPUT, and patterns of data sets."""

import h5py
import numpy as np
import pytest
from checks import assert_equal, assert_same_bits, check_reduce, check_scan, check_sos
from runner import SANITIZED, WRAPPER
from test_chunk_costs import bytes_read_and_peak
from test_jobs import skipped, step, write_job


def random_subscript(rng, shape):
    """The text, and the same as an index for NumPy."""

    def item(length):
        if length > 0 and rng.random() < 0.25:
            return int(rng.integers(-length, length))
        start, stop = (None if rng.random() < 0.6 else int(rng.integers(-length - 2, length + 3)) for _ in range(2))
        return slice(start, stop, [None, None, None, -1, 2, -2, 3, 70, -1100][rng.integers(9)])

    items = [item(length) for length in shape]
    first, last = sorted(rng.integers(len(shape) + 1, size=2))
    items = [items[:last], [*items[:first], ..., *items[last:]], items][rng.integers(3)] or [...]
    if rng.random() < 0.25:
        items.insert(rng.integers(len(items) + 1), None)

    def spell(item):
        if isinstance(item, slice):
            return ":".join("" if part is None else str(part) for part in (item.start, item.stop, item.step))
        return "..." if item is ... else str(item)

    return f"[{', '.join(map(spell, items))}]", tuple(items)


def store_in_pieces(shardrun, data, layout):
    for number, piece in enumerate(np.array_split(data, [len(data) // 3, len(data) // 3])):
        if layout == "fortran":
            with (shardrun.folder / f"part{number}.in").open("wb") as file:
                np.save(file, np.asfortranarray(piece))
        else:
            chunks = (
                {"chunks": tuple(max(1, n // 3) for n in piece.shape)} if layout == "chunked" and piece.size else {}
            )
            shardrun.store(piece, name=f"part{number}.in", **chunks)
    return "part*.in:/data"


@pytest.mark.parametrize(
    ("shape", "layout", "dtype", "ranks"),
    [
        ((150_000,), "contiguous", "i4", 1),
        ((700, 300), "fortran", "f8", 1),
        ((3, 90_000), "contiguous", "f4", 1),
        ((9, 1500, 5), "chunked", "i4", 1),
        ((6, 40, 31), "fortran", "i2", 1),
        ((7, 4, 60, 130), "contiguous", "i8", 3),
    ],
)
def test_random_slices_equal_numpys(shardrun, rng, shape, layout, dtype, ranks):
    data = rng.integers(0, 10_000, shape).astype(dtype)
    source = store_in_pieces(shardrun, data, layout)
    steps, expected = [], []
    for number in range(24):
        text, index = random_subscript(rng, shape)
        values, options = data[index], {}
        if values.size > 0 and number % 3 == 0:
            values = values.reshape(len(values) if values.ndim else 1, -1)
            if number % 2 == 0:
                values, options["transpose"] = values.T, True
            row, column = (int(rng.integers(length)) for length in values.shape)
            values = np.hstack([values[row:, column:], values[row:, :1]])
            options |= {"rows": f"{row}:", "columns": f"{column}:,0"}
        if values.size > 0 and values.ndim > 1 and number % 4 == 1:
            steps.append(step("scan", source + text, f"{number}.h5", axis=0, **options))
            expected.append(np.cumsum(values, 0, "f8" if data.dtype.kind == "f" else "i8"))
        else:
            steps.append(step("add", [source + text] * 2, f"{number}.h5", **options))
            expected.append(values + values)
    write_job(shardrun, *steps)
    shardrun.succeed("run job.toml --memory 16MiB", ranks=ranks)
    for asked, values in zip(steps, expected, strict=True):
        assert_equal(shardrun.read(asked["output"], asked["op"]), np.asarray(values), str(asked))


def test_commands_give_the_bits_of_a_stored_slice(shardrun, rng):
    data, weights = rng.normal(size=(600, 3, 8)).astype("f4"), rng.random((600, 2))
    whole, part = shardrun.store(data), data[:50:-2, 1, 1::3]
    sliced, stored = f"'{whole}[:50:-2, 1, 1::3]'", shardrun.store(part)
    check_reduce(shardrun, part, source=sliced)
    check_scan(shardrun, part, source=sliced)
    check_sos(shardrun, part, source=sliced)
    given = f"--weights {shardrun.store(weights)}[:50:-2,0] --init {whole}[:3,0,:3]"
    cut_out = f"--weights {shardrun.store(weights[:50:-2, 0])} --init {shardrun.store(data[:3, 0, :3])}"
    assert_same_bits(shardrun.run(f"kmeans {sliced} -k 3 {given}"), shardrun.run(f"kmeans {stored} -k 3 {cut_out}"))


def test_only_selected_values_are_refused(shardrun):
    data = np.ones((40, 6))
    data[1::2], data[:, 1::2] = np.nan, np.nan
    source = shardrun.store(data, name="in.h5")
    assert shardrun.report(f"reduce {source}[::2,::2] --nan error --stats sum")["result"]["sum"] == 60
    shardrun.refuse(f"reduce {source}[8::30,3::-3] --nan error --rows :1", "in.h5:/data at row 8, column 3")
    data = np.ones((40, 6))
    data[30, 4] = np.inf
    shardrun.refuse(f"kmeans {shardrun.store(data)}[::-3,::2] -k 2 -o out.h5", "at row 30, column 4 is an infinite")


@pytest.mark.parametrize(
    ("subscript", "phrase"),
    [
        ("[4]", "axis 0 has no index 4"),
        ("[:,-4]", "axis 1 has no index -4"),
        ("[0,0,0]", "more indices than axes"),
        ("[::0]", "a step cannot be zero"),
        ("[...,...]", "only once"),
        ("[1.5:]", "is not a slice"),
        ("[1:2:3:4]", "is not a slice"),
        (f"[{'None,' * 31}]", "over 32 axes"),
    ],
)
def test_bad_slices(shardrun, subscript, phrase):
    shardrun.refuse(f"reduce {shardrun.store(np.ones((4, 3)), name='in.h5')}{subscript}", "in.h5:/data", phrase)


def test_names_that_exist_as_typed_win(shardrun):
    with h5py.File(shardrun.folder / "in.h5", "w") as file:
        file.update({"x": [1, 2], "x[0]": [10], "x*": [20], "T [K]": [30, 40], "x{1,2}": [50], "x1": [0], "x2": [0]})
        file["table"] = np.array([(60, 70)], [("p", "i4"), ("p[0]", "i4")])
    np.save(shardrun.folder / "a.npy", [100, 200])
    shardrun.store([300], name="part1")
    sums = {"in.h5:/x[0]": 10, "in.h5:/x[1]": 2, "in.h5:/x*": 20, "in.h5:/T [K]": 70, "in.h5:/T [K][1:]": 40}
    sums |= {"in.h5:/x{1,2}": 50, "in.h5:/table#p[0]": 70, "in.h5:/table#p[-1]": 60}
    sums |= {"a.npy[1]": 200, "*.npy[:1]": 100, "part[12]": 300, f"a.npy[-{10**30}:{10**30}:{10**30}]": 100}
    write_job(shardrun, *(step("reduce", text, stats=["sum"]) for text in sums))
    assert [report["result"]["sum"] for report in shardrun.report("run job.toml")["steps"]] == list(sums.values())


def test_a_job_knows_its_slices(shardrun):
    data = np.arange(24).reshape(6, 4)
    shardrun.store(data, name="in.h5")

    def run(subscript):
        first = step("scan", f"in.h5:/data{subscript}", "scan.h5", axis=0)
        write_job(shardrun, first, step("reduce", "scan.h5:/scan[-1]", "sum.h5", stats=["sum"]))
        return skipped(shardrun), shardrun.read("sum.h5", "sum")

    assert run("[:, 0]") == ([False, False], data[:, 0].sum())
    assert run("[..., -4]") == ([True, True], data[:, 0].sum())
    assert run("[:, 1]") == ([False, False], data[:, 1].sum())
    write_job(shardrun, step("sos", "in.h5", "new.h5"), step("reduce", "new.h5[6]"))
    shardrun.refuse("run job.toml", "axis 0 has no index 6")


@pytest.mark.skipif(bool(WRAPPER) or SANITIZED, reason="a wrapper or a sanitizer has costs of its own")
@pytest.mark.parametrize("layout", [{}, {"chunks": (1, 1, 128, 128), "fletcher32": True}])
def test_a_slice_reads_little_more_than_it_selects(shardrun, layout):
    data = np.ones((32, 16, 128, 128), "f4")
    source = shardrun.store(data, **layout)
    overhead, _ = bytes_read_and_peak(shardrun, f"reduce {source}[:0] --force")
    for subscript in ("[:,3]", "[::-16]", "[7,...,::2]"):
        read, _ = bytes_read_and_peak(shardrun, f"reduce {source}{subscript} --force")
        assert read - overhead < 1.3 * data.nbytes / 16, subscript


@pytest.mark.parametrize("file_format", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_names_units_and_coordinates_follow_joins_and_slices(shardrun, file_format):
    netcdf = pytest.importorskip("netCDF4")
    for year, epoch in enumerate([2000, 2000, 1970]):
        with netcdf.Dataset(shardrun.folder / f"y{year}.nc", "w", format=file_format) as file:
            for name, length in {"time": None, "level": 2, "lat": 5, "cell": 3}.items():
                file.createDimension(name, length)
            file.createVariable("time", "i4", "time")[:] = np.arange(4) + 10 * year
            file["time"].units = f"days since {epoch}-01-01"
            file.createVariable("lat", "f4", "lat")[:] = [-60, -30, 0, 30, 60.5]
            file.createVariable("u", "f4", ("time", "level", "lat", "cell"))[:] = 1
            file["u"].units = "m s-1"
    source = "'y{0,1}.nc:/u[1:-1, 1, ::-3, None]'"
    [entry] = shardrun.report(f"info {source}", device="")["result"]["datasets"]
    assert (entry["shape"], entry["units"]) == ([6, 2, 1, 3], "m s-1")
    assert entry["axes"] == [
        {"name": "time", "first": 1, "last": 12, "units": "days since 2000-01-01"},
        {"name": "lat", "first": 60.5, "last": -30, "units": ""},
        {"name": None},
        {"name": "cell"},
    ]
    assert "time 1 to 12 days since 2000-01-01" in shardrun.succeed(f"info {source}", device="").stdout
    assert (
        "time 6 x lat 2 x 1 x cell 3, float32, units m s-1, in 2 files" in shardrun.succeed(f"reduce {source}").stdout
    )
    [read] = shardrun.report(f"reduce {source}")["read"]["inputs"]
    assert (read["dimensions"], read["units"]) == (["time", "lat", None, "cell"], "m s-1")
    # The last file counts from 1970, which is 10957 days earlier.
    [entry] = shardrun.report("info 'y*.nc:/u[...]'", device="")["result"]["datasets"]
    assert entry["axes"][0] == {"name": "time", "first": 0, "last": 23 - 10957, "units": "days since 2000-01-01"}


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_glob_joins_the_links_of_a_master_file(shardrun, rng, ranks):
    frames = rng.integers(0, 99, (36, 4, 5), "u2")
    with h5py.File(shardrun.folder / "master.h5", "w") as master:
        for number, block in enumerate(np.split(frames, 12), 1):
            shardrun.store(block, name=f"block{number}.h5", chunks=(1, 4, 5))
            master[f"entry/data/data_{number}"] = h5py.ExternalLink(f"block{number}.h5", "/data")
        master["entry/data/flatfield"] = np.ones((4, 5))
    output = check_scan(shardrun, frames, source="master.h5:/entry/data/data_*", ranks=ranks)
    [read] = output.report["read"]["inputs"]
    assert (read["files"], read["datasets"]) == (1, 12)
    check_sos(shardrun, frames[2:7, 1], source="master.h5:/entry/*/data_[1-3][2:7,1]", ranks=ranks)
    (shardrun.folder / "block7.h5").unlink()
    shardrun.refuse("reduce master.h5:/entry/data/data_* --skip-absent", "data_7", "block7.h5", ranks=ranks)


def test_patterns_in_several_files_and_groups(shardrun):
    def values(text, options=""):
        return np.diff(shardrun.run(f"scan {text} {options}")["scan"], prepend=0).tolist()

    with h5py.File(shardrun.folder / "a.h5", "w") as file:
        file.update({"run10/x": [3], "run2/x": [1, 2], "run3": h5py.SoftLink("/run10"), "run10/y": [7]})
        file.update({f"t{i}": np.array([(i, 0)], "i4,i4") for i in (8, 9)})
    with h5py.File(shardrun.folder / "b.h5", "w") as file:
        file["run1/x"] = [4]
    assert values("*.h5:/run*/x", "--join as-is") == [1, 2, 3, 3, 4]
    assert values("a.h5:/run{10,2}/x") == [3, 1, 2]
    assert values("a.h5:/t*#f0") == [8, 9]
    assert values("*.h5:/run*/y*", "--skip-absent --join as-is") == [7, 7]
    shardrun.refuse("reduce a.h5:/run*/y*", "/run2/y*")
    shardrun.refuse("reduce *.h5:/t*#f0", "b.h5", "--skip-absent")
    shardrun.refuse("reduce a.h5:/run{2..4}/x", "/run4/x")
    shardrun.refuse("reduce a.h5:/z{1..99999999999}*", "/z1*")
    [entry] = shardrun.report("info *.h5:/run*/x", device="")["result"]["datasets"]
    assert (entry["shape"], entry["layout"]) == ([5], "4 data sets joined")


def test_a_glob_of_tensors(shardrun, rng):
    safetensors = pytest.importorskip("safetensors.numpy")
    data = rng.normal(size=(24, 3)).astype("f4")
    tensors = {f"layers.{i}.weight": rows for i, rows in enumerate(np.split(data, 12))}
    safetensors.save_file({**tensors, "layers.0.bias": data[0]}, shardrun.folder / "model.safetensors")
    check_sos(shardrun, data, source="model.safetensors:/layers.*.weight")
