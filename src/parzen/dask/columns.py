"""The schema that one process would fit on all the partitions together."""

import math
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
import pandas as pd
from distributed import Client, Future

from parzen.dask.medians import medians
from parzen.dask.partitions import Partition, PartitionedTable
from parzen.dask.tasks import merged_on_workers, submit
from parzen.errors import InputError, listed
from parzen.tables.limits import parse_number_or_limit
from parzen.tables.schema import Reading, Schema
from parzen.tables.spelling import Clock
from parzen.tables.summaries import (
    MOST_FLAGGED_LEVELS,
    LevelCounts,
    LevelSummary,
    NumberSummary,
    are_serials,
    may_be_identifier,
)
from parzen.tables.table import Kind, RawTable

_VALUES_IN_A_BUCKET = 1_000_000
_SPELLINGS = 1000


@dataclass(frozen=True)
class _Outline:
    """What is known of a column after one look at each partition."""

    name: str
    kinds: frozenset[Kind]  # from the partitions in which it has values
    has_gaps: bool
    declared: bool
    may_be_serials: bool
    levels: int  # summed over the partitions
    clock: Clock
    has_limits: bool


def fit_schema(client: Client, table: PartitionedTable, reading: Reading) -> Schema:
    parts = [submit(client, _outline, partition) for partition in table.partitions]
    outlines: list[_Outline] = merged_on_workers(client, _merge_outlines, parts).result()
    kinds = [_kind(outline) for outline in outlines]
    if reading == "numbers":
        limited = frozenset(at for at, outline in enumerate(outlines) if outline.has_limits)
        header = RawTable(np.empty((0, len(kinds))), [outline.name for outline in outlines], kinds, {}, limited=limited)
        return Schema.fit(header, np.empty(0), reading)

    rows = int(table.sizes.sum())
    is_only_column = len(outlines) == 1
    numbers = []
    jobs = {}  # by column: a task for each bucket of its values
    for at, (outline, kind) in enumerate(zip(outlines, kinds, strict=True)):
        if kind == "category":
            buckets = _in_buckets(client, table, _level_counts, at, outline.levels)
            jobs[at] = [submit(client, _count_levels, outline, rows, is_only_column, *bucket) for bucket in buckets]
        elif outline.kinds:
            numbers.append(at)
        if outline.may_be_serials:
            buckets = _in_buckets(client, table, _serials, at, rows)
            jobs[at] = [submit(client, _all_differ, *bucket) for bucket in buckets]
    median_of = medians(client, table, numbers)
    found = client.gather(jobs)

    def summary(at: int, outline: _Outline) -> LevelSummary | NumberSummary:
        kind = kinds[at]
        if kind == "category":
            return _merged_levels(found[at])
        median = median_of.get(at, np.nan)
        serials = rows if at in found and all(found[at]) else 0
        return NumberSummary(outline.name, kind, outline.has_gaps, median, serials, outline.clock, outline.has_limits)

    summaries = (summary(at, outline) for at, outline in enumerate(outlines))
    return Schema.of(summaries, reading)


def _outline(partition: Partition) -> list[_Outline]:
    table = partition.table
    rows = np.count_nonzero(partition.weights)
    outlines = []
    for at, name in enumerate(table.names):
        values, _ = partition.column(at)
        has_gaps = len(values) < rows
        kinds = frozenset([table.kinds[at]] if len(values) else [])
        serials = not has_gaps and may_be_identifier(table, at) and are_serials(values)
        levels = len(table.levels.get(at, ()))
        clock = table.clock(at) if table.kinds[at] == "date" else "either"
        has_limits = at in table.limited
        outlines.append(_Outline(name, kinds, bool(has_gaps), at in table.declared, serials, levels, clock, has_limits))
    return outlines


def _merge_outlines(*parts: list[_Outline]) -> list[_Outline]:
    names = [[outline.name for outline in part] for part in parts]
    for other in names:
        if other != names[0]:
            raise InputError(f"some partitions have the columns {listed(names[0])}, and others {listed(other)}")
    return [
        _Outline(
            same[0].name,
            frozenset().union(*(each.kinds for each in same)),
            any(each.has_gaps for each in same),
            any(each.declared for each in same),
            all(each.may_be_serials for each in same),
            sum(each.levels for each in same),
            max((each.clock for each in same), key=get_args(Clock).index),
            any(each.has_limits for each in same),
        )
        for same in zip(*parts, strict=True)
    ]


def _kind(outline: _Outline) -> Kind:
    if len(outline.kinds) > 1:
        first, second, *_ = ("text" if kind == "category" else f"{kind}s" for kind in sorted(outline.kinds))
        cause = f"holds {first} in some partitions and {second} in others"
        raise InputError(cause, "Convert it to one type", column=outline.name)
    return next(iter(outline.kinds), "number")


def _in_buckets(client: Client, table: PartitionedTable, take: Any, at: int, values: int) -> list[list[Future]]:
    """A column's values by bucket and partition. Equal ones share a bucket, and buckets stay small."""
    count = math.ceil(values / _VALUES_IN_A_BUCKET)
    taken = [submit(client, take, partition, at, table.unit) for partition in table.partitions]
    if count == 1:
        return [taken]
    split = [submit(client, _split, part, count) for part in taken]
    return [[submit(client, list.__getitem__, part, bucket) for part in split] for bucket in range(count)]


def _split(by_value: pd.Series | pd.DataFrame, count: int) -> list[Any]:
    buckets = pd.util.hash_array(by_value.index.to_numpy()) % np.uint64(count)
    return [by_value[buckets == bucket] for bucket in range(count)]


def _serials(partition: Partition, at: int, _unit: float) -> pd.Series:
    values, _ = partition.column(at)
    return pd.Series(True, values + 0.0)  # -0.0 must hash as 0.0 does


def _all_differ(*parts: pd.Series) -> bool:
    return pd.concat(parts).index.is_unique


def _level_counts(partition: Partition, at: int, unit: float) -> pd.DataFrame:
    counts = LevelCounts.of(partition.table, at, partition.weights / unit)
    levels = pd.Index(partition.table.levels.get(at, []), dtype=object)
    return pd.DataFrame(counts._asdict(), levels)


def _count_levels(outline: _Outline, rows: int, is_only_column: bool, *parts: pd.DataFrame) -> LevelSummary:
    merging = {"weights": "sum", "rows": "sum", "least_hash": "min", "greatest_hash": "max"}
    merged = pd.concat(parts).groupby(level=0).agg(merging)
    counts = LevelCounts(**{name: merged[name].to_numpy() for name in merging})
    levels = merged.index.tolist()
    summary = LevelSummary(
        name=outline.name,
        has_gaps=outline.has_gaps,
        rows=rows,
        levels=levels,
        counts=counts.weights,
        seen=int(np.count_nonzero(counts.rows)),
        total=float(counts.weights.sum()),
        recurring=counts.recurring(is_only_column),
        spellings=[] if outline.declared else _spellings(levels),
    )
    if not summary.is_identifier:
        return summary
    commonest = merged["weights"].nlargest(MOST_FLAGGED_LEVELS).sort_index()  # the rest stay on the workers
    return replace(summary, levels=commonest.index.tolist(), counts=commonest.to_numpy())


def _spellings(levels: list[str]) -> list[str]:
    """A sample, with a level that is no number if there is one."""
    step = max(1, len(levels) // _SPELLINGS)
    sample = set(levels[::step])
    stray = next((level for level in levels if parse_number_or_limit(level) is None), None)
    if stray is not None:
        sample.add(stray)
    return sorted(sample)


def _merged_levels(buckets: list[LevelSummary]) -> LevelSummary:
    count_of: dict[str, float] = {}
    for bucket in buckets:
        count_of.update(zip(bucket.levels, bucket.counts, strict=True))
    levels = sorted(count_of)
    return replace(
        buckets[0],
        levels=levels,
        counts=np.array([count_of[level] for level in levels]),
        seen=sum(each.seen for each in buckets),
        total=sum(each.total for each in buckets),
        recurring=sum(each.recurring for each in buckets),
        spellings=sorted(level for each in buckets for level in each.spellings),
    )
