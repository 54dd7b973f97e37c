"""Matrix products between a block of examples and the models' columns, for `@driver` loops."""

from typing import Any

from kernels.portable import Array, driver, primitive

SET, ADD, FADE_AND_ADD = range(3)
xp: Any = None  # a GPU's array library, which its backend binds


@driver
def cublas_product(out: Array, left: Array, right: Array, columns: int, fade: Array, mode: int) -> None:
    if mode == FADE_AND_ADD:
        out -= fade[0] * out
    xp.cublas.gemm("N", "N", left, right, out, 1.0, 0.0 if mode == SET else 1.0)


@driver
def cublas_gram(out: Array, block: Array, rows: int) -> None:
    xp.cublas.gemm("N", "N", block, block.T, out, 1.0, 0.0)


@primitive(cpu="kernels.backends.cpu_products:product", cuda="kernels.products:cublas_product")
def product(out: Array, left: Array, right: Array, columns: int, fade: Array, mode: int) -> None:
    """Sets `out` to left·right, or adds that, or adds it to (1 − fade)·out with a fade for each column.

    Unused columns, past `columns`, may be ignored.
    """


@primitive(cpu="kernels.backends.cpu_products:gram", cuda="kernels.products:cublas_gram")
def gram(out: Array, block: Array, rows: int) -> None:
    """out[i, j] = block[i]·block[j], at least for j < i < rows. Rows are a whole number of vectors."""
