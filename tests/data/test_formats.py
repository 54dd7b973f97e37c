"""LIBSVM, ARFF, NPZ and Parquet, and scikit-learn's data sets."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import pipeline
from kernels.errors import InputError
from pipeline.data import load, split
from pipeline.data.inputs import dense, is_sparse
from pipeline.data.options import SOURCES, FileData
from tests.data.support import csv_text, features, libsvm_text, loaded, written


def table(rows, width, share, seed=0):
    random = np.random.default_rng(seed)
    X = np.where(random.random((rows, width)) < share, random.normal(3, 2, (rows, width)), 0)
    X[0, -1], X[:, 0] = 1.5, random.normal(50, 5, rows)
    return X, np.arange(rows) % 2


def every_format(folder, X, y):
    np.savez(folder / "dense.npz", X=X, y=y)
    csc = sparse.csc_matrix(X)
    np.savez(
        folder / "sparse.npz",
        data=csc.data,
        indices=csc.indices,
        indptr=csc.indptr,
        shape=csc.shape,
        format="csc",
        y=y,
    )
    pd.DataFrame(X).rename(columns="f{}".format).assign(y=y).to_parquet(folder / "a.parquet")
    header = (
        "@relation r\n"
        + "".join(f"@attribute f{at} real\n" for at in range(X.shape[1]))
        + "@attribute y {0,1}\n@data\n"
    )
    sparse_rows = (
        ", ".join(f"{at} {value!r}" for at, value in enumerate(row) if value) for row in np.c_[X, y].tolist()
    )
    written(folder, csv_text(X, y))
    written(folder, libsvm_text(X, y), "from_one")
    written(folder, gzip.compress(libsvm_text(X, y, base=0).encode()), "from_zero.txt.gz")
    written(folder, header + csv_text(X, y), "dense.arff")
    written(folder, header + "".join(f"{{{row}}}\n" for row in sparse_rows), "sparse.arff")
    return sorted(folder.iterdir())


@pytest.mark.parametrize(("width", "share"), [(5, 0.7), (80, 0.03)])
@pytest.mark.parametrize("scale", ["auto", "standard"])
def test_a_table_is_prepared_alike_however_it_is_stored(tmp_path, width, share, scale):
    X, y = table(40, width, share)
    datasets = [loaded(path) for path in every_format(tmp_path, X, y)]
    assert len(datasets) == 8
    assert len({dataset.hash for dataset in datasets}) == 1
    for dataset in datasets:
        assert is_sparse(dataset.inputs.numbers) == (width == 80)
        np.testing.assert_array_equal(dense(dataset.inputs.numbers), X)
        np.testing.assert_array_equal(features(dataset, scale=scale), features(datasets[0], scale=scale))


def test_a_sweep_gives_one_model_for_a_sparse_file_a_dense_file_and_a_sorted_file(tmp_path):
    X, y = table(60, 80, 0.03)
    order = np.argsort(-y, kind="stable")
    texts = {"a.svm": libsvm_text(X, y), "a.csv": csv_text(X, y), "sorted.csv": csv_text(X[order], y[order])}
    models = []
    for name, text in texts.items():
        path = written(tmp_path, text, name)
        quiet = ["tracking=none", "report.enabled=false", f"out={path}.run"]
        folder = pipeline.sweep([f"data.path={path}", "learner=sgd", "learner.lr=0.01,0.1", *quiet]).folder
        with np.load(folder / "model.npz") as stored:
            models.append([*stored["weights"], stored["bias"]])
    assert np.count_nonzero(models[0]) > 30
    assert models[0] == models[1] == models[2]


@given(st.integers(2, 30), st.integers(1, 90), st.floats(0, 1), st.integers(0, 1))
def test_libsvm_agrees_with_scikit_learn(tmp_path, rows, width, share, base):
    from sklearn.datasets import load_svmlight_file

    path = written(tmp_path, libsvm_text(*table(rows, width, share), base), "a.svm")
    X, y = load_svmlight_file(str(path))
    dataset = loaded(path)
    np.testing.assert_array_equal(dense(dataset.inputs.numbers), X.toarray())
    np.testing.assert_array_equal(dataset.y, y)


@pytest.mark.parametrize("end", ["\n", "\r\n", " \n\n"])
def test_libsvm_takes_comments_queries_and_bare_rows(tmp_path, end):
    lines = ["# a comment: 1:2", "-1", "+1 qid:7 3:.5\t1:2e1 # note", " 1.0  2:-3", "-1 qid:8"]
    dataset = loaded(written(tmp_path, end.join(lines), "data.txt"))
    assert dataset.inputs.numbers.tolist() == [[0, 0, 0], [20, 0, 0.5], [0, -3, 0], [0, 0, 0]]
    assert (dataset.class_names, dataset.y.tolist()) == (["-1", "1"], [0, 1, 1, 0])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 2:x", "line 3: '2:x' is not an index:value pair"),
        ("1 2:", "line 3: '2:'"),
        ("1 :2", "line 3: ':2'"),
        ("1 2", "line 3: '2'"),
        ("1 -2:1", "line 3: '-2:1'"),
        ("1 2:1 2:3", "line 3: '2:3' repeats an index"),
        ("1,2 2:1", "line 3: '1,2' is not one numeric label"),
        ("2:1 3:1", "line 3: '2:1' is not one numeric label"),
        ("1 2:inf", r"column 'x2', row 3 \(line 3\): inf is infinite"),
        ("1 99999999999:1", "the limit is 100,000,000 features"),
    ],
)
def test_a_bad_libsvm_line_is_named(tmp_path, line, message):
    with pytest.raises(InputError, match=message):
        loaded(written(tmp_path, f"0 1:1\n1 2:1\n{line}\n0 3:1\n", "data"))


@pytest.mark.parametrize(
    ("train", "test", "expected"),
    [
        ("0 0:1\n1 2:2\n", "1 1:3\n", [[1, 0, 0], [0, 0, 2], [0, 3, 0]]),
        ("0 1:1\n1 2:2\n", "1 3:3\n", [[1, 0, 0], [0, 2, 0], [0, 0, 3]]),
        ("0 1:1\n1 2:2\n", "1 0:3\n", [[0, 1, 0], [0, 0, 2], [3, 0, 0]]),
    ],
)
def test_libsvm_files_share_one_base_and_width(tmp_path, train, test, expected):
    dataset = loaded(written(tmp_path, train, "a.svm"), test_path=written(tmp_path, test, "b.svm"))
    assert dataset.inputs.numbers.tolist() == expected


def test_a_test_file_is_matched_by_name_and_its_rows_are_the_test_rows(tmp_path):
    train = written(tmp_path, "a,c,y\n1,red,no\n2,blue,yes\n3,red,yes\n4,red,no\n5,red,no\n")
    dataset = loaded(
        train, test_path=written(tmp_path, "Y;extra;C;A\nYes;0;RED;0,5\nno;0;pink;7\n", "test.csv")
    )
    assert features(dataset, rows=np.arange(5))[5:].tolist() == [[0.5, 0, 1], [7, 0, 0]]
    assert dataset.y[5:].tolist() == [1, 0]
    rows = split(dataset, FileData(), seed=0)
    assert rows.test_rows.tolist() == [5, 6]
    assert sorted(rows.refit_rows) == [0, 1, 2, 3, 4]
    for text, message in [("a,c,y\n1,red,maybe\n", "maybe"), ("a,y\n1,no\n", "lacks the column.*c")]:
        with pytest.raises(InputError, match=message):
            loaded(train, test_path=written(tmp_path, text, "test.csv"))


ARFF = """% a comment
@RELATION weather
@attribute 'wind speed' NUMERIC
@attribute sky {clear, 'part, cloud', "rain"}
@attribute stars {1,2}
@attribute play {no,yes}

@DATA
% another
1.5, 'part, cloud', 1, yes
?,rain,2,no
2.5,?,1,'no'
"""


def test_arff(tmp_path):
    dataset = loaded(written(tmp_path, ARFF.replace("\n", "\r\n"), "weather"))
    assert features(dataset).tolist() == [[1.5, 0, 1, 0, 1, 0], [2, 0, 0, 1, 0, 1], [2.5, 1, 0, 0, 1, 0]]
    assert (dataset.label, dataset.y.tolist()) == ("play", [1, 0, 0])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("?,rain", "?,snow", r"'sky', row 2 \(line 11\): 'snow' is not among the declared"),
        ("2.5,", "fast,", "'wind speed', row 3.*'fast' is not a number"),
        (",2,no", ",no", "line 11 has 3 cell"),
        ("@DATA", "", "no @data line"),
        ("NUMERIC", "relational", "line 3: an attribute needs"),
    ],
)
def test_bad_arff(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        loaded(written(tmp_path, ARFF.replace(old, new), "a.arff"))


def test_npz_with_text_labels_weights_and_groups(tmp_path):
    arrays = {"y": np.array([b"b", b"a", b"b"]), "w": [1, 2, 3], "site": ["u", "v", "u"]}
    np.savez_compressed(tmp_path / "a.npz", X=np.arange(9, dtype=">i2").reshape(3, 3), **arrays)
    dataset = loaded(tmp_path / "a.npz", weight="w", group="site", drop="1")
    assert dataset.inputs.numbers.tolist() == [[0, 2], [3, 5], [6, 8]]
    assert [dataset.y.tolist(), dataset.weights.tolist(), dataset.groups.tolist()] == [
        [1, 0, 1],
        [1, 2, 3],
        [0, 1, 0],
    ]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": np.eye(2)}, "no labels"),
        ({"inputs": np.eye(2), "y": [0, 1]}, "no array X, only inputs, y"),
        ({"X": np.eye(2), "y": [0, 1, 1]}, r"y has the shape \(3,\)"),
        ({"X": np.ones(2), "y": [0, 1]}, "rows and columns"),
        ({"X": np.eye(2), "y": np.array([0, "a"], object)}, "plain arrays"),
        ({"X": [[0, 1], [np.inf, 0]], "y": [0, 1]}, "column 'x0', row 2: inf is infinite"),
    ],
)
def test_bad_npz(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        loaded(tmp_path / "a.npz")


@pytest.mark.parametrize("name", ["a.npz", "a.parquet", "a.xlsx", "a.gz"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    with pytest.raises(InputError, match=name):
        loaded(written(tmp_path, "a,y\n1,0\n2,1\n", name))


def test_a_missing_file_or_a_folder(tmp_path):
    for path, message in [(tmp_path / "none.csv", "There is no file"), (tmp_path, "cannot be read")]:
        with pytest.raises(InputError, match=message):
            loaded(path)


def test_parquet_types(tmp_path):
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None, 3], "Int8"),
            "ok": [True, False, True],
            "day": pd.to_datetime(["1970-01-02 12:00", "1970-01-03 00:00", "1970-01-04 00:00"], utc=True),
            "size": pd.Categorical([10, 20, 10]),
            "list": [[1], [2], []],
            "label": [True, False, False],
        },
        index=[7, 3, 9],
    )
    frame["size"] = frame["size"].cat.rename_categories(str)
    frame.to_parquet(tmp_path / "a.parquet")
    dataset = loaded(tmp_path / "a.parquet", drop="list")
    assert features(dataset).tolist() == [[1, 1, 1.5, 1, 0], [2, 0, 2, 0, 1], [3, 1, 3, 1, 0]]
    assert dataset.class_names == ["false", "true"]
    with pytest.raises(InputError, match="column 'list' holds list"):
        loaded(tmp_path / "a.parquet")


@pytest.mark.parametrize(
    ("name", "shape", "classes"),
    [
        ("iris", (150, 4), 3),
        ("wine", (178, 13), 3),
        ("breast_cancer", (569, 30), 2),
        ("digits", (1797, 64), 10),
        ("diabetes", (442, 10), 0),
    ],
)
def test_scikit_learns_data_sets(name, shape, classes):
    dataset = load(SOURCES[name]())
    assert (dataset.inputs.numbers.shape, dataset.classes) == (shape, classes)
