import shutil

import numpy as np
import pandas as pd
import pytest

from kernels.backends.cpu import CPU
from kernels.errors import InputError
from kernels.problems import Sphere
from kernels.problems.concepts import Halfspace
from pipeline.complexity import checks, stage
from pipeline.complexity.experiment import PacStudy
from pipeline.complexity.interval import interval
from pipeline.complexity.record import ERRORS, Record
from pipeline.complexity.shards import TrialShard, merged
from tests.complexity.studies import LEAST_SQUARES, ask_again, only_row, run, study_of

SPHERE = "learner=perceptron learner.bias=false data=sphere data.dim=5 pac.delta=0.1 pac.trials=300"
TUNING = (
    "learner=winnow learner.alpha=1.05,2,1.2 data.dim=12 concept=disjunction pac.delta=0.1 pac.trials=300"
)
TABLES = ("results", "curves", "failure_rates", "bounds", "laws", "law_curves")


def assert_same_tables(one, other):
    for name in TABLES:
        pd.testing.assert_frame_equal(one.table(name), other.table(name), check_exact=True)


def test_lists_of_epsilon_and_delta_come_from_one_set_of_trials(tmp_path):
    folder = run(tmp_path, f"{SPHERE} pac.epsilon=0.1,0.2 pac.delta=0.05,0.2")
    results = folder.table("results")
    m = results.set_index(["epsilon", "delta"])["m"]
    assert set(results["status"]) == {"certified"}
    assert m[0.1, 0.05] > m[0.1, 0.2] > m[0.2, 0.05] > m[0.2, 0.2]
    assert [path.name for path in (tmp_path / "trials").iterdir()] == ["0-shared.npz"]


def test_tables_describe_the_stored_errors(tmp_path):
    folder = run(tmp_path, f"{SPHERE} pac.sizes=300,3,30,30")
    errors, curves = Record.load(folder, 0, "shared").error.astype(float), folder.table("curves")
    assert curves["m"].tolist() == [3, 30, 300]
    np.testing.assert_allclose(curves["error_mean"], errors.mean(axis=1))
    np.testing.assert_allclose(curves["error_sem"], errors.std(axis=1, ddof=1) / np.sqrt(300))
    np.testing.assert_allclose(curves["error_q95"], np.quantile(errors, 0.95, axis=1, method="inverted_cdf"))
    assert folder.table("failure_rates")["failures"].tolist() == (errors > 0.1).sum(axis=1).tolist()
    assert (curves["mistakes_mean"] < curves["mistakes_max"]).all()


@pytest.mark.filterwarnings("error")
def test_one_trial_has_no_standard_error(tmp_path):
    curves = run(tmp_path, f"{SPHERE} pac.trials=1 pac.delta=0.99 pac.sizes=3,30").table("curves")
    assert curves["error_sem"].isna().all()
    assert (curves["error_mean"] == curves["error_q50"]).all()


def test_a_confidence_near_one_keeps_its_digits(tmp_path):
    answer = run(tmp_path, f"{SPHERE} pac.sizes=3,3000 pac.confidence=0.9999999 pac.delta=0.07").summary[
        "answer"
    ]
    assert "with probability 93%" in answer
    assert "(99.99999% interval" in answer


def test_tables_do_not_depend_on_workers_or_shards(tmp_path, monkeypatch):
    whole = run(tmp_path / "whole", TUNING)
    monkeypatch.setattr(stage, "SHARD_SCORES", 700)
    monkeypatch.setattr(stage, "GROUP_LEARNERS", 1)
    assert_same_tables(whole, run(tmp_path / "pieces", TUNING, workers=2))


def test_fused_and_halved_shards_give_the_same_arrays():
    learner = study_of(SPHERE).settings[0].learner
    fields = {
        "settings": (0,),
        "distribution": Sphere(dim=5),
        "concept": Halfspace(),
        "sizes": (4, 40),
        "seed": 0,
    }
    fields |= {
        "stream": 0,
        "epsilon": 0.1,
        "delta": 0.1,
        "dtype": "float32",
        "separability": True,
        "trial_seconds": 1,
    }
    learners = (type(learner)(bias=False, epochs=1),)
    shards = [
        TrialShard(learners=learners, trials=part, **fields)
        for part in (range(7), range(7, 12), range(20, 23))
    ]
    assert len({shard.fusion_key for shard in shards}) == 1
    for shard, fused in zip(shards, TrialShard.run(shards, None, CPU), strict=True):
        halves = [TrialShard.run([half], None, CPU)[0] for half in shard.halves()]
        np.testing.assert_equal(shard.joined(*halves), fused)


def test_new_questions_need_only_the_folder(tmp_path):
    target = tmp_path / "target.txt"
    target.write_text("NBF\n+1 OR -2 AND +5 AND +3")
    words = f"learner=perceptron concept=file concept.path={target} data=boolean pac.sizes=4,16,64,256,1024"
    first = run(tmp_path / "first", f"{words} pac.trials=200")
    direct = run(tmp_path / "direct", f"{words} pac.trials=200 pac.epsilon=0.02,0.3 pac.delta=0.2")
    target.unlink()
    (first.path / "journal.bin").unlink()
    ask_again(first, "pac.epsilon=0.02,0.3 pac.delta=0.2")
    assert_same_tables(first, direct)
    assert first.summary == direct.summary


def test_later_questions_are_never_extrapolated(tmp_path):
    folder = run(tmp_path, SPHERE)
    row = only_row(ask_again(folder, "pac.epsilon=0.005"))
    assert (row.status, row.m_low) == ("not_reached", row.m_top)
    assert pd.isna(row.m) and pd.isna(row.m_high)
    with pytest.raises(InputError, match="can never certify"):
        ask_again(folder, "pac.delta=0.001")
    shutil.rmtree(folder.path / "trials")
    with pytest.raises(InputError, match="lacks setting 0"):
        ask_again(folder, "pac.epsilon=0.2")


def test_winner_is_chosen_on_shared_trials_and_certified_on_fresh_ones(tmp_path):
    folder = run(tmp_path, TUNING)
    results = folder.table("results")
    winner = only_row(results[results["winner"]])
    assert (winner["learner.alpha"], winner["rank"], winner["stream"]) == (2, 1, "fresh")
    assert winner["m_shared"] == results["m_shared"].min()
    assert set(results.loc[~results["winner"], "stream"]) == {"shared"}
    shared, fresh = (Record.load(folder, winner["setting"], stream) for stream in ("shared", "fresh"))
    assert abs(np.corrcoef(shared.error[10], fresh.error[10])[0, 1]) < 0.2
    assert winner["m_high"] == interval(fresh.failures(0.1), 0.1, 0.95).high
    assert "winnow alpha=2" in folder.summary["answer"] and "fresh" in folder.summary["answer"]


def test_a_later_winner_without_fresh_trials_pays_for_the_choice(tmp_path):
    folder = run(tmp_path, f"{SPHERE} learner=perceptron,hebb pac.epsilon=0.9 pac.sizes=range(5,400,5)")
    results = ask_again(folder, "pac.epsilon=0.1")
    winner = only_row(results[results["winner"]])
    failures = Record.load(folder, winner["setting"], "shared").failures(0.1)
    assert (winner["learner"], winner["stream"]) == ("hebb", "shared")
    assert winner["m_high"] == interval(failures, 0.1, 1 - 0.05 / 2).high
    assert "best of 2" in winner["note"]


def test_seeds_pool_their_trials(tmp_path):
    errors = {
        seed: Record.load(run(tmp_path / seed, f"{SPHERE} pac.sizes=50 seed={seed}"), 0, "shared").error
        for seed in ("0", "1", "0,1")
    }
    assert not np.array_equal(errors["0"], errors["1"])
    np.testing.assert_array_equal(errors["0,1"], np.hstack([errors["0"], errors["1"]]))


def test_parity_is_not_reached(tmp_path):
    folder = run(
        tmp_path,
        "learner=perceptron data=boolean data.dim=8 concept=parity pac.max_samples=700 pac.trials=100",
    )
    row = only_row(folder.table("results"))
    assert (row.status, row.m_low, row.m_top) == ("not_reached", 700, 700)
    assert "parity" in row.note and "pac.max_samples=700" in row.note
    assert "not certified" in folder.summary["answer"]


def test_a_diverged_trial_is_a_failure(tmp_path):
    words = "learner=sgd learner.lr=0.02,50 data.dim=5 concept=linear pac.max_samples=500 pac.trials=100"
    folder = run(tmp_path, words)
    assert folder.table("results")["status"].tolist() == ["certified", "not_reached"]
    assert "diverged" in folder.table("results")["note"][1]
    last = folder.table("curves").iloc[-1]
    assert last["diverged_rate"] == 1 and np.isnan(last["error_mean"])


def test_a_test_sets_uncertainty_widens_the_interval(tmp_path):
    folder = run(
        tmp_path,
        "learner=sgd data=gaussian data.dim=4 concept=softmax pac.epsilon=0.2 pac.delta=0.1 pac.trials=300",
    )
    row, record = only_row(folder.table("results")), Record.load(folder, 0, "shared")
    failures = record.failures(0.2)
    assert (row.status, row.scoring, record.level) == ("certified", "test_set", pytest.approx(0.01))
    assert failures.proved.sum() < failures.observed.sum() < failures.unproved.sum()
    assert row.m_high == interval(failures, 0.1, 0.95).high


def test_a_data_file_serves_as_the_distribution(tmp_path):
    """One row in ten is the only one of its kind, so the error is 0.1 until it has been drawn: 0.9^m."""
    file = tmp_path / "rows.csv"
    file.write_text("a,b,y\n" + "1,0,1\n" * 9 + "0,1,0\n")
    words = "learner=perceptron learner.bias=false learner.until_consistent=true pac.epsilon=0.05,0.1"
    folder = run(tmp_path / "run", f"{words} data.path={file} data.label=y")
    rare, exactly_epsilon = folder.table("results").itertuples()
    assert rare.m_low < 29 <= rare.m_high <= 40
    assert exactly_epsilon.m == 1 and "constant" in exactly_epsilon.note
    novikoff = folder.table("bounds").iloc[0]
    assert (novikoff["value"], novikoff["measured"]) == (pytest.approx(2), 1)


def test_weighted_rows_are_drawn_and_scored_by_their_weights(tmp_path):
    """As above, with a weight in place of nine copies. A row that weighs nothing is no part of it."""
    file = tmp_path / "rows.csv"
    file.write_text("a,b,w,y\n1,0,9,1\n1,0,0,0\n0,1,1,0\n")
    words = "learner=perceptron learner.bias=false learner.until_consistent=true pac.epsilon=0.05"
    folder = run(tmp_path / "run", f"{words} data.path={file} data.label=y data.weight=w pac.sizes=1,5,20")
    curves = folder.table("curves")
    assert np.all(abs(curves["error_mean"] - 0.1 * 0.9 ** curves["m"]) < 4 * curves["error_sem"])
    assert only_row(folder.table("results")).constant_error == pytest.approx(0.1)
    assert folder.table("bounds")["applies"][0]


def test_a_grid_too_large_for_memory_is_thinned(tmp_path, monkeypatch):
    monkeypatch.setattr(checks, "MAX_SETTING_BYTES", 200 * 32 * 4)
    words = f"{LEAST_SQUARES} concept.noise=1 data.dim=10 pac.trials=200 pac.epsilon=0.02,0.1,0.5"
    folder = run(tmp_path, words)
    sizes = set(folder.table("curves")["m"])
    assert len(sizes) <= 32 and {1, 10, 11} <= sizes
    assert (folder.table("results")["status"] == "certified").all()


def test_settings_whose_shards_raise_are_failed_and_the_rest_finish(tmp_path, monkeypatch):
    real_run = TrialShard.run

    def run_unless_hebb(shards, data, backend):
        if shards[0].learners[0].name == "hebb":
            raise RuntimeError("broken")
        return real_run(shards, data, backend)

    monkeypatch.setattr(TrialShard, "run", staticmethod(run_unless_hebb))
    folder = run(tmp_path / "some", f"{SPHERE} learner=hebb,perceptron")
    assert folder.table("results")["status"].tolist() == ["failed", "certified"]
    assert ask_again(folder, "pac.epsilon=0.2")["status"].tolist() == ["failed", "certified"]
    assert "Every setting failed" in run(tmp_path / "all", f"{SPHERE} learner=hebb").summary["answer"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("pac.trials=71", "pac.trials=72"),
        ("pac.trials=1000000000", "pac.trials"),
        ("pac.delta=1e-12", "pac.delta"),
        ("pac.epsilon=1", "below 1"),
        ("pac.sizes=range(1,2000)", "pac.sizes"),
        ("pac.trials=10000000 seed=0,1", "trials for each setting"),
        ("pac.trials=10000000 pac.sizes=range(1,100)", "only 35 sizes"),
        ("pac.trials=1000000 pac.sizes=range(1,200) concept=softmax", "only 116 sizes"),
        ("learner=perceptron learner.until_consistent=true data=iris", "learner.epochs"),
        ("learner=sgd learner.until_consistent=true data=iris", "learner.epochs"),
        ("learner=sgd learner.epochs=5 learner.patience=2", "learner.patience"),
        ("pac.separability=true pac.sizes=1000000000", "pac.separability takes"),
        ("data.samples=100,200", "data.samples has no effect"),
        ("data=iris data.class_weight=balanced", "data.class_weight has no effect"),
        ("data=gaussian data.scale=standard", "no effect"),
        ("pac.trials=10000000 data.dim=range(1,100)", "scores in all"),
        ("learner=sgd concept=linear pac.separability=true", "two classes"),
        ("learner=perceptron learner.until_consistent=true concept.noise=0.1", "learner.epochs"),
        ("learner=winnow data=sphere", "data=boolean"),
    ],
)
def test_bad_studies_are_refused_before_any_work(words, cause):
    with pytest.raises(InputError, match=cause):
        PacStudy(study_of(words))


def test_shards_with_exact_errors_merge_with_those_that_have_bounds():
    def result(error, width=None):
        bounds = {"error_low": error - width, "error_high": error + width} if width else {}
        return {name: np.full((1, 1, 1), value) for name, value in ({"error": error} | bounds).items()}

    whole = merged([result(10), result(20, 1), result(30)], 3)
    assert [whole[name].ravel().tolist() for name in ERRORS] == [[10, 20, 30], [10, 19, 30], [10, 21, 30]]


def test_each_learner_gets_a_data_set_in_the_form_that_it_needs(tmp_path):
    words = "data=iris data.positive=setosa learner=perceptron,winnow pac.sizes=2,1000 pac.trials=100"
    results = run(tmp_path, words).table("results")
    assert results["m"].tolist() == [1000, 1000]
    assert results["constant_error"].tolist() == pytest.approx([1 / 3, 1 / 3])
