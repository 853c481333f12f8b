"""The references agree with second opinions and with cases worked out on paper."""

import math
import statistics
from fractions import Fraction

import numpy as np
import pytest
import references
from checks import assert_equal
from kmeans_reference import lloyd
from numpy.random import Generator
from samples import eighths, wide_floats


def test_float_statistics(rng: Generator) -> None:
    values = wide_floats(rng, 500, spread=400).tolist()
    result = references.reduce(np.array(values))
    assert result["sum"] == math.fsum(values)
    assert result["sumsq"] == float(sum(Fraction(value) ** 2 for value in values))
    assert result["var"] == statistics.pvariance(values)


@pytest.mark.parametrize("axis", [0, 1])
def test_axes(rng: Generator, axis: int) -> None:
    data = eighths(rng, (7, 2, 3), "f8")
    table = data.reshape(7, 6)
    for name, values in references.reduce(data, "sum,min,max,mean,argmin,argmax", str(axis)).items():
        assert_equal(np.asarray(values), getattr(table if axis else data, name)(axis), name)
    for op, function in {"sum": np.add, "min": np.minimum, "max": np.maximum}.items():
        expected = function.accumulate(table, axis).reshape(data.shape)
        assert_equal(np.asarray(references.scan(data, op, str(axis))), expected, op)


def test_missing_values_and_signed_zeros() -> None:
    data = np.ma.masked_equal([0.0, 9.0, -0.0, 2.0], 9.0)
    result = references.reduce(data)
    assert [result[name] for name in ("count", "missing", "argmin", "argmax")] == [3, 1, 2, 3]
    assert references.scan(data, "max", exclusive=True).tolist() == [-math.inf, None, 0, 0]


def test_lloyd_restarts_an_empty_cluster() -> None:
    data = np.array([3.0, 3.0, 20.0, 22.0])
    assert lloyd(data, data[:2], max_iter=1).centroids.tolist() == [[12], [22]]
    final = lloyd(data, data[:2])
    assert (final.centroids.tolist(), final.inertia, len(final.moved), final.converged) == ([[3], [21]], 2, 2, True)


@pytest.mark.parametrize(
    ("actual", "expected", "tolerance"),
    [(0.0, -0.0, None), (1.0, 1, None), ([1.0], 1.0, None), (math.nan, 1.0, 1), (1.0, math.inf, math.inf)],
)
def test_comparison_notices(actual: object, expected: object, tolerance: float | None) -> None:
    with pytest.raises(AssertionError):
        assert_equal(np.array(actual), expected, tolerance=tolerance)
