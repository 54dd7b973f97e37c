"""Targets written as text, in two formats.

    NBF                          TF
    +1 OR -2 AND +5 AND +3       +15
                                 +10 -5 +30

NBF is a nested Boolean function, read strictly from left to right. Variables count from 1, a minus
negates, and no formula means the constant 0. TF is a threshold and then the weights: the label is 1
when w·x ≥ threshold.
"""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

from kernels.errors import InputError
from kernels.problems.distributions import MAX_DIM
from kernels.problems.targets import Targets, nested_formulas, weighted_votes

MAX_BYTES = 20_000_000
MAX_TOTAL = 2**52  # sums of whole weights stay exact in float64

Token = tuple[int, str]  # a line number and a word


@dataclass(frozen=True)
class NestedFunction:
    """Each variable occurs once. A literal is a variable's number, negative when negated."""

    dim: int
    start: int
    literals: tuple[int, ...]
    is_or: tuple[bool, ...]
    states = 2

    def targets(self, count: int) -> Targets:
        literals = np.tile(np.array(self.literals, np.int64), (count, 1))
        is_or = np.tile(np.array(self.is_or, bool), (count, 1))
        return nested_formulas(self.dim, np.abs(literals) - 1, literals < 0, is_or, self.start)


@dataclass(frozen=True)
class ThresholdFunction:
    """Decimals are scaled to whole numbers, so that ties are exact."""

    threshold: int
    weights: tuple[int, ...]

    @property
    def dim(self) -> int:
        return len(self.weights)

    @property
    def states(self) -> int:
        """One more than the votes needed, once negative weights count as votes of negated inputs."""
        return max(0, self.threshold - sum(weight for weight in self.weights if weight < 0)) + 1

    def targets(self, count: int) -> Targets:
        weights = np.array(self.weights, np.int64)
        inputs = np.tile(np.flatnonzero(weights), (count, 1))
        votes, needed = weights[inputs], np.full(count, self.states - 1)
        return weighted_votes(self.dim, inputs, votes < 0, np.abs(votes), needed)


Function = NestedFunction | ThresholdFunction


class _Mistake(Exception):
    """Its arguments are a line number and what is wrong there."""


def read(path: Path) -> Function:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read concept.path={path}: {error.strerror}. Check the path.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES:,} bytes: set concept.path to an NBF or TF file.")
    try:
        return parse(content.decode("utf-8-sig"), str(path))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8.") from None


def parse(text: str, name: str = "the concept") -> Function:
    tokens = [(number, word) for number, line in enumerate(text.splitlines(), 1) for word in line.split()]
    line, kind = tokens[0] if tokens else (1, "")
    try:
        if kind.upper() == "NBF":
            return _nested(tokens[1:])
        if kind.upper() == "TF":
            return _threshold(tokens[1:], line)
        raise _Mistake(line, f"the file must begin with NBF or TF, not {_shown(kind)}")
    except _Mistake as mistake:
        raise InputError(f"{name}, line {mistake.args[0]}: {mistake.args[1]}.") from None


def _shown(word: str) -> str:
    return repr(word[:30]) if word else "nothing"


def _nested(tokens: list[Token]) -> NestedFunction:
    literals, is_or = [], [True]
    for place, (line, word) in enumerate(tokens):
        if place % 2:
            if word.upper() not in ("AND", "OR"):
                raise _Mistake(line, f"expected AND or OR, and found {_shown(word)}")
            is_or.append(word.upper() == "OR")
        elif re.fullmatch(r"[+-]?[0-9]{1,9}", word) and 1 <= abs(int(word)) <= MAX_DIM:
            literals.append(int(word))
        else:
            wanted = f"a variable from 1 to {MAX_DIM:,}, such as +3 or -2"
            raise _Mistake(line, f"expected {wanted}, and found {_shown(word)}")
    if tokens and len(tokens) % 2 == 0:
        raise _Mistake(tokens[-1][0], f"the formula ends with {tokens[-1][1]}: add a variable after it")
    return _without_repeats(literals, is_or[: len(literals)])


def _without_repeats(literals: list[int], is_or: list[bool]) -> NestedFunction:
    """The same function. An earlier use of a variable matters only where its last use did not decide."""
    deciding_bit: dict[int, bool] = {}
    kept, start = [], 0
    for literal, joins_by_or in zip(reversed(literals), reversed(is_or), strict=True):
        bit = joins_by_or == (literal > 0)
        if abs(literal) not in deciding_bit:
            deciding_bit[abs(literal)] = bit
            kept.append((literal, joins_by_or))
        elif deciding_bit[abs(literal)] != bit:
            start = int(joins_by_or)
            break
    kept.reverse()
    dim = max(map(abs, literals), default=1)
    return NestedFunction(dim, start, tuple(pair[0] for pair in kept), tuple(pair[1] for pair in kept))


def _threshold(tokens: list[Token], first_line: int) -> ThresholdFunction:
    for line, word in tokens:
        if not re.fullmatch(r"[+-]?([0-9]{1,20}\.?[0-9]{0,20}|\.[0-9]{1,20})([eE][+-]?[0-9]{1,2})?", word):
            raise _Mistake(line, f"expected a number such as +10 or -0.5, and found {_shown(word)}")
    if not tokens:
        raise _Mistake(first_line + 1, "the threshold is missing: write it on the line after TF")
    if len(tokens) == 1:
        raise _Mistake(tokens[0][0] + 1, "the weights are missing: write them after the threshold")
    if tokens[1][0] == tokens[0][0]:
        raise _Mistake(tokens[0][0], "write the threshold alone on its line, and the weights on the next")
    if len(tokens) - 1 > MAX_DIM:
        raise _Mistake(tokens[-1][0], f"there are more than {MAX_DIM:,} weights")
    numbers = [Fraction(word) for _, word in tokens]
    scale = math.lcm(*(number.denominator for number in numbers))
    threshold, *weights = whole = [int(number * scale) for number in numbers]
    if sum(map(abs, whole)) > MAX_TOTAL:
        raise _Mistake(tokens[-1][0], "these numbers cannot be added exactly: write them with fewer digits")
    return ThresholdFunction(threshold, tuple(weights))
