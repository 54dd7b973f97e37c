"""Successive halving over epochs (Jamieson and Talwalkar, 2016)."""

import math
from collections.abc import Sequence

from pipeline.settings.study import Setting
from pipeline.sweeps.planning import epochs_in
from pipeline.sweeps.ranking import best_first
from pipeline.sweeps.trainer import Trainer

_ROUNDS = 3  # with the default factor of 4, each costs a sixteenth of the full grid


def shares_of_epochs(factor: int) -> list[float]:
    return [float(factor) ** -later for later in reversed(range(_ROUNDS))]


def halve(trainer: Trainer, settings: Sequence[Setting], factor: int) -> None:
    """Each round trains from the start, so a survivor's result is the one that a grid would give.

    A learner's settings are pruned against each other only: learners start at different speeds.
    """
    pruned_in: dict[int, int] = {}
    running = list(settings)
    for number, share in enumerate(shares_of_epochs(factor), 1):
        trainer.train(f"round {number} of {_ROUNDS}", running, share)
        rivals: dict[tuple[int, str], list[int]] = {}
        for setting in running:
            rivals.setdefault((setting.problem.index, setting.learner.name), []).append(setting.index)
        running = []
        for (problem, _), indices in rivals.items():
            ranked = best_first(trainer.contests[problem], trainer.records.loc[indices])
            survivors = max(2, math.ceil(len(indices) / factor))
            for place, (index, status) in enumerate(zip(ranked.index, ranked["status"], strict=True)):
                setting = trainer.settings[index]
                if status == "max_epochs" and epochs_in(setting.learner, share) < setting.learner.epochs:
                    if place < survivors:
                        running.append(setting)
                    else:
                        pruned_in[index] = number
        running.sort(key=lambda setting: setting.index)
    trainer.records["round"] = trainer.records.index.map(pruned_in).astype(float)
    trainer.records.loc[list(pruned_in), ["status", "reason"]] = "pruned"
