"""A checked graph with its labels, and each seed's split."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from .. import checks, graphs
from ..datasets import TEST, TRAIN, VAL, labels, split_nodes

MAX_CLASSES = 1000


def standardised(data: Data) -> tuple[Any, list[list[float]] | None]:
    """x and, if `data.standardise` asks for it, the [centre, spread] that was taken from each column.

    A column of zeros and ones stays as it is, and one of mostly zeros keeps them.
    """
    if not getattr(data, "standardise", False):
        return data.x, None
    x = checks.features(data.x).as_subclass(torch.Tensor).double()
    count = (x != 0).sum(0)
    dense = (2 * count > len(x)) & ((x != 0) & (x != 1)).any(0)
    spread = torch.where(dense, x.std(0, correction=0), (x.square().sum(0) / count.clamp(min=1)).sqrt())
    scaling = torch.stack([x.mean(0) * dense, spread.where(spread > 0, 1)]).float()
    return (data.x.float() - scaling[0]) / scaling[1], scaling.tolist()


class NodeTask:
    kind, metric = "class", "accuracy"

    def __init__(self, data: Data, split: str | None, seeds: int | Iterable[int], device: str | torch.device) -> None:
        if not isinstance(data, Data):
            raise ValueError(f"data must be one PyG Data object, not {type(data).__name__}.")
        self.device = checks.device(device)
        x, self.scaling = standardised(data)
        self.x = checks.features(x.detach().to(self.device) if torch.is_tensor(x) else x)
        self.ids = getattr(data, "node_ids", None)
        named = {"classes": "class_names", "features": "feature_names"}
        self.names = {key: list(map(str, data[name])) for key, name in named.items() if name in data}
        if data.num_nodes != len(self.x):
            raise ValueError(f"The node features x have {len(self.x)} rows, but the graph has {data.num_nodes} nodes.")
        self.edge_index = graphs.undirected(data.edge_index, len(self.x)).to(self.device)
        self.y = labels(data)
        if self.y.max() >= MAX_CLASSES:
            raise ValueError(f"The labels y must be class numbers below {MAX_CLASSES}, but one is {self.y.max()}.")
        self.parts = {seed: split_nodes(data, split, seed) for seed in checks.wholes("seeds", seeds, least=0)}
        self._prepared: dict[Any, Any] = {}

    def prepared(self, prepare: Callable[[torch.Tensor, int], Any]) -> Any:
        """A model's own form of the graph, made once."""
        if prepare not in self._prepared:
            self._prepared[prepare] = prepare(self.edge_index, len(self.x))
        return self._prepared[prepare]

    def _seen(self, seed: int) -> np.ndarray:
        return self.y[np.isin(self.parts[seed], (TRAIN, VAL))]

    def classes(self, seed: int) -> int:
        """The number of outputs. Not even this may depend on the test labels."""
        return int(self._seen(seed).max()) + 1

    def majority(self, seed: int) -> float:
        """Test accuracy of always answering the largest class among the training and validation nodes."""
        tested = self.y[self.parts[seed] == TEST]
        return float((tested == np.bincount(self._seen(seed)).argmax()).mean()) if len(tested) else np.nan
