"""How many mistakes the perceptron and Winnow can make, in any order and over any number of passes."""

import math
from dataclasses import dataclass

import numpy as np

from kernels.separation import signed_points, widest_separator
from pipeline.theory.case import Case, first_unmet

NAMES = {"perceptron": "Novikoff mistake bound", "winnow": "Littlestone mistake bound"}
MAX_MARGIN_ENTRIES = 2_000_000  # the margin of a larger data set takes too long to find


@dataclass(frozen=True)
class Geometry:
    """For each trial's target: ‖x‖ ≤ radius and |u·x − threshold| ≥ margin, where ‖u‖ = norm."""

    radius: np.ndarray
    norm: np.ndarray
    threshold: np.ndarray
    margin: np.ndarray  # 0 when there is none, and NaN when it is not known

    @classmethod
    def of_rows(cls, X: np.ndarray, y: np.ndarray, bias: bool) -> "Geometry":
        """That of the best separator of a data set."""
        if math.prod(X.shape) > MAX_MARGIN_ENTRIES:
            return cls(*np.array([1, 1, 0, np.nan]))
        best = widest_separator(signed_points(X, y, bias))
        if best is None:
            return cls(*np.array([1.0, 1, 0, 0]))
        u, threshold = (best.weights[:-1], -best.weights[-1]) if bias else (best.weights, 0)
        return cls(*np.array([np.linalg.norm(X, axis=1).max(), np.linalg.norm(u), threshold, 1]))


@dataclass(frozen=True)
class MistakeBound:
    """Each trial's bound and what it assumes, or None and the assumption that fails."""

    values: np.ndarray | float | None
    terms: str


def mistake_bound(case: Case, geometry: Geometry) -> MistakeBound:
    if case.learner.name not in NAMES:
        return MistakeBound(None, "")
    unmet = first_unmet(
        (case.task.classes == 2, "There are more than two classes."),
        (not case.has_random_labels, "The labels are noisy, so no hypothesis is always right."),
    )
    if unmet:
        return MistakeBound(None, unmet)
    return _novikoff(case, geometry) if case.learner.name == "perceptron" else _littlestone(case)


def _novikoff(case: Case, geometry: Geometry) -> MistakeBound:
    learner = case.learner
    unmet = first_unmet(
        (not np.isnan(geometry.margin).any(), "The data set is too large for its margin to be computed."),
        (bool(np.isfinite(geometry.radius).all()), "The inputs have no bounded norm."),
        (bool(np.all(geometry.margin > 0)), _why_no_margin(case)),
        (learner.bias or not np.any(geometry.threshold), "The target has a threshold, the learner none."),
    )
    if unmet:
        return MistakeBound(None, unmet)
    growth = geometry.radius**2 + learner.bias + 2 * learner.margin  # of ‖w‖², at most, in an update
    values = growth * (geometry.norm**2 + geometry.threshold**2) / geometry.margin**2
    values = np.round(values, 6)  # or a whole number could fall just short of itself
    return MistakeBound(values, "The inputs are bounded, and a hyperplane separates them by a margin.")


def _why_no_margin(case: Case) -> str:
    if case.concept is None or (case.target == "parity" and case.concept.k > 1):
        return "No hyperplane separates the classes by a margin."
    if case.data.name == "boolean":
        return "The target's margin on these bits is not known."
    return "No hyperplane separates the classes by a margin: set concept.margin."


def _littlestone(case: Case) -> MistakeBound:
    learner = case.learner
    alpha, theta = learner.alpha, learner.theta
    if case.target != "disjunction":
        return MistakeBound(None, "It needs concept=disjunction.")
    unmet = first_unmet(
        (learner.variant != "balanced", "It is for Winnow1 and Winnow2, not for the balanced form."),
        (learner.doubling or not case.concept.negations, "The target has negations: set learner.doubling."),
        (theta >= 1 / alpha, "θ is below 1/α."),
    )
    if unmet:
        return MistakeBound(None, unmet)
    inputs = case.task.inputs * (2 if learner.doubling else 1)
    promotions = case.concept.k * (1 + math.log(theta, alpha))
    if learner.variant == "winnow1":
        value = alpha * promotions + inputs / theta
    else:
        value = (alpha + 1) * promotions + alpha * inputs / ((alpha - 1) * theta)
    return MistakeBound(value, "The target is a monotone disjunction of k of its inputs, and θ ≥ 1/α.")
