import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.metrics import log_loss, root_mean_squared_error

from parzen import GRNNRegressor, PNNClassifier, load, save
from parzen.errors import InputError
from parzen.model.prototypes import clusters_of, coarsened


def answers(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def loss(model, X, y):
    return (log_loss if is_classifier(model) else root_mean_squared_error)(y, answers(model, X))


def test_it_is_nearly_as_good_and_leaves_the_full_model_alone(case):
    full, small, _, new, truth = case
    assert type(small) is type(full)
    assert full.model_.shards
    assert 0.9 < loss(small, new, truth) / loss(full, new, truth) < 1.06
    assert small.provenance_ == full.provenance_


def test_neither_a_file_nor_a_pickle_holds_a_row_or_a_rare_level(case, tmp_path):
    _, small, X, _, _ = case
    save(small, tmp_path / "small")
    counts = X.shop.value_counts()
    for content in (tmp_path / "small").read_bytes(), pickle.dumps(small):
        is_held = [[value.tobytes() in content for value in X[name].to_numpy()] for name in ("income", "debt")]
        assert np.mean(is_held) < 0.02  # a column's range, and its quantiles
        assert b"shop 299" not in content
    assert set(small.schema_.columns[6].levels) == set(counts.index[counts >= 10])
    assert small.prototypes_.counts.min() >= 10
    assert small.prototypes_.counts.sum() == len(X)


def test_it_saves_and_loads_byte_for_byte(case, tmp_path):
    full, small, _, new, _ = case
    save(small, tmp_path / "first")
    save(full.compact(), tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    loaded = load(tmp_path / "first")
    assert_array_equal(answers(loaded, new), answers(small, new))
    assert_array_equal(loaded.novelty(new), small.novelty(new))
    assert loaded.drift(new).p_value == small.drift(new).p_value
    assert loaded.provenance_ == full.provenance_


def test_it_still_explains(case):
    full, small, _, new, _ = case
    parts, baseline = small.contributions(new[:3])
    assert_allclose(parts.sum(axis=1) + baseline, answers(small, new[:3]), atol=1e-5)
    assert_allclose(small.feature_importances_, full.feature_importances_, atol=0.1)

    rows, shares = small.explain(new, k=3)
    assert (np.diff(shares) <= 0).all()
    assert (shares.sum(axis=1) <= 1 + 1e-9).all()
    assert np.corrcoef(small.prototypes_.table["arrears"].to_numpy()[rows[:, 0]], new.arrears)[0, 1] > 0.7


def test_novelty_is_a_p_value(case):
    _, small, _, new, _ = case
    assert 0.025 < np.mean(small.novelty(new) <= 0.05) < 0.075
    assert np.mean(small.novelty(new.assign(income=new.income * 50)) <= 0.05) > 0.9


def test_intervals_cover(case):
    _, small, _, new, truth = case
    if is_classifier(small):
        assert np.abs(np.mean(small.predict(new) == truth) - answers(small, new).max(axis=1).mean()) < 0.04
    else:
        lower, upper = small.predict_interval(new)
        assert 0.87 < np.mean((lower < truth) & (truth < upper)) < 0.95


def test_what_needs_rows_says_so(case):
    _, small, _, new, truth = case
    with pytest.raises(InputError, match="partial_fit needs the training rows"):
        small.partial_fit(new, truth)


def test_the_size_stops_growing(tmp_path):
    sizes = []
    for count in 8000, 24_000:
        rng = np.random.default_rng(0)
        X = rng.normal(size=(count, 3))
        save(PNNClassifier().fit(X, X.sum(axis=1) > rng.normal(size=count)).compact(), tmp_path / "small")
        sizes.append((tmp_path / "small").stat().st_size)
        with zipfile.ZipFile(tmp_path / "small") as archive:
            assert max(each.file_size for each in archive.infolist()) < 8 * count
    assert sizes[1] < 1.5 * sizes[0]


def test_subjects_words_and_several_targets(tmp_path):
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(150), 4)
    is_good = rng.random(600) < 0.5
    remarks = [f"{'fine' if good else 'broken'} parcel, as note {rng.integers(10**6)} says" for good in is_good]
    X = pd.DataFrame({"subject": [f"P{each}" for each in subjects], "dose": rng.normal(size=600), "remark": remarks})
    y = X.dose + 2 * is_good + rng.normal(size=150)[subjects] + 0.1 * rng.normal(size=600)
    small = GRNNRegressor().fit(X, np.column_stack([y, X.dose])).compact()
    save(small, tmp_path / "small")
    assert b"P149" not in (tmp_path / "small").read_bytes()
    assert small.schema_.columns[2].reader.digests.max() < 0
    new = pd.DataFrame({"subject": "new", "dose": 0.0, "remark": ["fine parcel, as note 1 says", "broken parcel"]})
    fine, broken = load(tmp_path / "small").predict(new)
    assert_allclose(fine - broken, [2, 0], atol=0.6)


@pytest.mark.parametrize(
    ("model", "count", "cause"),
    [(GRNNRegressor(0.5), 50, "only the learned model"), (GRNNRegressor(), 15, "at least 20 different rows")],
)
def test_refusals(model, count, cause):
    X = np.random.default_rng(0).normal(size=(count, 2))
    with pytest.raises(InputError, match=cause):
        model.fit(X, X[:, 0]).compact()


@given(st.integers(10, 400), st.integers(1, 60), st.integers(0, 99))
def test_every_cluster_has_ten_rows(count, most, seed):
    rng = np.random.default_rng(seed)
    sizes = np.minimum(rng.zipf(2, count), 50).astype(float)
    totals = np.bincount(clusters_of(rng.normal(size=(count, 3)).round(), sizes, most), sizes)
    assert totals.min() >= 10
    assert len(totals) <= most


@given(st.integers(20, 3000), st.integers(0, 99))
def test_a_coarse_column_keeps_only_its_ends(count, seed):
    column = np.random.default_rng(seed).exponential(size=count)
    coarse = coarsened(column)
    assert_array_equal(np.intersect1d(coarse, column), [column.min(), column.max()])
    assert (np.diff(coarse[column.argsort()]) >= 0).all()


def test_a_short_wide_table_is_taught_in_every_direction():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 100))
    X[:, :20] += rng.normal(size=(500, 1))
    y = X[:, :20].sum(axis=1) + 0.3 * rng.normal(size=500)
    full = GRNNRegressor().fit(X[:80], y[:80])
    small = full.compact()
    assert loss(small, X[80:], y[80:]) < 1.4 * loss(full, X[80:], y[80:])
    spreads = [np.median(each.predict(X[80:], return_std=True)[1]) for each in (small, full)]
    assert spreads[0] > 0.7 * spreads[1]
