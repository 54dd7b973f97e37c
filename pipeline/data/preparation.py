"""Everything that is fitted on the training rows before a learner sees them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from kernels.errors import InputError
from pipeline.data.dataset import Dataset
from pipeline.data.encoding import Encoding, FeatureNames
from pipeline.data.inputs import binary_columns, compressed, full_columns, is_sparse, row_blocks
from pipeline.data.options import DataOptions
from pipeline.data.schema import Schema

if TYPE_CHECKING:
    from kernels.fit import Examples
    from kernels.learners import Learner


@dataclass(frozen=True, eq=False)
class Preparation:
    """A learner sees (feature − centre) / scale. The two may stop short of the categories' features."""

    schema: Schema
    encoding: Encoding
    centre: np.ndarray | None
    scale: np.ndarray | None
    class_weights: np.ndarray | None

    @staticmethod
    def form(learner: "Learner", dataset: Dataset, options: DataOptions) -> tuple[bool, bool]:
        """`fit`'s `bits` and `centre` for this learner. Learners with equal forms can share examples."""
        is_scaled = _is_scaled(dataset, options)
        if learner.update == "multiplicative":
            return is_scaled or is_sparse(dataset.inputs.numbers) or not dataset.is_binary, True
        return False, learner.bias or not is_scaled

    @classmethod
    def fit(
        cls,
        dataset: Dataset,
        train_rows: np.ndarray,
        options: DataOptions,
        bits: bool = False,
        centre: bool = True,
    ) -> "Preparation":
        """`bits` makes every feature 0 or 1, for Winnow. A learner without a bias must not `centre`."""
        train = dataset.inputs.rows(train_rows)
        encoding = Encoding.fit(train, options, bits)
        centres = scales = None
        if not bits and _is_scaled(dataset, options):
            if options.scale == "auto":
                features, chosen = encoding.numbers(train), ~binary_columns(train.numbers)[encoding.plain]
            else:
                features = encoding.apply(train)
                chosen = np.ones(features.shape[1], bool)
            centres, scales = _scaling(features, chosen, options.scale == "standard", centre)
        return cls(dataset.schema, encoding, centres, scales, _class_weights(dataset, train_rows, options))

    @property
    def feature_names(self) -> Sequence[str]:
        """Of the weights that `unscaled` returns."""
        return FeatureNames(self.encoding, self.schema)

    def trained_name(self, column: int) -> str:
        """The name of a column of `features`."""
        slots = self.encoding.slots
        return self.feature_names[column if isinstance(slots, slice) else slots[column]]

    def features(self, dataset: Dataset, rows: np.ndarray) -> Any:
        """What the learners see of these rows."""
        # Picking rows by an array copies them, so they can be scaled in place.
        features = self.encoding.apply(dataset.inputs.rows(np.asarray(rows, np.intp)))
        if self.scale is None:
            return features
        if is_sparse(features):
            rest = features.shape[1] - len(self.scale)
            if self.centre is not None:
                centre = compressed(np.pad(self.centre, (0, rest))[None])
                features = features - compressed(np.ones((len(rows), 1))) @ centre
                features.sort_indices()
            features.data /= np.pad(self.scale, (0, rest), constant_values=1)[features.indices]
            return features
        scaled = features[:, : len(self.scale)]
        for block in row_blocks(*scaled.shape):
            if self.centre is not None:
                scaled[block] -= self.centre
            scaled[block] /= self.scale
        return features

    def examples(self, dataset: Dataset, rows: np.ndarray, training: bool = False) -> "Examples":
        """Sample weights always count; class weights only in `training`."""
        from kernels.fit import Examples

        y = dataset.y[rows]
        weights = None if dataset.weights is None else dataset.weights[rows]
        if training and self.class_weights is not None:
            weights = self.class_weights[y.astype(np.intp)] * (1.0 if weights is None else weights)
        if weights is not None and len(y):
            weights = weights / weights.mean()
        return Examples(self.features(dataset, rows), y, dataset.classes, weights)

    def unscaled(self, weights: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weights [..., d] and bias [...] that give the same scores on unscaled features of full width."""
        weights, bias = np.array(weights, np.float64), np.asarray(bias, np.float64)
        if self.scale is not None:
            weights[..., : len(self.scale)] /= self.scale
        if self.centre is not None:
            bias = bias - weights[..., : len(self.centre)] @ self.centre
        full = np.zeros((*weights.shape[:-1], self.encoding.features))
        full[..., self.encoding.slots] = weights
        return full, bias


def _is_scaled(dataset: Dataset, options: DataOptions) -> bool:
    return options.scale == "standard" or (
        options.scale == "auto" and not dataset.is_generated and not dataset.is_binary
    )


def _scaling(
    features: Any, chosen: np.ndarray, is_standard: bool, centre: bool
) -> tuple[np.ndarray | None, np.ndarray]:
    """Centres and scales that give the chosen columns mean 0 and variance 1.

    A column that is not centred gets a mean square of 1. One that is mostly zeros, in a sparse
    matrix, is never centred; `auto` gives its other values a mean square of 1, as a 0/1 column has.
    """
    rows, width = features.shape
    full = full_columns(features)
    centred = chosen & full & centre
    # Moments about a value of the column stay accurate, and are exactly 0 for a constant.
    origin = np.where(full, features[0].toarray()[0] if is_sparse(features) else features[0], 0)
    if is_sparse(features):
        counts = np.bincount(features.indices, minlength=width)
        shifted = features.data - origin[features.indices]
        sums = np.bincount(features.indices, shifted, width) - (rows - counts) * origin
        squares = np.bincount(features.indices, shifted**2, width) + (rows - counts) * origin**2
    else:
        sums, squares = np.zeros(width), np.zeros(width)
        for block in row_blocks(rows, width):
            shifted = features[block] - origin
            sums += shifted.sum(axis=0)
            squares += np.einsum("ij,ij->j", shifted, shifted)
    mean = origin + sums / rows
    variance = np.maximum(squares / rows - (sums / rows) ** 2, 0)
    spread = variance if is_standard else np.where(centred, variance, variance + mean**2)
    if is_sparse(features) and not is_standard:
        spread = np.where(full, spread, squares / np.maximum(counts, 1))
    is_varied = spread > (4 * np.finfo(float).eps * mean) ** 2
    scale = np.where(chosen & is_varied, np.sqrt(spread), 1.0)
    return np.where(centred, mean, 0.0) if centred.any() else None, scale


def _class_weights(dataset: Dataset, rows: np.ndarray, options: DataOptions) -> np.ndarray | None:
    if options.class_weight == "none":
        return None
    if options.class_weight == "balanced" and dataset.classes:
        weights = None if dataset.weights is None else dataset.weights[rows]
        totals = np.bincount(dataset.y[rows].astype(np.intp), weights, dataset.classes)
        return 1 / np.where(totals > 0, totals, 1)
    if dataset.classes != 2:
        raise InputError(
            f"data.class_weight={options.class_weight} does not fit {dataset.classes or 'no'} classes: "
            "a number needs two, and `balanced` two or more. data.weight takes a column of weights."
        )
    return np.array([1.0, options.class_weight])
