import tracemalloc

import numpy as np
import pytest

from kernels.errors import InputError
from kernels.learners import LEARNERS
from kernels.problems import Boolean, Gaussian, Rows, Sphere, draw_sample, task_of
from kernels.problems.concepts import Disjunction, Halfspace, Linear, Logistic, Nested, Parity, Softmax
from kernels.trials import (
    abreast,
    check_trials,
    cholesky,
    estimate_seconds,
    planning,
    results,
    run_trials,
    training,
    true_error,
)
from tests.kernels import textbook

SIZES = [1, 7, 30, 75]
SPHERE = Sphere(dim=9), Halfspace(offset=0.1)
NOISY_BITS = Boolean(dim=70), Disjunction(noise=0.05)


def learner_for(problem, name, **settings):
    return LEARNERS[name](**settings).resolved(task_of(*problem, is_pac=True))


def run(learners, problem, sizes=SIZES, trials=range(3), **options):
    return run_trials(
        learners, *problem, sizes, trials, **{"seed": 5, "stream": 2, "dtype": "float64"} | options
    )


def samples(problem, trials=range(3), sizes=SIZES):
    for trial in trials:
        X, y, classes, _ = draw_sample(*problem, 5, sizes[-1], trial, stream=2)
        for place, size in enumerate(sizes):
            yield trial, place, X[:size], y[:size], classes


def error_of(learner, weights, bias, problem, trial):
    return true_error(learner, weights[None], bias[None], *problem, seed=5, stream=2, trial=trial)[0]


@pytest.mark.parametrize(
    ("name", "settings", "problem"),
    [
        ("perceptron", {}, SPHERE),
        ("perceptron", {"bias": False, "margin": 0.1}, (Gaussian(dim=37), Halfspace(noise=0.1))),
        ("perceptron", {"keep": "survivor"}, NOISY_BITS),
        ("perceptron", {"epochs": 30, "shuffle": False, "keep": "pocket"}, NOISY_BITS),
        (
            "perceptron",
            {"until_consistent": True, "shuffle": False, "keep": "average"},
            (Boolean(dim=9), Nested()),
        ),
        ("hebb", {}, SPHERE),
        ("winnow", {}, NOISY_BITS),
        ("sgd", {"l2": 0.1, "schedule": "inverse", "decay": 0.1}, (Gaussian(dim=5), Logistic())),
        (
            "minibatch_gd",
            {"batch_size": 4, "keep": "average"},
            (Gaussian(dim=5, condition=9), Linear(noise=1.0)),
        ),
        ("minibatch_gd", {"batch_size": 4, "schedule": "linear"}, (Gaussian(dim=5), Linear())),
        ("batch_gd", {"epochs": 5, "tol": 0.0}, (Gaussian(dim=5), Linear())),
        ("batch_gd", {"epochs": 9, "keep": "average"}, SPHERE),
    ],
)
def test_a_trial_is_the_textbook_loop_on_each_prefix(backend, name, settings, problem):
    learner = learner_for(problem, name, **settings)
    trials = run([learner], problem, backend=backend)
    for trial, place, X, y, classes in samples(problem):
        expected = textbook.train(learner, X, y, classes)
        assert trials.mistakes[0, trial, place] == sum(expected.mistakes)
        assert trials.epochs[0, trial, place] == len(expected.mistakes)
        error = error_of(learner, expected.weights, expected.bias, problem, trial)
        assert trials.error[0, trial, place] == pytest.approx(error, rel=1e-3, abs=1e-8)
        if trials.consistent[0, trial, place]:
            np.testing.assert_array_equal(X @ expected.weights[0] + expected.bias >= 0, y)


@pytest.mark.parametrize(
    "problem",
    [
        (Gaussian(dim=7, condition=100, rotate=True), Linear(noise=0.5, offset=2.0)),
        (Boolean(dim=8, density=0.05), Linear(noise=0.5)),  # rows repeat, and columns stay empty
        (Gaussian(dim=7), Softmax()),
    ],
)
def test_least_squares_is_the_least_norm_or_ridge_solution(backend, problem):
    learners = [
        learner_for(problem, "least_squares", bias=b, l2=l2) for b in (False, True) for l2 in (0.0, 0.1)
    ]
    sizes = [2, 6, 7, 8, 9, 70]
    trials = run(learners, problem, sizes, range(2), backend=backend)
    for index, learner in enumerate(learners):
        for trial, place, X, y, classes in samples(problem, range(2), sizes):
            Y = np.eye(classes)[y.astype(int)] if classes else y[:, None]
            x_mean, y_mean = learner.bias * X.mean(axis=0), learner.bias * Y.mean(axis=0)
            design = np.vstack([X - x_mean, np.sqrt(len(X) * learner.l2 / 2) * np.eye(X.shape[1])])
            weights = np.linalg.pinv(design, 1e-10)[:, : len(X)] @ (Y - y_mean)
            error = error_of(learner, weights.T, y_mean - x_mean @ weights, problem, trial)
            assert trials.error[index, trial, place] == pytest.approx(error, rel=1e-3)


@pytest.mark.parametrize("n", [1, 64, 135])
def test_systems_are_solved_by_panels_and_singular_ones_found(backend, n):
    triangles, rng = cholesky.Triangles(backend), np.random.default_rng(0)
    sample = rng.normal(size=(2, 150, n + 2))
    sample[1, :, n - 1] = sample[1, :, : n - 1].sum(axis=1)
    rows, sums = triangles.zeros(2, 150, n + 2), triangles.zeros(2, n, n + 2)
    rows[:, :150, : n + 2] = backend.xp.asarray(sample)
    triangles.add_products(sums, n + 2, rows, 3, 150)
    solutions, singular = map(backend.to_host, triangles.solve(sums, n, 2))
    np.testing.assert_allclose(solutions[0].T, np.linalg.lstsq(sample[0, 3:, :n], sample[0, 3:, n:])[0])
    assert singular.tolist() == [1]


@pytest.mark.parametrize("dim", [3, 64, 100, 257, 300])
def test_trials_side_by_side_match_trials_one_at_a_time(monkeypatch, dim):
    problem = Sphere(dim=dim), Halfspace()
    settings = [("perceptron", {}), ("hebb", {}), ("perceptron", {"bias": False, "margin": 0.01})]
    learners = [learner_for(problem, name, **more) for name, more in settings]
    monkeypatch.setattr(abreast, "MOST_AT_ONCE", 20)
    together = run(learners, problem, trials=range(3, 40), dtype="float32")
    monkeypatch.setattr(abreast, "MAX_DIM", 0)
    apart = run(learners, problem, trials=range(3, 40), dtype="float32")
    np.testing.assert_array_equal(together.mistakes, apart.mistakes)
    np.testing.assert_allclose(together.error, apart.error, atol=1e-5)


def test_results_do_not_depend_on_batches_blocks_or_company(monkeypatch):
    problem = Boolean(dim=70), Disjunction()
    settings = [("winnow", {}), ("perceptron", {"epochs": 3}), ("perceptron", {})]
    learners = [learner_for(problem, name, **more) for name, more in settings]
    together = run(learners, problem, trials=range(9))
    monkeypatch.setitem(training.BLOCK_BYTES, "cpu", 100)
    monkeypatch.setitem(planning.MOST_TRIALS, "cpu", 2)
    monkeypatch.setitem(results.BUFFER_BYTES, "cpu", 2500)
    for index, learner in enumerate(learners):
        alone = run([learner], problem, SIZES[1:], range(4, 9))
        np.testing.assert_array_equal(alone.error[0], together.error[index, 4:, 1:])
        np.testing.assert_array_equal(alone.mistakes[0], together.mistakes[index, 4:, 1:])


def test_a_sample_too_large_to_store_is_drawn_again_for_each_pass(backend, monkeypatch):
    in_order = learner_for(NOISY_BITS, "perceptron", epochs=4, shuffle=False, keep="pocket")
    stored = run([in_order], NOISY_BITS, backend=backend)
    monkeypatch.setattr(training, "STORED_CELLS", 70 * 20)
    redrawn = run([in_order], NOISY_BITS, backend=backend)
    np.testing.assert_array_equal(redrawn.error, stored.error)
    np.testing.assert_array_equal(redrawn.mistakes, stored.mistakes)
    problem = Boolean(dim=70), Disjunction()
    assert run(
        [learner_for(problem, "perceptron", until_consistent=True)], problem, backend=backend
    ).consistent.all()


def test_shuffling_changes_the_later_passes_alike_on_every_device(backend):
    learners = [learner_for(NOISY_BITS, "perceptron", epochs=3, shuffle=shuffle) for shuffle in (True, False)]
    trials = run(learners, NOISY_BITS, backend=backend)
    assert (trials.mistakes[0] != trials.mistakes[1]).any()
    np.testing.assert_array_equal(trials.mistakes, run(learners, NOISY_BITS).mistakes)


def test_descent_stops_at_the_least_squares_solution_or_diverges(backend):
    problem = Gaussian(dim=3), Linear(noise=1.0)
    settings = [{"tol": 1e-6, "epochs": 5000}, {"lr": 1e4}]
    learners = [learner_for(problem, "batch_gd", **more) for more in settings] + [
        learner_for(problem, "least_squares")
    ]
    trials = run(learners, problem, [30], backend=backend)
    np.testing.assert_allclose(trials.error[0], trials.error[2], rtol=1e-4)
    assert (trials.epochs[:2] < 200).all()
    assert (trials.error[1] == np.inf).all()


def test_an_oscillation_does_not_pass_for_convergence():
    """With this step a cycle of two rows ends each pass where it began, away from the optimum."""
    table = Rows(np.ones((2, 1)), np.array([1.0, -1.0]), 0), None
    learner = learner_for(table, "sgd", lr=0.25, bias=False, epochs=50, shuffle=False)
    trials = run([learner], table, [2], range(20))
    is_mixed = np.array([y[0] != y[1] for _, _, _, y, _ in samples(table, range(20), [2])])
    np.testing.assert_array_equal(trials.epochs[0, :, 0] == 50, is_mixed)


@pytest.mark.parametrize(
    ("problem", "constant"),
    [
        ((Sphere(dim=3), Halfspace(offset=0.5)), 0.25),
        ((Boolean(dim=20, density=0.5), Disjunction()), 1 / 16),
        ((Boolean(dim=20), Parity()), 0.5),
        ((Sphere(dim=4), Linear(offset=3.0, noise=1.0)), 0.25),
        ((Rows(np.eye(4), np.array([0, 1, 1, 1]), 2), None), 0.25),
    ],
)
def test_the_best_constant_is_reported(problem, constant):
    np.testing.assert_allclose(run([learner_for(problem, "least_squares")], problem).constant_error, constant)


@pytest.mark.parametrize(
    "problem", [(Sphere(dim=5), Halfspace(margin=0.3, offset=0.1)), (Boolean(dim=20), Disjunction())]
)
def test_mistakes_respect_the_novikoff_bound_of_each_target(problem):
    trials = run([learner_for(problem, "perceptron")], problem, [3000], range(50))
    bound = (
        (trials.radius**2 + 1)
        * (trials.target_norm**2 + trials.target_threshold**2)
        / trials.target_margin**2
    )
    np.testing.assert_allclose(bound, 21 * 17 if problem[0].name == "boolean" else 2 * 1.01 / 0.09)
    assert (trials.mistakes[0, :, 0] <= bound).all()
    assert trials.error_low is None


def test_only_a_test_set_has_a_bound_level():
    problem = Boolean(dim=100), Disjunction()
    trials = run(
        [learner_for(problem, name) for name in ("winnow", "hebb", "perceptron")], problem, delta=0.2
    )
    np.testing.assert_allclose(trials.bound_level, [0, 0.02, 0])
    np.testing.assert_array_equal(trials.error_low[::2], trials.error_high[::2])
    assert ((trials.error_low[1] < trials.error[1]) & (trials.error[1] < trials.error_high[1])).all()


@pytest.mark.parametrize(
    ("name", "settings"), [("perceptron", {}), ("perceptron", {"epochs": 2}), ("least_squares", {})]
)
def test_memory_does_not_grow_with_the_sample(monkeypatch, name, settings):
    monkeypatch.setattr(training, "STORED_CELLS", 2**16)
    learner = learner_for(SPHERE, name, **settings)

    def peak(size):
        tracemalloc.start()
        run([learner], SPHERE, [size], range(2))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    run([learner], SPHERE)
    assert peak(1_000_000) < 1.1 * peak(100_000)


def test_trials_that_cannot_run_are_refused():
    with pytest.raises(InputError, match="inputs from 0 to 1"):
        check_trials([LEARNERS["winnow"]()], *SPHERE, 10)
    with pytest.raises(InputError, match="use learner=sgd"):
        check_trials([LEARNERS["least_squares"]()], Gaussian(dim=10**6), Linear(), 10)
    with pytest.raises(InputError, match=r"lower data\.dim"):
        check_trials([LEARNERS["sgd"]()], Gaussian(dim=10**6), Softmax(classes=1000), 10)


def test_the_estimate_grows_with_the_work():
    one, several = ([learner_for(SPHERE, "sgd", epochs=epochs)] for epochs in (1, 5))
    costs = [
        estimate_seconds(learners, *SPHERE, sizes, 10)
        for learners, sizes in ((one, [10]), (one, [999]), (several, [999]))
    ]
    assert 0 < costs[0] < costs[1] < costs[2]
