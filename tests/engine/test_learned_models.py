"""The default models on each back end."""

import pytest
from numpy.testing import assert_allclose

from parzen import GRNNRegressor, PNNClassifier
from tests.samples import answers, mixed


@pytest.mark.parametrize("kind", [PNNClassifier, GRNNRegressor])
def test_the_gpu_fits_and_predicts_as_the_cpu_does(gpu, kind):
    if gpu.dtype == "float32":
        pytest.skip("the interpreter is slow, and float32's rounding sends the searches apart")
    frame, score = mixed(44)
    X, y = frame[["depth", "soil"]], score > 2.5 if kind is PNNClassifier else score
    on_gpu, on_cpu = (kind(device=device, dtype="float64").fit(X[:40], y[:40]) for device in ("cuda", "cpu"))
    assert_allclose(answers(on_gpu, X[40:]), answers(on_cpu, X[40:]), atol=1e-3)
