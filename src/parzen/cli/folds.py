"""Cross-validation in which every fold tunes for itself, and the copies of a row stay together."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from parzen.cli.models import Task
from parzen.cli.training import Training, fit_options
from parzen.engine import Floats, Indices, make_engine
from parzen.errors import InputError, listed, quoted
from parzen.report.metrics import Score, mean_score, root_score
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.tables.table import read_table
from parzen.validation.folds import deal, observations
from parzen.validation.groups import key_digests, recognised_key
from parzen.validation.later import Timeline, forecasts

FOLDS = 5

_LEAST_OBSERVATIONS = 10


class Test(NamedTuple):
    """One way of holding rows out."""

    suffix: str  # for its keys in JSON
    subject: str  # what it tells about, as in "expected on ..."
    splits: list[tuple[Indices, Indices]]  # the rows to fit, and those to predict
    draws: list[Indices]  # for the latter, the same number for rows whose errors are not independent
    is_forecast: bool = False

    @classmethod
    def of_folds(cls, suffix: str, subject: str, ids: Indices, labels: Indices, rng: np.random.Generator) -> "Test":
        folds = deal(ids, FOLDS, rng, labels)
        splits = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]
        return cls(suffix, subject, splits, [ids[held] for _, held in splits])

    @property
    def held(self) -> Indices:
        return np.concatenate([held for _, held in self.splits])

    def enough_for(self, draws: int) -> "Test":
        """The first splits, until they hold out this many independent draws."""
        count = int(np.searchsorted(np.cumsum([len(np.unique(each)) for each in self.draws]), draws)) + 1
        return self._replace(splits=self.splits[:count], draws=self.draws[:count])


@dataclass(frozen=True)
class Folds:
    task: Task
    features: pl.DataFrame
    y: np.ndarray  # class numbers, targets, or zeros for a density
    weights: Floats | None
    groups: pl.Series | None  # if the user gave them
    tests: list[Test]  # on new rows; and on new groups and later dates, if the table has those
    grouped_by: list[str]  # the columns that were taken for the group
    sampled: bool  # whether rows were left out to save time

    @classmethod
    def of(cls, training: Training, most_rows: int, n_jobs: int | None = None) -> Self:
        rng, task, weights = np.random.default_rng(0), training.task, training.weights
        chosen = np.arange(len(training.rows)) if weights is None else np.flatnonzero(weights)
        sampled = len(chosen) > most_rows
        chosen = np.sort(rng.choice(chosen, most_rows, replace=False)) if sampled else chosen
        y = np.zeros(len(chosen)) if training.y is None else training.y[chosen]
        y = np.unique(y, return_inverse=True)[1] if task == "classify" else y
        features, weights = training.features[chosen], None if weights is None else weights[chosen]
        given = None if training.groups is None else training.groups[chosen]

        rows, grouped_by = _rows(features, y, task, given)
        each, ids, weights = observations(rows, weights, make_engine(n_jobs=n_jobs), rng)
        if ids.max() + 1 < _LEAST_OBSERVATIONS:
            raise InputError(f"cross-validation needs {_LEAST_OBSERVATIONS} different rows")
        features, given = features[each, rows.schema.places.tolist()], None if given is None else given[each]
        return cls(task, features, y[each], weights, given, _tests(rows, each, ids, rng), grouped_by, sampled)

    def held_out(self, estimator: Any, test: Test, advance: Callable[[], None]) -> Floats:
        """Predictions or log densities for `test.held`, each from a fit on the rest of its split."""
        answers, groups = [], self.groups if has_fit_parameter(estimator, "groups") else None
        for fitted, held in test.splits:
            options = fit_options(self.weights, groups, fitted)
            model = clone(estimator).fit(self.features[fitted], self.y[fitted], **options)
            answers.append((model.score_samples if self.task == "density" else model.predict)(self.features[held]))
            advance()
        return np.concatenate(answers)

    def scores(self, answers: Floats, test: Test) -> list[Score]:
        """The first is the one to rank by.

        A forecast's standard error is for one more stretch of dates, and not for the mean of all that could follow.
        """
        scores = self._scores(answers, test.held, np.concatenate(test.draws))
        if not test.is_forecast and len(np.unique(np.concatenate(test.draws))) < 3:  # two only mirror each other
            return [replace(score, standard_error=math.nan) for score in scores]
        if not test.is_forecast:
            return scores
        pairs, factor = zip(scores, self._scores(answers, test.held, None), strict=True), np.sqrt(len(test.splits) + 1)
        return [replace(a, standard_error=factor * math.hypot(a.standard_error, b.standard_error)) for a, b in pairs]

    def _scores(self, answers: Floats, held: Indices, draws: Indices | None) -> list[Score]:
        y = self.y[held]
        weights = np.ones(len(y)) if self.weights is None else self.weights[held]
        over = weights, draws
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


def _rows(features: pl.DataFrame, y: np.ndarray, task: Task, given: pl.Series | None) -> tuple[Rows, list[str]]:
    """Unweighted and in their groups, with the columns that name those."""
    table = read_table(features)
    schema = Schema.fit(table, np.ones(len(y)), "every level")
    labels = y.astype(np.intp) if task == "classify" else np.zeros(len(y), np.intp)
    rows = Rows.of(schema.encode(table), labels=labels, n_classes=labels.max() + 1, schema=schema)
    if given is not None:
        return rows.in_groups(given.rank("dense").to_numpy().astype(float), leave_whole=False), [given.name]
    key = recognised_key(replace(rows, given_targets=y[:, None].astype(float)) if task == "regress" else rows)
    if len(key):
        rows = rows.in_groups(key_digests(rows.points, key)[rows.merged_into], leave_whole=False)
    return rows, [schema.used[at].name for at in key]


def _tests(rows: Rows, each: Indices, ids: Indices, rng: np.random.Generator) -> list[Test]:
    """`each` are the given rows to test on, and `ids` are alike for copies."""
    labels, subject = rows.given_labels[each], "new rows" if rows.groups is None else "new rows of known groups"
    tests = [Test.of_folds("", subject, ids, labels, rng)]
    if rows.groups is not None and np.ptp(rows.groups[each]):
        groups = np.unique(rows.groups[each], return_inverse=True)[1]
        tests.append(Test.of_folds("_for_new_groups", "new groups", groups, labels, rng))
    timeline = Timeline.of(rows.schema, rows.points)
    if timeline is not None and (splits := forecasts(rows.points[rows.merged_into[each], timeline.source])):
        subject = f"later dates in {quoted(rows.schema.used[timeline.source].name)}"
        draws = [np.full(len(held), at) for at, (_, held) in enumerate(splits)]
        tests.append(Test("_for_later_dates", subject, splits, draws, is_forecast=True))
    return tests


def grouping_note(folds: Folds) -> str:
    how = "as asked" if folds.groups is not None else "by the look of the table; --group overrules this"
    return f"Rows that agree in {listed(folds.grouped_by)} are taken for one group, {how}."
