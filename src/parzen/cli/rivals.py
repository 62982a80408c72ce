"""scikit-learn's kNN and boosting, made to take a raw table, for `parzen compare`."""

import math
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from parzen.cli.folds import Folds
from parzen.engine import Floats
from parzen.tables import statistics
from parzen.tables.schema import Schema
from parzen.tables.table import read_table, read_training_table
from parzen.validation.folds import deal
from parzen.validation.trials import Split, Trial, splits_of

_NEIGHBOURS = (1, 3, 5, 11, 25)
_INNER_FOLDS = 3
_INNER_HELD_OUT = 2000  # rows, which are enough to choose k
_LEAST_FOR_EARLY_STOPPING = 5  # rows in each class, since its inner split is stratified
_MOST_LEVELS = 255  # that boosting takes


def rivals(folds: Folds, trial: Trial) -> dict[str, Any]:
    if folds.task == "classify":
        class_sizes = [np.unique(folds.y[fitted], return_counts=True)[1] for fitted, _ in trial.splits]
        can_stop_early = all(sizes.min() >= _LEAST_FOR_EARLY_STOPPING for sizes in class_sizes)
        boosting = HistGradientBoostingClassifier(early_stopping="auto" if can_stop_early else False, random_state=0)
        neighbours = KNeighborsClassifier()
        scoring = "accuracy"
    else:
        boosting = HistGradientBoostingRegressor(random_state=0)
        neighbours = KNeighborsRegressor()
        scoring = "neg_mean_squared_error"

    most_neighbours = min(len(fitted) for fitted, _ in trial.splits) // 2
    grid = {"n_neighbors": [k for k in _NEIGHBOURS if k <= most_neighbours]}
    search = GridSearchCV(neighbours, grid, scoring=scoring, cv=_InnerFolds())
    return {
        "scikit-learn kNN": make_pipeline(_Encoder(), search),
        "scikit-learn boosting": _WithCategories(boosting),
    }


class _Encoder(TransformerMixin, BaseEstimator):
    """Our own coordinates for kNN: filled gaps, a flag for each level, and standardised numbers."""

    def fit(self, X: pl.DataFrame, y: Any = None) -> Self:
        weights = np.ones(len(X))
        self.schema_ = Schema.fit(read_training_table(X), weights)
        self.centres_, spreads, _ = statistics.standard(self._plain(X), weights)
        self.spreads_ = np.where(spreads > 0, spreads, 1)
        return self

    def transform(self, X: pl.DataFrame) -> Floats:
        return (self._plain(X) - self.centres_) / self.spreads_

    def _plain(self, X: pl.DataFrame) -> Floats:
        points = self.schema_.encode(read_table(X))
        return self.schema_.plain(points)


class _WithCategories(BaseEstimator):
    """Boosting, which has its own ways with gaps and categories. The rarest levels past its limit become one."""

    def __init__(self, boosting: Any) -> None:
        self.boosting = boosting

    def fit(self, X: pl.DataFrame, y: np.ndarray) -> Self:
        self.schema_ = Schema.fit(read_training_table(X), np.ones(len(X)))
        is_category = self.schema_.is_category
        self.levels_ = OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=_MOST_LEVELS
        )
        if is_category.any():
            self.levels_.fit(self.schema_.encode(read_table(X))[:, is_category])
        self.fitted_ = clone(self.boosting).set_params(categorical_features=is_category).fit(self._points(X), y)
        return self

    @property
    def classes_(self) -> np.ndarray:
        return self.fitted_.classes_

    def predict(self, X: pl.DataFrame) -> np.ndarray:
        return self.fitted_.predict(self._points(X))

    def predict_proba(self, X: pl.DataFrame) -> Floats:
        return self.fitted_.predict_proba(self._points(X))

    def _points(self, X: pl.DataFrame) -> Floats:
        points = self.schema_.encode(read_table(X)).copy()
        is_category = self.schema_.is_category
        if is_category.any():
            points[:, is_category] = self.levels_.transform(points[:, is_category])
        return points


class _InnerFolds:
    """For kNN's own search, as a scikit-learn splitter."""

    def get_n_splits(self, X: Floats, *_: Any, **__: Any) -> int:
        return len(self.split(X))

    def split(self, X: Floats, *_: Any, **__: Any) -> list[Split]:
        ids = np.arange(len(X))
        folds = deal(ids, _INNER_FOLDS, np.random.default_rng(0))
        n_needed = math.ceil(_INNER_HELD_OUT * _INNER_FOLDS / len(X))
        return splits_of(folds)[:n_needed]
