"""The learned model, where the sample is a small part of the rows."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import parzen
import parzen.dask as pdask
from parzen import GRNNRegressor, PNNClassifier
from parzen.errors import InputError
from tests.samples import rmse, subjects

NOISE = 0.3
EFFECTS = np.random.default_rng(0).normal(size=150)


def shops(count, seed):
    """A sample of 300 has two rows of each shop, which cannot show its effect."""
    rng = np.random.default_rng(seed)
    shop, x = rng.integers(len(EFFECTS), size=count), rng.normal(size=count)
    signal = np.sin(2 * x) + EFFECTS[shop]
    X = pd.DataFrame({"x": x, "shop": pd.Categorical.from_codes(shop, [f"{at:03}" for at in range(len(EFFECTS))])})
    return X, signal + NOISE * rng.normal(size=count), signal


def fitted(estimator, X, y, groups=None, sample_rows=300):
    parts = dd.from_pandas(X.assign(target=y, told=groups), 3)
    told = None if groups is None else parts.told
    return pdask.fit(estimator, parts[list(X)], parts.target, groups=told, sample_rows=sample_rows)


@pytest.fixture(scope="module")
def connected(cluster):
    with Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def regressor(connected):
    X, y, _ = shops(6000, 0)
    return fitted(GRNNRegressor(text=False), X, y)


@pytest.fixture(scope="module")
def new():
    X, y, _ = shops(2000, 1)
    return X, dd.from_pandas(X, 2), y


def test_every_row_counts_and_the_errors_are_as_stated(regressor, new):
    _, parts, y = new
    (means, spreads), (lower, upper), quantiles = dask.compute(
        pdask.predict(regressor, parts, return_std=True),
        pdask.predict_interval(regressor, parts, 0.8),
        pdask.predict_quantiles(regressor, parts, [0.1, 0.9]),
    )
    assert rmse(means, y) < 1.06 * NOISE
    assert np.std((y - means) / spreads) == pytest.approx(1, abs=0.12)
    assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(0.8, abs=0.06)
    assert quantiles.columns.tolist() == ["0.1", "0.9"]
    assert_allclose(quantiles, np.c_[lower, upper])


def test_the_number_of_workers_changes_nothing(connected, regressor, new):
    X, y, _ = shops(6000, 0)
    here = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with Client(processes=False, n_workers=1, threads_per_worker=1, protocol="tcp", **here):
        on_one = pdask.predict(fitted(GRNNRegressor(text=False), X, y), new[1]).compute()
    assert_array_equal(pdask.predict(regressor, new[1]).compute(), on_one)


def test_a_compact_model_is_an_ordinary_one(regressor, new, tmp_path):
    X, _, y = new
    pdask.save(regressor, tmp_path / "sharded")
    parzen.save(pdask.load(tmp_path / "sharded").compact(), tmp_path / "small.parzen")
    small = parzen.load(tmp_path / "small.parzen")
    assert type(small) is GRNNRegressor
    assert small.prototypes_.counts.sum() == pytest.approx(6000)
    assert rmse(small.predict(X), y) < 1.12 * NOISE
    lower, upper = small.predict_interval(X)
    assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(0.9, abs=0.06)

    runtime = pytest.importorskip("onnxruntime")
    parzen.to_onnx(small, tmp_path / "small.onnx")
    inputs = {"x": X.x.to_numpy(), "shop": X.shop.to_numpy(str)}
    (exported,) = runtime.InferenceSession(tmp_path / "small.onnx").run(["prediction"], inputs)
    assert_allclose(exported.ravel(), small.predict(X), atol=1e-3)


def test_newton_steps_see_every_row_and_a_rare_class_keeps_its_share(connected):
    (X, _, signal), (queries, _, truth) = shops(9000, 0), shops(2000, 1)
    labels = np.random.default_rng(2).random(len(X)) < expit(1.5 * signal - 4)
    model = fitted(PNNClassifier(text=False), X, labels)
    wanted = expit(1.5 * truth - 4)
    sharded = pdask.predict_proba(model, dd.from_pandas(queries, 1)).compute().to_numpy()
    for found in sharded[:, 1], model.compact().predict_proba(queries)[:, 1]:
        assert found.mean() == pytest.approx(wanted.mean(), rel=0.2)
        assert np.corrcoef(found, wanted)[0, 1] > 0.85


@pytest.mark.parametrize("columns", [["x"], ["x", "paciente"]])
def test_groups_span_shards_and_tell_a_query(connected, tmp_path, columns):
    """A subject's effect has a spread of 1.5, and the noise of 0.3."""
    X, y = subjects(400, 7, as_text=False)
    is_later = np.arange(len(y)) % 7 == 0
    order = np.random.default_rng(0).permutation(np.flatnonzero(~is_later))
    train = X.iloc[order].reset_index(drop=True)
    pdask.save(fitted(GRNNRegressor(), train[columns], y[order], train.paciente, sample_rows=400), tmp_path)
    model = pdask.load(tmp_path)
    assert model.group_columns_ == columns[1:]

    for (queries, truth), error in ((X[is_later], y[is_later]), 0.5), (subjects(400, 1, False, first=1000), 1.7):
        parts = dd.from_pandas(queries, 2)
        means, spreads = dask.compute(*pdask.predict(model, parts[columns], True, groups=parts.paciente))
        assert rmse(means, truth) < error
        assert 0.6 < np.std((truth - means) / spreads) < 1.15  # known groups err on the wide side, as in one process


@pytest.mark.parametrize("jitter", [0, 1e-3])
def test_copies_in_other_shards_leave_with_a_held_out_row(connected, jitter):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2000, 3)), columns=list("abc"))
    y = (np.sin(2 * X.a) + X.b * X.c + NOISE * rng.normal(size=len(X))).to_numpy()
    copies = np.tile(np.arange(1000), 3)
    train = X.iloc[copies].reset_index(drop=True) + jitter * rng.normal(size=(3000, 3))
    model = fitted(GRNNRegressor(), train, y[copies], sample_rows=400)
    means, spreads = dask.compute(*pdask.predict(model, dd.from_pandas(X[1000:], 1), return_std=True))
    assert rmse(means, y[1000:]) < 1.35 * NOISE
    assert np.std((y[1000:] - means) / spreads) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("sample_rows", [500, 5000])
def test_given_widths_get_intervals_for_several_targets(connected, sample_rows):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(4000, 1))
    y = np.c_[np.sin(6 * X), X] + [0.1, 1] * rng.normal(size=(4000, 2))
    model = pdask.fit(GRNNRegressor(0.01), da.from_array(X[:3000], (1000, 1)), y[:3000], sample_rows=sample_rows)
    bounds = pdask.predict_quantiles(model, da.from_array(X[3000:], (600, 1)), [0.05, 0.95]).compute()
    assert_allclose(np.mean((bounds[..., 0] < y[3000:]) & (y[3000:] < bounds[..., 1]), axis=0), 0.9, atol=0.05)
    with pytest.raises(InputError, match="only the learned model"):
        model.compact()


def test_a_whole_model_answers_as_on_one_machine(connected):
    X, y = subjects(30, 4, as_text=True)
    model = GRNNRegressor(0.5).fit(X[["x"]], np.c_[y, -y], groups=X.paciente)
    parts = dd.from_pandas(X, 2)
    found = dask.compute(*pdask.predict(model, parts[["x"]], True, groups=parts.paciente))
    assert_allclose(found, model.predict(X[["x"]], True), atol=1e-6)
    quantiles = pdask.predict_quantiles(model, parts[["x"]], [0.2, 0.7]).compute()
    assert quantiles.columns.tolist() == ["0:0.2", "0:0.7", "1:0.2", "1:0.7"]
    assert_allclose(quantiles, model.predict_quantiles(X[["x"]], [0.2, 0.7]).reshape(-1, 4), atol=1e-6)


def test_mistakes_are_named(regressor, new):
    parts = new[1]
    for ask, message in [
        (
            lambda: pdask.predict(GRNNRegressor(1).fit(new[0], new[2]), parts, groups=parts.shop),
            "knows no groups by name",
        ),
        (lambda: pdask.predict_quantiles(regressor, parts, [0, 1]), "between 0 and 1"),
        (lambda: pdask.predict(PNNClassifier(), parts, return_std=True), "has no return_std"),
        (lambda: pdask.fit(GRNNRegressor(), parts, parts.x, groups=new[0].shop), "groups must be a Dask collection"),
        (lambda: pdask.fit(GRNNRegressor(), parts, parts.x, groups=parts.x.where(parts.x > 0)), "groups has a gap"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            ask()
