"""Powers of a sparse symmetric matrix S, 16 columns at a time, and the largest entries of such columns.

These serve preprocessing, which runs on the CPU and needs no gradient. Memory is O(n) a thread.
"""

import numpy as np
from numba import prange

from .dispatch import Array, parallel, serial
from .lanes import LANES, aligned, row, splat, store


@serial
def _step(start: Array, index: Array, value: Array, x: Array, y: Array, times: float, keep: float) -> None:
    """y = times · S x + keep · y."""
    for v in range(len(x)):
        out = splat(0.0)
        for e in range(start[v], start[v + 1]):
            out = out + value[e] * row(x, index[e])
        store(y, (v, 0), times * out + keep * row(y, v))


@serial
def _inner(x: Array, y: Array, out: Array, step: int, first: int) -> None:
    product = splat(0.0)
    for top in range(0, len(x), 256):  # in parts, so that small terms are not lost against a large sum
        part = splat(0.0)
        for v in range(top, min(top + 256, len(x))):
            part = part + row(x, v) * row(y, v)
        product = product + part
    store(out, (step, first), product)


@parallel
def diagonal_powers(start: Array, index: Array, value: Array, steps: int) -> Array:
    """(S^k)_vv for k = 1 to steps, as [steps, n]. Symmetry halves the work: (S^(a+b))_vv = ⟨S^a e_v, S^b e_v⟩."""
    n = len(start) - 1
    out = np.empty((steps, n), np.float32)
    for block in prange(-(-n // LANES)):
        first = int(np.int64(block)) * LANES
        x, y = aligned(n, LANES), aligned(n, LANES)
        for v in range(first, min(n, first + LANES)):
            x[v, v - first] = 1
        for k in range(0, steps, 2):
            _step(start, index, value, x, y, 1.0, 0.0)
            _inner(x, y, out, k, first)
            if k + 1 < steps:
                _inner(y, y, out, k + 1, first)
            x, y = y, x
    return out


@serial
def _largest(scores: Array, first: int, name: Array, floor: float, out: Array) -> None:
    """Column j belongs to row first + j. Write the names of its best other rows to out[j], ties to the lower name."""
    width, k = out.shape
    best = np.full((width, k), floor, np.float32)
    worst = np.full(width, floor, np.float32)
    out[:] = -1
    for v in range(len(scores)):
        passes = False
        for j in range(width):
            passes |= scores[v, j] >= worst[j]
        for j in range(width if passes else 0):
            score, place = scores[v, j], k
            if score < worst[j] or score <= floor or v == first + j:
                continue
            while place and (score, -name[v]) > (best[j, place - 1], -out[j, place - 1]):
                if place < k:
                    best[j, place], out[j, place] = best[j, place - 1], out[j, place - 1]
                place -= 1
            if place < k:
                best[j, place], out[j, place] = score, name[v]
                worst[j] = best[j, k - 1]


@parallel
def largest(scores: Array, first: int, k: int) -> Array:
    """The k best other nodes [blocks, B, k] in each column of scores [blocks, n, B]. Column 0 is node `first`."""
    blocks, n, width = scores.shape
    out, name = np.empty((blocks, width, k), np.int64), np.arange(n)
    for block in prange(blocks):
        _largest(scores[block], first + np.int64(block) * width, name, -np.inf, out[block])
    return out


@parallel
def largest_of_series(start: Array, index: Array, value: Array, chebyshev: Array, name: Array, k: int) -> Array:
    """For each column of Σ c_j T_j(S), the names of its k largest positive entries off the diagonal, padded with -1."""
    n = len(start) - 1
    out = np.empty((n, k), np.int64)
    for block in prange(-(-n // LANES)):
        first = int(np.int64(block)) * LANES
        last = min(n, first + LANES)
        x, y = aligned(n, LANES), aligned(n, LANES)
        for j in range(len(chebyshev) - 1, -1, -1):  # Clenshaw's recurrence
            if j < len(chebyshev) - 1:
                _step(start, index, value, x, y, 2.0 if j else 1.0, -1.0)
            for v in range(first, last):
                y[v, v - first] += chebyshev[j]
            x, y = y, x
        _largest(x, first, name, 0.0, out[first:last])
    return out
