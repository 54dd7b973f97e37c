"""Finishes a stage's shards on an executor: the journal, retries and the early stop."""

import collections
import contextlib
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pipeline.execution.errors import RunError, Stopped
from pipeline.execution.executor import Batch, Executor, Outcome
from pipeline.execution.journal import Journal
from pipeline.execution.progress import Progress
from pipeline.execution.shard import Arrays, Failure, Shard
from pipeline.execution.threads import Threads
from pipeline.execution.worker import batches

ATTEMPTS = 3  # for a shard that raises
LOST_WORKERS = 5  # for a shard whose worker dies, which is seldom the shard's doing
COMMON_FAULT = 8  # failed shards, with none finished, that stop the run
POLL_SECONDS = 0.1


class ShardRunner:
    """The `Runner` of real runs."""

    def __init__(self, executor: Executor, journal: Journal, failed_before: Iterable[str] = ()) -> None:
        self.failures: dict[str, dict[str, Any]] = {}  # by key, as summary.json lists them
        self.computed = 0  # shards that were not in the journal already
        self.stop = threading.Event()  # set from another thread to abandon the run
        self._failed_before = set(failed_before)  # their failing again says nothing about the others
        self._executor = executor
        self._journal = journal

    def share(self, key: str, data: Any) -> None:
        self._executor.shared[key] = data

    def run(self, stage: str, shards: Sequence[Shard]) -> Iterator[Arrays | Failure]:
        distinct = list({shard.key: shard for shard in shards}.values())
        # Batch-mates change a GPU's rounding, so batches are formed before looking at what is done.
        planned = batches(distinct, self._executor.device, self._executor.workers)
        missing = [batch for batch in planned if not all(map(self._is_settled, batch))]
        if missing:
            missing.sort(key=lambda batch: -sum(shard.cost for shard in batch))
            unsettled = [shard for shard in distinct if not self._is_settled(shard)]
            done = len(distinct) - len(unsettled)
            with Progress(stage, unsettled, done, wave=self._executor.workers) as progress:
                self._finish(stage, collections.deque(missing), progress)
        return map(self._result, shards)

    def _is_settled(self, shard: Shard) -> bool:
        return shard.key in self._journal or shard.key in self.failures

    def _result(self, shard: Shard) -> Arrays | Failure:
        if shard.key in self.failures:
            return Failure(self.failures[shard.key]["traceback"])
        return self._journal.read(shard.key)

    def _finish(self, stage: str, waiting: collections.deque[Batch], progress: Progress) -> None:
        tries: collections.Counter[tuple[str, bool]] = collections.Counter()
        computed, failed = self.computed, 0
        while waiting or self._executor.in_flight:
            if self.stop.is_set():
                raise Stopped
            nothing_works = self.computed == computed
            if not (nothing_works and failed >= COMMON_FAULT):
                self._executor.start(waiting)
            elif not self._executor.in_flight:  # a slow success may still have been on its way
                raise self._common_fault(failed)
            for outcome in self._executor.collect(POLL_SECONDS):
                shard = outcome.batch[0]
                if outcome.result is None:
                    waiting.appendleft(outcome.batch)
                elif not isinstance(outcome.result, str):
                    self._record(stage, outcome, outcome.result, progress)
                elif len(outcome.batch) > 1:
                    waiting.extendleft([one] for one in outcome.batch if not self._is_settled(one))
                else:
                    tries[shard.key, outcome.worker_lost] += 1
                    limit = LOST_WORKERS if outcome.worker_lost else ATTEMPTS
                    if tries[shard.key, outcome.worker_lost] < limit:
                        waiting.appendleft(outcome.batch)
                        continue
                    self.failures[shard.key] = {
                        "shard": shard.key,
                        "stage": stage,
                        "settings": [int(setting) for setting in shard.settings],
                        "traceback": outcome.result,
                    }
                    progress.advance(shard)
                    failed += shard.key not in self._failed_before
                    if nothing_works:
                        # Neighbours tend to share a fault; golden-ratio jumps sample the whole stage.
                        waiting.rotate(round(0.382 * len(waiting)))
            progress.draw()

    def _record(self, stage: str, outcome: Outcome, results: list[Arrays], progress: Progress) -> None:
        for shard, arrays in zip(outcome.batch, results, strict=True):
            if shard.key not in self._journal:
                self._journal.append(shard.key, stage, outcome.device, arrays)
                self.computed += 1
                progress.advance(shard)

    def _common_fault(self, count: int) -> RunError:
        last = next(reversed(self.failures.values()))["traceback"].rstrip()
        return RunError(
            f"Stopped early: {count} shards from across the plan failed, and none finished. "
            f"The last of them:\n{last}"
        )


@contextlib.contextmanager
def local_runner(folder: Path, workers: int = 1) -> Iterator[ShardRunner]:
    """A runner on CPU threads, for running an experiment outside `launch`."""
    with (
        contextlib.closing(Threads(["cpu"] * workers)) as executor,
        contextlib.closing(Journal(folder / "journal.bin")) as journal,
    ):
        yield ShardRunner(executor, journal)
