"""A trained model together with the preparation of its inputs."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kernels.errors import InputError
from kernels.learners import Learner
from pipeline.data.encoding import Encoding, FeatureNames
from pipeline.data.inputs import Inputs
from pipeline.data.options import FileData
from pipeline.data.schema import Schema
from pipeline.data.spelling import listed
from pipeline.data.table import Reading, Table

if TYPE_CHECKING:
    import pandas as pd

_READING_KEYS = ("encoding", "header", "delimiter", "decimal")
_log = logging.getLogger("paclab")


@dataclass(frozen=True, eq=False)
class Model:
    """The scores are `weights`·x + `bias` on unscaled features, one for each unit."""

    learner: Learner
    weights: np.ndarray  # [units, features]
    bias: np.ndarray  # [units]
    classes: np.ndarray  # the original labels; empty for regression
    schema: Schema
    encoding: Encoding
    reading: dict[str, Any]  # the training file's `encoding` and `decimal` mark

    @property
    def feature_names(self) -> FeatureNames:
        return FeatureNames(self.encoding, self.schema)

    def predict(self, rows: Any) -> "pd.DataFrame":
        """Column `prediction`, and `probability_<class>` where the loss gives them.

        `rows` is a pandas frame, whose columns are matched by name, or an array or sparse matrix.
        """
        import pandas as pd

        from pipeline.data.readers import arrays

        if isinstance(rows, dict) or (isinstance(rows, list) and rows and isinstance(rows[0], dict)):
            rows = pd.DataFrame(rows)
        if not isinstance(rows, pd.DataFrame) and not hasattr(rows, "tocsr"):
            rows = np.atleast_2d(rows)
            if rows.ndim == 2 and (rows.dtype.kind in "OU" or self.schema.categorical):
                rows = pd.DataFrame(rows)
        if not isinstance(rows, pd.DataFrame):
            return self._predict(arrays.from_matrix(rows, "The input"))
        return self._predict(arrays.from_frame(rows, "The input")).set_axis(rows.index)

    def predict_file(self, file: str | os.PathLike[str], overrides: Sequence[str] = ()) -> "pd.DataFrame":
        """The same for a file in any format that a sweep reads. `overrides` are like `data.header=false`."""
        from pipeline.data.readers import read_table

        values: dict[str, Any] = {"encoding": self.reading.get("encoding", "utf-8")}
        for override in overrides:
            key, _, value = override.removeprefix("data.").partition("=")
            if key not in _READING_KEYS:
                keys = ", ".join(f"data.{key}" for key in _READING_KEYS)
                raise InputError(f"{override} does not apply to predictions, which take only {keys}.")
            values[key] = {"true": True, "false": False}.get(value.lower(), value)
        options = FileData.checked("data", **values)
        known = {key: getattr(options, key) for key in _READING_KEYS}
        reading = Reading(**known, names=self.schema.input_names(), like_another=True, keeps_empty_rows=True)
        return self._predict(read_table(Path(file), reading))

    def _predict(self, table: Table) -> "pd.DataFrame":
        import pandas as pd

        from kernels import metrics

        table.decimal = table.decimal or self.reading.get("decimal")
        inputs = self.schema.inputs([table], "keep", [])
        self._warn_of_unseen(inputs)
        scores = metrics.scores(self.weights[:, self.encoding.slots], self.bias, self.encoding.apply(inputs))
        count = len(self.classes)
        predicted = metrics.predictions(self.learner, scores, count)
        if not count:
            return pd.DataFrame({"prediction": predicted})
        columns = {"prediction": pd.Index(self.classes).take(predicted.astype(np.intp))}
        probabilities = metrics.probabilities(self.learner, scores, count)
        if probabilities is not None:
            names = [f"probability_{name}" for name in self.classes]
            columns |= dict(zip(names, probabilities.T, strict=True))
        return pd.DataFrame(columns)

    def _warn_of_unseen(self, inputs: Inputs) -> None:
        for column, position in enumerate(self.schema.categorical):
            unseen = self.encoding.unseen(inputs, column)
            if unseen:
                name = self.schema.name_of(position)
                _log.warning(
                    f"Training never saw {listed(unseen, 5)} in column '{name}': no weight is added."
                )


def predict_file(
    folder: str | os.PathLike[str],
    file: str | os.PathLike[str],
    problem: int | None = None,
    overrides: Sequence[str] = (),
) -> "pd.DataFrame":
    """Applies the winner of the sweep in `folder`, or the saved model of that name, to a file's rows."""
    from pipeline.model.storage import load, model_path

    return load(model_path(Path(folder), problem)).predict_file(file, overrides)
