"""The `data` group: where a run's examples come from, and how they are split and prepared."""

from dataclasses import dataclass

from kernels.errors import InputError
from kernels.options import Options, option
from kernels.problems.distributions import Boolean, Gaussian, Sphere


@dataclass(frozen=True, kw_only=True)
class DataOptions(Options):
    """What every source shares."""

    scale: str = option(
        "auto",
        "`auto` puts a table's real-valued columns on one scale, and leaves 0/1 columns and generated "
        "data alone. `standard` gives every column variance 1.",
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
    class_weight: float | str = option(
        "none",
        "In training, `balanced` makes every class weigh the same; a number is the weight of class 1 of two.",
        above=0,
        choices=("none", "balanced"),
    )
    bins: int = option(
        4,
        "Winnow gets each real-valued column as this many 0/1 inputs, cut at its quantiles; "
        "0 passes values from 0 to 1 as they are.",
        low=0,
        high=256,
    )

    def check(self) -> None:
        super().check()
        if self.bins == 1:
            raise InputError("data.bins=1 would make every input constant: set it to 0, or to 2 or more.")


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
class LabelledData(DataOptions):
    """Rows that bring their own labels, and so need no concept."""

    label: str | None = option(None, "The label's column, by name or by position from 0.")
    task: str | None = option(
        None,
        "Whether the label is a class or a number. Automatic: text and a few whole-number codes are classes.",
        choices=("classification", "regression"),
    )
    positive: str | None = option(None, "The label that counts as 1; all others count as 0.")
    threshold: float | None = option(None, "A numeric label counts as 1 from this value up, else as 0.")
    classes: tuple[str, ...] = option((), "Use only the rows with these labels.")
    drop: tuple[str, ...] = option((), "Columns to leave out.")
    features: tuple[str, ...] = option((), "Use exactly these columns as inputs.")
    categorical: tuple[str, ...] = option((), "Columns to read as categories, whatever they hold.")
    weight: str | None = option(None, "The column of sample weights.")
    group: str | None = option(None, "Rows that share a value in this column stay on one side of each split.")
    missing: str = option(
        "fill",
        "`fill` gives a missing number the training mean and a missing category its own input; "
        "`zero` gives both zeros; `refuse` stops.",
        choices=("fill", "zero", "refuse"),
    )
    letter_case: str | None = option(
        None,
        "Whether `Yes` and `yes` are one value. "
        "Automatic: they are, but a column of codes such as `A` and `a` is refused.",
        choices=("ignore", "keep"),
    )

    def check(self) -> None:
        super().check()
        if self.positive is not None and self.threshold is not None:
            raise InputError("data.positive and data.threshold both say which rows count as 1: choose one.")
        for key in ("positive", "threshold"):
            if self.task == "regression" and getattr(self, key) is not None:
                raise InputError(f"data.{key} makes two classes, but data.task=regression: remove one.")


@dataclass(frozen=True, kw_only=True)
class FileData(LabelledData):
    """A CSV, TSV, Parquet, NPZ, LIBSVM or ARFF file."""

    name = "file"

    path: str | None = option(None, "The file.", is_path=True)
    test_path: str | None = option(None, "A file of test rows, in place of `data.test`.", is_path=True)
    header: bool | None = option(None, "Whether a CSV file names its columns.")
    delimiter: str | None = option(
        None, "What separates a CSV file's cells.", choices=("comma", "semicolon", "tab", "pipe", "space")
    )
    decimal: str | None = option(None, "The decimal mark.", choices=("point", "comma"))
    encoding: str = option("utf-8", "A text file's encoding, such as `cp1252` or `utf-16`.")

    def check(self) -> None:
        super().check()
        try:
            "a".encode(self.encoding)
        except (LookupError, ValueError):
            raise InputError(
                f"data.encoding={self.encoding} is not an encoding: try utf-8, cp1252 or utf-16."
            ) from None


@dataclass(frozen=True, kw_only=True)
class BundledData(LabelledData):
    """A data set that comes with scikit-learn."""


@dataclass(frozen=True, kw_only=True)
class IrisData(BundledData):
    """scikit-learn's iris flowers: 150 rows, 3 classes."""

    name = "iris"


@dataclass(frozen=True, kw_only=True)
class WineData(BundledData):
    """scikit-learn's wine cultivars: 178 rows, 3 classes."""

    name = "wine"


@dataclass(frozen=True, kw_only=True)
class BreastCancerData(BundledData):
    """scikit-learn's Wisconsin breast cancer data: 569 rows, 2 classes."""

    name = "breast_cancer"


@dataclass(frozen=True, kw_only=True)
class DigitsData(BundledData):
    """scikit-learn's 8 × 8 digits: 1,797 rows, 10 classes."""

    name = "digits"


@dataclass(frozen=True, kw_only=True)
class DiabetesData(BundledData):
    """scikit-learn's diabetes progression: 442 rows, a numeric target."""

    name = "diabetes"


_KINDS: list[type[DataOptions]] = [SphereData, GaussianData, BooleanData, FileData]
SOURCES = {source.name: source for source in _KINDS + BundledData.__subclasses__()}
