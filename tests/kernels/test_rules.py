"""The scalar rules as they are compiled, in vectors where the device has them."""

import numpy as np
import pytest
from scipy.special import expit

from kernels.lanes import LANES, Layout, lanewise, load, store
from kernels.portable import exp, kernel, log, log1p, thread, threads
from kernels.rules import activations
from kernels.rules.optimizers import faded

rule = exp


@lanewise
def _in_each_lane(x):
    return rule(x)


@kernel
def _apply(tiles, values):
    for tile in range(thread(), tiles, threads()):
        store(values, 0, tile * LANES, _in_each_lane(load(values, 0, tile * LANES)))


def applied(backend, function, x):
    layout = Layout.of(backend, x.dtype.type, len(x), 1)
    values = layout.per_model(x[None])
    backend.bind(_apply, rule=function, **layout.names)(layout.tiles, values)
    return backend.to_host(values)[0, : len(x)]


FUNCTIONS = {
    "exp": (exp, np.exp, np.linspace(-80, 80, 501), 4),
    "log": (log, np.log, np.geomspace(1e-30, 1e30, 500), 4),
    "log1p": (log1p, np.log1p, np.geomspace(1e-30, 1, 501) ** np.linspace(1, 0.01, 501), 4),
    "faded": (faded, lambda x: -np.expm1(-x), np.geomspace(1e-12, 50, 501), 4),
    "logistic": (activations.logistic, expit, np.linspace(-60, 60, 501), 6),
}


@pytest.mark.parametrize("real", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_are_accurate_to_their_type(backend, name, real):
    function, reference, x, units_in_last_place = FUNCTIONS[name]
    x = x.astype(real)
    expected = reference(x.astype(np.float64))
    np.testing.assert_allclose(
        applied(backend, function, x), expected, rtol=units_in_last_place * np.finfo(real).eps
    )


@pytest.mark.parametrize(("name", "expected"), [("step", [0, 1, 1]), ("relu", [0, 0, 2])])
def test_units_at_zero(backend, name, expected):
    assert applied(backend, activations.OUTPUTS[name], np.float32([-2, 0, 2])).tolist() == expected
