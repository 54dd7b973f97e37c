"""The state of several models, and the calls that train them."""

import copy
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from kernels.backends.base import Backend
from kernels.backends.cpu import CPU
from kernels.lanes import VECTOR_BYTES, aligned
from kernels.learners.base import Learner, Task
from kernels.learners.winnow import weight_of
from kernels.online import layout, loop
from kernels.online.rows import WORD
from kernels.portable import Array
from kernels.random import Key
from kernels.rules.schedules import SCHEDULES

RUN_OF_ROWS = 128
_NO_KEY = (np.uint64(0), np.uint64(0))


def takes_bits(learner: Learner) -> bool:
    """Whether it can learn from rows of packed bits."""
    return not learner.loss


def uses_optimizer(learner: Learner) -> bool:
    return learner.batch_size != 1 or learner.optimizer != "plain" or learner.l1 > 0


def _choices(learner: Learner, task: Task, rows: int) -> list[int]:
    stops_on = layout.NO_UPDATE if learner.mistake_driven else layout.NEVER
    balanced = getattr(learner, "variant", "") == "balanced"
    values = {
        "bias": learner.bias,
        "keep": layout.KEEPS.index(learner.keep),
        "schedule": SCHEDULES.index(learner.schedule),
        "batch_size": learner.batch_size,
        "steps": learner.epochs * math.ceil(rows / (learner.batch_size or rows)),
        "epochs": learner.epochs,
        "shuffle": learner.shuffle and learner.batch_size != 0,
        "stops_on": layout.NO_MISTAKE if learner.until_consistent else stops_on,
        "form": layout.DOUBLED if getattr(learner, "doubling", False) else layout.BALANCED * balanced,
        "classes": task.classes,
    }
    return [values[name] for name in layout.CHOICES]


def settings_of(learners: Sequence[Learner], task: Task, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each learner's `layout.NUMBERS` and `layout.CHOICES`."""
    numbers = np.array([[getattr(each, name, 0) for name in layout.NUMBERS] for each in learners], np.float64)
    return numbers, np.array([_choices(each, task, rows) for each in learners], np.int64)


class Models:
    """`count` models of one resolved learner, or one model for each of a list that share their rules.

    `rows` is the length of a pass, for schedules that need it. Models that `judge_passes` stop by
    themselves, keep a pocket, and shuffle every pass after the first.
    """

    def __init__(
        self,
        learner: Learner | Sequence[Learner],
        task: Task,
        count: int = 1,
        *,
        dtype: Any = "float32",
        backend: Backend = CPU,
        rows: int = 1,
        track_loss: bool = False,
        judge_passes: bool = False,
    ) -> None:
        learners = [learner] if isinstance(learner, Learner) else list(learner)
        first, xp = learners[0], backend.xp
        self.count = count if isinstance(learner, Learner) else len(learners)
        self.backend, self.dim, self.real = backend, task.inputs, np.dtype(dtype).type
        self._keep, self._judges = first.keep, judge_passes
        self._batches = any(map(uses_optimizer, learners))
        self._multiplies = first.update == "multiplicative"
        units = first.units(task.classes)
        whole_batch = judge_passes and first.batch_size == 0 and units == 1
        self._names = first.rules() | {
            "real": self.real,
            "SEVERAL_UNITS": units > 1,
            "SOFTMAX": first.loss == "softmax",
            "MULTIPLIES": self._multiplies,
            "BATCHES": self._batches,
            "WHOLE_BATCH": whole_batch,
            "CORRECTS_MOMENTS": first.optimizer == "adam",
            "TRACKS_LOSS": track_loss,
            "JUDGES_PASSES": judge_passes,
            "WATCHES_GRADIENT": judge_passes and bool(first.loss),
            "LINE": VECTOR_BYTES // self.real().itemsize,
        }
        numbers, choices = settings_of(learners, task, rows)
        reach = layout.POWER_RANGE if self._multiplies else 0
        with np.errstate(over="ignore"):
            powers = weight_of(numbers[:, layout.ALPHA, None], np.arange(-reach, reach + 1.0)).astype(
                self.real
            )
        self._settings = tuple(map(xp.asarray, (numbers.astype(self.real), choices, powers)))

        width = self.dim + -self.dim % (WORD if takes_bits(first) else WORD // 2) + layout.BIAS_PAD
        planes = (
            5 if self._batches else 3 if self._multiplies else 2 if self._names["WATCHES_GRADIENT"] else 1
        )
        self.state = aligned(xp, (self.count, planes, units, width), self.real, "zeros")
        if self._multiplies:
            self._start_winnow(numbers[:, layout.THETA], choices[:, layout.FORM])
        kept_width = 0 if first.keep == "last" else width
        self._kept = self.state[:, layout.WEIGHTS, :, :kept_width].astype(np.float64, order="C")
        self._scratch = xp.zeros((self.count, RUN_OF_ROWS if whole_batch else units), self.real)
        self._no_order, self._no_weights = xp.zeros(0, np.int64), xp.zeros(0, self.real)
        self._last_rows: tuple[Array, Array] | None = None
        self._kernels: dict[Any, Any] = {}
        self.tallies = xp.zeros((self.count, layout.TALLIES), np.int64)
        self.losses = xp.zeros(self.count, np.float64)  # summed while learning, with `track_loss`

    def _start_winnow(self, theta: np.ndarray, form: np.ndarray) -> None:
        """Every weight is 1, so a pair of them cancels."""
        weights, asarray = self.state[:, layout.WEIGHTS], self.backend.xp.asarray
        weights[:, :, : self.dim] = asarray((form == layout.MONOTONE).astype(self.real))[:, None, None]
        weights[:, :, -layout.BIAS_PAD] = asarray(self.dim * (form == layout.DOUBLED) - theta)[:, None]

    def learn(
        self,
        X: Array,
        y: Array,
        start: int = 0,
        stop: int | None = None,
        *,
        order: Array = None,
        weights: Array = None,
        pass_rows: int = 0,
        rounds: int = 1,
        first_trial: int = 0,
        key: Key = _NO_KEY,
    ) -> None:
        """Learns the rows `start` to `stop` of X, or those that this part of `order` names.

        X is [rows, d] for all models or [count, rows, d], of the training type or of packed bits.
        `pass_rows`, unless 0, says that this ends a pass of so many rows.
        """
        if X.ndim == 2:
            X, y = X[None], y[None]
        if stop is None:
            stop = X.shape[1] if order is None else len(order)
        self._last_rows = X, y
        if X.dtype not in self._kernels:
            self._kernels[X.dtype] = self.backend.bind(loop.learn, BITS=X.dtype == np.uint64, **self._names)
        self._kernels[X.dtype](
            self.count,
            X,
            y,
            self._no_order if order is None else order,
            self._no_weights if weights is None else weights,
            start,
            stop,
            self.dim,
            self.state,
            self._kept,
            self.tallies,
            self.losses,
            self._scratch,
            *self._settings,
            pass_rows,
            rounds,
            first_trial,
            *key,
        )

    def end_pass(self) -> None:
        """Takes the step of a short last batch."""
        if self._batches and self._last_rows is not None:
            self.learn(*self._last_rows, 0, 0, pass_rows=1)

    def retain(self, models: np.ndarray) -> None:
        """Drops all the models but these."""
        chosen = self.backend.xp.asarray(models)
        state = self.state[chosen]
        self.state, self.count = aligned(self.backend.xp, state.shape, self.real), len(state)
        self.state[...] = state
        arrays = self._kept, self.tallies, self.losses, self._scratch
        self._kept, self.tallies, self.losses, self._scratch = (array[chosen] for array in arrays)
        if len(self._settings[0]) > 1:
            self._settings = tuple(array[chosen] for array in self._settings)

    def as_if_ended(self) -> Self:
        """These models as they would be if the pass ended here."""
        if not self._batches:
            return self
        twin = copy.copy(self)
        twin.state, twin._kept, twin.tallies = self.state.copy(), self._kept.copy(), self.tallies.copy()
        twin.end_pass()
        return twin

    def kept_rows(self) -> Array:
        """The rows [count, units, width] of the model that `keep` asks for, on the device."""
        rows = self.state[:, layout.WEIGHTS]
        steps, streak, record = (
            self.tallies[:, i, None, None] for i in (layout.STEPS, layout.STREAK, layout.RECORD)
        )
        if self._keep == "average":
            return (self._kept + streak * rows) / self.backend.xp.maximum(steps, 1)
        if self._keep == "survivor":
            return self.backend.xp.where(streak > record, rows, self._kept)
        return self._kept if self._keep == "pocket" and self._judges else rows

    def split(self, rows: Array) -> tuple[Array, Array]:
        """The weights and the biases in such rows."""
        return rows[..., : self.dim], rows[..., -layout.BIAS_PAD]

    def current(self) -> tuple[np.ndarray, np.ndarray]:
        """The working weights [count, units, d] and biases [count, units], in float64 on the host."""
        return self._on_host(self.state[:, layout.WEIGHTS])

    def kept(self) -> tuple[np.ndarray, np.ndarray]:
        """The same for the model that `keep` asks for."""
        return self._on_host(self.kept_rows())

    def _on_host(self, rows: Array) -> tuple[np.ndarray, np.ndarray]:
        weights, bias = self.split(self.backend.to_host(rows))
        return weights.astype(np.float64), bias.astype(np.float64)

    @property
    def mistakes(self) -> np.ndarray:
        return self.backend.to_host(self.tallies[:, layout.MISTAKES].copy())

    @property
    def updates(self) -> np.ndarray:
        return self.backend.to_host(self.tallies[:, layout.UPDATES].copy())
