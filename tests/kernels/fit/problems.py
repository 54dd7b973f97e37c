"""Small problems, and the comparison of `fit` with the textbook."""

from unittest import mock

import numpy as np
import scipy.sparse

from kernels.backends.cpu import CPU
from kernels.fit import Examples, fit, training
from kernels.fit.orders import shuffled_orders
from kernels.rules.schedules import SCHEDULES
from tests.kernels import textbook


def problem(
    rows, inputs, classes=2, *, seed=0, values="real", density=1.0, noise=0.3, weighted=False, sparse=False
):
    rng = np.random.default_rng(seed)
    shape = (rows, inputs)
    X = {
        "real": rng.normal(size=shape),
        "whole": rng.integers(-3, 4, shape),
        "bits": np.ones(shape),
        "fractions": rng.random(shape),
    }[values] * (rng.random(shape) < density)
    scores = (X - X.mean(axis=0)) @ rng.normal(size=(inputs, max(classes, 1)))
    scores += noise * rng.normal(size=scores.shape)
    y = scores.argmax(axis=1) if classes else scores[:, 0] + 1
    weights = rng.choice([0.0, 0.5, 1.5, 2.0], rows) if weighted else None
    X = X.astype(np.float64)
    return Examples(scipy.sparse.csr_array(X) if sparse else X, y, classes, weights)


def descents(kind, count=5, **shared):
    """Models that differ in everything that those of one call may."""
    return [
        kind(
            **{"lr": 0.01 + 0.01 * (k % 4), "l2": 0.3 * (k % 3), "schedule": SCHEDULES[k % 4], "decay": 0.1}
            | {"epochs": 3 - k % 2, "momentum": 0.5 + 0.1 * (k % 3), "tol": 0}
            | shared
        )
        for k in range(count)
    ]


def dense(examples):
    return examples.X.toarray() if examples.is_sparse else examples.X


def resolved(learners, examples):
    return [learner.resolved(examples.task()) for learner in learners]


def trained(learners, examples, *, way=None, **options):
    """`way` forces a trainer."""
    with mock.patch.object(training, "trainer_for", (lambda *_: way) if way else training.trainer_for):
        return fit(resolved(learners, examples), examples, **options)


def assert_like_textbook(learners, examples, *, way=None, backend=CPU, dtype="float64", tolerance=1e-9):
    result = trained(learners, examples, way=way, backend=backend, dtype=dtype, seed=5)
    for k, learner in enumerate(resolved(learners, examples)):
        orders = shuffled_orders(5, 0, learner.epochs, examples.rows) if learner.shuffle else None
        expected = textbook.train(
            learner, dense(examples), examples.y, examples.classes, orders, examples.weights
        )
        close = {"rtol": tolerance, "atol": tolerance, "err_msg": repr(learner)}
        np.testing.assert_allclose(result.weights[k], expected.weights, **close)
        np.testing.assert_allclose(result.bias[k], expected.bias, **close)
        epochs = len(expected.losses)
        assert result.epochs[k] == epochs
        np.testing.assert_allclose(
            result.curve_loss[k, :epochs], expected.losses, rtol=max(tolerance, 1e-6), atol=1e-9
        )
        assert np.isnan(result.curve_loss[k, epochs:]).all()
        # Units that have had the same history tie, and then rounding picks the prediction.
        has_ties = examples.classes > 2 and learner.loss not in ("", "softmax")
        if (dtype == "float64" or tolerance == 0) and not has_ties:
            assert result.mistakes[k] == sum(expected.mistakes)
    return result
