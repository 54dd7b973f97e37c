"""The one loop that owns the budget, stopping, divergence and curves, whatever makes the passes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kernels.backends.base import Backend
from kernels.backends.cpu import CPU
from kernels.fit import result as reasons
from kernels.fit.examples import Examples
from kernels.fit.least_squares import solve
from kernels.fit.orders import shuffled_orders
from kernels.fit.planning import batch_key, trainer_for
from kernels.fit.response import FIELDS, LOSS, MARGIN, MISTAKES, UPDATES
from kernels.fit.result import Fit
from kernels.fit.scoring import Measures, measure
from kernels.fit.stopping import GradientWatch, loss_ceilings
from kernels.fit.trainer import Trainer
from kernels.lanes import subnormals_flushed
from kernels.learners.base import Iterative, Learner
from kernels.portable import Array

RUNNING = -1
RUN_NUMBERS = 2**22  # of orders, or of tallies, between two stops
CALL_PRODUCTS = 2**17  # take about as long as the Python between two calls of a kernel


def fit(
    learners: Sequence[Learner],
    examples: Examples,
    *,
    validation: Examples | None = None,
    seed: int = 0,
    dtype: str = "float32",
    stop_after: int | None = None,
    backend: Backend = CPU,
) -> Fit:
    """Trains resolved learners with one `batch_key` on the same stream of examples.

    `stop_after` ends training early, while the schedules still plan for each learner's `epochs`.
    Without `validation`, patience watches the training loss.
    """
    if len({batch_key(learner) for learner in learners}) != 1:
        raise ValueError("The learners of one call must have the same batch_key.")
    if validation is not None and validation.rows == 0:
        validation = None
    with np.errstate(all="ignore"):  # diverging models overflow
        if learners[0].update == "closed_form":
            return solve(learners, examples, backend)
        with subnormals_flushed(backend):
            trainer = trainer_for(learners, examples, backend)(
                learners, examples, np.dtype(dtype).type, backend
            )
            return _Training(trainer, learners, validation, seed, stop_after).run()


def _next_look(done: int) -> int:
    """Looks fall on every epoch up to 16, and then eight in each doubling."""
    gap = max(1, 2 ** done.bit_length() // 16)
    return done + gap - done % gap


def _looks_until(last: int) -> set[int]:
    looks = [1]
    while (following := _next_look(looks[-1])) <= last:
        looks.append(following)
    return set(looks)


class _Training:
    """Kernels run as many epochs at a time as no decision falls within.

    Each model's decisions fall on epochs that its batch-mates do not affect. Arrays with an entry for
    each of the trainer's models are in `_own`; a finished model stays there until it pays to drop it.
    """

    def __init__(
        self,
        trainer: Trainer,
        learners: Sequence[Learner],
        validation: Examples | None,
        seed: int,
        stop_after: int | None,
    ) -> None:
        self._trainer, self._validation, self._seed = trainer, validation, seed
        self._learner = learner = trainer.learner
        self._examples = examples = trainer.examples
        limits, tolerances, patience = np.array([(m.epochs, m.tol, m.patience) for m in learners]).T
        limits = np.minimum(limits, stop_after or np.inf).astype(np.int64)
        self._own = {
            "index": np.arange(len(learners)),
            "is_live": np.ones(len(learners), bool),
            "limit": limits,
            "patience": patience,
            "best_loss": np.full(len(learners), np.inf),
            "best_epoch": np.zeros(len(learners)),
            "pocket_error": np.full(len(learners), np.inf),
        }
        self._looks = _looks_until(int(limits.max()))
        curve_epochs = sorted(self._looks | set(limits.tolist()))
        self._is_look = np.array([epoch in self._looks for epoch in curve_epochs])
        self._result = Fit.blank(len(learners), examples.classes, examples.inputs, np.array(curve_epochs))
        self._watch = GradientWatch(trainer, tolerances) if tolerances.any() else None
        self._ceiling, self._last_ceiling = loss_ceilings(learner, examples)
        # A pass without a mistake is one without an update, unless there is a loss or a margin.
        moves_when_right = not learner.mistake_driven or trainer.table[MARGIN].any()
        self._waits_for_consistency = learner.until_consistent and moves_when_right and examples.classes > 0
        products = (examples.entries + examples.rows + examples.inputs) * trainer.layout.units * len(learners)
        # Passes after a clean one change nothing, unless they count towards the model that is kept.
        self._cheap_epochs = CALL_PRODUCTS // products if learner.keep == "last" else 0
        self._in_order: Array = None
        self._kept: Array = None

    def run(self) -> Fit:
        while self._own["is_live"].any():
            self._advance(self._next_stop())
            self._drop_finished()
        return self._result

    def _next_stop(self) -> int:
        done, learner = self._trainer.epochs, self._learner
        if learner.patience or learner.keep == "pocket" or self._waits_for_consistency:
            return done + 1
        numbers = max(self._examples.rows * self._trainer.is_shuffled, FIELDS * self._trainer.tally_size)
        limit = int(self._own["limit"][self._own["is_live"]].min())
        stop = min(limit, done + max(1, RUN_NUMBERS // numbers))
        return stop if self._validation is None else min(stop, 2 ** done.bit_length())

    def _orders(self, epochs: int) -> Array:
        xp, rows = self._trainer.backend.xp, self._examples.rows
        if self._trainer.is_shuffled:
            return xp.asarray(shuffled_orders(self._seed, self._trainer.epochs, epochs, rows))
        if self._in_order is None:
            self._in_order = xp.arange(rows, dtype=np.uint32)[None]
        return self._in_order

    def _train(self, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to `stop`, or until a model seems to have ended.

        Returns the tallies, and the models that may have converged.
        """
        trainer, watch, is_live = self._trainer, self._watch, self._own["is_live"]
        tallies, is_suspect = [], np.zeros(len(is_live), bool)
        while True:
            doubling = 2 ** trainer.epochs.bit_length()
            end = min(stop, _next_look(trainer.epochs) if watch else max(doubling, self._cheap_epochs))
            tallies.append(trainer.train(self._orders(end - trainer.epochs), end - trainer.epochs))
            if watch and end in self._looks:
                is_suspect = is_live & watch.suspects(starts_afresh=True)
            elif watch and (is_last := is_live & (self._own["limit"] == end)).any():
                is_suspect = is_last & watch.suspects(starts_afresh=False)
            if end == stop or np.count_nonzero(is_suspect):
                break
            if end >= doubling and np.count_nonzero(is_live & self._is_over(tallies[-1])):
                break
        return np.concatenate(tallies, axis=1), is_suspect

    def _is_over(self, tally: np.ndarray) -> np.ndarray:
        """For each epoch and model: whether it has diverged, or made a clean pass."""
        is_wild = ~(tally[LOSS] / self._examples.rows <= self._ceiling)
        return is_wild | (tally[UPDATES] == 0) if self._learner.mistake_driven else is_wild

    def _advance(self, stop: int) -> None:
        trainer, own = self._trainer, self._own
        before = trainer.epochs
        tally, is_suspect = self._train(stop)
        loss, mistakes = tally[LOSS] / self._examples.rows, tally[MISTAKES]
        self._kept = None
        now, epochs, is_live = trainer.epochs, len(loss), own["is_live"]
        is_last = is_live & (own["limit"] == now)

        # What the tallies show is dated to its own epoch.
        is_over = self._is_over(tally)
        is_over[-1] |= is_last & (loss[-1] > self._last_ceiling)
        reason, made = np.full(len(is_live), RUNNING), np.full(len(is_live), epochs)
        if len(ended := np.flatnonzero(is_live & is_over.any(axis=0))):
            at = is_over[:, ended].argmax(axis=0)
            made[ended] = at + 1
            is_still = (tally[UPDATES, at, ended] == 0) & self._learner.mistake_driven
            if_finite = np.where(is_still, reasons.CLEAN_PASS, reasons.BLEW_UP)
            reason[ended] = np.where(np.isfinite(loss[at, ended]), if_finite, reasons.NOT_FINITE)
        self._record(before, made * is_live, loss, mistakes)

        if self._learner.keep == "pocket":
            self._fill_pocket(reason == reasons.CLEAN_PASS)
        if (
            self._waits_for_consistency
            and (is_clean := is_live & (reason == RUNNING) & (mistakes[-1] == 0)).any()
        ):
            reason[is_clean & (self._measure(self._examples).error == 0)] = reasons.CLEAN_PASS
        if self._watch and len(suspects := np.flatnonzero(is_suspect & (reason == RUNNING))):
            reason[self._watch.converged(suspects)] = reasons.SMALL_GRADIENT
        self._validate(is_live & (made == epochs), is_last, reason)
        finished = reasons.EPOCH_LIMIT if isinstance(self._learner, Iterative) else reasons.CLOSED_FORM
        reason[is_last & (reason == RUNNING)] = finished
        if len(done := np.flatnonzero(is_live & (reason != RUNNING))):
            self._finish(done, reason[done], before + made[done])

    def _record(self, before: int, made: np.ndarray, loss: np.ndarray, mistakes: np.ndarray) -> None:
        """Adds each model's first `made` new epochs to its curves and its count of mistakes."""
        result, index = self._result, self._own["index"]
        is_made = np.arange(len(loss))[:, None] < made
        points = slice(*result.curve_epochs.searchsorted((before, before + len(loss)), side="right"))
        rows = result.curve_epochs[points] - (before + 1)
        is_own_point = self._is_look[points, None] | (result.curve_epochs[points, None] == self._own["limit"])
        is_shown = is_own_point & is_made[rows] & np.isfinite(loss[rows])
        result.curve_loss[index, points] = np.where(is_shown, loss[rows], np.nan).T
        if self._examples.classes:
            result.curve_mistakes[index, points] = np.where(is_shown, mistakes[rows], np.nan).T
            result.mistakes[index] += (mistakes * is_made).sum(axis=0).astype(np.int64)

    def _models(self) -> Array:
        """The models that would be returned now, patience aside."""
        if self._kept is None:
            self._kept = (
                self._trainer.state["pocket"] if self._learner.keep == "pocket" else self._trainer.kept()
            )
        return self._kept

    def _measure(self, examples: Examples, models: Array = None) -> Measures:
        trainer = self._trainer
        models = self._models() if models is None else models
        return measure(self._learner, trainer.layout, trainer.settings, models, examples)

    def _copy_into(self, name: str, models: Array, is_copied: np.ndarray) -> None:
        trainer = self._trainer
        if name not in trainer.state:
            trainer.state[name] = trainer.layout.zeros(len(models), models.dtype)
        if is_copied.any():
            xp: Any = trainer.backend.xp
            xp.copyto(
                trainer.layout.view(trainer.state[name]),
                trainer.layout.view(models),
                where=xp.asarray(is_copied),
            )

    def _fill_pocket(self, is_clean: np.ndarray) -> None:
        current = self._trainer.current()
        error = self._measure(self._examples, current).error
        is_better = (error < self._own["pocket_error"]) | is_clean
        self._own["pocket_error"][is_better] = error[is_better]
        self._copy_into("pocket", current, is_better)

    def _validate(self, is_current: np.ndarray, is_last: np.ndarray, reason: np.ndarray) -> None:
        """Scores the validation rows: each epoch for patience, and otherwise at each doubling and the end."""
        now, own, result = self._trainer.epochs, self._own, self._result
        is_shown = is_last | (now in self._looks if self._learner.patience else now & (now - 1) == 0)
        is_shown &= is_current & (self._validation is not None) & (reason < reasons.NOT_FINITE)
        if not (self._learner.patience or is_shown.any()):
            return
        loss, error, _ = self._measure(self._validation or self._examples)
        if is_shown.any():
            point = (own["index"][is_shown], np.searchsorted(result.curve_epochs, now))
            result.curve_val_loss[point] = loss[is_shown]
            result.curve_val_error[point] = error[is_shown] if self._examples.classes else np.nan
        if self._learner.patience:
            is_better = loss < own["best_loss"]
            own["best_loss"][is_better], own["best_epoch"][is_better] = loss[is_better], now
            self._copy_into("best", self._models(), is_better | (now == 1))
            reason[(reason == RUNNING) & (now - own["best_epoch"] >= own["patience"])] = reasons.PATIENCE

    def _finish(self, done: np.ndarray, reason: np.ndarray, epochs: np.ndarray) -> None:
        trainer, result, index = self._trainer, self._result, self._own["index"][done]
        self._own["is_live"][done] = False
        result.reason[index], result.epochs[index] = reason, epochs
        is_finite = self._export(trainer.state["best"] if self._learner.patience else self._models(), done)
        is_clean = (
            (reason == reasons.CLEAN_PASS) & self._learner.mistake_driven & (not self._learner.patience)
        )
        if is_clean.any() and self._learner.keep in ("average", "survivor"):
            # A model stands still after a clean pass, so it would outlast all others, and the passes
            # that it has made since then can be taken out of its average.
            rows, age = index[is_clean], trainer.epochs / epochs[is_clean, None]
            weights, bias = result.weights[rows], result.bias[rows]
            self._export(trainer.current(), done[is_clean])
            if self._learner.keep == "average":
                result.weights[rows] += age[:, None] * (weights - result.weights[rows])
                result.bias[rows] += age * (bias - result.bias[rows])
        result.reason[index[~is_finite & (reason < reasons.NOT_FINITE)]] = reasons.NOT_FINITE
        diverged = index[result.reason[index] >= reasons.NOT_FINITE]
        result.weights[diverged] = result.bias[diverged] = np.nan

    def _export(self, models: Array, which: np.ndarray) -> np.ndarray:
        """Copies these models into the result, and says which are finite."""
        trainer, result, index = self._trainer, self._result, self._own["index"][which]
        chosen = trainer.layout.view(models)
        if len(which) < trainer.layout.models:
            chosen = chosen.take(trainer.backend.xp.asarray(which), axis=2)
        return result.take_models(index, trainer.backend.to_host(chosen))

    def _drop_finished(self) -> None:
        layout, live = self._trainer.layout, np.flatnonzero(self._own["is_live"])
        if len(live) and layout.narrowed(len(live)).tiles <= 0.94 * layout.tiles:
            self._trainer.retain(live)
            self._own = {name: values[live] for name, values in self._own.items()}
            if self._watch is not None:
                self._watch.retain(live)
