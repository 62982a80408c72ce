"""What holds for any table: each example is a new one, with its own size, columns, target and weights."""

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_predict

from parzen import GRNNRegressor, PNNClassifier
from tests.samples import answers, rmse, subjects

SEEDS = st.integers(0, 10**6)
KINDS = st.sampled_from([GRNNRegressor, PNNClassifier])
NAMES = ["NO2", "patient", "Index", "subject", "ID_mm", "code", "name", "x", "Number", "hospital"]
few = settings(max_examples=10)


def random_table(seed, kind=GRNNRegressor):
    """A table, its targets and weights, and further rows of it."""
    rng = np.random.default_rng(seed)
    count, size = rng.integers(120, 500), 700
    makers = [
        lambda: rng.normal(size=size),
        lambda: rng.gamma(4, 10, size).round(1),
        lambda: rng.integers(0, rng.integers(2, 60), size),
        lambda: np.where(rng.random(size) < 0.1, np.nan, rng.random(size)),
        lambda: np.char.add("level ", rng.integers(0, rng.integers(2, 12), size).astype(str)),
    ]
    frame = pd.DataFrame({f"c{at}": makers[rng.integers(5 if at else 2)]() for at in range(rng.integers(2, 7))})
    scores = frame.rank(pct=True).fillna(0.5).to_numpy() - 0.5
    signal = 4 * scores[:, 0] + np.sin(5 * scores[:, 1]) + rng.normal(size=size) * rng.uniform(0.2, 1)
    y = [signal, np.exp(0.7 * signal), signal.clip(0), 1.0 * rng.poisson(np.exp(0.5 * signal))][rng.integers(4)]
    weights = [np.ones(size), rng.integers(1, 5, size), rng.lognormal(size=size), 1 + 19 * (signal > 1.5)]
    y = y if kind is GRNNRegressor else signal > 0
    return frame[:count], y[:count], 1.0 * weights[rng.integers(4)][:count], frame[count:]


@few
@given(SEEDS, KINDS, st.permutations(NAMES))
def test_renaming_columns_changes_nothing(seed, kind, names):
    X, y, weights, new = random_table(seed, kind)
    renaming = dict(zip(X.columns, names, strict=False))
    renamed = kind().fit(X.rename(columns=renaming), y, weights)
    assert_array_equal(answers(renamed, new.rename(columns=renaming)), answers(kind().fit(X, y, weights), new))


@few
@given(SEEDS, st.integers(25, 120), st.integers(4, 10))
def test_subjects_act_alike_as_text_and_as_numbers(seed, count, visits):
    found = []
    for as_text in True, False:
        frame, y = subjects(count + 50, visits + 1, as_text, seed)
        is_known, is_later = np.arange(len(y)) < count * (visits + 1), np.arange(len(y)) % (visits + 1) == 0
        model = GRNNRegressor().fit(frame[is_known & ~is_later], y[is_known & ~is_later])
        found.append([model.predict(frame[is_known & is_later]), model.predict(frame[~is_known])])
    assert rmse(found[0][0], found[1][0]) < 0.15
    assert rmse(found[0][1], found[1][1]) < 0.3


@few
@given(SEEDS, KINDS, st.sampled_from([-0.3, 0.001, 0.5]))
def test_nudging_a_weight_moves_the_answer_little(seed, kind, nudge):
    X, y, weights, new = random_table(seed, kind)
    before = answers(kind().fit(X, y, weights), new)
    weights[0] *= 1 + nudge
    assert rmse(answers(kind().fit(X, y, weights), new), before) < 0.1 * np.std(y)


@few
@given(SEEDS, st.sampled_from([-1e9, -30, -8, 4, 8, 15, 30, 1e3, 1e12]))
def test_one_extreme_row_moves_the_answer_little(seed, distance):
    X, y, _, new = random_table(seed)
    before = GRNNRegressor().fit(X, y).predict(new)
    after = GRNNRegressor().fit(pd.concat([X, new[:1]]), np.r_[y, y.mean() + distance * y.std()]).predict(new)
    assert rmse(after[1:], before[1:]) < 0.3 * y.std()


@few
@given(SEEDS)
def test_held_out_predictions_have_the_weighted_mean_of_the_targets(seed):
    X, y, weights, _ = random_table(seed)
    errors = cross_val_predict(GRNNRegressor(), X, y, params={"sample_weight": weights}) - y
    standard_error = np.linalg.norm(weights * errors) / weights.sum()
    assert abs(np.average(errors, weights=weights)) < standard_error


@few
@given(SEEDS, st.sampled_from([1e-9, 0.0254, 3.7, 1e12]))
def test_the_targets_unit_only_scales_the_answer(seed, unit):
    X, y, weights, new = random_table(seed)
    plain, scaled = GRNNRegressor().fit(X, y, weights), GRNNRegressor().fit(X, unit * y, weights)
    assert rmse(scaled.predict(new) / unit, plain.predict(new)) < 0.01 * y.std()
    assert rmse(np.divide(scaled.predict_interval(new), unit), plain.predict_interval(new)) < 0.03 * y.std()


@few
@given(SEEDS, KINDS)
def test_a_row_alone_is_as_in_a_batch(seed, kind):
    X, y, weights, new = random_table(seed, kind)
    model, new = kind().fit(X, y, weights), new[:12].mask(np.eye(12, X.shape[1], dtype=bool))
    alone = np.concatenate([answers(model, new[at : at + 1]) for at in range(12)])
    assert_allclose(alone, answers(model, new), atol=1e-6 * np.std(y))
