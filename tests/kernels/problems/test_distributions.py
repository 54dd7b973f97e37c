import numpy as np
import pytest
from scipy import stats

from kernels.backends.cpu import CPU
from kernels.errors import InputError
from kernels.problems import Boolean, Gaussian, Rows, Sphere, check_problem, draw_sample, task_of
from kernels.problems.concepts import Disjunction, Halfspace, Linear, Logistic, Softmax, Threshold
from kernels.problems.stream import Stream

LEVEL = 0.001
TABLE = Rows(np.arange(21.0).reshape(7, 3), np.arange(7) % 2, 2)
PROBLEMS = [
    (Sphere(dim=37), Halfspace(noise=0.2)),
    (Sphere(dim=5), Halfspace(margin=0.3, offset=0.1)),
    (Gaussian(dim=3, condition=10, rotate=True), Linear(noise=0.5)),
    (Gaussian(dim=6), Softmax(classes=4, noise=0.1)),
    (Boolean(dim=131), Disjunction()),
    (Boolean(dim=64, density=0.3), Logistic()),
    (TABLE, None),
    (Boolean(dim=70), Threshold()),
    (Rows(TABLE.X, TABLE.y, 2, np.arange(7.0)), None),
]


def stream_of(problem, trials, backend=CPU, **draws):
    return Stream(*problem, trials, **{"seed": 3, "stream": 1} | draws, real=np.float64, backend=backend)


def test_gaussian_inputs_are_independent_normals():
    X = draw_sample(Gaussian(dim=64), Halfspace(), 0, 30_000).X
    assert stats.kstest(X.ravel(), "norm").pvalue > LEVEL
    assert stats.binomtest(int((np.abs(X) > 4).sum()), X.size, 2 * stats.norm.sf(4)).pvalue > LEVEL
    # Columns j and j + 32 come from one random word, and rows 4i to 4i + 3 from one set of counters.
    cells = np.histogram2d(*stats.norm.cdf([X[:, :32].ravel(), X[:, 32:].ravel()]), 100, [[0, 1], [0, 1]])[0]
    assert stats.chisquare(cells.ravel()).pvalue > LEVEL
    tiles = X.reshape(-1, 256)
    for values in (tiles, tiles**2):
        assert np.abs(np.corrcoef(values.T) - np.eye(256)).max() < 5.5 / np.sqrt(len(tiles))


@pytest.mark.parametrize("dim", [1, 2, 3, 33])
def test_the_sphere_is_uniform(dim):
    X = draw_sample(Sphere(dim=dim), Halfspace(), 0, 50_000).X
    np.testing.assert_allclose(np.linalg.norm(X, axis=1), 1, rtol=1e-12 * (dim > 1))
    assert stats.binomtest(int((X[:, 0] > 0).sum()), len(X)).pvalue > LEVEL
    if dim > 1:  # a normalised cube would crowd the diagonal
        diagonal = X.sum(axis=1) / np.sqrt(dim)
        assert stats.kstest((1 + diagonal) / 2, stats.beta((dim - 1) / 2, (dim - 1) / 2).cdf).pvalue > LEVEL


@pytest.mark.parametrize("rotate", [False, True])
def test_an_ill_conditioned_gaussian_has_its_variances(rotate):
    gaussian = Gaussian(dim=4, condition=1000, rotate=rotate)
    sample = draw_sample(gaussian, Halfspace(), 0, 100_000)
    covariance = np.cov(sample.X.T)
    np.testing.assert_allclose(np.linalg.eigvalsh(covariance), [0.001, 0.01, 0.1, 1], rtol=0.03)
    assert np.allclose(np.corrcoef(sample.X.T), np.eye(4), atol=0.02) != rotate
    assert np.trace(covariance) == pytest.approx(task_of(gaussian, Halfspace()).squared_norm, rel=0.02)
    np.testing.assert_array_equal(sample.y, sample.X @ sample.target.weights[0] >= 0)


@pytest.mark.parametrize("density", [0.5, 0.25, 0.159, 0.9, 1e-4, 1 - 1e-4])
def test_bits_are_independent_with_their_density(density):
    X = draw_sample(Boolean(dim=130, density=density), Disjunction(), 0, 40_000).X
    assert stats.binomtest(int(X.sum()), X.size, density).pvalue > LEVEL
    if 0.01 < density < 0.99:
        pairs = X.reshape(-1, 260)
        assert np.abs(np.corrcoef(pairs.T) - np.eye(260)).max() < 5.5 / np.sqrt(len(pairs))
        assert np.abs(X.mean(axis=0) - density).max() < 4.5 * np.sqrt(density * (1 - density) / len(X))


def test_a_margin_conditions_the_distribution():
    sample = draw_sample(Gaussian(dim=5), Halfspace(margin=0.5, offset=0.3), 0, 20_000)
    along = sample.X @ sample.target.weights[0]
    plain = np.random.default_rng(0).standard_normal(100_000)
    assert np.abs(along - 0.3).min() >= 0.5
    assert stats.ks_2samp(along, plain[np.abs(plain - 0.3) >= 0.5]).pvalue > LEVEL
    across = sample.X - np.outer(along, sample.target.weights[0])
    assert stats.kstest((across**2).sum(axis=1), stats.chi2(4).cdf).pvalue > LEVEL


def test_a_data_set_is_drawn_evenly_with_its_labels():
    sample = draw_sample(TABLE, None, 0, 20_000)
    rows = (sample.X[:, 0] // 3).astype(int)
    assert stats.chisquare(np.bincount(rows, minlength=7)).pvalue > LEVEL
    np.testing.assert_array_equal(sample.y, TABLE.y[rows])


@pytest.mark.parametrize("problem", PROBLEMS)
def test_examples_do_not_depend_on_the_block_the_batch_or_the_device(backend, problem):
    whole = stream_of(problem, range(5)).draw(0, 90)
    part = stream_of(problem, range(2, 5), backend).draw(19, 70)
    np.testing.assert_allclose(backend.to_host(part.X), whole.X[2:, 19:89], atol=2e-4)
    np.testing.assert_allclose(backend.to_host(part.y), whole.y[2:, 19:89], atol=2e-4)
    np.testing.assert_allclose(draw_sample(*problem, 3, 90, trial=4, stream=1).X, whole.X[4], atol=1e-12)


@pytest.mark.parametrize("problem", PROBLEMS)
def test_float32_draws_the_same_examples(backend, problem):
    wide = stream_of(problem, range(2)).draw(0, 50)
    narrow = Stream(*problem, range(2), seed=3, stream=1, real=np.float32, backend=backend).draw(0, 50)
    np.testing.assert_allclose(backend.to_host(narrow.X), wide.X, atol=2e-4)
    np.testing.assert_allclose(backend.to_host(narrow.y), wide.y, atol=2e-4)


@pytest.mark.parametrize("problem", PROBLEMS[::2])
def test_seeds_streams_trials_and_test_sets_share_no_examples(problem):
    base = stream_of(problem, range(2))
    others = stream_of(problem, range(2), seed=4), stream_of(problem, range(2), stream=2), base.as_test_set()
    samples = [X.tobytes() for stream in (base, *others) for X in stream.draw(0, 30).X]
    assert len(set(samples)) == 8


@pytest.mark.parametrize(
    ("distribution", "concept", "words"),
    [
        (Sphere(), Disjunction(), "set data=boolean"),
        (Boolean(dim=3), Disjunction(k=4), "lower k or raise dim"),
        (Boolean(dim=3), Threshold(k=4), "lower k or raise dim"),
        (Sphere(dim=1000), Halfspace(margin=0.2), "lower the margin"),
        (Sphere(dim=2), Halfspace(margin=1.5), "lower the margin"),
        (Gaussian(condition=1e6), Halfspace(margin=0.1), "lower the margin"),
        (Boolean(), Halfspace(margin=0.1), "needs data=sphere"),
        (Gaussian(dim=100_000, rotate=True), Halfspace(), "keep data.dim to"),
        (Sphere(), None, "choose a concept"),
    ],
)
def test_impossible_problems_are_refused(distribution, concept, words):
    with pytest.raises(InputError, match=words):
        check_problem(distribution, concept)
