"""The neighbour mechanisms of MpnnDRF, Section 3.3.2.

Each returns an edge_index whose first row sends to its second. Input edges are read as undirected. None holds a
dense n x n matrix. Given PyG's `batch`, each graph gets what it would get alone.
"""

import itertools
from typing import Literal

import numpy as np
import scipy.sparse as sp
import torch
from numpy.polynomial import chebyshev
from torch import Tensor

from .. import checks, graphs
from ..kernels import local_walks, walks
from ..kernels.features import rows_of, sparse_matrix

WALKS_AT_ONCE = 2**24  # bounds the memory of `two_hop` before pruning
MAX_WALKS = 4e9
TOLERANCE, LOCAL_TOLERANCE = 1e-7, 1e-2  # of the diffusion series
MAX_PRODUCTS, PRODUCTS_A_MINUTE = 5e13, 4e12


def two_hop(edge_index: Tensor, num_nodes: int, pruned: bool = True) -> Tensor:
    """Pairs joined by a walk of two steps (Eq. 10), or by at least two such walks if `pruned` (Eq. 11).

    Walks may use self loops and may return to their start, which is how Table 2 counts.
    """
    a = graphs.adjacency(edge_index, num_nodes)
    so_far = np.cumsum(a @ a.sum(1))
    if so_far[-1] > (limit := MAX_WALKS if pruned else MAX_WALKS / 10):
        raise ValueError(
            f"The graph has {so_far[-1]:.1e} walks of two steps, and the limit is {limit:.0e}. "
            f"Its largest hub has {a.sum(1).max():,.0f} edges: remove the hubs, or leave high_order out of the space."
        )
    ends = [0, *np.flatnonzero(np.diff(so_far // WALKS_AT_ONCE)) + 1, num_nodes]
    pairs = sp.vstack([a[top:end] @ a >= (2 if pruned else 1) for top, end in itertools.pairwise(ends)], format="csr")
    return graphs.edge_list(pairs, edge_index.device)


def _edges_from(senders: np.ndarray, device: torch.device) -> Tensor:
    """Row v of `senders` [n, k] lists v's neighbours, padded with -1."""
    receiver, place = np.nonzero(senders >= 0)
    return torch.as_tensor(np.stack([senders[receiver, place], receiver]), device=device)


def knn(x: Tensor, k: int | Tensor, batch: Tensor | None = None) -> Tensor:
    """Each node receives from the min(k, n − 1) other nodes most similar to it by cosine (Eq. 14 to 16).

    x is [n, F]. Ties go to the lower node number. A row of zeros has similarity 0 to every node. With `batch`, k may
    be a tensor with an entry for each graph. Exact, in time proportional to nodes x non-zero features.
    """
    matrix = sparse_matrix(checks.features(x)).astype(np.float64)
    ptr = checks.boundaries(batch, len(x))
    sizes = np.diff(ptr)
    if isinstance(k, Tensor) and k.shape == sizes.shape and checks.integral(k) and (k > 0).all():
        wanted = np.minimum(k.cpu().numpy(), sizes - 1)
    else:
        wanted = np.minimum(min(checks.whole("k", k), len(x)), sizes - 1)
    if (work := sizes @ np.diff(matrix.indptr[ptr] + ptr).astype(float)) > MAX_PRODUCTS:
        raise ValueError(
            f"kNN on {sizes.max():,} nodes with {matrix.nnz / len(x):.0f} non-zero features each takes {work:.1e} "
            f"products, about {work / PRODUCTS_A_MINUTE:.0f} minutes on two cores; the limit is {MAX_PRODUCTS:.0e}. "
            "Reduce the features, or leave the kNN graphs out of the space."
        )
    length = np.sqrt((matrix * matrix).sum(1))
    unit = (sp.diags_array(1 / np.where(length > 0, length, 1)) @ matrix).astype(np.float32).sorted_indices()
    senders = np.full((len(x), max(1, wanted.max())), -1)
    walks.most_similar(*rows_of(unit), x.size(1), walks.blocks_of(ptr, wanted > 0, walks.QUERIES), senders)
    senders[np.arange(senders.shape[1]) >= np.repeat(wanted, sizes)[:, None]] = -1
    return _edges_from(senders, x.device)


def diffusion(
    edge_index: Tensor,
    num_nodes: int,
    k: int,
    kernel: Literal["ppr", "heat"] = "ppr",
    teleport: float = 0.15,
    time: float = 4.0,
    *,
    batch: Tensor | None = None,
    exact: bool | None = None,
) -> Tensor:
    """Each node receives from the k other nodes that diffuse most to it (Eq. 12, 13 and 15).

    S = Σ_l w_l T^l, with T = D^-1/2 (A + I) D^-1/2 and w_l = teleport (1 − teleport)^l for `ppr`, or
    e^-time time^l / l! for `heat`. A node never receives from another component, so it may have fewer than k
    neighbours. Exact scores are right to about 1e-6. Above 30,000 nodes, unless `exact` says otherwise, unlikely
    walks are cut short.
    """
    checks.number("teleport", teleport, positive=True, below=1)
    checks.number("time", time, positive=True)
    series = {"ppr": lambda s: teleport / (1 - (1 - teleport) * s), "heat": lambda s: np.exp(time * (s - 1))}
    # T's eigenvalues lie in [-1, 1], where a Chebyshev series needs a quarter of the power series' terms.
    terms = chebyshev.chebinterpolate(series[name := checks.known("kernel", kernel, series)], 512)
    if abs(terms[-1]) > TOLERANCE:
        raise ValueError(f"Diffusion with teleport={teleport} and time={time} spreads too far to sum in 512 terms.")
    a = graphs.adjacency(edge_index, num_nodes).maximum(sp.eye_array(num_nodes)).tocsr()
    layout = graphs.walked(graphs.normalised(a), batch, exact)
    senders = np.full((num_nodes, max(1, min(checks.whole("k", k), num_nodes - 1))), -1)
    walks.largest_of_series(*layout.exact, chebyshev.chebtrim(terms, TOLERANCE), layout.name, senders)
    if layout.local:
        from scipy import stats

        lengths = stats.geom(teleport, loc=-1) if name == "ppr" else stats.poisson(time)
        weights = lengths.pmf(np.arange(lengths.isf(LOCAL_TOLERANCE) + 2)).astype(np.float32)
        local_walks.largest_of_series(*layout.local, weights, layout.name, senders)
    return _edges_from(senders[np.argsort(layout.name)], edge_index.device)
