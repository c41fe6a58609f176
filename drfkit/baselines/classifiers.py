"""The baselines of Tables 5 and 12. A body maps (x, batch) to a row for each node or, if it pools, for each graph."""

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric import nn as gnn
from torch_geometric.data import Data

from .. import checks, kernels
from ..datasets import GraphSet
from ..datasets.added_nodes import without_added
from ..datasets.prepare import prepare
from ..drew.model import LAYERS as DREW_LAYERS
from ..drew.model import DRew
from ..layers.graph_inputs import Inputs, Readout, Scores
from ..layers.graph_parts import LAPPE_WIDTH, LapPE
from ..training.full_graph import Fit
from ..training.graph_task import GraphTask, GraphTraining
from . import transformers
from .bodies import RegisteredBody
from .message_passing import Slot
from .pooling import ASAPooling, GraphUNet
from .registry import MODELS
from .residual import BondLayers, ResidualLayers
from .rewired import rewired_set

RATIO = 0.5  # of the nodes that a pooling layer keeps


@dataclass(frozen=True)
class Census:
    """All that a model's shape takes from the training graphs."""

    inputs: Inputs
    degrees: list[int]  # how many nodes have each
    mean_size: float
    common_size: int  # that 60% of them reach

    @classmethod
    def of(cls, graphs: GraphSet) -> Census:
        training = graphs.batch(graphs.splits["train"].numpy())
        degrees, sizes = training.edge_index[1].bincount(minlength=len(training.batch)), training.ptr.diff().float()
        return cls(Inputs.of(graphs), degrees.bincount().tolist(), sizes.mean().item(), int(sizes.quantile(0.4)))


class Shape(NamedTuple):
    layers: int
    hidden: int
    dropout: float
    nu: float = 1  # this and the next are DRew's
    max_hops: int | None = None

    @property
    def inner_dropout(self) -> float:
        """Of a residual layer. It is half the readout's, since it acts at every layer."""
        return self.dropout / 2


class Body(nn.Module):
    pools, hops = False, 0

    def __init__(self, census: Census, shape: Shape) -> None:
        super().__init__()
        self.inputs, self.width = census.inputs, shape.hidden
        self.sizes = [self.inputs.width, *[shape.hidden] * (shape.layers - 1)]  # what each layer reads


class Stack(Body):
    """H ← ReLU(BN(conv(H))). With `jumping`, the readout sees every layer: JKNet."""

    def __init__(self, conv: Callable[..., nn.Module], census: Census, shape: Shape, jumping: bool = False) -> None:
        super().__init__(census, shape)
        self.convs = nn.ModuleList(conv(size, self.width, census) for size in self.sizes)
        self.norms = nn.ModuleList(gnn.BatchNorm(self.width, allow_single_element=True) for _ in self.sizes)
        self.shown = len(self.sizes) if jumping else 1
        self.width *= self.shown

    def forward(self, x: Tensor, batch: Data) -> Tensor:
        reads_edges = self.inputs.edges and isinstance(self.convs[0], gnn.GINEConv | gnn.PNAConv)
        states, edges = [x], [self.inputs.of_edges(batch)] if reads_edges else []
        for conv, norm in zip(self.convs, self.norms, strict=True):
            states.append(norm(conv(states[-1], batch.edge_index, *edges)).relu())
        return torch.cat(states[-self.shown :], dim=1)


class _Alone(nn.Linear):
    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(x)


def _gin(size: int, width: int, census: Census) -> nn.Module:
    mlp = nn.Sequential(nn.Linear(size, width), nn.ReLU(), nn.Linear(width, width))
    return gnn.GINEConv(mlp, edge_dim=census.inputs.edge_width) if census.inputs.edges else gnn.GINConv(mlp)


def _pna(size: int, width: int, census: Census) -> nn.Module:
    scalers, degrees = ["identity", "amplification", "attenuation"], torch.tensor(census.degrees)
    return gnn.PNAConv(size, width, ["mean", "min", "max", "std"], scalers, degrees, census.inputs.edge_width or None)


CONVS: dict[str, Callable[..., nn.Module]] = {
    "no_edges": lambda size, width, *_: _Alone(size, width),
    "gcn": lambda size, width, *_: gnn.GCNConv(size, width),
    "gat": lambda size, width, *_: gnn.GATConv(size, width // (heads := 1 if width % 4 else 4), heads),
    "sage": lambda size, width, *_: gnn.SAGEConv(size, width),
    "gin": _gin,
    "pna": _pna,
}


class SAN(Body):
    """The LRGB tables' SAN, whose input ends in its Transformer encoding of the Laplacian's spectrum."""

    def __init__(self, census: Census, shape: Shape) -> None:
        super().__init__(census, shape)
        self.nodes, self.spectrum = nn.Linear(self.inputs.width, self.width - LAPPE_WIDTH), LapPE(transformer=True)
        self.edges = nn.Linear(self.inputs.edge_width or 1, self.width)
        self.layers = transformers.SAN(Slot(shape.hidden), layers=shape.layers, dropout=shape.dropout)

    def forward(self, x: Tensor, batch: Data) -> Tensor:
        e = self.inputs.of_edges(batch) if self.inputs.edges else x.new_ones(batch.num_edges, 1)
        return self.layers(torch.cat([self.nodes(x), self.spectrum(batch.pe)], dim=1), self.edges(e), batch)


class DGCNN(Body):
    """tanh GCN layers and one of a single channel, which sorts the nodes. Two 1-D convolutions read the first k.

    k is the size that 60% of the training graphs reach, and at least 10.
    """

    pools = True

    def __init__(self, census: Census, shape: Shape) -> None:
        super().__init__(census, shape)
        k, channels = max(10, census.common_size), shape.layers * self.width + 1
        self.convs = nn.ModuleList(
            [*(gnn.GCNConv(size, self.width) for size in self.sizes), gnn.GCNConv(self.width, 1)]
        )
        self.sort, self.each = gnn.SortAggregation(k), nn.Linear(channels, 16)
        self.along = nn.Sequential(nn.ReLU(), nn.MaxPool1d(2), nn.Conv1d(16, 32, 5), nn.ReLU(), nn.Flatten())
        self.width = 32 * (k // 2 - 4)

    def forward(self, x: Tensor, batch: Data) -> Tensor:
        states = [x]
        for conv in self.convs:
            states.append(conv(states[-1], batch.edge_index).tanh())
        h, given = without_added(torch.cat(states[1:], dim=1), batch)
        first = self.sort(h, given.batch).unflatten(1, (self.sort.k, -1))
        return self.along(self.each(first).mT)


class Hierarchy(Body):
    """A GCN layer and a pooling layer in turn. The graph's vector sums [mean ‖ max] over the levels."""

    pools = True

    def __init__(self, kind: str, census: Census, shape: Shape) -> None:
        super().__init__(census, shape)
        pool = ASAPooling if kind == "asap" else functools.partial(gnn.SAGPooling, GNN=gnn.GCNConv)
        self.convs = nn.ModuleList(gnn.GCNConv(size, self.width) for size in self.sizes)
        self.poolings = nn.ModuleList(pool(self.width, RATIO) for _ in self.sizes)
        self.width *= 2

    def forward(self, x: Tensor, batch: Data) -> Tensor:
        edges, weight, graph, levels = batch.edge_index, None, batch.batch, []
        nodes = torch.arange(len(x), device=x.device)
        is_given = torch.isin(nodes, without_added(nodes, batch)[0])
        for conv, pool in zip(self.convs, self.poolings, strict=True):
            x, edges, weight, graph, kept, *_ = pool(conv(x, edges, weight).relu(), edges, weight, graph)
            is_given = is_given[kept]
            read = x[is_given], graph[is_given], len(batch.ptr) - 1
            levels.append(torch.cat([gnn.global_mean_pool(*read), gnn.global_max_pool(*read)], dim=1))
        return torch.stack(levels).sum(0)


class UNet(Body):
    def __init__(self, census: Census, shape: Shape) -> None:
        super().__init__(census, shape)
        self.net = GraphUNet(self.inputs.width, self.width, self.width, max(1, shape.layers - 1), RATIO)

    def forward(self, x: Tensor, batch: Data) -> Tensor:
        return self.net(x, batch.edge_index, batch.batch)


def soft_pool(h: Tensor, s: Tensor, batch: Data) -> tuple[Tensor, Tensor, Tensor]:
    """SᵀH, SᵀAS and ‖A − SSᵀ‖_F of each graph, for assignments s [n, clusters], without a dense A."""
    u, v = batch.edge_index
    reached = torch.zeros_like(s).index_add(0, v, s.index_select(0, u))
    each = zip(s.split(sizes := batch.ptr.diff().tolist()), torch.cat([h, reached, s], 1).split(sizes), strict=True)
    products = torch.stack([shares.T @ others for shares, others in each])
    pooled, a, overlap = products.split([h.size(1), s.size(1), s.size(1)], dim=2)
    edges = batch.batch[v].bincount(minlength=len(sizes))
    return pooled, a, (edges - 2 * a.diagonal(0, 1, 2).sum(1) + overlap.square().sum((1, 2))).clamp(min=1e-6).sqrt()


class DiffPool(Body):
    """GraphSAGE, one soft pooling to a quarter of the mean training graph's size, and GraphSAGE on the clusters.

    The link loss, per pair of nodes, and the entropy go to `penalty`. The graph's vector is each level's maximum.
    """

    pools = True

    def __init__(self, census: Census, shape: Shape) -> None:
        super().__init__(census, shape)
        d, clusters = self.width, max(2, round(census.mean_size / 4))
        self.embed, self.assign = Stack(CONVS["sage"], census, shape), gnn.SAGEConv(d, clusters)
        self.coarse = nn.ModuleList(gnn.DenseSAGEConv(d, d, normalize=True) for _ in range(2))
        self.width *= 2

    def forward(self, x: Tensor, batch: Data) -> Tensor:
        fine = self.embed(x, batch)
        log_s = self.assign(fine, batch.edge_index).log_softmax(1).clamp(min=-30)
        h, a, link = soft_pool(fine, log_s.exp(), batch)
        self.penalty = (link / batch.ptr.diff().square()).mean() - (log_s.exp() * log_s).sum(1).mean()
        for conv in self.coarse:
            h = conv(h, a).relu()
        fine, given = without_added(fine, batch)
        return torch.cat([kernels.graph_max(fine, given.ptr), h.amax(1)], dim=1)


class Encoded(Body):
    """A Linear on each node's inputs, then `layers(shape)`, which read the batch's hop shells."""

    def __init__(self, layers: Callable[[Shape], Any], census: Census, shape: Shape) -> None:
        super().__init__(census, shape)
        self.first, self.layers = nn.Linear(self.inputs.width, self.width), layers(shape)
        self.hops = int(np.max(self.layers.hops))

    def forward(self, x: Tensor, batch: Data) -> Tensor:
        return self.layers(self.first(x), batch)


def _residual(shape: Shape) -> ResidualLayers:
    return ResidualLayers(shape.hidden, shape.layers, shape.inner_dropout)


def _drew(kind: str, shape: Shape) -> DRew:
    return DRew(kind, shape.hidden, shape.layers, shape.nu, max_hops=shape.max_hops)


class Bonds(Body):
    """Each message is changed by the features of its edge, if there are any."""

    def __init__(self, census: Census, shape: Shape) -> None:
        super().__init__(census, shape)
        self.first = nn.Linear(self.inputs.width, self.width)
        self.layers = BondLayers(shape.hidden, shape.layers, shape.inner_dropout, self.inputs.edge_width or 1)

    def forward(self, x: Tensor, batch: Data) -> Tensor:
        e = self.inputs.of_edges(batch) if self.inputs.edges else x.new_zeros(batch.num_edges, 1)
        return self.layers(self.first(x), e, batch.edge_index)


class Registered(Body):
    def __init__(self, name: str, census: Census, shape: Shape) -> None:
        super().__init__(census, shape)
        self.first = nn.Linear(self.inputs.width, self.width)
        slot = Slot(shape.hidden, edge_features=bool(self.inputs.edges))
        self.rest = RegisteredBody(name, slot, dropout=shape.dropout, layers=shape.layers)
        self.edges, self.hops = (
            nn.Linear(self.inputs.edge_width, self.width) if self.rest.uses_edges else None,
            self.rest.hops,
        )

    def forward(self, x: Tensor, batch: Data) -> Tensor:
        return self.rest(self.first(x), self.edges(self.inputs.of_edges(batch)) if self.edges else None, batch)


DREW = {f"drew_{kind}": functools.partial(Encoded, functools.partial(_drew, kind)) for kind in DREW_LAYERS}
CLASSIFIERS: dict[str, Callable[..., Body]] = {
    **{name: functools.partial(Stack, conv) for name, conv in CONVS.items()},
    "jknet": functools.partial(Stack, CONVS["gcn"], jumping=True),
    "dgcnn": DGCNN,
    "asap": functools.partial(Hierarchy, "asap"),
    "sagpool": functools.partial(Hierarchy, "sagpool"),
    "unet": UNet,
    "diffpool": DiffPool,
    "san": SAN,
    "residual": functools.partial(Encoded, _residual),
    "bonds": Bonds,
    **DREW,
}


class Classifier(nn.Module):
    """One of `CLASSIFIERS`, or a registered model, with the inputs and the readout that the search has.

    `scaling` is each output's [centre, spread], so that a regression starts at its targets' scale.
    """

    def __init__(self, name: str, shape: Shape, scaling: np.ndarray, census: Census) -> None:
        super().__init__()
        body: Any = functools.partial(Registered, name) if name in MODELS.added else CLASSIFIERS[name]
        self.body, self.scaling = body(census, shape), nn.Buffer(torch.from_numpy(scaling))
        self.hops, head = self.body.hops, Scores if self.body.pools else Readout
        self.head = head(self.body.width, scaling.shape[1], shape.hidden, shape.dropout)

    @property
    def penalty(self) -> Tensor | float:
        return getattr(self.body, "penalty", 0.0)

    def forward(self, batch: Data) -> Tensor:
        with warnings.catch_warnings():  # PyG's pooling layers use sparse tensors, which torch remarks on
            warnings.filterwarnings("ignore", "Sparse (invariant|CSR)")
            h = self.body(self.body.inputs(batch), batch)
        centre, spread = self.scaling
        return (self.head(h) if self.body.pools else self.head(*without_added(h, batch))) * spread + centre


def fit_classifier(
    name: str,
    task: GraphTask,
    seed: int,
    training: GraphTraining,
    layers: int | Shape,
    checkpoint: Path | None = None,
    rewiring: str | None = None,
    **options: Any,
) -> Fit:
    """`options` are those of `GraphTask.fit`."""
    shape = (
        layers
        if isinstance(layers, Shape)
        else Shape(checks.whole("layers", layers), training.hidden, training.dropout)
    )

    def build(graphs: GraphSet) -> Classifier:
        return Classifier(name, shape, task.target_scaling(seed), Census.of(graphs))

    encode = functools.partial(prepare, pe="lappe_transformer" if name == "san" else "none")
    return task.fit(
        build,
        seed,
        training,
        checkpoint=checkpoint,
        prepare=lambda graphs: rewired_set(encode(graphs), rewiring),
        **options,
    )
