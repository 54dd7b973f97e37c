"""Who may write a folder: one process at a time, and a new run only where there is none."""

import contextlib
import itertools
import shlex
import time
from collections.abc import Iterator
from pathlib import Path

import filelock

from kernels.errors import InputError
from pipeline.runs.folder import CONFIG, PARTIAL, RunFolder

LOCK = ".lock"


def resume_command(folder: RunFolder) -> str:
    return shlex.join(["paclab", "resume", str(folder.path)])


def refuse_used(folder: RunFolder) -> None:
    """Passes a folder that is absent, empty, or was left by a run that died before its first file."""
    path = folder.path
    if (path / CONFIG).exists():
        raise InputError(
            f"{path} already holds a run, and a new run never overwrites one. "
            f"Set out= to another folder, or finish that run with: {resume_command(folder)}"
        )
    if path.is_file() or any(not entry.name.startswith((LOCK, PARTIAL)) for entry in path.glob("*")):
        raise InputError(f"out={path} is in use: set out to a new or empty folder.")


@contextlib.contextmanager
def locked(folder: RunFolder) -> Iterator[RunFolder]:
    """Holds the folder's lock, which the system releases if this process dies."""
    lock = filelock.FileLock(folder.path / LOCK, timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(
            f"Another process is writing {folder.path}. Wait for it to end, or stop it."
        ) from None
    except OSError as error:
        raise InputError(f"{folder.path} cannot be written: {error.strerror}.") from None
    try:
        for leftover in folder.path.rglob(f"{PARTIAL}*"):
            leftover.unlink(missing_ok=True)
        yield folder
    finally:
        lock.release()


@contextlib.contextmanager
def claimed(out: str | None, name: str) -> Iterator[RunFolder]:
    """The locked folder of a new run: `out`, or a fresh one under `outputs/`."""
    try:
        folder = RunFolder(out or _fresh_path(name))
        folder.path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"The run folder {error.filename} cannot be made: {error.strerror}. Set out= to another place."
        ) from None
    with locked(folder):
        refuse_used(folder)
        yield folder


def _fresh_path(name: str) -> Path:
    Path("outputs").mkdir(exist_ok=True)
    stem = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{name}"
    numbers = itertools.count(2)
    path = Path("outputs", stem)
    while True:
        try:
            path.mkdir()
        except FileExistsError:
            path = Path("outputs", f"{stem}_{next(numbers)}")
        else:
            return path
