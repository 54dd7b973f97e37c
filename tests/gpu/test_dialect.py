"""The dialect's primitives give the same answers on every device."""

import numpy as np
import pytest

from kernels.backends.cuda_probe import add_up_rows
from kernels.portable import inline, kernel, member, real, team, team_kernel, teams, thread, threads


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (5, 31), (131, 33), (3, 100), (531, 2)])
def test_teams_add_rows_at_sizes_that_do_not_divide_a_block(backend, rows, columns):
    table = np.random.default_rng(0).integers(-9, 9, (rows, columns)).astype(np.float32)
    sums = backend.xp.empty(rows, np.float32)
    backend.bind(add_up_rows)(rows, backend.xp.asarray(table), sums)
    assert np.array_equal(backend.to_host(sums), table.sum(axis=1))


def test_kernels_follow_the_strides_of_a_view(gpu):
    table = np.arange(7 * 90, dtype=np.float32).reshape(7, 90)
    sums = gpu.xp.zeros((40, 2), np.float32)
    gpu.bind(add_up_rows)(40, gpu.xp.asarray(table)[1:, 5:85:2].T, sums[:, 1])
    assert np.array_equal(gpu.to_host(sums).T, [np.zeros(40), table[1:, 5:85:2].sum(axis=0)])


def test_threads_take_several_items_when_the_grid_is_full(gpu, monkeypatch):
    monkeypatch.setattr("kernels.backends.cuda.MAX_BLOCKS", 2)
    sums = gpu.xp.empty(21, np.float32)
    gpu.bind(add_up_rows)(21, gpu.xp.ones((21, 3), np.float32), sums)
    assert np.array_equal(gpu.to_host(sums), np.full(21, 3))


@inline
def divided(a, b):
    return a // b, a % b, a / b


@kernel
def divide_all(count, numbers, divisor, out):
    for i in range(thread(), count, threads()):
        row = out[i]
        row[0], row[1], row[2] = divided(numbers[i], divisor)
        is_small, _ = (numbers[i] < 9) & (i > 0), i
        row[4] = 1.0 if is_small else 0.0
        row[3] = min(numbers[i], out.shape[1]) + len(row) + out.size


@pytest.mark.parametrize("divisor", [7, -3])
def test_division_rounds_down_as_in_python(backend, divisor):
    numbers = np.array([*range(-70, 70), 2**40 + 1])
    out = backend.xp.empty((len(numbers), 5))
    backend.bind(divide_all)(len(numbers), backend.xp.asarray(numbers), divisor, out)
    expected = [*divmod(numbers, divisor), numbers / divisor, np.minimum(numbers, 5) + 5 + out.size]
    expected.append((numbers < 9) & (numbers > -70))
    assert np.array_equal(backend.to_host(out).T, expected)


operation = None  # each test binds one of the GPU's own primitives


@kernel
def apply_to_pairs(count, left, right, out):
    for i in range(thread(), count, threads()):
        out[i] = operation(real(left[i]), real(right[i]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_powers_are_exact_where_they_can_be(gpu, dtype):
    from kernels.backends.cuda_ops import power

    exact = [*((2, n) for n in range(-126, 127)), (3, 15), (1.5, 9), (10, 7), (2, -1e30), (1.1, 0)]
    rounded = [(2, 0.5), (1.25, -37), (1.001, 2000), (3, -2.25)]
    bases, exponents = np.array(exact + rounded, dtype).T.copy()
    out = gpu.xp.empty(len(bases), dtype)
    launch = gpu.bind(apply_to_pairs, operation=power, real=dtype)
    launch(len(bases), gpu.xp.asarray(bases), gpu.xp.asarray(exponents), out)
    expected = [float(base) ** float(exponent) for base, exponent in zip(bases, exponents, strict=True)]
    assert gpu.to_host(out)[: len(exact)].tolist() == expected[: len(exact)]
    np.testing.assert_allclose(gpu.to_host(out), expected, rtol=8 * np.finfo(dtype).eps)


@team_kernel
def apply_in_teams(count, values, out):
    for i in range(team(), count, teams()):
        out[i, member()] = operation(values[i, member()])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("team_max", max),
        ("trailing_zeros", lambda row: [(int(value) & -int(value)).bit_length() - 1 for value in row]),
    ],
)
def test_operations_across_a_team_and_on_bits(gpu, name, expected):
    from kernels.backends import cuda_ops

    random = np.random.default_rng(0)
    values = random.integers(1, 2**62, (6, 32)) * (random.random((6, 32)) < np.arange(6)[:, None] / 5)
    out = gpu.xp.empty((6, 32), np.int64)
    gpu.bind(apply_in_teams, operation=getattr(cuda_ops, name))(6, gpu.xp.asarray(values), out)
    assert np.array_equal(gpu.to_host(out), [np.broadcast_to(expected(row), 32) for row in values])
