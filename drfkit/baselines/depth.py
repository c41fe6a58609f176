"""The models of MpnnDRF's Section 3.2.1, at any depth."""

import itertools

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .. import kernels
from ..kernels import Shells


class DepthModel(nn.Module):
    """`model(x, shells)` gives class scores after K layers.

    Coupled, with ReLU and dropout between layers: "mlp"; "gcn", Â H W + b; "sage", H W₁ + mean(H) W₂ + b. With `fusion`
    "cat" or "max", every layer is hidden and a Linear reads their jumping-knowledge fusion.
    Decoupled, after a two-layer MLP: "appnp", H ← β H⁰ + (1 − β) Â H; "dagnn", Σ_k sigmoid(sᵀ Â^k H⁰) Â^k H⁰.
    """

    def __init__(
        self,
        features: int,
        classes: int,
        kind: str,
        layers: int,
        hidden: int,
        dropout: float,
        fusion: str = "",
        beta: float = 0,
    ) -> None:
        super().__init__()
        self.kind, self.depth, self.dropout, self.fusion, self.beta = kind, layers, dropout, fusion, beta
        if kind in ("appnp", "dagnn"):
            first, second = nn.Linear(features, hidden), nn.Linear(hidden, classes)
            self.encoder = nn.Sequential(first, nn.ReLU(), nn.Dropout(dropout), second)
            self.gate = nn.Linear(classes, 1)
            return
        sizes = [features, *[hidden] * (layers - 1), hidden if fusion else classes]
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList(torch.zeros(size) for size in sizes[1:])
        for inputs, outputs in itertools.pairwise(sizes):
            halves = [nn.init.xavier_uniform_(torch.empty(outputs, inputs)) for _ in range(1 + (kind == "sage"))]
            self.weights.append(torch.cat(halves))
        self.head = nn.Linear(hidden * (layers if fusion == "cat" else 1), classes) if fusion else None

    def _spread(self, h: Tensor, shells: Shells) -> Tensor:
        return kernels.hop_linear(h, torch.eye(h.size(1)).to(h), shells, 1, self.kind != "sage")

    def _decoupled(self, x: Tensor, shells: Shells) -> Tensor:
        states = [self.encoder(x)]
        for _ in range(self.depth):
            states.append(self._spread(states[-1], shells).lerp(states[0], self.beta))
        every = torch.stack(states)
        return states[-1] if self.kind == "appnp" else (self.gate(every).sigmoid() * every).sum(0)

    def forward(self, x: Tensor, shells: Shells) -> Tensor:
        if self.kind in ("appnp", "dagnn"):
            return self._decoupled(x, shells)
        degree = torch.from_numpy(np.diff(shells.start[0]).astype(np.float32)).to(x.device).clamp(min=1).unsqueeze(1)
        states = [x]
        for weight, bias in zip(self.weights, self.biases, strict=True):
            z = F.linear(states[-1], weight)  # before the mean, with which it commutes, so that x stays sparse
            if self.kind == "sage":
                kept, sent = z.chunk(2, dim=1)
                z = kept + self._spread(sent, shells) / degree
            z = (self._spread(z, shells) if self.kind == "gcn" else z) + bias
            states.append(F.dropout(z.relu(), self.dropout, self.training))
        if self.head is None:
            return z
        return self.head(torch.cat(states[1:], dim=1) if self.fusion == "cat" else torch.stack(states[1:]).amax(0))
