import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.isotonic import IsotonicRegression

from parzen import GRNNRegressor, PNNClassifier, load, save
from parzen.errors import InputError

GRID = np.sort(np.r_[np.linspace(-12, 12, 97), -1e300, -9999, -999, -99, 99, 999, 9999, 1e6, 1e300])


def table(count, seed):
    """The truth is not monotone in either column, so only the constraint can make it so."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"up": rng.integers(0, 8, count), "down": rng.normal(size=count), "free": rng.normal(size=count)})
    X["kind"] = rng.choice(list("abcdefg"), count)
    score = 0.3 * X.up + np.sin(2 * X.up) - X.down * (1 + X.free) + 2 * ((X.up > 4) & (X.kind == "a")) + X.free**2
    return X.assign(down=X.down.mask(rng.random(count) < 0.05)), score.to_numpy(), rng


def assert_monotone(model, X):
    for name, direction in ("up", 1), ("down", -1):
        swept = X.loc[X.index.repeat(len(GRID))].assign(**{name: np.tile(GRID, len(X))})
        found = model.predict_proba(swept)[:, 1] if hasattr(model, "classes_") else model.predict(swept)
        steps = direction * np.diff(found.reshape(len(X), -1))
        assert steps.min() > -1e-12
        assert steps.sum(axis=1).mean() > 0.1


@pytest.mark.parametrize("count", [40, 400, 3000])
@pytest.mark.parametrize("kind", [GRNNRegressor, PNNClassifier])
def test_it_holds_everywhere_and_in_every_form(kind, count, tmp_path):
    X, score, rng = table(count, count)
    y = np.exp(score / 4) + rng.random(count) if kind is GRNNRegressor else rng.random(count) < expit(2 * score - 4)
    model = kind(monotonic_cst={"up": 1, "down": -1}).fit(X, y)
    queries = pd.concat([X[:15], table(15, 1)[0].assign(free=[np.nan, 50, -7] * 5, kind=["new", "a", None] * 5)])
    queries = queries.reset_index(drop=True)
    assert_monotone(model, queries)
    assert_monotone(model.compact(), queries)
    save(model, tmp_path / "model")
    assert_monotone(load(tmp_path / "model").partial_fit(X[:5].assign(up=3), y[5:10]), queries)


def test_one_column_is_near_isotonic_regression():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 2000)
    y = x + 2 * np.sin(1.5 * x) + 0.3 * rng.normal(size=2000)
    found = GRNNRegressor(monotonic_cst=[1]).fit(x[:, None], y).predict(x[:, None])
    assert np.std(found - IsotonicRegression().fit_transform(x, y)) < 0.12


def test_the_wrong_direction_is_flat_and_intervals_stay_honest():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 2))
    y = X[:, 0] + X[:, 1] + 0.2 * rng.normal(size=2000)
    model = GRNNRegressor(monotonic_cst=[-1, 0]).fit(X[:1000], y[:1000])
    assert_allclose(*model.predict([[-2, 0], [2, 0]]), atol=0.05)
    lower, upper = model.predict_interval(X[1000:])
    assert 0.86 < np.mean((lower < y[1000:]) & (y[1000:] < upper)) < 0.95


def test_dates_flags_and_repeated_subjects():
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(100), 6)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1000, 600), "D")
    X = pd.DataFrame({"age": rng.uniform(20, 70, 100)[subjects], "day": days, "smokes": rng.choice(["no", "yes"], 600)})
    y = (
        X.age / 20
        + rng.normal(size=100)[subjects]
        + (days.weekday > 4)
        - (X.smokes == "yes")
        + 0.1 * rng.normal(size=600)
    )
    model = GRNNRegressor(monotonic_cst={"age": 1, "day": 1, "smokes": 1}).fit(X, y)
    sweeps = {"age": np.sort(np.r_[X.age, X.age + 1e-3]), "day": days.sort_values(), "smokes": ["no", "yes"]}
    for name, values in sweeps.items():
        swept = X.iloc[[0] * len(values)].assign(**{name: values})
        assert np.diff(model.predict(swept)).min() > -1e-12


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (PNNClassifier(monotonic_cst={"up": 1}), "two classes, and there are 3"),
        (GRNNRegressor(monotonic_cst={"kind": 1}), "column 'kind': has levels in no order"),
        (GRNNRegressor(monotonic_cst={"upp": 1}), "no column 'upp'"),
        (GRNNRegressor(monotonic_cst={"up": 2}), "1, -1 or 0"),
        (GRNNRegressor(monotonic_cst=[1, 0]), "or 4 numbers"),
        (GRNNRegressor(0.5, monotonic_cst={"up": 1}), "needs bandwidth='auto'"),
    ],
)
def test_refusals(model, cause):
    with pytest.raises(InputError, match=cause):
        model.fit(table(60, 0)[0], np.arange(60) % 3)


def test_a_detection_limit_takes_its_place_among_the_numbers():
    rng = np.random.default_rng(0)
    doses = rng.uniform(0, 3, 300)
    X = pd.DataFrame({"dose": ["<0.5" if each < 0.5 else f"{each:.2f}" for each in doses]})
    model = GRNNRegressor(monotonic_cst={"dose": 1}).fit(X, doses + 2 * (doses < 0.5) + rng.normal(0, 0.1, 300))
    found = model.predict(pd.DataFrame({"dose": ["0.1", "<0.5", "0.5", "1", "3"]}))
    assert np.diff(found).min() > -1e-12
    assert found[-1] > found[0] + 0.5


def test_an_identifier_is_refused():
    X, y, _ = table(200, 0)
    with pytest.raises(InputError, match="column 'name': is ignored as an identifier"):
        GRNNRegressor(monotonic_cst={"name": 1}).fit(X.assign(name=[f"n{at}" for at in X.index]), y)
