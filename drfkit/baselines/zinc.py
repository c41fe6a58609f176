"""The models of synthetic ZINC. The slides name them only, so the residuals and the lack of a norm are our choice."""

import functools
import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from .. import kernels
from ..datasets import GraphSet
from ..datasets.added_nodes import without_added
from ..drew.shells import shells_of
from ..kernels.lanes import LANES
from ..kernels.residual_stack import MATRICES
from ..settings import Count, Delay
from .bodies import Bodies, DRewBody
from .message_passing import Body, Slot


def width_for(method: str, layers: int, parameters: int = 100_000) -> int:
    """The width that gives so many parameters. A whole number of vectors is faster, and is taken if it is within 5%."""
    exact = math.sqrt(parameters / layers / MATRICES.get(method, (layers + 1) / 2))
    whole = LANES * round(exact / LANES)
    return whole if abs(whole / exact - 1) < 0.051 else round(exact)


class ResidualStack(Body):
    """`kernels.residual_stack` of one kind."""

    hops = 1

    def __init__(self, kind: str, slot: Slot, *, layers: Count = 5) -> None:
        super().__init__()
        d, self.kind = slot.hidden, kind
        self.weight = nn.Parameter(torch.empty(layers, MATRICES[kind], d, d).uniform_(-(d**-0.5), d**-0.5))
        self.bias = nn.Parameter(torch.zeros(layers, 1 + (kind in ("gin", "gatedgcn")), d))

    def forward(self, h: Tensor, e: None, batch: Data) -> Tensor:
        return kernels.residual_stack(h, self.weight, self.bias, shells_of(batch, 1, len(h)), self.kind)


def _drew_gcn(slot: Slot, *, layers: Count = 5, nu: Delay = 1) -> Body:
    return DRewBody("gcn", slot, layers=layers, nu=nu)


MIXING_BODIES: Bodies = {**{kind: functools.partial(ResidualStack, kind) for kind in MATRICES}, "drew_gcn": _drew_gcn}


class MixingNetwork(nn.Module):
    """A Linear on the one input feature, the body, a MAX readout and a Linear."""

    def __init__(self, make_body: Callable[[Slot], Body], graphs: GraphSet, *, hidden: Count = 128) -> None:
        super().__init__()
        features = graphs.tensors["x"].size(1)
        encoder, head, body = nn.Linear(features, hidden), nn.Linear(hidden, 1), make_body(Slot(hidden))
        if isinstance(body, ResidualStack):  # first among the weights, whose order settles how their norm rounds
            self.body: Body = body
        self.encoder, self.head, self.body, self.hops = encoder, head, body, body.hops

    def forward(self, batch: Data) -> Tensor:
        h, given = without_added(self.body(self.encoder(batch.x), None, batch), batch)
        return self.head(kernels.graph_max(h, given.ptr))
