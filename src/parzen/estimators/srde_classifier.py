"""The super-radius classifier."""

from functools import partial
from typing import Any, Self

from parzen.estimators.classifier import BayesClassifier
from parzen.estimators.decision import DecisionRule
from parzen.estimators.srde import RadialEstimator
from parzen.estimators.state import adopt, engine_of, rng_of
from parzen.srde.models import ClassModel
from parzen.srde.select import class_model
from parzen.tables.labels import read_groups, read_labels


class SRDEClassifier(BayesClassifier, RadialEstimator):
    """Bayes' rule on each class's super-radius density (Oyang et al.). "auto" is chosen by leave-one-out.

    Parameters
    ----------
    n_neighbors : "auto", "all" or int
        The nearest rows taken from each class.
    degree : int or "auto"
        Of the polynomial in distance^power. 0 gives each class's plain k-nearest-neighbour density.
    power : 1 or 2
        2 keeps the even powers only, which are all that a smooth density has. The paper has 1.
    alpha : float
        How hard the fit is pulled towards a flat density. The paper has 0.
    temperature : "auto" or float
        Multiplies the log scores: below the paper's 1, it softens the probabilities.
    standardize : bool
        Measure distances in each column's standard deviation, and count a two-valued column as 0 and 1.
    priors : None, "uniform", mapping or array in the order of `classes_`
        By default, the classes' shares of the training rows.
    costs : None or array of shape (classes, classes)
        `costs[i, j]` is the cost of predicting class j when i is true.
    thresholds : None or mapping from labels to probabilities
        Such a class is predicted where its probability reaches that; otherwise the likeliest of the other classes.
    dtype, n_jobs, random_state, device, verbose
        Shared by all estimators: see docs/api.md.
    """

    model_: ClassModel

    def __init__(
        self,
        n_neighbors: int | str = "auto",
        *,
        degree: int | str = 1,
        power: int = 2,
        alpha: float = 1.0,
        temperature: float | str = "auto",
        standardize: bool = True,
        priors: Any = None,
        costs: Any = None,
        thresholds: Any = None,
        dtype: str = "float32",
        n_jobs: int | None = None,
        random_state: Any = 0,
        device: str = "cpu",
        verbose: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.degree = degree
        self.power = power
        self.alpha = alpha
        self.temperature = temperature
        self.standardize = standardize
        self.priors = priors
        self.costs = costs
        self.thresholds = thresholds
        self.dtype = dtype
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.device = device
        self.verbose = verbose

    def fit(self, X: Any, y: Any, *, groups: Any = None) -> Self:
        """`groups` labels related rows, which are also recognised unaided."""
        table = self._training_table(X, y)
        classes, labels = read_labels(y, len(table.values))
        DecisionRule.of(self, classes)  # refuses wrong priors or costs before the fit
        groups = read_groups(groups, len(labels))
        rows = self._training_rows(table, groups, labels=labels, n_classes=len(classes))
        choose = partial(
            class_model, request=self._request(), temperature=self.temperature, engine=engine_of(self), rng=rng_of(self)
        )
        adopt(self, X, self._fitted(rows, groups, choose), classes_=classes)
        return self

    @property
    def temperature_(self) -> float:
        """The temperature in use."""
        return self.model_.temperature
