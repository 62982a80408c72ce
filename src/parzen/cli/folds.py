"""Deals a table into folds, in which the copies of a row stay together."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from parzen.cli.models import Task
from parzen.cli.training import TrainingFile
from parzen.engine import Engine, Floats, Indices, make_engine
from parzen.errors import InputError, listed, quoted
from parzen.recipes.groups import is_in_sample
from parzen.report.classified import UNEVEN
from parzen.tables.labels import read_groups
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.tables.table import read_table
from parzen.targets.codes import without_codes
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
    def of(cls, training: TrainingFile, most_rows: int, settings: dict[str, Any], n_jobs: int | None = None) -> Self:
        rng, task, engine = np.random.default_rng(0), training.task, make_engine(n_jobs=n_jobs)
        y = np.zeros(len(training.rows)) if training.y is None else training.y
        classes, y = np.unique(y, return_inverse=True) if task == "classify" else (np.empty(0), y)
        rows, grouped_by = _rows(training, y, engine)

        chosen = np.flatnonzero(rows.merged_into >= 0)
        sampled = len(chosen) > most_rows
        if sampled and rows.groups is not None:
            chosen = chosen[is_in_sample(rows.groups[chosen], most_rows / len(chosen))]
        if len(chosen) > most_rows:
            chosen = np.sort(rng.choice(chosen, most_rows, replace=False))
        rows, y, features = _only(rows, chosen), y[chosen], training.features[chosen]
        weights = None if training.weights is None else training.weights[chosen]
        given = None if training.groups is None else training.groups[chosen]
        each, ids, weights = observations(rows, weights, engine, rng)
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


def _rows(training: TrainingFile, y: np.ndarray, engine: Engine) -> tuple[Rows, list[str]]:
    """All the rows that count, as the model reads them and in their groups; and the columns that name those."""
    table, task = read_table(training.features), training.task
    weights = np.ones(len(y)) if training.weights is None else np.sign(training.weights)
    schema = Schema.fit(table, weights, "every level")
    labels = y if task == "classify" else np.zeros(len(y), np.intp)
    targets = y[:, None].astype(float) if task == "regress" else None
    rows = Rows.of(schema.encode(table), weights, labels, labels.max() + 1, targets, schema)
    if task != "density":
        rows, _ = without_codes(rows, engine)
    if training.groups is not None:
        return replace(rows, groups=read_groups(training.groups, len(y))), [training.groups.name]
    key = recognised_key(rows).columns
    groups = key_digests(rows.points, key)[rows.merged_into] if len(key) else None
    return replace(rows, groups=groups), [schema.used[at].name for at in key]


def _only(rows: Rows, chosen: Indices) -> Rows:
    """These given rows, without weights or targets."""
    points = rows.points[rows.merged_into[chosen]]
    some = Rows.of(points, None, rows.given_labels[chosen], rows.n_classes, schema=rows.schema)
    return some if rows.groups is None else some.in_groups(rows.groups[chosen], leave_whole=False)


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
