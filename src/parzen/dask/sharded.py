"""A model whose training rows stay on the workers."""

from dataclasses import dataclass, replace
from typing import Any, Self

from distributed import Future

from parzen.engine import Floats
from parzen.estimators.windows import WindowEstimator
from parzen.model.stack import Stack
from parzen.tables.rows import Rows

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
        return cls(replace(head, shards=(rows,)))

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
            "Pass it to parzen.dask.predict, predict_proba, score_samples or save."
        )

    def __reduce__(self) -> Any:
        raise TypeError("A sharded model's rows are on the workers. Save it with parzen.dask.save.")

    def __repr__(self) -> str:
        return f"<{self.head!r} in {len(self.shards):,} shards>"
