"""A density's novelty and reasons."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.metrics import average_precision_score

from parzen import ParzenDensity
from parzen.errors import InputError


def people(rows, seed=0):
    rng = np.random.default_rng(seed)
    height = rng.normal(170, 9, rows)
    return pd.DataFrame(
        {
            "height": height.round(),
            "weight": (0.9 * height - 80 + rng.normal(0, 3, rows)).round(1),
            "debt": (rng.lognormal(8, 1, rows) * (rng.random(rows) < 0.3)).round(),
            "size": np.where(height > 170, "large", "small"),
            "born": pd.Timestamp("1980-01-01") + pd.to_timedelta(rng.integers(0, 5000, rows), "D"),
        }
    )


@pytest.fixture(scope="module")
def fitted():
    return ParzenDensity().fit(people(600))


@pytest.mark.parametrize(("n_alike", "tightness"), [(8, 1), (20, 0.05), (35, 0.5)])
def test_outliers_that_resemble_each_other_are_found_beside_lone_ones(n_alike, tightness):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 6))
    X[:n_alike] = tightness * X[:n_alike] + [5, 5, 0, 0, 0, 0]
    X[-4:, 2:] += 9 * np.eye(4)
    is_odd = (np.arange(800) < n_alike) | (np.arange(800) >= 796)
    model = ParzenDensity().fit(X)
    assert average_precision_score(is_odd, -model.novelty(X)) > 0.95
    assert model.novelty(X[:n_alike] + 0.01).max() < 0.07  # as new rows too

    columns, expected, _ = model.reasons(X[is_odd], 2)
    assert np.mean(np.sort(columns[:n_alike], axis=1) == [0, 1]) > 0.9
    assert_array_equal(columns[-4:, 0], [2, 3, 4, 5])
    assert np.median(np.abs(expected[:, 0].astype(float))) < 1


def test_a_row_off_a_curve_is_found_among_ordinary_values():
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, 600)
    X = np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, 0.03, (600, 2))
    X[:3] = [0, 0], [0.5, 0.3], [-0.4, 0.4]
    assert set(np.argsort(ParzenDensity().fit(X).novelty(X))[:3]) == {0, 1, 2}


@pytest.mark.parametrize(
    "make",
    [
        lambda rng, n: rng.standard_t(2, (n, 3)),
        lambda rng, n: rng.normal(size=(n, 40)),
        lambda rng, n: np.where(rng.random((n, 4)) < 0.2, np.nan, rng.lognormal(size=(n, 4))),
    ],
    ids=["heavy", "wide", "gaps"],
)
def test_it_is_a_p_value_on_clean_rows(make):
    rng = np.random.default_rng(0)
    train = make(rng, 400)
    model = ParzenDensity().fit(train)
    assert_allclose(np.sort(model.novelty(train)), np.arange(1, 401) / 400, atol=0.02)
    new = model.novelty(make(rng, 2000))
    assert stats.kstest(new, "uniform").statistic < 0.1
    assert np.mean(new < 0.05) < 0.08


def test_it_keeps_its_level_on_a_short_and_wide_table():
    rng = np.random.default_rng(0)
    found = ParzenDensity().fit(rng.normal(size=(80, 100))).novelty(rng.normal(size=(500, 100)))
    assert 0.4 < found.mean() < 0.6


@pytest.mark.parametrize("bandwidth", ["auto", "scott"])
def test_rows_that_are_all_far_out_are_still_ranked(bandwidth):
    model = ParzenDensity(bandwidth).fit(np.random.default_rng(0).normal(size=(200, 3)))
    found = model.novelty(np.outer([8, 9, 20, 1e3, 1e6, 1e9], [1, 0, 0]))
    assert (np.diff(found) < 0).all()
    assert 0 < found[-1] < found[0] <= 1 / 201


def test_a_row_alone_is_as_in_a_batch(fitted):
    rows = pd.concat([people(600)[:3], people(5, 1).assign(debt=[np.nan, 0, 1e9, 5, 0])], ignore_index=True)
    novelty, reasons = fitted.novelty(rows), fitted.reasons(rows)
    for at in range(len(rows)):
        assert_allclose(fitted.novelty(rows[at : at + 1]), novelty[at], rtol=1e-6)
        alone = fitted.reasons(rows[at : at + 1])
        assert_array_equal(alone.columns[0], reasons.columns[at])
        assert_array_equal(alone.expected[0], reasons.expected[at])
        assert_allclose(alone.effects[0], reasons.effects[at], atol=1e-7)


@pytest.mark.parametrize(
    ("column", "value", "tolerance"),
    [("weight", 7000.0, 10), ("weight", 1e30, 10), ("height", 1.7, 10), ("born", pd.Timestamp("1880-01-01"), None)],
)
def test_a_wrong_cell_is_named_with_the_value_that_belongs_there(fitted, column, value, tolerance):
    true = people(40, 1)
    columns, expected, effects = fitted.reasons(true.assign(**{column: value}), 2)
    assert (true.columns[columns[:, 0]] == column).all()
    assert np.median(effects[:, 1]) < 2 < effects[:, 0].min()
    if tolerance:
        assert_allclose(expected[:, 0].astype(float), true[column], atol=tolerance)
    else:
        assert all(1982 < day.year < 1992 for day in expected[:, 0])


def test_two_wrong_cells_do_not_hide_each_other_and_levels_are_named_too(fitted):
    tall = people(200, 1).query("height > 180")
    columns, expected, _ = fitted.reasons(tall.assign(height=1800.0, size="huge"), 2)
    assert (np.sort(columns, axis=1) == [0, 3]).all()
    assert set(expected[columns == 3]) == {"large"}
    assert_allclose(expected[columns == 0].astype(float), tall["height"], atol=10)
    assert np.mean(fitted.reasons(tall.query("height < 186").assign(size="small"), 1).columns == 3) > 0.8
    assert (fitted.reasons(tall.assign(weight=np.nan), 1).columns == 1).all()


def test_a_skewed_column_is_not_the_reason_for_everything(fitted):
    in_debt = people(300, 1).query("debt > 0")
    assert np.mean(fitted.reasons(in_debt.assign(weight=in_debt["weight"] + 60), 1).columns == 1) > 0.9


def test_reasons_on_tiny_tables_and_mistakes():
    X = np.array([[0.0, 1], [1, 2], [2, 2]])
    assert ParzenDensity().fit(X).reasons([[1, 500]], 5).columns.tolist() == [[1, 0]]
    with pytest.raises(InputError, match="auto"):
        ParzenDensity("scott").fit(X).reasons(X)
    with pytest.raises(InputError, match="positive"):
        ParzenDensity().fit(X).reasons(X, 0)


def test_new_records_in_many_skewed_columns_raise_no_extra_alarms():
    rates = []
    for seed in range(3):
        X = np.random.default_rng(seed).lognormal(size=(560, 200))
        model = ParzenDensity().fit(X[:60])
        rates.append(np.mean(model.novelty(X[60:]) < 0.1))
    assert np.mean(rates) < 0.12
    X[:, 0] = 1e4
    assert np.mean(model.novelty(X[60:]) < 0.1) > 0.95


def test_a_town_in_the_wrong_country_is_found_among_many_columns():
    rng = np.random.default_rng(0)
    towns = rng.integers(12, size=1400)
    countries = towns // 3
    countries[:4] = (countries[:4] + 1) % 4
    table = pd.DataFrame(rng.normal(size=(1400, 9))).add_prefix("x")
    table["town"] = np.array(list("abcdefghijkl"))[towns]
    table["country"] = np.array(list("wxyz"))[countries]
    model = ParzenDensity().fit(table[:400])
    assert (model.novelty(table[:4]) < 0.03).all()
    assert 0.02 < np.mean(model.novelty(table[400:]) < 0.05) < 0.08


@pytest.mark.parametrize("zone", ["+05:30", "Asia/Kolkata", "dateutil/Asia/Kolkata"])
def test_an_expected_time_is_in_the_tables_zone(zone):
    table = pd.DataFrame({"at": pd.date_range("2020", periods=60, freq="7h", tz=zone)})
    expected = ParzenDensity().fit(table).reasons(table[:1], k=1).expected.item()
    assert expected.utcoffset() == pd.Timedelta("5h 30min")
