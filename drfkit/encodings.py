"""The positional and structural encodings of Eq. 17. Input edges are read as undirected."""

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import ArpackNoConvergence, eigsh
from threadpoolctl import threadpool_limits
from torch import Tensor

from . import checks, graphs
from .kernels import walks
from .kernels.dispatch import follow_torch_threads
from .kernels.features import rows_of

DENSE_UP_TO = 500  # nodes in a component
RESTARTS = 300  # of the Lanczos method, before the slower but surer one takes over


def _smoothest(s: sp.csr_array, count: int) -> np.ndarray:
    """The `count` eigenvectors of I − S with the smallest eigenvalues, in order."""
    n = s.shape[0]
    if n <= max(DENSE_UP_TO, 4 * count):
        return np.linalg.eigh(s.toarray())[1][:, ::-1][:, :count]
    try:
        values, vectors = eigsh(s, count, which="LA", rng=0, ncv=min(n, max(64, 3 * count)), maxiter=RESTARTS)
    except ArpackNoConvergence:
        # Lanczos stalls on long, thin graphs, and those are just the ones that factorise cheaply.
        values, vectors = eigsh(s.tocsc(), count, sigma=1 + 1e-9, rng=0)
    return vectors[:, np.argsort(-values)]


@threadpool_limits.wrap(limits=1, user_api="blas")  # among equal eigenvalues, rounding picks the basis
def laplacian(edge_index: Tensor, num_nodes: int, dim: int) -> Tensor:
    """Unit eigenvectors of L = I − D^-1/2 A D^-1/2 by rising eigenvalue, without the trivial one, as [n, dim].

    Each connected component is solved by itself, so a batch of graphs gets the encodings of its members. One with
    at most `dim` nodes is padded with zeros. The sign makes each vector's largest entry positive.
    """
    s = graphs.normalised(graphs.adjacency(edge_index, num_nodes))
    out = np.zeros((num_nodes, checks.whole("dim", dim)), np.float32)
    component = connected_components(s, directed=False)[1]
    order, sizes = np.argsort(component, kind="stable"), np.bincount(component)
    s = s[order][:, order]
    for end, size in zip(np.cumsum(sizes)[sizes > 1], sizes[sizes > 1], strict=True):
        span = slice(end - size, end)
        vectors = _smoothest(s[span, span], min(dim + 1, size))[:, 1:]
        peak = np.abs(vectors).round(9).argmax(0)  # rounded, so that noise does not decide between equal entries
        out[order[span], : len(peak)] = vectors * np.sign(vectors[peak, np.arange(len(peak))])
    return torch.as_tensor(out, device=edge_index.device)


def random_walk(edge_index: Tensor, num_nodes: int, steps: int) -> Tensor:
    """(RW^k)_vv for k = 1 to `steps`, with RW = A D^-1: the chance that a walk is back after k steps, as [n, steps].

    Exact, in time proportional to nodes x edges. An isolated node gets zeros.
    """
    # RW and D^-1/2 A D^-1/2 are similar through a diagonal matrix, so their powers have the same diagonal.
    s, name = graphs.by_degree(graphs.normalised(graphs.adjacency(edge_index, num_nodes)))
    out = np.empty((num_nodes, checks.whole("steps", steps)), np.float32)
    follow_torch_threads()
    out[name] = walks.diagonal_powers(*rows_of(s), int(steps)).T
    return torch.as_tensor(out, device=edge_index.device)
