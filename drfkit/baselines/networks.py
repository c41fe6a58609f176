"""Whole models for sets of graphs. Each maps a batch to predictions, and says in `hops` how many shells it needs."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from .. import checks
from ..datasets import GraphSet
from ..datasets.lrgb import VOC_CLASSES
from ..datasets.molecules import ATOM_VALUES, BOND_VALUES
from ..datasets.qm9 import CHEMICAL_ACCURACY
from ..drew.layers import Activation, HopSum
from ..drew.model import DRew
from ..layers.graph_parts import Categories, Head, Numbers, positional
from ..training.settings import GraphSettings, MixingSettings
from .message_passing import GCN, GINE, Body, GatedGCN, MixHop, TunedGCN
from .nodes import MODELS
from .qm9 import FullyAdjacentNetwork, HopNetwork
from .transformers import Transformer
from .zinc import MixingNetwork


class DRewBody(Body):
    def __init__(self, settings: GraphSettings, activation: Activation | None = None, *, kind: str) -> None:
        super().__init__()
        options = {"max_hops": settings.max_hops or None, "hop_weights": settings.hop_weights, "activation": activation}
        self.drew = DRew(kind, settings.hidden, settings.layers, settings.nu, **options)  # type: ignore[arg-type]
        self.hops = max(self.drew.hops)

    def forward(self, h: Tensor, e: None, batch: Data) -> Tensor:
        return self.drew(h, batch)


class RegisteredBody(Body):
    """A user's model between the shared encoder and head: `hidden` channels in, and as many out."""

    def __init__(self, settings: GraphSettings, name: str) -> None:
        super().__init__()
        model = MODELS[name]  # what it lists values for is its own, even if a setting of ours has the same name
        shared = {key: value for key, value in vars(settings).items() if key not in model.tuning}
        self.name, self.module = name, model.build(settings.hidden, settings.hidden, shared)

    def forward(self, h: Tensor, e: None, batch: Data) -> Tensor:
        out = self.module(h, batch.edge_index)
        if not isinstance(out, Tensor) or out.shape != h.shape:
            raise ValueError(f"The model {self.name!r} must return shape {list(h.shape)}, not {checks.describe(out)}.")
        return out


BODIES: dict[str, Callable[..., Body]] = {
    "gcn": GCN,
    "tuned_gcn": TunedGCN,
    "gine": GINE,
    "gatedgcn": GatedGCN,
    "mixhop": MixHop,
    **{kind: functools.partial(Transformer, kind=kind) for kind in ("transformer", "san", "gps")},
    **{f"drew_{kind}": functools.partial(DRewBody, kind=kind) for kind in ("gcn", "gin", "gatedgcn")},
}
QM9_NETWORKS: dict[str, Callable[..., nn.Module]] = {
    "rgin_fa": functools.partial(FullyAdjacentNetwork, True),
    "rgatedgnn_fa": functools.partial(FullyAdjacentNetwork, False),
    "spn": functools.partial(HopNetwork, "spn"),
    "drew_gin": functools.partial(HopNetwork, "qm9_gin"),
}


class Network(nn.Module):
    """Encoder, body and head, as on LRGB. A positional encoding takes the last channels of the input."""

    def __init__(self, body: Body, graphs: GraphSet, outputs: int, settings: GraphSettings) -> None:
        super().__init__()
        self.body, self.hops = body, body.hops
        self.positional, taken = positional(settings.pe)
        if settings.hidden <= taken:
            raise ValueError(f"hidden must exceed the {taken} channels of {settings.pe}, but is {settings.hidden}.")

        def encoder(field: str, counts: tuple[int, ...], width: int) -> nn.Module:
            values = graphs.tensors[field]
            if not values.is_floating_point():
                return Categories(counts, width)
            sample = graphs.batch(graphs.splits["train"].numpy())[field] if settings.tuned else None
            return Numbers(values.size(1), width, sample)

        self.nodes = encoder("x", ATOM_VALUES, settings.hidden - taken)
        self.edges = encoder("edge_attr", BOND_VALUES, settings.hidden) if body.uses_edges else None
        self.head = Head(graphs.task, settings.hidden * body.widening, outputs, settings)

    def represent(self, batch: Data) -> Tensor:
        """The last node states."""
        h = self.nodes(batch.x)
        if self.positional:
            h = torch.cat([h, self.positional(batch.pe)], dim=1)
        return self.body(h, self.edges(batch.edge_attr) if self.edges else None, batch)

    def forward(self, batch: Data) -> Tensor:
        return self.head(self.represent(batch), batch)


class RingNetwork(nn.Module):
    """Linear, BN, PReLU, N; the body, with that same PReLU; then a Linear on each ring's first node."""

    def __init__(self, method: str, classes: int, settings: GraphSettings) -> None:
        super().__init__()
        self.activation, self.encoder = nn.PReLU(), HopSum(classes, settings.hidden, [0], gcn=True)
        self.body, self.head = BODIES[method](settings, self.activation), nn.Linear(settings.hidden, classes)
        self.hops = self.body.hops

    def forward(self, batch: Data) -> Tensor:
        h = self.body(self.encoder([batch.x], None, self.activation), None, batch)
        return self.head(h.index_select(0, batch.ptr[:-1]))


def build_network(method: str, graphs: GraphSet, settings: GraphSettings) -> nn.Module:
    """A built-in model, or else a registered one."""
    features, y = graphs.tensors["x"].size(1), graphs.tensors.get("y")
    if isinstance(settings, MixingSettings):
        return MixingNetwork(method, settings)
    if graphs.task == "qm9":
        return QM9_NETWORKS[method](features, len(CHEMICAL_ACCURACY) if settings.target == "all" else 1, settings)
    if graphs.task == "class":
        return RingNetwork(method, features, settings)
    outputs = 0 if y is None else y.size(1) if y.dim() == 2 else VOC_CLASSES
    body = BODIES[method](settings) if method in BODIES else RegisteredBody(settings, method)
    return Network(body, graphs, outputs, settings)
