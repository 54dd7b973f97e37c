"""Measured curves against the known ones."""

import numpy as np
import pytest

from pipeline.runs.folder import RunFolder
from tests.complexity.studies import LEAST_SQUARES, run


def compared(path, words):
    table = run(path, words).table("comparisons")
    return table.assign(sem=(table["high"] - table["measured"]) / 2)


def test_hebb_and_perceptron_follow_their_curves(tmp_path):
    words = "learner=perceptron,hebb learner.bias=false data=sphere data.dim=100 concept.noise=0,0.2"
    table = compared(tmp_path, f"{words} pac.sizes=100,1000,10000 pac.trials=100")
    assert len(table) == 12
    assert (abs(table["measured"] - table["theory"]) <= 0.03 * table["theory"] + 4 * table["sem"]).all()
    clean = table[table["series"].str.endswith("noise=0")].groupby("learner")["measured"].agg(list)
    assert clean["perceptron"] == pytest.approx([0.3192, 0.1376, 0.0605], rel=0.06)
    assert clean["hebb"] == pytest.approx(
        np.arctan(np.sqrt(np.pi / 2 / np.array([1, 10, 100]))) / np.pi, rel=0.06
    )


@pytest.mark.parametrize(
    "change", ["learner.bias=true", "concept.offset=0.1", "learner.epochs=2", "data.dim=5"]
)
def test_no_curve_is_drawn_where_its_assumptions_fail(tmp_path, change):
    words = "learner=perceptron learner.bias=false data=sphere data.dim=30 pac.sizes=10,20 pac.trials=100"
    assert run(tmp_path, f"{words} {change}").summary["comparisons"] == []


def test_least_squares_descends_twice(tmp_path):
    table = compared(tmp_path, f"{LEAST_SQUARES} data.dim=20 concept.noise=0.5 pac.sizes=1,8,14,20,27,60")
    assert table["theory"].isna().tolist() == [False, False, False, True, False, False]
    assert table["theory"].dropna().tolist() == pytest.approx(
        [0.95 + 0.25 / 18, 0.6 + 2 / 11, 1, 5 / 6, 5 / 39]
    )
    assert not (abs(table["measured"] - table["theory"]) > 4 * table["sem"]).any()
    assert RunFolder(tmp_path).table("curves")["error_q50"].idxmax() == 3


@pytest.mark.parametrize("words", ["data.dim=10 learner.bias=false", "data.dim=9 learner.bias=true"])
def test_covers_capacity(tmp_path, words):
    random_labels = "learner=perceptron data=gaussian concept.noise=0.5 pac.separability=true"
    table = compared(tmp_path, f"{random_labels} {words} pac.sizes=15,20,25")
    assert table["theory"].tolist() == pytest.approx([0.9102, 0.5, 0.1537], abs=1e-4)
    assert (abs(table["measured"] - table["theory"]) <= 4 * table["sem"]).all()


def test_mistakes_on_disjunctions(tmp_path):
    words = "learner=perceptron,winnow data=boolean data.dim=64,256 concept=disjunction concept.k=4"
    curves = run(tmp_path, f"{words} pac.sizes=4000 pac.trials=100").table("curves")
    assert curves["mistakes_mean"].tolist() == pytest.approx([111, 32, 356, 48], rel=0.08)
