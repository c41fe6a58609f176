"""The models of synthetic ZINC. The slides name them only, so the residuals and the lack of a norm are our choice."""

import math

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from .. import kernels
from ..drew.model import DRew
from ..drew.shells import shells_of
from ..kernels.lanes import LANES
from ..kernels.residual_stack import MATRICES
from ..training.settings import GraphSettings

MIXING_MODELS = (*MATRICES, "drew_gcn")


def width_for(method: str, layers: int, parameters: int = 100_000) -> int:
    """The width that gives so many parameters. A whole number of vectors is faster, and is taken if it is within 5%."""
    exact = math.sqrt(parameters / layers / MATRICES.get(method, (layers + 1) / 2))
    whole = LANES * round(exact / LANES)
    return whole if abs(whole / exact - 1) < 0.051 else round(exact)


class MixingNetwork(nn.Module):
    """A Linear on the one input feature, DRew-GCN or a `kernels.residual_stack`, a MAX readout and a Linear."""

    def __init__(self, method: str, settings: GraphSettings) -> None:
        super().__init__()
        d, layers, self.method = settings.hidden, settings.layers, method
        self.encoder, self.head = nn.Linear(1, d), nn.Linear(d, 1)
        self.drew, self.hops = DRew("gcn", d, layers, settings.nu) if method == "drew_gcn" else None, layers
        if not self.drew:
            self.weight = nn.Parameter(torch.empty(layers, MATRICES[method], d, d).uniform_(-(d**-0.5), d**-0.5))
            self.bias, self.hops = nn.Parameter(torch.zeros(layers, 1 + (method in ("gin", "gatedgcn")), d)), 1

    def forward(self, batch: Data) -> Tensor:
        h = self.encoder(batch.x)
        if self.drew:
            h = self.drew(h, batch)
        else:
            h = kernels.residual_stack(h, self.weight, self.bias, shells_of(batch, 1, len(h)), self.method)
        return self.head(kernels.graph_max(h, batch.ptr))
