"""The values of expressions, against NumPy's float64, Python's integers and long double functions."""

import itertools
import operator
import shlex
from dataclasses import dataclass
from functools import partial

import h5py
import numpy as np
import pytest
from checks import assert_data_set, assert_equal, assert_same_bits

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SPECIAL = [0.0, 5e-324, 2.3e-308, 1e-200, 1e-9, 0.5, 1, 2, 2.5, 3, 709.7, 710.2, 746, 2.0**53, 1e300, 1.7e308, np.inf]
SPECIAL = np.array([*SPECIAL, *np.negative(SPECIAL), np.nan], float)


def store(shardrun, **arrays):
    """Masked values are stored as 99, which is declared missing. Returns the INPUT of the first array."""
    with h5py.File(shardrun.folder / "in.h5", "w") as file:
        for name, array in arrays.items():
            file[name] = np.ma.filled(array, 99)
            if np.ma.isMaskedArray(array):
                file[name].attrs["_FillValue"] = array.dtype.type(99)
    return f"in.h5:/{next(iter(arrays))}"


def command(source, text, options=""):
    return f"map {source} --expr={shlex.quote(text)} {options}"


def mapped(shardrun, source, text, options="", **settings):
    return shardrun.run(command(source, text, options), **settings)


@dataclass
class Value:
    text: str
    values: np.ndarray  # float64, int64 or bool
    missing: np.ndarray


class RandomExpressions:
    """Of the operators that round as IEEE 754 says, so NumPy has the same bits. Their integers stay far from 2^63."""

    def __init__(self, rng):
        self.rng = rng
        shape = (37, 11)

        def with_gaps(array):
            return np.ma.array(array, mask=rng.random(array.shape) < 0.1)

        self.arrays = {
            "a": rng.standard_normal(shape) * 5,
            "b": with_gaps(rng.standard_normal(shape).astype("f4")),
            "h": rng.integers(-8, 9, shape).astype("f2") / 2,
            "s": rng.choice(SPECIAL, shape),
            "i": rng.integers(-9, 10, shape),
            "j": with_gaps(rng.integers(-9, 10, shape).astype("i2")),
            "u": rng.integers(0, 10, shape).astype("u1"),
            "row": with_gaps(rng.standard_normal(shape[1])),
            "column": rng.integers(-9, 10, shape[0]).astype("i4"),
        }

    def leaf(self):
        names = ["a", "b", "h", "s", "i", "j", "u", "row", "column[:,None]", "a[::-1]", "j[:,3:4]", "i[5]", "b[2,2]"]
        text = str(self.rng.choice([*names, "2", "7", "0.5", "1e1"]))
        array = eval(text, dict(self.arrays))
        values = np.ma.filled(array, 1) if array is not np.ma.masked else np.float64(1)
        return Value(text, values.astype("f8" if values.dtype.kind == "f" else "i8"), np.ma.getmaskarray(array))

    def make(self, depth):
        if depth == 0 or self.rng.random() < 0.1:
            return self.leaf()
        parts = [self.make(depth - 1) for _ in range(3)]
        x, y, z = (part.values for part in parts)
        a, b, c = (value.astype("i8") if value.dtype == bool else value for value in (x, y, z))
        are_whole = a.dtype.kind == b.dtype.kind == "i"
        divisor = np.where(b == 0, 3, b)
        forms = {
            "({0} + {1})": lambda: a + b,
            "({0} - {1})": lambda: a - b,
            "({0} * {1})": lambda: a * b,
            "({0} / {1})": lambda: a / b,
            "({0} // where({1} == 0, 3, {1}))": lambda: a // divisor,
            "({0} % where({1} == 0, 3, {1}))": lambda: a % divisor,
            "({0} ** 2)": lambda: a * a,
            "(-{0})": lambda: -a,
            "abs({0})": lambda: abs(x),
            "sqrt({0})": lambda: np.sqrt(a),
            "floor({0} / 2)": lambda: np.floor(a / 2),
            "round({0} * 1.5)": lambda: np.round(a * 1.5),
            "round({0} / 3, 2)": lambda: np.round(a / 3, 2),
            "(sign({0}) + 0)": lambda: np.sign(a) + 0,
            "(minimum({0}, {1}) + 0)": lambda: np.minimum(a, b) + 0,  # NumPy gives either of two zeros
            "(clip({0}, {1}, {2}) + 0)": lambda: np.minimum(np.maximum(a, b), c) + 0,
            "({0} < {1})": lambda: a < b,
            "({0} != {1})": lambda: a != b,
            "({0} >= {1} > {2})": lambda: (a >= b) & (b > c),
            "({0} and {1})": lambda: np.logical_and(a, b),
            "({0} or not {1})": lambda: np.logical_or(a, b == 0),
            "(({0} > 0) ^ ~({1} > 0))": lambda: (a > 0) ^ ~(b > 0),
            "isfinite({0})": lambda: np.isfinite(a),
            "isnan({0})": lambda: np.isnan(a) | parts[0].missing,
            "where({0}, {1}, {2})": lambda: np.where(x, y, z),
        }
        if are_whole:
            forms |= {"({0} & {1})": lambda: x & y, "({0} | {1})": lambda: x | y, "({0} >> 1)": lambda: a >> 1}
        form = str(self.rng.choice(list(forms)))
        used = [part for number, part in enumerate(parts) if f"{{{number}}}" in form]
        missing = np.any(np.broadcast_arrays(*(part.missing for part in used)), axis=0)
        if form.startswith("where"):
            missing = parts[0].missing | np.where(x, parts[1].missing, parts[2].missing)
        if form.startswith("isnan"):
            missing = np.zeros_like(missing)
        return Value(form.format(*(part.text for part in parts)), np.asarray(forms[form]()), missing)


def test_random_expressions_agree_with_numpy(shardrun, rng, request):
    expressions = RandomExpressions(rng)
    source = store(shardrun, **expressions.arrays)
    for _ in range(3000 if request.config.getoption("--slow") else 80):
        value = expressions.make(int(rng.integers(1, 5)))
        output = mapped(shardrun, source, value.text, "--where 'a > -9'")
        missing = value.missing | ~(expressions.arrays["a"] > -9)
        values = np.broadcast_to(value.values, missing.shape)
        # An array that is only sliced keeps its type, and a truth value is an int8.
        dtype = output["map"].dtype if value.text[-1] != ")" else "i1" if values.dtype == bool else values.dtype
        try:
            assert_data_set(output, "map", np.ma.array(values.astype(dtype), mask=missing))
        except AssertionError as error:
            pytest.fail(f"{value.text}: {error}")


def ulps(actual, exact):
    """The error in units in the last place, from a long double that is taken as exact."""
    rounded = exact.astype("f8")
    assert_equal(np.isfinite(actual), np.isfinite(rounded), "finite")
    assert_equal(actual[~np.isfinite(actual)], rounded[~np.isfinite(actual)], "what is not finite")
    assert_equal(np.signbit(actual[exact == 0]), np.signbit(exact[exact == 0]), "the sign of zero")
    finite = np.isfinite(actual)
    return (abs(actual - exact)[finite] / np.spacing(np.minimum(abs(rounded[finite]), 1e308))).max()


def arguments(rng, count):
    """Of every size, with many near 0, near 1 and near the multiples of pi/2."""
    sign = partial(rng.choice, [-1, 1], count)
    return np.concatenate(
        [
            rng.uniform(-1, 1, count),
            rng.uniform(-10, 10, count),
            rng.uniform(-750, 750, count),
            sign() * 2 ** rng.uniform(-60, 60, count),
            sign() * 2 ** rng.uniform(-1074, 1024, count),
            sign() * (1 + sign() * 2 ** rng.uniform(-53, 0, count)),
            np.round(2 ** rng.uniform(0, 50, count)) * (np.pi / 2),
            [6381956970095103 * 2.0**797],  # of all float64, the nearest to a multiple of pi/2
        ]
    )


FUNCTIONS = [
    "exp",
    "exp2",
    "expm1",
    "log",
    "log2",
    "log10",
    "log1p",
    "cbrt",
    "sin",
    "cos",
    "tan",
    "arcsin",
    "arccos",
    "arctan",
    "sinh",
    "cosh",
    "tanh",
    "arcsinh",
    "arccosh",
    "arctanh",
    "power",
    "arctan2",
    "hypot",
]


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="needs a long double")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_are_accurate_and_have_the_same_bits_everywhere(shardrun, rng, request, name):
    function = getattr(np, name)
    x = arguments(rng, 300_000 if request.config.getoption("--slow") else 1500)
    y = rng.permutation(x)
    if name == "power":  # every other result spans the range of float64
        y[::2] = rng.uniform(-740, 709, y[::2].size) / np.log(abs(x[::2]))
        y[::6] = np.round(y[::6])
    pairs = np.array(list(itertools.product(SPECIAL, repeat=2))).T
    operands = {"p": np.append(x, pairs[0]), "q": np.append(y, pairs[1])}
    source = store(shardrun, **operands)
    text = f"{name}(p, q)" if function.nin == 2 else f"{name}(p)"
    output = mapped(shardrun, source, text)
    exact = function(*(operand.astype(np.longdouble) for operand in list(operands.values())[: function.nin]))
    error = ulps(output["map"], exact)
    print(f"{name}: {error:.2f} ulp")
    assert error < 1.1
    for width in ("16", "32"):
        assert_same_bits(mapped(shardrun, source, text, device="cpu", env={"SHARDRUN_VECTOR_BYTES": width}), output)


def test_results_that_float64_holds_are_exact(shardrun):
    n = np.arange(23.0)
    source = store(shardrun, n=n, tens=np.array([float(10**i) for i in range(23)]))
    for text in ("log10(tens)", "log2(2 ** n)", "cbrt(n ** 3)", "log2(exp2(n))", "n + (10 ** n - tens)"):
        assert_equal(mapped(shardrun, source, text)["map"], n, text)


@pytest.mark.parametrize("name", ["floor_divide", "mod", "fmod", "copysign"])
def test_divisions_of_floats_have_numpys_bits(shardrun, rng, name):
    pairs = np.array(list(itertools.product(SPECIAL, repeat=2))).T
    x = np.append(arguments(rng, 1000), pairs[0])
    y = np.append(rng.permutation(arguments(rng, 1000)), pairs[1])
    x[:500] = y[:500] * rng.integers(-(2**30), 2**30, 500)  # the quotient rounds to a whole number
    assert_equal(mapped(shardrun, store(shardrun, p=x, q=y), f"{name}(p, q)")["map"], getattr(np, name)(x, y))


EDGES = [0, 1, 2, 3, 63, 64, 2**31, 2**32 + 1, 3037000500, 2**53 + 1, 2**62, 2**63 - 2]
INTEGERS = {"i8": [*EDGES, *(-edge for edge in EDGES[1:]), -(2**63) + 1], "u8": [*EDGES, 2**63, 2**64 - 2]}
OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": lambda a, b: a // b if b else None,
    "%": lambda a, b: a % b if b else None,
    "**": lambda a, b: None if b < 0 else a ** min(b, 66 + b % 2),
    "<<": lambda a, b: None if b < 0 else a << min(b, 66),
    ">>": lambda a, b: None if b < 0 else a >> min(b, 66),
    "<": operator.lt,
    "==": operator.eq,
    "&": operator.and_,
}


@pytest.mark.parametrize("types", ["i8 i8", "u8 u8", "u8 i8", "i8 u8"])
def test_integers_are_exact_or_refused(shardrun, rng, request, types):
    left, right = types.split()
    pairs = list(itertools.product(INTEGERS[left], INTEGERS[right]))
    operands = {"p": np.array([a for a, _ in pairs], left), "q": np.array([b for _, b in pairs], right)}
    for sign, operate in OPERATORS.items():
        exact = [operate(*pair) for pair in pairs]
        unsigned = {"%": types == "u8 u8" or types == "i8 u8", ">>": left == "u8", "&": "u8" in types}
        least, end = (0, 2**64) if unsigned.get(sign, types == "u8 u8") else (-(2**63), 2**63)
        # The value at one end of the type is the mark for those that --where leaves out.
        fits = np.array([value is not None and least <= value < end for value in exact])
        kept = fits & np.array([value not in (-(2**63), 2**64 - 1) for value in exact])
        source = store(shardrun, **operands, kept=kept)
        output = mapped(shardrun, source, f"p {sign} q", "--where kept")
        assert output["map"][kept].tolist() == list(itertools.compress(exact, kept)), sign
        for row in rng.permutation(np.flatnonzero(~fits))[: None if request.config.getoption("--slow") else 2]:
            shardrun.refuse(command(source, f"p {sign} q", f"--rows {row} -o out.h5"), f"in.h5:/p at row {row}")


@pytest.mark.smoke
def test_a_fault_counts_only_where_its_value_is_used(shardrun):
    n = np.ma.array([4, 0, -3, 0, 2**62], mask=[0, 0, 0, 1, 0])
    source = store(shardrun, n=n)
    shardrun.refuse(command(source, "1 + 12 // n", "-o o.h5"), "row 1", "division by zero", "1 + 12 // n\n         ^^")
    shardrun.refuse(command(source, "n * 2", "-o o.h5"), "row 4", "overflow", "int64")
    shardrun.refuse(command(source, "int(1 / n)", "-o o.h5"), "row 1", "int64")
    assert_data_set(
        mapped(shardrun, source, "where(n != 0, 12 // n, 9)"), "map", np.ma.array([3, 9, -4, 0, 0], mask=n.mask)
    )
    assert_data_set(
        mapped(shardrun, source, "12 // n", "--where 'n != 0'"),
        "map",
        np.ma.array([3, 0, -4, 0, 0], mask=[0, 1, 0, 1, 0]),
    )
    assert mapped(shardrun, source, "n != 0 and 12 // n > 0")["map"].tolist() == [1, 0, 0, -128, 0]
    assert mapped(shardrun, source, "n * 2", "--rows :3")["map"].tolist() == [8, 0, -6]


def test_a_small_number_less_an_unsigned_one_may_be_negative(shardrun):
    source = store(shardrun, n=np.array([2, 7], "u8"))
    assert mapped(shardrun, source, "abs(5 - n) * 10 + (5 - n) // 2")["map"].tolist() == [31, 19]


def test_precedence_and_numbers_are_pythons(shardrun):
    source = store(shardrun, n=np.array([3]))
    texts = [
        "-n ** 2",
        "2 ** n ** 2",
        "2.0 ** -n",
        "n - 1 - 1",
        "7 // 2 * n % 5",
        "1 << n + 1 | 0x10 & 31 ^ 2",
        "~n + +n",
    ]
    texts += ["not n > 3 and n or False", "1 < n < 3", ".5 + 1. + 2E-1 * n", "2 ** -3 * n"]
    for text in texts:
        expected = eval(text, {"n": 3})
        assert mapped(shardrun, source, text)["map"].tolist() == [bool(expected) if "not" in text else expected], text


@pytest.mark.parametrize("dtype", ["f2", "f4", "i1", "u2", "i4", "i8", "u8"])
def test_where_alone_keeps_the_type(shardrun, rng, dtype):
    data = rng.integers(0, 90, (300, 3)).astype(dtype)
    output = shardrun.run(f"map {store(shardrun, d=data, c=np.arange(300))} --where 'c % 3 > 0'")
    assert_data_set(output, "map", np.ma.array(data, mask=np.repeat(np.arange(300) % 3 == 0, 3)))


def test_nan_option_applies_to_the_result(shardrun):
    source = store(shardrun, a=np.array([4, -1, np.nan]))
    assert shardrun.report(f"reduce {source} --expr 'sqrt(a)' --nan skip --stats sum,missing")["result"] == {
        "sum": 2,
        "missing": 2,
    }
    shardrun.refuse(f"reduce {source} --expr 'sqrt(a)' --nan error", "row 1", "NaN")
    assert mapped(shardrun, source, "where(isnan(a), 0, a)", "--nan error")["map"].tolist() == [4, -1, 0]


def test_map_rounds_once_to_its_dtype(shardrun):
    source = store(shardrun, a=np.array([1.0, 2.0, 3.0]))
    assert_equal(mapped(shardrun, source, "a / 3", "--dtype float32")["map"], (np.arange(1, 4) / 3).astype("f4"))
    assert_equal(mapped(shardrun, source, "a * 2", "--dtype uint8")["map"], np.array([2, 4, 6], "u1"))
    shardrun.refuse(command(source, "a * 100", "--dtype uint8 -o out.h5"), "overflow", "row 2")
    shardrun.refuse(command(source, "a / 2", "--dtype int32 -o out.h5"), "not a whole number", "row 0")


def test_inverting_a_boolean_data_set_is_logical(shardrun):
    source = store(shardrun, flag=np.array([True, False]), bits=np.array([1, 0], "i1"))
    assert mapped(shardrun, source, "~flag")["map"].tolist() == [0, 1]
    assert mapped(shardrun, source, "~bits")["map"].tolist() == [-2, -1]
