"""A PAC study's m against its axes, with the fitted laws and the bounds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pipeline.review.figures.parts import (
    Levels,
    Plot,
    Style,
    columns_of,
    line_styles,
    varying,
)
from pipeline.review.record import Axis, Record, Row, best_rows, rows_of
from pipeline.review.style import GREY, colour_of, panels, scale, spans_decades
from pipeline.review.text import percent, shortened, shown
from pipeline.settings.tables import axes_text

MOST_SERIES, MOST_INTERVALS = 8, 24
_SIGNS = {"epsilon": "ε", "delta": "δ"}


def series_name(row: Row, axes: list[Axis]) -> str:
    """A series, by its learner and by some of the axes."""
    values = {_SIGNS.get(axis.name, axis.name): row[axis.name] for axis in axes if row[axis.name] is not None}
    return axes_text({"learner": row["learner"], **values})


def _left_out(drawn: int, rows: int) -> str:
    return f" Only the best {drawn:,} of {rows:,} results are drawn." if drawn < rows else ""


def _all_axes(record: Record) -> list[Axis]:
    """The study's axes, with ε and δ among them; problem axes come first."""
    asked = [Axis(name, record.summary[name], True, False) for name in _SIGNS]
    return varying(sorted(record.axes + asked, key=lambda axis: not axis.problem), record.ranked)


def _numeric_axes(record: Record) -> list[Axis]:
    return [axis for axis in _all_axes(record) if Levels(axis, record.ranked[axis.name]).is_numeric]


def _series_along(record: Record, axis: Axis) -> list[tuple[str, Style, pd.DataFrame]]:
    """The rows that differ in `axis` alone, for the best few values of the others."""
    others = [other for other in _all_axes(record) if other.name not in (axis.name, "learner")]
    rows = record.ranked[record.ranked[axis.name].notna()]
    rows = rows.assign(
        series=rows.groupby(["learner", *(other.name for other in others)], dropna=False).ngroup()
    )
    leaders = best_rows(rows.drop_duplicates("series"), MOST_SERIES).sort_values(
        ["learner", "setting", "series"]
    )
    return [
        (series_name(row, others), style, rows[rows["series"] == row["series"]].sort_values(axis.name))
        for row, style in zip(rows_of(leaders), line_styles(leaders["learner"]), strict=True)
    ]


def _law_of(record: Record, axis: Axis, rows: pd.DataFrame) -> Row | None:
    for law in rows_of(record.table("laws")):
        is_asked = all(law[name] is None or (rows[name] == law[name]).all() for name in _SIGNS)
        if law["axis"] == axis.name and is_asked and set(law["settings"]) <= set(rows["setting"]):
            return law
    return None


def _draw_law(ax: Axes, record: Record, law: Row, style: Style) -> None:
    curves = record.table("law_curves")
    form = "logarithm" if law["preferred"] == "logarithm" else "power"
    x, *band = columns_of(curves[curves["law"] == law["law"]], "x", f"{form}_low", form, f"{form}_high")
    low, middle, high = (np.where(values > 0, values, np.nan) for values in band)
    ax.fill_between(x, low, high, color=style["color"], alpha=0.15, lw=0)
    ax.plot(x, middle, color=style["color"], ls=style["ls"], lw=1.2)


def _law_text(law: Row | None) -> str:
    if law is None:
        return ""
    variable = f"({law['variable']})" if "/" in law["variable"] else law["variable"]
    if law["preferred"] == "logarithm":
        intercept = f"{'−' if law['intercept'] < 0 else '+'} {shown(abs(law['intercept']), 3)}"
        return f":  m ≈ {shown(law['slope'], 3)} ln {variable} {intercept}"
    return f":  m ≈ {shown(law['coefficient'], 3)} {variable}^{law['exponent']:.2f}"


def _draw_intervals(ax: Axes, x: np.ndarray, rows: pd.DataFrame, style: Style) -> None:
    m, low, high = columns_of(rows, "m", "m_low", "m_high")
    ax.vlines(x, np.maximum(low, 0.8), high, color=style["color"], lw=1.3)
    ax.plot(x, m, **style, zorder=3)
    missed = np.isnan(m) & (low > 0)
    ax.plot(x[missed], low[missed], "^", color=style["color"], mfc="white", ms=6)


def m_against_axes(record: Record) -> Iterator[Plot]:
    for axis in _numeric_axes(record):
        series = [(*each, _law_of(record, axis, each[2])) for each in _series_along(record, axis)]
        rows = pd.concat([each[2] for each in series])
        if not (rows["m_low"].fillna(0).gt(0) | rows["m"].notna()).any():
            continue
        figure, (ax,) = panels(legend=[(name + _law_text(law), style) for name, style, _, law in series])
        levels = Levels(axis, rows[axis.name], most=10**6)
        x = pd.Series(levels.x, rows.index)
        for _, style, own, law in series:
            _draw_intervals(
                ax, x[own.index].to_numpy(), own, {**style, "ls": ""} if law else {**style, "lw": 0.8}
            )
            if law:
                _draw_law(ax, record, law, style)
        scale(ax.yaxis, levels.log or spans_decades(columns_of(rows, "m")[0], 10))
        levels.label_line(ax)
        name = _SIGNS.get(axis.name, axis.name)
        ax.set(xlabel=name, ylabel="sample complexity m")
        caption = f"Points are m, and bars their {percent(record.summary['confidence'])} intervals."
        caption += " Curves are the fitted laws, with their bands." * any(law for *_, law in series)
        caption += " A hollow triangle is a lower limit: ε was not reached." * bool(rows["m"].isna().any())
        caption += _left_out(len(rows), record.ranked[axis.name].count())
        yield Plot(f"m_vs_{axis.name.replace('.', '_')}", f"m against {name}", caption, figure)


def m_by_setting(record: Record) -> Iterator[Plot]:
    """For the axes that are not numbers, unless the other figures already tell the learners apart."""
    numeric = _numeric_axes(record)
    others = [axis for axis in _all_axes(record) if axis not in numeric]
    if not others or (numeric and [axis.name for axis in others] == ["learner"]):
        return
    best = best_rows(record.ranked, MOST_INTERVALS).sort_values(["problem", "epsilon", "delta", "rank"])
    rows = rows_of(best[best["status"] != "failed"])
    names = [shortened(series_name(row, _all_axes(record)), 50) for row in rows]
    if not rows:
        return
    figure, (ax,) = panels(size=(4.2, max(1.0, 0.24 * len(rows))), left=0.3 + 0.069 * max(map(len, names)))
    for place, row in enumerate(rows):
        colour, low = colour_of(row["learner"]), max(row["m_low"] or 0, 0.8)
        if row["m"] is None:
            ax.plot(low, place, ">", color=colour, mfc="white", ms=6)
        else:
            ax.plot([low, row["m"], row["m_high"]], [place] * 3, "-o", color=colour, markevery=[1], ms=5)
    scale(ax.xaxis, log=True)
    ax.set_yticks(range(len(rows)), names)
    ax.set(ylim=(len(rows) - 0.4, -0.6), xlabel="sample complexity m")
    caption = "Points are m, and bars their intervals. A hollow triangle is a lower limit: ε was not reached."
    yield Plot(
        "m_by_setting", "m for each setting", caption + _left_out(len(best), len(record.ranked)), figure
    )


def bounds_against_axis(record: Record) -> Iterator[Plot]:
    bounds = record.table("bounds")
    if bounds.empty or not (axes := _numeric_axes(record)):
        return
    axis, lines = axes[0], []
    for name, style, rows in _series_along(record, axis):
        for quantity, keys in (("mistakes", ["setting"]), ("m", ["setting", *_SIGNS])):
            fitting = bounds[bounds["applies"] & (bounds["quantity"] == quantity)]
            own = rows.assign(x=rows[axis.name])[[*keys, "x"]].merge(fitting, on=keys)
            if quantity == "m" or axis.name not in _SIGNS:
                lines += [(quantity, name, style, str(bound), part) for bound, part in own.groupby("bound")]
    quantities = list(dict.fromkeys(line[0] for line in lines))
    if not quantities:
        return
    names = list(dict.fromkeys(line[3] for line in lines))
    dashes: dict[str, Any] = {
        name: style["ls"] for name, style in zip(names, line_styles([""] * 99)[1:], strict=False)
    }
    legend = {f"{name}, measured": {**style, "ls": ""} for _, name, style, _, _ in lines}
    legend |= {name: {"color": GREY, "ls": dashes[name]} for name in names}
    figure, grid = panels(len(quantities), legend=list(legend.items()))
    levels = Levels(axis, record.ranked[axis.name], most=10**6)
    for quantity, _, style, bound, part in lines:
        x = levels.places[pd.Index(levels.values).get_indexer(part["x"])]
        value, measured = columns_of(part, "value", "measured")
        ax = grid[quantities.index(quantity)]
        ax.plot(x, value, color=style["color"], ls=dashes[bound], lw=1.2, marker=style["marker"], mfc="white")
        ax.plot(x, measured, **{**style, "ls": ""})
    for ax, quantity in zip(grid, quantities, strict=True):
        scale(ax.yaxis, log=True)
        levels.label_line(ax)
        y_label = "most mistakes in a trial" if quantity == "mistakes" else "sample complexity m"
        ax.set(xlabel=_SIGNS.get(axis.name, axis.name), ylabel=y_label)
    yield Plot(
        "bounds",
        "Bounds beside measurement",
        "Filled points are measured, and lines are the bounds whose assumptions hold.",
        figure,
    )
