"""Matrix products between a block of examples and the models' columns, for `@driver` loops.

Both may ignore a matrix's unused columns, past `columns`.
"""

from typing import Any

from kernels.portable import Array, driver, primitive

xp: Any = None  # a GPU's array library, which its backend binds


@driver
def library_product(out: Array, left: Array, right: Array, columns: int, fade: Array, adds: bool) -> None:
    if adds:
        out += left @ right - fade[0] * out
    else:
        xp.matmul(left, right, out=out)


@driver
def library_gram(out: Array, rows: Array) -> None:
    out[: len(rows), : len(rows)] = rows @ rows.T


@primitive(cpu="kernels.backends.cpu_products:product", cuda="kernels.products:library_product")
def product(out: Array, left: Array, right: Array, columns: int, fade: Array, adds: bool) -> None:
    """out = left·right, or, if it `adds`, out += left·right − fade·out with a fade for each column."""


@primitive(cpu="kernels.backends.cpu_products:gram", cuda="kernels.products:library_gram")
def gram(out: Array, rows: Array) -> None:
    """out[i, j] = rows[i]·rows[j], at least for j < i."""
