import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

import reference
from samples import problems


@given(problem=problems())
def test_own_distances_have_the_bits_of_numpy(kernels, problem):
    X, centers = problem.X, problem.centers
    labels = np.random.default_rng(problem.seed).integers(len(centers), size=len(X), dtype=np.int32)
    expected = reference.squared_distances(X, centers)[np.arange(len(X)), labels]
    rows = problem.rows(kernels)
    assert_array_equal(kernels.own_distances(rows, centers, labels), expected)
    assert kernels.inertia(rows, centers, labels) == pytest.approx(
        reference.inertia(X, centers, labels, problem.weights), rel=1e-13, abs=0
    )


@given(problem=problems())
def test_the_table_is_right_to_the_last_digits_of_its_width(kernels, problem):
    X, squared = problem.X, problem.seed % 2
    table = kernels.distance_table(problem.rows(kernels), problem.centers, squared)
    expected = reference.squared_distances(X, problem.centers) ** (1 if squared else 0.5)
    with np.errstate(over="ignore"):
        expected = expected.astype(X.dtype)
    assert table.dtype == X.dtype
    limits = np.finfo(X.dtype)
    assert_allclose(table, expected, rtol=max(limits.eps, 1e-14), atol=limits.smallest_subnormal)
