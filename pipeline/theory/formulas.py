"""Known answers for linear learners without a bias, on inputs that look alike in every direction.

d is the dimension and m the sample size. The two learning curves are limits for large d at fixed m/d.
"""

import math

import numpy as np
from scipy import special


def hebb_error(m: np.ndarray, d: int, noise: float = 0.0) -> np.ndarray:
    """Flipped labels shrink the mean step towards the target by 1 − 2·noise."""
    return np.arctan2(np.sqrt(np.pi * d / (2 * m)), 1 - 2 * noise) / np.pi


def perceptron_error(m: np.ndarray, d: int, noise: float = 0.0) -> np.ndarray:
    """After one pass. r is the overlap with the target and q the squared norm, as functions of m/d."""
    from scipy.integrate import solve_ivp

    kept = 1 - 2 * noise

    def slopes(log_load: float, state: np.ndarray) -> np.ndarray:
        r, q = state
        cosine = min(r / math.sqrt(q), 1.0)
        mistakes = noise + kept * math.acos(cosine) / math.pi
        dr = (kept - cosine) / math.sqrt(2 * math.pi)
        dq = mistakes - math.sqrt(2 * q / math.pi) * (1 - kept * cosine)
        return math.exp(log_load) * np.array([dr, dq])

    start = 1e-12  # the equations are singular at zero, so begin on their tangent
    span = (math.log(start), math.log(np.max(m) / d))
    state = [kept * start / math.sqrt(2 * math.pi), start / 2]
    path = solve_ivp(slopes, span, state, method="LSODA", dense_output=True, rtol=1e-9, atol=1e-20)
    r, q = path.sol(np.log(m / d))
    return np.arccos(np.minimum(r / np.sqrt(q), 1)) / np.pi


def least_squares_risk(m: np.ndarray, d: int, sigma: float) -> np.ndarray:
    """Mean excess risk of the minimum-norm fit to a unit target; NaN near m = d, where it is infinite."""
    with np.errstate(divide="ignore", invalid="ignore"):
        risk = np.maximum(1 - m / d, 0) + sigma**2 * np.minimum(m, d) / (np.abs(m - d) - 1)
    return np.where(np.abs(m - d) >= 2, risk, np.nan)


def least_squares_failure(m: int, d: int, sigma: float, epsilon: float) -> float:
    """P[excess risk > ε] for m ≥ d, where the risk is σ²d/(m − d + 1) times an F variable."""
    return special.fdtrc(d, m - d + 1, epsilon * (m - d + 1) / (sigma**2 * d))


def separable_share(m: np.ndarray, d: int) -> np.ndarray:
    """Cover (1965): the chance that m points with random labels can be split through the origin."""
    return np.where(m <= d, 1.0, special.bdtr(d - 1, np.maximum(m - 1, d), 0.5))
