"""The whole estimator, against the one learner whose m(ε, δ) is known exactly."""

from types import SimpleNamespace

import numpy as np
from scipy import stats

from kernels.learners import LEARNERS
from pipeline.complexity.grid import Reach, main_sizes
from pipeline.complexity.options import PacOptions
from pipeline.complexity.record import Record
from tests.complexity.studies import LEAST_SQUARES, only_row, run

KNOWN = f"{LEAST_SQUARES} data.dim=10 concept.noise=1"
EXACT_M = 198


def test_default_interval_is_tight_and_holds_the_exact_m(tmp_path):
    folder = run(tmp_path, KNOWN)
    row = only_row(folder.table("results"))
    assert (row.status, row.trials, row.scoring) == ("certified", 2000, "exact")
    assert row.m_low < EXACT_M <= row.m_high <= 1.5 * row.m_low
    assert 3 * row.m <= row.m_top <= 6 * row.m
    assert only_row(folder.table("bounds")).value == EXACT_M
    assert f"needs {row.m} examples" in folder.summary["answer"]


def test_intervals_cover_the_exact_m_over_many_seeds(tmp_path):
    """At 80% confidence, so that a careless interval would miss often."""
    words = f"{KNOWN} pac.trials=300 pac.confidence=0.8"
    rows = [
        only_row(run(tmp_path / str(seed), f"{words} seed={seed}").table("results")) for seed in range(40)
    ]
    assert sum(row.m_low >= EXACT_M for row in rows) <= 4
    assert sum(row.m_high < EXACT_M for row in rows) <= 4
    assert len({row.m_high for row in rows}) > 1
    assert 180 <= np.median([row.m for row in rows]) <= 220


def test_excess_risk_follows_the_f_law(tmp_path):
    folder = run(tmp_path, f"{KNOWN} pac.sizes=10,15,60 data.condition=100")
    record = Record.load(folder, 0, "shared")
    for m, risks in zip(record.sizes, record.error, strict=True):
        assert stats.kstest(risks * (m - 9) / 10, stats.f(10, m - 9).cdf).pvalue > 1e-3


def test_double_descent_does_not_fool_the_pilot(tmp_path):
    """Every doubling size passes. Only a few sizes around d = 150, past the pilot's usual start, fail."""
    folder = run(
        tmp_path,
        f"{LEAST_SQUARES} data.dim=150 concept.noise=0.05 pac.epsilon=1.5 pac.delta=0.1 pac.trials=100",
    )
    row, rates = only_row(folder.table("results")), folder.table("failure_rates").set_index("m")["rate"]
    assert rates[[1, 16, 128, 256]].max() == 0
    assert row.status == "certified"
    assert 150 <= row.m_low < row.m <= 180
    assert row.m_top > 300


def test_sizes_that_stop_short_of_the_peak_say_so(tmp_path):
    folder = run(
        tmp_path, f"{LEAST_SQUARES} data.dim=40 concept.noise=0.1 pac.epsilon=1.5 pac.max_samples=16"
    )
    assert "do not go past m = d" in only_row(folder.table("results")).note


def test_a_failure_rate_that_lingers_near_delta_widens_the_grid():
    """9% fail from 8 examples until 1,024: the pilot's m is small, but no size near it can be certified."""
    pac, sizes = PacOptions(delta=(0.1,)), 2 ** np.arange(13)
    failing = np.select([sizes < 8, sizes <= 1024], [100, 9], 0)
    errors = np.where(np.arange(100) < failing[:, None], 0.3, 0.01).astype(np.float32)

    def reach(count):
        return Reach.of(SimpleNamespace(sizes=sizes[:count], error_range=(errors[:count],) * 2), pac)

    assert reach(8).high < 8 and not reach(8).is_settled(pac.max_samples)
    assert reach(13).is_settled(pac.max_samples)
    assert main_sizes(reach(13), LEARNERS["hebb"](), 5, pac)[-1] > 2048
