import numpy as np
import pytest
from numpy.testing import assert_allclose

import parzen.dask as pdask
from parzen import GRNNRegressor
from tests.samples import rmse
from tests.text.samples import jobs, reviews


@pytest.mark.parametrize("columns", [["review"], ["size", "review", "job"]])
def test_text_matches_one_process(client, uneven, tmp_path, columns):
    def table(count, seed):
        (X, y), (titles, pay) = reviews(count, seed), jobs(count, seed + 10)
        X.loc[:5, "review"] = None
        return X.assign(job=titles["job"], target=y + pay)

    frame, new = table(400, 0), table(50, 1)[columns]
    parts = uneven(frame)
    pdask.save(pdask.fit(GRNNRegressor(), parts[columns], parts.target), tmp_path / "model")
    found = pdask.predict(pdask.load(tmp_path / "model"), uneven(new)).compute()
    assert_allclose(found, GRNNRegressor().fit(frame[columns], frame.target).predict(new), atol=1e-3)


def test_words_are_learned_on_a_sample(client, uneven):
    (X, y), (new, truth) = reviews(1500), reviews(200, seed=1)
    parts = uneven(X.assign(target=y))
    model = pdask.fit(GRNNRegressor(), parts[["size", "review"]], parts.target, sample_rows=500)
    assert rmse(np.asarray(pdask.predict(model, uneven(new)).compute()), truth) < 0.42
