"""Cholesky factors and products with them, in place.

SciPy's Python wrappers hold the GIL and copy a block of a larger array, so these call its Cython interface. Matrices
are float32 or float64, with contiguous rows. Fortran sees their transposes, in which a lower triangle is an upper one.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address
from scipy.linalg import LinAlgError, cho_solve

from parzen.engine.arrays import Floats

_SMALL = 80  # OpenBLAS inverts a larger triangle at a fraction of the speed of its products
_ENOUGH_FOR_FLOAT32 = 2e-4  # of a matrix's diagonal


def root_of(matrix: np.ndarray, diagonal: Floats, dtype: Any = None) -> np.ndarray:
    """The lower L with L L' = matrix + diag(diagonal), from the lower triangle. If rounding forbids that, the
    diagonal grows.
    """
    size = len(matrix)
    while True:
        root = matrix.astype(dtype or matrix.dtype, order="C")
        root.flat[:: size + 1] = matrix.diagonal() + diagonal
        if not _lapack("potrf", root, b"U", size, *_placed(root)):
            if size > 1:
                _call("lapack", "laset", root, b"L", size - 1, size - 1, 0.0, 0.0, *_placed(root[:-1, 1:]))
            return root
        if not np.isfinite(diagonal).all():
            raise LinAlgError("The matrix is not finite.")
        diagonal = 2 * diagonal + 1e-5 * matrix.diagonal()


def safe_dtype(added: Floats, diagonal: Floats | float, wanted: str) -> str:
    """`wanted`, if what is added to a matrix's diagonal keeps it far enough from singular for float32."""
    return wanted if (added >= _ENOUGH_FOR_FLOAT32 * diagonal).all() else "float64"


def solved_with(root: np.ndarray, right: np.ndarray) -> Floats:
    """(L L')^-1 right"""
    return cho_solve((root.T, False), right.astype(root.dtype), check_finite=False).astype(float)


def inverted(lower: np.ndarray) -> np.ndarray:
    """L^-1, written over L."""
    if (size := len(lower)) <= _SMALL:
        _lapack("trtri", lower, b"U", b"N", size, *_placed(lower))
        return lower
    half = size // 32 * 16
    first, second, corner = inverted(lower[:half, :half]), inverted(lower[half:, half:]), lower[half:, :half]
    _multiply(corner, first, b"L", b"N", -1.0)
    lower_times(second, corner)
    return lower


def inverse_from(root: np.ndarray) -> np.ndarray:
    """The lower triangle of (L L')^-1, written over L."""
    _lapack("lauum", root, b"U", len(root), *_placed(inverted(root)))
    return root


def lower_times(lower: np.ndarray, block: np.ndarray) -> np.ndarray:
    """L @ block, written over the block."""
    return _multiply(block, lower, b"R", b"N", 1.0)


def times_transposed(block: np.ndarray, lower: np.ndarray) -> np.ndarray:
    """block @ L', written over the block."""
    return _multiply(block, lower, b"L", b"T", 1.0)


def lower_gram(block: np.ndarray) -> np.ndarray:
    """The lower triangle of block' block."""
    rows, size = block.shape
    gram = np.zeros((size, size), block.dtype)
    _call("blas", "syrk", block, b"U", b"N", size, rows, 1.0, *_placed(block), 0.0, *_placed(gram))
    return gram


def symmetric_times(lower: Floats, right: Floats) -> Floats:
    """S @ right, for the symmetric S with this lower triangle and zeros above it."""
    return lower @ right + lower.T @ right - lower.diagonal()[:, None] * right


def _multiply(block: np.ndarray, lower: np.ndarray, side: bytes, transpose: bytes, factor: float) -> np.ndarray:
    rows, columns = block.shape
    if lower.dtype != block.dtype or lower.shape != 2 * (columns if side == b"L" else rows,):
        raise ValueError("A triangle does not match its block.")
    _call("blas", "trmm", block, side, b"U", transpose, b"N", columns, rows, factor, *_placed(lower), *_placed(block))
    return block


def _placed(matrix: np.ndarray) -> tuple[ctypes.c_void_p, int]:
    """The address, and the distance between rows."""
    rows, columns = matrix.shape
    between, within = (stride // matrix.itemsize for stride in matrix.strides)
    if matrix.size and ((columns > 1 and within != 1) or (rows > 1 and between < columns)):
        raise ValueError("The rows of a matrix are not contiguous.")
    return ctypes.c_void_p(matrix.ctypes.data), max(between, columns, 1)


def _lapack(name: str, like: np.ndarray, *arguments: Any) -> int:
    status = ctypes.c_int()
    _call("lapack", name, like, *arguments, ctypes.byref(status))
    return status.value


def _call(library: str, name: str, like: np.ndarray, *arguments: Any) -> None:
    prefix, real = {"f": ("s", ctypes.c_float), "d": ("d", ctypes.c_double)}[like.dtype.char]
    scalars: dict[type, Any] = {int: ctypes.c_int, float: real}
    passed = [ctypes.byref(scalars[type(each)](each)) if type(each) in scalars else each for each in arguments]
    _routine(library, prefix + name)(*passed)


@cache
def _routine(library: str, name: str) -> Any:
    return ctypes.CFUNCTYPE(None)(get_cython_function_address(f"scipy.linalg.cython_{library}", name))
