"""A target that the user wrote down."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from kernels.errors import InputError
from kernels.options import option
from kernels.problems import concept_files
from kernels.problems.concepts.base import Concept, Space
from kernels.problems.targets import Targets
from kernels.random import Key


@dataclass(frozen=True, kw_only=True)
class ConceptFile(Concept):
    """One Boolean function from an NBF or TF file, which also fixes the number of inputs."""

    name = "file"
    default_data = "boolean"
    needs_bits = True

    path: str | None = option(None, "The NBF or TF file.", is_path=True)
    function: concept_files.Function | None = None

    def loaded(self) -> Self:
        if self.function is not None:
            return self
        if self.path is None:
            raise InputError("concept=file needs a file: set concept.path to an NBF or TF file.")
        return replace(self, function=concept_files.read(Path(self.path)))

    @property
    def parsed(self) -> concept_files.Function:
        function = self.loaded().function
        assert function is not None
        return function

    @property
    def monotone(self) -> bool:
        return bool((self.parsed.targets(1).weights >= 0).all())

    def states(self, dim: int) -> int:
        return self.parsed.states

    def draw(self, space: Space, key: Key, trials: np.ndarray) -> Targets:
        return self.parsed.targets(len(trials))
