"""The record that the operations on kernel blocks read."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from parzen.engine.arrays import Floats


@dataclass(frozen=True, eq=False)
class Basis:
    """The kernel units of a radial basis network. For a query q and a unit's centre c:

        d_i = |q_i - c_i|      on numbers, "laplace"
            = (q_i - c_i)^2    on numbers, "matern"
            = [q_i != c_i]     on category codes
        D   = sum_i weights[i] d_i
        K   = exp(-D)                         "laplace"
            = (1 + r) exp(-r), r = sqrt(D)    "matern"

    Numbers must be roughly standardised, and codes whole and below 2^24: float32 has no other form to fall
    back on. Back ends cache their own copies by this record's identity, so its arrays must not change.
    """

    centres: Floats  # (units, features)
    weights: Floats  # (features,), non-negative
    n_numbers: int  # the leading features are numbers, and the rest are codes
    kernel: Literal["laplace", "matern"]

    def __post_init__(self) -> None:
        # Compiled code checks no bounds, so every shape is checked here.
        if self.centres.ndim != 2 or self.weights.shape != (self.n_features,):
            raise ValueError("The arrays of a basis disagree in shape.")
        if not 0 <= self.n_numbers <= self.n_features:
            raise ValueError(f"n_numbers must be between 0 and {self.n_features}, not {self.n_numbers}.")
        if not (self.weights >= 0).all():
            raise ValueError("The weights of a basis must be non-negative.")
        if self.kernel not in ("laplace", "matern"):
            raise ValueError(f"kernel must be 'laplace' or 'matern', not {self.kernel!r}.")

    @property
    def n_units(self) -> int:
        return len(self.centres)

    @property
    def n_features(self) -> int:
        return self.centres.shape[1]


def smallest_kernel(dtype: DTypeLike) -> float:
    """Smaller values become zero, so that not even a product of two is subnormal, which would slow BLAS."""
    return float(np.finfo(dtype).smallest_normal) ** 0.5
