"""A sweep's winners as MLflow models."""

import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput, Run

from pipeline.review.record import Record
from pipeline.tracking.content import clean_value

MOST_MODELS = 20  # further problems' winners are artifacts only
_ROOT = Path(__file__).parents[2]
# paclab is on no package index, so the model carries its code and names only what that code imports.
_REQUIREMENTS = ("mlflow", "numpy", "scipy", "pandas", "pyarrow", "numba", "platformdirs")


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
                _save(record.folder.path / winner["model"], Path(scratch, "model"), model.model_id, run)
                client.log_model_artifacts(model.model_id, str(Path(scratch, "model")))
            client.finalize_logged_model(model.model_id, "READY")
        if model.model_id not in linked:
            client.log_outputs(run, [LoggedModelOutput(model.model_id, 0)])


def _save(weights: Path, target: Path, model_id: str, run: str) -> None:
    import mlflow.pyfunc
    from mlflow.models import Model

    mlflow.pyfunc.save_model(
        str(target),
        loader_module="pipeline.tracking.model_loader",
        data_path=str(weights),
        code_paths=[str(_ROOT / "kernels"), str(_ROOT / "pipeline")],
        mlflow_model=Model(run_id=run, model_id=model_id),
        pip_requirements=[f"{name}=={version(name)}" for name in _REQUIREMENTS],
    )
