"""Trains settings on every repeat and fold, and keeps one averaged record for each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kernels.fit import REASONS, STATUSES
from pipeline.execution.shard import Arrays, Failure, Runner
from pipeline.settings.study import Setting
from pipeline.sweeps.contest import Contest
from pipeline.sweeps.planning import plan, planned
from pipeline.sweeps.training import CURVES, TrainingShard

_STATUSES = np.array([*STATUSES, "failed"])
_REASONS = np.array([*REASONS, "error"])
_MEASURES = (
    "epochs",
    "mistakes",
    "score",
    "first_tie_break",
    "second_tie_break",
    "train_loss",
    "train_error",
    "val_loss",
    "val_error",
)


@dataclass(frozen=True)
class Weights:
    """One trained model, in its preparation's units."""

    weights: np.ndarray
    bias: np.ndarray


class Trainer:
    """`records` and `curves` hold what is known of each setting; training one again replaces it."""

    def __init__(self, contests: Sequence[Contest], runner: Runner) -> None:
        self.contests = contests
        self.runner = runner
        self.settings: dict[int, Setting] = {}
        self.records = pd.DataFrame()
        self._curves: list[pd.DataFrame] = []
        self._models: dict[tuple[int, str | None, int], Weights] = {}
        for contest in contests:
            for splits in contest.repeats:
                runner.share(splits.key, splits)

    def train(self, stage: str, settings: Sequence[Setting], share_of_epochs: float = 1) -> None:
        if settings:
            self.run(stage, settings, planned(self.contests, settings, share_of_epochs))

    def run(self, stage: str, settings: Sequence[Setting], shards: Sequence[TrainingShard]) -> None:
        """For settings whose shards are already planned."""
        again = [setting.index for setting in settings if setting.index in self.settings]
        self.settings |= {setting.index: setting for setting in settings}
        if again:
            self.records = self.records.drop(again)
            self._curves = [curves[~curves["setting"].isin(again)] for curves in self._curves]
            retrained = set(again)
            self._models = {key: model for key, model in self._models.items() if key[0] not in retrained}
        fits, curves = [], []
        for shard, result in zip(shards, self.runner.run(stage, shards), strict=True):
            fits.append(_fit_columns(shard, result))
            if not isinstance(result, Failure):
                curves.append(_curve_columns(shard, result))
                self._keep_models(shard, result)
        records = _averaged(_stacked(fits))
        self.records = pd.concat([self.records, records]).sort_index() if len(self.records) else records
        if curves:
            table = _stacked(curves)
            is_repeated = any(len(contest.all_folds) > 1 for contest in self.contests)
            self._curves.append(
                table.groupby(["setting", "epoch"], as_index=False).mean() if is_repeated else table
            )

    @property
    def curves(self) -> pd.DataFrame:
        if not self._curves:
            return pd.DataFrame({name: np.empty(0) for name in ("setting", "epoch", *CURVES)})
        table = pd.concat(self._curves, ignore_index=True)
        return table.sort_values("setting", kind="stable", ignore_index=True)

    def ensure_models(self, stage: str, wanted: Sequence[tuple[Setting, int, int]]) -> None:
        """Trains those of the (setting, repeat, fold) models whose weights are not at hand."""
        missing: dict[tuple[int, int, int], dict[int, Setting]] = {}
        for setting, repeat, fold in wanted:
            if self.model(setting, repeat, fold) is None:
                missing.setdefault((setting.problem.index, repeat, fold), {})[setting.index] = setting
        shards = [
            shard
            for (problem, repeat, fold), own in missing.items()
            for shard in plan(self.contests[problem], list(own.values()), [(repeat, fold)], 1, np.inf)
        ]
        for shard, result in zip(shards, self.runner.run(stage, shards) if shards else (), strict=True):
            if not isinstance(result, Failure):
                self._keep_models(shard, result)

    def model(self, setting: Setting, repeat: int, fold: int) -> Weights | None:
        """None also where that fit diverged or failed."""
        splits = self.contests[setting.problem.index].repeats[repeat]
        return self._models.get((setting.index, splits.key, fold))

    def _keep_models(self, shard: TrainingShard, result: Arrays) -> None:
        for position, weights, bias in zip(
            result["kept"].tolist(), result["weights"], result["bias"], strict=True
        ):
            if STATUSES[result["status"][position]] != "diverged":
                self._models[shard.settings[position], shard.data, shard.fold] = Weights(weights, bias)


def _fit_columns(shard: TrainingShard, result: Arrays | Failure) -> Arrays:
    settings = np.array(shard.settings)
    if isinstance(result, Failure):
        codes = {"status": len(STATUSES), "reason": len(REASONS)}
        return {"setting": settings} | {name: np.full(len(settings), code) for name, code in codes.items()}
    names = [
        name
        for name in result
        if name in ("status", "reason", *_MEASURES) or name.startswith(("train_", "val_"))
    ]
    return {"setting": settings} | {name: result[name] for name in names}


def _curve_columns(shard: TrainingShard, result: Arrays) -> Arrays:
    columns = {name: result[f"point_{name}"] for name in ("epoch", *CURVES)}
    return {"setting": np.array(shard.settings)[result["point_model"]]} | columns


def _stacked(parts: list[Arrays]) -> pd.DataFrame:
    """One table from the shards' columns, with NaN where a shard lacks one."""
    names = dict.fromkeys(name for part in parts for name in part)
    return pd.DataFrame(
        {
            name: np.concatenate(
                [part[name] if name in part else np.full(len(part["setting"]), np.nan) for part in parts]
            )
            for name in names
        },
        copy=False,
    )


def _averaged(fits: pd.DataFrame) -> pd.DataFrame:
    """A row for each setting: the mean over its fits, and the status of the one that went worst."""
    fits = fits.reindex(columns=list(dict.fromkeys([*fits.columns, *_MEASURES])))
    order = np.lexsort((fits["status"], fits["setting"]))
    worst = order[np.diff(fits["setting"].to_numpy()[order], append=-1) != 0]
    status, reason = _STATUSES[fits["status"].to_numpy()[worst]], _REASONS[fits["reason"].to_numpy()[worst]]
    means = fits.drop(columns=["status", "reason"]).groupby("setting").mean()
    values = means.to_numpy(float)
    is_void = np.isin(status, ["diverged", "failed"])[:, None] & ~means.columns.isin(["epochs", "mistakes"])
    records = pd.DataFrame(np.where(is_void | np.isinf(values), np.nan, values), means.index, means.columns)
    return records.assign(status=status, reason=reason)
