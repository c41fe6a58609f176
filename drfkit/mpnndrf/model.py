"""A trained architecture as an ordinary torch module, for the nodes of one graph or for whole graphs."""

from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from ..datasets.molecules import ATOM_VALUES, BOND_VALUES
from ..datasets.scaling import Scaling
from ..layers.graph_inputs import Inputs, Norm, Readout
from ..layers.saveable import OnOneGraph, OnSets
from ..own import migration
from ..own.predictions import Answers
from ..training.lockstep import Streams
from .neighbours import Unlabelled, neighbourhoods
from .space import Architecture, Space
from .supernet import Encoder, Supernet, node_classifier


class MpnnDRF(OnOneGraph):
    """One fixed member of the space. It rewires whichever graph it is given."""

    def __init__(
        self,
        architecture: Architecture | str,
        features: int,
        classes: int,
        *,
        hidden: int = 64,
        width: int | None = None,
        dropout: float = 0.5,
        k: int | None = None,
        seed: int = 0,
        scaling: Scaling | None = None,
        target_scaling: Scaling | None = None,
    ) -> None:
        super().__init__()
        self.architecture, self.k = Architecture.parse(architecture), k
        self.space = Space.around([self.architecture])
        shape: dict[str, Any] = {"hidden": hidden, "width": width, "dropout": dropout}
        self.arguments = {"architecture": str(architecture), "features": features, "classes": classes, "k": k, **shape}
        self.arguments |= {"scaling": scaling} if scaling else {}
        self.arguments |= {"target_scaling": target_scaling} if target_scaling else {}
        self.answers, layers = Answers("class", tuple(range(classes))), len(self.architecture.layers)
        self.net = node_classifier(Streams([seed]), features, classes, layers, self.space, [self.architecture], **shape)

    def _migrate(self) -> None:
        if features := self.names.get("features"):
            classes, scaling = self.names.get("classes", []), self.arguments.get("scaling")
            self.schema = migration.schema_of_nodes(features, classes, scaling)

    def _of_nodes(self, x: Tensor, edge_index: Tensor) -> Tensor:
        graph = Unlabelled(x, edge_index, self.k, remember=False)
        return self.net(x, neighbourhoods([graph], self.space.neighbours, self.space.weights))[0].T


class GraphMpnnDRF(OnSets):
    """The same space between `Inputs` and `Readout`.

    It is a supernet of `space` at depth `layers` if it has no architecture. Training hands it each batch's
    `neighbourhoods`; any other batch is rewired here, graph by graph.
    """

    hops = 0

    def __init__(
        self,
        architecture: Architecture | str | None,
        inputs: dict[str, Any],
        outputs: int,
        *,
        hidden: int,
        width: int,
        dropout: float,
        k: int | None = None,
        seed: int = 0,
        space: Space | None = None,
        layers: int = 0,
        tau: float = 0.5,
    ) -> None:
        super().__init__()
        self.architecture = fixed = None if architecture is None else Architecture.parse(architecture)
        self.inputs, self.k, self.space = Inputs(**inputs), k, space or Space.around([fixed] if fixed else [])
        shape = {"hidden": hidden, "width": width, "dropout": dropout, "k": k}
        self.arguments = {"architecture": str(architecture), "inputs": inputs, "outputs": outputs, **shape}
        encoder = Encoder(Streams([seed]), self.inputs.width, hidden, width, dropout=0)
        depth, members = (len(fixed.layers), [fixed]) if fixed else (layers, None)
        self.net = Supernet(encoder, nn.Identity(), width, depth, self.space, members, tau)
        self.readout = Readout(width, outputs, hidden, dropout)
        for norm in (module for module in self.readout.modules() if isinstance(module, Norm)):
            norm.by_batch = not fixed
        self.centre, self.spread = nn.Buffer(torch.zeros(outputs)), nn.Buffer(torch.ones(outputs))  # of a regression

    def _rewired(self, graphs: Data) -> Data:
        batch = self._checked(graphs)
        part = Unlabelled(self.inputs(batch), batch.edge_index, self.k, batch.batch, remember=False)
        batch.neighbourhoods = neighbourhoods([part], self.space.neighbours, self.space.weights)
        return batch

    def _migrate(self) -> None:
        outputs, classes = len(self.centre), self.names.get("classes", [])
        if classes:
            self.answers = Answers("class", tuple(range(outputs)))
        elif outputs == 1 or self.centre.any() or (self.spread != 1).any():
            self.answers = Answers("regression", targets=tuple(map(str, range(outputs))))
        widths = [len(columns) for columns in (self.inputs.nodes, self.inputs.edges) if isinstance(columns, list)]
        if widths == [len(ATOM_VALUES), len(BOND_VALUES)]:
            self.schema = migration.schema_of_molecules(classes, outputs)

    def _of_batch(self, graphs: Data) -> Tensor:
        batch = graphs if "neighbourhoods" in graphs else self._rewired(graphs)
        if self.training and not self.architecture:  # from torch's generator, which each epoch seeds
            self.net.streams.generators = Streams([int(torch.randint(2**62, ()))]).generators
        h = self.net(self.inputs(batch).to(self.centre.dtype), batch.neighbourhoods)[0].T
        return self.readout(h, batch) * self.spread + self.centre
