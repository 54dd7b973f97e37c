"""A sweep's winners as MLflow models."""

import functools
import io
import platform
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput, Run
from mlflow.models import Model

from pipeline.review.record import Record
from pipeline.tracking.content import clean_value

MOST_MODELS = 20  # further problems' winners are artifacts only
_ROOT = Path(__file__).parents[2]
# paclab is on no package index, so the model carries its code and names only what that code imports.
_REQUIREMENTS = ("mlflow", "numpy", "scipy", "pandas", "pyarrow")
_PACKAGES = ("kernels", "pipeline/data", "pipeline/model")


def send_models(client: MlflowClient, parent: Run, record: Record, step: Callable[[], None]) -> None:
    """Log each winner once, as `model`, or as `model_<problem>` when there are several problems."""
    problems = [problem for problem in record.problems if (problem.get("winner") or {}).get("model")]
    if not problems:
        return
    experiment, run = parent.info.experiment_id, parent.info.run_id
    present = list(client.search_logged_models([experiment], f"source_run_id = '{run}'", max_results=50))
    linked = {output.model_id for output in parent.outputs.model_outputs} if parent.outputs else set()
    for problem in problems[:MOST_MODELS]:
        step()
        winner: dict[str, Any] = problem["winner"]
        name = "model" if len(record.problems) == 1 else f"model_{problem['index']}"
        params = {key: clean_value(winner[key]) for key in ("setting", "learner", "label")}
        model = None
        for old in (old for old in present if old.name == name):
            if model is None and old.status == "READY" and old.params == params:
                model = old
            else:
                client.delete_logged_model(old.model_id)
        if model is None:
            model = client.create_logged_model(experiment, name, run, params=params)
            with tempfile.TemporaryDirectory() as scratch:
                _save(record.folder.path / winner["model"], Path(scratch), model.model_id, run)
                client.log_model_artifacts(model.model_id, scratch)
            client.finalize_logged_model(model.model_id, "READY")
        if model.model_id not in linked:
            client.log_outputs(run, [LoggedModelOutput(model.model_id, 0)])


@functools.cache
def _code() -> bytes:
    """The packages that prediction needs, as one importable file: a server takes one request for each."""
    stream = io.BytesIO()
    files = [_ROOT / "pipeline/__init__.py", _ROOT / "pipeline/errors.py"]
    files += [file for package in _PACKAGES for file in sorted((_ROOT / package).rglob("*.py"))]
    with zipfile.ZipFile(
        stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        for file in files:
            archive.write(file, file.relative_to(_ROOT))
    return stream.getvalue()


def _save(weights: Path, target: Path, model_id: str, run: str) -> None:
    """A `python_function` model. `pyfunc.save_model` would first spend long listing every installed file."""
    (target / "code").mkdir()
    shutil.copyfile(Path(__file__).with_name("model_loader.py"), target / "code/paclab_model.py")
    shutil.copyfile(weights, target / "model.npz")
    (target / "paclab.zip").write_bytes(_code())
    python, needs = platform.python_version(), [f"{name}=={version(name)}" for name in _REQUIREMENTS]
    (target / "requirements.txt").write_text("\n".join(needs))
    environments = {
        "python_env.yaml": {"python": python, "dependencies": ["-r requirements.txt"]},
        "conda.yaml": {
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": needs}],
        },
    }
    for name, environment in environments.items():
        (target / name).write_text(yaml.safe_dump(environment))
    model = Model(run_id=run, model_id=model_id)
    model.add_flavor(
        "python_function",
        loader_module="paclab_model",
        code="code",
        data="model.npz",
        env={"virtualenv": "python_env.yaml", "conda": "conda.yaml"},
        python_version=python,
    )
    model.save(str(target / "MLmodel"))
