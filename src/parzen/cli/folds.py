"""Deals a table into folds, in which the copies of a row stay together."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from parzen.cli.models import Task
from parzen.cli.training import Training
from parzen.engine import Floats, Indices, make_engine
from parzen.errors import InputError, listed, quoted
from parzen.report.classified import UNEVEN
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

    def enough_for(self, draws: int, is_rare: np.ndarray | None = None) -> "Test":
        """The first splits, until they hold out this many independent draws, and a tenth as many rare rows."""
        count = int(np.searchsorted(np.cumsum([len(np.unique(each)) for each in self.draws]), draws)) + 1
        if is_rare is not None:
            count = max(
                count, int(np.searchsorted(np.cumsum([is_rare[held].sum() for _, held in self.splits]), draws / 10)) + 1
            )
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
    targets: list[str]
    classes: np.ndarray
    rows: Indices  # their numbers in the file
    settings: dict[str, Any]  # a classifier's priors and costs

    @classmethod
    def of(cls, training: Training, most_rows: int, settings: dict[str, Any], n_jobs: int | None = None) -> Self:
        rng, task, weights = np.random.default_rng(0), training.task, training.weights
        chosen = np.arange(len(training.rows)) if weights is None else np.flatnonzero(weights)
        sampled = len(chosen) > most_rows
        chosen = np.sort(rng.choice(chosen, most_rows, replace=False)) if sampled else chosen
        y = np.zeros(len(chosen)) if training.y is None else training.y[chosen]
        classes = np.unique(training.y) if task == "classify" and training.y is not None else np.empty(0)
        y = np.searchsorted(classes, y) if task == "classify" else y
        features, weights = training.features[chosen], None if weights is None else weights[chosen]
        given = None if training.groups is None else training.groups[chosen]

        rows, grouped_by = _rows(features, y, task, given)
        each, ids, weights = observations(rows, weights, make_engine(n_jobs=n_jobs), rng)
        if ids.max() + 1 < _LEAST_OBSERVATIONS:
            raise InputError(f"cross-validation needs {_LEAST_OBSERVATIONS} different rows")
        features, given = features[each, rows.schema.places.tolist()], None if given is None else given[each]
        named = [training.target] if training.target else [], classes, training.rows[chosen][each], settings
        return cls(task, features, y[each], weights, given, _tests(rows, each, ids, rng), grouped_by, sampled, *named)

    @property
    def is_rare(self) -> np.ndarray | None:
        """Whether each row is of the rarest class, where the classes are uneven."""
        if self.task != "classify":
            return None
        sizes = np.bincount(self.y)[self.y]
        return sizes == sizes.min() if sizes.max() >= UNEVEN * sizes.min() else None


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
