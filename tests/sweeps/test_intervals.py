from types import SimpleNamespace

import numpy as np
import pytest

from kernels.learners import LEARNERS
from pipeline.sweeps import intervals


def scored(random, rows):
    """One row in eight is positive, and the classes' scores lie 3 apart."""
    y = (random.random(rows) < 1 / 8).astype(float)
    scores = random.normal(size=rows) + 3 * y - 1.5
    return intervals.Scored(LEARNERS["hebb"](), np.arange(rows), scores[:, None], y, 2, None)


@pytest.mark.parametrize(
    ("metric", "rows"), [("error", 100), ("balanced_accuracy", 100), ("f1", 100), ("auc", 600)]
)
def test_a_test_scores_interval_covers_the_truth_with_a_small_class(metric, rows):
    random = np.random.default_rng(0)
    truth = scored(random, 1_000_000).metric(metric)
    dataset = SimpleNamespace(rows=rows, groups=None)
    ends = np.array([intervals.test_interval(metric, scored(random, rows), dataset) for _ in range(200)])
    assert ((ends[:, 0] <= truth) & (truth <= ends[:, 1])).mean() >= 0.92
    assert np.median(np.diff(ends)) < 0.45


def test_a_gap_between_rates_claims_no_certainty_and_stays_in_range():
    assert intervals.gap_interval("error", 0, np.zeros(30), 30) == (-0.1, 0.1)
    assert intervals.gap_interval("error", 0.2, np.array([0.5, -0.25, 0.5, 0, 0.25]), 5) == (-1, 1)
