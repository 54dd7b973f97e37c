"""A sweep on a numeric label does not depend on the label's units."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet

import pipeline
from pipeline import model

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 4))
X = (X - X.mean(axis=0)) / X.std(axis=0)
Y = X @ [1, -0.5, 0.02, 0] + 0.1 * RANDOM.normal(size=400)


def swept(folder, y, line):
    folder.mkdir(exist_ok=True)
    np.savez(folder / "rows.npz", X=X, y=y)
    quiet = [f"data.path={folder}/rows.npz", f"out={folder}/run", "tracking=none", "report.enabled=false"]
    return pipeline.sweep([*quiet, "device=cpu", *line.split()]), model.load(folder / "run/model.npz")


@pytest.mark.parametrize(("shift", "factor"), [(3e5, 8e4), (1.7e9, 3e3), (1e-6, 1e-7), (0, 1e25)])
def test_prices_and_timestamps_are_learnt_like_small_numbers(tmp_path, shift, factor):
    line = "learner=minibatch_gd learner.optimizer=adam learner.lr=0.01 learner.epochs=40"
    (small, plain), (large, moved) = (
        swept(tmp_path / name, y, line) for name, y in (("small", Y), ("large", shift + factor * Y))
    )
    assert large.summary["problems"][0]["winner"]["test"]["r2"] > 0.98
    assert_allclose(
        (moved.predict(X)["prediction"] - shift) / factor, plain.predict(X)["prediction"], atol=1e-4
    )
    for name in ("score", "train_mse", "val_loss"):
        assert_allclose(large.results[name] / factor**2, small.results[name], rtol=1e-3)
    for name in ("train_loss", "val_loss"):
        assert_allclose(large.curves[name] / factor**2, small.curves[name], rtol=1e-3)


@pytest.mark.parametrize("bias", [True, False])
def test_the_penalties_keep_their_meaning_in_the_labels_units(tmp_path, bias):
    y = 500 + 100 * Y
    line = "learner=batch_gd learner.l1=3 learner.l2=1 learner.tol=0 learner.epochs=300 learner.lr=0.1"
    _, winner = swept(tmp_path, y, f"{line} learner.bias={bias} data.validation=0 data.test=0")
    peer = ElasticNet(alpha=2, l1_ratio=0.75, fit_intercept=bias, tol=1e-12).fit(X, y)  # it halves the loss
    assert 0 < np.count_nonzero(peer.coef_) < 4
    assert_allclose(winner.weights[0], peer.coef_, atol=1e-3)
    assert_allclose(winner.bias[0], peer.intercept_, atol=1e-3)
