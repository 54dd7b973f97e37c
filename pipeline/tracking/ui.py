"""`paclab ui`: MLflow's dashboard on the right store, on loopback."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
import webbrowser
from pathlib import Path

from kernels.errors import InputError
from pipeline.passwords import redacted, without_password
from pipeline.review.text import printable
from pipeline.tracking.environment import mlflow_environment, python_module
from pipeline.tracking.location import last_used, sqlite_file, sqlite_uri
from pipeline.tracking.options import MlflowTracking
from pipeline.tracking.tracker import check

HOST, FIRST_PORT = "127.0.0.1", 5000
_VIEW = "?workflowType=machine_learning"  # runs and models in the side bar, rather than traces and prompts


def _of_run(folder: Path) -> tuple[str, str]:
    """A run folder's store, and the page of its run there."""
    from pipeline.runs.folder import RunFolder

    note = folder / "tracking.json"
    state = json.loads(note.read_text()) if note.exists() else {}
    uri = state.get("uri") or RunFolder(folder).config.get("tracking", {}).get("uri")
    if not uri:
        raise InputError(f"{printable(folder)} ran with tracking=none. Open its report.html instead.")
    if without_password(own := os.environ.get("MLFLOW_TRACKING_URI", "")) == uri:
        uri = own  # with its password
    page = f"/#/experiments/{state['experiment_id']}/runs/{state['run_id']}" if "run_id" in state else ""
    return uri, page


def find_store(target: str | None) -> tuple[str, str]:
    """The URI to show, and the page to open there.

    Without a target: MLFLOW_TRACKING_URI, the nearest mlflow.db from here upwards, or the store used last.
    """
    target = (target or os.environ.get("MLFLOW_TRACKING_URI", "")).removeprefix("tracking.uri=")
    path = Path(target).expanduser().absolute()
    nearby = [folder / "mlflow.db" for folder in (path, *path.parents) if (folder / "mlflow.db").is_file()]
    if "://" in target:
        uri, page = target, ""
    elif (path / "summary.json").is_file():
        uri, page = _of_run(path)
    elif path.is_file():
        uri, page = sqlite_uri(path), ""
    elif path.is_dir() and nearby:
        uri, page = sqlite_uri(nearby[0]), ""
    elif not target and (last := last_used()):
        uri, page = last, ""
    else:
        raise InputError(f"No MLflow store at {printable(path)}. Name a run folder, a database or a URI.")
    if (file := sqlite_file(uri)) and not file.is_file():
        raise InputError(
            f"The MLflow store {printable(file)} is gone. Name a run folder, a database or a URI."
        )
    return uri, page


def _free_port(wanted: int | None) -> int:
    for port in [wanted] if wanted else range(FIRST_PORT, FIRST_PORT + 100):
        with contextlib.suppress(OSError, OverflowError), socket.create_server((HOST, port)):
            return port
    raise InputError(f"Port {wanted or FIRST_PORT} cannot be used. Choose another with --port.")


def _wait_until_up(server: subprocess.Popen, port: int) -> bool:
    while server.poll() is None:
        with contextlib.suppress(OSError), socket.create_connection((HOST, port), 1):
            return True
        time.sleep(0.1)
    return False


def _open(address: str, store: str, browser: bool) -> None:
    address += _VIEW if "#" in address else f"/#/experiments{_VIEW}"
    print(printable(f"Dashboard of {without_password(store)}: {without_password(address)}"), flush=True)
    if browser:
        webbrowser.open(address)


def serve(target: str | None = None, port: int | None = None, browser: bool = True) -> int:
    """Run the dashboard until interrupted, and return the exit code. A tracking server is its own."""
    uri, page = find_store(target)
    if uri.startswith(("http://", "https://")):
        _open(uri.rstrip("/") + page, "the tracking server", browser)
        return 0
    port = _free_port(port)
    check(MlflowTracking(uri=uri, experiment="paclab ui"))  # the server would migrate an older store in place
    command = [*python_module("mlflow"), "server", "--host", HOST, "--port", str(port), "--workers", "1"]
    # In the environment, a password does not show in the list of processes.
    environment = {**mlflow_environment(), "MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_TRACKING_URI": uri}
    file = sqlite_file(uri)
    print("Starting MLflow; Ctrl-C stops it.", flush=True)
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        server = subprocess.Popen(
            command, env=environment, cwd=file and file.parent, stdout=log, stderr=log, start_new_session=True
        )
        stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        handlers = [signal.signal(stop, signal.default_int_handler) for stop in stops]
        try:
            if _wait_until_up(server, port):
                _open(f"http://{HOST}:{port}{page}", uri, browser)
            server.wait()
        except KeyboardInterrupt:
            return 0
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGTERM)  # the server's own workers too
            server.wait()
            for stop, handler in zip(stops, handlers, strict=True):
                signal.signal(stop, handler)
        log.seek(0)
        raise InputError(f"MLflow's server stopped: {printable(redacted(log.read()[-600:].strip()))}")
