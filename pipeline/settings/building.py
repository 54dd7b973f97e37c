"""From a plain config to a typed, checked Study. Needs no Hydra, so a saved run opens quickly."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from kernels.errors import InputError
from kernels.options import keys_of
from pipeline.data.options import LabelledData
from pipeline.passwords import without_password
from pipeline.settings import store_address
from pipeline.settings.axes import Branch, as_list, branches_of
from pipeline.settings.schema import GROUPS, MAX_PROBLEMS, MAX_SEEDS, SECTIONS, SWEPT_GROUPS, General
from pipeline.settings.study import Problem, Setting, Study
from pipeline.sweeps.options import MAX_SETTINGS, Grid
from pipeline.tracking.options import MlflowTracking


def study_from(config: Mapping[str, Any]) -> Study:
    kind = config["kind"]
    branches = {group: branches_of(group, as_list(config.get(group) or [])) for group in GROUPS}
    for group in GROUPS.keys() - SWEPT_GROUPS.keys():
        if len(branches[group]) != 1:
            raise InputError(f"{group} takes one option, not several: start a run for each.")
    single = {group: branches[group][0] for group in GROUPS if group not in SWEPT_GROUPS}
    single |= {
        name: Branch.parse(name, options, config.get(name) or {}) for name, options in SECTIONS.items()
    }
    general = Branch.parse("", General, {key: config[key] for key in keys_of(General) if key in config})
    built = {group: _only_instance(branch) for group, branch in (single | {"": general}).items()}

    seeds, dtypes = (tuple(dict.fromkeys(values)) for values in (built[""].seed, built[""].dtype))
    if not 1 <= len(seeds) <= MAX_SEEDS or not dtypes:
        raise InputError(f"Give from 1 to {MAX_SEEDS:,} values of seed, and at least one dtype.")
    is_grid = isinstance(built["search"], Grid)
    if kind in ("pac", "trace") and not is_grid:
        raise InputError(f"search={built['search'].name} is for sweeps: `paclab {kind}` runs a grid.")
    problems = _problems(branches["data"], branches["concept"])
    if is_grid:
        check_grid_size(branches["learner"], len(problems) * len(dtypes))
    automatic = bool(config.get("automatic"))

    tracking = built["tracking"]
    if isinstance(tracking, MlflowTracking):
        tracking = dataclasses.replace(tracking, uri=store_address.resolved(tracking.uri))
        single["tracking"].fixed["uri"] = without_password(tracking.uri or "")
    command = tuple(without_password(word) for word in config.get("command", ()))
    record = {"kind": kind, "command": list(command), "automatic": automatic}
    record |= {key: str(config.get(key) or "").strip() for key in ("title", "description")}
    record |= {group: _plain_group(branches[group]) for group in GROUPS}
    record |= {section: single[section].plain() for section in SECTIONS}
    record |= {
        key: value[0] if isinstance(value, list) and len(value) == 1 else value
        for key, value in general.plain().items()
    }

    return Study(
        kind=kind,
        config=record,
        command=command,
        title=record["title"],
        description=record["description"],
        problems=problems,
        learners=branches["learner"],
        automatic=automatic,
        settings=_grid_settings(problems, branches["learner"], dtypes) if is_grid else [],
        seeds=seeds,
        dtypes=dtypes,
        search=built["search"],
        executor=built["executor"],
        tracking=tracking,
        device=built[""].device,
        out=built[""].out,
        **{section: built[section] for section in SECTIONS},
    )


def _only_instance(branch: Branch) -> Any:
    for name in branch.axes:
        dotted = f"{branch.group}.{name}".lstrip(".")
        raise InputError(f"{dotted} takes one value, and cannot be an axis: start a run for each value.")
    return branch.build({})


def _plain_group(branches: list[Branch]) -> Any:
    options = [{"name": branch.options.name} | branch.plain() for branch in branches]
    return options if len(options) > 1 else options[0] if options else None


def _problems(sources: list[Branch], concepts: list[Branch]) -> list[Problem]:
    if concepts and all(issubclass(source.options, LabelledData) for source in sources):
        raise InputError("A data file has its own labels: remove the concept, or choose generated data.")
    count = sum(source.size for source in sources) * (sum(concept.size for concept in concepts) or 1)
    if MAX_PROBLEMS < count < float("inf"):
        raise InputError(
            f"The data and concept axes make {count:,} problems, past the limit of {MAX_PROBLEMS:,}: "
            "use fewer values."
        )
    problems: list[Problem] = []
    for source in sources:
        for data in map(source.build, source.grid()):
            if isinstance(data, LabelledData):
                problems.append(Problem(len(problems), source.axis_values(data), data, None))
                continue
            for branch in concepts:
                for point in branch.grid():
                    concept = branch.build(point, {"data": data})
                    axes = source.axis_values(data) | branch.axis_values(concept)
                    problems.append(Problem(len(problems), axes, data, concept))
    return problems


def check_grid_size(learners: Sequence[Branch], copies: int) -> None:
    count = sum(branch.size for branch in learners) * copies
    if MAX_SETTINGS < count < float("inf"):
        raise InputError(
            f"The axes make {count:,} settings, past the limit of {MAX_SETTINGS:,}: "
            "use fewer values, or search=random."
        )


def setting_at(
    index: int, problem: Problem, branch: Branch, point: Mapping[str, Any], dtype: str, dtypes: Sequence[str]
) -> Setting:
    learner = branch.build(point, {"data": problem.data, "concept": problem.concept})
    axes = branch.axis_values(learner) | ({"dtype": dtype} if len(dtypes) > 1 else {})
    return Setting(index, problem, axes, learner, dtype)


def _grid_settings(problems: list[Problem], learners: list[Branch], dtypes: Sequence[str]) -> list[Setting]:
    indices = itertools.count()
    return [
        setting_at(next(indices), problem, branch, point, dtype, dtypes)
        for problem, branch, dtype in itertools.product(problems, learners, dtypes)
        for point in branch.grid()
    ]
