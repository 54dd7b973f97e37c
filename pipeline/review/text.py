"""Values as people read them, and users' text kept as text."""

import math
import numbers
import re
from decimal import Decimal
from typing import Any

from pipeline.data.spelling import counted as counted

# Control characters, the marks that reverse writing direction, and what XML cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_WORDS = {"val": "validation", "train": "training", "auc": "AUC", "f1": "F1", "mse": "MSE", "r2": "R²"}


def printable(text: Any) -> str:
    """One line that a terminal or a figure shows and does not obey."""
    return _UNPRINTABLE.sub(lambda match: ascii(match.group())[1:-1], str(text))


def shortened(text: Any, length: int) -> str:
    """At most `length` printable characters. The middle goes, since names tend to differ at their ends."""
    line = printable(text)
    if len(line) <= length:
        return line
    tail = length // 3
    return f"{line[: length - tail - 1]}…{line[len(line) - tail :]}"


def is_number(value: Any) -> bool:
    """Whether `value` is a finite number, and not a truth value."""
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def shown(value: Any, digits: int = 4) -> str:
    """A cell of a table: whole numbers in full, others to a few digits, and a dash for nothing."""
    if is_missing(value):
        return "–"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return ", ".join(shown(item, digits) for item in value)
    if not isinstance(value, numbers.Real):
        return printable(value)
    number = float(value)
    if abs(number) < 1e12 and (number.is_integer() or abs(number) >= min(1000, 10**digits - 0.5)):
        return f"{number + 0.0:,.0f}"
    return re.sub(r"e\+?(-?)0*(?=\d)", r"e\1", f"{number:.{digits}g}")


def in_words(column: str) -> str:
    """A column's name for a caption: `val_auc` is "validation AUC"."""
    return " ".join(_WORDS.get(word, word) for word in column.split("_"))


def percent(share: float | Decimal) -> str:
    """With all its digits, so that nothing short of certainty reads as 100%."""
    return f"{Decimal(str(share)):%}"
