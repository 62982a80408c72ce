"""What the two classifiers share."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from parzen.engine import Engine, Floats
from parzen.estimators.base import TableEstimator
from parzen.estimators.decision import DecisionRule
from parzen.estimators.state import on_a_snapshot, require_fitted
from parzen.tables.labels import read_labels


class BayesClassifier(ClassifierMixin, TableEstimator):
    """The model answers with log joints under its `priors`, which are the classes' training shares."""

    priors: Any
    costs: Any
    thresholds: Any
    classes_: np.ndarray

    @on_a_snapshot
    def predict_log_proba(self, X: Any, *, groups: Any = None) -> Floats:
        """Log posteriors, in the order of `classes_`. `groups` tells each row's group, by its label in `fit`."""
        require_fitted(self)
        rule = DecisionRule.of_fitted(self)

        def of_points(model: Any, engine: Engine, points: Floats) -> Floats:
            return rule.log_posteriors(model.answers(engine, points))

        return self._in_batches(X, of_points, groups, are_light=True)

    def predict_proba(self, X: Any, *, groups: Any = None) -> Floats:
        """Posteriors, in the order of `classes_`. Costs and thresholds do not change them."""
        return np.exp(self.predict_log_proba(X, groups=groups))

    @on_a_snapshot
    def decision_function(self, X: Any, *, groups: Any = None) -> Floats:
        """Scores whose largest is the prediction: log posteriors or, with `costs`, minus the expected costs.

        With `thresholds`, a class that has one scores log(posterior / threshold), and the likeliest other class 0.
        With two classes, the second's score less the first's: without costs, the log odds.
        """
        scores = self._scores(self.predict_log_proba(X, groups=groups))
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    @on_a_snapshot
    def predict(self, X: Any, *, groups: Any = None) -> np.ndarray:
        """The most probable class, unless `thresholds` or the least expected `costs` decide."""
        return self.decide(self.predict_log_proba(X, groups=groups))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. scikit-learn's own refuses labels that are objects, such as intervals and times with a zone."""
        require_fitted(self)
        if self.classes_.dtype != object or isinstance(self.classes_[0], str):
            return super().score(X, y, sample_weight)
        predicted = self.predict(X)
        classes, places = read_labels(y, len(predicted))
        return float(np.average(predicted == classes[places], weights=sample_weight))

    def decide(self, log_proba: Floats) -> np.ndarray:
        """What `predict` gives for these results of `predict_log_proba`, without summing kernels again."""
        return self.classes_[self._scores(log_proba).argmax(axis=1)]

    def _scores(self, log_proba: Floats) -> Floats:
        return DecisionRule.of_fitted(self).scores(log_proba)
