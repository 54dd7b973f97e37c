"""Training many models on one stored data set."""

from kernels.fit.examples import Examples
from kernels.fit.planning import batch_key, batch_width, estimate_seconds
from kernels.fit.result import REASONS, STATUSES, Fit
from kernels.fit.training import fit

__all__ = ["REASONS", "STATUSES", "Examples", "Fit", "batch_key", "batch_width", "estimate_seconds", "fit"]
