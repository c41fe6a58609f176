"""Hop shells as a PyG transform."""

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from .. import checks
from ..kernels import Shells
from ..kernels import shells as bfs

MAX_PAIRS = 2**30  # 4 GB


class HopShells(BaseTransform):
    """Record, for each node, the nodes at shortest-path distance exactly 1, 2, ..., `max_hops`.

    Edges are read as undirected, and `edge_index` and `edge_attr` are left alone. Two int32 attributes are added:

    shell_sizes:    [n, max_hops], how many nodes are at each distance
    shell_offsets:  [pairs], each one's number less the centre's, node by node and nearest first

    Offsets stay right when graphs are joined, so PyG batches them by plain concatenation.
    """

    def __init__(self, max_hops: int) -> None:
        self.max_hops = checks.whole("max_hops", max_hops)

    def forward(self, data: Data) -> Data:
        n = data.num_nodes
        edges = checks.edges(data.edge_index, n)
        lists = bfs.neighbour_lists(*edges.cpu().contiguous().numpy(), n)
        sizes, nothing = np.empty((n, self.max_hops), np.int32), np.empty(0, np.int32)
        if not bfs.search(*lists, sizes, np.empty(0, np.int64), nothing, MAX_PAIRS):
            raise ValueError(f"Over {MAX_PAIRS:,} pairs of nodes lie within {self.max_hops} hops. Lower max_hops.")
        totals = sizes.sum(1, dtype=np.int64)
        offsets = np.empty(totals.sum(), np.int32)
        bfs.search(*lists, sizes, totals.cumsum() - totals, offsets, MAX_PAIRS)
        data.shell_sizes, data.shell_offsets = (torch.from_numpy(part).to(edges.device) for part in (sizes, offsets))
        return data

    def __repr__(self) -> str:
        return f"HopShells(max_hops={self.max_hops})"


def hops_within(edge_index: Tensor, n: int, most: int, pairs: int) -> int:
    """The largest k up to `most` such that no more than `pairs` ordered pairs lie within k hops; at least 1."""
    lists, nothing = bfs.neighbour_lists(*edge_index.cpu().contiguous().numpy(), n), np.empty(0, np.int32)
    for hops in range(2, most + 1):
        if not bfs.search(*lists, np.empty((n, hops), np.int32), np.empty(0, np.int64), nothing, pairs):
            return hops - 1
    return most


def shells_of(data: Data, hops: int, num_nodes: int) -> Shells:
    """The first `hops` shells of a graph or batch that went through `HopShells`, ready for the kernels."""
    if isinstance(ready := getattr(data, "shells", None), Shells):
        return ready
    sizes = getattr(data, "shell_sizes", None)
    if sizes is None or sizes.size(1) < hops:
        has = "none" if sizes is None else f"only {sizes.size(1)}"
        raise ValueError(
            f"The model needs {hops} hop shells, and the data has {has}. Apply HopShells(max_hops={hops})."
        )
    if len(sizes) != num_nodes:
        raise ValueError(f"x has {num_nodes} rows, but the hop shells cover {len(sizes)} nodes.")
    return Shells.checked(sizes, data.shell_offsets, hops)
