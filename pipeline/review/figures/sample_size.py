"""A PAC study's error and failure probability against the sample size."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.review.figures.complexity import series_name
from pipeline.review.figures.parts import (
    RULE,
    Plot,
    columns_of,
    evenly,
    label_left,
    line_styles,
)
from pipeline.review.record import Record, best_rows, problem_name, rows_of
from pipeline.review.style import GREY, panels, scale
from pipeline.review.text import percent, shortened, shown


def _series_panels(record: Record, views: list[pd.DataFrame]) -> tuple[Figure, list[tuple[Axes, list]]]:
    """A panel for each set of rows, with the rows to draw in it and their styles."""
    contest = [axis for axis in record.axes if not axis.problem]
    shared = pd.concat(views).sort_values("rank", kind="stable")
    shared = shared.drop_duplicates(list({"learner", *(axis.name for axis in contest)}))
    chosen = rows_of(best_rows(shared, max(4, shared["learner"].nunique())).sort_values("setting"))
    lines = [{**style, "marker": ""} for style in line_styles(row["learner"] for row in chosen)]
    styles = {series_name(row, contest): style for row, style in zip(chosen, lines, strict=True)}
    figure, grid = panels(len(views), right=0.25, legend=list(styles.items()))
    drawn = []
    for ax, view in zip(grid, views, strict=True):
        named = ((row, series_name(row, contest)) for row in rows_of(view))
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
    if curves.empty or curves["error_q05"].isna().all():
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
    problems = evenly(record.problems, most)
    cases = list(itertools.product(problems, evenly(epsilons, most // len(problems))))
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
    falling = m[(band[1] > 0) & (band[1] < 0.98)]  # where all trials fail, or none, there is nothing to see
    still_fails = band[1][m == m.max()].any()
    sizes = m[(m >= falling.min() / 2) & (still_fails | (m <= falling.max() * 1.5))] if len(falling) else m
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
        f"The share of trials that miss ε, with a pointwise {percent(record.summary['confidence'])} band. "
        "A dot marks m: from there on, the share stays at or below δ. A curve ends once no trial fails."
    )
    yield Plot("failure", "Failure probability", caption, figure)
