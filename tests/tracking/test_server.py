"""A real `mlflow server` on PostgreSQL: dead at the start, frozen, and dying in mid-upload."""

import signal

import pytest

import pipeline
from kernels.errors import InputError
from pipeline.runs.folder import RunFolder
from pipeline.tracking import Tracker, check
from pipeline.tracking.options import MlflowTracking
from tests.review.folders import HOSTILE, sweep_folder
from tests.tracking.stores import Server, client_of, contents, postgresql, runs_of, send, wait_until


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Not yet started."""
    with postgresql() as database:
        server = Server(database, tmp_path_factory.mktemp("artifacts"))
        yield server
        server.kill()


def test_a_run_finishes_without_its_server_and_resume_uploads_it_once(server, tmp_path, capsys):
    server.kill()
    with pytest.raises(InputError, match="refused"):
        check(MlflowTracking(uri=server.uri))
    run = pipeline.sweep(
        [
            "learner=sgd",
            "learner.lr=0.01,0.1,1",
            "device=cpu",
            f"out={tmp_path}",
            f"tracking.uri={server.uri}",
        ]
    )
    said = capsys.readouterr().err
    assert run.exit_code == 0 and len(run.results) == 3
    assert f"Not sent to MLflow at {server.uri}: the parent run" in said and "paclab resume" in said

    server.start()
    folder = RunFolder(tmp_path)
    pipeline.resume(tmp_path)
    (parent,), children = runs_of(server.uri, folder)
    assert [each.info.status for each in (parent, *children)] == ["FINISHED"] * 4
    files = {file.path for file in client_of(server.uri).list_artifacts(parent.info.run_id)}
    assert files >= {"report.html", "plots", "results.csv", "model.npz"}
    before = contents(server.uri, folder)
    pipeline.resume(tmp_path)
    assert contents(server.uri, folder) == before
    assert len(client_of(server.uri).search_logged_models([parent.info.experiment_id])) == 1


def test_a_server_that_stops_answering_is_given_up(server, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    server.start()
    server.signal(signal.SIGSTOP)
    try:
        missing, reason = send(sweep_folder(tmp_path), server.uri)
    finally:
        server.signal(signal.SIGCONT)
    assert "the parent run" in missing and "timed out" in reason


def test_a_server_that_dies_in_mid_upload_ends_up_with_each_run_once(server, tmp_path):
    server.start()
    folder = sweep_folder(tmp_path, rates=[2.0**power for power in range(-8, 8)], text=HOSTILE)
    with Tracker(MlflowTracking(uri=server.uri, children="all")) as tracker:
        tracker.start(folder)
        tracker.tables_ready()
        wait_until(lambda: runs_of(server.uri, folder)[1])
        server.kill()
        missing, _ = tracker.finish("FINISHED")
    assert "child runs" in missing and "the parent run" not in missing

    server.start()
    assert send(folder, server.uri, children="all") == []
    (parent,), children = runs_of(server.uri, folder)
    assert sorted(int(run.data.params["setting"]) for run in children) == list(range(65))
    assert {run.info.status for run in (parent, *children)} == {"FINISHED"}


def test_a_database_of_an_older_mlflow_is_not_migrated():
    import sqlalchemy

    with postgresql() as uri:
        engine = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)
        with engine.begin() as database:
            database.exec_driver_sql("CREATE TABLE alembic_version AS SELECT '451aebb31d03' AS version_num")
        with pytest.raises(InputError, match="mlflow db upgrade"):
            check(MlflowTracking(uri=uri))
        assert sqlalchemy.inspect(engine).get_table_names() == ["alembic_version"]
