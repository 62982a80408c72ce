"""The radial basis network: a weighted sum of units, whose cost for a query does not grow with the rows."""

from dataclasses import dataclass

import numpy as np

from parzen.checks import require, require_shape
from parzen.engine import Engine, Floats
from parzen.experts.column_units import ColumnUnits
from parzen.experts.design import Design
from parzen.experts.interface import Sizes
from parzen.experts.kernel_units import KernelUnits, LocalUnits
from parzen.tables.rows import Rows
from parzen.validation.observations import Observations


@dataclass(frozen=True, eq=False)
class Network:
    columns: ColumnUnits
    kernels: tuple[KernelUnits, ...]
    local: LocalUnits | None
    coefficients: Floats  # (units, outputs): for a constant, and then in the order above
    # With the training rows, these two let `ridge` do the solve again, for held-out answers and explanations.
    penalties: Floats  # one for each unit of the `Design`
    observations: Observations

    def check(self) -> None:
        count = 1 + self.columns.count + sum(each.count for each in self.kernels)
        require_shape((count,), "the network", self.penalties)
        require(self.penalties >= 0, "a penalty is negative")
        if self.local is not None:
            require_shape((self.local.kernels.count,), "the network", self.observations.counts)
            count += self.local.kernels.count
        require(self.coefficients.shape[:-1] == (count,), "the coefficients do not match the units")

    def check_sizes(self, sizes: Sizes, n_outputs: int) -> None:
        require(self.coefficients.shape[1] == n_outputs, "the network does not match its outputs")
        require(not sizes.given or len(self.observations.point_of_given) <= sizes.given, "the network's rows are gone")
        self.columns.check_columns(sizes.columns)
        for units in self.kernels if self.local is None else (*self.kernels, self.local.kernels):
            units.check_columns(sizes.columns)

    @property
    def values_per_query(self) -> int:
        return 3 * self.columns.n_active * self.coefficients.shape[1] + sum(
            each.features.width for each in self.kernels
        )

    def outputs(self, engine: Engine, points: Floats) -> Floats:
        counts = [1, self.columns.count, *(each.count for each in self.kernels)]
        constant, of_columns, *of_kernels, of_local = np.split(self.coefficients, np.cumsum(counts))
        result = constant + self.columns.sums(points, of_columns)
        for units, coefficients in zip(self.kernels, of_kernels, strict=True):
            result += engine.unit_sums(units.basis, units.features(points), coefficients)
        if self.local is not None:
            result += self.local.sums(engine, points, of_local)
        return result

    def design(self, engine: Engine, rows: Rows) -> Design:
        return Design(engine, self.columns, self.kernels, self.local, self.observations.points(rows))
