import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from kernels.errors import InputError
from pipeline.complexity.interval import (
    Failures,
    crossing,
    interval,
    least_trials,
    rate_crossing,
    require_enough,
)
from pipeline.theory.formulas import least_squares_failure
from pipeline.theory.sample_bounds import least_squares_m


def exact(counts, trials, sizes=None):
    counts = np.array(counts)
    sizes = 10 * np.arange(1, len(counts) + 1) if sizes is None else sizes
    return Failures(sizes, trials, counts, counts, counts)


@pytest.mark.parametrize(("delta", "least"), [(0.1, 36), (0.05, 72), (0.01, 368)])
def test_the_fewest_trials_that_can_certify(delta, least):
    assert least_trials(delta, 0.95) == least
    assert interval(exact([0], least), delta, 0.95).high == 10
    assert interval(exact([0], least - 1), delta, 0.95).high is None
    require_enough(least, delta, 0.95)
    with pytest.raises(InputError, match=f"pac.trials={least}"):
        require_enough(least - 1, delta, 0.95)


@given(
    st.lists(st.integers(0, 120), min_size=1, max_size=12), st.sampled_from([0.0, 0.005]), st.integers(0, 9)
)
def test_interval_is_the_textbook_procedure(counts, level, doubt):
    counts, trials, delta = np.array(counts), 1000, 0.05
    sizes = 10 * np.arange(1, len(counts) + 1)
    unproved, proved = counts + doubt, np.maximum(counts - doubt, 0)
    high = m = None
    for size, count in zip(sizes[::-1], unproved[::-1], strict=True):
        if stats.binom.cdf(count, trials, delta * (1 - level)) > 0.025:
            break
        high = size
    for size, count in zip(sizes[::-1], counts[::-1], strict=True):
        if count > delta * trials or high is None:
            break
        m = size
    tails = stats.binom.sf(proved - 1, trials, delta + level * (1 - delta))
    low = max([0, *sizes[tails <= 0.025 / len(sizes)]])

    found = interval(Failures(sizes, trials, counts, unproved, proved, level), delta, 0.95)
    assert (found.m, found.low, found.high) == (m, low, high)
    assert high is None or low < m <= high


def test_sizes_that_pass_before_a_peak_do_not_count():
    found = interval(exact([0, 0, 900, 45, 0, 0], 1000), 0.05, 0.95)
    assert (found.low, found.m, found.high) == (30, 40, 50)


@pytest.mark.parametrize("test_rows", [None, 300])
def test_coverage_at_the_hardest_rates(test_rows):
    """The failure rate hugs δ, and errors lie so near ε that a plain test set would misjudge many."""
    rng, trials, delta, epsilon = np.random.default_rng(0), 500, 0.1, 0.1
    rates = np.array([0.5, 0.102, 0.102, 0.102, 0.098, 0.098, 0.098, 0.01, 0.0])
    sizes, level, misses = 10 * np.arange(1, 10), delta / 10, np.zeros(2)
    for _ in range(400):
        errors = np.where(rng.random((9, trials)) < rates[:, None], 0.101, 0.02)
        counts = [(errors > epsilon).sum(axis=1)] * 3
        if test_rows:
            wrong = rng.binomial(test_rows, errors)
            surely_good, surely_bad = stats.binom.ppf([level, 1 - level], test_rows, epsilon)
            counts = [(wrong > cut).sum(axis=1) for cut in (epsilon * test_rows, surely_good - 1, surely_bad)]
        found = interval(Failures(sizes, trials, *counts, level if test_rows else 0), delta, 0.9)
        misses += [found.low >= 50, found.high < 50]
    assert (misses <= 0.05 * 400).all()


def test_band_is_clopper_pearson():
    low, high = exact([0, 7, 200], 200).band(0.9)
    for index, count in enumerate([0, 7, 200]):
        expected = stats.binomtest(count, 200).proportion_ci(0.9)
        assert (low[index], high[index]) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("epsilon", [0.08, 0.09, 0.1, 0.11])
def test_interpolation_errs_far_less_than_sampling_does(epsilon):
    """On least squares' exact law at d = 160, where 2,000 trials find m to 0.5%."""
    sizes = 160 * 2 ** (np.arange(40) / 8)
    found = rate_crossing(sizes, least_squares_failure(sizes, 160, 1, epsilon), 0.05, 2000)
    assert found == pytest.approx(least_squares_m(160, 1, epsilon, 0.05), rel=0.001)


def test_crossing_interpolates_the_last_descent():
    sizes = np.array([1, 4, 16, 64])
    rates = np.array([[0, 1, 0, 0], [0, 0, 0, 0], [0, 0, 0, 1], [1, np.inf, 0.5, 0]])
    assert crossing(sizes, rates, 0.5).tolist() == pytest.approx([8, 1, np.inf, 16])
