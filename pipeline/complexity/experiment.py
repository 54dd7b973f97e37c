"""A study in three stages: a pilot, all settings on shared streams, and the winners on fresh ones."""

import hashlib
import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from pipeline.complexity.analysis import analyse
from pipeline.complexity.checks import check_data, check_setting, check_size, most_sizes
from pipeline.complexity.contest import ranks, rivals, shared_needs
from pipeline.complexity.grid import Reach, main_sizes, peak_sizes, pilot_sizes, thinned
from pipeline.complexity.record import FRESH, PILOT, SHARED
from pipeline.complexity.sources import sources_of
from pipeline.complexity.stage import Job, Stage
from pipeline.execution.shard import Runner
from pipeline.runs.folder import RunFolder
from pipeline.settings.study import Setting, Study
from pipeline.settings.tables import axes_summary, axis_table, settings_table


class PacStudy:
    """Checks everything when it is made, and trains nothing until `run`."""

    def __init__(self, study: Study) -> None:
        self._study, self._pac = study, study.pac
        check_size(study)
        for problem in study.problems:
            check_data(problem)
        self._sources = [sources_of(problem, study.seeds[0]) for problem in study.problems]
        self._jobs = [self._job(setting) for setting in study.settings]
        hashes = list(dict.fromkeys(sources.hash for sources in self._sources))
        self.data_hash = (
            hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()
        )
        notes = [note for sources in self._sources for note in sources.notes]
        notes += [job.source.obstacle(job.setting.learner) for job in self._jobs]
        self.notes = list(dict.fromkeys(filter(None, notes)))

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

        winners = {index for (index, _), rank in ranks(settings, needs).items() if rank == 1}
        fields = rivals(settings)
        finalists = [job for job in jobs if job.setting.index in winners and fields[job.setting.index] > 1]
        for job, record in self._stage(finalists, FRESH).run("certifying", runner):
            record.save(folder, job.setting.index, FRESH)
            streams[job.setting.index] = FRESH
            del record

        folder.write_table("settings", settings_table(settings))
        problems = [
            {"index": problem.index, "axes": problem.axes, "data": sources.describe()}
            for problem, sources in zip(self._study.problems, self._sources, strict=True)
        ]
        found = analyse(self._study, axis_table(settings), streams, problems, folder)
        return {"axes": axes_summary(settings)} | found

    def _job(self, setting: Setting) -> Job:
        source, pac = self._sources[setting.problem.index].for_learner(setting.learner), self._pac
        check_setting(self._study, setting, source)
        learner = setting.learner.resolved(source.task)
        sizes = tuple(sorted(set(pac.sizes))) or pilot_sizes(learner, source.task.inputs, pac.max_samples)
        return Job(replace(setting, learner=learner), source, sizes)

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
        learner, inputs = job.setting.learner, job.source.task.inputs
        sizes, most = (
            main_sizes(reach, learner, inputs, self._pac),
            most_sizes(self._study, learner, job.source),
        )
        return replace(job, sizes=thinned(sizes, most, peak_sizes(learner, inputs)))

    def _guess(self, job: Job) -> Reach:
        return Reach.around([job.source.task.inputs / epsilon for epsilon in self._pac.epsilon])
