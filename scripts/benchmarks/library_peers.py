"""scikit-learn and Vowpal Wabbit, which train one model at a time.

They shuffle in their own ways, so answers are compared on the rows in their stored order.
"""

import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from kernels.fit import Examples, fit
from kernels.metrics import evaluate
from scripts.benchmarks.harness import once, timed

_SKLEARN_LOSSES = {"logistic": "log_loss", "hinge": "hinge", "squared": "squared_error"}


def suits_sklearn(learner: Any) -> bool:
    is_plain_sgd = learner.name == "sgd" and learner.optimizer == "plain" and learner.loss in _SKLEARN_LOSSES
    return is_plain_sgd or learner.name == "perceptron"


def _estimator(learner: Any) -> Any:
    from sklearn.linear_model import Perceptron, SGDClassifier, SGDRegressor

    passes = {"max_iter": learner.epochs, "tol": None, "shuffle": learner.shuffle, "random_state": 0}
    if learner.name == "perceptron":
        return Perceptron(**passes)
    twice = 2 if learner.loss == "squared" else 1  # its squared loss has a ½
    penalty = learner.l1 + learner.l2
    return (SGDRegressor if learner.loss == "squared" else SGDClassifier)(
        loss=_SKLEARN_LOSSES[learner.loss],
        penalty="elasticnet" if learner.l1 else "l2",
        alpha=penalty / twice,
        l1_ratio=learner.l1 / penalty if penalty else 0,
        learning_rate="constant",
        eta0=learner.lr * twice,
        average=learner.keep == "average",
        **passes,
    )


def sklearn_seconds(learner: Any, examples: Examples, dtype: str) -> float:
    """For one model."""
    X = examples.X.astype(dtype)
    if examples.is_sparse:
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    with warnings.catch_warnings(action="ignore"):
        seconds, _ = timed(lambda: _estimator(learner).fit(X, examples.y), repeats=2, enough=0.5)
        # On sparse data it moves the bias a hundred times more slowly, so the check goes without one.
        plain = replace(learner, shuffle=False, bias=not examples.is_sparse)
        plain = replace(plain, margin=0.0, ties="sklearn") if learner.name == "perceptron" else plain
        theirs = _estimator(plain).set_params(fit_intercept=plain.bias).fit(X, examples.y)
    ours = fit([plain], examples, dtype=dtype)
    weights = np.stack([ours.weights[0], np.atleast_2d(theirs.coef_)])
    bias = np.stack([ours.bias[0], np.broadcast_to(theirs.intercept_, ours.bias[0].shape)])
    metric, tolerance = ("error", 0.05) if learner.name == "perceptron" else ("loss", 1e-2)
    values = evaluate([plain] * 2, weights, bias, examples, [metric])[metric]
    np.testing.assert_allclose(values[0], values[1], atol=tolerance, err_msg="scikit-learn")
    return seconds


def suits_vowpal_wabbit(learner: Any, examples: Examples) -> bool:
    is_logistic_sgd = learner.name == "sgd" and learner.loss == "logistic" and examples.classes == 2
    return (
        is_logistic_sgd
        and learner.optimizer in ("plain", "adagrad")
        and learner.keep == "last"
        and not learner.l1
    )


def vowpal_wabbit_seconds(learner: Any, examples: Examples) -> float:
    """For one model, from its binary cache, so that parsing text is not counted."""
    from vowpalwabbit import Workspace

    X = scipy.sparse.csr_array(examples.X)
    method = (
        ["--adaptive", "--power_t", "0.5"] if learner.optimizer == "adagrad" else ["--sgd", "--power_t", "0"]
    )
    with tempfile.TemporaryDirectory() as folder:
        text, cache = Path(folder, "rows.vw"), Path(folder, "rows.cache")
        with text.open("w") as file:
            for label, start, stop in zip(examples.y, X.indptr[:-1], X.indptr[1:], strict=True):
                pairs = map("{}:{:.7g}".format, X.indices[start:stop].tolist(), X.data[start:stop].tolist())
                print(int(2 * label - 1), "|", *pairs, file=file)

        def train(*more: str) -> float:
            model = Workspace(
                arg_list=[
                    *("--quiet", "--holdout_off", "--loss_function", "logistic", *method, *more),
                    *("--cache_file", str(cache), "-b", str(max(18, examples.inputs.bit_length()))),
                    *("--learning_rate", str(learner.lr), "--l2", str(learner.l2)),
                ]
            )
            running_loss = model.get_sum_loss() / model.get_weighted_examples()
            model.finish()
            return running_loss

        first_loss = train("--data", str(text))
        seconds, _ = once(lambda: train("--passes", str(learner.epochs)))
    ours = fit([replace(learner, shuffle=False, epochs=1)], examples).curve_loss[0, 0]
    np.testing.assert_allclose(ours, first_loss, atol=0.02, err_msg="Vowpal Wabbit")
    return seconds
