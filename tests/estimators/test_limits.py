"""Detection limits in a frame."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from parzen import GRNNRegressor, ParzenDensity, PNNClassifier, SRDEClassifier, SRDERegressor, load, save
from parzen.errors import DetectionLimitWarning, InputError
from parzen.tables.schema import Schema
from parzen.tables.table import read_table, read_training_table

RNG = np.random.default_rng(0)
ZINC = RNG.choice(["<0.8", "0.8", "1.5", "2.25", "7.4", ">7.4"], 120)
WELLS = pd.DataFrame({"zinc": ZINC, "depth": RNG.normal(size=120)})
BEYOND = np.isin(ZINC, ["<0.8", ">7.4"])
STAND_INS = np.char.strip(ZINC, "<>").astype(float)


def schema_of(cells):
    return Schema.fit(read_training_table(pl.DataFrame({"x": cells})), np.ones(len(cells)))


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.decimals(-(10**5), 10**5, places=4))
def test_the_limit_stands_in_beside_two_flags(limit):
    cells = [f"<{limit}", f"{limit}", f">= {limit}", "***"]
    schema = schema_of(cells)
    assert schema.coordinate_names == ["x", "x is missing", "x is below its limit", "x is above its limit"]
    found = schema.plain(schema.encode(read_table(pl.DataFrame({"x": cells}))))
    assert_array_equal(found[:, 1:], [[0, 1, 0], [0, 0, 0], [0, 0, 1], [1, 0, 0]])
    assert found[0, 0] == found[1, 0] == found[2, 0] == pytest.approx(float(limit), rel=1e-8)


@pytest.mark.parametrize("model", [PNNClassifier(), PNNClassifier(0.1), PNNClassifier("std"), SRDEClassifier()])
def test_a_model_knows_which_cells_were_beyond(model, tmp_path):
    with pytest.warns(DetectionLimitWarning, match="Detection limits in 'zinc'"):
        model.fit(WELLS, BEYOND)
    save(model, tmp_path / "m")
    new = pd.DataFrame({"zinc": ["<0.8", 0.8, "< 0,79", "7.4", ">7.4"], "depth": 0.0})
    assert load(tmp_path / "m").predict(new).tolist() == [True, False, True, False, True]
    assert [model.predict(new[at : at + 1])[0] for at in range(2)] == [True, False]
    assert not model.predict(pd.DataFrame({"zinc": [0.8], "depth": 0.0}))[0]


def test_later_batches_keep_their_limits():
    model = PNNClassifier()
    for start in range(0, 120, 30):
        model.partial_fit(WELLS[start : start + 30], BEYOND[start : start + 30])
    assert model.score(WELLS, BEYOND) == 1


def test_a_limit_that_training_lacked_is_its_number():
    numbers = WELLS.assign(zinc=STAND_INS)
    model = GRNNRegressor(0.5).fit(numbers, STAND_INS)
    assert_array_equal(model.predict(WELLS), model.predict(numbers))


@pytest.mark.parametrize("bandwidth", ["auto", "scott"])
def test_a_density_takes_the_limit_itself(bandwidth):
    numbers = WELLS.assign(zinc=STAND_INS)
    model, plain = ParzenDensity(bandwidth).fit(WELLS), ParzenDensity(bandwidth).fit(numbers)
    assert_allclose(model.score_samples(WELLS), plain.score_samples(numbers), atol=1e-5)
    assert model.sample_table(5)["zinc"].dtype == float


def test_suggestions_are_plain_numbers():
    assert GRNNRegressor().fit(WELLS, STAND_INS).suggest(2)["zinc"].between(0.8, 7.4).all()


@pytest.mark.parametrize("model", [GRNNRegressor(0.5), SRDERegressor()])
def test_a_limit_in_a_target_stands_in_with_a_warning(model):
    X = WELLS[["depth"]]
    with pytest.warns(DetectionLimitWarning, match="The target is a detection limit") as caught:
        found = model.fit(X, WELLS["zinc"]).predict(X)
    assert caught[0].message.rows == np.flatnonzero(BEYOND).tolist()
    assert_array_equal(found, model.fit(X, STAND_INS).predict(X))


@pytest.mark.parametrize(
    "cells", [["<18", "18-65", ">65"], ["<5", ">=5"], ["<=50K", ">50K"], pl.Series(["<1", "2"], dtype=pl.Categorical)]
)
def test_bands_are_categories(cells):
    assert schema_of(cells).columns[0].kind == "category"


def test_one_error_names_every_column_of_numbers_as_text():
    numbers = [f"{at}.5" for at in range(30)]
    frame = pd.DataFrame({"a": ["ND", "<0.1", *numbers], "b": [*numbers, "trace", "1"]})
    with pytest.raises(InputError, match=r"column 'a'.* because of 'ND'\. Also column 'b'.* because of 'trace'"):
        PNNClassifier().fit(frame, [0, 1] * 16)
