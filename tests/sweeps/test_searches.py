import numpy as np
import pandas as pd
import pytest

PROBLEM = "concept=logistic data.dim=30 data.samples=1500 learner=sgd search.metric=log_loss learner.tol=0"
GRID = "learner.lr=logspace(1e-4,1,12) learner.l2=logspace(1e-5,1,8) learner.epochs=32"
SPACE = "learner.lr=tag(log,interval(1e-5,10)) learner.l2=tag(log,interval(1e-6,10)) learner.epochs=5"


def test_a_sobol_sample_fills_every_stratum_of_a_log_interval(sweep):
    table = sweep(f"{PROBLEM} {SPACE} search=random search.trials=32").results
    strata = (np.log10(table["learner.lr"]) + 5) / 6 * 32
    assert sorted(strata.astype(int)) == list(range(32))


def test_a_small_learner_gives_all_it_has_and_the_rest_share_the_trials(sweep):
    text = (
        "learner=hebb,sgd learner.epochs=int(interval(1,40)) search=random search.trials=9 data.samples=100"
    )
    table = sweep(text).results
    assert table["learner"].value_counts().to_dict() == {"sgd": 8, "hebb": 1}
    assert table["learner.epochs"].nunique() == 8


def test_halving_finds_the_grids_best_with_a_fifth_of_the_epochs(sweep):
    grid, halved = sweep(f"{PROBLEM} {GRID}").results, sweep(f"{PROBLEM} {GRID} search=halving").results
    finished = halved[halved["status"] == "max_epochs"]
    assert halved["status"].value_counts()["pruned"] >= 80
    assert finished["rank"].max() == len(finished)
    np.testing.assert_allclose(finished["score"], grid["score"][finished.index], rtol=1e-4)
    assert finished["score"].min() <= grid["score"].min() * 1.01
    rounds = sum(epochs * (halved["epochs"] >= epochs).sum() for epochs in (2, 8, 32))
    assert rounds <= grid["epochs"].sum() / 5


def test_tpe_learns_where_to_look(sweep):
    table = sweep(f"{PROBLEM} {SPACE} search=tpe search.trials=64 search.batch=16").results
    scores = table["score"].fillna(np.inf)
    assert len(table) == 64
    assert scores[48:].median() < scores[:16].median()


@pytest.mark.parametrize("search", ["random", "halving", "tpe"])
def test_a_search_repeats_under_its_seed_and_whatever_the_workers(sweep, search):
    text = f"{PROBLEM} {SPACE} search={search} search.trials=40"
    first = sweep(f"{text} executor.workers=1").results
    pd.testing.assert_frame_equal(first, sweep(f"{text} executor.workers=2").results, check_exact=True)
    assert not first["learner.lr"].equals(sweep(f"{text} seed=1").results["learner.lr"])
