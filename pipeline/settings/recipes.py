"""The config folders, read through Hydra's compose API."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from kernels.errors import InputError
from pipeline.conf_folder import PACKAGED
from pipeline.settings.schema import GROUPS, suggestion


class Recipes:
    """paclab's `conf/`, and after it the user's folders."""

    def __init__(self, config_dirs: Sequence[str]) -> None:
        self.user_folders = [Path(folder).expanduser().resolve() for folder in config_dirs]
        self.folders = [PACKAGED, *self.user_folders]
        for folder in self.user_folders:
            if not folder.is_dir():
                raise InputError(f"--config-dir {folder} is not a folder.")

    def names(self, group: str) -> list[str]:
        return sorted({file.stem for folder in self.folders for file in (folder / group).glob("*.yaml")})

    def require(self, group: str, name: str) -> None:
        names = self.names(group)
        if name not in names:
            if group == "data" and ("." in name or "/" in name):
                raise InputError(f"There is no data={name}. For a file, write data.path={name}.")
            raise InputError(
                f"There is no {group}={name}.{suggestion(name, names)} Choose from {', '.join(names)}."
            )
        self._refuse_shadow(f"{group}/{name}")

    def _refuse_shadow(self, config_name: str) -> None:
        """Hydra would take paclab's file and ignore the user's without a word."""
        ours = PACKAGED / f"{config_name}.yaml"
        for folder in self.user_folders:
            theirs = folder / f"{config_name}.yaml"
            if ours.is_file() and theirs.is_file() and ours.read_bytes() != theirs.read_bytes():
                raise InputError(f"{theirs} has the name of one of paclab's own files: rename it.")

    def read(self, config_name: str, choices: dict[str, str]) -> dict[str, Any]:
        """One composed config, with interpolations left as they are."""
        config_name = config_name.removesuffix(".yaml")
        self._refuse_shadow(config_name)
        tree = _plain_primary(choices) if config_name == "config" else None
        return tree or self._composed(config_name, choices)

    def _composed(self, config_name: str, choices: dict[str, str]) -> dict[str, Any]:
        overrides = [f"{group}={name}" for group, name in choices.items()]
        home = next((each for each in self.folders if (each / f"{config_name}.yaml").is_file()), PACKAGED)
        others = [QuotedString(f"file://{each}", Quote.single) for each in self.folders if each != home]
        overrides.append(f"hydra.searchpath=[{','.join(each.with_quotes() for each in others)}]")
        try:
            with _own_hydra(home):
                config = hydra.compose(config_name, overrides, return_hydra_config=True)
        except (HydraException, OmegaConfBaseException, yaml.YAMLError, OSError, ValueError) as error:
            cause = str(error).partition("Config search path")[0].strip() or str(error.__cause__)
            raise InputError(f"Cannot read the config files: {cause}") from None
        tree: Any = OmegaConf.to_container(config)
        sweeper = tree.pop("hydra")["sweeper"].get("params")
        return tree | ({"sweeper": sweeper} if sweeper else {})

    def automatic_space(self) -> dict[str, Any]:
        self._refuse_shadow("space/automatic")
        return _packaged("space/automatic")

    def preset(self, group: str, name: str) -> dict[str, Any]:
        """The keys that `group=name` sets."""
        self.require(group, name)
        if values := _plain_file(f"{group}/{name}"):
            return values
        values = self._composed("config", {group: name}).get(group) or {}
        if "name" not in values:
            raise InputError(f"{group}/{name}.yaml must say which {group} it presets, in a `name:` line.")
        return values


def _packaged(config_name: str) -> Any:
    path = PACKAGED / f"{config_name}.yaml"
    return OmegaConf.to_container(OmegaConf.load(path)) if path.is_file() else {}


def _plain_file(config_name: str) -> dict[str, Any] | None:
    """One of paclab's files, if it needs no composing, which takes Hydra a tenth of a second."""
    values = _packaged(config_name)
    return None if "defaults" in values else values


def _plain_primary(choices: dict[str, str]) -> dict[str, Any] | None:
    """What Hydra makes of config.yaml, if that only puts a plain file under each group's name."""
    tree = _packaged("config")
    defaults = {
        key: name for entry in tree.pop("defaults") if entry != "_self_" for key, name in entry.items()
    }
    groups = {key: _plain_file(f"{key}/{name}") for key, name in (defaults | choices).items() if name}
    is_plain = all(groups.values()) and groups.keys() <= GROUPS.keys() - tree.keys() and "hydra" not in tree
    return groups | tree if is_plain else None


@contextlib.contextmanager
def _own_hydra(folder: Path) -> Iterator[None]:
    """Works inside another Hydra application too, and leaves that one as it was."""
    theirs = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with hydra.initialize_config_dir(str(folder), version_base="1.3"):
            yield
    finally:
        GlobalHydra.instance().hydra = theirs
