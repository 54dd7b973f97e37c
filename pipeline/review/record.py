"""A finished run as its reviewers need it: the terminal, the report and MLflow all read it through here."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet

from pipeline.review.text import counted, in_words, printable
from pipeline.runs.folder import RunFolder
from pipeline.settings.tables import axes_text

Row = dict[str, Any]


@dataclass(frozen=True)
class Axis:
    name: str
    values: list[Any] | None  # None when a search drew them from an interval
    log: bool
    problem: bool


def rows_of(frame: pd.DataFrame) -> list[Row]:
    """Plain Python values, with None for every kind of null."""
    cells = frame.to_numpy(dtype=object)
    cells = np.where(pd.isna(cells), None, cells)
    plain = [[cell.item() if isinstance(cell, np.generic) else cell for cell in row] for row in cells]
    return [dict(zip(frame.columns, row, strict=True)) for row in plain]


def numbers_of(column: pd.Series) -> np.ndarray:
    """Floats, with NaN for nulls and infinities."""
    values = column.to_numpy(dtype=float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def best_rows(ranked: pd.DataFrame, count: int | None) -> pd.DataFrame:
    """The first `count` rows, of which the last make way so that every learner has one."""
    repeats = ranked["learner"].duplicated().to_numpy()
    return ranked.iloc[np.sort(np.argsort(repeats, kind="stable")[:count])]


def title_of(summary: dict[str, Any]) -> str:
    """The experiment's name, or else what was done and on what data."""
    if summary.get("title"):
        return printable(summary["title"])
    names = list(dict.fromkeys(problem["data"].get("name") for problem in summary.get("problems", [])))
    kind = "Sweep on" if summary["kind"] == "sweep" else "Sample complexity of"
    if not any(names):
        return kind.rpartition(" ")[0]
    return printable(f"{kind} {names[0] if len(names) == 1 else counted(len(names), 'problem')}")


def problem_name(problem: dict[str, Any]) -> str:
    return printable(axes_text(problem["axes"]))


class Record:
    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.summary = folder.summary
        self.is_sweep = self.summary["kind"] == "sweep"
        self.problems = self.summary["problems"]
        self._tables: dict[str, pd.DataFrame] = {}

    def table(self, name: str) -> pd.DataFrame:
        """A table of the folder, read once; empty if the run has none of that name."""
        if name not in self._tables:
            self._tables[name] = self.folder.table(name) if self.folder.has(name) else pd.DataFrame()
        return self._tables[name]

    def of_settings(self, name: str, settings: Any) -> pd.DataFrame:
        """Some settings' rows of a table that may be too long to read whole."""
        if not self.folder.has(name) or not len(settings):
            return pd.DataFrame({"setting": []})
        with (self.folder.path / f"{name}.parquet").open("rb") as stream:
            file = pyarrow.parquet.ParquetFile(stream)
            parts = [
                part.filter(np.isin(part["setting"].to_numpy(), settings))
                for part in file.iter_batches(use_threads=False)
            ]
            return pyarrow.Table.from_batches(parts, file.schema_arrow).to_pandas()

    @cached_property
    def axes(self) -> list[Axis]:
        """The axes that have a column in the results."""
        return [
            Axis(axis["name"], axis["values"], axis["log"], axis["problem"])
            for axis in self.summary["axes"]
            if axis["name"] in self.table("results")
        ]

    @cached_property
    def ranked(self) -> pd.DataFrame:
        """The results, best first: every problem's best row comes before any problem's second."""
        return self.table("results").sort_values(["rank", "problem", "setting"], kind="stable")

    @cached_property
    def learners(self) -> list[str]:
        return list(self.table("results")["learner"].unique())

    @cached_property
    def score_name(self) -> str:
        """What a sweep is ranked by, as in "validation error"."""
        return f"{self.summary['ranked_on']} {in_words(self.summary['metric'])}"
