"""A PAC study's figures: error and failure against the sample size, and m against the axes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.review.figures.parts import (
    RULE,
    Levels,
    Plot,
    Style,
    columns_of,
    evenly,
    label_left,
    line_styles,
    varying,
)
from pipeline.review.record import Axis, Record, Row, best_rows, problem_name, rows_of
from pipeline.review.style import GREY, colour_of, panels, scale, spans_decades
from pipeline.review.text import shortened, shown
from pipeline.settings.tables import axes_text

MOST_SERIES, MOST_INTERVALS = 8, 24
_SIGNS = {"epsilon": "ε", "delta": "δ"}


def _name(row: Row, axes: list[Axis]) -> str:
    """A series, by its learner and by some of the axes."""
    values = {_SIGNS.get(axis.name, axis.name): row[axis.name] for axis in axes if row[axis.name] is not None}
    return axes_text({"learner": row["learner"], **values})


def _left_out(drawn: int, rows: int) -> str:
    return f" Only the best {drawn:,} of {rows:,} results are drawn." if drawn < rows else ""


def _series_panels(record: Record, views: list[pd.DataFrame]) -> tuple[Figure, list[tuple[Axes, list]]]:
    """A panel for each set of rows, with the rows to draw in it and their styles."""
    contest = [axis for axis in record.axes if not axis.problem]
    shared = pd.concat(views).sort_values("rank", kind="stable")
    shared = shared.drop_duplicates(list({"learner", *(axis.name for axis in contest)}))
    chosen = rows_of(best_rows(shared, max(4, shared["learner"].nunique())).sort_values("setting"))
    lines = [{**style, "marker": ""} for style in line_styles(row["learner"] for row in chosen)]
    styles = {_name(row, contest): style for row, style in zip(chosen, lines, strict=True)}
    figure, grid = panels(len(views), legend=list(styles.items()))
    drawn = []
    for ax, view in zip(grid, views, strict=True):
        named = ((row, _name(row, contest)) for row in rows_of(view))
        drawn.append((ax, [(row, styles[name]) for row, name in named if name in styles]))
        scale(ax.xaxis, log=True)
        scale(ax.yaxis, log=True)
        ax.set_xlabel("sample size m")
    return figure, drawn


def _rules(ax: Axes, sign: str, values: list[float]) -> None:
    for value in evenly(values, 4):
        ax.axhline(value, **RULE)
        place = ax.get_yaxis_transform()
        ax.text(0.02, value, f"{sign} = {shown(value)}", transform=place, va="bottom", size=7.5, color=GREY)


def _share_axes(grid: list[Axes], y_label: str, y_range: tuple[float, float], sizes: np.ndarray) -> None:
    for ax in grid:
        ax.set(ylim=y_range, xlim=(np.nanmin(sizes) / 1.1, np.nanmax(sizes) * 1.1))
    label_left(grid, y_label)


def error_curves(record: Record, most: int) -> Iterator[Plot]:
    problems = evenly(record.problems, most)
    rows = record.ranked.drop_duplicates("setting")
    figure, drawn = _series_panels(record, [rows[rows["problem"] == each["index"]] for each in problems])
    curves = record.of_settings("curves", [row["setting"] for _, series in drawn for row, _ in series])
    if curves.empty:
        return
    setting, m, *quantiles = columns_of(
        curves, "setting", "m", *(f"error_q{q:02}" for q in (5, 25, 50, 75, 95))
    )
    epsilons = record.summary["epsilon"]
    known = np.append(np.stack(quantiles), epsilons)
    floor = max(np.nanmin(known), min(epsilons) / 30) / 1.5
    for (ax, series), problem in zip(drawn, problems, strict=True):
        shade = 0.36 / max(2, len(series))
        for row, style in series:
            own = setting == row["setting"]
            q05, q25, median, q75, q95 = (np.maximum(values[own], floor / 10) for values in quantiles)
            ax.fill_between(m[own], q05, q95, color=style["color"], alpha=0.6 * shade, lw=0)
            ax.fill_between(m[own], q25, q75, color=style["color"], alpha=shade, lw=0)
            ax.plot(m[own], median, **{**style, "marker": "o" if own.sum() == 1 else ""})
        _rules(ax, "ε", epsilons)
        ax.set_title(shortened(problem_name(problem), 36))
    name = record.summary["error_name"]
    _share_axes([ax for ax, _ in drawn], name, (floor, 1.5 * min(np.nanmax(known), 1e6 * max(epsilons))), m)
    caption = f"The median {name} over the trials. The bands hold the middle 50% and the middle 90% of them."
    yield Plot("error", "Error against sample size", caption, figure)


def failure_curves(record: Record, most: int) -> Iterator[Plot]:
    epsilons, deltas = record.summary["epsilon"], record.summary["delta"]
    cases = evenly([(problem, epsilon) for problem in record.problems for epsilon in epsilons], most)
    rows = record.ranked[record.ranked["delta"] == min(deltas)]
    views = [
        rows[(rows["problem"] == each["index"]) & (rows["epsilon"] == epsilon)] for each, epsilon in cases
    ]
    figure, drawn = _series_panels(record, views)
    rates = record.of_settings("failure_rates", [row["setting"] for _, series in drawn for row, _ in series])
    if rates.empty:
        return
    setting, asked, m, *band = columns_of(rates, "setting", "epsilon", "m", "rate_low", "rate", "rate_high")
    floor = min(deltas) / 20
    falling = m[band[1] < 0.98]  # the sizes at which every trial fails say nothing
    sizes = m[m >= falling.min() / 2] if len(falling) else m
    for (ax, series), (problem, epsilon) in zip(drawn, cases, strict=True):
        for row, style in series:
            own = (setting == row["setting"]) & (asked == epsilon)
            failing = m[own & (band[1] > 0)]
            own &= m <= m[own & (m > failing.max(initial=0))].min(initial=np.inf)
            low, rate, high = (np.maximum(values[own], floor / 10) for values in band)
            ax.fill_between(m[own], low, high, color=style["color"], alpha=0.2, lw=0)
            ax.plot(m[own], rate, **{**style, "marker": "o" if own.sum() == 1 else ""})
            if row["m"] is not None:
                ax.plot(row["m"], min(deltas), "o", color=style["color"], mec="white", ms=6, zorder=4)
        _rules(ax, "δ", deltas)
        ax.set_title(shortened(f"{problem_name(problem)} ε={shown(epsilon)}".strip(), 36))
    _share_axes([ax for ax, _ in drawn], f"P({record.summary['error_name']} > ε)", (floor, 1.4), sizes)
    caption = (
        f"The share of trials that miss ε, with a pointwise {100 * record.summary['confidence']:g}% band. "
        "A dot marks m: from there on, the share stays at or below δ. A curve ends once no trial fails."
    )
    yield Plot("failure", "Failure probability", caption, figure)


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
        (_name(row, others), style, rows[rows["series"] == row["series"]].sort_values(axis.name))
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
        caption = f"Points are m, and bars their {100 * record.summary['confidence']:g}% intervals."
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
    names = [shortened(_name(row, _all_axes(record)), 50) for row in rows]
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
        ax.plot(x, value, color=style["color"], ls=dashes[bound], lw=1.2, marker="_" if len(x) == 1 else "")
        ax.plot(x, measured, **{**style, "ls": ""})
    for ax, quantity in zip(grid, quantities, strict=True):
        scale(ax.yaxis, log=True)
        levels.label_line(ax)
        y_label = "most mistakes in a trial" if quantity == "mistakes" else "sample complexity m"
        ax.set(xlabel=_SIGNS.get(axis.name, axis.name), ylabel=y_label)
    yield Plot("bounds", "Bounds beside measurement", "Only bounds whose assumptions hold are drawn.", figure)
