"""Two stand-ins for all the training rows: a sample, and rows with their exact means and variances."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from distributed import Client, Future

from parzen.dask.partitions import Partition, PartitionedTable
from parzen.dask.tasks import merged_on_workers, submit
from parzen.engine import Floats, Indices
from parzen.tables import statistics
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema

_MOST_VALUES = 10_000_000
_ROWS_OF_A_RARE_CLASS = 200


@dataclass(frozen=True, eq=False)
class _Loose:
    """Rows not yet merged and sorted."""

    points: Floats
    weights: Floats
    labels: Indices
    targets: Floats

    @classmethod
    def joined(cls, *parts: Self) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def rows(self, n_classes: int, schema: Schema | None = None) -> Rows:
        return Rows.of(self.points, self.weights, self.labels, n_classes, self.targets, schema)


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
        least = np.minimum(sizes, max(2, min(_ROWS_OF_A_RARE_CLASS, limit // (2 * len(sizes)))))
        is_rare = rate * sizes < least
        taken = np.where(is_rare, least, np.round(rate * sizes)).astype(np.intp)
        return cls(sizes, taken, np.where(is_rare, rate * sizes / np.maximum(taken, 1), 1.0))


def draw_sample(
    client: Client, table: PartitionedTable, schema: Schema, quota: Quota, rng: np.random.Generator
) -> Future:
    """The same rows however the table is partitioned: each is drawn by its rank within its class."""
    ends = np.cumsum(table.sizes, axis=0)
    labels = np.repeat(np.arange(len(quota.sizes)), quota.taken)
    ranks = [np.sort(rng.choice(*each, replace=False)) for each in zip(quota.sizes, quota.taken, strict=True)]
    homes = np.concatenate([np.searchsorted(end, rank, "right") for end, rank in zip(ends.T, ranks, strict=True)])
    # Places among a partition's rows, once those are sorted by class.
    class_ends = np.cumsum(table.sizes, axis=1)
    places = np.concatenate(ranks) - ends[homes, labels] + class_ends[homes, labels]
    factors = quota.factors / table.unit
    parts = [
        submit(client, _draw, table.partitions[home], schema, table.classes, places[homes == home], factors)
        for home in np.unique(homes)
    ]
    return submit(client, _Loose.rows, merged_on_workers(client, _Loose.joined, parts), len(table.classes), schema)


def _draw(partition: Partition, schema: Schema, classes: np.ndarray, places: Indices, factors: Floats) -> _Loose:
    labels, used = partition.labels_among(classes), np.flatnonzero(partition.weights)
    chosen = np.sort(used[np.argsort(labels[used], kind="stable")[places]])
    weights = partition.weights[chosen] * factors[labels[chosen]]
    return _Loose(partition.points(schema)[chosen], weights, labels[chosen], partition.target_columns[chosen])


def matching_moments(client: Client, table: PartitionedTable, schema: Schema) -> Future:
    """Two rows for each class, in plain coordinates, with the whole class's weight, mean and variance."""
    parts = [submit(client, _moments, partition, schema, table.classes, table.unit) for partition in table.partitions]
    return submit(client, _Loose.rows, merged_on_workers(client, _in_pairs, parts), len(table.classes))


def _moments(partition: Partition, schema: Schema, classes: np.ndarray, unit: float) -> _Loose:
    labels, coordinates = partition.labels_among(classes), schema.plain(partition.points(schema))
    return _in_pairs(_Loose(coordinates, partition.weights / unit, labels, np.empty((len(labels), 0))))


def _in_pairs(*parts: _Loose) -> _Loose:
    given, pairs = parts[0] if len(parts) == 1 else _Loose.joined(*parts), []
    used = given.weights > 0
    for label in np.unique(given.labels[used]):
        members = used & (given.labels == label)
        points, weights = given.points[members], given.weights[members]
        spread = statistics.std(points, weights)
        mean = np.where(spread > 0, statistics.mean(points, weights), points[0])  # a constant stays exact
        halves = np.full(2, weights.sum() / 2)
        pairs.append(_Loose(np.array([mean - spread, mean + spread]), halves, np.full(2, label), np.empty((2, 0))))
    return _Loose.joined(*pairs)
