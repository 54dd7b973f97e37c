"""The versions of all that can affect a result, on the driver or on a worker."""

import contextlib
import functools
import hashlib
import importlib.metadata
import platform
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

PACKAGES = [Path(__file__).parents[2] / name for name in ("kernels", "pipeline")]
LIBRARIES = ("numpy", "scipy", "numba", "pandas", "optuna", "cupy", "ray")


@functools.cache
def source_digest() -> str:
    sources = sorted(path for top in PACKAGES for kind in ("*.py", "*.h") for path in top.rglob(kind))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:12]


@contextlib.contextmanager
def source_copy() -> Iterator[str]:
    """A temporary folder with paclab's packages and nothing else, for shipping to a cluster."""
    with tempfile.TemporaryDirectory() as folder:
        for package in PACKAGES:
            shutil.copytree(package, Path(folder, package.name), ignore=shutil.ignore_patterns("__pycache__"))
        yield folder


def code_version() -> str:
    """The release, and a digest of the sources that tells edited copies of it apart."""
    try:
        release = importlib.metadata.version("paclab")
    except importlib.metadata.PackageNotFoundError:  # a Ray job runs from an uploaded folder
        release = "0"
    return f"{release}+{source_digest()}"


def versions() -> dict[str, str]:
    """Python's, and those of the libraries that this process has loaded."""
    loaded = {name: getattr(sys.modules.get(name), "__version__", None) for name in LIBRARIES}
    return {"python": platform.python_version()} | {name: text for name, text in loaded.items() if text}
