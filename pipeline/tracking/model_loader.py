"""Goes into each MLflow model, where `mlflow.pyfunc.load_model` calls it."""

import sys
from pathlib import Path
from typing import Any


def _load_pyfunc(path: str) -> Any:
    # Last on the path, so that the model's copy of the code never hides an installed paclab.
    sys.path.append(str(Path(path).with_name("paclab.zip")))
    from pipeline.model import load

    return load(path)
