"""Dropout's product, straight from the random bits, alone or at the end of the tuned GCN's layer."""

import numpy as np
import torch.nn.functional as F
from numba import prange
from torch import Tensor

from .compiling import parallel, threads
from .dispatch import Pullback, fused_by
from .lanes import LANES, Vector, absolute, exp, if_greater, inline, integers, load, padded, store
from .memory import Array, empty, zeros


@parallel
def count_bits(key: int, out: Array) -> None:
    """Fill a uint64 array with SplitMix64's stream from `key`, of which any stretch can be made by itself."""
    for i in prange(len(out)):
        z = np.uint64(key) + np.uint64(i) * np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        out[i] = z ^ (z >> np.uint64(31))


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


@inline
def _normal(z: Vector) -> tuple[Vector, Vector]:
    """The normal distribution Φ(z), to 1e-7 by formula 26.2.17 of Abramowitz and Stegun, and its density."""
    density, t = 0.3989422804014327 * exp(-0.5 * z * z), 1.0 / (1.0 + 0.2316419 * absolute(z))
    tail = density * t * (0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))))
    return tail + if_greater(z, 0.0, 1.0 - 2.0 * tail), density


@parallel
def _add_gelu(h: Array, y: Array, bias: Array, draws: Array, least: int, scale: float, out: Array) -> None:
    for v in prange(len(h)):
        for c in range(0, h.shape[1], LANES):
            z, kept = load(y, (v, c)) + load(bias, (c,)), if_greater(integers(draws, (v, c)), least - 1, scale)
            store(out, (v, c), load(h, (v, c)) + kept * z * _normal(z)[0])


@parallel
def _through_gelu(
    y: Array, bias: Array, draws: Array, least: int, scale: float, grad: Array, dy: Array, sums: Array
) -> None:
    n, tasks = len(y), len(sums)
    for task in prange(tasks):
        for v in range(task * n // tasks, (task + 1) * n // tasks):
            for c in range(0, y.shape[1], LANES):
                z, kept = load(y, (v, c)) + load(bias, (c,)), if_greater(integers(draws, (v, c)), least - 1, scale)
                below, density = _normal(z)
                d = kept * load(grad, (v, c)) * (below + z * density)
                store(dy, (v, c), d)
                store(sums, (task, c), load(sums, (task, c)) + d)


def _fused_gelu(h: Array, y: Array, bias: Array, draws: Array, least: int, scale: float) -> tuple[Array, Pullback]:
    def pullback(grad: Array) -> tuple[Array, Array, Array]:
        dy, sums = empty(*y.shape), zeros(threads(), padded(len(bias)))
        _through_gelu(y, bias, draws, least, scale, grad, dy, sums)
        return grad, dy, sums.sum(0)[: len(bias)]

    out = empty(*h.shape)
    _add_gelu(h, y, bias, draws, least, scale, out)
    return out, pullback


@fused_by(_fused_gelu)
def gelu_residual(h: Tensor, y: Tensor, bias: Tensor, draws: Tensor, least: int, scale: float) -> Tensor:
    """h + `masked`(GELU(y + bias)), for h and y [n, d] and int16 draws."""
    return h + masked(F.gelu(y + bias), draws, least, scale)
