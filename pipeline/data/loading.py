"""Makes a data set from a file, from scikit-learn's bundled data or from a generator."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from kernels.errors import InputError
from kernels.learners import saved_units
from pipeline.data.dataset import Dataset
from pipeline.data.inputs import Inputs, entries, stored_by_content
from pipeline.data.limits import check_memory
from pipeline.data.options import DataOptions, FileData, LabelledData
from pipeline.data.schema import Schema, cell_of
from pipeline.data.spelling import LABEL_NAMES, counted, listed, number_text
from pipeline.data.summary import understood
from pipeline.data.table import Reading, Table


def load(options: DataOptions, concept: Any = None, seed: int = 0) -> Dataset:
    """The data set that the options describe. Only generated data uses the concept and the seed."""
    dataset = _labelled(options) if isinstance(options, LabelledData) else _generated(options, concept, seed)
    _check_labels(dataset)
    check_memory(
        8.0 * dataset.features * saved_units(dataset.classes),
        f"A model of {dataset.name}, with {dataset.features:,} features,",
        "use fewer features or classes",
    )
    dataset.notes[:0] = understood(dataset)
    return dataset


def _generated(options: Any, concept: Any, seed: int) -> Dataset:
    from kernels.problems import draw_sample

    check_memory(
        8.0 * options.samples * options.dim,
        f"data.samples={options.samples} rows of data.dim={options.dim}",
        "lower one of them",
    )
    sample = draw_sample(options, concept, seed, options.samples)
    numbers = sample.X.astype(np.float64, copy=False)
    return Dataset(
        name=f"{concept.name} on {options.name}",
        inputs=Inputs.of_numbers(stored_by_content(numbers)),
        y=np.asarray(sample.y, np.float64),
        class_names=[str(code) for code in range(sample.classes)],
        label="y",
        schema=Schema(numbers.shape[1], first_index=None),
        is_generated=True,
    )


def _labelled(options: LabelledData) -> Dataset:
    from pipeline.data.column import categories
    from pipeline.data.labels import read_labels
    from pipeline.data.roles import assign_roles

    tables = _tables(options)
    first = tables[0]
    notes = [note for table in tables for note in table.notes]
    roles = assign_roles(tables, options, notes)
    schema = roles.schema
    label = [_column(roles.label, first, table, schema) for table in tables]
    if roles.is_label_guessed and label[0].name.lower() not in LABEL_NAMES:
        notes.insert(0, f"Took column '{label[0].name}' as the label; data.label chooses another.")
    labels = read_labels(label, options, label[0].name in options.categorical, notes)
    inputs = schema.inputs(tables, options.letter_case, notes)
    _note_missing(inputs, schema, tables, options, notes)

    kept = ~np.isnan(labels.y)
    weights = groups = None
    if roles.weight is not None:
        weights = np.concatenate([_weights(roles.weight, first, table, schema) for table in tables])
        kept &= weights > 0
        if zeros := int(np.count_nonzero(weights == 0)):
            notes.append(f"Left out {counted(zeros, 'row')} of weight 0.")
        weights = weights[kept]
    if roles.group is not None:
        column = first.column(roles.group)
        groups, levels = categories([column], options.letter_case or "keep", notes)
        if "" in levels:
            raise column.refuse(int(np.argmax(groups == 0)), "the group is missing. Give every row one.")
        groups = groups[kept[: first.rows]]
    if not kept.all():
        inputs = inputs.rows(np.flatnonzero(kept))
    return Dataset(
        name=first.source,
        inputs=dataclasses.replace(inputs, numbers=stored_by_content(inputs.numbers)),
        y=labels.y[kept],
        class_names=labels.class_names,
        label=label[0].name,
        schema=schema,
        weights=weights,
        groups=groups,
        test_rows=int(kept[first.rows :].sum()),
        reading={"encoding": getattr(options, "encoding", "utf-8"), "decimal": first.decimal},
        notes=notes,
    )


def _tables(options: LabelledData) -> list[Table]:
    from pipeline.data.readers import arrays, read_table

    if not isinstance(options, FileData):
        return [arrays.bundled(options.name)]
    if options.path is None:
        raise InputError("data=file needs a file: set data.path.")
    names = [options.label] if options.label else []
    reading = Reading(options.encoding, options.header, options.delimiter, options.decimal, names)
    table = read_table(Path(options.path), reading)
    if options.test_path is None:
        return [table]
    names = table.column_names() if table.names and table.matrix is None else []
    test = read_table(Path(options.test_path), dataclasses.replace(reading, names=names, like_another=True))
    test.decimal = test.decimal or table.decimal
    return [table, test]


def _column(position: int, first: Table, table: Table, schema: Schema) -> Any:
    """The label or weight that the first table has at `position`, in either table."""
    if table is first:
        return table.column(position)
    if first.matrix is None and table.matrix is None:
        return schema.columns([position], table)[0]
    name, names = first.column(position).name, table.column_names()
    if name not in names and (table.matrix is None or not names or position != len(first.columns) - 1):
        raise InputError(f"{table.source} lacks '{name}': save it in the same format as {first.source}.")
    return table.column(names.index(name) if name in names else -1)


def _weights(position: int, first: Table, table: Table, schema: Schema) -> np.ndarray:
    from pipeline.data.labels import finite_numbers

    column = _column(position, first, table, schema)
    weights = finite_numbers(column)
    if not np.all(weights >= 0):
        raise column.refuse(int(np.argmin(weights >= 0)), "a sample weight must be a number from 0 up.")
    return weights


def _note_missing(
    inputs: Inputs, schema: Schema, tables: list[Table], options: LabelledData, notes: list[str]
) -> None:
    cells = []  # the first missing one of each kind, as (row, column)
    if inputs.has_missing_numbers:
        row, column = cell_of(inputs.numbers, int(np.argmax(np.isnan(entries(inputs.numbers)))))
        cells.append((row, schema.numeric_positions()[column]))
    for column, levels in enumerate(inputs.levels):
        if "" in levels:
            cells.append((int(np.argmax(inputs.codes[:, column] == 0)), schema.categorical[column]))
    if cells and options.missing == "refuse":
        row, position = min(cells)
        table, row = (tables[0], row) if row < tables[0].rows else (tables[1], row - tables[0].rows)
        raise InputError(
            f"{table.source}, column '{schema.name_of(position)}', {table.place(row)}: the value is missing, "
            "and data.missing=refuse. Fill it in, or set data.missing=fill."
        )
    if cells:
        treatments = ["a number becomes the training mean"] * inputs.has_missing_numbers
        treatments += ["a category counts as one of its own"] * (len(cells) > len(treatments))
        treatment = "they become zeros" if options.missing == "zero" else ", and ".join(treatments)
        notes.append(f"{counted(inputs.missing_cells(), 'missing value')}: {treatment}.")


def _check_labels(dataset: Dataset) -> None:
    y = dataset.y[: dataset.rows - dataset.test_rows]
    if len(y) < 2:
        raise InputError(
            f"{dataset.name} has {counted(len(y), 'row')} with a label, and learning needs at least 2."
        )
    if y.min() == y.max():
        only = dataset.class_names[int(y[0])] if dataset.classes else number_text(y[0])
        remedy = "change the concept, or raise data.samples" if dataset.is_generated else "check data.label"
        raise InputError(
            f"{dataset.name} has a single class: the label '{dataset.label}' is '{only}' in every row. "
            f"Learning needs at least two: {remedy}."
        )
    if dataset.classes and dataset.test_rows:
        if unseen := np.setdiff1d(dataset.y[len(y) :], y).astype(int).tolist():
            raise InputError(
                f"The test file has the label(s) {listed([dataset.class_names[code] for code in unseen])}, "
                f"which {dataset.name} lacks. Correct them, or choose the labels to use with data.classes."
            )
