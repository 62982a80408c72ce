"""Counts, zeros that most rows share, and wild codes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from parzen import ParzenDensity
from parzen.errors import InputError


@pytest.mark.parametrize(("mean", "with_category"), [(1, False), (2, False), (1, True), (20, False)])
def test_counts_keep_their_shares(mean, with_category):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"k": rng.poisson(mean, 1000), "kind": rng.choice(["a", "b"], 1000)}).iloc[
        :, : 1 + with_category
    ]
    model, counts = ParzenDensity().fit(table), np.arange(table.k.max() + 1)
    shares, drawn = np.bincount(table.k) / 1000, model.sample_table(10_000, random_state=0).k
    assert_allclose(np.bincount(drawn, minlength=len(counts))[counts] / 10_000, shares, atol=0.04)
    assert counts[-1] / 2 <= drawn.max() <= 2 * counts[-1]
    assert_allclose(model.marginal("k").cdf(counts), shares.cumsum(), atol=0.04)
    assert model.novelty(table[:1].assign(k=1000))[0] < 0.02
    assert np.median(model.novelty(table)) > 0.2


@pytest.mark.parametrize("decimals", [0, 12])
def test_a_column_that_is_mostly_zero_keeps_its_zeros(decimals):
    rng = np.random.default_rng(0)
    gains = (rng.lognormal(8, 1, 1500) * (rng.random(1500) < 0.2)).round(decimals)
    model = ParzenDensity().fit(pd.DataFrame({"gain": gains, "x": rng.normal(size=1500)}))
    assert np.mean(model.sample_table(5000, random_state=0).gain == 0) == pytest.approx(0.8, abs=0.04)
    below = model.marginal("gain").cdf([-1, 0, 1e-9, 1, 10, 1e3])
    assert (np.diff(below) >= 0).all()
    assert_allclose(below[:2], [0, 0.8], atol=0.04)


def test_a_wild_code_brings_no_wilder_draws():
    values = np.r_[np.random.default_rng(0).normal(50, 5, 300), -9999, -9999]
    drawn = ParzenDensity().fit(values[:, None]).sample(5000, random_state=0)
    assert -15_100 < drawn.min() < drawn.max() < 5200
    is_ordinary = np.abs(drawn - 50) < 20
    assert is_ordinary.mean() > 0.95
    assert drawn[is_ordinary].std() == pytest.approx(5, rel=0.15)


def test_draws_keep_months_single_precision_and_the_calendar():
    rng = np.random.default_rng(0)
    days = np.r_[np.datetime64("2020-01-01") + rng.integers(300, size=180), [np.datetime64("9999-12-31")] * 20]
    table = pd.DataFrame(
        {"month": rng.integers(1, 13, 200), "x": rng.normal(size=200).round(1).astype("f4"), "day": days}
    )
    drawn = ParzenDensity(periods={"month": 12}).fit(table).sample_table(2000, random_state=0)
    assert set(drawn.month) == set(range(1, 13))
    assert_allclose(drawn.x, drawn.x.round(1), atol=1e-6)
    assert drawn.day.dt.year.between(1, 9999).all()


@pytest.mark.parametrize(("value", "cause"), [(2.5, "whole numbers"), ((1, 5), "several"), (11, "outside its bounds")])
def test_an_impossible_given_value_is_refused(value, cause):
    model = ParzenDensity(bounds={"k": (0, 10)}).fit(pd.DataFrame({"k": np.arange(40) % 8, "x": np.arange(40) / 3}))
    with pytest.raises(InputError, match=cause):
        model.sample_table(3, given={"k": value})
