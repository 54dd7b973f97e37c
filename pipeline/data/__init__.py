"""Reads, splits and prepares the user's examples. The names below load on first use."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.data.dataset import Dataset
    from pipeline.data.loading import load
    from pipeline.data.preparation import Preparation
    from pipeline.data.splits import Split, split

__all__ = ["Dataset", "Preparation", "Split", "load", "split"]
_MODULES = dict(zip(__all__, ("dataset", "preparation", "splits", "loading", "splits"), strict=True))


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
