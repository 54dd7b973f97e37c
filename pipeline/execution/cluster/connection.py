"""Joins a Ray cluster, or starts one that listens on loopback only and contacts nothing outside."""

import contextlib
import logging
import os
import socket
import tempfile
import threading
import urllib.parse
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import ray
from ray._private import ray_constants, services
from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled

from kernels.errors import InputError
from pipeline.execution.environment import overlaid
from pipeline.execution.software import source_copy

REACH_SECONDS = 5
LOOPBACK = ("localhost", "127.0.0.1", "::1")
LONGEST_TEMPORARY_FOLDER = 18  # Ray's socket paths, which lie below it, may have 103 bytes
# Ray reads these from the environment once, on import, which may be long past.
CONSTANTS = {
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": True,  # leaves the caller's signal handlers alone
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": False,  # else `uv run` has Ray start the workers through uv
}

_ONE_AT_A_TIME = threading.Lock()  # a process has one connection to Ray


def private_environment(home: Path) -> dict[str, str]:
    """The variables under which Ray's processes stay on this machine. Writes one file in `home`."""
    # Without this file the head asks the clouds' metadata addresses where it runs, and no switch stops it.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    return {
        "HOME": str(home),
        "RAY_TMPDIR": str(home),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on every system: bind to 127.0.0.1
        "RAY_worker_niceness": "0",  # else any other busy process starves the workers
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled:",  # a head reports once that reporting is off
    }


def private_home() -> tempfile.TemporaryDirectory[str]:
    parent = os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()
    fits = len(parent) <= LONGEST_TEMPORARY_FOLDER
    return tempfile.TemporaryDirectory(
        prefix="ray-", dir=parent if fits else "/tmp", ignore_cleanup_errors=True
    )


@contextlib.contextmanager
def connected(address: str | None, cores: int) -> Iterator[str]:
    """Yields a name for the cluster. One that was started here ends with the block; others stay up."""
    with _ONE_AT_A_TIME, contextlib.ExitStack() as stack:
        if ray.is_initialized():
            yield _borrow(address)
            return
        if address in (None, "auto"):
            address = _running_cluster(required=address == "auto")
        if address == "local":
            home = Path(stack.enter_context(private_home()))
            stack.callback(ray.shutdown)
            _start(home, cores)
            yield "a new local Ray"
        else:
            stack.callback(ray.shutdown)
            _join(str(address))
            yield f"the Ray cluster at {address}"


def _borrow(address: str | None) -> str:
    current = ray.get_runtime_context().gcs_address
    if address not in (None, "auto", current):
        raise InputError(
            f"This process is already connected to Ray at {current}. "
            "Leave out executor.address to use that cluster, or call ray.shutdown() first."
        )
    return f"the Ray cluster at {current}"


def _running_cluster(required: bool) -> str:
    found = services.get_ray_address_from_environment(None, None)  # type: ignore[arg-type]
    if required and not found:
        raise InputError("No Ray cluster is running here: set executor.address to HOST:PORT or to local.")
    return found or "local"


def _start(home: Path, cores: int) -> None:
    ensure_token_if_auth_enabled()  # Ray's usual token file, made before HOME points elsewhere
    token = os.environ.get("RAY_AUTH_TOKEN_PATH") or str(Path.home() / ".ray" / "auth_token")
    _init(
        private_environment(home) | {"RAY_AUTH_TOKEN_PATH": token},
        on_loopback=True,
        address="local",
        num_cpus=cores,
        include_dashboard=False,
        workers={"HOME": str(Path.home())},  # where the caches of compiled code are
    )


def _join(address: str) -> None:
    try:
        parts = urllib.parse.urlsplit(address if "://" in address else f"//{address}")
        if not (parts.hostname and parts.port) or parts.scheme not in ("", "ray"):
            raise ValueError("it is not of the form HOST:PORT")
        socket.create_connection(
            (parts.hostname, parts.port), REACH_SECONDS
        ).close()  # Ray would retry for minutes
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Ray cluster answers at executor.address={address}: {error}. "
            "Give the head's address (often port 6379), or executor.address=local to start one."
        ) from None
    if not parts.scheme and not services.find_node_ids():
        raise InputError(
            f"This machine is not a node of the Ray cluster at {address}. Run paclab on one of its nodes, "
            "submit it as a Ray job, or use the head's client port: executor.address=ray://HEAD:10001."
        )
    try:
        _init({}, on_loopback=parts.hostname in LOOPBACK, address=address, workers={})
    except ray.exceptions.AuthenticationError as error:
        raise InputError(
            f"The Ray cluster at {address} needs its token. Set RAY_AUTH_TOKEN or RAY_AUTH_TOKEN_PATH, "
            f"or copy the head's ~/.ray/auth_token. Ray says: {error}"
        ) from None
    except (ConnectionError, RuntimeError) as error:
        raise InputError(f"Joining the Ray cluster at {address} failed: {error.__cause__ or error}") from None


def _init(environment: dict[str, str], on_loopback: bool, workers: dict[str, str], **arguments: Any) -> None:
    """`ray.init` under settings that last only for the call."""
    constants: dict[str, Any] = CONSTANTS | ({"ENABLE_RAY_CLUSTER": False} if on_loopback else {})
    with (
        source_copy() as code,
        overlaid(RAY_OVERRIDE_JOB_RUNTIME_ENV="1", **environment),
        mock.patch.multiple(ray_constants, **constants),
    ):
        # With py_modules, a `pipeline` or `kernels` at the driver's path would come first on the workers.
        runtime_env = {"working_dir": code, "env_vars": workers}
        ray.init(logging_level=logging.ERROR, log_to_driver=False, runtime_env=runtime_env, **arguments)
