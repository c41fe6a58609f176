"""Checks on what users pass in. Each raises a ValueError that names the argument, the rule and the value."""

import difflib
import functools
import math
import numbers
import re
from collections.abc import Collection
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from .kernels.features import Features, sparse_matrix

MAX_DENSE_NODES = 8000


def known(kind: str, name: Any, legal: Collection[str]) -> str:
    """The member of `legal` that `name` spells, in any letter case and with - or _."""
    spelling = {option.lower().replace("-", "_"): option for option in legal}
    text = str(name).strip().lower().replace("-", "_")
    if text in spelling:
        return spelling[text]
    close = difflib.get_close_matches(text, spelling, n=1)
    hint = f" Did you mean {spelling[close[0]]!r}?" if close else ""
    raise ValueError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(legal)}.")


def name(kind: str, value: Any) -> str:
    """One that can be part of a file's name."""
    if not isinstance(value, str) or not re.fullmatch(r"\w[\w.+-]*", value):
        raise ValueError(f"A {kind}'s name must be text of letters, digits and _ . + -, not {value!r}.")
    return value


def whole(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def wholes(name: str, values: Any, least: int = 1) -> tuple[int, ...]:
    """One whole number or several, without repeats."""
    values = values.tolist() if isinstance(values, Tensor | np.ndarray) else values
    several = [values] if isinstance(values, str) or not hasattr(values, "__iter__") else list(values)
    if not several:
        raise ValueError(f"{name} is empty.")
    return tuple(dict.fromkeys(whole(name, value, least) for value in several))


def number(name: str, value: Any, *, positive: bool = False, below: float = math.inf) -> float:
    """A number in [0, below), or in (0, below) if `positive`."""
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not real or not 0 <= value < below or (positive and value == 0):
        raise ValueError(f"{name} must be a number in {'(' if positive else '['}0, {below}), not {value!r}.")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return value


def delay(nu: Any) -> float | Literal["wrapped"]:
    """DRew's ν: a whole number from 1 on, infinity, or "wrapped"."""
    if isinstance(nu, str) and nu.lower() == "wrapped":
        return "wrapped"
    if isinstance(nu, str) and nu.lower() in ("inf", "infinity"):
        return math.inf
    if (
        isinstance(nu, bool)
        or not isinstance(nu, numbers.Real)
        or not (nu == math.inf or (float(nu) >= 1 and nu % 1 == 0))
    ):
        raise ValueError(f"nu must be a whole number of at least 1, or math.inf for no delay, not {nu!r}.")
    return math.inf if nu == math.inf else int(float(nu))


def integral(tensor: Tensor) -> bool:
    return not (tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool)


def describe(value: Any) -> str:
    return f"a {value.dtype} tensor of shape {list(value.shape)}" if isinstance(value, Tensor) else type(value).__name__


def edges(edge_index: Any, num_nodes: int, name: str = "edge_index") -> Tensor:
    """A [2, E] tensor of node numbers below `num_nodes`, as int64."""
    whole("num_nodes", num_nodes)
    shaped = isinstance(edge_index, Tensor) and edge_index.dim() == 2 and len(edge_index) == 2
    if not shaped or not (integral(edge_index) or edge_index.numel() == 0):
        raise ValueError(f"{name} must be an integer tensor of shape [2, edges], not {describe(edge_index)}.")
    if edge_index.numel() and not 0 <= int(edge_index.min()) <= int(edge_index.max()) < num_nodes:
        outside = edge_index[(edge_index < 0) | (edge_index >= num_nodes)]
        raise ValueError(f"{name} has an edge at node {int(outside[0])}, but the nodes run from 0 to {num_nodes - 1}.")
    return edge_index.long()


def boundaries(batch: Any, num_nodes: int) -> np.ndarray:
    """Where each graph's nodes start, and the last one's end, from PyG's `batch`. None is one graph."""
    if batch is None:
        return np.array([0, num_nodes])
    if not isinstance(batch, Tensor) or batch.shape != (num_nodes,) or not integral(batch):
        raise ValueError(f"batch must give the graph of each of {num_nodes} nodes, not {describe(batch)}.")
    if batch[0] < 0 or (batch.diff() < 0).any():
        raise ValueError("batch must be sorted and not negative, as PyG's Batch makes it.")
    return np.concatenate([[0], batch.bincount().cumsum(0).cpu().numpy()])


def typed_edges(data: Any, types: int) -> tuple[Tensor, Tensor]:
    """`edge_index` and `edge_type`, with each typed edge once in each direction and no self loops."""
    (u, v), kind, n = edges(data.edge_index, data.num_nodes), getattr(data, "edge_type", None), data.num_nodes
    if (
        not isinstance(kind, Tensor)
        or kind.shape != u.shape
        or not integral(kind)
        or ((kind < 0) | (kind >= types)).any()
    ):
        raise ValueError(f"data.edge_type must give each of {len(u)} edges a type from 0 to {types - 1}.")
    keys = torch.cat([(kind.long() * n + v) * n + u, (kind.long() * n + u) * n + v])[(u != v).repeat(2)].unique()
    return torch.stack([keys % n, keys // n % n]), keys // (n * n)


def features(x: Any, dtype: torch.dtype = torch.float32) -> Tensor:
    """A finite [n, F] tensor, as `Features`."""
    if not isinstance(x, Tensor) or x.dim() != 2 or 0 in x.shape:
        raise ValueError(f"The node features x must be a tensor of shape [nodes, features], not {describe(x)}.")
    x = Features.of((x if x.layout == torch.strided else x.to_dense()).to(dtype))
    matrix = sparse_matrix(x)
    bad = np.flatnonzero(~np.isfinite(matrix.data))
    if len(bad):
        node, column = np.searchsorted(matrix.indptr, bad[0], side="right") - 1, matrix.indices[bad[0]]
        raise ValueError(
            f"The node features x hold {len(bad)} NaN or infinite values, the first at node {node}, column {column}."
        )
    return x


def differentiable(x: Any) -> Tensor:
    """A copy of the features that records gradients."""
    if isinstance(x, Tensor) and not x.is_floating_point():
        raise ValueError(f"Derivatives need floating-point features x, not {describe(x)}.")
    features(x)
    return x.detach().clone().requires_grad_()


def all_pairs_fit(num_nodes: int, chosen: Any, name: str = "pairs") -> None:
    if chosen is None and whole("num_nodes", num_nodes) > MAX_DENSE_NODES:
        size = f"{8 * num_nodes**2 / 1e9:.1f} GB a matrix"
        raise ValueError(
            f"All pairs of {num_nodes:,} nodes take {size}; the limit is {MAX_DENSE_NODES:,}. Pass {name}."
        )


@functools.cache
def _mention_gpu() -> None:
    if torch.cuda.device_count():  # unlike `is_available`, it does not start CUDA
        print("A GPU is visible, but this runs on the CPU. Set device to cuda to use it.", flush=True)


def device(name: str | torch.device) -> torch.device:
    """`auto` is the CPU, where the tuned kernels are. Any other device must be present."""
    if name == "auto":
        _mention_gpu()
    try:
        wanted = torch.device("cpu" if name == "auto" else name)
    except RuntimeError, TypeError:
        raise ValueError(f"Unknown device {name!r}. Choose from: auto, cpu, cuda, cuda:0, cuda:1, ...") from None
    if wanted.type == "cpu":
        return wanted
    gpus = torch.cuda.device_count()
    if wanted.type != "cuda" or (wanted.index or 0) >= gpus:
        raise ValueError(f"Device {name!r} is not available: there is a CPU and {gpus} CUDA GPUs.")
    if not torch.cuda.is_available():
        raise ValueError(
            f"Device {name!r} is not available: CUDA does not start. Is the driver older than torch needs?"
        )
    torch.cuda.init()
    return wanted
