"""How a search has its networks trained: on one seed's split, in the loop that the table's other rows use."""

import dataclasses
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor, nn
from torch_geometric.data import Data

from ..baselines.tuning import fit_module
from ..layers.graph_inputs import Inputs
from ..progress import counting_epochs
from ..storage import fingerprint
from ..training.full_graph import Fit, Training
from ..training.graph_task import GraphTask, GraphTraining
from ..training.seeding import seeded
from ..training.task import NodeTask

Architecture = tuple[tuple[Any, ...], ...]  # the choices of each part of a network
Build = Callable[[int, int], nn.Module]  # from the numbers of features and of classes


def described(architecture: Architecture) -> str:
    return " -> ".join("/".join(map(str, part)) for part in architecture)


class Outcome(NamedTuple):
    """What a search ends with, trained from scratch."""

    architecture: Architecture
    fit: Fit


@dataclasses.dataclass(frozen=True)
class NodeTrainings:
    task: NodeTask
    seed: int
    settings: Training

    def __call__(self, name: str, build: Build) -> tuple[Fit, nn.Module]:
        """The network comes back at the epoch that validation chose."""
        return fit_module(name, build, self.task.edge_index, self.task, self.seed, self.settings)


class _Encoded(nn.Module):
    """A network of (x, batch), on the inputs that every model of the table has."""

    hops = 0

    def __init__(self, inputs: Inputs, network: nn.Module) -> None:
        super().__init__()
        self.inputs, self.network = inputs, network

    def forward(self, batch: Data) -> Tensor:
        return self.network(self.inputs(batch), batch)


@dataclasses.dataclass(frozen=True)
class GraphTrainings:
    """With `checkpoints`, a folder for this one run, each training resumes from the file of its `name`."""

    task: GraphTask
    seed: int
    settings: GraphTraining
    checkpoints: Path | None = None

    def __call__(self, name: str, build: Build) -> tuple[Fit, nn.Module]:
        """The network comes back at the epoch that validation chose."""
        inputs = Inputs.of(self.task.graphs)
        with seeded(self.seed):
            model = _Encoded(inputs, build(inputs.width, self.task.classes(self.seed)))
        checkpoint = self.checkpoints and self.checkpoints / f"{fingerprint(name)}.pt"
        fit = self.task.fit(lambda graphs: model, self.seed, self.settings, checkpoint=checkpoint)
        return fit, model.network


Trainings = NodeTrainings | GraphTrainings


def best_depth(search: Callable[[Any, int], Outcome], train: Trainings, depths: Iterable[int]) -> Outcome:
    """As MpnnDRF does: search and retrain at each depth, and let validation choose."""
    with counting_epochs("Searching"):
        return max((search(train, depth) for depth in depths), key=lambda outcome: outcome.fit.rank)
