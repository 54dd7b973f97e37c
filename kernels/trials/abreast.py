"""The simplest trials on a CPU, side by side: one in each lane of a vector.

This is the plain additive rule in one pass, on the examples of `Stream`. Dot products then need no sum
across lanes, the rule itself is vectorised, and examples never leave the nearest cache, which
about doubles the speed. Three quarters of the time then goes to drawing the normals.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from kernels.lanes import LANES, Layout, add_to, aligned, any_lane, lanewise, load, store
from kernels.learners.base import Learner
from kernels.learners.perceptron import mistake_coefficient
from kernels.online import layout
from kernels.online.layout import CUT, HAS_BIAS, L2, MARGIN
from kernels.online.models import settings_of, uses_optimizer
from kernels.online.steps import is_wrong, rate_after
from kernels.portable import Array, Real, inline, kernel, real, thread, threads
from kernels.problems.concepts import Concept
from kernels.problems.distributions import Gaussian, Source, Sphere
from kernels.problems.drawing import COUNTERS, TILE_BITS, to_unit_length
from kernels.problems.labelling import sign_label
from kernels.problems.problem import margin_of, task_of
from kernels.problems.stream import Stream
from kernels.random import Word, normal_pair, philox
from kernels.trials.training import Snapshot, needs_each_size_apart

MAX_DIM = 2048  # a vector's worth of trials must fit in the second cache
MOST_AT_ONCE = 2**22  # examples in a call, whose mistakes float32 can count

# A variant rebinds these.
coefficient = mistake_coefficient
label_of = sign_label
ON_SPHERE = False
RANDOM_LABELS = False
REGRESSES = False


@inline
def _fill_tile(flat: Array, row: int, tile: int, first_trial: int, key0: Word, key1: Word) -> None:
    """A tile of each lane's normals, as `drawing` orders them, into the rows of a matrix from `row` on."""
    apart = np.uint64(COUNTERS * LANES)
    for counter in range(COUNTERS):
        for lane in range(LANES):
            position, trial = np.uint64(tile * COUNTERS + counter), np.uint64(first_trial + lane)
            a, b, c, d = philox(position, trial, np.uint64(0), key0, key1)
            at = np.uint64((row + counter) * LANES + lane)
            flat[at], flat[at + apart] = normal_pair(a)
            flat[at + np.uint64(2) * apart], flat[at + np.uint64(3) * apart] = normal_pair(b)
            flat[at + np.uint64(4) * apart], flat[at + np.uint64(5) * apart] = normal_pair(c)
            flat[at + np.uint64(6) * apart], flat[at + np.uint64(7) * apart] = normal_pair(d)


@lanewise
def _shrinkage(squares: Real) -> Real:
    return to_unit_length(squares) if ON_SPHERE else real(1)


@lanewise
def _clean_label(score: Real) -> Real:
    label = score
    if not REGRESSES:
        label = real(1) if score >= real(0) else real(0)
    return label


@lanewise
def _respond(score: Real, label: Real, margin: Real, cut: Real) -> tuple[Real, Real]:
    """The coefficient, and 1 for a mistake."""
    return coefficient(score, label, margin), real(1) if is_wrong(score, label, cut) else real(0)


@kernel
def learn_abreast(
    groups: int,
    start: int,
    stop: int,
    targets: Array,
    models: Array,
    ring: Array,
    flat_ring: Array,
    scores: Array,
    labels: Array,
    noise: float,
    numbers: Array,
    choices: Array,
    first_trial: int,
    key0: Word,
    key1: Word,
    label_key0: Word,
    label_key1: Word,
) -> None:
    """Shows the examples from `start` to `stop` to `models` [groups, learners, d + 2, LANES].

    The last two rows are the bias and the mistakes. `targets` is [groups, d + 1, LANES]. The rest is
    scratch: `ring` holds the latest normals, each at its place modulo the ring's length.
    """
    dim, wrap = targets.shape[1] - 1, len(ring) - 1
    for group in range(thread(), groups, threads()):
        target, trial = targets[group], first_trial + group * LANES
        tile = (start * dim) >> TILE_BITS
        for example in range(start, stop):
            first = example * dim
            while (tile << TILE_BITS) < first + dim:
                _fill_tile(flat_ring, (tile << TILE_BITS) & wrap, tile, trial, key0, key1)
                tile += 1
            w = models[group, 0]
            squares, truth, product = real(0), real(0), real(0)
            for j in range(dim):
                x = load(ring, (first + j) & wrap, 0)
                squares += x * x
                truth += x * load(target, j, 0)
                product += x * load(w, j, 0)
            factor = _shrinkage(squares)
            truth = factor * truth + load(target, dim, 0)
            if RANDOM_LABELS:
                store(labels, 0, 0, truth)
                for lane in range(LANES):
                    position, own = np.uint64(example), np.uint64(trial + lane)
                    a, b, c, d = philox(position, own, np.uint64(0), label_key0, label_key1)
                    labels[1, lane] = label_of(scores, 0, lane, noise, a, b, c, d)
                label = load(labels, 1, 0)
            else:
                label = _clean_label(truth)
            for learner in range(models.shape[1]):
                w = models[group, learner]
                if learner > 0:
                    product = real(0)
                    for j in range(dim):
                        product += load(ring, (first + j) & wrap, 0) * load(w, j, 0)
                score = factor * product + load(w, dim, 0)
                move, wrong = _respond(score, label, numbers[learner, MARGIN], numbers[learner, CUT])
                add_to(w, dim + 1, 0, wrong)
                if any_lane(move) | (numbers[learner, L2] > real(0)):
                    rate = rate_after(example, numbers[learner], choices[learner])
                    fade, amount = real(1) - rate * numbers[learner, L2], rate * move * factor
                    for j in range(dim):
                        store(w, j, 0, fade * load(w, j, 0) + amount * load(ring, (first + j) & wrap, 0))
                    if choices[learner, HAS_BIAS] == 1:
                        add_to(w, dim, 0, rate * move)


def can_run_abreast(learner: Learner, distribution: Source, concept: Concept | None) -> bool:
    task = task_of(distribution, concept)
    is_standard = (
        isinstance(distribution, Gaussian) and distribution.condition == 1 and not distribution.rotate
    )
    is_round = (is_standard or isinstance(distribution, Sphere)) and not margin_of(concept)
    is_plain = learner.update == "additive" and learner.keep == "last" and not uses_optimizer(learner)
    is_simple = is_plain and learner.units(task.classes) == 1 and not needs_each_size_apart(learner)
    return 1 < task.inputs <= MAX_DIM and is_round and is_simple


def abreast(stream: Stream, learners: dict[int, Learner], sizes: Sequence[int]) -> Iterator[Snapshot]:
    """Learners with the same rules share a call."""
    families: dict[tuple, dict[int, Learner]] = {}
    for index, learner in learners.items():
        families.setdefault(tuple(learner.rules().items()), {})[index] = learner
    for family in families.values():
        yield from _family_abreast(stream, family, sizes)


def _family_abreast(stream: Stream, learners: dict[int, Learner], sizes: Sequence[int]) -> Iterator[Snapshot]:
    assert stream.concept is not None
    vectors = Layout.of(stream.backend, stream.real, stream.count, 1)
    groups, lanes, dim, count = vectors.tiles, vectors.lanes, stream.dim, stream.count

    def zeros(*shape: int) -> Array:
        return aligned(np, (*shape, lanes), stream.real, "zeros")

    padded = np.zeros((groups * lanes, dim + 1))
    padded[:count, :dim], padded[:count, dim:] = stream.target[0][:, 0], stream.target[1]
    targets, models = zeros(groups, dim + 1), zeros(groups, len(learners), dim + 2)
    targets[...] = padded.reshape(groups, lanes, -1).swapaxes(1, 2)
    ring, labels = zeros(_ring_rows(dim)), zeros(2)
    scratch = ring, ring.reshape(-1), labels.reshape(2, lanes, 1), labels
    numbers, choices = settings_of(list(learners.values()), stream.task, sizes[-1])
    constants = float(stream.concept.noise), numbers.astype(stream.real), choices
    place = stream.trials[0], *stream.input_key, *stream.label_key
    variant = next(iter(learners.values())).rules() | vectors.names
    variant |= {"ON_SPHERE": isinstance(stream.distribution, Sphere), "REGRESSES": stream.task.classes == 0}
    if stream.label_rule:
        variant |= {"RANDOM_LABELS": True, "label_of": stream.label_rule}
    learn = stream.backend.bind(learn_abreast, **variant)

    tallies, seen = np.zeros((len(learners), count, layout.TALLIES), np.int64), 0
    for size in sizes:
        for start in range(seen, size, MOST_AT_ONCE):
            models[:, :, -1] = 0
            stop = min(start + MOST_AT_ONCE, size)
            learn(groups, start, stop, targets, models, *scratch, *constants, *place)
            rows = models.transpose(1, 0, 3, 2).reshape(len(learners), -1, dim + 2)[:, :count]
            if stream.task.classes:
                tallies[..., layout.MISTAKES] += rows[..., -1].astype(np.int64)
        seen = size
        for index, own, tally in zip(learners, rows, tallies, strict=True):
            yield Snapshot(index, own[:, None, :dim], own[:, None, dim], tally)


def _ring_rows(dim: int) -> int:
    """A power of two that holds one example and the rest of its last tile."""
    tile = 1 << TILE_BITS
    return tile if tile % dim == 0 else 1 << (dim + tile - 2).bit_length()
