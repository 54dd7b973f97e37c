"""scikit-learn estimators that train one model on paclab's kernels.

Their parameters are the learners' settings, and None means automatic. Like scikit-learn's own
linear models they do not scale their inputs.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state, compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from kernels import metrics
from kernels.errors import InputError
from kernels.fit import STATUSES, Examples, fit
from kernels.learners import LEARNERS, Learner
from kernels.options import keys_of
from pipeline.data.encoding import Encoding
from pipeline.data.inputs import Inputs, stored_by_content
from pipeline.data.options import DataOptions

__all__ = ["GradientDescentClassifier", "GradientDescentRegressor", "Perceptron", "Winnow"]

_ACCEPTED: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}
_MEAN_VISITS = 4  # larger sample weights are scaled down to this mean


def _visits(sample_weight: Any, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The row and the weight of each visit in a pass. Several small steps are stabler than one large."""
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,) or weights.min() < 0 or not weights.any():
        raise InputError(f"sample_weight must be {rows:,} weights from zero up, and not all zero.")
    weights = weights / max(1, weights.mean() / _MEAN_VISITS)
    counts = np.ceil(weights).astype(np.intp)
    visited = np.repeat(np.arange(rows), counts)
    return visited, weights[visited] / counts[visited]


def _content_order(X: Any, y: np.ndarray) -> np.ndarray:
    """An order of the rows that depends only on what they hold."""
    direction = np.random.default_rng(0).random(X.shape[1])
    return np.lexsort((y, np.einsum("ij,j->i", X, direction) if isinstance(X, np.ndarray) else X @ direction))


@dataclass(kw_only=True, eq=False, repr=False)
class _Estimator(BaseEstimator):
    max_iter: int | None = None  # the learner's `epochs`
    shuffle: bool = True
    keep: str = "last"
    dtype: str | None = None  # the training type; by default that of X
    random_state: Any = 0

    def _learner_name(self) -> str:
        raise NotImplementedError

    def _learner(self) -> Learner:
        kind: Any = LEARNERS[self._learner_name()]
        values = {key: vars(self)[key] for key in keys_of(kind) if key in vars(self)}
        values["epochs"] = self.max_iter
        plain = {
            key: value.item() if isinstance(value, np.generic) else value for key, value in values.items()
        }
        return kind.checked(type(self).__name__, **plain)

    def _validated(self, X: Any, y: Any, **checks: Any) -> tuple[Any, np.ndarray]:
        """Arrays that are already in order skip scikit-learn's checks, which cost more than a small fit."""
        is_in_order = (
            type(X) is type(y) is np.ndarray
            and (X.ndim, y.shape) == (2, X.shape[:1])
            and X.size > 0
            and X.dtype in _ACCEPTED["dtype"]
            and y.dtype.kind in "biuf"
            and np.isfinite(np.vdot(X, X) + y.sum())
        )
        if not is_in_order:
            return validate_data(self, X, y, **_ACCEPTED, **checks)
        self.n_features_in_ = X.shape[1]
        self.__dict__.pop("feature_names_in_", None)  # of an earlier fit, to a frame
        return X, y

    def _rows(self, X: Any, y: np.ndarray, sample_weight: Any) -> tuple[Any, np.ndarray, np.ndarray | None]:
        """The examples of one pass, so that a weight of 2 gives the model that a repeated row gives."""
        weights = None
        if sample_weight is not None:
            visited, weights = _visits(sample_weight, len(y))
            X, y = X[visited], y[visited]
        if not self.shuffle:
            return X, y, weights
        order = _content_order(X, y)
        return X[order], y[order], None if weights is None else weights[order]

    def _train(self, X: Any, y: np.ndarray, classes: int, weights: np.ndarray | None) -> Self:
        if self.dtype not in (None, "float32", "float64"):
            raise InputError(f"dtype={self.dtype} is not allowed: set it to 'float32', 'float64' or None.")
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        examples = Examples(X, y, classes, None if weights is None else weights / weights.mean())
        learner = self._learner()
        learner = learner.resolved(examples.task(with_norm=learner.lr is None))
        trained = fit([learner], examples, seed=int(seed), dtype=self.dtype or X.dtype.name)
        if STATUSES[trained.status[0]] == "diverged":
            raise InputError(f"{type(self).__name__} diverged: scale the inputs, or lower lr.")
        self.learner_ = learner
        self.coef_ = trained.weights[0] if classes else trained.weights[0, 0]
        self.intercept_ = trained.bias[0] if classes else float(trained.bias[0, 0])
        self.status_ = STATUSES[trained.status[0]]
        self.n_iter_ = int(trained.epochs[0])
        return self

    def _features(self, X: Any) -> Any:
        return X

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        features = self._features(validate_data(self, X, reset=False, **_ACCEPTED))
        return metrics.scores(np.atleast_2d(self.coef_), np.atleast_1d(self.intercept_), features)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class _Classifier(ClassifierMixin, _Estimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = self._validated(X, y)
        if y.dtype.kind not in "biuU":  # these are classes whatever they hold
            check_classification_targets(y)
        X, y, weights = self._rows(X, y, sample_weight)
        self.classes_ = np.unique(y)
        codes = np.searchsorted(self.classes_, y)
        if len(self.classes_) < 2:
            raise InputError("y has one class only, and learning needs at least two.")
        if (class_weight := getattr(self, "class_weight", None)) is not None:
            of_class = compute_class_weight(class_weight, classes=self.classes_, y=y, sample_weight=weights)
            weights = of_class[codes] * (1.0 if weights is None else weights)
        return self._train(self._fit_features(X), codes, len(self.classes_), weights)

    def _fit_features(self, X: Any) -> Any:
        return X

    def decision_function(self, X: Any) -> np.ndarray:
        """With two classes, positive exactly where the second is predicted; else one score a class."""
        scores = self._scores(X)
        if len(self.classes_) > 2:
            return scores
        margins = scores[:, 0] - self.learner_.cut
        return np.where(margins == 0, np.finfo(float).tiny, margins)  # a tie predicts the second class

    def predict(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return self.classes_[metrics.predictions(self.learner_, scores, len(self.classes_)).astype(np.intp)]


@dataclass(kw_only=True, eq=False, repr=False)
class Perceptron(_Classifier):
    """Rosenblatt's perceptron. `ties="sklearn"` follows scikit-learn on a score of exactly 0."""

    bias: bool = True
    margin: float = 0.0
    ties: str = "positive"

    def _learner_name(self) -> str:
        return "perceptron"


@dataclass(kw_only=True, eq=False, repr=False)
class Winnow(_Classifier):
    """Littlestone's Winnow. A column that is not 0/1 becomes `bins` inputs, each with its `coef_`."""

    alpha: float = 2.0
    theta: float | None = None
    variant: str = "winnow2"
    doubling: bool = False
    bins: int = 4
    keep: str = "pocket"  # on data that it cannot separate, Winnow's last weights are often poor

    def _learner_name(self) -> str:
        return "winnow"

    def _fit_features(self, X: Any) -> Any:
        inputs = Inputs.of_numbers(stored_by_content(X if isinstance(X, np.ndarray) else X.copy()))
        self.encoding_ = Encoding.fit(inputs, DataOptions.checked("Winnow", bins=self.bins), bits=True)
        return self.encoding_.apply(inputs)

    def _features(self, X: Any) -> Any:
        return self.encoding_.apply(Inputs.of_numbers(X))


@dataclass(kw_only=True, eq=False, repr=False)
class _GradientDescent(_Estimator):
    batch_size: int | None = 1  # None is the whole training set
    bias: bool = True
    activation: str = "identity"
    lr: float | None = None
    l2: float = 0.0
    l1: float = 0.0
    schedule: str = "constant"
    decay: float = 0.001
    optimizer: str = "plain"
    momentum: float = 0.9
    beta2: float | None = None
    tol: float = 1e-4

    def _learner_name(self) -> str:
        return "batch_gd" if self.batch_size is None else "sgd" if self.batch_size == 1 else "minibatch_gd"


@dataclass(kw_only=True, eq=False, repr=False)
class GradientDescentClassifier(_GradientDescent, _Classifier):
    """Gradient descent on the logistic, softmax, hinge or squared loss."""

    loss: str = "auto"
    class_weight: Any = None

    def _has_probabilities(self) -> bool:
        is_linear = self.activation == "identity"
        return self.activation == "logistic" or (is_linear and self.loss in ("auto", "logistic", "softmax"))

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Any:
        scores = self._scores(X)
        return metrics.probabilities(self.learner_, scores, len(self.classes_))


@dataclass(kw_only=True, eq=False, repr=False)
class GradientDescentRegressor(RegressorMixin, _GradientDescent):
    """Gradient descent on the squared loss."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = self._validated(X, y, y_numeric=True)
        X, y, weights = self._rows(X, y, sample_weight)
        return self._train(X, y, 0, weights)

    def predict(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return metrics.predictions(self.learner_, scores, 0)
