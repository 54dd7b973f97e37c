"""A sweep's shard: a batch of models trained and scored on one fold."""

import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from kernels.backends.base import Backend
from kernels.fit import STATUSES, Fit, batch_key, fit
from kernels.learners import Learner
from kernels.metrics import HIGHER_IS_BETTER, evaluate
from pipeline.data.target import Target
from pipeline.execution.shard import Arrays, Shard
from pipeline.sweeps.splits import Form, Splits

CURVES = {
    "train_loss": "curve_loss",
    "mistakes": "curve_mistakes",
    "val_loss": "curve_val_loss",
    "val_error": "curve_val_error",
}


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
    scales_label: bool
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
        target = Target.fit(first.learners[0], prepared.train) if first.scales_label else Target()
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
