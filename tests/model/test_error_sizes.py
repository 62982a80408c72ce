import numpy as np
import pytest

from parzen.engine import make_engine
from parzen.tables.schema import Schema
from parzen.targets.errors import Errors, Sample


@pytest.mark.parametrize("seed", range(3))
def test_a_heavy_tail_in_the_experts_disagreement_does_not_explode_the_errors(seed):
    rng = np.random.default_rng(seed)
    count = 3000
    points = rng.normal(size=(count, 2))
    predictions = np.column_stack([rng.normal(size=count), rng.lognormal(0, 1.5, count)])
    residuals = np.sqrt(predictions[:, 1]) * rng.normal(size=count)
    on_edges = np.zeros((2, count), bool)
    sample = Sample(
        Schema.of_numbers(2), points, predictions, None, np.arange(count), np.ones(count), residuals, on_edges, False
    )
    errors = Errors.of(sample, make_engine())

    disagreements = np.geomspace(0.1, 10_000, 30)
    spreads = errors.spreads(np.zeros((30, 2)), np.column_stack([np.zeros(30), disagreements]))
    assert (spreads < 2 * np.sqrt(disagreements)).all()
    assert (spreads > 0.5 * np.sqrt(disagreements.clip(max=30))).all()
