"""True error in closed form: halfspaces on round distributions, and the excess risk of a linear fit.

Two halfspaces at distances A and B from the origin, an angle φ apart, disagree with probability

    |F(A) − F(B)| + (1/π) ∫ S(r(ψ)) dψ  over ψ from 0 to φ,

by Plackett's identity. F is one coordinate's distribution function, r(ψ) is the distance of the corner
where the boundaries meet at the angle ψ, and S(r) is the chance that a point's shadow on a plane lies
further out: exp(−r²/2) for the Gaussian and (1 − r²)^(d/2 − 1) for the sphere. With t = tan(ψ/2),
4r² = (A − B)²(1 + 1/t²) + (A + B)²(1 + t²). The same integral gives F, so no special function is needed.
"""

import functools

import numpy as np

from kernels.linalg import angle, inner, norm
from kernels.portable import (
    Array,
    exp,
    inline,
    log,
    member,
    members,
    sqrt,
    team,
    team_kernel,
    team_sum,
    teams,
)
from kernels.problems.distributions import Gaussian, Sphere
from kernels.problems.problem import margin_of, space_of
from kernels.problems.stream import Stream

ON_SPHERE = False
NODES = 64
NEGLIGIBLE = 50.0  # where S is below exp(−NEGLIGIBLE/2)
NEARLY_PARALLEL = 0.9999  # a cosine past which its angle loses digits
FAR = 1e6  # a distance beyond every example


@functools.cache
def _quadrature() -> np.ndarray:
    """Nodes and weights on [0, 1], crowded at the ends, where S can have a corner."""
    nodes, weights = np.polynomial.legendre.leggauss(NODES)
    return np.array([(1 + np.sin(np.pi * nodes / 2)) / 2, weights * np.cos(np.pi * nodes / 2) * np.pi / 4])


@inline
def _further_out(squared_distance: float, power: float) -> float:
    if ON_SPHERE:
        exponent = power * log(max(1.0 - squared_distance, 1e-300))
    else:
        exponent = -0.5 * squared_distance
    return exp(max(exponent, -100.0))


@team_kernel
def corner_integrals(count: int, cases: Array, reach: float, power: float, rule: Array, out: Array) -> None:
    """The integral for each column (A, B, tan(φ/2)) of `cases`, over the corners with r² < `reach`."""
    for item in range(team(), count, teams()):
        apart = 0.5 * (cases[0, item] - cases[1, item])
        along = 0.5 * (cases[0, item] + cases[1, item])
        apart, along = apart * apart, along * along
        room = reach - apart - along
        gap = room * room - 4.0 * apart * along
        root = 0.5 * (room + sqrt(max(gap, 0.0)))
        top, bottom = 0.0, 0.0
        if (room > 0.0) & (gap > 0.0):
            top = min(cases[2, item], sqrt(root / max(along, 1e-300)))
            bottom = max(sqrt(apart / root), max(top * 1e-10, 1e-100))
        part = 0.0
        if top > bottom:
            span = log(top / bottom)  # the nodes are spread over log t
            for node in range(member(), rule.shape[1], members()):
                t = bottom * exp(span * rule[0, node])
                widened = 1.0 + t * t
                chance = _further_out((apart / (t * t) + along) * widened, power)
                part += span * rule[1, node] * chance * t / widened
        total = team_sum(part)
        if member() == 0:
            out[item] = total * 0.6366197723675814  # 2/π


class RoundLaw:
    """The uniform law on a sphere of two or more dimensions, or the standard normal one."""

    def __init__(self, stream: Stream) -> None:
        on_sphere = isinstance(stream.distribution, Sphere)
        self._xp = stream.backend.xp
        self._kernel = stream.backend.bind(corner_integrals, ON_SPHERE=on_sphere)
        reach = min(1.0, NEGLIGIBLE / max(stream.dim - 2, 1)) if on_sphere else NEGLIGIBLE
        self._constants = reach, stream.dim / 2 - 1, self._xp.asarray(_quadrature())

    def _integral(self, a: Array, b: Array, tangent: Array) -> Array:
        cases = self._xp.empty((3, *np.broadcast_shapes(np.shape(a), np.shape(b), np.shape(tangent))))
        cases[0], cases[1], cases[2] = a, b, tangent
        out = self._xp.empty(cases.shape[1:])
        self._kernel(out.size, cases.reshape(3, -1), *self._constants, out.reshape(-1))
        return out

    def tail(self, distance: Array) -> Array:
        """The chance that one coordinate is at least `distance`."""
        beyond = self._integral(distance, 0.0, 1.0)  # at a right angle to a central plane, the error is ½
        return self._xp.where(distance >= 0, beyond, 1 - beyond)

    def disagreement(self, a: Array, tail_a: Array, b: Array, tail_b: Array, between: Array) -> Array:
        """For an obtuse angle it measures the opposite halfspace, so that the tangent is at most 1."""
        xp = self._xp
        obtuse = between > np.pi / 2
        tangent = xp.tan(xp.minimum(between, np.pi - between) / 2)
        chance = xp.abs(tail_a - xp.where(obtuse, 1 - tail_b, tail_b))
        chance += self._integral(a, xp.where(obtuse, -b, b), tangent)
        return xp.where(obtuse, 1 - chance, chance)


def halfspace_errors(stream: Stream, weights: Array, bias: Array, cut: float) -> Array:
    """The errors [T, n] of `weights` [T, n, d] and `bias` [T, n] on the sphere or a Gaussian."""
    xp, margin = stream.backend.xp, margin_of(stream.concept)
    target, target_bias = stream.target
    if stream.dim == 1 and isinstance(stream.distribution, Sphere):
        ends = xp.asarray(np.array([-1.0, 1.0]))
        truth = target * ends + target_bias[..., None]
        wrong, occurs = (weights * ends + bias[..., None] >= cut) != (truth >= 0), xp.abs(truth) >= margin
        return (wrong & occurs).sum(axis=2) / occurs.sum(axis=2)
    weights = stream.whitened(weights)
    length, target_length = xp.sqrt(inner(weights, weights)), norm(target)
    is_constant = length == 0
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        cosine = xp.where(is_constant, 0, inner(weights, target) / length / target_length)
        between, (trial, model) = xp.arccos(cosine), xp.nonzero(xp.abs(cosine) > NEARLY_PARALLEL)
        if len(trial):
            between[trial, model] = angle(weights[trial, model], target[trial, 0])
        b = xp.where(is_constant, xp.where(bias >= cut, -FAR, FAR), xp.clip((cut - bias) / length, -FAR, FAR))
    a = -target_bias / target_length
    if not margin and not bool(a.any()) and not bool(bias.any()) and cut < 1e-20:
        return between / np.pi
    law = RoundLaw(stream)
    tail_b = law.tail(b)
    if not margin:
        return xp.clip(law.disagreement(a, law.tail(a), b, tail_b, between), 0, 1)
    upper, lower = a + margin / target_length, a - margin / target_length
    tail_upper, tail_lower = law.tail(upper), law.tail(lower)
    false_negatives = law.disagreement(upper, tail_upper, b, tail_b, between) + tail_upper - tail_b
    false_positives = law.disagreement(lower, tail_lower, b, tail_b, between) + tail_b - tail_lower
    return xp.clip((false_negatives + false_positives) / 2 / (tail_upper + 1 - tail_lower), 0, 1)


def excess_risks(stream: Stream, weights: Array, bias: Array) -> Array:
    """The mean squared gap [T, n] between each model's output and the clean target's."""
    target, target_bias = stream.target
    space = space_of(stream.distribution, stream.concept)
    gap = stream.whitened(weights) - target
    variance = 1.0 if isinstance(stream.distribution, Gaussian) else space.variance
    shift = bias - target_bias + (space.mean * gap.sum(axis=2) if space.mean else 0)
    return variance * inner(gap, gap) + shift**2
