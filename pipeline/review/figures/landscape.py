"""How a sweep's score depends on its axes: one at a time, in pairs, and across problems."""

import itertools
from collections.abc import Iterator

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.review.figures.parts import (
    DIVERGED,
    WINNER,
    Levels,
    Plot,
    at_top,
    label_left,
    line_styles,
    varying,
)
from pipeline.review.record import Axis, Record, numbers_of
from pipeline.review.style import FAINT, INK, colour_of, inches, panels, scale, spans_decades, tick_text
from pipeline.review.text import shown

MOST_EFFECTS, MOST_MAPS = 12, 6


class Scores:
    """The scores of some ranked rows, and the range that is worth showing."""

    def __init__(self, record: Record, rows: pd.DataFrame) -> None:
        self.diverged = (rows["status"] == "diverged").to_numpy()
        self.values = np.where(self.diverged, np.nan, numbers_of(rows["score"]))
        self.name = record.score_name
        self.is_higher_better = record.summary["higher_is_better"]
        self.has_scores = not np.isnan(self.values[0])
        self.first_won = self.has_scores and rows["rank"].iloc[0] == 1
        known = self.values[~np.isnan(self.values)] if self.has_scores else np.array([0.0, 1.0])
        self.low, self.high = known.min(), known.max()
        # A setting on the verge of diverging would otherwise flatten all the others.
        if self.is_higher_better:
            self.low = max(self.low, min(0, self.high - 0.5))
        elif record.summary["metric"] != "error":
            median = min(np.median(known), 1e4 * self.low or np.inf)
            self.high = min(self.high, (100 if median > 10 * self.low else 3) * median or np.inf)
        self.log = not self.is_higher_better and spans_decades([self.low, self.high])
        if self.high <= self.low:
            self.high = self.low + (0.1 * abs(self.low) or 0.01)

    def summarise(self, cells: np.ndarray, chosen: np.ndarray) -> pd.DataFrame:
        """For each cell that a chosen row is in: the best and median score, and the share that diverged."""
        groups = pd.Series(self.values[chosen]).groupby(cells[chosen])
        best = groups.max() if self.is_higher_better else groups.min()
        diverged = pd.Series(self.diverged[chosen]).groupby(cells[chosen]).mean()
        return pd.DataFrame({"best": best, "median": groups.median(), "diverged": diverged})

    def label(self, ax: Axes, drawn: list[float]) -> None:
        """Make this the y axis of a panel, as far as the `drawn` scores go."""
        low, high = np.clip([np.nanmin(drawn), np.nanmax(drawn)], self.low, self.high)
        log = self.log and spans_decades([low, high])
        high = high if high > low else low + self.high - self.low
        margin = 0.08 * (high - low)
        scale(ax.yaxis, log)
        ax.set_ylim((low / 1.3, high * 1.3) if log else (low - margin, high + margin))

    def colours(self, values: np.ndarray) -> np.ndarray:
        """Bright is good, and most of the colours go to the scores near the best."""
        share = (
            np.log(np.maximum(values, self.low) / self.low) / np.log(self.high / self.low)
            if self.log
            else ((values - self.low) / (self.high - self.low))
        )
        badness = np.clip(1 - share if self.is_higher_better else share, 0, 1)
        return matplotlib.colormaps["viridis_r"](badness if self.log else np.sqrt(badness))


def _contest_axes(record: Record, rows: pd.DataFrame) -> list[Axis]:
    return varying((axis for axis in record.axes if not axis.problem and axis.name != "learner"), rows)


def effects(record: Record, rows: pd.DataFrame) -> Iterator[Plot]:
    scores, learner = Scores(record, rows), rows["learner"].to_numpy()
    axes = (varying([Axis("learner", [], False, False)], rows) + _contest_axes(record, rows))[:MOST_EFFECTS]
    if not axes or not scores.has_scores:
        return
    learners = [name for name in record.learners if name in learner]
    legend = [(name, {"color": colour_of(name), "marker": "o"}) for name in learners] + [("winner", WINNER)]
    legend += [("all diverged", DIVERGED)] if scores.diverged.any() else []
    figure, grid = panels(len(axes), 4 if len(axes) > 6 else 3, right=0.1, bottom=0.62, legend=legend)
    # The hyperparameters share one scale, so that their effects compare. The learners have their own.
    drawn = {is_learner: [scores.values[0]] for is_learner in (False, True)}
    for ax, axis in zip(grid, axes, strict=True):
        levels = Levels(axis, rows[axis.name], most=100)
        present = [name for name in learners if (levels.codes[learner == name] >= 0).any()]
        for turn, name in enumerate(present):
            found = scores.summarise(levels.codes, (learner == name) & (levels.codes >= 0))
            shift = (
                0 if levels.is_numeric or axis.name == "learner" else 0.12 * (turn - (len(present) - 1) / 2)
            )
            x, colour = levels.places[found.index] + shift, colour_of(name)
            best, median = found["best"].to_numpy(), found["median"].to_numpy()
            drawn[axis.name == "learner"] += [*best, *median]
            if levels.is_numeric:
                ax.fill_between(x, best, median, color=colour, alpha=0.14, lw=0)
                ax.plot(x, best, color=colour, marker="o" if len(x) <= 20 else "", ms=3)
            else:
                ax.vlines(x, best, median, color=colour, alpha=0.3, lw=5)
                ax.plot(x, best, "o", color=colour, ms=5)
            at_top(ax, x[found["diverged"] == 1], **{**DIVERGED, "color": colour})
            if not levels.is_numeric and not scores.is_higher_better:  # a line shows that it leaves the panel
                at_top(ax, x[best > 1.3 * scores.high], marker="^", ls="", ms=5, color=colour)
            if name == learner[0]:
                ax.plot(levels.x[0] + shift, scores.values[0], **WINNER)
        levels.label_line(ax)
    for ax, axis in zip(grid, axes, strict=True):
        scores.label(ax, drawn[axis.name == "learner"])
    label_left(grid, scores.name)
    caption = (
        f"The best {scores.name} at each value of an axis, whatever the other axes hold. "
        "The shading reaches to the median setting, so a thin one means that the rest matters little."
    )
    yield Plot("effects", "The effect of each axis", caption, figure)


def _pairs(record: Record, rows: pd.DataFrame) -> list[tuple[str, Axis, Axis]]:
    """Each learner's pairs of axes, those with the most values first, with the learners taking turns."""
    turns = []
    for name, own in rows.groupby("learner", sort=False):
        counts = {axis.name: own[axis.name].nunique() for axis in record.axes}
        axes = sorted(_contest_axes(record, own), key=lambda axis: -counts[axis.name])
        turns.append([(str(name), *pair) for pair in itertools.combinations(axes, 2)])
    return [pair for turn in itertools.zip_longest(*turns) for pair in turn if pair][:MOST_MAPS]


def _heat_map(ax: Axes, scores: Scores, own: np.ndarray, across: Levels, up: Levels) -> None:
    width, height = len(across.values), len(up.values)
    found = scores.summarise(up.codes * width + across.codes, own & (across.codes >= 0) & (up.codes >= 0))
    y, x = np.divmod(found.index.to_numpy(), width)
    best, diverged = found["best"].to_numpy(), found["diverged"].to_numpy()
    image = np.ones((height, width, 4))
    image[y, x] = np.where(np.isnan(best)[:, None], matplotlib.colors.to_rgba(FAINT), scores.colours(best))
    ax.imshow((255 * image).astype(np.uint8), origin="lower", aspect="auto", interpolation="none")
    size = min(6, 90 / max(width, height))
    ax.plot(x[diverged == 1], y[diverged == 1], **{**DIVERGED, "ms": size, "mew": size / 5})
    some = (diverged > 0) & (diverged < 1)
    ax.plot(x[some] + 0.3, y[some] + 0.3, "o", mfc="white", mec=INK, mew=0.5, ms=size / 1.8)
    has_numbers = width <= inches(ax.xaxis) / 0.42 and height <= 6
    for column, row, value in zip(x, y, best, strict=True) if has_numbers else ():
        if not np.isnan(value):
            ink = INK if image[row, column, 1] > 0.62 else "white"
            text = tick_text(value, 2) if abs(value) >= 1e6 else shown(value, 3 if value >= 0.1 else 2)
            ax.text(column, row, text, ha="center", va="center", size=7, color=ink)
    if own[0] and scores.first_won and min(across.codes[0], up.codes[0]) >= 0:
        offset = 0.3 * has_numbers
        ax.plot(across.codes[0] - offset, up.codes[0] + offset, **{**WINNER, "ms": 10})
    ax.set(xlim=(-0.5, width - 0.5), ylim=(-0.5, height - 0.5))
    ax.grid(False)
    ax.spines[:].set_visible(False)
    across.label_cells(ax.xaxis)
    up.label_cells(ax.yaxis)


def _colour_bar(figure: Figure, beside: Axes, scores: Scores) -> None:
    """Widens the figure by a strip at its right edge."""
    width, height = figure.get_size_inches()
    narrower = width / (width + 0.85)
    for ax in figure.axes:
        box = ax.get_position()
        ax.set_position((box.x0 * narrower, box.y0, box.width * narrower, box.height))
    figure.set_size_inches(width + 0.85, height)
    box = beside.get_position()
    bar = figure.add_axes((narrower - 0.004, box.y0, 0.12 / width, box.height))
    steps = (np.geomspace if scores.log else np.linspace)(scores.low, scores.high, 49)
    bar.pcolormesh([0, 1], steps, scores.colours(steps[:-1])[:, None], edgecolors="face", lw=0.2)
    scale(bar.yaxis, scores.log)
    bar.set(xticks=[], ylabel=scores.name)
    bar.yaxis.set(ticks_position="right", label_position="right")
    bar.set_ylim(scores.low, scores.high)
    bar.yaxis.set_label_coords(5.4, 0.5)
    bar.grid(False)
    bar.spines[:].set_visible(False)


def heat_maps(record: Record, rows: pd.DataFrame) -> Iterator[Plot]:
    if not (pairs := _pairs(record, rows)):
        return
    rows = rows[rows["learner"].isin([learner for learner, _, _ in pairs])]
    scores = Scores(record, rows)
    legend = [("winner", WINNER)] if scores.first_won else []
    if scores.diverged.any():
        legend += [
            ("diverged", DIVERGED),
            ("some diverged", {**WINNER, "marker": "o", "ms": 3.5, "mew": 0.5}),
        ]
    figure, grid = panels(len(pairs), left=0.95, right=0.12, legend=legend)
    for ax, (learner, across, up) in zip(grid, pairs, strict=True):
        own = (rows["learner"] == learner).to_numpy()
        bins = int(np.clip(np.sqrt(own.sum() / 2), 4, 24))
        _heat_map(
            ax, scores, own, *(Levels(axis, rows[axis.name].where(own), 64, bins) for axis in (across, up))
        )
        ax.set_title(learner, color=colour_of(learner))
    if scores.has_scores:
        _colour_bar(figure, grid[0], scores)
    caption = (
        f"The best {scores.name} in each cell, over any other axes. Brighter is better, "
        "the darkest shade covers all that is worse, and white was not tried."
    )
    yield Plot("heat_maps", "Pairs of axes", caption, figure)


def across_problems(record: Record) -> Iterator[Plot]:
    rows = record.ranked.drop_duplicates(["problem", "learner"])
    axes = varying((axis for axis in record.axes if axis.problem), rows)[:MOST_EFFECTS]
    scores = Scores(record, rows)
    if not axes or not scores.has_scores:
        return
    styles = dict(zip(record.learners, line_styles(record.learners), strict=True))
    figure, grid = panels(len(axes), legend=list(styles.items()), bottom=0.62)
    for ax, axis in zip(grid, axes, strict=True):
        levels = Levels(axis, rows[axis.name], most=100)
        for name, style in styles.items():
            own = (rows["learner"] == name).to_numpy() & (levels.codes >= 0)
            found = scores.summarise(levels.codes, own)
            ax.plot(levels.places[found.index], found["median"], **{**style, "ls": "-" * levels.is_numeric})
        scale(ax.yaxis, spans_decades(scores.values))
        levels.label_line(ax)
        ax.set_ylabel(scores.name)
    caption = f"Each learner's best {scores.name} on each problem"
    caption += ", as the median over the other problem axes." if len(axes) > 1 else "."
    yield Plot("problems", "Across problems", caption, figure)
