import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from parzen import GRNNRegressor, ParzenDensity, PNNClassifier, SRDERegressor, load, save
from parzen.errors import IgnoredColumnWarning, InputError, LongTextWarning, UnseenGapWarning
from parzen.tables.table import read_table
from parzen.text import backlog
from tests.samples import coverage, rmse
from tests.text.samples import BAD, GOOD, WORDS, jobs, reviews, sentences, topics, vocabulary


@pytest.fixture(scope="module")
def model():
    return GRNNRegressor().fit(*reviews(600))


def kinds(model):
    return [column.kind for column in model.schema_.columns]


def stored_bytes(model, folder):
    save(model, folder / "model.parzen")
    return (folder / "model.parzen").read_bytes() + pickle.dumps(model)


@pytest.mark.filterwarnings("error")
def test_words_and_numbers_add_up(model):
    new, truth = reviews(1000, seed=1)
    assert kinds(model) == ["number", "text"]
    assert rmse(model.predict(new), truth) < 0.36
    assert 0.86 < coverage(model, new, truth) < 0.95
    assert 0.04 < np.mean(model.novelty(new) < 0.1) < 0.15


def test_words_are_found_beside_a_column_that_matters_far_more():
    (X, y), (new, truth) = reviews(600), reviews(300, seed=1)
    model = GRNNRegressor().fit(X, y + 20 * X["size"])
    assert rmse(model.predict(new), truth + 20 * new["size"]) < 0.7  # 1.04 without them


@pytest.mark.parametrize(
    ("letters", "lengths", "space"),
    [("абвгдежзиклмнопрст", (4, 9), " "), ("กขคงจฉชซญดตถทนบปผพฟมยรลวสหอ", (4, 9), ""), (None, (2, 3), "")],
    ids=["russian", "thai", "chinese"],
)
def test_a_table_of_nothing_but_text(letters, lengths, space):
    words = vocabulary(400, letters or "".join(map(chr, range(0x4E00, 0x5200))), lengths=lengths)
    labels = np.arange(300) % 3
    model = PNNClassifier().fit(topics(labels, 0, words, space), labels)
    assert model.score(topics(labels, 1, words, space), labels) > 0.95


def test_a_new_level_borrows_from_those_spelled_like_it():
    X, y = jobs(600)
    new, truth = jobs(300, seed=1, places=WORDS[50:])
    model = GRNNRegressor().fit(X, y)
    assert kinds(model) == ["category", "number"]
    assert rmse(model.predict(new), truth) < 0.5
    assert rmse(GRNNRegressor(text={"job": False}).fit(X, y).predict(new), truth) > 1
    assert set(model.suggest(3)["job"].str.split().str[0]) == {WORDS[3]}


def test_several_columns_are_read_alike_on_any_number_of_threads():
    (remarks, of_remarks), (titles, of_titles) = reviews(600), jobs(600)
    X = remarks.assign(job=titles["job"])
    one, three = (GRNNRegressor(n_jobs=n_jobs).fit(X, of_remarks + of_titles) for n_jobs in (1, 3))
    assert [column.reader is not None for column in three.schema_.columns] == [False, True, True]
    assert_array_equal(three.predict(X), one.predict(X))


def test_a_cell_that_recurs_has_an_effect_of_its_own():
    def table(seed):
        X, y = reviews(600, seed)
        X.loc[:150, "review"], y[:151] = "see above", X["size"][:151] + 3
        return X, y

    model = GRNNRegressor().fit(*table(0))
    new, truth = table(1)
    assert kinds(model) == ["number", "text"]
    assert rmse(model.predict(new), truth) < 0.4


@pytest.mark.parametrize("kind", ["codes", "serials", "prose", "prose that recurs", "levels"])
def test_text_that_carries_nothing_changes_nothing(kind, tmp_path):
    rng = np.random.default_rng(0)
    X, y = reviews(400)
    X, y = X[["size"]].iloc[np.argsort(y)], np.sort(y)
    cells = {
        "codes": [rng.bytes(8).hex() for _ in y],
        "serials": [f"{rng.choice(WORDS[:3])} {at:04}" for at in range(len(y))],  # they follow the targets' order
        "prose": sentences(rng.choice(WORDS, len(y)), rng),
        "prose that recurs": np.where(rng.random(len(y)) < 0.3, "none", sentences(rng.choice(WORDS, len(y)), rng)),
        "levels": rng.choice(WORDS[:40], len(y)),
    }[kind]
    with_text = X.assign(note=cells)
    if kind == "levels":
        expected = GRNNRegressor(text=False).fit(with_text, y).predict(with_text)
        assert_array_equal(GRNNRegressor().fit(with_text, y).predict(with_text), expected)
        return
    with pytest.warns(IgnoredColumnWarning, match="'note'"):
        model = GRNNRegressor().fit(with_text, y)
    without = GRNNRegressor().fit(X, y)
    assert_array_equal(model.predict(with_text), without.predict(X))
    assert len(stored_bytes(model, tmp_path)) < len(stored_bytes(without, tmp_path)) + 3000


def test_no_word_is_stored(tmp_path):
    X, y = reviews(300)
    X.loc[:80, "review"] = X["review"][0]
    X = X.astype({"review": "category"})
    streamed = GRNNRegressor().partial_fit(X[:250], y[:250]).partial_fit(X[250:260], y[250:260])
    for model in GRNNRegressor().fit(X, y), streamed:
        model.predict(X)
        stored = stored_bytes(model, tmp_path)
        assert kinds(model) == ["number", "text"]
        assert not [word for word in WORDS if len(word) > 5 and word.encode() in stored]


def test_a_row_alone_is_as_in_a_batch_and_after_loading(model, tmp_path):
    new = pd.concat([reviews(600)[0][:3], reviews(20, seed=1)[0]])
    expected = model.predict(new)
    assert_allclose([model.predict(new[at : at + 1])[0] for at in range(len(new))], expected, atol=1e-7)
    assert_array_equal(model.predict(pl.DataFrame(new.to_dict("list"))), expected)
    save(model, tmp_path / "model.parzen")
    assert_array_equal(load(tmp_path / "model.parzen").predict(new), expected)


def test_a_training_row_is_found_at_its_own_point(model):
    X, _ = reviews(600)
    rows = model.model_.rows
    assert_array_equal(model.schema_.encode(read_table(X)), rows.points[rows.merged_into])


def test_weights_are_repeats_in_any_order():
    (X, y), (new, _) = reviews(200), reviews(20, seed=1)
    weights = np.random.default_rng(0).integers(3, size=200)
    repeated = np.random.default_rng(1).permutation(np.repeat(np.arange(200), weights))
    expected = GRNNRegressor().fit(X.iloc[repeated], y[repeated]).predict(new)
    assert_allclose(GRNNRegressor().fit(X, y, weights).predict(new), expected, atol=1e-6)


@pytest.mark.parametrize("columns", [["review"], ["size", "review"]])
def test_copies_do_not_vouch_for_each_other(columns):
    (X, y), (new, truth) = reviews(300, noise=1), reviews(1000, seed=1, noise=1)
    model = GRNNRegressor().fit(pd.concat([X[columns]] * 3), np.tile(y, 3))
    assert 0.85 < coverage(model, new[columns], truth) < 0.95


@pytest.mark.parametrize("is_given", [True, False])
def test_words_that_tell_the_group_do_not_vouch_for_new_groups(is_given):
    def table(groups, seed):
        effects = np.random.default_rng(5).normal(size=300)
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"who": [f"p{group}" for group in groups], "dose": rng.normal(size=len(groups))})
        X["note"] = sentences(WORDS[groups], rng, WORDS[300:])
        return X.drop(columns="who") if is_given else X, effects[groups] + 0.3 * rng.normal(size=len(groups))

    groups = np.arange(60).repeat(10)
    model = GRNNRegressor().fit(*table(groups, 0), groups=groups if is_given else None)
    assert kinds(model)[-1] == "text" or not is_given
    assert 0.8 < coverage(model, *table(np.arange(60, 300).repeat(3), 1)) < 0.98
    known, truth = table(groups, 2)
    lower, upper = model.predict_interval(known, groups=groups if is_given else None)
    assert 0.85 < np.mean((lower <= truth) & (truth <= upper)) < 0.96
    assert np.mean(upper - lower) < 1.4


def test_contributions_take_text_as_one_column(model):
    new, _ = reviews(30, seed=1)
    parts, baseline = model.contributions(new)
    assert_allclose(parts.sum(axis=1) + baseline, model.predict(new), atol=1e-6)
    is_good = new["review"].str.contains("|".join(GOOD))
    assert_allclose(parts[:, 1], 2 * is_good - 1, atol=0.5)
    assert_allclose(model.feature_importances_, [0.5, 0.5], atol=0.1)


def test_gaps_and_long_cells(model):
    new = pd.DataFrame({"size": 0.0, "review": [None, f"{GOOD[0]} " * 3000 + f"{BAD[0]} " * 10**5]})
    with pytest.warns(UnseenGapWarning, match="'review'"), pytest.warns(LongTextWarning, match="position 1"):
        found = model.predict(new)
    assert abs(found[0]) < 0.3
    assert found[1] > 0.5

    X, y = reviews(300)
    X.loc[:50, "review"], y[:51] = None, X["size"][:51] + 3
    X.loc[60, "review"] = new["review"][1]
    with pytest.warns(LongTextWarning, match="10,000 characters of a cell in 'review'"):
        assert GRNNRegressor().fit(X, y).predict(new[:1]) == pytest.approx(3, abs=0.3)


def test_suggestions_leave_text_empty(model):
    assert model.suggest(2)["review"].isna().all()
    candidates, _ = reviews(50, seed=1)
    assert model.suggest(2, candidates)["review"].str.contains("|".join(GOOD)).all()


def test_targets_with_gaps(tmp_path):
    (X, y), (new, truth) = reviews(400), reviews(100, seed=1)
    targets = np.column_stack([y, -y])
    targets[::3, 1] = np.nan
    save(GRNNRegressor().fit(X, targets), tmp_path / "model.parzen")
    model = load(tmp_path / "model.parzen").partial_fit(X[:5], targets[:5])
    assert rmse(model.predict(new), np.column_stack([truth, -truth])) < 0.45


def test_the_guess_can_be_overruled():
    X, y = reviews(200)
    X["kind"] = ["plain", "fancy"] * 100
    assert kinds(GRNNRegressor(text=["kind"]).fit(X, y)) == ["number", "text", "text"]
    assert kinds(GRNNRegressor(text=False).fit(X, y)) == ["number", "ignored", "category"]
    with pytest.raises(InputError, match="no column 'remarks'"):
        GRNNRegressor(text=["remarks"]).fit(X, y)
    with pytest.raises(InputError, match="only bandwidth='auto'"):
        GRNNRegressor(1.0, text=["review"]).fit(X, y)


@pytest.mark.parametrize("other", [ParzenDensity(), SRDERegressor(), GRNNRegressor(1.0)], ids=repr)
def test_other_models_ignore_text(other):
    with pytest.warns(IgnoredColumnWarning, match="'review'"):
        other.fit(*reviews(100))


def test_a_short_stream_ends_as_one_fit(tmp_path):
    (X, y), (new, _) = reviews(400), reviews(50, seed=1)
    model = GRNNRegressor()
    for rows in np.split(np.arange(400), [5, 15, 200]):
        save(model.partial_fit(X.iloc[rows], y[rows]), tmp_path / "model.parzen")
        model = load(tmp_path / "model.parzen")
    assert_allclose(model.predict(new), GRNNRegressor().fit(X, y).predict(new), atol=1e-6)


@pytest.mark.parametrize("new_class", [0, 2])
def test_a_class_that_comes_after_a_fit_is_learned_from_its_words(new_class):
    labels = np.arange(450) % 3
    X, is_later = topics(labels), labels == new_class
    model = PNNClassifier().fit(X[~is_later], labels[~is_later]).partial_fit(X[is_later], labels[is_later])
    assert model.score(topics(labels, seed=1), labels) > 0.93


def test_a_long_stream_keeps_learning_without_its_hashes(monkeypatch):
    monkeypatch.setattr(backlog, "_MOST_KEPT", 1000)
    (X, y), (new, truth) = reviews(900), reviews(1000, seed=1)
    order = np.argsort(X["review"].str.contains(f"{GOOD[0]}|{BAD[0]}") & (np.arange(900) < 500), kind="stable")
    model = GRNNRegressor()
    for rows in np.split(order, [200, 500]):
        model.partial_fit(X.iloc[rows], y[rows])
    assert not model.model_.backlogs[0].batches
    assert rmse(model.predict(new), truth) < 0.45
    assert coverage(model, new, truth) > 0.85


def test_words_are_used_beside_a_column_that_leaves_few_errors():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=400)
    X = topics(labels).assign(x=rng.normal(2.5 * labels))
    model = PNNClassifier().fit(X[:80], labels[:80])
    assert kinds(model) == ["text", "number"]
    assert model.score(X[80:], labels[80:]) > 0.97


@pytest.mark.parametrize("effect", [0, 2])
def test_a_few_remarks_among_many_stock_answers_are_not_stored(tmp_path, effect):
    X, y = reviews(600)
    remarks = X["review"].where(X.index < 80, "none")
    model = GRNNRegressor().fit(X.assign(review=remarks), X["size"] + effect * (y - X["size"]))
    stored = stored_bytes(model, tmp_path)
    assert not any(remark.encode() in stored for remark in remarks[:80])
