"""How m grows along an axis: a power law against a logarithm, with bootstrap intervals."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pipeline.complexity.interval import rate_crossing
from pipeline.complexity.record import Record, fails
from pipeline.review.text import percent
from pipeline.settings.study import Setting
from pipeline.settings.tables import axes_text

RESAMPLES = 1000
BLOCKS = 500  # trials are resampled in this many blocks, so that the cost does not grow with them
POOR_FIT = 0.15  # a law with a larger residual is not offered as the answer
AXES = ("data.dim", "concept.k", "concept.margin", "concept.noise")
LAW_COLUMNS = (
    "law axis learner label settings epsilon delta variable points exponent exponent_low exponent_high "
    "coefficient slope slope_low slope_high intercept power_residual log_residual power_share preferred text"
)
CURVE_COLUMNS = "law x power power_low power_high logarithm logarithm_low logarithm_high"


@dataclass(frozen=True)
class Point:
    """One row of the results. `needs` is m, then m in each resample; None unless m is bracketed."""

    setting: Setting
    epsilon: float
    delta: float
    regression: bool
    needs: np.ndarray | None

    @property
    def coordinates(self) -> dict[str, Any]:
        setting = self.setting
        return {"learner": setting.learner.name} | setting.axes | setting.problem.axes


@dataclass(frozen=True)
class Fit:
    """Both laws, for the measured m and then for each resample. Residuals are RMS errors in ln m."""

    exponent: np.ndarray
    coefficient: np.ndarray
    slope: np.ndarray
    intercept: np.ndarray
    power_residual: np.ndarray
    log_residual: np.ndarray


def resampled_needs(record: Record, epsilon: float, deltas: Sequence[float]) -> dict[float, np.ndarray]:
    """m between the grid's sizes. Every call draws the same trials, which keeps shared trials paired."""
    starts = np.linspace(0, record.trials, min(BLOCKS, record.trials), endpoint=False).astype(int)
    counts = np.array([np.add.reduceat(fails(row, epsilon), starts, dtype=float) for row in record.error])
    weights = _block_weights(len(starts))
    rates = weights @ counts.T / (weights @ np.diff(starts, append=record.trials))[:, None]
    needs = {delta: rate_crossing(record.sizes, rates, delta, record.trials) for delta in deltas}
    return {delta: np.minimum(values, record.sizes[-1]) for delta, values in needs.items()}


@functools.lru_cache(maxsize=2)
def _block_weights(blocks: int) -> np.ndarray:
    draws = np.random.default_rng(0).multinomial(blocks, np.full(blocks, 1 / blocks), RESAMPLES)
    return np.vstack([np.ones(blocks), draws])


def fit_laws(variable: np.ndarray, needs: np.ndarray) -> Fit:
    """m = coefficient·v^exponent and m = intercept + slope·ln v, to `needs` [points, resamples].

    Both minimise relative errors, so that neither is favoured by the largest m.
    """
    design = np.column_stack([np.ones(len(variable)), np.log(variable)])
    power = np.linalg.lstsq(design, np.log(needs), rcond=None)[0]
    relative = design / needs.T[:, :, None]
    line = np.linalg.pinv(relative).sum(axis=2).T

    def residual(predicted: np.ndarray) -> np.ndarray:
        return np.sqrt(np.mean(np.log(np.maximum(predicted / needs, 1e-6)) ** 2, axis=0))

    residuals = residual(np.exp(design @ power)), residual(design @ line)
    return Fit(power[1], np.exp(power[0]), line[1], line[0], *residuals)


def law_tables(points: Sequence[Point], confidence: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables `laws` and `law_curves`."""
    rows: list[dict[str, Any]] = []
    curves = []
    for axis, others, series in _series(points):
        name, variable_at = _variable(axis, series[0].regression)
        x = np.array([point.coordinates.get(axis, point.epsilon) for point in series], float)
        with np.errstate(divide="ignore"):
            is_usable = np.isfinite(np.log(variable_at(x))) & [point.needs is not None for point in series]
        x, usable = x[is_usable], list(itertools.compress(series, is_usable))
        if len(usable) < 2:
            continue
        fit = fit_laws(variable_at(x), np.array([point.needs for point in usable]))
        row = {
            "law": len(rows),
            "axis": axis,
            "learner": others["learner"],
            "label": axes_text(others),
            "settings": list(dict.fromkeys(point.setting.index for point in usable)),
            "epsilon": np.nan if axis == "epsilon" else series[0].epsilon,
            "delta": series[0].delta,
            "variable": name,
            "points": len(usable),
        } | _estimates(fit, len(usable), confidence)
        rows.append(row | {"text": _sentence(row, series, confidence)})
        along = np.geomspace(x.min(), x.max(), 25) if x.min() > 0 else np.linspace(0, x.max(), 25)
        curves.append(
            pd.DataFrame({"law": row["law"], "x": along} | _bands(fit, variable_at(along), confidence))
        )
    drawn = pd.concat(curves, ignore_index=True) if curves else pd.DataFrame(columns=CURVE_COLUMNS.split())
    return pd.DataFrame(rows, columns=LAW_COLUMNS.split()), drawn


def fits_poorly(law: Mapping[Any, Any]) -> bool:
    return min(law["power_residual"], law["log_residual"]) > POOR_FIT


def growth_text(law: Mapping[Any, Any]) -> str:
    """The better law's form, as in `d^0.93` or `ln d`."""
    variable = law["variable"] if len(law["variable"]) == 1 else f"({law['variable']})"
    return f"ln {variable}" if law["preferred"] == "logarithm" else f"{variable}^{law['exponent']:.2f}"


def _series(points: Sequence[Point]) -> Iterator[tuple[str, dict[str, Any], list[Point]]]:
    """The points that differ along one axis only, with the values that they share."""
    for axis in (*AXES, "epsilon"):
        groups: dict[tuple[Any, ...], list[Point]] = {}
        for point in points:
            others = point.coordinates
            if axis == "epsilon" or others.pop(axis, None) is not None:
                key = (tuple(others.items()), point.delta, axis == "epsilon" or point.epsilon)
                groups.setdefault(key, []).append(point)
        for key, series in groups.items():
            yield axis, dict(key[0]), series


def _variable(axis: str, regression: bool) -> tuple[str, Callable[[Any], Any]]:
    """The quantity in which theory states the growth, which rises as the problem gets harder."""
    if axis == "concept.noise" and not regression:
        return "1/(1 − 2·noise)", lambda noise: 1 / (1 - 2 * noise)
    if axis in ("epsilon", "concept.margin"):
        return "1/ε" if axis == "epsilon" else "1/margin", lambda x: 1 / x
    return {"data.dim": "d", "concept.k": "k", "concept.noise": "σ"}[axis], lambda x: x


def _with_interval(name: str, values: np.ndarray, confidence: float) -> dict[str, Any]:
    low, high = np.quantile(values[1:], [(1 - confidence) / 2, (1 + confidence) / 2], axis=0)
    return {name: values[0], f"{name}_low": low, f"{name}_high": high}


def _estimates(fit: Fit, points: int, confidence: float) -> dict[str, Any]:
    """Either law fits two points exactly, so it takes three to prefer one."""
    share = np.mean(fit.power_residual[1:] < fit.log_residual[1:]) if points > 2 else np.nan
    preferred = "power" if share >= confidence else "logarithm" if 1 - share >= confidence else "undecided"
    residuals = {"power_residual": fit.power_residual[0], "log_residual": fit.log_residual[0]}
    return {
        **_with_interval("exponent", fit.exponent, confidence),
        **_with_interval("slope", fit.slope, confidence),
        **residuals,
        "coefficient": fit.coefficient[0],
        "intercept": fit.intercept[0],
        "power_share": share,
        "preferred": "undecided" if fits_poorly(residuals) else preferred,
    }


def _bands(fit: Fit, variable: np.ndarray, confidence: float) -> dict[str, Any]:
    power = fit.coefficient[:, None] * variable ** fit.exponent[:, None]
    line = fit.intercept[:, None] + fit.slope[:, None] * np.log(variable)
    return _with_interval("power", power, confidence) | _with_interval("logarithm", line, confidence)


def _sentence(law: dict[str, Any], series: list[Point], confidence: float) -> str:
    power = f"m ∝ {growth_text(law | {'preferred': 'power'})}"
    power += f" ({percent(confidence)} interval {law['exponent_low']:.2f} to {law['exponent_high']:.2f})"
    line = f"m = {law['slope']:,.1f} {growth_text(law | {'preferred': 'logarithm'})}"
    line += f" {'−' if law['intercept'] < 0 else '+'} {abs(law['intercept']):,.0f}"
    line += f" (slope {law['slope_low']:,.1f} to {law['slope_high']:,.1f})"
    off_power, off_line = (f"{law[name]:.1%}" for name in ("power_residual", "log_residual"))
    verdict = {
        "power": f"{power}, off by {off_power} against {off_line} for a logarithm",
        "logarithm": f"{line}, off by {off_line} against {off_power} for a power law",
        "undecided": f"{power}, which these points cannot tell from a logarithm",
    }[law["preferred"]]
    if fits_poorly(law):
        verdict = f"neither law fits, as {power} is off by {off_power} and a logarithm by {off_line}"
    asked = "" if law["axis"] == "epsilon" else f"ε = {law['epsilon']:g}, "
    left_out = f" It rests on {law['points']} of {len(series)} points." if law["points"] < len(series) else ""
    return f"{law['label']} at {asked}δ = {law['delta']:g}: {verdict}.{left_out}"
