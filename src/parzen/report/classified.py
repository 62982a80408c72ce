"""How well classes were told apart: the decisions, the probabilities, and the ranking of each class's rows."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score

from parzen.engine import Floats, Indices
from parzen.report.metrics import Score, mean_score

LEAST_PROBABILITY = 1e-15  # keeps the log loss finite
MOST_RANKED = 12
"""With more classes, only a few numbers are kept for each row, and there are no ranking scores."""

UNEVEN = 4
"""Times as many rows in the largest class as in the smallest."""

_MOST_RECALLS = 6
_FEWEST_JUDGED = 5  # rows of a class


def class_outcomes(logs: Floats, predicted: Indices, truth: Indices) -> list[np.ndarray]:
    """The arrays of `Classified`. A true class beyond the log probabilities is one that the model lacks."""
    n_rows, n_classes = logs.shape
    rows = np.arange(n_rows)
    probabilities = np.exp(logs)
    confidence = probabilities[rows, predicted]
    squares = (probabilities**2).sum(axis=1)

    is_known = truth < n_classes
    likelihood = np.zeros(n_rows, probabilities.dtype)
    likelihood[is_known] = probabilities[rows[is_known], truth[is_known]]

    n_ranked = n_classes if n_classes <= MOST_RANKED else 0
    ranked = logs[:, :n_ranked].clip(-1e30).astype(np.float32)
    return [truth, predicted, confidence, likelihood, squares, ranked]


class Cost(NamedTuple):
    """For each row: the model's, that of always making the cheapest guess, and the second less the first."""

    mean: Score
    baseline: Score
    saving: Score
    best_guess: str


@dataclass(frozen=True, eq=False)
class Classified:
    classes: list[str]  # the model's, then any that only the rows have
    truth: Indices
    predicted: Indices
    confidence: Floats  # the probability given to the predicted class
    likelihood: Floats  # the probability given to the true class
    squares: Floats  # the sum of the row's squared probabilities
    logs: np.ndarray  # (rows, the model's classes or none)
    weights: Floats | None = None
    groups: Indices | None = None  # rows that count as one draw in a standard error
    costs: Floats | None = None

    @cached_property
    def confusion(self) -> Indices:
        """Rows are true classes, and columns are predictions. Weights are rounded."""
        count = len(self.classes)
        totals = np.bincount(self.truth * count + self.predicted, self.weights, count**2)
        return np.ceil(totals - 0.5).astype(np.intp).reshape(count, count)

    @cached_property
    def sizes(self) -> Floats:
        return np.bincount(self.truth, self.weights, len(self.classes)).astype(float)

    @cached_property
    def by_class(self) -> dict[str, np.ndarray]:
        """NaN where there is nothing to divide by."""
        count = len(self.classes)
        weights = self.row_weights
        rows = np.bincount(self.truth, minlength=count)
        right = np.bincount(self.truth, weights * (self.truth == self.predicted), count)
        predicted = np.bincount(self.predicted, weights, count)
        with np.errstate(invalid="ignore"):
            f1 = 2 * right / (self.sizes + predicted)
            return {"rows": rows, "precision": right / predicted, "recall": right / self.sizes, "f1": f1}

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.truth)) if self.weights is None else self.weights

    @property
    def n_present(self) -> int:
        return int(np.count_nonzero(self.sizes))

    @cached_property
    def rarest_first(self) -> list[int]:
        """Without stray labels, which a fold may not have seen. Of two equals the later is first, as "yes" is."""
        commonest_first = np.argsort(-self.sizes, kind="stable").tolist()
        present = [at for at in reversed(commonest_first) if self.sizes[at]]
        judged = [at for at in present if self.by_class["rows"][at] >= _FEWEST_JUDGED]
        return judged if len(judged) > 1 else present

    @property
    def ranked_classes(self) -> list[int]:
        """Those whose ranking can be judged, rarest first."""
        if len(self.rarest_first) < 2:
            return []
        return [at for at in self.rarest_first if at < self.logs.shape[1]]

    @property
    def is_uneven(self) -> bool:
        return bool(self.sizes.max() >= UNEVEN * self.sizes[self.rarest_first[0]])

    def class_lines(self) -> list[list[str]]:
        """Each class's name, rows, precision, recall and F1, as text."""
        lines = []
        for name, rows, *shares in zip(self.classes, *self.by_class.values(), strict=True):
            percentages = ["-" if np.isnan(share) else f"{share:.1%}" for share in shares]
            lines.append([name, f"{rows:,}", *percentages])
        return lines

    def mistake_lines(self, most: int) -> list[list[str]]:
        """The true class, the predicted class and the rows of the commonest mistakes, as text."""
        pairs = np.argwhere(self.confusion)
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        counts = self.confusion[pairs[:, 0], pairs[:, 1]]
        pairs = pairs[np.argsort(-counts, kind="stable")[:most]]
        return [[self.classes[true], self.classes[said], f"{self.confusion[true, said]:,}"] for true, said in pairs]

    def scores(self) -> list[Score]:
        return [
            *self._cost_scores,
            self.accuracy,
            self.balanced_accuracy,
            Score("macro_f1", float(np.nanmean(self.by_class["f1"]))),
            self._mean("log_loss", -np.log(np.maximum(self.likelihood, LEAST_PROBABILITY))),
            self._mean("brier", self.squares - 2 * self.likelihood + 1),
            *self.ranking_scores,
            self.baseline,
        ]

    def leading_scores(self) -> list[Score]:
        """Accuracy says little where one class is most of the rows, so there each class's recall comes first."""
        scores = self._cost_scores
        if self.is_uneven:
            scores += [self.recall(at) for at in self.rarest_first[:_MOST_RECALLS]]
            scores += self.ranking_scores or [self.balanced_accuracy]
        return [*scores, self.accuracy, self.baseline]

    @property
    def accuracy(self) -> Score:
        return self._mean("accuracy", self.truth == self.predicted)

    @property
    def baseline(self) -> Score:
        return self._mean("baseline", self.truth == self.sizes.argmax())

    @property
    def balanced_accuracy(self) -> Score:
        recalls = self.by_class["recall"]
        is_right = self.truth == self.predicted
        influences = (is_right - recalls[self.truth]) / self._shares[self.truth] / self.n_present
        return self._mean("balanced_accuracy", np.nanmean(recalls) + influences)

    def recall(self, label: int) -> Score:
        own = self.truth == label
        weights = None if self.weights is None else self.weights[own]
        groups = None if self.groups is None else self.groups[own]
        return mean_score(f"recall_{self.classes[label]}", self.predicted[own] == label, weights, groups)

    @cached_property
    def ranking_scores(self) -> list[Score]:
        """The mean ROC AUC of each class against the rest, and the rarest class's average precision."""
        labels = self.ranked_classes
        if not labels:
            return []
        rarest = labels[0]
        precision = average_precision_score(self.truth == rarest, self.logs[:, rarest], sample_weight=self.weights)
        areas = sum(self._areas(label) for label in labels) / len(labels)
        return [self._mean("roc_auc", np.asarray(areas)), Score("average_precision", float(precision), math.nan)]

    def _areas(self, label: int) -> Floats:
        """Values whose mean is the AUC, and whose spread gives DeLong's standard error."""
        own = self.truth == label
        share = self._shares[label]
        weights = self.row_weights
        _, ranks = np.unique(self.logs[:, label], return_inverse=True)
        own_by_rank = np.bincount(ranks, weights * own) / (weights @ own)
        others_by_rank = np.bincount(ranks, weights * ~own) / (weights @ ~own)

        # A tie counts half.
        others_below = np.cumsum(others_by_rank) - others_by_rank / 2
        own_above = 1 - np.cumsum(own_by_rank) + own_by_rank / 2
        area = own_by_rank @ others_below

        if_own = (others_below[ranks] - area) / share
        if_other = (own_above[ranks] - area) / (1 - share)
        return area + np.where(own, if_own, if_other)

    @property
    def _shares(self) -> Floats:
        return self.sizes / self.sizes.sum()

    @cached_property
    def cost(self) -> Cost | None:
        """None without costs, or if they lack one of the rows' classes."""
        if self.costs is None or self.truth.max() >= len(self.costs):
            return None
        best_guess = int((self._shares[: len(self.costs)] @ self.costs).argmin())
        of_model = self.costs[self.truth, self.predicted]
        of_guessing = self.costs[self.truth, best_guess]
        return Cost(
            mean=self._mean("mean_cost", of_model),
            baseline=self._mean("baseline_cost", of_guessing),
            saving=self._mean("", of_guessing - of_model),
            best_guess=self.classes[best_guess],
        )

    @property
    def _cost_scores(self) -> list[Score]:
        return [] if self.cost is None else [self.cost.mean, self.cost.baseline]

    def _mean(self, key: str, values: np.ndarray) -> Score:
        return mean_score(key, values, self.weights, self.groups)
