"""What `walks` computes, approximately, in a time for each node that does not grow with the graph.

S^k e_v is kept as a short list of entries. A walk stops at a node u that it reaches with a chance below
RESOLUTION · degree(u), so a step crosses at most 1 / RESOLUTION edges.
"""

import numpy as np
from numba import prange

from .compiling import parallel, serial
from .memory import Array
from .walks import offer

RESOLUTION = 3e-5
TASKS = 64


@serial
def _advance(
    start: Array, index: Array, value: Array, origin: int, nodes: Array, x: Array, reached: Array, y: Array
) -> int:
    """y = S x, with x listed by `nodes`. y starts as zeros; the nodes that it gains go to `reached`. Counts them."""
    count, floor = 0, RESOLUTION**2 * (start[origin + 1] - start[origin])
    for u in nodes:
        mass = x[u]
        if u == origin or mass * mass >= floor * (start[u + 1] - start[u]):
            for e in range(start[u], start[u + 1]):
                v = index[e]
                reached[count] = v
                count += y[v] == 0
                y[v] += value[e] * mass + np.float32(1e-30)  # never zero again, even if the product underflows
    return count


@parallel
def diagonal_powers(start: Array, index: Array, value: Array, origins: Array, out: Array) -> None:
    """out[k − 1, v] ≈ (S^k)_vv, from below, for each v of `origins`."""
    n = len(start) - 1
    for task in prange(TASKS):
        x, y = np.zeros(n, np.float32), np.zeros(n, np.float32)
        nodes, reached = np.empty(n + 1, np.uint32), np.empty(n + 1, np.uint32)
        for origin in origins[task::TASKS]:
            nodes[0], x[origin], count = origin, 1, 1
            for k in range(0, len(out), 2):
                found = _advance(start, index, value, origin, nodes[:count], x, reached, y)
                odd = even = 0.0
                for u in reached[:found]:
                    odd, even = odd + x[u] * y[u], even + y[u] * y[u]
                out[k, origin] = odd
                if k + 1 < len(out):
                    out[k + 1, origin] = even
                for u in nodes[:count]:
                    x[u] = 0
                x, y, nodes, reached, count = y, x, reached, nodes, found
            for u in nodes[:count]:
                x[u] = 0


@parallel
def largest_of_series(
    start: Array, index: Array, value: Array, origins: Array, weights: Array, name: Array, out: Array
) -> None:
    """out[v] ≈ the names of the largest positive entries off the diagonal in column v of Σ_k weights[k] S^k."""
    n = len(start) - 1
    for task in prange(TASKS):
        x, y, sums = np.zeros(n, np.float32), np.zeros(n, np.float32), np.zeros(n, np.float32)
        nodes, reached, seen = np.empty(n + 1, np.uint32), np.empty(n + 1, np.uint32), np.empty(n + 1, np.uint32)
        for origin in origins[task::TASKS]:
            nodes[0], x[origin], count, total = origin, 1, 1, 0
            for weight in weights[1:]:
                found = _advance(start, index, value, origin, nodes[:count], x, reached, y)
                for u in reached[:found]:
                    seen[total] = u
                    total += sums[u] == 0
                    sums[u] += weight * y[u] + np.float32(1e-30)
                for u in nodes[:count]:
                    x[u] = 0
                x, y, nodes, reached, count = y, x, reached, nodes, found
            for u in nodes[:count]:
                x[u] = 0
            best = np.zeros(out.shape[1], np.float32)
            for u in seen[:total]:
                if sums[u] >= best[-1] and u != origin:
                    offer(best, out[origin], sums[u], name[u])
                sums[u] = 0
