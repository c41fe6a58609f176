"""The neighbour mechanisms of MpnnDRF, Section 3.3.2.

Each returns an edge_index whose first row sends to its second. Input edges are read as undirected. None holds a
dense n x n matrix, but `knn` and `diffusion` are exact and so take time quadratic in n.
"""

from typing import Literal

import numpy as np
import scipy.sparse as sp
import torch
from numpy.polynomial import chebyshev
from torch import Tensor

from . import checks, graphs
from .kernels import walks
from .kernels.dispatch import empty, follow_torch_threads
from .kernels.features import multiply, rows_of, sparse_matrix

WALKS_AT_ONCE = 2**24  # bounds the memory of `two_hop` before pruning
TOLERANCE = 1e-7  # of the diffusion series


def two_hop(edge_index: Tensor, num_nodes: int, pruned: bool = True) -> Tensor:
    """Pairs joined by a walk of two steps (Eq. 10), or by at least two such walks if `pruned` (Eq. 11).

    Walks may use self loops and may return to their start, which is how Table 2 counts.
    """
    a = graphs.adjacency(edge_index, num_nodes)
    blocks = np.cumsum(a @ a.sum(1)) // WALKS_AT_ONCE
    rows = np.split(np.arange(num_nodes), np.flatnonzero(np.diff(blocks)) + 1)
    pairs = sp.vstack([a[block] @ a >= (2 if pruned else 1) for block in rows], format="csr")
    return graphs.edge_list(pairs, edge_index.device)


def _edges_from(senders: np.ndarray, device: torch.device) -> Tensor:
    """Row v of `senders` [n, k] lists v's neighbours, padded with -1."""
    receiver, place = np.nonzero(senders >= 0)
    return torch.as_tensor(np.stack([senders[receiver, place], receiver]), device=device)


def knn(x: Tensor, k: int) -> Tensor:
    """Each node receives from the min(k, n − 1) other nodes most similar to it by cosine (Eq. 14 to 16).

    x is [n, F]. Ties go to the lower node number. A row of zeros has similarity 0 to every node.
    """
    matrix = sparse_matrix(checks.features(x)).astype(np.float64)
    n, k = len(x), min(checks.whole("k", k), len(x) - 1)
    length = np.sqrt((matrix * matrix).sum(1))
    unit = (sp.diags_array(1 / np.where(length > 0, length, 1)) @ matrix).astype(np.float32).sorted_indices()
    follow_torch_threads()
    rows, senders = rows_of(unit), np.empty((n, k), np.int64)
    blocks, width = min(torch.get_num_threads() * 2, -(-n // 64)), 64
    queries, scores = empty(blocks, x.size(1), width), empty(blocks, n, width)
    for first in range(0, n if k else 0, blocks * width):
        part = unit[first : first + blocks * width].tocoo()
        queries.fill(0)
        queries[part.row // width, part.col, part.row % width] = part.data
        multiply(*rows, queries, scores)
        senders[first : first + blocks * width] = walks.largest(scores, first, k).reshape(-1, k)[: part.shape[0]]
    return _edges_from(senders, x.device)


def diffusion(
    edge_index: Tensor,
    num_nodes: int,
    k: int,
    kernel: Literal["ppr", "heat"] = "ppr",
    teleport: float = 0.15,
    time: float = 4.0,
) -> Tensor:
    """Each node receives from the k other nodes that diffuse most to it (Eq. 12, 13 and 15).

    S = Σ_l w_l T^l, with T = D^-1/2 (A + I) D^-1/2 and w_l = teleport (1 − teleport)^l for `ppr`, or
    e^-time time^l / l! for `heat`. Scores are right to about 1e-6. A node never receives from another component, so
    it may have fewer than k neighbours.
    """
    checks.number("teleport", teleport, positive=True, below=1)
    checks.number("time", time, positive=True)
    series = {"ppr": lambda s: teleport / (1 - (1 - teleport) * s), "heat": lambda s: np.exp(time * (s - 1))}
    # T's eigenvalues lie in [-1, 1], where a Chebyshev series needs a quarter of the power series' terms.
    terms = chebyshev.chebinterpolate(series[checks.known("kernel", kernel, series)], 512)
    if abs(terms[-1]) > TOLERANCE:
        raise ValueError(f"Diffusion with teleport={teleport} and time={time} spreads too far to sum in 512 terms.")
    a = graphs.adjacency(edge_index, num_nodes).maximum(sp.eye_array(num_nodes)).tocsr()
    transition, name = graphs.by_degree(graphs.normalised(a))
    senders = np.empty((num_nodes, min(checks.whole("k", k), num_nodes - 1)), np.int64)
    if senders.size:
        follow_torch_threads()
        terms = chebyshev.chebtrim(terms, TOLERANCE)
        senders[name] = walks.largest_of_series(*rows_of(transition), terms, name, senders.shape[1])
    return _edges_from(senders, edge_index.device)
