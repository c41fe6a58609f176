"""A_k X W in one pass: rows are gathered into a tile that stays in cache while it is multiplied."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from .dispatch import Array, Pullback, empty, fused_by, parallel, serial, widened
from .lanes import LANES, Vector, aligned, inline, load, prefetch, row, splat, store
from .shells import Shells

TILE = 64  # rows
Hop = tuple[Array, Array, Array]  # start, source and scale; empty for the identity, or for no normalisation


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


def stripes(n: int) -> int:
    """How many tasks share n rows. It depends on n alone, so that sums do not depend on the number of threads."""
    return min(32, 2 * -(-n // 512))


def hop_of(shells: Shells | None, hop: int, normalise: bool) -> Hop:
    nothing = np.empty(0, np.float32)
    if shells is None or not hop:
        return np.empty(0, np.uint64), np.empty(0, np.uint32), nothing
    return shells.start[hop - 1], shells.source, shells.scale[hop - 1] if normalise else nothing


def pack(weight: Array) -> Array:
    """[I, O] as aligned rows of whole vectors."""
    return widened(weight, len(weight), padded(weight.shape[1]))


@inline
def _block(a: Array, b: Array, stride: int, out: Array, i: int, j: int, wide: int, add: bool) -> None:
    """Rows i to i + 3 and `wide` vectors from j on. `wide` is a constant, so what it does not use compiles away."""
    last = len(a) - 1
    i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
    p0 = p1 = p2 = q0 = q1 = q2 = r0 = r1 = r2 = s0 = s1 = s2 = splat(0.0)
    for k in range(a.shape[1]):
        p, q, r, s = (
            splat(a[np.uint64(i), k]),
            splat(a[np.uint64(i1), k]),
            splat(a[np.uint64(i2), k]),
            splat(a[np.uint64(i3), k]),
        )
        w = row(b, k * stride + j)
        p0, q0, r0, s0 = p0 + p * w, q0 + q * w, r0 + r * w, s0 + s * w
        if wide > 1:
            w = row(b, k * stride + j + 1)
            p1, q1, r1, s1 = p1 + p * w, q1 + q * w, r1 + r * w, s1 + s * w
        if wide > 2:
            w = row(b, k * stride + j + 2)
            p2, q2, r2, s2 = p2 + p * w, q2 + q * w, r2 + r * w, s2 + s * w
    _put(out, i, last, j, p0, q0, r0, s0, add)
    if wide > 1:
        _put(out, i, last, j + 1, p1, q1, r1, s1, add)
    if wide > 2:
        _put(out, i, last, j + 2, p2, q2, r2, s2, add)


@inline
def _put(out: Array, i: int, last: int, j: int, p: Vector, q: Vector, r: Vector, s: Vector, add: bool) -> None:
    for step, value in enumerate((p, q, r, s)):
        if i + step <= last:
            at = (i + step, j * LANES)
            store(out, at, value + load(out, at) if add else value)


@serial
def product(a: Array, b: Array, out: Array, add: bool, soon: Array, next_out: Array) -> None:
    """out = a b, or out += a b. b is `pack`ed; a may be a transposed view.

    Meanwhile the two arrays that the caller needs next trickle into cache, so that memory and arithmetic overlap.
    """
    vectors, j, fetched = b.shape[1] // LANES, 0, 0
    blocks = -(-vectors // 3) * -(-len(a) // 4)
    share = LANES * -(-max(soon.size, next_out.size) // (LANES * blocks))
    while j < vectors:
        wide = 2 if vectors - j == 4 else min(3, vectors - j)
        for i in range(0, len(a), 4):
            for line in range(fetched, fetched + share, LANES):
                prefetch(soon, min(line, soon.size))
                prefetch(next_out, min(line, next_out.size))
            fetched += share
            if wide == 3:
                _block(a, b, vectors, out, i, j, 3, add)
            elif wide == 2:
                _block(a, b, vectors, out, i, j, 2, add)
            else:
                _block(a, b, vectors, out, i, j, 1, add)
        j += wide


@serial
def _gather(hop: Hop, x: Array, first: int, tile: Array) -> None:
    """Rows of A x from `first` on, or of D^-1/2 (A + I) D^-1/2 x if the hop has a scale."""
    start, source, scale = hop
    for t in range(len(tile)):
        v = np.uint64(first + t)
        for h in range(0, x.shape[1], 3 * LANES):
            i, j = h + LANES, h + 2 * LANES
            a = b = c = splat(0.0)
            if len(scale) or not len(start):
                w = splat(scale[v] if len(scale) else np.float32(1))
                a, b, c = w * load(x, (v, h)), w * load(x, (v, i)), w * load(x, (v, j))
            if len(start):
                for e in range(start[v], start[v + np.uint64(1)]):
                    u = source[e]
                    w = splat(scale[u] if len(scale) else np.float32(1))
                    a, b, c = a + w * load(x, (u, h)), b + w * load(x, (u, i)), c + w * load(x, (u, j))
            w = splat(scale[v] if len(scale) else np.float32(1))
            store(tile, (t, h), w * a)
            store(tile, (t, i), w * b)
            store(tile, (t, j), w * c)


@serial
def forward_rows(hop: Hop, x: Array, weight: Array, out: Array, first: int, last: int) -> None:
    """Those rows of out = A x W, for a `pack`ed W."""
    tile = aligned(TILE, x.shape[1])
    for top in range(first, last, TILE):
        rows = tile[: min(TILE, last - top)]
        _gather(hop, x, top, rows)
        ahead = slice(top + TILE, top + 2 * TILE)
        product(rows[:, : x.shape[1]], weight, out[top : top + len(rows)], False, x[ahead], out[ahead])


@parallel
def _forward(hop: Hop, x: Array, weight: Array, out: Array, tasks: int) -> None:
    for task in prange(tasks):
        forward_rows(hop, x, weight, out, task * len(x) // tasks, (task + 1) * len(x) // tasks)


@parallel
def _backward(hop: Hop, x: Array, transposed: Array, grad: Array, dx: Array, add: bool, parts: Array) -> None:
    """With T = A grad, since A is symmetric: dx = T Wᵀ and dW = xᵀ T. So A x need not be kept."""
    tasks = len(parts)
    for task in prange(tasks):
        first, last = task * len(x) // tasks, (task + 1) * len(x) // tasks
        tile = aligned(2 * TILE, grad.shape[1])
        parts[task].fill(0)
        for top in range(first, last, 2 * TILE):
            end = min(top + 2 * TILE, last)
            rows = tile[: end - top]
            _gather(hop, grad, top, rows)
            product(rows[:, : len(transposed)], transposed, dx[top:end], add, x[top:end], x[:0])
            product(x[top:end].T[:, :], rows, parts[task], True, grad[end : end + 2 * TILE], dx[end : end + 2 * TILE])


def backward(hop: Hop, x: Array, weight: Array, grad: Array, dx: Array, add: bool) -> Array:
    """Write or add the gradient of x to dx, and return that of the weight."""
    parts = empty(stripes(len(x)), len(weight), padded(weight.shape[1]))
    _backward(hop, x, pack(weight.T), grad, dx, add, parts)
    return parts.sum(0)[:, : weight.shape[1]].copy()


def _fused(x: Array, weight: Array, shells: Shells | None, hop: int, normalise: bool) -> tuple[Array, Pullback]:
    arrays, out = hop_of(shells, hop, normalise), empty(len(x), weight.shape[1])

    def pullback(grad: Array) -> tuple[Array, Array]:
        dx = empty(*x.shape)
        return dx, backward(arrays, x, weight, grad, dx, False)

    _forward(arrays, x, pack(weight), out, stripes(len(x)))
    return out, pullback


@fused_by(_fused, triton="hops")
def hop_linear(x: Tensor, weight: Tensor, shells: Shells | None, hop: int, normalise: bool) -> Tensor:
    """A_k X W for x [n, I] and weight [I, O]. With `normalise`, A_k becomes D_k^-1/2 (A_k + I) D_k^-1/2."""
    if shells is not None and hop:
        u, v = shells.pairs(hop, x.device)
        scale = torch.ones_like(x[:, :1]).index_add(0, v, x.new_ones(len(v), 1)).rsqrt() if normalise else None
        if scale is None:
            x = torch.zeros_like(x).index_add(0, v, x.index_select(0, u))
        else:
            x = scale * (scale * x).index_add(0, v, (scale * x).index_select(0, u))
    return x @ weight
