"""A sweep's answer and its caveats, in sentences."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from kernels.options import keys_of
from pipeline.review.text import counted, in_words
from pipeline.settings.axes import Branch, Interval
from pipeline.settings.study import Setting
from pipeline.settings.tables import axes_text, value_text
from pipeline.sweeps.contest import Contest

_MOST_WINNERS_NAMED = 4
_INTERVAL_EDGE = 0.03


def answer(
    contests: Sequence[Contest], winners: Sequence[dict[str, Any] | None], results: pd.DataFrame
) -> str:
    if len(contests) > 1:
        named = [
            f"{winner['label']} ({contest.ranked_on} {in_words(contest.metric)} {winner['score']:.4g})"
            if winner
            else f"none for {axes_text(contest.problem.axes)}"
            for contest, winner in zip(contests, winners, strict=True)
        ]
        more = f"; and {len(named) - _MOST_WINNERS_NAMED:,} more" if len(named) > _MOST_WINNERS_NAMED else ""
        listed = "; ".join(named[:_MOST_WINNERS_NAMED])
        return f"The winners of the {len(contests):,} problems are {listed}{more}."
    contest, winner, metric = contests[0], winners[0], in_words(contests[0].metric)
    if winner is None:
        return f"There is no winner: {_why_no_winner(results, metric)}."
    opening = f"The best of {len(results):,} settings is" if len(results) > 1 else "The one setting is"
    text = f"{opening} {winner['label']}, with {contest.ranked_on} {metric} {winner['score']:.4g}."
    rows = counted(winner["test_rows"], "test row")
    if contest.metric in winner["test"]:
        interval = winner["test_interval"]
        text += f" On {rows} its {metric} is {winner['test'][contest.metric]:.4g}"
        text += f" (95% interval {interval[0]:.4g} to {interval[1]:.4g})." if interval else "."
    elif winner["test_rows"]:
        text += f" Its {metric} is undefined on the {rows}."
    return text


def _why_no_winner(results: pd.DataFrame, metric: str) -> str:
    statuses = set(results["status"])
    if statuses == {"diverged"}:
        return "every setting diverged; lower learner.lr"
    if statuses <= {"diverged", "failed"}:
        return "every setting failed" if statuses == {"failed"} else "every setting diverged or failed"
    if results["score"].notna().any():
        return "the best setting diverged or failed when it was trained once more"
    return f"{metric} is undefined for every setting that finished"


def caveats(
    contest: Contest, settings: Mapping[int, Setting], branches: Sequence[Branch], ranked: pd.DataFrame
) -> Iterator[str]:
    prefix = f"For {axes_text(contest.problem.axes)}: " if contest.problem.axes else ""
    tied = [settings[index] for index in ranked.index[ranked["score"] == ranked["score"].iloc[0]]]
    for sentence in (*_edges(tied, branches), *_ties(ranked)):
        yield prefix + (sentence if prefix else sentence[0].upper() + sentence[1:])


def _edges(tied: Sequence[Setting], branches: Sequence[Branch]) -> Iterator[str]:
    """Where the best value is at an end of its axis, no other does as well, and the key allows more."""
    winner, learner = tied[0], tied[0].learner
    branch = next(branch for branch in branches if branch.spans(winner.axes))
    for name, axis in branch.axes.items():
        value, limits = winner.axes[f"learner.{name}"], keys_of(branch.options)[name].limits
        if isinstance(value, bool) or not isinstance(value, int | float):
            continue
        if isinstance(axis, Interval):
            is_low, is_high = value <= axis.at(_INTERVAL_EDGE), value >= axis.at(1 - _INTERVAL_EDGE)
        else:
            numbers = [each for each in axis if each is not None]
            is_low, is_high = value == min(numbers), value == max(numbers)
        as_good = {each.axes.get(f"learner.{name}") for each in tied if each.learner.name == learner.name}
        if is_low != is_high and as_good == {value} and value not in (limits.low, limits.high):
            end, further = ("low", "smaller") if is_low else ("high", "larger")
            yield (
                f"the best learner.{name}, {value_text(value)}, is at the {end} edge of its range: "
                f"try {further} values."
            )


def _ties(ranked: pd.DataFrame) -> Iterator[str]:
    compared = ranked.dropna(subset="gap_low")
    close = int((compared["gap_low"] <= 0).sum())
    if close:
        which = "the runner-up is" if len(compared) == 1 else f"{close} of the {len(compared)} runners-up "
        verb = "" if len(compared) == 1 else "is" if close == 1 else "are"
        yield f"{which}{verb} within noise of the winner (paired 95% intervals)."


def run_caveats(contests: Sequence[Contest], results: pd.DataFrame) -> list[str]:
    notes = []
    if any(contest.ranked_on == "training" for contest in contests) and len(results) > len(contests):
        notes.append("Settings were ranked on the rows that they trained on, which favours overfitting.")
    if any(map(_lacks_a_class_in_some_fold, contests)):
        notes.append(
            "A fold's validation rows hold no example of a class. A metric that needs one is averaged "
            "over the other folds."
        )
    unscored = results["score"].isna() & results["status"].isin(["converged", "max_epochs"])
    if unscored.any():
        learners = ", ".join(results.loc[unscored, "learner"].unique())
        notes.append(
            f"{unscored.sum():,} settings of {learners} have no {in_words(contests[0].metric)}, "
            "and rank below those that do."
        )
    return notes


def _lacks_a_class_in_some_fold(contest: Contest) -> bool:
    if contest.metric == "error" or not contest.classes or contest.ranked_on == "training":
        return False
    splits = contest.repeats[0]
    return any(len(set(splits.dataset.y[rows])) < contest.classes for _, rows in splits.split.folds)
