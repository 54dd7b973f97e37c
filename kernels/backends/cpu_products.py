"""Matrix products in register tiles.

With a few rows on one side, BLAS spends as long on packing its operands as on multiplying them.
These read the operands where they lie.
"""

import platform
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, config

from kernels.backends.cpu_lanes import intrinsic, spread
from kernels.lanes import LANES, lane_sum, load
from kernels.portable import Array, kernel, real
from kernels.products import ADD, FADE_AND_ADD

_FEATURES = vars(config)["CPU_FEATURES"] or binding.get_host_cpu_features().flatten()
# A tile's sums must stay in registers, of which AVX-512 has four times AVX2's or NEON's bytes.
HAS_WIDE_REGISTERS = platform.machine() in ("x86_64", "AMD64") and "+avx512f" in _FEATURES
TALL = 8 if HAS_WIDE_REGISTERS else 6


@intrinsic(prefer_literal=True)
def _tile(
    _: Any,
    out: Any,
    left: Any,
    right: Any,
    fade: Any,
    mode: Any,
    top: Any,
    k: Any,
    height: Any,
    span: Any,
    lanes: Any,
) -> Any:
    """`height` rows from `top`, and `span` vectors from `k`. One row past the end repeats the last."""
    if not all(isinstance(size, types.IntegerLiteral) for size in (height, span, lanes)):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kinds = signature.args[:4]
        arrays = [
            context.make_array(kind)(context, builder, a) for kind, a in zip(kinds, arguments, strict=False)
        ]
        vector = ir.VectorType(context.get_value_type(out.dtype), span.literal_value * lanes.literal_value)
        chosen_mode, first_row, column = arguments[4:7]
        index = cgutils.intp_t

        def element(which: int, row: Any, position: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, kinds[which], arrays[which], [row, position])

        def columns(which: int, row: Any) -> Any:
            return builder.bitcast(element(which, row, column), vector.as_pointer())

        row_count, depth = cgutils.unpack_tuple(builder, arrays[1].shape)
        last = builder.sub(row_count, index(1))
        rows = [builder.add(first_row, index(i)) for i in range(height.literal_value)]
        rows[-1] = builder.select(builder.icmp_signed("<", rows[-1], last), rows[-1], last)
        slots = [cgutils.alloca_once_value(builder, ir.Constant(vector, None)) for _ in rows]
        with cgutils.for_range(builder, depth) as loop:
            factors = builder.load(columns(2, loop.index), align=4)
            for row, slot in zip(rows, slots, strict=True):
                scalar = spread(builder, builder.load(element(1, row, loop.index)), vector.count)
                builder.store(builder.fadd(builder.load(slot), builder.fmul(scalar, factors)), slot)
        with builder.if_then(builder.icmp_signed("==", chosen_mode, index(ADD))):
            for row, slot in zip(rows, slots, strict=True):
                builder.store(builder.fadd(builder.load(slot), builder.load(columns(0, row), align=4)), slot)
        with builder.if_then(builder.icmp_signed("==", chosen_mode, index(FADE_AND_ADD))):
            fades = builder.load(columns(3, index(0)), align=4)
            for row, slot in zip(rows, slots, strict=True):
                old = builder.load(columns(0, row), align=4)
                # The change is summed first, so that a fade below the weight's precision still counts.
                change = builder.fsub(
                    builder.load(slot), builder.fmul(fades, old, flags=["contract"]), flags=["contract"]
                )
                builder.store(builder.fadd(old, change, flags=["contract"]), slot)
        for row, slot in zip(rows, slots, strict=True):
            builder.store(builder.load(slot), columns(0, row), align=4)

    return types.void(
        out, left, right, fade, types.intp, types.intp, types.intp, height, span, lanes
    ), generate


@kernel
def product(out: Array, left: Array, right: Array, columns: int, fade: Array, mode: int) -> None:
    """Columns go four vectors at a time, then two, then one. A tile holds about as many sums in each case."""
    rows, k = len(left), 0
    square, tall = (rows + 1) // 4 * 4, (rows + 1) // TALL * TALL
    if HAS_WIDE_REGISTERS:
        while k + 4 * LANES <= columns:
            for top in range(0, square, 4):
                _tile(out, left, right, fade, mode, top, k, 4, 4, LANES)
            if square < rows:
                _tile(out, left, right, fade, mode, square, k, 2, 4, LANES)
            k += 4 * LANES
    paired = k
    if HAS_WIDE_REGISTERS and k + 2 * LANES <= columns:
        paired += 2 * LANES
        for top in range(0, tall, TALL):
            _tile(out, left, right, fade, mode, top, k, TALL, 2, LANES)
    for column in range(k, columns, LANES):
        if column >= paired:
            for top in range(0, tall, TALL):
                _tile(out, left, right, fade, mode, top, column, TALL, 1, LANES)
        for top in range(tall, rows, 2):
            _tile(out, left, right, fade, mode, top, column, 2, 1, LANES)


@kernel
def gram(out: Array, block: Array, rows: int) -> None:
    """Two rows by four at a time. Past an edge, the last row stands in."""
    for top in range(1, rows, 2):
        i0, i1 = top, min(top + 1, rows - 1)
        for j0 in range(0, i1, 4):
            j1, j2, j3 = min(j0 + 1, i1), min(j0 + 2, i1), min(j0 + 3, i1)
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = real(0) * load(block, 0, 0)
            for p in range(0, block.shape[1], LANES):
                a, b = load(block, i0, p), load(block, i1, p)
                x0, x1, x2, x3 = (
                    load(block, j0, p),
                    load(block, j1, p),
                    load(block, j2, p),
                    load(block, j3, p),
                )
                a0, a1, a2, a3 = a0 + a * x0, a1 + a * x1, a2 + a * x2, a3 + a * x3
                b0, b1, b2, b3 = b0 + b * x0, b1 + b * x1, b2 + b * x2, b3 + b * x3
            out[i0, j0], out[i0, j1], out[i0, j2], out[i0, j3] = (
                lane_sum(a0),
                lane_sum(a1),
                lane_sum(a2),
                lane_sum(a3),
            )
            out[i1, j0], out[i1, j1], out[i1, j2], out[i1, j3] = (
                lane_sum(b0),
                lane_sum(b1),
                lane_sum(b2),
                lane_sum(b3),
            )
