"""PAS, the pooling architecture search of Wei, Zhao, Yao and He (CIKM 2021).

Each layer aggregates, pools and reads out, and the readouts are merged. A training step mixes every module's
candidates by a Gumbel-softmax draw. Validation scores the likeliest architecture.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric import nn as gnn
from torch_geometric.data import Data

from ..layers.dropout import Dropout
from ..training.full_graph import Training
from .edges import Edges
from .one_shot import Decision, one_shot
from .pas_candidates import AGGREGATIONS, POOLINGS, Level, Merge, Readouts
from .trainings import GraphTrainings, Outcome

TEMPERATURE = 0.2
PACE = 16  # the authors' rate for α over that for the weights. Under Adam, scaling a parameter scales its rate
LEAST_SHARE = 0.01  # a candidate with less is not run
RATIOS = (0.1, 0.25, 0.5, 0.6, 0.7, 0.8)  # of the nodes that each pooling keeps, at depths 1 to 6 and beyond


class Mixed(Decision):
    """Σ_j c_j candidate_j, with c = softmax((log α + g) / τ) for new Gumbel noise g at each step."""

    def shares(self) -> dict[str, Tensor]:
        if self.fixed or not self.training:
            return {self.choice: self.log_alpha.new_ones(())}
        shares = ((PACE * self.log_alpha + self.gumbel()) / TEMPERATURE).softmax(0)
        # Not `>=`, so that NaN reaches the loss, where the loop reports it.
        return {option: share for option, share in zip(self.options, shares, strict=True) if not share < LEAST_SHARE}

    def forward(self, candidate: Callable[[str], Tensor]) -> Tensor:
        first, *others = (share * candidate(option) for option, share in self.shares().items())
        return sum(others, first)


class Pooling(nn.Module):
    """The paper's coarsening. Pooling j keeps the nodes of a mask m_j, so that their mixture has the states
    Σ_j c_j m_j(v) h_j(v) and the edge weights w_uv Σ_j c_j m_j(u) m_j(v). A node that none keeps is removed.
    """

    def __init__(self, width: int, ratio: float) -> None:
        super().__init__()
        self.ratio, self.candidates = ratio, nn.ModuleDict({name: kind(width) for name, kind in POOLINGS.items()})

    def _masked(self, name: str, h: Tensor, level: Level) -> tuple[Tensor, Tensor]:
        if name == "none":
            return h, torch.ones_like(level.batch, dtype=torch.bool)
        h, score = self.candidates[name](h, level)
        return h, level.places(score[:, 0]) < (self.ratio * level.ptr.diff().double())[level.batch]

    def forward(self, h: Tensor, level: Level, shares: dict[str, Tensor]) -> tuple[Tensor, Level]:
        u, v = level.edges.source, level.edges.receiver
        mixed, weight, kept = torch.zeros_like(h), torch.zeros_like(level.weight), torch.zeros_like(level.batch).bool()
        for name, share in shares.items():
            states, mask = self._masked(name, h, level)
            mixed = mixed.addcmul(states, share * mask.unsqueeze(1))
            weight, kept = weight + share * (mask[u] & mask[v]), kept | mask
        ptr, weight = F.pad(kept.cumsum(0), (1, 0))[level.ptr], (weight * level.weight)[kept[u] & kept[v]]
        return mixed.index_select(0, kept.nonzero()[:, 0]), Level(
            level.edges.among(kept), weight, level.batch[kept], ptr
        )


class Layer(nn.Module):
    def __init__(self, width: int, ratio: float, dropout: float) -> None:
        super().__init__()
        self.aggregation, self.pooling = Mixed(AGGREGATIONS), Mixed([*POOLINGS, "none"])
        self.readout = Mixed(Readouts.NAMES)
        self.aggregations = nn.ModuleDict({name: kind(width, width) for name, kind in AGGREGATIONS.items()})
        self.poolings, self.readouts, self.dropout = Pooling(width, ratio), Readouts(width), Dropout(dropout)
        self.skip, self.norm = nn.Linear(width, width), gnn.BatchNorm(width, allow_single_element=True)
        self.search_norm = nn.BatchNorm1d(1, affine=False)  # one mean and variance for all channels of all nodes

    def forward(self, h: Tensor, level: Level) -> tuple[Tensor, Level, Tensor]:
        """The states and the graphs after pooling, and a vector for each graph.

        As in the authors' reported runs, retraining adds a linear skip and normalises each channel.
        """
        new = self.aggregation(lambda name: self.aggregations[name](h, level))
        if self.aggregation.fixed:
            new = self.norm(F.elu(new + self.skip(h)))
        else:
            new = self.search_norm(F.elu(new).view(1, 1, -1)).view_as(new)
        pooled, coarse = self.poolings(self.dropout(new), level, self.pooling.shares())
        return pooled, coarse, self.readout(lambda name: self.readouts(name, pooled, coarse))


class Network(nn.Module):
    def __init__(self, features: int, classes: int, depth: int, settings: Training) -> None:
        super().__init__()
        width, ratio = settings.hidden, RATIOS[min(depth, len(RATIOS)) - 1]
        self.encoder, self.readout, self.readouts = nn.Linear(features, width), Mixed(Readouts.NAMES), Readouts(width)
        self.layers = nn.ModuleList(Layer(width, ratio, settings.dropout) for _ in range(depth))
        self.merge = Mixed(Merge.NAMES)
        self.merges = nn.ModuleDict({name: Merge(name, width, depth + 1) for name in Merge.NAMES})
        self.head = nn.Sequential(
            nn.Linear(width, width), nn.ELU(), Dropout(settings.dropout), nn.Linear(width, classes)
        )

    def forward(self, x: Tensor, batch: Data) -> Tensor:
        edges, h = Edges.of(batch.edge_index, len(x), loops=True), F.elu(self.encoder(x))
        level = Level(edges, edges.values, batch.batch, batch.ptr)
        vectors = [self.readout(lambda name: self.readouts(name, h, level))]
        for layer in self.layers:
            h, level, vector = layer(h, level)
            vectors.append(vector)
        return self.head(self.merge(lambda name: self.merges[name](vectors)))


def search(train: GraphTrainings, depth: int) -> Outcome:
    return one_shot(Network, train, depth)
