"""What one cell of text means: a number, a missing value or a word, however it is spelt."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

LABEL_NAMES = ("label", "target", "class", "outcome", "labels", "y")
MISSING = ("", "?", "na", "n/a", "nan", "null", "#n/a", "<na>")

_UNPRINTABLE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\ufeff]")
_PLAIN = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)", re.ASCII | re.IGNORECASE)
_WHOLE = re.compile(r"[+-]?\d{1,30}", re.ASCII)
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(?:[, '’]\d{3})+(?:\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(?:[. '’]\d{3})+(?:,\d*)?"),
}


def tidy(text: str) -> str:
    """`text` without control characters, outer quotes or spare spaces, and with its accents composed."""
    if text.isascii() and text.isalnum():
        return text
    text = " ".join((text if text.isprintable() else _UNPRINTABLE.sub("", text)).split())
    if len(text) > 1 and text[0] == text[-1] == '"':
        text = text[1:-1].strip()
    return unicodedata.normalize("NFC", text)


def is_missing(text: str) -> bool:
    return text.lower() in MISSING


def number_in(text: str, decimal: str) -> float | None:
    """The number that tidy `text` spells with this decimal mark, or None."""
    if decimal == "." and _PLAIN.fullmatch(text):
        return float(text)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-")
    if _GROUPED[decimal].fullmatch(text):
        text = re.sub(f"[^-+0-9{decimal}]", "", text)
    if decimal == ",":
        if "." in text:
            return None
        text = text.replace(",", ".")
    return float(text) if _PLAIN.fullmatch(text) else None


def is_number(text: str) -> bool:
    return number_in(text, ".") is not None or number_in(text, ",") is not None


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most cells need. `1,234` and `1.234` can be read either way, and count for neither."""
    votes: Counter[str] = Counter()
    for cell in cells:
        if "." in cell or "," in cell:
            marks = [mark for mark in ".," if number_in(cell, mark) is not None]
            if len(marks) == 1:
                votes[marks[0]] += 1
    return votes.most_common(1)[0][0] if votes else None


def number_text(number: float) -> str:
    """The shortest spelling, without a trailing `.0`."""
    return str(int(number)) if abs(number) < 1e15 and number == int(number) else str(number)


def folded(text: str, ignore_case: bool = True) -> str:
    """One key for all spellings of a value: `+1` and `1.0`, or `Yes.` and `yes`."""
    text = unicodedata.normalize("NFKC", text)
    if _PLAIN.fullmatch(text):
        return str(int(text)) if _WHOLE.fullmatch(text) else number_text(float(text))
    if text.endswith(".") and text[-3:-1].isalpha():
        text = text[:-1]
    return text.casefold() if ignore_case else text


def positions_in(known: Sequence[str], texts: Sequence[str], ignore_case: bool = True) -> list[int]:
    """Each text's position among `known`, or −1. An exact match comes before another spelling."""
    exact = {text: position for position, text in enumerate(known)}
    if all(text in exact for text in texts):
        return [exact[text] for text in texts]
    loose = {folded(text, ignore_case): position for text, position in exact.items()}
    return [exact[text] if text in exact else loose.get(folded(text, ignore_case), -1) for text in texts]


def listed(texts: Sequence[str], most: int = 12) -> str:
    """A short list for a message."""
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(shortened(text) for text in texts[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shortened(text: str) -> str:
    return text if len(text) <= 60 else text[:57] + "..."
