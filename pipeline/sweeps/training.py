"""A sweep's shard: a batch of models trained and scored on one fold. And how settings become shards."""

import hashlib
import itertools
import math
import operator
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from kernels.backends.base import Backend
from kernels.fit import STATUSES, Examples, Fit, batch_key, batch_width, estimate_seconds, fit
from kernels.lanes import TILE
from kernels.learners import Learner, saved_units
from kernels.metrics import HIGHER_IS_BETTER, evaluate
from pipeline.data.target import Target
from pipeline.execution.shard import Arrays, Shard
from pipeline.settings.study import Setting
from pipeline.sweeps.contest import Contest
from pipeline.sweeps.splits import Form, Splits

CURVES = {
    "train_loss": "curve_loss",
    "mistakes": "curve_mistakes",
    "val_loss": "curve_val_loss",
    "val_error": "curve_val_error",
}
_SHORTEST_SHARD_SECONDS = 0.05
_SPLITTING_OVERHEAD = 1.08  # how much more work narrower shards may cost, for the sake of more cores


def merit_order(score: np.ndarray, log_loss: np.ndarray, loss: np.ndarray) -> np.ndarray:
    """Positions from best to worst by a score for which lower is better. Ties go to the lower log loss,
    then to the lower loss, then to the earlier setting. NaN comes last."""
    return np.lexsort((loss, log_loss, score))


@dataclass(frozen=True, kw_only=True)
class TrainingShard(Shard):
    learners: tuple[Learner, ...] = field(repr=False)
    digest: str  # of the learners, whose own repr would be long
    fold: int
    form: Form
    seed: int
    dtype: str
    stop_after: int | None
    metric: str
    models_kept: int  # how many of its best models come back with their weights
    seconds: float = field(repr=False)

    @property
    def cost(self) -> float:
        return self.seconds

    @property
    def fusion_key(self) -> Hashable:
        return (
            self.fold,
            self.form,
            self.seed,
            self.dtype,
            self.stop_after,
            self.metric,
            batch_key(self.learners[0]),
        )

    @classmethod
    def run(cls, shards: Sequence[Self], data: Splits, backend: Backend) -> list[Arrays]:
        first = shards[0]
        prepared = data.prepared(first.fold, first.form)
        target = Target.fit(first.learners[0], prepared.train, data.options)
        learners = target.learners([learner for shard in shards for learner in shard.learners])
        train = target.examples(prepared.train)
        validation = prepared.validation and target.examples(prepared.validation)
        fitted = fit(
            learners,
            train,
            validation=validation,
            seed=first.seed,
            dtype=first.dtype,
            stop_after=first.stop_after,
            backend=backend,
        )
        columns = {name: getattr(fitted, name) for name in ("status", "reason", "epochs", "mistakes")}
        usual = ["loss", "error", "log_loss"] if prepared.train.classes else ["loss", "mse"]
        parts = {"train": train, "val": validation}
        ranked = "train" if prepared.validation is None else "val"
        diverged = fitted.status == STATUSES.index("diverged")
        for part, examples in parts.items():
            if examples is not None:
                metrics = list(dict.fromkeys([*usual, first.metric])) if part == ranked else usual[:2]
                # Scoring the training rows in float64 would cost more than an epoch.
                is_exact = part == ranked or learners[0].update == "closed_form"
                dtype = "float64" if is_exact else first.dtype
                scored = evaluate(
                    learners, fitted.weights, fitted.bias, examples, metrics, backend, dtype=dtype
                )
                for name in metrics:
                    columns[f"{part}_{name}"] = np.where(diverged, np.nan, target.metric(name, scored[name]))
        fitted = target.restored(fitted)
        columns["score"] = columns[f"{ranked}_{first.metric}"]
        columns["first_tie_break"] = columns.get(f"{ranked}_log_loss", columns[f"{ranked}_loss"])
        columns["second_tie_break"] = columns[f"{ranked}_loss"]

        results = []
        ends = itertools.accumulate(len(shard.learners) for shard in shards)
        for shard, end in zip(shards, ends, strict=True):
            own = slice(end - len(shard.learners), end)
            result = {name: values[own] for name, values in columns.items()}
            sign = -1 if shard.metric in HIGHER_IS_BETTER else 1
            order = merit_order(sign * result["score"], result["first_tie_break"], result["second_tie_break"])
            kept = order[: shard.models_kept]
            models = {"kept": kept, "weights": fitted.weights[own][kept], "bias": fitted.bias[own][kept]}
            results.append(result | models | _curve_points(fitted, own))
        return results

    @property
    def width(self) -> int:
        return len(self.learners)

    def halves(self) -> tuple[Self, Self] | None:
        """For a GPU that is short of memory."""
        middle = self.width // 2
        first, second = (
            replace(
                self,
                settings=self.settings[part],
                learners=self.learners[part],
                digest=f"{self.digest}{part}",
            )
            for part in (slice(middle), slice(middle, None))
        )
        return (first, second) if middle else None

    def joined(self, first: Arrays, second: Arrays) -> Arrays:
        shifted = second | {name: second[name] + self.width // 2 for name in ("kept", "point_model")}
        return {name: np.concatenate([first[name], shifted[name]]) for name in first}


def _curve_points(fitted: Fit, own: slice) -> Arrays:
    """The measured points of some models' curves, one after another."""
    curves = {name: getattr(fitted, attribute)[own] for name, attribute in CURVES.items()}
    measured = np.any([np.isfinite(values) for values in curves.values()], axis=0)
    model, point = np.nonzero(measured)
    points = {
        "point_model": model.astype(np.int32),
        "point_epoch": fitted.curve_epochs.astype(np.int32)[point],
    }
    for name, values in curves.items():
        points[f"point_{name}"] = np.where(np.isfinite(values), values, np.nan)[measured]
    return points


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
        width = _width([setting.learner for setting in group], examples, share_of_epochs, len(folds))
        for start in range(0, len(group), width):
            members = group[start : start + width]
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
        for batch in batches:
            yield TrainingShard(data=splits.key, fold=fold, seed=splits.seed, metric=contest.metric, **batch)


def _digest(learners: Sequence[Learner]) -> str:
    values = [(learner.name, *vars(learner).values()) for learner in learners]
    return hashlib.sha256(repr(values).encode()).hexdigest()


def _width(learners: list[Learner], examples: Examples, share_of_epochs: float, folds: int) -> int:
    """Models for each shard: as few as keeps the kernels efficient, so that many cores can share a sweep."""

    def seconds(width: int) -> float:
        return estimate_seconds(learners[-width:], examples) * share_of_epochs

    shards = math.ceil(len(learners) / batch_width(learners[-1], examples))
    width = _even_width(len(learners), shards)
    budget = _SPLITTING_OVERHEAD * seconds(width) / width
    while width > 1:
        half = _even_width(len(learners), 2 * shards)
        # A lone shard would leave every other core idle, which is worth more overhead to avoid.
        allowed = budget * (1.25 if shards * folds == 1 else 1)
        if half == width or seconds(half) < _SHORTEST_SHARD_SECONDS or seconds(half) / half > allowed:
            break
        shards, width = 2 * shards, half
    return width


def _even_width(models: int, shards: int) -> int:
    """Rounded up to whole vector registers, unless the shards are narrower than one."""
    width = math.ceil(models / shards)
    return min(models, TILE * math.ceil(width / TILE)) if width > TILE else width
