"""The form that the built-in baselines on one graph have."""

from typing import Any

import scipy.sparse as sp
from torch import Tensor, nn

from .. import graphs
from ..kernels import Operator


def with_loops(edge_index: Tensor, n: int) -> sp.csr_array:
    return graphs.adjacency(edge_index, n).maximum(sp.eye_array(n)).tocsr()


class Prepared(nn.Module):
    """A model that is called with (x, `prepare(edge_index, n)`), so that a graph is normalised once.

    `stem` is all that comes before the first dropout. An evaluation and the next training step share it.
    """

    undecayed: tuple[str, ...] = ()  # parameters without weight decay

    @staticmethod
    def prepare(edge_index: Tensor, n: int) -> Any:
        return Operator(graphs.normalised(with_loops(edge_index, n)), edge_index.device)

    def stem(self, x: Tensor, graph: Any) -> Any:
        raise NotImplementedError

    def finish(self, stem: Any, graph: Any) -> Tensor:
        return stem

    def forward(self, x: Tensor, graph: Any) -> Tensor:
        return self.finish(self.stem(x, graph), graph)

    def penalty(self, y: Tensor) -> Tensor | None:
        """A loss of the last forward pass to add to the cross entropy. y is negative but at the training nodes."""
        return None
