"""Fits a Parzen estimator on partitions that stay on the workers."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import dask.dataframe as dd
import numpy as np
from distributed import Client
from sklearn.base import clone, is_classifier, is_regressor

from parzen.dask.columns import fit_schema
from parzen.dask.pieces import Census, Piece
from parzen.dask.sample import Quota, draw_sample, matching_moments
from parzen.dask.sharded import Shard, ShardedModel
from parzen.dask.tasks import await_all, current_client, for_worker, in_whole_rows, shipped, submit
from parzen.dask.widths import choose_widths
from parzen.engine import Floats
from parzen.errors import InputError
from parzen.estimators.windows import WindowEstimator
from parzen.kernels.model import KernelModel
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema


def fit(
    estimator: Any, X: Any, y: Any = None, sample_weight: Any = None, *, sample_rows: int = 100_000
) -> ShardedModel:
    """A model with one shard for each partition of X. `estimator` gives the settings, and is left as it is.

    `y` and `sample_weight` are partitioned like X. Widths are chosen on about `sample_rows` rows.
    """
    head = _checked(estimator, y, sample_rows)
    X, client = in_whole_rows(X), current_client()
    classify, regress = is_classifier(head), is_regressor(head)
    census = Census.of(client, X, y if classify or regress else None, sample_weight, classify)
    if classify:
        head._check_decision_rule(census.classes)
        head.classes_ = census.classes
    if regress:
        head.target_shape_ = census.target_shape
    schema = fit_schema(client, census, head._numbers_only)
    model, bandwidth = _without_rows(client, head, census, schema, sample_rows)
    # Sent anew as data, so that rebuilding a lost shard needs only its own partition.
    settled = shipped((schema, model, census.classes), client)
    shards = [
        submit(client, _shard, piece, checksum, settled)
        for piece, checksum in zip(census.pieces, census.checksums, strict=True)
    ]
    del census  # each partition's first copy goes once its shard is built
    await_all(shards)
    head._adopt(X._meta if isinstance(X, dd.DataFrame) else np.empty((0, len(schema.columns))), schema, model)
    return ShardedModel(head, tuple(shards), bandwidth)


def _without_rows(
    client: Client, head: Any, census: Census, schema: Schema, sample_rows: int
) -> tuple[KernelModel, Floats]:
    quota = Quota.of(census.sizes.sum(axis=0), sample_rows, len(schema.sources))
    sample = draw_sample(client, census, schema, quota, clone(head)._rng())
    moments = matching_moments(client, census, schema)
    model, bandwidth = submit(
        client, choose_widths, for_worker(head), schema, sample, moments, quota, census.unit
    ).result()
    whole = replace(model, totals=census.totals, target_range=census.target_range, weight_unit=census.unit)
    return whole, bandwidth


def _checked(estimator: Any, y: Any, sample_rows: Any) -> Any:
    """A fresh copy, after the checks that need no data."""
    name = type(estimator).__name__
    if not isinstance(estimator, WindowEstimator):
        raise TypeError(
            f"Only PNNClassifier, GRNNRegressor and ParzenDensity can be sharded, not a {name}. "
            "Fit it on one machine, and pass it to parzen.dask.predict."
        )
    if y is None and estimator.__sklearn_tags__().target_tags.required:
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    estimator._check_rule()
    if not isinstance(sample_rows, Integral) or sample_rows < 100:
        raise InputError(f"sample_rows must be a whole number from 100 up, not {sample_rows!r}")
    return clone(estimator)


def _shard(piece: Piece | None, checksum: int, settled: tuple[Schema, KernelModel, np.ndarray]) -> Shard:
    schema, model, classes = settled
    if piece is None or piece.checksum() != checksum:
        raise InputError(
            "a lost shard cannot be rebuilt, since its partition now has other rows",
            "Fit again, on data that stays the same",
        )
    weights, labels = piece.weights / model.weight_unit, piece.labels_among(classes)
    rows = Rows.of(piece.points(schema), weights, labels, len(classes), piece.target_columns)
    return Shard.of(model, rows)
