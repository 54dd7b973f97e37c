"""What theory says of m(ε, δ)."""

import bisect
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pipeline.theory.case import Case, first_unmet, has_threshold, least_squares_unmet
from pipeline.theory.formulas import least_squares_failure
from pipeline.theory.mistake_bounds import NAMES

_LARGEST = 10**15
_TOO_LARGE = "It is past 10¹⁵ examples."


@dataclass(frozen=True)
class SampleBound:
    """A value and what it assumes, or None and the assumption that fails."""

    name: str
    kind: str  # "upper", "lower" or "exact"
    value: float | None
    terms: str


def vc_upper(dimension: int, epsilon: float, delta: float) -> int:
    """Any consistent learner has error ≤ (2/m)(v·log₂(2em/v) + log₂(2/δ)): Hanneke 2016, Lemma 4."""
    v = dimension
    return _first(v, lambda m: 2 / m * (v * math.log2(2 * math.e * m / v) + math.log2(2 / delta)) <= epsilon)


def vc_lower(dimension: int, epsilon: float, delta: float) -> float:
    return max((dimension - 1) / (32 * epsilon), (1 - epsilon) / epsilon * math.log(1 / delta))


def survivor_upper(mistakes: float, epsilon: float, delta: float) -> float:
    """By then one of the at most M + 1 hypotheses has had a run too long to be luck."""
    most = math.floor(mistakes)
    return (most + 1) * math.ceil(math.log((most + 1) / delta) / epsilon) + most


def least_squares_m(inputs: int, sigma: float, epsilon: float, delta: float) -> int:
    return _first(inputs, lambda m: least_squares_failure(m, inputs, sigma, epsilon) <= delta)


def sample_bounds(
    case: Case, epsilon: float, delta: float, *, mistakes: float, fitted_to: int, representable: bool
) -> Iterator[SampleBound]:
    """`mistakes` is a mistake bound or NaN. `fitted_to` is the largest size, or 0 unless all trials fit."""
    learner, inputs = case.learner, case.task.inputs
    if case.task.classes == 0:
        if learner.name == "least_squares":
            yield _least_squares(case, epsilon, delta)
        return
    binary = (case.task.classes == 2, "There are more than two classes.")

    dimension = inputs + has_threshold(learner)
    value = vc_upper(dimension, epsilon, delta)
    # Small samples are easy to fit, which says nothing of one as large as the bound.
    is_separable = case.concept is not None or not math.isnan(mistakes)
    unseen = f"The trials were seen to fit only {fitted_to:,} examples, fewer than the bound needs"
    unmet = first_unmet(
        binary,
        (not case.has_random_labels, "The labels are noisy."),
        (representable, "The learner cannot represent the target."),
        (learner.keep in ("last", "pocket"), f"With learner.keep={learner.keep} it may not fit its sample."),
        (fitted_to > 0, "Not every trial is known to fit its sample: see learner.until_consistent."),
        (value < _LARGEST, _TOO_LARGE),
        (value <= fitted_to or is_separable, f"{unseen}, and the rows are not known to be separable."),
        (value <= fitted_to or learner.until_consistent, f"{unseen}: set learner.until_consistent=true."),
    )
    terms = f"Every trial fitted its sample, with a class of VC dimension at most {dimension:,}."
    yield SampleBound("VC upper bound", "upper", None if unmet else value, unmet or terms)

    if learner.name in NAMES:
        unmet = first_unmet(
            (not math.isnan(mistakes), "No mistake bound applies."),
            (learner.keep == "survivor", "It covers the longest survivor only: set learner.keep=survivor."),
            (learner.epochs == 1, "After the first pass the examples are not fresh."),
        )
        terms = "The learner has a mistake bound, makes one pass, and returns its longest survivor."
        limit = None if unmet else survivor_upper(mistakes, epsilon, delta)
        yield SampleBound("Online-to-PAC bound", "upper", limit, unmet or terms)

    unmet = first_unmet(
        (case.target == "halfspace" and not case.concept.margin, "The targets are not all halfspaces."),
        (
            not (case.concept and case.concept.fixed),
            "It is for a class of targets, not for one fixed target.",
        ),
        (epsilon <= 1 / 8 and delta <= 1 / 100, "It needs ε ≤ 1/8 and δ ≤ 1/100."),
        (inputs > 1, "It needs at least two inputs."),
    )
    terms = "It holds for the worst distribution, so an easy one may need fewer examples."
    yield SampleBound(
        "VC lower bound", "lower", None if unmet else vc_lower(inputs, epsilon, delta), unmet or terms
    )


def _least_squares(case: Case, epsilon: float, delta: float) -> SampleBound:
    name, inputs = "Exact law of least squares", case.task.inputs
    if unmet := least_squares_unmet(case):
        return SampleBound(name, "exact", None, unmet)
    m = least_squares_m(inputs, case.noise, epsilon, delta) if case.noise else inputs
    if m >= _LARGEST:
        return SampleBound(name, "exact", None, _TOO_LARGE)
    if m == inputs:
        return SampleBound(name, "exact", None, "It covers m ≥ d, and d examples are already enough.")
    return SampleBound(name, "exact", m, "Gaussian inputs and noise make the excess risk an F variable.")


def _first(start: int, holds: Callable[[int], bool]) -> int:
    """The least m ≥ start of a condition that, once true, stays true; the search ends past _LARGEST."""
    end = start
    while end < _LARGEST and not holds(end):
        end *= 2
    return start + bisect.bisect_left(range(start, end), True, key=holds)
