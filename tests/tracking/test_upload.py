"""What a SQLite store holds after an upload."""

import contextlib
import json
import sqlite3
from pathlib import Path

import pytest

from kernels.errors import InputError
from pipeline.runs.folder import RunFolder
from pipeline.tracking import Tracker, started_early
from pipeline.tracking.environment import mlflow_environment
from pipeline.tracking.options import MlflowTracking, NoTracking
from pipeline.tracking.tracker import _spares
from pipeline.tracking.ui import serve
from tests.review.folders import HOSTILE, sweep_folder
from tests.runs.commands import ended, started
from tests.tracking.stores import client_of, contents, free_port, runs_of, send, wait_until

RATES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.5, 1, 2, 3, 5, 10, 20, 100)  # with 4 penalties, 57 settings


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    root = tmp_path_factory.mktemp("my runs")
    folder, uri = sweep_folder(root / "run", RATES, text=HOSTILE), f"sqlite:///{root}/mlflow.db"
    assert send(folder, uri) == []
    return folder, uri


def test_the_parent_states_the_answer_and_holds_the_record(sent):
    folder, uri = sent
    (parent,), _ = runs_of(uri, folder)
    tags = parent.data.tags
    assert parent.info.status == "FINISHED"
    assert parent.info.run_name.startswith("Sweep on ")
    assert "is sgd lr=0.1 l2=0.001." in " ".join(tags["mlflow.note.content"].split())
    assert "The best 50 of 57 settings" in tags["mlflow.note.content"]
    assert parent.data.metrics == {"best_error": pytest.approx(0.1), "test_error": 0.125}
    assert parent.data.params["config.seed"] == "0"
    assert (tags["paclab.code_version"], tags["paclab.data_hash"]) == ("0.1.0+abc", "0123456789abcdef" * 4)
    assert tags["paclab.command"].startswith("paclab sweep ")
    assert parent.inputs.dataset_inputs[0].dataset.digest == "0123456789abcdef" * 2
    files = {file.path for file in client_of(uri).list_artifacts(parent.info.run_id)}
    assert files >= {"results.csv", "results.parquet", "curves.parquet", "config.yaml", "summary.json"}
    assert json.loads((folder.path / "tracking.json").read_text())["run_id"] == parent.info.run_id


def test_artifacts_lie_beside_the_store_and_no_password_is_sent(sent):
    folder, _ = sent
    (summary,) = folder.path.parent.glob("mlruns/**/summary.json")
    for file in (summary, folder.path.parent / "mlflow.db"):
        assert b"ann:***@" in file.read_bytes()
        assert b"ann:secret" not in file.read_bytes()


def test_the_best_fifty_are_children_with_every_learner_among_them(sent):
    _, children = runs_of(sent[1], sent[0])
    assert [run.data.metrics["rank"] for run in children] == [*range(1, 50), 53]
    assert [children[0].info.run_name, children[-1].info.run_name] == ["sgd lr=0.1 l2=0.001", "perceptron"]
    assert {run.info.status for run in children} == {"FINISHED"}
    assert len({frozenset(run.data.metrics) for run in children[:49]}) == 1
    assert len({frozenset(run.data.params) for run in children[:49]}) == 1


def test_a_child_has_its_curve_and_separate_best_and_final_values(sent):
    best = runs_of(sent[1], sent[0])[1][0]
    curve = client_of(sent[1]).get_metric_history(best.info.run_id, "curve/val_error")
    assert [point.step for point in curve] == list(range(1, 11))
    assert best.data.metrics["val_error"] == pytest.approx(0.1)
    assert best.data.metrics["best_val_error"] == pytest.approx(0.091)
    assert best.data.params["learner.lr"] == "0.1"
    assert len(best.data.params["learner.odd_0_"]) == 6000


def test_a_second_upload_adds_nothing_and_mends_what_a_kill_left(sent):
    folder, uri = sent
    before, (_, children) = contents(uri, folder), runs_of(uri, folder)
    client = client_of(uri)
    client.update_run(children[0].info.run_id, status="RUNNING")
    client.create_run(children[9].info.experiment_id, 1, children[9].data.tags)
    client.create_run(children[9].info.experiment_id, 1, {**children[9].data.tags, "paclab.digest": "old"})
    assert send(folder, uri) == []
    assert contents(uri, folder) == before


def test_four_sweeps_share_a_new_store_and_divergence_is_a_tag(tmp_path):
    uri = f"sqlite:///{tmp_path}/mlflow.db"
    sweep = ["sweep", "data=gaussian", "concept=linear", "data.samples=100", "learner=sgd"]
    sweep += ["learner.lr=0.001,0.003,0.01,100,1000", "report.enabled=false", f"tracking.uri={uri}"]
    outs = [tmp_path / str(index) for index in range(4)]
    with contextlib.ExitStack() as stack:
        for process in [stack.enter_context(started(*sweep, f"out={out}")) for out in outs]:
            code, said = ended(process)
            assert code == 0 and "MLflow:     paclab ui" in said, said
    for out in outs:
        parents, children = runs_of(uri, RunFolder(out))
        assert [run.info.status for run in parents] == ["FINISHED"]
        assert [run.data.tags.get("paclab.diverged") for run in children] == [None] * 3 + ["true"] * 2
    with contextlib.closing(sqlite3.connect(tmp_path / "mlflow.db")) as database:
        assert database.execute("SELECT count(*) FROM runs").fetchone() == (24,)
        worst = database.execute("SELECT max(is_nan), max(abs(value)) FROM metrics").fetchone()
    assert worst[0] == 0 and worst[1] < 1e300  # SQLite would hold infinity as the largest float


def test_a_deleted_experiment_is_named_with_the_remedy_during_the_run_and_after_it(sent, tmp_path, capsys):
    client = client_of(sent[1])
    experiment = client.create_experiment("old", tmp_path.as_uri())
    client.delete_experiment(experiment)
    capsys.readouterr()
    with Tracker(MlflowTracking(uri=sent[1], experiment="old")) as tracker:
        tracker.start(sweep_folder(tmp_path))
        assert '"old" was deleted' in wait_until(lambda: capsys.readouterr().err.strip())
        missing, reason = tracker.finish("FINISHED")
    assert "the parent run" in missing
    assert '"old" was deleted' in reason and f"restore -x {experiment}" in reason


def test_a_store_of_another_version_is_left_alone(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "old.db")) as database:
        database.executescript("CREATE TABLE alembic_version AS SELECT '451aebb31d03' AS version_num")
    before = (tmp_path / "old.db").read_bytes()
    with pytest.raises(InputError, match="mlflow db upgrade"):
        serve(str(tmp_path / "old.db"), browser=False)
    assert (tmp_path / "old.db").read_bytes() == before


def test_a_password_with_a_slash_is_neither_saved_nor_printed(tmp_path):
    folder = sweep_folder(tmp_path)
    said = send(folder, f"postgresql+psycopg2://ann:sec/ret@127.0.0.1:{free_port()}/runs")
    for text in (" ".join(said), (folder.path / "tracking.json").read_text()):
        assert "ann:***@" in text and "sec/ret" not in text


def test_a_process_started_early_serves_the_first_tracker_or_is_ended(sent):
    with started_early():
        (unused,) = _spares
        with Tracker(NoTracking()):
            assert unused.poll() is not None
    with started_early():
        (early,) = _spares
        with Tracker(MlflowTracking(uri=sent[1])) as tracker:
            assert tracker._process is early
            tracker.start(sent[0])
            assert tracker.finish("FINISHED") == []


def test_no_tracking_leaves_no_trace(tmp_path):
    folder = sweep_folder(tmp_path)
    with Tracker(NoTracking()) as tracker:
        tracker.start(folder)
        assert tracker.finish("FINISHED") == []
    assert not folder.has("tracking.json")


def test_telemetry_is_off_whatever_the_user_has_set(monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "false")
    monkeypatch.delenv("DO_NOT_TRACK", raising=False)
    environment = mlflow_environment()
    assert (environment["MLFLOW_DISABLE_TELEMETRY"], environment["MLFLOW_MODEL_CATALOG_URI"]) == ("true", "")
    if Path("/proc/self").exists():
        with Tracker(MlflowTracking(uri="sqlite:///unused.db")) as tracker:
            started_with = Path(f"/proc/{tracker._process.pid}/environ").read_text()
        assert "MLFLOW_DISABLE_TELEMETRY=true" in started_with
