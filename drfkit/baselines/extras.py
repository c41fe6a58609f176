"""What a registered model may ask for beyond (x, edge_index)."""

from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from .. import checks
from ..drew.shells import HopShells, shells_of
from .registry import required


class Extras:
    """A module asks by a parameter of `forward` that has no default.

    edge_attr:  [edges, hidden], the embedded edge features, or None where the task has none
    batch:      [nodes], each node's graph
    shells:     an edge_index for each distance from 1 to the module's `hops`
    """

    def __init__(self, module: nn.Module) -> None:
        self.names = {"edge_attr", "batch", "shells"}.intersection(required(module.forward))
        hops = getattr(module, "hops", None)
        self.hops = checks.whole("The attribute hops of a model with shells", hops) if "shells" in self.names else 0

    def __call__(self, e: Tensor | None, batch: Data) -> dict[str, Any]:
        offered = {"edge_attr": e, "batch": batch.batch}
        if self.hops:
            shells = shells_of(batch, self.hops, len(batch.batch))
            offered["shells"] = [torch.stack(shells.pairs(k, batch.batch.device)) for k in range(1, self.hops + 1)]
        return {name: offered[name] for name in self.names}


class WithExtras(nn.Module):
    def __init__(self, module: nn.Module, extras: dict[str, Any]) -> None:
        super().__init__()
        self.module, self.extras = module, extras

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.module(x, edge_index, **self.extras)


def on_one_graph(module: nn.Module, edge_index: Tensor, n: int) -> nn.Module:
    """The module as a function of (x, edge_index) alone."""
    if not (extras := Extras(module)).names:
        return module
    graph = Data(edge_index=edge_index, batch=edge_index.new_zeros(n), num_nodes=n)
    return WithExtras(module, extras(None, HopShells(extras.hops)(graph) if extras.hops else graph))
