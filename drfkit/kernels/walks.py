"""Powers of a sparse symmetric matrix S, 16 columns at a time, and the largest entries of such columns.

These serve preprocessing, which runs on the CPU and needs no gradient. S may hold many graphs: a row of `blocks` is
(low, high, first), the rows of one graph and its first column to work on, and `index` counts from `low`. So the time
is quadratic only within a graph, and the memory O(n) a thread.
"""

import numpy as np
from numba import prange

from .compiling import parallel, serial
from .lanes import LANES, aligned, if_greater, load, maximum, row, splat, store, total
from .memory import Array

QUERIES = 4 * LANES  # columns in a block of `most_similar`


def blocks_of(ptr: Array, chosen: Array, width: int = LANES) -> Array:
    """The blocks that cover the `chosen` graphs, of which number g has the nodes ptr[g]:ptr[g + 1]."""
    counts = -(-np.diff(ptr) // width) * chosen
    graph = np.repeat(np.arange(len(counts)), counts)
    within = np.arange(len(graph)) - np.repeat(counts.cumsum() - counts, counts)
    return np.stack([ptr[graph], ptr[graph + 1], width * within], axis=1)


@serial
def _step(start: Array, index: Array, value: Array, x: Array, y: Array, times: float, keep: float) -> None:
    """y = times · S x + keep · y."""
    for v in range(len(x)):
        out = splat(0.0)
        for e in range(start[v], start[v + 1]):
            out = out + value[e] * row(x, index[e])
        store(y, (v, 0), times * out + keep * row(y, v))


@serial
def _inner(x: Array, y: Array, out: Array) -> None:
    product = splat(0.0)
    for top in range(0, len(x), 256):  # in parts, so that small terms are not lost against a large sum
        part = splat(0.0)
        for v in range(top, min(top + 256, len(x))):
            part = part + row(x, v) * row(y, v)
        product = product + part
    store(out, (0,), product)


@parallel
def diagonal_powers(start: Array, index: Array, value: Array, blocks: Array, out: Array) -> None:
    """out[k − 1, v] = (S^k)_vv. Symmetry halves the work: (S^(a+b))_vv = ⟨S^a e_v, S^b e_v⟩."""
    for block in prange(len(blocks)):
        low, high, first = blocks[block]
        x, y = aligned(high - low, LANES), aligned(high - low, LANES)
        for v in range(first, min(len(x), first + LANES)):
            x[v, v - first] = 1
        for k in range(0, len(out), 2):
            _step(start[low:], index, value, x, y, 1.0, 0.0)
            _inner(x, y, out[k, low + first : high])
            if k + 1 < len(out):
                _inner(y, y, out[k + 1, low + first : high])
            x, y = y, x


@serial
def offer(best: Array, names: Array, score: float, name: int) -> None:
    """Insert into a list that is sorted by falling score and then rising name, if there is a place."""
    place = k = len(best)
    while place and (score, -name) > (best[place - 1], -names[place - 1]):
        if place < k:
            best[place], names[place] = best[place - 1], names[place - 1]
        place -= 1
    if place < k:
        best[place], names[place] = score, name


@parallel
def most_similar(start: Array, index: Array, value: Array, features: int, blocks: Array, out: Array) -> None:
    """out[v] = the other rows of v's graph with the largest inner products with row v, ties to the lower number."""
    for block in prange(len(blocks)):
        low, high, first = blocks[block]
        first += low
        count, queries, scores = min(QUERIES, high - first), aligned(features, QUERIES), aligned(1, QUERIES)[0]
        for j in range(count):
            for e in range(start[first + j], start[first + j + 1]):
                queries[index[e], j] = value[e]
        best, worst = np.full((count, out.shape[1]), -np.inf, np.float32), np.full(QUERIES, np.inf, np.float32)
        worst[:count] = -np.inf
        for v in range(low, high):
            a = b = c = d = splat(0.0)
            for e in range(start[v], start[v + 1]):
                f, x = 4 * np.int64(index[e]), splat(value[e])
                a, b = a + x * row(queries, f), b + x * row(queries, f + 1)
                c, d = c + x * row(queries, f + 2), d + x * row(queries, f + 3)
            gain = maximum(a - load(worst, (0,)), b - load(worst, (LANES,)))
            gain = maximum(gain, maximum(c - load(worst, (2 * LANES,)), d - load(worst, (3 * LANES,))))
            if total(if_greater(gain, 0.0, 1.0)):
                for part, vector in enumerate((a, b, c, d)):
                    store(scores, (part * LANES,), vector)
                for j in range(count):
                    if scores[j] > worst[j] and v != first + j:
                        offer(best[j], out[first + j], scores[j], v)
                        worst[j] = best[j, -1]


@parallel
def largest_of_series(
    start: Array, index: Array, value: Array, blocks: Array, chebyshev: Array, name: Array, out: Array
) -> None:
    """out[v] = the names of the largest positive entries off the diagonal in column v of Σ c_j T_j(S)."""
    for block in prange(len(blocks)):
        low, high, first = blocks[block]
        count = min(high - low - first, LANES)
        x, y = aligned(high - low, LANES), aligned(high - low, LANES)
        for j in range(len(chebyshev) - 1, -1, -1):  # Clenshaw's recurrence
            if j < len(chebyshev) - 1:
                _step(start[low:], index, value, x, y, 2.0 if j else 1.0, -1.0)
            for v in range(first, first + count):
                y[v, v - first] += chebyshev[j]
            x, y = y, x
        best, worst = np.zeros((count, out.shape[1]), np.float32), np.zeros(LANES, np.float32)
        for v in range(len(x)):
            if total(if_greater(load(worst, (0,)), row(x, v), 1.0)) < count:
                for j in range(count):
                    if x[v, j] >= worst[j] and x[v, j] > 0 and v != first + j:
                        offer(best[j], out[low + first + j], x[v, j], name[low + v])
                        worst[j] = best[j, -1]
