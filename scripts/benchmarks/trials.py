"""PAC trials on each kind of target, scoring included, against NumPy and JAX vectorised across trials."""

import functools
from collections.abc import Iterator

import numpy as np

from kernels.learners import Learner
from kernels.learners.gradient import Sgd
from kernels.learners.least_squares import LeastSquares
from kernels.learners.perceptron import Perceptron
from kernels.learners.winnow import Winnow
from kernels.problems import CONCEPTS, Boolean, Concept, Distribution, Gaussian, Sphere, density_of, task_of
from kernels.problems.problem import draw_targets
from kernels.trials import run_trials
from scripts.benchmarks import trial_peers
from scripts.benchmarks.harness import Cell, Measurement, timed

SIZES = 19


def work_of(distribution: Distribution, concept: Concept, largest: int, trials: int) -> trial_peers.Work:
    targets = draw_targets(distribution, concept, 0, 0, range(trials))
    labels = "parity" if concept.name == "parity" else concept.labels
    if labels == "parity" and targets.programs is not None:
        np.put_along_axis(targets.weights[:, 0], targets.programs.inputs, 1, axis=1)
    sizes = tuple(np.unique(np.geomspace(16, largest, SIZES).round().astype(int)).tolist())
    density = density_of(distribution, concept) or 0.5
    return trial_peers.Work(
        distribution.name, labels, targets.weights, targets.bias, sizes, density, concept.noise
    )


def check_agreement(ours: np.ndarray, theirs: np.ndarray, is_risk: bool) -> None:
    """The mean curves must agree within sampling error, of the trials and of the peer's shared test set."""
    if is_risk:  # risks have heavy tails
        ours, theirs = np.log(ours), np.log(theirs)
    variance = (ours.var(axis=0) + theirs.var(axis=0)) / len(ours)
    variance += 0 if is_risk else ours.mean(axis=0) / trial_peers.TEST_ROWS
    gaps = np.abs(ours.mean(axis=0) - theirs.mean(axis=0))
    if not (gaps <= 5 * np.sqrt(variance) + 1e-4).all():
        raise AssertionError(f"the mean errors differ: {ours.mean(axis=0)} and {theirs.mean(axis=0)}")


def measure(
    learner: Learner, distribution: Distribution, concept: Concept, largest: int, trials: int, with_jax: bool
) -> Measurement:
    learner = learner.resolved(task_of(distribution, concept, is_pac=True))
    work = work_of(distribution, concept, largest, trials)
    seconds, ours = timed(
        lambda: run_trials([learner], distribution, concept, work.sizes, range(trials), seed=0)
    )
    if learner.name == "least_squares":
        peers = {"NumPy": timed(lambda: trial_peers.numpy_least_squares(work))}
    else:
        rule = learner.name, learner.bias, learner.lr
        peers = {"NumPy": timed(lambda: trial_peers.numpy_online(work, *rule), enough=1)}
    if with_jax:
        peers["JAX"] = timed(trial_peers.jax_online(work, learner.name, learner.bias), repeats=1)
    for _, errors in peers.values():
        check_agreement(ours.error[0], errors, concept.classes == 0)
    note = f"{trials} trials of {largest:,} examples; {ours.method[0]}"
    return Measurement(seconds, {name: time for name, (time, _) in peers.items()}, note=note)


def _cell(
    learner: Learner,
    distribution: Distribution,
    concept: Concept,
    largest: int = 4096,
    trials: int = 256,
    mark: tuple[float, float] | None = None,
    with_jax: bool = False,
) -> Cell:
    name = f"PAC {learner.name}, {concept.name} on {distribution.name}, d = {distribution.dim}"
    run = functools.partial(measure, learner, distribution, concept, largest, trials, with_jax)
    return Cell(name, run, {"NumPy": mark} if mark else {"fastest": (1.0, 2.0)})


def cells() -> Iterator[Cell]:
    halfspace, disjunction, linear = (
        CONCEPTS["halfspace"](),
        CONCEPTS["disjunction"](),
        CONCEPTS["linear"](noise=1.0),
    )
    for dim in (48, 64, 100, 128):
        yield _cell(
            Perceptron(bias=False), Sphere(dim=dim), halfspace, 8192, mark=(10, 20), with_jax=dim == 64
        )
    yield _cell(Perceptron(), Sphere(dim=8), halfspace, mark=(10, 20))
    yield _cell(Perceptron(), Sphere(dim=20), halfspace, mark=(10, 20))
    yield _cell(Perceptron(bias=False), Sphere(dim=1000), halfspace, 2048, 64, mark=(10, 20))
    yield _cell(Winnow(), Boolean(dim=1000), disjunction, trials=128, mark=(5, 10), with_jax=True)
    yield _cell(Winnow(), Boolean(dim=4096), disjunction, 2048, 32, mark=(5, 10))
    yield _cell(Perceptron(), Boolean(dim=1000), disjunction, trials=128)
    for dim, largest, trials in ((10, 800, 1024), (50, 1000, 256), (300, 1200, 16)):
        yield _cell(LeastSquares(bias=False), Gaussian(dim=dim), linear, largest, trials, mark=(2, 2))
    for name in ("conjunction", "r_of_k"):
        yield _cell(Winnow(), Boolean(dim=100), CONCEPTS[name]())
    for name in ("nested", "threshold", "parity", "halfspace"):
        yield _cell(Perceptron(), Boolean(dim=20), CONCEPTS[name]())
    yield _cell(Sgd(), Boolean(dim=50), disjunction)
    for concept in (linear, CONCEPTS["logistic"](), CONCEPTS["softmax"]()):
        yield _cell(Sgd(), Gaussian(dim=30), concept)
