"""CSV and TSV, parsed by Arrow."""

import contextlib
import csv
import io
import itertools
import math
import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kernels.errors import InputError
from pipeline.data.readers.layout import find_layout, ragged, records
from pipeline.data.spelling import MISSING, counted
from pipeline.data.table import Reading, Table, row_text

Types = dict[str, Any] | None  # Arrow's, by a column's position
_QUICK_BLOCK, _ROOMY_BLOCK = 1 << 20, 1 << 22  # bytes: the first stays in the cache, but a row must fit
_MARKS = {"point": ".", "comma": ","}
_NULLS = sorted({*MISSING, *map(str.upper, MISSING), "NaN"})


def read(content: bytes, source: str, reading: Reading) -> Table:
    try:
        layout = find_layout(content, source, reading)
    except csv.Error as error:
        raise _unparsed(source, error) from None
    rows = Rows(content, source, layout.start, layout.delimiter, layout.width, reading.keeps_empty_rows)
    decimal = _MARKS[reading.decimal] if reading.decimal else layout.decimal
    # Arrow is slow to infer types, so it is told of the columns that show a fraction.
    fraction = re.compile(rf"-?\d+[{decimal or '.'}]\d+")
    likely = {str(at): pa.float64() for at, cell in enumerate(layout.last_row) if fraction.fullmatch(cell)}
    table = rows.table(layout.names, decimal, likely=likely)
    if not reading.like_another:
        _refuse_totals(table)
    table.is_decimal_given = reading.decimal is not None
    if layout.titles:
        table.notes.append(f"Skipped {counted(layout.titles, 'line')} of text above the table in {source}.")
    return table


class Rows:
    """The delimited text below line `start`."""

    def __init__(
        self,
        content: bytes,
        source: str,
        start: int,
        delimiter: str,
        width: int,
        keeps_empty: bool = False,
        **dialect: Any,
    ) -> None:
        line_ends = [end.end() for end in itertools.islice(re.finditer(rb"\r\n?|\n|\Z", content), start)]
        self.content, self.offset = content, line_ends[-1] if start else 0
        self.source, self.start = source, start
        self.delimiter, self.width, self.dialect = delimiter, width, dialect
        self.kept_width = width if keeps_empty else -1
        self.has_quotes = content.find(b'"', self.offset) >= 0 or bool(dialect)

    def table(
        self, names: list[str] | None, decimal: str | None, declared: Types = None, likely: Types = None
    ) -> Table:
        """Arrow infers the types that are not `declared`. The `likely` ones are tried first."""
        body = memoryview(self.content)[self.offset :]
        columns = None
        if self.delimiter != " " and not self.dialect:
            for types, block in [(likely, _QUICK_BLOCK)] * bool(likely) + [(declared, _ROOMY_BLOCK)]:
                with contextlib.suppress(pa.ArrowInvalid):
                    columns = self._parse(body, self.delimiter, decimal, types, block)
                    break
        if columns is None or _may_have_blank_rows(columns):
            tidied = self._tidied()
            if not tidied:
                raise InputError(f"{self.source} has no rows of data.")
            columns = self._parse(tidied, "\t", decimal, declared, len(tidied))
        self._check_quotes(columns)
        return Table(self.source, len(columns[0]), columns, names, decimal=decimal, place=self.place)

    def place(self, row: int) -> str:
        found = next(itertools.islice(self._records(), row, None), None)
        return row_text(row) + (f" (line {self.start + found.start + 1:,})" if found else "")

    def _records(self, **dialect: Any) -> Any:
        return records(
            self.content[self.offset :], self.delimiter, self.kept_width, **self.dialect, **dialect
        )

    def _check_quotes(self, columns: list[Any]) -> None:
        """A quote that is never closed would swallow the rows below it."""
        texts = [column for column in columns if pa.types.is_string(column.type) and self.has_quotes]
        if any(pc.any(pc.match_substring(column, "\n")).as_py() for column in texts):
            line = self.start
            try:
                for record in self._records(strict=True):
                    line = self.start + record.end
            except csv.Error as error:
                raise _unparsed(f"{self.source}, from line {line + 1:,},", error) from None

    def _parse(self, body: Any, delimiter: str, decimal: str | None, types: Types, block: int) -> list[Any]:
        return pyarrow.csv.read_csv(
            pa.py_buffer(body),
            pyarrow.csv.ReadOptions(
                column_names=[str(position) for position in range(self.width)],
                use_threads=pa.cpu_count() > 1,
                block_size=min(max(block, self.width << 14), 1 << 30),
            ),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=self.has_quotes),
            pyarrow.csv.ConvertOptions(
                null_values=_NULLS,
                true_values=[],
                false_values=[],
                decimal_point=decimal or ".",
                check_utf8=False,
                column_types=types,
            ),
        ).columns

    def _tidied(self) -> bytes:
        """The rows as strict TSV. Arrow takes no blank rows, nor spaces or escapes around quotes."""
        text = io.StringIO()
        writer = csv.writer(text, delimiter="\t")
        end = 0  # of the last row that holds anything: a spreadsheet pads its table below
        try:
            for record in self._records():
                if len(record.cells) < self.width or any(map(str.strip, record.cells[self.width :])):
                    raise ragged(self.source, record, self.width, self.start)
                writer.writerow(record.cells[: self.width])
                if any(map(str.strip, record.cells)):
                    end = text.tell()
        except csv.Error as error:
            raise _unparsed(self.source, error) from None
        return text.getvalue()[:end].encode()


def _refuse_totals(table: Table) -> None:
    """A spreadsheet's last row of sums would pass for one enormous example."""
    if table.rows < 4:
        return
    word, first = table.columns[0][-1].as_py(), table.columns[0][:-1]
    is_named = isinstance(word, str) and word.strip(" :").lower() in ("total", "totals", "grand total", "sum")
    sums = 0
    for column in table.columns:
        is_number = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
        if is_number and (last := column[-1].as_py()) is not None:
            if not math.isclose(last, pc.sum(column[:-1]).as_py() or 0, rel_tol=1e-6):
                sums = 0
                break
            sums += last > (pc.max(column[:-1]).as_py() or last)
    if sums > 1 or (is_named and pc.index(first, word).as_py() < 0):
        raise InputError(f"{table.source}, {table.place(table.rows - 1)} is a row of totals: remove it.")


def _may_have_blank_rows(columns: list[Any]) -> bool:
    """Whether some row is missing in every column."""
    blank = None
    for column in columns:
        if pa.types.is_string(column.type):
            here = pc.equal(pc.binary_length(pc.ascii_trim_whitespace(column)), 0)
        elif column.null_count:
            here = column.is_null()
        else:
            return False
        blank = here if blank is None else pc.and_(blank, here)
        if not pc.any(blank).as_py():
            return False
    return True


def _unparsed(source: str, error: Exception) -> InputError:
    return InputError(
        f"{source} is not a table of text ({error}): look for a quote that is never closed, "
        f"or a cell of more than {csv.field_size_limit():,} characters."
    )
