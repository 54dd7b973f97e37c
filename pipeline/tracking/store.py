"""Opening an MLflow store, and finding the experiment in it."""

import contextlib
import json
import os
import re
import sqlite3
import tempfile
from pathlib import Path

import mlflow
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Experiment
from mlflow.exceptions import MlflowException

from kernels.backends.cpu import cache_folder
from kernels.errors import InputError
from pipeline.passwords import without_password
from pipeline.review.text import printable
from pipeline.tracking.location import sqlite_file, sqlite_uri

_BUSY_SECONDS = 30
_REVISION = "SELECT version_num FROM alembic_version"
_DATABASE_SERVER = re.compile(r"(postgresql|mysql|mssql)[+:]")


def preload(uri: str) -> None:
    """Do the slow work that touches no store."""
    if sqlite_file(uri):
        import mlflow.store.tracking.sqlalchemy_store  # noqa: F401

        _empty_store()


def _empty_store() -> dict:
    """The revision and SQL of a new store. Migrating one takes seconds, so the result is cached."""
    cached = cache_folder() / f"mlflow-{mlflow.__version__}-empty-store.json"
    with FileLock(cached.with_suffix(".lock")):
        if not cached.exists():
            with tempfile.TemporaryDirectory(dir=cached.parent) as scratch:
                file, result = Path(scratch, "empty.db"), Path(scratch, "result")
                from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

                SqlAlchemyStore(sqlite_uri(file), scratch).engine.dispose()
                with contextlib.closing(sqlite3.connect(file)) as database:
                    statements = list(database.iterdump())[1:-1]  # without BEGIN and COMMIT
                    result.write_text(json.dumps({"revision": _revision(database), "sql": statements}))
                os.replace(result, cached)
    return json.loads(cached.read_text())


def _revision(database: sqlite3.Connection) -> str | None:
    with contextlib.suppress(sqlite3.OperationalError):
        return (database.execute(_REVISION).fetchone() or [None])[0]
    return None


def _check_revision(revision: str | None, store: str) -> None:
    """MLflow would migrate an older store in place, and lock its owner's older MLflow out of it."""
    if revision != _empty_store()["revision"]:
        raise InputError(
            f"{printable(store)} is not a store of MLflow {mlflow.__version__}, and was left as it is. "
            "Set tracking.uri to another store, or back this one up and run `mlflow db upgrade` on it."
        )


def _prepare_sqlite(file: Path) -> None:
    """Fill a new store in one transaction, so that neither a rival nor a kill can leave half of one."""
    statements = _empty_store()["sql"]
    file.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(sqlite3.connect(file, _BUSY_SECONDS, isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        if database.execute("SELECT 1 FROM sqlite_master").fetchone() is None:
            for statement in statements:
                database.execute(statement)
            database.execute("UPDATE experiments SET artifact_location = ?", [_artifacts_beside(file, "0")])
        _check_revision(_revision(database), str(file))
        database.execute("COMMIT")


def _check_database(uri: str) -> None:
    """A database server may hold other tables too. Without MLflow's, MLflow will create them."""
    import sqlalchemy

    with sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).connect() as database:
        if sqlalchemy.inspect(database).has_table("alembic_version"):
            _check_revision(database.exec_driver_sql(_REVISION).scalar(), without_password(uri))


def _artifacts_beside(file: Path, experiment: str) -> str:
    return (file.parent / "mlruns" / re.sub(r"[^\w-]", "_", experiment, flags=re.ASCII)[:80]).as_uri()


def connect(uri: str) -> MlflowClient:
    if file := sqlite_file(uri):
        _prepare_sqlite(file)
    elif _DATABASE_SERVER.match(uri):
        _check_database(uri)
    mlflow.set_tracking_uri(uri)
    return MlflowClient(uri)


def _find(client: MlflowClient, name: str) -> Experiment | None:
    experiment = client.get_experiment_by_name(name)
    if experiment is not None and experiment.lifecycle_stage != "active":
        raise InputError(
            f'The MLflow experiment "{printable(name)}" was deleted. Set tracking.experiment to another '
            f"name, or bring it back with `mlflow experiments restore -x {experiment.experiment_id}`."
        )
    return experiment


def experiment_id(client: MlflowClient, name: str) -> str:
    """The experiment's id. A new one on SQLite keeps its artifacts beside the database."""
    if found := _find(client, name):
        return found.experiment_id
    file = sqlite_file(client.tracking_uri)
    try:
        return client.create_experiment(
            name,
            _artifacts_beside(file, name) if file else None,
            {"mlflow.experimentKind": "custom_model_development"},  # the dashboard opens on runs, not traces
        )
    except MlflowException as error:
        if error.error_code == "RESOURCE_ALREADY_EXISTS" and (rivals := _find(client, name)):
            return rivals.experiment_id
        raise


def inspect(uri: str, name: str) -> str:
    """What a run would find in the store."""
    file = sqlite_file(uri)
    if file and not file.exists():
        folder = next(parent for parent in file.parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(f"{printable(folder)} is not a writable folder. Set tracking.uri elsewhere.")
        return "the first run will create the store."
    found = _find(connect(uri), name)
    return f'it answers, and experiment "{printable(name)}" {"exists" if found else "will be created"}.'
