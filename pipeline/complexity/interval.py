"""From failures counted at each sample size to an interval for m(ε, δ).

m* is the smallest size on the grid from which P[error > ε] ≤ δ at every larger size on it. Nothing
here assumes that this probability falls as the sample grows.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from kernels.binomial import clopper_pearson
from kernels.errors import InputError


@dataclass(frozen=True)
class Failures:
    """How many trials have an error above ε, at each size.

    Where the error is only bracketed, a trial is `unproved` if its upper bound is above ε and `proved`
    bad if its lower bound is. Each bound is wrong with probability at most `level`.
    """

    sizes: np.ndarray
    trials: int
    observed: np.ndarray
    unproved: np.ndarray
    proved: np.ndarray
    level: float = 0.0

    def band(self, confidence: float) -> tuple[np.ndarray, np.ndarray]:
        """Clopper–Pearson limits for the failure probability at each size, one size at a time."""
        tail = (1 - confidence) / 2
        low = clopper_pearson(self.proved, self.trials - self.proved, tail)[0]
        high = clopper_pearson(self.unproved, self.trials - self.unproved, tail)[1]
        return np.maximum(low - self.level, 0) / (1 - self.level), np.minimum(high / (1 - self.level), 1)


@dataclass(frozen=True)
class Interval:
    """low < m* ≤ high. `m` and `high` are None when the largest size is not certified."""

    m: int | None
    low: int
    high: int | None


def interval(failures: Failures, delta: float, confidence: float) -> Interval:
    """Half of the allowed risk goes to each end."""
    sizes, trials, level = failures.sizes, failures.trials, failures.level
    risk = (1 - confidence) / 2
    # Tests in a fixed order, from the top down, need no correction for their number.
    passes = special.bdtr(failures.unproved, trials, delta * (1 - level)) <= risk
    fails = special.bdtrc(failures.proved - 1, trials, delta + level * (1 - delta)) <= risk / len(sizes)
    low = int(sizes[fails].max(initial=0))
    if not passes[-1]:
        return Interval(None, low, None)
    m = sizes[_start_of_last_run(failures.observed <= delta * trials)]
    return Interval(int(m), low, int(sizes[_start_of_last_run(passes)]))


def crossing(sizes: np.ndarray, values: np.ndarray, limit: float) -> np.ndarray:
    """Where `values` [..., G] falls to `limit` for good, interpolated in log m; inf if it never does."""
    start = _start_of_last_run(values <= limit)
    before, after = np.maximum(start - 1, 0), np.minimum(start, len(sizes) - 1)
    above, below = (np.take_along_axis(values, at[..., None], -1)[..., 0] for at in (before, after))
    with np.errstate(divide="ignore", invalid="ignore"):
        share = np.nan_to_num((above - limit) / (above - below), nan=1.0).clip(0, 1)
    return np.where(start == len(sizes), np.inf, sizes[before] * (sizes[after] / sizes[before]) ** share)


def rate_crossing(sizes: np.ndarray, rates: np.ndarray, delta: float, trials: int) -> np.ndarray:
    """Where failure rates fall to δ. They fall like a normal tail, which a straight line would overshoot."""
    floor = min(1 / (4 * trials), delta / 2, (1 - delta) / 2)
    return crossing(sizes, special.ndtri(rates.clip(floor, 1 - floor)), special.ndtri(delta))


def least_trials(delta: float, confidence: float, level: float = 0.0) -> int:
    """With fewer trials than this, even a size at which none fails cannot be certified."""
    return math.ceil(math.log((1 - confidence) / 2) / math.log1p(-delta * (1 - level)))


def require_enough(trials: int, delta: float, confidence: float, level: float = 0.0) -> None:
    least = least_trials(delta, confidence, level)
    if trials < least:
        raise InputError(
            f"{trials:,} trials can never certify pac.delta={delta} at pac.confidence={confidence}: "
            f"that needs a run with pac.trials={least} or more, or else a larger pac.delta."
        )


def _start_of_last_run(good: np.ndarray) -> np.ndarray:
    """The first index from which `good` holds to the end of its last axis."""
    return good.shape[-1] - np.logical_and.accumulate(good[..., ::-1], axis=-1).sum(axis=-1)
