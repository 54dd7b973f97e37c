import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from kernels.errors import InputError
from kernels.learners import LEARNERS
from kernels.problems import CONCEPTS, draw_sample
from pipeline.data import Preparation, load, split
from pipeline.data.inputs import dense, is_sparse
from pipeline.data.options import FileData, GaussianData
from tests.data.support import features, libsvm_text, loaded, prepared, written

RANDOM = np.random.default_rng(0)
MIXED = np.c_[
    RANDOM.normal(1e6, 1e-2, 60), RANDOM.normal(0, 50, 60), RANDOM.integers(0, 2, 60), np.full(60, 0.1)
]
WIDE = np.c_[RANDOM.normal(40, 3, 60), RANDOM.exponential(9, (60, 299)) * (RANDOM.random((60, 299)) < 0.02)]
TRAIN, HELD_OUT = np.arange(40), np.arange(40, 60)


def stored(folder, X, y=None, **options):
    np.savez(folder / "a.npz", X=X, y=np.arange(len(X)) % 2 if y is None else y, w=1 + np.arange(len(X)))
    return loaded(folder / "a.npz", **options)


def test_standard_is_scikit_learns_scaler_and_auto_spares_bits(tmp_path):
    from sklearn.preprocessing import StandardScaler

    dataset = stored(tmp_path, MIXED)
    expected = StandardScaler().fit(MIXED[TRAIN]).transform(MIXED)
    np.testing.assert_allclose(features(dataset, rows=TRAIN, scale="standard"), expected, atol=1e-7)
    expected[:, 2] = MIXED[:, 2]
    np.testing.assert_allclose(features(dataset, rows=TRAIN, scale="auto"), expected, atol=1e-7)
    np.testing.assert_array_equal(dataset.inputs.numbers, MIXED)


def test_sparse_columns_are_scaled_without_filling_them(tmp_path):
    dataset = stored(tmp_path, WIDE)
    seen = prepared(dataset, scale="auto").features(dataset, np.arange(60))
    assert is_sparse(seen) and seen.nnz == np.count_nonzero(WIDE)
    seen = seen.toarray()
    np.testing.assert_allclose([seen[:, 0].mean(), seen[:, 0].std()], [0, 1], atol=1e-12)
    np.testing.assert_allclose((seen**2).sum(axis=0), np.count_nonzero(seen, axis=0))


@pytest.mark.parametrize("X", [MIXED[:, 1:], WIDE], ids=["dense", "sparse"])
@pytest.mark.parametrize("scale", ["auto", "standard", "none"])
@pytest.mark.parametrize("centre", [True, False])
def test_unscaled_weights_give_the_same_scores_on_raw_rows(tmp_path, X, scale, centre):
    dataset = stored(tmp_path, X)
    preparation = Preparation.fit(dataset, TRAIN, FileData(scale=scale), centre=centre)
    seen = preparation.features(dataset, HELD_OUT)
    weights, bias = RANDOM.normal(size=(2, 3, seen.shape[1])), np.zeros((2, 3))
    raw_weights, raw_bias = preparation.unscaled(weights, bias)
    np.testing.assert_allclose(X[HELD_OUT] @ raw_weights[1].T + raw_bias[1], seen @ weights[1].T, atol=1e-9)
    assert centre or not raw_bias.any()
    last = np.flatnonzero(raw_weights[0, 0])[-1]
    assert preparation.trained_name(seen.shape[1] - 1) == preparation.feature_names[last] == f"x{last}"


@pytest.mark.parametrize("bits", [False, True])
def test_held_out_rows_do_not_shape_the_preparation(tmp_path, bits):
    train = "a,b,c,y\n1,0,u,p\n,1,v,q\n5,1,u,p\n9,0,u,q\n"
    seen = []
    for held_out in ("1,0,u,p\n", "1000,7,new,q\n"):
        dataset = loaded(written(tmp_path, train + held_out))
        seen.append(features(dataset, rows=np.arange(4), scale="auto", bits=bits)[:4])
    np.testing.assert_array_equal(*seen)


def test_winnow_gets_quantile_bins(tmp_path):
    rows = "".join(f"{size},{size % 2},{(-1) ** size},{'uv'[size > 4]},{size % 2}\n" for size in range(1, 9))
    dataset = loaded(written(tmp_path, "size,bit,sign,kind,y\n" + rows))
    assert list(prepared(dataset, bits=True).feature_names) == [
        *(
            "bit",
            "size ≤ 2",
            "2 < size ≤ 4",
            "4 < size ≤ 6",
            "6 < size",
            "sign ≤ -1",
            "-1 < sign",
            "kind=u",
            "kind=v",
        )
    ]
    assert features(dataset, bits=True)[[1, 4]].tolist() == [
        [0, 1, 0, 0, 0, 0, 1, 1, 0],
        [1, 0, 0, 1, 0, 1, 0, 0, 1],
    ]
    with pytest.raises(InputError, match="Winnow needs inputs from 0 to 1"):
        prepared(dataset, bits=True, bins=0)


def test_winnow_gets_the_presence_of_sparse_values_at_full_width(tmp_path):
    seen = features(stored(tmp_path, WIDE), bits=True)
    np.testing.assert_array_equal(seen[:, :299], WIDE[:, 1:] > 0)
    assert seen[:, 299:].sum(axis=0).tolist() == [15] * 4


def test_many_categories_are_sparse(tmp_path):
    dataset = loaded(
        written(tmp_path, "a,c,y\n" + "".join(f"{row % 7},c{row % 90:02}x,{row % 2}\n" for row in range(180)))
    )
    seen = prepared(dataset, scale="auto").features(dataset, np.arange(180))
    assert is_sparse(seen)
    np.testing.assert_array_equal(dense(seen)[:, 1:], np.tile(np.eye(90), (2, 1)))


def test_missing_values_of_a_sparse_matrix_become_the_mean(tmp_path):
    X = WIDE.copy()
    X[3, 0] = X[4, 9] = np.nan
    seen = features(loaded(written(tmp_path, libsvm_text(X, np.arange(60) % 2), "a.svm")))
    filled = np.where(np.isnan(X), np.nanmean(X, axis=0), X)
    np.testing.assert_allclose(seen[:, seen.any(axis=0)], filled[:, filled.any(axis=0)])


def test_class_weights_count_in_training_and_sample_weights_always(tmp_path):
    dataset = stored(tmp_path, MIXED[:4], y=[0, 0, 0, 1], weight="w")
    rows = np.arange(4)
    balanced = prepared(dataset, class_weight="balanced")
    np.testing.assert_allclose(balanced.examples(dataset, rows, training=True).weights, [1 / 3, 2 / 3, 1, 2])
    np.testing.assert_allclose(balanced.examples(dataset, rows).weights, [0.4, 0.8, 1.2, 1.6])
    heavier = prepared(dataset, class_weight=3.5).examples(dataset, rows, training=True)
    np.testing.assert_allclose(heavier.weights, [0.2, 0.4, 0.6, 2.8])
    with pytest.raises(InputError, match="class_weight"):
        prepared(stored(tmp_path, MIXED[:4], y=[0.5, 1, 2, 3]), class_weight="balanced")


def test_learners_share_a_form_only_when_their_examples_are_equal(tmp_path):
    learners = [LEARNERS["sgd"](), LEARNERS["sgd"](bias=False), LEARNERS["winnow"]()]
    for X, forms in [(MIXED, 3), (MIXED[:, 2:3], 1)]:
        dataset = stored(tmp_path, X)
        assert len({Preparation.form(learner, dataset, FileData()) for learner in learners}) == forms


def test_generated_data_is_left_on_its_own_scale():
    options, concept = GaussianData(dim=5, samples=50, condition=100.0), CONCEPTS["halfspace"]()
    dataset, rows = load(options, concept, 3), np.arange(50)
    examples = Preparation.fit(dataset, rows, options).examples(dataset, rows)
    sample = draw_sample(options, concept, 3, 50)
    np.testing.assert_array_equal(examples.X, sample.X)
    np.testing.assert_array_equal(examples.y, sample.y)
    with pytest.raises(InputError, match="would take 800,000"):
        load(GaussianData(dim=1_000_000, samples=100_000_000), concept, 0)


def test_a_million_columns_stay_sparse(tmp_path):
    X = sparse.random_array((20_000, 1_000_000), density=1e-4, format="csr", rng=0)
    np.savez(
        tmp_path / "a.npz",
        data=X.data,
        indices=X.indices,
        indptr=X.indptr,
        shape=X.shape,
        format="csr",
        y=np.arange(20_000) % 2,
    )
    tracemalloc.start()
    try:
        dataset = loaded(tmp_path / "a.npz")
        train = split(dataset, FileData(), 0).folds[0][0]
        examples = Preparation.fit(dataset, train, FileData()).examples(dataset, train)
        dataset.describe()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert examples.X.nnz == X[train].nnz
    assert peak < 250e6
