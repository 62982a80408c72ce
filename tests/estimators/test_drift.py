import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2_contingency

import parzen
from parzen import GRNNRegressor, ParzenDensity, PNNClassifier, load, save
from parzen.insight.drift import _largest_ratios


def table(count, rng):
    X = pd.DataFrame(rng.normal(size=(count, 3)), columns=list("abc"))
    return X.assign(
        income=np.exp(rng.normal(10, 0.7, count)),
        rare=(rng.random(count) < 0.01) * 1,
        age=np.where(rng.random(count) < 0.1, np.nan, rng.integers(20, 70, count)),
        region=rng.choice(list("nsew"), count),
        shop=[f"s{each}" for each in rng.zipf(1.2, count) % 900],
    )


@pytest.fixture(scope="module", params=["full", "compact"])
def model(request):
    rng = np.random.default_rng(0)
    X = table(4000, rng)
    full = PNNClassifier().fit(X, np.log(X.income) + X.a + rng.normal(size=len(X)) < 9.5)
    return full if request.param == "full" else full.compact()


@pytest.mark.parametrize("count", [1, 20, 2000])
def test_false_alarms_stay_at_the_level(count):
    alarms = []
    for rng in map(np.random.default_rng, range(60)):
        alarms.append(GRNNRegressor(1.0).fit(table(500, rng), rng.normal(size=500)).drift(table(count, rng)).p_value)
    assert np.mean(np.array(alarms) <= 0.05) < 0.12
    assert count == 1 or np.mean(np.array(alarms) <= 0.8) > 0.1


@pytest.mark.parametrize(("count", "unevenness"), [(30, 0), (600, 2)])
def test_few_rows_or_uneven_weights_raise_few_alarms(count, unevenness):
    alarms = []
    for rng in map(np.random.default_rng, range(60)):
        weights = rng.lognormal(0, unevenness, count)
        model = GRNNRegressor(1.0).fit(table(count, rng), rng.normal(size=count), sample_weight=weights)
        alarms.append(bool(model.drift(table(1000, rng)).columns))
    assert np.mean(alarms) < 0.12


def test_a_like_batch_is_quiet(model):
    found = [model.drift(table(2000, np.random.default_rng(seed))) for seed in range(1, 9)]
    assert sum(bool(each.columns) for each in found) <= 2
    assert_allclose(found[0].before, found[0].after, atol=0.03)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("income", lambda values: values * 0.8),
        ("b", lambda values: values * 1.3),
        ("age", lambda values: values.mask(values.index % 8 == 0)),
        ("region", lambda values: values.mask(values.index % 40 == 0, "abroad")),
        ("shop", lambda values: values.replace("s1", "s2")),
    ],
)
def test_a_changed_column_is_named(model, name, change):
    X = table(2000, np.random.default_rng(1))
    found = model.drift(X.assign(**{name: change(X[name])}))
    assert found.p_value < 0.001
    assert found.columns[0] == name
    assert found.shares[X.columns.get_loc(name)] > 0.8
    assert found.shares.sum() == pytest.approx(1)
    if name == "income":
        assert found.after[1] > found.before[1] + 0.02


def test_new_subjects_and_later_dates_are_no_drift():
    def visits(rng, year):
        subjects = np.repeat(np.arange(60), 15)
        days = pd.Timestamp(year, 1, 1) + pd.to_timedelta(rng.integers(0, 365, 900), "D")
        return pd.DataFrame({"height": rng.normal(size=60)[subjects], "dose": rng.random(900), "day": days}), subjects

    alarms = 0
    for rng in map(np.random.default_rng, range(20)):
        X, subjects = visits(rng, 2020)
        alarms += bool(GRNNRegressor(1.0).fit(X, X.dose, groups=subjects).drift(visits(rng, 2021)[0]).columns)
    assert alarms <= 3


def test_a_density_has_no_predictions_to_move():
    X = np.random.default_rng(0).normal(size=(600, 2))
    found = ParzenDensity("scott").fit(X[:300]).drift(X[300:] + np.array([0, 1]))
    assert (found.columns, found.before) == (["x1"], None)


def test_the_ratio_is_the_g_test():
    expected = chi2_contingency([[30, 70], [20, 180]], correction=False, lambda_=0).statistic
    assert _largest_ratios(np.array([[30, 70]]), np.array([50, 250]), np.eye(2)) == pytest.approx(expected)


@pytest.mark.parametrize("kind", [GRNNRegressor, parzen.SRDERegressor])
def test_the_digest_follows_the_data_and_not_its_order(kind, tmp_path):
    X = table(80, np.random.default_rng(0)).drop(columns="shop")
    model = kind().fit(X, X.a)
    assert model.provenance_.version == parzen.__version__
    assert kind(random_state=1).fit(X[::-1], X.a[::-1]).provenance_ == model.provenance_
    assert kind().fit(X, X.a.mask(X.index == 7, 0)).provenance_ != model.provenance_
    assert kind().fit(X.assign(b=X.b.mask(X.index == 7, 0)), X.a).provenance_ != model.provenance_
    save(model, tmp_path / "model")
    assert load(tmp_path / "model").provenance_ == model.provenance_
    assert model.provenance_.digest.encode() in (tmp_path / "model").read_bytes()
