"""The probabilistic neural network."""

from typing import Any, Self

import numpy as np
from sklearn.utils.multiclass import unique_labels

from parzen.bandwidth.paper import RULES
from parzen.bandwidth.search import Validation
from parzen.engine import Floats
from parzen.errors import InputError
from parzen.estimators.classifier import BayesClassifier
from parzen.estimators.constraints import check_two_classes, directions_of
from parzen.estimators.decision import DecisionRule
from parzen.estimators.state import adopt, fitted_of, one_at_a_time, query_table, update
from parzen.estimators.supervised import SupervisedWindowEstimator
from parzen.model.class_stack import ClassStack, Spacings
from parzen.recipes.classes import fit_classes
from parzen.recipes.growing import GivenRows
from parzen.tables.labels import check_class_count, read_groups, read_labels
from parzen.tables.schema import Schema
from parzen.tables.table import read_table


class PNNClassifier(BayesClassifier, SupervisedWindowEstimator):
    """Bayes' rule on a sum of kernels over each class's training rows.

    Parameters
    ----------
    bandwidth : "auto", "std", "grid", "spacing", "spacing-search", number or array
        "auto" stacks learned kernel averages and a radial basis network. The next four are Zhong et al.'s
        options a to d. A number, or an array for each column or each class and column, is the Gaussian's
        standard deviation in the data's own units.
    priors : None, "uniform", mapping or array in the order of `classes_`
        By default, the classes' shares of the training weight.
    costs : None or array of shape (classes, classes)
        `costs[i, j]` is the cost of predicting class j when i is true.
    thresholds : None or mapping from labels to probabilities
        Such a class is predicted where its probability reaches that; otherwise the likeliest of the other classes.
    text : None, False, list of columns, or mapping from columns to booleans
        By default, text is read where held-out rows show that it helps. A listed column is read as text in any
        case. False keeps a column, or all, from that.
    monotonic_cst : None, mapping by column, or array with an entry for each
        For two classes: 1 where the second's probability may only rise with the column, -1 where it may only
        fall, and 0 for neither.
    dtype, n_jobs, random_state, device, verbose
        Shared by all estimators: see docs/api.md.
    """

    bandwidth_rules = ("auto", *RULES)
    recipe = fit_classes

    model_: ClassStack

    def __init__(
        self,
        bandwidth: Any = "auto",
        *,
        priors: Any = None,
        costs: Any = None,
        thresholds: Any = None,
        text: Any = None,
        monotonic_cst: Any = None,
        dtype: str = "float32",
        n_jobs: int | None = None,
        random_state: Any = 0,
        device: str = "cpu",
        verbose: bool = False,
    ) -> None:
        super().__init__(
            bandwidth,
            text=text,
            monotonic_cst=monotonic_cst,
            dtype=dtype,
            n_jobs=n_jobs,
            random_state=random_state,
            device=device,
            verbose=verbose,
        )
        self.priors = priors
        self.costs = costs
        self.thresholds = thresholds

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Weights are counts. `groups` labels related rows, which are also recognised unaided.

        "grid" and "spacing-search" choose on `X_val` and `y_val`, if they are given.
        """
        return self._fit(X, y, sample_weight, groups, None, X_val, y_val)

    @one_at_a_time
    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, *, groups: Any = None
    ) -> Self:
        """Add rows and new classes. The first call is `fit`, and a learned model is fitted afresh as the rows grow.

        `classes` may announce classes that have no rows yet; it is never needed.
        """
        if not hasattr(self, "model_"):
            self._fit(X, y, sample_weight, groups, classes)
            self._remember_identifiers(X)
            return self

        self._require_rows("partial_fit")
        table = query_table(self, X)
        seen, labels = read_labels(y, len(table.values))
        known = _union(self.classes_, seen, classes)
        DecisionRule.of(self, known)  # refuses priors or costs that lack a new class
        check_two_classes(directions_of(self, self.schema_), len(known))

        fitted = fitted_of(self)
        if len(known) > len(self.classes_):
            places = np.searchsorted(known, self.classes_)
            fitted = fitted.changed(lambda stack: stack.with_classes(places, len(known)))
        labels = np.searchsorted(known, seen)[labels]
        batch = GivenRows(table, labels, groups=read_groups(groups, len(labels)))
        update(self, self._extended(fitted, batch, sample_weight), classes_=known)
        return self

    @property
    def spacing_(self) -> Floats:
        """Each class's typical distance between rows, in standard deviations, from the spacing rules."""
        return self._spacings().distances

    @property
    def intrinsic_dimension_(self) -> Floats:
        """Each class's dimension as the spacing rules estimate it; NaN for a class of under 60 rows."""
        return self._spacings().intrinsic_dimensions

    def _spacings(self) -> Spacings:
        if self.model_.spacings is None:
            raise AttributeError("Only bandwidth='spacing' and 'spacing-search' measure this.")
        return self.model_.spacings

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, announced: Any, X_val: Any = None, y_val: Any = None
    ) -> Self:
        table = self._training_table(X, y)
        seen, labels = read_labels(y, len(table.values))
        classes = _union(seen, announced)
        labels = np.searchsorted(classes, seen)[labels]
        DecisionRule.of(self, classes)  # refuses wrong priors or costs before the fit

        batch = GivenRows(table, labels, groups=read_groups(groups, len(labels)))
        rows, unit = self._first_rows(batch, sample_weight, len(classes))
        validation = None
        if X_val is not None or y_val is not None:
            if X_val is None or y_val is None or str(self.bandwidth) not in ("grid", "spacing-search"):
                raise InputError("X_val and y_val go together, with bandwidth='grid' or 'spacing-search'")
            validation = _validation(X_val, y_val, rows.schema, classes)

        fitted = self._fitted(rows, unit, batch.groups, self._sources(table, rows), validation)
        adopt(self, X, fitted, classes_=classes)
        return self

    def _as_predicted(self, answers: Floats) -> Floats:
        return np.exp(DecisionRule.of_fitted(self).log_posteriors(answers))

    def _class_log_factors(self) -> Floats:
        return DecisionRule.of_fitted(self).log_factors


def _validation(X: Any, y: Any, schema: Schema, classes: np.ndarray) -> Validation:
    table = read_table(X)
    if table.names != [column.name for column in schema.columns]:
        raise InputError("X_val must have the same columns as X")
    names, labels = read_labels(y, len(table.values))
    places = np.where(np.isin(names, classes), np.searchsorted(classes, names), -1)
    return Validation(schema.encode(table), places[labels])


def _union(classes: np.ndarray, *others: Any) -> np.ndarray:
    given = [other for other in others if other is not None and not np.isin(other, classes).all()]
    if not given:
        return classes
    united = unique_labels(classes, *given)
    check_class_count(len(united))
    return united.astype(object) if classes.dtype == object else united
