"""The MLflow process: reads what the driver wants from standard input, and makes the store match."""

import contextlib
import gc
import json
import os
import queue
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kernels.errors import InputError
from pipeline.passwords import redacted
from pipeline.review.text import shortened

ORPHAN_SECONDS = 40  # how long this process may outlive its driver


class Stopped(Exception):
    """The run was interrupted, so the upload must end too."""


class Driver:
    """The two pipes to the process that started this one."""

    def __init__(self) -> None:
        self.wanted: dict[str, Any] = {}
        self.is_gone = False
        self._news: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._replies = os.dup(1)
        os.dup2(2, 1)  # whatever a library prints must not pass for a reply
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        for line in sys.stdin:
            self.wanted = json.loads(line)
            self._news.put(None)
        self.is_gone = True
        self._news.put(None)
        threading.Timer(ORPHAN_SECONDS, os._exit, [1]).start()

    def wait_for(self, *keys: str) -> None:
        while not self.is_gone and not any(key in self.wanted for key in keys):
            self._news.get()

    @property
    def has_stopped(self) -> bool:
        return self.is_gone or self.wanted.get("status") == "KILLED"

    def tell(self, **event: Any) -> None:
        with contextlib.suppress(OSError):
            os.write(self._replies, json.dumps(event).encode() + b"\n")


def _explained(error: Exception) -> str:
    """The first cause of an error, which is the one that MLflow's wrappers bury."""
    if isinstance(error, InputError):
        return str(error)
    cause: BaseException = error
    while (earlier := cause.__cause__ or cause.__context__) is not None:
        cause = earlier
    return shortened(redacted(f"{type(cause).__name__}: {' '.join(str(cause).split())}"), 400)


def _attempt(work: Callable[[], None]) -> str | None:
    """Do some work, and say why if it fails."""
    try:
        work()
    except Stopped:
        pass
    except Exception as error:
        return _explained(error)
    return None


def _track(driver: Driver) -> dict[str, Any]:
    from filelock import FileLock

    from pipeline.runs.folder import RunFolder
    from pipeline.tracking.upload import Upload

    def announce(missing: list[str], extra_seconds: float) -> None:
        driver.tell(missing=missing, extra_seconds=extra_seconds)
        if driver.has_stopped:
            raise Stopped

    # The process of a killed driver must be done with the run before that of `resume` begins.
    folder = Path(driver.wanted["folder"])
    with FileLock(folder / ".tracking.lock"):
        if driver.is_gone:
            return {}
        wanted = driver.wanted
        upload = Upload(RunFolder(folder), wanted["uri"], wanted["experiment"], wanted["children"], announce)
        if error := _attempt(upload.open):
            driver.tell(trouble=error)
        # A stage is tried only if it was asked for after the last failure, so that timeouts never add up.
        if not (error and ("tables" in driver.wanted or "status" in driver.wanted)):
            driver.wait_for("tables", "status")
            if not driver.has_stopped:
                error = _attempt(upload.send_results)
        if not (error and "status" in driver.wanted):
            driver.wait_for("status")
            if not driver.has_stopped:
                error = _attempt(lambda: upload.finish(driver.wanted["status"]))
        if driver.has_stopped and upload.is_open:
            error = _attempt(upload.mark_killed)
        elif error and upload.is_open and "timed out" not in error:  # or it would stay RUNNING
            _attempt(upload.mark_failed)
    return {**upload.ids, "error": error, "missing": upload.missing} if error else upload.ids


def _serve(driver: Driver) -> dict[str, Any]:
    gc.disable()  # imports make many objects and no garbage
    from pipeline.tracking import store

    driver.wait_for("uri")
    if driver.is_gone:
        return {}
    store.preload(driver.wanted["uri"])
    gc.freeze()
    gc.enable()
    driver.wait_for("folder", "check")
    if driver.is_gone:
        return {}
    if "check" in driver.wanted:
        return {"found": store.inspect(driver.wanted["uri"], driver.wanted["experiment"])}
    return _track(driver)


def main() -> None:
    driver = Driver()
    try:
        outcome = _serve(driver)
    except Exception as error:
        outcome = {"error": _explained(error)}
    driver.tell(outcome=outcome)
    os._exit(0)


if __name__ == "__main__":
    main()
