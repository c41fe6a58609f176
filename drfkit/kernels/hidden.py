"""The rest of the two-layer MLP in one pass: bias, ReLU, dropout and the second linear layer."""

import numpy as np
from numba import prange
from torch import Tensor

from .compiling import parallel
from .dispatch import Pullback, fused_by
from .lanes import LANES, flags, if_greater, load, maximum, splat, store, total
from .memory import Array, empty

CHUNK = 256  # nodes in one task; fixed, so that sums do not depend on the number of threads


@parallel
def _forward(z: Array, bias: Array, weight: Array, keep: Array, scale: float, out: Array) -> None:
    runs, n, width = z.shape
    chunks = -(-n // CHUNK)
    for task in prange(runs * chunks):
        r, chunk = divmod(np.int64(task), chunks)
        first = chunk * CHUNK
        active = np.empty((LANES, width), np.float32)
        for block in range(first, min(n, first + CHUNK), LANES):
            count = min(LANES, n - block)
            for v in range(count):
                for h in range(0, width, LANES):
                    value = maximum(0.0, load(z, (r, block + v, h)) + load(bias, (r, h)))
                    if keep.size:
                        value = value * flags(keep, (r, block + v, h)) * scale
                    store(active, (v, h), value)
            for c in range(out.shape[1]):
                for v in range(count):
                    dot = splat(0.0)
                    for h in range(0, width, LANES):
                        dot = dot + load(active, (v, h)) * load(weight, (r, c, h))
                    out[r, c, block + v] = total(dot) + weight[r, c, width]


@parallel
def _backward(
    z: Array, bias: Array, weight: Array, keep: Array, scale: float, grad: Array, dz: Array, sums: Array
) -> None:
    """`sums` [R, chunks, C + 1, H + 1] takes each chunk's share of the gradients of weight and, last, of bias."""
    runs, n, width = z.shape
    chunks, outputs = sums.shape[1], grad.shape[1]
    for task in prange(runs * chunks):
        r, chunk = divmod(np.int64(task), chunks)
        first = chunk * CHUNK
        count = min(CHUNK, n - first)
        active = np.empty((CHUNK, LANES), np.float32)
        for h in range(0, width, LANES):
            dbias = splat(0.0)
            for v in range(count):
                before = load(z, (r, first + v, h)) + load(bias, (r, h))
                slope = if_greater(before, 0.0, flags(keep, (r, first + v, h)) * scale if keep.size else splat(1.0))
                store(active, (v, 0), before * slope)
                dvalue = splat(0.0)
                for c in range(outputs):
                    dvalue = dvalue + grad[r, c, first + v] * load(weight, (r, c, h))
                store(dz, (r, first + v, h), dvalue * slope)
                dbias = dbias + dvalue * slope
            store(sums, (r, chunk, outputs, h), dbias)
            for c in range(outputs):
                dweight = splat(0.0)
                for v in range(count):
                    dweight = dweight + grad[r, c, first + v] * load(active, (v, 0))
                store(sums, (r, chunk, c, h), dweight)
        for c in range(outputs):
            dweight = splat(0.0)
            for v in range(first, first + count, LANES):
                dweight = dweight + load(grad, (r, c, v))
            sums[r, chunk, c, width] = total(dweight)
        sums[r, chunk, outputs, width] = 0


def _fused(z: Array, bias: Array, weight: Array, keep: Array | None, scale: float) -> tuple[Array, Pullback]:
    runs, n, width = z.shape
    args = z, bias, weight, np.empty((0, 0, 0), bool) if keep is None else keep, np.float32(scale)

    def pullback(grad: Array) -> tuple[Array, Array, Array]:
        dz, parts = empty(*z.shape), empty(runs, -(-n // CHUNK), weight.shape[1] + 1, width + 1)
        _backward(*args, grad, dz, parts)
        sums = parts.sum(1)
        return dz, sums[:, -1, :-1].copy(), sums[:, :-1].copy()

    out = empty(runs, weight.shape[1], n)
    _forward(*args, out)
    return out, pullback


@fused_by(_fused)
def relu_linear(z: Tensor, bias: Tensor, weight: Tensor, keep: Tensor | None, scale: float) -> Tensor:
    """W (scale · keep · ReLU(z + bias)) + b, as [R, C, n].

    z is [R, n, H], bias [R, H], and weight [R, C, H + 1] with b as its last column. `keep` is dropout's boolean
    mask, shaped as z; with None, there is neither dropout nor scaling.
    """
    active = (z + bias.unsqueeze(1)).relu()
    if keep is not None:
        active = active * keep * scale
    return weight[:, :, :-1] @ active.mT + weight[:, :, -1:]
