"""The model knows what it has not seen: between levels, beyond the data, in a hole, and at a new level."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from benchmarks.untested import SURFACES, TRENDS, beyond, design, doses, walk
from parzen import GRNNRegressor, PNNClassifier, load, save
from tests.samples import coverage, rmse, subjects, wave


def scores(make, n_tables):
    """The mean coverage and RMSE."""
    found = []
    for seed in range(n_tables):
        X, y, queries, truth = make(np.random.default_rng(seed))
        model = GRNNRegressor().fit(X, y)
        found.append([coverage(model, queries, truth), rmse(model.predict(queries), truth)])
    return np.mean(found, axis=0)


@pytest.mark.parametrize(
    ("surface", "levels", "repeats"),
    [("parabola", 3, 3), ("parabola", 4, 1), ("growth", 3, 3), ("saturation", 4, 1), ("peak", 5, 2)],
)
def test_between_the_levels_of_a_design(surface, levels, repeats):
    covered, error = scores(lambda rng: design(SURFACES[surface], levels, repeats, rng), 6)
    assert 0.85 < covered < 0.97
    assert error < 0.7


@pytest.mark.parametrize("surface", ["parabola", "saturation"])
def test_a_long_table_curves_between_its_doses(surface):
    covered, error = scores(lambda rng: doses(SURFACES[surface], rng), 2)
    assert 0.85 < covered < 0.97
    assert error < 0.65


@pytest.mark.parametrize("trend", ["line", "parabola", "root"])
@pytest.mark.parametrize("seed", range(3))
def test_beyond_the_data(trend, seed):
    X, y, queries, truth = beyond(TRENDS[trend], np.random.default_rng(seed))
    model = GRNNRegressor().fit(X, y)
    widths = np.ptp(model.predict_interval([[5], [12], [15], [20]]), axis=0)
    assert coverage(model, queries, truth) > 0.85
    assert 0.8 * widths[0] < widths[1] < widths[2] < widths[3]
    assert widths[0] < 2.5
    assert widths[-1] < 6 * np.ptp(y)


@pytest.mark.parametrize("form", ["clean", "birth date", "mistyped year", "hole"])
def test_a_random_walk(form):
    assert 0.8 < scores(lambda rng: walk(form, rng), 12)[0] < 0.97


@pytest.mark.parametrize("bandwidth", ["auto", 1e6])
def test_a_mistyped_year_in_a_partial_fit_narrows_nothing(bandwidth):
    X, y, queries, _ = walk("clean", np.random.default_rng(0))
    model = GRNNRegressor(bandwidth).fit(X, y)
    before = np.ptp(model.predict_interval(queries), axis=0)
    model.partial_fit(pd.DataFrame({"week": [pd.Timestamp("2107-01-01")]}), y[-1:])
    assert_allclose(np.ptp(model.predict_interval(queries), axis=0), before, rtol=0.35)
    assert before[-1] > 3 * before[0]


def test_a_new_level_of_a_few_has_the_spread_of_the_known_ones():
    covered = []
    for seed in range(8):
        model = GRNNRegressor().fit(*subjects(8, 50, as_text=True, seed=seed))
        covered.append(coverage(model, *subjects(300, 1, as_text=True, first=1000)))
    assert model.group_columns_ == []
    assert 0.82 < np.mean(covered) < 0.97


@pytest.mark.parametrize("rows", [40, 150, 1000])
@pytest.mark.parametrize("bandwidth", ["auto", 0.2])
def test_the_standard_deviation_is_that_of_the_errors(rows, bandwidth):
    (X, y), (new, truth) = wave(rows, noise=0.3), wave(2000, noise=0.3, seed=1)
    model = GRNNRegressor(bandwidth).fit(X, y)
    means, spreads = model.predict(new, return_std=True)
    assert_array_equal(means, model.predict(new))
    assert 0.7 < rmse((truth - means) / spreads, 0) < 1.3
    assert model.predict(3 * X.max(axis=0, keepdims=True), return_std=True)[1] > 1.5 * np.median(spreads)


def test_each_target_has_its_own_doubt():
    X, y, queries, _ = walk("clean", np.random.default_rng(0))
    steady = np.random.default_rng(1).normal(size=len(y))
    means, spreads = GRNNRegressor().fit(X, np.c_[y, steady]).predict(queries, return_std=True)
    assert means.shape == spreads.shape == (100, 2)
    assert spreads[-1, 0] > 2.5 * spreads[0, 0]
    assert 0.8 < spreads[-1, 1] < 1.4


def test_a_classifier_is_less_sure_far_from_its_rows():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, (2000, 1))
    model = PNNClassifier().fit(x, rng.random(2000) < expit(4 * np.sin(1.4 * x[:, 0])))
    at_the_end, near, far = model.predict_proba([[9.99], [11], [30]])[:, 1]
    assert at_the_end > 0.93
    assert 0.5 < far < 0.7 < near < at_the_end


def lab_table(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=rows), "kind": rng.choice(list("ABCDEF"), rows)})
    y = np.c_[frame["x"] ** 2, 10 * (frame["kind"] < "C") - frame["x"]] + 0.2 * rng.normal(size=(rows, 2))
    return frame, y


@pytest.mark.parametrize("bandwidth", ["auto", 0.3])
def test_each_target_uses_the_rows_that_have_it(bandwidth, tmp_path):
    (X, y), new = lab_table(240, 0), lab_table(50, 1)[0]
    y[np.random.default_rng(0).random(y.shape) < [0.2, 0.6]] = np.nan
    save(GRNNRegressor(bandwidth).fit(X, y), tmp_path / "model")
    model = load(tmp_path / "model")
    for at, has_it in enumerate(~np.isnan(y.T)):
        alone = GRNNRegressor(bandwidth).fit(X[has_it], y[has_it, at])
        assert_allclose(model.predict(new)[:, at], alone.predict(new), atol=0.15)
        assert_allclose(np.array(model.predict_interval(new))[:, :, at], alone.predict_interval(new), atol=0.5)

    parts, baseline = model.contributions(new[:3])
    assert_allclose(parts.sum(axis=1) + baseline, model.predict(new[:3]), atol=1e-9)
    rows, shares = model.explain(new[:3], 240)
    assert_allclose(shares.sum(axis=1), 1, atol=0.02)
    assert not np.isnan(y[rows]).all(axis=2).any()
    assert model.novelty(new.assign(x=30)).max() < 0.02
    assert model.feature_importances_.min() > 0.1


@pytest.mark.parametrize("first_gap", [0, 200])
def test_gaps_in_the_targets_of_partial_fits(first_gap):
    (X, y), (new, truth) = lab_table(420, 0), lab_table(300, 1)
    y[first_gap::3, 1] = np.nan
    model = GRNNRegressor()
    for batch in np.split(np.arange(420), [200, 210, 400]):
        model.partial_fit(X.iloc[batch], y[batch])
    assert_array_equal(np.isnan(model.model_.targets_as_given), np.isnan(y))
    assert rmse(model.predict(new), truth) < 0.3


def test_a_code_in_one_target_costs_the_other_no_row():
    X, y = lab_table(200, 0)
    coded, blank = (np.where(np.arange(400).reshape(200, 2) % 10 == 1, each, y) for each in (-9999, np.nan))
    assert_array_equal(GRNNRegressor().fit(X, coded).predict(X), GRNNRegressor().fit(X, blank).predict(X))


def test_a_target_without_values_is_refused():
    X, y = lab_table(30, 0)
    with pytest.raises(ValueError, match="target 1 has no values"):
        GRNNRegressor().fit(X, y * [1, np.nan])
    with pytest.raises(ValueError, match="NaN"):
        GRNNRegressor().fit(X, np.r_[np.nan, y[1:, 0]])


@pytest.mark.parametrize(("n_doses", "repeats"), [(5, 4), (5, 2), (8, 6), (11, 3)])
def test_a_replicated_dilution_series(n_doses, repeats):
    rng = np.random.default_rng(0)

    def measured(doses):
        return doses[:, None], rng.normal(100 * doses / (doses + 1), 2)

    model = GRNNRegressor().fit(*measured(np.geomspace(0.01, 100, n_doses).repeat(repeats)))
    X, y = measured(np.geomspace(0.01, 100, 400))
    assert rmse(model.predict(X), y) < 4.5
    assert coverage(model, X, y) > 0.8
    assert np.median(np.ptp(model.predict_interval(X), axis=0)) < 30


def test_a_code_in_one_target_may_be_real_in_another():
    X, y = lab_table(300, 0)
    y[:, 1] = 989 + 5 * X["x"].round()
    y[:8, 0] = 999
    model = GRNNRegressor().fit(X, y)
    assert_allclose(model.predict(X.assign(x=2.0))[:, 1], 999, atol=1)
    assert 0.95 < model.score(X, np.where(y == [999, 0], np.nan, y)) <= 1
