"""Effective resistance and commute time. Edges are read as undirected; duplicates and self loops are ignored."""

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import connected_components, laplacian
from scipy.sparse.linalg import cg, spsolve
from torch import Tensor

from .. import checks, graphs


def _resistance(edge_index: Tensor, n: int, pairs: Tensor | None) -> tuple[np.ndarray, np.ndarray]:
    """The resistances, and twice the number of edges in the component of each."""
    checks.all_pairs_fit(n, pairs)
    u, v = checks.edges(edge_index, n).cpu().numpy()
    if pairs is None:
        a = np.zeros((n, n))
        a[u, v] = a[v, u] = 1
        np.fill_diagonal(a, 0)
        component, degree = connected_components(sp.csr_array(a), directed=False)[1], a.sum(1)
        together = component[:, None] == component
        # Adding a constant within each component makes L invertible, and cancels from every difference.
        green = np.linalg.inv(np.diag(degree) - a + together / n)
        diagonal = np.diag(green)
        resistance = np.where(together, diagonal[:, None] + diagonal - (green + green.T), np.inf)
        return resistance, np.bincount(component, degree)[component, None]

    matrix = sp.csr_array(laplacian(graphs.adjacency(edge_index, n)))
    component, degree = connected_components(matrix, directed=False)[1], matrix.diagonal()
    grounded = matrix + sp.diags_array(np.isin(np.arange(n), np.unique(component, return_index=True)[1]).astype(float))
    ends = checks.edges(pairs, n, "pairs").cpu().numpy()
    resistance = np.where(ends[0] == ends[1], 0, np.inf)
    for i in np.flatnonzero((component[ends[0]] == component[ends[1]]) & (ends[0] != ends[1])):
        current = np.zeros(n)
        current[ends[:, i]] = 1, -1
        potential, stalled = cg(grounded, current, rtol=1e-10, maxiter=1000, M=sp.diags_array(1 / grounded.diagonal()))
        # Conjugate gradients stall on long, thin graphs, and those are just the ones that factorise cheaply.
        resistance[i] = current @ (spsolve(grounded, current) if stalled else potential)
    return resistance, np.bincount(component, degree)[component[ends[0]]]


def effective_resistance(edge_index: Tensor, num_nodes: int, pairs: Tensor | None = None) -> Tensor:
    """R(v, u) = L⁺_vv + L⁺_uu − 2 L⁺_vu, in float64: [n, n], or [P] for `pairs` [2, P]. Infinite between components."""
    return torch.as_tensor(_resistance(edge_index, num_nodes, pairs)[0], device=edge_index.device)


def commute_time(edge_index: Tensor, num_nodes: int, pairs: Tensor | None = None) -> Tensor:
    """τ(v, u) = 2|E| R(v, u), the expected steps of a random walk there and back. |E| counts v's component."""
    resistance, volume = _resistance(edge_index, num_nodes, pairs)
    return torch.as_tensor(resistance * np.maximum(volume, 1), device=edge_index.device)
