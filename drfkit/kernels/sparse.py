"""A sparse matrix times node states, where the matrix's entries may be learned, as by attention."""

import functools

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from numba import prange
from torch import Tensor
from torch_geometric.utils import softmax

from .compiling import parallel, serial
from .dispatch import Pullback, fused_by
from .features import ROWS, multiply
from .lanes import LANES, exp, load, splat, store, total
from .memory import Array, empty

LEAK = np.float32(0.2)  # of the attention's LeakyReLU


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

    def attention(self, at_v: Tensor, at_u: Tensor) -> Tensor:
        """For each entry (v, u), the softmax within its row of LeakyReLU(at_v[v] + at_u[u])."""
        if (*at_v.shape, *at_u.shape) != self.shape:
            raise ValueError(f"Scores {list(at_v.shape)} and {list(at_u.shape)} do not fit a matrix of {self.shape}.")
        return _attention(at_v, at_u, self)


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
        multiply(start, receiver, values.take(place), grad[None], dh[None])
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


@parallel
def _softmax(start: Array, source: Array, at_v: Array, at_u: Array, out: Array) -> None:
    for task in prange(-(-len(at_v) // ROWS)):
        first, last = task * ROWS, min(len(at_v), (task + 1) * ROWS)
        for v in range(first, last):
            top = np.float32(-np.inf)
            for e in range(start[v], start[v + 1]):
                z = at_v[v] + at_u[source[e]]
                out[e] = max(z, LEAK * z)
                top = max(top, out[e])
            for e in range(start[v], start[v + 1]):
                out[e] -= top
        own = out[start[first] : start[last]]  # rows are short, so a vector spans several
        for i in range(0, len(own), LANES):
            store(own, (i,), exp(load(own, (i,))))
        for v in range(first, last):
            mass = np.float32(0)
            for e in range(start[v], start[v + 1]):
                mass += out[e]
            for e in range(start[v], start[v + 1]):
                out[e] /= mass


@serial
def _through_softmax(
    start: Array, source: Array, at_v: Array, at_u: Array, out: Array, grad: Array
) -> tuple[Array, Array]:
    """On one thread, since any row may add to a source's gradient."""
    dv, du = np.zeros_like(at_v), np.zeros_like(at_u)
    for v in range(len(at_v)):
        mean = summed = np.float32(0)
        for e in range(start[v], start[v + 1]):
            mean += out[e] * grad[e]
        for e in range(start[v], start[v + 1]):
            d = out[e] * (grad[e] - mean) * max(LEAK, np.float32(at_v[v] + at_u[source[e]] > 0))
            summed += d
            du[source[e]] += d
        dv[v] = summed
    return dv, du


def _fused_attention(at_v: Array, at_u: Array, operator: Operator) -> tuple[Array, Pullback]:
    out = empty(len(operator.source))
    _softmax(*operator.rows, at_v, at_u, out)
    return out, lambda grad: _through_softmax(*operator.rows, at_v, at_u, out, grad)


@fused_by(_fused_attention, reads_output=True)
def _attention(at_v: Tensor, at_u: Tensor, operator: Operator) -> Tensor:
    logits = at_v.index_select(0, operator.receiver) + at_u.index_select(0, operator.source)
    return softmax(F.leaky_relu(logits, float(LEAK)), operator.receiver, num_nodes=len(at_v))
