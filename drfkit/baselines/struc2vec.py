"""WRGAT's graph joins nodes whose surroundings look alike, by the measure of struc2vec (Ribeiro et al., 2017)."""

import numpy as np
import scipy.sparse as sp
from torch import Tensor

from .. import graphs
from ..kernels.compiling import serial
from ..kernels.memory import Array

RELATIONS = 4  # the rings at 0, 1 and 2 hops, and the input graph


def rings(edge_index: Tensor, n: int) -> list[sp.csr_array]:
    """The 0/1 matrices of the pairs exactly 0, 1 and 2 hops apart."""
    itself = sp.eye_array(n, format="csr")
    within_one = graphs.adjacency(edge_index, n).maximum(itself)
    return [itself, within_one - itself, (within_one @ within_one).sign() - within_one]


@serial
def _warped(start: Array, degree: Array, count: Array, u: Array, v: Array) -> Array:
    """Dynamic time warping between the sorted (degree, count) lists of each pair; infinite if one is empty."""
    out = np.empty(len(u))
    for pair in range(len(u)):
        top, left = start[u[pair]], start[v[pair]]
        cost = np.full((start[u[pair] + 1] - top + 1, start[v[pair] + 1] - left + 1), np.inf)
        cost[0, 0] = 0
        for i in range(len(cost) - 1):
            for j in range(cost.shape[1] - 1):
                a, b = degree[top + i] + 0.5, degree[left + j] + 0.5
                step = (max(a, b) / min(a, b) - 1) * max(count[top + i], count[left + j])
                cost[i + 1, j + 1] = step + min(cost[i, j], cost[i, j + 1], cost[i + 1, j])
        out[pair] = cost[-1, -1] if cost.size > 1 else np.inf
    return out


def multigraph(edge_index: Tensor, n: int) -> list[sp.csr_array]:
    """Relation r weighs a pair by exp(−Σ_{t ≤ r} DTW_t), which compares the degrees t hops from each. Then comes A.

    A node is compared with the log₂ n nodes on either side of it, in the order of degree and then neighbours' degrees.
    """
    shells = rings(edge_index, n)
    degree = np.diff(shells[1].indptr)
    order, reach = np.lexsort((shells[1] @ degree, degree)), range(1, min(n, n.bit_length() + 1))
    u = np.concatenate([order[:0], *(order[:-step] for step in reach)])
    v = np.concatenate([order[:0], *(order[step:] for step in reach)])
    of_degree, distance, relations = sp.csr_array((np.ones(n), (np.arange(n), degree))), np.zeros(len(u)), []
    for ring in shells:
        counts = (ring @ of_degree).sorted_indices()
        distance += _warped(counts.indptr, counts.indices, counts.data, u, v)
        kept = np.isfinite(distance)
        # The floor keeps a distant pair in its attention's softmax, and denormal numbers out of the sums.
        weights = sp.csr_array((np.exp(-distance[kept].clip(max=30)), (u[kept], v[kept])), shape=(n, n))
        relations.append(weights + weights.T)
    return [*relations, graphs.adjacency(edge_index, n)]
