"""drfkit: what a graph neural network can see, reproduced and ready for your own graphs."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from .datasets import load as load
    from .models.baselines import register_model as register_model
    from .models.drew import DRew as DRew
    from .models.mpnn import SmoothMPNN as SmoothMPNN
    from .models.mpnndrf import GraphMpnnDRF as GraphMpnnDRF
    from .models.mpnndrf import MpnnDRF as MpnnDRF
    from .models.neighbours import register_rewiring as register_rewiring
    from .models.space import Architecture as Architecture
    from .models.space import Space as Space
    from .nas.search import search as search
    from .own.read import read_graph as read_graph
    from .reporting.diagnosis import diagnose as diagnose
    from .reporting.explore import compare as compare
    from .reporting.explore import load_runs as load_runs
    from .shells import HopShells as HopShells

# Imported on first use, so that `drfkit --help` does not wait for torch.
_HOMES = {
    "Architecture": "models.space",
    "DRew": "models.drew",
    "GraphMpnnDRF": "models.mpnndrf",
    "HopShells": "shells",
    "MpnnDRF": "models.mpnndrf",
    "SmoothMPNN": "models.mpnn",
    "Space": "models.space",
    "compare": "reporting.explore",
    "diagnose": "reporting.diagnosis",
    "load": "datasets",
    "load_runs": "reporting.explore",
    "read_graph": "own.read",
    "register_model": "models.baselines",
    "register_rewiring": "models.neighbours",
    "search": "nas.search",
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
