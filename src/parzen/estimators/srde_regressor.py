"""The super-radius estimator of function values."""

from functools import partial
from typing import Any, Self

from sklearn.base import MultiOutputMixin, RegressorMixin

from parzen.engine import Floats
from parzen.estimators.notices import warn_of_targets
from parzen.estimators.srde import RadialEstimator
from parzen.estimators.state import adopt, engine_of, rng_of
from parzen.srde.models import ValueModel
from parzen.srde.select import value_model
from parzen.tables.labels import read_groups, read_targets


class SRDERegressor(MultiOutputMixin, RegressorMixin, RadialEstimator):
    """A polynomial in the distance, fitted to the nearest rows' targets and read at zero (Oyang et al.).

    Predictions can fall outside the training targets' range. "auto" is chosen by leave-one-out.

    Parameters
    ----------
    n_neighbors : "auto", "all" or int
        The nearest rows taken. Equal rows all carry the mean of their targets.
    degree : "auto" or int
        Of the polynomial in distance^power. 0 gives the plain mean of the neighbours.
    power : 1 or 2
        2 keeps the even powers only. The paper has 1.
    alpha : float
        The ridge penalty on every coefficient but the constant. The paper has 0.
    standardize : bool
        Measure distances in each column's standard deviation, and count a two-valued column as 0 and 1.
    dtype, n_jobs, random_state, device, verbose
        Shared by all estimators: see docs/api.md.
    """

    model_: ValueModel
    target_shape_: tuple[int, ...]

    def __init__(
        self,
        n_neighbors: int | str = "auto",
        *,
        degree: int | str = "auto",
        power: int = 2,
        alpha: float = 1.0,
        standardize: bool = True,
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
        self.standardize = standardize
        self.dtype = dtype
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.device = device
        self.verbose = verbose

    def fit(self, X: Any, y: Any, *, groups: Any = None) -> Self:
        """`groups` labels related rows, which are also recognised unaided."""
        table = self._training_table(X, y)
        targets = read_targets(y, len(table.values))
        warn_of_targets(y)
        groups = read_groups(groups, len(targets))
        rows = self._training_rows(table, groups, targets=targets.reshape(len(targets), -1))
        choose = partial(value_model, request=self._request(), engine=engine_of(self), rng=rng_of(self))
        adopt(self, X, self._fitted(rows, groups, choose), target_shape_=targets.shape[1:])
        return self

    def predict(self, X: Any, *, groups: Any = None) -> Floats:
        """One value for each row, or one for each row and target."""
        return self._answers(X, groups).reshape(-1, *self.target_shape_)
