"""95% intervals for a metric, over the sampling of the rows that it was measured on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from kernels.binomial import clopper_pearson
from kernels.learners import Learner
from kernels.metrics import metric_of_scores, predictions
from pipeline.data import Dataset

_BLOCKS = 40
_TAIL = 0.025
_UNBOUNDED = ("mse", "log_loss", "r2")  # the other metrics lie between 0 and 1


@dataclass(frozen=True)
class Scored:
    """One model's scores on some of a data set's rows."""

    learner: Learner
    rows: np.ndarray
    scores: np.ndarray
    y: np.ndarray
    classes: int
    weights: np.ndarray | None

    def metric(self, name: str, kept: np.ndarray | slice = slice(None)) -> float:
        weights = None if self.weights is None else self.weights[kept]
        return metric_of_scores(name, self.learner, self.scores[kept], self.y[kept], self.classes, weights)

    def without_each(self, name: str, blocks: np.ndarray, count: int) -> np.ndarray:
        """The metric with each of `count` blocks of rows left out; NaN where that leaves none."""
        if name not in ("error", "mse"):
            return np.array([self.metric(name, blocks != block) for block in range(count)])
        # These are means over the rows, so one pass serves all the blocks.
        predicted = predictions(self.learner, self.scores, self.classes)
        weights, others = np.ones(len(self.y)) if self.weights is None else self.weights, 1 - np.eye(count)
        with np.errstate(all="ignore"):
            losses = predicted != self.y if self.classes else (predicted - self.y) ** 2
            sums = np.bincount(blocks, weights / weights.sum() * losses, count)
            return others @ sums / (others @ np.bincount(blocks, weights / weights.sum(), count))


def blocks_of(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    """A random block for each of `rows`, indexed by row. Rows of one group share a block."""
    groups = np.arange(dataset.rows) if dataset.groups is None else dataset.groups
    distinct, group_of = np.unique(groups[rows], return_inverse=True)
    blocks = np.zeros(dataset.rows, np.intp)
    blocks[rows] = (np.random.default_rng(0).permutation(len(distinct)) % _BLOCKS)[group_of]
    return blocks


def leave_one_out(metric: str, parts: Sequence[Scored], blocks: np.ndarray) -> np.ndarray:
    """The metric, averaged over `parts`, with each block left out in turn: the grouped jackknife."""
    count = blocks.max() + 1
    return np.mean([part.without_each(metric, blocks[part.rows], count) for part in parts], axis=0)


def around(estimate: float, left_out: np.ndarray) -> tuple[float, float]:
    """Student's interval with the jackknife's standard error; NaN if there are too few blocks."""
    if len(left_out) < 3:
        return np.nan, np.nan
    spread = math.hypot(*left_out - left_out.mean())  # squares could overflow
    error = spread * math.sqrt(1 - 1 / len(left_out))
    reach = float(special.stdtrit(len(left_out) - 1, 1 - _TAIL) * error)
    return estimate - reach, estimate + reach


def gap_interval(metric: str, gap: float, left_out: np.ndarray, rows: int) -> tuple[float, float]:
    """For a difference between two models, from its leave-one-out values."""
    low, high = around(gap, left_out)
    if metric in _UNBOUNDED or np.isnan(low):
        return low, high
    if high - low < 1e-12:  # models that never disagreed may still do so, up to the rule of three
        low, high = gap - 3 / rows, gap + 3 / rows
    return max(low, -1), min(high, 1)


def _proportion(hits: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The share of hits, and the ends of Clopper and Pearson's interval on Kish's effective count."""
    yes, no = np.array([weights[hits].sum(), weights[~hits].sum()]) * weights.sum() / (weights @ weights)
    return np.array([yes / (yes + no), *clopper_pearson(yes, no, _TAIL)])


def _from_counts(metric: str, test: Scored) -> tuple[float, float] | None:
    """An interval for independent rows, where the metric is built from proportions."""
    weights = np.ones(len(test.y)) if test.weights is None else test.weights
    predicted, counts = predictions(test.learner, test.scores, test.classes), weights > 0
    right = predicted == test.y
    if metric == "error":
        return tuple(_proportion(~right, weights)[1:])
    if metric == "balanced_accuracy":  # each class's reach is added in squares (Zou and Donner's MOVER)
        classes = [test.y == each for each in np.unique(test.y[counts])]
        recall, low, high = np.transpose([_proportion(right[own], weights[own]) for own in classes])
        below, above = (np.linalg.norm(end - recall) / len(recall) for end in (low, high))
        return recall.mean() - below, recall.mean() + above
    positive = ((predicted == 1) | (test.y == 1)) & counts
    if metric == "f1" and test.classes == 2 and positive.any():  # F1 is 2J/(1 + J), for this proportion J
        return tuple(2 * end / (1 + end) for end in _proportion(right[positive], weights[positive])[1:])
    return None


def _from_jackknife(metric: str, test: Scored, dataset: Dataset) -> tuple[float, float] | None:
    """On a logit or log scale, where a metric's errors are nearly symmetric and it has no bound to cross."""
    estimate = test.metric(metric)
    reach = around(0, leave_one_out(metric, [test], blocks_of(dataset, test.rows)))[1]
    if not reach > 1e-12 * abs(estimate):  # a perfect score shows no spread, which is not certainty
        return None
    both_ways = np.array([-reach, reach])
    if metric not in _UNBOUNDED:
        return tuple(special.expit(special.logit(estimate) + both_ways / (estimate * (1 - estimate))))
    if metric == "r2":
        return tuple(1 - (1 - estimate) * np.exp(-both_ways / (1 - estimate)))
    return tuple(estimate * np.exp(both_ways / estimate))


def test_interval(metric: str, test: Scored, dataset: Dataset) -> tuple[float, float] | None:
    """From counts where it can be, else by the jackknife. Weighted or grouped rows get both, joined."""
    found = [_from_counts(metric, test)]
    if not found[0] or test.weights is not None or dataset.groups is not None:
        found.append(_from_jackknife(metric, test, dataset))
    ends = [end for interval in found if interval for end in interval]
    return (float(min(ends)), float(max(ends))) if ends else None
