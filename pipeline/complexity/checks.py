"""Studies that are refused before any work."""

from collections.abc import Iterator

import numpy as np

from kernels.errors import InputError
from kernels.learners import Learner
from kernels.problems import Rows
from kernels.trials import bound_level, check_trials, method_of
from kernels.trials.scoring import ENUMERATION, FORMULA
from pipeline.complexity.interval import require_enough
from pipeline.complexity.options import MAX_TRIALS
from pipeline.complexity.sources import Source
from pipeline.settings.study import Problem, Setting, Study
from pipeline.settings.tables import label
from pipeline.theory.case import Case, has_threshold
from pipeline.theory.mistake_bounds import Geometry

USUAL_SIZES = 40  # on a grid that a pilot will choose
FEWEST_SIZES = 32  # to which such a grid may be thinned
MAX_SETTING_BYTES = 1_400_000_000  # of one setting's errors, which are held together
MAX_STUDY_SCORES = 20_000_000_000
MAX_RESULT_ROWS = 1_000_000
MAX_FUTILE_STEPS = 2 * 10**9
MAX_SEPARATED_CELLS = 50_000_000  # in one trial's sample, which is held whole
_SWEEP_KEYS = {
    "samples": "where pac.sizes says how many examples are drawn",
    "class_weight": "where every example that is drawn counts once",
    **dict.fromkeys(("validation", "test", "folds"), "which holds out no rows"),
}


def check_size(study: Study) -> None:
    pac, settings = study.pac, len(study.settings)
    trials, sizes = pac.main_trials * len(study.seeds), len(pac.sizes) or USUAL_SIZES
    for amount, limit, what, remedy in (
        (trials, MAX_TRIALS, "trials for each setting", "fewer seeds or pac.trials"),
        (trials * sizes * settings, MAX_STUDY_SCORES, "scores in all", "fewer settings or pac.trials"),
        (settings * len(pac.questions), MAX_RESULT_ROWS, "rows of results", "fewer settings, ε or δ"),
    ):
        if amount > limit:
            raise InputError(f"This study has {amount:,} {what}, past the limit of {limit:,}: use {remedy}.")


def check_data(problem: Problem) -> None:
    """A key that does nothing here would pass for one that makes no difference."""
    data = problem.data
    for key, reason in _SWEEP_KEYS.items():
        if getattr(data, key, None) != getattr(type(data), key, None):
            raise InputError(f"data.{key} has no effect in `paclab pac`, {reason}: remove it.")
    if problem.concept and data.scale == "standard":
        raise InputError("data.scale=standard has no effect on generated inputs in `paclab pac`: remove it.")
    if problem.concept and problem.concept.name == "file" and "data.dim" in problem.axes:
        raise InputError("data.dim cannot be an axis, since concept.path fixes the inputs: remove it.")


def most_sizes(study: Study, learner: Learner, source: Source) -> int:
    """How many sizes' errors fit in memory. Unless it is sure to be exact, each comes with two bounds."""
    is_exact = method_of(learner, source.distribution, source.concept) in (FORMULA, ENUMERATION)
    return MAX_SETTING_BYTES // (study.pac.main_trials * len(study.seeds) * (4 if is_exact else 12))


def check_setting(study: Study, setting: Setting, source: Source) -> None:
    pac, problem = study.pac, (source.distribution, source.concept)
    pac.check_epsilon(source.task.classes)
    if pac.separability and source.task.classes != 2:
        raise InputError(f"pac.separability needs two classes, and {label(setting)} does not have them.")
    learner, largest = setting.learner.resolved(source.task), max(pac.sizes, default=pac.max_samples)
    if pac.separability and largest * source.task.inputs > MAX_SEPARATED_CELLS:
        raise InputError(
            f"pac.separability takes samples of at most {MAX_SEPARATED_CELLS:,} numbers: keep pac.sizes or "
            f"pac.max_samples to {MAX_SEPARATED_CELLS // source.task.inputs:,}."
        )
    if learner.patience:
        raise InputError("`paclab pac` holds out no rows for learner.patience to watch: remove it.")
    check_trials([learner], *problem, largest)
    trials, delta = pac.main_trials * len(study.seeds), min(pac.delta)
    require_enough(trials, delta, pac.confidence, bound_level(learner, *problem, delta))
    if (room := most_sizes(study, learner, source)) < (len(set(pac.sizes)) or FEWEST_SIZES):
        raise InputError(
            f"The errors of {trials:,} trials of {label(setting)} fit in the limit of "
            f"{MAX_SETTING_BYTES / 1e9:g} GB at only {room:,} sizes: list at most that many in pac.sizes, "
            "or lower pac.trials."
        )

    is_open_ended = learner.until_consistent and setting.learner.epochs is None and not pac.sizes
    is_costly = learner.epochs * pac.max_samples * trials > MAX_FUTILE_STEPS
    if is_open_ended and is_costly and _cannot_fit(learner, source):
        raise InputError(
            "learner.until_consistent=true cannot fit large samples of this problem, so each would take "
            f"{learner.epochs:,} passes: set learner.epochs or pac.sizes, or lower pac.max_samples."
        )


def _cannot_fit(learner: Learner, source: Source) -> bool:
    if source.key and source.task.classes == 2:
        return bool(source.rows_geometry(has_threshold(learner)).margin == 0)
    if source.key and source.task.classes:
        splits = _splits(source.distribution, coupled=learner.loss == "softmax")
        return any(Geometry.of_rows(X, y, bias=True).margin == 0 for X, y in splits)
    is_noisy = Case(learner, source.task, source.distribution, source.concept).has_random_labels
    return is_noisy or not source.task.classes or bool(source.obstacle(learner))


def _splits(rows: Rows, coupled: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """What a fit to several classes must separate: each from the rest, or for coupled units each pair."""
    for label_index in range(rows.classes):
        if not coupled:
            yield rows.X, rows.y == label_index
            continue
        for other in range(label_index):
            chosen = np.isin(rows.y, (label_index, other))
            yield rows.X[chosen], rows.y[chosen] == other
