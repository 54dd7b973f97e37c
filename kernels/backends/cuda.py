"""A CUDA card: `cupyx.jit` turns each variant into CUDA C++, and CuPy compiles and caches it.

Importing this module does not import CuPy.
"""

import functools
import operator
import os
import threading
import types
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from kernels.backends.base import Backend, Names
from kernels.backends.cpu import cache_folder
from kernels.portable import Array

WARP = 32
BLOCK = 128
FEW_THREADS = 132 * BLOCK  # fewer go in blocks of one warp, to reach all the multiprocessors of an H100
RESIDENT_BLOCKS = 8  # on each multiprocessor. It limits registers, so that 4,096 teams run at once
MAX_BLOCKS = 1 << 20  # past this, threads take several items each
PRELUDE = Path(__file__).with_name("cuda_prelude.h")
OPTIONS = ("--std=c++17",)

_TRANSPILER = threading.Lock()  # warning filters are shared by all threads


def transpile(function: types.FunctionType, signature: tuple[Any, ...], has_teams: bool) -> str:
    """CUDA source for these argument types, with NumPy's rules for literals and casts, as on the CPU."""
    from cupyx import jit
    from cupyx.jit import _compile, _cuda_types

    kinds = [
        _cuda_types.CArray(*t, False) if isinstance(t, tuple) else _cuda_types.Scalar(t) for t in signature
    ]
    bounds = f"{BLOCK}, {RESIDENT_BLOCKS}" if has_teams else BLOCK
    attributes = ['extern "C"', "__global__", f"__launch_bounds__({bounds})"]
    jit._n_functions_upperlimit = 1000  # it counts every operator and helper, and allows 100
    with _TRANSPILER, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Decorator .* may not supported")
        code = _compile.transpile(function, attributes, "numpy", kinds, _cuda_types.void).code
    return PRELUDE.read_text() + code.removeprefix('#include "cupy/float16.cuh"')


class Kernel:
    """One variant, called as on the CPU. It is compiled once for each set of argument types.

    This does the work of calling a `jit.rawkernel`, without rebuilding the types at every launch.
    """

    def __init__(self, function: types.FunctionType, has_teams: bool, xp: Any) -> None:
        self.function = function
        self._has_teams = has_teams
        self._xp = xp
        self._loaded: dict[tuple[Any, ...], Any] = {}

    def __call__(self, *arguments: Any) -> None:
        threads = operator.index(arguments[0]) * (WARP if self._has_teams else 1)
        if threads <= 0:
            return
        block = WARP if threads < FEW_THREADS else BLOCK
        values, signature = [], []
        for value in arguments:
            if isinstance(value, self._xp.ndarray):
                kind: Any = (value.dtype, value.ndim, value._c_contiguous)
            else:
                value = self._scalar(value)
                kind = value.dtype
            values.append(value)
            signature.append(kind)
        self._load(tuple(signature))((min(-(-threads // block), MAX_BLOCKS),), (block,), tuple(values))

    def _scalar(self, value: Any) -> np.generic:
        if isinstance(value, np.generic):
            return value
        if isinstance(value, bool | int | float):
            return np.dtype(type(value)).type(value)
        raise TypeError(f"{self.function.__name__} takes device arrays and scalars, not {type(value)}.")

    def _load(self, signature: tuple[Any, ...]) -> Any:
        if signature not in self._loaded:
            source = transpile(self.function, signature, self._has_teams)
            module = self._xp._core.core.compile_with_cache(source, OPTIONS, prepend_cupy_headers=False)
            self._loaded[signature] = module.get_function(self.function.__name__)
        return self._loaded[signature]


class Cuda(Backend):
    """One card. Work runs on the calling thread's current card, so enter `with backend.active():` first."""

    kind = "cuda"

    def __init__(self, index: int, xp: Any) -> None:
        super().__init__()
        self.index = index
        self.xp = xp

    def active(self) -> Any:
        return self.xp.cuda.Device(self.index)

    def describe(self) -> str:
        card = self.xp.cuda.runtime.getDeviceProperties(self.index)
        size = card["totalGlobalMem"] / 2**30
        return f"cuda ({card['name'].decode()}, sm_{card['major']}{card['minor']}, {size:.0f} GiB)"

    def to_host(self, array: Array) -> Array:
        return self.xp.asnumpy(array)

    def free_bytes(self) -> int:
        """What an allocation could get now, after giving the pool's idle blocks back to the card."""
        pool = self.xp.get_default_memory_pool()
        pool.free_all_blocks()
        free = self.active().mem_info[0]
        return min(free, pool.get_limit() - pool.total_bytes()) if pool.get_limit() else free

    def bind(self, function: Any, **names: Any) -> Any:
        """A driver also finds this card's array library under the global name `xp`."""
        return super().bind(function, xp=self.xp, **names)

    def compile(self, function: types.FunctionType, role: str, variant: Names) -> Any:
        from cupyx.jit._interface import _JitRawKernel

        if role == "inline":
            return _JitRawKernel(function, "numpy", device=True)
        if role == "driver":
            return function
        return Kernel(function, role == "team_kernel", self.xp)


def library() -> Any:
    """CuPy. It creates its cache folder on import, so it is given one that can be written."""
    os.environ.setdefault("CUPY_CACHE_DIR", str(cache_folder() / "cupy"))
    import cupy.cublas  # CuPy does not import it by itself

    return cupy


@functools.cache
def card(index: int) -> Cuda:
    """This process's backend for a card. There is one, since data is kept on a card by backend."""
    return Cuda(index, library())
