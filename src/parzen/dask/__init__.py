"""Prediction and training on a Dask cluster. docs/dask.md describes it."""

from importlib.util import find_spec

if not all(map(find_spec, ["dask", "distributed", "pandas", "pyarrow"])):
    raise ImportError("parzen.dask needs Dask. Install it with: pip install 'parzen[dask]'")

from parzen.dask.folder import load, save
from parzen.dask.queries import predict, predict_interval, predict_proba, predict_quantiles, score_samples
from parzen.dask.sharded import ShardedModel
from parzen.dask.training import fit

__all__ = [
    "ShardedModel",
    "fit",
    "load",
    "predict",
    "predict_interval",
    "predict_proba",
    "predict_quantiles",
    "save",
    "score_samples",
]
