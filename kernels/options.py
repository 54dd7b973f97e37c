"""Typed, range-checked settings, declared once as dataclass fields."""

import dataclasses
import functools
import math
import numbers
import typing
from dataclasses import dataclass
from typing import Any

from kernels.errors import InputError


@dataclass(frozen=True)
class Limits:
    """What a setting may hold, and its line in the reference."""

    help: str
    low: float | None = None
    high: float | None = None
    above: float | None = None
    below: float | None = None
    choices: tuple[str, ...] = ()
    is_path: bool = False

    def admits(self, number: float) -> bool:
        return not (
            (self.low is not None and number < self.low)
            or (self.high is not None and number > self.high)
            or (self.above is not None and number <= self.above)
            or (self.below is not None and number >= self.below)
        )

    def range_text(self) -> str:
        ends = {"at least": self.low, "above": self.above, "at most": self.high, "below": self.below}
        return " and ".join(f"{word} {end:,.15g}" for word, end in ends.items() if end is not None)


def option(default: Any, help: str, **limits: Any) -> Any:
    """A dataclass field that users can set. A type that admits None spells it `auto` or `null`."""
    return dataclasses.field(default=default, metadata={"limits": Limits(help, **limits)})


@dataclass(frozen=True)
class Key:
    """One setting of an options class."""

    default: Any
    limits: Limits
    types: tuple[type, ...]
    is_list: bool

    def accepted(self) -> str:
        """The values that fit, in words."""
        words = []
        if bool in self.types:
            words.append("true or false")
        if int in self.types or float in self.types:
            noun = "a number" if float in self.types else "a whole number"
            words.append(f"{noun} {self.limits.range_text()}".strip())
        if self.limits.choices:
            words.append("one of " + ", ".join(self.limits.choices))
        elif str in self.types:
            words.append("a path" if self.limits.is_path else "text")
        return ", or ".join(words)

    def clean(self, name: str, value: Any) -> Any:
        """`value` as this key's type, or an InputError that calls the key `name`."""
        if type(None) in self.types and (value is None or (value == "auto" and self._has_no_free_text())):
            return None
        if self.is_list:
            items = value if isinstance(value, list | tuple) else [value]
            return tuple(self._clean_item(name, item) for item in items)
        return self._clean_item(name, value)

    def _has_no_free_text(self) -> bool:
        return str not in self.types or bool(self.limits.choices)

    def _clean_item(self, name: str, value: Any) -> Any:
        if isinstance(value, bool):
            if bool in self.types:
                return value
        elif isinstance(value, numbers.Real) and math.isfinite(value) and self.limits.admits(float(value)):
            if float in self.types:
                return float(value)
            if int in self.types and value == math.floor(value):
                return math.floor(value)
        if str in self.types and isinstance(value, str | numbers.Real):
            if not self.limits.choices:
                return str(value)
            if str(value).lower() in self.limits.choices:
                return str(value).lower()
        raise InputError(f"{name}={value} is not allowed: set {name} to {self.accepted()}.")


def keys_of(options: type) -> dict[str, Key]:
    """The user-facing keys of an options class, in declaration order."""
    return _keys_of(options)


@functools.cache
def _keys_of(options: type) -> dict[str, Key]:
    hints = typing.get_type_hints(options)
    keys = {}
    for field in dataclasses.fields(options):
        if "limits" in field.metadata:
            hint = hints[field.name]
            is_list = typing.get_origin(hint) is tuple
            types = typing.get_args(hint)[:1] if is_list else typing.get_args(hint) or (hint,)
            keys[field.name] = Key(field.default, field.metadata["limits"], types, is_list)
    return keys


@dataclass(frozen=True, kw_only=True)
class Options:
    """Base of every group of settings. `name` is the option's name in its Hydra group."""

    name: typing.ClassVar[str]

    def check(self) -> None:
        """Raise InputError for values that are allowed one by one but not together."""

    @classmethod
    def checked(cls, group: str, /, **values: Any) -> typing.Self:
        """An instance from unchecked values; errors call the keys `group.key`."""
        keys = keys_of(cls)
        options = cls(**{key: keys[key].clean(f"{group}.{key}", value) for key, value in values.items()})
        options.check()
        return options
