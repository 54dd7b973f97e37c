"""Turns the label's column into class indices or a numeric target."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernels.errors import InputError
from pipeline.data.column import Column, categories
from pipeline.data.limits import MAX_CLASSES
from pipeline.data.options import LabelledData
from pipeline.data.schema import LARGEST
from pipeline.data.spelling import counted, is_missing, listed, number_in, number_text, positions_in, tidy


@dataclass(frozen=True)
class Labels:
    y: np.ndarray  # NaN for a row that is left out
    class_names: list[str]  # empty for a numeric target


def read_labels(
    parts: Sequence[Column], options: LabelledData, is_categorical: bool, notes: list[str]
) -> Labels:
    """The labels of the training file and, below them, of the test file."""
    column = parts[0]
    if column.is_empty():
        raise InputError(f"{column.table.source}: the label '{column.name}' has no values. Set data.label.")
    wants_classes = is_categorical or options.task == "classification" or options.positive is not None
    needs_numbers = options.task == "regression" or options.threshold is not None
    is_words = not column.is_numeric or (
        column.is_text and (is_categorical or options.task == "classification")
    )
    if is_words and not needs_numbers:
        labels = _classes_of_words(parts, options, notes)
    else:
        y = np.concatenate([finite_numbers(part) for part in parts])
        values = np.unique(y[~np.isnan(y)])
        if options.threshold is not None:
            cut = number_text(options.threshold)
            labels = Labels(
                np.where(np.isnan(y), y, y >= options.threshold), [f"below {cut}", f"{cut} or more"]
            )
        elif not needs_numbers and (wants_classes or options.classes or _are_codes(y, values, column)):
            _check_count(len(values), column)
            if column.holds_dates() or np.abs(values).max() >= 1e15:  # a float would not spell them
                labels = _classes_of_words(parts, options, notes)
            else:
                codes = np.where(np.isnan(y), y, np.searchsorted(values, y))
                labels = Labels(codes, [number_text(value) for value in values.tolist()])
        else:
            labels = Labels(y, [])
    if unlabelled := np.isnan(labels.y).sum():
        if options.missing == "refuse" and np.isnan(labels.y[: column.table.rows]).any():
            raise column.refuse(
                int(np.argmax(np.isnan(labels.y))), "the label is missing, and data.missing=refuse."
            )
        notes.append(f"Left out {counted(unlabelled, 'row')} without a label.")
    if options.classes:
        labels = _only(labels, sorted({_class("classes", word, labels, options) for word in options.classes}))
    if options.positive is not None:
        labels = _against_the_rest(labels, _class("positive", options.positive, labels, options))
    _check_count(len(labels.class_names), column)
    return labels


def finite_numbers(column: Column) -> np.ndarray:
    numbers = column.numbers()
    too_large = np.abs(numbers) > LARGEST
    if too_large.any():
        row = int(np.argmax(too_large))
        raise column.refuse(row, f"{numbers[row]:g} is infinite or too large. Correct it, or leave it empty.")
    return numbers


def _classes_of_words(parts: Sequence[Column], options: LabelledData, notes: list[str]) -> Labels:
    words = [text for text in parts[0].spellings[1] if not is_missing(text)]
    is_among_codes = len(words) > 0 and all(re.fullmatch(r"[A-Z]{2,4}", word) for word in words)
    is_region = is_among_codes and not {"YES", "NO", "TRUE"} & set(words)  # NA beside EU is a place
    codes, levels = categories(parts, options.letter_case, notes, ["NA"] if is_region else [])
    column, counts = parts[0], np.bincount(codes)
    if len(codes) >= 20 and len(levels) > 0.9 * len(codes):
        raise InputError(
            f"{column.table.source}: the label '{column.name}' has another value in nearly every row, "
            "so it does not hold classes. Set data.label."
        )
    may_be_header = column.table.names is None and getattr(options, "header", False) is None
    if may_be_header and levels[codes[0]] and counts[codes[0]] == 1 and len(codes) > 3 * len(levels):
        raise column.refuse(
            0,
            f"no other row has the label '{levels[codes[0]]}'. Set data.header=true if this row names the "
            "columns, or data.header=false if it is data.",
        )
    labels = Labels(codes.astype(np.float64), levels)
    kept = [code for code, level in enumerate(levels) if level]
    numbers = {code: number for code in kept if (number := number_in(levels[code], ".")) is not None}
    if len(numbers) == len(kept):
        kept.sort(key=numbers.__getitem__)
    return _only(labels, kept)


def _are_codes(y: np.ndarray, values: np.ndarray, column: Column) -> bool:
    """Whether numbers name classes. Two values do; so do a few whole numbers, unless they are grades."""
    if len(values) <= 2:
        return True
    if column.table.task == "regression" or np.any(values != np.floor(values)) or 2 * len(values) > len(y):
        return False
    if column.name.lower() in ("class", "category", "digit"):
        return True
    is_run = values[-1] - values[0] == len(values) - 1
    if len(values) <= 10:
        return not is_run or values[0] <= 1
    if not (is_run and values[0] in (0, 1) and len(values) <= min(MAX_CLASSES, len(y) / 10)):
        return False
    counts = np.unique(y[~np.isnan(y)], return_counts=True)[1]
    return bool(counts.min() * 4 >= counts.mean())  # counts and ages have thin tails


def _check_count(classes: int, column: Column) -> None:
    if classes > MAX_CLASSES:
        raise InputError(
            f"{column.table.source}: the label '{column.name}' has {classes:,} values, and the limit is "
            f"{MAX_CLASSES:,} classes. Check data.label, or set data.task=regression for a number."
        )


def _class(key: str, word: str, labels: Labels, options: LabelledData) -> int:
    position = positions_in(labels.class_names, [tidy(word)], options.letter_case != "keep")[0]
    if position < 0:
        choices = f"choose from {listed(labels.class_names)}" if labels.class_names else "it is a number"
        raise InputError(f"data.{key}={word} is not a value of the label: {choices}.")
    return position


def _recoded(y: np.ndarray, new_codes: np.ndarray) -> np.ndarray:
    return np.append(new_codes, np.nan)[np.where(np.isnan(y), -1, y).astype(np.intp)]


def _only(labels: Labels, kept: list[int]) -> Labels:
    new_codes = np.full(len(labels.class_names), np.nan)
    new_codes[kept] = np.arange(len(kept))
    return Labels(_recoded(labels.y, new_codes), [labels.class_names[code] for code in kept])


def _against_the_rest(labels: Labels, positive: int) -> Labels:
    names = labels.class_names
    rest = names[1 - positive] if len(names) == 2 else f"not {names[positive]}"
    return Labels(_recoded(labels.y, np.arange(len(names)) == positive), [rest, names[positive]])
