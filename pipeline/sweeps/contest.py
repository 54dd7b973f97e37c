"""One problem, made ready for a sweep: its data, its metric and the learners that suit it."""

import dataclasses
import math
from dataclasses import dataclass, field

import numpy as np

from kernels.errors import InputError
from kernels.fit import Examples
from kernels.learners import Learner, Task
from kernels.metrics import HIGHER_IS_BETTER, has_probabilities
from pipeline import data
from pipeline.data import Dataset, Preparation
from pipeline.data.options import DataOptions
from pipeline.settings.axes import Axis, Branch, Interval
from pipeline.settings.study import Problem, Setting, Study
from pipeline.sweeps.options import CLASS_METRICS, NUMBER_METRICS
from pipeline.sweeps.splits import Form, Splits

# On fewer rows than this, one validation split is too noisy to choose among the automatic settings.
_CROSS_VALIDATE_BELOW = 10_000


@dataclass
class Contest:
    """The settings of one problem compete on the same repeats and folds, by one metric."""

    problem: Problem
    repeats: list[Splits]
    classes: int
    metric: str
    ranked_on: str  # validation, cross-validation or training
    _tasks: dict[Form, Task] = field(default_factory=dict)
    _forms: dict[tuple[str, bool], Form] = field(default_factory=dict)

    @classmethod
    def of(cls, problem: Problem, study: Study, files: dict[DataOptions, Dataset]) -> "Contest":
        """`files` remembers the files already read."""
        options, concept = problem.data, problem.concept and problem.concept.loaded()
        file = None
        if concept is None:
            unsplit = dataclasses.replace(options, scale="auto", validation=0.2, test=0.2, folds=None)
            if unsplit not in files:
                files[unsplit] = data.load(options, None, study.seeds[0])
            file = files[unsplit]
        folds = options.folds or (_automatic_folds(file, options) if study.automatic and file else 1)
        repeats = [
            Splits(options, concept, file, folds, study.seeds[0] if file else seed, seed)
            for seed in study.seeds
        ]
        classes = repeats[0].dataset.classes
        metric = study.search.metric or ("error" if classes else "mse")
        *fitting, last = CLASS_METRICS if classes else NUMBER_METRICS
        if metric not in (*fitting, last):
            target = "classes" if classes else "a number"
            raise InputError(
                f"search.metric={metric} does not suit a target that is {target}: "
                f"use {', '.join(fitting)} or {last}."
            )
        has_validation = len(repeats[0].rows(0)[1]) > 0
        ranked_on = "cross-validation" if folds > 1 else "validation" if has_validation else "training"
        return cls(problem, repeats, classes, metric, ranked_on)

    @property
    def folds(self) -> int:
        return self.repeats[0].folds

    @property
    def all_folds(self) -> list[tuple[int, int]]:
        """Each (repeat, fold)."""
        return [(repeat, fold) for repeat in range(len(self.repeats)) for fold in range(self.folds)]

    @property
    def sign(self) -> int:
        """The metric times this is lower for a better model."""
        return -1 if self.metric in HIGHER_IS_BETTER else 1

    def form(self, learner: Learner) -> Form:
        kind = (learner.update, learner.bias)
        if kind not in self._forms:
            self._forms[kind] = Preparation.form(learner, self.repeats[0].dataset, self.problem.data)
        return self._forms[kind]

    def training_examples(self, learner: Learner) -> Examples:
        """The first fold's, which stand for all when work is planned."""
        return self.repeats[0].prepared(0, self.form(learner)).train

    def resolved(self, setting: Setting) -> Setting:
        """With its automatic values filled in from the first fold's training rows; all folds share them."""
        return dataclasses.replace(setting, learner=self._resolved(setting.learner))

    def _resolved(self, learner: Learner) -> Learner:
        if learner.patience and self.ranked_on == "training":
            raise InputError("learner.patience watches the validation loss: set data.validation above 0.")
        form = self.form(learner)
        if form not in self._tasks:
            self._tasks[form] = self.training_examples(learner).task()
        return learner.resolved(self._tasks[form])

    def check(self, branch: Branch) -> None:
        """Raises InputError unless the branch can run here. Long axes are tried at one value."""
        short: dict[str, Axis] = {
            name: (axis.high,) if isinstance(axis, Interval) else axis if len(axis) < 10 else axis[-1:]
            for name, axis in branch.axes.items()
        }
        corners = dataclasses.replace(branch, axes=short)
        scope = {"data": self.problem.data, "concept": self.problem.concept}
        learners = [self._resolved(corners.build(point, scope)) for point in corners.grid()]
        if self.metric == "log_loss" and not any(map(has_probabilities, learners)):
            raise InputError(
                f"learner={learners[0].name} gives no probabilities here, so it has no log loss: "
                "use the logistic or softmax loss, or rank by search.metric=auc."
            )


def _automatic_folds(file: Dataset, options: DataOptions) -> int:
    if not (10 <= file.rows < _CROSS_VALIDATE_BELOW and options.validation > 0):
        return 1
    units = file.rows if file.groups is None else len(np.unique(file.groups))
    return max(1, min(5, units - math.ceil(options.test * units)))
