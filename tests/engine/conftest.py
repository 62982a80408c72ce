import os
from importlib.util import find_spec

import pytest

from parzen.engine import make_engine

# Triton's interpreter computes in NumPy, which warns of the overflows that a card passes over.
GPU_MARKS = [
    pytest.mark.skipif(not (find_spec("torch") and find_spec("triton")), reason="needs parzen[gpu]"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning:triton"),
]
GPUS = [pytest.param(f"cuda-{dtype}", marks=GPU_MARKS) for dtype in ("float32", "float64")]


def build(name, patch):
    """Without a card, "cuda" runs in Triton's interpreter. Module scope keeps that from other tests."""
    device, dtype = name.split("-")
    if device == "cuda" and not pytest.importorskip("torch").cuda.is_available():
        patch.setenv("TRITON_INTERPRET", "1")
    return make_engine(device, dtype)


@pytest.fixture(scope="module", params=["cpu-float32", "cpu-float64", *GPUS])
def engine(request):
    with pytest.MonkeyPatch.context() as patch:
        engine = build(request.param, patch)
        if request.param.startswith("cuda") and os.environ.get("TRITON_INTERPRET"):
            from parzen.engine.gpu.launch import TILE_ROWS

            for form in TILE_ROWS:  # the interpreter's time goes by the tile, whatever its size
                patch.setitem(TILE_ROWS, form, 256)
        yield engine


@pytest.fixture(scope="module", params=GPUS)
def gpu(request):
    """The GPU engine with the tiles that a card uses."""
    with pytest.MonkeyPatch.context() as patch:
        yield build(request.param, patch)
