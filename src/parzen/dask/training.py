"""Fits a Parzen estimator on partitions that stay on the workers."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import dask.dataframe as dd
import numpy as np
from dask.dataframe.utils import make_meta
from distributed import Client
from sklearn.base import clone, is_classifier, is_regressor

from parzen.bandwidth.population import Population
from parzen.dask.columns import fit_schema
from parzen.dask.partitions import Partition, PartitionedTable
from parzen.dask.sample import Quota, Sample, draw_sample, matching_moments
from parzen.dask.sharded import Shard, ShardedModel
from parzen.dask.tasks import await_all, current_client, for_worker, in_whole_rows, shipped, submit
from parzen.engine import Floats
from parzen.errors import InputError
from parzen.estimators.columns import text_wishes
from parzen.estimators.decision import DecisionRule
from parzen.estimators.state import adopt, reading_of, require_target, rng_of
from parzen.estimators.windows import WindowEstimator, check_rule, fit_estimator, named_widths
from parzen.model.grouping import Fitted
from parzen.model.stack import Stack
from parzen.recipes.texts import sources_in, tried_columns
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.targets.stack import TargetStack, joined_ranges


def fit(
    estimator: Any, X: Any, y: Any = None, sample_weight: Any = None, *, sample_rows: int = 300_000
) -> ShardedModel:
    """A model with one shard for each partition of X. `estimator` gives the settings, and is left as it is.

    `y` and `sample_weight` are partitioned like X. Widths are chosen on about `sample_rows` rows.
    """
    head = _checked(estimator, y, sample_rows)
    X = in_whole_rows(X)
    client = current_client()
    classify = is_classifier(head)
    regress = is_regressor(head)

    table = PartitionedTable.of(client, X, y if classify or regress else None, sample_weight, classify)
    if classify:
        DecisionRule.of(head, table.classes)  # refuses wrong priors or costs before the fit
        head.classes_ = table.classes
    if regress:
        head.target_shape_ = table.target_shape
    schema = fit_schema(client, table, reading_of(head))
    (model, grouping), bandwidth = _without_rows(client, head, table, schema, sample_rows)

    # Sent anew as data, so that rebuilding a lost shard needs only its own partition.
    settled = shipped((model, table.classes), client)
    shards = [
        submit(client, _shard, partition, checksum, settled)
        for partition, checksum in zip(table.partitions, table.checksums, strict=True)
    ]
    del table  # each partition's first copy goes once its shard is built
    await_all(shards)

    extents = client.gather([submit(client, _extent, shard) for shard in shards])
    model = _with_extent(model, extents)
    header = make_meta(X) if isinstance(X, dd.DataFrame) else np.empty((0, len(schema.columns)))
    adopt(head, header, Fitted(model, grouping))
    return ShardedModel(head, tuple(shards), bandwidth)


def _without_rows(
    client: Client, head: Any, table: PartitionedTable, schema: Schema, sample_rows: int
) -> tuple[Fitted, Floats]:
    """The stack for all the partitions, and its `bandwidth_`."""
    texts = tried_columns(schema, text_wishes(head, [column.name for column in schema.columns]))
    if not texts:
        schema.check_has_columns()
    quota = Quota.of(table.sizes.sum(axis=0), sample_rows, schema.plain.width + len(texts))
    sample = draw_sample(client, table, schema, texts, quota, rng_of(clone(head)))
    moments = matching_moments(client, table, schema)
    job = submit(client, _fit_sample, for_worker(head), sample, moments, quota, table.unit)
    fitted, widths = job.result()
    return fitted, named_widths(head, widths)


def _extent(shard: Shard) -> tuple[Floats, Floats]:
    return shard.rows.totals, shard.rows.target_range


def _with_extent(stack: Stack, extents: list[tuple[Floats, Floats]]) -> Stack:
    """With the totals and the targets' range of all the shards, in place of the sample's."""
    totals, ranges = zip(*extents, strict=True)
    stack = replace(stack, totals=np.sum(totals, axis=0))
    if not isinstance(stack, TargetStack):
        return stack
    target_range = joined_ranges(list(ranges))
    return replace(stack, target_range=target_range, edges=joined_ranges([stack.edges, target_range]))


def _fit_sample(estimator: Any, sample: Sample, moments: Rows, quota: Quota, unit: float) -> tuple[Fitted, Floats]:
    population = None if (quota.taken == quota.sizes).all() else Population(quota.sizes, quota.taken, moments)
    rows, cells = sample
    sources = list(sources_in(cells, rows.schema, text_wishes(estimator, cells.names)))
    stack, grouping = fit_estimator(estimator, rows, unit, None, sources, population)
    return Fitted(replace(stack, shards=()), grouping), stack.widths(stack.rows)


def _checked(estimator: Any, y: Any, sample_rows: Any) -> Any:
    """A fresh copy, after the checks that need no data."""
    name = type(estimator).__name__
    if not isinstance(estimator, WindowEstimator):
        raise TypeError(
            f"Only PNNClassifier, GRNNRegressor and ParzenDensity can be sharded, not a {name}. "
            "Fit it on one machine, and pass it to parzen.dask.predict."
        )
    require_target(estimator, y)
    check_rule(estimator)
    if not isinstance(sample_rows, Integral) or sample_rows < 100:
        raise InputError(f"sample_rows must be a whole number from 100 up, not {sample_rows!r}")
    return clone(estimator)


def _shard(partition: Partition | None, checksum: int, settled: tuple[Stack, np.ndarray]) -> Shard:
    model, classes = settled
    if partition is None or partition.checksum() != checksum:
        raise InputError(
            "a lost shard cannot be rebuilt, since its partition now has other rows",
            "Fit again, on data that stays the same",
        )
    points = partition.points(model.schema)
    weights = partition.weights / model.weight_unit
    labels = partition.labels_among(classes)
    rows = Rows.of(points, weights, labels, len(classes), partition.target_columns, model.schema)
    if isinstance(model, TargetStack):
        rows = rows.without_targets(model.target_codes)
    return Shard.of(model, rows)
