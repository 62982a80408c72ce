"""How well predictions match the truth, with standard errors."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.metrics import roc_auc_score

from parzen.engine import Floats, Indices

LEAST_PROBABILITY = 1e-15  # keeps the log loss finite

_NAMES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "macro_f1": "Macro F1",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "roc_auc": "ROC AUC",
    "baseline": "Always guessing the commonest class",
    "rmse": "RMS error",
    "mae": "Mean absolute error",
    "bias": "Mean error",
    "r2": "R²",
    "baseline_rmse": "RMS error of always guessing the mean",
    "mean_log_density": "Mean log density",
    "median_log_density": "Median log density",
}
_SHARES = ("accuracy", "balanced_accuracy", "baseline")


@dataclass(frozen=True)
class Score:
    key: str
    value: float
    standard_error: float = math.nan

    @property
    def name(self) -> str:
        return _NAMES[self.key]

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "undefined"
        figures = [self.value, self.standard_error][: 1 + math.isfinite(self.standard_error)]
        if self.key in _SHARES:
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
            draws = np.bincount(np.unique(groups, return_inverse=True)[1], draws)
        variance = draws @ draws * len(draws) / (len(draws) - 1) if len(draws) > 1 else math.nan
    return Score(key, mean, math.sqrt(variance))


def root_score(key: str, squares: Floats, weights: Floats | None = None, groups: Indices | None = None) -> Score:
    """The root of a mean square; its standard error by the delta method."""
    mean = mean_score(key, squares, weights, groups)
    root = math.sqrt(mean.value)
    return Score(key, root, mean.standard_error / (2 * root) if root else 0.0)


@dataclass(frozen=True, eq=False)
class Classified:
    """What is kept of each classified row. It does not grow with the number of classes."""

    classes: list[str]  # the model's, then any that only the rows have
    truth: Indices
    predicted: Indices
    confidence: Floats  # the probability given to the predicted class
    likelihood: Floats  # the probability given to the true class
    squares: Floats  # the sum of the row's squared probabilities

    @cached_property
    def confusion(self) -> Indices:
        """Rows are true classes, and columns are predictions."""
        count = len(self.classes)
        return np.bincount(self.truth * count + self.predicted, minlength=count**2).reshape(count, count)

    @cached_property
    def by_class(self) -> dict[str, np.ndarray]:
        """NaN where there is nothing to divide by."""
        right, true, predicted = self.confusion.diagonal(), self.confusion.sum(1), self.confusion.sum(0)
        with np.errstate(invalid="ignore"):
            f1 = 2 * right / (true + predicted)
            return {"rows": true, "precision": right / predicted, "recall": right / true, "f1": f1}

    def class_lines(self) -> list[list[str]]:
        """Each class's name, rows, precision, recall and F1, as text."""
        return [
            [name, f"{rows:,}", *("-" if np.isnan(share) else f"{share:.1%}" for share in shares)]
            for name, rows, *shares in zip(self.classes, *self.by_class.values(), strict=True)
        ]

    def mistake_lines(self, most: int) -> list[list[str]]:
        """The true class, the predicted class and the rows of the commonest mistakes, as text."""
        pairs = np.argwhere(self.confusion)
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        pairs = pairs[np.argsort(-self.confusion[*pairs.T], kind="stable")[:most]]
        return [[self.classes[true], self.classes[said], f"{self.confusion[true, said]:,}"] for true, said in pairs]

    def scores(self) -> list[Score]:
        rows = self.by_class["rows"]
        scores = [
            mean_score("accuracy", self.truth == self.predicted),
            Score("balanced_accuracy", float(np.nanmean(self.by_class["recall"]))),
            Score("macro_f1", float(np.nanmean(self.by_class["f1"]))),
            mean_score("log_loss", -np.log(np.maximum(self.likelihood, LEAST_PROBABILITY))),
            mean_score("brier", self.squares - 2 * self.likelihood + 1),
        ]
        if len(rows) == 2 and rows.all():
            second = np.where(self.truth == 1, self.likelihood, 1 - self.likelihood)
            scores.append(Score("roc_auc", float(roc_auc_score(self.truth, second))))
        return [*scores, Score("baseline", rows.max() / rows.sum())]


def regression_scores(truth: Floats, predicted: Floats) -> list[Score]:
    errors, variance = predicted - truth, float(truth.var())
    return [
        root_score("rmse", errors**2),
        mean_score("mae", np.abs(errors)),
        mean_score("bias", errors),
        Score("r2", 1 - float(np.mean(errors**2)) / variance if variance else math.nan),
        Score("baseline_rmse", math.sqrt(variance)),
    ]


def density_scores(logs: Floats) -> list[Score]:
    return [mean_score("mean_log_density", logs), Score("median_log_density", float(np.median(logs)))]
