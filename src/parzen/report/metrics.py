"""How well predictions match the truth, with standard errors."""

import math
from dataclasses import dataclass

import numpy as np

from parzen.engine import Floats, Indices
from parzen.errors import quoted

_NAMES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "macro_f1": "Macro F1",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "roc_auc": "ROC AUC",
    "average_precision": "Average precision",
    "mean_cost": "Mean cost",
    "baseline_cost": "Mean cost of the best single guess",
    "baseline": "Always guessing the commonest class",
    "rmse": "RMS error",
    "mae": "Mean absolute error",
    "bias": "Mean error",
    "r2": "R²",
    "baseline_rmse": "RMS error of always guessing the mean",
    "mean_log_density": "Mean log density",
    "median_log_density": "Median log density",
}
_RECALL = "recall_"
_SHARES = ("accuracy", "balanced_accuracy", "baseline")


@dataclass(frozen=True)
class Score:
    key: str
    value: float
    standard_error: float = math.nan

    @property
    def name(self) -> str:
        is_recall = self.key.startswith(_RECALL)
        return f"Recall of {quoted(self.key.removeprefix(_RECALL))}" if is_recall else _NAMES[self.key]

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "undefined"
        figures = [self.value]
        if math.isfinite(self.standard_error):
            figures.append(self.standard_error)

        if self.key in _SHARES or self.key.startswith(_RECALL):
            return " ± ".join(f"{figure:.1%}" for figure in figures)
        size = max(map(abs, figures))
        if not 1e-4 <= size < 1e12:
            return " ± ".join(f"{figure:.3g}" for figure in figures)
        decimals = max(0, 2 - math.floor(math.log10(size)))
        if size / 1e4 < figures[-1] < 10**-decimals:  # an error is not to look like zero
            decimals = -math.floor(math.log10(figures[-1]))
        return " ± ".join(f"{figure:,.{decimals}f}" for figure in figures)


def mean_score(key: str, values: np.ndarray, weights: Floats | None = None, groups: Indices | None = None) -> Score:
    """Rows that share a group count as one draw in the standard error."""
    shares = np.full(len(values), 1 / len(values)) if weights is None else weights / weights.sum()
    with np.errstate(invalid="ignore", over="ignore"):
        mean = float(np.average(values, weights=weights))
        draws = shares * (values - mean)
        if groups is not None:
            _, group_numbers = np.unique(groups, return_inverse=True)
            draws = np.bincount(group_numbers, draws)
        variance = draws @ draws * len(draws) / (len(draws) - 1) if len(draws) > 1 else math.nan
    if values.dtype == bool and mean in (0, 1) and len(draws) > 1:  # no surer than with one row the other way
        variance = 1 / len(draws) ** 2
    return Score(key, mean, math.sqrt(variance))


def root_score(key: str, squares: Floats, weights: Floats | None = None, groups: Indices | None = None) -> Score:
    """The root of a mean square; its standard error by the delta method."""
    mean = mean_score(key, squares, weights, groups)
    root = math.sqrt(mean.value)
    return Score(key, root, mean.standard_error / (2 * root) if root else 0.0)


def regression_scores(
    truth: Floats, predicted: Floats, weights: Floats | None = None, groups: Indices | None = None
) -> list[Score]:
    errors = predicted - truth
    deviations = truth - np.average(truth, weights=weights)
    rmse = root_score("rmse", errors**2, weights, groups)
    baseline = root_score("baseline_rmse", deviations**2, weights, groups)
    return [
        rmse,
        mean_score("mae", np.abs(errors), weights, groups),
        mean_score("bias", errors, weights, groups),
        Score("r2", 1 - (rmse.value / baseline.value) ** 2 if baseline.value else math.nan),
        baseline,
    ]


def density_scores(logs: Floats) -> list[Score]:
    median = float(np.median(logs))
    return [mean_score("mean_log_density", logs), Score("median_log_density", median)]
