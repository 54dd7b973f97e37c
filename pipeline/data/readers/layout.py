"""Where a table starts in delimited text: its delimiter, its header, and any title above it."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from kernels.errors import InputError
from pipeline.data import spelling
from pipeline.data.table import Reading

# In order of preference: a decimal comma makes a file of semicolons look like one of commas too.
DELIMITERS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
_SAMPLE_BYTES = 32_000


class Record(NamedTuple):
    start: int  # the lines above it
    end: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    delimiter: str
    width: int
    names: list[str] | None
    titles: int  # records above the table
    start: int  # lines above the first row of data
    decimal: str | None
    last_row: list[str]  # of those that were looked at


def records(content: bytes, delimiter: str, kept_width: int = -1, **dialect: Any) -> Iterator[Record]:
    """The records that hold anything, and the empty ones of `kept_width` cells."""
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    trimmed = (line.strip(" \r\n") + "\n" for line in lines) if delimiter == " " else lines
    reader = csv.reader(trimmed, delimiter=delimiter, skipinitialspace=True, **dialect)
    start = 0
    for cells in reader:
        if len(cells) == kept_width or any(cell.strip() for cell in cells):
            yield Record(start, reader.line_num, cells)
        start = reader.line_num


def find_layout(content: bytes, source: str, reading: Reading) -> Layout:
    delimiter, sample = _sample(content, reading)
    if not sample:
        raise InputError(f"{source} has no rows of data.")
    rows = [_tidied(record.cells) for record in sample]
    width = _commonest_width(sample)[0]
    body = [row for row in rows[len(rows) // 2 :] if len(row) == width]
    numeric = [at for at in _judged(width) if _are_numbers([row[at] for row in body[-16:]])]

    first = _row_naming(reading, rows)
    has_header = first is not None
    if first is None:
        first = _first_row(sample, rows, width, numeric)
        has_header = (
            _is_header(rows[first:], width, numeric, reading) if reading.header is None else reading.header
        )
    if not has_header and first and sum(map(bool, rows[first - 1])) > 1 and reading.header is None:
        raise ragged(source, sample[first - 1], width)

    names = None
    if has_header:
        names = _names(rows[first], rows[first + 1 :], width, delimiter)
        if len(names) != width:
            raise ragged(source, sample[first], width)
    decimal = spelling.decimal_mark(row[at] for row in body[-16:] for at in numeric)
    start = sample[first].end if has_header else sample[first].start
    return Layout(delimiter, width, names, first, start, decimal, body[-1] if body else [])


def ragged(source: str, record: Record, width: int, skipped: int = 0) -> InputError:
    return InputError(
        f"{source}, line {skipped + record.start + 1:,} has {len(record.cells)} cell(s), where the rows "
        f"have {width}. Look there for a missing cell, a note, or a delimiter or quote inside a value; "
        "or set data.delimiter."
    )


def _sample(content: bytes, reading: Reading) -> tuple[str, list[Record]]:
    """The delimiter that splits the first records most evenly, and those records."""
    lines = max(content.count(b"\n", 0, _SAMPLE_BYTES), content.count(b"\r", 0, _SAMPLE_BYTES))
    count = min(max(lines + 1, 10), 200)
    if reading.delimiter:
        delimiter = DELIMITERS[reading.delimiter]
        return delimiter, list(itertools.islice(records(content, delimiter), count))
    best, best_share = ",", 0.0
    for delimiter in DELIMITERS.values():
        if content.find(delimiter.encode(), 0, _SAMPLE_BYTES) < 0 or (delimiter == " " and best_share):
            continue
        try:
            sample = list(itertools.islice(records(content, delimiter), count))
        except csv.Error:  # the wrong delimiter makes a wide row one endless cell
            continue
        width, share = _commonest_width(sample)
        if width > 1 and share > best_share:
            best, best_share = delimiter, share
    return best, list(itertools.islice(records(content, best), count))


def _tidied(cells: list[str]) -> list[str]:
    return cells if re.fullmatch(r"[!#-~]*", "".join(cells)) else list(map(spelling.tidy, cells))


def _commonest_width(sample: list[Record]) -> tuple[int, float]:
    """The number of cells that most of the later records have, and its share of all records."""
    if not sample:
        return 0, 0.0
    width = Counter(len(record.cells) for record in sample[len(sample) // 4 :]).most_common(1)[0][0]
    return width, sum(len(record.cells) == width for record in sample) / len(sample)


def _judged(width: int) -> list[int]:
    """The columns at either end, which are enough to tell a header from data."""
    return [at for at in range(width) if min(at, width - 1 - at) < 32]


def _are_numbers(cells: list[str]) -> bool:
    present = [cell for cell in cells if not spelling.is_missing(cell)]
    return 2 * sum(map(spelling.is_number, present)) > len(present)


def _is_word(cell: str) -> bool:
    return not spelling.is_missing(cell) and not spelling.is_number(cell)


def _row_naming(reading: Reading, rows: list[list[str]]) -> int | None:
    """The first of the top rows that holds most of the expected names."""
    wanted = {spelling.folded(name) for name in reading.names if _is_word(name)}
    if not wanted or reading.header is False:
        return None
    found = [(len(wanted & set(map(spelling.folded, row))), len(set(row))) for row in rows[:10]]
    best = found.index(max(found))
    # A word that comes again further down its column is a value.
    named = [at for at, cell in enumerate(rows[best]) if spelling.folded(cell) in wanted]
    below = [row for row in rows[best + 1 :] if len(row) == len(rows[best])]
    are_values = all(any(row[at] == rows[best][at] for row in below) for at in named)
    return best if 2 * max(found)[0] > len(wanted) and not are_values else None


def _first_row(sample: list[Record], rows: list[list[str]], width: int, numeric: list[int]) -> int:
    """The header, or failing that the first row of data: the fullest row above the numbers."""

    def fullness(row: list[str]) -> int:
        return len(set(row) - {""}) if len(row) >= width - 1 else 0

    def recurs(row: list[str]) -> bool:
        others = [other for other in rows[-20:] if other is not row and len(other) == width]
        return all(any(other[at] == cell for other in others) for at, cell in enumerate(row) if cell)

    def is_data(row: list[str]) -> bool:
        if len(row) != width:
            return 2 * sum(map(spelling.is_number, row)) > len(row) > 1
        if numeric:
            has_words = any(_is_word(row[at]) for at in numeric)
            return not has_words and (any(row[at] for at in numeric) or recurs(row))
        return 2 * sum(map(bool, row)) > width

    def likeness(at: int) -> tuple[int, bool]:
        """A title is more likely than a header to have an empty line below it."""
        return fullness(rows[at]), sample[at].end == sample[at + 1].start

    above = list(itertools.takewhile(lambda row: not is_data(row), rows[:-1]))
    fullest = max(range(len(above)), key=likeness, default=0)
    if above and (2 * sum(map(bool, above[fullest])) > width and fullness(above[fullest])):
        return fullest
    if above and len(above[-1]) == width and any(map(spelling.is_number, above[-1][1:])):
        return len(above) - 1
    return len(above)


def _is_header(rows: list[list[str]], width: int, numeric: list[int], reading: Reading) -> bool:
    """Whether the first row names the columns, which it does when it differs in kind from the rest."""
    first, rest = rows[0], [row for row in rows[1:] if len(row) == width]
    if len(first) != width:
        return all(not cell or _is_word(cell) for cell in first)
    numbers = [first[at] for at in numeric if spelling.is_number(first[at])]
    words = sum(_is_word(first[at]) for at in numeric)
    counts_up = all(map(str.isdecimal, numbers)) and all(
        int(second) == int(one) + 1 for one, second in itertools.pairwise(numbers)
    )
    # pandas writes 0, 1, 2... above an array.
    if counts_up and numbers[:2] == ["0", "1"] and rest:
        is_fractional = any(not row[at].isdecimal() for row in rest for at in numeric)
        if words or is_fractional or len(numbers) > 4:
            return True
    if any(
        first[at].lower() in spelling.LABEL_NAMES[:-1] and all(row[at] != first[at] for row in rest)
        for at in (0, -1)
    ):
        return True
    if numbers and not words:
        return False
    if not numeric and reading.like_another and len(rest) < 20:
        return False
    for_header, for_data = words, len(numbers)
    for at in set(_judged(width)) - set(numeric):
        below = {row[at].lower() for row in rest}
        if first[at].lower() in below:
            for_data += bool(first[at])
        elif not numeric or 2 * len(below) < len(rest):
            for_header += 1
    return for_header > for_data or (counts_up and len(numbers) > 2 and words > 0)


def _names(header: list[str], rows: list[list[str]], width: int, delimiter: str) -> list[str]:
    if header[0].startswith("#") and header[0] != "#":  # as NumPy writes it
        header = [header[0][1:].strip(), *header[1:]]
    elif header[0] == "#" and len(header) == width + 1:
        header = header[1:]
    if len(header) == width - 1:
        if not any(row[-1] for row in rows):
            return [*header, ""]
        if delimiter in " \t" and len({row[0] for row in rows}) == len(rows):  # R's row names
            return ["", *header]
    return header[:width] if not any(header[width:]) else header
