import json
import os
import shutil
from pathlib import Path

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import parzen.dask as pdask
from parzen import PNNClassifier
from parzen.dask import folder
from parzen.errors import InputError
from tests.samples import mixed

FEATURES = ["depth", "damp", "site"]


@pytest.fixture
def parts(table, uneven):
    return uneven(table, (0, 0.4, 0.4, 1))


@pytest.fixture
def model(client, parts, tmp_path):
    fitted = pdask.fit(PNNClassifier(0.5, priors="uniform"), parts[FEATURES], parts.label, parts.weight)
    pdask.save(fitted, tmp_path)
    return fitted


def contents(path):
    return {file.name: file.read_bytes() for file in path.iterdir()}


def test_a_loaded_model_answers_the_same_and_can_be_saved_over_itself(model, parts, tmp_path):
    before, loaded = contents(tmp_path), pdask.load(tmp_path)
    assert_frame_equal(*(pdask.predict_proba(each, parts[FEATURES]).compute() for each in (loaded, model)))
    assert_array_equal(loaded.bandwidth_, model.bandwidth_)
    pdask.save(loaded, tmp_path)
    assert contents(tmp_path) == before


def test_an_older_copy_goes_only_when_the_new_one_is_whole(model, parts, tmp_path, monkeypatch):
    (tmp_path / "notes.txt").write_text("mine")
    before, newer = contents(tmp_path), pdask.fit(PNNClassifier(1), parts[["acid"]], parts.label)

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        with pytest.raises(InputError, match="No space left"):
            pdask.save(newer, tmp_path)
    assert contents(tmp_path) == before
    pdask.save(newer, tmp_path)
    assert contents(tmp_path).keys() & before.keys() == {"notes.txt", folder.HEAD}
    assert pdask.load(tmp_path).feature_names_in_.tolist() == ["acid"]


def test_damage_is_named(model, tmp_path):
    first, second = sorted(tmp_path.glob("rows-*"))
    for damage, message in [
        (lambda: first.write_bytes(first.read_bytes()[:-500]), "is damaged"),
        (lambda: shutil.copy(second, first), "not the rows that were saved"),
        (first.unlink, "this shard is missing"),
        ((tmp_path / folder.HEAD).unlink, "is not a folder with a sharded-model"),
    ]:
        damage()
        with pytest.raises(InputError, match=message):
            pdask.load(tmp_path)


@pytest.mark.parametrize(
    "version", sorted(Path(__file__).parents[1].glob("store/models/*")), ids=lambda path: path.name
)
def test_a_folder_of_each_version_opens_whole(client, uneven, version, tmp_path):
    new, expected = uneven(mixed(5, 1)[0], (0, 1)), json.loads((version / "answers.json").read_text())["sharded"]
    pdask.save(pdask.load(version / "sharded"), tmp_path)
    for path in version / "sharded", tmp_path:
        assert_allclose(pdask.predict_proba(pdask.load(path), new).compute(), expected, atol=1e-4)
