"""exp and log as polynomials, which LLVM vectorises; it cannot vectorise calls to libm.

Each is within a few units in the last place, in float32 and in float64.
"""

import functools
import math
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload
from numba.np.numpy_support import as_dtype

# Reassociation would undo the two-part reduction by ln 2.
_EXACT: Any = {"fastmath": {"contract"}, "error_model": "numpy", "forceinline": True}
_LN2_HIGH = 0.693359375
_LN2_LOW = -2.12194440054690582767e-4


@intrinsic
def reinterpret(_: Any, value: Any, kind: Any) -> Any:
    """The bits of `value` read as the scalar type `kind`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))

    return kind.instance_type(value, kind), generate


@intrinsic
def horner(_: Any, x: Any, coefficients: Any) -> Any:
    """A polynomial, highest power first, as straight-line code: a loop would stop the vectoriser.

    It goes by pairs of terms, in powers of x², which halves the chain of results that wait for each other.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def times_plus(a: Any, b: Any, c: Any) -> Any:
            return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])

        x, terms = arguments[0], cgutils.unpack_tuple(builder, arguments[1])
        odd = len(terms) % 2
        pairs = [times_plus(a, x, b) for a, b in zip(terms[odd::2], terms[odd + 1 :: 2], strict=True)]
        square = builder.fmul(x, x)
        return functools.reduce(lambda total, pair: times_plus(total, square, pair), terms[:odd] + pairs)

    return coefficients.dtype(coefficients.dtype, coefficients), generate


def exp(x: Any) -> Any:
    """Arguments past the type's range are clamped to it, so the result is always finite and normal."""
    return np.exp(x)


def expm1(x: Any) -> Any:
    return np.expm1(x)


def log(x: Any) -> Any:
    return np.log(x)


def log1p(x: Any) -> Any:
    return np.log1p(x)


def _layout(x: Any) -> tuple[Any, Any, int, int]:
    """The float type, the integer of its width, its mantissa bits and its exponent bias."""
    real = as_dtype(x).type
    return real, np.int32 if x == types.float32 else np.int64, np.finfo(real).nmant, np.finfo(real).maxexp - 1


def _economised(real: Any, series: list[float], terms: int, low: float, high: float) -> tuple[Any, ...]:
    """So many terms for `horner`, with the rest of the series folded into them as Chebyshev's method does."""
    powers = np.polynomial.Polynomial
    rest = powers([0.0] * terms + series[terms:]).convert((low, high), np.polynomial.Chebyshev)
    folded = powers(series[:terms]) + rest.truncate(terms).convert(kind=powers)
    return tuple(map(real, folded.coef[::-1]))


def _atanh_series(real: Any, terms: int, largest: float) -> tuple[Any, ...]:
    """2·atanh(r)/r in powers of r², up to the `largest` r."""
    return _economised(real, [2 / (2 * n + 1) for n in range(24)], terms, 0, largest**2)


def _exp_parts(x: Any) -> Any:
    """exp(x) is 2ⁿ(1 + r·q): this returns 2ⁿ, r and q."""


@overload(_exp_parts, jit_options=_EXACT)
def _split_exp(x):  # type: ignore[no-untyped-def]  # Numba wants the same signature on both functions
    real, integer, mantissa, bias = _layout(x)
    taylor, reach = [1 / math.factorial(n) for n in range(1, 20)], math.log(2) / 2
    series = _economised(real, taylor, 6 if x == types.float32 else 11, -reach, reach)
    limit = real(math.floor((bias - 1) * math.log(2)))
    # Adding this rounds to a whole number, and leaves it, biased, in the lowest bits.
    rounder = real(1.5 * 2.0**mantissa + bias)

    def parts(x):  # type: ignore[no-untyped-def]
        x = -limit if x < -limit else x
        x = limit if x > limit else x
        shifted = x * real(1 / math.log(2)) + rounder
        twos = shifted - rounder
        rest = x - twos * real(_LN2_HIGH) - twos * real(_LN2_LOW)
        return (
            reinterpret(integer(reinterpret(shifted, integer) << mantissa), real),
            rest,
            horner(rest, series),
        )

    return parts


@overload(exp, jit_options=_EXACT)
def _exp(x):  # type: ignore[no-untyped-def]
    one = _layout(x)[0](1)

    def polynomial(x):  # type: ignore[no-untyped-def]
        power, rest, series = _exp_parts(x)
        return (series * rest + one) * power

    return polynomial


@overload(expm1, jit_options=_EXACT)
def _expm1(x):  # type: ignore[no-untyped-def]
    one = _layout(x)[0](1)

    def polynomial(x):  # type: ignore[no-untyped-def]
        power, rest, series = _exp_parts(x)
        return series * (rest * power) + (power - one)

    return polynomial


@overload(log, jit_options=_EXACT)
def _log(x):  # type: ignore[no-untyped-def]
    real, integer, mantissa, _ = _layout(x)
    series = _atanh_series(real, 4 if x == types.float32 else 8, 3 - math.sqrt(8))
    root_half = real(math.sqrt(0.5)).view(integer)

    def polynomial(x):  # type: ignore[no-untyped-def]
        bits = reinterpret(x, integer)
        twos = integer(integer(bits - root_half) >> mantissa)
        near_one = reinterpret(integer(bits - integer(twos << mantissa)), real)
        ratio = (near_one - real(1)) / (near_one + real(1))
        return horner(ratio * ratio, series) * ratio + real(twos) * real(math.log(2))

    return polynomial


@overload(log1p, jit_options=_EXACT)
def _log1p(x):  # type: ignore[no-untyped-def]
    real = _layout(x)[0]
    series = _atanh_series(real, 5 if x == types.float32 else 11, 1 / 3)

    def polynomial(x):  # type: ignore[no-untyped-def]
        ratio = x / (x + real(2))
        # Powers of a tiny ratio would be subnormal, which is slow, and add nothing.
        clipped = real(1e-9) if ratio < real(1e-9) else ratio
        return horner(clipped * clipped, series) * ratio

    return polynomial
