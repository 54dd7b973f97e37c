import itertools

import numpy as np
import pytest
from scipy.linalg import hadamard
from scipy.stats import ortho_group

from kernels.backends.cpu import CPU
from kernels.learners import LEARNERS, Task
from kernels.online import Models
from tests.kernels import textbook


def packed(X):
    padded = np.pad(X.astype(bool), ((0, 0), (0, -X.shape[1] % 64)))
    return np.packbits(padded, axis=1, bitorder="little").view(np.uint64)


def models_of(name, X, classes=2, backend=CPU, **settings):
    task = Task(X.shape[1], classes, float((X**2).sum(axis=1).mean()))
    learner = LEARNERS[name](**settings).resolved(task)
    return learner, Models(learner, task, dtype="float64", backend=backend, rows=len(X), track_loss=True)


def assert_same(models, expected, index=0):
    weights, bias = (array[index] for array in models.kept())
    if len(bias) == 2:
        weights, bias = np.diff(weights, axis=0), np.diff(bias)
    np.testing.assert_allclose(weights, expected.weights, rtol=1e-8, atol=1e-10)
    np.testing.assert_allclose(bias, expected.bias, rtol=1e-8, atol=1e-10)
    assert models.mistakes[index] == sum(expected.mistakes)


@pytest.mark.parametrize(
    ("dim", "target", "mistakes", "passes", "weights", "theta"),
    [
        (2, lambda x: x[0] & x[1], 11, 6, [2, 1], 3),
        (2, lambda x: x[0] | x[1], 5, 4, [1, 1], 1),
        (5, lambda x: (x[0] | 1 - x[1]) & x[4] & x[2], 23, 5, [1, -2, 3, 0, 3], 5),
    ],
)
def test_the_perceptron_follows_the_exact_traces(backend, dim, target, mistakes, passes, weights, theta):
    X = np.array(list(itertools.product((0, 1), repeat=dim)))
    _, models = models_of("perceptron", X, backend=backend)
    totals = []
    for _ in range(passes):
        models.learn(backend.xp.asarray(packed(X)), backend.xp.asarray(target(X.T).astype(float)))
        totals.append(models.mistakes[0])
    assert totals[-3] < totals[-2] == totals[-1] == mistakes
    assert [array.ravel().tolist() for array in models.current()] == [weights, [-theta]]


@pytest.mark.parametrize(("order", "mistakes"), [(8, (15, 5)), (512, (1023, 21))])
def test_hadamard_pairs_separate_the_perceptron_from_winnow(backend, order, mistakes):
    X = np.stack([1 + hadamard(order), 1 - hadamard(order)], axis=1).reshape(-1, order) / 2
    for name, expected in zip(("perceptron", "winnow"), mistakes, strict=True):
        _, models = models_of(name, X, backend=backend)
        models.learn(backend.xp.asarray(packed(X)), backend.xp.asarray(X[:, 0].copy()))
        assert models.mistakes[0] == expected


@pytest.mark.parametrize(
    ("name", "settings", "inputs", "classes"),
    [
        ("perceptron", {"keep": "average"}, "real", 2),
        ("perceptron", {"keep": "survivor", "margin": 0.5, "bias": False}, "real", 2),
        ("perceptron", {"keep": "survivor"}, "bits", 2),
        ("perceptron", {"ties": "sklearn", "keep": "average"}, "bits", 3),
        ("winnow", {"alpha": 1.5, "theta": 20.1}, "bits", 2),
        ("winnow", {"doubling": True, "keep": "survivor"}, "bits", 2),
        ("winnow", {"variant": "balanced", "theta": 1.0}, "bits", 2),
        ("winnow", {"variant": "winnow1", "doubling": True}, "fractions", 2),
        ("winnow", {"variant": "winnow1"}, "fractions", 2),
        ("sgd", {"l2": 0.01, "schedule": "inverse_sqrt", "decay": 0.1, "keep": "average"}, "real", 2),
        ("sgd", {"l2": 2.0, "lr": 0.5, "schedule": "linear"}, "real", 2),
        ("sgd", {"loss": "softmax"}, "real", 2),
        ("sgd", {"l2": 0.1}, "real", 5),
        (
            "minibatch_gd",
            {"optimizer": "adam", "batch_size": 7, "l1": 0.01, "l2": 0.1, "keep": "average"},
            "real",
            0,
        ),
        ("batch_gd", {"optimizer": "adam", "schedule": "linear", "bias": False}, "real", 0),
    ],
)
def test_every_rule_matches_the_textbook_loop(backend, name, settings, inputs, classes):
    rng = np.random.default_rng(0)
    for rows, dim in ((40, 1), (53, 33), (30, 130)):
        X = rng.standard_normal((rows, dim)) if inputs == "real" else rng.random((rows, dim))
        X = (X < 0.3).astype(float) if inputs == "bits" else X
        y = rng.integers(0, classes, rows).astype(float) if classes else rng.standard_normal(rows)
        y[-1], X[-1] = not y[0], X[0]  # so that no pass is clean
        orders = [rng.permutation(rows) for _ in range(2)]
        row_weights = np.ones(rows) if inputs == "bits" else rng.random(rows) + 0.5
        learner, models = models_of(name, X, classes, backend, epochs=2, **settings)
        data = [backend.xp.asarray(array) for array in (packed(X) if inputs == "bits" else X, y)]
        for order in orders:
            for start, stop in ((0, 11), (11, 12), (12, rows)):
                models.learn(
                    *data,
                    start,
                    stop,
                    order=backend.xp.asarray(order),
                    weights=backend.xp.asarray(row_weights),
                )
            models.end_pass()
        expected = textbook.train(learner, X, y, classes, orders, row_weights)
        assert_same(models, expected)
        assert backend.to_host(models.losses)[0] == pytest.approx(rows * sum(expected.losses))


def test_a_list_of_learners_trains_one_model_each_and_can_drop_some(backend):
    rng = np.random.default_rng(1)
    X, y, task = rng.standard_normal((25, 9)), rng.integers(0, 2, 25).astype(float), Task(9, 2, 9.0)
    learners = [LEARNERS["sgd"](lr=lr, l2=lr, epochs=2).resolved(task) for lr in (0.01, 0.1, 0.5)]
    models = Models(learners, task, dtype="float64", backend=backend, rows=25, track_loss=True)
    models.learn(backend.xp.asarray(X), backend.xp.asarray(y))
    models.retain(np.array([0, 2]))
    models.learn(backend.xp.asarray(X), backend.xp.asarray(y))
    for index, learner in enumerate(learners[::2]):
        assert_same(models, textbook.train(learner, X, y, 2), index)


def test_winnow_recovers_from_more_halvings_than_float32_can_hold():
    task = Task(2, 2, 2.0)
    models = Models(LEARNERS["winnow"](theta=1.0).resolved(task), task)
    sinking = packed(np.tile([[1, 1], [0, 1]], (300, 1))), np.tile(np.float32([0, 1]), 300)
    models.learn(*sinking)
    assert models.current()[0].ravel().tolist() == [0, 1]
    models.learn(packed(np.tile([1, 0], (400, 1))), np.ones(400, np.float32))
    assert models.current()[0].ravel().tolist() == [1, 1]
    assert models.mistakes[0] == 900


def test_rotating_the_inputs_changes_only_winnow():
    rng = np.random.default_rng(0)
    X = 0.5 + 0.2 * rng.uniform(-1, 1, (200, 4))
    y = (X[:, 0] > 0.5).astype(float)
    about_diagonal = np.eye(4)
    about_diagonal[1:, 1:] = ortho_group.rvs(3, random_state=0)
    rotation = hadamard(4) @ about_diagonal @ hadamard(4) / 4

    def scores(name, inputs, **settings):
        _, models = models_of(name, inputs, **settings)
        models.learn(inputs, y)
        weights, bias = models.current()
        return inputs @ weights[0, 0] + bias[0, 0]

    for name in ("perceptron", "sgd"):
        np.testing.assert_allclose(scores(name, X), scores(name, X @ rotation), atol=1e-9)
    winnow = [scores("winnow", inputs) for inputs in (X, X @ rotation)]
    assert not np.allclose(*winnow, atol=1e-3)
