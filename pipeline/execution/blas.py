"""Holds BLAS to one thread, since it rounds differently on several."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

from pipeline.execution.environment import overlaid

# For a process of paclab's own, before it loads NumPy. Idle threads also cost a tenth of a second to start.
# OMP_NUM_THREADS is left alone, since Arrow would then read files on one thread too.
ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class _Limit:
    """It holds for the whole process, so its users are counted. It covers the libraries loaded so far."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limit: Any = None

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if self._users == 0:
                with overlaid():  # importing it sets a variable
                    from threadpoolctl import threadpool_limits
                self._limit = threadpool_limits(1, "blas")
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._limit.restore_original_limits()


one_blas_thread = _Limit().held
