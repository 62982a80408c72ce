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


class Sample(NamedTuple):
    rows: Rows
    cells: RawTable  # of the given rows. Only the columns that may be text are filled in.
    groups: Floats | None


@dataclass(frozen=True, eq=False)
class _RawRows:
    """Rows not yet merged and sorted."""

    points: Floats
    weights: Floats
    labels: Indices
    targets: Floats
    texts: dict[int, np.ndarray] = field(default_factory=dict)  # by column: each row's cell, or "" for a gap
    groups: Floats | None = None

    @classmethod
    def joined(cls, *parts: Self) -> Self:
        groups = [part.groups for part in parts if part.groups is not None]
        return cls(
            points=np.concatenate([part.points for part in parts]),
            weights=np.concatenate([part.weights for part in parts]),
            labels=np.concatenate([part.labels for part in parts]),
            targets=np.concatenate([part.targets for part in parts]),
            texts={at: np.concatenate([part.texts[at] for part in parts]) for at in parts[0].texts},
            groups=np.concatenate(groups) if groups else None,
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
        return Sample(self.rows(n_classes, schema), cells_table, self.groups)


def draw_sample(
    client: Client, table: PartitionedTable, schema: Schema, texts: list[int], positions: list[Indices], factors: Floats
) -> Future:
    """The `Sample` of each partition's rows at these positions, with the cells of the columns at the places `texts`.

    `factors` are on each class's weights.
    """
    parts = [
        submit(client, _draw, partition, schema, texts, table.classes, chosen, factors / table.unit)
        for partition, chosen in zip(table.partitions, positions, strict=True)
        if len(chosen)
    ]
    sample = merged_on_workers(client, _RawRows.joined, parts)
    return submit(client, _RawRows.sample, sample, len(table.classes), schema)


def _draw(
    partition: Partition, schema: Schema, texts: list[int], classes: np.ndarray, chosen: Indices, factors: Floats
) -> _RawRows:
    labels = partition.labels_among(classes)[chosen]
    weights = partition.weights[chosen] * factors[labels]
    cells = {at: _cells(partition.table, at)[chosen] for at in texts}
    groups = None if partition.groups is None else partition.groups[chosen]
    return _RawRows(partition.points(schema)[chosen], weights, labels, partition.target_columns[chosen], cells, groups)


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
