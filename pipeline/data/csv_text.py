"""Writes CSV that loses no digit and that a spreadsheet opens as text and numbers, never as formulas."""

import os
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

# A cell that starts like a formula gets an apostrophe. So does one that would look as if it had got one.
_FORMULA = r"^('*[\t\r]|['\s]*[=+\-@＝＋－＠])"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_NEEDS_QUOTES = r'[",;\t\r\n]'
_BLOCK_ROWS = 1 << 16


def write_csv(frame: Any, target: str | os.PathLike[str] | IO[Any]) -> None:
    """Writes a pandas frame, without its index, as UTF-8 to a path or to a stream of text or bytes."""
    if isinstance(target, str | os.PathLike):
        with open(target, "wb") as stream:
            _write(frame, stream)
    else:
        target.flush()
        _write(frame, getattr(target, "buffer", target))  # past the locale's encoding


def _write(frame: Any, stream: IO[Any]) -> None:
    if len(frame.columns):
        _write_rows([_cells(pa.array([str(name)])) for name in frame.columns], stream)
        columns = [_arrow(series) for _, series in frame.items()]
        for start in range(0, len(frame), _BLOCK_ROWS):
            _write_rows([_cells(column.slice(start, _BLOCK_ROWS)) for column in columns], stream)
    stream.flush()


def _arrow(series: Any) -> Any:
    if series.dtype == object:  # may mix numbers and words
        series = series.astype("string")
    values = pa.array(series, from_pandas=True)
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def _cells(values: Any) -> Any:
    if pa.types.is_dictionary(values.type):
        return _cells(values.dictionary).take(values.indices).fill_null("")
    if pa.types.is_float32(values.type):
        values = values.cast(pa.float64())
    text = values.cast(pa.string())
    if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
        encoded = text.dictionary_encode()
        text = _escaped(encoded.dictionary).take(encoded.indices)
    return text.fill_null("")


def _escaped(text: Any) -> Any:
    is_formula = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NUMBER))
    text = pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, _NEEDS_QUOTES), quoted, text)


def _write_rows(cells: list[Any], stream: IO[Any]) -> None:
    lines = pc.binary_join_element_wise(*cells, ",")
    if len(cells) == 1:  # an empty line would be no row
        lines = pc.if_else(pc.equal(lines, ""), '""', lines)
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0]
    stream.write(
        text.as_py() + "\n" if hasattr(stream, "encoding") else text.as_buffer().to_pybytes() + b"\n"
    )
