"""The `data` group: where a run's examples come from, and how they are split and prepared."""

from dataclasses import dataclass

from kernels.options import Options, option
from kernels.problems.distributions import Boolean, Gaussian, Sphere


@dataclass(frozen=True, kw_only=True)
class DataOptions(Options):
    """What every source shares."""

    scale: str = option(
        "auto",
        "`auto` puts real-valued columns on one scale and leaves 0/1 columns alone.",
        choices=("auto", "none", "standard"),
    )
    validation: float = option(0.2, "Share of the rows on which settings are ranked.", low=0, below=1)
    test: float = option(0.2, "Share of the rows that only the winner sees.", low=0, below=1)
    folds: int | None = option(
        None,
        "Cross-validate with this many folds, in place of one validation split; 1 never. "
        "Automatic: 5 for a small file when the learners are left to paclab, else 1.",
        low=1,
        high=1000,
    )


@dataclass(frozen=True, kw_only=True)
class GeneratedData(DataOptions):
    samples: int = option(2000, "Rows drawn for a sweep.", low=2, high=100_000_000)


@dataclass(frozen=True, kw_only=True)
class SphereData(Sphere, GeneratedData):
    """Uniform on the unit sphere."""


@dataclass(frozen=True, kw_only=True)
class GaussianData(Gaussian, GeneratedData):
    """Normal, with mean zero."""


@dataclass(frozen=True, kw_only=True)
class BooleanData(Boolean, GeneratedData):
    """Independent bits."""


@dataclass(frozen=True, kw_only=True)
class FileData(DataOptions):
    """A CSV, TSV, Parquet, NPZ, LIBSVM or ARFF file."""

    name = "file"

    path: str | None = option(None, "The file.", is_path=True)
    label: str | None = option(None, "The label's column, by name or by position from 0.")
    positive: str | None = option(None, "The label that counts as 1; all others count as 0.")
    drop: tuple[str, ...] = option((), "Columns to leave out.")


SOURCES: dict[str, type[DataOptions]] = {
    source.name: source for source in (SphereData, GaussianData, BooleanData, FileData)
}
