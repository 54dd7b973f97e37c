"""What a run of trials returns, and the buffer that scores models in batches."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kernels.learners.base import Learner
from kernels.online import layout
from kernels.problems.stream import Stream
from kernels.trials.scoring import errors_of
from kernels.trials.training import Snapshot

BUFFER_BYTES = {"cpu": 2**24, "cuda": 2**30}  # of unscored weights, for all learners


@dataclass
class Trials:
    """Arrays over L learners, T trials and G sizes.

    The error is against the clean target. For a number it is the excess risk, or on a data set the
    mean squared error. A diverged model's is infinite.
    """

    error: np.ndarray  # [L, T, G]
    error_low: np.ndarray | None  # [L, T, G], or None when every error is exact
    error_high: np.ndarray | None
    bound_level: np.ndarray  # [L]: the chance that one bound fails; 0 where they are certain
    method: list[str]  # [L]: how the errors were found
    mistakes: np.ndarray  # [L, T, G]: wrong predictions, over all passes
    epochs: np.ndarray  # [L, T, G]
    consistent: np.ndarray  # [L, T, G]: True where the model is known to fit its sample
    constant_error: np.ndarray  # [T]: the best constant's
    # For mistake bounds, all [T]: ‖x‖ ≤ radius and |u·x − θ| ≥ margin everywhere. A margin of 0 is none.
    radius: np.ndarray
    target_norm: np.ndarray
    target_threshold: np.ndarray
    target_margin: np.ndarray

    @classmethod
    def blank(cls, levels: list[float], methods: list[str], trials: int, sizes: int) -> Self:
        shape = (len(methods), trials, sizes)
        counts = np.zeros(shape, np.int64), np.ones(shape, np.int32), np.zeros(shape, bool)
        return cls(np.empty(shape), None, None, np.array(levels), methods, *counts, *np.zeros((5, trials)))

    def record_errors(self, place: tuple[int, slice, slice], errors: np.ndarray) -> None:
        low, self.error[place], high = errors
        if self.error_low is None and not np.array_equal(low, high):
            self.error_low, self.error_high = self.error.copy(), self.error.copy()
        if self.error_low is not None and self.error_high is not None:
            self.error_low[place], self.error_high[place] = low, high


class Recorder:
    """Takes one learner's snapshots in order of size, and writes their scores into its part of `Trials`."""

    def __init__(
        self,
        result: Trials,
        trials: slice,
        stream: Stream,
        learner: Learner,
        accuracy: tuple[float, float],
        share: float,
    ) -> None:
        self._result, self._trials, self._stream, self._learner = result, trials, stream, learner
        self._accuracy, self._bytes = accuracy, int(share * BUFFER_BYTES[stream.backend.kind])
        self._scored = self._waiting = 0

    def add(self, snapshot: Snapshot) -> None:
        xp, sizes = self._stream.backend.xp, self._result.error.shape[2]
        if self._scored == self._waiting == 0:
            count, units, dim = snapshot.weights.shape
            room = max(1, min(sizes, self._bytes // (8 * snapshot.weights.size)))
            self._weights, self._bias = xp.empty((count, room, units, dim)), xp.empty((count, room, units))
            self._tallies = xp.zeros((count, room, layout.TALLIES), np.int64)
        self._weights[:, self._waiting], self._bias[:, self._waiting] = snapshot.weights, snapshot.bias
        if snapshot.tallies is not None:
            self._tallies[:, self._waiting] = snapshot.tallies
        self._waiting += 1
        if self._waiting == self._weights.shape[1] or self._scored + self._waiting == sizes:
            self._score(snapshot.learner)

    def _score(self, index: int) -> None:
        result, count = self._result, self._waiting
        place = index, self._trials, slice(self._scored, self._scored + count)
        models = self._weights[:, :count], self._bias[:, :count]
        result.record_errors(place, errors_of(self._stream, self._learner, *models, *self._accuracy))
        tallies = self._stream.backend.to_host(self._tallies)[:, :count]
        result.mistakes[place] = tallies[..., layout.MISTAKES]
        result.epochs[place] = np.maximum(tallies[..., layout.PASSES], 1)
        result.consistent[place] = tallies[..., layout.CONSISTENT]
        self._scored, self._waiting = self._scored + count, 0
