"""The fitted model: a mean over views of kernel sums on the training rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np

from parzen.engine import Engine, Floats, Indices
from parzen.kernels.sums import Sums, local_fit, shares_of, take_sums
from parzen.kernels.view import View
from parzen.tables.rows import Rows


@dataclass(frozen=True, eq=False)
class Selection:
    """What a bandwidth selector decides."""

    views: tuple[View, ...]
    learned: bool = False  # learned models pad their posteriors with one row's worth of the prior
    spacing: Floats = field(default_factory=lambda: np.empty(0))  # (classes,), from the spacing rule
    intrinsic_dimension: Floats = field(default_factory=lambda: np.empty(0))


@dataclass(frozen=True, eq=False)
class KernelModel:
    """`sums` is the only method that reads the rows; the answers follow from its result and the totals."""

    selection: Selection
    shards: tuple[Rows, ...]  # consecutive stretches of the user's rows
    totals: Floats  # (classes,): weights over all shards
    target_range: Floats  # (2, targets): the lowest and the highest
    weight_unit: float = 1.0  # the user's weights were divided by this
    seed: int = 0  # for the samples behind novelty, intervals and importances

    def __post_init__(self) -> None:
        shapes = {(len(view.offsets), len(view.target_centre)) for view in self.views}
        shapes |= {(shard.n_classes, shard.given_targets.shape[1]) for shard in self.shards}
        if not self.views or shapes != {(len(self.totals), *self.target_range.shape[1:])}:
            raise ValueError("The model's views and rows disagree in their classes or targets.")

    @classmethod
    def of(cls, selection: Selection, rows: Rows, weight_unit: float = 1.0, seed: int = 0) -> Self:
        if rows.targets.size and not len(selection.views[0].target_centre):
            selection = replace(selection, views=tuple(view.for_targets(rows) for view in selection.views))
        return cls(selection, (rows,), rows.totals, _range_of(rows), weight_unit, seed)

    @property
    def views(self) -> tuple[View, ...]:
        return self.selection.views

    @cached_property
    def priors(self) -> Floats:
        return self.totals / self.totals.sum()

    @cached_property
    def rows(self) -> Rows:
        """All shards as one."""
        return Rows.joined(self.shards)

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def sums(self, engine: Engine, points: Floats) -> list[Sums]:
        """One for each view."""
        result = []
        for view in self.views:
            queries = view.transform(points)
            parts = (take_sums(engine, view.mixture(shard), queries, view.leading) for shard in self.shards)
            result.append(reduce(Sums.merged, parts))
        return result

    def log_densities(self, sums: list[Sums]) -> Floats:
        return sums[0].log_sums[:, 0] - np.log(self.totals.sum())

    def log_joints(self, sums: list[Sums]) -> Floats:
        """Log posteriors under the training priors, up to a constant in each row."""
        if not self.selection.learned:
            return sums[0].log_sums
        shares = sum(
            view.share * shares_of(view.log_joints(each.log_sums, self.priors))
            for view, each in zip(self.views, sums, strict=True)
        )
        with np.errstate(divide="ignore"):
            return np.log(self.totals.sum() * shares + self.priors)

    def targets(self, sums: list[Sums]) -> Floats:
        fits = (
            view.share * (view.target_centre + view.target_spread * local_fit(each.means, view.ridge))
            for view, each in zip(self.views, sums, strict=True)
        )
        return np.clip(sum(fits), self.target_range[0], self.target_range[1])

    def with_classes(self, places: Indices, n_classes: int) -> Self:
        """The same model among more classes, the present ones at `places`."""

        def spread_out(by_class: Floats, fill: float) -> Floats:
            result = np.full(n_classes, fill)
            result[places[: len(by_class)]] = by_class
            return result if len(by_class) else by_class

        selection = replace(
            self.selection,
            views=tuple(view.with_classes(places, n_classes, self.priors) for view in self.views),
            spacing=spread_out(self.selection.spacing, np.nan),
            intrinsic_dimension=spread_out(self.selection.intrinsic_dimension, np.nan),
        )
        shards = tuple(shard.with_classes(places, n_classes) for shard in self.shards)
        return replace(self, selection=selection, shards=shards, totals=spread_out(self.totals, 0.0))

    def with_rows(self, rows: Rows) -> Self:
        """Shards merge only with ones near their own size, so a row is copied about log(rows) times."""
        shards = [*self.shards, rows]
        while len(shards) > 1 and len(shards[-2].merged_into) <= 2 * len(shards[-1].merged_into):
            shards[-2:] = [Rows.joined(shards[-2:])]
        low, high = _range_of(rows)
        target_range = np.array([np.minimum(self.target_range[0], low), np.maximum(self.target_range[1], high)])
        return replace(self, shards=tuple(shards), totals=self.totals + rows.totals, target_range=target_range)


def _range_of(rows: Rows) -> Floats:
    targets = rows.given_targets[rows.merged_into >= 0]
    return np.array([targets.min(axis=0, initial=np.inf), targets.max(axis=0, initial=-np.inf)])
