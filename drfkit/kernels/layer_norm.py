"""The end of an R-GIN layer."""

import numpy as np
import torch.nn.functional as F
from numba import prange
from torch import Tensor

from .compiling import leaf, parallel, threads
from .dispatch import Pullback, fused_by
from .lanes import LANES, aligned, elu, get, load, minimum, padded, put, splat, store, total
from .memory import Array, empty, zeros
from .terms import EPS


@leaf
def _standardise(x: Array, v: int, ones: Array, row: Array) -> np.float32:
    """row[0] = ELU(x[v]), and row[1] the same less its mean. Returns the inverse of its deviation."""
    summed, squares, width = splat(0.0), splat(0.0), np.float32(x.shape[1])
    for h in range(0, x.shape[1], LANES):
        value = elu(load(x, (v, h)))
        put(row, (0, h), value)
        summed = summed + value
    mean = total(summed) / width
    for h in range(0, x.shape[1], LANES):
        gap = get(row, (0, h)) - mean * load(ones, (h,))
        put(row, (1, h), gap)
        squares = squares + gap * gap
    return np.float32(1) / np.sqrt(total(squares) / width + np.float32(EPS))


@parallel
def _forward(x: Array, scale: Array, shift: Array, ones: Array, out: Array, tasks: int) -> None:
    for task in prange(tasks):
        row = aligned(2, len(ones))
        for v in range(task * len(x) // tasks, (task + 1) * len(x) // tasks):
            inverse = _standardise(x, v, ones, row)
            for h in range(0, len(ones), LANES):
                store(out, (v, h), get(row, (1, h)) * inverse * load(scale, (h,)) + load(shift, (h,)))


@parallel
def _backward(x: Array, scale: Array, ones: Array, grad: Array, dx: Array, sums: Array) -> None:
    tasks, width = len(sums), np.float32(len(ones))
    for task in prange(tasks):
        row = aligned(2, len(ones))
        for v in range(task * len(x) // tasks, (task + 1) * len(x) // tasks):
            inverse, plain, along = _standardise(x, v, ones, row), splat(0.0), splat(0.0)
            for h in range(0, len(ones), LANES):
                g, unit = load(grad, (v, h)), get(row, (1, h)) * inverse
                put(sums, (task, 0, h), get(sums, (task, 0, h)) + g * unit)
                put(sums, (task, 1, h), get(sums, (task, 1, h)) + g)
                plain, along = plain + g * load(scale, (h,)), along + g * load(scale, (h,)) * unit
            to_mean, to_variance = total(plain) / width, total(along) / width * inverse
            for h in range(0, len(ones), LANES):
                dvalue = load(grad, (v, h)) * load(scale, (h,)) - to_mean - to_variance * get(row, (1, h))
                store(dx, (v, h), inverse * dvalue * (minimum(0.0, get(row, (0, h))) + 1.0))


def _fused(x: Array, scale: Array, shift: Array) -> tuple[Array, Pullback]:
    def pullback(grad: Array) -> tuple[Array, ...]:
        dx, sums = empty(*x.shape), zeros(threads(), 2, padded(len(scale)))
        _backward(x, scale, ones, grad, dx, sums)
        return dx, *sums.sum(0)[:, : len(scale)]

    out, ones = empty(*x.shape), np.ones_like(scale)
    _forward(x, scale, shift, ones, out, threads())
    return out, pullback


@fused_by(_fused)
def elu_norm(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """LayerNorm(ELU(x)), for x [n, d]."""
    return F.layer_norm(F.elu(x), scale.shape, scale, shift, EPS)
