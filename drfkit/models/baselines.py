"""Ordinary PyG models as rows of a table, and the way to add one."""

import inspect
from collections.abc import Callable

import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import GCNConv

from .batch import Batch
from .registry import Registry

Factory = Callable[..., nn.Module]
MODELS: Registry[Factory] = Registry("model")


def register_model(name: str) -> Callable[[Factory], Factory]:
    """Decorate a function or class that takes (features, classes) and gives a module.

    The module maps (x, edge_index) to class scores [n, classes]. If the function also has a parameter named
    `hidden` or `dropout`, it receives that setting. On LRGB it stands between the shared encoder and head, and both
    sizes are the hidden width.
    """
    return MODELS.register(name)


def build_registered(name: str, inputs: int, outputs: int, settings: object) -> nn.Module:
    factory = MODELS[name]
    wanted = inspect.signature(factory).parameters
    return factory(inputs, outputs, **{key: getattr(settings, key) for key in ("hidden", "dropout") if key in wanted})


class Single(Batch):
    """An ordinary module as a batch of one run."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def finish(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.module(x, edge_index).T.unsqueeze(0)


@register_model("mlp")
class MLP(nn.Module):
    def __init__(self, features: int, classes: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(features, hidden), nn.ReLU(), nn.Dropout(dropout), nn.Linear(hidden, classes)
        )

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.layers(x)


@register_model("gcn")
class GCN(nn.Module):
    def __init__(self, features: int, classes: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.first, self.second, self.dropout = GCNConv(features, hidden), GCNConv(hidden, classes), dropout

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.second(F.dropout(self.first(x, edge_index).relu(), self.dropout, self.training), edge_index)


BASELINES = MODELS.seal()
