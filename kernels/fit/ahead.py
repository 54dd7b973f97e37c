"""Plain steps on single dense rows for a few models of one unit, on a CPU.

Each step would wait for the last one's update, a sum over the weights and then the rule. Here the
weights lag a step behind: the next row's score is summed from them while the rule runs, and then
corrected by that row's overlap with this one, as in `kernels.fit.blocked`.
"""

from kernels.fit.examples import Examples
from kernels.fit.narrow import LABEL, ROWS, WEIGHT, Narrow, read_answers, respond_to_answers
from kernels.fit.response import DECAY, HAS_BIAS, L2, LR, MARGIN, PLANNED, SCHEDULE
from kernels.fit.rows import row_at
from kernels.lanes import LANES, lane_sum, load, prefetch, store
from kernels.learners import Learner
from kernels.portable import Array, Real, inline, kernel, real
from kernels.rules.losses import logistic_coefficient
from kernels.rules.schedules import step_size

NUMBERS_AHEAD = 1024  # how early rows are fetched
coefficient = logistic_coefficient  # a variant rebinds it


@inline
def _sweep(
    weights: Array, X: Array, behind: int, row: int, ahead: int, fetched: int, move: Real, fade: Real
) -> tuple[Real, Real]:
    """Takes the step of `behind`, and returns the products of `ahead` with the weights and with `row`."""
    part, overlap = real(0), real(0)
    for p in range(0, X.shape[1], LANES):
        w, x = load(weights, 0, p), load(X, ahead, p)
        w += move * load(X, behind, p) - fade * w
        store(weights, 0, p, w)
        part += w * x
        overlap += load(X, row, p) * x
        prefetch(X, fetched * X.shape[1] + p)
    return lane_sum(part), lane_sum(overlap)


@kernel
def ahead_passes(
    epochs: int,
    orders: Array,
    X: Array,
    targets: Array,
    answers: Array,
    scores: Array,
    moves: Array,
    weights: Array,
    first: Array,
    second: Array,
    total: Array,
    settings: Array,
    units: int,
    batch: int,
    step: int,
    is_scheduled: bool,
    tally: Array,
) -> None:
    """Called as `narrow_passes` is."""
    examples, width = X.shape
    lr, l2, has_bias, margin = settings[LR, 0], settings[L2, 0], settings[HAS_BIAS, 0], settings[MARGIN, 0]
    lead, bias = 2 + min(NUMBERS_AHEAD // width, 14), weights[0, width]
    for epoch in range(epochs):
        order = orders[epoch % len(orders)]
        behind, move, fade = row_at(order, 0, examples), real(0), real(0)
        score = bias + _sweep(weights, X, behind, behind, behind, behind, move, fade)[0]
        for start in range(0, examples, ROWS):
            rows = min(ROWS, examples - start)
            read_answers(answers, targets, order, start, start + rows)
            for n in range(rows):
                row, ahead = row_at(order, start + n, examples), row_at(order, start + n + 1, examples)
                prefetch(targets, 2 * row_at(order, start + n + ROWS, examples))
                fetched = row_at(order, start + n + lead, examples)
                part, overlap = _sweep(weights, X, behind, row, ahead, fetched, move, fade)
                rate = lr
                if is_scheduled:
                    rate = step_size(
                        settings[SCHEDULE, 0], lr, settings[DECAY, 0], real(step), settings[PLANNED, 0]
                    )
                scores[0, n] = score
                move, fade = (
                    rate * answers[WEIGHT, n] * coefficient(score, answers[LABEL, n], margin),
                    rate * l2,
                )
                score = part - fade * part + bias + move * (overlap + has_bias)
                bias += has_bias * move
                behind, step = row, step + 1
            respond_to_answers(scores, answers, rows, settings, units, tally, epoch)
        _sweep(weights, X, behind, behind, behind, behind, move, fade)
    weights[0, width] = bias


def looks_ahead(learner: Learner, examples: Examples) -> bool:
    """Whether `Ahead` can train it."""
    is_plain = learner.optimizer == "plain" and not learner.l1 and learner.keep == "last"
    return bool(learner.loss) and is_plain and learner.units(examples.classes) == 1


class Ahead(Narrow):
    kernel = staticmethod(ahead_passes)
