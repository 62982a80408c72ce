"""Learning from densities: probabilistic neural networks, kernel regression and density estimation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from parzen.estimators.density import ParzenDensity
    from parzen.estimators.grnn import GRNNRegressor
    from parzen.estimators.pnn import PNNClassifier
    from parzen.estimators.srde_classifier import SRDEClassifier
    from parzen.estimators.srde_density import SRDEDensity
    from parzen.estimators.srde_regressor import SRDERegressor
    from parzen.store.model_file import load, save
    from parzen.store.onnx.export import to_onnx

__version__ = "0.3.0"

__all__ = [
    "GRNNRegressor",
    "PNNClassifier",
    "ParzenDensity",
    "SRDEClassifier",
    "SRDEDensity",
    "SRDERegressor",
    "load",
    "save",
    "to_onnx",
]

# Imported on first use, so that the command line starts without Numba or scikit-learn.
_MODULES = {
    "load": "store.model_file",
    "save": "store.model_file",
    "to_onnx": "store.onnx.export",
    "PNNClassifier": "estimators.pnn",
    "GRNNRegressor": "estimators.grnn",
    "ParzenDensity": "estimators.density",
    "SRDEClassifier": "estimators.srde_classifier",
    "SRDERegressor": "estimators.srde_regressor",
    "SRDEDensity": "estimators.srde_density",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'parzen' has no attribute {name!r}")
    return getattr(import_module(f"parzen.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
