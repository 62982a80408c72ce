"""The radial basis network: a weighted sum of units, whose cost for a query does not grow with the rows."""

from dataclasses import dataclass

from parzen.checks import require, require_shape
from parzen.engine import Engine, Floats
from parzen.experts.column_units import ColumnUnits
from parzen.experts.design import Design
from parzen.experts.interface import Sizes
from parzen.experts.kernel_units import KernelUnits, LocalUnits, weighted_units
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
        widths = sum(each.features.width for each in self.kernels)
        return self.columns.n_active + 2 * self.coefficients.shape[1] + widths

    def outputs(self, engine: Engine, points: Floats) -> Floats:
        result = weighted_units(engine, self.columns, self.kernels, points, self.coefficients)
        if self.local is not None:
            result += self.local.sums(engine, points, self.coefficients[len(self.penalties) :])
        return result

    def design(self, engine: Engine, rows: Rows) -> Design:
        return Design(engine, self.columns, self.kernels, self.local, self.observations.points(rows))
