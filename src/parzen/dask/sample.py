"""Two stand-ins for all the training rows: a sample, and rows with their exact means and variances."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from distributed import Client, Future

from parzen.dask.partitions import Partition, PartitionedTable
from parzen.dask.tasks import merged_on_workers, submit
from parzen.engine import Floats, Indices
from parzen.tables import statistics
from parzen.tables.columns import as_levels
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.tables.table import Kind, RawTable, factorised

_MOST_VALUES = 10_000_000
_ROWS_OF_A_RARE_CLASS = 200


class Sample(NamedTuple):
    rows: Rows
    cells: RawTable  # of the given rows. Only the columns that may be text are filled in.


@dataclass(frozen=True, eq=False)
class _RawRows:
    """Rows not yet merged and sorted."""

    points: Floats
    weights: Floats
    labels: Indices
    targets: Floats
    texts: dict[int, np.ndarray] = field(default_factory=dict)  # by column: each row's cell, or "" for a gap

    @classmethod
    def joined(cls, *parts: Self) -> Self:
        return cls(
            points=np.concatenate([part.points for part in parts]),
            weights=np.concatenate([part.weights for part in parts]),
            labels=np.concatenate([part.labels for part in parts]),
            targets=np.concatenate([part.targets for part in parts]),
            texts={at: np.concatenate([part.texts[at] for part in parts]) for at in parts[0].texts},
        )

    def rows(self, n_classes: int, schema: Schema | None = None) -> Rows:
        return Rows.of(self.points, self.weights, self.labels, n_classes, self.targets, schema)

    def sample(self, n_classes: int, schema: Schema) -> Sample:
        values = np.full((len(self.points), len(schema.columns)), np.nan)
        levels = {}
        for at, cells in self.texts.items():
            is_present = cells != ""
            distinct, values[is_present, at] = factorised(cells[is_present])
            levels[at] = distinct.tolist()
        kinds: list[Kind] = ["category" if at in levels else "number" for at in range(len(schema.columns))]
        cells_table = RawTable(values, [column.name for column in schema.columns], kinds, levels)
        return Sample(self.rows(n_classes, schema), cells_table)


@dataclass(frozen=True, eq=False)
class Quota:
    sizes: Indices  # (classes,): rows in all partitions
    taken: Indices  # (classes,): rows in the sample
    factors: Floats  # (classes,): on their weights

    @classmethod
    def of(cls, sizes: Indices, limit: int, coordinates: int) -> Self:
        """Every class at one rate, but for rare ones, which get more rows at less weight each.

        The others keep their weights: leave-one-out would take a raised weight for further observations.
        """
        limit = min(limit, max(_MOST_VALUES // coordinates, 1000))
        rate = min(limit / sizes.sum(), 1.0)
        rare_quota = min(_ROWS_OF_A_RARE_CLASS, limit // (2 * len(sizes)))
        least = np.minimum(sizes, max(2, rare_quota))
        is_rare = rate * sizes < least
        taken = np.where(is_rare, least, np.round(rate * sizes)).astype(np.intp)
        factors = np.where(is_rare, rate * sizes / np.maximum(taken, 1), 1.0)
        return cls(sizes, taken, factors)


def draw_sample(
    client: Client, table: PartitionedTable, schema: Schema, texts: list[int], quota: Quota, rng: np.random.Generator
) -> Future:
    """The same rows however the table is partitioned: each is drawn by its rank within its class.

    The `Sample` has the cells of the columns at the places `texts`.
    """
    ends = np.cumsum(table.sizes, axis=0)
    labels = np.repeat(np.arange(len(quota.sizes)), quota.taken)
    ranks = []
    holders = []
    for size, taken, class_end in zip(quota.sizes, quota.taken, ends.T, strict=True):
        drawn = np.sort(rng.choice(size, taken, replace=False))
        ranks.append(drawn)
        holders.append(np.searchsorted(class_end, drawn, "right"))
    partition_of = np.concatenate(holders)

    # Places among a partition's rows, once those are sorted by class.
    class_ends = np.cumsum(table.sizes, axis=1)
    places = np.concatenate(ranks) - ends[partition_of, labels] + class_ends[partition_of, labels]

    factors = quota.factors / table.unit
    parts = [
        submit(client, _draw, table.partitions[at], schema, texts, table.classes, places[partition_of == at], factors)
        for at in np.unique(partition_of)
    ]
    sample = merged_on_workers(client, _RawRows.joined, parts)
    return submit(client, _RawRows.sample, sample, len(table.classes), schema)


def _draw(
    partition: Partition, schema: Schema, texts: list[int], classes: np.ndarray, places: Indices, factors: Floats
) -> _RawRows:
    labels = partition.labels_among(classes)
    used = np.flatnonzero(partition.weights)
    by_class = np.argsort(labels[used], kind="stable")
    chosen = np.sort(used[by_class[places]])
    weights = partition.weights[chosen] * factors[labels[chosen]]
    cells = {at: _cells(partition.table, at)[chosen] for at in texts}
    return _RawRows(partition.points(schema)[chosen], weights, labels[chosen], partition.target_columns[chosen], cells)


def _cells(table: RawTable, at: int) -> np.ndarray:
    places, levels = as_levels(table, at)
    return np.array([*levels, ""], object)[np.nan_to_num(places, nan=-1).astype(np.intp)]


def matching_moments(client: Client, table: PartitionedTable, schema: Schema) -> Future:
    """Two rows for each class, in plain coordinates, with the whole class's weight, mean and variance."""
    parts = [submit(client, _moments, partition, schema, table.classes, table.unit) for partition in table.partitions]
    pairs = merged_on_workers(client, _in_pairs, parts)
    return submit(client, _RawRows.rows, pairs, len(table.classes))


def _moments(partition: Partition, schema: Schema, classes: np.ndarray, unit: float) -> _RawRows:
    labels = partition.labels_among(classes)
    coordinates = schema.plain(partition.points(schema))
    no_targets = np.empty((len(labels), 0))
    return _in_pairs(_RawRows(coordinates, partition.weights / unit, labels, no_targets))


def _in_pairs(*parts: _RawRows) -> _RawRows:
    """For each class, the two rows mean - std and mean + std, with half of its weight each."""
    given = parts[0] if len(parts) == 1 else _RawRows.joined(*parts)
    used = given.weights > 0
    pairs = []
    for label in np.unique(given.labels[used]):
        members = used & (given.labels == label)
        points, weights = given.points[members], given.weights[members]
        spread = statistics.std(points, weights)
        mean = np.where(spread > 0, statistics.mean(points, weights), points[0])  # a constant stays exact
        pair = np.array([mean - spread, mean + spread])
        halves = np.full(2, weights.sum() / 2)
        pairs.append(_RawRows(pair, halves, np.full(2, label), np.empty((2, 0))))
    return _RawRows.joined(*pairs)
