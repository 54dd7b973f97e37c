import contextlib
import dataclasses

import numpy as np
import pytest

from pipeline.errors import RunError
from pipeline.execution import progress
from pipeline.execution.journal import Journal
from pipeline.execution.runner import ATTEMPTS, PROBES, ShardRunner
from pipeline.execution.threads import Threads
from tests.execution.shards import local_runner, squares, values


def run(folder, shards, workers=2):
    with local_runner(folder, workers) as runner:
        runner.share("offset", np.array([100]))
        return values(runner.run("train", shards)), runner


@pytest.mark.parametrize("workers", [1, 3])
def test_results_come_in_order_and_each_shard_runs_once(tmp_path, workers):
    shards = squares(tmp_path, 20, data="offset")
    assert run(tmp_path, shards + shards[:2], workers)[0] == [100 + n * n for n in [*range(20), 0, 1]]
    assert {len(shard.tries()) for shard in shards} == {1}


def test_a_second_run_computes_only_what_is_missing(tmp_path):
    shards = squares(tmp_path, 10)
    run(tmp_path, shards[::2])
    results, runner = run(tmp_path, shards)
    assert results == [n * n for n in range(10)]
    assert runner.computed == 5
    assert {len(shard.tries()) for shard in shards} == {1}


def test_a_passing_fault_in_every_shard_is_retried(tmp_path):
    results, runner = run(tmp_path, squares(tmp_path, 30, faulty=range(30), bad_tries=ATTEMPTS - 1))
    assert results == [n * n for n in range(30)]
    assert not runner.failures


def test_a_lasting_fault_is_recorded_and_tried_again_by_the_next_run(tmp_path):
    shards = squares(tmp_path, 5, faulty=[3], bad_tries=ATTEMPTS)
    results, runner = run(tmp_path, shards)
    assert results == [0, 1, 4, None, 16]
    assert len(shards[3].tries()) == ATTEMPTS
    (failure,) = runner.failures.values()
    assert failure["settings"] == [3]
    assert "ValueError: no square for 3" in failure["traceback"]
    assert run(tmp_path, shards)[0] == [0, 1, 4, 9, 16]


def test_a_fault_common_to_all_shards_stops_the_run_early(tmp_path):
    shards = squares(tmp_path, 500, faulty=range(500))
    with pytest.raises(RunError, match=r"(?s)none finished.*no square"):
        run(tmp_path, shards)
    assert sum(bool(shard.tries()) for shard in shards) <= 3 * PROBES


def test_shards_that_fail_again_on_resume_are_no_common_fault(tmp_path):
    shards = squares(tmp_path, 30, faulty=range(1, 30))
    failures = run(tmp_path, shards)[1].failures
    with (
        contextlib.closing(Threads(["cpu"])) as executor,
        contextlib.closing(Journal(tmp_path / "journal.bin")) as journal,
    ):
        assert values(ShardRunner(executor, journal, failures).run("train", shards)) == [0] + [None] * 29


@pytest.mark.parametrize("workers", [1, 16])
def test_a_fault_in_most_of_the_plan_lets_the_rest_finish(tmp_path, workers):
    results, _ = run(tmp_path, squares(tmp_path, 100, faulty=range(95)), workers)
    assert results == [None] * 95 + [n * n for n in range(95, 100)]


def test_quick_failures_wait_for_a_slow_success(tmp_path):
    results, _ = run(tmp_path, squares(tmp_path, 40, faulty=range(1, 40), seconds=0.3))
    assert results == [0] + [None] * 39


class Fusing(Threads):
    """Gets the batches that a GPU would."""

    def __init__(self):
        super().__init__(["cpu"])
        self.device, self.sizes = "cuda", []

    def start(self, waiting):
        self.sizes += map(len, list(waiting)[: 2 - self.in_flight])
        super().start(waiting)


def run_fused(folder, shards):
    with (
        contextlib.closing(Fusing()) as executor,
        contextlib.closing(Journal(folder / "journal.bin")) as journal,
    ):
        return values(ShardRunner(executor, journal).run("train", shards)), executor.sizes, len(journal)


def test_one_bad_shard_does_not_fail_its_batch_mates(tmp_path):
    assert run_fused(tmp_path, squares(tmp_path, 4, faulty=[2]))[0] == [0, 1, None, 9]


def test_a_half_written_batch_is_redone_with_the_same_mates(tmp_path):
    shards = squares(tmp_path, 4)
    run(tmp_path, shards[:3])
    assert run_fused(tmp_path, shards) == ([0, 1, 4, 9], [4], 4)


def test_time_left_follows_the_costs_and_leaves_out_start_up(tmp_path, monkeypatch, capsys):
    clock = dataclasses.make_dataclass("Clock", ["now"], namespace={"monotonic": lambda self: self.now})(0)
    monkeypatch.setattr(progress, "time", clock)
    shards = squares(tmp_path, 10)
    with progress.Progress("train", shards, done=10, wave=2) as bar:
        for shard, clock.now in zip(shards, (62, 62, 66, 66), strict=False):
            bar.advance(shard)
        bar.draw()
    assert (
        capsys.readouterr().err == "train [################........] 14/20 shards, 01:06 gone, 00:12 left\n"
    )
