"""A problem's finalists: their paired gaps, and the winner's model and test score."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kernels import metrics
from kernels.fit import Examples
from pipeline import model
from pipeline.data import Dataset, Preparation
from pipeline.runs.folder import RunFolder
from pipeline.settings.study import Setting
from pipeline.sweeps import intervals
from pipeline.sweeps.contest import Contest
from pipeline.sweeps.intervals import Scored
from pipeline.sweeps.options import CLASS_METRICS, NUMBER_METRICS
from pipeline.sweeps.splits import REFIT
from pipeline.sweeps.trainer import Trainer, Weights

RUNNERS_UP = 5
_LARGEST_WEIGHTS = 20
_RESIDUALS = 1000


def final_fit(contest: Contest, winner: Setting, epochs: float) -> tuple[Setting, int]:
    """The setting and fold of the model that is handed over: refitted, after cross-validation."""
    if contest.folds == 1:
        return winner, 0
    if winner.learner.patience:
        # No validation rows are left to watch, so it runs for as long as the folds gained.
        gained = max(1, round(epochs - winner.learner.patience))
        winner = replace(winner, learner=winner.learner.replaced(patience=0, epochs=gained))
    return winner, REFIT


def _scored(setting: Setting, fitted: Weights, examples: Examples, rows: np.ndarray) -> Scored:
    scores = metrics.scores(fitted.weights, fitted.bias, examples.X)
    return Scored(setting.learner, rows, scores, examples.y, examples.classes, examples.weights)


def gaps(contest: Contest, finalists: Sequence[Setting], trainer: Trainer) -> pd.DataFrame:
    """How much worse each runner-up is than the winner, with an interval paired on the validation rows."""
    folds = contest.all_folds
    parts: dict[int, list[Scored]] = {setting.index: [] for setting in finalists}
    for repeat, fold in folds:
        splits = contest.repeats[repeat]
        for setting in finalists:
            validation = splits.prepared(fold, contest.form(setting.learner)).validation
            fitted = trainer.model(setting, repeat, fold)
            if fitted and validation:
                parts[setting.index].append(_scored(setting, fitted, validation, splits.rows(fold)[1]))
    complete = [index for index, own in parts.items() if len(own) == len(folds)]
    table = pd.DataFrame(columns=["gap", "gap_low", "gap_high"], dtype=float)
    if len(complete) < 2 or complete[0] != finalists[0].index:
        return table
    winner = complete[0]
    dataset = contest.repeats[0].dataset
    rows = np.unique(np.concatenate([part.rows for part in parts[winner]]))
    blocks = intervals.blocks_of(dataset, rows)
    left_out = {index: intervals.leave_one_out(contest.metric, parts[index], blocks) for index in complete}
    score = trainer.records["score"]
    for index in complete[1:]:
        gap = contest.sign * (score[index] - score[winner])
        differences = left_out[index] - left_out[winner]
        table.loc[index] = [gap, *intervals.gap_interval(contest.metric, gap, differences, len(rows))]
    return table


def crown(
    contest: Contest, winner: Setting, fitted: Weights, fold: int, folder: RunFolder, path: str
) -> dict[str, Any]:
    """Saves the model and scores it on the test rows, which nothing else has seen."""
    splits = contest.repeats[0]
    dataset, test_rows = splits.dataset, splits.split.test_rows
    preparation = splits.prepared(fold, contest.form(winner.learner)).preparation
    with folder.writing(path) as temporary:
        model.save(temporary, winner.learner, fitted.weights, fitted.bias, preparation, dataset)
    record: dict[str, Any] = {
        "setting": winner.index,
        "learner": winner.learner.name,
        "model": path,
        "largest_weights": _largest_weights(fitted, preparation, dataset),
        "test": {},
        "test_rows": len(test_rows),
        "test_interval": None,
        "confusion": None,
        "residuals": None,
    }
    if len(test_rows):
        test = _scored(winner, fitted, preparation.examples(dataset, test_rows), test_rows)
        values = {name: test.metric(name) for name in (CLASS_METRICS if test.classes else NUMBER_METRICS)}
        record["test"] = {name: float(value) for name, value in values.items() if np.isfinite(value)}
        if contest.metric in record["test"]:
            record["test_interval"] = intervals.test_interval(contest.metric, test, dataset)
        record |= _errors_of(test, dataset)
    return record


def _errors_of(test: Scored, dataset: Dataset) -> dict[str, Any]:
    predicted = metrics.predictions(test.learner, test.scores, test.classes)
    if not test.classes:
        shown = slice(None, None, -(-len(test.y) // _RESIDUALS))
        return {"residuals": {"predicted": predicted[shown].tolist(), "actual": test.y[shown].tolist()}}
    counts = np.zeros((test.classes, test.classes), np.int64)
    np.add.at(counts, (test.y.astype(np.intp), predicted.astype(np.intp)), 1)
    return {"confusion": {"labels": [str(name) for name in dataset.class_names], "counts": counts.tolist()}}


def _largest_weights(fitted: Weights, preparation: Preparation, dataset: Dataset) -> list[dict[str, Any]]:
    """On the prepared features' scale, where sizes can be compared."""
    weights = fitted.weights
    largest = np.argsort(-np.abs(weights), axis=None, kind="stable")[:_LARGEST_WEIGHTS]
    return [
        {
            "name": preparation.trained_name(column),
            "weight": float(weights[unit, column]),
            "class": str(dataset.class_names[unit]) if len(weights) > 1 else None,
        }
        for unit, column in zip(*np.unravel_index(largest, weights.shape), strict=True)
        if weights[unit, column]
    ]
