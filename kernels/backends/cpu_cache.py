"""How Numba keeps paclab's compiled kernels. Other users of Numba keep their own folder."""

from typing import Any

from numba.core import caching

from kernels.backends.cpu import cache_folder


class _Locator(caching.InTreeCacheLocator):
    """One folder wherever the sources lie: Ray unpacks them in a new place for each cluster."""

    def get_cache_path(self) -> str:
        return str(cache_folder() / "numba")


class _Storage(caching.CompileResultCacheImpl):
    _locator_classes: Any = (_Locator,)


class KernelCache(caching.FunctionCache):
    _impl_class = _Storage

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import its whole compiler and start its allocator. A kernel needs neither."""
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)
