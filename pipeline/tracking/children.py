"""Writing child runs: through MLflow's client, or many at once into a SQLite store.

The client has no call for several runs, and spends five transactions and over 20 ms on each.
"""

import sqlite3
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, Run

from pipeline.tracking.content import Child

_METRIC = "run_uuid key value timestamp step is_nan"
_COLUMNS = {
    "runs": "run_uuid name user_id status start_time end_time experiment_id artifact_uri "
    "lifecycle_stage source_type source_name source_version entry_point_name deleted_time",
    "tags": "run_uuid key value",
    "params": "run_uuid key value",
    "metrics": _METRIC,
    "latest_metrics": _METRIC,
}


@dataclass(frozen=True)
class NewRun:
    child: Child
    start: int  # in milliseconds
    tags: dict[str, str]  # the child's own, and those that tie it to its parent


def create(client: MlflowClient, experiment: Experiment, new: NewRun) -> None:
    complete(
        client, client.create_run(experiment.experiment_id, new.start, new.tags, new.child.name), new.child
    )


def complete(client: MlflowClient, run: Run, child: Child) -> None:
    """Can be repeated: MLflow skips equal parameters and metrics."""
    start = run.info.start_time
    client.log_batch(
        run.info.run_id,
        [Metric(key, value, start, step) for key, value, step in child.metrics],
        [Param(key, value) for key, value in child.params.items()],
    )
    client.set_terminated(run.info.run_id, child.status, start)


def can_insert(database: sqlite3.Connection) -> bool:
    """Whether the tables are those that `insert` fills. Another MLflow's are left to its client."""
    query = "SELECT name FROM pragma_table_info(?)"
    return all(
        {name for (name,) in database.execute(query, [table])} == set(columns.split())
        for table, columns in _COLUMNS.items()
    )


def insert(database: sqlite3.Connection, experiment: Experiment, runs: Sequence[NewRun]) -> None:
    """The rows that `create` would leave, in one transaction."""
    rows: dict[str, list[tuple[Any, ...]]] = {table: [] for table in _COLUMNS}
    for new in runs:
        child, start, run = new.child, new.start, uuid.uuid4().hex
        artifacts = f"{experiment.artifact_location.rstrip('/')}/{run}/artifacts"
        own = (run, child.name, new.tags["mlflow.user"], child.status, start, start, experiment.experiment_id)
        rows["runs"].append((*own, artifacts, "active", "UNKNOWN", "", "", "", None))
        rows["tags"] += [(run, *tag) for tag in (new.tags | {"mlflow.runName": child.name}).items()]
        rows["params"] += [(run, *param) for param in child.params.items()]
        points = [
            (run, key, value, start, step, False) for key, value, step in sorted(set(child.metrics), key=_age)
        ]
        rows["metrics"] += points
        rows["latest_metrics"] += {point[1]: point for point in points}.values()
    with database:
        database.execute("BEGIN IMMEDIATE")
        for table, columns in _COLUMNS.items():
            names = columns.split()
            statement = f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
            database.executemany(statement, rows[table])


def _age(metric: tuple[str, float, int]) -> tuple[int, float]:
    """MLflow shows a metric's point of the greatest step, and of those the greatest value."""
    return metric[2], metric[1]
