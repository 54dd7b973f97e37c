"""Which sample sizes to score: doubling for the pilot, then a geometric grid that is fine near m."""

import math
from dataclasses import dataclass

import numpy as np

from kernels.learners import Learner
from pipeline.complexity.interval import crossing
from pipeline.complexity.options import PacOptions
from pipeline.complexity.record import Record

FINE = 8  # sizes in each doubling near an answer
COARSE = 2  # and elsewhere
NEAR = 1.6  # how far the fine part reaches on either side of the pilot's value
HEADROOM = 4  # the grid's top, in multiples of the pilot's value
CLEARLY = 1 / 3  # of δ: a failure rate can linger near δ over many doublings
AMPLE_FAILURES = 50  # δ times the trials
FIRST_TOP = 128
GROWTH = 4  # from one round of the pilot to the next


@dataclass(frozen=True)
class Reach:
    """What the pilot found, for each ε and δ. A size that it did not reach is inf."""

    low: np.ndarray  # m is likely between these two, which differ where errors are only bracketed
    high: np.ndarray
    sure: np.ndarray  # from here failures are so far below δ that the size should be certified
    top: int  # the largest size tried

    @classmethod
    def of(cls, record: Record, pac: PacOptions) -> "Reach":
        """Error quantiles move smoothly between doubling sizes, where failure rates jump."""

        def crossings(errors: np.ndarray, share_of_delta: float = 1) -> np.ndarray:
            shares = [1 - share_of_delta * delta for _, delta in pac.questions]
            quantiles = np.quantile(errors, shares, axis=1, method="inverted_cdf")
            logs = np.log(np.maximum(quantiles, np.float32(1e-30)))
            limits = [np.log(np.float32(np.clip(epsilon, 1e-31, 1e30))) for epsilon, _ in pac.questions]
            return np.array([crossing(record.sizes, *pair) for pair in zip(logs, limits, strict=True)])

        low, high = record.error_range
        return cls(
            crossings(low), crossings(high), crossings(high, CLEARLY / scarcity(pac)), int(record.sizes[-1])
        )

    @classmethod
    def around(cls, guesses: list[float]) -> "Reach":
        sizes = np.array(guesses)
        return cls(sizes, sizes, sizes, top=0)

    def is_settled(self, max_samples: int) -> bool:
        """The last two sizes pass and the last one clearly, or there is no room to look further."""
        return self.top >= max_samples or max(2 * self.high.max(), self.sure.max()) <= self.top


def scarcity(pac: PacOptions) -> float:
    """From 1 up. With few trials, a size is certified only where failures are much rarer than δ."""
    return max(1, AMPLE_FAILURES / (min(pac.delta) * pac.main_trials))


def may_interpolate(learner: Learner) -> bool:
    """Whether it can fit its sample exactly, and so do worst with about as many examples as inputs."""
    return learner.update == "closed_form" or learner.epochs > 1


def peak_sizes(learner: Learner, inputs: int) -> set[int]:
    """The peak can be so narrow that geometric sizes step over it."""
    return {inputs, inputs + 1} if may_interpolate(learner) else set()


def pilot_sizes(learner: Learner, inputs: int, max_samples: int, last_top: int = 0) -> tuple[int, ...]:
    """The first round goes past twice the number of inputs, and each later one further."""
    top = min(max(FIRST_TOP, 2 ** (2 * inputs + 2).bit_length(), GROWTH * last_top), max_samples)
    return _up_to(top, {2**power for power in range(top.bit_length())} | peak_sizes(learner, inputs))


def main_sizes(reach: Reach, learner: Learner, inputs: int, pac: PacOptions) -> tuple[int, ...]:
    """Sizes lie on one lattice, so that the grids of similar settings merge into a small one."""
    past_peak = 2 * inputs + 3 if may_interpolate(learner) else 0
    wanted = max(HEADROOM * reach.high.max(), 2 * math.sqrt(scarcity(pac)) * reach.sure.max(), past_peak, 16)
    last_step = math.ceil(FINE * math.log2(min(wanted, pac.max_samples)))
    steps = np.arange(last_step + 1)
    lattice = 2 ** (steps / FINE)
    near = (lattice >= reach.low[:, None] / NEAR) & (
        lattice <= np.maximum(reach.high * NEAR, reach.sure)[:, None]
    )
    near &= np.isfinite(reach.high)[:, None]
    chosen = np.rint(lattice[near.any(axis=0) | (steps % (FINE // COARSE) == 0)]).astype(int)
    top = min(round(lattice[-1]), pac.max_samples)
    return _up_to(top, set(chosen.tolist()) | peak_sizes(learner, inputs))


def thinned(sizes: tuple[int, ...], most: int, peak: set[int]) -> tuple[int, ...]:
    """At most `most` of the sizes, evenly chosen, with both ends and the peak among them."""
    if len(sizes) <= most:
        return sizes
    places = np.linspace(0, len(sizes) - 1, most - len(peak)).round().astype(int)
    return _up_to(sizes[-1], {sizes[place] for place in places} | peak)


def _up_to(top: int, sizes: set[int]) -> tuple[int, ...]:
    return (*sorted(size for size in sizes if size < top), top)
