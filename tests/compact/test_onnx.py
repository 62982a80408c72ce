"""In the real runtime."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import is_classifier

from parzen import GRNNRegressor, PNNClassifier, to_onnx
from parzen.errors import InputError


def feed(session, X):
    def values(column, is_text):
        if is_text:
            return np.array(["" if pd.isna(each) else str(each) for each in column], object)
        if column.dtype.kind == "M":
            return (column - pd.Timestamp(0)).dt.total_seconds().to_numpy()
        return column.to_numpy(float)

    return {each.name: values(X[each.name], each.type == "tensor(string)") for each in session.get_inputs()}


def assert_alike(model, X, folder):
    to_onnx(model, folder / "model.onnx")
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    for rows in X, X[:1]:
        found = dict(
            zip([each.name for each in session.get_outputs()], session.run(None, feed(session, rows)), strict=True)
        )
        if is_classifier(model):
            assert_allclose(found["probabilities"], model.predict_proba(rows), atol=1e-4)
            assert np.mean(found["prediction"] == model.predict(rows)) > 0.995
        else:
            assert_allclose(found["prediction"], model.predict(rows), rtol=1e-4, atol=1e-4)
    return session


def awkward(X):
    X = X[:400].astype({"arrears": float, "owner": object})
    X.loc[:20, "income"] = np.nan
    X.loc[15:30, "opened"] = pd.NaT
    X.loc[25:40, "shop"] = "never seen"
    X.loc[35:50, "region"] = "abroad"
    X.loc[45:55, "shop"] = None
    X.loc[50:60, "owner"] = None
    X.loc[60:65, "age"] = -9999
    X.loc[66:70, "debt"] = [0, -5, 1e12, 1e300, -1e300]
    X.loc[71:75, "arrears"] = 99999
    X.loc[76:80, "opened"] = pd.Timestamp("2030-06-01")
    return X


def test_gaps_dates_codes_and_new_levels(case, tmp_path):
    _, small, X, new, _ = case
    session = assert_alike(small, awkward(new), tmp_path)
    assert [each.name for each in session.get_inputs()] == list(X.columns)
    facts = session.get_modelmeta().custom_metadata_map
    assert facts["training_digest"] == small.provenance_.digest
    if is_classifier(small):
        assert json.loads(facts["classes"]) == list(map(str, small.classes_))


def test_priors_costs_and_pairs_of_levels(tmp_path):
    rng = np.random.default_rng(0)
    first, second = rng.integers(33, size=(2, 6000)) ** 2 // 33 + rng.integers(4, size=(2, 6000))
    X = pd.DataFrame({"a": first.astype(str), "b": second.astype(str)}).add("x")
    y = rng.normal(size=(40, 40))[first, second] > 0.5
    small = PNNClassifier(priors="uniform", costs=[[0, 1], [3, 0]]).fit(X, y).compact()
    assert len(small.schema_.level_tables) >= 2
    assert_alike(small, X[:300].assign(b=np.roll(X.b, 1)[:300]), tmp_path)
    assert_alike(small.set_params(thresholds={True: 0.8}), X[:300], tmp_path)


def test_an_array_with_a_very_smooth_target_and_a_second_one(tmp_path):
    X = np.random.default_rng(0).uniform(-2, 2, (500, 2))
    small = GRNNRegressor().fit(X, np.column_stack([np.sin(X[:, 0] * X[:, 1]), X[:, 0] ** 2])).compact()
    to_onnx(small, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert_allclose(
        session.run(None, {"x0": X[:, 0] + 0.1, "x1": X[:, 1]})[0], small.predict(X + np.array([0.1, 0])), atol=1e-4
    )


def test_refusals_name_their_cause(case, tmp_path):
    with pytest.raises(InputError, match=r"compact\(\) first"):
        to_onnx(case[0], tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_text_is_refused_by_name(tmp_path):
    X = pd.DataFrame({"remark": [f"{word} parcel number {at}" for at, word in enumerate(["fine", "broken"] * 60)]})
    small = PNNClassifier(text=["remark"]).fit(X, [0, 1] * 60).compact()
    with pytest.raises(InputError, match="column 'remark': is text"):
        to_onnx(small, tmp_path / "model.onnx")


def test_whole_hours_and_ratios_of_whole_numbers_tie_as_in_python(tmp_path):
    rng = np.random.default_rng(0)
    hours = pd.to_timedelta(rng.integers(0, 20_000, 600), "h")
    X = pd.DataFrame({"at": pd.Timestamp("2020-01-01") + hours})
    X["rooms"], X["people"] = rng.integers(1, 25, (2, 600))
    y = np.sin(X["at"].dt.hour / 4) + 3 * np.sin(4 * np.log(X.rooms / X.people)) + 0.2 * rng.normal(size=600)
    small = GRNNRegressor().fit(X, y).compact()
    assert small.schema_.pairs
    assert_alike(small, X, tmp_path)
