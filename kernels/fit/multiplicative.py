"""Winnow, over the non-zeros of each row.

The exponents are the model, and the weights follow them. On bits a weight is multiplied, which is
much cheaper than a power, and is now and then recomputed so that rounding cannot build up. It
waits at a negligible floor while its exponent is below that, so it never underflows.

Doubling is Winnow on (x, 1 − x), and the balanced form is Winnow on (x, −x).
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from kernels.errors import InputError
from kernels.fit.examples import Examples, SparseRows, compressed_rows, upload_rows
from kernels.fit.response import FIELDS, count, respond, unit_count
from kernels.fit.rows import dot_row, look_ahead, span_of
from kernels.fit.survivor import longest_survivors, note_run
from kernels.fit.trainer import Trainer
from kernels.lanes import LANES, any_lane, lanewise, load, store
from kernels.learners.winnow import moved_exponent, weight_of
from kernels.portable import Array, Real, exp, kernel, real, thread, threads

ALPHA, LOG_ALPHA, THETA, FLOOR, FLOOR_WEIGHT = range(5)  # the rows of the matrix of factors
NEGLIGIBLE = 2.0**-100
MAX_DOUBLED_ENTRIES = 500_000_000

# A variant rebinds these.
next_exponent = moved_exponent
SURVIVOR = False


@lanewise
def _factors(move: Real, alpha: Real) -> tuple[Real, Real]:
    """What multiplies the weight of an input of 1, and of −1."""
    gain = real(1) if move == real(0) else alpha
    inverse = real(1) / gain
    return gain if move > real(0) else inverse, inverse if move > real(0) else gain


@lanewise
def _multiplied(
    weight: Real, exponent: Real, move: Real, x: Real, factor: Real, floor: Real, floor_weight: Real
) -> tuple[Real, Real]:
    exponent = next_exponent(exponent, move, x)
    weight = real(1) if exponent == real(0) else weight * factor
    return floor_weight if exponent <= floor else weight, exponent


@lanewise
def _raised(exponent: Real, move: Real, x: Real, log_alpha: Real) -> tuple[Real, Real]:
    exponent = next_exponent(exponent, move, x)
    return exp(exponent * log_alpha), exponent


@kernel
def winnow_passes(
    tiles: int,
    epochs: int,
    orders: Array,
    starts: Array,
    indices: Array,
    values: Array,
    targets: Array,
    scores: Array,
    weights: Array,
    exponents: Array,
    runs: Array,
    survivors: Array,
    factors: Array,
    settings: Array,
    units: int,
    has_whole_exponents: bool,
    steps_done: int,
    refresh_mask: int,
    tally: Array,
) -> None:
    examples, width = orders.shape[1], settings.shape[1]
    for tile in range(thread(), tiles, threads()):
        k = tile * LANES
        floor, floor_weight = load(factors, FLOOR, k), load(factors, FLOOR_WEIGHT, k)
        for epoch in range(epochs):
            order = orders[epoch % orders.shape[0]]
            for i in range(examples):
                look_ahead(order, i, starts, indices, values, targets)
                row = order[i]
                start, stop = span_of(starts, row)
                for u in range(unit_count(units)):
                    score = dot_row(weights, u * width + k, indices, values, start, stop)
                    store(scores, 0, u * width + k, score - load(factors, THETA, k))
                label, importance = targets[row, 0], targets[row, 1]
                cost, wrong, moved = respond(scores, 0, k, units, width, label, importance, settings)
                count(tally, epoch * FIELDS, k, importance * cost, wrong, importance * moved)
                if SURVIVOR:
                    note_run(runs, survivors, exponents, k, units, width, importance * moved)
                for u in range(unit_count(units)):
                    at = u * width + k
                    move = load(scores, 0, at)
                    if any_lane(move):
                        if has_whole_exponents:
                            up, down = _factors(move, load(factors, ALPHA, k))
                            for p in range(start, stop):
                                j, x = indices[np.uint64(p)], values[np.uint64(p)]
                                weight, exponent = load(weights, j, at), load(exponents, j, at)
                                factor = up if x > real(0) else down
                                weight, exponent = _multiplied(
                                    weight, exponent, move, x, factor, floor, floor_weight
                                )
                                store(weights, j, at, weight)
                                store(exponents, j, at, exponent)
                        else:
                            log_alpha = load(factors, LOG_ALPHA, k)
                            for p in range(start, stop):
                                j, x = indices[np.uint64(p)], values[np.uint64(p)]
                                weight, exponent = _raised(load(exponents, j, at), move, x, log_alpha)
                                store(weights, j, at, weight)
                                store(exponents, j, at, exponent)
                if (steps_done + epoch * examples + i) & refresh_mask == refresh_mask:
                    for r in range(weights.shape[0]):
                        for u in range(unit_count(units)):
                            for model in range(k, k + LANES):
                                held = max(exponents[r, u * width + model], factors[FLOOR, model])
                                weights[r, u * width + model] = weight_of(factors[ALPHA, model], held)


def _form(learner: Any) -> str:
    return "doubled" if learner.doubling else "balanced" if learner.variant == "balanced" else "plain"


def _extended(examples: Examples, form: str) -> SparseRows:
    """The non-zero inputs that this form of Winnow sees."""
    X = examples.X
    if form == "doubled":
        if examples.rows * examples.inputs > MAX_DOUBLED_ENTRIES:
            raise InputError(
                f"learner.doubling=true makes the data dense, and {examples.rows:,} × {examples.inputs:,} is "
                f"more than {MAX_DOUBLED_ENTRIES:,} entries: use learner.variant=balanced."
            )
        X = X.toarray() if examples.is_sparse else X
        return compressed_rows(np.hstack([X, 1 - X]))
    if examples.is_sparse:
        X = X.copy()
        X.eliminate_zeros()
    starts, indices, values = rows = compressed_rows(X)
    if form == "plain":
        return rows
    indices = indices.astype(np.uint32)
    pairs = np.column_stack([indices, indices + examples.inputs]), np.column_stack([values, -values])
    return SparseRows(2 * starts.astype(np.int64), *(pair.ravel() for pair in pairs))


def _has_only_bits(examples: Examples) -> bool:
    """Raises if an input lies outside 0 to 1."""
    stored = examples.stored
    if ((stored == 0) | (stored == 1)).all():
        return True
    if stored.min() < 0 or stored.max() > 1:
        raise InputError(
            f"learner=winnow needs inputs from 0 to 1, and these run from {stored.min():g} to "
            f"{stored.max():g}: binarise them, or choose another learner."
        )
    return False


class Multiplicative(Trainer):
    least_for_vectors = 2

    def prepare(self, learners: Sequence[Any]) -> None:
        examples, layout, backend = self.examples, self.layout, self.backend
        has_only_bits = examples.cached("has only bits", lambda: _has_only_bits(examples))
        self._form = form = _form(self.learner)
        self._rows: SparseRows = examples.cached(
            ("winnow", form, backend, self.real),
            lambda: upload_rows(backend, _extended(examples, form), self.real),
        )
        inputs = examples.inputs * (1 if form == "plain" else 2)
        is_survivor = self.learner.keep == "survivor"
        self.state = {name: layout.zeros(inputs) for name in ("weights", "exponents")}
        self.state["weights"][...] = 1
        self.state |= {"scores": layout.zeros(1), "survivors": layout.zeros(inputs if is_survivor else 1)}
        self.state["runs"] = layout.zeros(2, np.float64)

        alpha, theta = np.array([(m.alpha, m.theta) for m in learners]).T
        floor = np.floor(math.log(NEGLIGIBLE) / np.log(alpha))
        self._factors = np.array([alpha, np.log(alpha), theta, floor, alpha**floor])
        self._has_whole_exponents = has_only_bits and examples.weights is None
        # A power costs as much as a few hundred multiplications of a weight in a vector.
        steps = max(4096, 4096 * inputs * examples.rows // max(len(self._rows.values), 1))
        self._refresh_mask = 2 ** steps.bit_length() - 1
        self._passes = backend.bind(winnow_passes, **self.names, SURVIVOR=is_survivor)

    def make_passes(self, orders: Array, epochs: int) -> Array:
        tally = self.new_tally(epochs)
        self._passes(
            *(self.layout.tiles, epochs, orders, *self._rows, self.targets),
            *(self.state[name] for name in ("scores", "weights", "exponents", "runs", "survivors")),
            self.layout.per_model(self._factors),
            *(
                self.settings,
                self.layout.units,
                self._has_whole_exponents,
                self.steps,
                self._refresh_mask,
                tally,
            ),
        )
        return tally

    def retain(self, models: np.ndarray) -> None:
        super().retain(models)
        self._factors = self._factors[:, models]

    def current(self) -> Array:
        return self._models(self.state["exponents"])

    def kept(self) -> Array:
        if self.learner.keep != "survivor":
            return self.current()
        state = self.state
        return self._models(
            longest_survivors(self.layout, state["runs"], state["survivors"], state["exponents"])
        )

    def _models(self, exponents: Array) -> Array:
        """A weight for each original input and a bias, in float64."""
        layout, inputs = self.layout, self.examples.inputs
        exponents = self.backend.to_host(layout.view(exponents)).astype(np.float64)
        # A GPU's library may miss an exact power, and with it a tie.
        powers, theta = map(
            self.backend.xp.asarray, (self._factors[ALPHA] ** exponents, self._factors[THETA])
        )
        matrix = layout.zeros(inputs + 1, np.float64)
        models = layout.view(matrix)
        models[:inputs] = powers if self._form == "plain" else powers[:inputs] - powers[inputs:]
        models[inputs] = powers[inputs:].sum(axis=0) - theta if self._form == "doubled" else -theta
        return matrix
