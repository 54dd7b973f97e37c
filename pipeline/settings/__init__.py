"""From Hydra overrides to a typed study.

overrides → `composition` (Hydra) → a plain config, as saved in config.yaml → `building` → Study
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.settings.study import Study


def compose(
    kind: str, overrides: Sequence[str], config_dirs: Sequence[str] = (), config_name: str = "config"
) -> Study:
    """The study that a command line describes."""
    from pipeline.settings.composition import composed_config

    return study_from(composed_config(kind, overrides, config_dirs, config_name))


def study_from(config: Mapping[str, Any]) -> Study:
    """The study that a saved config describes."""
    from pipeline.settings import building

    return building.study_from(config)


def amended(config: dict[str, Any], overrides: Sequence[str], allowed: Sequence[str]) -> dict[str, Any]:
    """A saved config with `overrides` applied; only keys that start with one of `allowed` may change."""
    if not overrides:
        return config
    from pipeline.settings.composition import amended_config

    return amended_config(config, overrides, allowed)
