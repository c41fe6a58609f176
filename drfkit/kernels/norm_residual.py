"""The end of a residual layer: batch norm, ReLU, dropout and the sum."""

import numpy as np
import torch.nn.functional as F
from numba import prange
from torch import Tensor

from .compiling import parallel
from .dispatch import Pullback, fused_by
from .lanes import LANES, if_greater, integers, load, splat, store
from .masking import masked
from .memory import Array, empty
from .terms import EPS

CHUNK = 128  # rows in one task; few, so that sums in float32 stay accurate
CENTRE, INVERSE, SCALE, SHIFT = range(4)  # the rows of `norm`


@parallel
def _moments(y: Array, sums: Array) -> None:
    """sums [chunks, 2, d]: of y and of its square, about the first row, so that a large mean cancels nothing."""
    for chunk in prange(len(sums)):
        for c in range(0, y.shape[1], LANES):
            origin, first, second = load(y, (0, c)), splat(0.0), splat(0.0)
            for v in range(chunk * CHUNK, min(len(y), (chunk + 1) * CHUNK)):
                gap = load(y, (v, c)) - origin
                first, second = first + gap, second + gap * gap
            store(sums, (chunk, 0, c), first)
            store(sums, (chunk, 1, c), second)


@parallel
def _forward(h: Array, y: Array, norm: Array, draws: Array, least: int, factor: float, out: Array) -> None:
    for v in prange(len(y)):
        for c in range(0, y.shape[1], LANES):
            standard = (load(y, (v, c)) - load(norm, (CENTRE, c))) * load(norm, (INVERSE, c))
            z = standard * load(norm, (SCALE, c)) + load(norm, (SHIFT, c))
            kept = if_greater(integers(draws, (v, c)), least - 1, factor) if len(draws) else splat(1.0)
            store(out, (v, c), load(h, (v, c)) + z * if_greater(z, 0.0, kept))


@parallel
def _to_norm(
    y: Array, norm: Array, draws: Array, least: int, factor: float, grad: Array, dz: Array, sums: Array
) -> None:
    """dz is the gradient at the norm's output, and sums [chunks, 2, d] those of its scale and its shift."""
    for chunk in prange(len(sums)):
        for c in range(0, y.shape[1], LANES):
            dscale = dshift = splat(0.0)
            for v in range(chunk * CHUNK, min(len(y), (chunk + 1) * CHUNK)):
                standard = (load(y, (v, c)) - load(norm, (CENTRE, c))) * load(norm, (INVERSE, c))
                z = standard * load(norm, (SCALE, c)) + load(norm, (SHIFT, c))
                kept = if_greater(integers(draws, (v, c)), least - 1, factor) if len(draws) else splat(1.0)
                d = if_greater(z, 0.0, kept * load(grad, (v, c)))
                store(dz, (v, c), d)
                dscale, dshift = dscale + d * standard, dshift + d
            store(sums, (chunk, 0, c), dscale)
            store(sums, (chunk, 1, c), dshift)


@parallel
def _through_norm(y: Array, norm: Array, means: Array, dz: Array) -> None:
    """Turn dz into the gradient of y."""
    for v in prange(len(y)):
        for c in range(0, y.shape[1], LANES):
            standard = (load(y, (v, c)) - load(norm, (CENTRE, c))) * load(norm, (INVERSE, c))
            d = load(dz, (v, c)) - standard * load(means, (0, c)) - load(means, (1, c))
            store(dz, (v, c), d * load(norm, (INVERSE, c)) * load(norm, (SCALE, c)))


def _fused(
    h: Array, y: Array, affine: Array, running: Array, momentum: float, draws: Array | None, least: int, factor: float
) -> tuple[Array, Pullback]:
    (n, d), (mean, variance) = y.shape, running
    sums, mask = empty(-(-n // CHUNK), 2, d), (np.empty((0, d), np.int16) if draws is None else draws, least, factor)
    if momentum:
        _moments(y, sums)
        first, second = sums.sum(0, dtype=np.float64) / n
        mean, variance = y[0] + first, np.maximum(second - first**2, 0)
        running += momentum * (np.array([mean, variance * n / (n - 1)]) - running)
    norm, out = np.array([mean, (variance + EPS) ** -0.5, *affine], np.float32), empty(n, d)
    _forward(h, y, norm, *mask, out)

    def pullback(grad: Array) -> tuple[Array, Array, Array]:
        _to_norm(y, norm, *mask, grad, dy := empty(n, d), sums)
        daffine = sums.sum(0)
        _through_norm(y, norm, daffine * np.float32(bool(momentum) / n), dy)
        return grad, dy, daffine

    return out, pullback


@fused_by(_fused)
def norm_residual(
    h: Tensor,
    y: Tensor,
    affine: Tensor,
    running: Tensor,
    momentum: float,
    draws: Tensor | None,
    least: int,
    factor: float,
) -> Tensor:
    """h + `masked`(ReLU(BN(y))), for h and y [n, d]. Without `draws`, nothing is dropped.

    affine [2, d] is the norm's scale and shift, and running [2, d] its mean and variance. With a `momentum`, the norm
    takes y's own, and `running` moves towards them by that share.
    """
    mean, variance = running.detach().to(y.dtype)
    active = F.batch_norm(y, mean, variance, affine[0], affine[1], bool(momentum), momentum, EPS).relu()
    return h + (active if draws is None else masked(active, draws, least, factor))
