import numpy as np
import pytest
import scipy.sparse

from kernels.fit import REASONS, Examples, fit, least_squares
from kernels.learners.least_squares import LeastSquares
from tests.kernels.fit.problems import dense, problem

LONGLEY = [
    15.0618722713733,
    -0.0358191792925910,
    -2.02022980381683,
    -1.03322686717359,
    -0.0511041056535807,
    1829.15146461355,
]


def by_pseudoinverse(examples, learner):
    X, mass = dense(examples), np.ones(examples.rows) if examples.weights is None else examples.weights
    Y = np.eye(examples.classes)[examples.y.astype(int)] if examples.classes > 2 else examples.y[:, None]
    x_mean, y_mean = (learner.bias * np.average(A, axis=0, weights=mass) for A in (X, Y))
    roots, ridge = np.sqrt(mass)[:, None], np.sqrt(learner.l2 * len(X) / 2) * np.eye(X.shape[1])
    weights = np.linalg.pinv(np.vstack([roots * (X - x_mean), ridge]), 1e-11)[:, : len(X)] @ (
        roots * (Y - y_mean)
    )
    return weights.T, y_mean - x_mean @ weights


def assert_solved(examples, backend, bias=True):
    learners = [LeastSquares(l2=l2, bias=bias) for l2 in (0, 1e-3, 2)]
    result = fit(learners, examples, backend=backend)
    for k, learner in enumerate(learners):
        weights, offsets = by_pseudoinverse(examples, learner)
        np.testing.assert_allclose(result.weights[k], weights, atol=1e-9)
        np.testing.assert_allclose(result.bias[k], offsets, atol=1e-9)
        assert REASONS[result.reason[k]] == "closed_form"


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize(("rows", "inputs", "classes"), [(50, 7, 0), (7, 50, 3), (9, 9, 0), (10, 9, 2)])
def test_ridge_and_minimum_norm(backend, rows, inputs, classes, weighted, bias):
    assert_solved(problem(rows, inputs, classes, weighted=weighted), backend, bias)


@pytest.mark.parametrize("constant", [0.0, 0.1, 1e4 / 3])
def test_dependent_and_constant_columns(backend, constant):
    source = problem(33, 4, 0)
    for extra in ([source.X[:, 0] - source.X[:, 1]], []):
        X = np.column_stack([source.X, *extra, np.full(33, constant)])
        assert_solved(Examples(X, source.y, 0), backend)
    for shape in ((33, 1), (3, 33)):
        only_constants = Examples(np.full(shape, constant), source.y[: shape[0]], 0)
        assert abs(fit([LeastSquares()], only_constants, backend=backend).weights).max() < 1e-9


def test_columns_in_very_different_units(backend):
    source, units = problem(50, 4, 0), np.array([1e-9, 1, 1e4, 1e9])
    result = fit([LeastSquares()], Examples(source.X * units, source.y, 0), backend=backend)
    np.testing.assert_allclose(
        result.weights[0] * units, by_pseudoinverse(source, LeastSquares())[0], rtol=1e-9
    )


@pytest.mark.parametrize("is_large", [True, False])
@pytest.mark.parametrize(("rows", "inputs", "classes"), [(60, 15, 3), (15, 60, 0)])
def test_sparse_data(backend, monkeypatch, rows, inputs, classes, is_large):
    monkeypatch.setattr(least_squares, "PIECE_ENTRIES", 1)
    monkeypatch.setattr(least_squares, "is_iterative", lambda _: is_large)
    assert_solved(problem(rows, inputs, classes, density=0.3, sparse=True, weighted=True), backend)


@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csr_array])
def test_longley_certified_values(backend, shared_data, storage):
    table = np.loadtxt(shared_data / "longley.csv", delimiter=",", skiprows=1)
    result = fit([LeastSquares()], Examples(storage(table[:, 2:]), table[:, 1], 0), backend=backend)
    np.testing.assert_allclose(result.weights[0, 0], LONGLEY, rtol=1e-11)
    assert result.bias[0, 0] == pytest.approx(-3482258.63459582, rel=1e-11)
