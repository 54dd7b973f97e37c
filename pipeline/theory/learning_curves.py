"""Measured curves of a sample-complexity study, beside the formulas for them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pipeline.theory import formulas
from pipeline.theory.case import Case, has_threshold, least_squares_unmet
from pipeline.theory.comparison import MAX_SERIES, Comparison, Series

LARGE_DIMENSION = 20  # below this the limits for large d are off by more than about 5%
_MEAN_ERRORS = {"hebb": formulas.hebb_error, "perceptron": formulas.perceptron_error}


@dataclass(frozen=True)
class Curve:
    """One setting's measurements at each sample size."""

    case: Case
    label: str
    trials: int
    sizes: np.ndarray
    mean: np.ndarray
    sem: np.ndarray
    separable: np.ndarray

    def series(self, measured: np.ndarray, sem: np.ndarray, theory: np.ndarray) -> Series:
        low, high = np.maximum(measured - 2 * sem, 0), measured + 2 * sem
        return Series(self.label, self.case.learner.name, self.sizes, measured, theory, low, high)


def compare(curves: Sequence[Curve]) -> list[Comparison]:
    """A comparison for each known result that covers any of the curves."""
    results = ((_has_limit_curve, _limit_curves), (_has_exact_risk, _risks), (_has_separability, _capacity))
    covered = (([curve for curve in curves if applies(curve)], build) for applies, build in results)
    return [build(chosen[:MAX_SERIES], len(chosen)) for chosen, build in covered if chosen]


def _has_limit_curve(curve: Curve) -> bool:
    case, learner = curve.case, curve.case.learner
    return (
        learner.name in _MEAN_ERRORS
        and (learner.epochs, learner.keep, learner.margin, learner.bias) == (1, "last", 0, False)
        and case.target == "halfspace"
        and case.concept.offset == case.concept.margin == 0
        and case.noise < 0.5
        and case.is_isotropic
        and case.task.inputs >= LARGE_DIMENSION
    )


def _limit_curves(curves: list[Curve], count: int) -> Comparison:
    """Against m/d, so that all dimensions fall on one curve."""
    series = []
    for each in curves:
        case, inputs = each.case, each.case.task.inputs
        theory = _MEAN_ERRORS[case.learner.name](each.sizes, inputs, case.noise)
        series.append(replace(each.series(each.mean, each.sem, theory), x=each.sizes / inputs))
    return Comparison(
        name="learning_curves",
        title="Mean error against its limit for large d",
        caption=f"The mean error is never more than {np.max(_gaps(series)):.1%} from its limit for large d.",
        x_label="examples for each input, m/d",
        y_label="mean true error",
        series=series,
        covered=count,
    )


def _has_exact_risk(curve: Curve) -> bool:
    case = curve.case
    return (
        case.learner.name == "least_squares"
        and not least_squares_unmet(case)
        and case.is_isotropic
        and case.noise > 0
    )


def _risks(curves: list[Curve], count: int) -> Comparison:
    """Where the true mean is infinite, that of the trials is one outlier's, and is not drawn."""
    series = []
    for each in curves:
        theory = formulas.least_squares_risk(each.sizes, each.case.task.inputs, each.case.noise)
        series.append(each.series(np.where(np.isnan(theory), np.nan, each.mean), each.sem, theory))
    gaps = _gaps(series)
    typical = (
        f"The mean excess risk is typically {np.median(gaps):.1%} from its formula. " if gaps.size else ""
    )
    return Comparison(
        name="least_squares_risk",
        title="Risk of least squares against its formula",
        caption=f"{typical}Within one example of m = d the true mean is infinite.",
        x_label="examples m",
        y_label="mean excess risk",
        marks=[{"x": d, "label": "m = d"} for d in sorted({each.case.task.inputs for each in curves})],
        series=series,
        covered=count,
    )


def _has_separability(curve: Curve) -> bool:
    return not np.isnan(curve.separable).any()


def _capacity(curves: list[Curve], count: int) -> Comparison:
    series, capacities = [], set()
    for each in curves:
        case, share = each.case, each.separable
        theory = np.full(len(share), np.nan)
        if case.noise == 0.5 and case.data.name in ("sphere", "gaussian") and case.task.inputs > 1:
            weights = case.task.inputs + has_threshold(case.learner)
            theory = formulas.separable_share(each.sizes, weights)
            capacities.add(2 * weights)
        series.append(each.series(share, np.sqrt(share * (1 - share) / each.trials), theory))
    gaps = np.concatenate([np.abs(each.measured - each.theory) for each in series])
    return Comparison(
        name="separability",
        title="Share of samples that a hyperplane separates",
        caption=f"At every size the separable share is within {np.nanmax(gaps):.3f} of Cover's count."
        if capacities
        else "Cover's count does not apply: it needs real-valued inputs and concept.noise=0.5.",
        x_label="examples m",
        y_label="share separable",
        log_x=any(each.sizes[-1] > 30 * each.sizes[0] for each in curves),
        log_y=False,
        marks=[{"x": m, "label": f"m = {m}"} for m in sorted(capacities)],
        series=series,
        covered=count,
    )


def _gaps(series: list[Series]) -> np.ndarray:
    """Relative distances from the theory, wherever it has a value."""
    gaps = np.concatenate([np.abs(each.measured / each.theory - 1) for each in series])
    return gaps[np.isfinite(gaps)]
