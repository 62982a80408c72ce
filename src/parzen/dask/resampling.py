"""A sharded model as one process can work on it: with a sample of its rows at hand, and the others in reach."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from distributed import Client, Future

from parzen.dask.drawing import Candidates, Quota, class_sizes, drawn_positions, groups_among
from parzen.dask.parts import OnWorkers
from parzen.dask.tasks import merged_on_workers, submit
from parzen.engine import Engine, Indices
from parzen.model.stack import Stack
from parzen.tables.rows import Rows
from parzen.targets.stack import Extremes, TargetStack


def with_sample(client: Client, engine: Engine, head: Stack, shards: Sequence[Future], sample_rows: int) -> Stack:
    """`engine` is the workers'. Each shard gives its `rows`."""
    all_rows = [submit(client, getattr, shard, "rows") for shard in shards]
    candidates = [submit(client, _candidates, rows) for rows in all_rows]
    sizes = class_sizes(client, candidates, len(head.totals))
    quota = Quota.of(sizes.sum(axis=0), sample_rows, head.schema.plain.width)
    positions = drawn_positions(client, candidates, quota, groups_among(client, candidates), head.rng())

    pairs = list(zip(all_rows, positions, strict=True))
    drawn = [submit(client, _only, rows, own) for rows, own in pairs if len(own)]
    sample = replace(merged_on_workers(client, _joined, drawn).result(), schema=head.schema)
    others = None if quota.is_everything else OnWorkers(client, engine, pairs).map(_without)
    stack = replace(head, shards=(sample,), others=others)
    return replace(stack, extremes=Extremes.none()) if isinstance(stack, TargetStack) else stack


def _candidates(rows: Rows) -> Candidates:
    return Candidates.of(rows.given_weights, rows.given_labels, rows.groups)


def _only(rows: Rows, given: Indices) -> Rows:
    points = rows.points[rows.merged_into[given]]
    weights, labels, targets = rows.given_weights[given], rows.given_labels[given], rows.given_targets[given]
    part = Rows.of(points, weights, labels, rows.n_classes, targets, rows.schema)
    return part if rows.groups is None else part.in_groups(rows.groups[given], rows.leaves_groups)


def _without(source: tuple[Rows, Indices]) -> Rows | None:
    rows, drawn = source
    others = np.setdiff1d(np.flatnonzero(rows.given_weights), drawn)
    return _only(rows, others) if len(others) else None


def _joined(*parts: Rows) -> Rows:
    return Rows.joined(parts)
