"""Cross-validation in which every fold tunes for itself, and the scores that come of it."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from parzen.cli.evaluation import outcomes_of
from parzen.cli.folds import Folds, Test
from parzen.cli.reporting import Outcomes
from parzen.cli.training import fit_options
from parzen.engine import Floats, Indices
from parzen.estimators.decision import DecisionRule
from parzen.report.metrics import Score, mean_score, regression_scores
from parzen.report.subject import Subject
from parzen.tables.table import level_text

_SHOWN_ROWS = 5000


class _Decided(NamedTuple):
    """A fold's classifier under the user's priors and costs, among all the classes, of which it may lack some."""

    fitted: Any
    classes_: Indices
    priors: Any
    costs: Floats | None
    sizes: Floats  # of the classes, in the fold's training rows

    @classmethod
    def of(cls, model: Any, folds: Folds, fitted: Indices) -> Self:
        weights = None if folds.weights is None else folds.weights[fitted]
        sizes = np.bincount(folds.y[fitted], weights, len(folds.classes)).astype(float)
        return cls(model, np.arange(len(sizes)), folds.settings.get("priors"), folds.settings.get("costs"), sizes)

    @property
    def rule(self) -> DecisionRule:
        return DecisionRule.of(self, self.classes_, self.sizes)

    def predict_log_proba(self, X: pl.DataFrame) -> Floats:
        logs, known = np.full((len(X), len(self.classes_)), -np.inf), self.fitted.classes_
        # Boosting gives two columns even for one class.
        logs[:, known] = np.log(np.maximum(self.fitted.predict_proba(X)[:, : len(known)], 1e-300))
        return self.rule.log_posteriors(logs)

    def decide(self, logs: Floats) -> Indices:
        return self.rule.scores(logs).argmax(axis=1)


def held_out(
    folds: Folds, test: Test, estimator: Any, advance: Callable[[], None], for_report: bool = False
) -> tuple[Outcomes, Subject]:
    """The outcomes for `test.held`, each from a fit on the rest of its split; and the last split's model."""
    parts, groups = [], folds.groups if has_fit_parameter(estimator, "groups") else None
    estimator = clone(estimator).set_params(**dict.fromkeys(folds.settings.keys() & estimator.get_params().keys()))
    for fitted, held in test.splits:
        options = fit_options(folds.weights, groups, fitted)
        model = clone(estimator).fit(folds.features[fitted], folds.y[fitted], **options)
        judged = _Decided.of(model, folds, fitted) if folds.task == "classify" else model
        parts.append(outcomes_of(judged, folds.task, folds.features[held], folds.y[held], for_report))
        advance()
    arrays = list(map(np.concatenate, zip(*parts, strict=True)))
    names = list(map(level_text, folds.classes.tolist()))
    over = None if folds.weights is None else folds.weights[test.held], np.concatenate(test.draws)
    found = Outcomes(folds.task, folds.targets, names, arrays, folds.rows[test.held], folds.settings, *over)
    held = np.random.default_rng(0).permutation(held)[:_SHOWN_ROWS]
    truth = np.array(names, object)[folds.y[held]] if names else folds.y[held, None]
    model = _with_names(model, folds) if for_report and names else model
    return found, Subject(model, folds.features[held], truth, folds.rows[held], folds.rows[fitted])


def _with_names(model: Any, folds: Folds) -> Any:
    """With the user's own classes, priors and costs."""
    present, priors, costs = model.classes_, folds.settings.get("priors"), folds.settings.get("costs")
    model.classes_, costs = folds.classes[present], None if costs is None else costs[np.ix_(present, present)]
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
