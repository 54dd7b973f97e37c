"""The targets of a batch of trials, as arrays."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Programs:
    """Boolean functions as counters that read k distinct bits, one function a trial.

    The state begins at `start`. Reading x at `inputs[t, i]` makes it
    `steps[t, i, x, 0] * state + steps[t, i, x, 1]`. The label is 1 if it ends at `cut[t]` or above.
    No factor is above 1, and no state below 0.
    States past the cut are all alike, so `cut + 1` of them describe the function.
    """

    inputs: np.ndarray  # int64 [T, k]
    steps: np.ndarray  # int64 [T, k, 2, 2]
    cut: np.ndarray  # int64 [T]
    start: int = 0


@dataclass(frozen=True)
class Targets:
    """The clean target's scores are weights·x + bias. With two classes, a score of 0 or more is a 1."""

    weights: np.ndarray  # [T, units, d]
    bias: np.ndarray  # [T, units]
    margin: np.ndarray  # [T]: no input's score is nearer to 0; it is 0 where nothing is guaranteed
    programs: Programs | None = None  # where present, these give the labels


def weighted_votes(
    dim: int, inputs: np.ndarray, negated: np.ndarray, votes: np.ndarray, needed: np.ndarray
) -> Targets:
    """1 when the votes of the true literals add up to `needed`. Votes are whole and positive."""
    order = votes.argsort(axis=1, kind="stable")  # with the small votes first, fewer states are in play
    inputs, negated, votes = (np.take_along_axis(each, order, axis=1) for each in (inputs, negated, votes))
    steps = np.ones((*inputs.shape, 2, 2), np.int64)
    steps[..., 0, 1] = votes * negated
    steps[..., 1, 1] = votes * ~negated
    return _with_linear_form(dim, Programs(inputs, steps, needed.astype(np.int64)), negated, votes, needed)


def nested_formulas(
    dim: int, inputs: np.ndarray, negated: np.ndarray, is_or: np.ndarray, start: int = 0
) -> Targets:
    """((start OP l₁) OP l₂)…, where each OP is OR or AND."""
    # A true literal after OR decides the value so far, and so does a false one after AND.
    decides = (is_or != negated)[..., None] == np.array([False, True])
    steps = np.stack([~decides, decides & is_or[..., None]], axis=-1).astype(np.int64)
    votes, total = np.empty(inputs.shape), np.zeros(len(inputs))
    needed = np.full(len(inputs), 1.0 - start)
    with np.errstate(over="ignore", invalid="ignore"):  # votes can grow like the Fibonacci numbers
        for i in range(inputs.shape[1]):
            votes[:, i] = np.where(is_or[:, i], needed, total - needed + 1)
            needed = np.where(is_or[:, i], needed, total + 1)
            total += votes[:, i]
        programs = Programs(inputs, steps, np.ones(len(inputs), np.int64), start)
        return _with_linear_form(dim, programs, negated, votes, needed)


def parities(dim: int, inputs: np.ndarray) -> Targets:
    """1 when an odd number of the bits are on. No weights describe that."""
    count = len(inputs)
    steps = np.tile(np.array([[1, 0], [-1, 1]]), (*inputs.shape, 1, 1))
    programs = Programs(inputs, steps, np.ones(count, np.int64))
    return Targets(np.zeros((count, 1, dim)), np.zeros((count, 1)), np.zeros(count), programs)


def _with_linear_form(
    dim: int, programs: Programs, negated: np.ndarray, votes: np.ndarray, needed: np.ndarray
) -> Targets:
    weights = np.zeros((len(needed), dim))
    np.put_along_axis(weights, programs.inputs, np.where(negated, -votes, votes), axis=1)
    bias = (votes * negated).sum(axis=1) - needed + 0.5
    return Targets(weights[:, None], bias[:, None], np.where(np.isfinite(bias), 0.5, 0.0), programs)
