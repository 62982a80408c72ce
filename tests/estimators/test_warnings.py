"""Whatever the model decides about a table, a Python user hears of it; and of nothing else."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from parzen import GRNNRegressor, ParzenDensity, PNNClassifier, errors
from tests.samples import answers, subjects


def table(rows=200):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(20, 2, rows), "soil": rng.choice(["clay", "sand", "loam"], rows)})
    return frame, frame["x"].to_numpy() + (frame["soil"] == "clay").to_numpy() + rng.normal(size=rows)


def with_cell(values, position, value):
    return np.where(np.arange(len(values)) == position, value, values)


def only_warning(work):
    with pytest.warns(errors.DataWarning) as caught:
        work()
    (record,) = caught
    assert record.filename == __file__
    return pickle.loads(pickle.dumps(record.message))


X, Y = table()


@pytest.mark.parametrize(
    ("frame", "y", "kind", "columns", "rows"),
    [
        (X.assign(id=range(200)), Y, errors.IgnoredColumnWarning, ["id"], []),
        (*subjects(60, 5, as_text=True), errors.GroupWarning, ["paciente"], []),
        (X.assign(x=with_cell(X["x"], 3, -9999)), Y, errors.CodedGapWarning, ["x"], []),
        (X, with_cell(Y, 3, -9999), errors.CodedGapWarning, [], [3]),
        (X, with_cell(Y, 3, 2034), errors.ExtremeTargetWarning, [], [3]),
    ],
)
def test_a_fit_names_what_it_decided(frame, y, kind, columns, rows):
    warning = only_warning(lambda: GRNNRegressor().fit(frame, y))
    assert (type(warning), warning.columns, warning.rows) == (kind, columns, rows)
    assert all(repr(each) in str(warning) for each in columns + rows)

    model = GRNNRegressor()
    with warnings.catch_warnings(action="error", category=kind), pytest.raises(kind):
        model.fit(frame, y)
    assert not hasattr(model, "model_")


@pytest.mark.parametrize(
    ("column", "value", "kind"),
    [
        ("x", -9999, errors.CodedGapWarning),
        ("x", np.nan, errors.UnseenGapWarning),
        ("soil", "peat", errors.UnseenLevelWarning),
    ],
)
@pytest.mark.parametrize(("method", "rows"), [("predict", 20_000), ("predict_interval", 9), ("contributions", 9)])
def test_a_query_names_what_training_lacked(column, value, kind, method, rows):
    model, new = GRNNRegressor().fit(X, Y), table(rows)[0]
    new.loc[[0, rows - 1], column] = value
    warning = only_warning(lambda: getattr(model, method)(new))
    assert (type(warning), warning.columns, warning.rows) == (kind, [column], [0, rows - 1])


def test_a_partial_fit_warns_only_of_what_is_new():
    frame = X.assign(empty=np.nan)
    model = GRNNRegressor().fit(frame[:100], Y[:100])
    warning = only_warning(lambda: model.partial_fit(frame[100:], with_cell(Y, 150, 2034)[100:]))
    assert warning.rows == [150]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("kind", "load"),
    [
        (PNNClassifier, datasets.load_iris),
        (PNNClassifier, datasets.load_wine),
        (PNNClassifier, datasets.load_breast_cancer),
        (GRNNRegressor, datasets.load_diabetes),
        (ParzenDensity, datasets.load_iris),
        (ParzenDensity, datasets.load_diabetes),
        (GRNNRegressor, lambda **_: table()),
        (GRNNRegressor, lambda **_: (X, np.exp(Y - 20))),
    ],
)
def test_a_clean_table_raises_none(kind, load):
    frame, y = load(return_X_y=True, as_frame=True)
    assert np.isfinite(answers(kind().fit(frame, y), frame)).all()
