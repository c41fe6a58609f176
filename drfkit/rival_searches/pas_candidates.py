"""The candidates of PAS's four modules. Every node has a loop, and w_uv is an edge's weight after pooling."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric import nn as gnn

from .. import kernels
from ..layers.dropout import Dropout
from .edges import Edges

HEADS, ATTENTION_DROPOUT, CLUSTER_DROPOUT = 2, 0.5, 0.6
SORTED_NODES, SORTED_WINDOW = 10, 5


class Level(NamedTuple):
    """A batch of graphs, as coarse as the poolings so far have left it."""

    edges: Edges
    weight: Tensor  # [edges]
    batch: Tensor  # [n]
    ptr: Tensor  # [graphs + 1]

    def places(self, score: Tensor) -> Tensor:
        """Each node's place in its graph, from 0 for the highest score. Ties go to the earlier node.

        Scores are compared to four digits, so that rounding, which varies with the batch, does not part like nodes.
        """
        order = score.detach().asinh().round(decimals=4).argsort(descending=True, stable=True)
        order = order[self.batch[order].argsort(stable=True)]
        return order.argsort() - self.ptr[self.batch]


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ELU(), nn.Linear(hidden, outputs))


class GCN(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear, self.bias = nn.Linear(inputs, outputs, bias=False), nn.Parameter(torch.zeros(outputs))

    def forward(self, h: Tensor, level: Level) -> Tensor:
        return level.edges(self.linear(h), level.edges.normalised(level.weight)) + self.bias


class GraphConv(nn.Module):
    """h_v W_1 + Σ_u w_uv h_u W_2. With a `mean` for the sum it is GraphSAGE."""

    def __init__(self, inputs: int, outputs: int, mean: bool = False) -> None:
        super().__init__()
        self.centre, self.neighbour = nn.Linear(inputs, outputs), nn.Linear(inputs, outputs, bias=False)
        self.mean = mean

    def forward(self, h: Tensor, level: Level) -> Tensor:
        return self.centre(h) + (level.edges.mean if self.mean else level.edges)(self.neighbour(h), level.weight)


class MLP(nn.Module):
    """Of each node alone or, as GIN, of Σ_u w_uv h_u."""

    def __init__(self, inputs: int, outputs: int, summed: bool = False) -> None:
        super().__init__()
        self.mlp, self.summed = _mlp(inputs, -(-(inputs + outputs) // 2), outputs), summed

    def forward(self, h: Tensor, level: Level) -> Tensor:
        return self.mlp(level.edges(h, level.weight) if self.summed else h)


class Attention(nn.Module):
    """One head of GAT: Σ_u w_uv α_uv h_u W."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear, self.ends = nn.Linear(inputs, outputs), nn.Linear(outputs, 2, bias=False)
        self.dropout = Dropout(ATTENTION_DROPOUT)

    def forward(self, h: Tensor, level: Level) -> Tensor:
        sent = self.linear(h)
        return level.edges(sent, level.weight * self.dropout(level.edges.attention(*self.ends(sent).T)))


class GAT(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.heads = nn.ModuleList(Attention(inputs, len(part)) for part in torch.arange(outputs).chunk(HEADS))

    def forward(self, h: Tensor, level: Level) -> Tensor:
        return torch.cat([head(h, level) for head in self.heads], dim=1)


AGGREGATIONS: dict[str, Callable[[int, int], nn.Module]] = {
    "sage": functools.partial(GraphConv, mean=True),
    "gcn": GCN,
    "gin": functools.partial(MLP, summed=True),
    "gat": GAT,
    "graphconv": GraphConv,
    "mlp": MLP,
}


# A pooling gives each node's new state [n, d] and the score [n, 1] by which it stays.


class Hops(nn.Module):
    """The weighted number of walks from a node, of up to `length` steps."""

    def __init__(self, width: int, length: int) -> None:
        super().__init__()
        self.length = length

    def forward(self, h: Tensor, level: Level) -> tuple[Tensor, Tensor]:
        walks = torch.zeros_like(h[:, :1])
        for _ in range(self.length):
            walks = level.edges(1 + walks, level.weight.detach())
        return h, walks


class Gated(nn.Module):
    """tanh of a layer with one output, as in SAGPool."""

    def __init__(self, width: int, layer: Callable[[int, int], nn.Module]) -> None:
        super().__init__()
        self.layer = layer(width, 1)

    def forward(self, h: Tensor, level: Level) -> tuple[Tensor, Tensor]:
        score = self.layer(h, level).tanh()
        return h * score, score


class Projection(nn.Linear):
    """h p / ‖p‖, as in Graph U-Net's top-k pooling."""

    def forward(self, h: Tensor, level: Level) -> Tensor:  # type: ignore[override]
        return F.linear(h, F.normalize(self.weight))


class Gap(nn.Module):
    """Half a linear function of Σ_u w_uv (h_v − h_u)²."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, 1)

    def forward(self, h: Tensor, level: Level) -> tuple[Tensor, Tensor]:
        edges, weight, squares = level.edges, level.weight, h.square()
        score = self.linear(edges.degree(weight) * squares - 2 * h * edges(h, weight) + edges(squares, weight)) / 2
        return h * score, score


class ASAP(nn.Module):
    """Each node attends over its neighbourhood, with their maximum as the query. LEConv scores these clusters."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.fitness = nn.Linear(width, 1), nn.Linear(width, 1), gnn.LEConv(width, 1)
        self.dropout = Dropout(CLUSTER_DROPOUT)

    def forward(self, h: Tensor, level: Level) -> tuple[Tensor, Tensor]:
        edges = level.edges
        clusters = edges(h, self.dropout(edges.attention(self.query(edges.max(h))[:, 0], self.key(h)[:, 0])))
        score = self.fitness(clusters, torch.stack([edges.source, edges.receiver]), level.weight).sigmoid()
        return clusters * score, score


POOLINGS: dict[str, Callable[[int], nn.Module]] = {
    **{f"hop_{length}": functools.partial(Hops, length=length) for length in (1, 2, 3)},
    "topk": functools.partial(Gated, layer=functools.partial(Projection, bias=False)),
    "mlp": functools.partial(Gated, layer=MLP),
    "gap": Gap,
    "sag": functools.partial(Gated, layer=GCN),
    "asap": ASAP,
    "graphconv": functools.partial(Gated, layer=GraphConv),
}


class Readouts(nn.Module):
    """Node states [n, d] to [graphs, d]."""

    NAMES = ("mean", "max", "sum", "none", "attention", "sort", "set2set")

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = gnn.AttentionalAggregation(nn.Linear(width, 1))
        self.set2set, self.halved = gnn.Set2Set(width, processing_steps=2), nn.Linear(2 * width, width)
        flat = nn.Linear(width * (SORTED_NODES - SORTED_WINDOW + 1), width)
        self.along = nn.Sequential(nn.Conv1d(width, width, SORTED_WINDOW), nn.ELU(), nn.Flatten(), flat)

    def _sorted(self, h: Tensor, level: Level) -> Tensor:
        """DGCNN's: a convolution along the first nodes by the last channel."""
        places, first = level.places(h[:, -1]), h.new_zeros(len(level.ptr) - 1, SORTED_NODES, h.size(1))
        (shown,) = torch.where(places < SORTED_NODES)
        return self.along(first.index_put((level.batch[shown], places[shown]), h.index_select(0, shown)).mT)

    def forward(self, name: str, h: Tensor, level: Level) -> Tensor:
        return {
            "mean": lambda: kernels.graph_mean(h, level.ptr, level.batch),
            "max": lambda: kernels.graph_max(h, level.ptr),
            "sum": lambda: kernels.graph_sum(h, level.ptr, level.batch),
            "none": lambda: h.new_zeros(len(level.ptr) - 1, h.size(1)),
            "attention": lambda: self.attention(h, level.batch),
            "sort": lambda: self._sorted(h, level),
            "set2set": lambda: self.halved(self.set2set(h, level.batch)),
        }[name]()


class Merge(nn.Module):
    """The readouts of all levels to one vector for each graph."""

    NAMES = ("max", "cat", "lstm", "sum", "mean")

    def __init__(self, name: str, width: int, levels: int) -> None:
        super().__init__()
        self.name, self.linear = name, nn.Linear(width * (levels if name == "cat" else 1), width)
        self.jump = None if name in ("sum", "mean") else gnn.JumpingKnowledge(name, width, levels)

    def forward(self, vectors: list[Tensor]) -> Tensor:
        merged = self.jump(vectors) if self.jump else getattr(torch.stack(vectors), self.name)(0)
        return F.elu(self.linear(F.elu(merged)))
