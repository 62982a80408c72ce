"""Bayes' rule with the user's priors, costs and thresholds."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from parzen.engine import Floats
from parzen.errors import InputError, listed, quoted
from parzen.model.sums import normalised

_ROUNDING = 1e-12  # a probability that equals its threshold reaches it


class DecisionRule(NamedTuple):
    log_factors: Floats  # (classes,): log(the user's prior / the training share)
    costs: Floats | None  # [true class, predicted class]
    thresholds: dict[int, float]  # by the class's position

    @classmethod
    def of(cls, classifier: Any, classes: np.ndarray, shares: Floats | None = None) -> Self:
        """Refuses settings that do not suit the classes. Without their training `shares`, they are equal."""
        priors, costs = classifier.priors, classifier.costs
        if shares is None:
            shares = np.ones(len(classes))
        log_factors = np.zeros(len(classes)) if priors is None else _log_factors(priors, classes, shares)
        cost_matrix = None if costs is None else _cost_matrix(costs, classes)
        thresholds = {} if classifier.thresholds is None else _thresholds(classifier.thresholds, classes)
        return cls(log_factors, cost_matrix, thresholds)

    @classmethod
    def of_fitted(cls, classifier: Any) -> Self:
        return cls.of(classifier, classifier.classes_, classifier.model_.priors)

    def log_posteriors(self, log_joints: Floats) -> Floats:
        return normalised(log_joints + self.log_factors)

    def scores(self, log_posteriors: Floats) -> Floats:
        """The largest is the decision: the log posteriors or, with costs, minus the expected costs.

        Thresholds overrule costs.
        """
        if self.thresholds:
            return self._against_thresholds(log_posteriors)
        return log_posteriors if self.costs is None else -np.exp(log_posteriors) @ self.costs

    def _against_thresholds(self, log_posteriors: Floats) -> Floats:
        """log(posterior / threshold). For a class without one, the largest posterior of such classes stands in.

        So the likeliest of those scores 0, and wins unless a threshold is reached.
        """
        places = list(self.thresholds)
        others = np.delete(log_posteriors, places, axis=1)
        likeliest = others.max(axis=1, keepdims=True, initial=np.finfo(float).min)
        scores = log_posteriors - likeliest
        scores[:, places] = log_posteriors[:, places] - np.log(list(self.thresholds.values())) + _ROUNDING
        return scores


def _log_factors(priors: Any, classes: np.ndarray, shares: Floats) -> Floats:
    """A class without rows stays impossible."""
    if hasattr(priors, "items"):
        priors = _by_class(priors, classes, "priors")
    elif isinstance(priors, str):
        if priors != "uniform":
            raise InputError(f"priors must be 'uniform', a mapping or one number for each class, not {priors!r}")
        priors = np.ones(len(classes))
    priors = np.asarray(priors, dtype=float)
    if priors.shape != classes.shape:
        raise InputError(f"priors has {priors.size} entries, and there are {len(classes)} classes")
    if not (np.isfinite(priors).all() and (priors >= 0).all() and priors[shares > 0].any()):
        raise InputError("priors must be finite, not negative, and not all zero")
    with np.errstate(divide="ignore"):
        return np.log(priors) - np.log(np.where(shares > 0, shares, 1.0))


def _cost_matrix(costs: Any, classes: np.ndarray) -> Floats:
    if hasattr(costs, "loc"):  # a pandas frame goes by its labels
        columns = _by_class(costs, classes, "costs")
        costs = np.transpose([_by_class(column, classes, "costs") for column in columns])
    costs = np.asarray(costs, dtype=float)
    count = len(classes)
    if costs.shape != (count, count) or not np.isfinite(costs).all():
        raise InputError(f"costs must be a finite {count} x {count} matrix, as costs[true class, predicted class]")
    return costs


def _thresholds(thresholds: Any, classes: np.ndarray) -> dict[int, float]:
    if not hasattr(thresholds, "items"):
        raise InputError("thresholds must map classes to probabilities", "Write it like {'bad': 0.2}")
    labels = classes.tolist()
    found = {}
    for label, probability in thresholds.items():
        if label not in labels:
            raise InputError(f"thresholds names {label!r}", f"Name one of the classes: {listed(_sorted_texts(labels))}")
        if not (isinstance(probability, Real) and 0 < float(probability) < 1):
            raise InputError(f"a threshold must lie between 0 and 1, and {probability!r} does not")
        found[labels.index(label)] = float(probability)
    return found


def _by_class(labelled: Any, classes: np.ndarray, name: str) -> list[Any]:
    """A mapping's, series' or frame's entries in the order of the classes."""
    entries = dict(labelled.items())
    for label in classes.tolist():
        if label not in entries:
            remedy = None
            if classes.tolist() == list(range(len(entries))):
                # The labels are gone by now, and 0 need not be the first of them if the user did the numbering.
                remedy = (
                    "cross_val_predict and StackingClassifier number the classes from 0, in sorted order. There, "
                    f"give {name} without labels, as an array in the order {listed(_sorted_texts(entries))}"
                )
            raise InputError(f"{name} has no entry for the class {quoted(str(label))}", remedy)
    return [entries[label] for label in classes.tolist()]


def _sorted_texts(labels: Iterable[Any]) -> list[str]:
    in_order = sorted(labels, key=lambda label: (isinstance(label, str), label))
    return list(map(str, in_order))
