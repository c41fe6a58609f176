"""A trained architecture as an ordinary torch module."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from .. import checks
from ..storage import atomic
from .batch import Streams
from .neighbours import neighbourhoods
from .space import Architecture, Space
from .supernet import node_classifier

FORMAT = 1


class MpnnDRF(nn.Module):
    """One fixed member of the space. `model(data)` or `model(x, edge_index)` gives class scores [n, classes].

    It rewires whichever graph it is given, so it applies to any graph with the same features.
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
    ) -> None:
        super().__init__()
        self.architecture, self.k = Architecture.parse(architecture), k
        self.space = Space.around([self.architecture])
        shape: dict[str, Any] = {"hidden": hidden, "width": width, "dropout": dropout}
        self.arguments = {"architecture": str(architecture), "features": features, "classes": classes, "k": k, **shape}
        layers = len(self.architecture.layers)
        self.net = node_classifier(Streams([seed]), features, classes, layers, self.space, [self.architecture], **shape)

    def forward(self, x: Tensor | Data, edge_index: Tensor | None = None) -> Tensor:
        if isinstance(x, Data):
            x, edge_index = x.x, x.edge_index
        x = checks.features(x, self.net.gate.dtype)
        edges = checks.edges(edge_index, len(x))
        return self.net(x, neighbourhoods(x, edges, self.space.neighbours, self.space.weights, self.k))[0].T

    def extra_repr(self) -> str:
        return str(self.architecture)

    def save(self, path: str | Path) -> None:
        """Write the architecture and weights. The file holds no code."""
        with atomic(Path(path)) as temporary:
            torch.save({"format": FORMAT, "arguments": self.arguments, "weights": self.state_dict()}, temporary)

    @classmethod
    def load(cls, path: str | Path) -> "MpnnDRF":
        """Read what `save` wrote, on the CPU and in evaluation mode."""
        with Path(path).open("rb") as file:
            try:
                saved = torch.load(file, map_location="cpu", weights_only=True)
                version, arguments, weights = saved["format"], saved["arguments"], saved["weights"]
            except Exception as error:
                raise ValueError(f"{path} is damaged, or was not written by MpnnDRF.save.") from error
        if version > FORMAT:
            raise ValueError(f"{path} has model format {version}, but this drfkit reads up to {FORMAT}. Upgrade it.")
        model = cls(**arguments)
        model.load_state_dict(weights)
        return model.eval()
