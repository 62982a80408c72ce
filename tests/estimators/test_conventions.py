"""What all six estimators owe scikit-learn and their users."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import parzen
from parzen import GRNNRegressor, ParzenDensity, PNNClassifier, SRDEClassifier, SRDEDensity, SRDERegressor
from parzen.errors import InputError
from tests.samples import answers, blobs, mixed

SUPERVISED = [PNNClassifier(), GRNNRegressor(), SRDEClassifier(), SRDERegressor()]
DENSITIES = [ParzenDensity(), SRDEDensity()]
ALL = SUPERVISED + DENSITIES
PAPER = [PNNClassifier(rule) for rule in ("std", "grid", "spacing", "spacing-search")]


def each(models):
    return pytest.mark.parametrize("model", models, ids=repr)


def target_for(model, score):
    return np.where(score > 2.7, "high", "low") if is_classifier(model) else score


@parametrize_with_checks([*ALL, PNNClassifier("spacing-search")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@each(ALL)
def test_column_names(model):
    check_dataframe_column_names_consistency(type(model).__name__, model)


@each(ALL)
def test_pipeline_grid_search_and_pickle(model):
    X, y = blobs(600)
    name = "bandwidth" if hasattr(model, "bandwidth") else "n_neighbors"
    values = [1e3, 0.5] if name == "bandwidth" else [200, 12]
    search = GridSearchCV(
        make_pipeline(StandardScaler(), model), {f"{type(model).__name__.lower()}__{name}": values}, cv=3
    )
    first, second = search.fit(X, y).cv_results_["mean_test_score"]
    assert abs(first - second) > 0
    best = search.best_estimator_
    assert_array_equal(answers(pickle.loads(pickle.dumps(best)), X), answers(best, X))


@each(ALL)
def test_threads_and_row_order_change_nothing(model):
    X, y = blobs(700)
    expected = answers(clone(model).set_params(n_jobs=1).fit(X, y), X + 0.1)
    assert_array_equal(answers(clone(model).set_params(n_jobs=3).fit(X, y), X + 0.1), expected)
    assert_allclose(answers(clone(model).fit(X[::-1], y[::-1]), X + 0.1), expected, atol=1e-9)


@each(ALL)
def test_the_model_keeps_its_own_copy(model):
    X, y = blobs()
    new, y = X + 0.1, y.astype(float)
    expected, fitted = answers(clone(model).fit(X, y), new), clone(model).fit(X, y)
    X[:], y[:] = 0, 0
    assert_array_equal(answers(fitted, new), expected)


@each(ALL)
def test_errors_name_the_cause(model):
    X, y = blobs(30)
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    model = clone(model).fit(frame, y)
    expected = answers(model, frame)
    with pytest.raises(ValueError, match=r"'b'.*infinity at position 4"):
        model.fit(frame.assign(b=np.where(np.arange(30) == 4, np.inf, 0)), y)
    with pytest.raises(ValueError, match="empty"):
        model.fit(frame[:0], y[:0])
    with pytest.raises(ValueError, match=r"missing:\n- c"):
        answers(model, frame[["a", "b"]])
    with pytest.raises(ValueError, match=r"'a'.*'oops'"):
        answers(model, frame.assign(a="oops"))
    with pytest.raises(ValueError, match="dtype"):
        clone(model).set_params(dtype="float16").fit(X, y)
    assert_array_equal(answers(model, frame), expected)


@each(ALL)
def test_huge_numbers_fit_up_to_the_limit_and_are_named_beyond(model):
    X, y = blobs()
    X = np.c_[X, X[:, 0]]
    X[:2, 3] = 1e300, -1e300
    assert np.isfinite(answers(clone(model).fit(X, y), X)).all()
    X[:2, 3] = 1.7e308, -1.7e308
    with pytest.raises(InputError, match=r"x3.*1\.7e\+308, is too large"):
        clone(model).fit(X, y)


@each([PNNClassifier(), GRNNRegressor()])
@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize("sign", [-1, 1])
def test_the_largest_float_may_stand_for_a_gap(model, count, sign):
    X, y = blobs()
    X = np.c_[X, X[:, 0]]
    X[:count, 3] = sign * np.finfo(float).max
    fitted = clone(model).fit(X, y)
    assert np.isfinite(answers(fitted, X)).all()
    assert fitted.score(X, y) > 0.9 * clone(model).fit(X[:, :3], y).score(X[:, :3], y)


@each(ALL)
def test_queries_far_from_everything(model):
    X, y = blobs()
    found = answers(clone(model).fit(X, y), np.array([[1e7, 0, 0], [1e100, -1e100, 0], [1.7e308, -1.7e308, 1]]))
    assert np.isfinite(found).all()
    if is_classifier(model):
        assert_allclose(found.sum(axis=1), 1)


@each(SUPERVISED + PAPER)
def test_raw_frames(model):
    (frame, score), (new, truth) = mixed(), mixed(seed=1)
    model = clone(model).fit(frame, target_for(model, score))
    assert model.score(new, target_for(model, truth)) > 0.7
    as_polars = pl.from_pandas(new.assign(plot=new["plot"].astype(str)))
    assert_allclose(answers(model, as_polars), answers(model, new), atol=1e-6)
    odd = new.assign(soil="peat", wet=None, taken=pd.NaT, depth=np.nan, plot=99)
    assert np.isfinite(answers(model, odd)).all()


@each(SUPERVISED)
def test_ten_thousand_levels_cost_nothing(model):
    X, y = blobs(21_000, classes=2)
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    codes = frame.assign(code=[f"c{code}" for code in np.random.default_rng(0).integers(0, 10_000, len(X))])
    scores = [
        clone(model).fit(table[:20_000], y[:20_000]).score(table[20_000:], y[20_000:]) for table in (frame, codes)
    ]
    assert scores[1] > scores[0] - 0.01


@each([ParzenDensity("scott"), SRDEDensity()])
@pytest.mark.parametrize(("cells", "cause"), [(["x", "y", "x"], "text"), ([1.0, None, 2.0], "gap")])
def test_densities_that_are_not_learned_refuse_text_and_gaps(model, cells, cause):
    with pytest.raises(ValueError, match=f"'bad'.*{cause}"):
        clone(model).fit(pd.DataFrame({"good": [1, 2, 3], "bad": cells}))


@each(ALL)
def test_reordered_wavelengths_are_refused(model):
    X, y = blobs(30)
    frame = pd.DataFrame(X, columns=[400, 500, 600])
    with pytest.raises(ValueError, match="same order"):
        answers(clone(model).fit(frame, y), frame[[500, 400, 600]])


def test_verbose_shows_progress(capsys):
    PNNClassifier(verbose=True).fit(*blobs())
    shown = capsys.readouterr()
    assert "Learning the model" in shown.err
    assert not shown.out


def test_every_public_name_loads():
    assert [getattr(parzen, name).__name__ for name in parzen.__all__] == parzen.__all__
