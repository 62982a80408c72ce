"""Kernel density estimation."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import DensityMixin, clone

from parzen.bandwidth.paper import RULES
from parzen.bandwidth.spread import RULES_OF_THUMB
from parzen.density.spaces import check_bounds
from parzen.density.stack import DensityStack
from parzen.engine import Floats
from parzen.errors import InputError
from parzen.estimators.columns import given_point, place_of, stated_of, stored_place_of, stored_values
from parzen.estimators.state import adopt, fitted_of, on_a_snapshot, one_at_a_time, query_table, require_fitted, update
from parzen.estimators.windows import WindowEstimator
from parzen.insight.distribution import cdf, marginal
from parzen.insight.sampling import sample_points
from parzen.model.grouping import Fitted
from parzen.recipes.densities import fit_density
from parzen.recipes.growing import GivenRows
from parzen.tables.labels import read_groups
from parzen.tables.looks import Look
from parzen.tables.schema import Schema
from parzen.tables.table import BOOLEAN_LEVELS


class ParzenDensity(DensityMixin, WindowEstimator):
    """The density of a table's rows.

    Parameters
    ----------
    bandwidth : "auto", "scott", "silverman", "std", "grid", "spacing", "spacing-search", number or array
        "auto" stacks Gaussian mixtures and kernels on warped columns, and takes categories and gaps. The others put
        one Gaussian on each row of a table of numbers. "scott" and "silverman" are rules of thumb, and the next four
        are Zhong et al.'s options, searched by likelihood. A number, or an array for each column, is the standard
        deviation in the data's own units.
    bounds : dict, optional
        (low, high) by column name or position; None leaves a side open. Otherwise a column that is never negative
        has an edge at zero.
    periods : dict, optional
        The length of each circular column's period, such as 360.
    dtype, n_jobs, random_state, device, verbose
        Shared by all estimators: see docs/api.md.
    """

    bandwidth_rules = ("auto", *RULES_OF_THUMB, *RULES)
    recipe = fit_density

    model_: DensityStack
    look_: Look

    def __init__(
        self,
        bandwidth: Any = "auto",
        *,
        bounds: Any = None,
        periods: Any = None,
        dtype: str = "float32",
        n_jobs: int | None = None,
        random_state: Any = 0,
        device: str = "cpu",
        verbose: bool = False,
    ) -> None:
        super().__init__(
            bandwidth, dtype=dtype, n_jobs=n_jobs, random_state=random_state, device=device, verbose=verbose
        )
        self.bounds = bounds
        self.periods = periods

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Weights are counts. `groups` labels related rows, which are also recognised unaided. `y` is ignored."""
        table = self._training_table(X, y)
        batch = GivenRows(table, groups=read_groups(groups, len(table.values)))
        rows, unit = self._first_rows(batch, sample_weight)
        fitted = self._fitted(rows, unit, batch.groups)
        adopt(self, X, fitted, look_=Look.of(X, fitted.model.schema))
        return self

    @one_at_a_time
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Add rows. The first call is `fit`, and a learned density is fitted afresh as the rows grow."""
        if not hasattr(self, "model_"):
            self.fit(X, y, sample_weight, groups=groups)
            self._remember_identifiers(X)
            return self
        table = query_table(self, X)
        batch = GivenRows(table, groups=read_groups(groups, len(table.values)))
        check_bounds(self.schema_.encode(table), self.schema_, stated_of(self, self.schema_))
        update(self, self._extended(fitted_of(self), batch, sample_weight))
        return self

    def score_samples(self, X: Any) -> Floats:
        """The log of each row's density, times the chance of its levels. A gap is integrated out."""
        return self._answers(X)[:, 0]

    def score(self, X: Any, y: Any = None) -> float:
        """The total log likelihood."""
        return float(self.score_samples(X).sum())

    @on_a_snapshot
    def marginal(self, columns: Any) -> Self:
        """The fitted density of some columns, by name or position, in that order."""
        require_fitted(self)
        schema = self.schema_
        keys = [columns] if isinstance(columns, str | Integral) else list(columns)
        stored = np.array([stored_place_of(key, schema) for key in keys], np.intp)
        if not keys or len(np.unique(stored)) < len(stored):
            raise InputError("a marginal needs at least one column, and each only once")
        places = schema.places[stored].tolist()

        result = clone(self)
        result.bounds = _for_columns(self.bounds, places, schema)
        result.periods = _for_columns(self.periods, places, schema)
        if np.ndim(self.bandwidth):
            result.bandwidth = np.asarray(self.bandwidth)[..., places]

        fitted = Fitted(marginal(self.model_, stored), None)
        update(result, fitted, look_=self.look_.keeping(places), n_features_in_=len(places))
        if hasattr(self, "feature_names_in_"):
            result.feature_names_in_ = self.feature_names_in_[places]
        return result

    @on_a_snapshot
    def cdf(self, X: Any) -> Floats:
        """The chance of a value at or below each of these, in a density of one column of numbers or dates."""
        require_fitted(self)
        column, *others = self.schema_.columns
        if others or column.kind == "category":
            remedy = "Call marginal([column]) first" if others else "Use score_samples for a level's chance"
            raise InputError("cdf needs a density of one column of numbers or dates", remedy)
        if np.ndim(X) == 2:
            points = self.schema_.encode(query_table(self, X))
            return cdf(self.model_, points[:, 0])

        values = X.to_numpy() if hasattr(X, "to_numpy") else np.asarray(X)
        if values.dtype.kind not in "fiu" or column.kind == "date":
            values = stored_values(column, values).reshape(values.shape)
        chances = cdf(self.model_, values.astype(float).ravel())
        return chances.reshape(values.shape)[()]  # a number for a number

    @on_a_snapshot
    def sample(self, n_samples: int = 1, random_state: Any = None) -> Floats:
        """Unrounded draws from a density of numbers, with dates as seconds since 1970. Without a seed, calls differ."""
        rng = self._generator(n_samples, random_state)
        if not self.model_.is_learned:
            rows = self.model_.rows
            chosen = rng.choice(len(rows.points), n_samples, p=rows.weights / rows.weights.sum())
            return rng.normal(rows.points[chosen], self.bandwidth_)

        for column in self.schema_.used:
            if column.kind == "category" and not set(column.levels) <= set(BOOLEAN_LEVELS):
                raise InputError(
                    "is a category, which an array of numbers cannot hold", "Use sample_table", column=column.name
                )
        nothing_given = given_point(None, self.schema_)
        table = np.full((n_samples, self.n_features_in_), np.nan)
        table[:, self.schema_.places] = sample_points(self.model_, n_samples, nothing_given, rng, as_rows=False)
        return table

    @on_a_snapshot
    def sample_table(self, n_samples: int = 1, given: Any = None, random_state: Any = None) -> Any:
        """Made-up rows, in a table like the one that was fitted. They are not anonymous.

        `given` fixes the values of some columns, by name or position. Without a seed, each call differs.
        """
        rng = self._generator(n_samples, random_state)
        point = given_point(given, self.schema_)
        check_bounds(point[None], self.schema_, stated_of(self, self.schema_))
        self.look_.check_holds(point, self.schema_)
        points = sample_points(self.model_, n_samples, point, rng, as_rows=True)
        return self.look_.table(points, self.schema_)

    def _generator(self, n_samples: Any, random_state: Any) -> np.random.Generator:
        require_fitted(self)
        if not isinstance(n_samples, Integral) or n_samples < 0:
            raise InputError(f"n_samples must be a whole number from 0 up, not {n_samples!r}")
        return np.random.default_rng(random_state)


def _for_columns(by_column: Any, places: list[int], schema: Schema) -> dict[str, Any] | None:
    """The entries of `bounds` or `periods` for the columns at these places, by name."""
    by_place = {place_of(key, schema): value for key, value in (by_column or {}).items()}
    kept = {schema.columns[at].name: by_place[at] for at in places if at in by_place}
    return kept or None
