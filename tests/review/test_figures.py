"""Real runs of every shape get the figures that suit them, and the figures show the tables' numbers."""

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.review.figures import complexity, landscape, sample_size
from pipeline.review.figures.parts import Levels
from pipeline.review.record import Axis, Record
from pipeline.review.style import colour_of, panels, paper_style
from pipeline.runs.folder import RunFolder
from tests.review.folders import sweep_folder

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
SMALL = "data.samples=200 data.dim=4 learner=sgd learner.epochs=4"
REGRESSION = f"{SMALL} concept=linear concept.noise=0.1"
PAC = "data.dim=4 pac.trials=80"


def run(kind, overrides, path):
    result = getattr(pipeline, kind)([*overrides.split(), "tracking=none", "device=cpu", f"out={path}"])
    assert result.exit_code == 0
    return result


@pytest.mark.parametrize(
    ("kind", "overrides", "figures"),
    [
        ("sweep", f"{SMALL} data.validation=0 data.test=0", "curves weights"),
        ("sweep", f"{REGRESSION} learner.lr=1e3,1e4 learner.l2=0,1", "heat_maps"),
        (
            "sweep",
            f"{REGRESSION} search=halving search.metric=r2 search.trials=40 "
            "learner.lr=tag(log,interval(1e-3,10)) learner.l2=interval(0,1)",
            "effects heat_maps curves residuals weights",
        ),
        (
            "sweep",
            f"{SMALL} concept.noise=0,0.1,0.2 learner.bias=true,false report.problems=1",
            "problems effects_0 curves_0 confusion_0 weights_0",
        ),
        ("pac", f"{PAC} learner=perceptron pac.sizes=[2]", "error failure"),
        (
            "pac",
            f"{PAC} learner=perceptron learner.ties=positive,sklearn "
            "pac.epsilon=0.3,0.001 pac.max_samples=300",
            "m_vs_epsilon m_by_setting error failure",
        ),
    ],
    ids=["one setting", "all diverge", "halving", "problems", "one size", "not reached"],
)
def test_each_shape_of_run_gets_its_figures(kind, overrides, figures, tmp_path):
    run(kind, overrides, tmp_path)
    assert {file.stem for file in (tmp_path / "plots").iterdir()} == set(figures.split())


def drawn(function, *arguments):
    with paper_style():
        (plot,) = function(*arguments)
    return plot.figure


def points(ax, marker):
    return [line.get_xydata().tolist() for line in ax.lines if line.get_marker() == marker]


def test_a_heat_map_marks_the_diverged_cells_and_the_winner(tmp_path):
    record = Record(sweep_folder(tmp_path))
    ax = drawn(landscape.heat_maps, record, record.ranked).axes[0]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0.001", "0.01", "0.1", "1", "10", "100"]
    assert points(ax, "x") == [[[5, 0], [5, 1], [5, 2], [5, 3]]]
    assert np.round(points(ax, "*")).tolist() == [[[2, 2]]]
    brightness = ax.images[0].get_array()[:, :5, :3] @ [0.3, 0.6, 0.1]
    assert np.unravel_index(brightness.argmax(), brightness.shape) == (2, 2)


def test_an_effect_is_the_best_score_on_a_log_axis_with_room_for_zero(tmp_path):
    record = Record(sweep_folder(tmp_path))
    _, rate, penalty = drawn(landscape.effects, record, record.ranked).axes
    assert (rate.get_xscale(), rate.get_xlabel()) == ("log", "learner.lr")
    assert rate.lines[0].get_color() == penalty.lines[0].get_color() == colour_of("sgd")
    np.testing.assert_allclose(rate.lines[0].get_ydata(), [0.14, 0.11, 0.1, 0.11, 0.14, np.nan], atol=1e-6)
    assert penalty.get_xticklabels()[0].get_text() == "0"


def test_sampled_values_are_binned_evenly_on_their_scale():
    values = pd.Series([*np.geomspace(1e-4, 1, 40), None], dtype=float)
    levels = Levels(Axis("learner.lr", None, True, False), values, bins=4)
    assert levels.codes.tolist() == [0] * 10 + [1] * 10 + [2] * 10 + [3] * 10 + [-1]


def test_a_pac_report_draws_m_its_interval_the_law_and_the_bounds(tmp_path):
    asked = "learner=winnow,perceptron concept=disjunction concept.k=2 data.dim=4,8,16 pac.trials=200"
    results = run("pac", asked, tmp_path).results
    record, winnow = Record(RunFolder(tmp_path)), results[results["learner"] == "winnow"]
    figure = drawn(complexity.m_against_axes, record)
    (ax,) = figure.axes
    assert winnow[["data.dim", "m"]].to_numpy(float).tolist() in points(ax, "o")
    bars = [[bar[:, 1].tolist() for bar in each.get_segments()] for each in ax.collections[::2]]
    assert winnow[["m_low", "m_high"]].to_numpy(float).tolist() in bars
    assert all("m ≈" in text.get_text() for text in figure.legends[0].get_texts())

    for ax in drawn(sample_size.failure_curves, record, 9).axes:
        assert ax.lines[-1].get_ydata() == [0.05, 0.05]
    page = (tmp_path / "report.html").read_text()
    assert 'id="bounds"' in page and "<td>Littlestone mistake bound</td>" in page


def test_ticks_on_a_narrow_range_of_large_values_differ():
    _, (ax,) = panels()
    ax.set_xlim(1e9 - 4e5, 1e9 + 4e5)
    labels = [label.get_text() for label in ax.get_xticklabels()]
    assert [float(label) for label in labels] == ax.get_xticks().tolist()


def test_each_problems_test_score_is_shown(tmp_path, capsys):
    result = run("sweep", f"{SMALL} concept.noise=0,0.3 report.problems=1", tmp_path / "run")
    score = result.summary["problems"][1]["winner"]["test"]["error"]
    for text in (capsys.readouterr().out, (result.folder / "report.html").read_text("utf-8")):
        assert f"test error is {score:.4g} (95% interval" in text
