import io
import json
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import parzen
from parzen import GRNNRegressor, PNNClassifier, load, save
from parzen.errors import InputError
from parzen.store import layout
from parzen.store.model_file import ESTIMATORS, Origin, load_with_origin
from parzen.tables.columns import Column
from parzen.tables.table import read_table
from tests.samples import answers, blobs, mixed, patients

# Written once by the release that introduced the version, and never again.
VERSION_1 = Path(__file__).parent / "models" / "version-1"


def table_for(name, rows, seed):
    frame, score = mixed(rows, seed)
    if name.endswith("Density"):
        return frame[["depth", "taken"]].fillna({"depth": 0}), None
    return frame, np.array(["low", "mid", "007"])[np.digitize(score, [2, 3.5])] if "Class" in name else score


@pytest.mark.parametrize("name", ESTIMATORS)
def test_predictions_are_identical_after_loading(name, tmp_path):
    model, new = getattr(parzen, name)().fit(*table_for(name, 200, 0)), table_for(name, 30, 1)[0]
    if hasattr(model, "partial_fit"):
        model.partial_fit(*table_for(name, 20, 2))
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert (type(loaded), loaded.get_params(), set(vars(loaded))) == (type(model), model.get_params(), set(vars(model)))
    assert_array_equal(answers(loaded, new), answers(model, new))
    for method in {"predict", "explain", "novelty", "predict_interval"} & set(dir(model)):
        assert_array_equal(getattr(loaded, method)(new), getattr(model, method)(new))


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("version", sorted(VERSION_1.parent.iterdir()), ids=lambda path: path.name)
def test_the_files_of_each_version_open_whole(version, name):
    model, expected = load(version / f"{name}.parzen"), json.loads((version / "answers.json").read_text())[name]
    assert_allclose(answers(model, table_for(name, 5, 1)[0]), expected, atol=1e-3)


@pytest.mark.parametrize(("version", "name"), [(1, "GRNNRegressor"), (2, "GRNNRegressor"), (2, "wild")])
def test_older_regressors_keep_their_answers_for_odd_rows(version, name):
    folder = VERSION_1.with_name(f"version-{version}")
    model = load(folder / f"{name}.parzen")
    expected = json.loads((folder / "intervals.json").read_text())[name]
    frame = mixed(5, 1)[0][model.feature_names_in_]
    frame["wet"] = [True, None, False, None, True]
    frame["soil"] = ["peat", "clay", None, "sand", "clay"]
    frame["taken"] += pd.to_timedelta([0, 0, 0, 400, 900], "D")
    assert_allclose(model.predict(frame), expected["predictions"], atol=1e-3)
    lower, upper = model.predict_interval(frame)
    old_lower, old_upper = np.array(expected["bounds"])
    usual = [1, 2]  # the others have a level or a date that training lacked, whose bounds now follow the doubt
    assert_allclose(lower[usual], old_lower[usual], atol=0.4 * np.max(old_upper - old_lower))
    assert_allclose(upper[usual], old_upper[usual], atol=0.4 * np.max(old_upper - old_lower))
    assert ((lower < model.predict(frame)) & (model.predict(frame) < upper)).all()


def test_a_version_2_model_of_groups_opens_whole():
    folder = VERSION_1.with_name("version-2")
    found = load(folder / "grouped.parzen").predict_proba(patients(14, 4)[0][["patient", "site", "pulse"]][44:52])
    assert_allclose(found, json.loads((folder / "answers.json").read_text())["grouped"], atol=1e-3)


def test_settings_and_origin_survive(tmp_path):
    X, y = blobs(30)
    settings = {"priors": {0: 0.5, 1: 0.25, np.int64(2): 0.25}, "costs": 1 - np.eye(3), "dtype": np.float64}
    model = PNNClassifier([1, 2, 0.5], random_state=np.random.RandomState(0), **settings).fit(X, y)
    save(model.set_params(device="cuda"), tmp_path / "model", origin=Origin("soil.csv", "soil", np.arange(2, 32)))
    loaded, origin = load_with_origin(tmp_path / "model")
    assert_array_equal(loaded.decision_function(X), model.set_params(device="cpu").decision_function(X))
    assert (loaded.device, origin.file, origin.target, origin.rows[-1]) == ("cpu", "soil.csv", "soil", 31)


def test_a_failed_save_keeps_the_old_file(tmp_path):
    path, model = tmp_path / "model", PNNClassifier(1).fit(*blobs(30))
    path.write_text("old")
    with pytest.raises(NotFittedError):
        save(GRNNRegressor(), path)
    with pytest.raises(TypeError, match="cannot be saved"):
        save(model.set_params(costs=object()), path)
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(path, "old")]


def entries_of(name, folder=VERSION_1):
    with zipfile.ZipFile(folder / f"{name}.parzen") as archive:
        return {entry: archive.read(entry) for entry in archive.namelist()}


def load_entries(entries, path, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return load(path)


def as_npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged") / "model.parzen"


def test_clear_refusals(scratch):
    entries = entries_of("PNNClassifier")
    newer = json.dumps(json.loads(entries["manifest.json"]) | {"version": 4})
    huge = entries["arrays/0.npy"].replace(b",), }" + b" " * 8, b"00000000,), }")
    for change, cause in [
        ({"manifest.json": newer}, "version 4.*Upgrade"),
        ({"arrays/0.npy": huge}, "size that its header gives"),
        ({"arrays/0.npy": as_npy(np.array([print], object))}, "damaged"),
        ({"padding": bytes(80 * 2**20)}, "oversized"),
    ]:
        with pytest.raises(InputError, match=cause):
            load_entries(entries | change, scratch, zipfile.ZIP_DEFLATED)
    scratch.write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match="not a parzen model"):
        load(scratch)


@settings(max_examples=150)
@given(name=st.sampled_from(ESTIMATORS), where=st.floats(0, 1, exclude_max=True), flip=st.integers(0, 255))
def test_a_cut_or_corrupted_file_is_refused_or_unharmed(scratch, name, where, flip):
    content = bytearray((VERSION_1 / f"{name}.parzen").read_bytes())
    at = int(where * len(content))
    content[at] ^= flip
    scratch.write_bytes(content if flip else content[:at])
    try:
        model = load(scratch)
    except InputError:
        return
    new = table_for(name, 5, 1)[0]
    assert_array_equal(answers(model, new), answers(load(VERSION_1 / f"{name}.parzen"), new))


def places_in(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places_in(node[key])


ARRAY_CHANGES = [
    lambda array: array[:-1],
    lambda array: array[..., :-1],
    lambda array: array[None],
    lambda array: np.concatenate([array, array], axis=-1),
    lambda array: array.astype(np.float32),
    lambda array: array[::-1],
    lambda array: array + 10**6,
    lambda array: -1 - array,
    lambda array: 0 * array,
    lambda array: array * np.nan,
]


@pytest.fixture(scope="module")
def present_version(tmp_path_factory):
    folder = tmp_path_factory.mktemp("present")
    for name in ESTIMATORS:
        save(getattr(parzen, name)().fit(*table_for(name, 60, 0)), folder / f"{name}.parzen")
    return folder


@settings(max_examples=800)
@pytest.mark.filterwarnings("ignore")
@given(name=st.sampled_from(ESTIMATORS), is_old=st.booleans(), data=st.data())
def test_an_edited_file_is_refused_or_gives_numbers(scratch, present_version, name, is_old, data):
    """The checksums are right here, so only the loader's own checks stand before the compiled code."""
    entries = entries_of(name, VERSION_1 if is_old else present_version)
    entry = data.draw(st.just("manifest.json") | st.sampled_from(list(entries)))
    if entry == "manifest.json":
        manifest = json.loads(entries[entry])
        node, key = data.draw(st.sampled_from(list(places_in(manifest))))
        node[key] = data.draw(st.sampled_from([None, -1, 0, 10**12, 0.5, True, "x", [], {}, {"array": "arrays/0.npy"}]))
        entries[entry] = json.dumps(manifest)
    elif (array := np.load(io.BytesIO(entries[entry]))).dtype.kind in "fi":
        entries[entry] = as_npy(data.draw(st.sampled_from(ARRAY_CHANGES))(array))
    try:
        model = load_entries(entries, scratch)
    except InputError:
        return
    new = table_for(name, 5, 1)[0].set_axis(getattr(model, "feature_names_in_", None), axis=1)
    found = answers(model, new)
    assert len(found) == 5
    assert not np.isnan(found).any()


def test_a_new_field_of_a_record_leaves_saved_files_readable():
    @dataclass(frozen=True)
    class Grown(Column):
        unit: str = ""

    assert replace(layout.COLUMN, kind=Grown).load(layout.COLUMN.dump(Column("x", "number"))) == Grown("x", "number")


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_version_1_model_is_saved_again_without_its_flags(name, tmp_path):
    model, new = load(VERSION_1 / f"{name}.parzen"), table_for(name, 30, 1)[0]
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert_array_equal(answers(loaded, new), answers(model, new))
    stored = loaded.model_.index if name.startswith("SRDE") else loaded.model_.rows
    original = loaded.schema_.encode(read_table(table_for(name, 60, 0)[0]))
    assert_allclose(np.sort(stored.points, axis=0), np.sort(original, axis=0))
