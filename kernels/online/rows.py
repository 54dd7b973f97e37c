"""What a team does to the first `length` elements of contiguous rows.

The bodies here are the GPU's. A CPU uses whole vector registers, even on the short rows that a
compiler would leave to scalar code. Bits are packed 64 to a word, lowest first, and the weights
that go with them are padded to whole words.
"""

from typing import Any

import numpy as np

from kernels.portable import Array, Index, Real, inline, member, members, primitive, real, team_sum

WORD = 64


@primitive(cpu="kernels.online.cpu_rows:dot")
def dot(a: Array, b: Array, length: int) -> Real:
    part = real(0)
    for j in range(member(), length, members()):
        part += a[j] * b[j]
    return team_sum(part)


@primitive(cpu="kernels.online.cpu_rows:combine")
def combine(a: Array, keep: Real, b: Array, factor: Real, length: int) -> None:
    """a = keep·a + factor·b. `a` is padded with zeros to a multiple of half a word."""
    for j in range(member(), length, members()):
        a[j] = keep * a[j] + factor * b[j]


@primitive(cpu="kernels.online.cpu_rows:assign")
def assign(a: Array, b: Array, factor: Real, length: int) -> None:
    """a = factor·b."""
    for j in range(member(), length, members()):
        a[j] = factor * b[j]


@primitive(cpu="kernels.online.cpu_rows:add_shifted")
def add_shifted(a: Array, shift: int, b: Array, start: int, factor: Real, length: int) -> None:
    """a[shift:] += factor·b[start:]."""
    for j in range(member(), length, members()):
        a[shift + j] += factor * b[start + j]


@inline
def bit_at(words: Array, index: Index) -> Index:
    return np.int64((words[index >> 6] >> np.uint64(index & 63)) & np.uint64(1))


@primitive(cpu="kernels.online.cpu_rows:sum_where")
def sum_where(a: Array, words: Array, length: int) -> Real:
    """The dot product of `a` with a row of bits."""
    part = real(0)
    for j in range(member(), length, members()):
        if bit_at(words, j) == 1:
            part += a[j]
    return team_sum(part)


@primitive(cpu="kernels.online.cpu_rows:add_where")
def add_where(a: Array, words: Array, amount: Real, length: int) -> None:
    """a += amount·bits."""
    for j in range(member(), length, members()):
        if bit_at(words, j) == 1:
            a[j] += amount


@primitive(cpu="kernels.online.cpu_rows:trailing_zeros", cuda="kernels.backends.cuda_ops:trailing_zeros")
def trailing_zeros(word: Any) -> int:
    return (int(word) & -int(word)).bit_length() - 1


def words_for(bits: int) -> int:
    return -(-bits // WORD)
