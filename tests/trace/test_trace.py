import re

import pytest

from pipeline import cli

CUBE = "learner=perceptron data=boolean trace.cube=true trace.rows=1000 report.enabled=false"
AND = "concept=conjunction concept.k=2 data.dim=2"


@pytest.fixture
def trace(capsys, tmp_path, monkeypatch):
    """Runs the command, and gives its table's rows and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(words, code=0):
        assert cli.run(["trace", *words.split()]) == code
        out, err = capsys.readouterr()
        return [re.split(r"\s{2,}", line) for line in out.splitlines() if re.match(r"\d+  ", line)], out + err

    return run


@pytest.mark.parametrize(
    ("words", "mistakes", "passes", "weights", "theta"),
    [
        (AND, 11, 6, "(2, 1)", "3"),
        ("concept=disjunction concept.k=2 data.dim=2", 5, 4, "(1, 1)", "1"),
        ("concept=file concept.path=target.txt", 23, 5, "(1, -2, 3, 0, 3)", "5"),
    ],
)
def test_exact_traces_on_the_cube(trace, tmp_path, words, mistakes, passes, weights, theta):
    (tmp_path / "target.txt").write_text("NBF\n+1 OR -2 AND +5 AND +3")
    rows, text = trace(f"{CUBE} {words}")
    assert sum(row[3] != row[5] for row in rows) == mistakes
    assert rows[-1][1] == str(passes) and rows[-1][-3:] == [str(mistakes), weights, theta]
    assert f"{mistakes} mistakes" in text and f"w = {weights}, θ = {theta}" in text


def test_a_row_shows_the_example_the_prediction_and_the_update(trace):
    rows, text = trace(f"{CUBE} {AND} trace.updates_only=true trace.rows=2")
    assert rows == [
        ["1", "1", "(0, 0)", "0", "0", "1", "1", "w -= x", "(0, 0)", "1"],
        ["4", "1", "(1, 1)", "1", "-1", "0", "2", "w += x", "(1, 1)", "0"],
    ]
    assert "trace.rows" in text


@pytest.mark.parametrize(
    "words",
    [
        "learner=perceptron data=gaussian",
        "learner=winnow data=boolean concept=disjunction concept.k=2",
        "learner=minibatch_gd learner.batch_size=8 data=gaussian concept=linear",
        "learner=batch_gd data=gaussian",
        "learner=batch_gd learner.loss=softmax data=gaussian",
    ],
)
def test_the_steps_end_at_the_model_that_training_returns(trace, words):
    rows, text = trace(f"{words} data.dim=3 data.samples=21 learner.epochs=3 trace.rows=100")
    assert f"w = {rows[-1][-2]}, θ = {rows[-1][-1]}" in text
    assert len({row[-2] for row in rows}) > 2


@pytest.mark.parametrize("words", ["learner=perceptron", "learner=sgd concept=softmax"])
def test_two_inputs_get_a_drawing(trace, tmp_path, words):
    trace(f"{words} data=gaussian data.dim=2 data.samples=300 out=drawn")
    drawing = (tmp_path / "drawn" / "boundary.svg").read_text()
    assert drawing.count("mistake") == 7 and "the model returned" in drawing
    assert (tmp_path / "drawn" / "boundary.png").read_bytes().startswith(b"\x89PNG")


def test_a_files_labels_are_shown_as_text(trace, tmp_path):
    (tmp_path / "rows.csv").write_text("a,b,c,kind\n" + "1,0,1,cat\n0,1,1,\x1b[2Jdog\n" * 5)
    rows, text = trace("learner=perceptron data.path=rows.csv data.label=kind")
    assert {row[3][-3:] for row in rows} == {"cat", "dog"} and "\x1b" not in text


def test_hebb_adds_every_example_once(trace):
    _, text = trace(f"{CUBE} {AND}".replace("perceptron", "hebb"))
    assert "Finished in one pass" in text and "w = (0, 0), θ = 2" in text


def test_a_weighted_row_shows_the_size_of_its_update(trace, tmp_path):
    (tmp_path / "rows.csv").write_text("a,b,c,w,y\n1,0,1,3,0\n0,1,1,1,1\n")
    rows, _ = trace("learner=perceptron learner.shuffle=false data.path=rows.csv data.label=y data.weight=w")
    assert rows[0][7] == "w += (-1.5, 0, -1.5)"


def test_divergence_is_reported(trace):
    _, text = trace("learner=sgd learner.lr=100 data=gaussian data.dim=3 concept=linear")
    assert "Diverged" in text and "nan" not in text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("learner=perceptron,sgd", "one model"),
        ("learner=least_squares", "no steps"),
        ("data.class_weight=balanced", "data.class_weight"),
        ("data=sphere trace.cube=true", "data=boolean"),
        ("data=boolean data.dim=40 trace.cube=true", "at most 16"),
        ("data.dim=100000 data.samples=100000", "data.samples"),
    ],
)
def test_what_cannot_be_traced_is_refused(trace, words, cause):
    assert cause in trace(words, code=2)[1]
