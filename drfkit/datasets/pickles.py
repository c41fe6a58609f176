"""Read a data set's pickle without letting it run code."""

import io
import pickle
from pathlib import Path
from typing import Any

import torch


class _ArraysOnly(pickle.Unpickler):
    """Reads arrays and tensors, and runs nothing else that a pickle asks for."""

    ALLOWED = ("ndarray", "dtype", "_reconstruct", "scalar", "_frombuffer", "_rebuild_tensor_v2", "OrderedDict")
    MODULES = ("numpy", "numpy._core.multiarray", "numpy._core.numeric", "torch._utils", "collections")

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core", "numpy._core")
        if (module, name) == ("torch.storage", "_load_from_bytes"):
            return lambda data: torch.load(io.BytesIO(data), weights_only=True)
        if module in self.MODULES and name in self.ALLOWED:
            return super().find_class(module, name)
        raise pickle.UnpicklingError(f"The file asks to run {module}.{name}, which no data set needs.")


def unpickle(path: Path) -> Any:
    with path.open("rb") as file:
        return _ArraysOnly(file).load()
