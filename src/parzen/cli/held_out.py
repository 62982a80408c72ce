"""Cross-validation in which every fold tunes for itself, and the scores that come of it."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from parzen.cli.folds import Folds
from parzen.cli.outcomes import ClassResults, DensityResults, Outcomes, joined, results_of
from parzen.cli.training import fit_options, reads_text
from parzen.engine import Floats, Indices
from parzen.estimators.decision import DecisionRule
from parzen.report.metrics import Score, mean_score, regression_scores
from parzen.report.subject import Subject
from parzen.tables.table import level_text
from parzen.validation.trials import Trial

_SHOWN_ROWS = 5000


class _FoldClassifier(NamedTuple):
    """A fold's classifier under the user's rule, among all the classes, of which it may lack some."""

    fitted: Any
    classes_: Indices
    priors: Any
    costs: Floats | None
    thresholds: dict[int, float]
    sizes: Floats  # of the classes, in the fold's training rows

    @classmethod
    def of(cls, model: Any, folds: Folds, fitted: Indices) -> Self:
        weights = None if folds.weights is None else folds.weights[fitted]
        sizes = np.bincount(folds.y[fitted], weights, len(folds.classes)).astype(float)
        classes = np.arange(len(sizes))
        by_label = folds.settings.get("thresholds") or {}
        thresholds = {folds.classes.tolist().index(label): level for label, level in by_label.items()}
        return cls(model, classes, folds.settings.get("priors"), folds.settings.get("costs"), thresholds, sizes)

    @property
    def rule(self) -> DecisionRule:
        return DecisionRule.of(self, self.classes_, self.sizes)

    def predict_log_proba(self, X: pl.DataFrame) -> Floats:
        known = self.fitted.classes_
        probabilities = self.fitted.predict_proba(X)[:, : len(known)]  # boosting gives two columns even for one class
        logs = np.full((len(X), len(self.classes_)), -np.inf)
        logs[:, known] = np.log(np.maximum(probabilities, 1e-300))
        return self.rule.log_posteriors(logs)

    def decide(self, logs: Floats) -> Indices:
        return self.rule.scores(logs).argmax(axis=1)


def held_out(
    folds: Folds, trial: Trial, estimator: Any, advance: Callable[[], None], for_report: bool = False
) -> tuple[Outcomes, Subject]:
    """The outcomes for `trial.held`, each from a fit on the rest of its split; and the last split's model."""
    groups = folds.groups if has_fit_parameter(estimator, "groups") else None
    # A fold may lack a class, so its fit gets none of the user's rule. `_FoldClassifier` applies it.
    cleared = {name: None for name in folds.settings if name in estimator.get_params()}
    estimator = clone(estimator).set_params(**cleared)
    if reads_text(estimator):
        estimator.set_params(text=folds.text or None)

    parts = []
    for fitted, held in trial.splits:
        options = fit_options(folds.weights, groups, fitted)
        model = clone(estimator).fit(folds.features[fitted], folds.y[fitted], **options)
        judged = _FoldClassifier.of(model, folds, fitted) if folds.task == "classify" else model
        parts.append(results_of(judged, folds.task, folds.features[held], folds.y[held], for_report))
        advance()

    names = [level_text(label) for label in folds.classes.tolist()]
    weights = None if folds.weights is None else folds.weights[trial.held]
    draws = np.concatenate(trial.draws)
    found = Outcomes(folds.targets, names, joined(parts), folds.rows[trial.held], folds.settings, weights, draws)

    shown = np.random.default_rng(0).permutation(held)[:_SHOWN_ROWS]
    truth = np.array(names, object)[folds.y[shown]] if names else folds.y[shown].reshape(len(shown), -1)
    if for_report and names:
        model = _with_names(model, folds)
    return found, Subject(model, folds.features[shown], truth, folds.rows[shown], folds.rows[fitted])


def _with_names(model: Any, folds: Folds) -> Any:
    """With the user's own classes and rule."""
    present = model.classes_
    model.classes_ = folds.classes[present]

    priors = folds.settings.get("priors")
    if isinstance(priors, np.ndarray):
        priors = priors[present]
    costs = folds.settings.get("costs")
    if costs is not None:
        costs = costs[np.ix_(present, present)]
    by_label = folds.settings.get("thresholds") or {}
    thresholds = {label: level for label, level in by_label.items() if label in model.classes_.tolist()}
    return model.set_params(priors=priors, costs=costs, thresholds=thresholds)


def scores_of(found: Outcomes, trial: Trial) -> list[Score]:
    scores = _scores(found)
    if trial.is_forecast:
        return _for_one_more_stretch(scores, found, len(trial.splits))
    n_draws = len(np.unique(np.concatenate(trial.draws)))
    if n_draws < 3:  # two only mirror each other
        return [replace(score, standard_error=math.nan) for score in scores]
    return scores


def _for_one_more_stretch(scores: list[Score], found: Outcomes, n_stretches: int) -> list[Score]:
    """A forecast's standard error is for one more stretch of dates, and not for the mean of all that could follow.

    It is sqrt(stretches + 1) * hypot(the standard error over stretches, that over rows).
    """
    over_rows = _scores(found._replace(groups=None))
    widened = []
    for score, by_row in zip(scores, over_rows, strict=True):
        error = np.sqrt(n_stretches + 1) * math.hypot(score.standard_error, by_row.standard_error)
        widened.append(replace(score, standard_error=error))
    return widened


def _scores(found: Outcomes) -> list[Score]:
    results = found.results
    if isinstance(results, ClassResults):
        return found.classified.leading_scores()
    if isinstance(results, DensityResults):
        return [mean_score("mean_log_density", results.log_densities, found.weights, found.groups)]
    scores = regression_scores(results.truth[:, 0], results.predicted[:, 0], found.weights, found.groups)
    return [score for score in scores if score.key in ("rmse", "mae", "baseline_rmse")]
