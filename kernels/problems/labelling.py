"""From a target's scores to the labels that a learner sees."""

import numpy as np

from kernels.portable import Array, Real, inline, member, members, real, team, team_kernel, teams
from kernels.random import Word, normal_pair, philox, uniform
from kernels.rules.activations import logistic
from kernels.rules.losses import softmax_term


@inline
def _flipped(label: bool, noise: float, a: Word, b: Word) -> Real:
    return real(1) if label != (uniform(a, b) < noise) else real(0)


@inline
def sign_label(scores: Array, t: int, row: int, noise: float, a: Word, b: Word, c: Word, d: Word) -> Real:
    return _flipped(scores[t, row, 0] >= real(0), noise, a, b)


@inline
def logistic_label(scores: Array, t: int, row: int, noise: float, a: Word, b: Word, c: Word, d: Word) -> Real:
    return _flipped(uniform(c, d) < np.float64(logistic(scores[t, row, 0])), noise, a, b)


@inline
def value_label(scores: Array, t: int, row: int, noise: float, a: Word, b: Word, c: Word, d: Word) -> Real:
    error, _other = normal_pair(a)
    return scores[t, row, 0] + real(noise) * real(error)


@inline
def softmax_label(scores: Array, t: int, row: int, noise: float, a: Word, b: Word, c: Word, d: Word) -> Real:
    classes = scores.shape[2]
    top = scores[t, row, 0]
    for unit in range(classes):
        top = max(top, scores[t, row, unit])
    left = 0.0
    for unit in range(classes):
        left += np.float64(softmax_term(scores[t, row, unit], top))
    left *= uniform(c, d)
    label = 0
    for unit in range(classes - 1):
        left -= np.float64(softmax_term(scores[t, row, unit], top))
        label += 1 if left > 0.0 else 0
    chance = uniform(a, b)
    if chance < noise:
        label = (label + 1 + np.int64(chance / noise * np.float64(classes - 1))) % classes
    return real(label)


label_of = sign_label  # each variant binds one of RULES
RULES = {"sign": sign_label, "logistic": logistic_label, "value": value_label, "softmax": softmax_label}


@team_kernel
def draw_labels(
    trials: int,
    scores: Array,
    noise: float,
    y: Array,
    first_trial: int,
    first_example: int,
    key0: Word,
    key1: Word,
) -> None:
    """`y` [T, rows] from `scores` [T, rows, units]."""
    for t in range(team(), trials, teams()):
        for row in range(member(), y.shape[1], members()):
            a, b, c, d = philox(
                np.uint64(first_example + row), np.uint64(first_trial + t), np.uint64(0), key0, key1
            )
            y[t, row] = label_of(scores, t, row, noise, a, b, c, d)
