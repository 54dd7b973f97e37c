"""From the records in a run folder to its tables and its part of the summary."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from kernels.errors import InputError
from pipeline.complexity import laws, tables, wording
from pipeline.complexity.contest import ranks, rivals, shared_needs
from pipeline.complexity.interval import Interval, interval, require_enough
from pipeline.complexity.options import Question
from pipeline.complexity.record import FRESH, SHARED, Record, record_name
from pipeline.runs.folder import RunFolder
from pipeline.settings.study import Setting, Study
from pipeline.settings.tables import label
from pipeline.theory import comparison, learning_curves
from pipeline.theory.case import Case

RESULT_TYPES = {
    "setting": "int64",
    "epsilon": "float64",
    "delta": "float64",
    **dict.fromkeys(("m", "m_low", "m_high"), "Int64"),
    "trials": "int64",
    "status": "str",
    "rank": "Int64",
    "winner": "bool",
    "stream": "str",
    "m_shared": "Int64",
    "m_top": "Int64",
    "constant_error": "float64",
    "scoring": "str",
    "note": "str",
}
_FAILED = {"trials": 0, "status": "failed", "winner": False, "stream": "", "scoring": ""}


def reanalyse(study: Study, folder: RunFolder) -> dict[str, Any]:
    if not folder.has("results"):
        raise InputError(f"{folder.path} has no results yet: finish it with `paclab resume`.")
    old = folder.table("results").drop_duplicates("setting")
    done = old[old["status"] != "failed"]
    for setting, stream in zip(done["setting"], done["stream"], strict=True):
        if not all(folder.has(record_name(setting, each)) for each in (SHARED, stream)):
            raise InputError(
                f"{folder.path / 'trials'} lacks setting {setting}'s trials: run the study again."
            )
    if len(done):
        require_enough(int(done["trials"].min()), min(study.pac.delta), study.pac.confidence)
    axes = old.drop(columns=[name for name in RESULT_TYPES if name != "setting"])
    return analyse(
        study,
        axes,
        dict(zip(done["setting"], done["stream"], strict=True)),
        folder.summary["problems"],
        folder,
    )


def analyse(
    study: Study,
    axes: pd.DataFrame,
    streams: Mapping[int, str],
    problems: list[dict[str, Any]],
    folder: RunFolder,
) -> dict[str, Any]:
    """`streams` names the record of each setting that did not fail."""
    analysis = _Analysis(study, streams, folder)
    for setting in study.settings:
        analysis.add(setting)
    results = axes.merge(
        pd.DataFrame(analysis.results, columns=list(RESULT_TYPES)).astype(RESULT_TYPES), on="setting"
    )
    bounds = pd.DataFrame(analysis.bounds, columns=["setting", *tables.BOUND_COLUMNS.split()])
    bounds = bounds.astype(
        dict.fromkeys(("epsilon", "delta", "value", "measured"), float) | {"exceeded": "Int64"}
    )
    fitted, law_curves = laws.law_tables(analysis.points, study.pac.confidence)
    written = {
        "curves": _stacked(analysis.curves, tables.CURVE_COLUMNS),
        "failure_rates": _stacked(analysis.rates, tables.RATE_COLUMNS),
        "bounds": bounds,
        "laws": fitted,
        "law_curves": law_curves,
        "results": results,
    }
    for name, table in written.items():
        folder.write_table(name, table)

    winners = results.loc[results["winner"], ["problem", "epsilon", "delta", "setting", "label"]]
    by_problem = {
        index: rows.drop(columns="problem").to_dict("records") for index, rows in winners.groupby("problem")
    }
    error_name = " or ".join(sorted(analysis.error_names)) or "true error"
    return {
        "answer": wording.answer(study, results, fitted, error_name),
        "notes": wording.notes(study, results, bounds),
        "headline": wording.headline(results),
        "problems": [each | {"winners": by_problem.get(each["index"], [])} for each in problems],
        "epsilon": list(study.pac.epsilon),
        "delta": list(study.pac.delta),
        "confidence": study.pac.confidence,
        "error_name": error_name,
        "laws": fitted["text"].tolist(),
        "comparisons": comparison.save(learning_curves.compare(analysis.measured), folder),
    }


class _Analysis:
    """Gathers every table's rows, holding one setting's trials at a time."""

    def __init__(self, study: Study, streams: Mapping[int, str], folder: RunFolder) -> None:
        self._pac, self._streams, self._folder = study.pac, streams, folder
        self._needs = {
            index: shared_needs(Record.load(folder, index, SHARED), study.pac) for index in streams
        }
        self._ranks, self._rivals = ranks(study.settings, self._needs), rivals(study.settings)
        self.results: list[dict[str, Any]] = []
        self.bounds: list[dict[str, Any]] = []
        self.curves: list[tuple[int, tables.Columns]] = []
        self.rates: list[tuple[int, tables.Columns]] = []
        self.points: list[laws.Point] = []
        self.measured: list[learning_curves.Curve] = []
        self.error_names: set[str] = set()

    def add(self, setting: Setting) -> None:
        index, pac = setting.index, self._pac
        if index not in self._streams:
            note = "Its trials raised an error: see `failures` in summary.json."
            self.results += [_row(index, question) | _FAILED | {"note": note} for question in pac.questions]
            return
        record = Record.load(self._folder, index, self._streams[index])
        pac.check_epsilon(record.classes)
        case = Case(
            setting.learner.resolved(record.task), record.task, setting.problem.data, setting.problem.concept
        )
        self.error_names.add(wording.error_name(case))

        answers = {}
        has_law = len(pac.epsilon) > 1 or any(axis in setting.problem.axes for axis in laws.AXES)
        for epsilon in dict.fromkeys(pac.epsilon):
            failures = record.failures(epsilon)
            self.rates.append((index, tables.failure_rates(failures, epsilon, pac.confidence)))
            resampled = laws.resampled_needs(record, epsilon, pac.delta) if has_law else {}
            for delta in dict.fromkeys(pac.delta):
                question = (epsilon, delta)
                choices = self._choices(index, question)
                answer = answers[question] = interval(failures, delta, 1 - (1 - pac.confidence) / choices)
                note = wording.row_note(case, record, pac, question, answer, choices)
                self.results.append(self._result(index, question, record, answer) | {"note": note})
                needs = resampled.get(delta) if answer.high and answer.low else None
                self.points.append(laws.Point(setting, epsilon, delta, record.classes == 0, needs))

        curve = tables.curve(record)
        self.curves.append((index, curve))
        self.bounds += [{"setting": index} | row for row in tables.bounds(case, record, answers)]
        statistics = (curve[name] for name in ("m", "error_mean", "error_sem", "separable_rate"))
        self.measured.append(learning_curves.Curve(case, label(setting), record.trials, *statistics))

    def _choices(self, index: int, question: Question) -> int:
        """A winner that was picked on the trials that certify it shares its risk with all its rivals."""
        was_picked = self._ranks.get((index, question)) == 1 and self._streams[index] != FRESH
        return self._rivals[index] if was_picked else 1

    def _result(self, index: int, question: Question, record: Record, answer: Interval) -> dict[str, Any]:
        rank = self._ranks.get((index, question))
        return _row(index, question) | {
            "m": answer.m,
            "m_low": answer.low,
            "m_high": answer.high,
            "trials": record.trials,
            "status": "certified" if answer.high else "not_reached",
            "rank": rank,
            "winner": rank == 1,
            "stream": self._streams[index],
            "m_shared": self._needs[index][question][1] if rank else None,
            "m_top": record.sizes[-1],
            "constant_error": record.constant_error,
            "scoring": record.scoring,
        }


def _row(index: int, question: Question) -> dict[str, Any]:
    return {"setting": index, "epsilon": question[0], "delta": question[1]}


def _stacked(parts: list[tuple[int, tables.Columns]], names: list[str]) -> pd.DataFrame:
    if not parts:
        return pd.DataFrame(columns=["setting", *names], dtype=float)
    settings = np.repeat([index for index, _ in parts], [len(part["m"]) for _, part in parts])
    columns = {name: np.concatenate([part[name] for _, part in parts]) for name in names}
    return pd.DataFrame({"setting": settings} | columns)
