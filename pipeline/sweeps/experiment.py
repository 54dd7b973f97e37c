"""`paclab sweep`: search, rank, and hand over each problem's winner."""

import functools
import hashlib
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kernels.errors import InputError
from pipeline.data import Dataset
from pipeline.data.options import DataOptions
from pipeline.execution.shard import Runner
from pipeline.runs.folder import RunFolder
from pipeline.settings import tables
from pipeline.settings.axes import Branch, Interval
from pipeline.settings.building import check_grid_size, setting_at
from pipeline.settings.study import Setting, Study
from pipeline.sweeps import halving, sampling, winner, wording
from pipeline.sweeps.contest import Contest
from pipeline.sweeps.options import MAX_SETTINGS, Halving, Random, Tpe
from pipeline.sweeps.planning import by_problem, planned
from pipeline.sweeps.ranking import best_first, can_win
from pipeline.sweeps.splits import forget_prepared
from pipeline.sweeps.trainer import Trainer
from pipeline.sweeps.training import TrainingShard
from pipeline.theory import comparison, descent

MAX_FITS = 20_000_000
_COLUMNS = [
    "status",
    "rank",
    "score",
    "epochs",
    "mistakes",
    "train_loss",
    "train_error",
    "val_loss",
    "val_error",
]
_UNPUBLISHED = ["first_tie_break", "second_tie_break", "round"]


class Sweep:
    """Loads and checks everything when it is made, before a run folder exists."""

    def __init__(self, study: Study) -> None:
        self.study = study
        files: dict[DataOptions, Dataset] = {}
        self.contests = [Contest.of(problem, study, files) for problem in study.problems]
        if len({contest.metric for contest in self.contests}) > 1:
            raise InputError("Some problems have classes and some a numeric target: sweep each kind apart.")
        self.branches = [self._suitable(contest) for contest in self.contests]
        self.settings = self._first_settings()
        keys = "".join(splits.key for contest in self.contests for splits in contest.repeats)
        only_file = self.contests[0].repeats[0].file if len(files) == 1 else None
        self.data_hash = only_file.hash if only_file else hashlib.sha256(keys.encode()).hexdigest()
        datasets = [self.contests[0].repeats[0].dataset] if len(self.contests) == 1 else files.values()
        self.notes = list(dict.fromkeys(note for dataset in datasets for note in dataset.notes))

    def _suitable(self, contest: Contest) -> list[Branch]:
        """The learners to try. Only paclab's own choices are dropped for not suiting the data."""
        suitable, objections = [], []
        for branch in self.study.learners:
            try:
                contest.check(branch)
                suitable.append(branch)
            except InputError as objection:
                objections.append(objection)
        if objections and not (self.study.automatic and suitable):
            raise objections[0]
        return suitable

    def _first_settings(self) -> list[Setting]:
        """All that a search other than TPE will try; for TPE, a sample that stands for its cost."""
        study, search = self.study, self.study.search
        is_finite = all(branch.size < np.inf for branch in study.learners)
        halves_a_grid = isinstance(search, Halving) and is_finite
        trials = search.trials if isinstance(search, Random) and not halves_a_grid else 0
        copies = len(study.problems) * len(study.dtypes)
        if not trials:
            check_grid_size(study.learners, copies)
        elif trials * copies > MAX_SETTINGS:
            raise InputError(
                f"search.trials makes {trials * copies:,} settings, past the limit of {MAX_SETTINGS:,}."
            )
        count = trials or math.fsum(branch.size for branch in study.learners)
        fits = count * len(study.dtypes) * sum(len(contest.all_folds) for contest in self.contests)
        if MAX_FITS < fits < np.inf:
            raise InputError(
                f"Settings, seeds and folds make {fits:,.0f} fits, past the limit of {MAX_FITS:,}: use fewer."
            )
        if study.settings and not study.automatic:
            return [self.contests[each.problem.index].resolved(each) for each in study.settings]
        indices = itertools.count()
        return [
            contest.resolved(setting_at(next(indices), contest.problem, branch, point, dtype, study.dtypes))
            for contest, own in zip(self.contests, self.branches, strict=True)
            for dtype in study.dtypes
            for branch, point in (sampling.sample(own, trials, study.seeds[0]) if trials else _grid(own))
        ]

    @functools.cached_property
    def _shards(self) -> list[TrainingShard]:
        return planned(self.contests, self.settings)

    @functools.cached_property
    def _axis_table(self) -> pd.DataFrame:
        return tables.axis_table(self.settings)

    def preview(self) -> tuple[pd.DataFrame, float]:
        """The settings, and the core-seconds that they should take."""
        seconds = sum(shard.cost for shard in self._shards)
        if isinstance(self.study.search, Halving):
            shares = halving.shares_of_epochs(self.study.search.factor)
            seconds *= len(shares) * shares[0]
        return self._axis_table, seconds

    def run(self, runner: Runner, folder: RunFolder) -> dict[str, Any]:
        try:
            trainer = Trainer(self.contests, runner)
            self._search(trainer)
            return self._conclude(trainer, folder)
        finally:
            forget_prepared()

    def _search(self, trainer: Trainer) -> None:
        search = self.study.search
        if isinstance(search, Tpe):
            from pipeline.sweeps import tpe

            tpe.search(trainer, self.branches, self.study, search)
        elif isinstance(search, Halving):
            halving.halve(trainer, self.settings, search.factor)
        else:
            trainer.run("training", self.settings, self._shards)

    def _conclude(self, trainer: Trainer, folder: RunFolder) -> dict[str, Any]:
        settings = list(trainer.settings.values())
        results = tables.axis_table(settings) if isinstance(self.study.search, Tpe) else self._axis_table
        rankings = [
            best_first(self.contests[problem], records).assign(rank=np.arange(1, len(records) + 1))
            for problem, records in trainer.records.groupby(results["problem"].to_numpy())
        ]
        finalists = [
            [trainer.settings[index] for index in ranked.index[can_win(ranked)][: 1 + winner.RUNNERS_UP]]
            for ranked in rankings
        ]
        final_fits = [
            winner.final_fit(contest, own[0], ranked["epochs"].iloc[0]) if own else None
            for contest, own, ranked in zip(self.contests, finalists, rankings, strict=True)
        ]
        wanted = [(fit[0], 0, fit[1]) for fit in final_fits if fit]
        for contest, own in zip(self.contests, finalists, strict=True):
            if len(own) > 1 and contest.ranked_on != "training":
                wanted += [(setting, repeat, fold) for setting in own for repeat, fold in contest.all_folds]
        trainer.ensure_models("finalists", wanted)

        problems: list[dict[str, Any]] = []
        notes: list[str] = []
        for position, contest in enumerate(self.contests):
            own, final = finalists[position], final_fits[position]
            ranked = rankings[position] = rankings[position].join(winner.gaps(contest, own, trainer))
            crowned = None
            if final and (fitted := trainer.model(final[0], 0, final[1])):
                path = "model.npz" if len(self.contests) == 1 else f"models/{position}.npz"
                crowned = winner.crown(contest, final[0], fitted, final[1], folder, path)
                crowned |= {"label": tables.label(own[0]), "score": float(ranked["score"].iloc[0])}
                notes += wording.caveats(contest, trainer.settings, self.branches[position], ranked)
            data = contest.repeats[0].dataset.describe()
            problems.append(
                {"index": position, "axes": contest.problem.axes, "data": data, "winner": crowned}
            )

        results = results.join(_published(pd.concat(rankings)), on="setting")
        folder.write_table("results", results)
        folder.write_table("curves", trainer.curves)
        folder.write_table("settings", tables.settings_table(settings))
        winners = [problem["winner"] for problem in problems]
        first = self.contests[0]
        compared = () if self.study.automatic else self._comparisons(trainer, results)
        return {
            "answer": wording.answer(self.contests, winners, results),
            "notes": notes + wording.run_caveats(self.contests, results),
            "metric": first.metric,
            "higher_is_better": first.sign < 0,
            "ranked_on": first.ranked_on,
            "folds": first.folds,
            "headline": _headline(first.metric, winners, results),
            "axes": tables.axes_summary(settings, _continuous_axes(self.study.learners)),
            "problems": problems,
            "comparisons": comparison.save(list(itertools.islice(compared, comparison.MAX_FIGURES)), folder),
        }

    def _comparisons(self, trainer: Trainer, results: pd.DataFrame) -> Iterator[comparison.Comparison]:
        """Known results whose assumptions hold for this sweep, beside what it measured."""

        def models_of(own: Sequence[Setting]) -> list[Any]:
            trainer.ensure_models("theory", [(setting, 0, 0) for setting in own])
            return [trainer.model(setting, 0, 0) for setting in own]

        for problem, own in by_problem(list(trainer.settings.values())).items():
            yield from descent.compare(own, results, self.contests[problem].training_examples, models_of)


def _grid(branches: Sequence[Branch]) -> Iterator[tuple[Branch, dict[str, Any]]]:
    return ((branch, point) for branch in branches for point in branch.grid())


def _published(records: pd.DataFrame) -> pd.DataFrame:
    """The results' columns in order. Counts are whole numbers, unless they are means that are not."""
    table = records[list(dict.fromkeys([*_COLUMNS, *records.columns]))].drop(
        columns=_UNPUBLISHED, errors="ignore"
    )
    counts = table[["epochs", "mistakes"]]
    if (counts.fillna(0) % 1 == 0).all(axis=None):
        table = table.astype(
            dict.fromkeys(counts.columns, "Int64" if counts.isna().any(axis=None) else "int64")
        )
    return table


def _continuous_axes(branches: Sequence[Branch]) -> dict[str, bool]:
    axes = ((name, axis) for branch in branches for name, axis in branch.axes.items())
    return {f"learner.{name}": axis.log for name, axis in axes if isinstance(axis, Interval)}


def _headline(metric: str, winners: Sequence[Any], results: pd.DataFrame) -> dict[str, float]:
    headline: dict[str, float] = {
        "settings": len(results),
        "diverged": int((results["status"] == "diverged").sum()),
    }
    if len(winners) == 1 and winners[0]:
        headline[f"best_{metric}"] = winners[0]["score"]
        headline |= {f"test_{name}": value for name, value in winners[0]["test"].items()}
    return headline
