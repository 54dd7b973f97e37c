"""The data summary: sizes, classes, and the linear algebra of the unscaled features."""

from typing import Any

import numpy as np

from kernels import linalg
from pipeline.data.dataset import Dataset
from pipeline.data.encoding import Encoding
from pipeline.data.inputs import dense, entries
from pipeline.data.options import DataOptions
from pipeline.data.spelling import counted, listed

# Every sweep makes a summary, so it takes milliseconds: on a sample of long data, and not at all on wide.
_WIDEST = 300
_OPERATIONS = 300_000_000
_MOST_ROWS = 50_000


def understood(dataset: Dataset) -> list[str]:
    """What was read, in two lines. The label's line leaves a test file out."""
    y = dataset.y[: dataset.rows - dataset.test_rows]
    sizes = f"{len(y):,} rows" + (
        f" and {counted(dataset.test_rows, 'test row')}" if dataset.test_rows else ""
    )
    sizes += f", {counted(dataset.features, 'feature')}"
    if categorical := len(dataset.inputs.levels):
        sizes += (
            f" from {counted(len(dataset.schema.input_positions()), 'column')} ({categorical:,} categorical)"
        )
    if dataset.classes:
        counts = np.bincount(y.astype(np.intp), minlength=dataset.classes)
        classes = [f"{name} ({count:,})" for name, count in zip(dataset.class_names, counts, strict=True)]
        label = f"{dataset.classes} classes, {listed(classes)}"
        is_ambiguous = dataset.classes > 2 and all(
            name.lstrip("-").isdecimal() for name in dataset.class_names
        )
        other = "data.task=regression reads it as a number"
    else:
        label = f"a number from {y.min():g} to {y.max():g}"
        is_ambiguous = bool(np.all(y == np.floor(y))) and y.max() - y.min() < 100
        other = "data.task=classification reads it as classes"
    if is_ambiguous and not dataset.is_generated:
        label += f"; {other}"
    return [f"{dataset.name}: {sizes}.", f"Label '{dataset.label}': {label}."]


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
        "notes": dataset.notes[2:],  # what was left out or merged; the first two repeat the counts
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
