"""What a sweep says of the step-size limit and of implicit bias."""

import numpy as np
import pytest

import pipeline
from kernels.fit import Examples, fit
from kernels.learners import LEARNERS
from kernels.separation import widest_separator
from pipeline.runs.folder import RunFolder
from pipeline.theory.descent import limiting_path

POINTS = np.array([[1.0, 1], [1, -2], [3, 2]])
LABELS = np.array([1.0, 1, 0])


def sweep(path, X, y, words):
    np.savez(path / "data.npz", X=X, y=y)
    common = f"learner=batch_gd learner.tol=0 dtype=float64 data.path={path / 'data.npz'} data.scale=none"
    rest = f"data.validation=0 data.test=0 tracking=none report.enabled=false out={path / 'run'}"
    return RunFolder(pipeline.sweep(f"{common} {rest} {words}".split()).folder)


def test_descent_is_stable_exactly_below_the_limit(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 4)) * [3, 1, 1, 0.5]
    limit = 1 / np.linalg.norm(X, 2) ** 2 * len(X)
    steps = ",".join(str(limit * share) for share in (0.01, 0.5, 0.99, 1.01, 2))
    folder = sweep(
        tmp_path,
        X,
        X.sum(axis=1) + rng.normal(size=50),
        f"learner.bias=false learner.epochs=1000 learner.lr={steps}",
    )
    table, (entry,) = folder.table("comparisons"), folder.summary["comparisons"]
    assert entry["marks"][0]["x"] == pytest.approx(limit)
    assert table["diverged"].tolist() == [False, False, False, True, True]
    np.testing.assert_allclose(table["measured"], table["theory"], rtol=1e-8)
    np.testing.assert_allclose(table["measured"][:3], folder.table("results")["train_loss"][:3], rtol=1e-8)


def test_the_exact_loss_allows_for_a_bias_and_a_penalty(tmp_path):
    rng = np.random.default_rng(1)
    X = rng.normal(1, size=(50, 3))
    table = sweep(tmp_path, X, X[:, 0] + 2, "learner.l2=0.3 learner.epochs=7 learner.lr=0.01,0.1,0.2").table(
        "comparisons"
    )
    assert table["measured"].notna().all()
    np.testing.assert_allclose(table["measured"], table["theory"], rtol=1e-8)


def test_logistic_descent_follows_the_limiting_path():
    examples = Examples(POINTS * (2 * LABELS - 1)[:, None], LABELS, 2)
    learners = [
        LEARNERS["batch_gd"](lr=0.5, bias=False, tol=0, epochs=t).resolved(examples.task())
        for t in (1000, 10_000)
    ]
    weights = fit(learners, examples, dtype="float64").weights[:, 0]
    np.testing.assert_allclose(weights, [[5.7469, -0.2323], [8.0539, -0.2312]], atol=1e-4)
    limit = limiting_path(POINTS, widest_separator(POINTS), 0.5 * np.array([1000, 10_000]))
    np.testing.assert_allclose(limit, weights, atol=0.01)


def test_a_sweep_over_epochs_shows_implicit_bias_on_separable_data_only(tmp_path):
    words = "learner.bias=false learner.lr=0.5 learner.epochs=100,1000,10000"
    table = sweep(tmp_path, POINTS * (2 * LABELS - 1)[:, None], LABELS, words).table("comparisons")
    assert table["measured"][2] == pytest.approx(np.degrees(np.arctan(0.2312 / 8.0539)), abs=1e-3)
    assert table["theory"][2] == pytest.approx(table["measured"][2], rel=0.01)
    (tmp_path / "mixed").mkdir()
    assert sweep(tmp_path / "mixed", POINTS, LABELS, words).summary["comparisons"] == []
