"""Shards of one kind must hold every model once, and be alike in size."""

import numpy as np
import pytest

from pipeline.sweeps.planning import _even_cuts


@pytest.mark.parametrize(
    ("models", "shards", "sizes"),
    [
        (160, 4, [48, 32, 48, 32]),
        (31, 2, [16, 15]),
        (17, 2, [9, 8]),
        (3, 4, [1, 1, 1]),
        (5, 1, [5]),
    ],
)
def test_shards_differ_by_at_most_a_vector(models, shards, sizes):
    cuts = _even_cuts(models, shards)
    assert cuts[0] == 0 and np.diff(cuts).tolist() == sizes
