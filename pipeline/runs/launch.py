"""The three ways to work on a run folder: start it, finish it, and redo its analysis.

Each raises InputError for bad input, RunError when the work cannot go on, and KeyboardInterrupt
once an interrupted run has been closed.
"""

import os
from collections.abc import Sequence
from typing import Any

from kernels.errors import InputError
from pipeline import settings
from pipeline.execution.console import warn
from pipeline.execution.software import code_version
from pipeline.runs.attempt import EXPERIMENTS, REPORT, Attempt, first_summary
from pipeline.runs.claim import claimed, locked, refuse_used, resume_command
from pipeline.runs.folder import JOURNAL, SUMMARY, RunFolder
from pipeline.runs.result import RunResult
from pipeline.settings.study import Study

# What may change without changing what the shards compute.
RESUME_KEYS = ("executor", "device", "tracking", "report", "data.path", "data.test_path")
REPORT_KEYS = ("pac.epsilon", "pac.delta", "pac.confidence", "report", "tracking")


def launch(study: Study) -> RunResult:
    """Runs a study in a new folder, which is made only once everything has been checked."""
    if study.out:
        refuse_used(RunFolder(study.out))
    with Attempt(study) as attempt:
        experiment = attempt.load()
        executor = attempt.connect(experiment, study.device)
        folder = attempt.cleanup.enter_context(claimed(study.out, study.kind))
        attempt.open(folder, first_summary(study, experiment.data_hash))
        attempt.train(experiment, executor)
        return attempt.publish(draw=study.report.enabled)


def resume(path: str | os.PathLike[str], overrides: Sequence[str] = ()) -> RunResult:
    """Computes the shards that a run lacks, and sends the tracker what it lacks."""
    folder = RunFolder(path)
    study = _saved_study(folder, overrides, RESUME_KEYS)
    with locked(folder), Attempt(study) as attempt:
        summary = _saved_summary(folder)
        if summary.get("state") == "finished" and folder.has("results"):
            attempt.open(folder, summary)
            if study.config != folder.config:
                folder.write_config(study.config)
            return attempt.publish(draw=study.report.enabled and not folder.has(REPORT))
        experiment = attempt.load()
        summary = summary or first_summary(study, experiment.data_hash)
        if experiment.data_hash != summary["data_hash"]:
            raise InputError(
                f"The data has changed since the run in {folder.path} began, so its finished shards no "
                "longer apply. Restore the data (data.path= points to a copy), or start a new run."
            )
        if code_version() != summary["code_version"]:
            warn(
                f"This run began on paclab {summary['code_version']} and goes on with "
                f"{code_version()}. summary.json records both."
            )
        device = summary.get("device", "auto") if study.device == "auto" else study.device
        executor = attempt.connect(experiment, device)
        attempt.open(folder, summary)
        attempt.train(experiment, executor)
        return attempt.publish(draw=study.report.enabled)


def report(path: str | os.PathLike[str], overrides: Sequence[str] = ()) -> RunResult:
    """Redoes the analysis and the report from the folder alone."""
    folder = RunFolder(path)
    study = _saved_study(folder, overrides, REPORT_KEYS)
    with locked(folder), Attempt(study) as attempt:
        summary = _saved_summary(folder)
        if "answer" not in summary:
            raise InputError(f"That run has not finished. Finish it with: {resume_command(folder)}")
        attempt.open(folder, summary)
        if study.kind == "pac":
            from pipeline.complexity import reanalyse

            summary |= attempt.timed("analyse", reanalyse, study, attempt.draft)
            (folder.path / REPORT).unlink(missing_ok=True)  # it must never show an earlier analysis
            folder.write_summary(summary)
        folder.write_config(study.config)
        return attempt.publish(draw=True)


def _saved_study(folder: RunFolder, overrides: Sequence[str], allowed: Sequence[str]) -> Study:
    _saved_summary(folder)  # refuses a newer format before its config can be misread
    config = folder.config
    if config.get("kind") not in EXPERIMENTS:
        raise InputError(f"{folder.path} is not a run folder: its config.yaml is not paclab's.")
    return settings.study_from(settings.amended(config, list(overrides), allowed))


def _saved_summary(folder: RunFolder) -> dict[str, Any]:
    """Empty for a run that was killed before it wrote one, and so has no shards either."""
    has_shards = folder.has(JOURNAL) and (folder.path / JOURNAL).stat().st_size > 0
    return folder.summary if has_shards or folder.has(SUMMARY) else {}
