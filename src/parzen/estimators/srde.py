"""What the three super-radius estimators share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from parzen.engine import Floats
from parzen.errors import InputError
from parzen.estimators.base import TableEstimator
from parzen.estimators.state import reading_of
from parzen.model.grouping import Fitted
from parzen.recipes.groups import fit_for_groups
from parzen.srde.index import SearchIndex
from parzen.srde.select import RadialSettings
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.tables.table import RawTable


class RadialEstimator(TableEstimator):
    n_neighbors: Any
    degree: Any
    power: int
    alpha: float
    standardize: bool

    @property
    def n_neighbors_(self) -> int:
        """The k in use. A class with fewer rows uses all that it has."""
        return self.model_.radial.n_neighbors

    @property
    def degree_(self) -> int:
        """The degree in use."""
        return self.model_.radial.degree

    def _request(self) -> RadialSettings:
        return RadialSettings(self.n_neighbors, self.degree, self.power, self.alpha)

    def _training_rows(self, table: RawTable, groups: Floats | None = None, **responses: Any) -> Rows:
        if not isinstance(self.standardize, bool | np.bool_):
            raise InputError(f"standardize must be True or False, not {self.standardize!r}")
        schema = Schema.fit(table, np.ones(len(table.values)), reading_of(self))
        if groups is not None:
            schema = schema.with_groups_hashed(groups)
        return Rows.of(schema.encode(table), schema=schema, **responses)

    def _fitted(self, rows: Rows, groups: Floats | None, choose: Callable[[SearchIndex, Rows], Any]) -> Fitted:
        """With nothing to choose by leave-one-out, the paper's answers stand, whatever the groups."""

        def fit(rows: Rows) -> Any:
            return choose(SearchIndex.of(rows, self.standardize), rows)

        is_tuned = any(isinstance(value, str) and value == "auto" for value in self.get_params().values())
        with self._reporting():
            return fit_for_groups(rows, groups, fit) if is_tuned else Fitted(fit(rows), None)
