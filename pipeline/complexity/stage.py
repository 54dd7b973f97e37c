"""One stage of a study: jobs become shards, and the shards' results one record a job."""

import collections
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kernels.lanes import TILE
from kernels.trials import estimate_seconds
from pipeline.complexity.grid import may_interpolate
from pipeline.complexity.options import PacOptions
from pipeline.complexity.record import ERRORS, PILOT, STREAMS, Record
from pipeline.complexity.shards import TrialShard, merged
from pipeline.complexity.sources import Source
from pipeline.execution.shard import Arrays, Failure, Runner
from pipeline.settings.study import Setting
from pipeline.theory.case import Case
from pipeline.theory.mistake_bounds import Geometry, mistake_bound

GROUP_LEARNERS = 16
GROUP_SCORES = 20_000_000  # errors held at once, unless one setting alone has more
SHARD_SCORES = 1_000_000
SHARD_SECONDS = (0.1, 1.5)
SHARDS = (64, 200_000)  # in a stage: the number aimed at, and the most


@dataclass(frozen=True)
class Job:
    """A setting, with its learner resolved, and the sizes at which to score it."""

    setting: Setting
    source: Source
    sizes: tuple[int, ...]


@dataclass(frozen=True)
class Group:
    """Jobs that run on the same examples, which are then drawn once."""

    jobs: list[Job]
    sizes: tuple[int, ...]
    trial_seconds: float


class Stage:
    """`trials` trials of every job for each seed, on one stream."""

    def __init__(
        self, jobs: Sequence[Job], stream: str, trials: int, seeds: Sequence[int], pac: PacOptions
    ) -> None:
        self._stream, self._trials, self._seeds, self._pac = stream, trials, seeds, pac
        self._all_trials = trials * len(seeds)
        self._groups = [self._group(members) for members in self._similar(jobs)]
        self.seconds = self._all_trials * sum(group.trial_seconds for group in self._groups)

    def run(self, name: str, runner: Runner) -> Iterator[tuple[Job, Record]]:
        """A job that has a failed shard is left out."""
        plan = [self._shards(group) for group in self._groups]
        results = iter(runner.run(name, list(itertools.chain(*plan))))
        for group, shards in zip(self._groups, plan, strict=True):
            if whole := self._gathered(itertools.islice(results, len(shards))):
                for position, job in enumerate(group.jobs):
                    yield job, self._record(job, position, group, whole)
            del whole  # before the next group's is built

    def _similar(self, jobs: Sequence[Job]) -> Iterator[list[Job]]:
        alike = collections.defaultdict(list)
        for job in jobs:
            learner, reach = job.setting.learner, round(2 * math.log2(job.sizes[-1]))
            alike[job.source, job.setting.dtype, learner.name, may_interpolate(learner), reach].append(job)
        for members in alike.values():
            scores = self._all_trials * len(_all_sizes(members))
            width = min(max(GROUP_SCORES // scores, 1), GROUP_LEARNERS)
            yield from (members[start : start + width] for start in range(0, len(members), width))

    def _group(self, jobs: list[Job]) -> Group:
        source, sizes = jobs[0].source, _all_sizes(jobs)
        learners = [job.setting.learner for job in jobs]
        seconds = estimate_seconds(
            learners, source.distribution, source.concept, sizes, self._trials, min(self._pac.epsilon)
        )
        return Group(jobs, sizes, seconds / self._trials)

    def _shards(self, group: Group) -> list[TrialShard]:
        """Their bounds follow from the work alone, never from the workers."""
        seconds = max(np.clip(self.seconds / SHARDS[0], *SHARD_SECONDS), self.seconds / SHARDS[1])
        most = min(seconds / group.trial_seconds, SHARD_SCORES / (len(group.jobs) * len(group.sizes)))
        width = math.ceil(self._trials / math.ceil(self._trials / max(most, 1)))
        if width > TILE // 4:  # a CPU runs this many trials side by side, for the price of one
            width = TILE * math.ceil(width / TILE)
        source, settings = group.jobs[0].source, [job.setting for job in group.jobs]
        return [
            TrialShard(
                settings=tuple(setting.index for setting in settings),
                data=source.key,
                learners=tuple(setting.learner for setting in settings),
                distribution=None if source.key else source.distribution,
                concept=source.concept,
                sizes=group.sizes,
                trials=range(start, min(start + width, self._trials)),
                seed=seed,
                stream=STREAMS[self._stream],
                epsilon=min(self._pac.epsilon),
                delta=min(self._pac.delta),
                dtype=settings[0].dtype,
                separability=self._pac.separability and self._stream != PILOT,
                trial_seconds=group.trial_seconds,
            )
            for seed in self._seeds
            for start in range(0, self._trials, width)
        ]

    def _gathered(self, results: Iterator[Arrays | Failure]) -> Arrays | None:
        failures = []

        def successes() -> Iterator[Arrays]:
            for result in results:
                if isinstance(result, Failure):
                    failures.append(result)
                else:
                    yield result

        whole = merged(successes(), self._all_trials)
        return None if failures else whole

    def _record(self, job: Job, position: int, group: Group, whole: Arrays) -> Record:
        """A job keeps only its own sizes, so that its answer does not depend on the rest of its group."""
        own = slice(None) if job.sizes == group.sizes else np.searchsorted(group.sizes, job.sizes)
        learner, source = job.setting.learner, job.source
        errors = {name: whole[name][position, own] for name in ERRORS if name in whole}
        if "error_low" in errors and all(map(np.array_equal, errors["error_low"], errors["error_high"])):
            errors = {"error": errors["error"]}

        geometry = Geometry(*whole["geometry"])
        if source.key and learner.name == "perceptron" and source.task.classes == 2:
            geometry = source.rows_geometry(learner.bias)
        bound = mistake_bound(Case(learner, source.task, source.distribution, source.concept), geometry)
        limits = np.nan if bound.values is None else bound.values

        unknown = np.full(len(job.sizes), np.nan)
        counts_mistakes = source.task.classes > 0 and learner.update != "closed_form"

        def mean(name: str) -> np.ndarray:
            return whole[name][position, own] / self._all_trials if name in whole else unknown

        return Record(
            sizes=np.array(job.sizes),
            **errors,
            level=float(whole["level"][position]),
            mistakes_mean=mean("mistakes_sum") if counts_mistakes else unknown,
            mistakes_max=whole["mistakes_max"][position, own] if counts_mistakes else unknown,
            consistent_rate=mean("consistent"),
            separable_rate=mean("separable"),
            constant_error=float(f"{whole['constant_error'].mean():.12g}"),
            mistake_bound=float(np.max(limits)),
            mistake_terms=bound.terms,
            exceeded=int(np.count_nonzero(whole["most_mistakes"][position] > limits)),
            inputs=source.task.inputs,
            classes=source.task.classes,
            squared_norm=source.task.squared_norm,
            obstacle=source.obstacle(learner),
        )


def _all_sizes(jobs: Sequence[Job]) -> tuple[int, ...]:
    return tuple(sorted({size for job in jobs for size in job.sizes}))
