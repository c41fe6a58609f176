"""A trained architecture as an ordinary torch module, for the nodes of one graph or for whole graphs."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from .. import checks
from ..datasets.collect import fields_of
from ..storage import atomic
from .batch import Streams
from .graph_inputs import Inputs, Norm, Readout
from .neighbours import Unlabelled, neighbourhoods
from .space import Architecture, Space
from .supernet import Encoder, Supernet, node_classifier

FORMAT = 1


class Saveable(nn.Module):
    """`names` may list the `classes` and `features` in words. It is saved with the model."""

    architecture: Architecture | None
    arguments: dict[str, Any]

    def __init__(self) -> None:
        super().__init__()
        self.names: dict[str, list[str]] = {}

    def extra_repr(self) -> str:
        return str(self.architecture)

    def save(self, path: str | Path) -> None:
        """Write the architecture and weights. The file holds no code."""
        about = {"format": FORMAT, "kind": type(self).__name__, "arguments": self.arguments, "names": self.names}
        with atomic(Path(path)) as temporary:
            torch.save(about | {"weights": self.state_dict()}, temporary)

    @staticmethod
    def load(path: str | Path) -> "MpnnDRF | GraphMpnnDRF":
        """Read what `save` wrote, of either kind, on the CPU and in evaluation mode."""
        with Path(path).open("rb") as file:
            try:
                saved = torch.load(file, map_location="cpu", weights_only=True)
                version, arguments, weights = saved["format"], saved["arguments"], saved["weights"]
            except Exception as error:
                raise ValueError(f"{path} is damaged, or was not written by MpnnDRF.save.") from error
        if version > FORMAT:
            raise ValueError(f"{path} has model format {version}, but this drfkit reads up to {FORMAT}. Upgrade it.")
        with torch.random.fork_rng(devices=[]):
            model = (GraphMpnnDRF if saved.get("kind") == "GraphMpnnDRF" else MpnnDRF)(**arguments)
        model.load_state_dict(weights)
        model.names = saved.get("names", {})
        return model.eval()


class MpnnDRF(Saveable):
    """One fixed member of the space. `model(data)` or `model(x, edge_index)` gives class scores [n, classes].

    It rewires whichever graph it is given, so it applies to any graph with the same features. `scaling` is the
    [centre, spread] that it takes from each.
    """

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
        scaling: list[list[float]] | None = None,
    ) -> None:
        super().__init__()
        self.architecture, self.k = Architecture.parse(architecture), k
        self.space = Space.around([self.architecture])
        shape: dict[str, Any] = {"hidden": hidden, "width": width, "dropout": dropout}
        self.arguments = {"architecture": str(architecture), "features": features, "classes": classes, "k": k, **shape}
        self.arguments |= {"scaling": scaling} if scaling else {}
        layers = len(self.architecture.layers)
        self.net = node_classifier(Streams([seed]), features, classes, layers, self.space, [self.architecture], **shape)

    def forward(self, x: Tensor | Data, edge_index: Tensor | None = None) -> Tensor:
        if isinstance(x, Data):
            if "feature_names" in x and self.names.get("features", x.feature_names) != x.feature_names:
                raise ValueError("The graph's features are not those of training. Read it with read_graph(like=model).")
            x, edge_index = x.x, x.edge_index
        x = checks.features(x, self.net.gate.dtype)
        if (scaling := self.arguments.get("scaling")) and x.size(1) == len(scaling[0]):
            centre, spread = x.new_tensor(scaling)
            x = checks.features((x - centre) / spread, x.dtype)
        graph = Unlabelled(x, checks.edges(edge_index, len(x)), self.k)
        return self.net(x, neighbourhoods([graph], self.space.neighbours, self.space.weights))[0].T


class GraphMpnnDRF(Saveable):
    """The same space between `Inputs` and `Readout`. `model(graph)` or `model(batch)` gives scores [graphs, outputs].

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
        depth, own = (len(fixed.layers), [fixed]) if fixed else (layers, None)
        self.net = Supernet(encoder, nn.Identity(), width, depth, self.space, own, tau)
        self.readout = Readout(width, outputs, SimpleNamespace(**shape))
        for norm in (module for module in self.readout.modules() if isinstance(module, Norm)):
            norm.by_batch = not fixed
        self.centre, self.spread = nn.Buffer(torch.zeros(outputs)), nn.Buffer(torch.ones(outputs))  # of a regression

    def _rewired(self, graphs: Data) -> Data:
        fields = {name: torch.from_numpy(values) for name, values in fields_of(graphs).items()}
        ptr = torch.from_numpy(checks.boundaries(graphs.batch, len(fields["x"])))
        fields |= {"edge_index": fields["edge_index"].T, "ptr": ptr, "batch": torch.repeat_interleave(ptr.diff())}
        batch = Data(**fields).to(self.centre.device)
        part = Unlabelled(self.inputs(batch), batch.edge_index, self.k, batch.batch, remember=False)
        batch.neighbourhoods = neighbourhoods([part], self.space.neighbours, self.space.weights)
        return batch

    def forward(self, graphs: Data) -> Tensor:
        batch = graphs if isinstance(graphs, Data) and "neighbourhoods" in graphs else self._rewired(graphs)
        if self.training and not self.architecture:  # from torch's generator, which each epoch seeds
            self.net.streams.generators = Streams([int(torch.randint(2**62, ()))]).generators
        h = self.net(self.inputs(batch).to(self.centre.dtype), batch.neighbourhoods)[0].T
        return self.readout(h, batch) * self.spread + self.centre
