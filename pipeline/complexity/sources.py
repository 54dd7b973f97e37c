"""Where each setting's examples come from: a generator and a concept, or the rows of a data set."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kernels.learners import Learner, Task
from kernels.problems import Concept, Distribution, Rows, cannot_represent, check_problem, task_of
from pipeline.settings.study import Problem
from pipeline.theory.mistake_bounds import Geometry


@dataclass(frozen=True, eq=False)
class Source:
    """What the trial kernels take. `key` names a data set's rows among the workers."""

    distribution: Any
    concept: Concept | None
    task: Task
    key: str | None = None
    _geometries: dict[bool, Geometry] = field(default_factory=dict)

    def obstacle(self, learner: Learner) -> str:
        """Why the learner cannot represent the target, or ""."""
        if self.key and self.task.classes == 2 and self.rows_geometry(bias=True).margin == 0:
            return "No hyperplane separates this data set's classes, so the error cannot reach 0."
        return cannot_represent(learner, self.distribution, self.concept) or ""

    def rows_geometry(self, bias: bool) -> Geometry:
        if bias not in self._geometries:
            self._geometries[bias] = Geometry.of_rows(self.distribution.X, self.distribution.y, bias)
        return self._geometries[bias]


class GeneratedSources:
    """One source serves every learner."""

    def __init__(self, data: Distribution, concept: Concept) -> None:
        concept = concept.loaded()
        check_problem(data, concept)
        self._source = Source(data, concept, task_of(data, concept, is_pac=True))
        self.hash = hashlib.sha256(repr((data, concept)).encode()).hexdigest()
        self.notes: list[str] = []

    def for_learner(self, learner: Learner) -> Source:
        return self._source

    def describe(self) -> dict[str, Any]:
        source = self._source
        assert source.concept
        return {
            "name": f"{source.concept.name} on {source.distribution.name}",
            "hash": self.hash,
            "features": source.task.inputs,
            "classes": source.task.classes,
            "task": "classification" if source.task.classes else "regression",
        }


class DatasetSources:
    """Examples are drawn from all the rows with replacement, prepared as each learner needs them."""

    def __init__(self, options: Any, seed: int) -> None:
        from pipeline.data import load

        self._options, self._dataset = options, load(options, None, seed)
        self._prepared: dict[tuple[bool, bool], Source] = {}
        self.hash = self._dataset.hash
        self.notes = self._dataset.notes

    def for_learner(self, learner: Learner) -> Source:
        from pipeline.data import Preparation

        form = Preparation.form(learner, self._dataset, self._options)
        if form not in self._prepared:
            weights = self._dataset.weights
            drawn = np.arange(self._dataset.rows) if weights is None else np.flatnonzero(weights)
            preparation = Preparation.fit(self._dataset, drawn, self._options, *form)
            examples = preparation.examples(self._dataset, drawn)
            rows = Rows(examples.X, examples.y, examples.classes, examples.weights)
            digest = hashlib.sha256(f"{rows.X.shape} {rows.classes}".encode() + rows.y.tobytes())
            digest.update(rows.X.data)
            digest.update(rows.masses.data)
            key = digest.hexdigest()
            self._prepared[form] = Source(rows, None, task_of(rows, None, is_pac=True), key)
        return self._prepared[form]

    def describe(self) -> dict[str, Any]:
        return self._dataset.describe()


def sources_of(problem: Problem, seed: int) -> GeneratedSources | DatasetSources:
    if isinstance(problem.data, Distribution) and problem.concept:
        return GeneratedSources(problem.data, problem.concept)
    return DatasetSources(problem.data, seed)
