"""bfloat16, made here from the upper halves of float32 values, which give the expected results."""

import io
import json
import struct
from fractions import Fraction

import h5py
import numpy as np
import pytest
from references import Array
from runner import Runner
from samples import OPERATIONS, blobs, wide_floats

EVERY_VALUE = (np.arange(2**16, dtype="u4") << 16).view("f4")
POSITIVE = EVERY_VALUE[:0x7F80].astype("f8")


def truncated(data: Array) -> Array:
    return (data.astype("f4").view("u4") & 0xFFFF0000).view("f4")


def halves(data: Array) -> Array:
    return (data.view("u4") >> 16).astype("u2")


def nearest(value: Fraction) -> float:
    """Looks the value up among all bfloat16 values. A tie goes to the even one."""
    above = int(np.searchsorted(POSITIVE, float(abs(value))))
    best = min(range(max(above - 1, 0), above + 1), key=lambda i: (abs(Fraction(POSITIVE[i]) - abs(value)), i % 2))
    return float(POSITIVE[best] if value >= 0 else -POSITIVE[best])


def as_safetensors(shardrun: Runner, data: Array, name: str = "b.safetensors") -> str:
    header = json.dumps({"w": {"dtype": "BF16", "shape": data.shape, "data_offsets": [0, 2 * data.size]}}).encode()
    (shardrun.folder / name).write_bytes(struct.pack("<Q", len(header)) + header + halves(data).tobytes())
    return name


def as_npy(shardrun: Runner, data: Array, order: str) -> str:
    stream = io.BytesIO()
    np.save(stream, halves(data).astype(order + "u2"))
    (shardrun.folder / "b.npy").write_bytes(stream.getvalue().replace(b"u2", b"V2", 1))
    return "b.npy:/data"


def hdf5_type(order: str = "<") -> h5py.h5t.TypeFloatID:
    datatype = h5py.h5t.IEEE_F32LE.copy()
    datatype.set_fields(15, 7, 8, 0, 7)
    datatype.set_size(2)
    datatype.set_order(h5py.h5t.ORDER_LE if order == "<" else h5py.h5t.ORDER_BE)
    return datatype


def as_hdf5(shardrun: Runner, data: Array, order: str = "<", **attributes: float) -> str:
    with h5py.File(shardrun.folder / "b.h5", "w") as file:
        dataset = h5py.h5d.create(file.id, b"data", hdf5_type(order), h5py.h5s.create_simple(data.shape))
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, halves(data).astype(order + "u2"), hdf5_type(order))
        file["data"].attrs.update(attributes)
    return "b.h5:/data"


def assert_same_results(shardrun: Runner, command: str, source: str, wide: str) -> None:
    found, expected = (shardrun.run(command.format(one, wide)) for one in (source, wide))
    assert found.data.keys() == expected.data.keys()
    for name, values in expected.data.items():
        assert found[name].astype(values.dtype).tobytes() == values.tobytes(), name


@pytest.mark.parametrize("form", ["safetensors", "npy<", "npy>", "hdf5<", "hdf5>"])
def test_every_value(shardrun: Runner, form: str) -> None:
    write = as_npy if form.startswith("npy") else as_hdf5
    source = as_safetensors(shardrun, EVERY_VALUE) if form == "safetensors" else write(shardrun, EVERY_VALUE, form[-1])
    found = shardrun.run(f"add {source} {shardrun.store(np.zeros(2**16, 'f4'))} --nan propagate")
    np.testing.assert_array_equal(found["add"], EVERY_VALUE)
    assert found.report["read"]["inputs"][0]["stored_dtypes"] == ["bfloat16"]


@pytest.mark.parametrize("operation", OPERATIONS)
def test_results_are_those_of_float32(shardrun: Runner, rng: np.random.Generator, operation: str) -> None:
    data = truncated(wide_floats(rng, (700, 37), "f4"))
    data[::50, 3] = -1000
    fill = {"_FillValue": -1000.0}
    assert_same_results(shardrun, OPERATIONS[operation], as_hdf5(shardrun, data, **fill), shardrun.store(data, fill))


@pytest.mark.parametrize("scale", [2.0**-130, 1, 2.0**120])
@pytest.mark.parametrize(
    "options", ["--method lloyd --max-iter 3", "--method minibatch", "--metric cosine --max-iter 2"]
)
def test_kmeans_over_the_whole_range(shardrun: Runner, rng: np.random.Generator, scale: float, options: str) -> None:
    data = truncated(blobs(rng, 2000, 40, 30) * np.float32(scale))
    command = f"kmeans {{0}} -k 24 --seed 1 --distances {options}"
    assert_same_results(shardrun, command, as_safetensors(shardrun, data), shardrun.store(data))


@pytest.mark.parametrize(
    ("other", "common"),
    [("u1", "bfloat16"), ("i2", "float32"), ("f2", "float32"), ("f4", "float32"), ("i4", "float64")],
)
def test_common_types(shardrun: Runner, other: str, common: str) -> None:
    inputs = f"{as_npy(shardrun, np.array([2.0**100, -0.5], 'f4'), '<')} {shardrun.store(np.array([255, 3], other))}"
    joined = shardrun.report(f"reduce {inputs} --stats min,max")
    assert (joined["read"]["dtype"], joined["result"]) == (common, {"min": -0.5, "max": 2.0**100})
    shardrun.succeed(f"add {inputs} -o sum.h5")
    added = shardrun.report("reduce sum.h5 --stats min")
    assert (added["read"]["dtype"], added["result"]) == (common, {"min": 2.5})


@pytest.mark.parametrize("code", ["f4", "f8"])
def test_sums_round_once(shardrun: Runner, rng: np.random.Generator, code: str) -> None:
    below = np.concatenate([np.arange(300), rng.integers(0x7F7E, size=700)])
    ties = ((POSITIVE[below] + POSITIVE[below + 1]) / 2 * rng.choice([-1, 1], 1000)).astype(code)
    nudges = (ties * rng.choice([-(2.0**-70), 0, 2.0**-70, 0.001], 1000)).astype(code)
    shardrun.succeed(f"add {shardrun.store(ties)} {shardrun.store(nudges)} --dtype bfloat16 -o sum.h5")
    expected = [nearest(Fraction(float(a)) + Fraction(float(b))) for a, b in zip(ties, nudges, strict=True)]
    with h5py.File(shardrun.folder / "sum.h5") as file:
        assert file["add"].id.get_type() == hdf5_type()
        assert file["add"][...].tolist() == expected


def test_overflow_is_refused(shardrun: Runner) -> None:
    largest = as_npy(shardrun, EVERY_VALUE[[0x7F7F]], "<")
    less, half_step = (shardrun.store(np.array([value], "f4")) for value in (2.0**118, 2.0**119))
    assert shardrun.run(f"add {largest} {less} --dtype bfloat16")["add"] == POSITIVE[-1]
    shardrun.refuse(f"add {largest} {half_step} --dtype bfloat16 -o out.h5", "overflow", "bfloat16")


def test_import_and_generate(shardrun: Runner) -> None:
    texts = ["1.00390625", "1.00390625000000000000001", "1.01171874999999999999999", "257", "-3e38", "1e-40"]
    (shardrun.folder / "in.txt").write_text("\n".join(texts))
    found = shardrun.run("import in.txt --dtype bfloat16", device="")["data"]
    assert found.ravel().tolist() == [nearest(Fraction(text)) for text in texts]
    drawn = shardrun.run("generate uniform --shape 5000 --range 1:2 --dtype bfloat16")["data"]
    assert set(drawn.ravel()) == set(EVERY_VALUE[0x3F80:0x4000])
