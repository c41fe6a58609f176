"""The first linear layer, which costs only as much as the features have non-zero entries."""

import functools
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from numba import prange
from torch import Tensor

from .compiling import parallel
from .dispatch import Pullback, fused_by
from .lanes import LANES, load, splat, store
from .memory import Array, empty

ROWS = 64  # in one task

Rows = tuple[Array, Array, Array]


def rows_of(matrix: sp.sparray) -> Rows:
    """CSR arrays for a kernel. Unsigned indices spare numba a test for negative ones at each access."""
    csr = sp.csr_array(matrix)
    return csr.indptr.astype(np.uint64), csr.indices.astype(np.uint32), csr.data.astype(np.float32)


def sparse_matrix(x: Tensor) -> sp.csr_array:
    """A dense [n, F] tensor as a scipy matrix, which the caller must not change."""
    return x.matrix if _is_sparse(x) else _scan(x)  # type: ignore[attr-defined]


def _scan(x: Tensor) -> sp.csr_array:
    values = x.detach().cpu().numpy()
    rows, columns = np.divmod(np.flatnonzero(values != 0), values.shape[1])
    return sp.csr_array((values[rows, columns], (rows, columns)), shape=values.shape)


class Features(Tensor):
    """A dense [n, F] tensor that remembers its non-zero entries.

    It behaves as any tensor, but `F.linear` on it takes the sparse path. So a stock PyG model gets that speed in
    its first layer unchanged.
    """

    @functools.cached_property
    def matrix(self) -> sp.csr_array:
        return _scan(self)

    @functools.cached_property
    def rows(self) -> Rows:
        return rows_of(self.matrix)

    @functools.cached_property
    def columns(self) -> Rows:
        return rows_of(self.matrix.T)

    @classmethod
    def of(cls, x: Tensor) -> Tensor:
        """Wrap x without a copy, unless it needs a gradient, which the sparse path does not compute."""
        if _is_sparse(x) or x.requires_grad or x.is_inference():
            return x
        features = x.as_subclass(cls)
        features.version = features._version  # type: ignore[attr-defined]
        return features

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is F.linear and not kwargs and _is_sparse(args[0]) and args[1].dim() == 2:
            x, weight, *bias = args
            out = project(weight.T.unsqueeze(0), x)[0]
            return out + bias[0] if bias and bias[0] is not None else out
        with torch._C.DisableTorchFunctionSubclass():
            return func(*args, **(kwargs or {}))


def _is_sparse(x: Tensor) -> bool:
    return isinstance(x, Features) and not x.requires_grad and getattr(x, "version", None) == x._version


@parallel
def multiply(start: Array, index: Array, value: Array, dense: Array, out: Array) -> None:
    """out[r] = CSR matrix times dense[r]: [R, F, H] to [R, n, H]."""
    runs, n, width = out.shape
    chunks = -(-n // ROWS)
    for task in prange(runs * chunks):
        r, chunk = divmod(np.int64(task), chunks)
        for v in range(chunk * ROWS, min(n, (chunk + 1) * ROWS)):
            if width <= LANES:  # as class scores are
                a = splat(0.0)
                for e in range(start[v], start[v + 1]):
                    a = a + splat(value[e]) * load(dense, (r, index[e], 0))
                store(out, (r, v, 0), a)
                continue
            for h in range(0, width, 4 * LANES):
                i, j, k = h + LANES, h + 2 * LANES, h + 3 * LANES
                a = b = c = d = splat(0.0)
                for e in range(start[v], start[v + 1]):
                    f, x = index[e], splat(value[e])
                    a, b = a + x * load(dense, (r, f, h)), b + x * load(dense, (r, f, i))
                    c, d = c + x * load(dense, (r, f, j)), d + x * load(dense, (r, f, k))
                store(out, (r, v, h), a)
                store(out, (r, v, i), b)
                store(out, (r, v, j), c)
                store(out, (r, v, k), d)


def _fused_project(weight: Array, x: list[Features]) -> tuple[Array, Pullback]:
    def pullback(grad: Array) -> tuple[Array]:
        dweight = empty(*weight.shape)
        multiply(*x[0].columns, grad, dweight)
        return (dweight,)

    out = empty(len(weight), len(x[0].rows[0]) - 1, weight.shape[2])
    multiply(*x[0].rows, weight, out)
    return out, pullback


@fused_by(_fused_project)
def _project(weight: Tensor, x: list[Tensor]) -> Tensor:  # in a list, so that the rule receives x as it is
    return x[0] @ weight


def project(weight: Tensor, x: Tensor) -> Tensor:
    """X W for each run: weight [R, F, H] and x [n, F] give [R, n, H]. Sparse if x is `Features`."""
    if x.size(1) != weight.size(1):
        raise ValueError(f"x has {x.size(1)} features, but the model takes {weight.size(1)}.")
    return _project(weight, [x]) if _is_sparse(x) else x @ weight
