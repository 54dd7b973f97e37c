"""A study's answer and its caveats, in sentences."""

import re
from decimal import Decimal
from typing import Any

import pandas as pd

from pipeline.complexity.grid import may_interpolate
from pipeline.complexity.interval import Interval, least_trials
from pipeline.complexity.laws import fits_poorly, growth_text
from pipeline.complexity.options import PacOptions, Question
from pipeline.complexity.record import Record, fails
from pipeline.review.text import counted, percent
from pipeline.settings.study import Study
from pipeline.settings.tables import axes_text
from pipeline.theory.case import Case

_SENTENCE_END = re.compile(r"(?<=\.) ")
MAX_NOTES = 8
MAX_NAMED = 3
MAX_CLAUSES = 4


def error_name(case: Case) -> str:
    return "true error" if case.task.classes else "excess risk" if case.concept else "mean squared error"


def row_note(
    case: Case, record: Record, pac: PacOptions, question: Question, answer: Interval, choices: int
) -> str:
    """What the reader of one row of the results should know."""
    epsilon, top = question[0], int(record.sizes[-1])
    sentences = [record.obstacle]
    if answer.high is None:
        sentences.append(_why_not_reached(record, pac, question, answer))
    else:
        if record.constant_error <= epsilon:
            sentences.append("The best constant prediction already meets this ε.")
        if answer.m == record.sizes[0] > 1:
            sentences.append("The smallest size scored passes, so fewer examples may do.")
        if may_interpolate(case.learner) and top <= record.inputs + 1:
            sentences.append("The sizes do not go past m = d, where this learner can do worst.")
    if choices > 1:
        sentences.append(f"With no fresh trials, its interval allows for being the best of {choices}.")
    return " ".join(filter(None, sentences))


def _why_not_reached(record: Record, pac: PacOptions, question: Question, answer: Interval) -> str:
    epsilon, delta = question
    top, least = int(record.sizes[-1]), least_trials(delta, pac.confidence, record.level)
    if record.trials < least:
        return f"With the uncertainty of its test sets, certifying takes pac.trials={least} or more."
    if (diverged := (record.error[-1] == float("inf")).mean()) > delta:
        return (
            f"Training diverged in {100 * diverged:.3g}% of the trials at the largest size: lower learner.lr."
        )
    if answer.low < top:
        unproved = fails(record.error_range[1][-1], epsilon).mean()
        if unproved > delta and record.error_low is not None:
            return "At the largest size the errors' own bounds are too wide to tell: run with more examples."
        further = "pac.max_samples" if top >= pac.max_samples and not pac.sizes else "pac.sizes"
        return f"At the largest size the failure rate is too near δ to tell: raise pac.trials or {further}."
    if pac.sizes:
        return f"Too many trials still fail at {top:,} examples, the largest of pac.sizes."
    if top >= pac.max_samples:
        return f"Too many trials still fail at pac.max_samples={top}."
    return "Too many trials fail at the largest size: to look further, run again with this ε and δ."


def notes(study: Study, results: pd.DataFrame, bounds: pd.DataFrame) -> list[str]:
    """Each sentence of the rows' notes, once, after the rows that have it."""
    lines = []
    noted = results[results["note"] != ""]
    sentences = noted.assign(note=noted["note"].map(_SENTENCE_END.split)).explode("note")
    for note, rows in sentences.groupby("note", sort=False):
        names = rows["label"] + (
            rows["epsilon"].map(" at ε = {:g}".format) if len(study.pac.epsilon) > 1 else ""
        )
        lines.append(note if len(rows) == len(results) else f"{_listed(list(names.unique()))}: {note}")
    if len(lines) > MAX_NOTES:
        lines[MAX_NOTES - 1 :] = [
            f"The results' `note` column has {len(lines) - MAX_NOTES + 1:,} more notes."
        ]
    if (results["scoring"] == "test_set").any():
        lines.append("Where no formula gives the error, intervals allow for each trial's own test set.")
    if any(problem.concept is None for problem in study.problems):
        lines.append("A data set's rows are the whole distribution: the error is that on all of them.")
    if len(study.seeds) > 1:
        lines.append(f"The trials of {len(study.seeds)} seeds are pooled.")
        if any(each.concept and each.concept.fixed for each in study.problems):
            lines.append("Each seed has its own fixed target, so m is for a mixture of them.")
        if any(getattr(each.data, "rotate", False) for each in study.problems):
            lines.append("Each seed has its own rotation, so m is for a mixture of them.")
    if exceeded := bounds["exceeded"].sum():
        lines.append(f"{exceeded:,} trials passed a mistake bound, through rounding: try dtype=float64.")
    return lines


def headline(results: pd.DataFrame) -> dict[str, float]:
    """The winner of the first ε and δ, on the problem where it needs the most examples."""
    certified = results["status"] == "certified"
    numbers = {"certified_rows": int(certified.sum()), "rows": len(results)}
    winners = _first_question(results).query("winner and status == 'certified'")
    if len(winners):
        hardest = winners.loc[winners["m"].idxmax()]
        numbers = {name: int(hardest[name]) for name in ("m", "m_low", "m_high")} | numbers
    return {**numbers}


def answer(study: Study, results: pd.DataFrame, laws: pd.DataFrame, error: str) -> str:
    """For the first ε and δ that anything reaches."""
    certified = results[results["status"] == "certified"]
    rows = _first_question(results, certified)
    epsilon, delta = rows["epsilon"].iloc[0], rows["delta"].iloc[0]
    goal = f"{error} at most {epsilon:g} with probability {percent(1 - Decimal(str(delta)))}"
    if certified.empty:
        return _none_reached(rows, goal)
    if len(study.problems) == 1:
        first = _one_problem(rows, goal, study.pac.confidence)
    else:
        first = _many_problems(study, rows, goal)
    return f"{first} {_growth(laws, epsilon, delta)}".strip()


def _first_question(results: pd.DataFrame, preferred: pd.DataFrame | None = None) -> pd.DataFrame:
    first = (results if preferred is None or preferred.empty else preferred).iloc[0]
    return results[(results["epsilon"] == first["epsilon"]) & (results["delta"] == first["delta"])]


def _none_reached(rows: pd.DataFrame, goal: str) -> str:
    scored = rows[rows["status"] != "failed"]
    if scored.empty:
        return "Every setting failed, so there is no answer."
    who = f"{rows['label'].iloc[0]} is not" if len(rows) == 1 else f"None of the {len(rows):,} settings is"
    top = scored["m_top"].max()
    return f"{who} certified to reach {goal} within {counted(top, 'example')}."


def _needs(row: Any, confidence: float) -> str:
    floor = f"more than {row['m_low']:,}, " if row["m_low"] else ""
    bracket = f"{floor}at most {row['m_high']:,}"
    return f"{counted(row['m'], 'example')} ({percent(confidence)} interval: {bracket})"


def _one_problem(rows: pd.DataFrame, goal: str, confidence: float) -> str:
    certified = rows[rows["status"] == "certified"].sort_values("rank")
    best = certified.iloc[0]
    name, needs = best["label"], _needs(best, confidence)
    if len(rows) == 1:
        return f"For {goal}, {name} needs {needs}."
    if not best["winner"]:
        return f"For {goal}, {name} needs {needs}; the setting that looked best could not be certified."
    fresh = " on fresh trials" if best["stream"] == "fresh" else ""
    text = f"For {goal}, the best of {len(rows):,} settings is {name}, which needs {needs}{fresh}"
    if len(certified) == 1:
        return f"{text}; no other is certified."
    second = certified.iloc[1]
    close = ", within the noise" if second["m_low"] < best["m_high"] else ""
    return f"{text}; next is {second['label']} with {second['m']:,}{close}."


def _many_problems(study: Study, rows: pd.DataFrame, goal: str) -> str:
    """Each learner's range of m over the problems, at its best setting on each."""
    kinds = [name for name in ("concept", "data") if name in rows]
    groups = sorted(
        rows.groupby(["learner", *kinds], sort=False, dropna=False),
        key=lambda each: each[1]["rank"].fillna(len(rows)).mean(),
    )
    clauses = []
    for (learner, *values), own in groups:
        who = " on ".join(str(word) for word in (learner, *values) if not pd.isna(word))
        problems = own["problem"].nunique()
        best = own[own["status"] == "certified"].sort_values("rank").drop_duplicates("problem")
        ends = [_m_at(study, row, kinds) for row in best.sort_values(["m", "problem"]).itertuples()]
        if not ends:
            clauses.append(f"{who} is not certified")
            continue
        span = ends[0] if len(ends) == 1 else f"from {ends[0]} to {ends[-1]}"
        missing = problems - len(ends)
        gap = f", and is not certified on {missing:,} of {problems:,} problems" if missing else ""
        clauses.append(f"{who}{' at its best' * (len(own) > problems)} needs {span} examples{gap}")
    rest = [f"the results have {len(clauses) - MAX_CLAUSES:,} more"] * (len(clauses) > MAX_CLAUSES)
    return f"For {goal}, {'; '.join(clauses[:MAX_CLAUSES] + rest)}."


def _m_at(study: Study, row: Any, named: list[str]) -> str:
    where = axes_text(
        {axis: value for axis, value in study.problems[row.problem].axes.items() if axis not in named}
    )
    return f"{row.m:,} ({where})" if where else f"{row.m:,}"


def _growth(laws: pd.DataFrame, epsilon: float, delta: float) -> str:
    """Along two axes at most. Where there are many series, each learner's last one stands for it."""
    here = laws[
        (laws["delta"] == delta) & (laws["epsilon"].fillna(epsilon) == epsilon) & (laws["points"] > 2)
    ]
    clauses = []
    for _, along in here.groupby("axis", sort=False):
        shown = along.drop_duplicates("learner", keep="last") if len(along) > MAX_NAMED else along
        phrases = [
            f"{'about ' * (law['preferred'] == 'undecided')}{growth_text(law)} for {law['label']}"
            for law in shown.to_dict("records")
            if not fits_poorly(law)
        ]
        clauses += [f"as {_listed(phrases)}"] if phrases else []
    return f"Over this range m scales {', and '.join(clauses[:2])}." if clauses else ""


def _listed(names: list[str]) -> str:
    if len(names) > MAX_NAMED + 1:
        names = [*names[:MAX_NAMED], f"{len(names) - MAX_NAMED:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
