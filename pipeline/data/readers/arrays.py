"""Data that comes with its types: Parquet, NPZ, arrays and frames in memory, scikit-learn's data sets."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from kernels.errors import InputError
from pipeline.data.limits import SAMPLE_IT, check_memory
from pipeline.data.spelling import listed
from pipeline.data.table import Table

_SPARSE_KEYS = {"data", "format", "shape"}  # what scipy.sparse.save_npz writes


def read_parquet(path: Path) -> Table:
    import pyarrow.parquet

    source = path.name
    try:
        file = pyarrow.parquet.ParquetFile(pa.memory_map(str(path)))
        check_memory(8 * file.metadata.num_rows * file.metadata.num_columns, source, SAMPLE_IT)
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} is not a whole Parquet file ({error}): write it again.") from None
    return Table(source, table.num_rows, table.columns, table.column_names)


def read_npz(path: Path) -> Table:
    """The inputs `X`, or a matrix from `scipy.sparse.save_npz`; the labels `y`; and other per-row arrays."""
    source = path.name
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_memory(size, source, SAMPLE_IT)
        with np.load(path, allow_pickle=False) as stored:
            arrays = {key: np.asarray(stored[key]) for key in stored.files}
        if arrays.keys() >= _SPARSE_KEYS:
            from scipy import sparse

            matrix = sparse.load_npz(path).tocsr()
            matrix.check_format()
            arrays = {key: arrays[key] for key in arrays.keys() - {"data", "indices", "indptr", "shape"}}
        else:
            matrix = arrays.pop("X" if "X" in arrays else "x", None)
    except InputError:
        raise
    except (ValueError, OSError, EOFError, KeyError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{source} is not an NPZ file of plain arrays ({error}). Write it with "
            "numpy.savez(path, X=X, y=y), with text as `str` and not as `object`."
        ) from None
    if matrix is None:
        raise InputError(f"{source} has no array X, only {listed(list(arrays))}: save the inputs as X.")
    table = from_matrix(matrix, source)
    for key in sorted(arrays, key=lambda key: (key.lower() == "y", key)):
        values = arrays[key]
        if values.shape in ((table.rows,), (table.rows, 1)) and values.dtype.kind in "biufUS":
            table.columns.append(_arrow(values.ravel()))
            table.names = [*(table.names or ()), key]
        elif key.lower() == "y":
            raise InputError(
                f"{source}: y has the shape {values.shape} and the type {values.dtype}, but X has "
                f"{table.rows:,} rows. Give one label for each row."
            )
    return table


def from_matrix(matrix: Any, source: str) -> Table:
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"{source}: the inputs must be real numbers in rows and columns, but their shape is "
            f"{matrix.shape} and their type {matrix.dtype}."
        )
    if isinstance(matrix, np.ndarray):
        check_memory(8 * matrix.size, source, SAMPLE_IT)
        return Table(source, len(matrix), [], [], np.ascontiguousarray(matrix, np.float64))
    from scipy import sparse

    return Table(source, matrix.shape[0], [], [], sparse.csr_matrix(matrix, dtype=np.float64, copy=True))


def from_frame(frame: Any, source: str) -> Table:
    """A pandas frame. Columns that are only numbered count as unnamed."""
    columns = []
    for _, series in frame.items():
        try:
            columns.append(pa.array(series, from_pandas=True))
        except (pa.ArrowInvalid, pa.ArrowTypeError):  # numbers and words in one column
            columns.append(pa.array(series.astype("string"), from_pandas=True))
    is_numbered = list(frame.columns) == list(range(len(columns)))
    return Table(source, len(frame), columns, None if is_numbered else [str(name) for name in frame.columns])


def bundled(name: str) -> Table:
    from sklearn import datasets

    data = getattr(datasets, f"load_{name}")()
    label = data.target_names[data.target] if "target_names" in data else data.target
    columns = [_arrow(values) for values in (*data.data.T, label)]
    return Table(name, len(label), columns, [*map(str, data.feature_names), "target"])


def _arrow(values: np.ndarray) -> Any:
    if values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8", "replace")
    return pa.array(values.astype(np.float64 if values.dtype.kind == "f" else values.dtype.newbyteorder("=")))
