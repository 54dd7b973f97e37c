"""paclab from Python. Each function takes the overrides that the command of its name takes.

    result = pipeline.sweep(["data.path=wine.csv", "learner=sgd", "learner.lr=0.01,0.1"])
    result.results  # a pandas DataFrame; also .curves, .summary and .folder

Bad settings or data raise `pipeline.InputError` before any work.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from kernels.errors import InputError
from pipeline.errors import RunError

if TYPE_CHECKING:
    import pandas as pd

    from pipeline.runs.result import RunResult

PathLike = str | os.PathLike[str]


def sweep(overrides: Sequence[str] = (), config_dirs: Sequence[PathLike] = ()) -> RunResult:
    """Trains every setting, ranks them on validation data and scores the winner on test data."""
    return _launch("sweep", overrides, config_dirs)


def pac(overrides: Sequence[str] = (), config_dirs: Sequence[PathLike] = ()) -> RunResult:
    """Estimates m(ε, δ), with an interval, for every setting."""
    return _launch("pac", overrides, config_dirs)


def resume(folder: PathLike, overrides: Sequence[str] = ()) -> RunResult:
    """Finishes an interrupted run, and sends MLflow whatever it lacks."""
    from pipeline.runs import launch

    return launch.resume(os.fspath(folder), _words(overrides))


def report(folder: PathLike, overrides: Sequence[str] = ()) -> RunResult:
    """Redoes the analysis and the report without training."""
    from pipeline.runs import launch

    return launch.report(os.fspath(folder), _words(overrides))


def predict(
    folder: PathLike, file: PathLike, problem: int | None = None, overrides: Sequence[str] = ()
) -> pd.DataFrame:
    """Applies a sweep's winner to the rows of `file`."""
    from pipeline.model import predict_file

    return predict_file(os.fspath(folder), os.fspath(file), problem, _words(overrides))


def _launch(kind: str, overrides: Sequence[str], config_dirs: Sequence[PathLike]) -> RunResult:
    from pipeline.runs.launch import launch
    from pipeline.settings import compose

    return launch(compose(kind, _words(overrides), _words(config_dirs)))


def _words(values: Sequence[PathLike]) -> list[str]:
    if isinstance(values, str | os.PathLike):
        raise InputError(
            f"Give a list, as in [{os.fspath(values)!r}], with one override or folder in each item."
        )
    return [os.fspath(value) for value in values]


__all__ = ["InputError", "RunError", "pac", "predict", "report", "resume", "sweep"]
