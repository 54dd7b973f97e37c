"""Every way of making passes against the plain loops, at sizes that divide no tile or block."""

import pytest

from kernels.fit.ahead import Ahead
from kernels.fit.batched import Batched
from kernels.fit.blocked import Blocked
from kernels.fit.direct import DenseSteps, SparseSteps
from kernels.fit.mistakes import BlockedMistakes
from kernels.fit.multiplicative import Multiplicative
from kernels.fit.narrow import Narrow
from kernels.fit.scaled import Scaled
from kernels.fit.teams import Teams
from kernels.learners.gradient import BatchGd, MinibatchGd, Sgd
from kernels.learners.hebb import Hebb
from kernels.learners.perceptron import Perceptron
from kernels.learners.winnow import Winnow
from tests.kernels.fit.problems import assert_like_textbook, descents, problem


def way_on(backend, way):
    """Those that are for a CPU alone leave the choice to `fit`."""
    return None if backend.kind != "cpu" and way in (Ahead, Narrow, BlockedMistakes) else way


DESCENTS = {
    "blocked": (Blocked, Sgd, {}, {}),
    "blocked small batches": (Blocked, MinibatchGd, {"batch_size": 5, "bias": False}, {"weighted": True}),
    "blocked softmax average": (Blocked, MinibatchGd, {"batch_size": 3, "keep": "average"}, {"classes": 3}),
    "blocked relu": (Blocked, Sgd, {"activation": "relu", "shuffle": False}, {"classes": 0}),
    "batched": (Batched, BatchGd, {}, {"rows": 150, "weighted": True}),
    "batched l1": (Batched, MinibatchGd, {"batch_size": 70, "l1": 0.05}, {"rows": 150}),
    "batched adam": (
        Batched,
        MinibatchGd,
        {"batch_size": 7, "optimizer": "adam", "keep": "average"},
        {"classes": 4},
    ),
    "dense nesterov": (DenseSteps, Sgd, {"optimizer": "nesterov", "loss": "hinge"}, {}),
    "dense rmsprop": (
        DenseSteps,
        Sgd,
        {"optimizer": "rmsprop", "activation": "logistic", "l1": 0.01},
        {"classes": 3},
    ),
    "dense adagrad": (
        DenseSteps,
        Sgd,
        {"optimizer": "adagrad", "l1": 0.01},
        {"density": 0.3, "weighted": True},
    ),
    "scaled": (Scaled, Sgd, {}, {"weighted": True}),
    "scaled l1": (Scaled, MinibatchGd, {"batch_size": 4, "l1": 0.05, "loss": "squared"}, {"classes": 0}),
    "scaled average": (Scaled, Sgd, {"keep": "average", "loss": "softmax", "lr": 0.5}, {}),
    "lazy adagrad": (SparseSteps, Sgd, {"optimizer": "adagrad", "l1": 0.01}, {}),
    "lazy adagrad batches": (SparseSteps, MinibatchGd, {"optimizer": "adagrad", "batch_size": 2}, {}),
    "sparse momentum": (SparseSteps, MinibatchGd, {"optimizer": "momentum", "batch_size": 6}, {"classes": 3}),
    "narrow": (Narrow, MinibatchGd, {"batch_size": 35, "l1": 0.01}, {"weighted": True, "inputs": 16}),
    "narrow adam": (
        Narrow,
        MinibatchGd,
        {"batch_size": 7, "optimizer": "adam", "keep": "average"},
        {"classes": 4},
    ),
    "narrow without a bias": (Narrow, BatchGd, {"bias": False}, {}),
    "ahead": (Ahead, Sgd, {}, {"weighted": True, "inputs": 19}),
    "ahead without a bias": (Ahead, Sgd, {"bias": False, "shuffle": False}, {"rows": 2}),
    "ahead squared": (Ahead, Sgd, {"activation": "relu"}, {"classes": 0}),
    "teams": (Teams, Sgd, {}, {"weighted": True}),
    "teams adagrad": (Teams, MinibatchGd, {"optimizer": "adagrad", "batch_size": 4, "keep": "average"}, {}),
}


@pytest.mark.parametrize("case", DESCENTS)
def test_descent(backend, case):
    way, kind, shared, data = DESCENTS[case]
    way = way_on(backend, way)
    storage = {"sparse": True, "density": 0.3} if way in (Scaled, SparseSteps) else {}
    examples = problem(**{"rows": 41, "inputs": 11} | storage | data)
    result = assert_like_textbook(descents(kind, 11, **shared), examples, way=way, backend=backend)
    assert abs(result.weights).max() > 0.005


@pytest.mark.parametrize("way", [Ahead, Blocked, Scaled])
@pytest.mark.parametrize("penalties", [(2.0, 1.999999, 3.0), (1.9, 1.99), (1.79, 0.0)])
def test_a_decay_near_zero_or_less(backend, way, penalties):
    learners = [Sgd(lr=0.5, l2=l2, epochs=2, tol=0) for l2 in penalties]
    examples = problem(45, 7, density=0.5, sparse=way is Scaled)
    assert_like_textbook(learners, examples, way=way_on(backend, way), backend=backend)


def test_a_long_block_of_strong_decays_stays_within_float32():
    learners = [Sgd(lr=0.01, l2=l2, epochs=2, tol=0) for l2 in (89.9, 50, 0)]
    assert_like_textbook(learners, problem(45, 70), way=Blocked, dtype="float32", tolerance=2e-5)


def test_one_sparse_model():
    assert_like_textbook(descents(Sgd, 1, l2=0.1), problem(41, 11, density=0.3, sparse=True), way=Scaled)


PERCEPTRONS = {
    "blocked": (Blocked, {}, {}),
    "mistakes": (BlockedMistakes, {}, {"classes": 3, "noise": 0}),
    "mistakes pocket": (BlockedMistakes, {"keep": "pocket", "bias": False}, {"weighted": True}),
    "blocked average": (Blocked, {"keep": "average", "ties": "sklearn"}, {"classes": 3}),
    "blocked average, separable": (
        Blocked,
        {"keep": "average", "ties": "sklearn"},
        {"classes": 3, "noise": 0},
    ),
    "scaled survivor": (Scaled, {"keep": "survivor"}, {"sparse": True, "classes": 3}),
    "scaled survivor of dense rows": (Scaled, {"keep": "survivor"}, {"classes": 3, "noise": 0}),
    "teams": (Teams, {"keep": "survivor"}, {"weighted": True}),
    "teams average": (Teams, {"keep": "average"}, {"noise": 0}),
}


@pytest.mark.parametrize("case", PERCEPTRONS)
def test_perceptron(backend, case):
    way, shared, data = PERCEPTRONS[case]
    way = way_on(backend, way)
    examples = problem(**{"rows": 29, "inputs": 9, "values": "whole", "noise": 3} | data)
    learners = [Perceptron(margin=k, epochs=16 - k % 2, **shared) for k in range(19)]
    tolerance = 1e-5 if shared.get("keep") == "average" else 0
    assert_like_textbook(learners, examples, way=way, backend=backend, dtype="float32", tolerance=tolerance)


def test_hebb(backend):
    examples = problem(50, 6, values="whole")
    result = assert_like_textbook([Hebb()], examples, backend=backend, dtype="float32", tolerance=0)
    assert (result.weights[0, 0] == (2 * examples.y - 1) @ examples.X).all()


WINNOWS = {
    "plain": ({}, {}),
    "pocket": ({"keep": "pocket"}, {"sparse": True}),
    "winnow1": ({"variant": "winnow1"}, {}),
    "balanced": ({"variant": "balanced"}, {"sparse": True}),
    "doubling": ({"doubling": True}, {"sparse": True}),
    "winnow1 with doubling": ({"doubling": True, "variant": "winnow1"}, {}),
    "fractions": ({"variant": "balanced"}, {"values": "fractions"}),
    "row weights": ({}, {"weighted": True}),
    "survivor of three classes": ({"keep": "survivor"}, {"classes": 3}),
}


@pytest.mark.parametrize("case", WINNOWS)
def test_winnow(backend, case):
    shared, data = WINNOWS[case]
    examples = problem(**{"rows": 23, "inputs": 13, "values": "bits", "density": 0.4} | data)
    thetas = (2.1, 5.3) if "weighted" in data else (2, 5)  # half powers leave ties to rounding
    learners = [Winnow(alpha=alpha, theta=theta, epochs=3, **shared) for alpha in (2, 4) for theta in thetas]
    learners += [Winnow(alpha=1.1 + 0.3 * k, theta=4.71, epochs=2, **shared) for k in range(6)]
    assert_like_textbook(learners, examples, way=Multiplicative, backend=backend)
