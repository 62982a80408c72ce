"""Cross-validation in which every fold tunes for itself, and the copies of a row stay together."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from parzen.cli.evaluation import outcomes_of
from parzen.cli.models import Task
from parzen.cli.reporting import Outcomes
from parzen.cli.training import Training, fit_options
from parzen.engine import Floats, Indices, make_engine
from parzen.errors import InputError, listed, quoted
from parzen.estimators.decision import DecisionRule
from parzen.report.classified import UNEVEN
from parzen.report.metrics import Score, mean_score, regression_scores
from parzen.report.subject import Subject
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.tables.table import level_text, read_table
from parzen.validation.folds import deal, observations
from parzen.validation.groups import key_digests, recognised_key
from parzen.validation.later import Timeline, forecasts

FOLDS = 5

_LEAST_OBSERVATIONS = 10
_SHOWN_ROWS = 5000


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


class _Decided(NamedTuple):
    """A fold's classifier under the user's priors and costs, among all the classes, of which it may lack some."""

    fitted: Any
    classes_: Indices
    rule: DecisionRule

    def predict_log_proba(self, X: pl.DataFrame) -> Floats:
        logs = np.full((len(X), len(self.classes_)), -np.inf)
        logs[:, self.fitted.classes_] = np.log(np.maximum(self.fitted.predict_proba(X), 1e-300))
        return self.rule.log_posteriors(logs)

    def decide(self, logs: Floats) -> Indices:
        return self.rule.scores(logs).argmax(axis=1)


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

    def held_out(
        self, estimator: Any, test: Test, advance: Callable[[], None], for_report: bool = False
    ) -> tuple[Outcomes, Subject]:
        """The outcomes for `test.held`, each from a fit on the rest of its split; and the last split's model."""
        parts, groups = [], self.groups if has_fit_parameter(estimator, "groups") else None
        estimator = clone(estimator).set_params(**dict.fromkeys(self.settings.keys() & estimator.get_params().keys()))
        for fitted, held in test.splits:
            options = fit_options(self.weights, groups, fitted)
            model = clone(estimator).fit(self.features[fitted], self.y[fitted], **options)
            judged = self._decided(model, fitted) if self.task == "classify" else model
            parts.append(outcomes_of(judged, self.task, self.features[held], self.y[held], for_report))
            advance()
        arrays, names = (
            list(map(np.concatenate, zip(*parts, strict=True))),
            list(map(level_text, self.classes.tolist())),
        )
        over = None if self.weights is None else self.weights[test.held], np.concatenate(test.draws)
        found = Outcomes(self.task, self.targets, names, arrays, self.rows[test.held], self.settings, *over)
        held = np.random.default_rng(0).permutation(held)[:_SHOWN_ROWS]
        truth = np.array(names, object)[self.y[held]] if names else self.y[held, None]
        model = self._with_names(model) if for_report and names else model
        return found, Subject(model, self.features[held], truth, self.rows[held], self.rows[fitted])

    def _decided(self, model: Any, fitted: Indices) -> _Decided:
        numbers, weights = np.arange(len(self.classes)), None if self.weights is None else self.weights[fitted]
        asked = SimpleNamespace(priors=self.settings.get("priors"), costs=self.settings.get("costs"))
        return _Decided(
            model,
            numbers,
            DecisionRule.of(asked, numbers, np.bincount(self.y[fitted], weights, len(numbers)).astype(float)),
        )

    def _with_names(self, model: Any) -> Any:
        """With the user's own classes, priors and costs."""
        present, priors, costs = model.classes_, self.settings.get("priors"), self.settings.get("costs")
        model.classes_, costs = self.classes[present], None if costs is None else costs[np.ix_(present, present)]
        return model.set_params(priors=priors[present] if isinstance(priors, np.ndarray) else priors, costs=costs)


def scores_of(found: Outcomes, test: Test) -> list[Score]:
    """A forecast's standard error is for one more stretch of dates, and not for the mean of all that could follow."""
    scores = _scores(found)
    if not test.is_forecast and len(np.unique(np.concatenate(test.draws))) < 3:  # two only mirror each other
        return [replace(score, standard_error=math.nan) for score in scores]
    if not test.is_forecast:
        return scores
    pairs, factor = zip(scores, _scores(found._replace(groups=None)), strict=True), np.sqrt(len(test.splits) + 1)
    return [replace(a, standard_error=factor * math.hypot(a.standard_error, b.standard_error)) for a, b in pairs]


def _scores(found: Outcomes) -> list[Score]:
    if found.task == "classify":
        return found.classified.leading_scores()
    if found.task == "density":
        return [mean_score("mean_log_density", found.arrays[0], found.weights, found.groups)]
    scores = regression_scores(found.arrays[0][:, 0], found.arrays[1][:, 0], found.weights, found.groups)
    return [score for score in scores if score.key in ("rmse", "mae", "baseline_rmse")]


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
