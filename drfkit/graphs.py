"""Conversions between PyG's edge lists and the sparse matrices that the mathematics is written in."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from . import checks
from .kernels.features import rows_of
from .kernels.walks import blocks_of

EXACT_UP_TO = 30_000  # nodes in a graph; the exact diffusion and encodings take quadratic time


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


class Walked(NamedTuple):
    """A matrix laid out for the kernels, its nodes renumbered by degree within each graph: equal rows sweep faster."""

    name: np.ndarray  # each row's node
    exact: tuple[np.ndarray, ...]  # the leading arguments of `kernels.walks`
    local: tuple[np.ndarray, ...] | None  # those of `kernels.local_walks`, if any graph needs them


def walked(matrix: sp.csr_array, batch: Tensor | None, exact: bool | None) -> Walked:
    """Unless `exact` says otherwise, graphs of up to `EXACT_UP_TO` nodes are treated exactly."""
    ptr = checks.boundaries(batch, matrix.shape[0])
    sizes = np.diff(ptr)
    low = np.repeat(ptr[:-1], sizes)
    if (np.repeat(low, np.diff(matrix.indptr)) != low[matrix.indices]).any():
        raise ValueError("edge_index joins nodes that batch puts in different graphs.")
    name = np.lexsort((np.diff(matrix.indptr), low))
    start, index, value = rows_of(matrix[name][:, name])
    small = sizes <= EXACT_UP_TO if exact is None else np.full(len(sizes), checks.flag("exact", exact))
    local = None if small.all() else (start, index, value, np.flatnonzero(np.repeat(~small, sizes)))
    return Walked(name, (start, index - low[index].astype(np.uint32), value, blocks_of(ptr, small)), local)
