"""Residual layers with batch norm, on one graph or on a batch."""

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from .. import kernels
from ..drew.shells import shells_of
from ..layers.dropout import WideDropout

MOMENTUM = 0.3  # of batch norm; an epoch on one graph is a single step


class _Block(nn.Module):
    """H + dropout(ReLU(BN(Y)))."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.affine = nn.Parameter(torch.tensor([[1.0], [0.0]]).repeat(1, width))
        self.running, self.dropout = nn.Buffer(torch.tensor([[0.0], [1.0]]).repeat(1, width)), WideDropout(dropout)

    def forward(self, h: Tensor, y: Tensor) -> Tensor:
        drops, momentum = self.training and self.dropout.p > 0, MOMENTUM * (self.training and len(h) > 1)
        return kernels.norm_residual(
            h, y, self.affine, self.running, momentum, *(self.dropout.draw(y) if drops else (None, 0, 1.0))
        )


def _matrices(count: int, width: int) -> nn.ParameterList:
    return nn.ParameterList(nn.init.xavier_uniform_(torch.empty(width, width)) for _ in range(count))


class ResidualLayers(nn.Module):
    """H ← H + dropout(ReLU(BN(H W + Â H V))), with Â = D^-1/2 (A + I) D^-1/2.

    If `recurrent`, all layers have the same W and V. That is one rule applied again and again, and so can be deep
    without many more weights to fit.
    """

    hops = 1

    def __init__(self, width: int, layers: int, dropout: float, recurrent: bool = False) -> None:
        super().__init__()
        self.own, self.heard = (_matrices(1 if recurrent else layers, width) for _ in range(2))
        self.blocks = nn.ModuleList(_Block(width, dropout) for _ in range(layers))

    def forward(self, h: Tensor, graph: Data) -> Tensor:
        shells = shells_of(graph, 1, len(h))
        for t, block in enumerate(self.blocks):
            own, heard = self.own[t % len(self.own)], self.heard[t % len(self.own)]
            y = kernels.hop_linear(h, own, None, 0, False)
            h = block(h, y.add_(kernels.hop_linear(h, heard, shells, 1, True)))
        return h


class BondLayers(nn.Module):
    """h_v ← h_v + dropout(ReLU(BN(h_v W + Σ_u ReLU(h_u + e_uv) V))), where e_uv embeds the edge's features."""

    def __init__(self, width: int, layers: int, dropout: float, edge_width: int) -> None:
        super().__init__()
        self.own, self.heard, self.edges = (
            _matrices(layers, width),
            _matrices(layers, width),
            nn.Linear(edge_width, width),
        )
        self.blocks = nn.ModuleList(_Block(width, dropout) for _ in range(layers))

    def forward(self, h: Tensor, edge_attr: Tensor, edge_index: Tensor) -> Tensor:
        e, (u, v) = self.edges(edge_attr), edge_index
        for own, heard, block in zip(self.own, self.heard, self.blocks, strict=True):
            messages = torch.zeros_like(h).index_add_(0, v, h.index_select(0, u).add_(e).relu_())
            y = kernels.hop_linear(h, own, None, 0, False)
            h = block(h, y.add_(kernels.hop_linear(messages, heard, None, 0, False)))
        return h
