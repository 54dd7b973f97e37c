"""Known results beside what was measured."""

from collections.abc import Iterator

import numpy as np

from pipeline.review.figures.parts import DIVERGED, RULE, Plot, Style, at_top, columns_of, line_styles
from pipeline.review.record import Record
from pipeline.review.style import GREY, panels, scale
from pipeline.review.text import printable

MOST_SERIES = 12
KEY: Style = {"color": GREY}


def comparisons(record: Record) -> Iterator[Plot]:
    table = record.table("comparisons")
    for entry in record.summary.get("comparisons", ()):
        rows = table[table["name"] == entry["name"]]
        series = list(rows.groupby("series", sort=False))[:MOST_SERIES]
        styles = line_styles(own["learner"].iloc[0] for _, own in series)
        legend = [
            (str(name), {**style, "mfc": "white"}) for (name, _), style in zip(series, styles, strict=True)
        ]
        legend += [("measured", {**KEY, "ls": "", "marker": "o", "mfc": "white"})]
        legend += [("theory", KEY)] if rows["theory"].notna().any() else []
        legend += [("diverged", DIVERGED)] if rows["diverged"].any() else []
        figure, (ax,) = panels(legend=legend)
        for (_, own), style in zip(series, styles, strict=True):
            x, measured, low, high, theory = columns_of(own, "x", "measured", "low", "high", "theory")
            ax.plot(x, theory, **{**style, "marker": "", "lw": 1.2})
            ax.vlines(x, low, high, color=style["color"], lw=0.9)
            ax.plot(
                x,
                measured,
                **{**style, "ls": ""},
                mfc="white",
                mew=0.9,
                ms=4 if len(rows) < 80 else 2.8,
                zorder=3,
            )
            at_top(ax, x[np.array(own["diverged"], bool)], **{**DIVERGED, "color": style["color"]})
        for mark in entry["marks"]:
            ax.axvline(mark["x"], **RULE)
            place, text = ax.get_xaxis_transform(), printable(mark["label"])
            ax.text(mark["x"], 1.025, text, transform=place, ha="center", va="bottom", color=GREY, size=7.5)
        scale(ax.xaxis, entry["log_x"])
        scale(ax.yaxis, entry["log_y"] and bool((rows[["measured", "theory"]] > 0).any(axis=None)))
        ax.set(xlabel=printable(entry["x_label"]), ylabel=printable(entry["y_label"]))
        yield Plot(entry["name"], entry["title"], entry["caption"], figure)
