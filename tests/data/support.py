"""Small files, and what a learner would see of them."""

import numpy as np

from pipeline.data import Preparation, load
from pipeline.data.inputs import dense
from pipeline.data.options import FileData


def written(folder, content, name="data.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def loaded(path, **options):
    options = {key: str(value) if key == "test_path" else value for key, value in options.items()}
    return load(FileData.checked("data", path=str(path), **options))


def prepared(dataset, bits=False, rows=None, **options):
    rows = np.arange(dataset.rows) if rows is None else rows
    return Preparation.fit(dataset, rows, FileData.checked("data", **({"scale": "none"} | options)), bits)


def features(dataset, **options):
    return dense(prepared(dataset, **options).features(dataset, np.arange(dataset.rows)))


def libsvm_text(X, y, base=1):
    pairs = (
        " ".join(f"{at + base}:{value!r}" for at, value in enumerate(row) if value) for row in X.tolist()
    )
    return "".join(f"{label} {row}\n" for label, row in zip(y, pairs, strict=True))


def csv_text(X, y):
    return "".join(
        ",".join(map(repr, [*row, label])) + "\n" for row, label in zip(X.tolist(), y.tolist(), strict=True)
    )
