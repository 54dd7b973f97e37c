"""No run passes a bound that applies to it, and no bound is shown where it does not."""

import math

import pandas as pd
import pytest

from pipeline.theory import mistake_bounds
from tests.complexity.studies import LEAST_SQUARES, run

SMALL = "pac.sizes=20,1500 pac.trials=100"
DISJUNCTION = "data=boolean data.dim=12 concept=disjunction concept.k=3"


def bounds_of(path, words, name):
    table = run(path, f"{SMALL} {words}").table("bounds")
    return table[table["bound"].str.contains(name)]


@pytest.mark.parametrize(
    "words",
    [
        "learner=perceptron learner.margin=0,0.5 data.dim=4 concept.margin=0.3 concept.offset=0,0.2",
        "learner=perceptron learner.ties=positive,sklearn learner.epochs=1,5 data.dim=7 "
        "concept=disjunction,conjunction,r_of_k,nested,threshold",
        f"learner=winnow learner.variant=winnow1,winnow2 learner.alpha=1.2,2,5 learner.theta=1,6,40 "
        f"{DISJUNCTION}",
        f"learner=winnow learner.doubling=true learner.epochs=1,5 {DISJUNCTION} concept.negations=true",
    ],
)
def test_no_trial_exceeds_its_mistake_bound(tmp_path, words):
    rows = bounds_of(tmp_path, words, "mistake")
    assert len(rows) > 1 and rows["applies"].all()
    assert (rows["exceeded"] == 0).all()
    assert ((rows["measured"] > 0) & (rows["measured"] <= rows["value"])).all()


@pytest.mark.parametrize(
    ("words", "value"),
    [
        (f"learner=perceptron {DISJUNCTION}", (12 + 1) * (4 * 3 + 1)),
        (f"learner=winnow {DISJUNCTION}", 2 + 3 * 3 * (1 + math.log2(12))),
        (f"learner=winnow learner.variant=winnow1 {DISJUNCTION}", 2 * 3 * (math.log2(12) + 1) + 1),
        ("learner=perceptron learner.bias=false data=sphere data.dim=4 concept.margin=0.2", 25),
    ],
)
def test_mistake_bounds_have_their_textbook_values(tmp_path, words, value):
    assert bounds_of(tmp_path, words, "mistake")["value"].item() == pytest.approx(value)


def test_novikoff_on_a_data_file(tmp_path, shared_data):
    words = (
        f"learner=perceptron data.path={shared_data / 'iris.csv'} data.positive=Iris-setosa data.scale=none"
    )
    row = bounds_of(tmp_path, words, "mistake").iloc[0]
    assert (math.floor(row["value"]), row["exceeded"]) == (221, 0)


def test_a_trial_over_its_bound_would_be_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(
        mistake_bounds, "_littlestone", lambda case: mistake_bounds.MistakeBound(0.5, "Too low.")
    )
    folder = run(tmp_path, f"{SMALL} learner=winnow {DISJUNCTION}")
    assert folder.table("bounds")["exceeded"][0] == 100
    assert any("mistake bound" in note for note in folder.summary["notes"])


@pytest.mark.parametrize(
    ("words", "name", "cause"),
    [
        ("learner=perceptron data=sphere", "Novikoff", "concept.margin"),
        ("learner=perceptron data=gaussian concept.margin=0.1", "Novikoff", "bounded"),
        ("learner=perceptron data=sphere concept.margin=0.1 concept.noise=0.1", "Novikoff", "noisy"),
        (f"learner=perceptron learner.bias=false {DISJUNCTION}", "Novikoff", "threshold"),
        (f"learner=winnow {DISJUNCTION} concept.negations=true", "Littlestone", "negations"),
        (f"learner=winnow {DISJUNCTION} learner.theta=0.1", "Littlestone", "1/α"),
        ("learner=winnow data=boolean data.dim=8 concept=r_of_k", "Littlestone", "concept=disjunction"),
        (f"learner=winnow {DISJUNCTION}", "Online-to-PAC", "survivor"),
        ("learner=perceptron data=sphere", "VC upper", "fit its sample"),
        ("learner=perceptron data=boolean data.dim=6 concept=halfspace", "Novikoff", "on these bits"),
        ("learner=perceptron learner.epochs=50 pac.sizes=1,2", "VC upper", "only 2 examples"),
        (
            "learner=perceptron learner.epochs=200 data=iris data.positive=versicolor pac.sizes=1,2",
            "VC upper",
            "cannot represent",
        ),
        (f"{LEAST_SQUARES} concept.noise=1 pac.epsilon=1e-50", "least squares", "past"),
        ("learner=perceptron concept.fixed=true", "VC lower", "fixed target"),
        ("learner=perceptron data=sphere", "VC lower", "δ ≤ 1/100"),
        ("learner=least_squares data=gaussian concept=linear concept.noise=1", "least squares", "bias"),
    ],
)
def test_a_bound_that_does_not_apply_says_why(tmp_path, words, name, cause):
    row = bounds_of(tmp_path, words, name).iloc[0]
    assert not row["applies"] and pd.isna(row["value"])
    assert cause in row["assumptions"]


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (f"learner=winnow learner.keep=survivor {DISJUNCTION}", "Online-to-PAC"),
        (f"learner=perceptron learner.until_consistent=true {DISJUNCTION}", "VC upper"),
    ],
)
def test_measured_m_is_within_its_upper_bound(tmp_path, words, name):
    table = run(tmp_path, f"{words} pac.trials=100").table("bounds")
    row = table[table["bound"].str.contains(name)].iloc[0]
    assert row["applies"] and 10 < row["measured"] < row["value"]
