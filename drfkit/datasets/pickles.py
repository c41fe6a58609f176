"""Read a data set's pickle without letting it run code."""

import functools
import io
import pickle
from collections import defaultdict
from pathlib import Path
from typing import Any, ClassVar

import scipy.sparse as sp
import torch
from tqdm import tqdm

QUIET_SECONDS = 2


class _ArraysOnly(pickle.Unpickler):
    """Reads arrays and tensors, and runs nothing else that a pickle asks for."""

    ALLOWED = ("ndarray", "dtype", "_reconstruct", "scalar", "_frombuffer", "_rebuild_tensor_v2", "OrderedDict")
    MODULES = ("numpy", "numpy._core.multiarray", "numpy._core.numeric", "torch._utils", "collections")
    OF_PYTHON_2: ClassVar[dict[tuple[str, str], Any]] = {  # in Planetoid's files
        ("scipy.sparse.csr", "csr_matrix"): sp.csr_matrix,
        ("collections", "defaultdict"): defaultdict,
        ("__builtin__", "list"): list,
    }

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core", "numpy._core")
        if (module, name) == ("torch.storage", "_load_from_bytes"):
            return lambda data: torch.load(io.BytesIO(data), weights_only=True)
        if (module, name) in self.OF_PYTHON_2:
            return self.OF_PYTHON_2[module, name]
        if module in self.MODULES and name in self.ALLOWED:
            return super().find_class(module, name)
        raise pickle.UnpicklingError(f"The file asks to run {module}.{name}, which no data set needs.")


class _TensorsLater(_ArraysOnly):
    def find_class(self, module: str, name: str) -> Any:
        build = super().find_class(module, name)
        if name == "_load_from_bytes":
            return lambda data: functools.partial(build, data)
        if name == "_rebuild_tensor_v2":
            return lambda storage, *layout: lambda: build(storage(), *layout)
        return build


def unpickle(path: Path, lazy: bool = False) -> Any:
    """With `lazy`, each tensor comes as a function that builds it. Building them is nearly all of the time."""
    bar = {"total": path.stat().st_size, "desc": f"Reading {path.name}", "delay": QUIET_SECONDS}
    with path.open("rb") as file, tqdm.wrapattr(file, "read", **bar) as watched:
        return (_TensorsLater if lazy else _ArraysOnly)(watched, encoding="latin1").load()
