"""What MLflow is told about a run, as plain values that it accepts."""

import hashlib
import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pipeline.review.record import Record, Row, best_rows, numbers_of, rows_of
from pipeline.review.text import counted, is_number, printable, redacted, shortened, shown

CURVE_POINTS = 24  # of a sweep's curves; the whole of them is in curves.parquet
_SWEEP_CURVES = ("train_loss", "mistakes", "val_loss", "val_error")
_PAC_CURVES = ("error_mean", "error_q50", "error_q95", "mistakes_mean")
_NOT_METRICS = {"setting", "problem", "epsilon", "delta"}
# `resume` and `report` may change these, and a parameter can never change.
_AMENDABLE = ("executor", "tracking", "report", "out", "device", "pac.epsilon", "pac.delta", "pac.confidence")


@dataclass(frozen=True)
class Child:
    name: str
    status: str
    params: dict[str, str]
    tags: dict[str, str]
    metrics: list[tuple[str, float, int]]  # name, value, step

    @property
    def digest(self) -> str:
        """Equal for equal contents, which is how a later upload knows the runs that it can keep."""
        return hashlib.sha256(json.dumps(list(vars(self).values())).encode()).hexdigest()[:32]


def clean_key(name: str) -> str:
    return re.sub(r"[^\w. -]", "_", name).lstrip(".")[:250] or "_"


def clean_value(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, bool | list | dict) else str(value)
    return shortened(redacted(text), 6000)


def finite_metrics(values: dict[str, Any]) -> dict[str, float]:
    return {clean_key(name): float(value) for name, value in values.items() if is_number(value)}


def _flat(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in config.items():
        if isinstance(value, dict):
            flat.update(_flat(value, f"{prefix}{key}."))
        elif value is not None and value != "" and value != []:
            flat[f"{prefix}{key}"] = value
    return flat


def parent_params(config: dict[str, Any]) -> dict[str, str]:
    """The config, under `config.` so that an axis's list does not share a column with its values."""
    return {
        clean_key(f"config.{key}"): clean_value(value)
        for key, value in _flat(config).items()
        if not any(f".{name}." in f".{key}." for name in _AMENDABLE)
    }


def parent_tags(summary: dict[str, Any]) -> dict[str, str]:
    facts = {key: summary.get(key) for key in ("kind", "command", "code_version", "data_hash", "answer")}
    facts["devices"] = ", ".join(summary.get("devices") or ())
    facts["data"] = ", ".join(dict.fromkeys(str(p["data"].get("name")) for p in summary.get("problems", ())))
    return {f"paclab.{key}": clean_value(value) for key, value in facts.items() if value}


def markdown_text(text: str) -> str:
    """Text with no markup, links or HTML: every sign that Markdown might read becomes an entity."""
    return re.sub(r"[^\w ,;%]|_", lambda sign: f"&#{ord(sign.group())};", printable(text))


def description(summary: dict[str, Any], children: int | None = None, rows: int = 0) -> str:
    """The parent's Markdown, within MLflow's 8,000 characters for a tag."""
    parts = [f"**{markdown_text(shortened(summary.get('answer') or 'No answer yet.', 700))}**"]
    if children is not None:
        noun = "setting" if summary["kind"] == "sweep" else "result"
        if children == rows:
            parts.append(f"Every {noun} has a child run ({rows:,} in all).")
        else:
            parts.append(
                f"The best {children:,} of {counted(rows, noun)} have a child run, with every learner among "
                "them where there is room; `tracking.children=all` logs them all."
            )
        parts[-1] += " The artifacts hold the full table, and any report and figures."
    parts.append("To repeat it:\n\n    " + shortened(redacted(summary.get("command", "")), 2000))
    remarks = [summary.get("description"), *summary.get("notes", ())]
    for remark in filter(None, remarks):
        if len("\n\n".join(parts)) + len(text := markdown_text(remark)) < 7900:
            parts.append(text)
    return "\n\n".join(parts)


def _curve_metrics(record: Record, curve: pd.DataFrame) -> list[tuple[str, float, int]]:
    """A setting's curves, stepped by epoch or sample size, and the best value of each."""
    steps = curve["epoch" if record.is_sweep else "m"].to_numpy()
    metrics = []
    for name in _SWEEP_CURVES if record.is_sweep else _PAC_CURVES:
        values = numbers_of(curve[name]) if name in curve else np.empty(0)
        known = np.flatnonzero(~np.isnan(values))
        if not len(known):
            continue
        if name in ("val_loss", "val_error", "error_mean"):
            metrics.append((f"best_{name}", float(values[known].min()), 0))
        if name == "error_mean":
            metrics.append((f"final_{name}", float(values[known[-1]]), 0))
        if record.is_sweep:
            known = known[np.unique(np.linspace(0, len(known) - 1, CURVE_POINTS).round().astype(int))]
        metrics += [(f"curve/{name}", float(values[at]), int(steps[at])) for at in known]
    return metrics


def _child(record: Record, row: Row, resolved: Row, curve: list[tuple[str, float, int]]) -> Child:
    axes = {axis.name: row[axis.name] for axis in record.axes}
    params = {**axes, **{key: value for key, value in resolved.items() if value is not None}}
    params.update(setting=row["setting"], learner=row["learner"])
    name = row["label"]
    if not record.is_sweep:
        for key, sign in (("epsilon", "ε"), ("delta", "δ")):
            params[f"pac.{key}"] = row[key]
            if len(record.summary[key]) > 1:
                name += f" {sign}={shown(row[key])}"
    tags = {"status": row["status"], "reason": row.get("reason"), "note": row.get("note")}
    tags["diverged"] = row["status"] == "diverged"
    final = finite_metrics({key: row[key] for key in row if key not in axes and key not in _NOT_METRICS})
    return Child(
        shortened(name, 200),
        "FAILED" if row["status"] == "failed" else "FINISHED",
        {clean_key(key): clean_value(value) for key, value in params.items() if value is not None},
        {f"paclab.{key}": clean_value(value) for key, value in tags.items() if value},
        [(key, value, 0) for key, value in final.items()] + curve,
    )


def children(record: Record, count: int | str) -> list[Child]:
    """The best settings' runs, best first."""
    best = best_rows(record.ranked, None if count == "all" else int(count))
    settings = best["setting"].unique()
    resolved = {row["setting"]: row for row in rows_of(record.of_settings("settings", settings))}
    curves = {
        setting: _curve_metrics(record, curve)
        for setting, curve in record.of_settings("curves", settings).groupby("setting")
    }
    return [
        _child(record, row, resolved.get(row["setting"], {}), curves.get(row["setting"], []))
        for row in rows_of(best)
    ]
