"""The MAX and SUM readouts."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from .compiling import parallel
from .dispatch import Pullback, fused_by
from .lanes import LANES, if_equal, load, maximum, splat, store
from .memory import Array, empty


@parallel
def _forward(h: Array, ptr: Array, out: Array) -> None:
    for g in prange(len(out)):
        for c in range(0, h.shape[1], LANES):
            top = splat(-np.inf)
            for v in range(ptr[g], ptr[g + 1]):
                top = maximum(top, load(h, (v, c)))
            store(out, (g, c), top)


@parallel
def _backward(h: Array, ptr: Array, out: Array, grad: Array, dh: Array) -> None:
    for g in prange(len(out)):
        for c in range(0, h.shape[1], LANES):
            top, ties = load(out, (g, c)), splat(0.0)
            for v in range(ptr[g], ptr[g + 1]):
                ties = ties + if_equal(load(h, (v, c)), top, 1.0)
            share = load(grad, (g, c)) / ties
            for v in range(ptr[g], ptr[g + 1]):
                store(dh, (v, c), if_equal(load(h, (v, c)), top, share))


def _fused(h: Array, ptr: Array) -> tuple[Array, Pullback]:
    def pullback(grad: Array) -> tuple[Array]:
        dh = empty(*h.shape)
        _backward(h, ptr, out, grad, dh)
        return (dh,)

    out = empty(len(ptr) - 1, h.shape[1])
    _forward(h, ptr, out)
    return out, pullback


@fused_by(_fused, reads_output=True)
def graph_max(h: Tensor, ptr: Tensor) -> Tensor:
    """Each channel's maximum over the rows ptr[g]:ptr[g + 1] of h [n, d]. Ties share the gradient."""
    graph = torch.repeat_interleave(ptr.diff()).unsqueeze(1).expand_as(h)
    return h.new_full((len(ptr) - 1, h.size(1)), -torch.inf).scatter_reduce(0, graph, h, "amax")


@parallel
def _add_up(h: Array, ptr: Array, out: Array) -> None:
    for g in prange(len(out)):
        out[g].fill(0)
        for v in range(ptr[g], ptr[g + 1]):
            for c in range(0, h.shape[1], LANES):
                store(out, (g, c), load(out, (g, c)) + load(h, (v, c)))


@parallel
def _hand_out(grad: Array, ptr: Array, dh: Array) -> None:
    for g in prange(len(grad)):
        for v in range(ptr[g], ptr[g + 1]):
            for c in range(0, dh.shape[1], LANES):
                store(dh, (v, c), load(grad, (g, c)))


def _fused_sum(h: Array, ptr: Array, batch: Array) -> tuple[Array, Pullback]:
    def pullback(grad: Array) -> tuple[Array]:
        dh = empty(*shape)
        _hand_out(grad, ptr, dh)
        dh[ptr[-1] :] = 0
        return (dh,)

    out, shape = empty(len(ptr) - 1, h.shape[1]), h.shape
    _add_up(h, ptr, out)
    return out, pullback


@fused_by(_fused_sum)
def graph_sum(h: Tensor, ptr: Tensor, batch: Tensor) -> Tensor:
    """The sum of each graph's rows of h [n, d], given PyG's `ptr` and `batch`. Rows past the last graph are padding."""
    return h.new_zeros(len(ptr), h.size(1)).index_add_(0, batch, h)[:-1]


def graph_mean(h: Tensor, ptr: Tensor, batch: Tensor) -> Tensor:
    return graph_sum(h, ptr, batch) / ptr.diff().clamp(min=1).unsqueeze(1)
