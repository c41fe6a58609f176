"""The message-passing baselines of the LRGB tables.

A body maps (h, e, batch) to new node states, where e is the embedded edge features or None. `hops` says how many
shells the batch must carry, and `uses_edges` whether e is wanted. Its settings are its keyword-only parameters.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import GINEConv

from .. import kernels
from ..drew.layers import Activation, HopSum
from ..drew.shells import shells_of
from ..layers.dropout import WideDropout
from ..settings import Count, Flag, Share


class Slot(NamedTuple):
    """What a network tells its body."""

    hidden: int
    edge_features: bool = False  # whether there are any; rewired edges have none
    activation: Activation | None = None  # in place of ReLU, in GCN and DRew


class Body(nn.Module):
    hops, uses_edges, widening, can_stay = 0, False, 1, False


class GCN(Body):
    """H ← N(ReLU(BN(Â H W))). With `residual`, H is added each time and one N ends the stack."""

    hops, can_stay = 1, True

    def __init__(self, slot: Slot, *, layers: Count = 5, residual: Flag = False) -> None:
        super().__init__()
        self.residual, self.activation = residual, slot.activation
        self.layers = nn.ModuleList(HopSum(slot.hidden, slot.hidden, [1], gcn=True) for _ in range(layers))

    def forward(self, h: Tensor, e: None, batch: Data) -> Tensor:
        shells = shells_of(batch, 1, len(h))
        for layer in self.layers:
            h = h + layer([h], shells, self.activation) if self.residual else layer([h], shells, self.activation)
        return F.normalize(h) if self.residual else h


def _glorot(*shape: int) -> nn.Parameter:
    bound = (6 / (shape[-2] + shape[-1])) ** 0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


class TunedGCN(Body):
    """H ← H + dropout(GELU(Â H W + b))."""

    hops, can_stay = 1, True

    def __init__(self, slot: Slot, *, layers: Count = 5, dropout: Share = 0.0) -> None:
        super().__init__()
        self.weight = _glorot(layers, slot.hidden, slot.hidden)
        self.bias, self.dropout = nn.Parameter(torch.zeros(layers, slot.hidden)), WideDropout(dropout)

    def forward(self, h: Tensor, e: None, batch: Data) -> Tensor:
        shells = shells_of(batch, 1, len(h))
        for weight, bias in zip(self.weight, self.bias, strict=True):
            y = kernels.hop_linear(h, weight, shells, 1, True)
            h = (
                kernels.gelu_residual(h, y, bias, *self.dropout.draw(y))
                if h.is_cpu
                else h + self.dropout(F.gelu(y + bias))
            )
        return h


class GINE(Body):
    """h_v ← h_v + ReLU(MLP(h_v + Σ_u ReLU(h_u + e_vu))). The tuned one has GELU and dropout, and no outer ReLU."""

    uses_edges = True

    def __init__(self, slot: Slot, *, layers: Count = 5, dropout: Share = 0.0, tuned: Flag = False) -> None:
        super().__init__()
        d, p = slot.hidden, dropout

        def mlp() -> nn.Module:
            inner, outer = (nn.GELU(), nn.Identity()) if tuned else (nn.ReLU(), nn.ReLU())
            return nn.Sequential(nn.Linear(d, d), inner, nn.Dropout(p), nn.Linear(d, d), outer, nn.Dropout(p))

        self.layers = nn.ModuleList(GINEConv(mlp()) for _ in range(layers))

    def forward(self, h: Tensor, e: Tensor, batch: Data) -> Tensor:
        for layer in self.layers:
            h = h + layer(h, batch.edge_index, e)
        return h


class GatedConv(nn.Module):
    """h_v ← h_v + σ(BN(U h_v + Σ g ⊙ B h_u / Σ g)) and e ← e + σ(BN(ê)).

    The gates are g = sigmoid(ê), with ê = D h_v + E h_u + C e.
    """

    def __init__(self, d: int, dropout: float, tuned: bool, edges: bool = True) -> None:
        super().__init__()
        self.nodes, self.node_norm = nn.Linear(d, 4 * d), nn.BatchNorm1d(d)
        self.C, self.edge_norm = nn.Linear(d, d) if edges else None, nn.BatchNorm1d(d) if edges else None
        self.act = nn.Sequential(nn.GELU() if tuned else nn.ReLU(), nn.Dropout(dropout))

    def forward(self, h: Tensor, e: Tensor | None, edge_index: Tensor) -> tuple[Tensor, Tensor | None]:
        (u, v), (kept, value, at_v, at_u) = edge_index, self.nodes(h).chunk(4, dim=1)
        logits = at_v.index_select(0, v) + at_u.index_select(0, u)
        if e is not None and self.C and self.edge_norm:
            logits = logits + self.C(e)
            e = e + self.act(self.edge_norm(logits))
        gates, zeros = logits.sigmoid(), torch.zeros_like(h)
        mean = zeros.index_add(0, v, gates * value.index_select(0, u)) / (zeros.index_add(0, v, gates) + 1e-6)
        return h + self.act(self.node_norm(kept + mean)), e


class GatedGCN(Body):
    def __init__(self, slot: Slot, *, layers: Count = 5, dropout: Share = 0.0, tuned: Flag = False) -> None:
        super().__init__()
        self.uses_edges = slot.edge_features
        self.layers = nn.ModuleList(GatedConv(slot.hidden, dropout, tuned, self.uses_edges) for _ in range(layers))

    def forward(self, h: Tensor, e: Tensor | None, batch: Data) -> Tensor:
        for layer in self.layers:
            h, e = layer(h, e, batch.edge_index)
        return h


class MixHop(Body):
    """H ← ReLU(BN(‖_p Â^p H W_p + b_p)) for p = 0 to P − 1, which is P times as wide."""

    hops = 1

    def __init__(self, slot: Slot, *, layers: Count = 5, powers: Count = 3) -> None:
        super().__init__()
        d, self.widening = slot.hidden, powers
        wide = d * self.widening
        self.weights = nn.ParameterList(_glorot(self.widening, wide if t else d, d) for t in range(layers))
        self.bias = nn.Parameter(torch.zeros(layers, wide))
        self.norms = nn.ModuleList(nn.BatchNorm1d(wide) for _ in range(layers))

    def forward(self, h: Tensor, e: None, batch: Data) -> Tensor:
        shells = shells_of(batch, 1, len(h))
        for weights, bias, norm in zip(self.weights, self.bias, self.norms, strict=True):
            parts, identity = [], torch.eye(weights.size(2)).to(h)
            for power, weight in enumerate(weights):
                part = kernels.hop_linear(h, weight, None, 0, False)
                for _ in range(power):
                    part = kernels.hop_linear(part, identity, shells, 1, True)
                parts.append(part)
            h = norm(torch.cat(parts, dim=1) + bias).relu()
        return h
