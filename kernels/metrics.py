"""Predictions, and how good they are. Inside, scores are [rows, units, models] on either device."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kernels.backends.base import Backend
from kernels.backends.cpu import CPU
from kernels.fit.examples import Examples
from kernels.fit.response import settings_of
from kernels.fit.result import TRANSPOSED_INPUTS
from kernels.fit.scoring import measure, score_blocks
from kernels.lanes import Layout
from kernels.learners import Learner, saved_units
from kernels.learners.gradient import BatchGd
from kernels.portable import Array

HIGHER_IS_BETTER = frozenset({"balanced_accuracy", "auc", "f1", "r2"})
_SCORES_HELD = {"cpu": 2**23, "cuda": 2**27}


def scores(weights: np.ndarray, bias: np.ndarray, X: Any) -> np.ndarray:
    """[rows, units], for one model."""
    return np.asarray(X @ np.atleast_2d(weights).T) + bias


def predictions(learner: Learner, scores: np.ndarray, classes: int) -> np.ndarray:
    """Each row's class index, or its predicted number."""
    layer = scores.reshape(len(scores), saved_units(classes), 1)
    return (_labels(learner, layer) if classes else _outputs(learner, layer[:, 0]))[:, 0]


def probabilities(learner: Learner, scores: np.ndarray, classes: int) -> np.ndarray | None:
    """[rows, classes], or None for a learner whose scores are not log-odds."""
    if not (classes and has_probabilities(learner)):
        return None
    return np.exp(_log_probabilities(learner, scores.reshape(len(scores), saved_units(classes))))


def has_probabilities(learner: Learner) -> bool:
    return learner.loss in ("logistic", "softmax") or learner.activation == "logistic"


def _labels(learner: Learner, layer: Array) -> Array:
    return layer.argmax(axis=1) if layer.shape[1] > 1 else (layer[:, 0] >= learner.cut).astype(np.int64)


def _log_sigmoid(score: Array) -> Array:
    return np.minimum(score, 0) - np.log1p(np.exp(-np.abs(score)))


def _outputs(learner: Learner, score: Array) -> Array:
    if learner.activation == "logistic":
        return np.exp(_log_sigmoid(score))
    return np.maximum(score, 0) if learner.activation == "relu" else score


def _log_probabilities(learner: Learner, layer: Array) -> Array:
    """Classes lie along axis 1. Units trained against the rest are rescaled to sum to 1."""
    if layer.shape[1] == 1:
        return _log_sigmoid(np.concatenate([-layer, layer], axis=1))
    logits = layer if learner.loss == "softmax" else _log_sigmoid(layer)
    logits = logits - logits.max(axis=1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


@dataclass
class _Scored:
    """Each metric, for models of one kind, or None where it is undefined. `y` and `mass` are on the host."""

    learner: Learner
    layer: Array
    y: np.ndarray
    classes: int
    mass: np.ndarray  # the rows' weights, summing to 1
    xp: Any

    def _mean(self, values: Array) -> Array:
        return self.xp.asarray(self.mass) @ values

    @cached_property
    def _labels(self) -> Array:
        return _labels(self.learner, self.layer)

    @cached_property
    def _is_right(self) -> Array:
        return (self._labels == self.xp.asarray(self.y.astype(np.int64))[:, None]).astype(np.float64)

    @cached_property
    def _shares(self) -> np.ndarray:
        return np.bincount(self.y.astype(np.int64), self.mass, self.classes)

    def _hits(self, label: Any) -> Array:
        return self.xp.asarray(self.mass * (self.y == label)) @ self._is_right

    def error(self) -> Array:
        return self._mean(1 - self._is_right) if self.classes else None

    def balanced_accuracy(self) -> Array:
        if not self.classes:
            return None
        present = np.flatnonzero(self._shares)
        return sum(self._hits(label) / self._shares[label] for label in present) / len(present)

    def f1(self) -> Array:
        """Of class 1; with more classes, the mean over those that occur or are predicted."""
        if not self.classes:
            return None
        total = counted = 0
        for label in range(self.classes) if self.classes > 2 else [1]:
            both = self._shares[label] + self._mean((self._labels == label).astype(np.float64))
            total = total + 2 * self._hits(label) / np.where(both > 0, both, 1)
            counted = counted + (both > 0)
        return total / np.maximum(counted, 1)

    def log_loss(self) -> Array:
        if not (self.classes and has_probabilities(self.learner)):
            return None
        rows, truth = self.xp.arange(len(self.y)), self.xp.asarray(self.y.astype(np.int64))
        return -self._mean(_log_probabilities(self.learner, self.layer)[rows, truth])

    def auc(self) -> Array:
        """With more than two classes, the mean of each against the rest. A tie counts half."""
        if not self.classes or np.count_nonzero(self._shares) < 2:
            return None
        if self.classes == 2:
            return self._area(self.layer[:, 0], self.y == 1)
        layer = (
            _log_probabilities(self.learner, self.layer) if has_probabilities(self.learner) else self.layer
        )
        present = np.flatnonzero(self._shares)
        return sum(self._area(layer[:, label], self.y == label) for label in present) / len(present)

    def _area(self, score: Array, is_positive: np.ndarray) -> Array:
        sides = [np.flatnonzero(is_positive), np.flatnonzero(~is_positive)]
        positives, negatives = (score[self.xp.asarray(rows)].T.copy() for rows in sides)
        up, down = (self.xp.asarray(self.mass[rows] / self.mass[rows].sum()) for rows in sides)
        areas, below = self.xp.zeros(len(positives)), self.xp.zeros(len(down) + 1)
        for k in range(len(areas)):
            rising, order = np.argsort(positives[k]), np.argsort(negatives[k])
            ours, theirs = positives[k][rising], negatives[k][order]
            below[1:] = down[order].cumsum()
            beaten = (
                below[np.searchsorted(theirs, ours, "left")] + below[np.searchsorted(theirs, ours, "right")]
            )
            areas[k] = up[rising] @ beaten / 2
        return np.minimum(areas, 1)

    def mse(self) -> Array:
        if self.classes:
            return None
        return self._mean((_outputs(self.learner, self.layer[:, 0]) - self.xp.asarray(self.y)[:, None]) ** 2)

    def r2(self) -> Array:
        if self.classes or np.ptp(self.y) == 0:
            return None
        return 1 - self.mse() / (self.mass @ (self.y - self.mass @ self.y) ** 2)


def _mass(rows: int, weights: np.ndarray | None) -> np.ndarray:
    return np.full(rows, 1 / rows) if weights is None else weights / weights.sum()


def metric_of_scores(
    metric: str, learner: Learner, scores: np.ndarray, y: np.ndarray, classes: int, weights: np.ndarray | None
) -> float:
    """One model's metric from its scores [rows, units]; NaN where it is undefined."""
    if not len(y):
        return np.nan
    with np.errstate(all="ignore"):
        layer = scores.reshape(len(y), -1, 1)
        value = getattr(_Scored(learner, layer, y, classes, _mass(len(y), weights), np), metric)()
    return np.nan if value is None else float(value[0])


def evaluate(
    learners: Sequence[Learner],
    weights: np.ndarray,
    bias: np.ndarray,
    examples: Examples,
    metrics: Sequence[str],
    backend: Backend = CPU,
    dtype: str = "float64",
) -> dict[str, np.ndarray]:
    """Each metric for each model; NaN where it is undefined or the model has diverged.

    Beside the ranking metrics there are `loss`, the learner's own mean loss, and `objective`, which
    adds its penalties. `dtype` is the type of the scores; sums are in float64.
    """
    values = {name: np.full(len(learners), np.nan) for name in metrics}
    if examples.rows == 0:
        return values
    kinds: dict[tuple[Any, ...], list[int]] = {}
    for k, learner in enumerate(learners):
        if np.isfinite(bias[k, 0]):
            kinds.setdefault((learner.name, learner.loss, learner.activation, learner.cut), []).append(k)
    with np.errstate(all="ignore"):
        for members in kinds.values():
            group = _Group([learners[k] for k in members], members, weights, bias, examples, backend, dtype)
            for name, found in group.values(metrics):
                values[name][members] = found
    return values


class _Group:
    """Models whose scores mean the same."""

    def __init__(
        self,
        learners: list[Learner],
        members: list[int],
        weights: np.ndarray,
        bias: np.ndarray,
        examples: Examples,
        backend: Backend,
        dtype: str,
    ) -> None:
        self._learners, self._examples, self._members, self._weights = learners, examples, members, weights
        self._layout = layout = Layout.of(
            backend, np.dtype(dtype).type, len(members), weights.shape[1], least=2
        )
        self._models = layout.zeros(examples.inputs + 1)
        view, step = (
            layout.view(self._models),
            TRANSPOSED_INPUTS if backend.kind == "cpu" else examples.inputs,
        )
        for start in range(0, examples.inputs, max(step, 1)):
            piece = weights[members, :, start : start + step].T
            view[start : start + len(piece)] = backend.xp.asarray(piece)
        view[-1] = backend.xp.asarray(bias[members].T)
        # Two units under softmax were merged into their difference, whose loss is the logistic one.
        self._is_merged = learners[0].loss == "softmax" and examples.classes == 2

    def values(self, metrics: Sequence[str]) -> Iterator[tuple[str, np.ndarray]]:
        """One compiled pass gives the usual metrics, and the others are computed from all the scores."""
        learner, classes = self._learners[0], self._examples.classes
        usual: dict[str, Callable[[], np.ndarray]] = {"loss": self._loss, "objective": self._objective}
        usual |= {"error": lambda: self._measures.error} if classes else {"mse": self._loss}
        if learner.loss == "softmax" or (learner.loss == "logistic" and classes == 2):
            usual["log_loss"] = self._loss
        yield from ((name, usual[name]()) for name in metrics if name in usual)
        is_void = {"log_loss": not has_probabilities(learner)}
        if others := [name for name in metrics if name not in usual and not is_void.get(name)]:
            parts = [[getattr(scored, name)() for name in others] for scored in self._scored()]
            for name, pieces in zip(others, zip(*parts, strict=True), strict=True):
                if pieces[0] is not None:
                    yield name, self._layout.backend.to_host(np.concatenate(pieces))

    @cached_property
    def _measures(self) -> Any:
        learner = BatchGd(loss="logistic") if self._is_merged else self._learners[0]
        settings = self._layout.per_model(settings_of(self._learners))
        return measure(learner, self._layout, settings, self._models, self._examples)

    def _loss(self) -> np.ndarray:
        return self._measures.loss

    def _objective(self) -> np.ndarray:
        halving = 4 if self._is_merged else 2
        penalties = [
            learner.l2 / halving * np.square(self._weights[k]).sum()
            + learner.l1 * np.abs(self._weights[k]).sum()
            for k, learner in zip(self._members, self._learners, strict=True)
        ]
        return self._loss() + penalties

    def _scored(self) -> Iterator[_Scored]:
        """All the scores, for as many models at a time as memory allows."""
        examples, whole = self._examples, self._layout
        xp, mass = whole.backend.xp, _mass(examples.rows, examples.weights)
        step = max(1, _SCORES_HELD[whole.backend.kind] // (examples.rows * whole.units))
        for start in range(0, whole.models, step):
            which = np.arange(start, min(start + step, whole.models))
            layout, models = whole.narrowed(len(which)), whole.select(self._models, which)
            layer = xp.zeros((examples.rows, layout.units, layout.models))
            for rows, block in score_blocks(layout, models, examples):
                layer[rows] = layout.view(block) + layout.view(models)[-1]
            yield _Scored(self._learners[0], layer, examples.y, examples.classes, mass, xp)
