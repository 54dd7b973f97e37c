from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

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


def test_weighted_rows_count_as_the_rows_that_carry_the_weight():
    test = scored(np.random.default_rng(1), 400)
    weighted = replace(test, weights=(test.rows < 100) * 4.0)
    wrong = (test.scores[:100, 0] >= 0) != test.y[:100]
    exact = stats.binomtest(wrong.sum(), 100).proportion_ci()
    one_group = SimpleNamespace(rows=400, groups=np.zeros(400))
    assert intervals.test_interval("error", weighted, one_group) == pytest.approx((exact.low, exact.high))


@pytest.mark.parametrize(("metric", "classes"), [("error", 2), ("mse", 0)])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_mean_is_jackknifed_as_if_each_block_were_dropped(metric, classes, is_weighted):
    random = np.random.default_rng(2)
    weights = random.random(90) if is_weighted else None
    test = replace(scored(random, 90), classes=classes, weights=weights)
    blocks = random.integers(7, size=90)
    expected = [test.metric(metric, blocks != block) for block in range(8)]
    assert test.without_each(metric, blocks, 8) == pytest.approx(expected)
    assert np.isnan(test.without_each(metric, np.zeros(90, int), 1)).all()
