"""The super-radius density estimator."""

from typing import Any, Self

from sklearn.base import DensityMixin

from parzen.engine import Floats
from parzen.estimators.srde import RadialEstimator
from parzen.estimators.state import adopt, engine_of
from parzen.model.grouping import Fitted
from parzen.srde.index import SearchIndex
from parzen.srde.models import DensityModel
from parzen.srde.select import density_model


class SRDEDensity(DensityMixin, RadialEstimator):
    """A polynomial in the distance, fitted by likelihood to each query's nearest rows (Oyang et al.).

    The estimate is pointwise: it does not integrate to one. It is in the data's own units.

    Parameters
    ----------
    n_neighbors : "auto", "all" or int
        "auto" is three times the square root of the number of rows.
    degree : int
        Of the polynomial in distance^power. 0 gives the plain k-nearest-neighbour density.
    power : 1 or 2
        2 keeps the even powers only, which are all that a smooth density has. The paper has 1.
    alpha : float
        How hard the fit is pulled towards a flat density. The paper's 0 often gives a density of zero.
    standardize : bool
        Measure distances in each column's standard deviation, and count a two-valued column as 0 and 1.
    dtype, n_jobs, random_state, device, verbose
        Shared by all estimators: see docs/api.md.
    """

    model_: DensityModel

    def __init__(
        self,
        n_neighbors: int | str = "auto",
        *,
        degree: int = 1,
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

    def fit(self, X: Any, y: Any = None) -> Self:
        """`y` is ignored."""
        engine_of(self)  # refuses a wrong setting now, and not at the first query
        rows = self._training_rows(self._training_table(X, y))
        index = SearchIndex.of(rows, self.standardize)
        model = density_model(index, self._request())
        adopt(self, X, Fitted(model, None))
        return self

    def score_samples(self, X: Any) -> Floats:
        """The log density at each row."""
        return self._answers(X)[:, 0]

    def score(self, X: Any, y: Any = None) -> float:
        """The sum of the log densities. It is no likelihood, since they are not normalised."""
        return float(self.score_samples(X).sum())
