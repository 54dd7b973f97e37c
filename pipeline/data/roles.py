"""Gives each column its role: label, weight, group, number, category, or none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernels.errors import InputError
from pipeline.data.column import Column
from pipeline.data.options import LabelledData
from pipeline.data.schema import Schema
from pipeline.data.spelling import LABEL_NAMES, folded, is_missing, listed, positions_in, tidy
from pipeline.data.table import Table

_UNNAMED = re.compile(r"|unnamed: \d+|__index_level_\d+__|\.\.\.1|rownames", re.IGNORECASE)
_ROW_NUMBER = re.compile(
    r"#|id|idx|index|obs|row|no\.?|nr\.?|row[ _]?(?:id|no|number)|\w+[ _]id|(?-i:\w+Id)", re.I
)
_COORDINATE = re.compile(r"x\d*|t|time|(?:second|minute|hour|day|week|month|quarter|year|step)s?|age", re.I)


@dataclass(frozen=True)
class Roles:
    """`label`, `weight` and `group` are positions among the table's columns."""

    schema: Schema
    label: int
    weight: int | None
    group: int | None
    is_label_guessed: bool


def assign_roles(tables: Sequence[Table], options: LabelledData, notes: list[str]) -> Roles:
    """Roles as the options give them, and otherwise as the first table suggests."""
    table = tables[0]
    names = table.column_names()
    label, weight, group = (
        None if word is None else _position(key, word, names, table)
        for key, word in (("label", options.label), ("weight", options.weight), ("group", options.group))
    )
    if label is not None and label in (weight, group):
        raise InputError(f"Column '{names[label]}' cannot be both the label and data.weight or data.group.")
    if table.matrix is not None:
        if label is None and (not names or (len(names) > 1 and names[-1].lower() != "y")):
            raise InputError(
                f"{table.source} has no labels: save them as y in an NPZ file, or first in a LIBSVM line."
            )
        label = len(names) - 1 if label is None else label
        return Roles(_matrix_schema(tables, options), label, weight, group, False)

    def positions(key: str) -> list[int]:
        return [_position(key, word, names, table) for word in getattr(options, key)]

    chosen, categorical = positions("features"), positions("categorical")
    taken = {label, weight, group, *positions("drop")}
    free = [at for at in range(len(names)) if at not in taken]
    unused = {at: why for at in free if at not in chosen + categorical and (why := _why_unused(table, at))}
    if label is None and free and table.names and table.names[free[-1]].strip():
        if table.column(free[-1]).is_empty():
            label = free[-1]  # to be refused, where guessing again would hide the gap
    free = [at for at in free if at not in unused]
    if label is None:
        candidates = [at for at in free if at not in chosen]
        if not candidates:
            raise InputError(f"{table.source} has no column left for the label: set data.label.")
        label = _likely_label(table, candidates)
    if label in chosen:
        raise InputError(f"Column '{names[label]}' is the label, so it cannot be in data.features.")
    if not chosen:
        for why in sorted(set(unused.values())):
            notes.append(f"Left out {listed([names[at] for at in unused if unused[at] == why])}: {why}.")
    inputs = [at for at in free if at != label and (not chosen or at in chosen)]
    if not inputs:
        raise InputError(
            f"{table.source} has no input columns besides the label '{names[label]}': "
            "check data.drop, or set data.delimiter if its cells were not told apart."
        )
    words = {at for at in inputs if at in categorical or not _is_number_input(table.column(at))}
    numeric = [at for at in inputs if at not in words]
    dates = [at for at in numeric if table.column(at).holds_dates()]
    schema = Schema(len(names), names if table.names else (), numeric, sorted(words), dates, label)
    return Roles(schema, label, weight, group, options.label is None)


def _is_number_input(column: Column) -> bool:
    return column.is_truth() or column.is_numeric


def _position(key: str, word: str, names: Sequence[str], table: Table) -> int:
    position = positions_in(names, [tidy(word)])[0]
    if position >= 0:
        twins = [at for at, name in enumerate(names) if name == f"{names[position]} ({at})"]
        if twins:
            raise InputError(
                f"data.{key}={word} names several columns of {table.source}: "
                f"give a position, {position} or {twins[0]}, or rename one."
            )
        return position
    if re.fullmatch(r"-?\d+", word) and -len(names) <= int(word) < len(names):
        return int(word) % len(names)
    known = f"its columns are {listed(names, 30)}" if table.names else "it has no header"
    raise InputError(
        f"data.{key}={word} is not a column of {table.source}: {known}. "
        f"Give a name, or a position from 0 to {len(names) - 1}."
    )


def _matrix_schema(tables: Sequence[Table], options: LabelledData) -> Schema:
    table = tables[0]
    if options.categorical:
        raise InputError(
            f"data.categorical needs a table, and {table.source} holds a matrix: save it as CSV."
        )
    width, first = table.matrix.shape[1], None
    if table.is_indexed:
        matrices = [other.matrix for other in tables if other.is_indexed]
        first = int(not any(matrix.nnz and matrix.indices.min() == 0 for matrix in matrices))
        width = max(matrix.shape[1] for matrix in matrices) - first
    schema = Schema(width, table.matrix_names or (), first_index=first)

    def positions(key: str) -> set[int]:
        found = set()
        for word in getattr(options, key):
            if schema.names:
                found.add(_position(key, word, schema.names, table))
            elif re.fullmatch(r"x?\d+", word) and 0 <= (at := int(word.lstrip("x")) - (first or 0)) < width:
                found.add(at)
            else:
                raise InputError(
                    f"data.{key}={word} is not a feature of {table.source}, "
                    f"which has {schema.name_of(0)} to {schema.name_of(width - 1)}."
                )
        return found

    kept = None
    if options.drop or options.features:
        kept = sorted((positions("features") or set(range(width))) - positions("drop"))
    if width == 0 or kept == []:
        raise InputError(f"{table.source} has no input columns.")
    return Schema(width, schema.names, kept, first_index=first)


def _why_unused(table: Table, position: int) -> str | None:
    """Why a column cannot be an input. Row numbers would give away the class in a sorted file."""
    column = table.column(position)
    if column.is_empty():
        return "no values"
    if column.is_text:
        if table.rows >= 20 and column.is_all_distinct() and not _is_number_input(column):
            return "another text in every row"
        return None
    name = tidy(table.names[position]) if table.names else ""
    is_unnamed = bool(table.names and _UNNAMED.fullmatch(name) and (position == 0 or name))
    is_named_so = position <= 1 and bool(_ROW_NUMBER.fullmatch(name))
    # A first column that counts the rows does so under any other name too, such as `S.No` or `Patient`.
    is_first = position == 0 and table.rows >= (20 if table.names else 5) and not _COORDINATE.fullmatch(name)
    if len(table.columns) > 2 and (is_unnamed or is_named_so or is_first):
        numbers = column.numbers()
        if not (is_unnamed or is_named_so):
            numbers_rows = numbers[0] in (0, 1) and _counts_up(numbers)
        else:
            distinct = _counts_up(numbers) or len(np.unique(numbers)) == table.rows
            numbers_rows = is_unnamed or (distinct and table.rows >= 5)
        if numbers_rows and np.all(numbers == np.floor(numbers)):
            return "row numbers (data.features chooses the inputs)"
    return None


def _counts_up(numbers: np.ndarray) -> bool:
    return bool(np.all(np.diff(numbers) == 1))


def _likely_label(table: Table, candidates: list[int]) -> int:
    """A column that is named like a label; else the last, unless the first is much the likelier."""
    first, last = table.column(candidates[0]), table.column(candidates[-1])
    if folded(last.name) in LABEL_NAMES:
        return candidates[-1]
    names = [folded(table.column(at).name) for at in candidates]
    for name in LABEL_NAMES:
        if name in (names[:1] if name == "y" else names):
            return candidates[names.index(name)]
    is_first_a_pair = not table.names and not first.is_numeric and _distinct(first) == 2
    if (
        is_first_a_pair
        and _distinct(last) > 2
        and (last.is_numeric or not table.column(candidates[1]).is_numeric)
    ):
        return candidates[0]
    if not last.is_text and table.rows >= 10 and _counts_up(years := last.numbers()) and years[0] > 1000:
        return candidates[0]
    return candidates[-1]


def _distinct(column: Column) -> int:
    if column.is_text:
        return len({folded(text) for text in column.spellings[1] if not is_missing(text)})
    return len(np.unique(column.numbers()))
