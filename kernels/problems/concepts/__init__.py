"""Families of targets. Every module here is imported, and each class with a `name` joins CONCEPTS."""

import importlib
import pkgutil

from kernels.problems.concepts.base import CONCEPTS, Concept, Space
from kernels.problems.concepts.file import ConceptFile
from kernels.problems.concepts.logical import (
    Conjunction,
    Disjunction,
    Logical,
    Nested,
    Parity,
    ROfK,
    Threshold,
)
from kernels.problems.concepts.teachers import Halfspace, Linear, Logistic, Softmax

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = [
    "CONCEPTS",
    "Concept",
    "ConceptFile",
    "Conjunction",
    "Disjunction",
    "Halfspace",
    "Linear",
    "Logical",
    "Logistic",
    "Nested",
    "Parity",
    "ROfK",
    "Softmax",
    "Space",
    "Threshold",
]
