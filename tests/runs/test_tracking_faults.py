"""Runs against a real MLflow server, with the server or the driver dying."""

import signal

import pytest

import pipeline
from pipeline.runs.folder import RunFolder
from tests.runs.commands import SWEEP, assert_same_tables, ended, go_on, paused
from tests.tracking.stores import Server, contents, runs_of, wait_until


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    server = Server(f"sqlite:///{folder}/mlflow.db", folder / "artifacts")
    yield server
    server.kill()


def arguments(server, out):
    return [*SWEEP, "report.enabled=false", f"tracking.uri={server.uri}", f"out={out}"]


def statuses(server, out):
    return [[run.info.status for run in runs] for runs in runs_of(server.uri, RunFolder(out))]


def test_what_a_dead_server_missed_is_sent_by_resume_once(server, reference, tmp_path, capsys):
    """One run loses the server in the middle, and another never has it."""
    dying, dead = tmp_path / "dying", tmp_path / "dead"
    server.start()
    with paused(dying, "sweep", *arguments(server, dying)) as process:
        wait_until(lambda: statuses(server, dying) == [["RUNNING"], []])
        server.kill()
        go_on(dying)
        code, output = ended(process, seconds=90)
    assert (code, pipeline.sweep(arguments(server, dead)).exit_code) == (0, 0)
    for out, said in ((dying, output), (dead, capsys.readouterr().err)):
        assert "Not sent to MLflow" in said and f"paclab resume {out}" in said
        assert_same_tables(out, reference)

    server.start()
    for out in (dying, dead):
        assert len(pipeline.resume(out).summary["attempts"]) == 1
        assert statuses(server, out) == [["FINISHED"], ["FINISHED"] * 3]
    sent = contents(server.uri, RunFolder(dying))
    pipeline.resume(dying)
    assert contents(server.uri, RunFolder(dying)) == sent


def test_an_interrupted_then_killed_run_is_one_run_in_mlflow(server, reference, tmp_path):
    out = tmp_path / "run"
    server.start()
    turns = [(signal.SIGTERM, 2, ["sweep", *arguments(server, out)]), (signal.SIGKILL, 4, ["resume", out])]
    for number, shards, command in turns:
        with paused(out, *command, after=shards) as process:
            wait_until(lambda: statuses(server, out) == [["RUNNING"], []])
            process.send_signal(number)
            ended(process, seconds=30)
        go_on(out)
        wait_until(lambda: statuses(server, out) == [["KILLED"], []])
    assert pipeline.resume(out).summary["attempts"][2]["found"] == 4
    assert statuses(server, out) == [["FINISHED"], ["FINISHED"] * 3]
    assert_same_tables(out, reference)
