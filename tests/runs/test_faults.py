"""Real processes that are killed, interrupted, doubled and starved of disk."""

import resource
import signal
import time

import pytest

import pipeline
from kernels.errors import InputError
from pipeline import cli
from pipeline.runs.folder import RunFolder
from tests.runs.commands import PAC, QUIET, SWEEP, assert_same_tables, ended, go_on, paused, started, wait_for

ENDLESS = ["learner=sgd", "learner.epochs=1000000", "learner.tol=0", "data.samples=100000", "data.dim=100"]


@pytest.mark.parametrize("arguments", [["sweep", *SWEEP], ["pac", *PAC]], ids=["sweep", "pac"])
def test_sigkill_in_the_middle_of_any_write_loses_only_unwritten_shards(tmp_path, arguments):
    with started(tmp_path, *arguments, *QUIET, module="tests.runs.crashing") as process:
        code, output = ended(process)
    assert code == 0, output
    shards, found = RunFolder(tmp_path / "whole").summary["attempts"][0]["computed"], set()
    for out in tmp_path.glob("[0-9]*"):
        if (out / "config.yaml").exists():
            last = pipeline.resume(out).summary["attempts"][-1]
            assert last["found"] + last["computed"] == shards
            found.add(last["found"])
        else:
            assert cli.run([*arguments, *QUIET, f"out={out}"]) == 0
        assert_same_tables(out, tmp_path / "whole")
        assert not list(out.rglob(".partial*"))
    assert found == set(range(shards + 1))


@pytest.mark.parametrize(
    ("number", "compiling"), [(signal.SIGINT, False), (signal.SIGTERM, False), (signal.SIGINT, True)]
)
def test_a_signal_stops_an_endless_kernel_call_or_a_compile(reference, tmp_path, number, compiling):
    out, cache = tmp_path / "my run", {"PACLAB_CACHE_DIR": str(tmp_path / "cold")} if compiling else {}
    with started("sweep", *ENDLESS, "device=cpu", *QUIET, f"out={out}", **cache) as process:
        wait_for((out / "summary.json").exists, process)
        time.sleep(1.5)
        process.send_signal(number)
        code, output = ended(process, seconds=30)
    assert code == 130
    assert f"paclab resume '{out}'" in output and "Traceback" not in output
    assert RunFolder(out).summary["state"] == "killed"


def test_an_interrupted_python_call_raises_and_can_be_resumed_at_once(reference, tmp_path, monkeypatch):
    from pipeline.execution.journal import Journal

    append = Journal.append

    def interrupting(journal, *record):
        append(journal, *record)
        if len(journal) == 3:
            signal.raise_signal(signal.SIGTERM)
            while not journal._writer.closed:
                time.sleep(0.01)

    monkeypatch.setattr(Journal, "append", interrupting)
    previous = signal.signal(signal.SIGTERM, signal.SIG_DFL)
    try:
        with pytest.raises(KeyboardInterrupt):
            pipeline.sweep([*SWEEP, *QUIET, f"out={tmp_path}"])
    finally:
        signal.signal(signal.SIGTERM, previous)
    with pytest.raises(InputError, match="has not finished"):
        pipeline.report(tmp_path)
    assert pipeline.resume(tmp_path).summary["attempts"][1]["found"] == 3
    assert_same_tables(tmp_path, reference)


def test_two_processes_cannot_write_one_folder(reference, tmp_path):
    out = tmp_path / "run"
    with paused(out, "sweep", *SWEEP, *QUIET, f"out={out}") as first:
        for second in (pipeline.resume, pipeline.report):
            with pytest.raises(InputError, match="Another process is writing"):
                second(out)
        with pytest.raises(InputError, match="already holds a run"):
            pipeline.sweep([*SWEEP, *QUIET, f"out={out}"])
        go_on(out)
        assert ended(first)[0] == 0
    assert_same_tables(out, reference)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
@pytest.mark.parametrize("spare_bytes", [100, None], ids=["in the journal", "for every file"])
def test_a_full_disk_is_a_clear_error_and_the_run_resumes(reference, tmp_path, spare_bytes):
    out = tmp_path / "run"
    with paused(out, "sweep", *SWEEP, *QUIET, f"out={out}") as process:
        limit = (out / "journal.bin").stat().st_size + spare_bytes if spare_bytes else 0
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (limit, limit))
        go_on(out)
        code, output = ended(process)
    assert code == 1
    assert "disk is full" in output and f"paclab resume {out}" in output and "Traceback" not in output
    assert pipeline.resume(out).summary["attempts"][1]["found"] == 2
    assert_same_tables(out, reference)
