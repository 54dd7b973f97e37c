"""Whole sweeps and PAC studies with `device=cuda`, on emulated cards."""

import json

import numpy as np
import pandas as pd
import pytest

import pipeline
from kernels.learners import LEARNERS
from pipeline import cli
from tests.gpu.fixtures import emulation, has_card

QUIET = ["tracking=none", "report.enabled=false"]
SWEEP = [f"learner={','.join(LEARNERS)}", "learner.epochs=3", "learner.lr=0.02,0.1", "learner.l2=0,0.01"]
SWEEP += ["data=boolean", "data.dim=9", "data.samples=150", "concept=disjunction", "concept.noise=0.1"]
PAC = ["learner=perceptron,winnow", "data=boolean", "data.dim=9", "concept=disjunction", "concept.k=2"]
PAC += ["pac.trials=70", "pac.delta=0.2", "pac.sizes=[5,20,45,130]"]
RATES = ["learner=sgd", "learner.epochs=2", "data=gaussian", "data.dim=200", "data.samples=40"]


def _run(kind, overrides, folder, device):
    return getattr(pipeline, kind)([*overrides, *QUIET, f"device={device}", f"out={folder / device}"])


@pytest.mark.parametrize(("kind", "overrides"), [("sweep", SWEEP), ("pac", PAC)], ids=["sweep", "pac"])
def test_two_cards_share_a_run_and_agree_with_the_cpu(tmp_path, kind, overrides):
    with emulation(cards=2) as library:
        ours = _run(kind, overrides, tmp_path, "cuda")
    expected = _run(kind, overrides, tmp_path, "cpu")
    assert ours.exit_code == 0
    pd.testing.assert_frame_equal(ours.results, expected.results, rtol=1e-4)
    pd.testing.assert_frame_equal(ours.curves, expected.curves, rtol=1e-4)
    assert list(ours.summary["devices"]) == ["cuda (emulated, sm_90, 16 GiB)"]
    assert all(set(card.launches) - {"add_up_rows"} for card in library.cards)


def test_a_sweep_short_of_memory_goes_on_with_fewer_models_at_once(tmp_path):
    overrides = [*RATES, "learner.lr=logspace(1e-4,1e-2,60)"]
    with emulation() as roomy:
        expected = _run("sweep", overrides, tmp_path / "roomy", "cuda")
    with emulation(capacity=roomy.card.peak_bytes * 2 // 3) as tight:
        ours = _run("sweep", overrides, tmp_path, "cuda")
    assert tight.card.launches["learn"] > roomy.card.launches["learn"]
    pd.testing.assert_frame_equal(ours.results, expected.results, rtol=1e-5)
    assert np.array_equal(*(np.load(run.folder / "model.npz")["weights"] for run in (ours, expected)))


def test_trials_short_of_memory_go_on_with_fewer_at_once(tmp_path):
    with emulation() as roomy:
        expected = _run("pac", PAC, tmp_path / "roomy", "cuda")
    with emulation(capacity=roomy.card.peak_bytes // 3):
        ours = _run("pac", PAC, tmp_path, "cuda")
    pd.testing.assert_frame_equal(ours.curves, expected.curves)


def test_a_model_that_cannot_fit_fails_with_the_bytes(tmp_path, capsys):
    with emulation(capacity=15_000):
        code = cli.run(["sweep", *RATES, *QUIET, "device=cuda", f"out={tmp_path / 'run'}"])
    assert code == 1
    failure = json.loads((tmp_path / "run" / "summary.json").read_text())["failures"][0]["traceback"]
    assert "bytes, and" in failure and "are free" in failure
    assert "are free" in "".join(capsys.readouterr())


@pytest.mark.skipif(has_card(), reason="there is a card")
def test_without_a_card_nothing_runs_and_the_exit_code_is_2(tmp_path, capsys):
    assert cli.run(["sweep", *RATES, *QUIET, "device=cuda", f"out={tmp_path / 'run'}"]) == 2
    assert "cupy-cuda13x[ctk]<15" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
