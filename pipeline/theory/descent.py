"""A sweep of gradient descent, beside the limit on its step and the direction in which it ends."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kernels.fit import Examples
from kernels.linalg import angle
from kernels.separation import Separator, signed_points, widest_separator
from pipeline.settings.study import Setting
from pipeline.settings.tables import axes_text
from pipeline.theory.comparison import MAX_SERIES, Comparison, Series

MAX_ENTRIES = 2_000_000  # in the training data: theory must stay a small part of a sweep's cost
MAX_INPUTS = 1000
POINTS = range(3, 201)  # along the axis
OFF_THE_CHART = 1e6  # times the loss at the start


@dataclass(frozen=True)
class Path:
    """Settings that differ along one axis, their training data, and the models that they ended with."""

    label: str
    learners: list[Any]
    epochs: np.ndarray  # that each ran
    examples: Examples
    models: Callable[[], Sequence[Any]]

    @property
    def design(self) -> np.ndarray:
        """The inputs, and a constant one for a bias."""
        X = self.examples.X
        X = X if isinstance(X, np.ndarray) else X.toarray()
        return np.column_stack([X, np.ones(len(X))]) if self.learners[0].bias else X

    def parameters(self) -> np.ndarray:
        """A row for each setting, to match `design`; NaN for one that diverged."""
        rows = np.full((len(self.learners), self.examples.X.shape[1] + 1), np.nan)
        for row, model in zip(rows, self.models(), strict=True):
            if model is not None:
                row[:-1], row[-1] = model.weights[0], model.bias[0]
        return rows if self.learners[0].bias else rows[:, :-1]


def compare(
    settings: Sequence[Setting],
    results: pd.DataFrame,
    examples_of: Callable[[Any], Examples],
    models_of: Callable[[list[Setting]], Sequence[Any]],
) -> list[Comparison]:
    """For one problem's resolved settings.

    `examples_of` gives a learner's training data. `models_of` gives the models trained on those, each
    with `weights` and `bias`, or None where it diverged. Neither is called unless a result applies.
    """

    def paths(axis: str, applies: Callable[[Any], bool]) -> Iterator[Path]:
        for label, own in _along(
            axis, [each for each in settings if axis in each.axes and applies(each.learner)]
        ):
            rows = results.set_index("setting").loc[[each.index for each in own]]
            examples = examples_of(own[0].learner)
            if _suits(examples) and not rows["status"].isin(["pruned", "failed"]).any():
                learners, epochs = [each.learner for each in own], rows["epochs"].to_numpy(float)
                yield Path(label, learners, epochs, examples, lambda own=own: models_of(own))  # type: ignore[misc]

    found = (
        _step_limit(list(paths("learner.lr", _has_step_limit))),
        _implicit_bias(list(paths("learner.epochs", _has_implicit_bias))),
    )
    return [comparison for comparison in found if comparison]


def _along(axis: str, settings: list[Setting]) -> list[tuple[str, list[Setting]]]:
    groups: dict[str, list[Setting]] = {}
    for setting in settings:
        others = {"learner": setting.learner.name} | setting.axes | setting.problem.axes
        del others[axis]
        groups.setdefault(axes_text(others), []).append(setting)
    key = axis.partition(".")[2]
    long = [(label, own) for label, own in groups.items() if len(own) in POINTS]
    return [
        (label, sorted(own, key=lambda each: getattr(each.learner, key))) for label, own in long[:MAX_SERIES]
    ]


def _suits(examples: Examples) -> bool:
    rows, inputs = examples.X.shape
    return (
        examples.classes <= 2
        and examples.weights is None
        and rows * inputs <= MAX_ENTRIES
        and inputs <= MAX_INPUTS
    )


def _is_plain(learner: Any) -> bool:
    return (learner.optimizer, learner.schedule, learner.keep, learner.activation) == (
        "plain",
        "constant",
        "last",
        "identity",
    ) and not (learner.l1 or learner.patience)


def _has_step_limit(learner: Any) -> bool:
    return learner.batch_size == 0 and learner.loss in ("squared", "logistic") and _is_plain(learner)


def _has_implicit_bias(learner: Any) -> bool:
    return learner.loss == "logistic" and learner.l2 == 0 and _is_plain(learner)


def _step_limit(paths: list[Path]) -> Comparison | None:
    if not paths:
        return None
    series, marks, sentences = zip(*map(_losses_by_step, paths), strict=True)
    return Comparison(
        name="step_size_limit",
        title="Training loss against the step size",
        caption=" ".join(sentences[:2]),
        x_label="step size lr",
        y_label="training loss",
        marks=list({mark["x"]: mark for mark in marks}.values()),
        series=list(series),
    )


def _losses_by_step(path: Path) -> tuple[Series, dict[str, Any], str]:
    """Descent cannot overshoot while its step is below 2 over the objective's largest curvature."""
    design, y, learner = path.design, path.examples.y, path.learners[0]
    steps, is_squared = np.array([each.lr for each in path.learners]), learner.loss == "squared"
    hessian = (2 if is_squared else 0.25) * design.T @ design / len(y)
    penalised = np.arange(path.examples.X.shape[1])
    hessian[penalised, penalised] += learner.l2
    curvatures, directions = np.linalg.eigh(hessian)
    limit = 2 / curvatures[-1]

    def losses(parameters: np.ndarray) -> np.ndarray:
        scores = (design @ row for row in parameters)
        return np.array([np.mean((y - s) ** 2 if is_squared else np.logaddexp(0, s) - y * s) for s in scores])

    with np.errstate(over="ignore", invalid="ignore"):
        start, measured = losses(np.zeros((1, design.shape[1])))[0], losses(path.parameters())
        theory = np.full(len(steps), np.nan)
        if is_squared:
            # Along each direction, every step leaves 1 − lr·curvature of the way to the optimum.
            optimum = directions.T @ np.linalg.lstsq(hessian, 2 * design.T @ y / len(y), rcond=None)[0]
            left = (1 - steps[:, None] * curvatures) ** np.rint(path.epochs)[:, None]
            theory = losses(((1 - left) * optimum) @ directions.T)
    diverged = ~(measured < OFF_THE_CHART * start)
    theory[diverged | ~(theory < OFF_THE_CHART * start)] = np.nan
    series = Series(
        path.label, learner.name, steps, np.where(diverged, np.nan, measured), theory, diverged=diverged
    )

    rising = steps[~(measured <= start)]
    outcome = (
        f"the smallest step that ends above the starting loss is {rising[0]:.4g}"
        if rising.size
        else "no step tried raises the loss"
    )
    claim = "is stable exactly when" if is_squared else "is sure to be stable when"
    sentence = f"On this data {path.label} {claim} lr < {limit:.4g}; {outcome}."
    return series, {"x": float(limit), "label": f"{'limit' if is_squared else 'safe'} {limit:.3g}"}, sentence


def limiting_path(points: np.ndarray, best: Separator, travel: np.ndarray) -> np.ndarray:
    """Soudry et al. 2018: w → ŵ·ln(travel) + a constant, where travel is lr times the updates made.

    The support vectors fix that constant when they span the inputs; otherwise this gives NaN.
    """
    support = best.duals > 0
    if support.sum() != points.shape[1]:
        return np.full((len(travel), points.shape[1]), np.nan)
    constant = np.linalg.lstsq(points[support], -np.log(best.duals[support] * len(points)), rcond=None)[0]
    return np.log(travel)[:, None] * best.weights + constant


def _implicit_bias(paths: list[Path]) -> Comparison | None:
    series = []
    for path in paths:
        learner, points = path.learners[0], signed_points(path.design, path.examples.y, bias=False)
        if (best := widest_separator(points)) is None:
            continue
        updates = math.ceil(len(points) / learner.batch_size) if learner.batch_size else 1
        limit = limiting_path(points, best, learner.lr * updates * path.epochs)
        limit[~((limit @ points.T).min(axis=1) > 1)] = np.nan  # it takes the loss for an exponential
        angles = (np.degrees(angle(w, best.weights)) for w in (path.parameters(), limit))
        series.append(Series(path.label, learner.name, path.epochs, *angles))
    if not series:
        return None
    first = series[0]
    caption = (
        f"The data is separable, so {first.label} turns towards the separator of largest margin, "
        f"as 1/ln t: it is {first.measured[0]:.2f}° away at epoch {first.x[0]:,.0f} and "
        f"{first.measured[-1]:.2f}° at epoch {first.x[-1]:,.0f}"
    )
    return Comparison(
        name="implicit_bias",
        title="Angle to the separator of largest margin",
        caption=caption
        + ("." if np.isnan(first.theory[-1]) else f", where the limiting path has {first.theory[-1]:.2f}°."),
        x_label="epochs t",
        y_label="angle in degrees",
        log_y=False,
        series=series,
    )
