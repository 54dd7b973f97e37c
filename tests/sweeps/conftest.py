import itertools

import numpy as np
import pytest

import pipeline


@pytest.fixture
def sweep(tmp_path):
    """Runs a sweep from one line of overrides, without tracking or figures."""
    counter = itertools.count()

    def run(text):
        quiet = [
            "tracking=none",
            "report.enabled=false",
            "device=cpu",
            f"out={tmp_path / str(next(counter))}",
        ]
        return pipeline.sweep([*quiet, *text.split()])

    return run


@pytest.fixture
def saved(tmp_path):
    """Writes X and y as an NPZ file, and gives the override that names it."""

    def save(X, y, name="rows.npz"):
        np.savez(tmp_path / name, X=X, y=y)
        return f"data.path={tmp_path / name}"

    return save


@pytest.fixture
def noisy():
    """Two overlapping classes, in columns of very different scales."""
    random = np.random.default_rng(5)
    X = random.normal(size=(600, 6))
    y = X @ [2, -1, 1, 0, 0.5, 0] + random.normal(size=600) > 0.5
    return X * [1, 10, 100, 0.1, 1, 1] + [0, 5, -300, 0, 2, 0], y.astype(int)
