"""The tables that the terminal and the report share, as cells of text."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from pipeline.review.record import Record, Row, rows_of
from pipeline.review.text import in_words, is_number, percent, shortened, shown


@dataclass(frozen=True)
class Column:
    heading: str
    key: str  # the results column that it shows and sorts by
    write: Callable[[Row], str] | None = None
    is_detail: bool = False  # left out of the terminal


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    rows: list[Row]

    def text(self, column: Column, row: Row) -> str:
        return shortened(column.write(row) if column.write else shown(row[column.key]), 300)

    @cached_property
    def numeric(self) -> set[str]:
        return {each.key for each in self.columns if any(is_number(row[each.key]) for row in self.rows)}


def table_of(frame: pd.DataFrame, columns: list[Column]) -> Table:
    """Leaves out the columns that hold nothing."""
    return Table(
        [each for each in columns if each.key in frame and frame[each.key].notna().any()], rows_of(frame)
    )


def interval(low: Any, high: Any, digits: int = 3) -> str:
    return f"{shown(low, digits)} to {shown(high, digits)}" if is_number(low) and is_number(high) else "–"


def _measure(heading: str, key: str, is_detail: bool = False) -> Column:
    """Ordinary scores get four decimals each, so that they line up."""

    def write(row: Row) -> str:
        value = row[key]
        return (
            f"{value:.4f}" if is_number(value) and (value == 0 or 0.001 <= abs(value) < 100) else shown(value)
        )

    return Column(heading, key, write, is_detail)


def _gap(row: Row) -> str:
    if row["gap"] is None:
        return "–"
    if row.get("gap_low") is None:
        return shown(row["gap"], 2)
    return f"{shown(row['gap'], 2)} ({interval(row['gap_low'], row['gap_high'], 2)})"


def _m_interval(row: Row) -> str:
    if row["m_high"] is None:
        return f"above {shown(row['m_low'])}" if row["m_low"] else "–"
    return f"({shown(row['m_low'])}, {shown(row['m_high'])}]"


def _sweep_columns(record: Record, setting: list[Column]) -> list[Column]:
    ranked_by = (
        f"{'train' if record.summary['ranked_on'] == 'training' else 'val'}_{record.summary['metric']}"
    )
    measure = "loss" if record.summary["metric"] in ("mse", "r2") else "error"
    others = [
        key for key in dict.fromkeys([f"val_{measure}", f"train_{measure}", "train_loss"]) if key != ranked_by
    ]
    return [
        Column("rank", "rank"),
        *setting,
        _measure(record.score_name, "score"),
        Column("gap to winner", "gap", _gap),
        Column("epochs", "epochs"),
        Column("status", "status"),
        *(_measure(in_words(key), key, is_detail=True) for key in others),
        Column("stopped by", "reason", lambda row: in_words(row["reason"] or "–"), is_detail=True),
    ]


def _pac_columns(record: Record, setting: list[Column]) -> list[Column]:
    return [
        *setting,
        Column("ε", "epsilon"),
        Column("δ", "delta"),
        Column("m", "m"),
        Column(f"{percent(record.summary['confidence'])} interval", "m_low", _m_interval),
        Column("trials", "trials"),
        Column("best constant's error", "constant_error", lambda row: shown(row["constant_error"], 3), True),
        Column("scoring", "scoring", lambda row: in_words(row["scoring"] or "–"), is_detail=True),
        Column("status", "status"),
    ]


def leaderboard(record: Record, rows: pd.DataFrame, by_axis: bool) -> Table:
    """Some results, problem by problem. A setting is one column of words, or one column an axis."""
    setting = [Column("setting", "label")]
    if by_axis:
        names = [axis.name for axis in record.axes if axis.name != "learner"]
        setting = [Column(name.removeprefix("learner."), name) for name in ("learner", *names)]
    if record.is_sweep:
        return table_of(rows.sort_values(["problem", "rank"]), _sweep_columns(record, setting))
    ordered = rows.sort_values(["problem", "epsilon", "delta", "rank"], ascending=[True, False, False, True])
    return table_of(ordered, _pac_columns(record, setting))


def bounds(record: Record, settings: pd.Series) -> tuple[Table, list[Row]]:
    """The bounds that apply to some settings, and for each other bound the assumption that fails."""
    frame = record.table("bounds")
    if frame.empty:
        return Table([], []), []
    names = record.table("results").drop_duplicates("setting")[["setting", "learner", "label"]]
    frame = frame[frame["setting"].isin(settings)].merge(names, on="setting")
    columns = [
        Column("setting", "label"),
        Column("bound", "bound"),
        Column("on", "quantity"),
        Column("kind", "kind"),
        Column("ε", "epsilon"),
        Column("δ", "delta"),
        Column("value", "value"),
        Column("measured", "measured"),
        Column("trials over it", "exceeded"),
    ]
    reasons = frame.groupby(["applies", "bound", "assumptions"], sort=False)["learner"].unique().reset_index()
    return table_of(frame[frame["applies"]], columns), rows_of(
        reasons.sort_values("applies", ascending=False, kind="stable")
    )
