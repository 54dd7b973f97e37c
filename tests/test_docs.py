"""The manual's commands and examples run, and its reference is current."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline import cli
from pipeline.settings import compose, reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# tests/complexity/test_experiments.py runs the ready experiments, and extending.md has a test of its own.
WITH_EXAMPLES = [page for page in PAGES if page.name not in ("experiments.md", "extending.md")]
SHRUNK = {
    "sweep": ["tracking=none", "report.enabled=false"],
    "pac": ["tracking=none", "report.enabled=false", "pac.trials=40", "pac.delta=0.2", "pac.max_samples=256"],
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_pages_commands_and_programs_run(page, tmp_path, monkeypatch):
    lines = [line for block in blocks(page, "bash") for line in block.splitlines()]
    programs = [block for block in blocks(page, "python") if "mlflow" not in block]  # see tests/tracking
    if not lines and not programs:
        pytest.skip("nothing to run")
    monkeypatch.chdir(tmp_path)
    for line in lines:
        words = shlex.split(line, comments=True)
        arguments = words[words.index("paclab") + 1 :]
        assert cli.run(arguments + SHRUNK.get(arguments[0], [])) == 0, line
    for program in programs:
        exec(program, {})


def test_the_example_recipe_has_the_settings_that_it_describes(tmp_path):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment" / "mine.yaml").write_text(blocks(ROOT / "docs" / "config.md", "yaml")[0])
    assert len(compose("sweep", ["experiment=mine"], [str(tmp_path)]).settings) == 2 * (2 + 3)


def test_the_reference_lists_todays_keys():
    assert (ROOT / "docs" / "config.md").read_text().endswith("-->\n" + reference.markdown())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_a_learner_and_a_concept_can_be_added_by_following_the_page(tmp_path):
    for package in ("kernels", "pipeline", "conf"):
        shutil.copytree(ROOT / package, tmp_path / package)
    files = re.findall(
        r"^`(\S+)`:\n\n```\w+\n(.*?)^```", (ROOT / "docs" / "extending.md").read_text(), re.S | re.M
    )
    assert len(files) == 4
    for name, text in files:
        (tmp_path / name).write_text(text)

    def run(command):
        quiet = "learner=uneven tracking=none report.enabled=false"
        subprocess.run(
            [sys.executable, "-m", "pipeline", *f"{command} {quiet}".split()], cwd=tmp_path, check=True
        )

    X = np.random.default_rng(0).integers(-3, 4, (50, 4)).astype(float)
    y = X @ [1, -2, 0, 1] > 1
    np.savez(tmp_path / "rows.npz", X=X, y=y)
    whole = "data.validation=0 data.test=0 data.scale=none learner.shuffle=false learner.epochs=1"
    run(f"sweep data.path=rows.npz {whole} learner.margin=4 out=swept")
    weights = np.zeros(5)
    for row, label in zip(np.c_[X, np.ones(50)], y, strict=True):
        weights += (int(label) - int(weights @ row >= 4 * label)) * row
    model = np.load(tmp_path / "swept" / "model.npz")
    assert [*model["weights"], model["bias"]] == list(weights)

    run("pac concept=signs data=gaussian data.dim=4 pac.epsilon=0.25 pac.trials=200 out=studied")
    assert pd.read_csv(tmp_path / "studied" / "results.csv")["status"].tolist() == ["certified"]
