"""The `pac` group."""

import itertools
import math
from dataclasses import dataclass

from kernels.errors import InputError
from kernels.options import Options, option

MAX_TRIALS = 10_000_000
MAX_SAMPLES = 1_000_000_000
MAX_SIZES = 1000
MAX_QUESTIONS = 1000

Question = tuple[float, float]  # ε and δ


@dataclass(frozen=True, kw_only=True)
class PacOptions(Options):
    """What a sample-complexity study asks."""

    epsilon: tuple[float, ...] = option((0.1,), "The error ε to reach; one value or several.", above=0)
    delta: tuple[float, ...] = option(
        (0.05,), "The failure probability δ allowed; one value or several.", above=0, below=1
    )
    confidence: float = option(0.95, "Confidence of the interval around m.", low=0.5, below=1)
    trials: int | None = option(
        None, "Trials for each setting and seed. Automatic: 100/δ.", low=1, high=MAX_TRIALS
    )
    sizes: tuple[int, ...] = option(
        (), "Sample sizes to score. Empty: a pilot finds the range.", low=1, high=MAX_SAMPLES
    )
    max_samples: int = option(
        100_000, "The search for the range goes no further than this.", low=1, high=MAX_SAMPLES
    )
    separability: bool = option(False, "Also decide whether each trial's sample is linearly separable.")

    def check(self) -> None:
        if not 1 <= len(self.epsilon) * len(self.delta) <= MAX_QUESTIONS:
            raise InputError(f"Give pac.epsilon and pac.delta values that make 1 to {MAX_QUESTIONS:,} pairs.")
        if len(self.sizes) > MAX_SIZES:
            raise InputError(f"pac.sizes has {len(self.sizes):,} values: give at most {MAX_SIZES:,}.")
        if self.trials is None and min(self.delta) * MAX_TRIALS < 100:
            raise InputError(
                f"pac.delta={min(self.delta):g} calls for more than the limit of {MAX_TRIALS:,} trials: "
                "raise it, or set pac.trials."
            )

    def check_epsilon(self, classes: int) -> None:
        """Only the error of a numeric prediction can be 1 or more."""
        if classes and (epsilon := max(self.epsilon)) >= 1:
            raise InputError(f"pac.epsilon={epsilon:g} is not allowed: an error rate must be below 1.")

    @property
    def questions(self) -> list[Question]:
        return list(dict.fromkeys(itertools.product(self.epsilon, self.delta)))

    @property
    def main_trials(self) -> int:
        return self.trials or math.ceil(100 / min(self.delta))

    @property
    def pilot_trials(self) -> int:
        return min(math.ceil(10 / min(self.delta)), self.main_trials)
