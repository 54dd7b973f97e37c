"""Random numbers from counters: Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).

A number depends only on a key, a trial and a position, so any worker on any device can draw any
part of any sample. Words of 32 bits travel in 64-bit integers, which vector units multiply directly.
"""

import enum
import math
from typing import Any

import numpy as np

from kernels.portable import Index, Real, inline, log, sqrt

Word = Any  # an np.uint64
Key = tuple[Word, Word]

LOW_HALF = 0xFFFFFFFF
ANGLE_STEP = math.pi / 2**32
LATTICE_MULTIPLIER = 1812433253  # Borosh and Niederreiter, 1983: over 2³², no partial quotient exceeds 2
BELOW_ONE = (1 - 2.0**-23) / 2**31  # keeps a rounded 31-bit fraction under 1, so that no radius is 0


class Purpose(enum.IntEnum):
    """Each use of random numbers has a key of its own."""

    INPUTS = 0
    LABELS = 1
    TARGET = 2
    ROTATION = 3
    TEST_INPUTS = 4
    SHUFFLE = 5


def key_for(seed: int, stream: int, purpose: Purpose) -> Key:
    sequence = np.random.SeedSequence(seed % 2**64, spawn_key=(stream % 2**32, int(purpose)))
    first, second = sequence.generate_state(2)
    return np.uint64(first), np.uint64(second)


@inline
def philox(position: Word, trial: Word, attempt: Word, key0: Word, key1: Word) -> tuple[Word, ...]:
    """Four 32-bit words for the counter (position's low half, its high half, trial, attempt)."""
    low = np.uint64(LOW_HALF)
    half = np.uint64(32)
    a = position
    b = position >> half
    c = trial
    d = attempt
    for _ in range(10):  # high halves gather rubbish, which the masks drop
        first = (a & low) * np.uint64(0xD2511F53)
        second = (c & low) * np.uint64(0xCD9E8D57)
        a = (second >> half) ^ b ^ key0
        c = (first >> half) ^ d ^ key1
        b = second
        d = first
        key0 = key0 + np.uint64(0x9E3779B9)
        key1 = key1 + np.uint64(0xBB67AE85)
    return a & low, b & low, c & low, d & low


@inline
def uniform(high: Word, low: Word) -> Real:
    """A float64 strictly between 0 and 1, from two words."""
    return (np.float64(np.int64((high << np.uint64(20)) | (low >> np.uint64(12)))) + 0.5) * 2.0**-52


@inline
def normal_pair(word: Word) -> tuple[Real, Real]:
    """Two independent float32 normals, by Box and Muller's method. Their tails reach 6.6.

    The word picks one of 2³² points of a lattice in the unit square, which is as even as a lattice can
    be. Each of the two uniform numbers so has 32 bits, and they cost one word in place of two.
    """
    fraction = (np.float32(np.int32(word >> np.uint64(1))) + np.float32(0.5)) * np.float32(BELOW_ONE)
    radius = sqrt(np.float32(-2) * log(fraction))
    turn = np.uint32(word * np.uint64(LATTICE_MULTIPLIER))
    radius = radius if np.int32(turn) >= np.int32(0) else -radius  # the top bit is half a turn
    angle = np.float32(np.int32(turn + turn)) * np.float32(ANGLE_STEP)
    square = angle * angle
    # Fitted from −π/2 to π/2, and good to 5e-8.
    sine = np.float32(0.00833305017) + square * (
        np.float32(-0.000198090174) + square * np.float32(2.60510763e-6)
    )
    sine = np.float32(1) + square * (np.float32(-0.166666579) + square * sine)
    cosine = np.float32(0.0416635732) + square * (
        np.float32(-0.00138536295) + square * np.float32(2.31524167e-5)
    )
    cosine = np.float32(0.999999953) + square * (np.float32(-0.499999048) + square * cosine)
    return radius * cosine, radius * angle * sine


@inline
def shuffled(index: int, count: int, key: Word) -> Index:
    """Where a random permutation of range(count) sends `index`, without storing the permutation.

    Odd multipliers and xor-shifts permute the numbers below a power of two; results past `count` go
    round again. A last rotation makes every place equally likely.
    """
    mask = np.uint64(count - 1)
    for doubling in range(6):
        mask = mask | (mask >> np.uint64(1 << doubling))
    value = np.uint64(index)
    rounds = 0
    while (rounds == 0) | (value >= np.uint64(count)):
        for step in range(3):
            value = (((value + ((key >> np.uint64(11 * step)) & mask)) & mask) * np.uint64(0x2C1B3C6D)) & mask
            value = value ^ (value >> np.uint64(1 + step + step))
        rounds += 1
    place = np.int64(value + (((key >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32)))
    return place - count if place >= count else place


def uniforms(key: Key, trials: np.ndarray, count: int, attempt: int = 0) -> np.ndarray:
    """[trials, count] uniform numbers, on the host: for the few that describe a trial's target."""
    positions = np.arange((count + 1) // 2, dtype=np.uint64)
    a, b, c, d = philox(positions, trials.astype(np.uint64)[:, None], np.uint64(attempt), *key)
    return np.stack([uniform(a, b), uniform(c, d)], axis=-1).reshape(len(trials), -1)[:, :count]


def normals(key: Key, trials: np.ndarray, count: int) -> np.ndarray:
    """[trials, count] float64 normals, on the host."""
    pairs = uniforms(key, trials, count + count % 2)
    radius, angle = np.sqrt(-2 * np.log(pairs[:, ::2])), 2 * np.pi * pairs[:, 1::2]
    return np.hstack([radius * np.cos(angle), radius * np.sin(angle)])[:, :count]
