"""Why and when each model stops, and that its batch-mates have no say in it."""

import pickle

import numpy as np
import pytest

from kernels.errors import InputError
from kernels.fit import REASONS, STATUSES, Examples, batch_key, fit
from kernels.fit.ahead import Ahead
from kernels.fit.batched import Batched
from kernels.fit.blocked import Blocked
from kernels.fit.direct import DenseSteps, SparseSteps
from kernels.fit.narrow import Narrow
from kernels.fit.scaled import Scaled
from kernels.fit.teams import Teams
from kernels.learners.gradient import BatchGd, MinibatchGd, Sgd
from kernels.learners.perceptron import Perceptron
from kernels.learners.winnow import Winnow
from kernels.metrics import evaluate
from tests.kernels import textbook
from tests.kernels.fit.problems import problem, resolved, trained


def reasons(result):
    return [REASONS[code] for code in result.reason]


def stable_limit(examples):
    X = np.column_stack([examples.X, np.ones(examples.rows)])
    return 1 / np.linalg.eigvalsh(X.T @ X / len(X))[-1]


def test_batch_descent_diverges_just_past_its_limit(backend):
    examples = problem(40, 3, 0)
    learners = [BatchGd(lr=share * stable_limit(examples), epochs=500) for share in (0.98, 1.005, 3, 1e30)]
    result = trained(learners, examples, way=Batched, backend=backend)
    assert reasons(result) == ["small_gradient", "blew_up", "blew_up", "not_finite"]
    assert [STATUSES[code] for code in result.status] == ["converged", "diverged", "diverged", "diverged"]
    assert np.isfinite(result.weights[0]).all() and np.isnan(result.weights[1:]).all()
    assert result.epochs[3] == 2


@pytest.mark.parametrize(
    ("way", "batch"),
    [
        (Ahead, 1),
        (Teams, 1),
        (DenseSteps, 1),
        (Narrow, 10),
        (Blocked, 3),
        (Batched, 10),
        (Scaled, 3),
        (SparseSteps, 3),
    ],
)
def test_a_diverged_model_leaves_the_next_alone(way, batch):
    examples = problem(21, 3, 0, sparse=way in (Scaled, SparseSteps))
    wild, calm = (MinibatchGd(lr=lr, batch_size=batch, epochs=9, tol=0) for lr in (1e30, 0.01))
    together, alone = (trained(pair, examples, way=way) for pair in ([wild, calm], [calm, calm]))
    assert reasons(together) == ["not_finite", "epoch_limit"]
    np.testing.assert_array_equal(together.weights[1], alone.weights[1])
    np.testing.assert_array_equal(together.curve_loss[1], alone.curve_loss[1])


def test_an_oscillation_is_not_convergence():
    """The weight jumps between 0 and 2, so the mean of an even number of gradients is exactly 0."""
    examples = Examples(np.ones((4, 1)), np.ones(4), 0)
    result = trained([BatchGd(lr=1.0, bias=False, epochs=64)], examples, way=Batched)
    assert reasons(result) == ["epoch_limit"]


@pytest.mark.parametrize(
    ("options", "sparse"),
    [({}, False), ({"l1": 0.05}, True), ({"optimizer": "adagrad", "lr": 1.0, "l1": 0.05}, False)],
)
def test_a_converged_model_is_at_the_optimum(backend, options, sparse):
    examples = problem(30, 5, sparse=sparse)
    learners = resolved([BatchGd(**{"l2": 0.1, "tol": 1e-7, "epochs": 5000} | options)] * 2, examples)
    result = fit(learners, examples, dtype="float64", backend=backend)
    assert reasons(result)[0] == "small_gradient"
    nudges = 1e-3 * np.random.default_rng(0).normal(size=(40, 1, 5)) * (np.arange(40) > 0)[:, None, None]
    nearby = evaluate(
        learners[:1] * 40, result.weights[0] + nudges, result.bias[[0] * 40], examples, ["objective"]
    )
    assert nearby["objective"].argmin() == 0
    assert (result.weights[0] == 0).any() == ("l1" in options)


def test_a_tolerance_of_zero_never_stops():
    result = trained([BatchGd(tol=0, epochs=300), BatchGd(epochs=300)], problem(40, 3, 0), way=Batched)
    assert reasons(result) == ["epoch_limit", "small_gradient"]


@pytest.mark.parametrize("sparse", [False, True])
def test_batch_mates_change_nothing(backend, sparse):
    examples, validation = (problem(60, 6, 0, noise=0, sparse=sparse, seed=0) for _ in range(2))
    learners = [Sgd(lr=lr, epochs=10 + 3 * k) for k, lr in enumerate(np.geomspace(1e-3, 100, 20))]
    options = {"validation": validation, "backend": backend, "way": None if sparse else Blocked}
    together = trained(learners, examples, **options)
    assert {"small_gradient", "epoch_limit", "not_finite"} <= set(reasons(together))
    for k in (0, 4, 6, 19):
        alone = trained([learners[k]] * 2, examples, **options)
        assert (alone.reason[0], alone.epochs[0]) == (together.reason[k], together.epochs[k])
        np.testing.assert_array_equal(alone.weights[0], together.weights[k])
        for curve in ("curve_loss", "curve_val_loss"):
            ours, theirs = getattr(alone, curve)[0], getattr(together, curve)[k]
            np.testing.assert_allclose(ours[~np.isnan(ours)], theirs[~np.isnan(theirs)], rtol=1e-4, atol=1e-9)


def test_patience_keeps_the_best_epoch(backend):
    whole = problem(230, 25, noise=4)
    examples, validation = (
        Examples(whole.X[part], whole.y[part], 2) for part in (slice(30), slice(30, None))
    )
    learners = resolved(
        [Sgd(lr=0.01, epochs=100, patience=patience, shuffle=False) for patience in (1, 3)], examples
    )
    result = trained(learners, examples, validation=validation, way=Blocked, backend=backend, dtype="float64")
    best = result.curve_epochs[np.nanargmin(result.curve_val_loss[1])]
    assert reasons(result) == ["patience"] * 2 and best > 1
    assert result.epochs.tolist() == [best + 1, best + 3]
    expected = textbook.train(learners[0], examples.X, examples.y, 2, [np.arange(30)] * best)
    np.testing.assert_allclose(result.weights[1], expected.weights, atol=1e-10)


@pytest.mark.parametrize(("kind", "options"), [(Perceptron, {}), (Perceptron, {"margin": 30}), (BatchGd, {})])
def test_until_consistent(kind, options):
    examples = problem(40, 5, noise=0)
    learners = resolved([kind(until_consistent=True, **options)], examples)
    result = fit(learners, examples)
    assert reasons(result) == ["clean_pass"] and result.epochs[0] < 10_000
    assert evaluate(learners, result.weights, result.bias, examples, ["error"])["error"][0] == 0


def test_stopping_early_keeps_the_planned_schedule():
    examples = problem(20, 3)
    learner = resolved([MinibatchGd(schedule="linear", epochs=10, batch_size=4, shuffle=False)], examples)[0]
    result = trained([learner], examples, stop_after=2, way=Blocked, dtype="float64")
    expected = textbook.train(learner, examples.X, examples.y, 2, [np.arange(20)] * 2)
    assert (result.epochs[0], reasons(result)) == (2, ["epoch_limit"])
    np.testing.assert_allclose(result.weights[0], expected.weights, atol=1e-12)


def test_the_last_validation_point_is_the_returned_model():
    examples, validation = problem(60, 4), problem(30, 4, seed=1)
    learners = resolved([Sgd(epochs=21)], examples)
    result = trained(learners, examples, validation=validation, way=Blocked)
    found = evaluate(learners, result.weights, result.bias, validation, ["loss", "error"])
    assert result.curve_epochs[~np.isnan(result.curve_val_loss[0])].tolist() == [1, 2, 4, 8, 16, 21]
    assert result.curve_val_loss[0, -1] == pytest.approx(found["loss"][0], rel=1e-5)
    assert result.curve_val_error[0, -1] == pytest.approx(found["error"][0])


def test_a_curve_has_no_point_at_the_limit_of_a_diverged_batch_mate():
    examples = problem(20, 3, classes=0)
    calm, wild = Sgd(lr=0.01, epochs=50, tol=0), Sgd(lr=100, epochs=37, tol=0)
    alone, together = (trained(learners, examples, way=Blocked) for learners in ([calm], [calm, wild]))
    assert STATUSES[together.status[1]] == "diverged"
    assert together.curve_epochs[np.isfinite(together.curve_loss[0])].tolist() == alone.curve_epochs.tolist()


def test_what_cannot_share_a_call_is_refused():
    examples = problem(10, 3)
    slow, fast, hinge = resolved([Sgd(lr=0.1), Sgd(lr=1, l2=0.5, epochs=3), Sgd(loss="hinge")], examples)
    assert batch_key(slow) == batch_key(fast)
    with pytest.raises(ValueError, match="batch_key"):
        fit([slow, hinge], examples)


def test_winnow_refuses_signed_inputs():
    with pytest.raises(InputError, match="from 0 to 1"):
        trained([Winnow()], problem(10, 3))


def test_read_only_examples_survive_pickling():
    examples = problem(30, 4)
    first = trained([Sgd()], examples, way=Blocked, dtype="float64")
    copy = pickle.loads(pickle.dumps(examples))
    copy.X.flags.writeable = False
    np.testing.assert_array_equal(trained([Sgd()], copy, way=Blocked, dtype="float64").weights, first.weights)
