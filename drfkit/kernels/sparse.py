"""A sparse matrix times node states, where the matrix's entries may be learned."""

import functools

import numpy as np
import scipy.sparse as sp
import torch
from numba import prange
from torch import Tensor

from .dispatch import Array, Pullback, empty, fused_by, parallel
from .features import multiply
from .lanes import LANES, load, splat, total


class Operator:
    """A matrix [receivers, sources]. Its entries, row by row, are `source`, `receiver` and `values` on `device`."""

    def __init__(self, matrix: sp.sparray, device: torch.device) -> None:
        csr = sp.csr_array(matrix)
        self.shape, self.rows = csr.shape, (csr.indptr.astype(np.uint64), csr.indices.astype(np.uint32))
        self.receiver = torch.from_numpy(np.repeat(np.arange(csr.shape[0]), np.diff(csr.indptr))).to(device)
        self.source = torch.tensor(csr.indices, dtype=torch.long, device=device)
        self.values = torch.tensor(csr.data, dtype=torch.float32, device=device)

    @functools.cached_property
    def columns(self) -> tuple[Array, Array, Array]:
        """The transpose's rows, and where each of its entries stands among ours."""
        start, source = (part.astype(np.int64) for part in self.rows)
        turned = sp.csr_array((np.arange(len(source)), source, start), shape=self.shape).tocsc()
        return turned.indptr.astype(np.uint64), turned.indices.astype(np.uint32), turned.data

    def __call__(self, h: Tensor, values: Tensor | None = None) -> Tensor:
        """Σ_e values[e] h[source[e]] for each receiver: h [sources, d] gives [receivers, d]."""
        values = self.values.to(h.dtype) if values is None else values
        return _spread(h, values, self, values.requires_grad)


@parallel
def _entry_gradient(start: Array, source: Array, h: Array, grad: Array, out: Array) -> None:
    for v in prange(len(grad)):
        for e in range(start[v], start[v + 1]):
            product = splat(0.0)
            for c in range(0, h.shape[1], LANES):
                product = product + load(grad, (v, c)) * load(h, (source[e], c))
            out[e] = total(product)


def _fused(h: Array, values: Array, operator: Operator, learned: bool) -> tuple[Array, Pullback]:
    def pullback(grad: Array) -> tuple[Array, Array]:
        (start, receiver, place), dh, dvalues = operator.columns, empty(*h.shape), np.empty_like(values)
        multiply(start, receiver, values[place], grad[None], dh[None])
        if learned:
            _entry_gradient(*operator.rows, h, grad, dvalues)
        return dh, dvalues

    if (len(h), len(values)) != (operator.shape[1], len(operator.source)):
        raise ValueError(f"{len(h)} states and {len(values)} entries do not fit a matrix of shape {operator.shape}.")
    out = empty(operator.shape[0], h.shape[1])
    multiply(*operator.rows, values, h[None], out[None])
    return out, pullback


@fused_by(_fused)
def _spread(h: Tensor, values: Tensor, operator: Operator, learned: bool) -> Tensor:
    messages = values.unsqueeze(1) * h.index_select(0, operator.source)
    return h.new_zeros(operator.shape[0], h.size(1)).index_add(0, operator.receiver, messages)
