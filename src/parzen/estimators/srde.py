"""What the three super-radius estimators share."""

from typing import Any

import numpy as np

from parzen.errors import InputError
from parzen.estimators.base import TableEstimator
from parzen.estimators.state import reading_of
from parzen.srde.index import SearchIndex
from parzen.srde.select import Request
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.tables.table import Table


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

    def _request(self) -> Request:
        return Request(self.n_neighbors, self.degree, self.power, self.alpha)

    def _training_rows(self, table: Table, **responses: Any) -> tuple[Rows, SearchIndex]:
        if not isinstance(self.standardize, bool | np.bool_):
            raise InputError(f"standardize must be True or False, not {self.standardize!r}")
        schema = Schema.fit(table, np.ones(len(table.values)), reading_of(self))
        rows = Rows.of(schema.encode(table), schema=schema, **responses)
        return rows, SearchIndex.of(rows, self.standardize)
