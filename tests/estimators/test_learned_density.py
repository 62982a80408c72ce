"""The default density: hard shapes, mixed rows, and the properties of any density."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.mixture import GaussianMixture

from parzen import ParzenDensity, SRDEDensity, load, save
from parzen.errors import InputError

SHAPES = {
    "normal": lambda rng, n: rng.normal(50, 3, n),
    "skewed": lambda rng, n: rng.lognormal(0, 0.8, n),
    "edge": lambda rng, n: rng.exponential(2, n),
    "two scales": lambda rng, n: rng.normal(size=n) * rng.choice([0.1, 2], n),
    "rounded": lambda rng, n: rng.poisson(4, n).astype(float),
    "heavy": lambda rng, n: rng.standard_t(4, n),
}
tables = st.tuples(st.sampled_from(list(SHAPES)), st.sampled_from([5, 40, 400]), st.integers(0, 99))
few = settings(max_examples=12)


def pair(shape, rows, seed):
    rng = np.random.default_rng(seed)
    first = SHAPES[shape](rng, rows)
    return np.column_stack([first, stats.zscore(first) + rng.normal(size=rows)])


def nodes(values, count):
    """Dense among the values, and reaching far beyond them."""
    return np.median(values) + values.std() / 3 * np.sinh(np.linspace(-9, 9, count))


def soils(rows=900, seed=0):
    rng = np.random.default_rng(seed)
    soil = rng.choice(["clay", "sand", "loam"], rows, p=[0.5, 0.3, 0.2])
    depth = (rng.lognormal(0, 0.3, rows) * np.where(soil == "clay", 4, 1)).round(2)
    return pd.DataFrame(
        {
            "soil": soil,
            "depth": depth,
            "ph": np.where(rng.random(rows) < 0.2, np.nan, (6 + depth / 3 + rng.normal(0, 0.2, rows)).round(1)),
            "worms": rng.poisson(depth).astype("int32"),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, rows), "D"),
            "is_wet": depth + rng.normal(size=rows) > 3,
            "grade": pd.Categorical(rng.integers(1, 4, rows), [3, 2, 1], ordered=True),
        }
    )


@pytest.fixture(scope="module")
def mixed():
    return ParzenDensity().fit(soils())


@few
@given(tables)
def test_it_integrates_to_one_and_the_cdf_is_its_integral(table):
    values = pair(*table)[:, 0]
    model, grid = ParzenDensity().fit(values[:, None]), nodes(values, 40_001)
    below = np.r_[0, np.cumsum(np.exp(model.score_samples((grid[1:, None] + grid[:-1, None]) / 2)) * np.diff(grid))]
    assert_allclose(below[-1], 1, atol=3e-3)
    at = np.arange(-0.5, 20) if table[0] == "rounded" else grid[::400]  # a shared value's step counts whole
    assert_allclose(model.cdf(at), np.interp(at, grid, below), atol=3e-3)


@few
@given(tables)
def test_a_marginal_is_the_integral_over_the_other_column_and_so_is_a_gap(table):
    X = pair(*table)
    model, grid = ParzenDensity().fit(X), nodes(X[:, 1], 4001)
    for value in X[:3, 0]:
        integral = np.trapezoid(np.exp(model.score_samples(np.c_[np.full(len(grid), value), grid])), grid)
        assert_allclose(model.marginal([0]).score_samples([[value]]), np.log(integral), atol=5e-3)
        assert_allclose(model.score_samples([[value, np.nan]]), np.log(integral), atol=5e-3)


@few
@given(tables)
def test_samples_follow_it(table):
    X = pair(*table)
    model = ParzenDensity(bounds={0: (None, None)}).fit(X)
    draws = model.sample(3000, random_state=0)
    assert stats.kstest(draws[:, 1], model.marginal([1]).cdf).pvalue > 1e-4
    at = np.arange(-0.5, 20) if table[0] == "rounded" else np.sort(draws[:, 0])[::30]
    assert_allclose(model.marginal([0]).cdf(at), (draws[:, :1] <= at).mean(axis=0), atol=0.04)


@few
@given(tables, st.sampled_from([1e-9, 2.54, 1e12]))
def test_a_change_of_unit_moves_it_only_by_the_jacobian(table, unit):
    X, new = pair(*table), pair(table[0], 20, 100)
    scaled = ParzenDensity().fit(X * [unit, 1]).score_samples(new * [unit, 1])
    assert_allclose(scaled + np.log(unit), ParzenDensity().fit(X).score_samples(new), atol=2e-3, rtol=1e-4)


def test_heavy_tails():
    rng = np.random.default_rng(0)
    train, test = rng.standard_t(2, (1000, 1)), rng.standard_t(2, (20_000, 1))
    found = ParzenDensity().fit(train).score_samples(test).mean()
    truth = stats.t(2).logpdf(test).mean()
    assert truth - 0.05 < found < truth + 0.01  # only what is no density can beat the truth


@pytest.mark.parametrize("kind", ["two scales", "correlated"])
def test_no_worse_than_a_mixture_chosen_by_bic(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 2)) * rng.choice([0.05, 3], (6000, 1))
    X = X if kind == "two scales" else rng.multivariate_normal(np.zeros(5), 0.99 + 0.01 * np.eye(5), 6000)
    rival = min((GaussianMixture(k, random_state=0).fit(X[:1000]) for k in range(1, 6)), key=lambda g: g.bic(X[:1000]))
    gain = ParzenDensity().fit(X[:1000]).score_samples(X[1000:]).mean() - rival.score(X[1000:])
    assert -0.01 < gain / X.shape[1] < 0.02  # the rival is of the true family


def test_a_column_that_is_never_negative_has_an_edge():
    model = ParzenDensity().fit(np.random.default_rng(0).exponential(size=(2000, 1)))
    assert_allclose(np.exp(model.score_samples([[0], [1e-4], [0.01], [0.05]])), 1, atol=0.2)
    assert model.cdf(0) < 1e-3
    assert model.sample(5000, random_state=0).min() >= 0
    assert -1e300 < model.score_samples([[-1e200]])[0] < model.score_samples([[-0.1]])[0] < -6


def test_stated_bounds():
    shares = pd.DataFrame({"share": np.random.default_rng(0).beta(2, 1, 2000)})
    model = ParzenDensity(bounds={"share": (0, 1)}).fit(shares)
    found = np.exp(model.score_samples(pd.DataFrame({"share": [0.5, 0.99, 1, 1.01]})))
    assert_allclose(found[[0, 1, 3]], [1, 1.98, 0], rtol=0.15, atol=1e-3)
    assert 1 < found[2] < 4  # on the bound itself, the kernels have only a row or two to go by
    assert model.sample_table(5000, random_state=0)["share"].between(0, 1).all()
    for fit in ParzenDensity(bounds={"share": (0, 1)}).fit, model.partial_fit:
        with pytest.raises(InputError, match=r"'share'.*outside its bounds"):
            fit(shares * 2)


@pytest.mark.parametrize("concentration", [0.01, 4])
def test_angles(concentration):
    angles = np.degrees(np.random.default_rng(0).vonmises(0, concentration, (2000, 1))) % 360
    model, grid = ParzenDensity(periods={0: 360}).fit(angles), np.linspace(0, 360, 721)
    found = np.exp(model.score_samples(grid[:, None]))
    assert_allclose(found, np.radians(stats.vonmises(concentration).pdf(np.radians(grid))), atol=0.15 * found.max())
    assert_allclose([found[-1], np.trapezoid(found, grid)], [found[0], 1], rtol=2e-3)
    assert np.abs(np.diff(found)).max() < 0.03 * found.max()
    assert_allclose(model.cdf([0, 180, 360]), [0, 0.5, 1], atol=0.03)
    assert stats.kstest(model.sample(3000, random_state=0)[:, 0], model.cdf).pvalue > 1e-3


def test_the_chances_of_the_levels_add_up(mixed):
    rows = pd.concat([soils(1, 1)] * 4, ignore_index=True).assign(soil=["clay", "sand", "loam", "never seen"])
    assert_allclose(
        np.exp(mixed.score_samples(rows)).sum(), np.exp(mixed.score_samples(rows[:1].assign(soil=None))), 1e-3
    )
    chances = np.exp(mixed.marginal("soil").score_samples(rows[["soil"]]))
    assert_allclose(chances, [0.5, 0.3, 0.2, 0], atol=0.04)


def test_a_gap_in_any_batch_is_the_marginal(mixed):
    new = soils(40, 1)
    expected = mixed.marginal(["ph", "soil", "day"]).score_samples(new[["ph", "soil", "day"]])
    gappy = new.assign(depth=np.nan, worms=np.nan, is_wet=None, grade=None)
    assert_allclose(mixed.score_samples(gappy), expected, atol=1e-3)
    assert_allclose(mixed.score_samples(gappy[3:4]), mixed.score_samples(gappy)[3:4], atol=1e-7)


def test_sampled_frames_are_like_the_table(mixed, tmp_path):
    save(mixed, tmp_path / "model")
    table, drawn = soils(), load(tmp_path / "model").sample_table(4000, random_state=0)
    pd.testing.assert_frame_equal(drawn, mixed.sample_table(4000, random_state=0))
    pd.testing.assert_series_equal(drawn.dtypes, table.dtypes)
    assert drawn["worms"].min() == 0
    assert (drawn["day"] == drawn["day"].dt.normalize()).all()
    assert_array_equal(drawn["depth"], drawn["depth"].round(2))
    assert_allclose(drawn["ph"].isna().mean(), 0.2, atol=0.04)
    numbers = ["depth", "ph", "worms", "is_wet"]
    assert_allclose(drawn[numbers].corr(), table[numbers].corr(), atol=0.1)
    assert_allclose(drawn.groupby("soil")["depth"].median(), table.groupby("soil")["depth"].median(), rtol=0.08)


def test_given_values(mixed):
    drawn = mixed.sample_table(2000, {"soil": "sand", "day": "2024-03-01"}, random_state=0)
    assert (drawn["soil"] == "sand").all()
    assert (drawn["day"] == "2024-03-01").all()
    assert_allclose(drawn["depth"].median(), 1, rtol=0.1)
    deep = mixed.sample_table(2000, {1: 4.5}, random_state=0)
    assert (deep["soil"] == "clay").mean() > 0.97
    assert_allclose([deep["ph"].mean(), deep["ph"].std()], [7.5, 0.2], atol=0.07)


def test_polars_types_are_kept():
    frame = pl.from_pandas(soils(200).drop(columns="grade")).with_columns(
        pl.col("soil").cast(pl.Enum(["sand", "loam", "clay"])),
        pl.col("day").dt.replace_time_zone("Asia/Tokyo"),
        date=pl.col("day").dt.date(),
        span=pl.duration(hours=pl.col("worms")),
    )
    drawn = ParzenDensity().fit(frame).sample_table(50, random_state=0)
    assert drawn.schema == frame.schema
    assert (drawn["day"].dt.time() == datetime.time()).all()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model: model.sample_table(1, {"soil": "peat"}), "no level 'peat'"),
        (lambda model: model.sample_table(1, {"height": 1}), "no column 'height'"),
        (lambda model: model.sample_table(1, {"depth": "deep"}), "'depth'.*'deep'"),
        (lambda model: model.sample(1), "'soil'.*sample_table"),
        (lambda model: model.cdf(1), "marginal"),
        (lambda model: model.marginal(["ph", "ph"]), "only once"),
        (lambda _: ParzenDensity(bounds={"soil": (0, 1)}).fit(soils(20)), "'soil'.*numbers or dates"),
        (lambda _: ParzenDensity(bounds={"ph": (9, 1)}).fit(soils(20)), "'ph'.*below"),
        (lambda _: ParzenDensity(periods={"ph": 0}).fit(soils(20)), "'ph'.*positive"),
        (lambda _: ParzenDensity("scott", periods={0: 1}).fit([[0], [1]]), "auto"),
    ],
)
def test_mistakes_are_named(mixed, call, cause):
    with pytest.raises(InputError, match=cause):
        call(mixed)


def test_novelty_keeps_its_level_with_and_without_gaps_and_finds_odd_combinations(mixed):
    new = soils(3000, 1)
    is_flagged = mixed.novelty(new) < 0.05
    assert_allclose(is_flagged.mean(), 0.05, atol=0.02)
    assert 0.01 < is_flagged[new["ph"].isna()].mean() < 0.15
    assert np.median(mixed.novelty(new[new["soil"] == "clay"].assign(soil="sand"))) < 0.02


def test_explanations_are_rows_like_the_query(mixed):
    table = soils()
    rows, shares = mixed.explain(table[:30], 900)
    assert np.mean(rows[:, 0] == np.arange(30)) > 0.9
    assert_allclose(shares.sum(axis=1), 1)


def test_partial_fits_and_marginals_grow():
    table, new = soils(1200), soils(500, 1)
    model = ParzenDensity()
    for first in range(0, 1200, 100):
        model.partial_fit(table[first : first + 100])
    assert abs(model.score(new) - ParzenDensity().fit(table).score(new)) < 0.15 * len(new)
    depths = model.marginal("depth").partial_fit(table[["depth"]] + 100)
    assert_allclose(depths.cdf(50), 0.5, atol=0.02)


def test_a_spike_keeps_its_weight_in_a_long_table():
    values = np.r_[np.zeros(15_000), np.random.default_rng(0).lognormal(3, 1, 30_000).round(3)][:, None]
    assert_allclose(np.mean(ParzenDensity().fit(values).sample_table(4000, random_state=0) < 0.01), 1 / 3, atol=0.03)


@pytest.mark.parametrize("X", [[[3.0]], [[3.0, 0.0]] * 9, [[0, 1], [1, 1], [1, 0]] * 4, np.eye(12, 300)])
def test_tiny_constant_and_wide_tables(X):
    model, X = ParzenDensity().fit(X), np.array(X, float)
    assert np.isfinite(model.score_samples(np.r_[X, X + 1e3])).all()
    assert set(model.sample_table(30, random_state=0).ravel()) <= set(X.ravel())


def test_fixed_widths_have_marginals_too():
    X = pair("normal", 50, 0)
    model = ParzenDensity([1.0, 2.0], dtype="float64").fit(X).marginal([1])
    assert_allclose(
        model.score_samples(X[:5, 1:]), ParzenDensity(2.0, dtype="float64").fit(X[:, 1:]).score_samples(X[:5, 1:])
    )
    assert_allclose(model.cdf([0, 1]), stats.norm.cdf([[0], [1]], X[:, 1], 2).mean(axis=1))


def test_the_super_radius_density_of_ties_is_their_share_over_the_step():
    values = np.random.default_rng(0).normal(0, 4, (3000, 1)).round() / 10
    found = SRDEDensity().fit(values).score_samples(np.r_[values, [[1e-17]]])
    assert np.isfinite(found).all()
    assert_allclose(np.exp(found[-1]), np.mean(values == 0) / 0.1)
