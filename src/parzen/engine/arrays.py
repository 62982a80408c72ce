"""The kinds of array that everything passes around."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


def whole_numbers(array: ArrayLike) -> Indices:
    """Integers of any width as indices. Floats and flags are refused, since casting them would merge ids."""
    result = np.asarray(array)
    if result.size and result.dtype.kind not in "iu":
        raise ValueError(f"Ids must be integers, not {result.dtype}.")
    return result.astype(np.intp)


def contiguous(array: ArrayLike) -> Floats:
    """The one array layout that the loops are compiled for."""
    result = np.ascontiguousarray(array, np.float64)
    return result if result.flags.carray else result.copy()
