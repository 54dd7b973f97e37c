"""What MLflow is told about a run, as plain values that it accepts."""

import hashlib
import json
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pipeline.passwords import redacted
from pipeline.review.record import Record, Row, best_rows, numbers_of, rows_of
from pipeline.review.text import counted, is_number, printable, shortened, shown

CURVE_POINTS = 24  # of a sweep's curves; the whole of them is in curves.parquet
_SWEEP_CURVES = ("train_loss", "mistakes", "val_loss", "val_error")
_PAC_CURVES = ("error_mean", "error_q50", "error_q95", "mistakes_mean")
_NOT_METRICS = {"setting", "problem", "epsilon", "delta"}
# `resume` and `report` may change these, and a parameter can never change.
_AMENDABLE = ("executor", "tracking", "report", "out", "device", "pac.epsilon", "pac.delta", "pac.confidence")
_SAID_ELSEWHERE = ("kind", "command", "title", "description")
_LINE = 100
# Signs that are markup anywhere, then those that are in some places: emphasis, links, emoji, lists.
_MARKUP = re.compile(
    r"[\\`*\[\]<>&|~#@$]|(?<![^\W_])_|_(?![^\W_])|:(?! )|(?i:(?<=www))\.|^[-+=\s]|\s$|^\d(?=\d*[.)])"
)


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


def _flat(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Dotted keys. Several options of one group go under their names, and a name's repeats get numbers."""
    if isinstance(value, list) and value and all(isinstance(option, dict) for option in value):
        names = [str(option.get("name")) for option in value]
        yield f"{key}.name", list(dict.fromkeys(names))
        for at, (name, option) in enumerate(zip(names, value, strict=True)):
            number = f"_{names[:at].count(name) + 1}" if names.count(name) > 1 else ""
            yield from _flat(f"{key}.{name}{number}", {**option, "name": None})
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _flat(f"{key}.{name}", item)
    elif value not in (None, "", []):
        yield key, value


def parent_params(config: dict[str, Any], kind: str) -> dict[str, str]:
    """The config, under `config.` so that an axis's list does not share a column with its values."""
    left_out = (*_AMENDABLE, *_SAID_ELSEWHERE, "trace", "pac" if kind == "sweep" else "search")
    prefixes = tuple(f"config.{name}." for name in left_out)
    flat = ((key, value) for key, value in _flat("config", config) if not f"{key}.".startswith(prefixes))
    return {clean_key(key): clean_value(value) for key, value in flat}


def parent_tags(summary: dict[str, Any]) -> dict[str, str]:
    facts = {key: summary.get(key) for key in ("kind", "command", "code_version", "data_hash", "answer")}
    facts["devices"] = ", ".join(summary.get("devices") or ())
    facts["data"] = ", ".join(dict.fromkeys(str(p["data"].get("name")) for p in summary.get("problems", ())))
    return {f"paclab.{key}": clean_value(value) for key, value in facts.items() if value}


def markdown_text(text: str) -> str:
    """Text with no markup, links or HTML, in short lines, since the dashboard scrolls rather than wraps."""
    lines = textwrap.wrap(printable(text), _LINE, break_long_words=False, break_on_hyphens=False)
    return "\n".join(_MARKUP.sub(lambda sign: f"&#{ord(sign.group())};", line) for line in lines)


def description(summary: dict[str, Any], children: int | None = None, rows: int = 0) -> str:
    """The parent's Markdown, within MLflow's 8,000 characters for a tag."""
    parts = [f"**{markdown_text(shortened(summary.get('answer') or 'No answer yet.', 700))}**"]
    noun = "setting" if summary["kind"] == "sweep" else "result"
    if children == rows:
        parts.append(f"Every {noun} has a child run. The artifacts hold the full table.")
    elif children is not None:
        parts.append(
            f"The best {children:,} of {counted(rows, noun)} have a child run, each learner's best too."
            "\n`tracking.children=all` logs them all, and the artifacts hold the full table."
        )
    command = shortened(redacted(summary["command"]), 2000)
    parts.append(f"To repeat it:\n\n    {_continued(command)}")
    for remark in filter(None, [summary.get("description"), *summary.get("notes", ())]):
        if len("\n\n".join(parts)) + len(text := markdown_text(remark)) < 7900:
            parts.append(text)
    return "\n\n".join(parts)


def _continued(command: str) -> str:
    """A long shell command over several indented lines, broken only between its words."""
    lines = [""]
    for word in re.findall(r"""(?:'[^']*'|"[^"]*"|\S)+""", command):
        if lines[-1] and len(lines[-1] + word) > _LINE - 10:
            lines.append("  ")
        lines[-1] += f"{word} "
    return "\\\n    ".join(lines).rstrip()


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
    params = {key: value for key, value in resolved.items() if not key.startswith("data.")}
    params |= {key: value for key, value in axes.items() if value is not None}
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
