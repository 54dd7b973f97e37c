"""The portable dialect's primitives on a CUDA card, where a team is a warp."""

from typing import Any

import numpy as np
from cupyx.jit import _cuda_types
from cupyx.jit._internal_types import BuiltinFunc, Data

from kernels.backends.cuda import WARP
from kernels.portable import Real, absolute, inline


class Expression(BuiltinFunc):
    """A CUDA C++ expression as a function of the dialect: `{0}`, `{1}`... stand for its arguments.

    `result` is its NumPy type, by default that of the first argument.
    """

    def __init__(self, template: str, result: Any = None) -> None:
        super().__init__()
        self._template = template
        self._result = result

    def call(self, env: Any, *arguments: Any) -> Any:
        values = [Data.init(argument, env) for argument in arguments]
        kind = values[0].ctype if self._result is None else _cuda_types.Scalar(self._result)
        code = self._template.format(*(f"({value.code})" for value in values))
        return Data(f"static_cast<{kind}>({code})", kind)


thread = Expression("blockIdx.x * blockDim.x + threadIdx.x", np.int64)
threads = Expression("gridDim.x * blockDim.x", np.int64)
team = Expression(f"(blockIdx.x * blockDim.x + threadIdx.x) / {WARP}u", np.int64)
teams = Expression(f"gridDim.x * blockDim.x / {WARP}u", np.int64)
member = Expression(f"threadIdx.x % {WARP}u", np.int64)
members = Expression(f"{WARP}", np.int64)

# Every member of the team must reach these.
team_sync = Expression("(__syncwarp(), 0)", np.int32)
_from_partner = Expression("__shfl_xor_sync(0xffffffffu, {0}, int{1})")

trailing_zeros = Expression("__ffsll({0}) - 1", np.int64)
_floor = Expression("floor({0})")
_pow = Expression("pow(double{0}, double{1})", np.float64)


@inline
def team_sum(part: Real) -> Real:
    """Partners add the same two numbers at each level, so all members end with the same bits."""
    part += _from_partner(part, 16)
    part += _from_partner(part, 8)
    part += _from_partner(part, 4)
    part += _from_partner(part, 2)
    return part + _from_partner(part, 1)


@inline
def team_max(part: Real) -> Real:
    part = max(part, _from_partner(part, 16))
    part = max(part, _from_partner(part, 8))
    part = max(part, _from_partner(part, 4))
    part = max(part, _from_partner(part, 2))
    return max(part, _from_partner(part, 1))


@inline
def power(base: Real, exponent: Real) -> Real:
    """CUDA's `pow` may miss an exact result by a unit in the last place, so whole powers are multiplied."""
    result = base  # assignments keep this type
    if (exponent == _floor(exponent)) & (absolute(exponent) < 1024):
        product = 1.0
        square = np.float64(base)
        bits = np.int32(absolute(exponent))
        while bits > 0:
            if (bits & 1) == 1:
                product *= square
            square *= square
            bits >>= 1
        result = product if exponent >= 0 else 1.0 / product
    else:
        result = _pow(base, exponent)
    return result
