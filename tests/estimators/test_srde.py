import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.datasets import make_moons
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from parzen import SRDEClassifier, SRDEDensity, SRDERegressor
from parzen.errors import InputError

METHODS = {SRDEDensity: "score_samples", SRDEClassifier: "predict_proba", SRDERegressor: "predict"}
every_kind = pytest.mark.parametrize("kind", METHODS)
supervised = pytest.mark.parametrize("kind", [SRDEClassifier, SRDERegressor])

X, Y = make_moons(400, noise=0.35, random_state=0)
NEW, NEW_Y = make_moons(1000, noise=0.35, random_state=1)


def column(*values):
    return np.array(values, dtype=float)[:, None]


def answers(estimator, X, y, queries):
    return getattr(estimator.fit(X, y), METHODS[type(estimator)])(queries)


def test_the_papers_estimator_by_hand():
    """With g = 1 + b (1 - 2t), the likelihood 2 log(1 + b/2) + log(1 - b/2) peaks at b = 2/3."""
    model = SRDEDensity(4, power=1, alpha=0).fit(column(-0.25, 0.25, 0.75, -1, 2, 3, 4, 5))
    assert np.exp(model.score_samples([[0]])) == pytest.approx([5 / 16], abs=1e-6)


@pytest.mark.parametrize(("temperature", "expected"), [(1, 0.6478453365), (0.5, 0.5756132388)])
def test_worked_probabilities(temperature, expected):
    model = SRDEClassifier(3, temperature=temperature).fit(column(0, 1, 2, 4, 2.5, 3.5, 6), [0] * 4 + [1] * 3)
    assert model.predict_proba([[2.25]])[0, 0] == pytest.approx(expected, abs=1e-9)


def test_a_worked_function_value_in_raw_units():
    model = SRDERegressor(4, degree=1, standardize=False).fit([[1, 0], [0, 2], [-3, 0], [0, -4]], [2, 3, 5, 10])
    assert model.predict([[0, 0]]) == pytest.approx([563 / 154])


def test_degree_zero_is_k_nearest_neighbours():
    plain = {"degree": 0, "standardize": False}
    labels = SRDEClassifier(4, **plain).fit(X, Y).predict(NEW)
    np.testing.assert_array_equal(labels, KNeighborsClassifier(7).fit(X, Y).predict(NEW))
    values = SRDERegressor(6, **plain).fit(X, X**2).predict(NEW)
    np.testing.assert_allclose(values, KNeighborsRegressor(6).fit(X, X**2).predict(NEW))


def test_the_density_is_in_the_datas_own_units():
    law = stats.multivariate_normal([5, -3], np.diag([1e-2, 1e6]), allow_singular=True)
    rows = law.rvs(4300, random_state=0)
    errors = SRDEDensity().fit(rows[:4000]).score_samples(rows[4000:]) - law.logpdf(rows[4000:])
    assert np.abs(errors).mean() < 0.15


@every_kind
def test_units_offsets_and_row_order_change_nothing(kind):
    units, order = np.array([1000, 1e-3]), np.random.default_rng(0).permutation(len(X))
    moved = answers(kind(), X[order] * units + [1.7e9, 0], Y[order], NEW * units + [1.7e9, 0])
    np.testing.assert_allclose(moved, answers(kind(), X, Y, NEW), atol=1e-6)


@supervised
@pytest.mark.parametrize("standardize", [True, False])
def test_a_constant_column_changes_nothing(kind, standardize):
    model = kind(standardize=standardize)
    padded = answers(model, np.insert(X, 1, 7, axis=1), Y, np.insert(NEW, 1, 8, axis=1))
    np.testing.assert_array_equal(padded, answers(model, X, Y, NEW))


@supervised
def test_a_two_valued_column_is_zero_and_one_however_coded(kind):
    def coded(codes):
        frame = pd.DataFrame({"a": X[:, 0], "b": np.take(codes, (X[:, 1] > 0).astype(int))})
        return answers(kind(), frame[:300], Y[:300], frame[300:])

    for codes in ([0, 500], [0.7, 0.1], ["no", "yes"], [False, True]):
        np.testing.assert_allclose(coded(codes), coded([0, 1]), atol=1e-12)


@supervised
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_raw_frames_with_text_gaps_and_unseen_levels(kind, frame):
    sizes = [None if row % 9 == 0 else float(row % 5) for row in range(90)]
    table = frame({"colour": ["red", "green", "blue"] * 30, "size": sizes})
    model = kind().fit(table, [1, 0, 0] * 30)
    assert model.score(table, [1, 0, 0] * 30) > 0.95
    assert np.isfinite(getattr(model, METHODS[kind])(frame({"colour": ["pink", None], "size": [None, 2.0]}))).all()


@pytest.mark.parametrize("values", [["a", "b", "c"], [1, None, 3]])
def test_the_density_refuses_text_and_gaps_by_column(values):
    with pytest.raises(InputError, match="'soil'"):
        SRDEDensity().fit(pd.DataFrame({"depth": [1, 2, 3], "soil": values}))


@pytest.mark.parametrize(("priors", "expected"), [(None, 0.75), ([0.5, 0.5], 0.5), ([0, 1], 0)])
def test_equal_points_are_counted(priors, expected):
    model = SRDEClassifier(priors=priors).fit(column(1, 1, 1, 1), list("AAAB"))
    assert model.predict_proba([[1]])[0, 0] == pytest.approx(expected)


def test_a_zero_radius_counts_every_equal_row_at_any_temperature():
    model = SRDEClassifier(3, temperature=0.1).fit(column(*[1] * 10, 2, 3, 4), list("AAAAAAAABBBBC"))
    assert model.predict_proba([[1]])[0] == pytest.approx([0.8, 0.2, 0], abs=1e-9)


def test_priors_and_costs_follow_bayes_rule():
    def fitted(**rule):
        return SRDEClassifier(temperature=0.5, **rule).fit(X, Y)

    odds = fitted().decision_function(NEW)
    np.testing.assert_allclose(fitted(priors=[0.2, 0.8]).decision_function(NEW), odds + np.log(4))
    np.testing.assert_array_equal(fitted(costs=[[0, 1], [4, 0]]).predict(NEW), odds > -np.log(4))


@pytest.mark.parametrize("k", ["auto", 3, "all"])
def test_a_class_smaller_than_k(k):
    assert SRDEClassifier(k).fit(column(0, 1, 2, 10), list("AAAB")).predict(column(10, 9.5, 1)).tolist() == list("BBA")


@pytest.mark.parametrize("labels", [[7, -2, 40], ["b", "a", "c"], [True, False, True]])
def test_labels_come_back_as_given(labels):
    found = SRDEClassifier(1).fit(column(0, 5, 9), labels).predict(column(0, 5, 9))
    assert (found.tolist(), found.dtype) == (labels, np.array(labels).dtype)


def test_where_every_unpenalised_fit_vanishes_the_radii_decide():
    model = SRDEClassifier(3, power=1, alpha=0, temperature=1).fit(column(20, 21, 22, 10, 10.5, 11), list("AAABBB"))
    assert model.predict_proba([[0]])[0] == pytest.approx([1 / 3, 2 / 3])


@supervised
@pytest.mark.parametrize("copies", [3, 100])
def test_copies_do_not_collapse_the_neighbourhood(kind, copies):
    once, repeated = kind().fit(X, Y), kind().fit(X.repeat(copies, axis=0), Y.repeat(copies))
    assert 0.3 < repeated.n_neighbors_ / copies / once.n_neighbors_ < 3
    assert repeated.score(NEW, NEW_Y) == pytest.approx(once.score(NEW, NEW_Y), abs=0.02)


@supervised
def test_repeats_are_evidence(kind):
    rng = np.random.default_rng(0)
    bits = rng.integers(0, 2, (2200, 4))
    truth = bits[:, 0] ^ bits[:, 1]
    ones = answers(kind(), bits[:2000], truth[:2000] ^ (rng.random(2000) < 0.1), bits[2000:]).reshape(200, -1)[:, -1]
    np.testing.assert_allclose(ones, 0.1 + 0.8 * truth[2000:], atol=0.08)


def test_the_regressor_uses_all_of_a_large_cell():
    y = np.arange(2000.0)
    assert SRDERegressor(5).fit(column(0, 1).repeat(1000, axis=0), y).predict(column(0, 0.9)).tolist() == [
        499.5,
        1499.5,
    ]


@pytest.mark.parametrize("rows", [column(*[3] * 8, 9), [[0, 0], [1, 2], [2, 4], [3, 6]], [[0, 7], [1, 7], [3, 7]]])
def test_ties_and_flat_columns_have_a_finite_density(rows):
    assert np.isfinite(SRDEDensity().fit(rows).score_samples(rows)).all()


def test_an_atom_has_its_share_over_the_step():
    assert SRDEDensity(3).fit(column(1, 1, 1, 2, 5)).score_samples([[1]]) == pytest.approx(np.log(3 / 5))


@every_kind
def test_two_thousand_features(kind):
    y = np.arange(80) % 2
    rows = np.random.default_rng(0).normal(size=(80, 2000)) + y[:, None]
    found = answers(kind(), rows[:60], y[:60], rows[60:])
    assert np.isfinite(found).all()
    assert kind is SRDEDensity or (found.reshape(20, -1)[:, -1].round() == y[60:]).all()


@every_kind
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [1, 2, 400])
def test_far_queries_and_tiny_tables_give_numbers(kind, rows):
    assert np.isfinite(answers(kind(), X[:rows], Y[:rows], [[1e6, 0], [1e200, -1e308], [1.7e308, 3]])).all()


@every_kind
@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("n_neighbors", value) for value in (0, 2.5, "many", None)),
        *(("degree", value) for value in (-1, 21, "best")),
        *(("alpha", value) for value in (-1, np.nan, np.inf)),
        *[("power", 3), ("standardize", "no"), ("dtype", "float16")],
    ],
)
def test_a_wrong_parameter_is_named_and_the_fit_before_stays(kind, name, value):
    estimator = kind().fit(X[:20], Y[:20])
    model = estimator.model_
    with pytest.raises(ValueError, match=f"{name} must be"):
        estimator.set_params(**{name: value}).fit(X[:20, :1], Y[:20])
    assert (estimator.model_, estimator.n_features_in_) == (model, 2)


@every_kind
def test_a_second_fit_is_as_a_fresh_one(kind):
    used = kind().fit(pd.DataFrame({"a": [1, 2, 4]}), [5, 6, 7])
    np.testing.assert_array_equal(answers(used, X, Y, NEW), answers(kind(), X, Y, NEW))
    assert not hasattr(used, "feature_names_in_")
