"""Exact traces, scikit-learn's results, finite differences and published optima."""

import itertools
import warnings

import numpy as np
import pytest
import scipy.linalg

from kernels.backends.cpu import CPU
from kernels.fit import REASONS, Examples
from kernels.fit.batched import Batched
from kernels.fit.blocked import Blocked
from kernels.fit.multiplicative import Multiplicative
from kernels.fit.orders import shuffled_orders
from kernels.fit.response import settings_of
from kernels.fit.scoring import measure
from kernels.lanes import Layout
from kernels.learners.gradient import BatchGd, Sgd
from kernels.learners.perceptron import Perceptron
from kernels.learners.winnow import Winnow
from kernels.metrics import evaluate
from tests.kernels.fit.problems import problem, resolved, trained


@pytest.mark.parametrize(
    ("target", "mistakes", "passes", "weights", "theta"),
    [
        (lambda x: x[0] and x[1], 11, 6, [2, 1], 3),
        (lambda x: x[0] or x[1], 5, 4, [1, 1], 1),
        (lambda x: (x[0] or not x[1]) and x[4] and x[2], 23, 5, [1, -2, 3, 0, 3], 5),
    ],
)
def test_the_perceptron_on_the_cube(backend, target, mistakes, passes, weights, theta):
    X = np.array(list(itertools.product((0.0, 1.0), repeat=len(weights))))
    result = trained(
        [Perceptron(shuffle=False)], Examples(X, [bool(target(x)) for x in X], 2), backend=backend
    )
    assert (result.mistakes[0], result.epochs[0], REASONS[result.reason[0]]) == (
        mistakes,
        passes,
        "clean_pass",
    )
    assert (result.weights[0, 0].tolist(), -result.bias[0, 0]) == (weights, theta)


@pytest.mark.parametrize(("order", "perceptron", "winnow"), [(8, 15, 5), (512, 1023, 21)])
def test_hadamard_pairs(backend, order, perceptron, winnow):
    rows = scipy.linalg.hadamard(order)
    X = np.stack([1 + rows, 1 - rows], axis=1).reshape(-1, order) / 2
    for learner, mistakes in ((Perceptron, perceptron), (Winnow, winnow)):
        result = trained([learner(epochs=1, shuffle=False)], Examples(X, X[:, 0], 2), backend=backend)
        assert result.mistakes[0] == mistakes


def test_a_winnow_weight_returns_from_below_float32():
    """Input 0 is halved 300 times beside input 1, which recovers each time, and is then doubled alone."""
    X = np.array([[1, 1], [0, 1]] * 300 + [[1, 0]] * 400, float)
    y = np.array([0, 1] * 300 + [1] * 400)
    learners = [Winnow(theta=1, epochs=1, shuffle=False)] * 2
    assert trained(learners, Examples(X[:600], y[:600], 2), way=Multiplicative).weights[0, 0, 0] == 2.0**-300
    result = trained(learners, Examples(X, y, 2), way=Multiplicative)
    assert (result.mistakes[0], result.weights[0, 0].tolist()) == (900, [1, 1])


@pytest.mark.parametrize(
    ("learner", "name", "settings", "classes"),
    [
        (Sgd(lr=0.05, l2=0.1), "SGDClassifier", {"loss": "log_loss", "eta0": 0.05, "alpha": 0.1}, 2),
        (Sgd(lr=0.05, l2=0.1, loss="hinge"), "SGDClassifier", {"eta0": 0.05, "alpha": 0.1}, 2),
        (Sgd(lr=0.01, l2=0.1), "SGDRegressor", {"eta0": 0.02, "alpha": 0.05}, 0),  # its loss has a ½
        (Perceptron(ties="sklearn"), "Perceptron", {}, 3),
    ],
)
def test_parity_with_scikit_learn(learner, name, settings, classes):
    library = pytest.importorskip("sklearn.linear_model")
    examples = problem(200, 9, classes, values="whole" if name == "Perceptron" else "real", noise=2)
    constant = {"learning_rate": "constant"} if settings else {}
    theirs = getattr(library, name)(**settings, **constant, max_iter=4, tol=None, shuffle=False)
    with warnings.catch_warnings(action="ignore"):
        theirs.fit(examples.X, examples.y)
    learner = type(learner)(**vars(learner) | {"epochs": 4, "shuffle": False})
    ours = trained([learner] * 16, examples, dtype="float64" if settings else "float32")
    np.testing.assert_allclose(ours.weights[0], np.atleast_2d(theirs.coef_), atol=1e-9)
    np.testing.assert_allclose(ours.bias[0], theirs.intercept_, atol=1e-9)


def measured(learner, examples, parameters):
    """`parameters` is [inputs + 1, units, models]."""
    layout = Layout.of(CPU, np.float64, parameters.shape[2], parameters.shape[1])
    models = layout.zeros(len(parameters))
    layout.view(models)[...] = parameters
    settings = layout.per_model(settings_of(resolved([learner], examples) * layout.models))
    return measure(learner, layout, settings, models, examples, gradient=True)


LOSSES = [
    (Sgd(loss="logistic"), 2),
    (Sgd(loss="hinge"), 2),
    (Sgd(loss="softmax"), 3),
    *((Sgd(loss="squared", activation=unit), 2) for unit in ("identity", "logistic", "relu")),
]


@pytest.mark.parametrize(("learner", "classes"), LOSSES)
def test_gradients_match_finite_differences(learner, classes):
    examples = problem(30, 4, classes, sparse=classes > 2)
    point = np.random.default_rng(0).normal(size=(5, learner.units(classes), 1))
    nudges = 1e-6 * np.eye(point.size).reshape(*point.shape[:2], -1)
    slopes = (
        measured(learner, examples, point + nudges).loss - measured(learner, examples, point - nudges).loss
    ) / 2e-6
    np.testing.assert_allclose(measured(learner, examples, point).gradient.ravel(), slopes, atol=1e-7)
    assert abs(slopes).max() > 0.01


@pytest.mark.parametrize(("loss", "classes", "expected"), [("logistic", 2, 5e3), ("softmax", 3, 1e4)])
def test_losses_are_finite_for_huge_scores(loss, classes, expected):
    examples = Examples(np.array([[1.0], [-1.0]]), np.array([0, 0]), classes)
    point = np.zeros((2, classes if classes > 2 else 1, 1))
    point[0, :, 0] = [1e4] if classes == 2 else [1e4, -1e4, 0]
    result = measured(Sgd(loss=loss), examples, point)
    assert result.loss[0] == pytest.approx(expected)
    assert abs(result.gradient).max() == pytest.approx(0.5)


def test_softmax_on_two_classes_is_logistic_regression_with_twice_the_step():
    examples = problem(50, 4)
    two, one = (
        trained([Sgd(loss=loss, lr=lr, epochs=3)], examples, way=Blocked, dtype="float64")
        for loss, lr in (("softmax", 0.1), ("logistic", 0.2))
    )
    np.testing.assert_allclose(two.weights, one.weights, atol=1e-12)


@pytest.mark.parametrize(("dtype", "tol"), [("float32", 1e-5), ("float64", 1e-10)])
def test_the_optimum_of_heart_scale(shared_data, dtype, tol):
    X, y = pytest.importorskip("sklearn.datasets").load_svmlight_file(shared_data / "heart_scale")
    examples = Examples(X.toarray(), y > 0, 2)
    learners = resolved([BatchGd(l2=0.01, lr=1.0, epochs=100_000, tol=tol)], examples)
    result = trained(learners, examples, way=Batched, dtype=dtype)
    found = evaluate(learners, result.weights, result.bias, examples, ["objective", "error"])
    assert REASONS[result.reason[0]] == "small_gradient"
    assert found["objective"][0] == pytest.approx(0.369595638067, abs=max(100 * tol**2, 1e-12))
    assert found["error"][0] * 270 == pytest.approx(41)
    assert result.bias[0, 0] == pytest.approx(1.048607, abs=max(200 * tol, 1e-6))


def test_orders_are_uniform_permutations_of_the_seed_and_epoch():
    orders = shuffled_orders(0, 0, 24_000, 4)
    _, counts = np.unique(orders, axis=0, return_counts=True)
    assert (np.sort(orders) == np.arange(4)).all() and len(counts) == 24
    assert ((counts - 1000) ** 2 / 1000).sum() < 50  # χ² with 23 degrees of freedom, at 0.001
    assert (shuffled_orders(0, 7, 2, 4) == orders[7:9]).all()
    assert (shuffled_orders(1, 0, 50, 4) != orders[:50]).any()
