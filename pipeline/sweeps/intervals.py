"""95% intervals for a metric, over the sampling of the rows that it was measured on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from kernels.learners import Learner
from kernels.metrics import metric_of_scores
from pipeline.data import Dataset

_BLOCKS = 40
_TAIL = 0.025
_RANGES = {"mse": (0, np.inf), "log_loss": (0, np.inf), "r2": (-np.inf, 1)}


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


def blocks_of(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    """A random block for each of `rows`, indexed by row. Rows of one group share a block."""
    groups = np.arange(dataset.rows) if dataset.groups is None else dataset.groups
    distinct, group_of = np.unique(groups[rows], return_inverse=True)
    blocks = np.zeros(dataset.rows, np.intp)
    blocks[rows] = (np.random.default_rng(0).permutation(len(distinct)) % _BLOCKS)[group_of]
    return blocks


def leave_one_out(metric: str, parts: Sequence[Scored], blocks: np.ndarray) -> np.ndarray:
    """The metric, averaged over `parts`, with each block left out in turn: the grouped jackknife."""
    values = np.empty((len(parts), blocks.max() + 1))
    for row, part in zip(values, parts, strict=True):
        own = blocks[part.rows]
        row[:] = [
            part.metric(metric, own != block) if (own != block).any() else np.nan for block in range(len(row))
        ]
    return values.mean(axis=0)


def around(estimate: float, left_out: np.ndarray) -> tuple[float, float]:
    """Student's interval with the jackknife's standard error; NaN if there are too few blocks."""
    if len(left_out) < 3:
        return np.nan, np.nan
    error = np.sqrt((len(left_out) - 1) * left_out.var())
    reach = float(special.stdtrit(len(left_out) - 1, 1 - _TAIL) * error)
    return estimate - reach, estimate + reach


def test_interval(metric: str, test: Scored, dataset: Dataset) -> tuple[float, float] | None:
    """Clopper and Pearson's exact interval for a plain error rate, and the jackknife's otherwise."""
    estimate = test.metric(metric)
    if metric == "error" and test.weights is None and dataset.groups is None:
        wrong = round(estimate * len(test.y))
        right = len(test.y) - wrong
        low = special.betaincinv(wrong, right + 1, _TAIL) if wrong else 0.0
        return float(low), float(special.betaincinv(wrong + 1, right, 1 - _TAIL) if right else 1.0)
    low, high = around(estimate, leave_one_out(metric, [test], blocks_of(dataset, test.rows)))
    if not high - low > 1e-12 * abs(estimate):  # a perfect score shows no spread, which is not certainty
        return None
    least, most = _RANGES.get(metric, (0, 1))
    return float(max(low, least)), float(min(high, most))
