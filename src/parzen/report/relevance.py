"""How much a classifier or regressor relies on each column."""

from typing import Any

import numpy as np
import polars as pl

from parzen import progress
from parzen.engine import Floats

_SHUFFLED_QUERIES = 20_000


def relevance(model: Any, X: pl.DataFrame) -> Floats:
    """The model's `feature_importances_`. For a model without them, the same measure on the rows of X."""
    if hasattr(type(model), "feature_importances_"):
        return model.feature_importances_
    answer = model.predict_proba if hasattr(model, "classes_") else model.predict
    X = X.head(max(32, _SHUFFLED_QUERIES // X.width))
    usual, movements = answer(X).reshape(len(X), -1), np.zeros(X.width)
    spreads = 1.0 if hasattr(model, "classes_") else np.where(np.ptp(usual, axis=0) > 0, usual.std(axis=0), 1)
    with progress.steps("Weighing the columns", X.width) as advance:
        for at, column in enumerate(X):
            shuffled = answer(X.with_columns(column.shuffle(seed=at))).reshape(usual.shape)
            movements[at] = (((shuffled - usual) / spreads) ** 2).sum()
            advance()
    return movements / movements.sum() if movements.any() else movements
