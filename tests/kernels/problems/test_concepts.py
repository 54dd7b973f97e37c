import itertools

import numpy as np
import pytest
from scipy import special, stats

from kernels.errors import InputError
from kernels.learners import LEARNERS
from kernels.problems import CONCEPTS, Boolean, Gaussian, Sphere, cannot_represent, draw_sample, task_of
from kernels.problems.concepts import (
    ConceptFile,
    Conjunction,
    Disjunction,
    Halfspace,
    Linear,
    Logistic,
    Nested,
    Parity,
    ROfK,
    Softmax,
    Threshold,
)
from kernels.problems.problem import draw_targets

BITS = Boolean(dim=70)


def scores_of(sample):
    return sample.X @ sample.target.weights.T + sample.target.bias


def concept_in(folder, content):
    path = folder / "target.txt"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return ConceptFile(path=str(path))


@pytest.mark.parametrize("negations", [False, True])
@pytest.mark.parametrize(("family", "needed"), [(Disjunction, 1), (Conjunction, 5), (ROfK, 3)])
def test_counting_targets_follow_their_definitions(family, needed, negations):
    sample = draw_sample(BITS, family(k=5, negations=negations), 1, 3000)
    weights = sample.target.weights[0]
    literals = np.where(weights < 0, 1 - sample.X, sample.X)[:, weights != 0]
    assert literals.shape[1] == 5
    assert (weights < 0).any() == negations
    np.testing.assert_array_equal(sample.y, literals.sum(axis=1) >= needed)


@pytest.mark.parametrize(
    "concept", [Nested(k=30), Threshold(), Threshold(k=5, max_weight=1000), Conjunction()]
)
def test_the_linear_form_gives_the_labels_with_its_margin(concept):
    for trial in range(5):
        sample = draw_sample(BITS, concept, 0, 2000, trial)
        np.testing.assert_array_equal(sample.y, scores_of(sample)[:, 0] >= 0)
        assert np.abs(scores_of(sample)).min() >= 0.5
        programs = draw_targets(BITS, concept, 0, 0, range(trial, trial + 1)).programs
        state = programs.start
        for bits, step in zip(sample.X[:, programs.inputs[0]].T.astype(int), programs.steps[0], strict=True):
            state = step[bits, 0] * state + step[bits, 1]
        np.testing.assert_array_equal(sample.y, state >= programs.cut[0])


def test_parity_counts_its_inputs():
    inputs = draw_targets(BITS, Parity(), 0, 0, range(1)).programs.inputs[0]
    sample = draw_sample(BITS, Parity(), 0, 1000)
    np.testing.assert_array_equal(sample.y, sample.X[:, inputs].sum(axis=1) % 2)
    assert sample.target is None


@pytest.mark.parametrize(
    "concept", [Disjunction(k=9), Conjunction(k=9), ROfK(k=9, r=2), Threshold(), Parity(), Halfspace()]
)
def test_the_automatic_density_balances_the_labels(concept):
    assert draw_sample(BITS, concept, 0, 20_000).y.mean() == pytest.approx(0.5, abs=0.02)


def test_targets_are_fresh_and_uniform_unless_fixed():
    inputs = draw_targets(Boolean(dim=9), Disjunction(), 0, 0, range(3000)).programs.inputs
    assert all(len(set(row)) == 4 for row in inputs.tolist())
    assert all(stats.chisquare(np.bincount(column)).pvalue > 0.001 for column in inputs.T)
    directions = draw_targets(Sphere(dim=3), Halfspace(), 0, 0, range(3000)).weights[:, 0]
    assert stats.kstest(directions[:, 2], stats.uniform(-1, 2).cdf).pvalue > 0.001
    fixed = [draw_targets(Sphere(dim=3), Halfspace(fixed=True), 0, n, range(n, 9)).weights for n in (0, 5)]
    assert (np.concatenate(fixed) == directions[0]).all()


def test_noise_flips_labels_at_its_rate_and_leaves_the_inputs():
    clean, noisy = (draw_sample(Sphere(), Halfspace(noise=noise), 0, 30_000) for noise in (0, 0.15))
    np.testing.assert_array_equal(clean.X, noisy.X)
    for label in (0, 1):
        flipped = noisy.y[clean.y == label] != label
        assert stats.binomtest(int(flipped.sum()), len(flipped), 0.15).pvalue > 0.001


def test_a_linear_teacher_adds_normal_noise():
    sample = draw_sample(Gaussian(), Linear(noise=2.0, offset=3.0), 0, 30_000)
    assert (
        stats.kstest(sample.y - (sample.X @ sample.target.weights[0] - 3), stats.norm(0, 2).cdf).pvalue
        > 0.001
    )


@pytest.mark.parametrize("concept", [Logistic(scale=2), Softmax(classes=2), Softmax(classes=4, noise=0.2)])
def test_teachers_draw_labels_with_their_probabilities(concept):
    sample = draw_sample(Sphere(), concept, 0, 60_000)
    scores = scores_of(sample)
    chances = special.softmax(np.hstack([0 * scores, scores]) if concept.classes == 2 else scores, axis=1)
    chances = (1 - concept.noise) * chances + concept.noise * (1 - chances) / (concept.classes - 1)
    for label, chance in enumerate(chances.T):
        for part in np.array_split(np.argsort(chance), 5):
            spread = np.sqrt((chance[part] * (1 - chance[part])).sum())
            assert abs((sample.y[part] == label).sum() - chance[part].sum()) < 4 * spread


@pytest.mark.parametrize(
    "content",
    [
        "NBF\n+1 OR -2 AND +5 AND +3",
        "NBF\r\n1 or -2 and 5 and 3 \r\n\r\n",
        b"\xef\xbb\xbfnbf\n+1\tOR -2\nAND +5 AND +3\n",
    ],
)
def test_a_nested_file_is_read_left_to_right(tmp_path, content):
    concept = concept_in(tmp_path, content).loaded()
    (tmp_path / "target.txt").unlink()
    X, y, *_ = draw_sample(Boolean(), concept, 0, 1000)
    np.testing.assert_array_equal(y, ((X[:, 0] == 1) | (X[:, 1] == 0)) & (X[:, 4] == 1) & (X[:, 2] == 1))
    assert len(np.unique(X[y == 1], axis=0)) == 6
    assert task_of(Boolean(), concept).inputs == X.shape[1] == 5


def test_formulas_may_repeat_variables(tmp_path):
    rng = np.random.default_rng(0)
    for length in itertools.islice(itertools.cycle(range(8)), 100):
        literals, is_or = rng.choice([-3, -2, -1, 1, 2, 3], length), np.r_[True, rng.random(length) < 0.5]
        words = [
            f"{'OR' if joins else 'AND'} {literal:+}" for literal, joins in zip(literals, is_or, strict=False)
        ]
        sample = draw_sample(Boolean(), concept_in(tmp_path, "NBF\n" + " ".join(words)[3:]), 0, 100)
        value = np.zeros(100, bool)
        for literal, joins in zip(literals, is_or, strict=False):
            truth = sample.X[:, abs(literal) - 1] == (literal > 0)
            value = value | truth if joins else value & truth
        np.testing.assert_array_equal(sample.y, value)
        np.testing.assert_array_equal(scores_of(sample)[:, 0] >= 0, value)


@pytest.mark.parametrize(
    ("content", "threshold", "weights"),
    [
        ("TF\n+15\n+10 -5 +30", 15, [10, -5, 30]),
        ("TF\n0.8\n0.1 .7 0 -1e0\n", 8, [1, 7, 0, -10]),  # in floats, 0.1 + 0.7 < 0.8
        ("TF\n-9\n1 -2", -9, [1, -2]),
        ("TF\n1\n0 0", 1, [0, 0]),
    ],
)
def test_a_threshold_file_counts_ties_as_ones(tmp_path, content, threshold, weights):
    X, y, *_ = draw_sample(Boolean(), concept_in(tmp_path, content), 0, 300)
    np.testing.assert_array_equal(y, X @ weights >= threshold)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "line 1: the file must begin with NBF or TF"),
        ("\nDNF\n+1", "line 2: the file must begin with NBF or TF, not 'DNF'"),
        ("NBF\n+1 XOR +2", "line 2: expected AND or OR, and found 'XOR'"),
        ("NBF\n+1 OR\n\n0", "line 4: expected a variable from 1"),
        ("NBF\n+1 OR 99999999999", "line 2: expected a variable from 1"),
        ("NBF\n+1 AND", "line 2: the formula ends with AND"),
        ("TF", "line 2: the threshold is missing"),
        ("TF\n3", "line 3: the weights are missing"),
        ("TF\n1 2 3", "line 2: write the threshold alone"),
        ("TF\n3\n1 nan", "line 3: expected a number"),
        ("TF\n3\n1,5 2", "line 3: expected a number"),
        ("TF\n1e30\n1 2", "line 3: these numbers cannot be added exactly"),
        ("NBF\n+1".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, content, words):
    with pytest.raises(InputError, match=words):
        concept_in(tmp_path, content).loaded()


def test_a_file_is_judged_as_written(tmp_path):
    winnow = LEARNERS["winnow"]()
    assert cannot_represent(winnow, BITS, concept_in(tmp_path, "TF\n15\n10 5 30")) is None
    assert "as written" in cannot_represent(winnow, BITS, concept_in(tmp_path, "TF\n15\n10 -5 30"))


def test_other_bad_concepts_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"set concept\.path"):
        ConceptFile().loaded()
    with pytest.raises(InputError, match="Cannot read"):
        ConceptFile(path=str(tmp_path)).loaded()
    with pytest.raises(InputError, match="lower r or raise k"):
        CONCEPTS["r_of_k"].checked("concept", k=3, r=4)


@pytest.mark.parametrize(
    ("learner", "settings", "distribution", "concept", "words"),
    [
        ("perceptron", {}, BITS, Parity(), "parity"),
        ("perceptron", {}, BITS, Parity(k=1), None),
        ("perceptron", {}, BITS, Nested(), None),
        ("perceptron", {"bias": False}, Sphere(), Halfspace(), None),
        ("perceptron", {"bias": False, "ties": "sklearn"}, Sphere(), Halfspace(), None),
        ("perceptron", {"bias": False}, Sphere(), Halfspace(offset=0.1), "learner.bias=true"),
        (
            "perceptron",
            {"bias": False, "ties": "sklearn"},
            Sphere(),
            Halfspace(offset=0.1),
            "learner.bias=true",
        ),
        ("perceptron", {"bias": False}, BITS, Disjunction(), "learner.bias=true"),
        ("perceptron", {"bias": False, "ties": "sklearn"}, BITS, Disjunction(), None),
        ("perceptron", {"bias": False, "ties": "sklearn"}, BITS, Conjunction(), "learner.bias=true"),
        ("least_squares", {"bias": False}, Gaussian(), Linear(), None),
        ("least_squares", {"bias": False}, Gaussian(), Halfspace(), "fixed at 0.5"),
        ("sgd", {"activation": "relu"}, Gaussian(), Linear(), "negative values"),
        ("winnow", {}, BITS, Conjunction(), None),
        ("winnow", {}, BITS, Disjunction(negations=True), "learner.doubling=true"),
        ("winnow", {"variant": "balanced"}, BITS, Nested(), "learner.doubling=true"),
        ("winnow", {"doubling": True}, BITS, Nested(), None),
    ],
)
def test_a_learner_is_told_when_it_cannot_represent_the_target(
    learner, settings, distribution, concept, words
):
    reason = cannot_represent(LEARNERS[learner](**settings), distribution, concept)
    assert reason is None if words is None else words in reason
