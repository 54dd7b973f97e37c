"""The learners. Every module here is imported, and each class with a `name` joins LEARNERS."""

import importlib
import pkgutil

from kernels.learners.base import LEARNERS, Learner, Task, saved_units

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["LEARNERS", "Learner", "Task", "saved_units"]
