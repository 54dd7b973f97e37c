"""Optuna's tree-structured Parzen estimator, asked and told in batches."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

import optuna

from pipeline.settings.axes import Axis, Branch, Interval
from pipeline.settings.building import setting_at
from pipeline.settings.study import Setting, Study
from pipeline.sweeps.options import Tpe
from pipeline.sweeps.trainer import Trainer


def search(trainer: Trainer, branches: Sequence[Sequence[Branch]], study: Study, options: Tpe) -> None:
    """`branches` holds each problem's learners. A setting that is proposed again is trained once."""
    known: dict[tuple[Any, ...], Setting] = {}
    with _quiet():
        searches = [
            optuna.create_study(
                sampler=optuna.samplers.TPESampler(
                    seed=study.seeds[0], n_startup_trials=min(options.batch, options.trials // 2)
                )
            )
            for _ in trainer.contests
        ]
        for done in range(0, options.trials, options.batch):
            asked = []
            for contest, own, searcher in zip(trainer.contests, branches, searches, strict=True):
                for _ in range(min(options.batch, options.trials - done)):
                    trial = searcher.ask()
                    position = trial.suggest_categorical("learner", range(len(own)))
                    point = {
                        name: _suggest(trial, f"{position}.{name}", axis)
                        for name, axis in own[position].axes.items()
                    }
                    dtype = trial.suggest_categorical("dtype", study.dtypes)
                    key = (contest.problem.index, position, dtype, *point.values())
                    if key not in known:
                        setting = setting_at(
                            len(known), contest.problem, own[position], point, dtype, study.dtypes
                        )
                        known[key] = contest.resolved(setting)
                    asked.append((contest, searcher, trial, known[key].index))
            fresh = [setting for setting in known.values() if setting.index not in trainer.settings]
            trainer.train(
                f"batch {done // options.batch + 1} of {math.ceil(options.trials / options.batch)}", fresh
            )
            for contest, searcher, trial, index in asked:
                score = contest.sign * float(trainer.records["score"][index])
                searcher.tell(trial, math.inf if math.isnan(score) else score)


def _suggest(trial: optuna.Trial, name: str, axis: Axis) -> Any:
    if isinstance(axis, Interval):
        return axis.at(trial.suggest_float(name, 0, 1))
    if all(isinstance(value, int | float) and not isinstance(value, bool) for value in axis):
        return sorted(axis)[trial.suggest_int(name, 0, len(axis) - 1)]
    return axis[trial.suggest_categorical(name, range(len(axis)))]


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
