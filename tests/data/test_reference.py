"""Published data sets against their known optima, through a whole sweep and its saved model.

Each optimum is the least mean logistic loss + (0.01/2)‖w‖² on unscaled features, by Newton's method.
"""

import numpy as np
import pytest

import pipeline
from tests.data.support import features, loaded

ALL_ROWS = ["data.validation=0", "data.test=0"]
# file, options, shape, positive rows, optimum, training errors
OPTIMA = [
    ("heart_scale", {}, (270, 13), 120, 0.369595638067, 41),
    ("agaricus.txt.train", {}, (6513, 126), 3140, 0.142680557370, 95),
    ("agaricus.txt.test", {}, (1611, 126), 776, 0.147642202253, 20),
    ("agaricus-lepiota.data", {}, (8124, 117), 3916, 0.144035997976, 117),
    ("agaricus-lepiota.data", {"missing": "zero"}, (8124, 116), 3916, 0.144236713977, 115),
    ("iris.scale", {"positive": 1}, (150, 4), 50, 0.117086696935, 0),
    ("iris.scale", {"positive": 2}, (150, 4), 50, 0.543682064110, 41),
    ("iris.scale", {"positive": 3}, (150, 4), 50, 0.257614865428, 6),
    ("iris.csv", {"positive": "Iris-setosa"}, (150, 4), 50, 0.050684559997, 0),
    ("iris.csv", {"positive": "Iris-versicolor"}, (150, 4), 50, 0.528716288488, 42),
    ("iris.csv", {"positive": "Iris-virginica"}, (150, 4), 50, 0.181384883216, 3),
    ("iris.csv", {"classes": ["Iris-versicolor", "Iris-virginica"]}, (100, 4), 50, 0.240546623402, 4),
    ("sonar.csv", {"positive": "M"}, (208, 60), 111, 0.535408768104, 38),
    ("vote.arff", {}, (435, 48), 168, 0.144743333760, 11),
    ("vote.arff", {"missing": "zero"}, (435, 32), 168, 0.146679936802, 12),
]
# The intercept and then the weights; Longley's are certified by NIST.
LONGLEY = """-3482258.63459582 15.0618722713733 -0.0358191792925910 -2.02022980381683 -1.03322686717359
    -0.0511041056535807 1829.15146461355"""
WINE = """21.9652084494 0.0249905527 -1.0835902587 -0.1825639484 0.0163312698 -1.8742251581 0.0043613333
    -0.0032645797 -17.8811638325 -0.4136531438 0.9163344127 0.2761976992"""
DESCENT = """learner=batch_gd learner.optimizer=nesterov learner.momentum=0.97 learner.l2=0.01
    learner.epochs=20000 learner.tol=1e-6 data.scale=none dtype=float64"""


def swept(folder, path, *overrides):
    """The winner's weights and bias, as saved."""
    pipeline.sweep(
        [
            f"data.path={path}",
            f"out={folder / 'run'}",
            "tracking=none",
            "report.enabled=false",
            *ALL_ROWS,
            *overrides,
        ]
    )
    with np.load(folder / "run" / "model.npz") as stored:
        return stored["weights"], stored["bias"]


def objective(X, y, weights, bias):
    return np.logaddexp(0, (1 - 2 * y) * (X @ weights + bias)).mean() + 0.005 * weights @ weights


@pytest.mark.parametrize(("name", "options", "shape", "positives", "optimum", "errors"), OPTIMA)
def test_gradient_descent_reaches_the_optimum(
    shared_data, tmp_path, name, options, shape, positives, optimum, errors
):
    dataset = loaded(shared_data / name, **options)
    X = features(dataset, **options)
    assert (X.shape, dataset.y.sum()) == (shape, positives)
    chosen = [f"data.{key}={value}" for key, value in options.items()]
    weights, bias = swept(tmp_path, shared_data / name, *DESCENT.split(), *chosen)
    assert objective(X, dataset.y, weights, bias) == pytest.approx(optimum, abs=1e-6)
    predicted = pipeline.predict(tmp_path / "run", shared_data / name)["prediction"].astype(str)
    if len(predicted) == dataset.rows:
        assert np.count_nonzero((predicted == dataset.class_names[1]) != dataset.y) == errors
    if name == "agaricus.txt.train":
        test = shared_data / "agaricus.txt.test"
        assert (
            np.count_nonzero(pipeline.predict(tmp_path / "run", test)["prediction"] != loaded(test).y) == 29
        )


def test_the_wine_classes_have_the_known_optimum(shared_data):
    """Unscaled, they are too ill-conditioned for gradient descent, so Newton's method checks the reading."""
    from sklearn.linear_model import LogisticRegression

    dataset = loaded(shared_data / "winequality-red.csv", threshold=6)
    X = features(dataset)
    newton = LogisticRegression(C=100 / len(X), solver="newton-cholesky", tol=1e-10).fit(X, dataset.y)
    assert objective(X, dataset.y, newton.coef_[0], newton.intercept_) == pytest.approx(
        0.549854410864, abs=1e-9
    )


@pytest.mark.parametrize(
    ("name", "certified"), [("longley.csv", LONGLEY), ("winequality-red.csv", WINE)], ids=["Longley", "wine"]
)
def test_least_squares_matches_the_certified_coefficients(shared_data, tmp_path, name, certified):
    weights, bias = swept(tmp_path, shared_data / name, "learner=least_squares")
    np.testing.assert_allclose([bias, *weights], np.array(certified.split(), float), rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize(
    ("name", "label", "classes"),
    [
        ("iris.csv", "x4", 3),
        ("iris.scale", "label", 3),
        ("longley.csv", "TOTEMP", 0),
        ("winequality-red.csv", "quality", 0),
    ],
)
def test_the_label_and_task_need_no_option(shared_data, name, label, classes):
    dataset = loaded(shared_data / name)
    assert (dataset.label, dataset.classes) == (label, classes)
