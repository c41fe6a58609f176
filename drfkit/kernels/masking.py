"""Dropout's product, straight from the random bits."""

import numpy as np
from numba import prange
from torch import Tensor

from .dispatch import Array, Pullback, empty, fused_by, parallel


@parallel
def _mask(h: Array, draws: Array, least: int, scale: float, out: Array) -> None:
    for i in prange(len(h)):
        out[i] = h[i] * (np.float32(scale) if draws[i] >= least else np.float32(0))


def _fused(h: Array, draws: Array, least: int, scale: float) -> tuple[Array, Pullback]:
    def apply(values: Array) -> Array:
        out = empty(*values.shape)
        _mask(values.reshape(-1), draws.reshape(-1), least, scale, out.reshape(-1))
        return out

    return apply(h), lambda grad: (apply(grad),)


@fused_by(_fused)
def masked(h: Tensor, draws: Tensor, least: int, scale: float) -> Tensor:
    """scale · h where draws ≥ least, and zero elsewhere. draws has the shape of h."""
    return h * (draws >= least).to(h.dtype).mul_(scale)
