"""A study in three stages: a pilot, all settings on shared streams, and the winners on fresh ones."""

import hashlib
import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from kernels.errors import InputError
from kernels.trials import bound_level, check_trials
from pipeline.complexity.analysis import analyse
from pipeline.complexity.contest import contested, ranks, shared_needs
from pipeline.complexity.grid import Reach, main_sizes, pilot_sizes
from pipeline.complexity.interval import require_enough
from pipeline.complexity.options import MAX_TRIALS
from pipeline.complexity.record import FRESH, PILOT, SHARED
from pipeline.complexity.sources import Source, sources_of
from pipeline.complexity.stage import Job, Stage
from pipeline.execution.shard import Runner
from pipeline.runs.folder import RunFolder
from pipeline.settings.study import Study
from pipeline.settings.tables import axes_summary, axis_table, label, settings_table
from pipeline.theory.case import Case, has_threshold

USUAL_SIZES = 40  # on a grid that a pilot will choose
MAX_SETTING_SCORES = 400_000_000  # trials × sizes, at four bytes each
MAX_STUDY_SCORES = 20_000_000_000
MAX_RESULT_ROWS = 1_000_000
MAX_FUTILE_STEPS = 10**11


class PacStudy:
    """Checks everything when it is made, and trains nothing until `run`."""

    def __init__(self, study: Study) -> None:
        self._study, self._pac = study, study.pac
        _check_size(study)
        self._sources = [sources_of(problem, study.seeds[0]) for problem in study.problems]
        self._jobs = [self._job(index) for index in range(len(study.settings))]
        hashes = list(dict.fromkeys(sources.hash for sources in self._sources))
        self.data_hash = (
            hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()
        )
        self._data_notes = list(dict.fromkeys(note for sources in self._sources for note in sources.notes))
        obstacles = dict.fromkeys(job.source.obstacle(job.setting.learner) for job in self._jobs)
        self.notes = self._data_notes + list(filter(None, obstacles))

    def preview(self) -> tuple[pd.DataFrame, float]:
        """Before the pilot, the cost rests on a guess that m is about d/ε."""
        jobs = [job if self._pac.sizes else self._with_grid(job, self._guess(job)) for job in self._jobs]
        table = axis_table([job.setting for job in jobs])
        return table, self._stage(jobs, SHARED).seconds

    def run(self, runner: Runner, folder: RunFolder) -> dict[str, Any]:
        for job in self._jobs:
            if job.source.key:
                runner.share(job.source.key, job.source.distribution)
        settings = [job.setting for job in self._jobs]
        jobs = self._jobs if self._pac.sizes else self._pilot(runner)

        streams, needs = {}, {}
        for job, record in self._stage(jobs, SHARED).run("trials", runner):
            record.save(folder, job.setting.index, SHARED)
            streams[job.setting.index], needs[job.setting.index] = SHARED, shared_needs(record, self._pac)
            del record  # a large one must go before the next is built

        winners = {index for (index, _), rank in ranks(settings, needs).items() if rank == 1} & contested(
            settings
        )
        finalists = [job for job in jobs if job.setting.index in winners]
        for job, record in self._stage(finalists, FRESH).run("certifying", runner):
            record.save(folder, job.setting.index, FRESH)
            streams[job.setting.index] = FRESH
            del record

        folder.write_table("settings", settings_table(settings))
        problems = [
            {"index": problem.index, "axes": problem.axes, "data": sources.describe()}
            for problem, sources in zip(self._study.problems, self._sources, strict=True)
        ]
        known = {"axes": axes_summary(settings), "problems": problems, "data_notes": self._data_notes}
        return known | analyse(self._study, axis_table(settings), streams, known, folder)

    def _job(self, index: int) -> Job:
        setting, pac = self._study.settings[index], self._pac
        source = self._sources[setting.problem.index].for_learner(setting.learner)
        if source.task.classes and max(pac.epsilon) >= 1:
            raise InputError(
                f"pac.epsilon={max(pac.epsilon):g} is not allowed: an error rate must be below 1."
            )
        if pac.separability and source.task.classes != 2:
            raise InputError(f"pac.separability needs two classes, and {label(setting)} does not have them.")
        learner = setting.learner.resolved(source.task)
        sizes = tuple(sorted(set(pac.sizes))) or pilot_sizes(learner, source.task.inputs, pac.max_samples)
        check_trials(
            [learner], source.distribution, source.concept, sizes[-1] if pac.sizes else pac.max_samples
        )
        level = bound_level(learner, source.distribution, source.concept, min(pac.delta))
        require_enough(pac.main_trials * len(self._study.seeds), min(pac.delta), pac.confidence, level)
        if learner.until_consistent and setting.learner.epochs is None and not pac.sizes:
            self._check_that_it_ends(Case(learner, source.task, source.distribution, source.concept), source)
        return Job(replace(setting, learner=learner), source, sizes)

    def _check_that_it_ends(self, case: Case, source: Source) -> None:
        """On samples that it cannot fit, a learner would make every pass allowed, at every size."""
        if case.learner.epochs * self._pac.max_samples * self._pac.main_trials <= MAX_FUTILE_STEPS:
            return
        is_tangled = (
            source.key
            and case.task.classes == 2
            and source.rows_geometry(has_threshold(case.learner)).margin == 0
        )
        if case.has_random_labels or not case.task.classes or source.obstacle(case.learner) or is_tangled:
            raise InputError(
                "learner.until_consistent=true cannot fit large samples of this problem, so each would take "
                f"{case.learner.epochs:,} passes: set learner.epochs or pac.sizes, or lower pac.max_samples."
            )

    def _stage(self, jobs: Sequence[Job], stream: str) -> Stage:
        pac, seeds = self._pac, self._study.seeds
        trials = math.ceil(pac.pilot_trials / len(seeds)) if stream == PILOT else pac.main_trials
        return Stage(jobs, stream, trials, seeds, pac)

    def _pilot(self, runner: Runner) -> list[Job]:
        """The jobs with their final grids. Each round looks further for those not yet in range."""
        searching, found = self._jobs, []
        for number in itertools.count(1):
            further = []
            for job, record in self._stage(searching, PILOT).run(f"pilot {number}", runner):
                reach = Reach.of(record, self._pac)
                if reach.is_settled(self._pac.max_samples):
                    found.append(self._with_grid(job, reach))
                else:
                    sizes = pilot_sizes(job.setting.learner, record.inputs, self._pac.max_samples, reach.top)
                    further.append(replace(job, sizes=sizes))
            if not further:
                break
            searching = further
        return sorted(found, key=lambda job: job.setting.index)

    def _with_grid(self, job: Job, reach: Reach) -> Job:
        return replace(job, sizes=main_sizes(reach, job.setting.learner, job.source.task.inputs, self._pac))

    def _guess(self, job: Job) -> Reach:
        return Reach.around([job.source.task.inputs / epsilon for epsilon in self._pac.epsilon])


def _check_size(study: Study) -> None:
    pac, settings = study.pac, len(study.settings)
    trials, sizes = pac.main_trials * len(study.seeds), len(pac.sizes) or USUAL_SIZES
    for amount, limit, what, remedy in (
        (trials, MAX_TRIALS, "trials for each setting", "fewer seeds or pac.trials"),
        (trials * sizes, MAX_SETTING_SCORES, "scores for each setting", "fewer pac.trials or pac.sizes"),
        (trials * sizes * settings, MAX_STUDY_SCORES, "scores in all", "fewer settings or pac.trials"),
        (settings * len(pac.questions), MAX_RESULT_ROWS, "rows of results", "fewer settings, ε or δ"),
    ):
        if amount > limit:
            raise InputError(f"This study has {amount:,} {what}, past the limit of {limit:,}: use {remedy}.")
