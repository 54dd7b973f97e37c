import numpy as np
import pytest
from scipy import stats

from pipeline.complexity.laws import fit_laws
from tests.complexity.studies import LEAST_SQUARES, only_row, run

DIMENSIONS = np.array([8.0, 16, 32, 64, 128])


def exact_m(dim, sigma, epsilon, delta):
    m = np.arange(dim, 20_000)
    return m[np.argmax(sigma**2 * dim / (m - dim + 1) * stats.f.isf(delta, dim, m - dim + 1) <= epsilon)]


def test_each_law_is_recovered_and_beats_the_other():
    fit = fit_laws(DIMENSIONS, np.column_stack([3 * DIMENSIONS**1.5, 20 + 40 * np.log(DIMENSIONS)]))
    assert (fit.coefficient[0], fit.exponent[0]) == pytest.approx((3, 1.5))
    assert (fit.intercept[1], fit.slope[1]) == pytest.approx((20, 40))
    assert fit.power_residual[0] < 1e-9 < 0.1 < fit.log_residual[0]
    assert fit.log_residual[1] < 1e-9 < 0.01 < fit.power_residual[1]


def test_bootstrap_intervals_hold_the_exact_exponents(tmp_path):
    axes = {"data.dim": [3, 6, 12], "concept.noise": [0.7, 1, 1.4], "epsilon": [0.1, 0.2, 0.4]}
    words = "data.dim=3,6,12 concept.noise=0.7,1,1.4 pac.epsilon=0.1,0.2,0.4 pac.delta=0.1"
    folder = run(tmp_path, f"{LEAST_SQUARES} {words}")
    laws, settings = folder.table("laws"), folder.table("settings").set_index("setting")
    assert len(laws) == 27
    held = 0
    for law in laws.itertuples():
        point = settings.loc[law.settings[0]].to_dict() | {"epsilon": law.epsilon}
        points = [point | {law.axis: value} for value in axes[law.axis]]
        m = [exact_m(each["data.dim"], each["concept.noise"], each["epsilon"], 0.1) for each in points]
        exponent = np.polyfit(np.log(axes[law.axis]), np.log(m), 1)[0] * (-1 if law.axis == "epsilon" else 1)
        held += law.exponent_low <= exponent <= law.exponent_high
        assert 0.01 < law.exponent_high - law.exponent_low < 0.4
    assert held >= 22


def test_rows_that_are_not_reached_are_left_out_and_counted(tmp_path):
    folder = run(
        tmp_path, f"{LEAST_SQUARES} data.dim=3 concept.noise=0.5,1,30 pac.max_samples=500 pac.trials=200"
    )
    law = only_row(folder.table("laws"))
    assert (law.points, law.preferred) == (2, "undecided")
    assert "2 of 3 points" in law.text
    assert folder.table("law_curves")["x"].max() == pytest.approx(1)
