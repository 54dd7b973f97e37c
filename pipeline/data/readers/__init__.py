"""One reader for each file format, and the choice among them."""

import bz2
import gzip
import io
import lzma
import zlib
from pathlib import Path
from typing import Any

from kernels.errors import InputError
from pipeline.data.limits import SAMPLE_IT, check_memory
from pipeline.data.readers import arff, arrays, delimited, libsvm
from pipeline.data.table import Reading, Table

_COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_UNREAD = (".xls", ".xlsx", ".xlsm", ".ods", ".numbers", ".json", ".jsonl", ".npy", ".zip")


def read_table(path: Path, reading: Reading) -> Table:
    """The file's rows. A name such as `heart_scale` says nothing, so the content has a say in the format."""
    suffix = path.suffix.lower()
    if suffix in _UNREAD:
        raise InputError(f"paclab does not read {suffix} files: save {path.name} as CSV, Parquet or NPZ.")
    try:
        check_memory(path.stat().st_size, path.name, SAMPLE_IT)
        content = b"" if suffix in (".parquet", ".npz") else _content_of(path)
    except FileNotFoundError:
        raise InputError(f"There is no file {path}: check the path.") from None
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from None
    if suffix == ".parquet" or content[:4] == content[-4:] == b"PAR1":
        table = arrays.read_parquet(path)
    elif suffix == ".npz" or content.startswith(b"PK\x03\x04"):
        table = arrays.read_npz(path)
    else:
        content = _as_utf8(content, reading.encoding, path.name)
        reader = next((kind for kind in (arff, libsvm) if kind.recognises(content, path.name)), delimited)
        table = reader.read(content, path.name, reading)
    if table.rows == 0:
        raise InputError(f"{path.name} has no rows of data.")
    return table


def _content_of(path: Path) -> bytes:
    if path.suffix.lower() not in _COMPRESSED:
        return path.read_bytes()
    content = io.BytesIO()
    with _COMPRESSED[path.suffix.lower()](path) as stream:
        while block := stream.read(1 << 22):
            check_memory(content.tell() + content.write(block), f"{path.name}, unpacked,", SAMPLE_IT)
    return content.getvalue()


def _as_utf8(content: bytes, encoding: str, source: str) -> bytes:
    if encoding != "utf-8" or not content.isascii():
        try:
            content = content.decode(encoding).removeprefix("\ufeff").encode()
        except UnicodeError as error:
            raise InputError(
                f"{source} is not {encoding} text ({error}). Save it as UTF-8, or name its encoding, "
                "as in data.encoding=cp1252 or data.encoding=utf-16."
            ) from None
    if not content or content.isspace():
        raise InputError(f"{source} is empty.")
    return content
