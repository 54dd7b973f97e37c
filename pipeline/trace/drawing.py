"""The moving boundary of a classifier with two inputs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kernels.metrics import predictions, scores
from pipeline.review.style import GREY, INK, MARKERS, panels, paper_style, save
from pipeline.review.text import counted, shortened
from pipeline.trace.lesson import Lesson
from pipeline.trace.steps import Model, Step

MOMENTS = 7  # before the last panel
MOST_POINTS = 400
_CLASS_COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288")


def draw(lesson: Lesson, updates: Sequence[Step], final: Model | None, stem: Path) -> None:
    """A panel for each of a few updates, early ones most densely, and one for the model returned."""
    X = lesson.examples.X
    X = X if isinstance(X, np.ndarray) else X.toarray()
    low, high = X.min(axis=0), X.max(axis=0)
    border = 0.25 * np.where(high > low, high - low, 1)
    grid = np.stack(np.meshgrid(*np.linspace(low - border, high + border, 240).T), axis=-1)
    shown = np.linspace(0, len(X) - 1, min(len(X), MOST_POINTS)).astype(int)
    legend = [(name, _marker(index)) for index, name in enumerate(lesson.class_names[: len(MARKERS)])]
    legend += [("boundary", {"color": INK}), ("before the update", {"color": GREY, "linestyle": ":"})]
    moments = _spread(len(updates))
    with paper_style():
        figure, axes = panels(len(moments) + 1, columns=4, size=(1.8, 1.8), left=0.6, legend=legend)
        for ax in axes:
            for index in range(lesson.examples.classes):
                ax.plot(*X[shown][lesson.examples.y[shown] == index].T, **_marker(index))
            ax.set(
                xlabel=shortened(lesson.feature_names[0], 28), ylabel=shortened(lesson.feature_names[1], 28)
            )
            ax.grid(False)
        for ax, moment in zip(axes, moments, strict=False):
            step = updates[moment]
            _boundary(ax, lesson, grid, step.before, colors=GREY, linestyles=":")
            _regions(ax, lesson, grid, step.after)
            if len(step.X) == 1:
                ax.plot(*step.X[0], "o", markersize=11, markerfacecolor="none", color=INK)
            ax.set_title(f"step {step.number:,}: {counted(step.mistakes, 'mistake')}")
        if final:
            _regions(axes[-1], lesson, grid, final)
        axes[-1].set_title("the model returned" if final else "diverged")
        save(figure, stem)


def _spread(count: int) -> list[int]:
    """Distinct positions that grow geometrically."""
    wanted = np.geomspace(1, max(count, 1), min(count, MOMENTS)).round().astype(int) - 1
    return np.maximum(wanted, np.arange(len(wanted))).tolist()


def _marker(index: int) -> dict[str, Any]:
    colour, shape = _CLASS_COLOURS[index % len(_CLASS_COLOURS)], MARKERS[index % len(MARKERS)]
    return {"color": colour, "marker": shape, "markersize": 3, "linestyle": "none"}


def _regions(ax: Any, lesson: Lesson, grid: np.ndarray, model: Model) -> None:
    classes = lesson.examples.classes
    predicted = predictions(lesson.learner, scores(*model, grid.reshape(-1, 2)), classes).reshape(
        grid.shape[:2]
    )
    colours = [_marker(index)["color"] for index in range(classes)]
    ax.contourf(*grid.transpose(2, 0, 1), predicted, np.arange(classes + 1) - 0.5, colors=colours, alpha=0.13)
    _boundary(ax, lesson, grid, model, colors=INK, linestyles="-")


def _boundary(ax: Any, lesson: Lesson, grid: np.ndarray, model: Model, **style: Any) -> None:
    """Where a class's lead over the others, or a lone score over its cut, changes sign."""
    scored = grid @ model.weights.T + model.bias
    if len(model.bias) == 1:
        leads = [scored[..., 0] - lesson.learner.cut]
    else:
        leads = [scored[..., unit] - np.delete(scored, unit, -1).max(-1) for unit in range(len(model.bias))]
    for lead in leads:
        if lead.min() < 0 < lead.max():
            ax.contour(*grid.transpose(2, 0, 1), lead, [0], linewidths=1.2, **style)
