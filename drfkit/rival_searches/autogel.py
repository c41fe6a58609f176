"""AutoGEL (Wang, Di and Chen, NeurIPS 2021), in its form for nodes and for graphs.

Each epoch draws one architecture from α. Training runs it, with a straight-through gradient for α, and validation
scores it. The draw with the best score is retrained.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from .. import kernels
from ..baselines.prepared import Prepared
from ..layers.dropout import Dropout
from ..training.full_graph import Training
from .edges import Edges
from .one_shot import Decision, one_shot
from .trainings import NodeTrainings, Outcome, Trainings


class _StraightThrough(torch.autograd.Function):
    """`chosen`, with the gradient of Σ_j z_j candidate_j at a one-hot z, whose own gradient goes to `soft`."""

    @staticmethod
    def forward(ctx: Any, chosen: Tensor, soft: Tensor, *candidates: Tensor) -> Tensor:
        ctx.save_for_backward(*candidates)
        return chosen.view_as(chosen)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        flat, candidates = grad.flatten(), ctx.saved_tensors
        return grad, torch.stack([flat @ candidate.flatten() for candidate in candidates]), *[None] * len(candidates)


class Drawn(Decision):
    """z = one-hot(argmax(log α + g)), with the gradient of softmax(log α + g). The Gumbel noise g lasts an epoch."""

    def __init__(self, *options: str) -> None:
        super().__init__(options)
        self.noise, self.due = nn.Buffer(torch.zeros(len(options))), True

    def train(self, mode: bool = True) -> Drawn:
        self.due = mode  # the draw itself waits for the first step, where the loop has seeded the epoch
        return super().train(mode)

    def preferences(self) -> Tensor:
        return self.log_alpha + self.noise

    def forward(self, **candidates: Callable[[], Tensor]) -> Tensor:
        if self.fixed or not self.training:
            return candidates[self.choice]()
        if self.due:
            self.noise[:], self.due = self.gumbel(), False
        choice = self.choice
        chosen = candidates[choice]()
        with torch.no_grad():
            every = [chosen.detach() if option == choice else candidates[option]() for option in self.options]
        return _StraightThrough.apply(chosen, self.preferences().softmax(0), *every)


class Layer(nn.Module):
    """H ← connect(H, LayerNorm(act(combine(H W_self, agg(H W_neighbour)))))."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.aggregation, self.combination = Drawn("sum", "mean", "max"), Drawn("sum", "concat")
        self.activation, self.connection = Drawn("relu", "prelu"), Drawn("stack", "skip_sum", "skip_cat")
        self.centre, self.neighbour = nn.Linear(width, width), nn.Linear(width, width)
        self.combined, self.skipped = nn.Linear(2 * width, width), nn.Linear(2 * width, width)
        self.prelu, self.dropout, self.norm = nn.PReLU(), Dropout(dropout), nn.LayerNorm(width)

    def forward(self, h: Tensor, edges: Edges) -> Tensor:
        centre, sent = self.centre(h), self.neighbour(h)
        message = self.aggregation(sum=lambda: edges(sent), mean=lambda: edges.mean(sent), max=lambda: edges.max(sent))
        combined = self.combination(
            sum=lambda: centre + message, concat=lambda: self.combined(torch.cat([centre, message], dim=1))
        )
        new = self.norm(self.dropout(self.activation(relu=combined.relu, prelu=lambda: self.prelu(combined))))
        return self.connection(
            stack=lambda: new, skip_sum=lambda: h + new, skip_cat=lambda: self.skipped(torch.cat([h, new], dim=1))
        )


class Layers(nn.Module):
    """The layers, and one of three ways to merge their states with the input's."""

    def __init__(self, depth: int, settings: Training) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Layer(settings.hidden, settings.dropout) for _ in range(depth))
        self.merging = Drawn("none", "concat", "max")
        self.merged = nn.Linear((depth + 1) * settings.hidden, settings.hidden)

    def forward(self, h: Tensor, edges: Edges) -> Tensor:
        states = [h]
        for layer in self.layers:
            states.append(layer(states[-1], edges))
        return self.merging(
            none=lambda: states[-1],
            concat=lambda: self.merged(torch.cat(states, dim=1)),
            max=lambda: functools.reduce(torch.maximum, states),
        )


def _head(width: int, classes: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, classes))


class NodeNetwork(Prepared):
    def __init__(self, features: int, classes: int, depth: int, settings: Training) -> None:
        super().__init__()
        self.encoder, self.body = nn.Linear(features, settings.hidden), Layers(depth, settings)
        self.head = _head(settings.hidden, classes)

    @staticmethod
    def prepare(edge_index: Tensor, n: int) -> Edges:
        return Edges.of(edge_index, n)

    def stem(self, x: Tensor, graph: Edges) -> Tensor:
        return self.encoder(x)

    def finish(self, stem: Tensor, graph: Edges) -> Tensor:
        return self.head(self.body(stem, graph))


class GraphNetwork(nn.Module):
    def __init__(self, features: int, classes: int, depth: int, settings: Training) -> None:
        super().__init__()
        self.encoder, self.body = nn.Linear(features, settings.hidden), Layers(depth, settings)
        self.readout, self.head = Drawn("sum", "mean", "max"), _head(settings.hidden, classes)

    def forward(self, x: Tensor, batch: Data) -> Tensor:
        h = self.body(self.encoder(x), Edges.of(batch.edge_index, len(x)))
        vectors = self.readout(
            sum=lambda: kernels.graph_sum(h, batch.ptr, batch.batch),
            mean=lambda: kernels.graph_mean(h, batch.ptr, batch.batch),
            max=lambda: kernels.graph_max(h, batch.ptr),
        )
        return self.head(vectors)


def search(train: Trainings, depth: int) -> Outcome:
    return one_shot(NodeNetwork if isinstance(train, NodeTrainings) else GraphNetwork, train, depth)
