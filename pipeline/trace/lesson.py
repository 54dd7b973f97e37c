"""What a trace teaches, and to whom."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kernels.errors import InputError
from kernels.fit import Examples
from kernels.learners import Learner
from kernels.problems import (
    Boolean,
    Concept,
    Distribution,
    cannot_represent,
    check_problem,
    draw_sample,
    task_of,
)
from kernels.problems.problem import draw_targets
from pipeline.data.options import GeneratedData
from pipeline.settings.study import Setting, Study

MAX_CUBE_DIM = 16
MAX_ENTRIES = 100_000_000


@dataclass(frozen=True)
class Lesson:
    """A resolved learner and its examples. Generated ones are not scaled, and no row is held out."""

    learner: Learner
    examples: Examples
    feature_names: Sequence[str]
    class_names: Sequence[str]
    notes: list[str]
    generator: tuple[Distribution, Concept] | None = None  # of a random sample, for its true error


def lesson_of(study: Study) -> Lesson:
    if len(study.settings) != 1 or len(study.seeds) != 1:
        raise InputError("`paclab trace` follows one model: give each setting, and the seed, a single value.")
    setting, seed = study.settings[0], study.seeds[0]
    if setting.learner.update == "closed_form":
        raise InputError(
            f"learner={setting.learner.name} is solved in one go, so it has no steps: try learner=sgd."
        )
    if setting.learner.patience:
        raise InputError("`paclab trace` holds out no rows for learner.patience to watch: remove it.")
    data, concept = setting.problem.data, setting.problem.concept
    if study.trace.cube and not isinstance(data, Boolean):
        raise InputError("trace.cube=true runs over all the patterns of bits: set data=boolean.")
    if concept is None:
        return _from_dataset(setting, seed)

    assert isinstance(data, Distribution) and isinstance(data, GeneratedData)
    for key, is_set in (("class_weight", data.class_weight != "none"), ("scale", data.scale == "standard")):
        if is_set:
            raise InputError(f"`paclab trace` shows generated examples as they are drawn: remove data.{key}.")
    concept, learner = concept.loaded(), setting.learner
    check_problem(data, concept)
    task = task_of(data, concept)
    if learner.update == "multiplicative" and not isinstance(data, Boolean):
        raise InputError(f"learner={learner.name} needs inputs from 0 to 1: set data=boolean.")
    if study.trace.cube:
        X, y = _cube(data, concept, seed, task.inputs)
        learner = replace(learner, shuffle=False) if learner.shuffle else learner
    elif data.samples * task.inputs > MAX_ENTRIES:
        raise InputError(f"A trace holds at most {MAX_ENTRIES:,} numbers: lower data.samples or data.dim.")
    else:
        X, y = draw_sample(data, concept, seed, data.samples)[:2]
    learner = learner.resolved(task)
    names = [f"x{number + 1}" for number in range(task.inputs)], [str(each) for each in range(task.classes)]
    notes = list(filter(None, [cannot_represent(learner, data, concept)]))
    return Lesson(
        learner, Examples(X, y, task.classes), *names, notes, None if study.trace.cube else (data, concept)
    )


def _cube(data: Boolean, concept: Concept, seed: int, dim: int) -> tuple[np.ndarray, np.ndarray]:
    """In counting order, with x1 the most significant bit."""
    if dim > MAX_CUBE_DIM:
        raise InputError(f"trace.cube=true takes at most {MAX_CUBE_DIM} inputs, not {dim:,}: lower data.dim.")
    if concept.noise or concept.labels != "sign":
        raise InputError("trace.cube=true needs a Boolean target without noise: remove one or the other.")
    bits = np.arange(2**dim)[:, None] >> np.arange(dim)[::-1] & 1
    targets = draw_targets(data, concept, seed, stream=0, trials=range(1))
    if concept.name == "parity" and targets.programs:
        return bits.astype(float), bits[:, targets.programs.inputs[0]].sum(axis=1) % 2.0
    return bits.astype(float), (bits @ targets.weights[0, 0] + targets.bias[0, 0] >= 0).astype(float)


def _from_dataset(setting: Setting, seed: int) -> Lesson:
    from pipeline.data import Preparation, load

    options = setting.problem.data
    dataset = load(options, None, seed)
    rows = np.arange(dataset.rows)
    preparation = Preparation.fit(
        dataset, rows, options, *Preparation.form(setting.learner, dataset, options)
    )
    examples = preparation.examples(dataset, rows, training=True)
    if examples.X.shape[0] * examples.X.shape[1] > MAX_ENTRIES:
        raise InputError(f"A trace holds at most {MAX_ENTRIES:,} numbers: use fewer rows, or data.drop.")
    notes = [
        *dataset.notes,
        "Inputs and weights are as the learner sees them, after encoding and data.scale.",
    ]
    learner = setting.learner.resolved(examples.task())
    return Lesson(learner, examples, preparation.feature_names, dataset.class_names, notes)
