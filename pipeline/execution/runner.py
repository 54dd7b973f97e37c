"""Finishes a stage's shards on an executor: the journal, retries and the early stop."""

import collections
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pipeline.errors import RunError, Stopped
from pipeline.execution.executor import Batch, Executor, Outcome
from pipeline.execution.journal import Journal
from pipeline.execution.progress import Progress
from pipeline.execution.shard import Arrays, Failure, Shard
from pipeline.execution.worker import batches

ATTEMPTS = 3  # for a shard that raises
LOST_WORKERS = 5  # for a shard whose worker dies, which is seldom the shard's doing
PROBES = 8  # shards whose failure, with none finished, stops the run
POLL_SECONDS = 0.1


class ShardRunner:
    """The `Runner` of real runs."""

    def __init__(
        self,
        executor: Executor,
        journal: Journal,
        failed_before: Iterable[str] = (),
        stop: threading.Event | None = None,
    ) -> None:
        """Another thread sets `stop` to abandon the run."""
        self.failures: dict[str, dict[str, Any]] = {}  # by key, as summary.json lists them
        self.computed = 0  # shards that were not in the journal already
        self._stop = stop or threading.Event()
        self._failed_before = set(failed_before)  # their failing again says nothing about the others
        self._tries: collections.Counter[tuple[str, bool]] = collections.Counter()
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
        computed, probes, has_probed = self.computed, self._probes(waiting), False
        while waiting or self._executor.in_flight:
            if self._stop.is_set():
                raise Stopped
            nothing_works = self.computed == computed
            if not (nothing_works and probes and probes <= self.failures.keys()):
                self._executor.start(waiting)
            elif not self._executor.in_flight:  # a slow success may still have been on its way
                raise RunError(
                    f"Stopped early: {PROBES} shards from across the plan failed, and none finished. "
                    f"One of them:\n{self.failures[min(probes)]['traceback'].rstrip()}"
                )
            for outcome in self._executor.collect(POLL_SECONDS):
                if isinstance(outcome.result, list):
                    self._record(stage, outcome, outcome.result, progress)
                    continue
                waiting.extendleft(self._retries(stage, outcome, progress))
                if nothing_works and not has_probed:
                    has_probed = True
                    waiting = collections.deque(
                        sorted(waiting, key=lambda batch: probes.isdisjoint(shard.key for shard in batch))
                    )
            progress.draw()

    def _probes(self, waiting: Iterable[Batch]) -> set[str]:
        """Shards that stand for the stage. They are evenly spaced, since neighbours tend to share a fault."""
        shards = (shard for batch in waiting for shard in batch if not self._is_settled(shard))
        keys = [shard.key for shard in shards if shard.key not in self._failed_before]
        if len(keys) <= PROBES:
            return set()
        return {keys[(len(keys) - 1) * step // (PROBES - 1)] for step in range(PROBES)}

    def _record(self, stage: str, outcome: Outcome, results: list[Arrays], progress: Progress) -> None:
        for shard, arrays in zip(outcome.batch, results, strict=True):
            if shard.key not in self._journal:
                self._journal.append(shard.key, stage, outcome.device, arrays)
                self.computed += 1
                progress.advance(shard)

    def _retries(self, stage: str, outcome: Outcome, progress: Progress) -> list[Batch]:
        """What to run in place of a batch that gave no result."""
        if outcome.result is None:
            return [outcome.batch]
        if len(outcome.batch) > 1:
            return [[shard] for shard in outcome.batch if not self._is_settled(shard)]
        (shard,) = outcome.batch
        if self._is_settled(shard):  # it ran again only for its batch-mates' sake
            return []
        self._tries[shard.key, outcome.worker_lost] += 1
        if self._tries[shard.key, outcome.worker_lost] < (LOST_WORKERS if outcome.worker_lost else ATTEMPTS):
            return [outcome.batch]
        self.failures[shard.key] = {
            "shard": shard.key,
            "stage": stage,
            "settings": [int(setting) for setting in shard.settings],
            "traceback": outcome.result,
        }
        progress.advance(shard)
        return []
