"""A stand-in for the `cupy` module: cards with counted memory, and only the functions that CuPy has."""

import collections
import functools
import threading
import weakref
from types import SimpleNamespace

import cupy
import cupy.cublas
import numpy as np

from kernels.backends import cuda
from tests.gpu.emulator import kernels
from tests.gpu.emulator.arrays import DeviceArray, check_call

RACE_CHECKS = 3  # launches of each kernel that are run in both orders
UFUNC_METHODS = {
    "reduce": {"add", "multiply", "maximum", "minimum"},
    "accumulate": {"add", "multiply"},
    "reduceat": {"add"},
    "at": {"add", "subtract", "maximum", "minimum"},
}


class Card:
    """One card: CuPy's `Device` and its memory pool, with counts of what the host asked of it."""

    def __init__(self, library, capacity):
        self.library = library
        self.capacity = capacity
        self.bytes_used = self.peak_bytes = self.bytes_uploaded = self.copies_to_host = 0
        self.launches = collections.Counter()
        self._blocks = set()

    def __enter__(self):
        self.library.entered().append(self)

    def __exit__(self, *_):
        self.library.entered().pop()

    @property
    def mem_info(self):
        return self.capacity - self.bytes_used, self.capacity

    def synchronize(self):
        pass

    def free_all_blocks(self):
        pass

    def total_bytes(self):
        return self.bytes_used

    def get_limit(self):
        return 0

    def wrap(self, memory):
        block = memory
        while isinstance(block.base, np.ndarray):
            block = block.base
        if id(block) not in self._blocks:
            if self.bytes_used + block.nbytes > self.capacity:
                raise cupy.cuda.memory.OutOfMemoryError(block.nbytes, self.bytes_used)
            self._blocks.add(id(block))
            self.bytes_used += block.nbytes
            self.peak_bytes = max(self.peak_bytes, self.bytes_used)
            weakref.finalize(block, self._release, id(block), block.nbytes)
        return DeviceArray(memory, self)

    def _release(self, identity, size):
        self._blocks.remove(identity)
        self.bytes_used -= size


class Function:
    """One of NumPy's functions or modules, under the rules of its namesake in CuPy."""

    def __init__(self, library, real, model):
        self._library, self._real, self._model = library, real, model

    def __call__(self, *arguments, **keywords):
        check_call(self._real, arguments, keywords)
        if isinstance(self._real, cupy.ufunc) and any(isinstance(a, list | tuple) for a in arguments):
            raise TypeError("CuPy's ufuncs do not take lists.")
        return self._library.apply(self._model, arguments, keywords)

    def __getattr__(self, name):
        if name in UFUNC_METHODS and self._model.__name__ not in UFUNC_METHODS[name]:
            raise NotImplementedError(f"CuPy has no {self._model.__name__}.{name}")
        return Function(self._library, getattr(self._real, name), getattr(self._model, name))


class Library:
    """Takes the place of `cupy`. `sources` collects each kernel that is compiled."""

    ndarray = DeviceArray

    def __init__(self, cards=1, capacity=1 << 34):
        self.cards = [Card(self, capacity) for _ in range(cards)]
        self.sources = []
        self._thread = threading.local()
        runtime = SimpleNamespace(
            CUDARuntimeError=cupy.cuda.runtime.CUDARuntimeError,
            driverGetVersion=lambda: 13000,
            getDeviceCount=lambda: len(self.cards),
            getDeviceProperties=lambda _: dict(name=b"emulated", major=9, minor=0, totalGlobalMem=capacity),  # noqa: C408
        )
        self.cuda = SimpleNamespace(
            Device=self.cards.__getitem__, runtime=runtime, memory=cupy.cuda.memory, nvrtc=cupy.cuda.nvrtc
        )
        self.cublas = SimpleNamespace(gemm=self._gemm)
        self._core = SimpleNamespace(core=SimpleNamespace(compile_with_cache=self._compile))

    def entered(self):
        return vars(self._thread).setdefault("cards", [self.cards[0]])

    @property
    def card(self):
        """The calling thread's current card."""
        return self.entered()[-1]

    def get_default_memory_pool(self):
        return self.card

    def __getattr__(self, name):
        if name == "random":
            raise AttributeError("Random numbers come from paclab's own counters.")
        real, model = getattr(cupy, name), getattr(np, name)
        return (
            real if real is model or not (callable(real) or name == "linalg") else Function(self, real, model)
        )

    def unwrap(self, value):
        if isinstance(value, np.ndarray):
            raise TypeError("A NumPy array was mixed with device arrays: use xp.asarray.")
        if isinstance(value, int) and value >= 2**63:
            raise OverflowError("Give CuPy a NumPy scalar for an integer this large.")
        if isinstance(value, list | tuple):
            return type(value)(map(self.unwrap, value))
        if isinstance(value, DeviceArray):
            assert value.card is self.card, "The array is on another card than the current one."
            return value.memory
        return value

    def apply(self, function, arguments, keywords):
        """Calls NumPy. Like CuPy it warns of nothing, and returns device arrays even for single numbers."""
        with np.errstate(all="ignore"):
            result = function(*self.unwrap(arguments), **{k: self.unwrap(v) for k, v in keywords.items()})
        name = function.__name__
        if name in ("nonzero", "flatnonzero", "unique", "bincount"):  # their size depends on the values
            self.card.copies_to_host += 1
        if name in ("empty", "empty_like"):
            result[...] = np.nan if result.dtype.kind == "f" else np.int64(-0x5A5A5A5B).astype(result.dtype)
        if name == "power" and result.dtype.kind == "f":  # CUDA's is not exact, even for whole powers
            result = np.nextafter(result, 0)
        return self._wrap(result)

    def _wrap(self, result):
        if isinstance(result, np.ndarray | np.generic):
            return self.card.wrap(np.asarray(result))
        return tuple(map(self._wrap, result)) if isinstance(result, list | tuple) else result

    def asarray(self, values, dtype=None, order=None):
        if isinstance(values, DeviceArray):
            return self.apply(np.asarray, (values, dtype, order), {})
        memory = np.array(values, dtype, order=order or "K")
        if memory.dtype.kind not in "biuf":
            raise TypeError(f"CuPy has no arrays of {memory.dtype}.")
        self.card.bytes_uploaded += memory.nbytes
        return self.card.wrap(memory)

    def array(self, values, dtype=None, order=None):
        return self.asarray(values, dtype, order).copy(order or "K")

    def asnumpy(self, values):
        return values.get() if isinstance(values, DeviceArray) else np.asarray(values)

    def _gemm(self, transa, transb, a, b, out, alpha, beta):
        a, b, out = self.unwrap((a, b, out))
        assert a.ndim == b.ndim == 2 and a.dtype == b.dtype == out.dtype and a.dtype.char in "fd"
        assert a.size and b.size, "cuBLAS rejects a leading dimension of 0."
        self.card.launches["gemm"] += 1
        with np.errstate(all="ignore"):
            product = (a if transa == "N" else a.T) @ (b if transb == "N" else b.T) * a.dtype.type(alpha)
            assert out.shape == product.shape
            out[...] = product + a.dtype.type(beta) * out if beta else product

    def _compile(self, source, options, prepend_cupy_headers):
        assert (options, prepend_cupy_headers) == (cuda.OPTIONS, False)
        self.sources.append(source)
        card = self.card
        return SimpleNamespace(get_function=lambda name: functools.partial(self.launch, card, source, name))

    def launch(self, card, source, name, grid, block, arguments):
        assert self.card is card, "The kernel was loaded on another card than the current one."
        card.launches[name] += 1
        call = (source, name, *grid, *block, self.unwrap(arguments))
        if card.launches[name] <= RACE_CHECKS:
            kernels.run_both_ways(*call)
        else:
            kernels.run(*call, backwards=card.launches[name] % 2)
