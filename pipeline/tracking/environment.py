"""The environment of every MLflow process that paclab starts."""

import os
import sys
from pathlib import Path

NOTHING_OUTBOUND = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_ENABLE_REMOTE_ASSISTANT": "false",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}
_PLAIN = {
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ASYNC_LOGGING": "false",  # a failed write would go unnoticed
    "MLFLOW_UV_AUTO_DETECT": "false",
    "MLFLOW_LOG_UV_FILES": "false",
    "MLFLOW_RECORD_ENV_VARS_IN_MODEL_LOGGING": "false",
    "OPENBLAS_NUM_THREADS": "1",
}
# MLflow's own defaults wait four minutes for a dead server. The user's values win over these.
_IMPATIENT = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    "PGCONNECT_TIMEOUT": "10",
}


def mlflow_environment() -> dict[str, str]:
    """This process's variables and import path, with everything that calls outside switched off."""
    paths = [path for path in sys.path if path] + [str(Path(__file__).parents[2])]
    return {**_IMPATIENT, **os.environ, **_PLAIN, **NOTHING_OUTBOUND, "PYTHONPATH": os.pathsep.join(paths)}


def python_module(name: str) -> list[str]:
    """The command that runs a module, which no file in the working folder can stand in for."""
    return [sys.executable, "-P", "-m", name]
