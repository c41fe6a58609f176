"""What every model on a set of graphs reads at a node, and how it turns node states into a graph's scores."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from .. import checks, kernels
from ..datasets import GraphSet
from ..datasets.scaling import Scaling, scaled, scaling_of
from .dropout import Dropout

DEGREES = 64  # columns for a graph without features
MAX_CATEGORIES = 5000

Columns = int | list[int]  # so many numeric columns, or the number of values in each categorical one


def _columns(values: Tensor | None, name: str) -> Columns:
    if values is None or not values.numel():
        return 0
    if values.is_floating_point():
        return values.size(1)
    counts = (values.amax(0).long() + 1).tolist()
    if values.min() < 0 or sum(counts) > MAX_CATEGORIES:
        raise ValueError(
            f"An integer {name} holds categories numbered from 0, at most {MAX_CATEGORIES} in all, but its values run "
            f"from {values.min()} to {values.max()}. If they are quantities, pass {name}.float()."
        )
    return counts


def _width(columns: Columns) -> int:
    return columns if isinstance(columns, int) else sum(columns)


def _scaling(values: Tensor | None) -> Scaling | None:
    if values is None or not values.numel() or not values.is_floating_point():
        return None
    return scaling_of(values.float(), every_column=False)


def _encoded(values: Tensor | None, columns: Columns, name: str, scaling: Scaling | None = None) -> Tensor:
    """Numbers scaled, and categories one-hot. A category that training never had counts as none."""
    numeric = isinstance(columns, int)
    count = columns if isinstance(columns, int) else len(columns)
    if values is None or values.size(1) != count or values.is_floating_point() != numeric:
        kind = "floating-point" if numeric else "integer"
        raise ValueError(f"The model takes {count} {kind} columns of {name}, not {checks.describe(values)}.")
    if numeric:
        return scaled(values, scaling)
    counts = values.new_tensor(columns)
    known = (values >= 0) & (values < counts)
    out = torch.zeros(len(values), _width(columns), device=values.device)
    return out.scatter_(1, values * known + counts.cumsum(0) - counts, known.float())


@dataclass(frozen=True)
class Inputs:
    """A node's features, or its one-hot degree if there are none, beside the sum of its edges' features.

    Rewired edges have no features of their own, so that is how bonds reach every neighbour mechanism.
    """

    nodes: Columns
    edges: Columns
    node_scaling: Scaling | None = None  # of badly scaled numbers
    edge_scaling: Scaling | None = None

    @classmethod
    def of(cls, graphs: GraphSet) -> Inputs:
        x, edge_attr = graphs.tensors.get("x"), graphs.tensors.get("edge_attr")
        return cls(_columns(x, "x"), _columns(edge_attr, "edge_attr"), _scaling(x), _scaling(edge_attr))

    @property
    def edge_width(self) -> int:
        return _width(self.edges)

    @property
    def width(self) -> int:
        return (_width(self.nodes) or DEGREES) + self.edge_width

    def of_edges(self, batch: Data) -> Tensor:
        return _encoded(batch.edge_attr, self.edges, "edge_attr", self.edge_scaling)

    def __call__(self, batch: Data) -> Tensor:
        n, receiver = len(batch.batch), batch.edge_index[1]
        if self.nodes:
            x = _encoded(batch.x, self.nodes, "x", self.node_scaling)
        else:
            x = _encoded(receiver.bincount(minlength=n).clamp(max=DEGREES - 1).unsqueeze(1), [DEGREES], "degree")
        if not self.edges:
            return x
        return torch.cat([x, x.new_zeros(n, self.edge_width).index_add_(0, receiver, self.of_edges(batch))], dim=1)


class Norm(nn.BatchNorm1d):
    """Batch norm that copes with a single row.

    A supernet sets `by_batch`: running statistics over sampled architectures would not fit the one that it validates.
    """

    by_batch = False

    def forward(self, h: Tensor) -> Tensor:
        fresh = (self.training or self.by_batch) and len(h) > 1
        return F.batch_norm(h, self.running_mean, self.running_var, self.weight, self.bias, fresh, 0.3 * self.training)


class Scores(nn.Sequential):
    """A graph's vector to its scores."""

    def __init__(self, inputs: int, outputs: int, hidden: int, dropout: float) -> None:
        super().__init__(
            Norm(inputs), nn.Linear(inputs, hidden), nn.ReLU(), Dropout(dropout), nn.Linear(hidden, outputs)
        )


class Readout(nn.Module):
    """With Z = ReLU(BN(asinh(H) W)): `Scores` of [mean Z ‖ max Z ‖ log(1 + sum Z)] over each graph's nodes.

    asinh tames unnormalised sums, whose outliers would otherwise swamp the batch's statistics.
    """

    def __init__(self, width: int, outputs: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.nodes = nn.Sequential(nn.Linear(width, hidden), Norm(hidden))
        self.scores = Scores(3 * hidden, outputs, hidden, dropout)

    def forward(self, h: Tensor, batch: Data) -> Tensor:
        z, sizes = self.nodes(kernels.asinh(h)).relu(), batch.ptr.diff().unsqueeze(1)
        sums = z.new_zeros(len(sizes), z.size(1)).index_add(0, batch.batch, z)
        return self.scores(torch.cat([sums / sizes, kernels.graph_max(z, batch.ptr), sums.log1p()], dim=1))
