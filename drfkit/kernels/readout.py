"""The MAX readout."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from .dispatch import Array, Pullback, empty, fused_by, parallel
from .lanes import LANES, if_equal, load, maximum, splat, store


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


@fused_by(_fused)
def graph_max(h: Tensor, ptr: Tensor) -> Tensor:
    """Each channel's maximum over the rows ptr[g]:ptr[g + 1] of h [n, d]. Ties share the gradient."""
    graph = torch.repeat_interleave(ptr.diff()).unsqueeze(1).expand_as(h)
    return h.new_full((len(ptr) - 1, h.size(1)), -torch.inf).scatter_reduce(0, graph, h, "amax")
