"""The row operations of `kernels.online.rows` in LLVM's vector types, which it fits to any CPU."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe import numbers

from kernels.backends.cpu_lanes import intrinsic, spread
from kernels.portable import Array, Real, inline

LANES = 32
SHORT = 12  # below this, scalar code beats a masked store
MASKED_BITS = 2048  # of the floats under one mask: 64 in float32, and 32 in float64
_FAST = ("contract", "reassoc", "nsz")
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


class _Vectors:
    """Emits operations on `lanes` floats at a time. A mask of None stands for all lanes."""

    def __init__(self, call: tuple[Any, ...], lanes: int) -> None:
        context, builder, signature, arguments = call
        self.context, self.builder, self.lanes = context, builder, lanes
        self.types, self.arguments = signature.args, arguments
        self.kind = ir.VectorType(context.get_value_type(self.types[0].dtype), lanes)
        self.suffix = f"v{lanes}f{self.types[0].dtype.bitwidth}"
        self.zero = ir.Constant(self.kind, None)

    def _call(self, name: str, result: Any, *values: Any, **options: Any) -> Any:
        signature = ir.FunctionType(result, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, values, **options)

    def address(self, array: int, at: Any) -> Any:
        data = self.context.make_array(self.types[array])(self.context, self.builder, self.arguments[array])
        return self.builder.gep(data.data, [at])

    def load(self, array: int, at: Any, mask: Any = None) -> Any:
        pointer = self.builder.bitcast(self.address(array, at), self.kind.as_pointer())
        if mask is None:
            return self.builder.load(pointer, align=4)
        return self._call(
            f"llvm.masked.load.{self.suffix}.p0", self.kind, pointer, _INT32(4), mask, self.zero
        )

    def store(self, value: Any, at: Any, mask: Any = None) -> None:
        """Into the first argument."""
        pointer = self.builder.bitcast(self.address(0, at), self.kind.as_pointer())
        if mask is None:
            self.builder.store(value, pointer, align=4)
        else:
            self._call(f"llvm.masked.store.{self.suffix}.p0", ir.VoidType(), value, pointer, _INT32(4), mask)

    def spread(self, value: Any) -> Any:
        return spread(self.builder, value, self.lanes)

    def times(self, argument: int, vector: Any) -> Any:
        return self.builder.fmul(self.spread(self.arguments[argument]), vector, flags=_FAST)

    def add(self, a: Any, b: Any) -> Any:
        return self.builder.fadd(a, b, flags=_FAST)

    def summing(self, loop: Callable[[Any], None], term: Callable[[Any, Any], Any]) -> Any:
        total = cgutils.alloca_once_value(self.builder, self.zero)
        loop(lambda at, mask: self.builder.store(self.add(self.builder.load(total), term(at, mask)), total))
        scalar = self.kind.element
        name = f"llvm.vector.reduce.fadd.{self.suffix}"
        return self._call(name, scalar, scalar(0), self.builder.load(total), fastmath=_FAST)

    def over_floats(self, body: Callable[[Any, Any], None]) -> None:
        """Calls `body(at, mask)` along the rows, whose length is the last argument."""
        builder, length = self.builder, self.arguments[-1]
        whole = builder.and_(length, _INT64(-self.lanes))
        with cgutils.for_range_slice(builder, _INT64(0), whole, _INT64(self.lanes)) as (at, _):
            body(at, None)
        with builder.if_then(builder.icmp_signed("<", whole, length)):
            places = ir.Constant(ir.VectorType(_INT32, self.lanes), list(range(self.lanes)))
            left = self.spread(builder.trunc(builder.sub(length, whole), _INT32))
            body(whole, builder.icmp_signed("<", places, left))

    def over_words(self, body: Callable[[Any, Any], None]) -> None:
        """Calls `body(at, bits)` for each `lanes` bits of the second argument's little-endian words."""
        builder, length = self.builder, self.arguments[-1]
        parts = builder.bitcast(self.address(1, _INT64(0)), ir.IntType(self.lanes).as_pointer())
        with cgutils.for_range_slice(builder, _INT64(0), length, _INT64(self.lanes)) as (at, part):
            bits = builder.load(builder.gep(parts, [part]))
            body(at, builder.bitcast(bits, ir.VectorType(ir.IntType(1), self.lanes)))


def _whole(*kinds: Any) -> list[Any]:
    """The argument types, with every integer as int64."""
    return [types.int64 if isinstance(kind, types.Integer) else kind for kind in kinds]


@intrinsic
def _dot(_: Any, a: Any, b: Any, length: Any) -> Any:
    def generate(*call: Any) -> Any:
        v = _Vectors(call, LANES)
        return v.summing(
            v.over_floats,
            lambda at, mask: v.builder.fmul(v.load(0, at, mask), v.load(1, at, mask), flags=_FAST),
        )

    return a.dtype(*_whole(a, b, length)), generate


@intrinsic
def _combine(_: Any, a: Any, b: Any, keep: Any, factor: Any, length: Any) -> Any:
    def generate(*call: Any) -> None:
        v = _Vectors(call, LANES)

        def step(at: Any, mask: Any) -> None:
            # A masked store would keep the next example's load waiting.
            v.store(v.add(v.times(2, v.load(0, at)), v.times(3, v.load(1, at, mask))), at)

        v.over_floats(step)

    return types.void(*_whole(a, b, a.dtype, a.dtype, length)), generate


@intrinsic
def _add(_: Any, a: Any, b: Any, factor: Any, length: Any) -> Any:
    def generate(*call: Any) -> None:
        v = _Vectors(call, LANES)
        v.over_floats(
            lambda at, mask: v.store(v.add(v.load(0, at, mask), v.times(2, v.load(1, at, mask))), at, mask)
        )

    return types.void(*_whole(a, b, a.dtype, length)), generate


@intrinsic
def _assign(_: Any, a: Any, b: Any, factor: Any, length: Any) -> Any:
    def generate(*call: Any) -> None:
        v = _Vectors(call, LANES)
        v.over_floats(lambda at, mask: v.store(v.times(2, v.load(1, at, mask)), at, mask))

    return types.void(*_whole(a, b, a.dtype, length)), generate


@intrinsic
def _sum_where(_: Any, a: Any, words: Any, length: Any) -> Any:
    def generate(*call: Any) -> Any:
        v = _Vectors(call, MASKED_BITS // a.dtype.bitwidth)
        return v.summing(v.over_words, lambda at, bits: v.builder.select(bits, v.load(0, at), v.zero))

    return a.dtype(*_whole(a, words, length)), generate


@intrinsic
def _add_where(_: Any, a: Any, words: Any, amount: Any, length: Any) -> Any:
    def generate(*call: Any) -> None:
        v = _Vectors(call, MASKED_BITS // a.dtype.bitwidth)
        amounts = v.spread(v.arguments[2])
        v.over_words(
            lambda at, bits: v.store(v.add(v.load(0, at), v.builder.select(bits, amounts, v.zero)), at)
        )

    return types.void(*_whole(a, words, a.dtype, length)), generate


@inline
def dot(a: Array, b: Array, length: int) -> Real:
    return _dot(a, b, length)


@inline
def combine(a: Array, keep: Real, b: Array, factor: Real, length: int) -> None:
    _combine(a, b, keep, factor, length)


@inline
def assign(a: Array, b: Array, factor: Real, length: int) -> None:
    _assign(a, b, factor, length)


@inline
def add_shifted(a: Array, shift: int, b: Array, start: int, factor: Real, length: int) -> None:
    if length < SHORT:
        for j in range(min(length, SHORT - 1)):
            a[np.uint64(shift + j)] += factor * b[np.uint64(start + j)]
    else:
        _add(a[shift:], b[start:], factor, length)


@inline
def sum_where(a: Array, words: Array, length: int) -> Real:
    return _sum_where(a, words, length)


@inline
def add_where(a: Array, words: Array, amount: Real, length: int) -> None:
    _add_where(a, words, amount, length)


@inline
def trailing_zeros(word: Any) -> Any:
    return np.int64(numbers.trailing_zeros(word))  # type: ignore[call-arg]
