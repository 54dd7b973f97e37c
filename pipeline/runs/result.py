"""What the Python functions return."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.runs.folder import RunFolder

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class RunResult:
    """A run's folder, and its main contents, read on first use."""

    folder: Path
    exit_code: int = 0  # 1 when part of the work failed

    @cached_property
    def results(self) -> "pd.DataFrame":
        return RunFolder(self.folder).table("results")

    @cached_property
    def curves(self) -> "pd.DataFrame":
        return RunFolder(self.folder).table("curves")

    @cached_property
    def summary(self) -> dict[str, Any]:
        return RunFolder(self.folder).summary
