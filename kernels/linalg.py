"""Linear algebra on NumPy or CuPy arrays. Vectors lie along the last axis, and matrices along the last
two. Other axes are batches, and broadcast.
"""

import numpy as np

from kernels.errors import InputError
from kernels.portable import Array


def inner(a: Array, b: Array) -> Array:
    return np.einsum("...i,...i->...", a, b)


def norm(a: Array) -> Array:
    """The Euclidean length, even where its square would overflow or underflow."""
    with np.errstate(over="ignore", under="ignore"):
        squares = inner(a, a)
    if ((squares > np.sqrt(np.finfo(np.result_type(a.dtype, np.float32)).tiny)) & (squares < np.inf)).all():
        return np.sqrt(squares)
    largest = np.abs(a).max(axis=-1)
    scaled = a / np.where(largest > 0, largest, 1)[..., None]
    return largest * np.sqrt(inner(scaled, scaled))


def normalised(a: Array) -> Array:
    """The unit vector along `a`. Zero stays zero."""
    length = norm(a)
    return a / np.where(length > 0, length, 1)[..., None]


def angle(a: Array, b: Array) -> Array:
    """In radians, accurate near 0 and π, where an arccosine is not. Zero is at π/2 from any direction."""
    a, b = normalised(a), normalised(b)
    return 2 * np.arctan2(norm(a - b), norm(a + b))


def signed_distance(points: Array, weights: Array, threshold: Array | float = 0.0) -> Array:
    """From the hyperplane w·x = θ, positive on the side to which w points."""
    return (inner(points, weights) - threshold) / norm(weights)


def in_halfspace(points: Array, weights: Array, threshold: Array | float = 0.0) -> Array:
    """Whether w·x ≥ θ."""
    return inner(points, weights) >= threshold


def is_significant(singular_values: Array, shape: tuple[int, ...]) -> Array:
    """Which of a matrix's singular values, largest first, stand clear of rounding."""
    return singular_values > singular_values[..., :1] * max(shape[-2:]) * np.finfo(singular_values.dtype).eps


def singular_values(matrix: Array) -> Array:
    return np.linalg.svd(matrix, compute_uv=False)


def rank(matrix: Array) -> Array:
    return is_significant(singular_values(matrix), matrix.shape).sum(axis=-1)


def condition(matrix: Array) -> Array:
    """The largest singular value over the smallest; infinite without full rank."""
    values = singular_values(matrix)
    is_full = is_significant(values, matrix.shape)[..., -1]
    return np.where(is_full, values[..., 0] / np.where(is_full, values[..., -1], 1), np.inf)


def orthonormal_basis(vectors: Array) -> Array:
    """Orthonormal rows with the span of the rows of `vectors`. Rows past the rank are zero."""
    _, values, directions = np.linalg.svd(vectors, full_matrices=False)
    return directions * is_significant(values, vectors.shape)[..., None]


def determinant(matrix: Array) -> Array:
    """Exactly 0 for a matrix that is singular within rounding."""
    return np.where(rank(matrix) == matrix.shape[-1], np.linalg.det(matrix), 0)


def log_determinant(matrix: Array) -> Array:
    """The natural logarithm of the determinant's size, which cannot overflow; −∞ if it is singular."""
    return np.where(rank(matrix) == matrix.shape[-1], np.linalg.slogdet(matrix)[1], -np.inf)


def solve(matrix: Array, vector: Array) -> Array:
    """The x with matrix·x = vector."""
    _require_invertible(matrix)
    return np.linalg.solve(matrix, vector[..., None])[..., 0]


def inverse(matrix: Array) -> Array:
    _require_invertible(matrix)
    return np.linalg.inv(matrix)


def _require_invertible(matrix: Array) -> None:
    """LAPACK notices only exact singularity, and cuSOLVER returns NaN."""
    rows, columns = matrix.shape[-2:]
    if rows != columns or (rank(matrix) < rows).any():
        raise InputError(
            f"This {rows} × {columns} matrix has no inverse: it must be square and of full rank."
        )
