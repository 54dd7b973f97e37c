"""The driver's side of tracking. It never imports MLflow, and no store can make it wait for long."""

import contextlib
import json
import queue
import shlex
import subprocess
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

from kernels.errors import InputError
from kernels.options import Options
from pipeline.execution.console import warn
from pipeline.passwords import without_password
from pipeline.review.text import printable
from pipeline.tracking.environment import mlflow_environment, python_module
from pipeline.tracking.options import MlflowTracking

if TYPE_CHECKING:
    from pipeline.runs.folder import RunFolder

STEP_SECONDS = 45.0  # the longest that one step of an upload may take, unless it asks for more
KILLED_SECONDS = 6.0

_spares: list["subprocess.Popen[str]"] = []


def _spawned() -> "subprocess.Popen[str]":
    """In its own session it outlives Ctrl-C and a killed driver, long enough to mark the run KILLED."""
    return subprocess.Popen(
        python_module("pipeline.tracking.worker"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=mlflow_environment(),
        text=True,
        start_new_session=True,
    )


@contextlib.contextmanager
def started_early() -> Iterator[None]:
    """Lets MLflow load before the settings are known. The block's first Tracker takes the process over."""
    _spares.append(_spawned())
    try:
        yield
    finally:
        _end_spares()


def _end_spares() -> None:
    while _spares:
        with _spares.pop() as unused:
            unused.kill()


class Tracker:
    """Starts the MLflow process at once, so that its imports overlap the run's own.

    Each message to that process is the whole of what is wanted so far. Each line back is the
    announcement of a step, early word of trouble with the store, or the outcome.
    """

    def __init__(self, options: Options) -> None:
        self.where = ""  # after `finish`, a line that says how to see the run
        self._folder: RunFolder | None = None
        self._process: subprocess.Popen[str] | None = None
        self._events: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        if not isinstance(options, MlflowTracking):
            _end_spares()
            return
        self._wanted = {"uri": options.uri, "experiment": options.experiment, "children": options.children}
        self._store = printable(without_password(str(options.uri)))
        self._process = _spares.pop() if _spares else _spawned()
        threading.Thread(target=self._listen, args=(self._process,), daemon=True).start()
        self._ask()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close(kill=self._folder is None)

    def start(self, folder: "RunFolder") -> None:
        """Open the parent run, in the background. The folder must hold its config and summary."""
        self._folder = folder
        self._ask(folder=str(folder.path.resolve()))

    def tables_ready(self) -> None:
        """Send the child runs and the model, in the background. The summary must be final."""
        self._ask(tables=True)

    def finish(self, status: str) -> list[str]:
        """Send what the store lacks and end the run as FINISHED, FAILED or KILLED; say what was not sent."""
        if self._process is None or self._folder is None:
            return []
        self._ask(status=status)
        outcome = self._outcome(KILLED_SECONDS if status == "KILLED" else None)
        self._close(kill=status != "KILLED")
        unsent = []
        if "error" in outcome:
            missing = ", ".join(outcome.get("missing") or ["the rest of the run"])
            unsent = [f"Not sent to MLflow at {self._store}: {missing}.", outcome["error"]]
        else:
            self.where = printable(f"MLflow:     paclab ui {shlex.quote(str(self._folder.path))}")
        state = {"uri": self._store, "status": status, **outcome}
        with contextlib.suppress(OSError), self._folder.writing("tracking.json") as path:  # a full disk
            path.write_text(json.dumps(state, indent=2))
        return unsent

    def _ask(self, **more: Any) -> None:
        if self._process is not None and self._process.stdin is not None:
            self._wanted.update(more)
            with contextlib.suppress(OSError):  # a dead process shows in the outcome
                print(json.dumps(self._wanted), file=self._process.stdin, flush=True)

    def _listen(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdout is not None
        with process.stdout:
            for line in process.stdout:
                if "trouble" in (event := json.loads(line)):
                    self._warn_early(event["trouble"])
                else:
                    self._events.put(event)
        self._events.put(None)
        process.wait()

    def _warn_early(self, trouble: str) -> None:
        """Only during training: after it, `finish` is about to say the same."""
        if "tables" not in self._wanted and "status" not in self._wanted:
            # The empty line leaves the progress bar's.
            warn(f"\nMLflow at {self._store} cannot be used, but the run goes on into its folder. {trouble}")

    def _outcome(self, limit: float | None = None) -> dict[str, Any]:
        """Wait for as long as steps keep coming, or for `limit` seconds in all."""
        began, patience = time.monotonic(), STEP_SECONDS
        step: dict[str, Any] = {}
        while True:
            wait = patience if limit is None else max(0, began + limit - time.monotonic())
            try:
                event = self._events.get(timeout=wait)
            except queue.Empty:
                return {**step, "error": f"The store did not answer within {limit or patience:.0f} s."}
            if event is None:
                return {**step, "error": "The MLflow process ended early."}
            if "outcome" in event:
                return event["outcome"]
            patience, step = STEP_SECONDS + event["extra_seconds"], {"missing": event["missing"]}

    def _close(self, kill: bool) -> None:
        """Without `kill` the process goes on alone, marks an open run KILLED and ends."""
        process, self._process = self._process, None
        if process is not None and process.stdin is not None:
            if kill:
                process.kill()
            with contextlib.suppress(OSError):
                process.stdin.close()


def check(options: Options) -> str:
    """One line on the store, or an InputError if a run could not be recorded there. Creates nothing."""
    if not isinstance(options, MlflowTracking):
        return "Tracking is off."
    with Tracker(options) as tracker:
        tracker._ask(check=True)
        outcome = tracker._outcome()
    if "error" in outcome:
        raise InputError(f"MLflow at {tracker._store} cannot be used. {outcome['error']}")
    return f"MLflow at {tracker._store}: {outcome['found']}"
