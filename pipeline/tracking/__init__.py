"""MLflow, in a process of its own, fed from the run folder."""

from pipeline.tracking.tracker import Tracker, check

__all__ = ["Tracker", "check"]
