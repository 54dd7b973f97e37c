"""All that is kept of one setting's trials. Every table is computed from these alone."""

import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kernels.learners import Task
from pipeline.complexity.interval import Failures
from pipeline.runs.folder import RunFolder

PILOT, SHARED, FRESH = "pilot", "shared", "fresh"
STREAMS = {SHARED: 0, PILOT: 1, FRESH: 2}
ERRORS = ("error", "error_low", "error_high")


@dataclass(frozen=True, kw_only=True)
class Record:
    """Errors are float32 arrays of sizes × trials, and +inf where a trial diverged."""

    sizes: np.ndarray
    error: np.ndarray
    error_low: np.ndarray | None = None  # both None when the error is exact
    error_high: np.ndarray | None = None
    level: float  # the chance that one of these bounds is wrong
    mistakes_mean: np.ndarray  # for each size; NaN where unknown
    mistakes_max: np.ndarray
    consistent_rate: np.ndarray
    separable_rate: np.ndarray
    constant_error: float  # of the best constant prediction, averaged over the targets
    mistake_bound: float  # the largest of the trials' own; NaN if none applies
    mistake_terms: str  # what that bound assumes, or which assumption fails
    exceeded: int  # trials with more mistakes than their own bound
    inputs: int
    classes: int
    squared_norm: float
    obstacle: str  # why the learner cannot represent the target, or empty

    @property
    def trials(self) -> int:
        return self.error.shape[1]

    @property
    def task(self) -> Task:
        return Task(self.inputs, self.classes, self.squared_norm, is_pac=True)

    @property
    def scoring(self) -> str:
        return "exact" if self.error_low is None else "test_set" if self.level else "bracket"

    @property
    def error_range(self) -> tuple[np.ndarray, np.ndarray]:
        if self.error_low is None or self.error_high is None:
            return self.error, self.error
        return self.error_low, self.error_high

    def failures(self, epsilon: float) -> Failures:
        low, high = self.error_range
        observed, unproved, proved = (
            np.array([np.count_nonzero(fails(row, epsilon)) for row in errors])  # a row at a time, for memory
            for errors in (self.error, high, low)
        )
        return Failures(self.sizes, self.trials, observed, unproved, proved, self.level)

    def save(self, folder: RunFolder, setting: int, stream: str) -> None:
        """All but the errors go in one JSON text, since each array in a file takes time to open."""
        values = {name: value for name, value in vars(self).items() if value is not None}
        errors = {name: values.pop(name) for name in ERRORS if name in values}
        facts = json.dumps(values, default=lambda array: array.tolist())
        folder.write_arrays(record_name(setting, stream), errors | {"facts": np.array(facts.encode())})

    @classmethod
    def load(cls, folder: RunFolder, setting: int, stream: str) -> Self:
        values: dict[str, Any] = folder.arrays(record_name(setting, stream))
        for name, fact in json.loads(values.pop("facts").item()).items():
            values[name] = np.array(fact) if isinstance(fact, list) else fact
        return cls(**values)


def record_name(setting: int, stream: str) -> str:
    return f"trials/{setting}-{stream}"


def fails(errors: np.ndarray, epsilon: float) -> np.ndarray:
    """ε is rounded as the errors were, so that an error of exactly ε passes. NaN fails."""
    return ~(errors <= np.float32(min(epsilon, 1e38)))
