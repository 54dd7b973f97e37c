"""A run's life in this process."""

import concurrent.futures
import os
import shutil
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import pipeline
from kernels.backends.cuda_probe import NoGpu
from kernels.errors import InputError
from pipeline import cli
from pipeline.execution.runner import ATTEMPTS
from pipeline.runs.folder import RunFolder
from pipeline.sweeps.training import TrainingShard
from tests.runs.commands import PAC, QUIET, SEEDS, SWEEP, assert_same_tables


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def fail_when(patch, is_faulty, error=ArithmeticError):
    """Makes some of a sweep's shards raise. Returns the list of those tries."""
    run, tries = TrainingShard.run, []

    def faulty(shards, data, backend):
        if is_faulty(shards[0]):
            tries.append(shards[0])
            raise error("planted")
        return run(shards, data, backend)

    patch.setattr(TrainingShard, "run", staticmethod(faulty))
    return tries


def test_the_summary_records_what_ran(reference):
    summary = RunFolder(reference).summary
    assert (summary["format_version"], summary["state"], summary["failures"]) == (1, "finished", [])
    assert summary["command"].startswith("paclab sweep learner=sgd")
    ((device, shards),) = summary["devices"].items()
    assert device.startswith("cpu") and shards == summary["attempts"][0]["computed"] >= SEEDS
    assert summary["versions"]["numpy"] == np.__version__
    assert summary["timings"]["train"] > 0


def test_two_threads_from_another_thread_give_the_same_tables(reference, tmp_path):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        result = pool.submit(
            pipeline.sweep, [*SWEEP, *QUIET, "executor.workers=2", f"out={tmp_path}"]
        ).result()
    assert (result.exit_code, len(result.results), result.summary["kind"]) == (0, 3, "sweep")
    assert_same_tables(tmp_path, reference)


def test_the_callers_process_is_left_as_it_was(reference, tmp_path):
    def state():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)]
        return handlers, dict(os.environ), os.getcwd(), [pool["num_threads"] for pool in threadpool_info()]

    with threadpool_limits(2):
        before = state()
        pipeline.sweep([*SWEEP, *QUIET, f"out={tmp_path}"])
        assert state() == before
    for thread in threading.enumerate():
        if thread.name.startswith("paclab"):
            thread.join(60)
            assert not thread.is_alive()


def test_a_used_folder_is_never_overwritten(reference, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for out, advice in ((reference, "paclab resume"), (tmp_path, "empty"), (tmp_path / "notes.txt", "empty")):
        before = contents(reference) | contents(tmp_path)
        with pytest.raises(InputError, match=advice):
            pipeline.sweep([*SWEEP, *QUIET, f"out={out}"])
        assert contents(reference) | contents(tmp_path) == before


def test_bad_data_leaves_no_folder(tmp_path):
    with pytest.raises(InputError):
        pipeline.sweep([f"data.path={tmp_path}/absent.csv", *QUIET, f"out={tmp_path}/run"])
    assert not list(tmp_path.iterdir())


def test_resuming_a_finished_run_changes_nothing(reference):
    before = contents(reference)
    assert pipeline.resume(reference).exit_code == 0
    assert contents(reference) == before


def test_resume_refuses_a_change_to_what_is_computed(reference):
    with pytest.raises(InputError, match=r"learner\.epochs cannot change"):
        pipeline.resume(reference, ["learner.epochs=4"])


def test_a_failing_shard_is_recorded_the_rest_finish_and_resume_mends_it(tmp_path, monkeypatch, capsys):
    arguments = ["sweep", *SWEEP[:-1], "data.dim=3,4,5", *QUIET]
    assert cli.run([*arguments, f"out={tmp_path}/whole"]) == 0
    whole, out = RunFolder(tmp_path / "whole"), RunFolder(tmp_path / "run")
    with monkeypatch.context() as patch:
        tries = fail_when(patch, lambda shard: 4 in shard.settings)
        assert cli.run([*arguments, f"out={out.path}"]) == 1
    assert len(tries) == ATTEMPTS
    assert f"paclab resume {out.path}" in capsys.readouterr().err
    (failure,) = out.summary["failures"]
    assert sorted(failure["settings"]) == [3, 4, 5] and "ArithmeticError: planted" in failure["traceback"]
    assert list(out.table("results")["status"] == "failed") == [False] * 3 + [True] * 3 + [False] * 3

    assert cli.run(["resume", str(out.path)]) == 0
    assert (out.summary["state"], out.summary["failures"]) == ("finished", [])
    assert out.summary["attempts"][1]["computed"] == 1
    assert_same_tables(out.path, whole.path)


@pytest.mark.parametrize("seeds", [2, 200])
def test_a_fault_in_every_shard_ends_with_its_traceback(tmp_path, monkeypatch, capsys, seeds):
    tries = fail_when(monkeypatch, lambda _: True)
    arguments = [*SWEEP[:-1], f"seed=range({seeds})", "executor.workers=2", *QUIET, f"out={tmp_path}"]
    assert cli.run(["sweep", *arguments]) == 1
    assert len(tries) < 100
    assert "\nArithmeticError: planted" in capsys.readouterr().err
    assert RunFolder(tmp_path).summary["state"] == "failed"


def test_resume_refuses_changed_data_and_accepts_moved_data(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    X, path, out = rng.normal(size=(200, 3)), tmp_path / "rows.npz", tmp_path / "run"
    np.savez(path, X=X, y=X[:, 0] > 0)
    with monkeypatch.context() as patch:
        fail_when(patch, lambda shard: shard.seed == 1)
        pipeline.sweep([*SWEEP[:3], "seed=0,1", f"data.path={path}", *QUIET, f"out={out}"])
    shutil.copy(path, tmp_path / "moved.npz")
    X[7, 1] += 1e-9
    np.savez(path, X=X, y=X[:, 0] > 0)
    before = contents(out)
    with pytest.raises(InputError, match="data has changed"):
        pipeline.resume(out)
    assert contents(out) == before
    assert pipeline.resume(out, [f"data.path={tmp_path}/moved.npz"]).summary["state"] == "finished"


def test_resume_keeps_the_device_that_auto_chose(reference, tmp_path):
    folder = RunFolder(shutil.copytree(reference, tmp_path / "run"))
    folder.write_summary(folder.summary | {"state": "killed", "device": "cuda", "devices": {}})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pipeline.execution.devices.working_cards", no_cards)
        with pytest.raises(InputError, match="device=cpu"):
            pipeline.resume(folder.path)
    assert (
        pipeline.resume(folder.path, ["device=cpu"]).summary["devices"]
        == RunFolder(reference).summary["devices"]
    )


def no_cards():
    raise NoGpu("there is none.")


def test_report_answers_for_a_new_epsilon_without_the_journal(tmp_path):
    first = pipeline.pac([*PAC, *QUIET, f"out={tmp_path}"]).results
    (tmp_path / "journal.bin").unlink()
    again = pipeline.report(tmp_path, ["pac.epsilon=0.25"])
    assert list(again.results["epsilon"]) == [0.25, 0.25]
    assert (again.results["m"] < first["m"]).all()
    assert (tmp_path / "report.html").exists() and not (tmp_path / "journal.bin").exists()
    assert pipeline.resume(tmp_path).results.equals(again.results)


def test_a_fault_in_the_report_keeps_the_tables(reference, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("pipeline.review.report.write_report", lambda *_: 1 / 0)
    assert pipeline.sweep([*SWEEP, "tracking=none", f"out={tmp_path}"]).exit_code == 1
    assert "ZeroDivisionError" in capsys.readouterr().err
    assert_same_tables(tmp_path, reference)


def test_scipys_blas_is_held_to_one_thread_though_a_shard_is_the_first_to_use_it():
    program = """if True:
        from pipeline.runs.attempt import Attempt
        from pipeline.settings import compose

        with Attempt(compose("sweep", ["learner=sgd", "tracking=none"])) as attempt:
            attempt.load()
            import scipy.linalg, threadpoolctl
            print({pool["num_threads"] for pool in threadpoolctl.threadpool_info()})
    """
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment).endswith(b"{1}\n")
