import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import norm

import parzen.dask as pdask
from parzen import GRNNRegressor, ParzenDensity, PNNClassifier, SRDEClassifier
from parzen.errors import InputError
from tests.samples import patients

FEATURES = ["id", "depth", "acid", "damp", "site", "day"]
WIDTHS = [1, 0.4, 0.4, 0.7, 1, 4e6]
EXACT = {"rtol": 1e-12, "atol": 1e-9}


@pytest.fixture
def queries(table):
    """With gaps where training had none, which take the medians, and an unseen level."""
    frame = table[FEATURES].iloc[::5].assign(depth=lambda x: x.depth + 0.1)
    frame.loc[:50, "acid"], frame.loc[500:, "site"] = np.nan, "south"
    return frame


@pytest.mark.parametrize(
    ("bandwidth", "dtype", "error"), [(WIDTHS, "float64", 1e-9), (WIDTHS, "float32", 1e-3), ("auto", "float32", 1e-3)]
)
def test_classifier_matches_one_process(client, table, uneven, queries, bandwidth, dtype, error):
    costs = [[0, 1, 1], [1, 0, 1], [9, 9, 0]]
    estimator = PNNClassifier(bandwidth, priors=[0.2, 0.5, 0.3], costs=costs, dtype=dtype)
    parts = uneven(table)
    sharded = pdask.fit(estimator, parts[FEATURES], parts.label, parts.weight)
    assert not hasattr(estimator, "model_")
    whole = estimator.fit(table[FEATURES], table.label, table.weight)
    assert sharded.schema_.columns == whole.schema_.columns
    found = pdask.predict_proba(sharded, uneven(queries)).compute()
    assert (found.columns.tolist(), found.index.tolist()) == (["clay", "loam", "sand"], queries.index.tolist())
    assert_allclose(found, whole.predict_proba(queries), rtol=0, atol=error)
    assert_array_equal(pdask.predict(sharded, uneven(queries)).compute(), whole.predict(queries))


@pytest.mark.parametrize(("bandwidth", "targets"), [(WIDTHS, "target"), ("auto", ["target", "weight"])])
def test_regressor_matches_one_process(client, table, uneven, queries, bandwidth, targets):
    estimator, parts = GRNNRegressor(bandwidth, dtype="float64"), uneven(table)
    sharded = pdask.fit(estimator, parts[FEATURES], parts[targets])
    expected = estimator.fit(table[FEATURES], table[targets]).predict(queries)
    assert_allclose(pdask.predict(sharded, uneven(queries, (0, 0, 0.01, 1))).compute(), expected, **EXACT)


def test_groups_are_recognised_as_in_one_process(client, uneven, tmp_path):
    frame, label, _ = patients(80, 6)
    X, parts = frame[["patient", "pulse"]], uneven(frame.assign(label=label)[:360])
    pdask.save(pdask.fit(PNNClassifier(), parts[list(X)], parts.label), tmp_path)
    sharded, whole = pdask.load(tmp_path), PNNClassifier().fit(X[:360], label[:360])
    assert sharded.group_columns_ == ["patient"]
    new = X.assign(pulse=X["pulse"] + 0.1)[360:]
    assert_allclose(pdask.predict_proba(sharded, uneven(new)).compute(), whole.predict_proba(new), atol=1e-3)
    assert np.mean(pdask.predict(sharded, uneven(X[:360])).compute() == label[:360]) > 0.97


@pytest.mark.parametrize(("dtype", "contract"), [("float64", EXACT), ("float32", {"rtol": 1e-5, "atol": 1e-3})])
def test_density_matches_the_formula_far_from_the_data_too(client, dtype, contract):
    rng = np.random.default_rng(0)
    rows, queries = rng.normal(size=(500, 2)), rng.normal(size=(40, 2)) * np.geomspace(1, 1e4, 40)[:, None]
    chunks = (0, 1, 200, 0, *[20] * 10, 99), (1, 1)
    sharded = pdask.fit(ParzenDensity(0.3, dtype=dtype), da.from_array(rows, chunks))
    assert len(sharded.shards) == 13
    expected = logsumexp(norm.logpdf(queries[:, None], rows, 0.3).sum(axis=2), axis=1) - np.log(500)
    assert_allclose(pdask.score_samples(sharded, da.from_array(queries, (25, 2))).compute(), expected, **contract)


def test_labels_follow_an_array_however_they_are_chunked(client, table):
    X, y = table[["depth", "acid"]].to_numpy(), table.label.to_numpy(dtype=str)
    expected = PNNClassifier(0.5, dtype="float64").fit(X, y, 2).predict_proba(X)
    for labels in y, da.from_array(y, 77):
        sharded = pdask.fit(PNNClassifier(0.5, dtype="float64"), da.from_array(X, (250, 2)), labels, 2)
        assert_allclose(pdask.predict_proba(sharded, da.from_array(X)).compute(), expected, **EXACT)


def test_many_parquet_files_keep_their_labels(client, table, tmp_path):
    """Dask joins small files when few of their columns are read, which would cut X and y differently."""
    dd.from_pandas(table, 12).to_parquet(tmp_path, write_index=False)
    parts = dd.read_parquet(tmp_path)
    sharded = pdask.fit(PNNClassifier(WIDTHS, dtype="float64"), parts[FEATURES], parts.label)
    whole = PNNClassifier(WIDTHS, dtype="float64").fit(table[FEATURES], table.label)
    found = parts.assign(guess=pdask.predict(sharded, parts[FEATURES]))[["id", "guess"]].compute()
    assert_array_equal(found.id, table.id)
    assert_array_equal(found.guess, whole.predict(table[FEATURES]))


def test_the_client_holds_no_rows_and_says_what_it_cannot_do(client, table, uneven):
    parts = uneven(table)
    sharded = pdask.fit(PNNClassifier(0.5), parts[["depth", "acid"]], parts.label)
    assert len(pickle.dumps(sharded.head)) < table[["depth"]].to_numpy().nbytes
    assert_array_equal(sharded.bandwidth_, np.full((3, 2), 0.5))
    for name in "explain", "novelty", "partial_fit", "predict", "feature_importances_":
        with pytest.raises(AttributeError, match=f"has no {name}, since its rows are on the workers"):
            getattr(sharded, name)
    with pytest.raises(TypeError, match=r"parzen\.dask\.save"):
        pickle.dumps(sharded)
    with pytest.raises(ValueError, match="bandwidth cannot be changed"):
        sharded.set_params(bandwidth=1)
    sharded.set_params(priors=[0, 0, 1])
    assert set(pdask.predict(sharded, parts[["depth", "acid"]]).compute()) == {"sand"}


def test_mistakes_are_named(client, table, uneven):
    parts, X = uneven(table), uneven(table)[["depth", "acid"]]
    infinite = uneven(table.assign(acid=table.acid.where(table.index != 185, np.inf)))[["depth", "acid"]]
    for arguments, message in [
        ((SRDEClassifier(), X, parts.label), "not a SRDEClassifier"),
        ((PNNClassifier(), X), "requires y"),
        ((PNNClassifier("wide"), X, parts.label), "not 'wide'"),
        ((PNNClassifier(-1), X, parts.label), "must be positive"),
        ((PNNClassifier(priors=[1, 1]), X, parts.label), "there are 3 classes"),
        ((PNNClassifier(), table, table.label), "must be a Dask array or DataFrame"),
        ((PNNClassifier(), X, table.label), "y must be a Dask collection"),
        ((PNNClassifier(), X, dd.from_pandas(table.label, 2)), "X has 8 partitions and y has 2"),
        ((PNNClassifier(), X, dd.from_pandas(table.label, 8)), r"partition \d: X has \d+ rows and y has 75"),
        ((PNNClassifier(), X, parts.target), "y is continuous"),
        ((PNNClassifier(), X, parts.label, parts.weight * 0), "every sample weight is zero"),
        ((ParzenDensity(), infinite), "partition 4, column 'acid': infinity at position 5"),
        ((ParzenDensity("scott"), parts[["depth", "damp"]]), r"partition \d, column 'damp': a gap"),
        ((ParzenDensity(), X[X.depth > 99]), "the table is empty"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            pdask.fit(*arguments)


def test_a_column_of_two_types_is_refused(client):
    cells = pd.DataFrame({"x": [1.5, 2.5, "low", "high"]}).to_numpy()
    with pytest.raises(InputError, match="holds text in some partitions and numbers in others"):
        pdask.fit(PNNClassifier(), da.from_array(cells, (2, 1)), np.array([0, 1, 0, 1]))


def test_an_array_and_a_series_from_one_parquet_folder(client, table, tmp_path):
    dd.from_pandas(table, npartitions=12).to_parquet(tmp_path)
    frame, columns = dd.read_parquet(tmp_path), ["depth", "acid"]
    X = frame[columns].values
    assert X.npartitions != frame.npartitions
    sharded = pdask.fit(PNNClassifier(0.5, dtype="float64"), X, frame.label, frame.weight)
    local = PNNClassifier(0.5, dtype="float64").fit(table[columns].values, table.label, table.weight)
    queries = table[columns].values[::20]
    assert_allclose(
        pdask.predict_proba(sharded, da.from_array(queries)).compute(), local.predict_proba(queries), **EXACT
    )


@pytest.mark.parametrize("from_csv", [False, True])
def test_booleans_with_a_gap_are_as_in_one_process(client, tmp_path, from_csv):
    frame = pd.DataFrame({"flag": [None] * 2 + [True, False] * 29, "label": ["gap"] * 2 + ["on", "off"] * 29})
    parts = dd.from_pandas(frame, 3)
    if from_csv:
        frame.to_csv(tmp_path / "flags.csv", index=False)
        parts = dd.read_csv(tmp_path / "flags.csv", blocksize=200)
    local = PNNClassifier(0.1).fit(frame[["flag"]], frame.label)
    sharded = pdask.fit(PNNClassifier(0.1), parts[["flag"]], parts.label)
    assert sharded.head.schema_.columns == local.schema_.columns
    for model in local, sharded:
        assert pdask.predict(model, parts[["flag"]]).compute().tolist() == frame.label.tolist()


def test_limits_in_one_partition_are_as_in_one_process(client):
    frame = pd.DataFrame({"zinc": ["<0.8", "0.8"] * 5 + ["0.8", "2.5"] * 10})
    frame["label"] = frame.zinc == "<0.8"
    parts = dd.from_pandas(frame, 3)
    sharded = pdask.fit(PNNClassifier(0.1), parts[["zinc"]], parts.label)
    assert sharded.schema_.columns == PNNClassifier(0.1).fit(frame[["zinc"]], frame.label).schema_.columns
    assert pdask.predict(sharded, parts[["zinc"]]).compute().tolist() == frame.label.tolist()
