"""A model's score on independent bits as a sum of terms, each a whole weight times a binomial count."""

import numpy as np

from kernels.online.rows import dot
from kernels.portable import Array, Index, inline, member, members, primitive, sqrt, team_sum, team_sync

FINEST_BITS = 50
FINEST = 2.0**FINEST_BITS  # a model's norm, in whole units
SMALLEST_TERM = 1e-11  # of a binomial, against its mode

VALUE, REPEATS, LATER_BITS = 0, 1, 2  # the columns of the list of terms


@primitive(cuda="kernels.backends.cuda_ops:team_max")
def team_max(part: int) -> int:
    return part


@inline
def scale_of(weights: Array, offset: float) -> float:
    """The power of two that makes the model's norm about FINEST."""
    size, scale = sqrt(dot(weights, weights, len(weights)) + offset * offset + 1e-200), 1.0
    while size * scale > FINEST:
        scale *= 1.0 / 16.0
    while size * scale < FINEST / 16.0:
        scale *= 16.0
    return scale


@inline
def whole_keys(weights: Array, scale: float, keys: Array) -> tuple[float, float]:
    """Each weight's whole part v as 2|v| + (v < 0). Returns the sums of the negative and positive rests."""
    below, above = 0.0, 0.0
    for j in range(member(), len(weights), members()):
        whole = np.int64(weights[j] * scale)
        rest = weights[j] * scale - np.float64(whole)
        keys[j] = 1 - 2 * whole if whole < 0 else 2 * whole
        below, above = below + min(rest, 0.0), above + max(rest, 0.0)
    return team_sum(below), team_sum(above)


@inline
def list_terms(keys: Array, relevant: Array, terms: Array) -> int:
    """Lists the terms last first. LATER_BITS is the largest power of two that divides all up to there."""
    listed, bits, key = 0, 1 << FINEST_BITS, 4 << FINEST_BITS
    while key > 0:
        team_sync()
        found, repeats = key, 0
        if listed < len(relevant):
            j = relevant[len(relevant) - 1 - listed]
            found, repeats = keys[j], 1
            team_sync()
            if member() == 0:
                keys[j] = 0
        else:  # one sweep counts this key and finds the next
            following = 0
            for j in range(member(), len(keys), members()):
                repeats += 1 if keys[j] == key else 0
                following = max(following, keys[j] if keys[j] < key else 0)
            repeats, key = team_sum(repeats), team_max(following)
        if repeats > 0:
            size = found >> 1
            bits |= size
            if member() == 0:
                terms[listed, VALUE] = -size if (found & 1) == 1 else size
                terms[listed, REPEATS], terms[listed, LATER_BITS] = repeats, bits & -bits
            listed += 1
    team_sync()
    return listed


@inline
def binomial(n: Index, p: float, chances: Array) -> tuple[Index, Index, float]:
    """Writes the likely counts' relative chances. Returns the first, the last, and their scale."""
    mode, odds = np.int64(np.float64(n + 1) * p), p / (1.0 - p)
    mode = n if mode > n else mode
    first, last, total = mode, mode, 1.0
    team_sync()
    if member() == 0:
        chances[mode] = 1.0
    chance = 1.0
    while (last < n) & ((chance > SMALLEST_TERM) | (n == 1)):
        chance *= odds * np.float64(n - last) / np.float64(last + 1)
        last, total = last + 1, total + chance
        if member() == 0:
            chances[last] = chance
    chance = 1.0
    while (first > 0) & ((chance > SMALLEST_TERM) | (n == 1)):
        chance *= np.float64(first) / (odds * np.float64(n - first + 1))
        first, total = first - 1, total + chance
        if member() == 0:
            chances[first] = chance
    team_sync()
    return first, last, 1.0 / total
