"""The data summary: sizes, classes, and the linear algebra of the unscaled features."""

from typing import Any

import numpy as np

from kernels import linalg
from pipeline.data.dataset import Dataset
from pipeline.data.encoding import Encoding
from pipeline.data.inputs import dense, entries
from pipeline.data.options import DataOptions

# Every sweep makes a summary, so it takes milliseconds: on a sample of long data, and not at all on wide.
_WIDEST = 300
_OPERATIONS = 300_000_000
_MOST_ROWS = 50_000


def summarise(dataset: Dataset) -> dict[str, Any]:
    inputs = dataset.inputs
    nonzeros = np.count_nonzero(entries(inputs.numbers) != 0) + inputs.codes.size
    return {
        "name": dataset.name,
        "hash": dataset.hash,
        "rows": dataset.rows,
        "columns": len(dataset.schema.input_positions()),
        "features": dataset.features,
        "label": dataset.label,
        "task": "classification" if dataset.classes else "regression",
        "classes": dataset.classes,
        "class_names": dataset.class_names,
        "class_counts": dataset.class_counts,
        "missing": inputs.missing_cells(),
        "density": float(nonzeros / (dataset.rows * dataset.features)),
        **_geometry(dataset),
    }


def _geometry(dataset: Dataset) -> dict[str, Any]:
    """The rank of X, log₁₀ det(XᵀX/n), and the condition number of X with a column of ones.

    The last two are None where they are infinite.
    """
    geometry: dict[str, Any] = dict.fromkeys(("rank", "log10_determinant", "condition", "rows_measured"))
    if dataset.features > _WIDEST:
        return geometry
    count = min(dataset.rows, _MOST_ROWS, _OPERATIONS // (2 * dataset.features**2))
    sample = dataset.inputs.rows(np.arange(count) * dataset.rows // count)
    X = dense(Encoding.fit(sample, DataOptions()).apply(sample))
    # The triangle of X's QR factors has X's singular values, and is small.
    triangle: Any = np.linalg.qr(np.column_stack([X, np.ones(count)]), mode="r")
    values = linalg.singular_values(triangle[:, :-1])
    geometry |= {"rank": int(linalg.is_significant(values, X.shape).sum()), "rows_measured": count}
    if geometry["rank"] == dataset.features < count:
        logarithm = 2 * linalg.log_determinant(triangle[:-1, :-1] / np.sqrt(count))
        geometry["log10_determinant"] = float(logarithm / np.log(10))
        condition = float(linalg.condition(triangle))
        geometry["condition"] = condition if condition * count * np.finfo(float).eps < 1 else None
    return geometry
