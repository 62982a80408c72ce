"""Types and habits of pandas, Arrow and scikit-learn that a model meets."""

import datetime
import inspect
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import tz
from sklearn.model_selection import cross_val_predict

from parzen import GRNNRegressor, ParzenDensity, PNNClassifier, load, save
from parzen.errors import InputError

X = np.random.default_rng(0).normal(size=(40, 1)).round(2)
STAMPS = pd.Series(pd.date_range("2024-01-01", periods=40, freq="37h", tz="UTC"))
WORDS = pd.Series(["a", "b", "c", "a"] * 10)


def drawn(column, tmp_path):
    frame = pd.DataFrame({"x": X[:, 0], "c": column})
    save(ParzenDensity().fit(frame), tmp_path / "m")
    return load(tmp_path / "m").sample_table(20)["c"]


@pytest.mark.parametrize(
    "zone",
    [tz.gettz("Europe/Paris"), tz.tzutc(), tz.tzoffset(None, -12_600), "+05:30", "Asia/Tokyo"],
    ids=["dateutil", "tzutc", "tzoffset", "offset", "name"],
)
def test_samples_keep_any_kind_of_zone(tmp_path, zone):
    times = drawn(STAMPS.dt.tz_convert(zone), tmp_path)
    assert [each.utcoffset() for each in times] == [each.utcoffset() for each in times.dt.tz_convert(zone)]


def test_samples_of_an_arrow_table_keep_an_offset():
    table = pa.table({"x": X[:, 0], "t": pa.array(STAMPS).cast(pa.timestamp("us", "+05:30"))})
    assert ParzenDensity().fit(table).sample_table(3).schema == table.schema


@pytest.mark.parametrize(
    ("column", "kind"),
    [
        (WORDS.astype(pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))), str),
        (pd.Series([Decimal(at) / 4 for at in range(40)], dtype=pd.ArrowDtype(pa.decimal128(6, 2))), float),
        (STAMPS.dt.time.astype(pd.ArrowDtype(pa.time64("us"))), datetime.time),
        (pd.Series(np.arange(40.0) % 3, dtype=pd.SparseDtype(float, 0.0)), float),
        (pd.Series(pd.cut(np.arange(40), 3)), pd.Interval),
        (pd.Series(pd.cut(np.arange(40), 3)).astype("interval"), pd.Interval),
    ],
)
def test_samples_of_types_whose_names_do_not_parse(tmp_path, column, kind):
    assert all(isinstance(value, kind) for value in drawn(column, tmp_path))


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_a_long_arrow_table_of_string_views(dtype):
    words = pl.Series(["a", "b", None] * 700, dtype=dtype)
    labels = words.cast(pl.String).fill_null("none")
    frame = pl.DataFrame({"word": words, "label": labels})
    table = pa.concat_tables([pa.table(frame[:1]), pa.table(frame[1:])])
    model = PNNClassifier(0.1).fit(table.select(["word"]), table["label"])
    assert model.predict(table.select(["word"])).tolist() == labels.to_list()


def test_booleans_meet_their_own_text():
    flags = pd.DataFrame({"flag": [True, False, None] * 5})
    texts = flags.astype("string")
    labels = ["yes", "no", "gap"] * 5
    assert PNNClassifier(0.1).fit(flags, labels).predict(texts).tolist() == labels
    assert PNNClassifier(0.1).fit(texts, labels).predict(flags).tolist() == labels


@pytest.mark.parametrize(
    "settings",
    [{"priors": {"wet": 1, "dry": 3}}, {"costs": pd.DataFrame(1 - np.eye(2), ["wet", "dry"], ["wet", "dry"])}],
)
def test_settings_by_label_say_what_to_pass_where_the_labels_are_recoded(settings):
    labels = np.where(X[:, 0] > 0, "wet", "dry")
    with pytest.raises(InputError, match=r"cross_val_predict .* as an array in the order 'dry', 'wet'"):
        cross_val_predict(PNNClassifier(1.0, **settings), X, labels, method="predict_proba")


def test_looking_at_a_model_computes_nothing(monkeypatch):
    model = GRNNRegressor(1.0).fit(X, X[:, 0])
    for name in "importances", "background_of":
        monkeypatch.setattr(f"parzen.estimators.supervised.{name}", lambda *_: pytest.fail("computed"))
    assert {"predict", "bandwidth_"} <= dict(inspect.getmembers(model)).keys()
    assert "GRNNRegressor" in model._repr_html_()


@pytest.mark.parametrize("library", [pd.Series, pl.Series])
def test_labels_keep_their_zone(tmp_path, library):
    days = STAMPS.dt.tz_convert("Asia/Tokyo")[(X[:, 0] > 0).astype(int)]
    labels = library([day.to_pydatetime() for day in days])
    save(model := PNNClassifier(0.001).fit(X, labels), tmp_path / "m")
    for each in model, load(tmp_path / "m"):
        assert [day.isoformat() for day in each.predict(X)] == [day.isoformat() for day in days]
    assert model.score(X, labels) == 1
