"""model.npz: plain arrays and one JSON text, so that loading it runs no code."""

import dataclasses
import json
import os
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from kernels.errors import InputError
from kernels.learners import LEARNERS, Learner
from pipeline.data.dataset import Dataset
from pipeline.data.encoding import Encoding
from pipeline.data.preparation import Preparation
from pipeline.data.schema import Schema
from pipeline.data.spelling import number_in, number_text
from pipeline.model.model import Model

FORMAT_VERSION = 1
_MOST_NAMES = 100_000  # a wider model's names are left to `Model.feature_names`


def save(
    path: str | os.PathLike[str],
    learner: Learner,
    weights: np.ndarray,
    bias: np.ndarray,
    preparation: Preparation,
    dataset: Dataset,
) -> None:
    """Takes `weights` [units, d] and `bias` [units] as trained, and saves them for unscaled features."""
    weights, bias = preparation.unscaled(weights, bias)
    arrays: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "weights": weights[0] if len(weights) == 1 else weights,
        "bias": bias[0] if len(weights) == 1 else bias,
        "classes": _labels(dataset.class_names),
    }
    if len(preparation.feature_names) <= _MOST_NAMES:
        arrays["feature_names"] = np.array(preparation.feature_names[:])
    description: dict[str, Any] = {
        "label": dataset.label,
        "data_hash": dataset.hash,
        "reading": dataset.reading,
        "learner": {"name": learner.name} | dataclasses.asdict(learner),
        "schema": vars(preparation.schema),
        "encoding": {},
    }
    for field in dataclasses.fields(Encoding):
        value = getattr(preparation.encoding, field.name)
        if isinstance(value, np.ndarray):
            arrays[f"encoding_{field.name}"] = value
        else:
            description["encoding"][field.name] = value
    arrays["description"] = np.bytes_(json.dumps(description))
    with open(path, "wb") as stream:
        np.savez(stream, allow_pickle=False, **arrays)


def load(path: str | os.PathLike[str]) -> Model:
    try:
        with np.load(path, allow_pickle=False) as stored:
            if (version := int(stored["format_version"])) != FORMAT_VERSION:
                raise InputError(
                    f"{path} has model format {version}, and this paclab reads format {FORMAT_VERSION}: "
                    "use the version of paclab that wrote it."
                )
            description = json.loads(stored["description"].item())
            settings = description["learner"]
            name = settings.pop("name")
            if name not in LEARNERS:
                raise InputError(
                    f"{path} was trained by the learner '{name}', which this paclab lacks: add it."
                )
            arrays = {
                key.removeprefix("encoding_"): stored[key] for key in stored if key.startswith("encoding_")
            }
            return Model(
                learner=LEARNERS[name](**settings),
                weights=np.atleast_2d(stored["weights"]),
                bias=np.atleast_1d(stored["bias"]),
                classes=stored["classes"],
                schema=Schema(**description["schema"]),
                encoding=Encoding(**description["encoding"], **arrays),
                reading=description["reading"],
            )
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError(
            f"{path} is missing, or is not a whole paclab model: give a sweep's folder."
        ) from None


def model_path(folder: Path, problem: int | None) -> Path:
    """The winner's file, as the run's summary names it."""
    if folder.is_file():
        return folder
    if problem is None and (folder / "model.npz").is_file():
        return folder / "model.npz"
    try:
        summary = json.loads((folder / "summary.json").read_bytes())
    except (OSError, ValueError):
        raise InputError(
            f"{folder} is not a run's folder: give the one that `paclab sweep` printed."
        ) from None
    if summary.get("kind") != "sweep":
        raise InputError(f"{folder} holds no model: only `paclab sweep` saves one.")
    problems = {entry["index"]: entry for entry in summary.get("problems", ())}
    if not problems:
        raise InputError(f"The sweep in {folder} has not finished: run `paclab resume {folder}`.")
    if problem is None and len(problems) == 1:
        (problem,) = problems
    if problem not in problems:
        axes = {
            index: " ".join(f"{key}={value}" for key, value in entry["axes"].items())
            for index, entry in problems.items()
        }
        choices = ", ".join(f"{index} ({text})" if text else str(index) for index, text in axes.items())
        raise InputError(f"{folder} has a model for each problem. Choose one with --problem: {choices}.")
    if not (winner := problems[problem].get("winner")):
        raise InputError(
            f"The sweep in {folder} has no winner, as no setting gave a model: try smaller steps."
        )
    return folder / winner["model"]


def _labels(names: list[str]) -> np.ndarray:
    """As numbers, where that loses nothing."""
    if names and all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in names):
        return np.array([int(name) for name in names])
    numbers = [number_in(name, ".") for name in names]
    if all(
        number is not None and number_text(number) == name
        for number, name in zip(numbers, names, strict=True)
    ):
        return np.array(numbers, np.float64)
    return np.array(names)
