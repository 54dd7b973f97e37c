import json

import numpy as np
import pytest

from tests.data.support import loaded, written


def described(folder, X):
    np.savez(folder / "a.npz", X=X, y=np.arange(len(X)) % 2)
    return json.loads(json.dumps(loaded(folder / "a.npz").describe(), allow_nan=False))


def test_rank_determinant_and_condition(tmp_path):
    X = np.random.default_rng(0).normal(2, [1, 10, 100], (50, 3))
    summary = described(tmp_path, X)
    assert (summary["rank"], summary["rows_measured"], summary["density"]) == (3, 50, 1)
    assert summary["log10_determinant"] == pytest.approx(np.log10(np.linalg.det(X.T @ X / 50)))
    assert summary["condition"] == pytest.approx(np.linalg.cond(np.c_[X, np.ones(50)]))


def test_dependent_columns(tmp_path):
    summary = described(tmp_path, [[1, 2, 3], [4, 5, 6], [7, 8, 9], [10, 11, 12]])
    assert (summary["rank"], summary["log10_determinant"], summary["condition"]) == (2, None, None)


def test_long_data_is_sampled_and_wide_data_is_not_measured(tmp_path):
    random = np.random.default_rng(0)
    summary = described(tmp_path, random.normal(size=(5000, 250)))
    assert (summary["rank"], summary["rows_measured"]) == (250, 2400)
    assert described(tmp_path, random.normal(size=(10, 400)))["rank"] is None


def test_counts(tmp_path):
    summary = loaded(written(tmp_path, "a,c,y\n1,u,p\n,?,q\n0,v,q\n2,v,q\n")).describe()
    expected = {"rows": 4, "columns": 2, "features": 4, "missing": 2, "class_counts": [1, 3], "rank": 4}
    assert {key: summary[key] for key in expected} == expected
    assert [note.partition(":")[0] for note in summary["notes"]] == ["2 missing values"]


@pytest.mark.parametrize(("name", "condition"), [("winequality-red.csv", 1.1e5), ("longley.csv", 4.9e9)])
def test_published_condition_numbers(shared_data, name, condition):
    assert loaded(shared_data / name).describe()["condition"] == pytest.approx(condition, rel=0.04)
