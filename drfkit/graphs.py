"""Conversions between PyG's edge lists and the sparse matrices that the mathematics is written in."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from . import checks


def adjacency(edge_index: Tensor, num_nodes: int) -> sp.csr_array:
    """The symmetric 0/1 matrix A. Direction and duplicates are dropped; self loops stay."""
    u, v = checks.edges(edge_index, num_nodes).cpu().numpy()
    directed = sp.csr_array((np.ones(len(u), bool), (u, v)), shape=(num_nodes, num_nodes))
    return (directed + directed.T).astype(np.float64)


def normalised(matrix: sp.csr_array) -> sp.csr_array:
    """D^-1/2 A D^-1/2. An isolated node's row stays zero."""
    scale = sp.diags_array(np.maximum(matrix.sum(1), 1) ** -0.5)
    return (scale @ matrix @ scale).tocsr()


def edge_list(matrix: sp.csr_array, device: torch.device) -> Tensor:
    """The entries of a matrix as an edge_index, sorted by row and then column."""
    entries = matrix.sorted_indices().tocoo()
    return torch.as_tensor(np.stack([entries.row, entries.col]), dtype=torch.long, device=device)


def undirected(edge_index: Tensor, num_nodes: int) -> Tensor:
    """Each edge once in each direction, sorted."""
    return edge_list(adjacency(edge_index, num_nodes), edge_index.device)


def by_degree(matrix: sp.csr_array) -> tuple[sp.csr_array, np.ndarray]:
    """The matrix with nodes renumbered by degree, and their old numbers. Kernels sweep equal rows much faster."""
    order = np.argsort(np.diff(matrix.indptr), kind="stable")
    return matrix[order][:, order], order
