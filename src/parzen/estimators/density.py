"""Kernel density estimation."""

from collections.abc import Mapping
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import DensityMixin, OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.utils import Tags

from parzen.bandwidth.paper import RULES
from parzen.bandwidth.spread import RULES_OF_THUMB
from parzen.density.spaces import check_bounds
from parzen.density.stack import DensityStack
from parzen.engine import Floats, Indices
from parzen.engine.blas import one_blas_thread
from parzen.errors import InputError, UnseenGapWarning
from parzen.estimators.columns import given_point, place_of, stated_of, stored_place_of, stored_values
from parzen.estimators.notices import warn_of_queries
from parzen.estimators.state import (
    adopt,
    engine_of,
    fitted_of,
    on_a_snapshot,
    one_at_a_time,
    query_table,
    require_fitted,
    update,
)
from parzen.estimators.windows import WindowEstimator
from parzen.insight import outliers, reasons
from parzen.insight.distribution import cdf, marginal
from parzen.insight.imputation import expected_points
from parzen.insight.sampling import Given, drawn_gaps, sample_numbers, sample_rows
from parzen.model.grouping import Fitted
from parzen.recipes.densities import fit_density
from parzen.recipes.growing import GivenRows
from parzen.tables.filling import as_cells, with_gaps_filled
from parzen.tables.labels import read_groups
from parzen.tables.looks import Look
from parzen.tables.schema import Schema
from parzen.tables.surprises import surprises_in
from parzen.tables.table import BOOLEAN_LEVELS, is_gap


class Reasons(NamedTuple):
    """Each is (rows, reasons), with the oddest cell first."""

    columns: Indices  # positions in the table
    expected: np.ndarray  # of objects
    effects: Floats  # in nats


class ParzenDensity(DensityMixin, OneToOneFeatureMixin, TransformerMixin, WindowEstimator):
    """The density of a table's rows. It finds outliers, fills gaps and makes up rows.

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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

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

    def novelty(self, X: Any, *, groups: Any = None) -> Floats:
        """A p-value for each row: the share of training rows that, left out, look at least as unusual.

        Scoring the training table finds its outliers, both lone ones and those that resemble each other.
        """
        return self._in_batches(X, outliers.p_values, groups)

    @on_a_snapshot
    def reasons(self, X: Any, k: int = 3) -> Reasons:
        """The k oddest cells of each row: their `columns`, the values `expected` there, and their `effects`."""
        require_fitted(self)
        if not isinstance(k, Integral) or k < 1:
            raise InputError(f"k must be a positive integer, not {k!r}")
        if not self.model_.is_learned:
            raise InputError("reasons need a density that was fitted with bandwidth='auto'")
        columns, stored, effects = self._in_batches(X, partial(reasons.reasons, count=k))
        schema = self.schema_
        expected = np.empty(stored.shape, object)
        for at in np.unique(columns):
            fitted_type = self.look_.types[schema.places[at]]
            expected[columns == at] = as_cells(stored[columns == at], schema.used[at], fitted_type)
        return Reasons(schema.places[columns], expected, effects)

    @on_a_snapshot
    def impute(self, X: Any, *, draw: bool = False, random_state: Any = None) -> Any:
        """A copy of the table with its gaps filled, and every other cell, its types and its index as they were.

        A number or date gets its expected value, rounded as in training, and a category its likeliest level. With
        `draw`, each row's gaps are drawn at random instead, for multiple imputation. Without a seed, such calls differ.
        """
        table = query_table(self, X)
        points = self.schema_.encode(table)
        surprises = surprises_in(table, points, self.schema_)
        warn_of_queries(each for each in surprises if each.kind is not UnseenGapWarning)

        filled = points
        if np.isnan(points).any():
            with self._reporting(), one_blas_thread():
                if draw:
                    filled = drawn_gaps(self.model_, points, np.random.default_rng(random_state))
                else:
                    filled = expected_points(self.model_, engine_of(self), points)
        return with_gaps_filled(X, points, filled, self.schema_, self.look_)

    def transform(self, X: Any) -> Any:
        """`impute`, under the name that makes the density a step of a pipeline. Fitted on an array, it gives one."""
        filled = self.impute(X)
        return np.asarray(filled) if self.look_.library == "numpy" else filled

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
        table = np.full((n_samples, self.n_features_in_), np.nan)
        table[:, self.schema_.places] = sample_numbers(self.model_, n_samples, rng)
        return table

    @on_a_snapshot
    def sample_table(self, n_samples: int = 1, given: Any = None, random_state: Any = None) -> Any:
        """Made-up rows, in a table like the one that was fitted. They are not anonymous.

        `given` fixes the values of some columns, by name or position, with None for a gap. Without a seed,
        each call differs.
        """
        rng = self._generator(n_samples, random_state)
        point, is_free = _given(given, self.schema_)
        check_bounds(point[None], self.schema_, stated_of(self, self.schema_))
        self.look_.check_holds(point, self.schema_)
        points = sample_rows(self.model_, n_samples, Given(point, is_free), rng)
        return self.look_.table(points, self.schema_)

    def _generator(self, n_samples: Any, random_state: Any) -> np.random.Generator:
        require_fitted(self)
        if not isinstance(n_samples, Integral) or n_samples < 0:
            raise InputError(f"n_samples must be a whole number from 0 up, not {n_samples!r}")
        return np.random.default_rng(random_state)


def _given(given: Any, schema: Schema) -> Given:
    gaps = []
    if isinstance(given, Mapping):
        gaps = [key for key, value in given.items() if not np.ndim(value) and is_gap(value)]
        given = {key: value for key, value in given.items() if key not in gaps}
    point = given_point(given, schema)
    is_free = np.isnan(point)
    is_free[[stored_place_of(key, schema) for key in gaps]] = False
    return Given(point, is_free)


def _for_columns(by_column: Any, places: list[int], schema: Schema) -> dict[str, Any] | None:
    """The entries of `bounds` or `periods` for the columns at these places, by name."""
    by_place = {place_of(key, schema): value for key, value in (by_column or {}).items()}
    kept = {schema.columns[at].name: by_place[at] for at in places if at in by_place}
    return kept or None
