"""What `mlflow.pyfunc.load_model` calls to load a winner."""

from typing import Any


def _load_pyfunc(path: str) -> Any:
    from pipeline.model import load

    return load(path)
