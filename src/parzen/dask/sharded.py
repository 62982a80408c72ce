"""A model whose training rows stay on the workers."""

from dataclasses import dataclass, replace
from typing import Any, Self

from distributed import Future

from parzen.engine import Floats
from parzen.estimators.windows import WindowEstimator
from parzen.kernels.model import KernelModel
from parzen.tables.rows import Rows

_SETTLED = (
    "classes_",
    "feature_names_in_",
    "intrinsic_dimension_",
    "n_features_in_",
    "schema_",
    "spacing_",
    "target_shape_",
)
_NUMBERS_PER_ROW = 10  # weights, labels and places, in the rows and in each view's tree


@dataclass(frozen=True, eq=False)
class Shard:
    """One partition's rows. It holds the views too, because the packed copies live only as long as both."""

    model: KernelModel  # with these rows as its only shard

    @classmethod
    def of(cls, head: KernelModel, rows: Rows) -> Self:
        return cls(replace(head, shards=(rows,)))

    @property
    def rows(self) -> Rows:
        return self.model.shards[0]

    def __sizeof__(self) -> int:
        """With the packed copies, which go when Dask spills the shard to disk."""
        rows, size = self.rows, self.rows.points.nbytes + self.rows.given_targets.nbytes
        no_rows = rows.points[:0]
        for view in self.model.views:
            is_copied = view.transform(no_rows) is not no_rows
            size += len(rows.points) * view.transform.width * (4 + 8 * is_copied)
        return size + 8 * _NUMBERS_PER_ROW * len(rows.merged_into)


@dataclass(frozen=True, eq=False, repr=False)
class ShardedModel:
    """What `parzen.dask.fit` and `parzen.dask.load` return. The shards live as long as it and the cluster do.

    It has the estimator's `classes_`, `schema_` and other attributes that need no rows.
    """

    _head: WindowEstimator  # fitted, with the totals of all shards and none of their rows
    shards: tuple[Future, ...]
    bandwidth_: Floats

    def set_params(self, **parameters: Any) -> "ShardedModel":
        """Change `priors`, `costs`, `dtype` or `device`, which need no new fit."""
        for name in sorted(parameters.keys() - {"priors", "costs", "dtype", "device"}):
            raise ValueError(f"{name} cannot be changed in a sharded model. Call parzen.dask.fit again.")
        self._head.set_params(**parameters)
        return self

    def __getattr__(self, name: str) -> Any:
        if name in _SETTLED:
            return getattr(self._head, name)
        if name.startswith("_") or not hasattr(type(self._head), name):
            raise AttributeError(f"'ShardedModel' object has no attribute {name!r}")
        raise AttributeError(
            f"A sharded model has no {name}, since its rows are on the workers. "
            "Pass it to parzen.dask.predict, predict_proba, score_samples or save."
        )

    def __reduce__(self) -> Any:
        raise TypeError("A sharded model's rows are on the workers. Save it with parzen.dask.save.")

    def __repr__(self) -> str:
        return f"<{self._head!r} in {len(self.shards):,} shards>"


def sum_cells(model: KernelModel) -> int:
    """How many numbers one shard's sums hold for each query."""
    targets = model.target_range.shape[1]
    moments = sum((1 + view.leading) * (1 + view.leading + targets) for view in model.views) if targets else 0
    return len(model.views) * len(model.totals) + moments
