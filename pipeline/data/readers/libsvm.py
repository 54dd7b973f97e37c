"""LIBSVM and SVMlight: `label index:value index:value ...` on each line.

With one token a line the file is a two-column CSV, which Arrow parses several times faster than
scikit-learn's reader, and without its second of imports.
"""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from kernels.errors import InputError
from pipeline.data.limits import MAX_FEATURES
from pipeline.data.spelling import shortened
from pipeline.data.table import Reading, Table, row_text

_SUFFIXES = {"svm", "libsvm", "svmlight"}
_NUMBER = rb"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|(?i:nan|inf|infinity))"
_LABEL = re.compile(_NUMBER)
_PAIR = re.compile(rb"\d{1,18}:" + _NUMBER)
_ONE_TOKEN_A_LINE = bytes.maketrans(b" \t", b"\n\n")


def recognises(content: bytes, source: str) -> bool:
    """By its suffix, or when most of the top lines that have features hold pairs."""
    if _SUFFIXES & set(source.lower().split(".")[1:]):
        return True
    top = content[:65_536]
    if b":" not in top:
        return False
    lines = [_tokens(line) for line in top.splitlines()[:2000]]
    lines = [tokens for tokens in lines if len(tokens) > 1 or b":" in b"".join(tokens)][:20]
    paired = sum(any(_PAIR.fullmatch(token) for token in tokens[:2]) for tokens in lines)
    pairs = sum(all(b":" in token for token in tokens[1:-1]) and b"," not in tokens[-1] for tokens in lines)
    return 2 * min(paired, pairs) > len(lines)


def read(content: bytes, source: str, reading: Reading) -> Table:
    from scipy import sparse

    text = content.replace(b"\r", b"\n") if b"\r" in content else content
    if b"#" in text:
        text = re.sub(rb"#[^\n]*", b"", text)
    if b"q" in text:
        text = re.sub(rb"qid:\S*", b"", text)
    lines = [line for line in map(bytes.strip, text.split(b"\n")) if line]
    if not lines:
        raise InputError(f"{source} has no rows of data.")
    has_labels = b":" not in lines[0].split(None, 1)[0]
    # A row starts at an entry without an index, whose value is the label.
    start = b"\n:" if has_labels else b"\n:0 "
    try:
        index, value = _entries(start.join([b"", *lines]).translate(_ONE_TOKEN_A_LINE))
    except pa.ArrowInvalid:
        raise _malformed(content, source, has_labels) from None
    is_label = index.is_null().to_numpy()
    starts = np.flatnonzero(is_label)
    values, indices = value.to_numpy(), index.drop_null().to_numpy()
    if len(starts) != len(lines) or value.null_count or indices.min(initial=0) < 0:
        raise _malformed(content, source, has_labels)
    width = int(indices.max(initial=0)) + 1
    if width > MAX_FEATURES:
        raise InputError(
            f"{source} has the index {width - 1:,}, and the limit is {MAX_FEATURES:,} features: "
            "number the features consecutively, or hash them."
        )
    offsets = np.append(starts - np.arange(len(starts)), len(indices))
    kind = np.int32 if len(indices) < 2**31 else np.int64
    parts = (values[~is_label], indices.astype(kind), offsets.astype(kind))
    matrix = sparse.csr_matrix(parts, shape=(len(lines), width))
    matrix.sort_indices()
    if not matrix.has_canonical_format:
        raise _malformed(content, source, has_labels)

    def place(row: int) -> str:
        numbers = [number for number, line in enumerate(content.splitlines(), 1) if _tokens(line)]
        return f"{row_text(row)} (line {numbers[row]:,})"

    labels = [pa.array(values[starts])] if has_labels else []
    return Table(source, len(lines), labels, ["label"] * has_labels, matrix, is_indexed=True, place=place)


def _entries(text: bytes) -> list[Any]:
    return pyarrow.csv.read_csv(
        pa.py_buffer(text),
        pyarrow.csv.ReadOptions(column_names=["index", "value"]),
        pyarrow.csv.ParseOptions(delimiter=":", quote_char=False),
        pyarrow.csv.ConvertOptions(
            column_types={"index": pa.int64(), "value": pa.float64()}, null_values=[""]
        ),
    ).columns


def _tokens(line: bytes) -> list[bytes]:
    return [token for token in line.partition(b"#")[0].split() if not token.startswith(b"qid:")]


def _malformed(content: bytes, source: str, has_labels: bool) -> InputError:
    """The error for the first token that does not fit."""
    for number, line in enumerate(content.splitlines(), 1):
        seen = set()
        for position, token in enumerate(_tokens(line)):
            is_label = has_labels and position == 0
            if not (_LABEL if is_label else _PAIR).fullmatch(token):
                problem = "is not one numeric label" if is_label else "is not an index:value pair"
            elif not is_label and int(token.partition(b":")[0]) in seen:
                problem = "repeats an index"
            else:
                seen |= set() if is_label else {int(token.partition(b":")[0])}
                continue
            return InputError(
                f"{source}, line {number:,}: {shortened(token.decode())!r} {problem}. "
                "A LIBSVM line looks like `1 3:0.5 7:1`."
            )
    return InputError(f"{source} is not a LIBSVM file, whose lines look like `1 3:0.5 7:1`.")
