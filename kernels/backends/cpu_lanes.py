"""Vectors for `kernels.lanes`: a Numba type that stands for an LLVM vector of floats.

LLVM maps a vector onto whatever registers the CPU has, so nothing here names an instruction set.
"""

import functools
import operator
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing import templates
from numba.extending import lower_builtin, lower_cast, models, register_model

from kernels.portable import kernel

intrinsic: Any = extending.intrinsic  # untyped, since callers leave out an intrinsic's first parameter
INDEX = ir.IntType(32)


class Vector(types.Type):
    """A variable that is given both a scalar and a vector is a vector."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")

    def unify(self, context: Any, other: Any) -> Any:
        return _common(self, other)

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if _common(self, other) else None


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(
            manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.lanes)
        )


def _common(*kinds: Any) -> Vector | None:
    """The type of arithmetic on these. Scalars take the vectors' precision."""
    vectors = [kind for kind in kinds if isinstance(kind, Vector)]
    if not vectors or not all(isinstance(kind, Vector | types.Number) for kind in kinds):
        return None
    return max(vectors, key=lambda vector: vector.dtype.bitwidth)


def spread(builder: Any, scalar: Any, lanes: int) -> Any:
    """`scalar` in every lane."""
    empty = ir.Constant(ir.VectorType(scalar.type, lanes), None)
    first = builder.insert_element(empty, scalar, INDEX(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(INDEX, lanes), None))


@lower_cast(types.Number, Vector)
def _from_scalar(context: Any, builder: Any, source: Any, target: Vector, value: Any) -> Any:
    return spread(builder, context.cast(builder, value, source, target.dtype), target.lanes)


@lower_cast(Vector, Vector)
def _from_vector(context: Any, builder: Any, source: Vector, target: Vector, value: Any) -> Any:
    convert = builder.fpext if target.dtype.bitwidth > source.dtype.bitwidth else builder.fptrunc
    return convert(value, context.get_value_type(target))


def _define_arithmetic(function: Any, instruction: str) -> None:
    @templates.infer_global(function)
    class Arithmetic(templates.AbstractTemplate):
        def generic(self, arguments: Any, keywords: Any) -> Any:
            kind = _common(*arguments)
            return kind and kind(kind, kind)

    @lower_builtin(function, Vector, Vector)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments)


for _name in ("add", "sub", "mul"):
    _define_arithmetic(getattr(operator, _name), f"f{_name}")
    _define_arithmetic(getattr(operator, f"i{_name}"), f"f{_name}")


def _address(context: Any, builder: Any, kind: Any, arguments: Any, vector: Vector) -> Any:
    matrix = context.make_array(kind)(context, builder, arguments[0])
    element = cgutils.get_item_pointer(context, builder, kind, matrix, arguments[1:3])
    return builder.bitcast(element, context.get_value_type(vector).as_pointer())


@functools.cache
def vector_names(lanes: int) -> dict[str, Any]:
    """What replaces the scalar names of `kernels.lanes`."""

    def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
        vector = Vector(matrix.dtype, lanes)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(_address(context, builder, matrix, arguments, vector), align=4)

        return vector(matrix, types.intp, types.intp), generate

    def store(_: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
        vector = Vector(matrix.dtype, lanes)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            builder.store(arguments[3], _address(context, builder, matrix, arguments, vector), align=4)

        return types.void(matrix, types.intp, types.intp, vector), generate

    for function in (load, store):
        function.__qualname__ += str(lanes)  # the cache tells variants apart by these names
    return {
        "LANES": lanes,
        "load": intrinsic(load),
        "store": intrinsic(store),
        "any_lane": any_lane,
        "lane_sum": lane_sum,
    }


@intrinsic
def any_lane(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        is_set = builder.fcmp_unordered("!=", vector, ir.Constant(vector.type, None))
        bits = builder.bitcast(is_set, ir.IntType(getattr(value, "lanes", 1)))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(value), generate


@intrinsic
def lane_sum(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        while (half := vector.type.count // 2) > 0:
            picks = (ir.Constant(ir.VectorType(INDEX, half), list(range(i, i + half))) for i in (0, half))
            vector = builder.fadd(*(builder.shuffle_vector(vector, vector, pick) for pick in picks))
        return builder.extract_element(vector, INDEX(0))

    return (value.dtype(value), generate) if isinstance(value, Vector) else None


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INDEX, INDEX, INDEX])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # A read of data, into the second-level cache, which keeps more fetches going than the first.
        builder.call(hint, [address, INDEX(0), INDEX(2), INDEX(1)])

    return types.void(array, types.intp), generate


@intrinsic
def _swap_float_control(_: Any, kept: Any, added: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        slot = cgutils.alloca_once(builder, INDEX)
        kind = ir.FunctionType(ir.VoidType(), [slot.type])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.sse.stmxcsr"), [slot])
        old = builder.load(slot)
        builder.store(builder.or_(builder.and_(old, arguments[0]), arguments[1]), slot)
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.sse.ldmxcsr"), [slot])
        return old

    return types.int32(types.int32, types.int32), generate


@kernel
def swap_float_control(kept: int, added: int) -> int:
    """On x86: keeps these bits of the thread's control register, sets those, and returns what it held."""
    return _swap_float_control(kept, added)


def _insist_on_vectors(builder: Any, branch: Any, lanes: int) -> None:
    """Tells LLVM to turn the loop that `branch` closes into one vector step, and not to unroll it first."""
    module = builder.module
    hints = [
        module.add_metadata(["llvm.loop.vectorize.width", INDEX(lanes)]),
        module.add_metadata(["llvm.loop.vectorize.enable", ir.IntType(1)(1)]),
        module.add_metadata(["llvm.loop.interleave.count", INDEX(1)]),
        module.add_metadata(["llvm.loop.unroll.disable"]),
    ]
    loop = ir.MDValue(module, hints, name=str(len(module.metadata)))
    loop.operands = (loop, *hints)  # a loop's description starts with itself
    branch.set_metadata("llvm.loop", loop)


def across_lanes(function: Any) -> Any:
    """The compiled scalar `function` as one that takes vectors too.

    It runs in a loop over the lanes, between stack slots. LLVM vectorises that loop, since nothing
    in it can alias, and then keeps the slots in registers.
    """

    @intrinsic
    def apply(typing: Any, *arguments: Any) -> Any:
        kinds = tuple(types.unliteral(kind) for kind in arguments)
        lanes = max(getattr(kind, "lanes", 0) for kind in kinds)
        scalars = tuple(kind.dtype if isinstance(kind, Vector) else kind for kind in kinds)
        callee = types.Dispatcher(function)
        scalar_call: Any = callee.get_call_type(typing, scalars, {})
        returned = scalar_call.return_type
        is_tuple = isinstance(returned, types.BaseTuple)
        outputs = [Vector(kind, lanes) for kind in (returned if is_tuple else [returned])]
        result = returned if not lanes else types.Tuple(outputs) if is_tuple else outputs[0]

        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            call = context.get_function(callee, scalar_call)
            values = cgutils.unpack_tuple(builder, packed[0])
            if not lanes:
                return call(builder, values)

            def in_lane(slot: Any, kind: Vector, lane: Any) -> Any:
                first = builder.bitcast(slot, context.get_value_type(kind.dtype).as_pointer())
                return builder.gep(first, [lane], inbounds=True)

            slots = [cgutils.alloca_once_value(builder, value) for value in values]
            results = [cgutils.alloca_once(builder, context.get_value_type(kind)) for kind in outputs]
            with cgutils.for_range(builder, cgutils.intp_t(lanes)) as loop:
                inputs = [
                    builder.load(in_lane(slot, kind, loop.index)) if isinstance(kind, Vector) else value
                    for slot, kind, value in zip(slots, kinds, values, strict=True)
                ]
                answer = call(builder, inputs)
                parts = cgutils.unpack_tuple(builder, answer) if is_tuple else [answer]
                for slot, kind, part in zip(results, outputs, parts, strict=True):
                    builder.store(part, in_lane(slot, kind, loop.index))
                last = builder.block
            _insist_on_vectors(builder, last.terminator, lanes)
            vectors = [builder.load(slot) for slot in results]
            return context.make_tuple(builder, result, vectors) if is_tuple else vectors[0]

        return result(types.StarArgTuple.from_types(kinds)), generate

    apply.py_func = function.py_func  # for the cache's fingerprint
    return apply
