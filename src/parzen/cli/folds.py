"""Cross-validation in which every fold tunes for itself, and the copies of a row stay together."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import clone

from parzen.cli.models import Task
from parzen.cli.training import Training
from parzen.engine import Floats, Indices, make_engine
from parzen.errors import InputError
from parzen.report.metrics import Score, mean_score, root_score
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.tables.table import read_table
from parzen.validation.folds import deal, observations

FOLDS = 5

_LEAST_OBSERVATIONS = 10


@dataclass(frozen=True)
class Folds:
    task: Task
    features: pl.DataFrame
    y: np.ndarray  # class numbers, targets, or zeros for a density
    weights: Floats | None
    ids: Indices  # the same number for the copies of one observation
    fold: Indices
    sampled: bool  # whether rows were left out to save time

    @classmethod
    def of(cls, training: Training, most_rows: int, n_jobs: int | None = None) -> Self:
        rng, task, weights = np.random.default_rng(0), training.task, training.weights
        chosen = np.arange(len(training.rows)) if weights is None else np.flatnonzero(weights)
        sampled = len(chosen) > most_rows
        chosen = np.sort(rng.choice(chosen, most_rows, replace=False)) if sampled else chosen
        y = np.zeros(len(chosen)) if training.y is None else training.y[chosen]
        y = np.unique(y, return_inverse=True)[1] if task == "classify" else y
        labels: Indices = y.astype(np.intp) if task == "classify" else np.zeros(len(y), np.intp)
        features, weights = training.features[chosen], None if weights is None else weights[chosen]

        table = read_table(features)
        schema = Schema.fit(table, np.ones(len(y)), "numbers" if task == "density" else "every level")
        features = features[:, [at for at, column in enumerate(schema.columns) if column.kind != "ignored"]]
        rows = Rows.of(schema.encode(table), labels=labels, n_classes=labels.max() + 1, schema=schema)
        each, ids, weights = observations(rows, weights, make_engine(n_jobs=n_jobs), rng)
        if ids.max() + 1 < _LEAST_OBSERVATIONS:
            raise InputError(f"cross-validation needs {_LEAST_OBSERVATIONS} different rows")
        return cls(task, features[each], y[each], weights, ids, deal(ids, FOLDS, rng, labels[each]), sampled)

    def enough_for(self, rows: int) -> int:
        """The number of folds that hold out this many rows, or all."""
        return min(FOLDS, int(np.searchsorted(np.cumsum(np.bincount(self.fold)), rows)) + 1)

    def held_out(self, estimator: Any, count: int, advance: Callable[[], None]) -> Floats:
        """Predictions or log densities for the first `count` folds, each from a fit on the other folds."""
        answers = np.full(len(self.y), np.nan)
        for fold in range(count):
            test = self.fold == fold
            weighted = {} if self.weights is None else {"sample_weight": self.weights[~test]}
            model = clone(estimator).fit(self.features.filter(~test), self.y[~test], **weighted)
            answer = model.score_samples if self.task == "density" else model.predict
            answers[test] = answer(self.features.filter(test))
            advance()
        return answers

    def scores(self, answers: Floats, count: int) -> list[Score]:
        """The first is the one to rank by."""
        test = self.fold < count
        y, answers = self.y[test], answers[test]
        weights = np.ones(len(y)) if self.weights is None else self.weights[test]
        over = weights, self.ids[test]
        if self.task == "density":
            return [mean_score("mean_log_density", answers, *over)]
        if self.task == "classify":
            commonest = np.bincount(y, weights).argmax()
            return [mean_score("accuracy", answers == y, *over), mean_score("baseline", y == commonest, *over)]
        spread = (y - np.average(y, weights=weights)) ** 2
        return [
            root_score("rmse", (answers - y) ** 2, *over),
            mean_score("mae", np.abs(answers - y), *over),
            root_score("baseline_rmse", spread, *over),
        ]
