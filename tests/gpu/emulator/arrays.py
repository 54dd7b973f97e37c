"""A stand-in for CuPy's array. It keeps a NumPy array, and refuses what CuPy refuses."""

import inspect
import operator
import re

import cupy
import numpy as np

UFUNC_KEYWORDS = {"out", "dtype", "casting"}


def check_call(real, arguments, keywords):
    """Raises a TypeError if CuPy's own function would not take these arguments."""
    if inspect.isfunction(real):
        inspect.signature(real).bind(*arguments, **keywords)
        return
    is_ufunc = isinstance(real, cupy.ufunc) or real is cupy.matmul
    # A compiled function gives its signature in the first line of its documentation.
    known = UFUNC_KEYWORDS if is_ufunc else re.findall(r"\w+", real.__doc__.partition("\n")[0])
    if unknown := set(keywords).difference(known):
        raise TypeError(f"CuPy's function does not take {sorted(unknown)}")


class DeviceArray:
    __array_priority__ = 100
    __hash__ = None

    def __init__(self, memory, card):
        self.memory = memory
        self.card = card

    @property
    def _c_contiguous(self):
        return self.memory.flags.c_contiguous

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed: use backend.to_host.")

    def __array_ufunc__(self, ufunc, method, *arguments, **keywords):
        function = getattr(self.card.library, ufunc.__name__)
        return (function if method == "__call__" else getattr(function, method))(*arguments, **keywords)

    def __array_function__(self, function, _, arguments, keywords):
        module = self.card.library.linalg if function.__module__ == "numpy.linalg" else self.card.library
        return getattr(module, function.__name__)(*arguments, **keywords)

    def __getattr__(self, name):
        if name.startswith("__") or name in ("data", "base", "flat"):
            raise AttributeError(name)
        real, value = getattr(cupy.ndarray, name), getattr(self.memory, name)
        if not callable(value):
            return self.card.wrap(value) if isinstance(value, np.ndarray) else value

        def method(*arguments, **keywords):
            check_call(real, (self, *arguments), keywords)
            return self.card.library.apply(getattr(np.ndarray, name), (self, *arguments), keywords)

        return method

    def get(self):
        self.card.copies_to_host += 1
        return self.memory.copy()

    def set(self, values):
        assert (values.shape, values.dtype) == (self.shape, self.dtype) and self._c_contiguous
        self.card.bytes_uploaded += values.nbytes
        self.memory[...] = values

    def item(self):
        return self.get().item()

    def tolist(self):
        return self.get().tolist()

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def __len__(self):
        return len(self.memory)

    def __repr__(self):
        return f"DeviceArray({self.memory!r})"

    def _index(self, index):
        """CuPy uploads an index that is a list or a NumPy array, and waits to count a mask."""
        parts = []
        for part in index if isinstance(index, tuple) else (index,):
            if isinstance(part, DeviceArray):
                self.card.copies_to_host += part.dtype == bool
                part = self.card.library.unwrap(part)
            parts.append(part)
        return tuple(parts) if any(part is ... for part in parts) else (*parts, ...)

    def __getitem__(self, index):
        part = self.memory[self._index(index)]
        return self.card.wrap(part if np.may_share_memory(part, self.memory) else part.copy())

    def __setitem__(self, index, values):
        if isinstance(values, list | tuple):
            raise TypeError("CuPy cannot assign a list: use xp.asarray.")
        self.memory[self._index(index)] = self.card.library.unwrap(values)


def _add_operator(name, function):
    def method(*operands):
        if any(isinstance(operand, list | tuple) for operand in operands):
            raise TypeError("CuPy's operators do not take lists.")
        return operands[0].card.library.apply(function, operands, {})

    setattr(DeviceArray, f"__{name}__", method)


for _name in "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split():  # noqa: SIM905
    _forward = getattr(operator, f"__{_name}__")
    _add_operator(_name, _forward)
    _add_operator(f"r{_name}", lambda right, left, forward=_forward: forward(left, right))
    _add_operator(f"i{_name}", getattr(operator, f"__i{_name}__"))
for _name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "abs", "invert"):
    _add_operator(_name, getattr(operator, _name))
