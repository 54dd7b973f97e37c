"""Which models can train together, in which way, and how many at a time."""

import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from dataclasses import fields
from typing import Any

from kernels.backends.base import Backend
from kernels.backends.cpu import CPU
from kernels.fit.ahead import Ahead, looks_ahead
from kernels.fit.batched import Batched
from kernels.fit.blocked import Blocked
from kernels.fit.costs import WEIGHTS_IN_CACHE, epoch_nanoseconds
from kernels.fit.direct import DenseSteps, SparseSteps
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

# Settings that the kernels read for each model. Models of one call agree in all the others.
PER_MODEL = {"epochs", "patience", "tol", "margin", "alpha", "theta"}
PER_MODEL |= {"lr", "l1", "l2", "schedule", "decay", "momentum", "beta2"}
LARGEST_BLOCKED_BATCH = 128
WEIGHTS_IN_LAST_CACHE = 1_100_000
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
        is_large = examples.inputs > 512 and len(learners) >= 256
        return Blocked if is_large and trainer in (Blocked, BlockedMistakes) else Teams
    if len(learners) >= TILE:
        return trainer
    in_turns = Narrow if learner.batch_size != 1 else Ahead if looks_ahead(learner, examples) else Teams
    return min(trainer, in_turns, key=lambda way: epoch_nanoseconds(way, learner, len(learners), examples))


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
                1e-9 * (limit - done) * epoch_nanoseconds(trainer, learner, models - finished, examples)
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
        matrices = 4 if _in_columns(learner, examples) is Batched else 1
        room = WEIGHTS_IN_LAST_CACHE // matrices
        width = max(width, 2 * TILE, min(256, room // weights) // (4 * TILE) * 4 * TILE)
    if weights * width <= MAX_CALL_NUMBERS:
        return width
    return TILE if weights * TILE <= 4 * MAX_CALL_NUMBERS else 1
