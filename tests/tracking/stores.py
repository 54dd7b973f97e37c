"""Real MLflow servers and stores for the tests, and plain views of what they hold."""

import contextlib
import glob
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request

import pytest

from pipeline.tracking import Tracker
from pipeline.tracking.environment import mlflow_environment, python_module
from pipeline.tracking.options import MlflowTracking


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return result


def answers(url):
    with contextlib.suppress(OSError), urllib.request.urlopen(url, timeout=30):
        return True
    return False


class Server:
    """`mlflow server` on a fixed port, which can be started, frozen, killed and started again."""

    def __init__(self, database, folder):
        self.port, self.process = free_port(), None
        self.uri = f"http://127.0.0.1:{self.port}"
        self._arguments = ["--backend-store-uri", database, "--artifacts-destination", str(folder)]

    def start(self):
        if self.process is None:
            address = ["--host", "127.0.0.1", "--port", str(self.port), "--workers", "1"]
            command = [*python_module("mlflow"), "server", *address, *self._arguments]
            self.process = subprocess.Popen(command, env=mlflow_environment(), start_new_session=True)
            wait_until(lambda: answers(f"{self.uri}/api/2.0/mlflow/experiments/search?max_results=1"))

    def signal(self, number):
        os.killpg(self.process.pid, number)

    def kill(self):
        if self.process is not None:
            self.signal(signal.SIGKILL)
            self.process.wait()
            self.process = None


@contextlib.contextmanager
def postgresql():
    """The URI of a new, empty PostgreSQL database."""
    pytest.importorskip("psycopg2")
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    programs = os.path.dirname(found or pytest.skip("no PostgreSQL"))
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [os.path.join(programs, program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "mlflow", "-A", "trust", "-E", "UTF8", "--no-sync")
        run("pg_ctl", "-w", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F", "-l", f"{folder}/log", "start")
        try:
            yield f"postgresql+psycopg2://mlflow@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


def send(folder, uri, **options):
    """Upload a finished folder as a run does, and return what was not sent."""
    with Tracker(MlflowTracking(uri=uri, **options)) as tracker:
        tracker.start(folder)
        tracker.tables_ready()
        return tracker.finish("FINISHED")


def client_of(uri):
    from mlflow import MlflowClient

    return MlflowClient(uri)


def runs_of(uri, folder):
    """A run folder's parents and children in a store."""
    client = client_of(uri)
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    runs = client.search_runs(experiments, f"tags.`paclab.run_id` = '{folder.summary['run_id']}'")
    children = [run for run in runs if "mlflow.parentRunId" in run.data.tags]
    return [run for run in runs if "mlflow.parentRunId" not in run.data.tags], children


def contents(uri, folder):
    """Everything that a repeated upload could add to."""
    client = client_of(uri)
    parents, children = runs_of(uri, folder)
    return {
        run.info.run_id: (
            run.to_dictionary(),
            {key: len(client.get_metric_history(run.info.run_id, key)) for key in run.data.metrics},
            sorted(file.path for file in client.list_artifacts(run.info.run_id)),
        )
        for run in parents + children[:2]
    } | {"children": sorted(run.info.run_id for run in children)}
