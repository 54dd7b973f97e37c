"""A run of consecutive trials, for a few learners that share each trial's examples."""

import itertools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from kernels.backends.base import Backend
from kernels.learners import Learner
from kernels.problems import Concept, Distribution
from kernels.trials import run_trials, separable
from pipeline.complexity.record import ERRORS
from pipeline.execution.shard import Arrays, Shard
from pipeline.theory.case import has_threshold

_BY_TRIAL = (*ERRORS, "most_mistakes", "constant_error", "geometry")


@dataclass(frozen=True, kw_only=True)
class TrialShard(Shard):
    """Its result has the learners on the first axis of most arrays, and the trials on the last."""

    learners: tuple[Learner, ...]
    distribution: Distribution | None  # None for a data set's rows, which come as `data`
    concept: Concept | None
    sizes: tuple[int, ...]
    trials: range
    seed: int
    stream: int
    epsilon: float  # the smallest asked, which set the precision of a true error that has no formula
    delta: float
    dtype: str
    separability: bool
    trial_seconds: float = field(repr=False, compare=False)

    @property
    def cost(self) -> float:
        return self.trial_seconds * len(self.trials)

    @property
    def fusion_key(self) -> Hashable:
        return repr(replace(self, trials=range(0)))

    @property
    def width(self) -> int:
        return len(self.trials) * len(self.learners)

    def halves(self) -> tuple[Self, Self] | None:
        middle = len(self.trials) // 2
        first, second = self.trials[:middle], self.trials[middle:]
        return (replace(self, trials=first), replace(self, trials=second)) if first else None

    def joined(self, first: Arrays, second: Arrays) -> Arrays:
        return merged((first, second), len(self.trials))

    @classmethod
    def run(cls, shards: Sequence[Self], data: Any, backend: Backend) -> list[Arrays]:
        """Shards whose trials follow one another become one call."""
        results = []
        start = 0
        for end in range(1, len(shards) + 1):
            if end == len(shards) or shards[end].trials.start != shards[end - 1].trials.stop:
                results += shards[start]._run_together(
                    [each.trials for each in shards[start:end]], data, backend
                )
                start = end
        return results

    def _run_together(self, parts: list[range], data: Any, backend: Backend) -> list[Arrays]:
        distribution = self.distribution or data
        whole = range(parts[0].start, parts[-1].stop)
        problem = (distribution, self.concept, self.sizes, whole)
        draws: dict[str, Any] = {"seed": self.seed, "stream": self.stream}
        trials = run_trials(
            self.learners,
            *problem,
            **draws,
            epsilon=self.epsilon,
            delta=self.delta,
            dtype=self.dtype,
            backend=backend,
        )
        splits = None
        if self.separability:
            by_bias = {
                bias: separable(*problem, **draws, bias=bias)
                for bias in set(map(has_threshold, self.learners))
            }
            splits = np.array([by_bias[has_threshold(learner)] for learner in self.learners])
        ends = itertools.pairwise(itertools.accumulate(map(len, parts), initial=0))
        return [_condensed(trials, splits, slice(*pair)) for pair in ends]


def merged(results: Iterable[Arrays], trials: int) -> Arrays:
    """The results of consecutive shards as one, reading each in turn so that few are held at once."""
    whole: Arrays = {}
    start = 0
    for result in results:
        stop = start + result["error"].shape[-1]
        # A shard whose errors are all exact has no bounds, though its neighbours may.
        if "error_low" in whole:
            result = dict.fromkeys(ERRORS, result["error"]) | result
        elif "error_low" in result and start:
            whole |= {name: whole["error"].copy() for name in ERRORS[1:]}
        for name, part in result.items():
            if name in _BY_TRIAL:
                if name not in whole:
                    whole[name] = np.empty((*part.shape[:-1], trials), part.dtype)
                whole[name][..., start:stop] = part
            else:
                combine = np.maximum if name in ("level", "mistakes_max") else np.add
                whole[name] = combine(whole.get(name, 0), part)
        start = stop
    return whole


def _condensed(trials: Any, splits: np.ndarray | None, part: slice) -> Arrays:
    """Errors are kept for each trial and size; the rest is summed over one or the other."""
    mistakes = trials.mistakes[:, part]
    geometry = (trials.radius, trials.target_norm, trials.target_threshold, trials.target_margin)
    result = {
        "level": trials.bound_level,
        "mistakes_sum": mistakes.sum(axis=1),
        "mistakes_max": mistakes.max(axis=1),
        "most_mistakes": mistakes.max(axis=2),
        "consistent": trials.consistent[:, part].sum(axis=1),
        "constant_error": trials.constant_error[part],
        "geometry": np.array([values[part] for values in geometry]),
    }
    if splits is not None:
        result["separable"] = splits[:, part].sum(axis=1)
    with np.errstate(over="ignore"):
        for name in ERRORS:
            if (errors := getattr(trials, name)) is not None:
                result[name] = errors[:, part].transpose(0, 2, 1).astype(np.float32, order="C")
    return result
