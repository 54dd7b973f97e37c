"""What the host asks of a card: launches, copies and memory must not grow with the work."""

import gc

import pytest

from kernels.fit import fit
from kernels.learners import LEARNERS
from kernels.metrics import evaluate
from kernels.problems import CONCEPTS, Boolean, Sphere, task_of
from kernels.trials import run_trials
from tests.kernels.fit.problems import problem, resolved


def _traffic(backend, work):
    card = backend.xp.card
    before = card.launches.total(), card.copies_to_host, card.bytes_uploaded
    work()
    return card.launches.total() - before[0], card.copies_to_host - before[1], card.bytes_uploaded - before[2]


def _sweep(backend, name, examples, models=3):
    kind = LEARNERS[name]
    learners = resolved(
        [kind(epochs=1) if name not in ("hebb", "least_squares") else kind()] * models, examples
    )
    result = fit(learners, examples, backend=backend)
    evaluate(learners, result.weights, result.bias, examples, ["loss", "error"], backend)


def _study(backend, name, largest, trials):
    distribution, concept = Sphere(dim=5), CONCEPTS["halfspace"]()
    if name == "winnow":
        distribution, concept = Boolean(dim=5), CONCEPTS["disjunction"]()
    learner = LEARNERS[name]().resolved(task_of(distribution, concept, is_pac=True))
    run_trials([learner], distribution, concept, [8, largest], trials, seed=0, backend=backend)


@pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])
@pytest.mark.parametrize("name", LEARNERS)
def test_a_sweep_has_no_launch_or_copy_for_each_example_or_model(emulated, name, sparse):
    small, large = (problem(rows, 5, values="bits", density=0.5, sparse=sparse) for rows in (70, 700))
    launches, copies, _ = _traffic(emulated, lambda: _sweep(emulated, name, small))
    assert launches > 0
    assert _traffic(emulated, lambda: _sweep(emulated, name, large, 9))[:2] == (launches, copies)


@pytest.mark.parametrize("name", ["perceptron", "winnow", "sgd", "least_squares"])
def test_trials_draw_their_examples_on_the_card(emulated, name):
    short = _traffic(emulated, lambda: _study(emulated, name, 40, range(12)))
    assert _traffic(emulated, lambda: _study(emulated, name, 400, range(12))) == short
    assert _traffic(emulated, lambda: _study(emulated, name, 40, range(70)))[:2] == short[:2]


def test_data_goes_to_the_card_once(emulated):
    examples = problem(300, 50)
    first, second = (_traffic(emulated, lambda: _sweep(emulated, "sgd", examples))[2] for _ in range(2))
    assert first > examples.X.nbytes / 2 > 10 * second


def test_memory_stays_flat_over_hundreds_of_shards(emulated):
    examples, used = problem(12, 5), set()
    gc.disable()  # arrays held by a cycle would stay on the card until the collector happened to run
    try:
        for shard in range(150):
            _sweep(emulated, "sgd", examples)
            _study(emulated, "perceptron", 12, range(shard, shard + 1))
            used.add(emulated.xp.card.bytes_used)
    finally:
        gc.enable()
    assert len(used) == 1
