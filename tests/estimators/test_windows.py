"""Weights, explanations, novelty and partial fits, on the three Parzen-window estimators."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.base import clone

from parzen import GRNNRegressor, ParzenDensity, PNNClassifier
from tests.samples import answers, blobs, mixed, wave

KINDS = [PNNClassifier, GRNNRegressor, ParzenDensity]
RULES = [*(kind() for kind in KINDS), *map(PNNClassifier, ["grid", "spacing-search"]), ParzenDensity("scott")]


@pytest.mark.parametrize("model", RULES, ids=repr)
def test_integer_weights_equal_repeated_rows(model):
    (X, y), new = blobs(150), blobs(50, seed=1)[0]
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    weighted, repeated = (clone(model).fit(X, y, counts), clone(model).fit(X.repeat(counts, 0), y.repeat(counts)))
    assert_allclose(answers(weighted, new), answers(repeated, new), atol=1e-7)
    assert_allclose(weighted.novelty(new), repeated.novelty(new))
    assert_allclose(answers(clone(model).fit(X, y, counts / 1024), new), answers(weighted, new), atol=1e-7)


@pytest.mark.parametrize(("weights", "cause"), [([1, -1, 1], "position 1"), ([0, 0, 0], "zero"), ([1, 1], "shape")])
def test_bad_weights(weights, cause):
    with pytest.raises(ValueError, match=cause):
        ParzenDensity().fit(np.eye(3), sample_weight=weights)


@given(seed=st.integers(0, 1000), k=st.sampled_from([1, 4, 30]), width=st.sampled_from([0.2, 1.0, 5.0]))
def test_explanations_against_brute_force(seed, k, width):
    rng = np.random.default_rng(seed)
    (X, y), new = blobs(90, seed=seed), blobs(6, seed=seed + 1)[0]
    X[60:] = X[:30]
    weights, priors = 10 ** rng.uniform(-2, 2, 90) * (np.arange(90) != 5), np.array([0.6, 0.3, 0.1])
    model = PNNClassifier(width, priors=priors).fit(X[:50], y[:50], weights[:50])
    rows, shares = model.partial_fit(X[50:], y[50:], sample_weight=weights[50:]).explain(new, k)
    exact = (
        softmax(-cdist(new, X, "sqeuclidean") / 2 / width**2, axis=1) * weights * (priors / np.bincount(y, weights))[y]
    )
    exact /= exact.sum(axis=1, keepdims=True)
    assert_allclose(shares, -np.sort(-exact)[:, :k], rtol=5e-3, atol=1e-12)
    assert_allclose(shares, np.take_along_axis(exact, rows, axis=1), rtol=5e-3, atol=1e-12)


def test_learned_shares_add_up_to_about_the_probabilities():
    (X, y), new = blobs(), blobs(20, seed=1)[0]
    model = PNNClassifier().fit(X, y)
    rows, shares = model.explain(new, k=1000)
    assert_array_equal(np.sort(rows), np.tile(np.arange(300), (20, 1)))
    by_class = [np.bincount(y[row], share) for row, share in zip(rows, shares, strict=True)]
    assert_allclose(by_class, model.predict_proba(new), atol=0.1)
    assert_allclose(model.explain(new, k=3).shares, shares[:, :3], rtol=5e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_explanations_far_away_are_still_shares(kind):
    far = np.outer([1e13, 1e16, 1e20, 1e50, 1e200, -1e200], [1, 1, 0])
    shares = kind().fit(*blobs()).explain([[1e5, 0, 0], *far], 300).shares
    assert_allclose(shares.sum(axis=1), 1, atol=0.01)


@pytest.mark.parametrize("model", [*(kind() for kind in KINDS), PNNClassifier("spacing")], ids=repr)
def test_novelty_is_a_p_value(model):
    p = clone(model).fit(*blobs(1500)).novelty(blobs(3000, seed=1)[0])
    assert_allclose([(p < level).mean() for level in (0.05, 0.5)], [0.05, 0.5], atol=0.03)
    assert 0 < p.min() <= p.max() <= 1


@pytest.mark.parametrize("kind", KINDS)
def test_novelty_sees_a_wild_value_in_any_column(kind):
    X, y = wave()
    model = kind().fit(np.column_stack([X, np.full(len(X), 7)]), y > 0)
    assert (model.novelty([[0, 0, 15, 7], [0, 0, 0, 70]]) < 0.01).all()
    assert model.novelty([[0, 0, 0, 7]]) > 0.05


def test_a_row_like_every_training_row_is_not_novel():
    assert GRNNRegressor().fit(np.ones((40, 1)), np.arange(40)).novelty([[1]]) == 1


def test_novelty_sees_an_unseen_level():
    frame, score = mixed()
    model = GRNNRegressor().fit(frame, score)
    assert (model.novelty(frame[:5].assign(soil="peat")) < 0.01).all()
    assert np.median(model.novelty(frame[:5])) > 0.05


def test_importances_are_in_the_users_columns():
    frame, score = mixed(600)
    found = pd.Series(GRNNRegressor().fit(frame, score).feature_importances_, frame.columns)
    assert found["sample"] == 0
    assert found[["depth", "soil", "wet", "taken"]].min() > 10 * found["plot"]


@pytest.mark.parametrize("kind", KINDS)
def test_partial_fits_with_a_fixed_width_equal_one_fit(kind):
    X, y = blobs()
    order, model = np.argsort(-y, kind="stable"), kind(0.6)
    for part in np.array_split(order, 37):
        model.partial_fit(X[part], y[part])
    assert 1 < len(model.model_.shards) <= 6
    whole = kind(0.6).fit(X[order], y[order])
    assert_allclose(answers(model, X), answers(whole, X), atol=1e-4)
    assert_array_equal(model.explain(X, 1).rows, whole.explain(X, 1).rows)


@pytest.mark.parametrize("rule", ["auto", "spacing"])
def test_a_new_class_is_novel_until_it_is_added(rule):
    X, y = blobs()
    names, others = np.array(["b", "c", "d"])[y], 8 + X[:40] / 2
    model = PNNClassifier(rule).fit(X, names)
    assert (model.novelty(others) < 0.01).all()
    model.partial_fit(others[:30], ["a longer name"] * 30)
    assert_array_equal(model.classes_, ["a longer name", "b", "c", "d"])
    assert (model.predict(others[30:]) == "a longer name").all()
    assert np.median(model.novelty(others[30:])) > 0.05
    assert model.score(X, names) > 0.8


@pytest.mark.parametrize("rule", ["auto", "spacing"])
def test_a_few_rows_of_a_new_class_take_the_others_widths(rule):
    X, y = blobs()
    model = PNNClassifier(rule).fit(X, y + 1)
    before, first_rows = model.bandwidth_, model.model_.shards[0].points
    model.partial_fit(8 + X[:5] / 2, [0] * 5)
    assert (model.predict(8 + X[5:10] / 2) == 0).all()
    assert_allclose(model.bandwidth_[1:], before)
    assert_allclose(model.bandwidth_[0], np.exp(np.log(before).mean(axis=0)))
    assert model.model_.shards[0].points is first_rows


def test_partial_fit_extends_a_learned_regressor():
    (X, y), (new, truth) = wave(1500), wave(seed=1)
    model = GRNNRegressor().fit(X[:150], y[:150])
    before = model.score(new, truth)
    assert model.partial_fit(X[150:200], y[150:200]).partial_fit(X[200:], y[200:]).score(new, truth) > before


def test_a_failed_partial_fit_loses_nothing():
    X, y = blobs()
    model = PNNClassifier(priors=[0.2, 0.3, 0.5]).fit(X, y)
    expected = model.predict_proba(X)
    with pytest.raises(ValueError, match="priors"):
        model.partial_fit(X[:1], [9])
    with pytest.raises(ValueError, match="Mix of label"):
        model.partial_fit(X[:1], ["text"])
    assert_array_equal(model.predict_proba(X), expected)


def test_partial_fit_refuses_to_grow_a_model_without_widths():
    assert PNNClassifier().partial_fit([[1.0]], [0], classes=[0, 1]).partial_fit([[2.0]], [1]).predict([[2.0]]) == 1
    model = PNNClassifier("spacing").partial_fit([[1.0]], [0], classes=[0, 1])
    with pytest.raises(ValueError, match="no column varied"):
        model.partial_fit([[2.0]], [1])
