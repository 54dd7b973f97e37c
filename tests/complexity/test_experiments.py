"""Every ready experiment, with fewer trials, shows what its description says."""

import re
from pathlib import Path

import numpy as np
import pytest

import pipeline
from pipeline.runs.folder import RunFolder
from scripts.experiment_figures import PLOTS
from tests.complexity.studies import only_row, run

ROOT = Path(__file__).parents[2]


def sweep(path, name):
    words = [f"experiment={name}", "tracking=none", "report.enabled=false", f"out={path}"]
    return RunFolder(pipeline.sweep(words).folder)


def test_every_experiment_has_its_section_and_figure():
    page = (ROOT / "docs" / "experiments.md").read_text(encoding="utf-8")
    names = {path.stem for path in (ROOT / "conf" / "experiment").glob("*.yaml")}
    assert names == set(PLOTS) == set(re.findall(r"experiment=(\w+)", page))
    assert all((ROOT / "docs" / "figures" / f"{name}.png").is_file() for name in names)


def test_perceptron_vs_winnow(tmp_path):
    folder = run(tmp_path, "experiment=perceptron_vs_winnow pac.trials=300")
    results, laws = folder.table("results"), folder.table("laws").set_index("learner")
    assert set(results["status"]) == {"certified"} and results["data.dim"].nunique() >= 4
    assert set(results.loc[results["winner"], "learner"]) == {"winnow"}
    assert laws.loc["perceptron", "preferred"] == "power"
    assert 0.7 < laws.loc["perceptron", "exponent"] < 1.1
    assert laws.loc["winnow", "log_residual"] < laws.loc["winnow", "power_residual"]
    assert folder.table("bounds")["exceeded"].sum() == 0


def test_learning_curves(tmp_path):
    laws = run(tmp_path, "experiment=learning_curves data.dim=25,50 pac.trials=200").table("laws")
    exponents = laws.groupby(["axis", "learner"])["exponent"].mean()
    assert exponents["epsilon"].to_dict() == pytest.approx({"perceptron": 3, "hebb": 2}, abs=0.25)
    assert exponents["data.dim"].tolist() == pytest.approx([0.9, 0.9], abs=0.15)


def test_nested_vs_threshold(tmp_path):
    results = run(tmp_path, "experiment=nested_vs_threshold data.dim=8,16 pac.trials=200").table("results")
    m = results.pivot(index="data.dim", columns="concept", values="m")
    assert (m["threshold"] > 1.5 * m["nested"]).all()


def test_noise(tmp_path):
    folder = run(tmp_path, "experiment=noise pac.trials=200 pac.max_samples=16000")
    results = folder.table("results")
    stuck = (results["learner.keep"] == "last") & (results["concept.noise"] > 0)
    assert ((results["status"] == "not_reached") == stuck).all()
    ends = folder.table("curves").groupby("setting")["error_mean"].last()
    plateaus = np.arccos(1 - 2 * results.loc[stuck, "concept.noise"]) / np.pi
    np.testing.assert_allclose(ends[results.loc[stuck, "setting"]], plateaus, rtol=0.06)
    assert only_row(folder.table("laws").query("learner == 'hebb'")).exponent == pytest.approx(2, abs=0.15)


def test_double_descent(tmp_path):
    folder = run(tmp_path, "experiment=double_descent pac.trials=500")
    row, rates = only_row(folder.table("results")), folder.table("failure_rates").set_index("m")["rate"]
    assert rates[23] < 0.05 < 0.5 < rates[40]
    assert row.m_low < only_row(folder.table("bounds")).value <= row.m_high


def test_cover_capacity(tmp_path):
    table = run(tmp_path, "experiment=cover_capacity pac.trials=200").table("comparisons")
    assert (table["measured"] - table["theory"]).abs().max(skipna=False) < 0.12


def test_step_size_limit(tmp_path):
    folder = sweep(tmp_path, "step_size_limit")
    table, limit = folder.table("comparisons"), folder.summary["comparisons"][0]["marks"][0]["x"]
    stable = table[table["x"] < limit]
    np.testing.assert_allclose(stable["measured"], stable["theory"], rtol=1e-3, equal_nan=False)
    assert table.loc[table["x"] > 1.1 * limit, "diverged"].all() and table["diverged"].any()


def test_implicit_bias(tmp_path):
    table = sweep(tmp_path, "implicit_bias").table("comparisons")
    assert table["measured"].iloc[-1] == pytest.approx(table["theory"].iloc[-1], rel=0.1)
    assert table["measured"].tail(4).is_monotonic_decreasing


def test_batch_sizes(tmp_path):
    results = sweep(tmp_path, "batch_sizes").table("results")
    best = results.sort_values("rank").drop_duplicates("learner").set_index("learner")["learner.lr"]
    assert 10 * best["sgd"] <= best["minibatch_gd"] < best["batch_gd"] < results["learner.lr"].max()
