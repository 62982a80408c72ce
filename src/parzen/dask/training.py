"""Fits a Parzen estimator on partitions that stay on the workers."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import dask.dataframe as dd
import numpy as np
from dask.dataframe.utils import make_meta
from distributed import Client, Future
from sklearn.base import clone, is_classifier, is_regressor

from parzen.bandwidth.population import Population
from parzen.dask.columns import fit_schema
from parzen.dask.drawing import Quota, drawn_positions, groups_among
from parzen.dask.partitions import Partition, PartitionedTable
from parzen.dask.parts import OnWorkers
from parzen.dask.sample import Sample, draw_sample, matching_moments
from parzen.dask.sharded import SAMPLE_ROWS, Shard, ShardedModel, engine_of_workers
from parzen.dask.tasks import current_client, for_worker, in_whole_rows, shipped, submit
from parzen.engine import Floats, Indices
from parzen.errors import InputError
from parzen.estimators.columns import text_wishes
from parzen.estimators.decision import DecisionRule
from parzen.estimators.state import adopt, is_learned, reading_of, require_target, rng_of
from parzen.estimators.windows import WindowEstimator, check_rule, fit_estimator, named_widths
from parzen.model.grouping import Fitted
from parzen.model.stack import Stack
from parzen.recipes.groups import in_own_groups, labelled, unnamed
from parzen.recipes.texts import sources_in, tried_columns
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.targets.codes import others_without_codes
from parzen.targets.stack import TargetStack, joined_ranges

_Source = tuple[Partition | None, int, Indices]
"""A partition, its checksum, and the positions of the rows to leave out."""

_NONE = np.empty(0, np.intp)


def fit(
    estimator: Any,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    groups: Any = None,
    sample_rows: int = SAMPLE_ROWS,
) -> ShardedModel:
    """A model with a shard for each partition of X. `estimator` gives the settings, and is left as it is.

    `y`, `sample_weight` and `groups` are partitioned like X. What cannot be summed over the partitions is searched for
    on about `sample_rows` rows.
    """
    head = _checked(estimator, y, sample_rows)
    X = in_whole_rows(X)
    client = current_client()
    classify = is_classifier(head)
    regress = is_regressor(head)

    table = PartitionedTable.of(client, X, y if classify or regress else None, sample_weight, classify, groups)
    if classify:
        DecisionRule.of(head, table.classes)  # refuses wrong priors or costs before the fit
        head.classes_ = table.classes
    if regress:
        head.target_shape_ = table.target_shape
    schema = fit_schema(client, table, reading_of(head))
    fitted, widths = _fitted(client, head, table, schema, sample_rows)
    model, grouping = fitted

    del table, fitted  # each partition's first copy goes once its shard is built
    model, shards = _sharded(client, model)
    second_shards: tuple[Future, ...] = ()
    if grouping is not None and grouping.second is not None:
        second_model, second_shards = _sharded(client, grouping.second)
        grouping = replace(grouping, second=second_model)

    header = make_meta(X) if isinstance(X, dd.DataFrame) else np.empty((0, len(schema.columns)))
    adopt(head, header, Fitted(model, grouping))
    return ShardedModel(head, shards, named_widths(head, widths), second_shards, sample_rows)


def _fitted(
    client: Client, head: Any, table: PartitionedTable, schema: Schema, sample_rows: int
) -> tuple[Fitted, Floats]:
    """The models, with the rows on the workers as their `others`; and the main one's widths."""
    texts = tried_columns(schema, text_wishes(head, [column.name for column in schema.columns]))
    if not texts:
        schema.check_has_columns()
    quota = Quota.of(table.sizes.sum(axis=0), sample_rows, schema.plain.width + len(texts))
    candidates = [submit(client, Partition.candidates, each, table.classes) for each in table.partitions]
    groups = groups_among(client, candidates)
    if len(groups.values):
        schema = schema.with_groups_hashed(groups.values)
    positions = drawn_positions(client, candidates, quota, groups, rng_of(clone(head)))

    is_supervised = is_classifier(head) or is_regressor(head)
    sums_others = is_supervised and is_learned(head)
    factors = np.ones(len(table.classes)) if sums_others else quota.factors
    sample = draw_sample(client, table, schema, texts, positions, factors)
    population = None
    if not quota.is_everything:
        population = Population(quota.sizes, quota.taken, matching_moments(client, table, schema).result())

    if population is not None and is_supervised:  # the recipe calls on the workers, so it takes none of their threads
        population = replace(population, others=partial(_rows_on_workers, client, head, table, positions))
        fitted, widths = _fit_sample(copy(head).set_params(device="cpu"), sample.result(), table.unit, population)
    else:
        fitted, widths = submit(client, _fit_sample, for_worker(head), sample, table.unit, population).result()
    return _with_all_rows(client, head, table, fitted, quota.is_everything), widths


def _fit_sample(estimator: Any, sample: Sample, unit: float, population: Population | None) -> tuple[Fitted, Floats]:
    """The main model keeps its rows only if they are to be a shard beside its `others`."""
    rows, cells, groups = sample
    sources = list(sources_in(cells, rows.schema, text_wishes(estimator, cells.names)))
    stack, grouping = fit_estimator(estimator, rows, unit, groups, sources, population)
    widths = stack.widths(stack.rows)
    return Fitted(replace(stack, shards=()) if stack.others is None else stack, grouping), widths


def _with_all_rows(client: Client, head: Any, table: PartitionedTable, fitted: Fitted, is_whole: bool) -> Fitted:
    """A model that was fitted on the sample alone gets all the rows as its `others`."""
    model, grouping = fitted
    if model.others is not None:
        return fitted
    all_rows = partial(_rows_on_workers, client, head, table, [_NONE] * len(table.partitions))
    codes = model.target_codes if isinstance(model, TargetStack) else np.empty((0, 0))
    rows = others_without_codes(all_rows, codes, model.schema)
    if grouping is None:
        return Fitted(replace(model, others=rows), None)

    rows = rows.map(labelled, grouping)
    second = grouping.second
    if second is not None and not (is_whole or second.is_learned):
        grouping = replace(grouping, second=replace(second, shards=(), others=rows.map(unnamed, grouping)))
    is_for_new_groups = not len(grouping.key) and len(grouping.labels) > 1
    return Fitted(replace(model, others=rows.map(in_own_groups, is_for_new_groups)), grouping)


def _rows_on_workers(
    client: Client, head: Any, table: PartitionedTable, left_out: Sequence[Indices], schema: Schema
) -> OnWorkers:
    sources = list(zip(table.partitions, table.checksums, left_out, strict=True))
    return OnWorkers(client, engine_of_workers(head), sources).map(_rows, schema, table.classes, table.unit)


def _rows(source: _Source, schema: Schema, classes: np.ndarray, unit: float) -> Rows | None:
    """It depends on its own partition alone, so that no other is read again to rebuild a lost shard."""
    partition, checksum, left_out = source
    if partition is None or partition.checksum() != checksum:
        raise InputError(
            "a lost shard cannot be rebuilt, since its partition now has other rows",
            "Fit again, on data that stays the same",
        )
    weights = partition.weights / unit
    weights[left_out] = 0
    if not weights.any():
        return None
    labels = partition.labels_among(classes)
    rows = Rows.of(partition.points(schema), weights, labels, len(classes), partition.target_columns, schema)
    return replace(rows, groups=partition.groups)


def _sharded(client: Client, stack: Stack) -> tuple[Stack, tuple[Future, ...]]:
    """The stack without rows, but with the totals and the targets' range of all; and its shards."""
    head = replace(stack, shards=(), others=None)
    shards = [shipped(Shard.of(head, rows), client) for rows in stack.shards]
    if stack.others is not None:
        assert isinstance(stack.others, OnWorkers)
        shards += stack.others.map(partial(Shard.of, head)).futures
    extents = client.gather([submit(client, _extent, shard) for shard in shards])
    shards = [shard for shard, extent in zip(shards, extents, strict=True) if extent is not None]

    totals, ranges = zip(*filter(None, extents), strict=True)
    head = replace(head, totals=np.sum(totals, axis=0))
    if isinstance(head, TargetStack):
        target_range = joined_ranges(list(ranges))
        head = replace(head, target_range=target_range, edges=joined_ranges([head.edges, target_range]))
    return head, tuple(shards)


def _extent(shard: Shard | None) -> tuple[Floats, Floats] | None:
    if shard is None:
        return None
    return shard.rows.totals, shard.rows.target_range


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
