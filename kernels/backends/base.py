"""What a device offers, and the rebinding of globals that all devices share."""

import abc
import dis
import functools
import pkgutil
import threading
import types
from collections.abc import Callable
from typing import Any

from kernels.portable import Array

Names = dict[str, Any]


@functools.cache
def global_names(code: types.CodeType) -> tuple[str, ...]:
    """The globals that a function reads."""
    return tuple(sorted({op.argval for op in dis.get_instructions(code) if op.opname == "LOAD_GLOBAL"}))


class Backend(abc.ABC):
    """One device. `xp` is its array library, NumPy or CuPy."""

    kind: str  # "cpu" or "cuda"
    xp: Any

    def __init__(self) -> None:
        self._variants: dict[tuple[Any, ...], tuple[Any, Names]] = {}
        self._compiled: dict[tuple[Any, ...], Any] = {}
        self._lock = threading.RLock()

    @abc.abstractmethod
    def describe(self) -> str:
        """The device's name, for the run's record."""

    @abc.abstractmethod
    def to_host(self, array: Array) -> Array:
        """`array` as a NumPy array."""

    @abc.abstractmethod
    def compile(self, function: types.FunctionType, role: str, variant: Names) -> Any:
        """`function`, whose globals are already bound, in this device's callable form."""

    def implementation(self, primitive: Any) -> Any:
        """What stands for a primitive on this device."""
        path = primitive.implementations.get(self.kind)
        return pkgutil.resolve_name(path) if path else primitive

    def bind(self, function: Callable[..., Any], **names: Any) -> Any:
        """`function` for this device, with `names` replacing those globals in all that it calls."""
        with self._lock:
            return self._bind(function, {"ON_GPU": self.kind == "cuda", **names})[0]

    def _bind(self, value: Any, names: Names) -> tuple[Any, Names]:
        """The bound value, and those of `names` on which it depends."""
        if isinstance(value, types.FunctionType) and hasattr(value, "implementations"):
            value = self.implementation(value)
        if not (isinstance(value, types.FunctionType) and hasattr(value, "role")):
            return value, {}
        request = (value, *names.items())
        if request not in self._variants:
            self._variants[request] = self._copy_with_globals(value, names)
        return self._variants[request]

    def _copy_with_globals(self, function: Any, names: Names) -> tuple[Any, Names]:
        scope = dict(function.__globals__)
        variant: Names = {}
        for name in global_names(function.__code__):
            if name in scope:
                if name in names:
                    variant[name] = names[name]
                scope[name], inner = self._bind(names.get(name, scope[name]), names)
                variant |= inner
        variant = dict(sorted(variant.items()))
        key = (function, *variant.items())  # variants that differ only in unused names share code
        if key not in self._compiled:
            copy = types.FunctionType(function.__code__, scope, function.__name__)
            vars(copy)["is_lanewise"] = hasattr(function, "is_lanewise")
            self._compiled[key] = self.compile(copy, function.role, variant)
        return self._compiled[key], variant
