"""The positional and structural encodings of Eq. 17. Input edges are read as undirected."""

import numpy as np
import scipy.linalg
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import ArpackNoConvergence, eigsh
from threadpoolctl import threadpool_limits
from torch import Tensor

from . import checks, graphs
from .kernels import local_walks, walks
from .kernels.features import multiply, rows_of
from .kernels.memory import empty

DENSE_UP_TO = 500  # nodes in a component
RESTARTS = 300  # of the Lanczos method, before the slower but surer one takes over
ENTRIES_AT_ONCE = 2**22  # of the dense matrices
ROUNDS, RESIDUAL = 40, 1e-4  # of `_filtered`


def _lanczos(s: sp.csr_array, count: int) -> np.ndarray:
    """The `count` eigenvectors of I − S with the smallest eigenvalues, in order."""
    try:
        ncv = min(s.shape[0], max(64, 3 * count))
        values, vectors = eigsh(s, count, which="LA", rng=0, ncv=ncv, maxiter=RESTARTS)
    except ArpackNoConvergence:
        # Lanczos stalls on long, thin graphs, and those are just the ones that factorise cheaply.
        values, vectors = eigsh(s.tocsc(), count, sigma=1 + 1e-9, rng=0)
    return vectors[:, np.argsort(-values)]


def _filtered(s: sp.csr_array, count: int) -> np.ndarray:
    """The same, nearly and in bounded time, by subspace iteration under a Chebyshev filter."""
    rows, x = rows_of(s), np.random.default_rng(0).standard_normal((s.shape[0], count + 15), np.float32)

    def times_s(block: np.ndarray) -> np.ndarray:
        multiply(*rows, np.ascontiguousarray(block)[None], out := empty(1, *block.shape))
        return out[0]

    for _ in range(ROUNDS):
        sx, wide = times_s(x), x.astype(np.float64)
        values, turn = scipy.linalg.eigh(wide.T @ sx, wide.T @ wide)
        x, sx, values = x @ (turn := turn.astype(np.float32)), sx @ turn, values.astype(np.float32)
        if np.linalg.norm(sx - x * values, axis=0)[-count:].max() < RESIDUAL:
            break
        centre, radius = (values[0] - 1) / 2, (values[0] + 1) / 2
        # Float32 keeps the block's vectors apart while the smoothest grows no more than 1e4 times as much as the rest.
        degree = min(10 / np.arccosh(max((1 - centre) / radius, 1.001)), 80)
        before, x = x, (sx - centre * x) / radius
        for _ in range(int(degree) - 1):
            after = torch.from_numpy(times_s(x)).sub_(torch.from_numpy(x), alpha=centre).mul_(2 / radius)
            before, x = x, after.sub_(torch.from_numpy(before)).numpy()
    else:
        x = x @ scipy.linalg.eigh((wide := x.astype(np.float64)).T @ times_s(x), wide.T @ wide)[1]
    return x[:, ::-1][:, :count]


def _smoothest(s: sp.csr_array, size: int, count: int, exact: bool | None) -> np.ndarray:
    """[components, size, count], for a matrix that holds components of one size, one after another."""
    if size <= max(DENSE_UP_TO, 4 * count):
        entries, dense = s.tocoo(), np.zeros((s.shape[0], size))
        dense[entries.row, entries.col % size] = entries.data
        return np.linalg.eigh(dense.reshape(-1, size, size))[1][:, :, ::-1][:, :, :count]
    solve = _lanczos if (size <= graphs.EXACT_UP_TO if exact is None else checks.flag("exact", exact)) else _filtered
    return np.stack([solve(s[top : top + size, top : top + size], count) for top in range(0, s.shape[0], size)])


@threadpool_limits.wrap(limits=1, user_api="blas")  # among equal eigenvalues, rounding picks the basis
def laplacian(edge_index: Tensor, num_nodes: int, dim: int, *, exact: bool | None = None) -> Tensor:
    """Unit eigenvectors of L = I − D^-1/2 A D^-1/2 by rising eigenvalue, without the trivial one, as [n, dim].

    Each connected component is solved by itself, so a batch of graphs gets the encodings of its members. One with
    at most `dim` nodes is padded with zeros. The sign makes each vector's largest entry positive. Above 30,000 nodes,
    unless `exact` says otherwise, the solver stops at a residual of 1e-4, or when its time is up.
    """
    s = graphs.normalised(graphs.adjacency(edge_index, num_nodes))
    out = np.zeros((num_nodes, checks.whole("dim", dim)), np.float32)
    component = connected_components(s, directed=False)[1]
    size_at = np.bincount(component)[component]
    order = np.lexsort((component, size_at))
    s, (sizes, first, nodes) = s[order][:, order], np.unique(size_at[order], return_index=True, return_counts=True)
    for size, low, high in zip(sizes[sizes > 1], first[sizes > 1], (first + nodes)[sizes > 1], strict=True):
        step = size * max(1, ENTRIES_AT_ONCE // size**2)
        for span in (slice(top, min(top + step, high)) for top in range(low, high, step)):
            vectors = _smoothest(s[span, span], size, min(dim + 1, size), exact)[:, :, 1:]
            peak = np.abs(vectors).round(9).argmax(1, keepdims=True)  # rounded, so that noise does not decide ties
            vectors = vectors * np.sign(np.take_along_axis(vectors, peak, axis=1))
            out[order[span], : vectors.shape[2]] = vectors.reshape(-1, vectors.shape[2])
    return torch.as_tensor(out, device=edge_index.device)


def random_walk(
    edge_index: Tensor, num_nodes: int, steps: int, *, batch: Tensor | None = None, exact: bool | None = None
) -> Tensor:
    """(RW^k)_vv for k = 1 to `steps`, with RW = A D^-1: the chance that a walk is back after k steps, as [n, steps].

    An isolated node gets zeros. Exact, in time proportional to nodes x edges of each graph of PyG's `batch`. Above
    30,000 nodes, unless `exact` says otherwise, unlikely walks are cut short.
    """
    # RW and D^-1/2 A D^-1/2 are similar through a diagonal matrix, so their powers have the same diagonal.
    layout = graphs.walked(graphs.normalised(graphs.adjacency(edge_index, num_nodes)), batch, exact)
    out = np.empty((checks.whole("steps", steps), num_nodes), np.float32)
    walks.diagonal_powers(*layout.exact, out)
    if layout.local:
        local_walks.diagonal_powers(*layout.local, out)
    return torch.as_tensor(out.T[np.argsort(layout.name)], device=edge_index.device).contiguous()
