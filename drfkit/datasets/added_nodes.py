"""Nodes that a rewiring added. They pass messages, but have no label and take no part in a readout or a score."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor
from torch_geometric.data import Data

from .graph_set import GraphSet
from .source import Tensors


class WithAddedNodes(GraphSet):
    """Each graph has the nodes that it has in `given`, and then the added ones. A batch carries that of `given`."""

    def __init__(self, given: GraphSet, version: str, tensors: Tensors) -> None:
        super().__init__(given.name, given.task, version, tensors)
        self.given = given

    def batch(self, graphs: Sequence[int] | np.ndarray) -> Data:
        batch, given = super().batch(graphs), self.given.batch(graphs)
        batch.given, batch.given_rows = given, moved_rows(given, batch.ptr)
        return batch


def moved_rows(batch: Data, ptr: Tensor) -> Tensor:
    """The number of each of the batch's nodes, once its graphs start at `ptr`."""
    shift = (ptr - batch.ptr)[batch.batch]
    return shift + shift.new_tensor(np.arange(len(shift)))


def as_given(batch: Data) -> Data:
    """The batch without added nodes, which is what labels refer to."""
    return getattr(batch, "given", batch)


def without_added(h: Tensor, batch: Data) -> tuple[Tensor, Data]:
    """Node states [nodes, ...] and their batch, both without added nodes."""
    return (h.index_select(0, batch.given_rows), batch.given) if "given" in batch else (h, batch)
