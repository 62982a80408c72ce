"""The back end for NVIDIA cards. PyTorch and Triton are imported only once it is asked for."""

import os
import shutil
import sysconfig
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from parzen.engine.base import Engine
from parzen.errors import InputError


def gpu_engine(dtype: Literal["float32", "float64"]) -> Engine:
    missing = [name for name in ("torch", "triton") if find_spec(name) is None]
    if missing:
        raise InputError(f"device 'cuda' needs {' and '.join(missing)}", "Install 'parzen[gpu]', or use device 'cpu'")
    if os.environ.get("TRITON_INTERPRET") != "1":
        _require_card()
    from parzen.engine.gpu.engine import GpuEngine

    return GpuEngine(dtype)


def _require_card() -> None:
    import torch

    if torch.version.cuda is None:
        raise InputError(
            f"device 'cuda' needs a CUDA build of PyTorch, and {torch.__version__} is not one",
            "Install one, or use device 'cpu'",
        )
    if not torch.cuda.is_available():
        raise InputError(
            "device 'cuda' found no NVIDIA GPU", "Check the driver and CUDA_VISIBLE_DEVICES, or use device 'cpu'"
        )
    if torch.cuda.get_device_capability() < (8, 0):
        raise InputError(
            f"device 'cuda' needs compute capability 8.0 or later, unlike {torch.cuda.get_device_name()}",
            "Use device 'cpu'",
        )
    # Triton builds its launcher with the first of these that is set or found.
    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    if not any(shutil.which(name) for name in compilers):
        raise InputError("device 'cuda' needs a C compiler, for Triton", "Install gcc, or set CC to one")
    if not Path(sysconfig.get_path("include", "posix_prefix"), "Python.h").is_file():
        remedy = "Install them, as with the package python3-dev, or use device 'cpu'"
        raise InputError("device 'cuda' needs Python's headers (Python.h), for Triton", remedy)
