"""Generated problems: where the examples come from, and the target that labels them."""

from kernels.problems.concepts import CONCEPTS, Concept
from kernels.problems.distributions import Boolean, Distribution, Gaussian, Rows, Source, Sphere
from kernels.problems.problem import cannot_represent, check_problem, density_of, task_of
from kernels.problems.sample import Sample, draw_sample

__all__ = [
    "CONCEPTS",
    "Boolean",
    "Concept",
    "Distribution",
    "Gaussian",
    "Rows",
    "Sample",
    "Source",
    "Sphere",
    "cannot_represent",
    "check_problem",
    "density_of",
    "draw_sample",
    "task_of",
]
