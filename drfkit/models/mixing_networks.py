"""The models of synthetic ZINC. The slides name them only, so the residuals and the lack of a norm are our choice."""

import math

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from .. import kernels
from ..kernels import Shells
from ..shells import shells_of
from .drew import DRew
from .settings import GraphSettings

# The d x d matrices in each layer.
MATRICES = {"gcn": 1, "gin": 2, "sage": 2, "gatedgcn": 4}
MIXING_MODELS = (*MATRICES, "drew_gcn")


def width_for(method: str, layers: int, parameters: int = 100_000) -> int:
    return round(math.sqrt(parameters / layers / MATRICES.get(method, (layers + 1) / 2)))


class Layer(nn.Module):
    """H + ReLU(Z + b), where Z is

    gcn: Â H W.   gin: ReLU((H + A H) W₁ + b₁) W₂.   sage: H W₁ + mean(H) W₂.
    gatedgcn: H U + the mean of H B under the gates sigmoid(h_v D + h_u E + b₁).
    """

    def __init__(self, kind: str, d: int) -> None:
        super().__init__()
        self.kind = kind
        self.weights = nn.Parameter(torch.empty(MATRICES[kind], d, d).uniform_(-(d**-0.5), d**-0.5))
        self.bias = nn.Parameter(torch.zeros(d))
        self.inner_bias = nn.Parameter(torch.zeros(d if kind in ("gin", "gatedgcn") else 0))

    def forward(self, h: Tensor, shells: Shells, per_neighbour: Tensor) -> Tensor:
        """For gin the shells include each node itself. `per_neighbour` is 1 / degree, [n, 1]."""

        def times(x: Tensor, weight: Tensor, hop: int = 0) -> Tensor:
            return kernels.hop_linear(x, weight, shells, hop, self.kind == "gcn")

        w = self.weights.unbind()
        if self.kind == "gcn":
            z = times(h, w[0], 1)
        elif self.kind == "gin":
            z = times((times(h, w[0], 1) + self.inner_bias).relu_(), w[1])
        elif self.kind == "sage":
            z = times(h, w[0]).addcmul(times(h, w[1], 1), per_neighbour)
        else:
            sent = times(h, torch.cat(w[2:], dim=1)).view(len(h), 2, -1)
            z = times(h, w[0]) + kernels.gated_means(
                times(h, w[1]) + self.inner_bias, sent, torch.zeros_like(self.bias), shells, [1]
            )
        return h + (z + self.bias).relu_()


class MixingNetwork(nn.Module):
    """A Linear on the one input feature, the layers, a MAX readout and a Linear."""

    def __init__(self, method: str, settings: GraphSettings) -> None:
        super().__init__()
        d, self.method = settings.hidden, method
        self.encoder, self.head = nn.Linear(1, d), nn.Linear(d, 1)
        self.drew = DRew("gcn", d, settings.layers, settings.nu) if method == "drew_gcn" else None
        self.layers = nn.ModuleList(() if self.drew else (Layer(method, d) for _ in range(settings.layers)))
        self.hops = settings.layers if self.drew else 1

    def _propagate(self, h: Tensor, batch: Data) -> Tensor:
        shells = shells_of(batch, 1, len(h))
        per_neighbour = 1 / batch.shell_sizes.clamp(min=1).to(h)
        if self.method == "gin":
            loops = torch.arange(len(h), device=h.device)
            edges = torch.stack([torch.cat([ends, loops]) for ends in shells.pairs(1, h.device)])
            shells = Shells.of_types(edges, torch.zeros_like(edges[0]), 1, len(h))
        for layer in self.layers:
            h = layer(h, shells, per_neighbour)
        return h

    def forward(self, batch: Data) -> Tensor:
        h = self.encoder(batch.x)
        h = self.drew(h, batch) if self.drew else self._propagate(h, batch)
        return self.head(kernels.graph_max(h, batch.ptr))
