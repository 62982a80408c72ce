"""For the checks that a record makes of itself when it comes from a file."""

from typing import Any

import numpy as np


def require(holds: Any, otherwise: str) -> None:
    """`holds` may be an array, all of which must be true."""
    if holds is not True and not np.all(holds):  # NumPy takes microseconds, and a wide model has many fields
        raise ValueError(otherwise)


def require_shape(shape: tuple[int, ...], what: str, *arrays: np.ndarray) -> None:
    require([array.shape == shape for array in arrays], f"the arrays of {what} disagree in shape")


def require_places(places: np.ndarray, count: int, what: str) -> None:
    """Compiled loops check no bounds."""
    require(places.ndim == 1 and ((places >= 0) & (places < count)).all(), f"{what} is out of range")
