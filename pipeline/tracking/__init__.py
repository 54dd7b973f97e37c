"""MLflow, in a process of its own, fed from the run folder."""

from pipeline.tracking.tracker import Tracker, check, started_early

__all__ = ["Tracker", "check", "started_early"]
