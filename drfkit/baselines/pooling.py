"""PyG's ASAP and Graph U-Net without its products of CSR matrices, which torch lacks on ARM processors."""

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric import nn as gnn
from torch_geometric.utils import add_remaining_self_loops, add_self_loops, remove_self_loops, scatter, softmax


def _matrix(edge_index: Tensor, values: Tensor, n: int) -> sp.csr_array:
    return sp.csr_array((values.cpu().numpy(), tuple(edge_index.cpu().numpy())), (n, n))


def _product(a: sp.csr_array, b: sp.csr_array) -> sp.csr_array:
    """Each row's entries are in the order in which they arise, as with torch's MKL; scipy lists them backwards.

    The order decides how later sums round, and rounding decides which of two like nodes a pooling keeps.
    """
    c = a @ b
    backwards = np.repeat(c.indptr[:-1] + c.indptr[1:] - 1, np.diff(c.indptr)) - np.arange(c.nnz)
    return sp.csr_array((c.data[backwards], c.indices[backwards], c.indptr), c.shape)


def _edges(a: sp.csr_array, device: torch.device) -> tuple[Tensor, Tensor]:
    """Those off the diagonal, and their weights."""
    entries = a.tocoo()
    edge_index = torch.from_numpy(np.stack(entries.coords)).long()
    return remove_self_loops(edge_index.to(device), torch.from_numpy(entries.data).to(device))


class ASAPooling(gnn.ASAPooling):
    """On unweighted graphs. Each node attends over its neighbourhood S, and the fittest stay, joined as in SᵀAS."""

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_weight: None, batch: Tensor
    ) -> tuple[Tensor, Tensor, None, Tensor, Tensor]:
        n = len(x)
        member, cluster = edge_index = add_remaining_self_loops(edge_index, num_nodes=n)[0]
        members = x[member]
        query = self.lin(scatter(members, cluster, reduce="max"))[cluster]
        logits = F.leaky_relu(self.att(torch.cat([query, members], dim=1)).view(-1), self.negative_slope)
        share = softmax(logits, cluster, num_nodes=n)
        x = scatter(x[member] * share.view(-1, 1), cluster)
        fitness = self.gnn_score(x, edge_index).sigmoid().view(-1)
        kept = self.select(fitness, batch).node_index

        a = _matrix(edge_index, x.new_ones(len(member)), n)
        s = a[:, kept.cpu().numpy()].sorted_indices()
        joined, _ = _edges(_product(s.T.tocsr(), _product(a, s)), x.device)
        return x[kept] * fitness[kept].view(-1, 1), joined, None, batch[kept], kept


class GraphUNet(gnn.GraphUNet):
    def augment_adj(self, edge_index: Tensor, edge_weight: Tensor, num_nodes: int) -> tuple[Tensor, Tensor]:
        """(A + I)², without its diagonal."""
        edge_index, edge_weight = add_self_loops(*remove_self_loops(edge_index, edge_weight), num_nodes=num_nodes)
        a = _matrix(edge_index, edge_weight, num_nodes)
        return _edges(_product(a, a), edge_index.device)
