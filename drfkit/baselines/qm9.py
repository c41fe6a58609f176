"""The five models of the QM9 table. `bond_types=False` restores the released ones, which ignore the types."""

import functools
from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from .. import kernels
from ..datasets.qm9 import BOND_TYPES
from ..drew.layers import HopSum
from ..drew.model import DRew
from ..layers.dropout import WideDropout
from ..settings import Count, CountOrOff, Delay, Flag, Share


class HopNetwork(nn.Module):
    """DRew-GIN or SPN: two rounds of (Linear, BN, ReLU), the layers, then ŷ = Σ_t Linear_t(mean of H^t)."""

    def __init__(
        self,
        kind: str,
        features: int,
        outputs: int,
        *,
        hidden: Count = 128,
        layers: Count = 5,
        nu: Delay = 1,
        max_hops: CountOrOff = 0,
        bond_types: Flag = True,
    ) -> None:
        super().__init__()
        d, types, hops = hidden, BOND_TYPES if bond_types else 1, max_hops or None
        self.encoder = nn.ModuleList([HopSum(features, d, [0], gcn=False), HopSum(d, d, [0], gcn=False)])
        self.drew = DRew(kind, d, layers, nu, max_hops=hops, static=kind == "spn", edge_types=types)
        self.heads = nn.ModuleList(nn.Linear(d, outputs) for _ in range(layers + 1))
        self.hops, self.can_stay = max(self.drew.hops), not bond_types

    def forward(self, batch: Data) -> Tensor:
        h, shells = batch.x, getattr(batch, "shells", None)  # they say which rows are padding
        for layer in self.encoder:
            h = layer([h], shells)
        means = kernels.graph_mean(torch.cat(self.drew.states(h, batch), dim=1), batch.ptr, batch.batch)
        weights, biases = ([getattr(head, name) for head in self.heads] for name in ("weight", "bias"))
        return F.linear(means, torch.cat(weights, dim=1), torch.stack(biases).sum(0))


def _glorot(inputs: int, outputs: int, bias: bool = False) -> nn.Linear:
    """As Keras starts a dense layer."""
    layer = nn.Linear(inputs, outputs, bias)
    nn.init.xavier_uniform_(layer.weight)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def _apply(layer: nn.Module, h: Tensor) -> Tensor:
    return kernels.hop_linear(h, layer.get_parameter("weight").T, None, 0, False)


class Bonds:
    """For the self loop and each type of bond, the atoms that send along it. Few have a double or triple bond.

    `delivery` sums their messages, one type below the other, at the atoms that receive them.
    """

    def __init__(self, batch: Data, types: int) -> None:
        n, (u, v) = batch.num_nodes, batch.edge_index.cpu().numpy()
        atoms, kind = np.arange(n), 1 + batch.edge_type.cpu().numpy() % types
        sent, sends = np.concatenate([atoms, kind * n + u]), np.zeros((1 + types, n), bool)
        sends.flat[sent] = True
        message = sends.cumsum() - 1
        entries = np.ones(len(sent), np.float32), (np.concatenate([atoms, v]), message[sent])
        self.senders = [torch.from_numpy(np.flatnonzero(row)).to(batch.x.device) for row in sends]
        self.delivery = kernels.Operator(sp.csr_array(entries, shape=(n, message[-1] + 1)), batch.x.device)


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

    def forward(self, h: Tensor, bonds: Bonds, batch: Data) -> Tensor:
        senders = bonds.senders[: len(self.first)]
        if self.cell:
            sent = torch.cat(
                [_apply(layer, h.index_select(0, rows)) for layer, rows in zip(self.first, senders, strict=True)]
            )
        else:
            first, second = (
                torch.stack([layer.get_parameter("weight") for layer in each]).mT for each in (self.first, self.second)
            )
            sent = kernels.row_mlps(h, F.pad(first, (0, 0, 0, 1)), F.pad(second, (0, 0, 0, 1)), True, *senders)
        adjacent = len(senders) == 1  # then all atoms of a molecule receive the same
        total = kernels.graph_sum(sent, batch.ptr, batch.batch) if adjacent else bonds.delivery(sent)
        total = self.cell[0](total) if self.cell else kernels.elu_norm(total, self.norm.weight, self.norm.bias)
        total = total.index_select(0, batch.batch) if adjacent else total
        return self.norm((total + _apply(self.cell[1], h)).relu()) if self.cell else total


class FullyAdjacentNetwork(nn.Module):
    """R-GIN+FA or R-GatedGNN+FA (Alon and Yahav, ICLR 2021): the last layer joins all pairs.

    Every second layer's input is averaged with the one two before. ŷ = Σ_v sigmoid(Linear[h_v, x_v]) Linear(h_v),
    with h_v divided by the number of atoms.
    """

    hops = 0

    def __init__(
        self,
        gin: bool,
        features: int,
        outputs: int,
        *,
        hidden: Count = 128,
        layers: Count = 5,
        dropout: Share = 0.0,
        bond_types: Flag = True,
    ) -> None:
        super().__init__()
        d, self.types = hidden, BOND_TYPES if bond_types else 1
        self.encoder, self.dense, self.dropout = _glorot(features, d), _glorot(d, d), WideDropout(dropout)
        counts = [1 + self.types] * (layers - 1) + [1]
        self.layers = nn.ModuleList(RelationalLayer(gin, d, count) for count in counts)
        self.gate, self.value = _glorot(d + features, outputs, bias=True), _glorot(d, outputs, bias=True)

    def forward(self, batch: Data) -> Tensor:
        h = skipped = kernels.tanh(_apply(self.encoder, batch.x))
        bonds = Bonds(batch, self.types)
        for t, layer in enumerate(self.layers):
            h = self.dropout(h)
            if t % 2 == 0:
                h, skipped = h.lerp(skipped, 0.5) if t else h, h
            h = layer(h, bonds, batch)
            h = h if t else kernels.tanh(_apply(self.dense, h))
        # The division comes after the linear maps, where there are a few columns instead of d.
        on_h, on_x = self.gate.weight.split([h.size(1), batch.x.size(1)], dim=1)
        both = kernels.hop_linear(h, torch.cat([on_h, self.value.weight]).T, None, 0, False)
        gate, value = (both / batch.ptr.diff()[batch.batch].unsqueeze(1)).chunk(2, dim=1)
        gated = (gate + F.linear(batch.x, on_x, self.gate.bias)).sigmoid() * (value + self.value.bias)
        return kernels.graph_sum(gated, batch.ptr, batch.batch)


QM9_NETWORKS: dict[str, Callable[..., nn.Module]] = {
    "rgin_fa": functools.partial(FullyAdjacentNetwork, True),
    "rgatedgnn_fa": functools.partial(FullyAdjacentNetwork, False),
    "spn": functools.partial(HopNetwork, "spn"),
    "drew_gin": functools.partial(HopNetwork, "qm9_gin"),
}
