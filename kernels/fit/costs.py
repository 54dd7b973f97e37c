"""How long an epoch takes in each way of training, fitted to timings. It depends on no clock."""

import math

from kernels.fit.ahead import Ahead
from kernels.fit.batched import Batched
from kernels.fit.blocked import Blocked
from kernels.fit.direct import DenseSteps, SparseSteps, is_lazy
from kernels.fit.examples import Examples
from kernels.fit.mistakes import BlockedMistakes
from kernels.fit.narrow import Narrow
from kernels.fit.teams import Teams
from kernels.fit.trainer import Trainer, batch_rows
from kernels.lanes import TILE
from kernels.learners import Learner
from kernels.rules.optimizers import ADAPTIVE

WEIGHTS_IN_CACHE = 2**17  # the second-level one


def epoch_nanoseconds(trainer: type[Trainer], learner: Learner, models: int, examples: Examples) -> float:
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
