"""One layer of each DRew model.

A layer is called with `sources`, the delayed state X_k that each of its hops k = 1, 2, ... reads, and with H^t.
"""

import itertools
from collections.abc import Callable, Sequence
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from .. import kernels
from ..kernels import Shells
from ..kernels.dispatch import Array
from ..kernels.hop_sum import EPS

MOMENTUM = 0.1  # of batch norm

Activation = Callable[[Tensor], Tensor]

# A module's work buffers live as long as it does, but are neither copied nor saved with it.
_SPARE: WeakKeyDictionary[nn.Module, list[Array]] = WeakKeyDictionary()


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

    def forward(self, sources: Sequence[Tensor], shells: Shells | None, activation: Activation | None = None) -> Tensor:
        """σ is ReLU unless given."""
        states = list({id(x): x for x in sources}.values())
        reads = [next(i for i, state in enumerate(states) if state is x) for x in sources]
        terms = kernels.Terms(shells, self.hops, reads, self.gcn, batch_statistics=self.training)
        terms.spare = _SPARE.setdefault(self, []) if torch.is_grad_enabled() else None
        bias = torch.zeros_like(self.shift) if self.bias is None else self.bias
        scale: Tensor
        if self.training:
            scale, shift = self.scale, self.shift + 0 * bias  # the batch mean cancels b, so its gradient is zero
        else:
            scale = self.scale * (self.running_var + EPS).rsqrt()
            shift = self.shift + (bias - self.running_mean) * scale

        if activation is None or (isinstance(activation, nn.PReLU) and activation.num_parameters == 1):
            slope = shift.new_zeros(1) if activation is None else activation.weight
            out = kernels.hop_sum(self.weight, scale, shift, slope, terms, *states)
        else:
            out = kernels.plain_hop_sum(self.weight, scale, shift, activation, terms, *states)

        if self.training and terms.statistics is not None:
            mean, variance = terms.statistics
            self.running_mean.lerp_(mean + bias.detach(), MOMENTUM)
            self.running_var.lerp_(variance * len(out) / max(len(out) - 1, 1), MOMENTUM)
        return out


class GCNLayer(nn.Module):
    """N(H + ReLU(a Σ_k N(σ(BN_k(Â_k X_k W_k))))), with Â_k = D_k^-1/2 (A_k + I) D_k^-1/2 and N the unit L2 norm."""

    def __init__(self, channels: int, hops: int, a: float) -> None:
        super().__init__()
        self.a, self.terms = a, HopSum(channels, channels, range(1, hops + 1), gcn=True)

    def forward(self, h: Tensor, sources: Sequence[Tensor], shells: Shells, activation: Activation | None) -> Tensor:
        return kernels.unit_residual(h, self.terms(sources, shells, activation), self.a)


class GINLayer(nn.Module):
    """F_self(H) + a Σ_k F_k(A_k X_k), with F(x) = σ(BN(W x + b))."""

    def __init__(self, channels: int, hops: int, a: float) -> None:
        super().__init__()
        self.a, self.own = a, HopSum(channels, channels, [0], gcn=False)
        self.terms = HopSum(channels, channels, range(1, hops + 1), gcn=False)

    def forward(self, h: Tensor, sources: Sequence[Tensor], shells: Shells, activation: Activation | None) -> Tensor:
        return self.own([h], None, activation).add(self.terms(sources, shells, activation), alpha=self.a)


class GatedLayer(nn.Module):
    """h_v + σ(BN(U h_v + a Σ_k m_vk)), with m_vk the mean of B x_u over shell k under gates sigmoid(D h_v + E x_u).

    All hops share U, B, D and E, as in every published setting.
    """

    def __init__(self, channels: int, hops: int, a: float) -> None:
        super().__init__()
        self.a, self.norm = a, nn.BatchNorm1d(channels)
        self.U, self.B, self.D, self.E = (nn.Linear(channels, channels) for _ in range(4))

    def forward(self, h: Tensor, sources: Sequence[Tensor], shells: Shells, activation: Activation | None) -> Tensor:
        own = kernels.hop_linear(h, self.D.weight.T, None, 0, False) + (self.D.bias + self.E.bias)
        out = kernels.hop_linear(h, self.U.weight.T, None, 0, False) + self.U.bias
        weight = torch.cat([self.E.weight, self.B.weight]).T
        # Hops that read one state share its projection.
        hops = [list(ks) for _, ks in itertools.groupby(range(1, len(sources) + 1), lambda k: id(sources[k - 1]))]
        sents = (kernels.hop_linear(sources[ks[0] - 1], weight, None, 0, False).view(len(h), 2, -1) for ks in hops)
        out = out.add(kernels.gated_means(own, self.B.bias, shells, hops, *sents), alpha=self.a)
        return h + (activation or torch.relu)(self.norm(out))


class HopMLP(nn.Module):
    """Linear, BN, σ, Linear."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = HopSum(channels, channels, [0], gcn=False), nn.Linear(channels, channels)

    def forward(self, x: Tensor, activation: Activation | None) -> tuple[Tensor, Tensor]:
        """The hidden rows with a column of ones, and the matrix that finishes them, left apart for `hop_linear`."""
        hidden = self.first([x], None, activation)
        matrix = torch.cat([self.second.weight.T, self.second.bias.unsqueeze(0)])
        return torch.cat([hidden, hidden.new_ones(len(x), 1)], dim=1), matrix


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
        alpha, sent = self.logits.softmax(0), {}
        out = kernels.hop_linear(*self.own(h, activation), None, 0, False)
        for r, mlp in enumerate(self.near, start=1):
            hidden, matrix = mlp(sources[0], activation)
            out = out + kernels.hop_linear(hidden, alpha[0] * matrix, typed, r, False)
        for k, x in enumerate(sources[1:], start=2):
            which = min(k - 2, len(self.far) - 1)
            if (which, id(x)) not in sent:
                sent[which, id(x)] = self.far[which](x, activation)
            hidden, matrix = sent[which, id(x)]
            out = out + kernels.hop_linear(hidden, alpha[k - 1] * matrix, shells, k, False)
        return out
