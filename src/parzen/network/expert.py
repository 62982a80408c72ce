"""The radial basis network: a weighted sum of units, whose cost for a query does not grow with the rows."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from parzen.checks import require, require_shape
from parzen.engine import Engine, Floats, Indices
from parzen.memo import once_per_model, once_per_pair
from parzen.model.interface import Expert, HeldOut, Influence, Nothing, Sizes
from parzen.model.members import Members
from parzen.model.row_weights import RowWeights
from parzen.network.boxes import Boxes
from parzen.network.column_units import ColumnUnits
from parzen.network.design import Design
from parzen.network.influence import NetworkShares
from parzen.network.kernel_units import KernelUnits, LocalUnits, weighted_units
from parzen.network.level_weights import LevelIndex, QueryLevels
from parzen.network.ridge import LeftOut, NormalEquations, Posterior, linearised
from parzen.network.smoother import Smoother, packed, unpacked
from parzen.network.walking import Walker
from parzen.tables.rows import Rows
from parzen.validation.holdout import Holdout
from parzen.validation.observations import Observations

_FEW_POINTS = 3000


@dataclass(frozen=True, eq=False)
class Network:
    columns: ColumnUnits
    boxes: Boxes
    kernels: tuple[KernelUnits, ...]
    local: LocalUnits | None
    coefficients: Floats  # (units, outputs): for a constant, and then in the order above
    # With the training rows, these two let `ridge` do the solve again, for held-out answers and explanations.
    penalties: Floats  # one for each unit of the `Design`
    observations: Observations
    inverse_root: np.ndarray | None = None  # of those equations, `packed`, where solving them again would be slow

    def check(self) -> None:
        count = 1 + self.columns.count + self.boxes.count + sum(each.count for each in self.kernels)
        require_shape((count,), "the network", self.penalties)
        require(self.penalties >= 0, "a penalty is negative")
        if self.inverse_root is not None:
            require_shape((count * (count + 1) // 2,), "the network's equations", self.inverse_root)
        if self.local is not None:
            require_shape((self.local.kernels.count,), "the network", self.observations.counts)
            count += self.local.kernels.count
        require(self.coefficients.shape[:-1] == (count,), "the coefficients do not match the units")

    def check_sizes(self, sizes: Sizes, n_outputs: int) -> None:
        require(self.coefficients.shape[1] == n_outputs, "the network does not match its outputs")
        require(not sizes.given or len(self.observations.point_of_given) <= sizes.given, "the network's rows are gone")
        self.columns.check_columns(sizes.columns)
        self.boxes.encoding.check_columns(sizes.columns)
        for units in self.kernels if self.local is None else (*self.kernels, self.local.kernels):
            units.features.check_columns(sizes.columns)

    @property
    def values_per_query(self) -> int:
        widths = sum(each.features.width for each in self.kernels)
        return self.columns.n_active + self.boxes.count + 2 * self.coefficients.shape[1] + widths

    def outputs(self, engine: Engine, points: Floats) -> Floats:
        result = weighted_units(engine, self.columns, self.boxes, self.kernels, points, self.coefficients)
        if self.local is not None:
            result += self.local.sums(engine, points, self.coefficients[len(self.penalties) :])
        return result

    def with_root_of(self, posterior: Posterior) -> Self:
        """A short table's would be most of its model's size, and takes only a moment to make again."""
        if len(self.observations.counts) <= _FEW_POINTS:
            return self
        return replace(self, inverse_root=packed(posterior.inverse_root))

    def design(self, engine: Engine, rows: Rows) -> Design:
        return Design(engine, self.columns, self.observations.points(rows), self.boxes, self.kernels, self.local)


@dataclass(frozen=True, eq=False)
class NetworkExpert(Expert):
    """What the experts that answer by a network share, whatever its outputs mean."""

    network: Network

    @abstractmethod
    def answers(self, outputs: Floats) -> Floats: ...

    @abstractmethod
    def targets(self, rows: Rows) -> Floats:
        """The mean target at each of the network's points."""

    def deviations(self, holdout: Holdout, points: Indices) -> Floats:
        """Each query's own target less the mean at its point. For amounts it is the mean that is asked about."""
        return np.zeros((len(points), 1))

    def expected(self, outputs: Floats) -> Floats:
        """What the outputs say that the targets are."""
        return outputs

    def slopes(self, outputs: Floats) -> Floats:
        """(queries,): the derivative of `expected`."""
        return np.ones(len(outputs))

    def partial(self, engine: Engine, shard: Rows, queries: Floats, leave_out: Indices | None = None) -> Nothing:
        return Nothing()

    def finish(self, engine: Engine, whole: Nothing, queries: Floats, totals: Floats) -> Floats:
        return self.answers(self.network.outputs(engine, queries))

    def held_out(self, engine: Engine, holdout: Holdout) -> HeldOut:
        outputs, leverage, _ = self.held_out_outputs(self._solved_again(engine, holdout.rows), holdout)
        return HeldOut(self.answers(outputs), leverage)

    def held_out_outputs(self, posterior: Posterior, holdout: Holdout) -> HeldOut:
        """A row that came after the fit is held out already."""
        equations = posterior.equations
        observations = self.network.observations
        points = observations.of_rows(holdout.rows)[holdout.queries]
        is_later = points < 0
        without_point = posterior.left_out(np.maximum(points, 0), observations.groups(holdout.rows))
        precisions = equations.precisions[points]
        left_out, leverage = with_others_at_point(without_point, equations.targets[points], precisions, holdout)

        deviations = self.deviations(holdout, points) * (observations.counts[points] / precisions)[:, None]
        outputs = left_out.means - leverage[:, None] * deviations
        if is_later.any():
            outputs[is_later] = self.network.outputs(equations.design.engine, holdout.points[is_later])
            leverage[is_later] = 0
        return HeldOut(outputs, leverage)

    def influence(self, engine: Engine, rows: Rows, queries: Floats, whole: Any, factors: Floats) -> Influence:
        """d expected(query) / d (a row's target), with the penalties held still. Later rows have none."""
        smoother, known_levels = self._for_explaining(engine, rows)
        slopes = self.slopes(self.network.outputs(engine, queries))

        def expected(points: Floats) -> Floats:
            return self.expected(self.network.outputs(engine, points))

        levels = QueryLevels.of(expected, rows.schema, known_levels, queries)
        members = _members(self.network.observations, rows)
        return NetworkShares(smoother, members, rows, smoother.aims(queries), slopes, levels, factors)

    def guide(self, width: int) -> Callable[[Floats, np.ndarray], Floats]:
        network = self.network
        walker = Walker.of(network.columns, network.boxes, network.kernels, network.coefficients, width)
        return lambda points, is_start: self.answers(walker.outputs(points, is_start))

    @property
    def values_per_query(self) -> int:
        return self.network.values_per_query

    def influence_size(self, rows: Rows) -> int:
        return 4 * len(self.network.penalties)

    @once_per_model
    def _for_explaining(self, engine: Engine, rows: Rows) -> tuple[Smoother, LevelIndex]:
        """Later rows change nothing in these."""
        network, counts = self.network, self.network.observations.counts
        if network.inverse_root is None:
            posterior = self._solved_again(engine, rows)
            design, inverse_root = posterior.equations.design, posterior.inverse_root
        else:
            design = network.design(engine, rows)
            inverse_root = unpacked(network.inverse_root, len(network.penalties), engine.dtype)
        return Smoother(design, counts, inverse_root), LevelIndex.of(rows.schema, design.points, counts)

    def _solved_again(self, engine: Engine, rows: Rows) -> Posterior:
        design = self.network.design(engine, rows)
        outputs = self.network.outputs(engine, design.points)
        counts = self.network.observations.counts
        working = linearised(self.targets(rows), counts, outputs, self.expected(outputs), self.slopes(outputs))
        return NormalEquations.of(design, *working).solved(self.network.penalties)


@once_per_pair
def _members(observations: Observations, rows: Rows) -> Members:
    return Members.of(observations.point_of_given, rows.given_weights)


def with_others_at_point(
    without_point: LeftOut, targets: Floats, precisions: Floats, holdout: Holdout
) -> tuple[LeftOut, Floats]:
    """Mean m + s (z - m) / (1 + s) and variance v / (1 + s); and the leverage l / (1 + s).

    Without the query's point, the output has mean m and variance v, and the point's mean target is z. s and l are v
    times the precision that stays at the point, and that leaves it. Where none stays, l counts as 0.
    """
    means, variances = without_point
    staying = holdout.remaining.sum(axis=1)
    by_weight = np.where(staying > 0, variances * precisions / (staying + holdout.left_out), 0)
    stays = by_weight * staying
    means = means + stays[:, None] * (targets - means) / (1 + stays[:, None])
    return LeftOut(means, variances / (1 + stays)), by_weight * holdout.left_out / (1 + stays)


def shared_among_rows(by_point: np.ndarray, observations: Observations, rows: Rows, factors: Floats) -> RowWeights:
    """Each given row takes its share of its point's weight."""
    given = observations.given
    points = np.zeros(len(rows.merged_into), np.intp)
    points[given] = observations.point_of_given[given]
    shares = np.zeros(len(rows.merged_into), by_point.dtype)
    shares[given] = observations.shares(rows)
    weights = by_point.take(points, axis=1)
    weights *= shares
    return RowWeights.of(rows, weights, factors)
