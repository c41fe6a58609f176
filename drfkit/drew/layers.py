"""One layer of each DRew model.

A layer is called with `sources`, the delayed state X_k that each of its hops k = 1, 2, ... reads, and with H^t.
"""

import itertools
from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .. import kernels
from ..kernels import Shells
from ..kernels.terms import EPS

MOMENTUM = 0.1  # of batch norm

Activation = Callable[[Tensor], Tensor]


class HopSum(nn.Module):
    """Σ_i σ(BN_i(A_hops[i] X_i W_i + b_i)), each term with its own weights and batch norm. Hop 0 is the identity.

    With `gcn`, A is normalised with self loops, there is no b, W starts as Glorot's, and each term's rows are scaled
    to unit length.
    """

    def __init__(self, inputs: int, outputs: int, hops: Sequence[int], gcn: bool) -> None:
        super().__init__()
        self.hops, self.gcn, count = list(hops), gcn, len(hops)
        bound = (6 / (inputs + outputs)) ** 0.5 if gcn else inputs**-0.5
        self.weight = nn.Parameter(torch.empty(count, inputs, outputs).uniform_(-bound, bound))
        self.bias = None if gcn else nn.Parameter(torch.empty(count, outputs).uniform_(-bound, bound))
        self.scale, self.shift = nn.Parameter(torch.ones(count, outputs)), nn.Parameter(torch.zeros(count, outputs))
        self.running_mean = nn.Buffer(torch.zeros(count, outputs))
        self.running_var = nn.Buffer(torch.ones(count, outputs))

    def forward(
        self,
        sources: Sequence[Tensor],
        shells: Shells | None,
        activation: Activation | None = None,
        residual: float = 0,
    ) -> Tensor:
        """σ is ReLU unless given. With a `residual` a, the result is N(sources[0] + ReLU(a · sum))."""
        return _together([self], sources, shells, activation, residual=residual)


def _together(
    blocks: Sequence[HopSum],
    sources: Sequence[Tensor],
    shells: Shells | None,
    activation: Activation | None,
    residual: float = 0,
    stacked: bool = False,
) -> Tensor:
    """The terms of several blocks of one kind, as one operation."""

    def joined(name: str) -> Tensor:
        return torch.cat([getattr(block, name) for block in blocks]) if len(blocks) > 1 else getattr(blocks[0], name)

    states, gcn, training = list({id(x): x for x in sources}.values()), blocks[0].gcn, blocks[0].training
    place = {id(x): i for i, x in enumerate(states)}
    hops, reads = [hop for block in blocks for hop in block.hops], [place[id(x)] for x in sources]
    terms = kernels.Terms(shells, hops, reads, gcn, training, residual, stacked)
    scale, shift, bias = joined("scale"), joined("shift"), None if gcn else joined("bias")
    if not training:
        scale = scale * (joined("running_var") + EPS).rsqrt()
        shift = shift - (joined("running_mean") if bias is None else joined("running_mean") - bias) * scale
    elif bias is not None:
        shift = shift.add(bias, alpha=0)  # the batch mean cancels b, so its gradient is zero

    if activation is None or (isinstance(activation, nn.PReLU) and activation.num_parameters == 1):
        slope = shift.new_zeros(1) if activation is None else activation.weight
        out = kernels.hop_sum(joined("weight"), scale, shift, slope, terms, *states)
    else:
        out = kernels.plain_hop_sum(joined("weight"), scale, shift, activation, terms, *states)

    if training and terms.statistics is not None:
        if bias is not None:
            terms.statistics[0] += bias.detach()
        running = [getattr(block, name) for name in ("running_mean", "running_var") for block in blocks]
        torch._foreach_lerp_(running, terms.statistics.flatten(0, 1).chunk(len(running)), MOMENTUM)
    return out


class GCNLayer(nn.Module):
    """N(H + ReLU(a Σ_k N(σ(BN_k(Â_k X_k W_k))))), with Â_k = D_k^-1/2 (A_k + I) D_k^-1/2 and N the unit L2 norm."""

    def __init__(self, channels: int, hops: int, a: float) -> None:
        super().__init__()
        self.a, self.terms = a, HopSum(channels, channels, range(1, hops + 1), gcn=True)

    def forward(self, h: Tensor, sources: Sequence[Tensor], shells: Shells, activation: Activation | None) -> Tensor:
        return self.terms(sources, shells, activation, residual=self.a)  # hop 1 reads H


class GINLayer(nn.Module):
    """F_self(H) + a Σ_k F_k(A_k X_k), with F(x) = σ(BN(W x + b))."""

    def __init__(self, channels: int, hops: int, a: float) -> None:
        super().__init__()
        self.a, self.own = a, HopSum(channels, channels, [0], gcn=False)
        self.terms = HopSum(channels, channels, range(1, hops + 1), gcn=False)

    def forward(self, h: Tensor, sources: Sequence[Tensor], shells: Shells, activation: Activation | None) -> Tensor:
        return self.own([h], shells, activation).add(self.terms(sources, shells, activation), alpha=self.a)


class GatedLayer(nn.Module):
    """h_v + σ(BN(U h_v + a Σ_k m_vk)), with m_vk the mean of B x_u over shell k under gates sigmoid(D h_v + E x_u).

    All hops share U, B, D and E, as in every published setting.
    """

    def __init__(self, channels: int, hops: int, a: float) -> None:
        super().__init__()
        self.a, self.norm = a, nn.BatchNorm1d(channels)
        self.U, self.B, self.D, self.E = (nn.Linear(channels, channels) for _ in range(4))

    def forward(self, h: Tensor, sources: Sequence[Tensor], shells: Shells, activation: Activation | None) -> Tensor:
        receiving = kernels.hop_linear(h, self.D.weight.T, None, 0, False) + (self.D.bias + self.E.bias)
        out = kernels.hop_linear(h, self.U.weight.T, None, 0, False) + self.U.bias
        weight = torch.cat([self.E.weight, self.B.weight]).T
        # Hops that read one state share its projection.
        hops = [list(ks) for _, ks in itertools.groupby(range(1, len(sources) + 1), lambda k: id(sources[k - 1]))]
        sents = (kernels.hop_linear(sources[ks[0] - 1], weight, None, 0, False).view(len(h), 2, -1) for ks in hops)
        out = out.add(kernels.gated_means(receiving, self.B.bias, shells, hops, *sents), alpha=self.a)
        return h + (activation or torch.relu)(self.norm(out))


class HopMLP(nn.Module):
    """Linear, BN, σ, Linear."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = HopSum(channels, channels, [0], gcn=False), nn.Linear(channels, channels)


def _sent(
    terms: Sequence[tuple[nn.Module, Tensor, Sequence[int]]],
    alpha: Tensor,
    shells: Shells,
    activation: Activation | None,
) -> Tensor:
    """Σ α_j A_k M(X) over the terms (M, X, hops) and each of their hops k, where j counts all those hops."""
    mlps, sources, hops = zip(*terms, strict=True)
    hidden = _together([mlp.first for mlp in mlps], sources, shells, activation, stacked=True)
    matrix, bias = torch.stack([mlp.second.weight for mlp in mlps]), torch.stack([mlp.second.bias for mlp in mlps])
    routes = [(i, k) for i, ks in enumerate(hops) for k in ks]
    return kernels.weighted_hops(hidden, matrix.mT, bias, alpha, shells, routes)


class WeightedGINLayer(nn.Module):
    """QM9's M_self(H) + Σ_k α_k A_k M_k(X_k), with α the softmax of learned logits.

    With R edge types, hop 1 is Σ_r A_1^r M_r(H). With `shared`, the hops from 2 on have one M, as in SPN.
    """

    def __init__(self, channels: int, hops: int, edge_types: int, shared: bool) -> None:
        super().__init__()
        self.logits, self.own = nn.Parameter(torch.randn(hops)), HopMLP(channels)
        self.near = nn.ModuleList(HopMLP(channels) for _ in range(edge_types))
        self.far = nn.ModuleList(HopMLP(channels) for _ in range(min(hops - 1, 1) if shared else hops - 1))

    def forward(
        self, h: Tensor, sources: Sequence[Tensor], shells: Shells, activation: Activation | None, typed: Shells
    ) -> Tensor:
        alpha, far = self.logits.softmax(0), []
        # Hops with one MLP and one state share their messages.
        for (which, _), group in itertools.groupby(
            range(2, len(sources) + 1), lambda k: (min(k - 2, len(self.far) - 1), id(sources[k - 1]))
        ):
            hops = list(group)
            far.append((self.far[which], sources[hops[0] - 1], hops))
        centre, near = (self.own, h, [0]), [(mlp, sources[0], [r]) for r, mlp in enumerate(self.near, start=1)]
        if typed is shells:
            return _sent([centre, *near, *far], F.pad(alpha, (1, 0), value=1), shells, activation)
        others = _sent([centre, *far], F.pad(alpha[1:], (1, 0), value=1), shells, activation)
        return others + _sent(near, alpha[0].expand(len(near)), typed, activation)
