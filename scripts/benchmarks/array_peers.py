"""The learners as a JAX or NumPy user would write them. This needs nothing but those two libraries.

One step function serves both: JAX maps it over the models, and NumPy broadcasts it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Rule:
    """`loss` may also be perceptron, whose `rate` is its margin, or winnow, whose `rate` is α."""

    loss: str = "logistic"
    optimizer: str = "plain"
    batch: int = 1
    units: int = 1
    l1: float = 0.0


def _slope(xp: Any, rule: Rule, scores: Any, y: Any, rate: Any) -> Any:
    if rule.loss == "softmax":
        terms = xp.exp(scores - scores.max(axis=-2, keepdims=True))
        return terms / terms.sum(axis=-2, keepdims=True) - y
    if rule.loss == "logistic":
        return 1 / (1 + xp.exp(-scores)) - y
    if rule.loss == "squared":
        return 2 * (scores - y)
    signs = 2 * y - 1
    if rule.loss == "hinge":
        return -signs * (signs * scores < 1)
    return (scores >= (signs * rate if rule.loss == "perceptron" else 0)) - y


def _moved(
    xp: Any, rule: Rule, state: tuple[Any, ...], gradient: Any, rate: Any, l2: Any, t: Any
) -> tuple[Any, ...]:
    w, first, second = state
    direction = gradient + l2 * w
    if rule.optimizer in ("momentum", "nesterov"):
        first = 0.9 * first + direction
        direction = first if rule.optimizer == "momentum" else direction + 0.9 * first
    elif rule.optimizer == "adagrad":
        second = second + direction**2
        direction = direction / (xp.sqrt(second) + 1e-8)
    elif rule.optimizer == "rmsprop":
        second = 0.99 * second + 0.01 * direction**2
        direction = direction / (xp.sqrt(second) + 1e-8)
    elif rule.optimizer == "adam":
        first, second = 0.9 * first + 0.1 * direction, 0.999 * second + 0.001 * direction**2
        direction = first / (1 - 0.9**t) / (xp.sqrt(second / (1 - 0.999**t)) + 1e-8)
    return w - rate * direction, first, second


def _step(xp: Any, rule: Rule, state: Any, X: Any, y: Any, rate: Any, l2: Any, t: Any) -> Any:
    """The weights are [..., units, d], X is [batch, d] and y is [units, batch]."""
    weights, biases = state
    w = weights[0]
    scores = (w.reshape(-1, X.shape[1]) @ X.T).reshape(*w.shape[:-1], -1)
    slopes = _slope(xp, rule, scores + biases[0], y, rate) / len(X)
    if rule.loss == "winnow":
        factor = xp.where(slopes < 0, rate, xp.where(slopes > 0, 1 / rate, 1))
        return (xp.where(X > 0, w * factor, w), *weights[1:]), biases
    gradient = slopes * X if len(X) == 1 else (slopes.reshape(-1, len(X)) @ X).reshape(w.shape)
    pull = slopes.sum(axis=-1, keepdims=True)
    if rule.loss == "perceptron":
        return (w - gradient, *weights[1:]), (biases[0] - pull, *biases[1:])
    w, *moments = _moved(xp, rule, weights, gradient, rate, l2, t)
    if rule.l1:
        w = w - xp.clip(w, -rate * rule.l1, rate * rule.l1)
    return (w, *moments), _moved(xp, rule, biases, pull, rate, 0, t)


def _start(xp: Any, rule: Rule, models: tuple[int, ...], X: Any) -> Any:
    is_winnow, inputs = rule.loss == "winnow", X.shape[1]
    w, bias = (xp.zeros((*models, rule.units, size), X.dtype) for size in (inputs, 1))
    return (w + is_winnow, w, w), (bias - inputs * is_winnow, bias, bias)


def _targets(rule: Rule, y: np.ndarray, dtype: Any) -> np.ndarray:
    return (y[:, None] if rule.units == 1 else y[:, None] == np.arange(rule.units)).astype(dtype)


def numpy_models(
    rule: Rule, X: np.ndarray, y: np.ndarray, orders: np.ndarray, rates: np.ndarray, l2: np.ndarray
) -> np.ndarray:
    """The weights [models, units, d]. `orders` is [epochs, rows], and the batch divides the rows."""
    state, Y = _start(np, rule, rates.shape, X), _targets(rule, y, X.dtype)
    rates, l2 = (values.astype(X.dtype)[:, None, None] for values in (rates, l2))
    with np.errstate(over="ignore"):
        for t, rows in enumerate(orders.reshape(-1, rule.batch), 1):
            batch, targets = (X, Y) if rule.batch == len(X) else (X[rows], Y[rows])
            state = _step(np, rule, state, batch, targets.T, rates, l2, t)
    return state[0][0]


def jax_models(
    rule: Rule, X: np.ndarray, y: np.ndarray, orders: np.ndarray, rates: np.ndarray, l2: np.ndarray
) -> Callable[[], np.ndarray]:
    """A call that returns the same, by `vmap` over `scan`, with the data already on JAX's device."""
    import jax

    jax.config.update("jax_enable_x64", X.dtype == np.float64)
    jax.config.update("jax_default_matmul_precision", "highest")
    xp = jax.numpy

    def one_model(rate: Any, l2: Any, X: Any, Y: Any, batches: Any) -> Any:
        def step(state: Any, now: Any) -> tuple[Any, None]:
            rows = slice(None) if rule.batch == len(X) else now[0]
            return _step(xp, rule, state, X[rows], Y[rows].T, rate, l2, now[1]), None

        times = xp.arange(1, len(batches) + 1, dtype=X.dtype)
        return jax.lax.scan(step, _start(xp, rule, (), X), (batches, times))[0][0][0]

    train = jax.jit(jax.vmap(one_model, in_axes=(0, 0, None, None, None)))
    batches = orders.reshape(-1, rule.batch).astype(np.int32)
    inputs = jax.device_put(
        (rates.astype(X.dtype), l2.astype(X.dtype), X, _targets(rule, y, X.dtype), batches)
    )
    return lambda: np.asarray(train(*inputs))
