"""The baselines of Table 4.

Where PyG has the layer, ours equals it but multiplies by W before it propagates, so that x stays sparse.
Â is D^-1/2 (A + I) D^-1/2.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .. import graphs
from ..kernels import Operator
from ..layers.dropout import Dropout
from .prepared import Prepared, with_loops
from .registry import MODELS, register_model
from .struc2vec import RELATIONS, multigraph, rings

STEPS = 10  # of APPNP and GPRGNN
HEADS = 8  # of GAT's first layer


def _glorot(inputs: int, outputs: int, parts: int = 1) -> nn.Linear:
    """`parts` matrices side by side, without a bias."""
    linear = nn.Linear(inputs, parts * outputs, bias=False)
    for part in linear.weight.detach().chunk(parts):
        nn.init.xavier_uniform_(part)
    return linear


class _Layer(nn.Module):
    """b + combine(H W_1, ..., H W_parts)."""

    def __init__(self, inputs: int, outputs: int, parts: int) -> None:
        super().__init__()
        self.linear, self.bias, self.parts = _glorot(inputs, outputs, parts), nn.Parameter(torch.zeros(outputs)), parts

    def forward(self, h: Tensor, combine: Callable[..., Tensor], graph: Any) -> Tensor:
        return combine(graph, *self.linear(h).chunk(self.parts, dim=1)) + self.bias


class _TwoLayers(Prepared):
    """Two `_Layer`s, with ReLU and dropout between."""

    def __init__(self, features: int, classes: int, hidden: int, dropout: float, parts: int = 1) -> None:
        super().__init__()
        self.first, self.second = _Layer(features, hidden, parts), _Layer(hidden, classes, parts)
        self.dropout = Dropout(dropout)

    def combine(self, graph: Any, *parts: Tensor) -> Tensor:
        raise NotImplementedError

    def stem(self, x: Tensor, graph: Any) -> Any:
        return self.first(x, self.combine, graph).relu()

    def finish(self, stem: Any, graph: Any) -> Tensor:
        return self.second(self.dropout(stem), self.combine, graph)


@register_model("mlp")
class MLP(Prepared):
    def __init__(self, features: int, classes: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.first, self.dropout, self.last = nn.Linear(features, hidden), Dropout(dropout), nn.Linear(hidden, classes)

    def stem(self, x: Tensor, graph: Any) -> Tensor:
        return self.first(x).relu()

    def finish(self, stem: Tensor, graph: Any) -> Tensor:
        return self.last(self.dropout(stem))


@register_model("gcn")
class GCN(_TwoLayers):
    """Â H W."""

    def combine(self, graph: Operator, *parts: Tensor) -> Tensor:
        return graph(parts[0])


def _blocks(matrices: Sequence[sp.sparray], device: torch.device) -> Operator:
    return Operator(sp.block_diag(matrices, format="csr"), device)


def _attended(sent: Tensor, attention: Tensor, blocks: Operator, weights: Tensor) -> Tensor:
    """Σ_u w_uv α_uv h_u within each block, for sent [blocks, n, d]. attention [blocks, d, 2] scores v and u."""
    alpha = blocks.attention(*(attention.mT @ sent.mT).transpose(0, 1).flatten(1))
    return blocks(sent.flatten(0, 1), weights * alpha).view_as(sent)


class _Heads(nn.Module):
    """GAT's layer, after `linear`."""

    def __init__(self, inputs: int, width: int, heads: int) -> None:
        super().__init__()
        self.linear, self.bias = _glorot(inputs, heads * width), nn.Parameter(torch.zeros(heads * width))
        self.attention = nn.Parameter(torch.empty(heads, width, 2).uniform_(-1, 1) * (6 / (heads + width)) ** 0.5)

    def forward(self, h: Tensor, blocks: Operator, dropout: nn.Module) -> Tensor:
        sent = h.view(len(h), len(self.attention), -1).transpose(0, 1).contiguous()
        return _attended(sent, self.attention, blocks, dropout(blocks.values)).transpose(0, 1).flatten(1) + self.bias


@register_model("gat")
class GAT(Prepared):
    """Eight heads that share the hidden width, then one. Dropout acts on the attention too."""

    def __init__(self, features: int, classes: int, hidden: int, dropout: float) -> None:
        super().__init__()
        width, self.dropout = -(-hidden // HEADS), Dropout(dropout)
        self.first, self.second = _Heads(features, width, HEADS), _Heads(HEADS * width, classes, 1)

    @staticmethod
    def prepare(edge_index: Tensor, n: int) -> list[Operator]:
        return [_blocks([with_loops(edge_index, n)] * heads, edge_index.device) for heads in (HEADS, 1)]

    def stem(self, x: Tensor, graph: list[Operator]) -> Tensor:
        return self.first.linear(x)

    def finish(self, stem: Tensor, graph: list[Operator]) -> Tensor:
        h = self.dropout(F.elu(self.first(stem, graph[0], self.dropout)))
        return self.second(self.second.linear(h), graph[1], self.dropout)


@register_model("sage")
class SAGE(_TwoLayers):
    """H W_1 + mean(H) W_2."""

    def __init__(self, features: int, classes: int, hidden: int, dropout: float, parts: int = 2) -> None:
        super().__init__(features, classes, hidden, dropout, parts)

    @staticmethod
    def prepare(edge_index: Tensor, n: int) -> Operator:
        a = graphs.adjacency(edge_index, n)
        return Operator(sp.diags_array(1 / np.maximum(a.sum(1), 1)) @ a, edge_index.device)

    def combine(self, graph: Operator, *parts: Tensor) -> Tensor:
        return parts[0] + graph(parts[1])


@register_model("gbk", gate_loss=(1, 30))
class GBK(SAGE):
    """GBK-GNN (Du et al., WWW 2022): h_v W_1 + mean_u(α h_u W_2 + (1 − α) h_u W_3).

    The gate α = sigmoid(LeakyReLU(aᵀ h_v + bᵀ h_u)) also learns, with weight `gate_loss`, whether an edge between two
    training nodes stays within a class.
    """

    def __init__(self, features: int, classes: int, hidden: int, dropout: float, gate_loss: float) -> None:
        super().__init__(features, classes, hidden, dropout, parts=3)
        self.gates, self.gate_loss = nn.ModuleList([_glorot(features, 2), _glorot(hidden, 2)]), gate_loss

    def _layer(self, layer: _Layer, gate: nn.Module, h: Tensor, mean: Operator) -> tuple[Tensor, Tensor]:
        at_v, at_u = gate(h).unbind(1)
        logits = F.leaky_relu(at_v.index_select(0, mean.receiver) + at_u.index_select(0, mean.source), 0.2)
        gated = mean.values * logits.sigmoid()
        return layer(h, lambda _, kept, like, unlike: kept + mean(unlike) + mean(like - unlike, gated), None), logits

    def stem(self, x: Tensor, graph: Operator) -> tuple[Tensor, Tensor]:
        return self._layer(self.first, self.gates[0], x, graph)

    def finish(self, stem: tuple[Tensor, Tensor], graph: Operator) -> Tensor:
        out, logits = self._layer(self.second, self.gates[1], self.dropout(stem[0].relu()), graph)
        self.graph, self.logits = graph, [stem[1], logits]
        return out

    def penalty(self, y: Tensor) -> Tensor:
        at_u, at_v = y[self.graph.source], y[self.graph.receiver]
        known, logits = ((at_u >= 0) & (at_v >= 0)).float(), torch.stack(self.logits)
        alike = (at_u == at_v).to(logits).expand_as(logits)
        summed = F.binary_cross_entropy_with_logits(logits, alike, known, reduction="sum")
        return self.gate_loss * summed / known.sum().clamp(min=1)


@register_model("sgc", lr=(0.01, 0.2))
class SGC(Prepared):
    """Â² X W + b."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.layer = _Layer(features, classes, 1)

    def stem(self, x: Tensor, graph: Operator) -> Tensor:
        return self.layer(x, lambda spread, z: spread(spread(z)), graph)


@register_model("chebnet", order=(1, 2))
class ChebNet(_TwoLayers):
    """Σ_k T_k(L − I) H W_k for k up to `order`, by Clenshaw's recurrence. L is the normalised Laplacian."""

    def __init__(self, features: int, classes: int, hidden: int, dropout: float, order: int) -> None:
        super().__init__(features, classes, hidden, dropout, parts=order + 1)

    @staticmethod
    def prepare(edge_index: Tensor, n: int) -> Operator:
        return Operator(-graphs.normalised(rings(edge_index, n)[1]), edge_index.device)

    def combine(self, graph: Operator, *parts: Tensor) -> Tensor:
        near, far = parts[-1], 0.0
        for part in parts[-2:0:-1]:
            near, far = part + 2 * graph(near) - far, near  # type: ignore[assignment]
        return parts[0] + graph(near) - far


@register_model("h2gcn", rounds=(1, 2))
class H2GCN(Prepared):
    """H2GCN (Zhu et al., NeurIPS 2020): R⁰ = ReLU(X W), R^k = [A₁ R^(k−1) ‖ A₂ R^(k−1)], then a Linear on all of them.

    A_i joins the nodes exactly i hops apart, and is normalised symmetrically.
    """

    def __init__(self, features: int, classes: int, hidden: int, dropout: float, rounds: int) -> None:
        super().__init__()
        self.first, self.last = _glorot(features, hidden), _glorot((2 ** (rounds + 1) - 1) * hidden, classes)
        self.rounds, self.dropout = rounds, Dropout(dropout)

    @staticmethod
    def prepare(edge_index: Tensor, n: int) -> list[Operator]:
        return [Operator(graphs.normalised(ring), edge_index.device) for ring in rings(edge_index, n)[1:]]

    def stem(self, x: Tensor, graph: list[Operator]) -> Tensor:
        states = [self.first(x).relu()]
        for _ in range(self.rounds):
            states.append(torch.cat([ring(states[-1]) for ring in graph], dim=1))
        return torch.cat(states, dim=1)

    def finish(self, stem: Tensor, graph: list[Operator]) -> Tensor:
        return self.last(self.dropout(stem))


class _RelationalLayer(_Layer):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, parts=1 + RELATIONS)
        self.attention = nn.Parameter(nn.init.xavier_uniform_(torch.empty(RELATIONS, 2 * outputs)).view(-1, outputs, 2))

    def attend(self, graph: Operator, kept: Tensor, *parts: Tensor) -> Tensor:
        return kept + _attended(torch.stack(parts), self.attention, graph, graph.values).sum(0)


@register_model("wrgat")
class WRGAT(Prepared):
    """WRGAT (Suresh et al., KDD 2021): h_v W_0 + Σ_r Σ_u w_r(u, v) α_r(u, v) h_u W_r over `struc2vec.multigraph`.

    α_r is GAT's attention within relation r.
    """

    def __init__(self, features: int, classes: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.first, self.second = _RelationalLayer(features, hidden), _RelationalLayer(hidden, classes)
        self.dropout = Dropout(dropout)

    @staticmethod
    def prepare(edge_index: Tensor, n: int) -> Operator:
        return _blocks(multigraph(edge_index, n), edge_index.device)

    def stem(self, x: Tensor, graph: Operator) -> Tensor:
        return self.first(x, self.first.attend, graph).relu()

    def finish(self, stem: Tensor, graph: Operator) -> Tensor:
        return self.second(self.dropout(stem), self.second.attend, graph)


@register_model("appnp", teleport=(0.1, 0.9))
class APPNP(Prepared):
    """Σ_k γ_k Â^k MLP(X) for k up to 10, with PageRank's γ_k = teleport (1 − teleport)^k. The last takes the rest."""

    def __init__(self, features: int, classes: int, hidden: int, dropout: float, teleport: float) -> None:
        super().__init__()
        self.encoder, gamma = MLP(features, classes, hidden, dropout), (1 - teleport) ** torch.arange(STEPS + 1.0)
        gamma[:-1] *= teleport
        self.gamma = nn.Parameter(gamma, requires_grad=False)

    def spread(self, h: Tensor, graph: Operator) -> Tensor:
        states = [h]
        for _ in range(STEPS):
            states.append(graph(states[-1]))
        return torch.tensordot(self.gamma, torch.stack(states), 1)

    def stem(self, x: Tensor, graph: Operator) -> Tensor:
        return self.encoder.stem(x, None)

    def finish(self, stem: Tensor, graph: Operator) -> Tensor:
        return self.spread(self.encoder.finish(stem, None), graph)


@register_model("gprgnn", teleport=(0.1, 0.9))
class GPRGNN(APPNP):
    """GPRGNN (Chien et al., ICLR 2021): APPNP whose γ is learned, with dropout before the propagation."""

    undecayed = ("gamma",)

    def __init__(self, features: int, classes: int, hidden: int, dropout: float, teleport: float) -> None:
        super().__init__(features, classes, hidden, dropout, teleport)
        self.gamma.requires_grad_()
        self.dropout = Dropout(dropout)

    def finish(self, stem: Tensor, graph: Operator) -> Tensor:
        return self.spread(self.dropout(self.encoder.finish(stem, None)), graph)


BASELINES = MODELS.seal(reserved=("mlp", "gcn"))  # every search is set against these two
