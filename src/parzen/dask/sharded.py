"""A model whose training rows stay on the workers."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

from distributed import Future

from parzen.dask.resampling import with_sample
from parzen.dask.tasks import current_client, for_worker, submit
from parzen.engine import Engine, Floats
from parzen.engine.blas import one_blas_thread
from parzen.estimators.state import engine_of, fitted_of, update
from parzen.estimators.supervised import SupervisedWindowEstimator
from parzen.estimators.windows import WindowEstimator
from parzen.memo import once_per_model
from parzen.model.grouping import Fitted
from parzen.model.stack import Stack
from parzen.tables.rows import Rows
from parzen.targets.calibration import calibration_of
from parzen.targets.stack import TargetStack

SAMPLE_ROWS = 300_000

_FROM_HEAD = (
    "classes_",
    "feature_names_in_",
    "group_columns_",
    "intrinsic_dimension_",
    "n_features_in_",
    "schema_",
    "spacing_",
    "target_shape_",
)
_NUMBERS_PER_ROW = 10  # weights, labels and places, in the rows and in each expert's tree


@dataclass(frozen=True, eq=False)
class Shard:
    """One partition's rows. It holds the experts too, because the packed copies live only as long as both."""

    stack: Stack  # with these rows as its only shard

    @classmethod
    def of(cls, head: Stack, rows: Rows) -> Self:
        return cls(head.on(rows))

    @property
    def rows(self) -> Rows:
        return self.stack.shards[0]

    def __sizeof__(self) -> int:
        """With the packed copies, which go when Dask spills the shard to disk."""
        rows = self.rows
        own = rows.points.nbytes + rows.given_targets.nbytes + 8 * _NUMBERS_PER_ROW * len(rows.merged_into)
        return own + sum(expert.bytes_derived_from(rows) for expert in self.stack.experts)


@dataclass(frozen=True, eq=False, repr=False)
class ShardedModel:
    """What `parzen.dask.fit` and `parzen.dask.load` return. The shards live as long as it and the cluster do.

    It has the estimator's `classes_`, `schema_` and other attributes that need no rows.
    """

    head: WindowEstimator  # fitted, with the totals of all shards and none of their rows
    shards: tuple[Future, ...]
    bandwidth_: Floats
    second_shards: tuple[Future, ...] = ()  # of the grouping's second model
    sample_rows: int = SAMPLE_ROWS

    def compact(self) -> Any:
        """An ordinary estimator that holds no training row, as the estimator's own `compact` gives."""
        if not isinstance(self.head, SupervisedWindowEstimator):
            raise TypeError(f"A {type(self.head).__name__} has no compact.")
        return _with_samples(self).compact().set_params(device=self.head.device)

    def set_params(self, **parameters: Any) -> "ShardedModel":
        """Change `priors`, `costs`, `thresholds`, `dtype` or `device`, which need no new fit."""
        fixed = parameters.keys() - {"priors", "costs", "thresholds", "dtype", "device"}
        if fixed:
            raise ValueError(f"{min(fixed)} cannot be changed in a sharded model. Call parzen.dask.fit again.")
        self.head.set_params(**parameters)
        return self

    def __getattr__(self, name: str) -> Any:
        if name in _FROM_HEAD:
            return getattr(self.head, name)
        if name == "head" or name.startswith("_") or not hasattr(type(self.head), name):
            raise AttributeError(f"'ShardedModel' object has no attribute {name!r}")
        raise AttributeError(
            f"A sharded model has no {name}, since its rows are on the workers. "
            "Pass it to parzen.dask.predict, predict_proba, predict_quantiles, score_samples or save."
        )

    def __reduce__(self) -> Any:
        raise TypeError("A sharded model's rows are on the workers. Save it with parzen.dask.save.")

    def __repr__(self) -> str:
        return f"<{self.head!r} in {len(self.shards):,} shards>"


def engine_of_workers(head: Any) -> Engine:
    """The client may lack their device."""
    return submit(current_client(), engine_of, for_worker(head)).result()


def calibrated_head(model: ShardedModel) -> Any:
    """Fixed widths, and a folder from before calibrations were saved, get theirs at the first interval."""
    if all(stack.calibration is not None for stack in model.head.model_.by_target):
        return model.head
    head = copy(model.head)
    update(head, _calibrated(model))
    return head


@once_per_model
def _calibrated(model: ShardedModel) -> Fitted:
    sampled = _with_samples(model)

    def without_rows(stack: TargetStack) -> TargetStack:
        return replace(stack, calibration=calibration_of(stack, engine_of(sampled)), shards=(), others=None)

    with one_blas_thread():
        return fitted_of(sampled).changed(without_rows)


def _with_samples(model: ShardedModel) -> Any:
    """An estimator for the client, whose models each have a sample of their rows, and reach the others."""
    client = current_client()
    engine = engine_of_workers(model.head)
    stack, grouping = fitted_of(model.head)
    stack = with_sample(client, engine, stack, model.shards, model.sample_rows)
    if grouping is not None and grouping.second is not None:
        second = with_sample(client, engine, grouping.second, model.second_shards, model.sample_rows)
        grouping = replace(grouping, second=second)
    estimator = copy(model.head).set_params(device="cpu")
    update(estimator, Fitted(stack, grouping), version_=model.head.version_)
    return estimator
