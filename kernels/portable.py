"""The dialect in which every loop is written once, for Numba and for `cupyx.jit`.

Marking a function compiles nothing. `Backend.bind` copies it with other globals: helpers become
that device's compiled helpers, primitives become its own operations, and names such as `real` or
`coefficient` become the constants and rules of one variant.

- `@inline` runs inside a kernel, on scalars and arrays.
- `@kernel` is one launch. Its first argument counts the work items, and it loops over them with
  `range(thread(), count, threads())`: a plain loop on a CPU, one item a thread on a GPU.
- `@team_kernel` gives each item a team, with `range(team(), count, teams())`. A team shares inner
  loops with `range(member(), n, members())`, `team_sum` and `team_sync`. It is one core's vector
  unit on a CPU, and a warp on a GPU.
- `@driver` calls kernels and matrix products in a loop: compiled on a CPU, Python on a GPU's host.

Inside kernels, keep to what both compilers take: no allocation, slices, keyword arguments,
annotated assignments, chained comparisons or tuple parameters; one type a variable; constants cast
with `real(...)`; and no reliance on `and` or `or` to skip an operand.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

Array = Any  # a NumPy or CuPy array
Index = Any  # a Python or NumPy integer
Real = Any  # a scalar of the training type

real: Any = np.float64  # the training type; every variant rebinds it
ON_GPU = False  # for the few loops whose best order differs by device


def _marker(role: str) -> Callable[[F], F]:
    def mark(function: F) -> F:
        vars(function)["role"] = role
        return function

    return mark


inline = _marker("inline")
kernel = _marker("kernel")
team_kernel = _marker("team_kernel")
driver = _marker("driver")


def primitive(**implementations: str) -> Callable[[F], F]:
    """An operation that devices do in their own way: `cpu=` and `cuda=` name it as "module:attribute".

    The function's own body serves a device that names nothing. What is named is bound in its turn
    if it carries a marker, and is used as it is otherwise.
    """

    def mark(function: F) -> F:
        vars(function).update(role="inline", implementations=implementations)
        return function

    return mark


@primitive(cuda="kernels.backends.cuda_ops:thread")
def thread() -> int:
    return 0


@primitive(cuda="kernels.backends.cuda_ops:threads")
def threads() -> int:
    return 1


@primitive(cuda="kernels.backends.cuda_ops:team")
def team() -> int:
    return 0


@primitive(cuda="kernels.backends.cuda_ops:teams")
def teams() -> int:
    return 1


@primitive(cuda="kernels.backends.cuda_ops:member")
def member() -> int:
    return 0


@primitive(cuda="kernels.backends.cuda_ops:members")
def members() -> int:
    return 1


@primitive(cuda="kernels.backends.cuda_ops:team_sum")
def team_sum(part: Real) -> Real:
    """The sum of every member's part. All members must call it, and all get the same value."""
    return part


@primitive(cuda="kernels.backends.cuda_ops:team_sync")
def team_sync() -> None:
    """Makes what each member has written visible to the others."""


@primitive(cpu="kernels.backends.cpu_math:exp", cuda="cupy:exp")
def exp(x: Real) -> Real:
    return np.exp(x)


@primitive(cpu="kernels.backends.cpu_math:expm1", cuda="cupy:expm1")
def expm1(x: Real) -> Real:
    return np.expm1(x)


@primitive(cpu="kernels.backends.cpu_math:log", cuda="cupy:log")
def log(x: Real) -> Real:
    """For positive, normal `x`."""
    return np.log(x)


@primitive(cpu="kernels.backends.cpu_math:log1p", cuda="cupy:log1p")
def log1p(x: Real) -> Real:
    """For `x` from 0 to 1."""
    return np.log1p(x)


@primitive(cuda="cupy:sqrt")
def sqrt(x: Real) -> Real:
    return np.sqrt(x)


@primitive(cuda="cupy:absolute")
def absolute(x: Real) -> Real:
    return np.abs(x)


@primitive(cuda="kernels.backends.cuda_ops:power")
def power(base: Real, exponent: Real) -> Real:
    """Exact where the result can be represented. A library call: keep it out of hot loops."""
    return base**exponent
