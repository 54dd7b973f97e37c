"""PAC trials as one would write them in NumPy or JAX, vectorised across trials. They need nothing else.

They get the same targets as paclab, and draw their own examples. Errors are by formula for central
halfspaces and linear targets, and otherwise on test inputs that all trials share, which is the
cheapest way. Each returns the errors [trials, sizes].
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

TEST_ROWS = 10_000
BLOCK_CELLS = 2**18


@dataclass(frozen=True)
class Work:
    inputs: str  # sphere, gaussian or boolean
    labels: str  # sign, parity, value, logistic or softmax
    weights: np.ndarray  # the targets', [trials, units, d]; a parity's are 1 on its inputs
    bias: np.ndarray  # [trials, units]
    sizes: tuple[int, ...]
    density: float = 0.5
    noise: float = 0.0  # of a linear target


def _inputs(rng: np.random.Generator, work: Work, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    shape = (*shape, work.weights.shape[2])
    if work.inputs == "boolean":
        return (rng.random(shape, np.float32) < work.density).astype(dtype)
    X = rng.standard_normal(shape, np.float32).astype(dtype, copy=False)
    if work.inputs == "sphere":
        X /= np.sqrt(np.einsum("...d,...d->...", X, X))[..., None]
    return X


def _labels(work: Work, scores: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
    """From scores [trials, units, rows]; clean ones without a generator."""
    if work.labels == "softmax":
        return (scores if rng is None else scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    scores = scores[:, 0]
    if work.labels == "value":
        return (
            scores if rng is None else scores + work.noise * rng.standard_normal(scores.shape, scores.dtype)
        )
    if work.labels == "logistic" and rng is not None:
        scores = scores + rng.logistic(size=scores.shape)
    return scores.astype(np.int32) & 1 if work.labels == "parity" else scores >= 0


def _examples(rng: np.random.Generator, work: Work, rows: int, dtype: Any) -> tuple[np.ndarray, np.ndarray]:
    X = _inputs(rng, work, (len(work.weights), rows), dtype)
    scores = work.weights.astype(dtype) @ X.swapaxes(1, 2) + work.bias[..., None].astype(dtype)
    return X, _labels(work, scores, rng).astype(dtype)


def _scorer(rng: np.random.Generator, work: Work, has_bias: bool) -> Callable[..., np.ndarray]:
    """The errors of weights [trials, units, d] and biases [trials, units]."""
    target = work.weights[:, 0]
    if work.labels == "value":
        return lambda w, b: ((w[:, 0] - target) ** 2).sum(axis=1) + (b - work.bias)[:, 0] ** 2
    if work.inputs != "boolean" and work.labels != "softmax" and not has_bias:

        def by_angle(w: np.ndarray, _: np.ndarray) -> np.ndarray:
            lengths = np.linalg.norm(w[:, 0], axis=1) * np.linalg.norm(target, axis=1)
            return np.arccos(np.clip((w[:, 0] * target).sum(axis=1) / (lengths + 1e-300), -1, 1)) / np.pi

        return by_angle
    X = _inputs(rng, work, (TEST_ROWS,), np.float32)

    def scores(w: np.ndarray, b: np.ndarray) -> np.ndarray:
        products = w.reshape(-1, X.shape[1]).astype(np.float32) @ X.T
        return products.reshape(*b.shape, -1) + b[..., None].astype(np.float32)

    y = _labels(work, scores(work.weights, work.bias))
    if work.labels == "softmax":
        return lambda w, b: (scores(w, b).argmax(axis=1) != y).mean(axis=1)
    return lambda w, b: ((scores(w, b)[:, 0] >= 0) != y).mean(axis=1)


def _step(
    rule: str, work: Work, w: np.ndarray, b: np.ndarray, x: np.ndarray, y: np.ndarray, lr: float
) -> Any:
    """Moves the weights, and returns the bias's step. Mistake rules touch only the trials that erred."""
    scores = np.einsum("tud,td->tu", w, x) + b
    if rule == "sgd":
        if work.labels == "softmax":
            terms = np.exp(scores - scores.max(axis=1, keepdims=True))
            moves = (y[:, None] == np.arange(w.shape[1])) - terms / terms.sum(axis=1, keepdims=True)
        elif work.labels == "value":
            moves = 2 * (y[:, None] - scores)
        else:
            moves = y[:, None] - 1 / (1 + np.exp(-scores))
        w += (lr * moves)[..., None] * x[:, None]
        return lr * moves
    moves = y - (scores[:, 0] >= 0)
    wrong = np.flatnonzero(moves)
    if rule == "winnow":
        w[wrong, 0] *= np.exp2(moves[wrong, None] * x[wrong])
    else:
        w[wrong, 0] += moves[wrong, None] * x[wrong]
    return moves[:, None]


def numpy_online(work: Work, rule: str, has_bias: bool, lr: float = 1.0) -> np.ndarray:
    """One pass of `perceptron`, `winnow` (α = 2, θ = d) or `sgd`."""
    rng = np.random.default_rng(0)
    score, errors = _scorer(rng, work, has_bias), []
    w = np.full(work.weights.shape, rule == "winnow", np.float32)
    b = np.full(work.bias.shape, -work.weights.shape[2] * (rule == "winnow"), np.float32)
    block = max(1, BLOCK_CELLS // w[:, 0].size)
    for seen, size in zip((0, *work.sizes), work.sizes, strict=False):
        for first in range(seen, size, block):
            X, y = _examples(rng, work, min(block, size - first), np.float32)
            for row in range(X.shape[1]):
                move = _step(rule, work, w, b, X[:, row], y[:, row], lr)
                if has_bias:
                    b += move
        errors.append(score(w, b))
    return np.transpose(errors)


def numpy_least_squares(work: Work) -> np.ndarray:
    """Without a bias: the dual system up to d examples, then the normal equations from running sums."""
    rng = np.random.default_rng(0)
    score, errors = _scorer(rng, work, False), []
    X, y = _examples(rng, work, work.sizes[-1], np.float64)
    gram, moment = 0.0, 0.0
    for seen, size in zip((0, *work.sizes), work.sizes, strict=False):
        new = X[:, seen:size]
        gram += new.swapaxes(1, 2) @ new
        moment += new.swapaxes(1, 2) @ y[:, seen:size, None]
        if size > X.shape[2]:
            w = np.linalg.solve(gram, moment)
        else:
            head = X[:, :size]
            w = head.swapaxes(1, 2) @ np.linalg.solve(head @ head.swapaxes(1, 2), y[:, :size, None])
        errors.append(score(w.swapaxes(1, 2), np.zeros_like(work.bias)))
    return np.transpose(errors)


def jax_online(work: Work, rule: str, has_bias: bool) -> Callable[[], np.ndarray]:
    """The perceptron or Winnow on noiseless `sign` labels. The first call compiles."""
    import jax
    import jax.numpy as jnp

    dim = work.weights.shape[2]

    def trial(key: Any, state: Any, target: Any, target_bias: Any, start: Any, length: int) -> Any:
        def step(index: Any, state: Any) -> Any:
            w, b = state
            if work.inputs == "boolean":
                x = jax.random.bernoulli(jax.random.fold_in(key, index), work.density, (dim,)).astype(w.dtype)
            else:
                x = jax.random.normal(jax.random.fold_in(key, index), (dim,), w.dtype)
                x = x / jnp.linalg.norm(x) if work.inputs == "sphere" else x
            move = (target @ x + target_bias >= 0).astype(w.dtype) - (w @ x + b >= 0)
            return w * jnp.exp2(move * x) if rule == "winnow" else w + move * x, b + has_bias * move

        return jax.lax.fori_loop(0, length, lambda offset, state: step(start + offset, state), state)

    advance = jax.jit(jax.vmap(trial, in_axes=(0, 0, 0, 0, None, None)), static_argnums=5)

    def run() -> np.ndarray:
        keys = jax.random.split(jax.random.key(0), len(work.weights))
        target = jnp.asarray(work.weights[:, 0], "float32"), jnp.asarray(work.bias[:, 0], "float32")
        state = (
            jnp.full_like(target[0], rule == "winnow"),
            jnp.full_like(target[1], -dim * (rule == "winnow")),
        )
        score, errors = _scorer(np.random.default_rng(0), work, has_bias), []
        for seen, size in zip((0, *work.sizes), work.sizes, strict=False):
            state = advance(keys, state, *target, seen, size - seen)
            errors.append(score(*(np.asarray(array)[:, None] for array in state)))
        return np.transpose(errors)

    return run
