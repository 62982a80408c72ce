import ctypes

import numpy as np
import pytest
from numpy.testing import assert_allclose

from parzen.engine import triangles


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [1, 2, 81, 300])
def test_against_numpy(size, dtype):
    rng, close = np.random.default_rng(0), {"atol": 3000 * np.finfo(dtype).eps}
    wide = (rng.normal(size=(2 * size, size + 3)) / np.sqrt(size)).astype(dtype)
    block = wide[:, 2:-1]
    matrix, gram = block.T @ block + np.eye(size), triangles.lower_gram(block)
    assert_allclose(gram, np.tril(block.T @ block), **close)
    assert_allclose(triangles.symmetric_times(gram, block.T), block.T @ block @ block.T, **close)
    root = triangles.root_of(gram, np.ones(size))
    assert_allclose(root, np.linalg.cholesky(matrix), **close)
    assert_allclose(triangles.solved_with(root, block.T), np.linalg.solve(matrix, block.T), **close)
    assert_allclose(triangles.inverted(root.copy()), np.linalg.inv(root), **close)
    assert_allclose(triangles.inverse_from(root.copy()), np.tril(np.linalg.inv(matrix)), **close)
    assert_allclose(triangles.lower_times(root, block.T.copy()), root @ block.T, **close)
    expected = np.hstack([wide[:, :2], block @ root.T, wide[:, -1:]])
    triangles.times_transposed(block, root)
    assert_allclose(wide, expected, **close)


def test_a_singular_matrix_gets_a_larger_diagonal():
    root = triangles.root_of(np.ones((3, 3)) - 1e-7 * np.eye(3), np.zeros(3))
    assert_allclose(root @ root.T, 1, atol=1e-4)


def test_blocks_that_blas_would_misread_are_refused():
    with pytest.raises(ValueError, match="contiguous"):
        triangles.lower_gram(np.ones((4, 6))[:, ::2])
    with pytest.raises(ValueError, match="match"):
        triangles.lower_times(np.eye(3), np.ones((4, 3)))


@pytest.mark.parametrize(
    ("blas", "size"), [({}, 4), ({"cython blas ilp64": False}, 4), ({"cython blas ilp64": True}, 8)]
)
def test_integers_are_as_wide_as_scipy_was_built_for(monkeypatch, blas, size):
    passed = []
    monkeypatch.setattr("scipy.show_config", lambda mode: {"Build Dependencies": {"blas": blas}})
    monkeypatch.setattr("parzen.engine.triangles._integer_type", triangles._integer_type.__wrapped__)
    monkeypatch.setattr("parzen.engine.triangles._routine", lambda *_: lambda *given: passed.extend(given))
    triangles.inverted(np.eye(2))
    assert [ctypes.sizeof(each._obj) for each in passed if hasattr(each, "_obj")] == [size] * 3
