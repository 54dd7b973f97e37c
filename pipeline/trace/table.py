"""Steps as lines of text."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kernels.metrics import predictions, scores
from pipeline.review.text import shortened
from pipeline.trace.lesson import Lesson
from pipeline.trace.steps import Model, Step

WIDTH = 64  # characters for one vector
MOST_UNITS = 3


def vector(values: np.ndarray, width: int = WIDTH) -> str:
    text = ", ".join(map(number, values[:width]))
    return f"({text})" if len(text) <= width else f"({text[: text.rindex(',', 0, width)]}, …)"


def number(value: Any) -> str:
    return f"{value + 0.0:.0f}" if abs(value) < 1e9 and value == round(value) else f"{value:.3g}"


def model_cells(model: Model, width: int = WIDTH) -> dict[str, str]:
    """The weights and the threshold θ = −bias, of each unit."""
    if len(model.bias) == 1:
        return {"w": vector(model.weights[0], width), "θ": number(-model.bias[0])}
    units = [vector(weights, width // MOST_UNITS) for weights in model.weights[:MOST_UNITS]]
    return {"w": " ".join(units + ["…"] * (len(model.bias) > MOST_UNITS)), "θ": vector(-model.bias)}


def lines(lesson: Lesson, steps: Sequence[Step]) -> list[str]:
    """A table whose `w` and `θ` are those after the step."""
    rows = [_cells(lesson, step) for step in steps]
    if not rows:
        return []
    table = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]


def _cells(lesson: Lesson, step: Step) -> dict[str, str]:
    learner, classes = lesson.learner, lesson.examples.classes
    cells = {"step": str(step.number), "pass": str(step.epoch)}
    scored = scores(*step.before, step.X)
    predicted = predictions(learner, scored, classes)

    def named(value: float) -> str:
        return shortened(lesson.class_names[int(value)], 20) if classes else number(value)

    if learner.batch_size == 1:
        score = np.ravel(scored)
        cells |= {"x": vector(step.X[0]), "label": named(step.y[0])}
        cells["w·x − θ"] = number(score[0]) if len(score) == 1 else vector(score)
        cells["predicted"] = named(predicted[0])
    else:
        cells["examples"] = str(len(step.rows))
        if classes:
            cells["wrong"] = str(np.count_nonzero(predicted != step.y))
        else:
            cells["squared error"] = number(np.mean((predicted - step.y) ** 2))
    if classes:
        cells["mistakes"] = str(step.mistakes)
    return cells | {"update": _update(lesson, step)} | model_cells(step.after)


def _update(lesson: Lesson, step: Step) -> str:
    if not step.updated:
        return ""
    if lesson.examples.classes == 2 and lesson.learner.update == "multiplicative":
        return "promote" if step.y[0] else "demote"
    change = step.after.weights - step.before.weights
    if lesson.examples.classes == 2 and not lesson.learner.loss and lesson.examples.weights is None:
        return "w += x" if step.y[0] else "w -= x"
    return (
        f"w += {vector(change[0], WIDTH // 2)}"
        if len(change) == 1
        else f"‖Δw‖ = {number(np.linalg.norm(change))}"
    )
