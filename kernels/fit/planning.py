"""Which models can train together, how, and at what cost."""

import functools
import math
import operator
from collections.abc import Callable, Hashable, Sequence
from dataclasses import fields
from typing import Any

from kernels.backends.base import Backend
from kernels.backends.cpu import CPU
from kernels.fit.ahead import Ahead, looks_ahead
from kernels.fit.batched import Batched
from kernels.fit.blocked import Blocked
from kernels.fit.direct import DenseSteps, SparseSteps, is_lazy
from kernels.fit.examples import Examples
from kernels.fit.least_squares import is_iterative
from kernels.fit.mistakes import BlockedMistakes
from kernels.fit.multiplicative import Multiplicative
from kernels.fit.narrow import Narrow
from kernels.fit.scaled import Scaled
from kernels.fit.teams import Teams
from kernels.fit.trainer import Trainer, batch_rows
from kernels.lanes import TILE
from kernels.learners import Learner
from kernels.rules.optimizers import ADAPTIVE

# Settings that the kernels read for each model. Models of one call agree in all the others.
PER_MODEL = {"epochs", "patience", "tol", "margin", "alpha", "theta"}
PER_MODEL |= {"lr", "l1", "l2", "schedule", "decay", "momentum", "beta2"}
LARGEST_BLOCKED_BATCH = 128
WEIGHTS_IN_CACHE = 2**17  # the second-level one
DENSE_WEIGHTS = 1_100_000
MAX_CALL_NUMBERS = 2**25  # of weights in one call


def batch_key(learner: Learner) -> Hashable:
    """Resolved learners with equal keys can share a call of `fit`."""
    # Steps that all but erase the weights would shorten the other models' blocks.
    forgets = learner.update == "additive" and learner.lr * learner.l2 > 0.9
    kind: Any = type(learner)
    return _shared_settings(kind)(learner), learner.l1 > 0, learner.patience > 0, forgets


@functools.cache
def _shared_settings(kind: Any) -> Callable[[Learner], Hashable]:
    return operator.attrgetter("name", *(field.name for field in fields(kind) if field.name not in PER_MODEL))


def _in_columns(learner: Learner, examples: Examples) -> type[Trainer]:
    """The way to train many models of this kind on a CPU."""
    is_plain = learner.optimizer == "plain"
    batch = batch_rows(learner, examples.rows)
    if learner.update == "multiplicative":
        return Multiplicative
    if examples.is_sparse or learner.keep == "survivor":
        return Scaled if is_plain and not (learner.l1 and learner.keep == "average") else SparseSteps
    takes_unit_steps = learner.mistake_driven and vars(learner).keys().isdisjoint(("lr", "l2", "batch_size"))
    if takes_unit_steps and learner.keep != "average":
        return BlockedMistakes
    if is_plain and not learner.l1 and batch <= LARGEST_BLOCKED_BATCH:
        return Blocked
    return DenseSteps if batch == 1 else Batched


def trainer_for(learners: Sequence[Learner], examples: Examples, backend: Backend) -> type[Trainer]:
    learner = learners[0]
    trainer = _in_columns(learner, examples)
    if examples.is_sparse or trainer is Multiplicative:
        return trainer
    if backend.kind != "cpu":  # each product is a launch, which only a large one repays
        batch = batch_rows(learner, examples.rows)
        if batch >= 128 or learner.batch_size == 0:
            return Batched
        return (
            Blocked
            if trainer in (Blocked, BlockedMistakes) and examples.inputs > 512 and len(learners) >= 256
            else Teams
        )
    ways = (
        trainer,
        Narrow if learner.batch_size != 1 else Ahead if looks_ahead(learner, examples) else Teams,
    )
    costs = {way: _epoch_nanoseconds(way, learner, len(learners), examples) for way in ways}
    return min(costs, key=costs.__getitem__) if len(learners) < TILE else trainer


def _epoch_nanoseconds(trainer: type[Trainer], learner: Learner, models: int, examples: Examples) -> float:
    """On one core with AVX-512, in float32."""
    rows, inputs, units = examples.rows, examples.inputs, learner.units(examples.classes)
    entries, batch = examples.entries / max(rows, 1), max(1, batch_rows(learner, rows))
    averages = learner.keep == "average"
    rule = 1.2 if learner.mistake_driven or learner.loss in ("squared", "hinge") else 2.0
    step = 0.4 if learner.optimizer in ADAPTIVE else 0.1  # for each weight
    if trainer is Teams:
        is_simple = learner.optimizer == "plain" and not learner.l1 and batch == 1
        each = 0.13 + 0.2 * averages + (0 if is_simple else (step + 0.15) / batch)
        return 15e3 + rows * models * (10 * rule + units * (8 + inputs * each))
    if trainer is Ahead:
        return rows * models * (9 * rule + 0.11 * inputs)
    if trainer is Narrow:
        return rows * models * (3 + 60 / batch + units * (2 + inputs * 0.11 + (inputs + 16) * step / batch))
    lanes = TILE * math.ceil(models / TILE) if 2 * models > TILE else 9  # half a vector saves less than half
    columns = units * (4 if models == 1 and examples.is_sparse else lanes)
    if trainer is BlockedMistakes:
        return rows * (20 + 0.4 * inputs + columns * (0.6 + inputs * 0.028))
    if trainer is Blocked:
        shared = (20 + 0.18 * inputs) * (1 + 1 / batch)
        return rows * (shared + columns * (0.4 * rule + inputs * (0.037 + 0.03 * averages)))
    if trainer is Batched:
        return rows * (5 + 0.07 * inputs + columns * (0.35 * rule + inputs * (0.037 + step / batch)))
    if trainer is DenseSteps:
        return rows * columns * (2 * rule + inputs * step)
    visit = 0.1 if inputs * units * TILE < 4 * WEIGHTS_IN_CACHE else 0.6  # for each non-zero
    if trainer is not SparseSteps:
        return rows * columns * (2 * rule + entries * visit * (1 + averages + bool(learner.l1)))
    moved = (
        entries * (2 if learner.l1 or learner.l2 else 1)
        if is_lazy(learner, rows, inputs, examples.entries)
        else inputs / batch
    )
    return rows * columns * (2 * rule + 2 * entries * visit + moved * step)


def estimate_seconds(learners: Sequence[Learner], examples: Examples) -> float:
    """For one call of `fit` on one core, if no model stops early. It depends on no clock."""
    learner, models = learners[0], len(learners)
    rows, inputs = examples.rows, examples.inputs
    per_model = 2e-5 + 5e-9 * inputs * learner.units(examples.classes)
    if learner.update == "closed_form":
        if is_iterative(examples):
            return 2e-7 * (examples.entries + 4 * inputs) * max(models, 2)
        return 1e-3 + 1e-10 * rows * inputs * (min(rows, inputs) + models + 50) + models * per_model
    trainer = trainer_for(learners, examples, CPU)
    limits = sorted(learner.epochs for learner in learners)
    seconds, done = 1e-3 + models * per_model, 0
    for finished, limit in enumerate(limits):
        if limit > done:
            seconds += (
                1e-9 * (limit - done) * _epoch_nanoseconds(trainer, learner, models - finished, examples)
            )
            done = limit
    return seconds


def batch_width(learner: Learner, examples: Examples) -> int:
    """A good number of models for one call on a CPU.

    The blocked products share each example's fetch and overlaps among the models, so they gain from width
    for as long as the weights stay in the last cache. The other loops take a tile at a time.
    """
    weights = (examples.inputs + 1) * learner.units(examples.classes)
    if learner.update == "closed_form":
        return 8 if is_iterative(examples) else max(1, min(4096, MAX_CALL_NUMBERS // weights))
    if examples.is_sparse:  # a batch's scores are held together
        weights += batch_rows(learner, examples.rows) * learner.units(examples.classes) // 16
    width = min(512, max(TILE, WEIGHTS_IN_CACHE // weights // TILE * TILE))
    if not examples.is_sparse:
        room = DENSE_WEIGHTS // (
            4 if _in_columns(learner, examples) is Batched else 1
        )  # it keeps several matrices
        width = max(width, 2 * TILE, min(256, room // weights) // (4 * TILE) * 4 * TILE)
    if weights * width <= MAX_CALL_NUMBERS:
        return width
    return TILE if weights * TILE <= 4 * MAX_CALL_NUMBERS else 1
