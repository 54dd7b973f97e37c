"""Merges config files and overrides into one plain config, in which each group is a list of options."""

import copy
import os
from collections.abc import Sequence
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from kernels.errors import InputError
from kernels.options import keys_of
from pipeline.data.options import LabelledData
from pipeline.settings import overrides as grammar
from pipeline.settings import schema
from pipeline.settings.axes import REFERENCE, as_list
from pipeline.settings.recipes import Recipes
from pipeline.settings.schema import GROUPS, SECTIONS, SWEPT_GROUPS

Config = dict[str, Any]
_BLANK = dict.fromkeys(SWEPT_GROUPS, "auto") | {"search": "grid", "executor": "local", "tracking": "mlflow"}
_HYDRA_KEYS = {"hydra.run.dir": "out", "hydra.sweep.dir": "out"}


def composed_config(
    kind: str, overrides: Sequence[str], config_dirs: Sequence[str], config_name: str
) -> Config:
    recipes = Recipes(config_dirs)
    typed = _by_key(overrides)
    title = typed.pop("experiment", "")
    choices = {group: _BLANK[group] for group in GROUPS if group in typed}
    if title:
        recipes.require("experiment", title)
        choices["experiment"] = title
    tree = recipes.read(config_name, choices)
    if "experiment" in tree:
        raise InputError(
            f"experiment/{title}.yaml must start with the line `# @package _global_`, "
            "with no byte-order mark before it."
        )
    declared = tree.pop("kind", kind)
    if kind not in (declared, "doctor"):
        raise InputError(f"experiment={title or config_name} is run with `paclab {declared}`, not {kind}.")

    config: Config = {"kind": kind, "title": title, "description": tree.pop("description", "")}
    swept = {key: str(text) for key, text in tree.pop("sweeper", {}).items()}
    texts = swept | typed
    for group in GROUPS:
        chosen = _chosen_presets(recipes, group, texts.pop(group)) if group in texts else None
        config[group] = _options_of(group, tree, chosen)
    for key, value in _flat(tree).items():
        _assign(config, key, _from_yaml(key, value))
    _fill_automatic(config, recipes, texts)
    _assign_texts(config, texts)
    _resolve_interpolations(config)
    return config | {"command": _command(kind, overrides, recipes, config_name)}


def amended_config(saved: Config, overrides: Sequence[str], allowed: Sequence[str]) -> Config:
    config = copy.deepcopy(saved) | {group: copy.deepcopy(as_list(saved[group] or [])) for group in GROUPS}
    texts = _by_key(overrides)
    for key in texts:
        if not key.startswith(tuple(allowed)):
            raise InputError(f"{key} cannot change in an existing run; only {', '.join(allowed)} can.")
    for group in GROUPS.keys() & texts.keys():
        config[group] = _chosen_presets(Recipes(()), group, texts.pop(group))
    _assign_texts(config, texts)
    _resolve_interpolations(config)
    return config


def _by_key(overrides: Sequence[str]) -> dict[str, str]:
    """As in Hydra, the last override of a key wins."""
    pairs = map(grammar.split, overrides)
    return {_HYDRA_KEYS.get(key, key): text for key, text in pairs if key != "hydra.mode"}


def _chosen_presets(recipes: Recipes, group: str, text: str) -> list[Config]:
    names = as_list(grammar.value_of(group, text, options=recipes.names(group)))
    return [
        recipes.preset(group, name)
        for name in dict.fromkeys(str(name).removesuffix(".yaml") for name in names)
    ]


def _options_of(group: str, tree: Config, chosen: list[Config] | None) -> list[Config]:
    """A group's options, taken out of `tree`. The files' values outlive a change of option where they fit."""
    shared = tree.pop(group, None) or {}
    listed = tree.pop(f"{group}s", None) or []
    if not (isinstance(shared, dict) and isinstance(listed, list)) or not all(
        isinstance(entry, dict) and "name" in entry for entry in listed
    ):
        raise InputError(
            f"In a config file, `{group}:` holds keys, and `{group}s:` is a list such as "
            f"`- {{name: {next(iter(GROUPS[group]))}}}`."
        )
    name = shared.pop("name", _BLANK[group])
    options = listed or [{"name": each} for each in as_list(name)]
    if chosen is not None:
        options = [
            entry | preset
            for preset in chosen
            for entry in [entry for entry in listed if entry["name"] == preset["name"]] or [{}]
        ]
    options = [{key: _from_yaml(f"{group}.{key}", value) for key, value in each.items()} for each in options]
    for key, value in shared.items():
        dotted = f"{group}.{key}"
        fitting = [each for each in options if each["name"] in ("auto", *schema.owners(dotted))]
        if not fitting and (chosen is None or not schema.owners(dotted)):
            raise _misplaced(dotted, options)
        for each in fitting:
            each.setdefault(key, _from_yaml(dotted, value))
    return options


def _flat(tree: Config) -> Config:
    flat: Config = {}
    for name, value in tree.items():
        if name in SECTIONS and isinstance(value, dict):
            flat |= {f"{name}.{key}": inner for key, inner in value.items()}
        else:
            flat[name] = value
    return flat


def _from_yaml(dotted: str, value: Any) -> Any:
    """Text in a file may hold what the command line would: `logspace(1e-3,1,7)` or `1,2,3`."""
    key = schema.all_keys().get(dotted)
    if key and isinstance(value, str) and not grammar.is_free_text(key) and "${" not in value:
        return grammar.value_of(dotted, value, key)
    return value


def _fill_automatic(config: Config, recipes: Recipes, texts: dict[str, str]) -> None:
    """Replaces each option named `auto`, keeping the values that were set on it."""

    def replace(group: str, options: list[Config]) -> bool:
        blank = [each for each in config[group] if each["name"] == "auto"]
        if blank:
            config[group] = [each for each in config[group] if each["name"] != "auto"] + options
            for key, value in blank[0].items():
                if key != "name":
                    _assign(config, f"{group}.{key}", value)
        return bool(blank)

    def is_set(group: str, *keys: str) -> bool:
        return any(f"{group}.{key}" in texts or key in config[group][0] for key in keys)

    if is_set("concept", "path"):
        replace("concept", [{"name": "file"}])
    concepts = [
        schema.option_named("concept", each["name"]) for each in config["concept"] if each["name"] != "auto"
    ]
    if is_set("data", "path"):
        source = "file"
    elif concepts:
        source = getattr(concepts[0], "default_data", "sphere")
    else:
        source = "boolean" if is_set("concept", "k") or is_set("data", "density") else "sphere"
    replace("data", [{"name": source}])
    sources = {schema.option_named("data", each["name"]) for each in config["data"]}
    generated = {each.name for each in sources if not issubclass(each, LabelledData)}
    replace(
        "concept", [{"name": "disjunction" if generated == {"boolean"} else "halfspace"}] if generated else []
    )

    is_search = config["kind"] == "sweep" and any(each["name"] == "auto" for each in config["learner"])
    space = _options_of("learner", recipes.automatic_space(), None) if is_search else None
    config["automatic"] = replace("learner", space or [{"name": "perceptron"}]) and is_search


def _assign_texts(config: Config, texts: dict[str, str]) -> None:
    for dotted, text in texts.items():
        if dotted not in schema.all_keys():
            raise schema.unknown_key(dotted)
        _assign(config, dotted, grammar.value_of(dotted, text, schema.all_keys()[dotted]))


def _assign(config: Config, dotted: str, value: Any) -> None:
    """Sets a key on every chosen option that has it."""
    if dotted not in schema.all_keys():
        raise schema.unknown_key(dotted)
    group, _, key = dotted.partition(".")
    if group in GROUPS:
        fitting = [each for each in config[group] if key in keys_of(schema.option_named(group, each["name"]))]
        if not fitting:
            raise _misplaced(dotted, config[group])
        for each in fitting:
            each[key] = value
    elif key:
        config.setdefault(group, {})[key] = value
    else:
        config[dotted] = value


def _misplaced(dotted: str, options: list[Config]) -> InputError:
    group = dotted.partition(".")[0]
    if not schema.owners(dotted):
        return schema.unknown_key(dotted)
    if not options:
        return InputError(f"{dotted} applies to generated data, and a file has its own labels: remove it.")
    chosen = ",".join(dict.fromkeys(each["name"] for each in options))
    return InputError(
        f"{group}={chosen} has no setting {dotted}: remove it, or choose {group}="
        f"{' or '.join(schema.owners(dotted))}."
    )


def _resolve_interpolations(config: Config) -> None:
    """Resolves `${...}`, but for whole-value references among axes: those are resolved per setting."""
    holders = [(group, each) for group in GROUPS for each in config[group]]
    holders += [(section, config[section]) for section in SECTIONS if section in config] + [("", config)]
    for group, holder in holders:
        for key, value in holder.items():
            if isinstance(value, str) and "${" in value and key != "description":
                if not (group in SWEPT_GROUPS and REFERENCE.fullmatch(value)):
                    holder[key] = _interpolated(config, f"{group}.{key}".lstrip("."), value)


def _interpolated(config: Config, dotted: str, text: str) -> Any:
    scope: Config = {}
    for name, key in schema.all_keys().items():
        group, _, field = name.rpartition(".")
        holders = as_list(config.get(group, {})) if group else [config]
        values = [value for each in holders for value in as_list(each.get(field, key.default))]
        if len({repr(value) for value in values}) == 1:  # an axis has no one value
            (scope.setdefault(group, {}) if group else scope)[field] = values[0]
    try:
        return OmegaConf.create(scope | {"_text": text})["_text"]
    except OmegaConfBaseException as error:
        raise InputError(
            f"Cannot resolve {dotted}={text}: {str(error).splitlines()[0]}. An axis can be referred to only "
            "as a whole value, as in learner.theta=${data.dim}."
        ) from None


def _command(kind: str, overrides: Sequence[str], recipes: Recipes, config_name: str) -> list[str]:
    """The arguments that repeat the run from any folder, into a new run folder."""
    words = [kind]
    for folder in recipes.user_folders:
        words += ["--config-dir", str(folder)]
    if config_name != "config":
        words += ["--config-name", config_name]
    for dotted, text in _by_key(overrides).items():
        key = schema.all_keys().get(dotted)
        is_file = key is not None and key.limits.is_path and os.path.exists(text)
        if dotted != "out":
            words.append(f"{dotted}={os.path.abspath(text) if is_file else text}")
    return words
