"""The `tracking` group."""

from dataclasses import dataclass

from kernels.options import Options, option


@dataclass(frozen=True, kw_only=True)
class MlflowTracking(Options):
    """Record the run in MLflow."""

    name = "mlflow"

    uri: str | None = option(None, "The store. Automatic: `MLFLOW_TRACKING_URI`, else `mlflow.db` here.")
    experiment: str = option("paclab", "The MLflow experiment.")
    children: int | str = option(50, "How many of the best settings get a run.", low=0, choices=("all",))


@dataclass(frozen=True, kw_only=True)
class NoTracking(Options):
    """Keep the run folder only."""

    name = "none"


TRACKERS: dict[str, type[Options]] = {tracker.name: tracker for tracker in (MlflowTracking, NoTracking)}
