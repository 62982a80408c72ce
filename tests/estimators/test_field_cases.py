"""Tables as people really have them: many levels, small effects, wild targets, trends, batches and dates."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from parzen import GRNNRegressor, PNNClassifier, load, save


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def named(codes, prefix="L"):
    return np.char.add(prefix, np.asarray(codes).astype(str))


@pytest.mark.parametrize("other_columns", [0, 2])
def test_two_thousand_levels_fix_the_label(rng, other_columns):
    codes = rng.integers(0, 2000, 22_000)
    frame, y = pd.DataFrame(rng.normal(size=(22_000, other_columns))).add_prefix("x"), rng.integers(0, 2, 2000)[codes]
    frame["level"] = named(codes)
    model = PNNClassifier().fit(frame[:20_000], y[:20_000])
    assert model.score(frame[20_000:], y[20_000:]) > 0.97


def test_twenty_columns_of_250_levels_need_little_memory(rng):
    codes = rng.integers(0, 250, (52_000, 20))
    frame, y = pd.DataFrame(named(codes)).add_prefix("c"), rng.normal(size=250)[codes[:, :3]].sum(axis=1) > 0
    tracemalloc.start()
    model = PNNClassifier().fit(frame[:50_000], y[:50_000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 650e6
    assert model.score(frame[50_000:], y[50_000:]) > 0.93


def test_many_small_effects_add_up(rng):
    X = rng.normal(size=(2300, 30))
    y = X.sum(axis=1) + 0.5 * rng.normal(size=2300)
    assert GRNNRegressor().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.98


@pytest.mark.parametrize("wild", [[999], [-999], [20], [1e200], [999, 999, -50]])
def test_a_few_wild_targets_are_named_and_shrugged_off(rng, wild):
    X = rng.random((1400, 2))
    truth = np.sin(6 * X[:, 0]) + X[:, 1]
    y = truth[:400] + 0.1 * rng.normal(size=400)
    y[7 : 7 + len(wild)] = wild
    model = GRNNRegressor().fit(X[:400], y)
    assert_array_equal(model.wild_rows_, 7 + np.arange(len(wild)))
    errors = np.abs(model.predict(X) - truth)
    assert np.median(errors) < 0.06
    assert errors[7] < 0.15


def test_a_long_tail_keeps_its_mean(rng):
    X = rng.normal(size=(24_000, 2))
    model = GRNNRegressor().fit(X[:4000], np.exp(X[:4000, 0] + rng.normal(size=4000)))
    assert_allclose(model.predict(X[4000:]).mean(), np.e, rtol=0.1)
    assert not len(model.wild_rows_)


def test_large_targets_that_the_columns_explain_are_not_wild(rng):
    x = np.r_[rng.random(300), 100]
    far_out = GRNNRegressor().fit(x[:, None], 3 * x + 0.1 * rng.normal(size=301))
    frame = pd.DataFrame({"x": x[:300], "kind": np.r_[["yacht"] * 4, rng.choice(["bike", "car"], 296)]})
    rare = GRNNRegressor().fit(frame, x[:300] + 500 * (frame["kind"] == "yacht") + 0.1 * rng.normal(size=300))
    assert len(far_out.wild_rows_) == len(rare.wild_rows_) == 0
    assert_allclose([far_out.predict([[100]])[0], rare.predict(frame[:1])[0]], [300, 500], rtol=0.1)


def test_a_trend_is_continued_but_not_for_ever(rng):
    x = rng.uniform(0, 10, (300, 1))
    model = GRNNRegressor().fit(x, 2 * x[:, 0] + 0.1 * rng.normal(size=300) - 5)
    assert_allclose(model.predict([[12], [-2]]) + 5, [24, -4], atol=0.3)
    far = model.predict(np.logspace(2, 300, 20)[:, None]) + 5
    assert ((far > 24) & (far < 31)).all()


def test_a_target_that_was_never_negative_stays_so(rng):
    x = rng.uniform(1, 10, (300, 1))
    assert GRNNRegressor().fit(x, 2 * x[:, 0] - 1.9).predict([[-3]]) == 0


def test_a_column_that_is_constant_but_for_rounding(rng):
    x = rng.normal(size=(400, 1))
    X, y = np.c_[x, rng.choice([0.3, 0.1 + 0.2], 400)], 2 * x[:, 0]
    found = GRNNRegressor().fit(X, y).predict(np.c_[x, np.full(400, 0.31)])
    assert_allclose(found, GRNNRegressor().fit(x, y).predict(x), atol=1e-6)


def in_batches(model, frame, y, size):
    for first in range(0, len(frame), size):
        model.partial_fit(frame[first : first + size], y[first : first + size])
    return model


@pytest.mark.parametrize("as_text", [True, False])
def test_one_site_a_batch(rng, as_text):
    sites = np.r_[np.arange(600) // 100, rng.integers(0, 6, 600)]
    frame = pd.DataFrame({"x": rng.normal(size=1200), "site": named(sites) if as_text else sites})
    y = (frame["x"] + 3 * rng.normal(size=6)[sites] + 0.3 * rng.normal(size=1200)).to_numpy()
    once, batched = GRNNRegressor().fit(frame[:600], y[:600]), in_batches(GRNNRegressor(), frame[:600], y, 100)
    assert batched.score(frame[600:], y[600:]) > once.score(frame[600:], y[600:]) - 0.01


@pytest.mark.parametrize(("levels", "size"), [(40, 50), (300, 15)])
def test_small_batches_of_many_levels(rng, levels, size, tmp_path):
    """With 300 levels, the first batches cannot be told from an identifier."""
    codes = rng.integers(0, levels, 2500)
    frame = pd.DataFrame({"serial": named(range(2500), "secret"), "x": rng.normal(size=2500), "level": named(codes)})
    y = rng.integers(0, 2, levels)[codes]
    model = in_batches(PNNClassifier(), frame[:750], y, size)
    save(model, tmp_path / "model")
    model = in_batches(load(tmp_path / "model"), frame[750:1500], y[750:], size)
    once = PNNClassifier().fit(frame[:1500], y[:1500])
    assert model.score(frame[1500:], y[1500:]) > once.score(frame[1500:], y[1500:]) - 0.03
    save(model, tmp_path / "model")
    assert b"secret" not in (tmp_path / "model").read_bytes()


def test_a_column_that_was_empty_in_the_first_batch_is_used_later(rng):
    frame = pd.DataFrame(
        {"x": rng.normal(size=600), "late": np.where(np.arange(600) < 200, np.nan, rng.normal(size=600))}
    )
    y = frame["late"].fillna(0).to_numpy()
    assert (
        GRNNRegressor().fit(frame[:200], y[:200]).partial_fit(frame[200:290], y[200:290]).score(frame[290:], y[290:])
        > 0.9
    )


@pytest.mark.parametrize("kind", ["mostly zero", "counts", "ratings", "heavy on both sides"])
def test_awkward_targets_are_still_predicted_by_their_mean(rng, kind):
    X = rng.normal(size=(4000, 3))
    level = np.exp(0.6 * X[:, 0])
    y, means = {
        "mostly zero": (level * rng.exponential(size=4000) * (rng.random(4000) < 0.25), level / 4),
        "counts": (rng.poisson(level), level),
        "ratings": (rng.binomial(4, level / (1 + level)), 4 * level / (1 + level)),
        "heavy on both sides": (2 * level + rng.standard_t(3, 4000), 2 * level),
    }[kind]
    found = GRNNRegressor().fit(X[:3000], y[:3000]).predict(X[3000:])
    for part in np.array_split(np.argsort(level[3000:]), 2):
        assert_allclose(found[part].mean(), means[3000:][part].mean(), rtol=0.2)


@pytest.mark.parametrize(("value", "count"), [(-9999, 1), (1e4, 1), (9999, 20)])
def test_wild_targets_of_either_sign_and_on_an_unusual_row(rng, value, count):
    X = np.c_[rng.normal(size=(1000, 2)), np.exp(1.5 * rng.normal(size=1000))]
    y, wild = X[:, 0] + 0.3 * rng.normal(size=1000), np.union1d(range(count - 1), X[:500, 2].argmax()).astype(int)
    y[wild] = value
    model = GRNNRegressor().fit(X[:500], y[:500])
    assert_array_equal(model.wild_rows_, wild)
    assert np.std(model.predict(X[500:]) - X[500:, 0]) < 0.12


def test_a_few_extremes_are_spread_over_all_rows(rng):
    X = rng.normal(size=(1000, 3))
    y = X[:, 0] + 0.3 * rng.normal(size=1000)
    y[:3] = 100, 110, 120
    model = GRNNRegressor().fit(X[:500], y[:500])
    errors = model.predict(X) - X[:, 0]
    assert_array_equal(model.wild_rows_, range(3))
    assert_allclose(errors.mean(), 330 / 500, atol=0.05)
    assert errors.std() < 0.12


def test_a_rare_but_real_tail_stays_in_the_mean(rng):
    X, y = (
        rng.normal(size=(2000, 3)),
        np.where(rng.random(2000) < 0.015, rng.uniform(500, 1500, 2000), rng.random(2000)),
    )
    assert_allclose(GRNNRegressor().fit(X, y).predict(rng.normal(size=(2000, 3))).mean(), y.mean(), rtol=0.25)


def test_a_sum_of_nearly_as_many_columns_as_rows(rng):
    X = rng.normal(size=(1200, 100))
    y = X @ rng.normal(size=100) / 10 + 0.1 * rng.normal(size=1200)
    assert GRNNRegressor().fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.96


def test_a_line_goes_on_into_a_long_tail(rng):
    X = np.exp(1.5 * rng.normal(size=(3000, 2)))
    y, inside = X.sum(axis=1) + rng.normal(size=3000), (X[:1000].max(axis=0) > X).all(axis=1)
    assert GRNNRegressor().fit(X[:1000], y[:1000]).score(X[inside][1000:], y[inside][1000:]) > 0.97


def test_one_impossible_date_is_refused_and_not_ignored():
    frame = pd.DataFrame({"day": [*days(99).strftime("%Y-%m-%d"), "2021-02-30"], "x": np.arange(100.0)})
    with pytest.raises(ValueError, match=r"'day'.*'2021-02-30'"):
        GRNNRegressor().fit(frame, np.arange(100))


def test_a_new_class_in_a_useless_column_is_learned_from_a_few_rows(rng):
    X = rng.normal(size=(1000, 3))
    model = PNNClassifier().fit(X, 1 * (X[:, 0] > 0)).partial_fit(X[:20] + np.array([0, 8, 0]), [2] * 20)
    assert model.predict([[-1, 8, 0]]) == 2


def test_a_wild_target_is_judged_again_when_more_rows_are_like_it(rng):
    x = rng.random((400, 1))
    x[0], x[200:300] = 0.5, rng.uniform(0.49, 0.51, (100, 1))
    y = 100 * (np.abs(x[:, 0] - 0.5) < 0.01) * np.isin(np.arange(400), [0, *range(200, 300)]) + rng.normal(size=400)
    model = GRNNRegressor().fit(x[:200], y[:200])
    assert_array_equal(model.wild_rows_, [0])
    assert_array_equal(model.partial_fit(x[200:], y[200:]).model_.rows.given_targets[:, 0], y)


def days(count, first=0):
    return pd.Timestamp("2019-01-01") + pd.to_timedelta(np.arange(first, first + count), "D")


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ"])
def test_iso_text_is_a_date(library, form):
    as_dates, as_text = pd.DataFrame({"day": days(200)}), library.DataFrame({"day": days(200).strftime(form).tolist()})
    y = np.sin(np.arange(200) / 20)
    expected = GRNNRegressor().fit(as_dates, y).predict(as_dates)
    for training, queries in (as_text, as_dates), (as_dates, as_text):
        assert_array_equal(GRNNRegressor().fit(training, y).predict(queries), expected)


def test_dates_give_a_trend_and_the_calendar(rng):
    dates, step = days(1300), np.arange(1300)
    truth = step / 200 + 3 * (dates.day_of_week >= 5) + 2 * np.sin(2 * np.pi * step / 365.25)
    frame = pd.DataFrame({"day": dates})
    model = GRNNRegressor().fit(frame[:1100], truth[:1100] + 0.2 * rng.normal(size=1100))
    assert np.sqrt(np.mean((model.predict(frame[1100:]) - truth[1100:]) ** 2)) < 0.25


def test_time_stamps_give_the_hour(rng):
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.uniform(0, 300, 1000), "D")
    frame, y = pd.DataFrame({"time": times}), (times.hour >= 9) & (times.hour < 17)
    assert PNNClassifier().fit(frame[:500], y[:500]).score(frame[500:], y[500:]) > 0.97
