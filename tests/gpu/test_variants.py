"""Every kernel variant that any learner, problem and float type can reach, without running them.

All are turned into CUDA source. They are over a thousand, but differ mostly in which helpers they
call, so NVRTC is given enough of them to meet every distinct function. With PACLAB_ALL_VARIANTS=1 it
is given them all, which is too slow for CI.
"""

import contextlib
import dataclasses
import itertools
import os
import re

import numpy as np
import pytest

from kernels.backends import cuda
from kernels.errors import InputError
from kernels.fit import fit
from kernels.learners import LEARNERS
from kernels.metrics import evaluate
from kernels.options import keys_of
from kernels.problems import CONCEPTS, Boolean, Gaussian, Rows, Sphere, check_problem, task_of
from kernels.trials import check_trials, run_trials
from tests.kernels.fit.problems import problem

pytest.importorskip("cupy")

from tests.gpu import nvrtc
from tests.gpu.emulator.library import Library

DTYPES = ("float32", "float64")
# Beside the settings with choices, those that select code. The schedule is read at run time.
SWITCHES = {"l1": (0, 0.1), "doubling": (False, True), "batch_size": (2, 200), "schedule": ("constant",)}
CPU_ONLY = {
    "_permute",
    "ahead_passes",
    "dense_passes",
    "learn_abreast",
    "narrow_passes",
}  # a card has another way


class Recording(Library):
    """Collects the source of each kernel, and runs none."""

    def empty(self, *arguments, **keywords):
        return self.zeros(*arguments, **keywords)

    def launch(self, *_):
        pass


def every_learner(task, **fixed):
    """One of each kind and combination of choices that suits the task."""
    found = {}
    for kind in LEARNERS.values():
        keys = keys_of(kind)
        axes = {name: SWITCHES.get(name, key.limits.choices) for name, key in keys.items()}
        axes = {name: values for name, values in axes.items() if values}
        axes |= {name: [value] for name, value in fixed.items() if name in keys}
        for values in itertools.product(*axes.values()):
            with contextlib.suppress(InputError):
                found[kind.checked("learner", **dict(zip(axes, values, strict=True))).resolved(task)] = None
    return list(found)


def _sweeps(card, dtype):
    for classes, sparse in itertools.product((2, 3), (False, True)):
        examples = problem(201, 3, classes, values="bits", density=0.5, sparse=sparse)
        wide = problem(4, 600, classes, values="bits")  # with many models, it is trained in blocks
        for learner in every_learner(examples.task(), epochs=1, tol=0):
            result = fit([learner], examples, dtype=dtype, backend=card)
            if learner.optimizer == "plain" and not learner.l1:
                evaluate([learner], result.weights, result.bias, examples, ["loss"], card, dtype)
                if (
                    learner.loss and learner.update == "additive"
                ):  # the full gradient, which proves convergence
                    fit([dataclasses.replace(learner, tol=1)], examples, dtype=dtype, backend=card)
                if not sparse and learner.update == "additive" and learner.batch_size in (1, 2):
                    fit([learner] * 256, wide, dtype=dtype, backend=card)


def _trials(card, dtype, distribution, concept, **fixed):
    learners = []
    for learner in every_learner(task_of(distribution, concept, is_pac=True), batch_size=2, **fixed):
        with contextlib.suppress(InputError):
            check_trials([learner], distribution, concept, 4)
            learners.append(learner)
    run_trials(learners, distribution, concept, [4], range(1), seed=0, epsilon=0.5, dtype=dtype, backend=card)


def _studies(card, dtype):
    for epochs, concept in itertools.product((1, 2), (CONCEPTS["halfspace"](), CONCEPTS["softmax"]())):
        _trials(card, dtype, Sphere(dim=2), concept, epochs=epochs)
        # Descent takes bits as real numbers, so they bring it no new variant.
        _trials(card, dtype, Boolean(dim=2), concept, epochs=epochs, optimizer="plain", l1=0)

    plain = {"optimizer": "plain", "l1": 0, "keep": "last", "epochs": 1}
    concepts = [kind(noise=noise) for name, kind in CONCEPTS.items() if name != "file" for noise in (0, 0.1)]
    concepts.append(CONCEPTS["halfspace"](margin=0.1, offset=0.1))
    distributions = (Sphere(dim=4), Gaussian(dim=4), Boolean(dim=4), Boolean(dim=14))
    for distribution, concept in itertools.product(distributions, concepts):
        with contextlib.suppress(InputError):
            check_problem(distribution, concept)
            _trials(card, dtype, distribution, concept, **plain)
    _trials(card, dtype, Rows(np.eye(3), np.arange(3.0), 3), None, **plain)


def _functions(source):
    """The text of each function, with the types that its helpers return in place of their names."""
    code = source.removeprefix(cuda.PRELUDE.read_text())
    returns = {name: kind for kind, name in re.findall(r"^__device__ (.*?) (\w+_\d+)\(", code, re.MULTILINE)}
    code = re.sub(r"\b\w+_\d+(?=\()", lambda call: returns.get(call[0], call[0]), code)
    return set(re.split(r"\n(?=__device__|extern)", code.strip()))


def _enough(sources):
    """A few of the sources, which have all their functions between them."""
    unmet = {source: _functions(source) for source in sources}
    while unmet:
        richest = max(unmet, key=lambda source: len(unmet[source]))
        yield richest
        met = unmet[richest]
        unmet = {source: left for source, functions in unmet.items() if (left := functions - met)}


def _kernel_name(source):
    return re.search(r"__global__ .*? void (\w+)\(", source)[1]


@pytest.fixture(scope="module")
def sources():
    library = Recording()
    card = cuda.Cuda(0, library)
    for dtype in DTYPES:
        _sweeps(card, dtype)
        _studies(card, dtype)
    return sorted(set(library.sources))


def test_no_kernel_is_left_out(sources):
    declared = {
        name
        for path in cuda.PRELUDE.parents[1].rglob("*.py")
        for name in re.findall(r"^@(?:team_)?kernel\ndef (\w+)", path.read_text(), re.MULTILINE)
        if not path.name.startswith(("cpu", "cuda"))
    }
    assert declared - set(map(_kernel_name, sources)) == CPU_ONLY


def test_every_variant_compiles(sources):
    for source in sources if os.environ.get("PACLAB_ALL_VARIANTS") else _enough(sources):
        nvrtc.check(source)
