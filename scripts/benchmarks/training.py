"""Training on stored data: learners × models × inputs × storage × float type.

paclab's time includes shuffling, running losses and the stopping checks. JAX and NumPy are handed
their orders and keep no curves. A one-model library's time is that of one model, times the models.
"""

import functools
import math
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from kernels.fit import Examples, batch_width, fit
from kernels.fit.orders import shuffled_orders
from kernels.learners import LEARNERS
from kernels.metrics import evaluate
from scripts.benchmarks import library_peers
from scripts.benchmarks.array_peers import Rule, jax_models, numpy_models
from scripts.benchmarks.harness import Cell, Measurement, once, timed
from scripts.benchmarks.process import BARE, fastest

SINGLE = {"JAX": (2.0, 4.0), "scikit-learn": (1.0, 100.0), "fastest": (1.0, 2.0)}
ALONE = {"scikit-learn": (3.0, 6.0), "fastest": (1.0, 2.0)}
SPARSE = {"scikit-learn": (5.0, 5.0), "fastest": (1.0, 2.0)}
LEVEL = {"fastest": (1.0, 2.0)}


@functools.lru_cache(maxsize=2)
def examples_of(storage: str, rows: int, inputs: int, classes: int) -> Examples:
    """Noisy linear labels. Real rows have a length near 1, and sparse ones have 100 entries."""
    rng = np.random.default_rng(inputs)
    X: Any
    if storage == "sparse":
        entries = (
            rng.normal(size=rows * 100) / 10,
            rng.integers(0, inputs, rows * 100),
            np.arange(rows + 1) * 100,
        )
        X = scipy.sparse.csr_array(entries, shape=(rows, inputs))
    elif storage == "bits":
        X = (rng.random((rows, inputs)) < 0.16).astype(np.float64)
        return Examples(X, X[:, :4].any(axis=1) ^ (rng.random(rows) < 0.02), 2)
    else:
        X = rng.normal(size=(rows, inputs)) / math.sqrt(inputs)
    scores = X @ rng.normal(size=(inputs, max(classes, 1))) + 0.3 * rng.normal(size=(rows, max(classes, 1)))
    return Examples(X, scores.argmax(axis=1) if classes else scores[:, 0], classes)


@dataclass
class Work:
    learner: str
    models: int = 256
    inputs: int = 128
    storage: str = "dense"
    dtype: str = "float32"
    classes: int = 2
    options: dict[str, Any] = field(default_factory=dict)

    def cell(self, marks: dict[str, tuple[float, float]] = LEVEL) -> Cell:
        words = [self.learner, *(f"{key}={value}" for key, value in self.options.items())]
        words += [f"{self.classes} classes"] * (self.classes > 2) + ["regression"] * (not self.classes)
        count = "1 model" if self.models == 1 else f"{self.models:,} models"
        return Cell(
            f"{' '.join(words)}, {count}, d = {self.inputs:,}, {self.storage}, {self.dtype}",
            self.measure,
            marks,
        )

    def examples(self) -> Examples:
        rows = 20_000 if self.storage == "sparse" else 2560 if self.inputs * self.models > 300_000 else 10_240
        return examples_of(self.storage, rows, self.inputs, self.classes)

    def learners(self, examples: Examples) -> list[Any]:
        spread = np.linspace(0, 1, self.models + 1)[1:]
        size = min(self.inputs, 300 if self.storage == "sparse" else self.inputs) + 40
        epochs = int(
            np.clip(4e9 / (examples.rows * size * max(self.models, 16) * max(self.classes - 1, 1)), 2, 10)
        )
        if self.learner == "winnow":
            axes = [{"alpha": 1.1 + share} for share in spread]
        elif self.learner == "perceptron":
            axes = [{"margin": 1.01 * share} for share in spread]
        else:
            top = {"sgd": 0.1, "minibatch_gd": 1, "batch_gd": 4}[self.learner]
            top /= 1 if self.options.get("optimizer", "plain") in ("plain", "adagrad") else 30
            top /= 10 if self.storage == "bits" or self.classes == 0 else 1
            axes = [{"lr": top * 10 ** (2 * share - 2), "l2": 1e-5 + 1e-4 * (1 - share)} for share in spread]
        kind: Any = LEARNERS[self.learner]
        return [kind(**axis | self.options, epochs=epochs).resolved(examples.task()) for axis in axes]

    def measure(self) -> Measurement:
        examples = self.examples()
        learners = self.learners(examples)
        width = batch_width(learners[0], examples)

        def train() -> list[Any]:
            return [
                fit(learners[k : k + width], examples, dtype=self.dtype) for k in range(0, self.models, width)
            ]

        seconds, fits = timed(train)
        passes = sum(part.epochs.sum() for part in fits)
        # The peers cannot stop early, so they are let off the passes that paclab skipped.
        share = passes / (self.models * learners[0].epochs)
        peers = (
            {}
            if examples.is_sparse
            else array_seconds(
                learners, examples, self.dtype, np.concatenate([part.weights for part in fits])
            )
        )
        del fits
        peers |= library_seconds(learners, examples, self.dtype)
        is_all_products = learners[0].loss and not examples.is_sparse  # mistake rules skip most updates
        flops = 4 * examples.entries * passes * learners[0].units(self.classes) if is_all_products else 0
        return Measurement(seconds, {name: time * share for name, time in peers.items()}, flops)


def array_seconds(learners: list[Any], examples: Examples, dtype: str, ours: np.ndarray) -> dict[str, float]:
    first = learners[0]
    if first.keep != "last":
        return {}
    batch, units = first.batch_size or examples.rows, first.units(examples.classes)
    rule = Rule(first.loss or first.name, first.optimizer, batch, units, first.l1)
    rates = np.array([m.lr if m.loss else m.alpha if m.name == "winnow" else m.margin for m in learners])
    orders = shuffled_orders(0, 0, first.epochs, examples.rows)
    inputs = (rule, examples.X.astype(dtype), examples.y, orders, rates, np.array([m.l2 for m in learners]))
    runs = {"JAX": timed(jax_models(*inputs), repeats=2, enough=1)}
    if batch >= 10 or len(learners) >= 256:
        runs["NumPy"] = once(lambda: numpy_models(*inputs))
    for name, (_, theirs) in runs.items():
        if first.loss and first.loss != "hinge":
            np.testing.assert_allclose(ours, theirs, atol=5e-3 * abs(ours).max(), err_msg=name)
        else:  # one rounding can flip a decision, after which the models go their own ways
            overlap = (
                (ours * theirs).sum(axis=2) / np.linalg.norm(ours, axis=2) / np.linalg.norm(theirs, axis=2)
            )
            assert np.median(overlap) > 0.9, f"{name}: the weights' median cosine is {np.median(overlap)}"
    return {name: seconds for name, (seconds, _) in runs.items()}


def library_seconds(learners: list[Any], examples: Examples, dtype: str) -> dict[str, float]:
    middle, seconds = learners[len(learners) // 2], {}
    if library_peers.suits_sklearn(middle):
        seconds["scikit-learn"] = library_peers.sklearn_seconds(middle, examples, dtype)
    if library_peers.suits_vowpal_wabbit(middle, examples) and examples.entries <= 2.5e6:
        seconds["Vowpal Wabbit"] = library_peers.vowpal_wabbit_seconds(middle, examples)
    return {name: each * len(learners) for name, each in seconds.items()}


def ridge(storage: str, rows: int, inputs: int, models: int) -> Measurement:
    from sklearn.linear_model import Ridge

    source = examples_of(storage, rows, inputs, 0)
    X, y, penalties = source.X, source.y, np.geomspace(1e-1, 1e-5, models)
    learners = [LEARNERS["least_squares"].checked("learner", l2=l2) for l2 in penalties]
    seconds, ours = timed(lambda: fit(learners, Examples(X, y, 0)))
    # An iterative solver's time depends on the penalty, so on sparse data the peer fits them all.
    fitted = range(models) if storage == "sparse" else [models // 2]
    peer, theirs = timed(
        lambda: [Ridge(alpha=penalties[k] * rows / 2, tol=1e-13).fit(X, y).coef_ for k in fitted]
    )
    np.testing.assert_allclose(ours.weights[fitted, 0], theirs, atol=1e-8)
    peers = {"scikit-learn": peer * models / len(fitted)}

    def by_eigenvectors() -> np.ndarray:
        centred = X - X.mean(axis=0)
        squares, directions = np.linalg.eigh(centred.T @ centred)
        return (y @ centred @ directions) / (squares + penalties[:, None] * rows / 2) @ directions.T

    if storage == "dense" and inputs < rows:
        peers["NumPy"], theirs = timed(by_eigenvectors)
        np.testing.assert_allclose(ours.weights[:, 0], theirs, atol=1e-8)
    return Measurement(seconds, peers)


def hebb(inputs: int) -> Measurement:
    """The weights, and the mistakes made on the way."""
    examples = examples_of("dense", 10_240, inputs, 2)
    X, signs = examples.X, 2 * examples.y - 1
    seconds, ours = timed(lambda: fit([LEARNERS["hebb"]()], examples, dtype="float64"))

    def by_numpy() -> tuple[np.ndarray, Any]:
        weights, bias = np.cumsum(signs[:, None] * X, axis=0), np.cumsum(signs)
        scores = np.append(0, np.einsum("ij,ij->i", weights[:-1], X[1:]) + bias[:-1])
        return weights[-1], np.count_nonzero((scores >= 0) != examples.y)

    peer, (weights, mistakes) = timed(by_numpy)
    np.testing.assert_allclose(ours.weights[0, 0], weights)
    assert ours.mistakes[0] == mistakes
    return Measurement(seconds, {"NumPy": peer})


def scoring(models: int, inputs: int) -> Measurement:
    """Each model's error and loss on 20,000 rows, in float64."""
    examples = examples_of("dense", 20_000, inputs, 2)
    weights = np.random.default_rng(0).normal(size=(models, 1, inputs))
    learners = [LEARNERS["sgd"]().resolved(examples.task())] * models
    seconds, ours = timed(
        lambda: evaluate(learners, weights, np.zeros((models, 1)), examples, ["error", "loss"])
    )

    def by_numpy() -> list[np.ndarray]:
        margins = (examples.X @ weights[:, 0].T) * (2 * examples.y[:, None] - 1)
        losses = np.maximum(-margins, 0) + np.log1p(np.exp(-np.abs(margins)))
        return [(margins < 0).mean(axis=0), losses.mean(axis=0)]

    peer, theirs = timed(by_numpy)
    np.testing.assert_allclose([ours["error"], ours["loss"]], theirs)
    return Measurement(seconds, {"NumPy": peer})


def through_the_command(inputs: int, rows: int, epochs: int) -> Measurement:
    """The whole process, from its start to its tables. The peers get no start-up, scoring or compiling."""
    examples = examples_of("dense", rows, inputs, 2)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "rows.npz"), X=examples.X, y=examples.y)
        run = fastest(
            "sweep learner=sgd learner.lr=logspace(1e-3,0.1,16) learner.l2=logspace(1e-6,1e-3,16) "
            f"learner.epochs={epochs} learner.tol=0 data.path={folder}/rows.npz data.scale=none "
            f"data.validation=0 data.test=0 data.folds=1 device=cpu {BARE}"
        )
    seconds, table = run.seconds, run.results
    rates, penalties = (table[name].to_numpy(np.float64) for name in ("learner.lr", "learner.l2"))
    orders = shuffled_orders(0, 0, epochs, rows)
    jax_seconds, weights = timed(
        jax_models(Rule(), examples.X.astype(np.float32), examples.y, orders, rates, penalties), repeats=1
    )
    learner = (
        LEARNERS["sgd"].checked("learner", lr=0.01, l2=1e-5, epochs=epochs, tol=0).resolved(examples.task())
    )
    # The labels are balanced, so the bias, which JAX's call does not return, hardly moves the loss.
    loss = evaluate(
        [learner] * len(table), weights.astype(np.float64), np.zeros((len(table), 1)), examples, ["loss"]
    )["loss"]
    np.testing.assert_allclose(np.median(table["train_loss"] / loss), 1, atol=0.01, err_msg="JAX")
    each = library_peers.sklearn_seconds(learner, examples, "float32")
    return Measurement(
        seconds,
        {"JAX": jax_seconds, "scikit-learn": each * len(table)},
        4 * examples.entries * epochs * len(table),
    )


def cells() -> Iterator[Cell]:
    name = "`paclab sweep`, the whole process: sgd, 256 settings, 40,000 × 150, 100 epochs"
    yield Cell(
        name,
        functools.partial(through_the_command, 150, 40_000, 100),
        {"JAX": (2, 4), "scikit-learn": (50, 100)},
    )
    for inputs in (8, 20, 128, 200, 784, 4096):
        yield Work("sgd", 256, inputs).cell(SINGLE)
        yield Work("sgd", 16, inputs).cell()
        yield Work("sgd", 1, inputs).cell(ALONE if inputs >= 100 else LEVEL)
    yield Work("sgd", 4096, 100).cell()
    yield Work("sgd", 5, 50).cell()
    yield Work("sgd", dtype="float64").cell(SINGLE)
    yield Work("sgd", 1, dtype="float64").cell(ALONE)
    yield Work("sgd", storage="bits").cell(SINGLE)
    yield Work("sgd", classes=0).cell(SINGLE)
    for options in ({"loss": "hinge"}, {"l1": 1e-5}, {"keep": "average"}):
        yield Work("sgd", options=options).cell()
    for models in (1, 64):
        yield Work("sgd", models, 100, classes=10).cell()
    for optimizer in ("momentum", "nesterov", "adagrad", "rmsprop", "adam"):
        penalty = {"l2": 0.0} if optimizer == "adagrad" else {}  # the peers' AdaGrad differs under one
        yield Work("sgd", options={"optimizer": optimizer} | penalty).cell()
    yield Work("sgd", 1, options={"optimizer": "adam"}).cell()
    for learner, storage in (("perceptron", "dense"), ("perceptron", "bits"), ("winnow", "bits")):
        for inputs in (128, 1000):
            yield Work(learner, 256, inputs, storage).cell(SINGLE)
        yield Work(learner, 1, 128, storage).cell(ALONE)
    yield Work("perceptron", 1, 8).cell()
    yield Work("winnow", 4, 200, "bits").cell()
    yield Cell("hebb, 1 model, d = 128, dense, float64", functools.partial(hebb, 128))
    for batch in (10, 32, 256):
        for models, inputs in ((256, 128), (256, 784), (16, 20), (1, 128)):
            yield Work("minibatch_gd", models, inputs, options={"batch_size": batch}).cell()
    yield Work("minibatch_gd", options={"optimizer": "adam"}).cell()
    yield Work("minibatch_gd", 64, 100, classes=10).cell()
    for models, inputs in (
        (256, 128),
        (256, 784),
        (256, 4096),
        (4096, 100),
        (16, 20),
        (5, 100),
        (1, 128),
        (1, 784),
    ):
        yield Work("batch_gd", models, inputs).cell()
    yield Work("batch_gd", dtype="float64").cell()
    for inputs in (4096, 1_000_000):
        for models in (1, 64):
            yield Work("sgd", models, inputs, "sparse").cell(SPARSE if models > 1 else LEVEL)
        yield Work("perceptron", 64, inputs, "sparse").cell(SPARSE)
        yield Work("sgd", 64, inputs, "sparse", options={"l1": 1e-6}).cell(SPARSE)
        yield Work("sgd", 64, inputs, "sparse", options={"optimizer": "adagrad", "l2": 0.0}).cell()
    for models, inputs in ((1, 100), (256, 20), (256, 784)):
        yield Cell(
            f"scoring {models:,} × 20,000 rows, d = {inputs}", functools.partial(scoring, models, inputs)
        )
    for shape in (
        ("dense", 20_000, 128, 1),
        ("dense", 20_000, 128, 256),
        ("dense", 500, 4096, 16),
        ("sparse", 20_000, 100_000, 8),
    ):
        name = "least_squares, {3} penalties, {1:,} × {2:,}, {0}".format(*shape)
        yield Cell(name, functools.partial(ridge, *shape))
