"""PAC trials: each has its own target and examples, and scores its learners at every sample size."""

from kernels.trials.planning import check_trials, estimate_seconds
from kernels.trials.results import Trials
from kernels.trials.run import run_trials, separable, true_error
from kernels.trials.scoring import bound_level, method_of

__all__ = [
    "Trials",
    "bound_level",
    "check_trials",
    "estimate_seconds",
    "method_of",
    "run_trials",
    "separable",
    "true_error",
]
