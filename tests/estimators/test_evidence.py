"""Answers follow the evidence: not a column's name, and not which side of a threshold a table falls."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from parzen import GRNNRegressor, ParzenDensity, PNNClassifier, load, save
from tests.samples import coverage, patients, rmse, subjects


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("name", ["NO2", "Index", "Number", "ID_mm"])
def test_a_measurement_is_no_subject_whatever_its_name(rng, name):
    frame = pd.DataFrame({name: rng.gamma(4, 10, 2000).round(1), "temp": rng.normal(size=2000)})
    y = 2 * frame[name] + 3 * frame["temp"] + 3 * rng.normal(size=2000)
    model = GRNNRegressor().fit(frame[:1000], y[:1000])
    assert model.group_columns_ == []
    assert rmse(model.predict(frame[1000:]), y[1000:]) < 3.3


@pytest.mark.parametrize(("count", "visits"), [(80, 8), (30, 20), (400, 2)])
@pytest.mark.parametrize("as_text", [True, False])
def test_a_subject_is_found_under_any_name(count, visits, as_text):
    frame, y = subjects(count, visits, as_text)
    model = GRNNRegressor().fit(frame, y)
    assert model.group_columns_ == ["paciente"]
    assert 0.82 < coverage(model, *subjects(1000, 1, as_text, first=5000)) < 0.97


@pytest.mark.parametrize("weight", [2, 9, 10, 50, 1000])
def test_two_tiers_of_weight(rng, weight):
    X, is_heavy = rng.normal(size=(1000, 3)), np.arange(1000) < 100
    y, weights = X[:, 0] + rng.normal(size=1000) + 10 * is_heavy, np.where(is_heavy, weight, 1)
    new = rng.normal(size=(3000, 3))
    assert_allclose(GRNNRegressor().fit(X, y, weights).predict(new).mean(), np.average(y, weights=weights), atol=0.3)
    chances = PNNClassifier().fit(X, y > 5, weights).predict_proba(new)[:, 1]
    assert_allclose(chances.mean(), np.average(y > 5, weights=weights), atol=0.03)


@pytest.mark.parametrize("seed", range(6))
def test_exposure(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": rng.integers(18, 80, 6000), "power": rng.integers(4, 12, 6000)})
    frame["area"] = rng.choice(list("ABCDEF"), 6000)
    exposure = rng.uniform(0.003, 1, 3000)
    y = rng.poisson(0.2 * exposure) / exposure
    found = GRNNRegressor().fit(frame[:3000], y, exposure).predict(frame[3000:])
    assert_allclose(found.mean(), np.average(y, weights=exposure), rtol=0.05)
    assert found.std() < 0.05


@pytest.mark.parametrize("change", [np.r_[0.5, np.zeros(39)], np.full(40, 0.37)], ids=["one", "all"])
@pytest.mark.parametrize("factor", [1, 1e-4, 1.01])
def test_nearly_whole_counts(rng, change, factor):
    cells = pd.DataFrame({"a": list("ABCD") * 5, "b": np.repeat(list("VWXYZ"), 4)})
    chances = rng.uniform(0.2, 0.9, 20)
    counts = np.round(1000 * np.r_[1 - chances, chances])
    model = PNNClassifier().fit(pd.concat([cells, cells]), np.arange(40) // 20, factor * (counts + change))
    assert_allclose(model.predict_proba(cells)[:, 1], chances, atol=0.03 if factor >= 1 else 0.35)


@pytest.mark.parametrize(("price", "share"), [(99, 0.08), (999, 0.08), (999, 0.01), (9999, 0.03)])
@pytest.mark.parametrize("columns", [["plan"], ["plan", "x"]])
def test_a_price_of_nines_that_the_columns_predict_is_real(rng, price, share, columns):
    plans = rng.choice(4, 600, p=[*[(1 - share) / 3] * 3, share])
    frame = pd.DataFrame({"plan": np.array(list("ABCD"))[plans], "x": rng.normal(size=600)})[columns]
    y = np.array([9, 19, 29, price])[plans]
    model = GRNNRegressor().fit(frame, y)
    assert_allclose(model.predict(frame), y, rtol=0.05, atol=0.002 * price)
    assert not len(model.wild_rows_)


def claims(rng, large):
    frame = pd.DataFrame(rng.normal(size=(2000, 3))).add_prefix("x").assign(flood_zone=np.arange(2000) < 40)
    y = rng.exponential(2000, 2000) * (rng.random(2000) < 0.1)
    y[large] = rng.normal(250_000, 20_000, len(large))
    return frame, y


@pytest.mark.parametrize("count", [2, 10, 11, 49, 51])
def test_rare_losses_stay_in_the_total(rng, count):
    frame, y = claims(rng, rng.choice(np.arange(40, 2000), count, replace=False))
    model = GRNNRegressor().fit(frame, y)
    assert_allclose(model.predict(claims(rng, [])[0]).mean(), y.mean(), rtol=0.15)
    assert np.mean(model.predict_quantiles(frame, [0.5]) == 0) > 0.95


@pytest.mark.parametrize("count", [4, 8, 12])
def test_rare_losses_stay_where_the_columns_put_them(count):
    """Where the few losses happen to lie moves the zone's mean by a fifth, so three tables are averaged."""
    in_the_zone = []
    for rng in map(np.random.default_rng, range(3)):
        model = GRNNRegressor().fit(*claims(rng, np.arange(count)))
        new, _ = claims(rng, [])
        in_the_zone.append(model.predict(new.assign(flood_zone=True)).mean())
        assert model.predict(new[40:]).mean() < 600
    assert_allclose(np.mean(in_the_zone), count * 250_000 / 40, rtol=0.25)


def near_twenty(rng, count):
    x = rng.normal(20, 2, (count, 1))
    return x, 2 * x[:, 0] + rng.normal(size=count)


@pytest.mark.parametrize("code", [-9999, 9999, -999, 999.9, -999.25, -99])
@pytest.mark.parametrize("n_coded", [0, 1, 20, 80])
def test_a_code_in_a_column_is_a_gap(rng, code, n_coded):
    x, y = near_twenty(rng, 200)
    coded, blank = (np.where(np.arange(200)[:, None] < n_coded, each, x) for each in (code, np.nan))
    found = GRNNRegressor().fit(coded, y).predict([[code], [22]])
    assert_allclose(found, GRNNRegressor().fit(blank, y).predict([[np.nan], [22]]))
    assert_allclose(found, [40, 44], atol=4 if n_coded == 1 else 1.5)


@pytest.mark.parametrize("wild", [[1e9], [-1e9], [1e9, -1e6]])
def test_a_wild_target_hides_no_codes(rng, wild):
    x, y = near_twenty(rng, 400)
    y[: 10 + len(wild)] = [-9999] * 10 + wild
    assert abs(np.mean(GRNNRegressor().fit(x, y).predict(x) - 2 * x[:, 0])) < 0.5


@pytest.mark.parametrize("n_coded", [1, 16, 21, 80])
def test_a_code_in_the_target_is_a_gap(rng, n_coded):
    x, y = near_twenty(rng, 200)
    model = GRNNRegressor().fit(x, np.where(np.arange(200) < n_coded, -9999, y))
    assert_allclose(model.predict(x), GRNNRegressor().fit(x[n_coded:], y[n_coded:]).predict(x))
    assert_array_equal(model.partial_fit([[20], [21]], [40, -9999]).wild_rows_, [*range(n_coded), 201])
    assert_allclose(model.predict([[21]]), 42, atol=0.5)


@pytest.mark.parametrize("levels", [(False, True), ("no", "yes"), (0, 1)])
def test_a_first_gap_is_the_average_over_the_column(rng, levels):
    has_defaulted, income = rng.random(1500) < 0.3, rng.normal(size=1500)
    frame = pd.DataFrame({"defaulted": np.array(levels, object)[1 * has_defaulted], "income": income})
    score = income - 4 * has_defaulted
    classifier = PNNClassifier().fit(frame, rng.random(1500) < expit(score))
    no, yes, blank = (frame[:200].assign(defaulted=each) for each in (*levels, None))
    expected = 0.7 * classifier.predict_proba(no) + 0.3 * classifier.predict_proba(yes)
    assert_allclose(classifier.predict_proba(blank), expected, atol=0.03)
    assert classifier.novelty(blank).max() < 0.01

    y = score + 0.3 * rng.normal(size=1500)
    regressor = GRNNRegressor().fit(frame, y)
    assert_allclose(regressor.predict(blank), income[:200] - 1.2, atol=0.35)
    assert 0.85 < coverage(regressor, blank, y[:200]) <= 1
    assert np.ptp(regressor.predict_interval(blank), axis=0).max() < 7


def test_one_gap_in_training_is_not_taken_for_the_commoner_level(rng):
    has_defaulted, income = 1.0 * (rng.random(1000) < 0.3), rng.normal(size=1000)
    y = income - 4 * has_defaulted + 0.3 * rng.normal(size=1000)
    y[0], has_defaulted[0] = income[0] - 1.2, np.nan
    assert_allclose(GRNNRegressor().fit(np.c_[has_defaulted, income], y).predict([[np.nan, 0]]), -1.2, atol=0.4)


LEVELS = {
    "stamps": pd.date_range("2020-01-01", periods=4),
    "dates": [datetime.date(2020, 1, day) for day in range(1, 5)],
    "durations": pd.to_timedelta(range(4), "h"),
    "decimals": [decimal.Decimal(f"{at}.10") for at in range(4)],
    "long integers": 1234567890123456789 + np.arange(4),
    "intervals": pd.interval_range(0, 4),
    "booleans": [False, True] * 2,
}


@pytest.mark.parametrize("levels", LEVELS.values(), ids=LEVELS)
def test_a_row_of_typed_levels_alone_is_as_in_a_batch(rng, levels):
    codes = np.arange(120) % 4
    frame = pd.DataFrame({"level": pd.Categorical([levels[code] for code in codes]), "x": rng.normal(size=120)})
    model = GRNNRegressor().fit(frame, 5 * (codes % 2) + frame["x"])
    assert_allclose([model.predict(frame[at : at + 1])[0] for at in range(4)], model.predict(frame[:4]), atol=1e-6)


FORMS = {
    "pandas": lambda times: pd.DataFrame({"time": times}),
    "polars": lambda times: pl.DataFrame({"time": pl.from_pandas(pd.Series(times))}),
    "text": lambda times: pd.DataFrame({"time": [each.isoformat() for each in times]}),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("count", [1, 5])
def test_a_zone_on_one_side_only_is_refused(rng, form, count, tmp_path):
    plain = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 2000, 200), "h")
    zoned, is_open = plain.tz_localize("Asia/Tokyo"), (plain.hour >= 9) & (plain.hour < 17)
    save(PNNClassifier().fit(form(zoned), is_open), tmp_path / "model")
    model = load(tmp_path / "model")
    assert_array_equal(model.predict(form(zoned[:count].tz_convert("UTC"))), is_open[:count])
    with pytest.raises(ValueError, match=r"'time'.*no time zone"):
        model.predict(form(plain[:count]))
    with pytest.raises(ValueError, match=r"'time'.*has a time zone"):
        PNNClassifier().fit(form(plain), is_open).predict(form(zoned[:count]))


@pytest.mark.parametrize(("sign", "middle"), [(1, 93), (1, 84), (-1, 93)])
def test_a_ceiling(rng, sign, middle):
    X = rng.normal(size=(3000, 2))
    y = sign * np.minimum(middle + 10 * X[:, 0] + 2 * rng.normal(size=3000), 100)
    model = GRNNRegressor().fit(X[:1000], y[:1000])
    assert np.max(sign * model.predict(2 * X)) <= 100
    assert np.max(sign * model.predict_quantiles(2 * X, [0.05, 0.95])) == 100
    assert 0.87 < coverage(model, X[1000:], y[1000:]) < 0.96


def test_mostly_zero_targets_have_a_median_of_zero(rng):
    X = rng.normal(size=(2000, 2))
    y = np.exp(0.5 * X[:, 0] + rng.normal(size=2000)) * (rng.random(2000) < 0.2)
    model = GRNNRegressor().fit(X[:1000], y[:1000])
    median, upper = model.predict_quantiles(X[1000:], [0.5, 0.95]).T
    assert not median.any()
    assert 0.92 < np.mean(y[1000:] <= upper) < 0.98


@pytest.mark.parametrize(("before", "after"), [("auto", 1.0), (1.0, "auto")])
def test_a_setting_changes_nothing_until_the_next_fit(rng, before, after):
    frame = pd.DataFrame(rng.normal(size=(60, 8))).add_prefix("x").assign(day=pd.date_range("2020", periods=60))
    first, second = (GRNNRegressor(before).fit(frame[:50], frame["x0"][:50]) for _ in range(2))
    second.set_params(bandwidth=after, random_state=5)
    assert_array_equal(second.predict_interval(frame), first.predict_interval(frame))


@pytest.mark.parametrize("columns", [["x"], ["x", "paciente"]])
def test_predict_can_be_told_the_group(columns, tmp_path):
    frame, y = subjects(80, 10, as_text=True)
    X, labels, is_fitted = frame[columns], frame["paciente"], np.arange(800) % 10 < 8
    model = GRNNRegressor().partial_fit(X[is_fitted][:600], y[is_fitted][:600], groups=labels[is_fitted][:600])
    save(model.partial_fit(X[is_fitted][600:], y[is_fitted][600:], groups=labels[is_fitted][600:]), tmp_path / "model")
    model, X, y, labels = load(tmp_path / "model"), X[~is_fitted][:150], y[~is_fitted][:150], labels[~is_fitted][:150]

    assert rmse(model.predict(X, groups=labels), y) < 0.4
    lower, upper = model.predict_interval(X, groups=labels)
    assert 0.82 < np.mean((lower <= y) & (y <= upper)) < 0.97
    assert rmse(model.predict(X, groups=["someone else"] * 150), y) > 1.1
    assert_array_equal(model.explain(X[:1], 1, groups=labels[:1]).rows < 8, True)


def test_a_model_without_groups_cannot_be_told_one(rng):
    X = rng.normal(size=(30, 2))
    with pytest.raises(ValueError, match="knows no groups"):
        PNNClassifier().fit(X, X[:, 0] > 0).predict(X, groups=range(30))


@pytest.mark.parametrize("are_given", [True, False])
def test_a_density_leaves_a_subjects_number_out(are_given):
    frame = patients(300, 6)[0][["number", "age", "pulse"]]
    model = ParzenDensity()
    for batch in frame[:600], frame[600:660], frame[660:900]:
        model.partial_fit(batch, groups=batch["number"] if are_given else None)
        assert_array_equal(model.score_samples(frame[900:]), model.score_samples(frame[900:].assign(number=0)))
    assert 0.01 < np.mean(model.novelty(frame[900:]) < 0.05) < 0.12


@pytest.mark.parametrize("code", [-9999, -32768, -8888])
@pytest.mark.parametrize("n_first", [395, 400])
def test_a_failed_sensor_is_a_gap_even_if_the_columns_predict_it(code, n_first):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(20, 2, 400), np.sort(rng.normal(size=400))]
    y = rng.normal(2 * X[:, 0])
    y[397:] = code
    model = GRNNRegressor().fit(X[:n_first], y[:n_first])
    if n_first < 400:
        model.partial_fit(X[n_first:], y[n_first:])
    assert model.wild_rows_.tolist() == [397, 398, 399]
    assert np.abs(model.predict(X) - 2 * X[:, 0]).max() < 1
