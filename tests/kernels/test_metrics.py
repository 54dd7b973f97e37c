import numpy as np
import pytest
from scipy.special import expit, softmax

from kernels import metrics
from kernels.learners.gradient import Sgd
from kernels.learners.least_squares import LeastSquares
from kernels.learners.perceptron import Perceptron
from tests.kernels.fit.problems import dense, problem


@pytest.fixture
def theirs():
    return pytest.importorskip("sklearn.metrics")


def models(examples, count):
    """Whole numbers, so that scores tie."""
    rng, units = np.random.default_rng(1), examples.classes if examples.classes > 2 else 1
    return rng.integers(-2, 3, (count, units, examples.inputs)) / 4, rng.integers(-1, 2, (count, units)) / 4


def assert_all_agree(learner, examples, expected_of, backend):
    weights, bias = models(examples, 11)
    expected = [expected_of(dense(examples) @ w.T + b) for w, b in zip(weights, bias, strict=True)]
    found = metrics.evaluate([learner] * 11, weights, bias, examples, list(expected[0]), backend)
    scores = metrics.scores(weights[0], bias[0], examples.X)
    for name, values in found.items():
        np.testing.assert_allclose(values, [each[name] for each in expected], rtol=1e-10, err_msg=name)
        if name != "loss":
            one = metrics.metric_of_scores(
                name, learner, scores, examples.y, examples.classes, examples.weights
            )
            assert one == pytest.approx(expected[0][name], nan_ok=True)


@pytest.mark.parametrize(
    ("classes", "sparse", "weighted"), [(2, False, True), (2, True, False), (4, True, True)]
)
def test_classification_against_scikit_learn(backend, theirs, classes, sparse, weighted):
    examples = problem(90, 5, classes, values="whole", density=0.7, sparse=sparse, weighted=weighted)
    y, mass = examples.y, {"sample_weight": examples.weights}

    def expected_of(scores):
        p = expit(scores[:, 0]) if classes == 2 else softmax(scores, axis=1)
        labels = scores[:, 0] >= 0 if classes == 2 else scores.argmax(axis=1)
        return {
            "error": 1 - theirs.accuracy_score(y, labels, **mass),
            "balanced_accuracy": theirs.balanced_accuracy_score(y, labels, **mass),
            "f1": theirs.f1_score(y, labels, average="binary" if classes == 2 else "macro", **mass),
            "log_loss": theirs.log_loss(y, p, **mass),
            "loss": theirs.log_loss(y, p, **mass),
            "mse": np.nan,
        } | ({"auc": theirs.roc_auc_score(y, p, **mass)} if classes == 2 else {})

    assert_all_agree(Sgd().resolved(examples.task()), examples, expected_of, backend)


def test_area_under_the_curve_of_several_classes(theirs):
    examples = problem(90, 5, 3)
    scores = np.random.default_rng(0).normal(size=(90, 3))
    expected = theirs.roc_auc_score(examples.y, softmax(scores, axis=1), multi_class="ovr")
    assert metrics.metric_of_scores("auc", Sgd(loss="softmax"), scores, examples.y, 3, None) == pytest.approx(
        expected
    )


def test_regression_against_scikit_learn(backend, theirs):
    examples = problem(60, 5, 0, weighted=True)

    def expected_of(scores):
        pair, mass = (examples.y, scores[:, 0]), {"sample_weight": examples.weights}
        return {
            "mse": theirs.mean_squared_error(*pair, **mass),
            "r2": theirs.r2_score(*pair, **mass),
            "error": np.nan,
        }

    assert_all_agree(LeastSquares(), examples, expected_of, backend)


def test_learners_of_several_kinds_and_a_diverged_one():
    examples = problem(40, 3)
    learners = [learner.resolved(examples.task()) for learner in (Sgd(l1=0.5, l2=3), Sgd(), LeastSquares())]
    weights, bias = np.full((3, 1, 3), -2.0), np.zeros((3, 1))
    weights[1] = bias[1] = np.nan
    found = metrics.evaluate(
        learners, weights, bias, examples, ["loss", "objective", "error", "log_loss", "auc"]
    )
    assert found["objective"][0] - found["loss"][0] == pytest.approx(3 / 2 * 12 + 0.5 * 6)
    assert all(np.isnan(values[1]) for values in found.values())
    assert np.isnan(found["log_loss"][2])
    assert found["error"][2] == pytest.approx(np.mean((-2 * examples.X.sum(axis=1) >= 0.5) != examples.y))


@pytest.mark.parametrize(
    ("learner", "expected"),
    [
        (Perceptron(), [0, 1, 1, 1]),
        (Perceptron(ties="sklearn"), [0, 0, 1, 1]),
        (LeastSquares(), [0, 0, 0, 1]),
    ],
)
def test_each_learner_cuts_in_its_own_place(learner, expected):
    scores = np.array([[-1], [0], [0.4], [0.5]])
    assert metrics.predictions(learner, scores, 2).tolist() == expected
    assert metrics.probabilities(learner, scores, 2) is None


def test_probabilities_of_huge_scores():
    two = metrics.probabilities(Sgd(loss="logistic"), np.array([[-1e4], [0], [1e4]]), 2)
    np.testing.assert_allclose(two, [[1, 0], [0.5, 0.5], [0, 1]])
    for loss in ("softmax", "logistic"):
        np.testing.assert_allclose(
            metrics.probabilities(Sgd(loss=loss), np.array([[-1e4, -1e4, -2e4]]), 3), [[0.5, 0.5, 0]]
        )
