import gc
import pickle
import tracemalloc
import weakref
from dataclasses import fields, is_dataclass, replace

import numpy as np
import pytest

from parzen import SRDEClassifier, SRDEDensity, SRDERegressor
from parzen.engine.reference import ReferenceEngine
from parzen.estimators.state import engine_of
from parzen.srde import index as index_module

X = np.random.default_rng(0).normal(size=(300, 3)).round(1)
LABELS, QUERIES = np.digitize(X.sum(axis=1), [-1, 1]), np.r_[X[:20], X[20:60] + 0.03]


@pytest.fixture(params=[SRDEDensity, SRDEClassifier, SRDERegressor])
def fitted(request):
    return request.param().fit(X, LABELS)


def answer(estimator, engine=None, model=None):
    return (model or estimator.model_).answers(engine or engine_of(estimator), QUERIES)


def rebuilt(value):
    if is_dataclass(value):
        return type(value)(**{field.name: rebuilt(getattr(value, field.name)) for field in fields(value)})
    assert type(value) in (np.ndarray, int, float, bool, str, tuple, type(None))
    return np.copy(value) if isinstance(value, np.ndarray) else value


def test_a_model_can_be_rebuilt_from_arrays_and_scalars(fitted):
    np.testing.assert_array_equal(answer(fitted, model=rebuilt(fitted.model_)), answer(fitted))


def test_the_reference_engine_agrees(fitted):
    model = type(fitted)().fit(X + np.random.default_rng(1).normal(size=X.shape), LABELS)
    np.testing.assert_allclose(answer(model, ReferenceEngine()), answer(model), atol=1e-9)


def test_batches_and_threads_change_nothing(fitted, monkeypatch):
    expected = answer(fitted)
    monkeypatch.setattr(index_module, "_NEIGHBOURS_AT_ONCE", 2000)
    monkeypatch.setattr("parzen.srde.radial._NEIGHBOURS_IN_A_TASK", 100)
    np.testing.assert_array_equal(answer(type(fitted)(n_jobs=3).fit(X, LABELS)), expected)


def test_the_packed_rows_are_not_pickled_and_go_with_the_model():
    estimator = SRDEDensity().fit(X)
    size = len(pickle.dumps(estimator.model_))
    answer(estimator)
    assert len(pickle.dumps(estimator.model_)) == size
    mixture = weakref.ref(index_module._searchable(estimator.model_.index).mixture)
    gc.collect()
    assert mixture() is not None
    del estimator
    gc.collect()
    assert mixture() is None


def test_memory_does_not_grow_with_queries_times_neighbours(monkeypatch):
    monkeypatch.setattr(index_module, "_NEIGHBOURS_AT_ONCE", 10_000)
    rows = np.random.default_rng(0).normal(size=(1500, 2))
    estimator = SRDEDensity("all").fit(rows)
    estimator.score_samples(rows[:200])
    tracemalloc.start()
    estimator.score_samples(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 8 * len(rows) < peak < 8 * len(rows) ** 2 / 10


@pytest.mark.parametrize(
    ("field", "damage"),
    [
        ("selected", lambda selected: selected - 1),
        ("origins", lambda origins: origins[1:]),
        ("spans", np.zeros_like),
        ("scales", np.negative),
        ("points", np.transpose),
        ("counts", lambda counts: counts + 0.5),
        ("counts", np.zeros_like),
        ("starts", lambda starts: starts + 1),
        ("starts", lambda starts: starts[[0, 2, 1, 3]]),
        ("starts", lambda starts: starts[:0]),
    ],
)
def test_damaged_rows_are_refused(field, damage):
    index = SRDEClassifier(1, temperature=1).fit(X, LABELS).model_.index
    index.check()
    with pytest.raises(ValueError, match="training rows"):
        replace(index, **{field: damage(getattr(index, field))}).check()


def test_parts_that_do_not_belong_together_are_refused():
    classes, values = (kind().fit(X, LABELS).model_ for kind in (SRDEClassifier, SRDERegressor))
    classes.check()
    values.check()
    for targets in (values.targets[1:], values.targets[:, 0], values.targets[:, :0]):
        with pytest.raises(ValueError, match="targets"):
            replace(values, targets=targets).check()
    with pytest.raises(ValueError, match="classes"):
        replace(values, index=classes.index).check()
    with pytest.raises(ValueError, match="temperature"):
        replace(classes, temperature=np.nan).check()
