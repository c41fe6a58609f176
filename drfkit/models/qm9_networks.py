"""The five models of the QM9 table."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import global_add_pool, global_mean_pool

from .. import kernels
from ..datasets.qm9 import BOND_TYPES
from ..kernels import Shells
from .drew import DRew
from .hop_layers import HopSum
from .settings import GraphSettings


class HopNetwork(nn.Module):
    """DRew-GIN or SPN: two rounds of (Linear, BN, ReLU), the layers, then ŷ = Σ_t Linear_t(mean of H^t)."""

    def __init__(self, kind: str, features: int, outputs: int, settings: GraphSettings) -> None:
        super().__init__()
        d, types, hops = settings.hidden, BOND_TYPES if settings.bond_types else 1, settings.max_hops or None
        self.encoder = nn.ModuleList([HopSum(features, d, [0], gcn=False), HopSum(d, d, [0], gcn=False)])
        self.drew = DRew(kind, d, settings.layers, settings.nu, max_hops=hops, static=kind == "spn", edge_types=types)
        self.heads = nn.ModuleList(nn.Linear(d, outputs) for _ in range(settings.layers + 1))
        self.hops = max(self.drew.hops)

    def forward(self, batch: Data) -> Tensor:
        h = batch.x
        for layer in self.encoder:
            h = layer([h], None)
        means = (global_mean_pool(state, batch.batch, len(batch.ptr) - 1) for state in self.drew.states(h, batch))
        return torch.stack([head(mean) for head, mean in zip(self.heads, means, strict=True)]).sum(0)


def _glorot(inputs: int, outputs: int, bias: bool = False) -> nn.Linear:
    """As Keras starts a dense layer."""
    layer = nn.Linear(inputs, outputs, bias)
    nn.init.xavier_uniform_(layer.weight)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def _apply(layer: nn.Module, h: Tensor) -> Tensor:
    return kernels.hop_linear(h, layer.get_parameter("weight").T, None, 0, False)


class RelationalLayer(nn.Module):
    """R-GIN: LN(ELU(Σ_r A_r ELU(MLP_r(H)))). R-GatedGNN: LN(ReLU(W Σ_r A_r H W_r + U H + b)), a plain RNN cell.

    Type 0 is the self loop. With one type only, the layer is fully adjacent: A joins all pairs in a molecule.
    """

    def __init__(self, gin: bool, d: int, types: int) -> None:
        super().__init__()
        self.first, self.norm = nn.ModuleList(_glorot(d, d) for _ in range(types)), nn.LayerNorm(d)
        self.second = nn.ModuleList(_glorot(d, d) for _ in range(types if gin else 0))
        self.cell = None if gin else nn.ModuleList([_glorot(d, d, bias=True), _glorot(d, d)])
        if self.cell:
            nn.init.orthogonal_(self.cell[1].get_parameter("weight"))

    def _message(self, r: int, h: Tensor) -> Tensor:
        message = _apply(self.first[r], h)
        return message if self.cell else F.elu(_apply(self.second[r], F.elu(message)))

    def forward(self, h: Tensor, bonds: Shells, batch: Data) -> Tensor:
        total = self._message(0, h)
        if len(self.first) == 1:
            total = global_add_pool(total, batch.batch).index_select(0, batch.batch)
        for r in range(1, len(self.first)):
            u, v = bonds.pairs(r, h.device)
            senders, inverse = u.unique(return_inverse=True)  # few atoms have a double, triple or aromatic bond
            if len(senders):
                total = total.index_add(0, v, self._message(r, h.index_select(0, senders)).index_select(0, inverse))
        return self.norm((self.cell[0](total) + _apply(self.cell[1], h)).relu() if self.cell else F.elu(total))


class FullyAdjacentNetwork(nn.Module):
    """R-GIN+FA or R-GatedGNN+FA (Alon and Yahav, ICLR 2021): the last layer joins all pairs.

    Every second layer's input is averaged with the one two before. ŷ = Σ_v sigmoid(Linear[h_v, x_v]) Linear(h_v),
    with h_v divided by the number of atoms.
    """

    hops = 0

    def __init__(self, gin: bool, features: int, outputs: int, settings: GraphSettings) -> None:
        super().__init__()
        d, self.types = settings.hidden, BOND_TYPES if settings.bond_types else 1
        self.encoder, self.dense, self.dropout = _glorot(features, d), _glorot(d, d), nn.Dropout(settings.dropout)
        counts = [1 + self.types] * (settings.layers - 1) + [1]
        self.layers = nn.ModuleList(RelationalLayer(gin, d, count) for count in counts)
        self.gate, self.value = _glorot(d + features, outputs, bias=True), _glorot(d, outputs, bias=True)

    def forward(self, batch: Data) -> Tensor:
        h = skipped = self.encoder(batch.x).tanh()
        bonds = Shells.of_types(batch.edge_index, batch.edge_type % self.types, self.types, len(h))
        for t, layer in enumerate(self.layers):
            h = self.dropout(h)
            if t % 2 == 0:
                h, skipped = (h + skipped) / 2 if t else h, h
            h = layer(h, bonds, batch)
            h = h if t else self.dense(h).tanh()
        h = h / batch.ptr.diff()[batch.batch].unsqueeze(1)
        return global_add_pool(self.gate(torch.cat([h, batch.x], dim=1)).sigmoid() * self.value(h), batch.batch)
