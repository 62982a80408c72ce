"""The expert that pools Gaussian mixtures of many sizes, each fitted without one fold of the rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from parzen.checks import require, require_shape
from parzen.chunking import VALUES_AT_ONCE
from parzen.density.interface import Centres, DensityExpert, PlainMixture
from parzen.density.parts import Parts, log_total
from parzen.density.space import Space
from parzen.engine import Engine, Floats, Indices
from parzen.engine.threads import map_slices
from parzen.model.interface import HeldOut, Nothing, Sizes
from parzen.tables.rows import Rows
from parzen.validation.holdout import Holdout


@dataclass(frozen=True, eq=False)
class Mixtures(DensityExpert):
    space: Space
    parts: Parts
    part_folds: Indices  # the fold that each part has not seen, or -1
    row_folds: Indices  # of the given rows at the fit; -1 for one that is in no single fold
    typical: Floats  # (stored columns,): the usual log density of each, given the others

    def check(self) -> None:
        self.parts.check_against(self.space)
        require_shape(self.parts.weights.shape, "the folds", self.part_folds)
        require(self.row_folds.ndim == 1 and np.isin(self.row_folds, [-1, *self._by_fold]).all(), "a fold is unknown")

    def check_sizes(self, sizes: Sizes) -> None:
        self.space.check_columns(sizes.columns)
        require_shape((sizes.columns,), "the typical densities", self.typical)

    def partial(self, engine: Engine, shard: Rows, queries: Floats, leave_out: Indices | None = None) -> Nothing:
        return Nothing()

    def finish(self, engine: Engine, whole: Nothing, queries: Floats, totals: Floats) -> Floats:
        return log_densities(self.space, self.parts, queries, engine.threads)[:, None]

    def held_out(self, engine: Engine, holdout: Holdout) -> HeldOut:
        given = holdout.rows.by_distinct(np.arange(len(holdout.rows.merged_into)))[holdout.queries]
        return HeldOut(self.unseen(holdout.points, self._folds_of(given))[:, None], np.zeros(len(given)))

    def unusualness(self, points: Floats, given: Indices) -> Floats | None:
        """A gap counts as a typical value, times the chance of a gap there."""
        if not self._by_fold:
            return None
        return self.unseen(points, self._folds_of(given), with_gaps=True) + np.isnan(points) @ self.typical

    def _folds_of(self, given: Indices) -> Indices:
        """Any fold will do for a row that none has seen."""
        return np.append(self.row_folds, -1)[np.minimum(given, len(self.row_folds))].clip(0)

    def unseen(self, points: Floats, folds: Indices, with_gaps: bool = False) -> Floats:
        """Each point's log density under the parts that were fitted without its fold."""
        logs = np.empty(len(points))
        for fold in np.unique(folds).tolist():
            parts = self._by_fold.get(fold, self.parts)
            logs[folds == fold] = log_densities(self.space, parts, points[folds == fold], with_gaps=with_gaps)
        return logs

    @cached_property
    def _by_fold(self) -> dict[int, Parts]:
        return {fold: self.parts.only(self.part_folds == fold) for fold in set(self.part_folds.tolist()) - {-1}}

    def influence(self, engine: Engine, rows: Rows, queries: Floats, whole: Any, factors: Floats) -> None:
        """A part is a summary of many rows, and singles out none."""

    def as_mixture(self, rows: Rows) -> PlainMixture:
        parts = self.parts
        return PlainMixture(self.space, parts, Centres(parts.means, np.arange(len(parts.weights)), parts.weights))

    def marginal(self, rows: Rows, columns: Indices, of_columns: Rows) -> Self:
        space, axes, slots = self.space.keeping(columns)
        return replace(self, space=space, parts=self.parts.keeping(axes, slots), typical=self.typical[columns])


def log_densities(space: Space, parts: Parts, points: Floats, threads: int = 1, with_gaps: bool = False) -> Floats:
    def of_some(some: slice) -> Floats:
        images = space.images(points[some], with_gaps)
        return log_total(np.array([log_total(parts.log_joints(seen)) + seen.log_factors for seen in images]))

    step = max(VALUES_AT_ONCE // (len(parts.weights) + len(space.axes)), 256)
    return np.concatenate([np.empty(0), *map_slices(of_some, len(points), step, threads)])
