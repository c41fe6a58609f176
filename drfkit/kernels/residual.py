"""The end of a DRew-GCN layer."""

import numpy as np
import torch.nn.functional as F
from numba import prange
from torch import Tensor

from .dispatch import Array, Pullback, empty, fused_by, parallel
from .hop_sum import SHORTEST
from .lanes import LANES, if_greater, load, maximum, splat, store, total


@parallel
def _unit_sum(x: Array, y: Array, times: float, out: Array, length: Array) -> None:
    for v in prange(len(x)):
        squares = splat(0.0)
        for h in range(0, x.shape[1], LANES):
            value = load(x, (v, h)) + times * maximum(0.0, load(y, (v, h)))
            squares = squares + value * value
        length[v] = np.sqrt(total(squares))
        factor = np.float32(1) / max(length[v], np.float32(SHORTEST))
        for h in range(0, x.shape[1], LANES):
            store(out, (v, h), factor * (load(x, (v, h)) + times * maximum(0.0, load(y, (v, h)))))


@parallel
def _unit_sum_backward(y: Array, times: float, out: Array, length: Array, grad: Array, dx: Array, dy: Array) -> None:
    for v in prange(len(y)):
        dot = splat(0.0)
        for h in range(0, y.shape[1], LANES):
            dot = dot + load(grad, (v, h)) * load(out, (v, h))
        radial = total(dot) if length[v] > SHORTEST else np.float32(0)
        factor = np.float32(1) / max(length[v], np.float32(SHORTEST))
        for h in range(0, y.shape[1], LANES):
            d = factor * (load(grad, (v, h)) - radial * load(out, (v, h)))
            store(dx, (v, h), d)
            store(dy, (v, h), if_greater(load(y, (v, h)), 0.0, times * d))


def _fused_residual(x: Array, y: Array, times: float) -> tuple[Array, Pullback]:
    def pullback(grad: Array) -> tuple[Array, Array]:
        dx, dy = empty(*x.shape), empty(*x.shape)
        _unit_sum_backward(y, float(times), out, length, grad, dx, dy)
        return dx, dy

    out, length = empty(*x.shape), empty(len(x))
    _unit_sum(x, y, float(times), out, length)
    return out, pullback


@fused_by(_fused_residual)
def unit_residual(x: Tensor, y: Tensor, times: float) -> Tensor:
    """N(x + ReLU(times · y)) for a positive `times`, where N scales each row to unit length."""
    return F.normalize(x + times * y.relu(), eps=SHORTEST)
