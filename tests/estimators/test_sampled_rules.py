"""Made-up rows keep what held in every training row, unless it could be chance."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from parzen import ParzenDensity


def drawn(table, count=3000, given=None, **settings):
    return ParzenDensity(**settings).fit(table).sample_table(count, given, random_state=0)


def loans(rows=300):
    rng = np.random.default_rng(0)
    start = pd.Timestamp("2024-01-01", tz="Asia/Tokyo") + pd.to_timedelta(rng.integers(0, 700, rows), "D")
    price = rng.lognormal(4, 1, rows).round(2)
    return pd.DataFrame(
        {
            "start": start,
            "end": start + pd.to_timedelta(rng.integers(1, 15, rows), "D"),
            "price": price,
            "paid": (price * np.minimum(rng.uniform(0.5, 1.3, rows), 1)).round(2),
            "fee": (price * rng.uniform(0.7, 0.99, rows)).round(2),
        }
    )


def towns(n_towns, n_countries, rows):
    rng = np.random.default_rng(0)
    town = rng.integers(n_towns, size=rows)
    country = town % n_countries
    return pd.DataFrame(
        {
            "town": [f"town {each}" for each in town],
            "country": [f"country {each}" for each in country],
            "dialling_code": 30 + 7 * country,
            "continent": np.where(country % 2, "north", "south"),
            "rent": rng.normal(country, 2),
        }
    )


@pytest.mark.parametrize("settings", [{}, {"bounds": {"month": (1, 12)}}, {"periods": {"month": 12}}, {"bandwidth": 1}])
def test_a_small_set_keeps_its_values_in_their_shares(settings):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "month": rng.integers(1, 13, 250),
            "stars": rng.choice([1, 2, 3, 4, 5], 250, p=[0.2, 0.02, 0.08, 0.2, 0.5]),
            "plan": rng.choice([4.99, 9.99, 49, 120], 250),
        }
    )
    found = drawn(table, 10_000, **settings)
    for name in table:
        shares = table[name].value_counts(normalize=True).sort_index()
        assert set(found[name]) == set(shares.index)
        assert_allclose(found[name].value_counts(normalize=True).sort_index(), shares, atol=0.02)


def test_whole_numbers_that_seldom_repeat_are_not_a_set():
    table = pd.DataFrame({"age": np.random.default_rng(0).integers(18, 90, 60)})
    assert np.mean(~drawn(pd.concat([table.assign(x=np.arange(60) / 7)] * 3))["age"].isin(table["age"])) > 0.2


@pytest.mark.parametrize("given", [None, {"price": 5.0}, {"paid": 300.0, "end": "2024-01-05T00:00+09:00"}])
def test_an_order_holds(given):
    table = loans()
    found = drawn(table, given=given)
    assert (found["start"] < found["end"]).all()
    assert (found["paid"] <= found["price"]).all()
    assert (found["fee"] < found["price"]).all()
    assert found.dtypes.equals(table.dtypes)
    assert (found["start"] == found["start"].dt.normalize()).all()
    if given is None:
        assert np.mean(found["paid"] == found["price"]) > 0.1
        assert_allclose(found["price"].median(), table["price"].median(), rtol=0.15)


@pytest.mark.parametrize("kind", ["stamps", "text", "objects"])
def test_a_zone_is_kept(kind):
    days = pd.Series(pd.date_range("2024-01-01", periods=400, tz="Europe/Berlin"))
    forms = {"stamps": days, "text": days.dt.strftime("%Y-%m-%dT09:00+05:30"), "objects": days.astype(object)}
    found = drawn(pd.DataFrame({"day": forms[kind], "x": np.arange(400.0)}), 500)["day"]
    assert found.dtype == forms[kind].dtype
    if kind == "text":
        assert found.str.endswith("T09:00:00+05:30").all()
    else:
        assert {str(day.tzinfo) for day in found} == {"Europe/Berlin"}
        assert np.mean([day.hour == 0 for day in found]) > 0.98


def test_a_long_chain_of_orders_holds():
    running = np.random.default_rng(0).exponential(size=(150, 25)).cumsum(axis=1)
    assert (np.diff(drawn(running, 500), axis=1) > 0).all()


def test_an_order_that_only_the_ranges_make_is_no_rule():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"small": rng.normal(0, 1, 100), "large": rng.normal(7, 1, 100)})
    assert drawn(table, given={"small": 12})["large"].median() < 11


@pytest.mark.parametrize(("n_towns", "n_countries", "rows"), [(12, 4, 200), (400, 30, 2500)])
@pytest.mark.parametrize("given", [None, {"country": "country 1"}, {"town": "town 2"}])
def test_a_level_stays_with_its_parent(n_towns, n_countries, rows, given):
    table = towns(n_towns, n_countries, rows)
    found = drawn(table, given=given)
    names = ["town", "country", "dialling_code", "continent"]
    assert set(found[names].itertuples(index=False)) <= set(table[names].itertuples(index=False))
    if given is None:
        shares = [each["country"].value_counts(normalize=True).sort_index() for each in (found, table)]
        assert_allclose(*shares, atol=0.04)


def test_one_exception_undoes_a_rule_also_in_a_later_batch():
    table = loans()[["start", "end"]]
    model = ParzenDensity().fit(table)
    model.sample_table(1)
    found = model.partial_fit(table[:1].assign(end=table["start"][:1] - pd.Timedelta(days=3))).sample_table(3000)
    assert (found["end"] < found["start"]).any()


def test_a_gap_can_be_given():
    rng = np.random.default_rng(0)
    is_open = rng.random(400) < 0.3
    table = pd.DataFrame(
        {
            "age": rng.normal(np.where(is_open, 5, 50), 2),
            "end": np.where(is_open, np.nan, rng.normal(size=400)),
            "cause": np.where(is_open, None, rng.choice(["sold", "lost"], 400)),
        }
    )
    model = ParzenDensity().fit(table)
    for name in "end", "cause":
        found = model.sample_table(1000, {name: None}, random_state=0)
        assert found[name].isna().all()
        assert np.mean(found["age"] < 15) > 0.9
    assert np.mean(model.sample_table(1000, {"end": 0.0}, random_state=0)["age"] > 15) > 0.95
    assert model.sample_table(5, {"age": np.nan})["age"].isna().all()
