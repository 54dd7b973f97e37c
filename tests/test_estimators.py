import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import make_classification, make_regression
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from pipeline.estimators import GradientDescentClassifier, GradientDescentRegressor, Perceptron, Winnow

IN_ORDER = {"max_iter": 5, "tol": None, "shuffle": False}
CONSTANT_STEP = {"learning_rate": "constant", "alpha": 0.01}


@pytest.mark.parametrize("kind", [Perceptron, Winnow, GradientDescentClassifier, GradientDescentRegressor])
def test_scikit_learns_checks(kind):
    assert len(check_estimator(kind(), on_skip=None)) > 40


@pytest.mark.parametrize("classes", [2, 3])
def test_the_perceptron_is_scikit_learns(classes):
    X, y = make_classification(200, n_classes=classes, n_informative=5, random_state=0)
    y = np.array(["b", "a", "c"])[y]
    ours = Perceptron(max_iter=5, shuffle=False, ties="sklearn").fit(X, y)
    theirs = linear_model.Perceptron(**IN_ORDER).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-9)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


def test_logistic_descent_is_scikit_learns():
    X, y = make_classification(200, random_state=0)
    ours = GradientDescentClassifier(max_iter=5, shuffle=False, lr=0.05, l2=0.01, tol=0).fit(X, y)
    theirs = linear_model.SGDClassifier("log_loss", eta0=0.05, **CONSTANT_STEP, **IN_ORDER).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-8)
    np.testing.assert_allclose(ours.fit(sparse.csr_matrix(X), y).coef_, theirs.coef_, atol=1e-8)
    assert not hasattr(GradientDescentClassifier(loss="hinge"), "predict_proba")


def test_regression_is_scikit_learns_without_its_half():
    X, y = make_regression(200, 8, noise=1, random_state=0)
    ours = GradientDescentRegressor(max_iter=5, shuffle=False, lr=0.005, l2=0.02, tol=0).fit(X, y)
    theirs = linear_model.SGDRegressor(eta0=0.01, **CONSTANT_STEP, **IN_ORDER).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-8)


def test_winnow_learns_a_disjunction_in_a_grid_search():
    X = np.random.default_rng(0).random((600, 40)) < 0.2
    search = GridSearchCV(Winnow(), {"alpha": np.array([1.5, 2])}, cv=3).fit(X, X[:, [3, 17, 30]].any(axis=1))
    assert search.best_score_ > 0.98
    assert set(np.argsort(search.best_estimator_.coef_[0])[-3:]) == {3, 17, 30}


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (Winnow(alpha=1), "Winnow.alpha=1 is not allowed"),
        (Perceptron(dtype="float16"), "dtype=float16 is not allowed"),
        (GradientDescentRegressor(lr=50.0), "diverged"),
    ],
)
def test_bad_parameters(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*make_classification(100, random_state=0))


@pytest.mark.parametrize("scale", [0.01, 1, 1e9])
def test_sample_weights_lead_to_the_weighted_optimum(scale):
    X, y = make_regression(60, 3, noise=30, random_state=0)
    weights = scale * np.random.default_rng(0).exponential(size=60).round(1)
    ours = GradientDescentRegressor(batch_size=None, max_iter=500, tol=0).fit(X, y, weights)
    np.testing.assert_allclose(ours.coef_, linear_model.LinearRegression().fit(X, y, weights).coef_, 1e-6)


def test_a_fit_to_an_array_forgets_the_columns_of_a_frame():
    X, y = make_classification(50, random_state=0)
    fitted = Perceptron().fit(pd.DataFrame(X).add_prefix("x"), y).fit(X[:, :5], y)
    assert fitted.n_features_in_ == 5
    assert not hasattr(fitted, "feature_names_in_")
