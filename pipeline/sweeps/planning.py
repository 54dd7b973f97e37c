"""How settings become shards."""

import hashlib
import itertools
import math
import operator
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from kernels.fit import Examples, batch_key, batch_width, estimate_seconds
from kernels.lanes import TILE
from kernels.learners import Learner, saved_units
from pipeline.data.target import scales_label
from pipeline.settings.study import Setting
from pipeline.sweeps.contest import Contest
from pipeline.sweeps.splits import Form
from pipeline.sweeps.training import TrainingShard

_KEPT_BYTES = 64 << 20  # weights kept from one stage, which spares retraining the finalists
_SHORTEST_SHARD_SECONDS = 0.05
_SPLITTING_OVERHEAD = 1.08  # how much more work narrower shards may cost, for the sake of more cores


def by_problem(settings: Sequence[Setting]) -> dict[int, list[Setting]]:
    groups: dict[int, list[Setting]] = {}
    for setting in settings:
        groups.setdefault(setting.problem.index, []).append(setting)
    return groups


def planned(
    contests: Sequence[Contest], settings: Sequence[Setting], share_of_epochs: float = 1
) -> list[TrainingShard]:
    groups = [(contests[problem], own) for problem, own in by_problem(settings).items()]
    fits = sum(len(own) * len(contest.all_folds) for contest, own in groups)
    return [
        shard
        for contest, own in groups
        for shard in plan(contest, own, contest.all_folds, share_of_epochs, _KEPT_BYTES / fits)
    ]


def epochs_in(learner: Learner, share: float) -> int:
    """The whole epochs that a share of the learner's budget buys."""
    return max(1, round(learner.epochs * share))


def plan(
    contest: Contest,
    settings: Sequence[Setting],
    folds: Sequence[tuple[int, int]],
    share_of_epochs: float,
    kept_bytes: float,
) -> Iterator[TrainingShard]:
    """Shards for `settings` on each (repeat, fold). Nothing here depends on the workers, so no result does.

    A shard returns its best model, and as many more as fit in `kept_bytes` for each of its settings.
    """
    groups: dict[tuple[Form, str, int | None, Hashable], list[Setting]] = {}
    for setting in settings:
        learner = setting.learner
        stop_after = epochs_in(learner, share_of_epochs) if share_of_epochs < 1 else None
        key = (contest.form(learner), setting.dtype, stop_after, batch_key(learner))
        groups.setdefault(key, []).append(setting)
    batches: list[dict[str, Any]] = []
    for (form, dtype, stop_after, _), group in groups.items():
        examples = contest.training_examples(group[0].learner)
        model_bytes = 8 * examples.X.shape[1] * saved_units(contest.classes)
        group.sort(key=operator.attrgetter("learner.epochs"))
        shards = _shard_count([setting.learner for setting in group], examples, share_of_epochs, len(folds))
        for start, stop in itertools.pairwise(_even_cuts(len(group), shards)):
            members = group[start:stop]
            learners = tuple(setting.learner for setting in members)
            batches.append(
                {
                    "settings": tuple(setting.index for setting in members),
                    "learners": learners,
                    "digest": _digest(learners),
                    "form": form,
                    "dtype": dtype,
                    "stop_after": stop_after,
                    "models_kept": max(1, int(len(members) * min(1, kept_bytes / max(model_bytes, 1)))),
                    "seconds": estimate_seconds(learners, examples) * share_of_epochs,
                }
            )
    for repeat, fold in folds:
        splits = contest.repeats[repeat]
        own: dict[str, Any] = {
            "data": splits.key,
            "seed": splits.seed,
            "scales_label": scales_label(splits.options),
        }
        for batch in batches:
            yield TrainingShard(fold=fold, metric=contest.metric, **own, **batch)


def _digest(learners: Sequence[Learner]) -> str:
    values = [(learner.name, *vars(learner).values()) for learner in learners]
    return hashlib.sha256(repr(values).encode()).hexdigest()


def _shard_count(learners: list[Learner], examples: Examples, share_of_epochs: float, folds: int) -> int:
    """As many as keeps the kernels efficient, so that many cores can share a sweep."""

    def seconds(width: int) -> float:
        return estimate_seconds(learners[-width:], examples) * share_of_epochs

    def widest(shards: int) -> int:
        return _even_cuts(len(learners), shards)[1]

    shards = math.ceil(len(learners) / batch_width(learners[-1], examples))
    shards += shards % 2 * (shards > 1)  # an odd one would run alone on an even number of cores
    width = widest(shards)
    budget = _SPLITTING_OVERHEAD * seconds(width) / width
    while width > 1:
        half = widest(2 * shards)
        # A lone shard would leave every other core idle, which is worth more overhead to avoid.
        allowed = budget * (1.25 if shards * folds == 1 else 1)
        if half == width or seconds(half) < _SHORTEST_SHARD_SECONDS or seconds(half) / half > allowed:
            break
        shards, width = 2 * shards, half
    return shards


def _even_cuts(models: int, shards: int) -> list[int]:
    """Where shards begin and end. They differ by at most one vector, so that they finish together."""
    grain = TILE if math.ceil(models / shards) >= TILE else 1
    grains = math.ceil(models / grain)
    return sorted({min(models, grain * math.ceil(grains * n / shards)) for n in range(shards + 1)})
