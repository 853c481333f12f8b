"""The Python package takes every kind of array where it lies, and answers in that kind with the commands' bits."""

import inspect
import math
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from checks import assert_equal
from package import sr

LAYOUTS = {
    "contiguous": lambda x, _: x,
    "by columns": lambda x, _: np.asfortranarray(x),
    "backwards": lambda x, _: x[::-1, ::-1].copy()[::-1, ::-1],
    "with gaps": lambda x, _: np.repeat(x, 3, axis=1)[:, 1::3],
    "read-only": lambda x, _: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
    "unaligned": lambda x, _: np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
    "a field": lambda x, _: np.rec.fromarrays([np.zeros(x.shape, "u1"), x], names="a,b")["b"],
    "big-endian": lambda x, _: x.astype(x.dtype.newbyteorder(">")),
    "mapped": lambda x, folder: np.save(folder / "x.npy", x) or np.load(folder / "x.npy", mmap_mode="r"),
    "lists": lambda x, _: x.tolist(),
    "DLPack alone": lambda x, _: OnlyDlpack(np.asfortranarray(x)),
}


class OnlyDlpack:
    def __init__(self, values):
        values.flags.writeable = False
        self.__dlpack__, self.__dlpack_device__ = values.__dlpack__, values.__dlpack_device__


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_of_an_array(layout, shardrun, rng):
    values = rng.integers(-1000, 1000, (37, 5)).astype("f8")
    x, on = LAYOUTS[layout](values, shardrun.folder), {"device": shardrun.device}
    assert_equal(sr.reduce(x, stats="sum", axis=0, **on)["sum"], values.sum(0))
    assert_equal(sr.scan(x, axis=1, **on), values.cumsum(1))
    assert_equal(sr.sos(x, **on), np.square(values).sum(1))
    assert_equal(sr.add(x, x, **on), values + values)


@pytest.mark.parametrize("dtype", ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "bfloat16"])
def test_every_type(dtype):
    dtype = pytest.importorskip("ml_dtypes").bfloat16 if dtype == "bfloat16" else dtype
    x = np.array([1, 0, 1, 1]).astype(dtype)
    assert sr.reduce(x)["sum"] == 3
    assert_equal(
        sr.scan(x, op="max", dtype="u1" if dtype == "?" else dtype), np.ones(4, "u1" if dtype == "?" else dtype)
    )


def test_scalars_and_empty_arrays():
    assert sr.reduce(2.5)["sum"] == 2.5 and type(sr.reduce([1, 2])["sum"]) is np.int64
    assert list(sr.reduce([1, 5], stats=["sum", "max", "count"]).values()) == [6, 5, 2]
    assert sr.reduce(np.empty((0, 3)))["count"] == 0
    assert sr.scan(np.empty((0, 3)), axis=0).shape == (0, 3)


@pytest.mark.parametrize(
    ("operation", "typed", "keywords"),
    [
        ("reduce", "--stats mean,std,argmax --axis 0", {"stats": ["mean", "std", "argmax"], "axis": np.int64(0)}),
        ("reduce", "--rows 5: --columns 0,2:4", {"rows": slice(5, None), "columns": [0, slice(2, 4)], "axis": None}),
        ("scan", "--op min --exclusive --dtype float64", {"op": "min", "exclusive": True, "dtype": np.float64}),
        ("sos", "--rows 3:40 --transpose", {"rows": range(3, 40), "transpose": True, "raw": False, "columns": None}),
        ("kmeans", "-k 2:4 --max-iter 3 --tol 0.5", {"k": range(2, 5), "max_iter": 3, "tol": 0.5, "memory": 2**28}),
    ],
)
def test_keywords_are_the_commands_options(shardrun, rng, operation, typed, keywords):
    x = rng.standard_normal((60, 50)).astype("f4")
    stored = shardrun.store(x)
    expected = shardrun.run(f"{operation} {stored} {typed}")
    for given in (x, f"{shardrun.folder}/{stored}", shardrun.folder / stored.split(":")[0]):
        result = sr.run(operation, given, device=shardrun.device, **keywords)
        assert result.keys() == expected.data.keys()
        for name, values in result.items():
            assert_equal(np.asarray(values), expected[name], name)


def test_each_command_has_a_function_with_its_options(shardrun):
    for operation in sr._core.operation_names():
        function = getattr(sr, operation.replace("import", "import_"))
        options = set(
            re.findall(r"(?m)^  (?:-\w \[ )?--([\w-]+)", shardrun.succeed(f"{operation} -h", device="").stdout)
        )
        keywords = {name.replace("-", "_") for name in options - {"help"}}
        assert len(keywords) > 5 and keywords <= inspect.signature(function).parameters.keys()
        assert all(f"\n{keyword} : " in function.__doc__ for keyword in keywords)


def test_files_in_and_out(shardrun, monkeypatch):
    monkeypatch.chdir(shardrun.folder)
    Path("table.csv").write_text("a,b\n1,2\n3,4\n")
    assert sr.import_("table.csv", header=True)["data"].tolist() == [[1, 2], [3, 4]]
    made = sr.generate("integers", shape=(4, 2), range=(5, 9), seed=3)["data"]
    assert_equal(made, shardrun.run("generate integers --shape 4,2 --range 5:9 --seed 3")["data"])
    assert sr.scan(made, output=Path("scan.h5")).report["op"] == "scan"
    assert_equal(shardrun.read("scan.h5", "scan").ravel(), made.cumsum())
    assert_equal(sr.load("scan.h5")["scan"].ravel(), made.cumsum())
    with pytest.raises(ValueError, match="scan.h5"):
        sr.scan(made, output="scan.h5")


def test_a_result_pickles_and_outlives_its_input():
    result = pickle.loads(pickle.dumps(sr.reduce(np.arange(6).reshape(3, 2), axis=0, json=True)))
    assert result["sum"].tolist() == result.report["result"]["sum"] == [6, 9]
    with pytest.raises(KeyError, match="it has sum, "):
        result["median"]
    values = sr.scan(np.ones(10**5))
    sr.scan(np.zeros(10**5))
    assert values[-1] == 10**5 and values.flags.writeable


def test_masks_go_in_and_come_out(rng):
    x = np.ma.masked_less(rng.integers(0, 9, (20, 4)), 3)
    x[:, 1] = np.ma.masked
    result = sr.reduce(x[::-1], stats="min,mean,count", axis=0)
    for name, expected in {"min": x.min(0), "mean": x.mean(0), "count": x.count(0)}.items():
        assert result[name].tolist() == expected.tolist()
    assert sr.add(x, x).tolist() == (x + x).tolist()
    assert sr.reduce(np.ma.masked_all(3))["max"] is np.ma.masked
    assert sr.reduce(np.ma.array([1, 2]))["sum"] == 3 and sr.reduce(list(x))["sum"] == x.sum()


def test_arrays_as_options(shardrun, rng):
    x, w, keys = rng.integers(1, 9, (3, 50))
    on = {"device": shardrun.device}
    result = sr.reduce(x, expr="x * y", let={"y": w}, where=x > 2, weights=w / 2, by=list(keys), stats="sum", **on)
    assert result["groups"].tolist() == sorted(set(keys))
    assert result["sum"].tolist() == [(x * w * w / 2)[(keys == key) & (x > 2)].sum() for key in sorted(set(keys))]
    assert sr.map(x > 4, expr="where(~x, 1, 0)", **on).tolist() == (x <= 4).tolist()
    assert sr.reduce(x, stats=["median", "p99"], **on) == {"median": np.median(x), "p99": np.quantile(x, 0.99)}
    counts, edges = np.histogram(x, 5, (-1, 7.5))
    result = sr.histogram(x, bins=5, range=(-1, 7.5), **on)
    assert (result["counts"].tolist(), result["edges"].tolist()) == (counts.tolist(), edges.tolist())


def test_a_missing_integer_is_never_a_number():
    assert sr.reduce([[1, 9], [2, 9]], stats="min", axis=0, missing=9)["min"].tolist() == [1, None]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sr.reduce(None), "not NoneType"),
        (lambda: sr.reduce({"a": 1}), "not dict"),
        (lambda: sr.reduce(), "INPUT"),
        (lambda: sr.reduce(["a.npy", "b.npy"]), "<U5"),
        (lambda: sr.reduce([[1], [1, 2]]), "inhomogeneous"),
        (lambda: sr.reduce(np.ones(3, "c8")), "complex64"),
        (lambda: sr.reduce(np.ones(3, np.longdouble)), "float128"),
        (lambda: sr.reduce(np.ones(3, "M8[s]")), "datetime64"),
        (lambda: sr.reduce(OnlyDlpack(np.ones(3, "c8"))), "real numbers"),
        (lambda: sr.reduce("absent.h5"), "absent.h5"),
        (lambda: sr.reduce("absent\udcff.h5"), "absent"),
        (lambda: sr.reduce("a\0b"), "null"),
        (lambda: sr.reduce([1], axes=0), "did you mean 'axis'"),
        (lambda: sr.reduce([1], axis=5), "axis"),
        (lambda: sr.reduce([1], axis=True), "axis cannot be True"),
        (lambda: sr.reduce([1], stats={"a": 1}), "stats cannot be"),
        (lambda: sr.reduce([1], rows=slice(0, 4, 2)), "rows cannot be"),
        (lambda: sr.reduce([1], rows=[0, 1]), "a slice"),
        (lambda: sr.reduce([1], output=3), "a path"),
        (lambda: sr.reduce([1], raw=1), "True or False"),
        (lambda: sr.reduce([1], comm=3), "intracommunicator"),
        (lambda: sr.reduce([1], progress=3), "progress"),
        (lambda: sr.reduce([1]).report, "json=True"),
        (lambda: sr.run("sum", [1]), "no operation"),
        (lambda: sr.add(np.ones(3), np.ones(4)), "4"),
        (lambda: sr.add([2**62], [2**62]), "overflow|fit"),
    ],
)
def test_bad_input_is_a_value_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()
    assert sr.reduce([1e16, 1.0, -1e16])["sum"] == 1


def to_framework(framework, device, values):
    """Returns the array there, and a function that brings one of that kind and device back."""
    module = pytest.importorskip(framework)
    if framework == "cupy" and device == "cpu":
        pytest.skip("needs --device gpu")
    if framework == "torch":
        x = module.tensor(values, device="cuda" if device == "gpu" else "cpu", requires_grad=True)
    else:
        x = module.asarray(values) if framework == "cupy" else module.device_put(values, module.devices(device)[0])

    def back(result):
        assert type(result) is type(x) and result.device == x.device
        return result.get() if framework == "cupy" else np.asarray(result.cpu() if framework == "torch" else result)

    return x, back


@pytest.mark.parametrize("framework", ["torch", "cupy", "jax"])
def test_results_have_the_inputs_framework_and_device(framework, shardrun, rng, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    values = rng.standard_normal((300, 6)).astype("f4")
    x, back = to_framework(framework, shardrun.device, values)
    assert_equal(back(sr.reduce(x)["sum"]), math.fsum(values.ravel().tolist()))
    assert_equal(back(sr.scan(x.T, axis=1)), sr.scan(values.T, axis=1, device="cpu"))
    assert_equal(back(sr.add(x[::2], x[1::2])), values[::2] + values[1::2])
    assert back(sr.sos(x[:0])).shape == (0,)
    fit, expected = (sr.kmeans(rows, k=4) for rows in (x, values))
    assert_equal(back(fit["centroids"]), expected["centroids"])
    fit.save(shardrun.folder / "model.h5")
    for model in (fit, pickle.loads(pickle.dumps(fit)), shardrun.folder / "model.h5"):
        assert_equal(back(sr.predict(x, model=model)["labels"]), expected["labels"])


@pytest.mark.parametrize("framework", ["torch", "cupy", "jax"])
def test_centroids_in_a_framework(framework, shardrun, rng, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    values = rng.standard_normal((300, 6)).astype("f4")
    x, back = to_framework(framework, shardrun.device, values)

    def nearest(centroids):
        return ((values[:, None].astype("f8") - centroids) ** 2).sum(2).argmin(1).astype("i4")

    model = sr.KMeans(5).fit(x)
    centroids = back(model.cluster_centers_)
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert_equal(back(each.cluster_centers_), centroids)
        assert_equal(back(each.result_["centroids"]), centroids)
        assert_equal(back(each.predict(x)), nearest(centroids))
        assert_equal(back(each.predict(x, device="cpu")), nearest(centroids))
        assert_equal(each.predict(values), nearest(centroids))
    for some in (slice(0, 4), slice(1, 5), slice(0, 8, 2)):  # aligned, not aligned and strided
        model.cluster_centers_ = x[some]
        assert_equal(back(model.predict(x)), nearest(values[some]))
        assert_equal(back(sr.predict(x, model=x[some])["labels"]), nearest(values[some]))
    for flaw in (np.nan, np.inf):
        flawed, _ = to_framework(framework, shardrun.device, np.where(values == values[1, 2], flaw, values)[:4])
        with pytest.raises(ValueError, match="row 1, column 2 is not a finite"):
            sr.predict(x, model=flawed)
    model = sr.KMeans(5, metric="cosine").fit(x)
    assert_equal(back(model.predict(x)), back(model.labels_))
    model.cluster_centers_ = x[:4]
    with pytest.raises(ValueError, match="not of unit length"):
        model.predict(x)


def test_tensors_that_cannot_be_read():
    torch = pytest.importorskip("torch")
    assert sr.scan(torch.ones(3, dtype=torch.bfloat16), dtype=torch.bfloat16).tolist() == [1, 2, 3]
    for tensor in (torch.ones(3, device="meta"), torch.eye(3).to_sparse(), torch.ones(3, dtype=torch.complex64)):
        with pytest.raises(ValueError):
            sr.reduce(tensor)


@pytest.mark.gpu
def test_work_waits_for_the_callers_stream():
    torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
    x, y = torch.zeros(1 << 20, device="cuda"), cupy.zeros(1 << 20)
    sr.reduce(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        assert sr.reduce(x.add_(1))["sum"] == 1 << 20
        torch.cuda._sleep(10**8)
        with cupy.cuda.ExternalStream(stream.cuda_stream):
            y += 2
            assert sr.reduce(y)["sum"] == 2 << 20
        fit = sr.kmeans(torch.tensor([[0.0], [10.0]], device="cuda"), k=2, init="first")
        torch.cuda._sleep(10**8)
        fit["centroids"].neg_().add_(10)
        assert sr.predict([[1.0]], model=fit)["labels"].tolist() == [1]


def test_a_variable_of_netcdf4_keeps_its_mask(tmp_path):
    with pytest.importorskip("netCDF4").Dataset(tmp_path / "v.nc", "w") as file:
        variable = file.createVariable("v", "f8", [file.createDimension("n", 3)], fill_value=-999)
        variable[::2] = [1, 3]
        assert sr.reduce(variable, stats="mean")["mean"] == 2


def test_the_default_statistics_have_the_commands_order():
    assert list(sr.reduce([1, 2])) == ["sum", "min", "max", "mean", "count", "missing"]


@pytest.mark.parametrize("dtype", ["i4", "f8"])
def test_a_changed_result_is_saved_as_it_is(dtype, tmp_path):
    result = sr.reduce(np.ma.array([[1, 2, 3]], dtype), axis=0, stats="max", json=True)
    result["max"][1] = np.ma.masked
    result["extra"] = np.array([5, 6])
    result.save(tmp_path / "r.h5")
    assert sr.reduce(f"{tmp_path}/r.h5:/max")["sum"] == 4 and sr.reduce(f"{tmp_path}/r.h5:/extra")["sum"] == 11


@pytest.mark.parametrize("step", [1, 2])
def test_a_boolean_is_true_whatever_its_byte(step):
    truths = np.tile(np.array([0, 1, 0, 0], "u1"), 300_000)
    truths[[6, -2]] = 2, 255
    truths = truths.view(bool)[::step]
    assert sr.reduce(truths, device="cpu")["sum"] == sr.reduce(truths, expr="x * 1")["sum"] == np.count_nonzero(truths)
