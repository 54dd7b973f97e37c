"""Which rows train, which rank the settings, and which only the winner sees."""

from dataclasses import dataclass

import numpy as np

from kernels.errors import InputError
from pipeline.data.dataset import Dataset
from pipeline.data.options import DataOptions

_TEST, _VALIDATION, _ORDER = range(3)  # random streams


@dataclass(frozen=True)
class Split:
    folds: list[tuple[np.ndarray, np.ndarray]]  # (training rows, validation rows)
    refit_rows: np.ndarray  # all but the test rows
    test_rows: np.ndarray


def split(
    dataset: Dataset, options: DataOptions, seed: int, folds: int = 1, repeat_seed: int | None = None
) -> Split:
    """Stratified by class, with groups kept whole. `seed` picks the test rows, `repeat_seed` the rest.

    Shares are of all rows, or of all groups. Rows are drawn by their place within their class, so a
    file that was sorted by class gives the same examples in the same order.
    """
    count = dataset.rows - dataset.test_rows
    test_share = 0.0 if dataset.test_rows else options.test
    validation_share = 0.0 if folds > 1 else options.validation
    test_file = np.arange(count, dataset.rows)
    if test_share + validation_share >= 1:
        raise InputError(
            f"data.validation={options.validation} and data.test={options.test} leave no rows to train on: "
            "their sum must be below 1."
        )
    if test_share == validation_share == 0 and folds <= 1:
        rows = np.arange(count)
        return Split([(rows, rows[:0])], rows, test_file)

    repeat_seed = seed if repeat_seed is None else repeat_seed
    by_label = np.argsort(dataset.y[:count], kind="stable")
    unit_of, strata = _units(dataset, by_label)
    noun = "rows" if dataset.groups is None else "groups"
    # No class can lose its last rows to a split when every group holds every class.
    cells = len(strata) * dataset.classes
    is_mixed = 0 < cells <= count and len(np.unique(unit_of * dataset.classes + dataset.y[by_label])) == cells
    guarded = np.zeros_like(strata) if is_mixed else strata
    is_test = np.zeros(len(strata), bool)
    everything = _dealt(np.arange(len(strata)), strata, seed, _TEST)
    is_test[_share(everything, guarded, test_share, "test", noun)] = True
    rest = _dealt(np.flatnonzero(~is_test), strata, repeat_seed, _VALIDATION)
    fold_of = np.full(len(strata), -1)
    if folds > len(rest):
        raise InputError(
            f"data.folds={folds} is more than the {len(rest)} {noun} outside the test: lower it."
        )
    if folds > 1:
        fold_of[rest] = np.arange(len(rest)) % folds
    else:
        fold_of[_share(rest, guarded, validation_share, "validation", noun)] = 0

    order = np.random.default_rng([repeat_seed, _ORDER]).permutation(count)
    order = order[~is_test[unit_of[order]]]
    rows, row_folds = by_label[order], fold_of[unit_of[order]]
    pairs = [(rows[row_folds != fold], rows[row_folds == fold]) for fold in range(max(folds, 1))]
    return Split(pairs, rows, test_file if dataset.test_rows else by_label[is_test[unit_of]])


def _units(dataset: Dataset, by_label: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What is dealt out: the unit of each row in `by_label`, and the class of each unit."""
    classes = dataset.y[by_label].astype(np.intp) if dataset.classes else np.zeros(len(by_label), np.intp)
    if dataset.groups is None:
        return np.arange(len(by_label)), classes
    unit_of = np.unique(dataset.groups[by_label], return_inverse=True)[1]
    # A group counts as the class that it holds the largest share of, which spreads the rare classes.
    pairs, counts = np.unique(unit_of * (dataset.classes + 1) + classes, return_counts=True)
    units, pair_classes = np.divmod(pairs, dataset.classes + 1)
    rising = np.lexsort((counts / np.bincount(classes)[pair_classes], units))
    return unit_of, pair_classes[rising[np.append(np.diff(units) > 0, True)]]


def _dealt(units: np.ndarray, strata: np.ndarray, seed: int, stream: int) -> np.ndarray:
    """The units class by class, in random order within each."""
    units = np.random.default_rng([seed, stream]).permutation(units)
    return units[np.argsort(strata[units].astype(np.int16), kind="stable")]


def _share(dealt: np.ndarray, strata: np.ndarray, share: float, key: str, noun: str) -> np.ndarray:
    """Evenly spaced units, which gives each class its share. No class loses its last unit."""
    if share == 0:
        return dealt[:0]
    wanted = min(max(round(share * len(strata)), 1), len(dealt))
    taken = dealt[(2 * np.arange(wanted) + 1) * len(dealt) // (2 * wanted)]
    classes, first, counts = np.unique(strata[taken], return_index=True, return_counts=True)
    taken = np.delete(taken, first[counts == np.bincount(strata[dealt])[classes]])
    if len(taken) == 0:
        raise InputError(
            f"{len(strata)} {noun} are too few to set some aside for data.{key}={share}: "
            "set data.validation=0 and data.test=0 to train and rank on all of them."
        )
    return taken
