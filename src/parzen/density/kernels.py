"""The expert that puts a kernel on every row, shaped like the row's cluster."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist

from parzen.checks import require, require_places, require_shape
from parzen.density.interface import Centres, DensityExpert, PlainMixture
from parzen.density.parts import Parts, log_total
from parzen.density.space import Seen, Space
from parzen.engine import Engine, Floats, Indices, Mixture
from parzen.memo import once_per_model, once_per_pair
from parzen.model.interface import HeldOut, Influence, Sizes
from parzen.model.row_weights import RowWeights
from parzen.model.sums import LogSums, shares_of
from parzen.tables import statistics
from parzen.tables.rows import Rows
from parzen.validation.holdout import Holdout

_ROWS_AT_ONCE = 32_768
_MOST_DIRECT_PAIRS = 3e6  # with more, the engine's speed repays packing the rows for it
_MISMATCH = 2.0  # what each other level takes off a row's log share in an explanation


class Frozen(NamedTuple):
    """A marginal's centres, which the columns that are left could not place again."""

    centres: Centres
    of_given: Indices  # the centre of each given row at the time, or -1


@dataclass(frozen=True, eq=False)
class ClusterKernels(DensityExpert):
    """A row belongs to its likeliest cluster, which also fills its gaps. Its levels are those of the cluster."""

    space: Space
    clusters: Parts
    kernels: Parts  # the clusters, narrowed
    frozen: Frozen | None = None  # only in a marginal, which answers from these and not from its rows

    def check(self) -> None:
        self.clusters.check_against(self.space)
        self.kernels.check_against(self.space)
        require_shape(self.clusters.weights.shape, "the kernels", self.kernels.weights)
        if self.frozen is not None:
            scores, parts, weights = self.frozen.centres
            require_shape((weights.size, len(self.space.axes)), "the kernels", scores)
            require(parts.shape == weights.shape and weights.size and (weights > 0).all(), "the kernels are not valid")
            require_places(parts, len(self.clusters.weights), "a cluster")
            require_places(self.frozen.of_given + 1, len(parts) + 1, "a kernel")

    def check_sizes(self, sizes: Sizes) -> None:
        self.space.check_columns(sizes.columns)
        require(self.frozen is None or len(self.frozen.of_given) <= sizes.given, "the kernels' rows are gone")

    def centres(self, rows: Rows) -> Centres:
        return _centres(self, rows) if self.frozen is None else self.frozen.centres

    def _centre_of_given(self, rows: Rows) -> Indices:
        return rows.merged_into if self.frozen is None else self.frozen.of_given

    def partial(self, engine: Engine, shard: Rows, queries: Floats, leave_out: Indices | None = None) -> LogSums:
        if self.frozen is not None or not len(shard.points):
            return LogSums(np.full((len(queries), 1), -np.inf))
        centres = self.centres(shard)
        complete = _complete(self, shard)
        return LogSums(self._log_sums(engine, centres, complete, queries, leave_out, shard.leave_ids))

    def finish(self, engine: Engine, whole: LogSums, queries: Floats, totals: Floats) -> Floats:
        if self.frozen is None:
            return whole.log_sums - np.log(totals.sum())
        centres = self.frozen.centres
        log_sums = self._log_sums(engine, centres, _complete_when_frozen(self), queries)
        return log_sums - np.log(centres.weights.sum())

    def log_densities(self, engine: Engine, centres: Centres, queries: Floats) -> Floats:
        """With kernels on these centres, in place of the rows."""
        complete = _clusters(self.kernels, centres, np.arange(len(self.space.axes)))
        log_sums = self._log_sums(engine, centres, complete, queries)
        return log_sums[:, 0] - np.log(centres.weights.sum())

    def held_out(self, engine: Engine, holdout: Holdout) -> HeldOut:
        log_sums = replace(self, frozen=None).partial(engine, holdout.rows, holdout.points, holdout.ids).log_sums
        return HeldOut(log_sums - np.log(holdout.staying)[:, None], np.zeros(len(log_sums)))

    def _log_sums(
        self,
        engine: Engine,
        centres: Centres,
        complete: list["_Cluster"],
        queries: Floats,
        leave_out: Indices | None = None,
        ids: Indices | None = None,
    ) -> Floats:
        """Queries with gaps are summed exactly, so that it changes no answer whether their rows are packed."""
        empty_parts = np.setdiff1d(np.arange(len(self.kernels.weights)), [each.part for each in complete])
        images = []
        for seen in self.space.images(queries):
            logs = self.kernels.log_chances_of(seen.slots)
            logs[empty_parts] = -np.inf
            for present, asking in _by_pattern(seen):
                is_complete = len(present) == len(self.space.axes)
                clusters = complete if is_complete else _clusters(self.kernels, centres, present, ids)
                summing = engine if is_complete else replace(engine, dtype="float64")
                scores = seen.scores[asking][:, present]
                left_out = None if leave_out is None else leave_out[asking]
                for cluster in clusters:
                    points = cluster.whitened(scores)
                    n_pairs = len(points) * len(cluster.members)
                    if is_complete or left_out is not None or n_pairs > _MOST_DIRECT_PAIRS:
                        logs[cluster.part, asking] += summing.log_sums(cluster.mixture, points, left_out)[:, 0]
                    else:
                        logs[cluster.part, asking] += log_total(cluster.log_terms(points).T)
            images.append(log_total(logs) + seen.log_factors)
        return log_total(np.array(images))[:, None]

    def influence(self, engine: Engine, rows: Rows, queries: Floats, whole: Any, factors: Floats) -> Influence:
        centres = self.centres(rows)
        logs = np.full((len(queries), len(centres.parts)), -np.inf)
        for seen in self.space.images(queries):
            of_levels = self.kernels.log_chances_of(seen.slots) + seen.log_factors
            for present, asking in _by_pattern(seen):
                scores = seen.scores[asking][:, present]
                for cluster in _clusters(self.kernels, centres, present):
                    terms = cluster.log_terms(cluster.whitened(scores))
                    block = np.ix_(asking, cluster.members)
                    logs[block] = np.logaddexp(logs[block], terms + of_levels[cluster.part, asking, None])

        of_given = self._centre_of_given(rows)
        count = len(of_given)
        with np.errstate(divide="ignore"):
            logs = logs[:, of_given] + np.log(rows.given_weights[:count] / centres.weights[of_given])
        for source in self.space.levels.log_shares.sources:
            differs = queries[:, source, None] != rows.points[rows.merged_into[:count], source]
            np.subtract(logs, _MISMATCH, out=logs, where=differs)

        weights = np.zeros((len(queries), len(rows.merged_into)))
        weights[:, :count] = shares_of(logs)
        return RowWeights.of(rows, weights, np.ones((len(queries), 1)))

    def influence_size(self, rows: Rows) -> int:
        return 8 * len(rows.merged_into)

    def as_mixture(self, rows: Rows) -> PlainMixture:
        return PlainMixture(self.space, self.kernels, self.centres(rows))

    def marginal(self, rows: Rows, columns: Indices, of_columns: Rows) -> Self:
        space, axes, slots = self.space.keeping(columns)
        centres = self.centres(rows)
        frozen = Frozen(centres._replace(scores=centres.scores[:, axes]), self._centre_of_given(rows))
        return type(self)(space, self.clusters.keeping(axes, slots), self.kernels.keeping(axes, slots), frozen)

    def widths(self, rows: Rows) -> Floats:
        """A kernel's typical standard deviation, in the data's units."""
        widths = super().widths(rows)
        centres = self.centres(rows)
        variances = self.kernels.variances
        some = slice(None, None, len(centres.parts) // _ROWS_AT_ONCE + 1)
        for at, (axis, source) in enumerate(zip(self.space.axes, self.space.sources, strict=True)):
            values = axis.inverse(centres.scores[some, at])
            _, log_slopes = axis(values)
            logs = np.log(variances[centres.parts[some], at]) / 2 - log_slopes
            place = np.argmax(rows.schema.plain.sources == source)
            widths[0, place] = np.exp(statistics.quantiles(logs, centres.weights[some], 0.5))
        return widths

    @property
    def partial_size(self) -> int:
        return 1

    @property
    def values_per_query(self) -> int:
        return 3 * len(self.kernels.weights) + 4 * len(self.space.axes)

    def bytes_derived_from(self, shard: Rows) -> int:
        return 20 * len(shard.points) * len(self.space.axes)


class _Cluster(NamedTuple):
    """The kernels of one cluster, on some of the axes, in coordinates in which they are round."""

    part: int
    members: Indices
    kernel: Parts
    mixture: Mixture

    def whitened(self, scores: Floats) -> Floats:
        return _whitened(self.kernel, self.part, scores)

    def log_terms(self, points: Floats) -> Floats:
        """(points, members)"""
        mixture = self.mixture
        return mixture.offsets[0] + np.log(mixture.weights) - cdist(points, mixture.centres, "sqeuclidean") / 2


def _whitened(kernels: Parts, part: int, scores: Floats) -> Floats:
    blocks = ((scores[:, each.columns] - each.means[part]) @ each.whiteners[part].T for each in kernels.blocks)
    return np.hstack([scores[:, :0], *blocks])


def _clusters(kernels: Parts, centres: Centres, present: Indices, ids: Indices | None = None) -> list[_Cluster]:
    kernels = kernels.keeping(present, np.empty(0, np.intp))
    found = []
    for part in np.flatnonzero(np.bincount(centres.parts)).tolist():
        members = np.flatnonzero(centres.parts == part)
        mixture = Mixture.of(
            _whitened(kernels, part, centres.scores[members][:, present]),
            weights=centres.weights[members],
            offsets=sum(each.log_peaks[part] for each in kernels.blocks),
            ids=None if ids is None else ids[members],
        )
        found.append(_Cluster(part, members, kernels, mixture))
    return found


def _by_pattern(seen: Seen) -> Iterator[tuple[Indices, Indices]]:
    """The axes that some queries have values on, and those queries."""
    is_present = ~np.isnan(seen.scores)
    if is_present.all():
        yield np.arange(is_present.shape[1]), np.arange(len(is_present))
        return
    patterns, numbers, counts = np.unique(is_present, axis=0, return_inverse=True, return_counts=True)
    by_pattern = np.split(np.argsort(numbers.ravel()), np.cumsum(counts)[:-1])
    for pattern, asking in zip(patterns, by_pattern, strict=True):
        yield np.flatnonzero(pattern), asking


def placed(space: Space, clusters: Parts, rows: Rows) -> Centres:
    """Each row in its likeliest cluster, with its gaps at their means there."""
    scores = np.empty((len(rows.points), len(space.axes)))
    parts = np.empty(len(rows.points), np.intp)
    for first in range(0, len(parts), _ROWS_AT_ONCE):
        some = slice(first, first + _ROWS_AT_ONCE)
        seen = space(rows.points[some], with_gaps=True)
        parts[some] = clusters.log_joints(seen).argmax(axis=0)
        scores[some] = clusters.filled(seen.scores, parts[some])
    return Centres(scores, parts, rows.weights)


@once_per_pair
def _centres(expert: ClusterKernels, rows: Rows) -> Centres:
    return placed(expert.space, expert.clusters, rows)


@once_per_pair
def _complete(expert: ClusterKernels, rows: Rows) -> list[_Cluster]:
    every_axis = np.arange(len(expert.space.axes))
    return _clusters(expert.kernels, expert.centres(rows), every_axis, rows.leave_ids)


@once_per_model
def _complete_when_frozen(expert: ClusterKernels) -> list[_Cluster]:
    assert expert.frozen is not None
    return _clusters(expert.kernels, expert.frozen.centres, np.arange(len(expert.space.axes)))
