from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from parzen import GRNNRegressor, PNNClassifier
from parzen.engine import make_engine


@pytest.mark.parametrize("kind", [GRNNRegressor, PNNClassifier])
def test_the_guide_gives_the_networks_answers_but_for_its_local_units(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2500, 4)), columns=list("abcd"))
    site = rng.integers(40, size=len(X))
    y = 3 * ((X.a > 0.3) & (X.b < 0) & (X.c > -0.5)) + np.sin(4 * (X.c - X.d)) + np.cos(site) + 0.1 * X.d**2
    X = X.assign(b=X.b.mask(rng.random(len(X)) < 0.05), site=pd.Categorical(site))
    stack = kind().fit(X, y if kind is GRNNRegressor else np.digitize(y, [-0.5, 1])).model_
    expert, schema = stack.experts[-1], stack.schema
    assert expert.network.boxes.count
    assert schema.level_tables

    points = stack.rows.points[rng.integers(len(X), size=600), :5]
    points[::50, 4] = -1  # a new level
    for step in range(1, len(points)):
        points[step] = np.where(rng.random(5) < 0.3, points[step], points[step - 1])
    points = schema.with_derived(points)
    expected = expert.answers(replace(expert.network, local=None).outputs(make_engine(), points))
    found = expert.guide(schema.width)(points, np.arange(len(points)) % 250 == 0)
    assert_allclose(found, expected, atol=0.01)
