"""How much a classifier or regressor relies on each column."""

from typing import Any

import numpy as np
import polars as pl
from sklearn.base import is_classifier

from parzen.engine import Floats
from parzen.estimators.state import engine_of, query_table
from parzen.insight.importances import shuffled_shares, target_spreads
from parzen.model.sums import shares_of

_SHUFFLED_QUERIES = 20_000


def relevance(model: Any, X: pl.DataFrame) -> Floats:
    """The model's `feature_importances_`. For a model without them, the same measure on the rows of X."""
    if hasattr(type(model), "feature_importances_"):
        return model.feature_importances_

    sample = X.head(max(32, _SHUFFLED_QUERIES // X.width))
    points = model.schema_.encode(query_table(model, sample))
    counts = np.ones(len(points))
    engine = engine_of(model)
    spreads = None if is_classifier(model) else target_spreads(model.model_.answers(engine, points), counts)

    def predict(points: Floats) -> Floats:
        answers = model.model_.answers(engine, points)
        return shares_of(answers) if spreads is None else answers / spreads

    shuffled = np.random.default_rng(0).permutation(points)
    return shuffled_shares(predict, model.schema_, points, shuffled, counts)
