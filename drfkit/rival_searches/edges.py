"""The sums, means and maxima over neighbours that the three searches' layers are made of."""

import functools

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from .. import graphs, kernels
from ..baselines.prepared import with_loops


class Edges(kernels.Operator):
    """A graph's edges u → v, sorted by v. Calling it sums h_u at each v, with a weight for each edge if given.

    A node without neighbours gets zeros.
    """

    @classmethod
    def of(cls, edge_index: Tensor, n: int, loops: bool = False) -> Edges:
        return cls((with_loops if loops else graphs.adjacency)(edge_index, n), edge_index.device)

    @functools.cached_property
    def ptr(self) -> Tensor:
        return torch.from_numpy(self.rows[0].astype(np.int64)).to(self.source.device)

    def degree(self, weight: Tensor | None = None) -> Tensor:
        """[n, 1]"""
        return self(self.values.new_ones(self.shape[0], 1), weight)

    def normalised(self, weight: Tensor) -> Tensor:
        """GCN's w_uv / √(d_u d_v), on a graph with loops."""
        scale = self.degree(weight)[:, 0].rsqrt()
        return weight * scale.index_select(0, self.source) * scale.index_select(0, self.receiver)

    def mean(self, h: Tensor, weight: Tensor | None = None) -> Tensor:
        """The weighted sum, over the number of neighbours."""
        return self(h, weight) / self.ptr.diff().clamp(min=1).unsqueeze(1)

    def max(self, h: Tensor, weight: Tensor | None = None) -> Tensor:
        sent = h.index_select(0, self.source)
        largest = kernels.graph_max(sent if weight is None else weight.unsqueeze(1) * sent, self.ptr)
        return largest.nan_to_num(nan=torch.nan, neginf=0)

    def among(self, kept: Tensor) -> Edges:
        """The subgraph on the nodes where `kept` [n] is true. Its edges keep their order."""
        inside, number = kept[self.source] & kept[self.receiver], kept.cumsum(0) - 1
        ends, n = [number[end[inside]].cpu().numpy() for end in (self.receiver, self.source)], int(kept.sum())
        return Edges(sp.csr_array((np.ones(len(ends[0])), tuple(ends)), shape=(n, n)), kept.device)
