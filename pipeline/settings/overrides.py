"""Hydra's override grammar, with `logspace`, read into plain values.

Several values become a list, and `interval(...)` becomes {low, high, log}.
"""

import functools
import os
from typing import Any

from hydra._internal.grammar.functions import Functions
from hydra.core.override_parser import types
from hydra.core.override_parser.overrides_parser import OverridesParser, create_functions
from hydra.errors import HydraException

from kernels.errors import InputError
from kernels.options import Key
from pipeline.settings.schema import MAX_AXIS_VALUES, SWEPT_GROUPS


def logspace(low: int | float, high: int | float, count: int) -> types.ChoiceSweep:
    """`count` values from `low` to `high`, both included, at equal ratios."""
    if low <= 0 or high <= 0:
        raise ValueError("the ends of logspace are values, not exponents, and must be above 0")
    if not 1 <= count <= MAX_AXIS_VALUES:
        raise ValueError(f"the count of logspace must be from 1 to {MAX_AXIS_VALUES:,}")
    steps = max(count - 1, 1)
    return types.ChoiceSweep(list=[_tidy(low * (high / low) ** (step / steps)) for step in range(count)])


def _tidy(number: Any) -> Any:
    """Without the noise of float arithmetic, as in 0.7000000000000001."""
    return float(f"{number:.12g}") if isinstance(number, float) else number


@functools.cache
def _parser() -> OverridesParser:
    functions: Functions = create_functions()
    functions.register("logspace", logspace)
    return OverridesParser(functions)


def split(override: str) -> tuple[str, str]:
    """The key and the unread value. Hydra's `+` is accepted and not needed."""
    key, equals, text = override.partition("=")
    if not equals or not key or key.startswith(("~", "-")):
        raise InputError(f"Cannot read {override!r}: write key=value, as in learner=winnow or seed=1.")
    return key.lstrip("+").strip(), text.strip()


def is_free_text(key: Key) -> bool:
    return str in key.types and not key.limits.choices


def value_of(dotted: str, text: str, key: Key | None = None, options: list[str] | None = None) -> Any:
    """The value that `text` stands for. `options` are a group's names, for `glob`."""
    if key and is_free_text(key) and text != "null" and not text.startswith(("'", '"', "[", "choice(")):
        # Paths and column names are taken as typed: Hydra's grammar would refuse `(1)` and turn 01 into 1.
        can_be_several = key.is_list or dotted.partition(".")[0] in SWEPT_GROUPS
        if can_be_several and "," in text and "${" not in text and not os.path.exists(text):
            return [part.strip() for part in text.split(",")]
        return text
    if key and key.limits.choices and len(text) == 1 and not text.isalnum():
        return text  # such as `;`, to be refused with the names of the choices
    try:
        override = _parser().parse_override(f"key={text}")
    except HydraException as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"Cannot read {dotted}={text}: {cause}. Write one value, a,b,c, range(start,stop,step), "
            "logspace(low,high,count) or interval(low,high)."
        ) from None
    value = _plain(dotted, override.value() if not override.is_sweep_override() else override._value, options)
    if value == [] and not (key and key.is_list and text == "[]"):
        raise InputError(f"{dotted}={text} has no values; a range leaves out its end.")
    if key and int in key.types and float not in key.types and text.startswith("logspace("):
        return [round(number) for number in value]
    return value


def _plain(dotted: str, value: Any, options: list[str] | None) -> Any:
    match value:
        case types.QuotedString():
            return value.text
        case types.ChoiceSweep():
            return [_plain(dotted, item, options) for item in value.list]
        case types.RangeSweep(start=start, stop=stop, step=step) if None not in (start, stop):
            if not step:
                raise InputError(f"The range of {dotted} has a step of 0: write range(start,stop,step).")
            count = (stop - start) / step  # type: ignore[operator]
            if not count <= MAX_AXIS_VALUES:
                raise InputError(
                    f"{dotted} has {count:,.0f} values, past the limit of {MAX_AXIS_VALUES:,}: "
                    "use a larger step, or interval(...) with search=random."
                )
            # Rounding can let the end in, as in range(0.1,0.4,0.1).
            return [number for number in map(_tidy, value.range()) if number != stop]
        case types.IntervalSweep():
            return {"low": value.start, "high": value.end, "log": "log" in value.tags}
        case types.Glob():
            return value.filter([name for name in options or [] if name != "auto"])
    return value
