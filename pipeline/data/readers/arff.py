"""Weka's ARFF, dense and sparse. The header gives names and types; the rows are delimited text."""

import csv
import dataclasses
import re
from typing import Any

import numpy as np
import pyarrow as pa

from kernels.errors import InputError
from pipeline.data import spelling
from pipeline.data.column import Column
from pipeline.data.readers.delimited import Rows
from pipeline.data.table import Reading, Table

_NUMERIC = ("numeric", "real", "integer")
_WORD = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s,{}]+"""
_ATTRIBUTE = re.compile(rf"\s*@attribute\s+({_WORD})\s*(\{{.*\}}|numeric|real|integer|string|date)", re.I)
_ENTRY = re.compile(rf"(\d+)\s+({_WORD})")


@dataclasses.dataclass(frozen=True)
class Attribute:
    name: str
    kind: str
    levels: list[str]  # of a nominal attribute


def recognises(content: bytes, source: str) -> bool:
    starts_like_it = re.match(rb"(?:\s|%[^\r\n]*+)*+@(?:relation|attribute)\s", content, re.I)
    return bool(starts_like_it) or "arff" in source.lower().split(".")[1:]


def read(content: bytes, source: str, reading: Reading) -> Table:
    content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"%" in content:
        content = re.sub(rb"\n[ \t]*%[^\n]*", b"\n", content)
    marker = re.search(rb"(?im)^[ \t]*@data\b.*\n?", content)
    if marker is None:
        raise InputError(f"{source} has no @data line, so it is not a whole ARFF file.")
    header = content[: marker.end()].decode().removesuffix("\n").split("\n")
    attributes = [
        _attribute(line, f"{source}, line {number}")
        for number, line in enumerate(header, 1)
        if line.lstrip().lower().startswith("@attribute")
    ]
    if not attributes:
        raise InputError(f"{source} has no @attribute lines, so it is not a whole ARFF file.")
    if re.compile(rb"\s*\{").match(content, marker.end()):
        return _sparse(content[marker.end() :].decode(), len(header), attributes, source, reading)

    quoted = content.find(b"'", marker.end()) >= 0
    dialect: dict[str, Any] = (
        {"quotechar": "'", "escapechar": "\\", "quoting": csv.QUOTE_MINIMAL} if quoted else {}
    )
    delimiter = (
        "," if content.find(b",", marker.end()) >= 0 else "\t" if b"\t" in content[marker.end() :] else " "
    )
    texts = {str(at): pa.string() for at, attribute in enumerate(attributes) if attribute.kind == "nominal"}
    rows = Rows(content, source, len(header), delimiter, len(attributes), **dialect)
    table = rows.table([attribute.name for attribute in attributes], ".", declared=texts)
    pairs = zip(attributes, table.columns, strict=True)
    table.columns = [_as_declared(table, attribute, values) for attribute, values in pairs]
    table.task = "regression"  # of a numeric label: ARFF declares classes as nominal
    return table


def _unquoted(word: str) -> str:
    return spelling.tidy(re.sub(r"\\(.)", r"\1", word[1:-1]) if word[0] in "'\"" else word)


def _attribute(line: str, place: str) -> Attribute:
    match = _ATTRIBUTE.match(line)
    if match is None:
        raise InputError(f"{place}: an attribute needs a name and then numeric, string, date or {{a, b}}.")
    name, kind = _unquoted(match[1]), match[2]
    if kind.startswith("{"):
        levels = re.findall(r"""\s*('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^,]*[^,\s])""", kind[1:-1])
        return Attribute(name, "nominal", [_unquoted(level) for level in levels])
    return Attribute(name, "numeric" if kind.lower() in _NUMERIC else kind.lower(), [])


def _as_declared(table: Table, attribute: Attribute, values: Any) -> Any:
    column = Column(table, attribute.name, values)
    if attribute.kind == "numeric":
        return pa.array(column.numbers()) if column.is_text else values
    if attribute.kind != "nominal":
        return values
    codes, texts = column.spellings
    positions = spelling.positions_in(attribute.levels, texts)
    for code, position in enumerate(positions):
        if position < 0 and not spelling.is_missing(texts[code]):
            raise column.refuse(
                int(np.argmax(codes == code)),
                f"'{spelling.shortened(texts[code])}' is not among the declared values "
                f"({spelling.listed(attribute.levels)}). Correct it, or write ? if it is missing.",
            )
    return pa.DictionaryArray.from_arrays(codes, [[*attribute.levels, ""][at] for at in positions])


def _sparse(body: str, start: int, attributes: list[Attribute], source: str, reading: Reading) -> Table:
    """Rows such as `{1 0.5, 7 yes}`. What is left out is 0, or an attribute's first value."""
    from scipy import sparse

    names = [attribute.name for attribute in attributes]
    words = [at for at, item in enumerate(attributes) if item.kind != "numeric" and item.levels != ["0", "1"]]
    named = [at for at in spelling.positions_in(names, reading.names) if at >= 0 and not reading.like_another]
    label = (words or named or [len(attributes) - 1])[0]
    if len(words) > 1:
        raise InputError(
            f"{source}: a sparse ARFF file may hold categories in its label only, but it has them in "
            f"{spelling.listed([names[at] for at in words])}. Save it as dense ARFF."
        )
    labels, values, indices, offsets = [], [], [], [0]
    for number, line in enumerate(map(str.strip, body.split("\n")), start + 1):
        if not line:
            continue
        entries = {int(index): word for index, word in _ENTRY.findall(line)}
        try:
            if _ENTRY.sub("", line).replace(",", "").replace(" ", "") != "{}":
                raise ValueError("it is not of the form {1 0.5, 7 yes}")
            if max(entries, default=0) >= len(attributes):
                raise ValueError(f"there is no attribute {max(entries)}")
            labels.append(
                _unquoted(entries.pop(label)) if label in entries else [*attributes[label].levels, "0"][0]
            )
            values += [np.nan if word == "?" else float(word) for word in entries.values()]
        except ValueError as error:
            raise InputError(f"{source}, line {number:,}: {error}.") from None
        indices += [index - (index > label) for index in entries]
        offsets.append(len(indices))
    matrix = sparse.csr_matrix((values, indices, offsets), (len(labels), len(names) - 1), np.float64)
    table = Table(source, len(labels), [], [names.pop(label)], matrix, names, task="regression")
    table.columns = [_as_declared(table, attributes[label], pa.array(labels))]
    return table
