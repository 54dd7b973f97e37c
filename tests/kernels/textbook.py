"""Plain loops, one model and one example at a time, that share no code with the kernels."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, logsumexp


@dataclass
class Trained:
    weights: np.ndarray  # [units, inputs]
    bias: np.ndarray
    mistakes: list = field(default_factory=list)  # in each epoch
    losses: list = field(default_factory=list)


def targets_of(label, units):
    return np.array([label]) if units == 1 else np.eye(units)[int(label)]


def is_wrong(learner, scores, label):
    return (scores.argmax() if len(scores) > 1 else scores[0] >= learner.cut) != label


def loss_and_slope(learner, scores, targets):
    """One example's loss, and its slope in each score."""
    if learner.loss == "softmax":
        return logsumexp(scores) - scores @ targets, np.exp(scores - logsumexp(scores)) - targets
    signs = 2 * targets - 1
    if learner.loss == "logistic":
        return np.logaddexp(0, -signs * scores).sum(), expit(scores) - targets
    if learner.loss == "hinge":
        return np.maximum(0, 1 - signs * scores).sum(), -signs * (signs * scores < 1)
    output, slope = {
        "identity": (scores, 1),
        "logistic": (expit(scores), expit(scores) * expit(-scores)),
        "relu": (np.maximum(scores, 0), scores >= 0),
    }[learner.activation]
    return ((output - targets) ** 2).sum(), 2 * (output - targets) * slope


def step_size(learner, done, planned):
    factors = {
        "constant": 1,
        "inverse": 1 / (1 + learner.decay * done),
        "inverse_sqrt": 1 / math.sqrt(1 + learner.decay * done),
        "linear": 1 - done / planned,
    }
    return learner.lr * factors[learner.schedule]


def descend(learner, X, y, classes, orders, row_weights):
    rows, inputs = X.shape
    units = classes if classes > 2 or learner.loss == "softmax" else 1
    X = np.column_stack([X, np.full(rows, float(learner.bias))])
    is_penalised = np.arange(inputs + 1) < inputs
    l1, l2, beta1, beta2 = (
        learner.l1 * is_penalised,
        learner.l2 * is_penalised,
        learner.momentum,
        learner.beta2,
    )
    w, first, second, total = np.zeros((4, units, inputs + 1))
    batch = learner.batch_size or rows
    result, t = Trained(w, w), 0
    for order in orders:
        mistakes = cost = 0
        for start in range(0, rows, batch):
            chosen, gradient = order[start : start + batch], 0
            for i in chosen:
                loss, slope = loss_and_slope(learner, w @ X[i], targets_of(y[i], units))
                gradient = gradient + row_weights[i] * np.outer(slope, X[i]) / len(chosen)
                mistakes += classes > 0 and is_wrong(learner, w @ X[i], y[i])
                cost += row_weights[i] * loss
            rate = step_size(learner, t, learner.epochs * math.ceil(rows / batch))
            t += 1
            direction = gradient + l2 * w
            if learner.optimizer in ("momentum", "nesterov"):
                first = beta1 * first + direction
                direction = first if learner.optimizer == "momentum" else direction + beta1 * first
            elif learner.optimizer == "adagrad":
                second = second + gradient**2
                rate = rate / (np.sqrt(second) + 1e-8)
                rate = np.where(l2 > 0, -np.expm1(-rate * l2) / np.where(l2 > 0, l2, 1), rate)
            elif learner.optimizer == "rmsprop":
                second = beta2 * second + (1 - beta2) * direction**2
                rate = rate / (np.sqrt(second) + 1e-8)
            elif learner.optimizer == "adam":
                first = beta1 * first + (1 - beta1) * direction
                second = beta2 * second + (1 - beta2) * direction**2
                direction = first / (1 - beta1**t)
                rate = rate / (np.sqrt(second / (1 - beta2**t)) + 1e-8)
            w = w - rate * direction
            w = np.sign(w) * np.maximum(np.abs(w) - rate * l1, 0)
            total = total + w
        result.mistakes.append(mistakes)
        result.losses.append(cost / rows)
    w = total / t if learner.keep == "average" else w
    w = w[1:] - w[:1] if units == 2 else w
    result.weights, result.bias = w[:, :-1], w[:, -1]
    return result


class Additive:
    """The perceptron and Hebb's rule. The last weight is the bias."""

    def __init__(self, learner, units, inputs):
        self.learner, self.w = learner, np.zeros((units, inputs + 1))

    def moves(self, scores, targets):
        signs = 2 * targets - 1
        if self.learner.name == "hebb":
            return signs
        if self.learner.ties == "sklearn":
            return signs * (signs * scores <= self.learner.margin)
        return signs * np.where(targets == 1, scores < self.learner.margin, scores >= -self.learner.margin)

    def update(self, moves, x):
        self.w = self.w + np.outer(moves, np.append(x, self.learner.bias))


class Multiplicative:
    """Winnow, by multiplying its weights. The second set is for the negated inputs."""

    def __init__(self, learner, units, inputs):
        self.learner = learner
        self.plus, self.minus = np.ones((2, units, inputs))

    @property
    def w(self):
        learner = self.learner
        bias = np.full(len(self.plus), -learner.theta) + learner.doubling * self.minus.sum(axis=1)
        is_paired = learner.doubling or learner.variant == "balanced"
        return np.column_stack([self.plus - is_paired * self.minus, bias])

    def moves(self, scores, targets):
        return targets - (scores >= 0)

    def update(self, moves, x):
        for weights, inputs in ((self.plus, x), (self.minus, 1 - x if self.learner.doubling else -x)):
            powers = np.outer(moves, inputs)
            weights *= self.learner.alpha**powers
            if self.learner.variant == "winnow1":
                weights[powers < 0] = 0


def follow_mistakes(learner, X, y, classes, orders, row_weights):
    units = classes if classes > 2 else 1
    model = (Multiplicative if learner.name == "winnow" else Additive)(learner, units, X.shape[1])
    X1 = np.column_stack([X, np.ones(len(X))])
    result = Trained(model.w, model.w)
    iterates, pockets, runs = [], [], [[0, model.w]]
    for order in orders:
        mistakes = updates = cost = 0
        for i in order:
            scores, targets = model.w @ X1[i], targets_of(y[i], units)
            mistakes += is_wrong(learner, scores, y[i])
            cost += row_weights[i] * np.maximum(0, (1 - 2 * targets) * scores).sum()
            moves = row_weights[i] * model.moves(scores, targets)
            if moves.any():
                updates += 1
                model.update(moves, X[i])
                runs.append([0, model.w])
            else:
                runs[-1][0] += 1
            iterates.append(model.w)
        result.mistakes.append(mistakes)
        result.losses.append(cost / len(X))
        errors = [is_wrong(learner, scores, label) for scores, label in zip(X1 @ model.w.T, y, strict=True)]
        pockets.append((row_weights @ errors, model.w))
        if updates == 0:
            pockets, runs = pockets[-1:], runs[-1:]
            break
    w = {
        "last": model.w,
        "average": np.mean(iterates, axis=0),
        "pocket": min(pockets, key=lambda pocket: pocket[0])[1],
        "survivor": max(runs, key=lambda run: run[0])[1],
    }[learner.keep]
    result.weights, result.bias = w[:, :-1], w[:, -1]
    return result


def train(learner, X, y, classes, orders=None, row_weights=None):
    """`orders` has each epoch's order of the rows; by default they keep their own."""
    orders = [np.arange(len(X))] * learner.epochs if orders is None else orders[: learner.epochs]
    row_weights = np.ones(len(X)) if row_weights is None else row_weights
    return (descend if learner.loss else follow_mistakes)(learner, X, y, classes, orders, row_weights)
