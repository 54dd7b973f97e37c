"""How shards are fused, and what happens when a card runs short of memory."""

import dataclasses
import threading

import numpy as np
import pytest
import threadpoolctl

from pipeline.execution import worker
from pipeline.execution.shard import Shard
from tests.gpu.fixtures import emulation

MODEL_BYTES = 8_000


@dataclasses.dataclass(frozen=True, kw_only=True)
class Squares(Shard):
    """Squares its settings' numbers, in memory that grows with them."""

    family: str = ""
    seconds: float = 1.0

    @property
    def cost(self):
        return self.seconds

    @property
    def fusion_key(self):
        return self.family

    @property
    def width(self):
        return len(self.settings)

    def halves(self):
        middle = self.width // 2
        parts = self.settings[:middle], self.settings[middle:]
        return tuple(dataclasses.replace(self, settings=part) for part in parts) if middle else None

    def joined(self, first, second):
        return {"squares": np.concatenate([first["squares"], second["squares"]])}

    @classmethod
    def run(cls, shards, data, backend):
        numbers = np.concatenate([shard.settings for shard in shards])
        work = [backend.xp.zeros((len(numbers), MODEL_BYTES // 16)) for _ in range(2)]
        work[0][:, 0] = backend.xp.asarray(numbers) ** 2
        ends = np.cumsum([shard.width for shard in shards])
        return [{"squares": part} for part in np.split(backend.to_host(work[0][:, 0]), ends[:-1])]


def _shards(count, width, **fields):
    return [Squares(settings=tuple(range(n * width, (n + 1) * width)), **fields) for n in range(count)]


def test_a_cpu_takes_one_shard_at_a_time():
    shards = _shards(3, 2)
    assert worker.batches(shards, "cpu") == [[shard] for shard in shards]


def test_only_like_shards_are_fused():
    kinds = [_shards(4, 8), _shards(4, 8, family="other"), _shards(4, 8, data="other")]
    assert worker.batches([shard for alike in zip(*kinds, strict=True) for shard in alike], "cuda") == kinds


@pytest.mark.parametrize(("seconds", "count"), [(0.01, 1), (100, 15)])
def test_batches_fill_a_card_and_long_work_is_saved_in_steps(seconds, count):
    shards = _shards(1000, 256, seconds=seconds)
    batches = worker.batches(shards, "cuda")
    assert len(batches) == count
    assert [shard for batch in batches for shard in batch] == shards
    assert min(map(len, batches)) * 256 >= worker.FULL_WIDTH


@pytest.mark.parametrize("cards", [2, 3, 8])
def test_every_card_gets_an_equal_share(cards):
    assert [len(batch) for batch in worker.batches(_shards(48, 64), "cuda", cards)] == [48 // cards] * cards


@pytest.mark.parametrize("models_that_fit", [100, 20, 3, 1])
def test_a_batch_is_halved_until_it_fits(models_that_fit):
    shards = _shards(5, 7)
    with emulation(cards=2, capacity=models_that_fit * (MODEL_BYTES + 100)) as library:
        results = worker.run_shards(shards, None, "cuda:1")
    assert [list(result["squares"]) for result in results] == [[n * n for n in s.settings] for s in shards]
    assert library.cards[0].peak_bytes == 0 and library.cards[1].bytes_used == 0


def test_a_model_that_cannot_fit_is_told_in_bytes():
    expected = "needs at least 8,000 bytes, and 7,000 are free"
    with emulation(capacity=7_000), pytest.raises(worker.OutOfGpuMemory, match=expected):
        worker.run_shards(_shards(2, 3), None, "cuda:0")


def _blas_threads():
    return {pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"}


def test_blas_has_one_thread_until_the_last_worker_leaves():
    def visit():
        with worker.one_blas_thread():
            pass

    visit()
    with threadpoolctl.threadpool_limits(2, "blas"):
        with worker.one_blas_thread():
            other = threading.Thread(target=visit)
            other.start()
            other.join()
            assert _blas_threads() == {1}
        assert _blas_threads() == {2}
