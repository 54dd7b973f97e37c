"""A sweep's best settings from close by: their training, and the winner's errors and weights."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap

from pipeline.review.figures.parts import RULE, Plot, Style, columns_of, evenly, line_styles
from pipeline.review.record import Record, best_rows
from pipeline.review.style import INK, colour_of, panels, scale, spans_decades
from pipeline.review.text import in_words, shortened, shown

MOST_CURVES, MOST_CLASSES, MOST_WEIGHTS = 6, 24, 15
_CAPTIONS = {"train_loss": "training loss", "mistakes": "mistakes in the epoch"}


def training_curves(record: Record, rows: pd.DataFrame) -> Iterator[Plot]:
    best = best_rows(rows, max(MOST_CURVES, rows["learner"].nunique()))
    curves = record.of_settings("curves", best["setting"])
    best = best[best["setting"].isin(curves["setting"])]
    has = [name for name in curves if curves[name].notna().any()]
    choices = (("train_loss", "mistakes"), ("val_error", "val_loss", "mistakes"))
    names = list(dict.fromkeys(name for choice in choices for name in [n for n in choice if n in has][:1]))
    if not names:
        return
    styles = [{**style, "marker": "", "lw": 1.1} for style in line_styles(best["learner"])]
    styles[0]["lw"] = 2
    figure, grid = panels(len(names), legend=list(zip(best["label"], styles, strict=True)))
    for ax, name in zip(grid, names, strict=True):
        setting, epoch, value = columns_of(curves, "setting", "epoch", name)
        for place, (own, style) in enumerate(zip(best["setting"], styles, strict=True)):
            known = (setting == own) & ~np.isnan(value)
            marker = "o" if known.sum() <= 3 else ""
            ax.plot(epoch[known], value[known], **{**style, "marker": marker}, zorder=3 - place / 100)
        scale(ax.xaxis, spans_decades(epoch, 100), whole=True)
        scale(ax.yaxis, name.endswith("loss") and spans_decades(value[value > 0], 10))
        ax.set(xlabel="epoch", ylabel=_CAPTIONS.get(name, in_words(name)))
    caption = "The best settings; the best is drawn thick."
    if best["learner"].nunique() > 1:
        caption = (
            "The best settings, with every learner among them. Each has its own loss: compare only shapes."
        )
    yield Plot("curves", "Training curves", caption, figure)


def confusion(winner: dict[str, Any]) -> Iterator[Plot]:
    if not winner.get("confusion"):
        return
    counts = np.array(winner["confusion"]["counts"])
    caption = "The winner on the test rows, shaded by the share of each true class."
    if len(counts) > MOST_CLASSES:
        caption += f" These are the {MOST_CLASSES} largest of {len(counts):,} classes."
    kept = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:MOST_CLASSES])
    shares = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))[np.ix_(kept, kept)]
    counts = counts[np.ix_(kept, kept)]
    labels = [shortened(winner["confusion"]["labels"][at], 16) for at in kept]
    longest, side = 0.068 * max(map(len, labels)), max(2.3, 0.24 * len(kept))
    is_tight = (longest + 0.06) * len(labels) > side
    figure, (ax,) = panels(size=(side, side), left=0.5 + longest, bottom=0.55 + is_tight * 0.65 * longest)
    shades = LinearSegmentedColormap.from_list("", ["#f6f7f9", colour_of(winner["learner"])])
    ax.imshow(shades(shares, bytes=True), interpolation="none")
    for row, column in zip(*np.nonzero(counts + (len(kept) <= 5)), strict=True):
        ink = "white" if shares[row, column] > 0.7 else INK
        size = 9 if len(kept) <= 5 else 6.5
        ax.text(column, row, shown(counts[row, column]), ha="center", va="center", color=ink, size=size)
    slant: Style = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_tight else {}
    ax.set_xticks(range(len(kept)), labels, **slant)
    ax.set_yticks(range(len(kept)), labels)
    ax.set(xlabel="predicted class", ylabel="true class")
    ax.xaxis.set_label_coords(0.5, -(0.3 + is_tight * 0.65 * longest) / side)
    ax.tick_params(length=0)
    ax.grid(False)
    ax.spines[:].set_visible(False)
    yield Plot("confusion", "Confusion matrix", caption, figure)


def residuals(winner: dict[str, Any]) -> Iterator[Plot]:
    if not winner.get("residuals"):
        return
    predicted, actual = (
        np.array(evenly(winner["residuals"][key], 1000), float) for key in ("predicted", "actual")
    )
    figure, (ax,) = panels(size=(3.1, 2.5), left=0.85, right=0.35)
    ax.axhline(0, **RULE)
    ax.plot(predicted, actual - predicted, "o", color=colour_of(winner["learner"]), ms=3, alpha=0.5, mew=0)
    ax.set(xlabel="predicted value", ylabel="actual − predicted")
    caption = f"The winner's errors on {len(actual):,} test rows. A pattern shows what the model misses."
    yield Plot("residuals", "Residuals", caption, figure)


def largest_weights(winner: dict[str, Any], classes: list[str]) -> Iterator[Plot]:
    weights = [each for each in winner.get("largest_weights") or () if each["weight"]][:MOST_WEIGHTS]
    if not weights:
        return
    has_classes = len(classes) > 2
    names = [
        shortened(each["name"], 28) + has_classes * f" → {shortened(each.get('class'), 14)}"
        for each in weights
    ]
    height = max(1.2, 0.165 * len(names))
    figure, (ax,) = panels(size=(2.7, height), left=0.3 + 0.069 * max(map(len, names)))
    places = np.arange(len(names))
    ax.hlines(places, 0, [each["weight"] for each in weights], color=colour_of(winner["learner"]), lw=7.5)
    ax.axvline(0, color=INK, lw=0.7)
    for place, name in enumerate(names):  # plain texts cost a fraction of ticks
        ax.text(-0.02, place, name, transform=ax.get_yaxis_transform(), ha="right", va="center", size=8)
    favours = f" (positive favours {shortened(classes[1], 16)})" if len(classes) == 2 else ""
    ax.set(yticks=[], ylim=(len(names) - 0.4, -0.6), xlabel=f"weight{favours}")
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x")
    yield Plot("weights", "Largest weights", "On the scaled features, where sizes compare.", figure)
