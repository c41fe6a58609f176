"""Deep networks on one graph, which read each node's place in it beside its features. None is a row of Table 4."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from .. import graphs
from ..drew.model import LAYERS as DREW_LAYERS
from ..drew.model import DRew
from ..drew.shells import HopShells, shells_of
from ..layers.dropout import WideDropout
from .prepared import Prepared
from .registry import MODELS, register_model
from .residual import ResidualLayers

STATISTICS = 8


def _triangles(a: sp.csr_array) -> np.ndarray:
    """At each node. Edges point up the order of degrees, so that a hub's pairs of neighbours are never listed."""
    order = np.argsort(a.sum(1), kind="stable")
    up = sp.triu(a[order][:, order], k=1, format="csr")
    by_ends, by_upper_two = (up @ up).multiply(up), (up.T @ up).multiply(up)
    return (by_ends.sum(1) + by_ends.sum(0) + by_upper_two.sum(1))[np.argsort(order)]


def statistics(edge_index: Tensor, n: int) -> Tensor:
    """[n, STATISTICS], without self loops. With ℓ(x) = log(1 + x), they are, for a node of degree d:

    ℓ(d); the mean, deviation and maximum of its neighbours' ℓ(d); ℓ of the sum of their d, and of their 1 / d;
    ℓ of its triangles; and the share of its neighbours' pairs that are joined.
    """
    a = graphs.adjacency(edge_index[:, edge_index[0] != edge_index[1]], n).astype(np.float64)
    degree, triangles = a.sum(1), _triangles(a)
    size, count = np.log1p(degree), np.maximum(degree, 1)
    mean, largest = a @ size / count, a.multiply(size).max(1).toarray()
    deviation = np.sqrt(np.maximum(a @ size**2 / count - mean**2, 0))
    sums = np.log1p([a @ degree, a @ (1 / count), triangles])
    clustering = 2 * triangles / np.maximum(degree * (degree - 1), 1)
    return torch.tensor(np.stack([size, mean, deviation, largest, *sums, clustering], axis=1)).float()


@dataclass(frozen=True)
class _Surroundings:
    hops: int

    def __call__(self, edge_index: Tensor, n: int) -> Data:
        graph = HopShells(self.hops)(Data(edge_index=edge_index, num_nodes=n))
        graph.shells, graph.statistics = shells_of(graph, self.hops, n), statistics(edge_index, n).to(edge_index.device)
        return graph


class Structured(Prepared):
    """A Linear on the features and the standardised `statistics`, then `layers`, then a Linear.

    With no `features`, it reads the edges alone. The standardisation is that of the first graph that it is given.
    """

    def __init__(self, layers: Any, features: int, classes: int, hidden: int, dropout: float, gain: float = 1) -> None:
        super().__init__()
        self.features, self.structure = nn.Linear(features, hidden) if features else None, nn.Linear(STATISTICS, hidden)
        self.layers, self.dropout, self.last, self.gain = layers, WideDropout(dropout), nn.Linear(hidden, classes), gain
        self.prepare = _Surroundings(int(np.max(layers.hops)))  # type: ignore[method-assign]
        self.scaling = nn.Buffer(torch.zeros(2, STATISTICS))

    def stem(self, x: Tensor, graph: Data) -> Tensor:
        if not self.scaling.any():
            spread, centre = torch.std_mean(graph.statistics, 0, correction=0)
            self.scaling.copy_(torch.stack([centre, spread.where(spread > 1e-3, 1)]))
        h = self.structure(((graph.statistics - self.scaling[0]) / self.scaling[1]).to(x.dtype))
        return h if self.features is None else h + self.features(x)

    def finish(self, stem: Tensor, graph: Data) -> Tensor:
        return self.last(self.dropout(self.layers(self.dropout(stem), graph)) * self.gain)


@register_model("residual", layers=(3, 8))
def residual(features: int, classes: int, hidden: int, dropout: float, layers: int) -> nn.Module:
    return Structured(ResidualLayers(hidden, layers, dropout), features, classes, hidden, dropout)


@register_model("structure_only", layers=(2,))
def structure_only(features: int, classes: int, hidden: int, dropout: float, layers: int) -> nn.Module:
    return Structured(ResidualLayers(hidden, layers, dropout), 0, classes, hidden, dropout)


@register_model("recurrent", layers=(16,))
def recurrent(features: int, classes: int, hidden: int, dropout: float, layers: int) -> nn.Module:
    return Structured(ResidualLayers(hidden, layers, dropout, recurrent=True), features, classes, hidden, 0)


def _drew(
    kind: str, features: int, classes: int, hidden: int, dropout: float, layers: int, nu: float, max_hops: int | None
) -> nn.Module:
    gain = math.sqrt(hidden) if kind == "gcn" else 1  # DRew-GCN's states have unit length
    return Structured(DRew(kind, hidden, layers, nu, max_hops=max_hops), features, classes, hidden, dropout, gain)


for _kind in DREW_LAYERS:
    register_model(f"drew_{_kind}", layers=(3,), nu=(1, math.inf), max_hops=(None,))(functools.partial(_drew, _kind))

MODELS.set_aside()
