"""Every method here is a reduction over (query, training row) pairs. The engine computes them."""

from numbers import Integral
from typing import Any

import numpy as np

from parzen.engine.arrays import Floats, Indices
from parzen.engine.base import Engine
from parzen.engine.basis import Basis
from parzen.engine.cpu import CpuEngine
from parzen.engine.gpu import gpu_engine
from parzen.engine.mixture import Gradient, Kernel, Mixture, Moments, Neighbours
from parzen.engine.threads import usable_cores
from parzen.engine.tiling import Tiling

__all__ = [
    "Basis",
    "Engine",
    "Floats",
    "Gradient",
    "Indices",
    "Kernel",
    "Mixture",
    "Moments",
    "Neighbours",
    "Tiling",
    "make_engine",
]


def make_engine(device: str = "cpu", dtype: Any = "float32", n_jobs: int | None = None) -> Engine:
    """The back end for the estimators' shared parameters."""
    if dtype in (np.float32, np.float64):
        dtype = np.dtype(dtype).name
    if dtype not in ("float32", "float64"):
        raise ValueError(f"dtype must be 'float32' or 'float64', not {dtype!r}.")
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}.")
    if n_jobs is None:
        n_jobs = -1
    threads = int(n_jobs)
    if threads < 0:  # as in joblib, -1 is all the cores and -2 is all but one
        threads = max(1, usable_cores() + 1 + threads)

    if device == "cpu":
        return CpuEngine(dtype, threads)
    if device == "cuda":
        return gpu_engine(dtype)
    raise ValueError(f"device must be 'cpu' or 'cuda', not {device!r}.")
