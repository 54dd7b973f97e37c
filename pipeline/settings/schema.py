"""Every key that users can set: the groups, their options and the top-level keys."""

import difflib
import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from kernels.errors import InputError
from kernels.learners import LEARNERS
from kernels.options import Key, Options, keys_of, option
from kernels.problems.concepts import CONCEPTS
from pipeline.complexity.options import PacOptions
from pipeline.data.options import SOURCES
from pipeline.execution.options import EXECUTORS
from pipeline.review.options import ReportOptions
from pipeline.sweeps.options import SEARCHES
from pipeline.trace.options import TraceOptions
from pipeline.tracking.options import TRACKERS

MAX_AXIS_VALUES = 1_000_000
MAX_PROBLEMS = 10_000
MAX_SEEDS = 1_000


@dataclass(frozen=True, kw_only=True)
class General(Options):
    """The keys outside any group."""

    device: str = option(
        "auto", "`auto` uses a GPU when the job is large enough to gain.", choices=("auto", "cpu", "cuda")
    )
    dtype: tuple[str, ...] = option(
        ("float32",), "The training type; everything else is float64.", choices=("float32", "float64")
    )
    seed: tuple[int, ...] = option((0,), "Several seeds are repeats.", low=0, high=2**32 - 1)
    out: str | None = option(None, "The run folder. Automatic: a new one under `outputs/`.", is_path=True)


# In these groups several options can be chosen, and any key can be an axis.
SWEPT_GROUPS: dict[str, Mapping[str, type[Options]]] = {
    "learner": LEARNERS,
    "data": SOURCES,
    "concept": CONCEPTS,
}
GROUPS: dict[str, Mapping[str, type[Options]]] = {
    **SWEPT_GROUPS,
    "search": SEARCHES,
    "executor": EXECUTORS,
    "tracking": TRACKERS,
}
SECTIONS: dict[str, type[Options]] = {"pac": PacOptions, "report": ReportOptions, "trace": TraceOptions}


def owners(dotted: str) -> list[str]:
    """The options of a group that have this key."""
    group, _, key = dotted.partition(".")
    return [name for name, options in GROUPS.get(group, {}).items() if key in keys_of(options)]


@functools.cache
def all_keys() -> dict[str, Key]:
    """Every dotted name. Options of one group that share a key agree on its type."""
    classes = [(f"{group}.", options) for group in GROUPS for options in GROUPS[group].values()]
    classes += [(f"{section}.", options) for section, options in SECTIONS.items()] + [("", General)]
    return {prefix + name: key for prefix, options in classes for name, key in keys_of(options).items()}


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of `known`, or nothing."""
    close = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def unknown_key(dotted: str) -> InputError:
    known = [*all_keys(), *GROUPS, "experiment"]
    endings = [name for name in known if name.endswith(f".{dotted.rpartition('.')[2]}")]
    hint = f" Did you mean {' or '.join(endings)}?" if endings else suggestion(dotted, known)
    return InputError(f"There is no setting {dotted}.{hint} `paclab keys` lists them all.")


def option_named(group: str, name: str) -> type[Options]:
    if name not in GROUPS[group]:
        raise InputError(f"There is no {group}={name}: choose from {', '.join(GROUPS[group])}.")
    return GROUPS[group][name]
