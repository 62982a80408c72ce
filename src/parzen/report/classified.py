"""How well classes were told apart: the decisions, the probabilities, and the ranking of each class's rows."""

import math
from dataclasses import dataclass
from functools import cached_property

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
    probabilities, each, known = np.exp(logs), np.arange(len(logs)), truth < logs.shape[1]
    likelihood, kept = probabilities[each, truth * known] * known, logs.shape[1] * (logs.shape[1] <= MOST_RANKED)
    ranked = logs[:, :kept].clip(-1e30).astype(np.float32)
    return [truth, predicted, probabilities[each, predicted], likelihood, (probabilities**2).sum(axis=1), ranked]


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
        cells = np.bincount(self.truth * count + self.predicted, self.weights, count**2)
        return np.ceil(cells - 0.5).astype(np.intp).reshape(count, count)

    @cached_property
    def sizes(self) -> Floats:
        return np.bincount(self.truth, self.weights, len(self.classes)).astype(float)

    @cached_property
    def by_class(self) -> dict[str, np.ndarray]:
        """NaN where there is nothing to divide by."""
        weights = np.ones(len(self.truth)) if self.weights is None else self.weights
        right = np.bincount(self.truth, weights * (self.truth == self.predicted), len(self.classes))
        predicted, rows = (
            np.bincount(self.predicted, weights, len(self.classes)),
            np.bincount(self.truth, None, len(right)),
        )
        with np.errstate(invalid="ignore"):
            f1 = 2 * right / (self.sizes + predicted)
            return {"rows": rows, "precision": right / predicted, "recall": right / self.sizes, "f1": f1}

    @property
    def n_present(self) -> int:
        return int(np.count_nonzero(self.sizes))

    @cached_property
    def rarest_first(self) -> list[int]:
        """Without stray labels, which a fold may not have seen. Of two equals the later is first, as "yes" is."""
        present = [at for at in np.argsort(-self.sizes, kind="stable")[::-1].tolist() if self.sizes[at]]
        judged = [at for at in present if self.by_class["rows"][at] >= _FEWEST_JUDGED]
        return judged if len(judged) > 1 else present

    @property
    def ranked_classes(self) -> list[int]:
        """Those whose ranking can be judged, rarest first."""
        return [at for at in self.rarest_first if at < self.logs.shape[1] and len(self.rarest_first) > 1]

    @property
    def is_uneven(self) -> bool:
        return bool(self.sizes.max() >= UNEVEN * self.sizes[self.rarest_first[0]])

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
        return [
            *self._cost(),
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
        recalls = [self.recall(at) for at in self.rarest_first[:_MOST_RECALLS]]
        of_rare_classes = [*recalls, *(self.ranking_scores or [self.balanced_accuracy])] if self.is_uneven else []
        return [*self._cost(), *of_rare_classes, self.accuracy, self.baseline]

    @property
    def accuracy(self) -> Score:
        return self._mean("accuracy", self.truth == self.predicted)

    @property
    def baseline(self) -> Score:
        return self._mean("baseline", self.truth == self.sizes.argmax())

    @property
    def balanced_accuracy(self) -> Score:
        recalls = self.by_class["recall"]
        moves = ((self.truth == self.predicted) - recalls[self.truth]) / self._shares[self.truth] / self.n_present
        return self._mean("balanced_accuracy", np.nanmean(recalls) + moves)

    def recall(self, label: int) -> Score:
        own = self.truth == label
        weights, groups = (None if each is None else each[own] for each in (self.weights, self.groups))
        return mean_score(f"recall_{self.classes[label]}", self.predicted[own] == label, weights, groups)

    @cached_property
    def ranking_scores(self) -> list[Score]:
        """The mean ROC AUC of each class against the rest, and the rarest class's average precision."""
        if not (labels := self.ranked_classes):
            return []
        precision = average_precision_score(
            self.truth == labels[0], self.logs[:, labels[0]], sample_weight=self.weights
        )
        areas = sum(self._areas(label) for label in labels) / len(labels)
        return [self._mean("roc_auc", np.asarray(areas)), Score("average_precision", float(precision), math.nan)]

    def _areas(self, label: int) -> Floats:
        """Values whose mean is the AUC, and whose spread gives DeLong's standard error."""
        own, share, places = (
            self.truth == label,
            self._shares[label],
            np.unique(self.logs[:, label], return_inverse=True)[1],
        )
        weights = np.ones(len(own)) if self.weights is None else self.weights
        of_own, of_others = (np.bincount(places, weights * each) / (weights @ each) for each in (own, ~own))
        above, below = np.cumsum(of_others) - of_others / 2, 1 - np.cumsum(of_own) + of_own / 2
        area = of_own @ above
        return area + np.where(own, (above[places] - area) / share, (below[places] - area) / (1 - share))

    @property
    def _shares(self) -> Floats:
        return self.sizes / self.sizes.sum()

    def _cost(self) -> list[Score]:
        if self.costs is None or self.truth.max() >= len(self.costs):
            return []
        best_guess = (self._shares[: len(self.costs)] @ self.costs).argmin()
        of_guessing = self._mean("baseline_cost", self.costs[self.truth, best_guess])
        return [self._mean("mean_cost", self.costs[self.truth, self.predicted]), of_guessing]

    def _mean(self, key: str, values: np.ndarray) -> Score:
        return mean_score(key, values, self.weights, self.groups)
