"""Loading, preparation, prediction and the scikit-learn estimators."""

import functools
import io
import itertools
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

from kernels.learners import LEARNERS
from pipeline import model
from pipeline.data import Preparation, load
from pipeline.data.csv_text import write_csv
from pipeline.data.inputs import dense
from pipeline.data.options import FileData
from scripts.benchmarks.harness import Cell, Measurement, timed

Work = Callable[[], Any]
FITTED = ((300, 13), (20_000, 100), (5_000, 784))
PEER_PREDICTS = """
import sys, joblib, pandas
frame, fitted = pandas.read_csv(sys.argv[2]), joblib.load(sys.argv[1])
table = pandas.DataFrame(fitted.predict_proba(frame)).add_prefix("probability_")
table.insert(0, "prediction", fitted.predict(frame))
table.to_csv(sys.stdout, index=False)
"""


def cells() -> Iterator[Cell]:
    def cell(name: str, measure: Callable[..., Measurement], *arguments: Any) -> Cell:
        def in_a_folder() -> Measurement:
            with tempfile.TemporaryDirectory() as folder:
                return measure(Path(folder), *arguments)

        return Cell(name, in_a_folder)

    for rows, width in ((200_000, 12), (20_000, 128), (1_000, 3_000)):
        yield cell(f"load CSV, {rows:,} × {width:,}", _load_csv, rows, width)
    yield cell("load Parquet, 50,000 × 128", _load_parquet)
    yield cell("load LIBSVM, 20,000 × 1,000,000", _load_libsvm)
    yield cell("load and prepare mixed CSV, 200,000 rows", _load_and_prepare)
    yield cell("predict from a frame, 200,000 mixed rows", _predict_frame)
    for rows in (100, 200_000):
        yield cell(f"paclab predict, {rows:,} mixed rows", _predict_command, rows)
    for kind in ("perceptron", "logistic"):
        for (rows, width), dtype in itertools.product(FITTED, ("float64", "float32")):
            marks = {"scikit-learn": (3.0, 6.0) if width >= 100 else (1.0, 2.0)}
            yield Cell(
                f"estimator, {kind}, {rows:,} × {width}, {dtype}",
                functools.partial(_fit, kind, rows, width, dtype),
                marks,
            )


def _compared(ours: Work, peers: dict[str, Work], agree: Callable[[Any, Any], None]) -> Measurement:
    seconds, answer = timed(ours)
    measurement = Measurement(seconds)
    for name, work in peers.items():
        measurement.peers[name], theirs = timed(work)
        agree(answer, theirs)
    return measurement


def _numbers(rows: int, width: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, width)).round(6)
    y = X @ random.normal(size=width) + random.logistic(size=rows) > 0
    return pd.DataFrame(X).add_prefix("f").assign(y=y.astype(int))


def _mixed(rows: int) -> pd.DataFrame:
    """Six numbers, one of them with gaps, and six categories."""
    random, frame = np.random.default_rng(1), _numbers(rows, 6)
    frame.loc[::50, "f0"] = np.nan
    for column in range(6):
        levels = [f"level {letter}" for letter in "abcdefghijklmnopqrstuvwxyz"[: 3 + 4 * column]]
        frame.insert(6 + column, f"c{column}", random.choice(levels, rows))
    return frame


def _file(folder: Path, frame: pd.DataFrame) -> str:
    write_csv(frame, folder / "data.csv")
    return str(folder / "data.csv")


def _matrix(path: str) -> Any:
    return load(FileData(path=path)).inputs.numbers


def _rows_of(frame: pd.DataFrame) -> np.ndarray:
    """The inputs row by row, as any learner needs them."""
    return np.ascontiguousarray(frame.iloc[:, :-1].to_numpy(np.float64))


def _load_csv(folder: Path, rows: int, width: int) -> Measurement:
    import duckdb

    path = _file(folder, _numbers(rows, width))
    peers: dict[str, Work] = {
        "pandas": lambda: _rows_of(pd.read_csv(path)),
        "pandas with Arrow": lambda: _rows_of(pd.read_csv(path, engine="pyarrow")),
        "NumPy": lambda: np.loadtxt(path, delimiter=",", skiprows=1)[:, :-1],
        "DuckDB": lambda: _rows_of(duckdb.read_csv(path).df()),
    }
    return _compared(lambda: _matrix(path), peers, assert_allclose)


def _load_parquet(folder: Path) -> Measurement:
    path = str(folder / "data.parquet")
    _numbers(50_000, 128).to_parquet(path)
    return _compared(
        lambda: _matrix(path), {"pandas": lambda: _rows_of(pd.read_parquet(path))}, assert_array_equal
    )


def _load_libsvm(folder: Path) -> Measurement:
    from scipy import sparse
    from sklearn.datasets import dump_svmlight_file, load_svmlight_file

    path = str(folder / "data.svm")
    X = sparse.random(20_000, 1_000_000, density=1e-4, format="csr", rng=0)
    X.data = X.data.round(4) + 1
    dump_svmlight_file(X, np.arange(20_000) % 2, path, zero_based=False)

    def agree(ours: Any, theirs: Any) -> None:
        assert (ours != theirs).nnz == 0

    return _compared(lambda: _matrix(path), {"scikit-learn": lambda: load_svmlight_file(path)[0]}, agree)


def _peer_preparation() -> Any:
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    return make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), [f"f{column}" for column in range(6)]),
        (OneHotEncoder(handle_unknown="ignore"), [f"c{column}" for column in range(6)]),
    )


def _prepared(path: str) -> tuple[Any, Preparation]:
    options = FileData(path=path)
    dataset = load(options)
    return dataset, Preparation.fit(dataset, np.arange(dataset.rows), options)


def _load_and_prepare(folder: Path) -> Measurement:
    path = _file(folder, _mixed(200_000))

    def ours() -> Any:
        dataset, preparation = _prepared(path)
        return preparation.features(dataset, np.arange(dataset.rows))

    peers = {"scikit-learn": lambda: _peer_preparation().fit_transform(pd.read_csv(path, engine="pyarrow"))}
    return _compared(ours, peers, lambda one, other: assert_allclose(dense(one), dense(other), atol=1e-9))


def _one_model_twice(folder: Path) -> Any:
    """Saves scikit-learn's logistic regression as paclab's model.npz, and returns it."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    frame = _mixed(2_000)
    peer = make_pipeline(_peer_preparation(), LogisticRegression()).fit(frame, frame["y"])
    dataset, preparation = _prepared(_file(folder, frame))
    learner = LEARNERS["sgd"].checked("learner", loss="logistic")
    model.save(folder / "model.npz", learner, peer[-1].coef_, peer[-1].intercept_, preparation, dataset)
    return peer


def _predict_frame(folder: Path) -> Measurement:
    peer, frame = _one_model_twice(folder), _mixed(200_000)
    saved = model.load(folder / "model.npz")
    return _compared(
        lambda: saved.predict(frame),
        {"scikit-learn": lambda: peer.predict_proba(frame)},
        lambda ours, theirs: assert_allclose(ours.iloc[:, 1:], theirs),
    )


def _predict_command(folder: Path, rows: int) -> Measurement:
    import joblib

    joblib.dump(_one_model_twice(folder), folder / "peer.pickle")
    path = _file(folder, _mixed(rows))

    def command(*words: Any) -> Work:
        return lambda: subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout

    return _compared(
        command(Path(sys.executable).with_name("paclab"), "predict", folder, path),
        {"scikit-learn": command(sys.executable, "-c", PEER_PREDICTS, folder / "peer.pickle", path)},
        lambda *outputs: assert_allclose(*(pd.read_csv(io.BytesIO(output)) for output in outputs)),
    )


def _fit(kind: str, rows: int, width: int, dtype: str) -> Measurement:
    """Ten passes in the file's order, so that the weights can be compared."""
    from sklearn import linear_model

    from pipeline import estimators

    frame = _numbers(rows, width)
    X, y = _rows_of(frame).astype(dtype), frame["y"].to_numpy()
    shared = {"max_iter": 10, "tol": None, "shuffle": False}
    ours: Any = estimators.Perceptron(max_iter=10, shuffle=False, ties="sklearn")
    peer = linear_model.Perceptron(**shared)
    if kind == "logistic":
        ours = estimators.GradientDescentClassifier(max_iter=10, shuffle=False, lr=1e-3, l2=1e-4, tol=0)
        peer = linear_model.SGDClassifier(
            "log_loss", alpha=1e-4, learning_rate="constant", eta0=1e-3, **shared
        )

    def agree(one: Any, other: Any) -> None:
        if dtype == "float64":
            assert_allclose(one.coef_, other.coef_, atol=1e-6)
        else:  # one rounding can change a perceptron's later path
            assert_allclose(one.score(X, y), other.score(X, y), atol=0.03)

    return _compared(lambda: ours.fit(X, y), {"scikit-learn": lambda: peer.fit(X, y)}, agree)
