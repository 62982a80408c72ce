from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from parzen import GRNNRegressor, PNNClassifier, load, save
from parzen.insight.contributions import Shapley
from tests.samples import patients


def table(rows, extra=0, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.normal(size=rows), "soil": rng.choice(list("xyz"), rows)})
    y = X.a * X.b + (X.soil == "x") * (1 + X.a) + 0.1 * rng.normal(size=rows)
    X = X.assign(**{f"noise {at}": rng.normal(size=rows) for at in range(extra)})
    return X.assign(b=X.b.mask(rng.random(rows) < 0.1)), y.to_numpy()


def fitted(kind, X, y):
    if kind == "classes":
        return PNNClassifier(priors="uniform").fit(X, np.digitize(y, [-0.5, 1]))
    if kind == "papers":
        return PNNClassifier(bandwidth="std").fit(X, y > 0)
    return GRNNRegressor().fit(X, np.column_stack([y, X.a]) if kind == "targets" else y)


def predicted(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)


def over_every_order(model, row, background):
    def mean_answer(names):
        return predicted(model, background.assign(**{name: row[name] for name in names})).mean(axis=0)

    def gain(name, order):
        before = order[: order.index(name)]
        return mean_answer([*before, name]) - mean_answer(before)

    gains = [[gain(name, order) for name in background] for order in permutations(background)]
    return np.mean(gains, axis=0)


@pytest.mark.parametrize("kind", ["classes", "papers", "target", "targets"])
def test_few_columns_give_the_shapley_values(kind):
    (X, y), (new, _) = table(200), table(30, seed=1)
    model, new = fitted(kind, X, y), pd.concat([new[:2], new[new.b.isna()][:1]])
    parts, baseline = model.contributions(new)
    expected = [over_every_order(model, row, X.iloc[model.background_rows_]) for _, row in new.iterrows()]
    assert_allclose(parts, expected, atol=1e-5)
    assert_allclose(parts.sum(axis=1) + baseline, predicted(model, new), atol=1e-9)


@pytest.fixture(params=["a small table", "a large table"])
def error(request, monkeypatch):
    """A large table's effort, with its guide, is tried on a small one."""
    if request.param == "a small table":
        return 0.07
    monkeypatch.setattr("parzen.insight.contributions._AFFORDABLE", 0)
    return 0.15


@pytest.mark.parametrize("kind", ["classes", "papers", "targets"])
def test_sampled_orders_come_near_the_exact_values_and_add_up(kind, error, monkeypatch):
    (X, y), (new, _) = table(500, extra=5), table(6, extra=5, seed=1)
    model = fitted(kind, X, y)
    parts, baseline = model.contributions(new)
    assert_allclose(parts.sum(axis=1) + baseline, predicted(model, new), atol=1e-9)
    monkeypatch.setattr("parzen.insight.contributions.MOST_EXACT", 8)
    exact = model.contributions(new).parts
    assert 0 < np.std(parts - exact) < error * np.std(exact)


@pytest.mark.parametrize("width", [9, 70])
@pytest.mark.parametrize("guide", [None, lambda points, _: np.nan_to_num(points[:, :1] ** 3)])
def test_walks_are_exact_for_pairs_whatever_the_guide(width, guide, monkeypatch):
    monkeypatch.setattr("parzen.insight.contributions.TOLERANCE", 0)
    monkeypatch.setattr("parzen.insight.walks.VALUES_IN_CACHE", 1000)
    rng = np.random.default_rng(0)
    background, queries = rng.integers(3, size=(64, width)) * 1.0, rng.integers(3, size=(3, width)) * 1.0
    queries[0] = background[5]
    form = rng.normal(size=(width, width))
    form[-1] = form[:, -1] = 0

    def answer(points):
        return np.einsum("pi,ij,pj->p", points, form, points)[:, None]

    parts = Shapley(answer, guide, lambda answers: answers, background, np.arange(width), 0, 10**6).values(queries)
    slopes = (queries[:, None] + background) / 2 @ (form + form.T)
    assert_allclose(parts[:, :, 0], ((queries[:, None] - background) * slopes).mean(axis=1), atol=1e-9)


def test_a_query_that_is_the_whole_background_has_no_parts():
    def first(points, *_):
        return points[:, :1]

    shapley = Shapley(first, first, first, np.ones((64, 9)), np.arange(9), 0, 10**6)
    assert_array_equal(shapley.values(np.ones((2, 9))), 0)


def test_an_unused_column_gets_next_to_nothing():
    (X, y), (new, _) = table(1500, extra=1), table(40, extra=1, seed=1)
    y = y[X.b.notna()]  # the gaps are noise with long tails, a little of which any column can seem to explain
    X, new = (each.dropna().assign(same=1.0, empty=np.nan) for each in (X, new))
    with pytest.warns(UserWarning, match="empty"):
        sizes = np.abs(GRNNRegressor().fit(X, y).contributions(new).parts).mean(axis=0)
    assert sizes[3] < 0.03 * sizes[:3].min()
    assert_array_equal(sizes[4:], 0)


def test_neither_the_batch_the_threads_nor_saving_changes_them(error, tmp_path):
    (X, y), (new, _) = table(300, extra=6), table(40, extra=6, seed=1)
    model = GRNNRegressor(n_jobs=2).fit(X, y)
    parts = model.contributions(new).parts
    save(model, tmp_path / "model")
    assert_allclose(load(tmp_path / "model").set_params(n_jobs=1).contributions(new[35:]).parts, parts[35:], atol=1e-6)


def test_they_add_up_for_known_and_new_groups():
    frame, labels, _ = patients(30, 5)
    X = frame[["patient", "site", "pulse"]]
    model = PNNClassifier().fit(X[:120], labels[:120], groups=frame.patient[:120])
    parts, baseline = model.contributions(X[115:125])
    assert_allclose(parts.sum(axis=1) + baseline, model.predict_proba(X[115:125]), atol=1e-9)


def test_a_wide_table_with_little_to_learn_needs_few_walks_of_the_whole_model(monkeypatch):
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(150, 200)), rng.normal(size=(4, 200))
    model = PNNClassifier().fit(X, X[:, 0] + 2 * rng.normal(size=150) > 0)
    walked, counts = Shapley._walked, []

    def counted(shapley, queries, numbers):
        counts.append(len(queries.points) * len(numbers))
        return walked(shapley, queries, numbers)

    monkeypatch.setattr(Shapley, "_walked", counted)
    parts, baseline = model.contributions(new)
    assert_allclose(parts.sum(axis=1) + baseline, model.predict_proba(new), atol=1e-9)
    assert sum(counts) <= 24 * len(new)
