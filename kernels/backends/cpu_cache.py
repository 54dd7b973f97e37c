"""Where Numba keeps paclab's compiled kernels."""

from numba.core.caching import UserProvidedCacheLocator


class Locator(UserProvidedCacheLocator):
    """One folder wherever the sources lie: Ray unpacks them in a new place for each cluster."""

    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        return ""
