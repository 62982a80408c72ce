"""What the classifiers share: Bayes' rule, with the user's priors and costs."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from parzen.engine import Engine, Floats
from parzen.errors import InputError, quoted
from parzen.estimators.base import TableEstimator

_LEAST_LOG = -1e300  # keeps an impossible class out of arithmetic with infinities


def normalised(log_joints: Floats) -> Floats:
    """Log posteriors."""
    logs = np.maximum(log_joints, _LEAST_LOG)
    logs -= logs.max(axis=1, keepdims=True)
    return logs - np.log(np.exp(logs).sum(axis=1, keepdims=True))


def _by_class(labelled: Any, classes: np.ndarray, name: str) -> list[Any]:
    """A mapping's, series' or frame's entries in the order of the classes."""
    entries = dict(labelled.items())
    for label in classes.tolist():
        if label not in entries:
            raise InputError(f"{name} has no entry for the class {quoted(str(label))}")
    return [entries[label] for label in classes.tolist()]


class BayesClassifier(ClassifierMixin, TableEstimator, ABC):
    """Subclasses give `_log_joints`, and a `model_` whose `priors` are the classes' training shares."""

    priors: Any
    costs: Any
    classes_: np.ndarray

    @abstractmethod
    def _log_joints(self, engine: Engine, points: Floats, log_factors: Floats) -> Floats:
        """Log posteriors up to a constant in each row, after multiplying each class's by its factor."""

    def predict_log_proba(self, X: Any) -> Floats:
        """Log posteriors, in the order of `classes_`."""
        self._check_fitted()
        log_factors = self._log_factors(self.classes_, self.model_.priors)

        def log_posteriors(engine: Engine, points: Floats) -> Floats:
            return normalised(self._log_joints(engine, points, log_factors))

        return self._in_batches(X, log_posteriors, 4 * len(self.classes_))

    def predict_proba(self, X: Any) -> Floats:
        """Posteriors, in the order of `classes_`. Costs do not change them."""
        return np.exp(self.predict_log_proba(X))

    def decision_function(self, X: Any) -> Floats:
        """Scores whose largest is the prediction: log posteriors or, with `costs`, minus the expected costs.

        With two classes, the second's score less the first's: without costs, the log odds.
        """
        scores = self._scores(self.predict_log_proba(X))
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class or, with `costs`, the one with the least expected cost."""
        return self.decide(self.predict_log_proba(X))

    def decide(self, log_proba: Floats) -> np.ndarray:
        """What `predict` gives for these results of `predict_log_proba`, without summing kernels again."""
        return self.classes_[self._scores(log_proba).argmax(axis=1)]

    def _scores(self, log_proba: Floats) -> Floats:
        return log_proba if self.costs is None else -np.exp(log_proba) @ self._cost_matrix(self.classes_)

    def _check_decision_rule(self, classes: np.ndarray) -> None:
        self._log_factors(classes, np.ones(len(classes)))
        if self.costs is not None:
            self._cost_matrix(classes)

    def _cost_matrix(self, classes: np.ndarray) -> Floats:
        costs, count = self.costs, len(classes)
        if hasattr(costs, "loc"):  # a pandas frame goes by its labels
            costs = np.transpose([_by_class(column, classes, "costs") for column in _by_class(costs, classes, "costs")])
        costs = np.asarray(costs, dtype=float)
        if costs.shape != (count, count) or not np.isfinite(costs).all():
            raise InputError(f"costs must be a finite {count} x {count} matrix, as costs[true class, predicted class]")
        return costs

    def _log_factors(self, classes: np.ndarray, shares: Floats) -> Floats:
        """What turns the training shares into the user's priors. A class without rows stays impossible."""
        if self.priors is None:
            return np.zeros(len(classes))
        priors = self.priors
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
