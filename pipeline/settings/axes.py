"""One option of a group with its fixed values and its axes, and the instances that it spans."""

import itertools
import math
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from kernels.errors import InputError
from kernels.options import Key, Options, keys_of
from pipeline.settings import schema

REFERENCE = re.compile(r"\$\{(data|concept|learner)\.(\w+)\}")


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


@dataclass(frozen=True)
class Interval:
    """A continuous axis, for the searches that sample."""

    low: float
    high: float
    log: bool

    def at(self, fraction: float) -> float:
        """The value a `fraction` of the way along; a whole number if the ends are."""
        is_whole = isinstance(self.low, int)
        low, high = (self.low - 0.5, self.high + 0.5) if is_whole else (self.low, self.high)
        value = low * (high / low) ** fraction if self.log else low + (high - low) * fraction
        return min(max(round(value) if is_whole else float(f"{value:.6g}"), self.low), self.high)


Axis = tuple[Any, ...] | Interval


@dataclass
class Branch:
    """`shown` names the keys that get a column: its axes, and what sets it apart from the other options."""

    group: str
    options: type[Options]
    fixed: dict[str, Any] = field(default_factory=dict)
    axes: dict[str, Axis] = field(default_factory=dict)
    references: dict[str, str] = field(default_factory=dict)
    shown: dict[str, str] = field(default_factory=dict)  # key to dotted name

    @classmethod
    def parse(cls, group: str, options: type[Options], values: Mapping[str, Any]) -> "Branch":
        branch = cls(group, options)
        keys = keys_of(options)
        for name, value in values.items():
            dotted = f"{group}.{name}".lstrip(".")
            if name not in keys:
                if schema.owners(dotted):
                    raise InputError(f"{group}={options.name} has no setting {dotted}: remove it.")
                raise schema.unknown_key(dotted)
            key = keys[name]
            if isinstance(value, str) and REFERENCE.fullmatch(value):
                branch.references[name] = value
            elif isinstance(value, dict) and not key.is_list:
                branch.axes[name] = _interval(dotted, key, value)
            elif isinstance(value, list) and not key.is_list:
                choices = tuple(dict.fromkeys(_cleaned(dotted, key, item) for item in value))
                if not choices:
                    raise InputError(f"{dotted} has no values: give it at least one.")
                if len(choices) > 1:
                    branch.axes[name] = choices
                else:
                    branch.fixed[name] = choices[0]
            else:
                branch.fixed[name] = _cleaned(dotted, key, value)
        return branch

    def plain(self) -> dict[str, Any]:
        """Every key, defaults included, as `parse` reads them. The axes keep their order, as settings do."""
        values = {name: key.default for name, key in keys_of(self.options).items() if name not in self.axes}
        values |= self.fixed | self.references | self.axes
        return {name: _plain(value) for name, value in values.items()}

    @property
    def size(self) -> float:
        """The number of combinations; infinite with an interval."""
        return math.prod(len(axis) if isinstance(axis, tuple) else math.inf for axis in self.axes.values())

    def grid(self) -> Iterator[dict[str, Any]]:
        for name, axis in self.axes.items():
            if isinstance(axis, Interval):
                remedy = "add search=random or search=tpe to a sweep, or " if self.group == "learner" else ""
                raise InputError(
                    f"{self.group}.{name} is an interval, which a grid cannot list: "
                    f"{remedy}give it values, as with logspace(low,high,count)."
                )
        for values in itertools.product(*self.axes.values()):  # type: ignore[arg-type]
            yield dict(zip(self.axes, values, strict=True))

    def build(self, point: Mapping[str, Any], scope: Mapping[str, Any] | None = None) -> Any:
        """The instance at one point of the axes. `scope` holds the groups that references may read."""
        values = self.fixed | dict(point)
        for name, reference in self.references.items():
            group, _, source = reference[2:-1].partition(".")
            holder = self.options(**values) if group == self.group else (scope or {}).get(group)
            if holder is None or source not in keys_of(type(holder)):
                raise InputError(f"{self.group}.{name}={reference} refers to a key that it cannot read.")
            values[name] = keys_of(self.options)[name].clean(f"{self.group}.{name}", getattr(holder, source))
        instance = self.options(**values)
        instance.check()
        return instance

    def spans(self, values: Mapping[str, Any]) -> bool:
        """Whether these `axis_values` can be those of one of its instances."""
        for name, dotted in self.shown.items():
            axis = self.axes.get(name, (self.fixed.get(name, getattr(self.options, name)),))
            if isinstance(axis, tuple) and name not in self.references and values.get(dotted) not in axis:
                return False
        return True

    def axis_values(self, instance: Options) -> dict[str, Any]:
        return {dotted: getattr(instance, name) for name, dotted in self.shown.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, Interval):
        return asdict(value)
    return list(value) if isinstance(value, tuple) else value


def _cleaned(dotted: str, key: Key, value: Any) -> Any:
    value = key.clean(dotted, value)
    # A path is pinned now, so that a resume from another folder finds it.
    if key.limits.is_path and value is not None:
        return os.path.abspath(os.path.expanduser(value))
    return value


def _interval(dotted: str, key: Key, value: Mapping[str, Any]) -> Interval:
    if not {"low", "high"} <= value.keys() <= {"low", "high", "log"} or not {int, float} & set(key.types):
        raise InputError(f"{dotted} cannot be an interval or a mapping: set it to {key.accepted()}.")
    low, high, log = key.clean(dotted, value["low"]), key.clean(dotted, value["high"]), bool(value.get("log"))
    if not low < high or (log and low <= 0):
        raise InputError(f"The interval of {dotted} must run from low to high, and above 0 on a log scale.")
    return Interval(low, high, log)


def branches_of(group: str, entries: list[Mapping[str, Any]]) -> list[Branch]:
    """A group's options, each knowing which of its keys get a column."""
    branches: list[Branch] = []
    for entry in entries:
        values = dict(entry)
        branch = Branch.parse(group, schema.option_named(group, values.pop("name")), values)
        if not any(branch.options is other.options and branch.plain() == other.plain() for other in branches):
            branches.append(branch)
    plains = [(branch.options, branch.plain()) for branch in branches]
    for branch, (_, own) in zip(branches, plains, strict=True):
        if any(options is not branch.options for options, _ in plains):
            branch.shown["name"] = group
        for name, key in keys_of(branch.options).items():
            differing = {options for options, other in plains if other.get(name, own[name]) != own[name]}
            is_preset = branch.fixed.get(name, key.default) != key.default
            if name in branch.axes or branch.options in differing or (differing and is_preset):
                branch.shown[name] = f"{group}.{name}"
    return branches
