"""One setting's rows of the tables `curves`, `failure_rates` and `bounds`."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from pipeline.complexity.interval import Failures, Interval
from pipeline.complexity.options import Question
from pipeline.complexity.record import Record
from pipeline.theory.case import Case
from pipeline.theory.mistake_bounds import NAMES
from pipeline.theory.sample_bounds import sample_bounds

Columns = dict[str, np.ndarray]
PERCENTILES = (5, 25, 50, 75, 95)
CURVE_COLUMNS = [
    *["m", "error_mean", "error_sem"],
    *[f"error_q{percent:02}" for percent in PERCENTILES],
    *["mistakes_mean", "mistakes_max", "consistent_rate", "diverged_rate", "separable_rate"],
]
RATE_COLUMNS = ["epsilon", "m", "failures", "rate", "rate_low", "rate_high"]
BOUND_COLUMNS = "epsilon delta bound quantity kind applies value measured exceeded assumptions"


def curve(record: Record) -> Columns:
    """A statistic that a diverged trial makes infinite is left empty."""
    errors, trials = record.error, record.trials
    places = [math.ceil(trials * percent / 100) - 1 for percent in PERCENTILES]
    quantiles = np.array([np.sort(row)[places] for row in errors], float).T
    with np.errstate(invalid="ignore"):
        mean = errors.mean(axis=1, dtype=float)
        sem = np.array([row.std(dtype=float) for row in errors]) / np.sqrt(trials - 1)  # NaN for one trial
    statistics = [np.where(np.isfinite(values), values, np.nan) for values in (mean, sem, *quantiles)]
    diverged = 1 - np.array([np.isfinite(row).mean() for row in errors])
    tallies = (
        record.mistakes_mean,
        record.mistakes_max,
        record.consistent_rate,
        diverged,
        record.separable_rate,
    )
    return dict(zip(CURVE_COLUMNS, (record.sizes, *statistics, *tallies), strict=True))


def failure_rates(failures: Failures, epsilon: float, confidence: float) -> Columns:
    counts = failures.observed
    columns = (np.full(len(counts), epsilon), failures.sizes, counts, counts / failures.trials)
    return dict(zip(RATE_COLUMNS, (*columns, *failures.band(confidence)), strict=True))


def bounds(case: Case, record: Record, answers: Mapping[Question, Interval]) -> Iterator[dict[str, Any]]:
    if case.learner.name in NAMES:
        applies = not math.isnan(record.mistake_bound)
        yield {
            "bound": NAMES[case.learner.name],
            "quantity": "mistakes",
            "kind": "upper",
            "applies": applies,
            "value": record.mistake_bound,
            "measured": record.mistakes_max.max(),
            "exceeded": record.exceeded if applies else None,
            "assumptions": record.mistake_terms,
        }
    facts: dict[str, Any] = {
        "mistakes": record.mistake_bound,
        "fitted_to": int(record.sizes[-1]) if record.consistent_rate.min() == 1 else 0,
        "representable": not record.obstacle,
    }
    for (epsilon, delta), answer in answers.items():
        for bound in sample_bounds(case, epsilon, delta, **facts):
            yield {
                "epsilon": epsilon,
                "delta": delta,
                "bound": bound.name,
                "quantity": "m",
                "kind": bound.kind,
                "applies": bound.value is not None,
                "value": bound.value,
                "measured": answer.m,
                "assumptions": bound.terms,
            }
