"""What a count of successes says about their probability."""

from typing import Any

import numpy as np


def clopper_pearson(successes: Any, failures: Any, tail: float) -> tuple[np.ndarray, np.ndarray]:
    """A lower and an upper limit, each wrong with probability at most `tail`. Counts need not be whole."""
    from scipy.special import betaincinv

    low = np.where(successes > 0, betaincinv(successes, failures + 1, tail), 0.0)
    return low, np.where(failures > 0, betaincinv(successes + 1, failures, 1 - tail), 1.0)
