"""A file's content as every reader returns it, before any column has a role."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pipeline.data.spelling import tidy

if TYPE_CHECKING:
    from pipeline.data.column import Column


def row_text(row: int) -> str:
    return f"row {row + 1:,}"


@dataclass(frozen=True)
class Reading:
    """What is known of a file before it is opened. None is for the reader to work out."""

    encoding: str = "utf-8"
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    names: Sequence[str] = ()  # columns that a header would name
    like_another: bool = False  # a test or prediction file, which follows the training file
    keeps_empty_rows: bool = False  # rows such as `,,`, so that predictions line up with the file


@dataclass
class Table:
    """Columns of any type, as Arrow arrays.

    Formats that hold a matrix of inputs put it in `matrix`. Their `columns` are then only the label,
    which comes last, and what else goes with each row.
    """

    source: str  # the file's name, for messages
    rows: int
    columns: list[Any]
    names: list[str] | None  # None without a header; "" for a column that the header leaves unnamed
    matrix: Any = None
    matrix_names: list[str] | None = None
    is_indexed: bool = False  # LIBSVM: column j is index j, so that base and width are still open
    decimal: str | None = None
    is_decimal_given: bool = False
    task: str | None = None  # where the format declares it
    place: Callable[[int], str] = row_text  # names a row in a message
    notes: list[str] = field(default_factory=list)
    _opened: list["Column"] = field(default_factory=list, repr=False)

    def column(self, position: int) -> "Column":
        """The same object at each call, so that a column's text is worked through once."""
        if not self._opened:
            from pipeline.data.column import Column

            pairs = zip(self.column_names(), self.columns, strict=True)
            self._opened = [Column(self, name, values) for name, values in pairs]
        return self._opened[position]

    def column_names(self) -> list[str]:
        """A distinct name for every column; one without a name is `x` and its position."""
        names: dict[str, None] = {}
        for position, written in enumerate(self.names or [""] * len(self.columns)):
            name = tidy(written) or f"x{position}"
            names[f"{name} ({position})" if name in names else name] = None
        return list(names)
