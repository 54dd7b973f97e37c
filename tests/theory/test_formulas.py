"""The formulas against published numbers, and the separator against a linear programme."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from kernels.separation import separable_prefixes, signed_points, widest_separator
from pipeline.theory import formulas
from pipeline.theory.sample_bounds import least_squares_m, survivor_upper, vc_lower, vc_upper


def test_perceptron_curve():
    errors = formulas.perceptron_error(np.array([100, 1000, 10_000, 10**8]), 100)
    assert errors[:3] == pytest.approx([0.3192, 0.1376, 0.0605], abs=1e-4)
    assert errors[3] == pytest.approx(0.2781 / 100, rel=1e-3)


def test_covers_count():
    shares = formulas.separable_share(np.array([1, 10, 11, 15, 20, 25]), 10)
    assert shares == pytest.approx([1, 1, 1 - 2**-10, 0.9102, 0.5, 0.1537], abs=1e-4)


def test_sample_bounds():
    assert vc_upper(11, 0.1, 0.05) == 2346
    assert least_squares_m(10, 1, 0.1, 0.05) == 198
    assert vc_lower(321, 0.1, 0.01) == pytest.approx(100)
    assert vc_lower(11, 0.1, 0.01) == pytest.approx(41.4465, abs=1e-4)
    assert survivor_upper(9.5, 0.1, 0.05) == 10 * 53 + 9


@given(st.integers(1, 8), st.booleans(), st.booleans(), st.integers(0, 1000))
def test_separability_agrees_with_a_linear_programme(dim, bias, bits, seed):
    rng, sizes = np.random.default_rng(seed), np.arange(1, 3 * dim + 4)
    X = rng.integers(0, 2, (sizes[-1], dim)) if bits else rng.normal(size=(sizes[-1], dim))
    points = signed_points(X.astype(float), rng.integers(0, 2, len(X)), bias)
    feasible = [
        linprog(np.zeros(dim + bias), -points[:m], -np.ones(m), bounds=(None, None)).success for m in sizes
    ]
    assert separable_prefixes(points, sizes).tolist() == feasible


def test_widest_separator_of_three_points():
    best = widest_separator(np.array([[1.0, 1], [1, -2], [3, 2]]))
    assert best.weights == pytest.approx([1, 0])
    assert best.duals == pytest.approx([2 / 3, 1 / 3, 0])


def test_widest_separator_errs_by_half_of_d_over_m():
    rng, dim, load, errors = np.random.default_rng(0), 40, 20, []
    for _ in range(40):
        X = rng.normal(size=(dim * load, dim))
        best = widest_separator(signed_points(X, X[:, 0] > 0, bias=False))
        errors.append(np.arccos(best.weights[0] * best.margin) / np.pi)
    assert np.mean(errors) * load == pytest.approx(0.5, abs=0.04)
