"""The training partitions, read and checked on the workers, and what the client may know of them."""

import sys
import zlib
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, Future

from parzen.dask.drawing import Candidates
from parzen.dask.tasks import in_chunks_of, in_partition, submit
from parzen.engine import Floats, Indices
from parzen.errors import InputError
from parzen.tables.labels import check_class_count, read_groups, read_labels, read_targets
from parzen.tables.rows import range_of
from parzen.tables.schema import Schema
from parzen.tables.table import BOOLEAN_TEXTS, RawTable, hashed_rows, looked_up, read_training_table, with_limits
from parzen.tables.weights import read_weights, weight_unit
from parzen.targets.stack import joined_ranges


@dataclass(frozen=True, eq=False)
class Partition:
    number: int
    table: RawTable
    weights: Floats
    classes: np.ndarray  # those in this partition; a single 0 without labels
    labels: Indices  # places in `classes`
    targets: Floats  # shaped as given; (rows, 0) without targets
    groups: Floats | None  # their digests

    def __sizeof__(self) -> int:
        arrays = self.table.values, self.weights, self.labels, self.targets, self.table.row_hashes
        texts = sum(sys.getsizeof(level) for levels in self.table.levels.values() for level in levels)
        return sum(array.nbytes for array in arrays) + texts

    @property
    def target_columns(self) -> Floats:
        return self.targets.reshape(len(self.targets), -1)

    def column(self, at: int) -> tuple[Floats, Floats]:
        """The values that are present, and their weights, without the weightless rows."""
        values = np.ascontiguousarray(self.table.values[:, at])
        used = ~np.isnan(values) & (self.weights > 0)
        return (values, self.weights) if used.all() else (values[used], self.weights[used])

    def points(self, schema: Schema) -> Floats:
        with in_partition(self.number):
            return schema.encode(self.table)

    def labels_among(self, classes: np.ndarray) -> Indices:
        return np.searchsorted(classes, self.classes)[self.labels]

    def candidates(self, classes: np.ndarray) -> Candidates:
        return Candidates.of(self.weights, self.labels_among(classes), self.groups)

    def checksum(self) -> int:
        """The same for the same rows in any order."""
        groups = [] if self.groups is None else [self.groups]
        hashes = hashed_rows([self.table.row_hashes, *self.target_columns.T, self.weights, self.labels, *groups])
        summary = (hashes.sum(), len(hashes), self.classes.tolist())
        return zlib.crc32(repr(summary).encode())


@dataclass(frozen=True, eq=False)
class Counts:
    """A partition's counts, over the rows that have weight."""

    checksum: int
    classes: np.ndarray
    sizes: Indices  # (classes,): rows
    totals: Floats  # (classes,): weight
    weight_range: Floats  # the least and the greatest
    target_shape: tuple[int, ...]
    target_range: Floats  # (2, targets)
    limited: frozenset[int]  # the columns with detection limits


@dataclass(frozen=True, eq=False)
class PartitionedTable:
    """The partitions that have rows, and the counts over them all."""

    partitions: list[Future]
    checksums: list[int]
    classes: np.ndarray
    sizes: Indices  # (partitions, classes)
    totals: Floats  # (classes,), in `unit`s
    unit: float
    target_shape: tuple[int, ...]
    target_range: Floats

    @classmethod
    def of(cls, client: Client, X: Any, y: Any, sample_weight: Any, classify: bool, groups: Any = None) -> Self:
        X_parts = _partitions(X)
        y_parts = _beside(X, y, "y")
        weight_parts = _beside(X, sample_weight, "sample_weight")
        group_parts = _beside(X, groups, "groups")
        parts = zip(X_parts, y_parts, weight_parts, group_parts, strict=True)
        read = dask.delayed(_read_partition)
        partitions = client.compute([read(number, *part, classify) for number, part in enumerate(parts)])
        counts = client.gather([submit(client, _counts, partition) for partition in partitions])

        with_rows = [at for at, each in enumerate(counts) if each is not None]
        if not with_rows:
            raise InputError("the table is empty: no partition has rows")
        classes = _all_classes([counts[at].classes for at in with_rows])
        unit = weight_unit(np.concatenate([counts[at].weight_range for at in with_rows]))

        with_weight = [at for at in with_rows if counts[at].sizes.any()]
        partitions = [partitions[at] for at in with_weight]
        counts = [counts[at] for at in with_weight]
        limited = frozenset().union(*(each.limited for each in counts))
        if limited:
            partitions = [submit(client, _with_limits, partition, limited) for partition in partitions]
            counts = client.gather([submit(client, _counts, partition) for partition in partitions])

        sizes = np.zeros((len(counts), len(classes)), np.intp)
        totals = np.zeros(len(classes))
        for row, each in zip(sizes, counts, strict=True):
            places = np.searchsorted(classes, each.classes)
            row[places] = each.sizes
            totals[places] += each.totals / unit
        target_range = joined_ranges([each.target_range for each in counts])
        checksums = [each.checksum for each in counts]
        return cls(partitions, checksums, classes, sizes, totals, unit, counts[0].target_shape, target_range)


def _partitions(data: Any) -> list[Any]:
    if isinstance(data, da.Array):
        whole_rows = data.rechunk({1: -1}) if data.ndim > 1 and data.numblocks[1] > 1 else data
        return whole_rows.to_delayed(optimize_graph=False).ravel().tolist()
    # Optimised apart, X and y would each read the source, and might join its files differently.
    return data.to_delayed(optimize_graph=False)


def _beside(X: Any, values: Any, name: str) -> list[Any]:
    """The part of `values` that goes with each partition of X."""
    if values is None or (name == "sample_weight" and np.isscalar(values)):
        return [values] * X.npartitions
    values = in_chunks_of(X, values, name)
    if not isinstance(values, dd.Series | dd.DataFrame | da.Array):
        raise TypeError(f"{name} must be a Dask collection, partitioned like X, not a {type(values).__name__}.")
    parts = _partitions(values)
    if len(parts) != X.npartitions and isinstance(X, da.Array):
        return _cut_like(_partitions(X), parts, name)  # `.values` joins a frame's files, by how many columns it reads
    if len(parts) != X.npartitions:
        cause = f"X has {X.npartitions:,} partitions and {name} has {len(parts):,}"
        raise InputError(cause, "Take both from the same DataFrame")
    return parts


def _cut_like(X_parts: list[Any], parts: list[Any], name: str) -> list[Any]:
    """The rows of `parts`, in order, cut where those of X are."""
    length = dask.delayed(len)
    X_lengths, lengths = dask.compute(list(map(length, X_parts)), list(map(length, parts)))
    wanted = np.cumsum([0, *X_lengths]).tolist()
    given = np.cumsum([0, *lengths]).tolist()
    if wanted[-1] != given[-1]:
        raise InputError(f"X has {wanted[-1]:,} rows and {name} has {given[-1]:,}")
    cut = []
    for start, stop in pairwise(wanted):
        first = min(bisect_right(given, start), len(parts)) - 1
        end = max(bisect_left(given, stop), first + 1)
        overlapping = parts[first:end]
        cut.append(dask.delayed(_joined_rows)(overlapping, start - given[first], stop - given[first]))
    return cut


def _joined_rows(parts: list[Any], start: int, stop: int) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)[start:stop]
    return pd.concat(parts).iloc[start:stop]


def _read_partition(number: int, X: Any, y: Any, sample_weight: Any, groups: Any, classify: bool) -> Partition | None:
    with in_partition(number):
        rows = len(X)
        for name, values in ("y", y), ("sample_weight", sample_weight), ("groups", groups):
            if np.ndim(values) and len(values) != rows:
                cause = f"X has {rows:,} rows and {name} has {len(values):,}"
                raise InputError(cause, "Take both from the same DataFrame")
        if not rows:
            return None
        classes, labels = read_labels(y, rows) if classify else (np.zeros(1), np.zeros(rows, np.intp))
        targets = np.empty((rows, 0)) if classify or y is None else read_targets(y, rows, allows_gaps=True)
        if np.isnan(targets).any():
            raise InputError("a sharded model's targets may have no gaps", "Fit each target on the rows that have it")
        table = _with_booleans(read_training_table(X))
        weights = read_weights(sample_weight, rows)
        return Partition(number, table, weights, classes, labels, targets, read_groups(groups, rows))


def _with_booleans(table: RawTable) -> RawTable:
    """Dask turns booleans with a gap among them into the text True and False, perhaps in some partitions only."""
    spelled = {at: texts for at, texts in table.levels.items() if not BOOLEAN_TEXTS.keys().isdisjoint(texts)}
    if not spelled:
        return table
    values = table.values.copy()
    levels = dict(table.levels)
    for at, texts in spelled.items():
        respelled = [BOOLEAN_TEXTS.get(text, text) for text in texts]
        levels[at] = sorted(set(respelled))
        place_of = {level: place for place, level in enumerate(levels[at])}
        values[:, at] = looked_up(values[:, at], [place_of[text] for text in respelled])
    return replace(table, values=values, levels=levels)


def _with_limits(partition: Partition, columns: frozenset[int]) -> Partition:
    """One that has no limit itself holds such a column's numbers as text."""
    return replace(partition, table=with_limits(partition.table, columns))


def _counts(partition: Partition | None) -> Counts | None:
    if partition is None:
        return None
    used = partition.weights > 0
    count = len(partition.classes)
    weights = partition.weights[used]
    targets = partition.target_columns[used]
    return Counts(
        partition.checksum(),
        partition.classes,
        np.bincount(partition.labels[used], minlength=count),
        np.bincount(partition.labels, partition.weights, count).astype(float),
        np.array([weights.min(), weights.max()] if used.any() else [0.0]),
        partition.targets.shape[1:],
        range_of(targets),
        partition.table.limited,
    )


def _all_classes(by_partition: list[np.ndarray]) -> np.ndarray:
    if len({isinstance(classes[0], str) for classes in by_partition}) > 1:
        raise InputError("y has text in some partitions and numbers in others", "Give all labels one type")
    classes = np.unique(np.concatenate(by_partition))
    check_class_count(len(classes))
    return classes
