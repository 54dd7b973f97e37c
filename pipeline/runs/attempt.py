"""One process's turn at a run folder: load, train, publish, and close in order however it ends."""

import collections
import concurrent.futures
import contextlib
import datetime
import errno
import importlib
import pkgutil
import shlex
import threading
import time
import traceback
import uuid
from collections.abc import Callable
from typing import Any, Self, TypeVar

from pipeline.errors import RunError
from pipeline.execution.blas import one_blas_thread
from pipeline.execution.choice import open_executor
from pipeline.execution.console import say, warn
from pipeline.execution.executor import Executor
from pipeline.execution.journal import Journal
from pipeline.execution.options import RayExecutor
from pipeline.execution.runner import ShardRunner
from pipeline.execution.software import code_version, versions
from pipeline.runs.claim import resume_command
from pipeline.runs.folder import CONFIG, JOURNAL, RunFolder
from pipeline.runs.interrupts import Background, termination_as_interrupt
from pipeline.runs.result import RunResult
from pipeline.settings.study import Study
from pipeline.tracking import Tracker

T = TypeVar("T")

EXPERIMENTS = {"sweep": "pipeline.sweeps.experiment:Sweep", "pac": "pipeline.complexity.experiment:PacStudy"}
REPORT = "report.html"
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
YIELDING_SECONDS = 1  # how long a run that ends early waits for the background to leave the workers alone
RAY_SECONDS = 15  # how long an interrupted one waits for Ray, which may have to finish starting first


def experiment_for(study: Study) -> Any:
    """The study's sweep or PAC study, with its settings and data checked."""
    return pkgutil.resolve_name(EXPERIMENTS[study.kind])(study)


def _now() -> str:
    return datetime.datetime.now().astimezone().isoformat(timespec="seconds")


def first_summary(study: Study, data_hash: str) -> dict[str, Any]:
    return {
        "run_id": uuid.uuid4().hex,
        "kind": study.kind,
        "state": "running",
        "title": study.title,
        "description": study.description,
        "command": shlex.join(["paclab", *study.command]),
        "code_version": code_version(),
        "versions": versions(),
        "data_hash": data_hash,
        "devices": {},
        "started": _now(),
        "attempts": [],
        "timings": {},
        "failures": [],
    }


class Attempt:
    """The calling thread only waits and keeps the summary; all long work runs in the background.

    Another thread, the keeper, opens and releases the workers, whatever the background is busy with.
    """

    folder: RunFolder
    draft: RunFolder  # the background's handle on the folder, which an interrupt seals

    def __init__(self, study: Study) -> None:
        self.study = study
        self.summary: dict[str, Any] = {}
        self.cleanup = contextlib.ExitStack()
        self._seconds: dict[str, float] = collections.defaultdict(float)
        self._workers = contextlib.ExitStack()  # entered and closed by the keeper
        self._stop = threading.Event()
        self._training: tuple[ShardRunner, Journal] | None = None

    def __enter__(self) -> Self:
        self._tracker = self.cleanup.enter_context(Tracker(self.study.tracking))
        self.cleanup.enter_context(termination_as_interrupt())
        self._background = self.cleanup.enter_context(contextlib.closing(Background()))
        self._keeper = self.cleanup.enter_context(contextlib.closing(Background()))
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        with self.cleanup:
            self._stop.set()
            if self._training:
                self._keeper.submit(self._background.submit(lambda: None).result, YIELDING_SECONDS)
            released = self._keeper.submit(self._workers.close)
            try:
                if error is not None and self.summary:
                    self._end_early(error)
            finally:
                patience = RAY_SECONDS if isinstance(self.study.executor, RayExecutor) else YIELDING_SECONDS
                concurrent.futures.wait([released], None if isinstance(error, Exception | None) else patience)

    def timed(self, phase: str, function: Callable[..., T], *arguments: Any) -> T:
        started = time.perf_counter()
        try:
            return (self._keeper if phase == "connect" else self._background).call(function, *arguments)
        finally:
            self._seconds[phase] += time.perf_counter() - started

    def load(self) -> Any:
        # It brings SciPy's own BLAS, which must be there to be limited.
        self.timed("load", importlib.import_module, "scipy.special")
        self.cleanup.enter_context(one_blas_thread())
        experiment = self.timed("load", experiment_for, self.study)
        for note in experiment.notes:
            say(note)
        return experiment

    def connect(self, experiment: Any, device: str) -> Executor:
        def workload() -> tuple[float, int | None]:
            settings, core_seconds = experiment.preview()
            return core_seconds, len(settings) if self.study.kind == "sweep" else None

        def connect() -> Executor:
            executor = open_executor(self.study.executor, device, workload, self._stop)
            return self._workers.enter_context(contextlib.closing(executor))

        executor = self.timed("connect", connect)
        if executor.note:
            say(executor.note)
        return executor

    def open(self, folder: RunFolder, summary: dict[str, Any]) -> None:
        """Adopts a folder whose lock is held."""
        self.folder, self.draft, self.summary = folder, RunFolder(folder.path), summary

    def train(self, experiment: Any, executor: Executor) -> None:
        self.folder.write_config(self.study.config)
        journal = self.cleanup.enter_context(contextlib.closing(Journal(self.folder.path / JOURNAL)))
        failed_before = [failure["shard"] for failure in self.summary["failures"]]
        runner = ShardRunner(executor, journal, failed_before, self._stop)
        self.summary["attempts"].append(
            {"started": _now(), "code_version": code_version(), "found": len(journal)}
        )
        self.summary["device"] = executor.device
        self._training = runner, journal
        self.summary.pop("answer", None)  # the tables are about to be replaced
        self._save(state="running")
        (self.folder.path / REPORT).unlink(missing_ok=True)
        self._tracker.start(self.folder)
        if len(journal):
            say(f"Resuming with {len(journal):,} shards already done.")
        self.summary |= self.timed("train", experiment.run, runner, self.draft)
        self._save(state="failed" if runner.failures else "finished")
        self._keeper.submit(self._workers.close)

    def publish(self, draw: bool) -> RunResult:
        """Prints the answer, writes the report and sends the tracker what it lacks."""
        from pipeline.review.terminal import show

        if not self._training:
            self._tracker.start(self.folder)
        self._tracker.tables_ready()
        with contextlib.suppress(BrokenPipeError):
            self._background.call(show, self.draft)
        drawn = True
        if draw:
            drawn = self.timed("report", self._write_report)
            if self._training:
                self._save()
        say(f"Run folder: {self.folder.path}")
        if self.folder.has(REPORT):
            say(f"Report:     {self.folder.path / REPORT}")
        failures = self.summary["failures"]
        sent = self._finish_tracking("FAILED" if failures else "FINISHED")
        if sent and self._tracker.where:
            say(self._tracker.where)
        if failures:
            settings = {setting for failure in failures for setting in failure["settings"]}
            warn(
                f"Failed: {len(failures):,} of the shards, and with them {len(settings):,} of the settings. "
                f"summary.json has each traceback. The first:\n{failures[0]['traceback'].rstrip()}"
            )
        if failures or not sent:
            warn(f"To try what is missing again: {resume_command(self.folder)}")
        return RunResult(self.folder.path, exit_code=1 if failures or not drawn else 0)

    def _write_report(self) -> bool:
        """A fault in a figure leaves the tables and the upload alone."""
        from pipeline.review.report import write_report

        try:
            write_report(self.draft, self.study.report)
        except OSError:
            raise
        except Exception:
            warn(f"The tables are complete, but the report failed:\n{traceback.format_exc().rstrip()}")
            return False
        return True

    def _finish_tracking(self, status: str) -> bool:
        unsent = self._tracker.finish(status)
        for line in unsent:
            warn(line)
        return not unsent

    def _save(self, **changes: Any) -> None:
        assert self._training
        runner, journal = self._training
        timings = self.summary["timings"]
        while self._seconds:
            phase, seconds = self._seconds.popitem()
            timings[phase] = round(timings.get(phase, 0) + seconds, 3)
        if changes.get("state") != "running":
            self.summary["attempts"][-1]["computed"] = runner.computed
        self.summary["versions"] = versions() | self.summary["versions"]
        self.summary |= {"devices": dict(journal.devices), "failures": [*runner.failures.values()], **changes}
        self.folder.write_summary(self.summary)

    def _end_early(self, error: BaseException) -> None:
        self.draft.seal()
        state = "failed" if isinstance(error, Exception) else "killed"
        if self._training:
            _, journal = self._training
            journal.close()
            with contextlib.suppress(OSError):  # on a full disk it stays "running", which resumes as well
                self._save(state=state)
            self._finish_tracking(state.upper())
        has_begun = self.folder.has(CONFIG)
        advice = f"To go on: {resume_command(self.folder)}" if has_begun else "Start the run again."
        if isinstance(error, OSError) and error.errno in DISK_FULL:
            raise RunError(
                f"The disk is full: writing in {self.folder.path} gave '{error.strerror}'. "
                f"Finished shards are kept. Free some space, or move the folder. {advice}"
            ) from error
        if isinstance(error, RunError):
            raise RunError(f"{error}\n{advice}") from None
        if self._training:
            warn(f"The run is marked {state.upper()}. {advice}")
