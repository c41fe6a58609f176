"""A_k X W in one pass: rows are gathered into a tile that stays in cache while it is multiplied."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from .compiling import leaf, parallel, threads
from .dispatch import Pullback, fused_by
from .lanes import LANES, aligned, get, inline, load, padded, put, splat
from .memory import Array, empty, zeros
from .product import product
from .shells import Shells
from .weights import pack, unpack

BLOCK = 96  # rows of a tile
Hops = tuple[Array, Array, Array]  # start, source and scale, which is empty for no normalisation

_NO_SCALE = np.empty((0, 0), np.float32)


def hops_of(shells: Shells | None, normalise: bool) -> Hops:
    if shells is None:
        return np.empty((0, 0), np.uint64), np.empty(0, np.uint32), _NO_SCALE
    return shells.start, shells.source, shells.scale if normalise else _NO_SCALE


@inline
def _gather_columns(
    hops: Hops, k: int, x: Array, base: int, first: int, tile: Array, h: int, vectors: np.int64
) -> None:
    """`vectors` is a constant, so what it does not use compiles away. A row's last vector overlaps the one before."""
    (start, source, scale), last = hops, x.shape[1] - LANES
    h, i, j, m = min(h, last), min(h + LANES, last), min(h + 2 * LANES, last), min(h + 3 * LANES, last)
    for t in range(len(tile)):
        v = np.uint64(first + t)
        a = b = c = d = splat(0.0)
        own = splat(scale[k, v] if len(scale) else np.float32(1))
        if len(scale):
            at = first + t - base
            if last < 0:
                a = own * load(x, (at, 0))
            else:
                a, b, c, d = own * get(x, (at, h)), own * get(x, (at, i)), own * get(x, (at, j)), own * get(x, (at, m))
        for e in range(start[k, v], start[k, v + np.uint64(1)]):
            w, at = splat(scale[k, source[e]] if len(scale) else np.float32(1)), int(source[e]) - base
            if last < 0:
                a = a + w * load(x, (at, 0))
            else:
                a, b = a + w * get(x, (at, h)), b + w * get(x, (at, i))
                c, d = c + w * get(x, (at, j)), d + w * get(x, (at, m))
        put(tile, (t, max(h, 0)), own * a)
        if vectors > 1:
            put(tile, (t, i), own * b)
        if vectors > 2:
            put(tile, (t, j), own * c)
        if vectors > 3:
            put(tile, (t, m), own * d)


@leaf
def gather(hops: Hops, hop: int, x: Array, base: int, first: int, tile: Array) -> None:
    """Rows of A x from `first` on, or of D^-1/2 (A + I) D^-1/2 x if the hops have a scale. x starts at row `base`."""
    if not hop:
        for t in range(len(tile)):
            for h in range(0, x.shape[1], LANES):
                put(tile, (t, h), load(x, (first + t - base, h)))
        return
    left, h, k = -(-x.shape[1] // LANES), 0, np.uint64(hop - 1)
    while left:
        vectors = -(-left // -(-left // 4))
        if vectors == 4:
            _gather_columns(hops, k, x, base, first, tile, h, np.int64(4))
        elif vectors == 3:
            _gather_columns(hops, k, x, base, first, tile, h, np.int64(3))
        elif vectors == 2:
            _gather_columns(hops, k, x, base, first, tile, h, np.int64(2))
        else:
            _gather_columns(hops, k, x, base, first, tile, h, np.int64(1))
        left, h = left - vectors, h + vectors * LANES


@leaf
def forward_rows(
    hops: Hops, hop: int, x: Array, first: int, last: int, tile: Array, weight: Array, width: int, out: Array
) -> None:
    """Those rows of out = A x W, for a `pack`ed W that is `width` wide."""
    rows, reach = tile[: last - first] if hop else x[first:last], last + (BLOCK // 2 if hop else 0)
    if hop:
        gather(hops, hop, x, 0, first, rows)
    product(
        rows[:, : x.shape[1]], weight, width, out[first:last], False, x[reach : reach + BLOCK], out[last : last + BLOCK]
    )


@leaf
def through_product(
    x: Array, turned: Array, grad: Array, dx: Array, add: bool, dweight: Array, soon: tuple[Array, Array, Array]
) -> None:
    """Back through x W, on some rows: dx = grad Wᵀ, and dW += xᵀ grad. `turned` is Wᵀ `pack`ed, and grad is padded.

    `soon` is what the next call and its gradient will read and write.
    """
    product(grad[:, : len(turned)], turned, x.shape[1], dx, add, soon[0], soon[0][:0])
    product(x.T, grad, len(turned), dweight, True, soon[1], soon[2])


@parallel
def _forward(hops: Hops, hop: int, x: Array, weight: Array, out: Array, tasks: int) -> None:
    for task in prange(tasks):
        tile, end = aligned(BLOCK, x.shape[1]), (task + 1) * len(x) // tasks
        for top in range(task * len(x) // tasks, end, BLOCK):
            forward_rows(hops, hop, x, top, min(top + BLOCK, end), tile, weight, out.shape[1], out)


@parallel
def _backward(hops: Hops, hop: int, x: Array, turned: Array, grad: Array, dx: Array, parts: Array) -> None:
    """A is symmetric, so the gradient takes the same hop, and A x need not be kept."""
    tasks = len(parts)
    for task in prange(tasks):
        tile, end = aligned(BLOCK, grad.shape[1]), (task + 1) * len(x) // tasks
        for top in range(task * len(x) // tasks, end, BLOCK):
            last = min(top + BLOCK, end)
            gather(hops, hop, grad, 0, top, tile[: last - top])
            soon = x[last : last + BLOCK], dx[last : last + BLOCK], grad[last : last + BLOCK]
            through_product(x[top:last], turned, tile[: last - top], dx[top:last], False, parts[task], soon)


def _fused(x: Array, weight: Array, shells: Shells | None, hop: int, normalise: bool) -> tuple[Array, Pullback]:
    hops, hop, (inputs, outputs) = hops_of(shells, normalise), hop if shells else 0, weight.shape

    def pullback(grad: Array) -> tuple[Array, Array]:
        dx, parts = empty(*x.shape), zeros(threads(), inputs, padded(outputs))
        _backward(hops, hop, x, pack(weight.T), grad, dx, parts)
        return dx, unpack(parts, outputs)

    out = empty(len(x), outputs)
    _forward(hops, hop, x, pack(weight), out, threads())
    return out, pullback


def plain_spread(x: Tensor, shells: Shells | None, hop: int, normalise: bool) -> Tensor:
    if shells is None or not hop:
        return x
    u, v = shells.pairs(hop, x.device)
    if not normalise:
        return torch.zeros_like(x).index_add(0, v, x.index_select(0, u))
    scale = torch.ones_like(x[:, :1]).index_add(0, v, x.new_ones(len(v), 1)).rsqrt()
    return scale * (scale * x).index_add(0, v, (scale * x).index_select(0, u))


@fused_by(_fused, triton="hops")
def hop_linear(x: Tensor, weight: Tensor, shells: Shells | None, hop: int, normalise: bool) -> Tensor:
    """A_k X W for x [n, I] and weight [I, O]. With `normalise`, A_k becomes D_k^-1/2 (A_k + I) D_k^-1/2."""
    return plain_spread(x, shells, hop, normalise) @ weight
