"""Cholesky factors and products with them, in place.

SciPy's Python wrappers hold the GIL and copy a block of a larger array, so these call its Cython interface. Matrices
are float32 or float64, with contiguous rows. Fortran sees their transposes, in which a lower triangle is an upper one.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
import scipy
from numba.extending import get_cython_function_address
from scipy.linalg import LinAlgError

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
        status = _lapack("potrf", root, b"U", size, *_layout(root))
        if status == 0:
            if size > 1:  # zero the other triangle
                _call("lapack", "laset", root, b"L", size - 1, size - 1, 0.0, 0.0, *_layout(root[:-1, 1:]))
            return root
        if not np.isfinite(diagonal).all():
            raise LinAlgError("The matrix is not finite.")
        diagonal = 2 * diagonal + 1e-5 * matrix.diagonal()


def safe_dtype(added: Floats, diagonal: Floats | float, wanted: str) -> str:
    """`wanted`, if what is added to a matrix's diagonal keeps it far enough from singular for float32."""
    return wanted if (added >= _ENOUGH_FOR_FLOAT32 * diagonal).all() else "float64"


def solved_with(root: np.ndarray, right: np.ndarray) -> Floats:
    """(L L')^-1 right"""
    if len(right) != len(root):
        raise ValueError("A triangle does not match its block.")
    solution = np.array(right, root.dtype, order="C")
    size = len(root)
    if solution.size == size:  # the routine for blocks would copy the whole triangle
        vector = ctypes.c_void_p(solution.ctypes.data)
        for transpose in b"T", b"N":
            _call("blas", "trsv", root, b"U", transpose, b"N", size, *_layout(root), vector, 1)
    else:
        for transpose in b"N", b"T":
            sizes = solution.shape[1], size
            _call("blas", "trsm", root, b"R", b"U", transpose, b"N", *sizes, 1.0, *_layout(root), *_layout(solution))
    return solution.astype(float)


def inverted(lower: np.ndarray) -> np.ndarray:
    """L^-1, written over L."""
    size = len(lower)
    if size <= _SMALL:
        _lapack("trtri", lower, b"U", b"N", size, *_layout(lower))
        return lower

    half = size // 32 * 16
    first = inverted(lower[:half, :half])
    second = inverted(lower[half:, half:])
    corner = lower[half:, :half]
    _multiply(corner, first, b"L", b"N", -1.0)
    lower_times(second, corner)
    return lower


def inverse_from(root: np.ndarray) -> np.ndarray:
    """The lower triangle of (L L')^-1, written over L."""
    inverse = inverted(root)
    _lapack("lauum", inverse, b"U", len(inverse), *_layout(inverse))
    return inverse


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
    _call("blas", "syrk", block, b"U", b"N", size, rows, 1.0, *_layout(block), 0.0, *_layout(gram))
    return gram


def symmetric_times(lower: Floats, right: Floats) -> Floats:
    """S @ right, for the symmetric S with this lower triangle and zeros above it."""
    return lower @ right + lower.T @ right - lower.diagonal()[:, None] * right


def _multiply(block: np.ndarray, lower: np.ndarray, side: bytes, transpose: bytes, factor: float) -> np.ndarray:
    rows, columns = block.shape
    size = columns if side == b"L" else rows
    if lower.dtype != block.dtype or lower.shape != (size, size):
        raise ValueError("A triangle does not match its block.")
    _call("blas", "trmm", block, side, b"U", transpose, b"N", columns, rows, factor, *_layout(lower), *_layout(block))
    return block


def _layout(matrix: np.ndarray) -> tuple[ctypes.c_void_p, int]:
    """The address, and the distance between rows."""
    rows, columns = matrix.shape
    row_stride = matrix.strides[0] // matrix.itemsize
    column_stride = matrix.strides[1] // matrix.itemsize
    has_gaps = columns > 1 and column_stride != 1
    has_overlaps = rows > 1 and row_stride < columns
    if matrix.size and (has_gaps or has_overlaps):
        raise ValueError("The rows of a matrix are not contiguous.")
    return ctypes.c_void_p(matrix.ctypes.data), max(row_stride, columns, 1)


def _lapack(name: str, like: np.ndarray, *arguments: Any) -> int:
    status = _integer_type()()
    _call("lapack", name, like, *arguments, ctypes.byref(status))
    return status.value


def _call(library: str, name: str, like: np.ndarray, *arguments: Any) -> None:
    prefix, real = {"f": ("s", ctypes.c_float), "d": ("d", ctypes.c_double)}[like.dtype.char]
    integer = _integer_type()
    passed = []
    for argument in arguments:  # Fortran takes scalars by reference
        if type(argument) is int:
            passed.append(ctypes.byref(integer(argument)))
        elif type(argument) is float:
            passed.append(ctypes.byref(real(argument)))
        else:
            passed.append(argument)
    _routine(library, prefix + name)(*passed)


@cache
def _integer_type() -> Any:
    """SciPy's ILP64 builds take 64 bits. Releases before 1.18 have neither those nor the entry."""
    blas = scipy.show_config(mode="dicts")["Build Dependencies"]["blas"]
    return ctypes.c_int64 if blas.get("cython blas ilp64") else ctypes.c_int


@cache
def _routine(library: str, name: str) -> Any:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None)(address)
