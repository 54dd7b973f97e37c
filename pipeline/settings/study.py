"""What the user asked for, typed and checked."""

from dataclasses import dataclass, field
from typing import Any

from kernels.learners import Learner
from kernels.options import Options
from kernels.problems.concepts import Concept
from pipeline.complexity.options import PacOptions
from pipeline.data.options import DataOptions
from pipeline.review.options import ReportOptions
from pipeline.settings.axes import Branch
from pipeline.sweeps.options import Search
from pipeline.trace.options import TraceOptions


@dataclass(frozen=True)
class Problem:
    """One source of labelled examples. Settings compete only within a problem."""

    index: int
    axes: dict[str, Any]  # the values of its `data` and `concept` axes, by dotted name
    data: DataOptions
    concept: Concept | None  # None when a file brings its own labels


@dataclass(frozen=True, slots=True)
class Setting:
    """One learner with fixed hyperparameters on one problem: a row of the results."""

    index: int
    problem: Problem
    axes: dict[str, Any]  # the values of the other axes that apply to it, by dotted name
    learner: Learner  # automatic values are still None: see `Learner.resolved`
    dtype: str


@dataclass(frozen=True)
class Study:
    """A whole run. `config` is the plain form in `config.yaml`, from which all the rest is built."""

    kind: str  # "sweep", "pac" or "trace"
    config: dict[str, Any] = field(repr=False)
    command: tuple[str, ...]  # the arguments that repeat the run, after `paclab`
    title: str  # the experiment's name, or empty
    description: str
    problems: list[Problem]
    learners: list[Branch]
    automatic: bool  # the learners are paclab's choice, and those that do not suit the data are dropped
    settings: list[Setting] = field(repr=False)  # the grid; empty under another search
    seeds: tuple[int, ...]
    dtypes: tuple[str, ...]
    pac: PacOptions
    search: Search
    executor: Options
    tracking: Options
    report: ReportOptions
    trace: TraceOptions
    device: str
    out: str | None
