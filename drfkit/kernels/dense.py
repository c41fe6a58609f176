"""Per-node operations on a batch of runs.

Tensors are [runs, channels, nodes]: with nodes last, a vector holds 16 nodes however few the channels. torch's own
sums, products and exponentials round differently as the batch grows; these do not.
"""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from . import lanes
from .compiling import parallel
from .dispatch import Pullback, fused_by
from .lanes import LANES, load, maximum, splat, store, total
from .memory import Array, empty

CHUNK = 64 * LANES  # nodes in one task


@parallel
def _linear(x: Array, weight: Array, out: Array) -> None:
    runs, inputs, n = x.shape
    last, chunks = weight.shape[1] - 1, -(-n // CHUNK)
    for task in prange(runs * chunks):
        r, chunk = divmod(np.int64(task), chunks)
        for o in range(0, last + 1, 4):  # four outputs share each load of x; spare ones repeat the last
            p, q, s = min(o + 1, last), min(o + 2, last), min(o + 3, last)
            for v in range(chunk * CHUNK, min(n, (chunk + 1) * CHUNK), LANES):
                a = b = c = d = splat(0.0)
                if weight.shape[2] > inputs:
                    a, b = splat(weight[r, o, inputs]), splat(weight[r, p, inputs])
                    c, d = splat(weight[r, q, inputs]), splat(weight[r, s, inputs])
                for i in range(inputs):
                    value = load(x, (r, i, v))
                    a, b = a + weight[r, o, i] * value, b + weight[r, p, i] * value
                    c, d = c + weight[r, q, i] * value, d + weight[r, s, i] * value
                store(out, (r, o, v), a)
                store(out, (r, p, v), b)
                store(out, (r, q, v), c)
                store(out, (r, s, v), d)


@parallel
def _weight_gradient(x: Array, grad: Array, out: Array) -> None:
    runs, inputs, n = x.shape
    outputs, last = grad.shape[1], inputs - 1
    for task in prange(runs * outputs):
        r, o = divmod(np.int64(task), outputs)
        for i in range(0, inputs, 4):
            j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            a = b = c = d = bias = splat(0.0)
            for v in range(0, n, LANES):
                g = load(grad, (r, o, v))
                a, b = a + g * load(x, (r, i, v)), b + g * load(x, (r, j, v))
                c, d = c + g * load(x, (r, k, v)), d + g * load(x, (r, m, v))
                bias = bias + g
            out[r, o, i], out[r, o, j], out[r, o, k], out[r, o, m] = total(a), total(b), total(c), total(d)
            if out.shape[2] > inputs:
                out[r, o, inputs] = total(bias)


def fused_linear(x: Array, weight: Array) -> tuple[Array, Pullback]:
    def pullback(grad: Array) -> tuple[Array, Array]:
        dx, dweight = empty(*x.shape), np.empty_like(weight)
        _linear(grad, weight[:, :, : x.shape[1]].transpose(0, 2, 1).copy(), dx)
        _weight_gradient(x, grad, dweight)
        return dx, dweight

    out = empty(len(x), weight.shape[1], x.shape[2])
    _linear(x, weight, out)
    return out, pullback


@fused_by(fused_linear)
def linear(x: Tensor, weight: Tensor) -> Tensor:
    """W x for each run: x [R, I, n] and weight [R, O, I] give [R, O, n]. A further column of weight is a bias."""
    inputs = x.size(1)
    out = weight[:, :, :inputs] @ x
    return out + weight[:, :, inputs:] if weight.size(2) > inputs else out


def mix(options: Tensor, weights: Tensor) -> Tensor:
    """Σ_j weights[r, j] options[r, j]: options [R, J, ...] and weights [R, J] give [R, ...]."""
    return linear(options.flatten(2), weights.unsqueeze(1)).view(len(options), *options.shape[2:])


@parallel
def _softmax(x: Array, out: Array) -> None:
    runs, options, n = x.shape
    blocks = -(-n // LANES)
    for task in prange(runs * blocks):
        r, block = divmod(np.int64(task), blocks)
        v, top, mass = block * LANES, splat(-np.inf), splat(0.0)
        for j in range(options):
            top = maximum(top, load(x, (r, j, v)))
        for j in range(options):
            term = lanes.exp(load(x, (r, j, v)) - top)
            store(out, (r, j, v), term)
            mass = mass + term
        for j in range(options):
            store(out, (r, j, v), load(out, (r, j, v)) / mass)


def _fused_softmax(x: Array) -> tuple[Array, Pullback]:
    def pullback(grad: Array) -> tuple[Array]:
        weighted = grad * out
        return (weighted - out * fused_linear(weighted, np.ones((len(x), 1, x.shape[1]), np.float32))[0],)

    out = empty(*x.shape)
    _softmax(x, out)
    return out, pullback


@fused_by(_fused_softmax, reads_output=True)
def softmax(x: Tensor) -> Tensor:
    """Softmax over the middle axis of [R, J, n]."""
    return x.softmax(1)


@parallel
def _tanh(x: Array, out: Array) -> None:
    for block in prange(-(-len(x) // LANES)):
        v = np.int64(block) * LANES
        store(out, (v,), lanes.tanh(load(x, (v,))))


def _fused_tanh(x: Array) -> tuple[Array, Pullback]:
    out = empty(*x.shape)
    _tanh(x.reshape(-1), out.reshape(-1))
    return out, lambda grad: (grad * (1 - out * out),)


@fused_by(_fused_tanh, reads_output=True)
def tanh(x: Tensor) -> Tensor:
    return x.tanh()


def _fused_asinh(x: Array) -> tuple[Array, Pullback]:
    size = np.abs(x)
    bounded = np.minimum(size, 1e18)  # its square is finite
    root = np.sqrt(1 + bounded * bounded)
    out = torch.from_numpy(size + size * (bounded / (1 + root))).log1p_().numpy()
    return np.copysign(out, x, out=out), lambda grad: (grad / root,)


@fused_by(_fused_asinh)
def asinh(x: Tensor) -> Tensor:
    """torch's is not vectorised, nor is numpy's without AVX-512. The logarithm is."""
    return x.asinh()


def _fused_weigh(states: Array, gamma: Array) -> tuple[Array, Pullback]:
    def pullback(grad: Array) -> tuple[Array, Array]:
        dgamma = sum(states[:, :, c] * grad[:, None, c] for c in range(states.shape[2]))
        return gamma[:, :, None] * grad[:, None], np.asarray(dgamma)

    return np.asarray(sum(states[:, t] * gamma[:, t, None] for t in range(states.shape[1]))), pullback


@fused_by(_fused_weigh)
def weigh(states: Tensor, gamma: Tensor) -> Tensor:
    """Σ_t γ_v^t H_v^t: states [R, T, C, n] and gamma [R, T, n] give [R, C, n]."""
    return torch.einsum("rtcn,rtn->rcn", states, gamma)
