import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, special, stats

from kernels.backends.cpu import CPU
from kernels.learners import LEARNERS
from kernels.problems import Boolean, Gaussian, Rows, Sphere, density_of, draw_sample
from kernels.problems.concept_files import parse
from kernels.problems.concepts import (
    ConceptFile,
    Conjunction,
    Disjunction,
    Halfspace,
    Linear,
    Nested,
    Parity,
    ROfK,
    Softmax,
    Threshold,
)
from kernels.problems.stream import Stream
from kernels.trials import counting, method_of, tabulated, true_error
from kernels.trials.scoring import errors_of

PERCEPTRON = LEARNERS["perceptron"]()


def stream_of(distribution, concept, backend=CPU, trials=1):
    return Stream(distribution, concept, range(trials), seed=0, stream=0, real=np.float64, backend=backend)


def brackets(stream, weights, bias, learner=PERCEPTRON, epsilon=0.1):
    """For weights [trials, n, d] of one unit."""
    models = (stream.backend.xp.asarray(np.asarray(array, float)[:, :, None]) for array in (weights, bias))
    return errors_of(stream, learner, *models, epsilon, 0.05)


def error_at(distribution, a, b, cosine, backend=CPU):
    stream = stream_of(distribution, Halfspace(offset=a), backend)
    target = stream.targets.weights[0, 0]
    across = np.linalg.svd(target[None])[2][1]
    return brackets(stream, [[3 * (cosine * target + np.sqrt(1 - cosine**2) * across)]], [[-3 * b]])[1, 0, 0]


def on_sphere(dim, a, b, cosine):
    """Integrates over the coordinate along the target."""

    def predicts_zero(s):
        edge = np.clip((b - cosine * s) / np.sqrt((1 - cosine**2) * (1 - s**2)), -1, 1)
        return special.betainc(dim / 2 - 1, dim / 2 - 1, (1 + edge) / 2)

    law = stats.beta((dim - 1) / 2, (dim - 1) / 2, -1, 2)
    corners = [np.cos(np.arccos(b) + side * np.arccos(cosine)) for side in (-1, 1)] + [0]
    options = {"points": corners, "epsabs": 1e-10}
    false_negatives = integrate.quad(lambda s: predicts_zero(s) * law.pdf(s), a, 1, **options)[0]
    return (
        false_negatives + integrate.quad(lambda s: (1 - predicts_zero(s)) * law.pdf(s), -1, a, **options)[0]
    )


def test_the_known_values(backend):
    assert error_at(Gaussian(dim=10), 0.3, -0.2, 0.8, backend) == pytest.approx(0.26067, abs=5e-6)
    assert error_at(Sphere(dim=10), 0.3, -0.2, 0.8, backend) == pytest.approx(0.53745, abs=5e-6)
    assert error_at(Sphere(dim=10), 0, 0, np.cos(1), backend) == pytest.approx(1 / np.pi, abs=1e-14)
    for cosine in (1 - 2.0**-50, 2.0**-50 - 1):
        assert error_at(Sphere(dim=10), 0, 0, cosine, backend) == pytest.approx(
            np.arccos(cosine) / np.pi, abs=1e-14
        )


@pytest.mark.parametrize("cosine", [-0.95, 0, 0.6, 0.99999])
@pytest.mark.parametrize(("a", "b"), [(0, 1e-4), (0.3, 0.3), (0.3, 0.301), (-0.5, 0.9), (0.02, -0.01)])
def test_thresholds_agree_with_the_textbook_integrals(a, b, cosine):
    def below_both(s):
        return stats.norm.pdf(s) * special.ndtr((b - cosine * s) / np.sqrt(1 - cosine**2))

    corners = [min(a, b) + step for step in (-0.1, -0.01, 0)]
    both = integrate.quad(below_both, -10, a, points=corners, epsabs=1e-11)[0]
    expected = special.ndtr(a) + special.ndtr(b) - 2 * both
    assert error_at(Gaussian(dim=4), a, b, cosine) == pytest.approx(expected, abs=1e-7)
    for dim in (3, 200):
        assert error_at(Sphere(dim=dim), a, b, cosine) == pytest.approx(
            on_sphere(dim, a, b, cosine), abs=1e-6
        )


@pytest.mark.parametrize(
    ("distribution", "concept"),
    [
        (Sphere(dim=1), Halfspace(offset=0.5)),
        (Sphere(dim=2), Halfspace(offset=0.5)),
        (Sphere(dim=2), Halfspace(offset=1.5)),
        (Sphere(dim=6), Halfspace(offset=-0.2, margin=0.25)),
        (Gaussian(dim=1), Halfspace()),
        (Gaussian(dim=4, condition=50, rotate=True), Halfspace(offset=0.2, margin=0.1)),
        (Gaussian(dim=4, condition=50, rotate=True), Linear(offset=1.0)),
        (Sphere(dim=4), Linear()),
        (Boolean(dim=30, density=0.2), Linear(offset=1.0)),
        (Boolean(dim=9, density=0.3), Halfspace(offset=0.1)),
    ],
)
def test_exact_errors_agree_with_sampling(backend, distribution, concept):
    X, y, _, target = draw_sample(distribution, concept, 0, 100_000)
    rng = np.random.default_rng(0)
    lengths = np.array([[1], [1], [-1], [0], [0]])
    weights = np.vstack([lengths * target.weights, target.weights + rng.normal(0, 0.4, (4, X.shape[1]))])
    bias = np.r_[target.bias, target.bias + 0.3, 0, 0, -1, target.bias + rng.normal(0, 0.3, 3), 5]
    scores = X @ weights.T + bias
    misses = (scores - y[:, None]) ** 2 if concept.classes == 0 else (scores >= 0) != y[:, None]
    low, errors, high = brackets(stream_of(distribution, concept, backend), [weights], [bias])[:, 0]
    assert (low == high).all()
    assert (np.abs(errors - misses.mean(axis=0)) <= 4 * misses.std(axis=0) / np.sqrt(len(y)) + 5e-5).all()


def over_the_cube(stream, concept, weights, bias, cut):
    cube = np.array(list(itertools.product((0.0, 1.0), repeat=stream.dim)))
    density = density_of(stream.distribution, concept)
    mass = np.where(cube == 1, density, 1 - density).prod(axis=1)
    truth = stream.targets.weights @ cube.T + stream.targets.bias[..., None] >= 0
    if isinstance(concept, Parity):
        truth = (cube.T[stream.targets.programs.inputs].sum(axis=1) % 2)[:, None]
    return ((weights @ cube.T + bias[..., None] >= cut) != truth) @ mass


@pytest.mark.parametrize("dim", [9, 14])
@pytest.mark.parametrize(
    "concept",
    [Disjunction(), Conjunction(k=3, negations=True), ROfK(k=6, r=2), Nested(), Threshold(k=8), Parity()],
)
def test_errors_on_bits_agree_with_the_whole_cube(backend, concept, dim):
    rng = np.random.default_rng(0)
    stream = stream_of(Boolean(dim=dim), concept, backend, trials=2)
    whole = rng.integers(-3, 4, (2, 3, dim)), rng.integers(-3, 4, (2, 3))
    whole[0][:, 2], whole[1][:, 2] = whole[0][:, 1], whole[1][:, 1]
    powers = 2.0 ** rng.integers(-3, 3, (2, 3, dim)), np.full((2, 3), -8.0)
    powers[0][..., :2] = 2.0 ** rng.integers(-20, -5, (2, 3, 2))
    powers[0][np.arange(2)[:, None], :, stream.targets.programs.inputs] = 2.0
    zero = np.zeros((2, 2, dim)), np.array([[0, -1], [1, 0]])
    for weights, bias in (whole, powers, zero):
        for learner in (PERCEPTRON, replace(PERCEPTRON, ties="sklearn")):
            low, errors, high = brackets(stream, weights, bias, learner)
            np.testing.assert_allclose(
                errors, over_the_cube(stream, concept, weights, bias, learner.cut), atol=1e-9
            )
            assert (low == high).all()

    weights = stream.targets.weights + rng.normal(0, 0.5, (2, 2, dim))
    bias = stream.targets.bias + rng.normal(0, 0.5, (2, 2))
    low, errors, high = brackets(stream, weights, bias, epsilon=0.01)
    exact = over_the_cube(stream, concept, weights, bias, 0)
    assert ((low - 1e-9 <= exact) & (exact <= high + 1e-9)).all()
    assert (high - low <= 0.1 * np.maximum(errors, 0.01)).all()


@pytest.mark.parametrize("threshold", [-20, 0, 11, 40])
def test_a_written_threshold_may_be_out_of_reach_or_always_met(backend, threshold):
    concept = ConceptFile(function=parse(f"TF\n{threshold}\n9 -1 0 4 4 -7 0 0 2 1 0 0 3"))
    stream, rng = stream_of(Boolean(density=0.3), concept, backend), np.random.default_rng(0)
    weights, bias = rng.integers(-3, 4, (1, 4, 13)), rng.integers(-3, 4, (1, 4))
    exact = over_the_cube(stream, concept, weights, bias, 0)
    np.testing.assert_allclose(brackets(stream, weights, bias), [exact] * 3, atol=1e-9)


def test_a_thousand_equal_weights_are_a_binomial(backend):
    stream = stream_of(Boolean(dim=1000, density=0.1), Disjunction(k=1), backend)
    weights = np.full(1000, 0.25)
    weights[stream.targets.programs.inputs[0]] = 4
    others = stats.binom(999, 0.1)
    expected = 0.9 * others.sf(4 * 27 - 1) + 0.1 * others.cdf(4 * 23 - 1)
    np.testing.assert_allclose(brackets(stream, [[weights]], [[-27]]).ravel(), expected, atol=1e-9)


def test_test_sets_are_each_trials_own_and_their_bounds_cover():
    """A softmax student that ignores the third class errs exactly where the teacher picks it."""
    stream = stream_of(Gaussian(dim=2), Softmax(fixed=True), trials=300)
    weights, bias = stream.targets.weights[:, None], np.tile([0, 0, -1e9], (300, 1, 1))
    angles = np.linspace(0, 2 * np.pi, 10**6)
    exact = np.mean((weights[0, 0] @ [np.cos(angles), np.sin(angles)]).argmax(axis=0) == 2)
    low, errors, high = errors_of(stream, LEARNERS["sgd"](loss="softmax"), weights, bias, 0.25, 0.5)[..., 0]
    assert errors.std() == pytest.approx(np.sqrt(exact * (1 - exact) / 4000), rel=0.15)
    for misses in (low > exact, high < exact):
        assert stats.binomtest(int(misses.sum()), 300, 0.05).pvalue > 0.001


@pytest.mark.parametrize("dim", [13, 64, 131])
def test_tabulated_errors_on_bits_are_those_of_the_unpacked_test_set(backend, monkeypatch, dim):
    rng, stream = np.random.default_rng(0), stream_of(Boolean(dim=dim), Halfspace(), backend, trials=2)
    weights, bias = rng.integers(-3, 4, (2, 11, dim)), rng.integers(-3, 4, (2, 11))
    monkeypatch.setattr(counting, "TEST_ERRORS", 50.5)  # 202 rows, which is no whole number of fours
    errors = brackets(stream, weights, bias, epsilon=0.25)
    test = stream_of(Boolean(dim=dim), Halfspace(), trials=2).as_test_set().draw(0, 202)
    wrong = (weights @ test.X.swapaxes(1, 2) + bias[..., None] >= 0) != test.y[:, None]
    np.testing.assert_array_equal(errors[1], wrong.mean(axis=2))
    monkeypatch.setattr(tabulated, "MAX_DIM", 0)
    np.testing.assert_array_equal(brackets(stream, weights, bias, epsilon=0.25), errors)


def test_a_curved_unit_is_scored_on_a_test_set(backend):
    learner = LEARNERS["sgd"](loss="squared", activation="relu")
    stream = stream_of(Gaussian(dim=3), Linear(noise=5.0), backend)
    low, error, high = brackets(stream, stream.targets.weights, [[0]], learner, epsilon=0.25).ravel()
    assert low < 0.5 < high < error + 0.07  # it misses the negative half of a unit variance


def test_a_data_set_is_scored_on_all_its_rows():
    rng = np.random.default_rng(0)
    X, y, weights, bias = (
        rng.normal(size=(501, 3)),
        rng.integers(0, 3, 501),
        rng.normal(size=(4, 3, 3)),
        rng.normal(size=(4, 3)),
    )
    scores = weights @ X.T + bias[..., None]
    errors = true_error(PERCEPTRON, weights, bias, Rows(X, y, 3), None, seed=0)
    np.testing.assert_allclose(errors, (scores.argmax(axis=1) != y).mean(axis=1))
    large = Rows(np.tile(X, (200, 1)), np.tile(y, 200), 3)
    assert method_of(PERCEPTRON, large, None) == "test set"
    np.testing.assert_allclose(true_error(PERCEPTRON, weights, bias, large, None, seed=0), errors, atol=0.02)
    errors = true_error(LEARNERS["least_squares"](), weights[:, :1], bias[:, :1], Rows(X, y, 0), None, seed=0)
    np.testing.assert_allclose(errors, ((scores[:, 0] - y) ** 2).mean(axis=1))


@pytest.mark.parametrize(
    "problem", [(Sphere(), Halfspace()), (Boolean(), Disjunction()), (Boolean(), Halfspace())]
)
def test_a_diverged_model_has_an_infinite_error_and_spares_the_others(problem):
    weights = np.ones((1, 5, 20))
    weights[0, 1:, :2] = [[np.nan, 0], [np.inf, 0], [1e200, 0], [1e200, -1e200]]
    errors = brackets(stream_of(*problem), weights, np.zeros((1, 5)))[:, 0]
    assert (errors[:, 0] < 1).all()
    assert (errors[:, 1:] == np.inf).all()


@pytest.mark.parametrize(
    ("learner", "distribution", "concept", "method"),
    [
        ("sgd", Sphere(dim=500), Halfspace(offset=0.1, margin=0.01), "formula"),
        ("sgd", Boolean(dim=500), Linear(), "formula"),
        ("sgd", Boolean(dim=12), Softmax(), "enumeration"),
        ("sgd", Boolean(dim=20), Disjunction(), "convolution"),
        ("winnow", Boolean(dim=5000), ROfK(), "convolution"),
        ("perceptron", Boolean(dim=20), Threshold(), "convolution"),
        ("perceptron", Boolean(dim=200), Threshold(), "test set"),
        ("sgd", Gaussian(), Softmax(), "test set"),
    ],
)
def test_each_pairing_has_its_method(learner, distribution, concept, method):
    assert method_of(LEARNERS[learner](), distribution, concept) == method
