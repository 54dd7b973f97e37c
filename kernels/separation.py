"""The separator of largest margin, which also decides whether there is one at all."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Separator:
    """The shortest w with w·z ≥ 1 for every signed point z. It equals Σ duals·z."""

    weights: np.ndarray
    duals: np.ndarray

    @property
    def margin(self) -> float:
        return float(1 / np.linalg.norm(self.weights))


def signed_points(X: np.ndarray, y: np.ndarray, bias: bool) -> np.ndarray:
    """Positive examples as they are and negative ones reflected, with a constant input for a bias."""
    return (2 * y - 1)[:, None] * (np.column_stack([X, np.ones(len(X))]) if bias else X)


def widest_separator(points: np.ndarray) -> Separator | None:
    """None if the origin lies in the points' convex hull.

    This is a least-distance programme, which one non-negative least-squares fit solves.
    """
    from scipy.optimize import nnls

    system = np.vstack([points.T, np.ones(len(points))])
    target = np.zeros(len(system))
    target[-1] = 1
    mixture = nnls(system, target, maxiter=100 * len(points))[0]
    direction = mixture @ points
    closest = (points @ direction).min()
    return Separator(direction / closest, mixture / closest) if closest > 0 else None


def separable_prefixes(points: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Whether the first m points can be separated, for each m of the increasing `sizes`."""
    low, high = 0, len(sizes)
    while low < high:
        middle = (low + high) // 2
        if widest_separator(points[: sizes[middle]]) is None:
            high = middle
        else:
            low = middle + 1
    return np.arange(len(sizes)) < low
