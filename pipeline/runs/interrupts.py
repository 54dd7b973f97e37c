"""Keeps the calling thread free to answer a signal.

Python runs signal handlers between bytecodes of the main thread, so never during a kernel call, and a
KeyboardInterrupt raised inside the compiler's callbacks is lost. All long work goes to another thread.
"""

import concurrent.futures
import contextlib
import queue
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")


@contextlib.contextmanager
def termination_as_interrupt() -> Iterator[None]:
    """Makes SIGTERM and SIGHUP act as Ctrl-C, unless the caller handles or ignores them."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    taken = [number for number in numbers if on_main_thread and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


class Background:
    """A daemon thread for a whole run: a local Ray's processes die with the thread that starts them."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._serve, name="paclab-run", daemon=True).start()

    def submit(self, function: Callable[..., T], *arguments: Any) -> concurrent.futures.Future[T]:
        future: concurrent.futures.Future[T] = concurrent.futures.Future()
        self._calls.put((future, function, arguments))
        return future

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        future = self.submit(function, *arguments)
        # A signal that lands on another thread does not wake an endless wait.
        while not concurrent.futures.wait([future], timeout=0.1).done:
            pass
        return future.result()

    def close(self) -> None:
        self._calls.put(None)

    def _serve(self) -> None:
        for future, function, arguments in iter(self._calls.get, None):
            try:
                future.set_result(function(*arguments))
            except BaseException as error:
                future.set_exception(error)
