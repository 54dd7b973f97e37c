"""Whole processes: start-up, loading, training, scoring and, where named, MLflow and the report."""

import contextlib
import functools
import io
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV

import pipeline
from kernels.problems import CONCEPTS, Sphere
from pipeline.settings import compose
from pipeline.sweeps.experiment import Sweep
from scripts.benchmarks import trial_peers, trials
from scripts.benchmarks.harness import Cell, Measurement, once, timed
from scripts.benchmarks.process import BARE, fastest, paclab

GRID = "learner=sgd learner.lr=logspace(1e-4,0.1,{0}) learner.l2=logspace(1e-6,1e-2,{0}) learner.tol=0"
TINY = "sweep data.samples=500 learner=sgd learner.lr=0.01,0.1,1 tracking=none"
FIRST = "pac experiment=perceptron_vs_winnow"


@contextlib.contextmanager
def data_file(rows: int, inputs: int) -> Iterator[tuple[Path, np.ndarray, np.ndarray]]:
    random = np.random.default_rng(rows)
    X = random.standard_normal((rows, inputs), np.float32)
    y = (X @ random.normal(size=inputs) / np.sqrt(inputs) + 0.3 * random.normal(size=rows) > 0).astype(int)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "rows.npz"), X=X, y=y)
        yield Path(folder, "rows.npz"), X, y


def within(line: str, limit: float) -> Measurement:
    return Measurement(fastest(line, runs=3).seconds, {"the limit": limit})


def first_run_ever(line: str) -> Measurement:
    with tempfile.TemporaryDirectory() as cache:
        return Measurement(paclab(line, cache=cache).seconds, {"the limit": 40})


def against_the_usual_stack() -> Measurement:
    """The peer runs two processes of 16 settings each, and is scaled to 1,024 without its start-up."""

    def multirun(path: Path, rates: np.ndarray) -> tuple[float, float]:
        script = str(Path(__file__).with_name("usual_stack.py"))
        axes = [f"+path={path}", "+l2=1e-4", "+lr=" + ",".join(map(str, rates))]
        with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:

            def both() -> str:
                command = [sys.executable, script, "-m", *axes]
                pair = [
                    subprocess.Popen(
                        command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
                    )
                    for cwd in (one, other)
                ]
                return "".join(process.communicate()[0] for process in pair)

            seconds, printed = once(both)
        return seconds, min(map(float, re.findall(r"val_error (\S+)", printed)))

    with data_file(20_000, 128) as (path, _, _):
        ours = fastest(f"sweep data.path={path} {GRID.format(32)} learner.epochs=10 data.test=0", runs=3)
        start_up = multirun(path, np.array([0.01]))[0]
        seconds, error = multirun(path, np.geomspace(1e-4, 0.1, 17))
    np.testing.assert_allclose(ours.results["val_error"].min(), error, atol=0.015)
    return Measurement(
        ours.seconds, {"Hydra + scikit-learn + MLflow": start_up + (seconds - start_up) * 511 / 16}
    )


def cost_of(part: str) -> Measurement:
    """What switching on the report, or MLflow with a new store, adds to a sweep of 1,024 settings."""
    with data_file(20_000, 128) as (path, _, _):
        line = f"sweep data.path={path} {GRID.format(32)} learner.epochs=10 {BARE}"
        return Measurement(fastest(f"{line} {part}").seconds - fastest(line).seconds)


def from_python(line: str) -> tuple[float, pd.DataFrame]:
    """The seconds and the results of `pipeline.sweep`, once it has been called before."""

    def sweep() -> pd.DataFrame:
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            return pipeline.sweep([*line.split(), f"out={folder}"]).results

    return timed(sweep)


def searched(search: Any, X: np.ndarray, y: np.ndarray, ours: pd.DataFrame) -> float:
    """The seconds of a scikit-learn search, whose best score must not beat ours."""
    GridSearchCV(search.estimator, {"eta0": [0.1, 1]}, n_jobs=2).fit(X[:100], y[:100])  # starts its workers
    seconds = once(lambda: search.fit(X, y))[0]
    best = ours.loc[ours["rank"] == 1, "score"].item()
    standard_error = 0.3 / np.sqrt(len(y) / 5 * search.n_splits_)  # of an error of 0.1, on the rows that rank
    assert best <= 1 - search.best_score_ + standard_error, "a worse best score"
    return seconds


def against_grid_search(rows: int, inputs: int, in_process: bool) -> Measurement:
    """The peer searches every eighth step size and is scaled; each of its settings costs the same."""
    with data_file(rows, inputs) as (path, X, y):
        line = f"data.path={path} {GRID.format(16)} learner.epochs=20 data.folds=5 data.test=0 {BARE}"
        if in_process:
            seconds, table = from_python(line)
        else:
            run = fastest(f"sweep {line}")
            seconds, table = run.seconds, run.results
    model = SGDClassifier("log_loss", learning_rate="constant", eta0=1, max_iter=20, tol=None)
    grid = {"eta0": np.geomspace(1e-4, 0.1, 16)[4::8], "alpha": np.geomspace(1e-6, 1e-2, 16)}
    search = GridSearchCV(model, grid, n_jobs=2, refit=False)
    return Measurement(seconds, {"GridSearchCV": 8 * searched(search, X, y, table)})


def against_halving_search(rows: int, inputs: int) -> Measurement:
    """Both run 4, 16 and 64 epochs, and keep a quarter. The peer has every fourth step size and is scaled."""
    with data_file(rows, inputs) as (path, X, y):
        line = f"data.path={path} {GRID.format(32)} learner.epochs=64 data.test=0 {BARE}"
        (seconds, table), (grid_seconds, whole) = from_python(f"{line} search=halving"), from_python(line)
        folds = Sweep(compose("sweep", line.split())).contests[0].repeats[0].split.folds
    assert table.loc[table["rank"] == 1, "score"].item() <= whole["score"].min() + 0.7 / np.sqrt(rows)
    search = HalvingGridSearchCV(
        SGDClassifier("log_loss", learning_rate="constant", eta0=1, tol=None, random_state=0),
        {"eta0": np.geomspace(1e-4, 0.1, 32)[2::4], "alpha": np.geomspace(1e-6, 1e-2, 32)},
        factor=4,
        resource="max_iter",
        min_resources=4,
        max_resources=64,
        cv=folds,
        refit=False,
        return_train_score=False,
        n_jobs=2,
    )
    theirs = 4 * searched(search, X, y, table)
    return Measurement(seconds, {"HalvingGridSearchCV": theirs, "`search=grid`": grid_seconds})


def pac_against_numpy(dim: int, count: int) -> Measurement:
    """NumPy runs 256 trials, at which it is fastest, and is scaled."""
    work = trials.work_of(Sphere(dim=dim), CONCEPTS["halfspace"](), 8192, 256)
    sizes = ",".join(map(str, work.sizes))
    ours = fastest(
        f"pac data.dim={dim} learner.bias=false pac.sizes={sizes} pac.trials={count} device=cpu {BARE}"
    )
    seconds, errors = timed(lambda: trial_peers.numpy_online(work, "perceptron", False), repeats=2, enough=4)
    reached = np.array(work.sizes)[(errors > 0.1).mean(axis=0) <= 0.05][0]
    assert abs(work.sizes.index(ours.results["m"][0]) - work.sizes.index(reached)) <= 1, "another m"
    return Measurement(ours.seconds, {"NumPy": seconds * count / 256})


def two_cores_against_one(line: str) -> Measurement:
    two, one = fastest(f"{line} {BARE}"), paclab(f"{line} {BARE}", cores=1)
    pd.testing.assert_frame_equal(one.results, two.results, check_exact=True)
    return Measurement(two.seconds, {"one core": one.seconds})


def cells() -> Iterator[Cell]:
    limit, partial = {"the limit": (1.0, 2.0)}, functools.partial
    yield Cell("`paclab --help`, within 0.5 s", partial(within, "--help", 0.5), limit, cores=2)
    yield Cell("A tiny sweep and its report, within 3 s", partial(within, TINY, 3), limit, cores=2)
    yield Cell(
        "`perceptron_vs_winnow`, MLflow and report, within 30 s", partial(within, FIRST, 30), limit, cores=2
    )
    for name, line in {
        "the tiny sweep": TINY,
        "`perceptron_vs_winnow`": FIRST,
        "`data=breast_cancer`": "sweep data=breast_cancer",
    }.items():
        yield Cell(f"First run ever of {name}, within 40 s", partial(first_run_ever, line), limit, cores=2)
    yield Cell(
        "1,024 SGD settings, 20,000 × 128, 10 epochs, MLflow and report",
        against_the_usual_stack,
        {"fastest": (25, 50)},
        cores=2,
    )
    for name, part in {"the report": "report.enabled=true", "MLflow": "tracking=mlflow"}.items():
        yield Cell(f"What {name} adds to that sweep", partial(cost_of, part), cores=2)
    for rows, inputs, in_process in (
        (20_000, 100, False),
        (20_000, 100, True),
        (1_000, 30, False),
        (1_000, 30, True),
    ):
        yield Cell(
            f"256 settings × 5 folds, {rows:,} × {inputs}, {'`pipeline.sweep`' if in_process else 'command'}",
            partial(against_grid_search, rows, inputs, in_process),
            {"fastest": (20, 20)},
            cores=2,
        )
    for rows, inputs in ((20_000, 100), (1_000, 30)):
        name = f"Halving 1,024 settings of 64 epochs, {rows:,} × {inputs}, `pipeline.sweep`"
        marks = {"HalvingGridSearchCV": (1.0, 2.0)}
        yield Cell(name, partial(against_halving_search, rows, inputs), marks, cores=2)
    for dim, count in ((48, 30_000), (128, 10_000)):
        name = f"`paclab pac`, perceptron on the sphere, d = {dim}, {count:,} trials of 8,192"
        yield Cell(name, partial(pac_against_numpy, dim, count), {"NumPy": (10, 20)})
    for name, line in {
        "a large sweep": f"sweep data.samples=40000 data.dim=150 {GRID.format(48)} learner.epochs=100",
        "a large PAC run": "pac data.dim=64 learner.bias=false pac.trials=60000",
    }.items():
        yield Cell(
            f"Two cores on {name}", partial(two_cores_against_one, line), {"one core": (1.8, 1.95)}, cores=2
        )
