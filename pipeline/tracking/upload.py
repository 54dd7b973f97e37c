"""Making the store match a run folder. Every step first looks at what is there, so any can be repeated."""

import hashlib
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException
from mlflow.tracking.context.default_context import DefaultRunContext

from pipeline.passwords import redacted
from pipeline.review.record import Record, title_of
from pipeline.review.text import shortened
from pipeline.runs.folder import CONFIG, SUMMARY, RunFolder
from pipeline.tracking import content, location, store
from pipeline.tracking.models import send_models

RUN_ID, DIGEST, PARENT = "paclab.run_id", "paclab.digest", "mlflow.parentRunId"
_FILES = ("report.html", "results.csv", "*.parquet", "model.npz", "models/**/*.npz", "plots/*")
_SLOWEST_BYTES_A_SECOND = 200_000


def _now() -> int:
    return round(time.time() * 1000)


class Upload:
    """One run folder's parent run, child runs, models and files."""

    def __init__(
        self,
        folder: RunFolder,
        uri: str,
        experiment: str,
        child_count: int | str,
        announce: Callable[[list[str], float], None],
    ) -> None:
        self._folder, self._uri, self._experiment_name = folder, uri, experiment
        self._child_count, self._announce = child_count, announce
        self.missing = ["the parent run", "its results and child runs", "its files", "its final status"]
        self.ids: dict[str, str] = {}
        self.is_open = False
        self._has_results = False
        self._client: MlflowClient
        self._parent: Run  # as it was found

    def _step(self, extra_seconds: float = 0) -> None:
        self._announce(self.missing, extra_seconds)

    def _search(self, condition: str) -> list[Run]:
        runs: list[Run] = []
        token = None
        while True:
            page = self._client.search_runs([self.ids["experiment_id"]], condition, page_token=token)
            runs += page
            if not (token := page.token):
                return runs
            self._step()

    def open(self) -> None:
        """Find the parent run by its tag, or create it."""
        if self.is_open:
            return
        summary = self._folder.summary
        self._client = store.connect(self._uri)
        self.ids["experiment_id"] = store.experiment_id(self._client, self._experiment_name)
        user = DefaultRunContext().tags()["mlflow.user"]
        self._marks = {RUN_ID: summary["run_id"], "mlflow.source.name": "paclab", "mlflow.user": user}
        self._started = round(datetime.fromisoformat(summary["started"]).timestamp() * 1000)
        found = self._search(f"tags.`{RUN_ID}` = '{summary['run_id']}' and tags.`paclab.role` = 'parent'")
        found.sort(key=lambda run: -len(run.data.tags))
        for twin in found[1:]:  # a request that timed out may have been carried out later
            self._client.delete_run(twin.info.run_id)
        if found:
            self._parent = found[0]
            if summary["state"] == "running":
                self._client.update_run(self._parent.info.run_id, status="RUNNING")
        else:
            tags = {**self._marks, **content.parent_tags(summary), "paclab.role": "parent"}
            tags["mlflow.note.content"] = content.description(summary)
            self._parent = self._client.create_run(
                self.ids["experiment_id"], self._started, tags, self._name(summary)
            )
        self._was_complete = self._parent.info.status == "FINISHED" and summary["state"] != "running"
        self._id = self.ids["run_id"] = self._parent.info.run_id
        params = content.parent_params(self._folder.config, summary["kind"])
        new = [Param(key, value) for key, value in params.items() if key not in self._parent.data.params]
        self._client.log_batch(self._id, params=new)
        location.remember(self._uri)
        self.is_open = True
        self.missing.pop(0)

    def _name(self, summary: dict) -> str:
        return (
            f"{shortened(title_of(summary), 120)} · {datetime.fromisoformat(summary['started']):%b %d %H:%M}"
        )

    def send_results(self) -> None:
        """The answer, the child runs and the models, if the run got as far as its tables."""
        self.open()
        if self._has_results:
            return
        if self._folder.has("results") and "answer" in self._folder.summary:
            record = Record(self._folder)
            self._step(len(record.ranked) / 200)
            best = content.children(record, self._child_count)
            self._send_answer(record, len(best))
            self._send_children(best)
            send_models(self._client, self._parent, record, self._step)
        self._has_results = True
        self.missing.pop(0)

    def _send_answer(self, record: Record, count: int) -> None:
        summary = record.summary
        tags = content.parent_tags(summary)
        tags["mlflow.note.content"] = content.description(summary, count, len(record.ranked))
        tags["paclab.children"] = f"{count} of {len(record.ranked)}"
        metrics = content.finite_metrics(summary["headline"])
        known = self._parent.data.metrics
        self._client.log_batch(
            self._id,
            [Metric(key, value, _now(), 0) for key, value in metrics.items() if known.get(key) != value],
            tags=[RunTag(key, value) for key, value in tags.items()],
        )
        self._client.update_run(self._id, name=self._name(summary))
        name = shortened(tags.get("paclab.data", "data"), 400)
        inputs = [DatasetInput(Dataset(name, str(summary["data_hash"])[:32], "code", "{}"))]
        try:
            self._client.log_inputs(self._id, inputs)
        except MlflowException as error:
            if error.error_code != "BAD_REQUEST":
                raise
            self._client.log_inputs(self._id, inputs)  # another run added the same data set at that moment

    def _send_children(self, best: list[content.Child]) -> None:
        """Keep the runs that match, complete those left half done, and delete those out of date."""
        wanted = {child.digest: child for child in best}
        present: dict[str, Run] = {}
        for old in self._search(f"tags.`{PARENT}` = '{self._id}' and tags.`paclab.role` = 'child'"):
            digest = old.data.tags[DIGEST]
            if digest in wanted and digest not in present:
                present[digest] = old
            else:
                self._step()
                self._client.delete_run(old.info.run_id)
        for place, (digest, child) in enumerate(wanted.items()):
            run = present.get(digest)
            if run is None:
                tags = {**self._marks, **child.tags, PARENT: self._id, DIGEST: digest, "paclab.role": "child"}
                # The dashboard lists the newest first, so the best setting gets the latest start.
                start = self._started + len(wanted) - place
                run = self._client.create_run(self.ids["experiment_id"], start, tags, child.name)
            if run.info.status != child.status:
                self._step()
                self._complete_child(run, child)

    def _complete_child(self, run: Run, child: content.Child) -> None:
        """Can be repeated: MLflow skips equal parameters and metrics."""
        start = run.info.start_time
        self._client.log_batch(
            run.info.run_id,
            [Metric(key, value, start, step) for key, value, step in child.metrics],
            [Param(key, value) for key, value in child.params.items()],
        )
        self._client.set_terminated(run.info.run_id, child.status, start)

    def _send_files(self) -> None:
        root = self._folder.path
        files = [file for pattern in _FILES for file in sorted(root.glob(pattern)) if file.name[0] != "."]
        texts = {name: redacted((root / name).read_text("utf-8")) for name in (CONFIG, SUMMARY)}
        digest = hashlib.sha256(self._folder.summary["state"].encode())
        for file in files:
            digest.update(_file_digest(file))
        if self._parent.data.tags.get(DIGEST) != digest.hexdigest():
            for name, text in texts.items():
                self._client.log_text(self._id, text, name)
            for file in files:
                self._step(file.stat().st_size / _SLOWEST_BYTES_A_SECOND)
                within = None if file.parent == root else file.parent.relative_to(root).as_posix()
                self._client.log_artifact(self._id, str(file), within)
            self._client.set_tag(self._id, DIGEST, digest.hexdigest())
        self.missing.pop(0)

    def finish(self, status: str) -> None:
        self.send_results()
        self._send_files()
        self._end(status)

    def _end(self, status: str) -> None:
        """The run ended when its summary was last written, however much later it is uploaded."""
        written = round((self._folder.path / SUMMARY).stat().st_mtime * 1000)
        end = self._parent.info.end_time if self._was_complete else None if status == "KILLED" else written
        self._client.set_terminated(self._id, status, end)

    def mark_killed(self) -> None:
        """An interrupted second look at a finished run does not undo it."""
        self._end("FINISHED" if self._was_complete else "KILLED")

    def mark_failed(self) -> None:
        self._end("FINISHED" if self._was_complete else "FAILED")


def _file_digest(file: Path) -> bytes:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
