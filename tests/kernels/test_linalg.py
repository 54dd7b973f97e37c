import numpy as np
import pytest

from kernels import linalg
from kernels.errors import InputError


def call(backend, function, *arrays):
    return backend.to_host(
        backend.xp.asarray(function(*(backend.xp.asarray(np.array(a, float)) for a in arrays)))
    )


def test_known_matrices(backend):
    hadamard, counting = [[1, 1], [1, -1]], [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
    np.testing.assert_allclose(call(backend, linalg.inverse, hadamard), np.array(hadamard) / 2)
    assert call(backend, linalg.determinant, counting) == 0
    assert call(backend, linalg.log_determinant, counting) == -np.inf
    assert call(backend, linalg.rank, counting) == 2
    assert call(backend, linalg.condition, counting) == np.inf
    assert call(backend, linalg.condition, np.diag([8, 2])) == pytest.approx(4)
    for singular in ([[1, 0], [0, 0]], counting, [[1, 2, 3]]):
        with pytest.raises(InputError, match="no inverse"):
            call(backend, linalg.inverse, singular)


def test_batches_of_matrices(backend):
    rng = np.random.default_rng(0)
    matrices, solutions = rng.normal(size=(5, 2, 2)), rng.normal(size=(5, 2))
    (a, b), (c, d) = matrices.transpose(1, 2, 0)
    np.testing.assert_allclose(call(backend, linalg.determinant, matrices), a * d - b * c)
    np.testing.assert_allclose(call(backend, linalg.log_determinant, matrices), np.log(abs(a * d - b * c)))
    images = (matrices * solutions[:, None]).sum(axis=2)
    np.testing.assert_allclose(call(backend, linalg.solve, matrices, images), solutions)


def test_an_orthonormal_basis_spans_dependent_vectors(backend):
    vectors = np.array([[1, 2, 3, 0], [4, 5, 6, 0], [7, 8, 9, 0]])
    basis = call(backend, linalg.orthonormal_basis, vectors)
    np.testing.assert_allclose(basis @ basis.T, np.diag([1, 1, 0]), atol=1e-14)
    np.testing.assert_allclose(vectors @ basis.T @ basis, vectors, atol=1e-13)


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_lengths_at_any_scale(backend, scale):
    assert call(backend, linalg.norm, [[3 * scale, 4 * scale]]) / scale == pytest.approx([5])
    np.testing.assert_allclose(
        call(backend, linalg.normalised, [[3 * scale, 4 * scale], [0, 0]]), [[0.6, 0.8], [0, 0]]
    )


def test_angles_are_accurate_at_both_ends(backend):
    angles = call(backend, linalg.angle, [[2, 2e-12], [1, 1], [0, 0], [-3, 0]], [1, 0])
    np.testing.assert_allclose(angles, [1e-12, np.pi / 4, np.pi / 2, np.pi], rtol=1e-12)


def test_hyperplanes(backend):
    points = [[3, 4], [0, 0], [0.75, 0.6875]]
    np.testing.assert_allclose(call(backend, linalg.signed_distance, points, [3, 4], 5), [4, -1, 0])
    assert call(backend, linalg.in_halfspace, points, [3, 4], 5).tolist() == [True, False, True]
