"""Settings as table columns and short labels."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from kernels.options import keys_of

if TYPE_CHECKING:
    from pipeline.settings.study import Setting

_MOST_LISTED_VALUES = 1000


def value_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, bool):
        return str(value).lower()
    return "auto" if value is None else str(value)


def axes_text(axes: Mapping[str, Any]) -> str:
    """As in `winnow alpha=2 dim=64`. A key keeps its group only where two groups share its name."""
    short = [dotted.rpartition(".")[2] for dotted in axes]
    words = []
    for name, (dotted, value) in zip(short, axes.items(), strict=True):
        if dotted in ("learner", "data", "concept"):
            words.append(value)
        else:
            words.append(f"{name if short.count(name) == 1 else dotted}={value_text(value)}")
    return " ".join(words)


def label(setting: Setting) -> str:
    return axes_text({"learner": setting.learner.name} | _learner_values(setting) | setting.problem.axes)


def _learner_values(setting: Setting) -> dict[str, Any]:
    """A value left automatic shows as what it became, if the setting's learner has been resolved."""
    return {
        dotted: getattr(setting.learner, dotted.partition(".")[2]) if value in (None, "auto") else value
        for dotted, value in setting.axes.items()
    }


def _axis_values(setting: Setting) -> dict[str, Any]:
    return setting.problem.axes | _learner_values(setting)


def _frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """Whole numbers and truth values keep their type in a column that some rows lack."""
    columns = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        values = [row.get(name) for row in rows]
        kinds = {type(value) for value in values}
        if type(None) in kinds and kinds - {type(None)} in ({int}, {bool}):
            columns[name] = pd.array(values, dtype="Int64" if int in kinds else "boolean")
        elif tuple in kinds:
            columns[name] = [None if value is None else ",".join(map(str, value)) for value in values]
        else:
            columns[name] = values
    return pd.DataFrame(columns)


def axis_table(settings: Sequence[Setting]) -> pd.DataFrame:
    """The first columns of the results: `setting`, `problem`, `learner`, `label`, and one for each axis."""
    return _frame(
        [
            {"setting": each.index, "problem": each.problem.index, "learner": each.learner.name}
            | {"label": label(each)}
            | _axis_values(each)
            for each in settings
        ]
    )


def settings_table(settings: Sequence[Setting]) -> pd.DataFrame:
    """`setting`, and every key of its learner, data and concept under its dotted name."""
    problems = {each.problem.index: each.problem for each in settings}
    of_problems = _frame(
        [
            {"problem": index} | _dotted("data", problem.data) | _dotted("concept", problem.concept)
            for index, problem in problems.items()
        ]
    )
    of_learners = _frame(
        [
            {"setting": each.index, "problem": each.problem.index, "dtype": each.dtype}
            | _dotted("learner", each.learner)
            for each in settings
        ]
    )
    return of_learners.merge(of_problems, on="problem", how="left").drop(columns="problem")


@functools.cache
def _dotted_names(group: str, options: type) -> list[tuple[str, str]]:
    return [(group, "name")] + [(f"{group}.{key}", key) for key in keys_of(options)]


def _dotted(group: str, options: Any) -> dict[str, Any]:
    names = _dotted_names(group, type(options)) if options else []  # type: ignore[arg-type]
    return {dotted: getattr(options, key) for dotted, key in names}


def axes_summary(
    settings: Sequence[Setting], continuous: Mapping[str, bool] | None = None
) -> list[dict[str, Any]]:
    """Each axis for summary.json. `continuous` says of each sampled interval whether it is logarithmic."""
    continuous = continuous or {}
    values: dict[str, dict[Any, None]] = {}
    for setting in settings:
        for name, value in _axis_values(setting).items():
            values.setdefault(name, {})[value] = None
    summary = []
    for name, seen in values.items():
        listed = [value for value in seen if value is not None]
        is_numeric = all(isinstance(value, int | float) and not isinstance(value, bool) for value in listed)
        listed = sorted(listed) if is_numeric else listed
        summary.append(
            {
                "name": name,
                "values": None if name in continuous or len(listed) > _MOST_LISTED_VALUES else listed,
                "log": continuous.get(name, is_numeric and _is_geometric(listed)),
                "problem": name.startswith(("data", "concept")),
            }
        )
    return summary


def _is_geometric(values: list[float]) -> bool:
    """Whether the positive values lie more evenly on a log scale than on a linear one."""
    positive = [value for value in values if value > 0]
    if len(positive) < 3 or values[0] < 0:
        return len(positive) == 2 and values[0] >= 0 and positive[1] >= 10 * positive[0]
    middle = (positive[(len(positive) - 1) // 2] + positive[len(positive) // 2]) / 2
    linear = (middle - positive[0]) / (positive[-1] - positive[0])
    logarithmic = math.log(middle / positive[0]) / math.log(positive[-1] / positive[0])
    return abs(logarithmic - 0.5) < abs(linear - 0.5)
