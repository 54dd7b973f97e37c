"""A measurement with the theory for it, in the one form that the report draws."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from pipeline.runs.folder import RunFolder

MAX_SERIES = 12  # more than this cannot be read in one figure
MAX_FIGURES = 12


@dataclass(frozen=True)
class Series:
    """Measured points, with an error bar where they have one, and the theory at the same x."""

    label: str
    learner: str
    x: np.ndarray
    measured: np.ndarray
    theory: np.ndarray  # NaN where it says nothing
    low: np.ndarray | float = np.nan
    high: np.ndarray | float = np.nan
    diverged: np.ndarray | bool = False


@dataclass(frozen=True, kw_only=True)
class Comparison:
    name: str
    title: str
    caption: str
    x_label: str
    y_label: str
    log_x: bool = True
    log_y: bool = True
    marks: list[dict[str, Any]] = field(default_factory=list)  # vertical lines: {x, label}
    series: list[Series]  # at most MAX_SERIES
    covered: int = 0  # how many there would be without that limit


def save(comparisons: list[Comparison], folder: RunFolder) -> list[dict[str, Any]]:
    """Writes the table `comparisons`, and returns what `summary.json` says of each."""
    comparisons = comparisons[:MAX_FIGURES]
    names = [comparison.name for comparison in comparisons]
    comparisons = [
        replace(comparison, name=f"{comparison.name}_{repeat + 1}")
        if (repeat := names[:position].count(comparison.name))
        else comparison
        for position, comparison in enumerate(comparisons)
    ]
    frames = [
        pd.DataFrame({"name": comparison.name, **vars(series)}).rename(columns={"label": "series"})
        for comparison in comparisons
        for series in comparison.series
    ]
    if frames:
        folder.write_table("comparisons", pd.concat(frames, ignore_index=True).replace(np.inf, np.nan))
    return [_described(comparison) for comparison in comparisons]


def _described(comparison: Comparison) -> dict[str, Any]:
    entry = {key: value for key, value in vars(comparison).items() if key not in ("series", "covered")}
    if comparison.covered > len(comparison.series):
        entry["caption"] += (
            f" This is for the first {len(comparison.series)} of {comparison.covered:,} series."
        )
    return entry
