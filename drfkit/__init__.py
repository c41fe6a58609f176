"""drfkit: what a graph neural network can see, reproduced and ready for your own graphs."""

import importlib
import warnings
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

# PyG's import raises this, about two classes of its own that work all the same.
warnings.filterwarnings("ignore", "`torch.jit.script` is not supported", FutureWarning)

if TYPE_CHECKING:
    from .baselines.registry import register_model as register_model
    from .datasets import load as load
    from .drew.model import DRew as DRew
    from .drew.shells import HopShells as HopShells
    from .explore import compare as compare
    from .explore import load_runs as load_runs
    from .metrics.smooth_mpnn import SmoothMPNN as SmoothMPNN
    from .mpnndrf.model import GraphMpnnDRF as GraphMpnnDRF
    from .mpnndrf.model import MpnnDRF as MpnnDRF
    from .mpnndrf.neighbours import register_rewiring as register_rewiring
    from .mpnndrf.space import Architecture as Architecture
    from .mpnndrf.space import Space as Space
    from .own.diagnosis import diagnose as diagnose
    from .own.read import read_graph as read_graph
    from .searching.search import search as search
    from .searching.train import train as train

# Imported on first use, so that `drfkit --help` does not wait for torch.
_HOMES = {
    "Architecture": "mpnndrf.space",
    "DRew": "drew.model",
    "GraphMpnnDRF": "mpnndrf.model",
    "HopShells": "drew.shells",
    "MpnnDRF": "mpnndrf.model",
    "SmoothMPNN": "metrics.smooth_mpnn",
    "Space": "mpnndrf.space",
    "compare": "explore",
    "diagnose": "own.diagnosis",
    "load": "datasets",
    "load_runs": "explore",
    "read_graph": "own.read",
    "register_model": "baselines.registry",
    "register_rewiring": "mpnndrf.neighbours",
    "search": "searching.search",
    "train": "searching.train",
}
_MODULES = ("datasets", "encodings", "kernels", "metrics", "plans", "reporting", "rewiring")
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f".{name}", __name__)
    if name in _HOMES:
        return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module 'drfkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
