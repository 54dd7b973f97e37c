"""What the figures share: their wrapper, line styles, and where an axis's values go."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis as Ruler
from matplotlib.figure import Figure

from pipeline.review.record import Axis, numbers_of
from pipeline.review.style import DASHES, GREY, INK, MARKERS, colour_of, inches, round_ticks, scale, tick_text
from pipeline.review.text import is_number, shortened, shown

Style = dict[str, Any]
WINNER: Style = {"marker": "*", "ms": 12, "ls": "", "mfc": "white", "mec": INK, "mew": 0.9, "zorder": 5}
DIVERGED: Style = {"marker": "x", "ms": 5, "ls": "", "color": INK, "mew": 1.1}
RULE: Style = {"color": GREY, "lw": 0.9, "ls": DASHES[1]}


@dataclass(frozen=True)
class Plot:
    name: str  # of its files
    title: str
    caption: str
    figure: Figure


def line_styles(learners: Iterable[str]) -> list[Style]:
    """Colour tells the learner. Dashes and markers tell its series apart."""
    seen: Counter[str] = Counter()
    styles = []
    for learner in learners:
        turn = seen[learner]
        seen[learner] += 1
        colour = colour_of(learner) if learner else INK
        styles.append(
            {"color": colour, "ls": DASHES[turn % len(DASHES)], "marker": MARKERS[turn % len(MARKERS)]}
        )
    return styles


def evenly(items: Sequence[Any], count: int) -> list[Any]:
    """At most `count` items, spread from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)
    return [items[place] for place in places]


def at_top(ax: Axes, x: Any, **style: Any) -> None:
    """Markers on a panel's top edge, for what lies off the scale."""
    if len(x):
        ax.plot(x, np.ones(len(x)), transform=ax.get_xaxis_transform(), clip_on=False, **style)


def label_left(grid: list[Axes], text: str) -> None:
    for ax in grid:
        if ax.get_position().x0 == grid[0].get_position().x0:
            ax.set_ylabel(text)


def value_text(value: Any) -> str:
    return (
        tick_text(float(f"{value:.3g}") if value % 1 else value)
        if is_number(value)
        else shortened(shown(value), 14)
    )


class Levels:
    """An axis's values in some rows: as numbered levels, and as places on a line.

    More than `most` numbers are binned. On a log scale, 0 sits one step left of the least positive value.
    """

    def __init__(self, axis: Axis, column: pd.Series, most: int = 40, bins: int = 16) -> None:
        self.name = axis.name
        present = pd.Series(column.dropna().unique()).tolist()
        self.is_numeric = all(is_number(value) for value in present)
        self.values = sorted(present) if self.is_numeric else present
        self.log = self.is_numeric and axis.log and self.values[0] >= 0 and self.values[-1] > 0
        self.is_binned = (
            self.is_numeric and (axis.values is None or len(present) > most) and len(present) > bins
        )
        self.places = (
            np.array(self.values, float) if self.is_numeric else np.arange(len(present), dtype=float)
        )
        self.has_zero = self.log and self.places[0] == 0
        if self.has_zero:
            self.places[0] = self.places[1] / 10
        self.codes = pd.Index(self.values).get_indexer(column)  # -1 where the axis does not apply
        self.x = np.where(self.codes < 0, np.nan, self.places[self.codes])
        if self.is_binned:
            edges = (np.geomspace if self.log else np.linspace)(self.places[0], self.places[-1], 2 * bins + 1)
            self.places = edges[1::2]
            self.values = [float(f"{place:.2g}") for place in self.places]
            self.codes = np.where(self.codes < 0, -1, np.searchsorted(edges[2:-1:2], self.x))

    def label_line(self, ax: Axes) -> None:
        """Make this the x axis of a panel."""
        ax.set_xlabel(shortened(self.name, 40))
        scale(ax.xaxis, self.log, whole=all(isinstance(value, int) for value in self.values))
        texts = [value_text(value) for value in self.values]
        room = inches(ax.xaxis) / 0.07  # in characters
        if not self.is_numeric:
            is_tight = len(texts) * (max(map(len, texts)) + 1) > room
            slant: Style = {"rotation": 25, "ha": "right", "rotation_mode": "anchor", "size": 7.5}
            ax.set_xticks(self.places, texts, **(slant if is_tight else {}))
            ax.set_xlim(-0.5, len(texts) - 0.5)
            if is_tight:
                ax.set_xlabel("")
                ax.set_title(shortened(self.name, 30), loc="center")
        elif not self.is_binned and (self.has_zero or len(texts) <= 6):
            spread = np.log(self.places) if self.log else self.places
            spread = (spread - spread[0]) / (np.ptp(spread) or 1) * room
            kept = [0]
            for at in range(1, len(texts)):
                if spread[at] - spread[kept[-1]] > (len(texts[at]) + len(texts[kept[-1]])) / 2 + 1.5:
                    kept.append(at)
            ax.set_xticks(self.places[kept], [texts[at] for at in kept])

    def label_cells(self, ruler: Ruler) -> None:
        """Make this an axis of a heat map, whose cells lie at 0, 1, 2 and so on."""
        texts = [value_text(value) for value in self.values]
        each = 0.07 * (max(map(len, texts)) + 1) if ruler is ruler.axes.xaxis else 0.24
        most, cells = int(np.clip(inches(ruler) / each, 2, 10)), np.arange(len(texts))
        if self.log and len(texts) > most:
            ticks = round_ticks(self.places[int(self.has_zero)], self.places[-1], min(most, 7))
            cells = np.interp(np.log(ticks), np.log(self.places), cells)
            ruler.set_ticks(cells, [tick_text(tick) for tick in ticks])
        else:
            step = -(-len(texts) // most)
            ruler.set_ticks(cells[::step], texts[::step])
        ruler.set_label_text(shortened(self.name, 30))


def varying(axes: Iterable[Axis], rows: pd.DataFrame) -> list[Axis]:
    return [axis for axis in axes if rows[axis.name].nunique() > 1]


def columns_of(rows: pd.DataFrame, *names: str) -> list[np.ndarray]:
    return [numbers_of(rows[name]) for name in names]
