"""A real sweep, launched from a folder with an awkward name, and seen through `paclab ui`."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pipeline
from kernels.errors import InputError
from pipeline.runs.folder import RunFolder
from pipeline.tracking.location import sqlite_file, sqlite_uri
from pipeline.tracking.ui import find_store
from tests.review.browser import chromium_page
from tests.tracking.stores import answers, client_of, free_port, runs_of, wait_until

PACLAB = [sys.executable, "-m", "pipeline"]
ROOT = str(Path(pipeline.__file__).parents[1])
DATA = "**bold** <i>x [a](b) www.example.test.csv"
# Run by every Python process of the sweep. It refuses and records any use of a socket, and notes itself.
WATCH = """
import pathlib, sys
log = pathlib.Path(__file__).with_name("log")
def note(text):
    with log.open("a") as file:
        print(text, file=file)
def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        note(f"{event} {arguments}")
        raise OSError("no network in this test")
note("watching")
sys.addaudithook(watch)
"""
LOAD = """
import json, sys, mlflow, pandas
sys.path = [path for path in sys.path if path != sys.argv[3]]
sys.modules.update(numba=None, platformdirs=None, hydra=None)  # the model does not ask for these
model = mlflow.pyfunc.load_model(sys.argv[1])
predicted = model.predict(pandas.read_csv(sys.argv[2]).iloc[:, 1::-1])["prediction"].tolist()
print(json.dumps([sys.modules["pipeline"].__file__, predicted]))
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("launch") / "my résumé #1"
    (home / "watch").mkdir(parents=True)
    (home / "watch" / "sitecustomize.py").write_text(WATCH)
    X = np.random.default_rng(0).normal(size=(300, 2))
    table = pd.DataFrame(X, columns=["dose [mg]", "age"]).assign(
        state=np.where(X @ [2, -1] > 0, "ill", "well")
    )
    table.to_csv(home / DATA, index=False)
    overrides = [f"data.path={DATA}", "data.label=state", "learner=sgd", "learner.lr=0.01,0.1,1", "out=run"]
    environment = os.environ | {"PYTHONPATH": str(home / "watch")}
    subprocess.run([*PACLAB, "sweep", *overrides], cwd=home, env=environment, check=True)
    return home


def test_a_local_run_opens_no_connection(home):
    lines = (home / "watch" / "log").read_text().splitlines()
    assert len(lines) >= 2 and set(lines) == {"watching"}


def test_the_winner_loads_in_a_fresh_process_from_its_own_code(home, tmp_path):
    uri = sqlite_uri(home / "mlflow.db")
    (parent,), _ = runs_of(uri, RunFolder(home / "run"))
    command = [sys.executable, "-c", LOAD, f"runs:/{parent.info.run_id}/model", home / DATA, ROOT]
    printed = subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"MLFLOW_TRACKING_URI": uri})
    source, predicted = json.loads(printed)
    assert "paclab.zip" in source
    assert predicted == pipeline.predict(home / "run", home / DATA)["prediction"].tolist()
    assert np.mean(predicted == pd.read_csv(home / DATA)["state"]) > 0.9


def test_the_store_is_found_from_any_folder(home, tmp_path, monkeypatch):
    monkeypatch.chdir(home / "run" / "plots")
    assert sqlite_file(find_store(None)[0]) == home / "mlflow.db"
    monkeypatch.chdir(tmp_path)
    for target in (home, home / "run", home / "mlflow.db", f"tracking.uri={sqlite_uri(home / 'mlflow.db')}"):
        assert sqlite_file(find_store(str(target))[0]) == home / "mlflow.db"
    for target in ("nowhere", "sqlite:///nothing.db"):
        with pytest.raises(InputError, match="Name a run folder"):
            find_store(target)
    monkeypatch.setattr("pipeline.tracking.ui.last_used", lambda: sqlite_uri(home / "mlflow.db"))
    assert sqlite_file(find_store(None)[0]) == home / "mlflow.db"


@contextlib.contextmanager
def dashboard(folder, cwd):
    port = free_port()
    command = [*PACLAB, "ui", folder, "--no-browser", "--port", str(port)]
    with subprocess.Popen(command, cwd=cwd, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(line for line in process.stdout if f"http://127.0.0.1:{port}" in line).split()[-1]
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
    wait_until(lambda: not answers(f"http://127.0.0.1:{port}/health"))


def test_the_dashboard_shows_the_answer_the_children_and_the_report(home, tmp_path):
    answer = RunFolder(home / "run").summary["answer"]
    with chromium_page() as page, dashboard(home / "run", tmp_path) as address:
        page.goto(address)
        address = address.partition("?")[0]
        shown = page.locator("strong", has_text="The best of 3 settings")
        assert shown.inner_text().split() == answer.split()
        assert page.get_by_text(f"Sweep on {DATA}").count() > 0
        assert page.locator("a[href*='example.test'], a[href='b']").count() == 0

        page.goto(f"{address}/artifacts/report.html")
        report = page.frame_locator("iframe")
        assert report.locator("#answer").inner_text() == answer
        for _ in range(2):
            report.get_by_role("button", name="lr").click()
        assert report.locator("#leaderboard td:nth-child(3)").all_inner_texts() == ["1", "0.1", "0.01"]
        assert (
            report.locator("img").first.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
        )

        page.goto(address.rpartition("/")[0] + "?compareRunsMode=CHART")
        page.locator(".ag-row button").first.click()
        page.get_by_text("sgd lr=0.1", exact=True).first.wait_for()
        page.get_by_placeholder("Search metric charts").fill("curve/val_error")
        page.wait_for_function("document.querySelectorAll('.scatterlayer .js-line').length >= 3")

        _, children = runs_of(sqlite_uri(home / "mlflow.db"), RunFolder(home / "run"))
        runs, experiments = json.dumps([run.info.run_id for run in children]), children[0].info.experiment_id
        page.goto(f'{address.partition("#")[0]}#/compare-runs?runs={runs}&experiments=["{experiments}"]')
        page.locator(".axis-title", has_text="learner.lr").wait_for()


def test_pac_curves_step_by_sample_size_and_a_new_epsilon_replaces_the_children(home):
    uri = sqlite_uri(home / "mlflow.db")
    asked = ["learner=perceptron", "data.dim=4", "pac.sizes=[10,100,3000]", "pac.trials=100", "device=cpu"]
    run = pipeline.pac([*asked, f"out={home}/pac", f"tracking.uri={uri}", "tracking.experiment=pac"])
    _, (child,) = runs_of(uri, RunFolder(run.folder))
    curve = client_of(uri).get_metric_history(child.info.run_id, "curve/error_mean")
    assert [(point.step, point.value) for point in curve] == list(
        zip([10, 100, 3000], run.curves["error_mean"], strict=True)
    )
    assert child.data.metrics["m"] == run.results["m"][0]

    again = pipeline.report(run.folder, ["pac.epsilon=0.3,0.45"])
    (parent,), children = runs_of(uri, RunFolder(run.folder))
    assert sorted(child.data.params["pac.epsilon"] for child in children) == ["0.3", "0.45"]
    assert parent.data.tags["paclab.answer"] == again.summary["answer"]
