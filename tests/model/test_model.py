"""The saved model, against scikit-learn's predictions from the same weights."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from kernels.errors import InputError
from kernels.learners import LEARNERS
from pipeline import model
from tests.data.support import csv_text, libsvm_text, loaded, prepared, written

LOGISTIC = LEARNERS["sgd"](loss="logistic")
TRAIN = "id,size,colour,kind,depth\n" + "".join(
    f"{row},{row * 1.5},{('red', 'Dark blue')[row % 2]},{('cat', 'Dog')[row % 3 == 0]},{row % 4}\n"
    for row in range(12)
)
NEW = "size,colour,depth\n3.5,red,1\n,Dark blue,2\n20,pink,0\n"
NEW_FEATURES = np.array([[3.5, 1, 0, 1], [8.25, 2, 1, 0], [20, 0, 0, 0]])


def saved(folder, dataset, learner=LOGISTIC, units=1, bits=False):
    """Saves random weights, and returns their scores on the training rows."""
    preparation = prepared(dataset, bits, scale="auto")
    features = preparation.features(dataset, np.arange(dataset.rows))
    random = np.random.default_rng(0)
    weights, bias = random.normal(size=(units, features.shape[1])), random.normal(size=units)
    model.save(folder / "model.npz", learner, weights, bias, preparation, dataset)
    return features @ weights.T + bias


def sigmoid(scores):
    return 1 / (1 + np.exp(-np.ravel(scores)))


@pytest.fixture
def expected(tmp_path):
    """What the model of TRAIN says of NEW, from the arrays in its file."""
    saved(tmp_path, loaded(written(tmp_path, TRAIN), label="kind"))
    with np.load(tmp_path / "model.npz", allow_pickle=False) as stored:
        assert stored["feature_names"].tolist() == ["size", "depth", "colour=Dark blue", "colour=red"]
        assert (stored["weights"].shape, stored["bias"].shape, stored["format_version"]) == ((4,), (), 1)
        dog = sigmoid(NEW_FEATURES @ stored["weights"] + stored["bias"])
    return pd.DataFrame(
        {"prediction": np.where(dog >= 0.5, "Dog", "cat"), "probability_cat": 1 - dog, "probability_Dog": dog}
    )


SAME = {
    "clean": NEW,
    "other order, case and columns": "DEPTH,note,Colour,Size\n1,a,RED,3.5\n2,b,dark blue,?\n0,c,pink,20\n",
    "as Excel saves it": "\ufeffNew animals;;\r\n"
    + NEW.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    + ";;\r\n",
    "no header": NEW.split("\n", 1)[1],
    "no header, every column": "0,3.5,red,cat,1\n1,,Dark blue,?,2\n2,20,pink,bird,0\n",
    "no header, no label": "0,3.5,red,1\n1,,Dark blue,2\n2,20,pink,0\n",
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_predictions_for_a_file(tmp_path, expected, text, caplog):
    pd.testing.assert_frame_equal(model.predict_file(tmp_path, written(tmp_path, text, "new.csv")), expected)
    assert "never saw pink in column 'colour'" in caplog.text


def test_predictions_in_memory(tmp_path, expected):
    frame, winner = pd.read_csv(io.StringIO(NEW)), model.load(tmp_path / "model.npz")
    for rows in (
        frame.iloc[:, ::-1],
        frame.to_numpy(),
        frame.to_dict("list"),
        frame.astype({"colour": "category"}),
    ):
        pd.testing.assert_frame_equal(winner.predict(rows), expected)
    pd.testing.assert_frame_equal(winner.predict(frame[2:]), expected[2:])
    assert list(winner.predict(frame[:0])) == list(expected)


def test_options_say_how_to_read_the_file(tmp_path, expected):
    path = written(tmp_path, "size;colour;depth\n3,500;red;1\n".encode("utf-16"), "new.csv")
    table = model.predict_file(tmp_path, path, overrides=["data.encoding=utf-16", "data.decimal=comma"])
    pd.testing.assert_frame_equal(table, expected[:1])
    with pytest.raises(InputError, match="does not apply to predictions"):
        model.predict_file(tmp_path, path, overrides=["data.scale=none"])


def test_dates_must_stay_dates(tmp_path):
    saved(tmp_path, loaded(written(tmp_path, "day,y\n2024-01-01,p\n2024-02-01,q\n")))
    with pytest.raises(InputError, match="'day' must hold dates"):
        model.predict_file(tmp_path, written(tmp_path, "day\n45292\n"))


def test_one_row_and_a_row_of_gaps(tmp_path, expected):
    for text in ("size,colour,depth\n3.5,red,1", "3.5,red,1"):
        pd.testing.assert_frame_equal(model.predict_file(tmp_path, written(tmp_path, text)), expected[:1])
    assert len(model.predict_file(tmp_path, written(tmp_path, NEW + "?,?,?\n\n"))) == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("size,depth\n1,2\n", r"lacks the column\(s\) colour"),
        ("a,b,c\n1,red,2\n", r"lacks the column\(s\) size, depth"),
        ("1,2\n3,4\n", "has 2 column.*needs the model's 3 input"),
        (NEW.replace("20", "big"), "column 'size', row 3.*'big' is not a number"),
        ("size,colour,depth\nbig,red,1\n", "'big' is not a number"),
        (NEW.replace("20", "inf"), "infinite"),
        ("size,colour,depth\n", "no rows"),
    ],
)
def test_rows_that_do_not_fit_are_refused(tmp_path, expected, text, message):
    with pytest.raises(InputError, match=message):
        model.predict_file(tmp_path, written(tmp_path, text, "new.csv"))


@pytest.mark.parametrize("bits", [False, True])
@pytest.mark.parametrize(("width", "share"), [(6, 1.0), (900, 0.01)])
def test_every_format_gives_the_scores_of_training(tmp_path, width, share, bits):
    X, y = sparse.random_array((30, width), density=share, rng=0).toarray(), np.arange(30) % 2 * 2 - 1
    X[0, -1] = 1
    scores = saved(tmp_path, loaded(written(tmp_path, libsvm_text(X, y), "a.svm")), bits=bits)
    np.savez(tmp_path / "a.npz", X=X)
    sparse.save_npz(tmp_path / "b.npz", sparse.csr_matrix(X))
    written(tmp_path, "".join(line.rsplit(",", 1)[0] + "\n" for line in csv_text(X, y).splitlines()), "a.csv")
    winner = model.load(tmp_path / "model.npz")
    tables = [winner.predict_file(tmp_path / name) for name in ("a.svm", "a.npz", "b.npz", "a.csv")]
    for table in (*tables, winner.predict(X), winner.predict(sparse.coo_matrix(X))):
        np.testing.assert_allclose(table["probability_1"], sigmoid(scores))
        assert table["prediction"].tolist() == np.where(scores[:, 0] >= 0, 1, -1).tolist()


@pytest.mark.parametrize("base", [0, 1])
def test_a_libsvm_file_follows_the_training_files_base_and_width(tmp_path, base):
    saved(tmp_path, loaded(written(tmp_path, libsvm_text(np.eye(3), [0, 1, 0], base), "a.svm")))
    winner = model.load(tmp_path / "model.npz")
    expected = winner.predict([[0, 2, 0], [0, 0, 0]])
    for text in (f"0 {1 + base}:2\n1\n", f"0 {1 + base}:2 9:1\n1 7:1\n", f"{1 + base}:2\n8:1\n"):
        pd.testing.assert_frame_equal(winner.predict_file(written(tmp_path, text, "new")), expected)
    if base:
        with pytest.raises(InputError, match="counts its features from 1"):
            winner.predict_file(written(tmp_path, "0 0:1\n", "new"))


def test_many_classes_a_number_and_no_probabilities(tmp_path):
    from scipy.special import softmax

    path = written(tmp_path, TRAIN)
    scores = saved(tmp_path, loaded(path, label="depth"), LEARNERS["sgd"](loss="softmax"), units=4)
    table = model.predict_file(tmp_path, path)
    assert table["prediction"].tolist() == scores.argmax(axis=1).tolist()
    np.testing.assert_allclose(table[[f"probability_{depth}" for depth in range(4)]], softmax(scores, axis=1))
    scores = saved(tmp_path, loaded(path, label="size"), LEARNERS["least_squares"]())
    np.testing.assert_allclose(model.predict_file(tmp_path, path), scores)
    scores = saved(tmp_path, loaded(path, label="kind"), LEARNERS["least_squares"]())
    assert model.predict_file(tmp_path, path).to_dict("list") == {
        "prediction": np.where(scores[:, 0] >= 0.5, "Dog", "cat").tolist()
    }


def test_a_damaged_or_newer_model_is_refused(tmp_path, expected):
    path = tmp_path / "model.npz"
    whole = path.read_bytes()
    with np.load(path) as stored:
        arrays = dict(stored)
    np.savez(path, **arrays | {"format_version": 2})
    with pytest.raises(InputError, match="has model format 2"):
        model.load(path)
    for content in (whole[:-100], b"", b"text"):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a whole paclab model"):
            model.load(path)


def test_a_folder_without_one_winner_says_why(tmp_path, expected):
    new = written(tmp_path, NEW, "new.csv")
    (tmp_path / "model.npz").rename(tmp_path / "0.npz")
    with pytest.raises(InputError, match="not a run's folder"):
        model.predict_file(tmp_path, new)
    problems = [
        {"index": 0, "axes": {"data.positive": "a"}, "winner": {"model": "0.npz"}},
        {"index": 1, "axes": {"data.positive": "b"}, "winner": None},
    ]
    for summary, problem, message in [
        ({"kind": "pac"}, None, "only `paclab sweep`"),
        ({"kind": "sweep"}, None, "paclab resume"),
        ({"kind": "sweep", "problems": problems}, None, r"--problem: 0 \(data.positive=a\), 1"),
        ({"kind": "sweep", "problems": problems}, 1, "no winner"),
    ]:
        written(tmp_path, json.dumps(summary), "summary.json")
        with pytest.raises(InputError, match=message):
            model.predict_file(tmp_path, new, problem)
    pd.testing.assert_frame_equal(model.predict_file(tmp_path, new, 0), expected)


@pytest.mark.parametrize("width", [1, 2])
def test_a_row_of_missing_values_keeps_its_place(tmp_path, width):
    rows = pd.DataFrame({"a": [1.5, np.nan, -2, 4], "b": [0.5, np.nan, 3, 1]}).iloc[:, :width]
    saved(tmp_path, loaded(written(tmp_path, rows.assign(label=[0, 1, 1, 0]).to_csv(index=False))))
    winner = model.load(tmp_path / "model.npz")
    new = written(tmp_path, rows.to_csv(index=False) + "\n", "new.csv")
    pd.testing.assert_frame_equal(winner.predict_file(new), winner.predict(rows))
