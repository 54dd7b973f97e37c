"""What follows from a distribution and a concept together."""

import numpy as np

from kernels.errors import InputError
from kernels.learners.base import Learner, Task
from kernels.problems.concepts import Concept, ConceptFile, Disjunction, Logical, Parity, Space
from kernels.problems.distributions import MAX_ROTATED_DIM, Boolean, Gaussian, Rows, Source, Sphere
from kernels.problems.targets import Targets
from kernels.random import Purpose, key_for

LEAST_SHARE_OUTSIDE_MARGIN = 1e-3  # examples inside a margin are drawn again


def dim_of(distribution: Source, concept: Concept | None) -> int:
    return concept.parsed.dim if isinstance(concept, ConceptFile) else distribution.dim


def density_of(distribution: Source, concept: Concept | None) -> float | None:
    """The probability that a bit is 1, or None where the inputs are not random bits."""
    if not isinstance(distribution, Boolean):
        return None
    return distribution.density or (concept.balancing_density() if concept else 0.5)


def margin_of(concept: Concept | None) -> float:
    """Half the width of the band that is cut out of the distribution."""
    return getattr(concept, "margin", 0.0)


def space_of(distribution: Source, concept: Concept | None) -> Space:
    dim = dim_of(distribution, concept)
    if density := density_of(distribution, concept):
        return Space(dim, density, density * (1 - density))
    if isinstance(distribution, Gaussian):
        return Space(dim, 0.0, float(np.mean(distribution.deviations() ** 2)))
    return Space(dim, 0.0, 1 / dim)


def task_of(distribution: Source, concept: Concept | None, is_pac: bool = False) -> Task:
    if isinstance(distribution, Rows):
        squared_norm = float(distribution.squared_norms @ distribution.masses)
        return Task(distribution.dim, distribution.classes, squared_norm, is_pac)
    assert concept is not None
    space = space_of(distribution, concept)
    squared_norm = 1.0 if isinstance(distribution, Sphere) else space.dim * (space.variance + space.mean**2)
    return Task(space.dim, concept.classes, squared_norm, is_pac)


def draw_targets(distribution: Source, concept: Concept, seed: int, stream: int, trials: range) -> Targets:
    """A fixed target is that of the first trial of stream 0, in every stream."""
    numbers = np.zeros(len(trials), np.int64) if concept.fixed else np.array(trials)
    key = key_for(seed, 0 if concept.fixed else stream, Purpose.TARGET)
    return concept.draw(space_of(distribution, concept), key, numbers)


def check_problem(distribution: Source, concept: Concept | None) -> None:
    """Raises InputError for a pair from which examples cannot be drawn."""
    if isinstance(distribution, Rows):
        return
    if concept is None:
        raise InputError(f"data={distribution.name} has no labels of its own: choose a concept.")
    concept = concept.loaded()
    if concept.needs_bits and not isinstance(distribution, Boolean):
        raise InputError(
            f"concept={concept.name} is a function of bits, and data={distribution.name} gives real "
            "numbers: set data=boolean."
        )
    if isinstance(concept, Logical) and (concept.k or 0) > distribution.dim:
        raise InputError(
            f"concept.k={concept.k} is more than data.dim={distribution.dim}: lower k or raise dim."
        )
    if isinstance(distribution, Gaussian) and distribution.rotate and distribution.dim > MAX_ROTATED_DIM:
        raise InputError(f"data.rotate=true needs a d × d matrix: keep data.dim to {MAX_ROTATED_DIM:,}.")
    if margin_of(concept) and isinstance(distribution, Boolean):
        raise InputError("concept.margin needs data=sphere or data=gaussian. On bits, use concept=threshold.")
    if (outside := share_outside_margin(distribution, concept)) < LEAST_SHARE_OUTSIDE_MARGIN:
        raise InputError(
            f"concept.margin={margin_of(concept):g} can leave only {outside:.2g} of the examples at "
            f"data.dim={distribution.dim}, and at least {LEAST_SHARE_OUTSIDE_MARGIN:g} is needed: "
            "lower the margin."
        )


def share_outside_margin(distribution: Source, concept: Concept | None) -> float:
    """The share of examples that are kept. An ill-conditioned Gaussian's is that of its worst axis."""
    margin, offset = margin_of(concept), getattr(concept, "offset", 0.0)
    if not margin:
        return 1.0
    from scipy.special import betainc, ndtr

    edges = np.array([margin - offset, margin + offset])
    if isinstance(distribution, Gaussian):
        return ndtr(-edges / distribution.deviations()[:, None]).sum(axis=1).min()
    if distribution.dim == 1:
        return np.mean(np.abs(np.array([-1, 1]) - offset) >= margin)
    shape = (distribution.dim - 1) / 2
    return betainc(shape, shape, np.clip((1 - edges) / 2, 0, 1)).sum()


def cannot_represent(learner: Learner, distribution: Source, concept: Concept | None) -> str | None:
    """Why some targets of the family are out of the learner's reach, or None."""
    if concept is None or isinstance(distribution, Rows):
        return None
    if isinstance(concept, Parity) and concept.k > 1:
        return "No linear threshold function computes the parity of two or more bits."
    if concept.classes == 0 and learner.activation != "identity":
        return f"A {learner.activation} unit cannot give the linear target's negative values."
    if learner.update == "multiplicative":
        reason = _beyond_winnow(learner, concept)
    else:
        reason = _beyond_fixed_threshold(learner, distribution, concept)
    if reason and isinstance(concept, ConceptFile):
        return f"{reason} That goes by the file as written; its function may have a form that fits."
    return reason


def _beyond_fixed_threshold(learner: Learner, distribution: Source, concept: Concept) -> str | None:
    if learner.bias:
        return None
    cut = learner.cut if concept.classes == 2 else 0.0
    if isinstance(concept, Disjunction) and concept.monotone and cut > 0:
        return None
    cut = round(cut, 9)  # the least cut only changes the side of a tie
    if _side_of_origin(distribution, concept) == np.sign(cut):
        return None
    return (
        f"Without a bias the threshold is fixed at {cut:g}, and the target needs another: "
        "set learner.bias=true."
    )


def _beyond_winnow(learner: Learner, concept: Concept) -> str | None:
    if concept.monotone and _side_of_origin(Boolean(), concept) == 1:
        return None
    if getattr(learner, "doubling", False):
        return None
    if getattr(learner, "variant", "") != "balanced":
        return "Winnow's weights and threshold are positive, unlike the target's: set learner.doubling=true."
    if _side_of_origin(Boolean(), concept) == 1:
        return None
    return "Winnow's threshold is positive, and the target's need not be: use learner.doubling=true instead."


def _side_of_origin(distribution: Source, concept: Concept) -> float | None:
    """The sign of the targets' threshold, or None where it varies."""
    if isinstance(concept, ConceptFile):
        bias = concept.parsed.targets(1).bias[0, 0]
        return 0 if bias == 0.5 else -np.sign(bias)
    if isinstance(distribution, Boolean):
        return 1 if concept.monotone else None
    return np.sign(getattr(concept, "offset", 0.0))
