"""The CPU: Numba compiles each variant once and keeps it in a cache named by the sources."""

import functools
import hashlib
import os
import platform
import sys
import tempfile
import types
from pathlib import Path
from typing import Any

import numpy as np

from kernels.backends.base import Backend, Names, global_names
from kernels.portable import Array

# Reordered sums let dot products vectorise. NaN and infinity keep their meaning: they mark divergence.
FAST_MATH = {"contract", "reassoc", "nsz"}
# Kernels allocate nothing, so they need no reference counts, which would be atomic and shared by threads.
OPTIONS: Any = {
    "nogil": True,
    "fastmath": FAST_MATH,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
    # Or a driver calls whichever copy of a kernel was loaded first, and copies can round differently.
    "forceinline": True,
}


def _user_cache() -> str:
    import platformdirs

    return platformdirs.user_cache_dir("paclab")


@functools.cache
def cache_folder() -> Path:
    """`PACLAB_CACHE_DIR`, the user's cache folder or, where that is read-only, a temporary one."""
    folder = Path(os.environ.get("PACLAB_CACHE_DIR") or _user_cache())
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return Path(tempfile.mkdtemp(prefix="paclab-"))
    return folder


@functools.cache
def _module_digest(module: str) -> bytes:
    return hashlib.sha256(Path(sys.modules[module].__file__ or "").read_bytes()).digest()


def _fingerprint(function: types.FunctionType) -> str:
    """Changes with the function's source and with every helper and constant that it reaches.

    Numba's own check looks at the function's file alone, so it would serve stale code.
    """
    digest = hashlib.sha256(_module_digest(function.__module__) + function.__name__.encode())
    constants = [value for value in function.__code__.co_consts if isinstance(value, int | float)]
    # The file may have been edited since it was imported, so the code that will run counts too.
    digest.update(_module_digest(__name__) + function.__code__.co_code + repr(constants).encode())
    for name in global_names(function.__code__):
        value = function.__globals__.get(name)
        source = getattr(value, "py_func", None) or getattr(value, "_defn", value)  # jitted or intrinsic
        if isinstance(source, types.FunctionType):
            digest.update(_module_digest(source.__module__) + source.__qualname__.encode())
        elif isinstance(value, np.ndarray):
            digest.update(value.tobytes())
        elif isinstance(value, int | float | str | tuple | type | np.generic):
            digest.update(f"{name}={value!r}".encode())
    return digest.hexdigest()[:20]


class Cpu(Backend):
    """Kernels are serial and release the GIL: the caller runs one shard on each core."""

    kind = "cpu"
    xp = np

    def describe(self) -> str:
        from llvmlite import binding

        return f"cpu ({platform.machine()}, {binding.get_host_cpu_name()})"

    def to_host(self, array: Array) -> Array:
        return array

    def compile(self, function: types.FunctionType, role: str, variant: Names) -> Any:
        import numba

        function.__qualname__ = f"{function.__name__}_{_fingerprint(function)}"
        is_inline = role == "inline"  # Python never calls it, and a wrapper is slow to compile
        compiled: Any = numba.njit(function, **OPTIONS | {"no_cpython_wrapper": is_inline})
        if getattr(function, "is_lanewise", False):
            from kernels.backends.cpu_lanes import across_lanes

            return across_lanes(compiled)
        if not is_inline:
            from kernels.backends.cpu_cache import KernelCache

            compiled._cache = KernelCache(function)
        return compiled


CPU = Cpu()
