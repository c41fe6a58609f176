"""The layers between a network's encoder and its head, by name."""

import functools
from collections.abc import Callable, Mapping
from typing import Literal

from torch import Tensor
from torch_geometric.data import Data

from .. import checks
from ..drew.model import DRew
from ..settings import Count, CountOrOff, Delay, Share
from .extras import Extras
from .message_passing import GCN, GINE, Body, GatedGCN, MixHop, Slot, TunedGCN
from .registry import MODELS
from .transformers import GPS, SAN, Transformer

Bodies = Mapping[str, Callable[..., Body]]


class DRewBody(Body):
    def __init__(
        self,
        kind: str,
        slot: Slot,
        *,
        layers: Count = 5,
        nu: Delay = 1,
        max_hops: CountOrOff = 0,
        hop_weights: Literal["sum", "mean"] = "sum",
    ) -> None:
        super().__init__()
        self.drew = DRew(
            kind,
            slot.hidden,
            layers,
            nu,
            max_hops=max_hops or None,
            hop_weights=hop_weights,
            activation=slot.activation,
        )
        self.hops, self.can_stay = max(self.drew.hops), kind != "gatedgcn"

    def forward(self, h: Tensor, e: None, batch: Data) -> Tensor:
        return self.drew(h, batch)


class RegisteredBody(Body):
    """A user's model between the shared encoder and head: `hidden` channels in, and as many out."""

    def __init__(self, name: str, slot: Slot, *, dropout: Share = 0.0, layers: Count = 5) -> None:
        super().__init__()
        model, offered = MODELS[name], {"hidden": slot.hidden, "dropout": dropout, "layers": layers}
        shared = {key: value for key, value in offered.items() if model.shares(key)}
        self.name, self.module = name, model.build(slot.hidden, slot.hidden, shared)
        self.extras = Extras(self.module)
        self.hops, self.uses_edges = self.extras.hops, slot.edge_features and "edge_attr" in self.extras.names

    def forward(self, h: Tensor, e: Tensor | None, batch: Data) -> Tensor:
        out = self.module(h, batch.edge_index, **self.extras(e, batch))
        if not isinstance(out, Tensor) or out.shape != h.shape:
            raise ValueError(f"The model {self.name!r} must return shape {list(h.shape)}, not {checks.describe(out)}.")
        return out


DREW_BODIES: Bodies = {f"drew_{kind}": functools.partial(DRewBody, kind) for kind in ("gcn", "gin", "gatedgcn")}
BODIES: Bodies = {
    "gcn": GCN,
    "tuned_gcn": TunedGCN,
    "gine": GINE,
    "gatedgcn": GatedGCN,
    "mixhop": MixHop,
    "transformer": Transformer,
    "san": SAN,
    "gps": GPS,
    **DREW_BODIES,
}


def body_named(method: str, built_in: Bodies = BODIES) -> Callable[..., Body]:
    """A built-in body, or else a registered model. It is called with a `Slot` and its settings."""
    return built_in[method] if method in built_in else functools.partial(RegisteredBody, method)
