"""Related rows: sure about a known group, and honest about a new one."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from parzen import GRNNRegressor, ParzenDensity, PNNClassifier, SRDEClassifier, SRDERegressor, load, save
from tests.samples import answers, blobs, mixed, patients

COLUMNS = {
    "a name": ["patient", "pulse"],
    "an exact age": ["age", "pulse"],
    "coarse ones": ["years", "height", "sex", "site", "pulse"],
}


@pytest.fixture(scope="module")
def trial():
    """Ten visits each of 150 patients, two more of theirs, and 150 new patients."""
    frame, label, amount = patients(300, 12)
    is_new, is_later = frame["number"] >= 150, frame["visit"] >= 10
    return frame, label, amount, ~is_new & ~is_later, ~is_new & is_later, is_new


@pytest.mark.parametrize("columns", COLUMNS.values(), ids=COLUMNS)
def test_a_random_label_for_each_patient(trial, columns):
    frame, label, _, fitted, known, new = trial
    X = frame[columns]
    model = PNNClassifier().fit(X[fitted], label[fitted])
    assert model.group_columns_
    assert "pulse" not in model.group_columns_
    assert model.score(X[known], label[known]) > 0.97
    assert np.quantile(model.predict_proba(X[new]).max(axis=1), 0.9) < 0.65
    assert np.mean(model.novelty(X[new]) < 0.05) < 0.12
    both = X[known | new].sample(frac=1, random_state=0)[:40]
    assert_allclose(
        model.predict_proba(both), np.vstack([model.predict_proba(both[at : at + 1]) for at in range(40)]), atol=1e-6
    )
    leading = frame["number"][fitted].to_numpy()[model.explain(X[known][:40], 1).rows[:, 0]]
    assert np.mean(label[fitted][10 * leading] == label[known][:40]) > 0.8


@pytest.mark.parametrize("columns", COLUMNS.values(), ids=COLUMNS)
def test_intervals_cover_known_and_new_patients(trial, columns):
    frame, _, amount, fitted, known, new = trial
    model = GRNNRegressor().fit(frame[columns][fitted], amount[fitted], groups=frame["number"][fitted])
    for rows, widest in (known, 1.5), (new, 4):
        lower, upper = model.predict_interval(frame[columns][rows])
        assert 0.83 < np.mean((lower <= amount[rows]) & (amount[rows] <= upper)) < 0.97
        assert np.mean(upper - lower) < widest


@pytest.mark.parametrize("kind", [PNNClassifier, SRDEClassifier])
def test_given_groups_that_no_column_names(kind):
    rng = np.random.default_rng(0)
    groups = np.arange(3000) // 10
    X, y = rng.normal(size=(300, 5))[groups] + 0.2 * rng.normal(size=(3000, 5)), rng.integers(0, 2, 300)[groups]
    assert kind().fit(X[:1500], y[:1500]).predict_proba(X[1500:]).max(axis=1).mean() > 0.75
    model = kind().fit(X[:1500], y[:1500], groups=groups[:1500])
    assert model.predict_proba(X[1500:]).max(axis=1).mean() < 0.62
    assert model.group_columns_ == []


def test_the_super_radius_regressor_and_the_density_leave_groups_out(trial):
    frame, _, amount, fitted, known, new = trial
    X = frame[["age", "height", "sex", "pulse"]]
    model = SRDERegressor().fit(X[fitted], amount[fitted])
    assert model.score(X[new], amount[new]) > 0.35 < model.score(X[known], amount[known])
    X = frame[["age", "height", "pulse"]]
    density = ParzenDensity().fit(X[fitted], groups=frame["number"][fitted])
    assert (
        density.score_samples(X[new]).mean() > ParzenDensity("scott").fit(X[fitted]).score_samples(X[new]).mean() - 0.05
    )


@pytest.mark.parametrize("kind", [PNNClassifier, SRDEClassifier])
@pytest.mark.parametrize("columns", [["patient", "pulse"], ["age", "pulse"]])
def test_a_given_groups_text_is_not_saved(trial, kind, columns, tmp_path):
    frame, label, _, fitted, _, _ = trial
    model = kind().fit(frame[columns][fitted], label[fitted], groups=frame["patient"][fitted])
    save(model, tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        assert not any(b"Patient" in archive.read(name) for name in archive.namelist())
    assert_array_equal(answers(load(tmp_path / "model"), frame[columns]), answers(model, frame[columns]))


@pytest.mark.parametrize("are_given", [False, True])
def test_partial_fits_keep_the_groups(trial, are_given, tmp_path):
    frame, label, _, fitted, known, new = trial
    X, model = frame[["patient", "pulse"]], PNNClassifier()
    for batch in np.split(np.flatnonzero(fitted), [900, 1470]):
        model.partial_fit(X.iloc[batch], label[batch], groups=frame["patient"][batch] if are_given else None)
    save(model, tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.score(X[known], label[known]) > 0.95
    assert model.predict_proba(X[new]).max(axis=1).mean() < 0.6
    with pytest.raises(ValueError, match="every batch"):
        model.partial_fit(X[:5], label[:5], groups=None if are_given else range(5))


def sized_groups(sizes, seed):
    rng, groups = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    x, ages, effects = rng.normal(size=len(groups)), *rng.normal(size=(2, len(sizes)))
    X = pd.DataFrame({"patient": groups + 1000 * seed, "age": (50 + 10 * ages)[groups].round(1), "x": x})
    return X, x + 2 * effects[groups] + 0.2 * rng.normal(size=len(groups))


@pytest.mark.parametrize(
    ("sizes", "form"),
    [
        ([120] + [6] * 60, "frame"),
        ([1] * 200 + [10] * 20, "frame"),
        ([30] * 15, "frame"),
        ([6] * 80, "array"),
        ([6] * 80, "second target"),
        ([12] * 30, "given"),
        ([40] * 4, "given"),
    ],
)
def test_awkward_groups_are_covered(sizes, form):
    (X, y), (new, truth), groups = sized_groups(sizes, 0), sized_groups([2] * 500, 1), None
    if form == "given":
        X, new, groups = X.drop(columns="patient"), new.drop(columns="patient"), X["patient"]
    elif form != "frame":
        X, new = X[["patient", "x"]].to_numpy(), new[["patient", "x"]].to_numpy()
    y = np.c_[X[:, 1] ** 2, y] if form == "second target" else y[:, None]
    lower, upper = GRNNRegressor().fit(X, y, groups=groups).predict_interval(new)
    assert np.mean((lower[:, -1] <= truth) & (truth <= upper[:, -1])) > 0.78


def test_a_stream_of_one_patient_at_a_time():
    (X, y), model = sized_groups([8] * 12, 0), GRNNRegressor()
    for _, batch in X.groupby("patient"):
        model.partial_fit(batch, y[batch.index], groups=batch["patient"])
    assert model.group_columns_ == ["patient"]
    assert model.score(X[:64], y[:64]) > 0.9


def test_bad_groups_are_refused():
    X, y = blobs(30)
    for groups, cause in ([1] * 29, "shape"), ([None, *"ab" * 14, "c"], "gap at position 0"):
        with pytest.raises(ValueError, match=cause):
            PNNClassifier().fit(X, y, groups=groups)


def test_independent_rows_are_not_taken_for_groups():
    rng = np.random.default_rng(0)
    a, b, town = rng.integers(0, 40, (3, 2000))
    noise = rng.normal(size=2000)
    tables = {
        "rounded": (rng.normal(size=(2000, 4)).round(1), noise),
        "functions of numbers": (np.c_[a, b, a + b, a * b, a**2, a > 20], a + noise),
        "a noiseless grid": (np.c_[a, b], np.sin(a / 6)),
        "a few sites": (pd.DataFrame({"site": (town % 12).astype(str), "a": noise}), town % 12 + noise),
        "mixed": mixed(600),
    }
    assert [name for name, table in tables.items() if SRDERegressor().fit(*table).group_columns_] == []
