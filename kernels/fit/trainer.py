"""What the epoch loop needs from a way of making passes, and the state that most of those share."""

import abc
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from kernels.backends.base import Backend
from kernels.fit.examples import Examples
from kernels.fit.response import FIELDS, L2, SCHEDULE, response_names, settings_of
from kernels.lanes import Layout
from kernels.learners import Learner
from kernels.portable import Array
from kernels.rules.optimizers import ADAPTIVE, USES_FIRST


def batch_rows(learner: Learner, rows: int) -> int:
    """The examples in a full step."""
    return min(learner.batch_size or rows, rows)


class Trainer(abc.ABC):
    """Models that share a pass over the examples.

    `state` holds their matrices, in `layout`. A matrix of models has a row for each input, and then
    the biases.
    """

    least_for_vectors: ClassVar[int] = 1

    def __init__(self, learners: Sequence[Learner], examples: Examples, real: Any, backend: Backend) -> None:
        self.learner = learner = learners[0]
        self.examples, self.real, self.backend = examples, real, backend
        self.batch = batch_rows(learner, examples.rows)
        self.steps_per_epoch = -(-examples.rows // self.batch)
        self.is_shuffled = learner.shuffle and self.steps_per_epoch > 1
        self.epochs = 0
        self.table = settings_of(learners, self.steps_per_epoch)
        self.is_scheduled = bool(self.table[SCHEDULE].any())
        units = learner.units(examples.classes)
        self.layout = Layout.of(backend, real, len(learners), units, self.least_for_vectors).snug()
        self.settings = self.layout.per_model(self.table)
        self.targets = examples.targets_on(backend, real)
        self.names = response_names(learner, self.layout) | {"AVERAGE": learner.keep == "average"}
        self.state: dict[str, Array] = {}
        self.prepare(learners)

    @abc.abstractmethod
    def prepare(self, learners: Sequence[Learner]) -> None:
        """Fills `state`, and binds the kernels."""

    @abc.abstractmethod
    def make_passes(self, orders: Array, epochs: int) -> Array:
        """Trains, and returns the tallies as [epochs × groups × FIELDS, width].

        `orders` has a row for each epoch, or one for all.
        """

    def allocate(self, name: str, is_used: bool = True, dtype: Any = None) -> None:
        """Adds a matrix of models to `state`. Kernels are given a single row of one that they do not use."""
        self.state[name] = self.layout.zeros(self.examples.inputs + 1 if is_used else 1, dtype)

    def allocate_models(self) -> None:
        """The weights, and the sum of all the iterates."""
        self.allocate("weights")
        self.allocate("total", self.learner.keep == "average", np.float64)

    def optimizer_names(self) -> dict[str, Any]:
        """For `kernels.fit.stepping`. Without L2, a continuous penalty is the ordinary one."""
        return {
            "FIRST": self.learner.optimizer in USES_FIRST,
            "SECOND": self.learner.optimizer in ADAPTIVE,
            "CONTINUOUS_PENALTY": self.names["CONTINUOUS_PENALTY"] and bool(self.table[L2].any()),
            "BRIEF": float(60 * np.finfo(self.real).eps) ** 0.25,
        }

    def allocate_moments(self) -> None:
        uses = self.optimizer_names()
        self.names |= uses
        self.allocate("first", uses["FIRST"])
        self.allocate("second", uses["SECOND"])

    def new_tally(self, epochs: int, groups: int = 1) -> Array:
        return self.backend.xp.zeros((epochs * groups * FIELDS, self.layout.width))

    @property
    def tally_size(self) -> int:
        """The numbers in each field of one epoch's tally."""
        return self.layout.width

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_per_epoch

    def train(self, orders: Array, epochs: int) -> np.ndarray:
        """Each new epoch's tally, as [FIELDS, epochs, models] on the host."""
        tally = self.make_passes(orders, epochs).reshape(epochs, -1, FIELDS, self.layout.width)
        self.epochs += epochs
        tally = tally[:, 0] if tally.shape[1] == 1 else tally.sum(axis=1)
        return self.backend.to_host(tally).transpose(1, 0, 2)[:, :, : self.layout.models]

    def current(self) -> Array:
        """The working models. Read the matrix before training again."""
        return self.state["weights"]

    def kept(self) -> Array:
        """The models that `keep` asks for, the pocket aside."""
        if self.learner.keep != "average":
            return self.current()
        mean = self.layout.zeros(self.examples.inputs + 1)
        self.backend.xp.multiply(self.state["total"], 1 / self.steps, out=mean, casting="same_kind")
        return mean

    def glimpse(self, rows: Array) -> Array:
        """Some rows of `current`, the bias last, as [rows, units, models]. This is cheap."""
        return self.layout.view(self.current().take(rows, axis=0))

    def second_moments(self, rows: Array) -> Array:
        """The same rows of the optimiser's squared gradients."""
        return self.layout.view(self.state["second"][rows])

    def retain(self, models: np.ndarray) -> None:
        """Drops all the other models."""
        old, self.layout = self.layout, self.layout.narrowed(len(models))
        self.table = self.table[:, models]
        self.settings = self.layout.per_model(self.table)
        self.state = {name: old.select(matrix, models) for name, matrix in self.state.items()}
