import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegressionCV, Ridge, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pipeline
from kernels.errors import InputError
from pipeline.settings import compose
from pipeline.sweeps.experiment import Sweep


def rows_of(text):
    """The data set and the split that a sweep with these overrides uses."""
    splits = Sweep(compose("sweep", text.split())).contests[0].repeats[0]
    return splits.split


def winner_of(result):
    return result.summary["problems"][0]["winner"]


def scores_of(result, X):
    model = np.load(result.folder / "model.npz", allow_pickle=False)
    return X @ model["weights"].T + model["bias"]


def test_the_folder_is_the_record(sweep, saved, noisy):
    X, y = noisy
    text = f"{saved(X, y)} learner=perceptron,sgd learner.lr=0.001,0.03 learner.epochs=5"
    result, split = sweep(text), rows_of(text)
    table = pd.read_parquet(result.folder / "results.parquet")
    assert {"setting", "status", "rank", "epochs", "mistakes", "train_loss", "val_loss", "learner.lr"} <= {
        *table
    }
    assert table.sort_values("rank")["val_error"].is_monotonic_increasing
    assert set(result.curves["setting"]) == {0, 1, 2}
    assert json.loads((result.folder / "summary.json").read_text())["format_version"] == 1

    best = table.loc[table["rank"] == 1].iloc[0]
    wrong = (scores_of(result, X) >= 0) != y
    train, validation = split.folds[0]
    assert best["train_error"] == pytest.approx(wrong[train].mean())
    assert best["val_error"] == pytest.approx(wrong[validation].mean())
    assert winner_of(result)["test"]["error"] == pytest.approx(wrong[split.test_rows].mean())
    exact = stats.binomtest(wrong[split.test_rows].sum(), len(split.test_rows)).proportion_ci()
    assert winner_of(result)["test_interval"] == pytest.approx([exact.low, exact.high])


def test_the_test_rows_change_nothing_but_the_test_score(sweep, saved, noisy):
    X, y = noisy
    text = "learner=sgd learner.lr=0.001,0.03 data.folds=3 seed=0,1"
    first = sweep(f"{saved(X, y)} {text}")
    spoiled = X.copy()
    spoiled[rows_of(f"{saved(X, y)} {text}").test_rows] *= -50
    second = sweep(f"{saved(spoiled, y, 'spoiled.npz')} {text}")
    pd.testing.assert_frame_equal(first.results, second.results)
    np.testing.assert_array_equal(scores_of(first, X), scores_of(second, X))
    assert winner_of(second)["test"]["error"] > 2 * winner_of(first)["test"]["error"]


def test_cross_validation_matches_scikit_learn_fold_by_fold(sweep, saved, noisy):
    X, y = noisy[0], noisy[0][:, 0] + np.sin(np.arange(600))
    text = f"{saved(X, y)} learner=least_squares learner.l2=0.01,3 data.folds=4 data.scale=standard"
    result, split = sweep(text), rows_of(text)

    def ridge(l2, rows):
        return make_pipeline(StandardScaler(), Ridge(alpha=l2 * len(rows) / 2)).fit(X[rows], y[rows])

    for l2, score in zip(result.results["learner.l2"], result.results["score"], strict=True):
        errors = [
            metrics.mean_squared_error(y[held], ridge(l2, rows).predict(X[held]))
            for rows, held in split.folds
        ]
        assert score == pytest.approx(np.mean(errors), rel=1e-6)
    np.testing.assert_allclose(scores_of(result, X), ridge(0.01, split.refit_rows).predict(X), atol=1e-8)


@pytest.mark.parametrize(
    ("metric", "reference", "best"),
    [
        ("auc", metrics.roc_auc_score, max),
        ("f1", lambda y, score: metrics.f1_score(y, score >= 0), max),
        ("balanced_accuracy", lambda y, score: metrics.balanced_accuracy_score(y, score >= 0), max),
        ("log_loss", lambda y, score: metrics.log_loss(y, stats.logistic.cdf(score)), min),
    ],
)
def test_ranking_by_a_chosen_metric(sweep, saved, noisy, metric, reference, best):
    X, y = noisy
    text = f"{saved(X, y)} learner=sgd learner.lr=1e-4,0.02,5 search.metric={metric}"
    result, validation = sweep(text), rows_of(text).folds[0][1]
    assert winner_of(result)["score"] == best(result.results["score"])
    expected = reference(y[validation], scores_of(result, X[validation]))
    assert winner_of(result)["score"] == pytest.approx(expected, rel=1e-5)


def test_seeds_are_repeats_and_are_averaged(sweep):
    text = "learner=perceptron learner.epochs=1,3 concept.noise=0.1 data.samples=300"
    alone = [sweep(f"{text} seed={seed}").results for seed in (0, 1)]
    both = sweep(f"{text} seed=0,1").results
    assert not alone[0]["mistakes"].equals(alone[1]["mistakes"])
    for column in ("val_error", "mistakes"):
        np.testing.assert_allclose(both[column], (alone[0][column] + alone[1][column]) / 2)


def test_each_problem_has_its_own_winner(sweep):
    result = sweep("learner=perceptron,hebb data.dim=3,7 data.samples=200")
    assert result.results.groupby("data.dim")["rank"].apply(sorted).tolist() == [[1, 2], [1, 2]]
    assert [np.load(result.folder / f"models/{n}.npz")["weights"].shape for n in (0, 1)] == [(3,), (7,)]
    assert not (result.folder / "model.npz").exists()


def test_a_diverged_setting_ranks_last_and_alone_cannot_win(sweep):
    text = "learner=sgd concept=linear data.samples=200 learner.lr="
    mixed = sweep(f"{text}50,0.001")
    assert mixed.exit_code == 0
    assert (mixed.results["status"][0], mixed.results["rank"].tolist()) == ("diverged", [2, 1])
    alone = sweep(f"{text}50,60")
    assert winner_of(alone) is None and "every setting diverged" in alone.summary["answer"]
    assert not (alone.folder / "model.npz").exists()


def test_an_edge_is_named_only_where_the_range_could_go_further(sweep):
    text = "learner=sgd concept=linear data.samples=300 learner.epochs=2 learner.l2=0,1,10 learner.lr="
    notes = " ".join(sweep(f"{text}1e-6,1e-5,1e-4").summary["notes"])
    assert "learner.lr, 0.0001, is at the high edge" in notes and "learner.l2" not in notes
    assert "edge" not in " ".join(sweep(f"{text}1e-6,1e-2,10").summary["notes"])


def test_an_edge_is_that_of_the_winners_own_entry_in_a_recipe(tmp_path):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment/two.yaml").write_text(
        "# @package _global_\nlearners:\n"
        "  - {name: sgd, lr: [1e-9, 1e-8]}\n"
        "  - {name: sgd, optimizer: momentum, lr: [1e-6, 1e-5]}\n"
    )
    line = "experiment=two concept=linear data.samples=300 tracking=none report.enabled=false"
    notes = pipeline.sweep([*line.split(), f"out={tmp_path}/run"], [tmp_path]).summary["notes"]
    assert "learner.lr, 1e-05, is at the high edge" in " ".join(notes)


def test_the_gap_to_a_runner_up_has_the_paired_t_intervals_width(sweep, saved):
    random = np.random.default_rng(0)
    X = random.normal(size=(8000, 4))
    y = X @ [1, 2, 0, 0] + random.normal(size=8000)
    text = f"{saved(X, y)} learner=least_squares data.test=0 data.validation=0.5 learner.l2="
    held = rows_of(f"{text}0").folds[0][1]
    losses = [(scores_of(sweep(f"{text}{l2}"), X[held]) - y[held]) ** 2 for l2 in (0.2, 0)]
    low, high = stats.ttest_rel(*losses).confidence_interval()
    gap = sweep(f"{text}0.2,0").results.iloc[0]
    assert gap["gap"] == pytest.approx((low + high) / 2, rel=1e-4)
    assert gap["gap_high"] - gap["gap_low"] == pytest.approx(high - low, rel=0.3)


def test_with_no_validation_rows_ranking_uses_the_training_rows(sweep, saved, noisy):
    result = sweep(f"{saved(*noisy)} learner=perceptron,hebb data.validation=0 data.test=0")
    assert result.results["score"].equals(result.results["train_error"])
    assert result.summary["ranked_on"] == "training" and winner_of(result)["test"] == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("learner=perceptron concept=linear", "needs class labels"),
        ("learner=sgd concept=linear search.metric=auc", "mse or r2"),
        ("learner=sgd learner.patience=2 data.validation=0", "validation loss"),
        ("learner=perceptron search.metric=log_loss", "probabilities"),
    ],
)
def test_what_cannot_run_is_refused_before_a_folder_exists(sweep, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        sweep(text)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["breast_cancer", "wine", "diabetes"])
def test_the_automatic_space_keeps_up_with_scikit_learns_cross_validated_models(sweep, name):
    from sklearn import datasets

    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    result, split = sweep(f"data={name}"), rows_of(f"data={name}")
    is_number = name == "diabetes"
    peer = (
        RidgeCV()
        if is_number
        else LogisticRegressionCV(
            max_iter=2000, l1_ratios=(0,), scoring="accuracy", use_legacy_attributes=False
        )
    )
    predicted = (
        make_pipeline(StandardScaler(), peer)
        .fit(X[split.refit_rows], y[split.refit_rows])
        .predict(X[split.test_rows])
    )
    losses = (predicted - y[split.test_rows]) ** 2 if is_number else predicted != y[split.test_rows]
    noise = max(stats.sem(losses), 1 / len(losses))
    assert winner_of(result)["test"]["mse" if is_number else "error"] <= losses.mean() + 1.5 * noise
    assert ("perceptron" in set(result.results["learner"])) != is_number


def test_automatic_folds_fit_the_number_of_groups(tmp_path):
    rows = pd.DataFrame({"x": np.sin(np.arange(60)), "site": np.arange(60) % 3, "y": np.arange(60) // 3 % 2})
    rows.to_csv(tmp_path / "rows.csv", index=False)
    assert len(rows_of(f"data.path={tmp_path}/rows.csv data.label=y data.group=site").folds) == 2


def test_a_metric_that_some_rows_cannot_give_is_said_to_be_undefined(sweep, saved, noisy):
    rare = (np.arange(600) < 2).astype(int)
    summary = sweep(f"{saved(noisy[0], rare)} learner=hebb search.metric=auc data.folds=5").summary
    assert "AUC is undefined on the 120 test rows" in summary["answer"]
    assert "no example of a class" in " ".join(summary["notes"])
