"""One column, read as numbers or as categories. Nothing that looks like a number turns into a word."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kernels.errors import InputError
from pipeline.data import spelling
from pipeline.data.table import Table

_JUDGED = 2_000  # a column's kind is judged on its first distinct values
_TEXT_TYPES = {kind.id for kind in (pa.string(), pa.large_string(), pa.string_view(), pa.bool_())}
_TRUTH = {"false": 0.0, "true": 1.0}
_SHORT_WORDS = {"y", "n", "t", "f", "no", "ok"}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:\d{{1,4}}([-/.])\d{{1,2}}\1\d{{1,4}}|\d{{1,2}}[- ]{_MONTH}[- ]\d{{2,4}}"
    rf"|{_MONTH} \d{{1,2}},? \d{{4}})(?:[ T]\d.*)?",
    re.IGNORECASE,
)
_QUANTITY = re.compile(r"[-+(<>~]? ?[$€£¥]? ?-?\d[\d., ]*[^\d\s]{0,8}")
_MEASURED = re.compile(r"[$€£¥%]|\d[.,]\d")


@dataclass
class Column:
    table: Table
    name: str
    values: Any  # an Arrow array

    def refuse(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.table.source}, column '{self.name}', {self.table.place(row)}: {problem}")

    @cached_property
    def is_text(self) -> bool:
        """Whether it is stored as words, or declared to hold categories."""
        kind = self.values.type
        return kind.id in _TEXT_TYPES or pa.types.is_dictionary(kind)

    def is_empty(self) -> bool:
        if self.is_text:
            return not self._judged
        if pa.types.is_floating(self.values.type) and math.isnan(self.values[0].as_py() or 0):
            return bool(np.isnan(self.numbers()).all())
        return self.values.null_count == len(self.values)

    def holds_dates(self) -> bool:
        if self.is_text:
            return any(map(_DATE.fullmatch, self._judged))
        return pa.types.is_date(self.values.type) or pa.types.is_timestamp(self.values.type)

    def is_truth(self) -> bool:
        """Whether it holds only `true` and `false`."""
        return self.is_text and all(text.lower() in _TRUTH for text in self._judged)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether it is meant as numbers: by half its cells, or by most of its distinct values."""
        if not self.is_text:
            return True
        if pa.types.is_dictionary(self.values.type):
            return False
        counts = self._judged
        distinct = len(counts)

        def is_mostly(texts: list[str]) -> bool:
            return 2 * sum(counts[text] for text in texts) >= counts.total() or len(texts) > max(
                2, distinct / 2
            )

        numbers = [text for text in counts if spelling.is_number(text)]
        quantities = [text for text in counts if _QUANTITY.fullmatch(text)]
        # `1st` and `10mg` name a few groups; `$5` and `1.5 cm` measure something.
        measures = len(quantities) > 12 or sum(bool(_MEASURED.search(text)) for text in quantities) > 1
        dates = [text for text in counts if _DATE.fullmatch(text)]
        return is_mostly(numbers) or is_mostly(dates) or (measures and is_mostly(quantities))

    def is_all_distinct(self) -> bool:
        return len(self._encoded.dictionary) == len(self.values)

    @cached_property
    def spellings(self) -> tuple[np.ndarray, list[str]]:
        """Each row's position in a list of tidy texts. The list may repeat a text; "" is missing."""
        return self._encoded.indices.to_numpy(), list(map(_text_of, self._encoded.dictionary.to_pylist()))

    @cached_property
    def _encoded(self) -> Any:
        values = self.values
        if pa.types.is_nested(values.type):
            raise self._unreadable()
        if pa.types.is_dictionary(values.type):
            values = values.cast(values.type.value_type)
        encoded = pc.dictionary_encode(values, null_encoding="encode")
        return encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded

    @cached_property
    def _judged(self) -> Counter[str]:
        texts = map(_text_of, self._encoded.dictionary[:_JUDGED].to_pylist())
        counts: Counter[str] = Counter()
        for text, count in zip(texts, np.bincount(self._encoded.indices)[:_JUDGED].tolist(), strict=True):
            if not spelling.is_missing(text):
                counts[text] += count
        return counts

    def numbers(self) -> np.ndarray:
        """float64, with NaN for a missing value. Dates are days since 1970, and `true` is 1."""
        if not self.is_text:
            return self._converted(self.values)
        codes, texts = self.spellings
        if self.is_truth():
            return np.array([_TRUTH.get(text.lower(), np.nan) for text in texts])[codes]
        present = pa.array([None if spelling.is_missing(text) else text for text in texts], pa.string())
        decimal = self._decimal_mark()
        for kind in (pa.float64(), pa.timestamp("us"))[decimal == "," :]:
            try:
                return self._converted(present.cast(kind))[codes]
            except pa.ArrowInvalid:
                continue
        numbers = [
            np.nan if spelling.is_missing(text) else spelling.number_in(text, decimal) for text in texts
        ]
        if None in numbers:
            raise self._stray([code for code, number in enumerate(numbers) if number is None])
        return np.array(numbers)[codes]

    def _converted(self, values: Any) -> np.ndarray:
        if pa.types.is_float64(values.type):
            return values.to_numpy(zero_copy_only=False)
        if pa.types.is_null(values.type):
            return np.full(len(values), np.nan)
        try:
            if pa.types.is_temporal(values.type):
                clock = pa.time64("us") if pa.types.is_time(values.type) else pa.timestamp("us")
                ticks = pa.duration("us") if pa.types.is_duration(values.type) else clock
                return self._converted(values.cast(ticks, safe=False).cast(pa.int64())) / 86_400e6
            if pa.types.is_decimal(values.type):  # the direct cast is not correctly rounded
                values = values.cast(pa.string())
            return self._converted(values.cast(pa.float64(), safe=False))
        except pa.ArrowException:
            raise self._unreadable() from None

    def _decimal_mark(self) -> str:
        table = self.table
        own = None if table.is_decimal_given else spelling.decimal_mark(self._judged)
        if mark := own or table.decimal:
            return mark
        codes, texts = self.spellings
        for code, text in enumerate(texts):
            if "," in text and spelling.is_number(text):
                raise self.refuse(
                    int(np.argmax(codes == code)),
                    f"the comma in '{text}' may mark decimals or thousands. "
                    "Set data.decimal=comma for decimals, or data.decimal=point for thousands.",
                )
        return "."

    def _stray(self, strays: list[int]) -> InputError:
        codes, texts = self.spellings
        words = [code for code in strays[:_JUDGED] if not _DATE.fullmatch(texts[code])]
        code = (words or strays)[0]
        problem = "is not a number. Correct it, or leave it empty if it is missing"
        if len(words) < len(strays[:_JUDGED]):
            problem = "is not a date written as 2024-01-31. Write the column's dates that way"
        row = int(np.argmax(codes == code))
        if row == 0 and self.table.names is None:
            problem += "; if that row names the columns, set data.header=true"
        return self.refuse(
            row,
            f"'{spelling.shortened(texts[code])}' {problem}. A sweep reads the columns in data.categorical "
            "as categories, and leaves out those in data.drop.",
        )

    def _unreadable(self) -> InputError:
        return InputError(
            f"{self.table.source}: column '{self.name}' holds {self.values.type}, which is neither numbers "
            "nor text. Name it in data.drop."
        )


def _text_of(value: Any) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    return spelling.number_text(value) if isinstance(value, float) else spelling.tidy(str(value))


def categories(
    parts: Sequence[Column], letter_case: str | None, notes: list[str], words: Sequence[str] = ()
) -> tuple[np.ndarray, list[str]]:
    """Codes and sorted levels of one column over several files. The level "" is a missing value.

    Spellings of one value are merged under the commonest. `words` are never taken as missing.
    """
    counts: Counter[str] = Counter()
    for part in parts:
        codes, texts = part.spellings
        for text, count in zip(texts, np.bincount(codes).tolist(), strict=True):
            counts[text] += count
    are_codes = letter_case is None and all(len(text) <= 2 or spelling.is_missing(text) for text in counts)
    if are_codes and pa.types.is_dictionary(parts[0].values.type):  # the file declares them distinct
        letter_case = "keep"
    groups = defaultdict(list)
    for text, _ in counts.most_common():
        is_missing = spelling.is_missing(text) and text not in words
        groups["" if is_missing else spelling.folded(text, letter_case != "keep")].append(text)
    merged = [texts for key, texts in groups.items() if key and len(texts) > 1]
    if are_codes:
        for first, second, *_ in merged:
            if first.isalpha() and first.lower() not in _SHORT_WORDS:
                raise InputError(
                    f"{parts[0].table.source}: column '{parts[0].name}' holds both '{first}' and '{second}'. "
                    "Set data.letter_case=ignore if they are one value, or data.letter_case=keep if not."
                )
    if merged:
        examples = spelling.listed([" = ".join(texts) for texts in merged], 3)
        notes.append(f"Column '{parts[0].name}' spells some values in several ways: read {examples}.")
    keys = sorted(groups)
    code_of = {text: code for code, key in enumerate(keys) for text in groups[key]}
    recoded = [np.array([code_of[text] for text in part.spellings[1]], np.int32) for part in parts]
    codes = np.concatenate([new[part.spellings[0]] for new, part in zip(recoded, parts, strict=True)])
    return codes, [groups[key][0] if key else "" for key in keys]
