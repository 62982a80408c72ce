"""Small inputs on which other libraries go wrong."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from parzen import GRNNRegressor, ParzenDensity, PNNClassifier, load, save
from tests.samples import answers, blobs, wave

PNN_RULES = ["auto", "std", "grid", "spacing", "spacing-search"]
DENSITY_RULES = [*PNN_RULES, "scott", "silverman"]
AUTOMATIC = [*map(PNNClassifier, PNN_RULES), GRNNRegressor()]


def column(*values):
    return np.array(values, dtype=float)[:, None]


def test_underflow():
    model = PNNClassifier(1).fit(column(0, 1), ["A", "B"])
    assert model.predict([[100]]) == ["B"]
    assert_allclose(model.decision_function([[100]]), 99.5, atol=1e-3)


def test_underflow_in_regression():
    assert_allclose(GRNNRegressor(1).fit(column(0, 1), [10, 20]).predict([[100]]), 20)


def test_tails():
    grid = 10.0 * np.array(list(np.ndindex(10, 10)))
    assert_allclose(ParzenDensity(0.5).fit(grid).score_samples([[45, 45]]), -103.670, atol=1e-3)


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_large_offsets(offset):
    model = PNNClassifier(1).fit(column(0, 2) + offset, ["A", "B"])
    assert_allclose(model.predict_proba([[0.5 + offset]])[0, 0], 0.731059, atol=1e-6)


@pytest.mark.parametrize(("priors", "expected"), [(None, 0.75), ([0.5, 0.5], 0.5)])
def test_the_prior_is_applied_once(priors, expected):
    model = PNNClassifier(1, priors=priors).fit(column(3, 3, 3, 3), list("AAAB"))
    assert_allclose(model.predict_proba([[3]])[0, 0], expected)


@pytest.mark.parametrize("unit", [1, 1000])
def test_scotts_rule_follows_the_unit(unit):
    assert_allclose(ParzenDensity("scott").fit(unit * column(0, 1, 2, 3, 4)).bandwidth_, 1.146 * unit, rtol=1e-3)


@pytest.mark.parametrize("model", [*AUTOMATIC, *map(ParzenDensity, DENSITY_RULES)], ids=repr)
def test_no_rule_depends_on_units(model):
    (X, y), units = blobs(), np.array([1e-6, 1.0, 3e9])
    plain, scaled = answers(model.fit(X, y), X + 0.1), answers(model.fit(X * units, y), (X + 0.1) * units)
    jacobian = np.log(units).sum() if isinstance(model, ParzenDensity) else 0
    assert_allclose(scaled + jacobian, plain, atol=2e-3)


@pytest.mark.parametrize("model", [*AUTOMATIC, PNNClassifier(0.5)], ids=repr)
def test_a_constant_column_changes_nothing(model):
    X, y = blobs()
    wider = np.insert(X, 1, 7, axis=1)
    assert_allclose(answers(model.fit(wider, y), wider), answers(model.fit(X, y), X), atol=1e-5)


@pytest.mark.parametrize("rule", DENSITY_RULES)
@pytest.mark.parametrize(
    "X",
    [column(*[3] * 8, 9), np.arange(4.0)[:, None] * [1, 2], column(5, 5), column(0)],
    ids=["ties", "line", "same", "one"],
)
def test_degenerate_tables_have_a_finite_density(rule, X):
    model = ParzenDensity(rule).fit(X)
    assert ((model.bandwidth_ > (0 if rule == "auto" else 0.1)) & (model.bandwidth_ < 20)).all()
    assert np.isfinite(model.score_samples(np.r_[X, X + 1])).all()


@pytest.mark.parametrize("rule", PNN_RULES)
def test_a_one_row_class(rule):
    assert PNNClassifier(rule).fit(column(0, 1, 2, 10), list("AAAB")).predict([[10]]) == ["B"]


@pytest.mark.parametrize(
    "labels",
    [
        np.array([7, -2, 40]),
        np.array(["007", "b", "é"]),
        np.array(["x", "y", "z"], object),
        np.array([True, False, True]),
    ],
)
def test_labels_come_back_as_they_were(labels, tmp_path):
    model = PNNClassifier().fit(column(0, 5, 9), labels)
    save(model, tmp_path / "model")
    for each in (model, load(tmp_path / "model")):
        predicted = each.predict(column(0, 5, 9))
        assert predicted.dtype == labels.dtype
        assert_array_equal(predicted, labels)


def test_several_targets():
    assert_allclose(GRNNRegressor(1).fit(column(0, 2), [[0, 10], [2, 30]]).predict([[1]]), [[1, 20]])


def test_weights_are_counts():
    weights = np.array([3.0, 1.0])
    weighted = ParzenDensity(1).fit(column(0, 2), sample_weight=weights).score_samples([[0]])
    assert_allclose(np.exp(weighted), 0.312704, atol=1e-6)
    assert weighted == ParzenDensity(1).fit(column(0, 0, 0, 2)).score_samples([[0]])
    assert_array_equal(weights, [3, 1])


def test_zero_weights():
    model = ParzenDensity(1).fit(column(*range(200)), sample_weight=np.arange(200) < 100)
    assert_allclose(model.score_samples([[150]]), -1306.024, atol=1e-3)


@pytest.mark.parametrize("model", AUTOMATIC, ids=repr)
def test_category_codes(model):
    X, y = blobs()
    flag = (y + (X[:, 0] > 1)) % 2
    frames = [
        pd.DataFrame({"x": X[:, 1], "flag": np.array(codes)[flag]}) for codes in ([0, 1], [0, 500], ["no", "yes"])
    ]
    first, *others = (answers(model.fit(frame, y), frame) for frame in frames)
    assert_allclose(others, [first, first], atol=1e-5)


@pytest.mark.parametrize("model", [PNNClassifier(), GRNNRegressor(), ParzenDensity()], ids=repr)
def test_far_more_columns_than_rows(model):
    X, y = blobs(30, 300)
    model.fit(X, y)
    assert (np.isfinite(model.bandwidth_) & (model.bandwidth_ > 0)).all()
    assert np.isfinite(answers(model, blobs(9, 300, seed=1)[0])).all()


@pytest.mark.parametrize("model", [*AUTOMATIC, ParzenDensity(), ParzenDensity("spacing-search")], ids=repr)
@pytest.mark.parametrize("features", [1, 3])
def test_copies_do_not_collapse_the_width(model, features):
    (X, y), new = blobs(features=features), blobs(features=features, seed=1)[0]
    widths, once = model.fit(X, y).bandwidth_, answers(model, new)
    model.fit(np.tile(X, (3, 1)), np.tile(y, 3))
    assert_allclose(model.bandwidth_, widths, rtol=0.02)
    assert_allclose(answers(model, new), once, atol=0.02, rtol=0.02)


@pytest.mark.parametrize("columns", [4, 2])
def test_repeats_are_evidence(columns):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (4000, columns))
    y = X[:, 0] ^ X[:, 1] ^ (rng.random(4000) < 0.1)
    model = PNNClassifier().fit(X[:2000], y[:2000])
    assert model.score(X[2000:], y[2000:]) > 0.88
    assert_allclose(model.predict_proba(X).max(axis=1), 0.9, atol=0.05)
    assert_allclose(GRNNRegressor().fit(X, y).predict(X), np.where(X[:, 0] ^ X[:, 1], 0.9, 0.1), atol=0.05)


@pytest.mark.parametrize("copies", [1, 50])
def test_a_truth_table(copies):
    X, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
    model = PNNClassifier().fit(np.tile(X, (copies, 1)), np.tile(y, copies))
    assert (model.predict_proba(X)[np.arange(4), y] > (0.5 if copies == 1 else 0.95)).all()


def test_memory_follows_rows_plus_queries():
    X = np.random.default_rng(0).normal(size=(50_000, 2))
    model = ParzenDensity(0.05).fit(X)
    model.score_samples(X[:500])
    tracemalloc.start()
    model.score_samples(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * X.nbytes


@pytest.mark.parametrize("kind", [PNNClassifier, GRNNRegressor, ParzenDensity])
def test_a_second_fit_starts_afresh(kind):
    (X, y), (other, target) = blobs(), wave()
    used = kind().fit(pd.DataFrame(other[:, :2], columns=["a", "b"]), target > 0).fit(X, y)
    assert not hasattr(used, "feature_names_in_")
    assert_array_equal(answers(used, X), answers(kind().fit(X, y), X))
