import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernels.errors import InputError
from pipeline.data import Dataset, split
from pipeline.data.inputs import Inputs
from pipeline.data.options import DataOptions
from pipeline.data.schema import Schema

DEFAULT = DataOptions()


def dataset_of(y, groups=None, classes=True):
    y = np.asarray(y, float)
    names = [str(code) for code in range(int(y.max()) + 1)] if classes else []
    return Dataset("test", Inputs.of_numbers(np.zeros((len(y), 1))), y, names, "y", Schema(1), groups=groups)


def shuffled_labels(counts):
    return np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))


@given(st.lists(st.integers(10, 200), min_size=2, max_size=5), st.integers(1, 7), st.integers(0, 99))
def test_parts_are_disjoint_complete_and_stratified(counts, folds, seed):
    y = shuffled_labels(counts)
    rows = split(dataset_of(y), DEFAULT, seed, folds)
    assert len(rows.folds) == folds
    assert np.abs(np.bincount(y[rows.test_rows]) - 0.2 * np.array(counts)).max() < 1.5
    share = 0.2 if folds == 1 else 0.8 / folds
    for train, validation in rows.folds:
        assert sorted([*train, *validation, *rows.test_rows]) == list(range(len(y)))
        assert sorted([*train, *validation]) == sorted(rows.refit_rows)
        assert np.abs(np.bincount(y[validation], minlength=len(counts)) - share * np.array(counts)).max() < 2
    if folds > 1:
        assert sorted(np.concatenate([validation for _, validation in rows.folds])) == sorted(rows.refit_rows)


@pytest.mark.parametrize("folds", [1, 4])
@pytest.mark.parametrize("classes", [True, False])
def test_groups_stay_whole(folds, classes):
    groups = np.random.default_rng(1).integers(0, 40, 600)
    y = groups % 5 == 0
    rows = split(dataset_of(y, groups, classes), DEFAULT, 3, folds)
    for train, validation in rows.folds:
        parts = [set(groups[part]) for part in (train, validation, rows.test_rows)]
        assert sum(map(len, parts)) == 40
        assert len(parts[2]) == 8
        assert y[validation].any() or not classes


def test_a_repeat_keeps_the_test_rows_and_redraws_the_rest():
    dataset = dataset_of(shuffled_labels([50, 50]))
    first, repeat, other = (
        split(dataset, DEFAULT, seed, 1, again) for seed, again in [(0, 0), (0, 1), (1, 1)]
    )
    assert set(first.test_rows) == set(repeat.test_rows) != set(other.test_rows)
    assert set(first.folds[0][1]) != set(repeat.folds[0][1])
    np.testing.assert_array_equal(first.refit_rows, split(dataset, DEFAULT, 0).refit_rows)


def test_a_file_sorted_by_class_gives_the_same_examples_in_the_same_mixed_order():
    y = shuffled_labels([30, 50, 20])
    order = np.argsort(-y, kind="stable")
    plain, by_class = (split(dataset_of(labels), DEFAULT, 0).folds[0][0] for labels in (y, y[order]))
    np.testing.assert_array_equal(order[by_class], plain)
    assert np.count_nonzero(np.diff(y[plain])) > 20


def test_without_shares_the_rows_keep_their_order():
    rows = split(dataset_of([1, 0, 1, 0]), DataOptions(validation=0, test=0), 0)
    assert [part.tolist() for part in (*rows.folds[0], rows.test_rows)] == [[0, 1, 2, 3], [], []]


def test_the_only_row_of_a_class_is_trained_on():
    y = np.array([0] * 7 + [1] + [2] * 12)
    assert 7 in split(dataset_of(y), DEFAULT, 0).folds[0][0]


@pytest.mark.parametrize(
    ("y", "options", "folds", "message"),
    [
        ([0, 1] * 9, DataOptions(validation=0.5, test=0.5), 1, "leave no rows"),
        ([0, 1] * 3, DEFAULT, 6, "data.folds=6 is more than the 5 rows"),
        ([0, 1], DEFAULT, 1, "2 rows are too few"),
    ],
)
def test_impossible_splits(y, options, folds, message):
    with pytest.raises(InputError, match=message):
        split(dataset_of(y), options, 0, folds)


@pytest.mark.parametrize("seed", range(4))
def test_three_groups_that_each_hold_every_class_are_enough(seed):
    groups, y = np.repeat([0, 1, 2], 4), [0, 0, 0, 1, 0, 1, 1, 1, 0, 0, 0, 1]
    rows = split(dataset_of(y, groups), DEFAULT, seed)
    assert [len(part) for part in (*rows.folds[0], rows.test_rows)] == [4, 4, 4]
