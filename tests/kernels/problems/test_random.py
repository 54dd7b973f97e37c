import numpy as np
import pytest
from scipy import stats

from kernels.portable import kernel, thread, threads
from kernels.random import Purpose, key_for, normal_pair, normals, philox, shuffled, uniforms

# Counter, key and output, from the known-answer file of Random123.
KNOWN = [
    ((0, 0, 0, 0), (0, 0), (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)),
    ((0xFFFFFFFF,) * 4, (0xFFFFFFFF,) * 2, (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)),
    (
        (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344),
        (0xA4093822, 0x299F31D0),
        (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1),
    ),
]


@kernel
def philox_rows(count, cases, out):
    for i in range(thread(), count, threads()):
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = philox(
            cases[i, 0], cases[i, 1], cases[i, 2], cases[i, 3], cases[i, 4]
        )


@kernel
def normal_rows(count, words, out):
    for i in range(thread(), count, threads()):
        out[i, 0], out[i, 1] = normal_pair(words[i])


def test_philox_gives_the_known_answers(backend):
    cases = np.array([(c[0] | c[1] << 32, c[2], c[3], *key) for c, key, _ in KNOWN], np.uint64)
    out = backend.xp.zeros((3, 4), np.uint64)
    backend.bind(philox_rows)(3, backend.xp.asarray(cases), out)
    expected = [list(answer) for *_, answer in KNOWN]
    assert backend.to_host(out).tolist() == expected
    assert np.transpose(philox(*cases.T)).tolist() == expected


def test_a_normal_pair_is_box_and_muller_on_the_lattice(backend):
    words = np.r_[0, 1, 2**31, 2**32 - 1, np.random.default_rng(0).integers(0, 2**32, 2000)].astype(np.uint64)
    out = backend.xp.zeros((len(words), 2), np.float32)
    backend.bind(normal_rows)(len(words), backend.xp.asarray(words), out)
    pairs = backend.to_host(out).astype(np.float64)
    radius = np.hypot(*pairs.T)
    np.testing.assert_allclose(np.exp(-(radius**2) / 2), (words // 2 + 0.5) / 2**31, rtol=2e-5)
    turn = 2 * np.pi * (words * 1812433253 % 2**32) / 2**32
    np.testing.assert_allclose(
        np.abs(pairs) / radius[:, None], np.abs([np.cos(turn), np.sin(turn)]).T, atol=1e-6
    )
    assert radius.min() > 0
    assert radius.max() > 6.6


def test_keys_differ_by_seed_stream_and_purpose():
    keys = {
        key_for(seed, stream, purpose) for seed in (0, 1, 2**40) for stream in range(3) for purpose in Purpose
    }
    assert len(keys) == 9 * len(Purpose)


def test_host_numbers_have_their_laws_and_depend_on_the_trial_alone():
    key = key_for(0, 0, Purpose.TARGET)
    drawn = uniforms(key, np.arange(300), 101)
    assert stats.kstest(drawn.ravel(), "uniform").pvalue > 0.001
    assert stats.kstest(normals(key, np.arange(300), 101).ravel(), "norm").pvalue > 0.001
    np.testing.assert_array_equal(uniforms(key, np.array([7]), 5), drawn[7:8, :5])


@pytest.mark.parametrize("count", [1, 2, 3, 17, 64, 1000])
def test_a_shuffle_is_a_permutation(count):
    assert sorted(shuffled(i, count, np.uint64(0x9E3779B97F4A7C15)) for i in range(count)) == list(
        range(count)
    )


@pytest.mark.parametrize("count", [5, 20])
def test_a_shuffle_spreads_neighbours_evenly(count):
    keys = np.random.default_rng(0).integers(0, 2**64, 3000, np.uint64)
    first, second = np.transpose([[shuffled(i, count, key) for i in (0, 1)] for key in keys])
    assert stats.chisquare(np.bincount(first)).pvalue > 0.001
    assert np.bincount((second - first) % count)[1:].min() > 0.6 * len(keys) / (count - 1)
