"""The files of one run. Each appears whole or not at all."""

import contextlib
import json
import math
import os
import threading
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import yaml

from kernels.errors import InputError
from pipeline.errors import Stopped

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
CONFIG, SUMMARY, JOURNAL = "config.yaml", "summary.json", "journal.bin"
PARTIAL = ".partial-"  # how the name of a file that is still being written begins


def plain(value: Any) -> Any:
    """`value` as strict JSON holds it: NumPy's types become Python's, NaN and infinity null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


class RunFolder:
    """Reads always go to the disk, so any number of these may look at one folder."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self._sealed = False
        self._commit = threading.Lock()

    @property
    def config(self) -> dict[str, Any]:
        return self._mapping(CONFIG, yaml.safe_load)

    @property
    def summary(self) -> dict[str, Any]:
        summary = self._mapping(SUMMARY, json.loads)
        version = summary.get("format_version", FORMAT_VERSION)
        if not isinstance(version, int) or version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has folder format {version}, and this paclab reads formats up to "
                f"{FORMAT_VERSION}. Upgrade paclab to open it."
            )
        return summary

    def has(self, name: str) -> bool:
        """Whether there is a table, a set of arrays or a file of this name."""
        return any((self.path / f"{name}{suffix}").is_file() for suffix in (".parquet", ".npz", ""))

    def table(self, name: str) -> "pd.DataFrame":
        import pyarrow.parquet

        with (self.path / f"{name}.parquet").open("rb") as file:
            return pyarrow.parquet.ParquetFile(file).read(use_threads=False).to_pandas()

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        with np.load(self.path / f"{name}.npz", allow_pickle=False) as stored:
            return dict(stored)

    def write_table(self, name: str, frame: "pd.DataFrame") -> None:
        import pyarrow.parquet

        with self.writing(f"{name}.parquet") as path, path.open("wb") as file:
            pyarrow.parquet.write_table(pyarrow.Table.from_pandas(frame, preserve_index=False), file)
        if name == "results":
            from pipeline.data.csv_text import write_csv

            with self.writing("results.csv") as path:
                write_csv(frame, path)

    def write_arrays(self, name: str, arrays: Mapping[str, np.ndarray]) -> None:
        with self.writing(f"{name}.npz") as path:
            np.savez(path, allow_pickle=False, **arrays)

    def write_json(self, relative: str, value: Any) -> None:
        with self.writing(relative) as path:
            path.write_text(json.dumps(plain(value), indent=1) + "\n")

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        self.write_json(SUMMARY, {"format_version": FORMAT_VERSION, **summary})

    def write_config(self, config: Mapping[str, Any]) -> None:
        with self.writing(CONFIG) as path:
            path.write_text(yaml.safe_dump(config, sort_keys=False, allow_unicode=True), encoding="utf-8")

    @contextlib.contextmanager
    def writing(self, relative: str | Path) -> Iterator[Path]:
        """A temporary path with the same suffix, which becomes `relative` if the block succeeds."""
        if self._sealed:
            raise Stopped
        target = self.path / relative
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary = target.with_name(f"{PARTIAL}{uuid.uuid4().hex[:8]}-{target.name}")
        try:
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            with self._commit:
                if self._sealed:
                    raise Stopped
                temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)

    def seal(self) -> None:
        """Refuses every later write through this object, from whichever thread still holds it."""
        with self._commit:
            self._sealed = True

    def _mapping(self, name: str, parse: Any) -> dict[str, Any]:
        try:
            return dict(parse((self.path / name).read_bytes()))
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(
                f"{self.path} is not a run folder: it has no {name}. "
                "Give the folder that `paclab sweep` or `paclab pac` printed."
            ) from None
        except (OSError, ValueError, TypeError, yaml.YAMLError) as error:
            raise InputError(f"{self.path / name} cannot be read: {error}") from None
