"""The `search` group: which settings a sweep tries, and how it ranks them."""

from dataclasses import dataclass

from kernels.options import Options, option

MAX_SETTINGS = 1_000_000
CLASS_METRICS = ("error", "balanced_accuracy", "log_loss", "auc", "f1")
NUMBER_METRICS = ("mse", "r2")


@dataclass(frozen=True, kw_only=True)
class Search(Options):
    metric: str | None = option(
        None,
        "What settings are ranked by. Automatic: `error`, or `mse` for a number.",
        choices=CLASS_METRICS + NUMBER_METRICS,
    )


@dataclass(frozen=True, kw_only=True)
class Grid(Search):
    """Every combination of the axes."""

    name = "grid"


@dataclass(frozen=True, kw_only=True)
class Random(Search):
    """A scrambled Sobol sample of the axes."""

    name = "random"

    trials: int = option(128, "Settings to try on each problem.", low=1, high=MAX_SETTINGS)


@dataclass(frozen=True, kw_only=True)
class Halving(Random):
    """Successive halving: all settings get a few epochs, and the best get more."""

    name = "halving"

    factor: int = option(4, "Each round keeps one setting in this many.", low=2, high=100)


@dataclass(frozen=True, kw_only=True)
class Tpe(Random):
    """Optuna's tree-structured Parzen estimator."""

    name = "tpe"

    batch: int = option(32, "Settings asked for at a time.", low=1, high=10_000)


SEARCHES: dict[str, type[Search]] = {search.name: search for search in (Grid, Random, Halving, Tpe)}
