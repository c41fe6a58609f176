"""A set of graphs that stays on a GPU, so that the host does nothing for a step but name its graphs.

A CUDA graph has fixed shapes. So a batch is padded to one of a few sizes, with rows that belong to no graph.
A model says `can_stay` if it ignores them, and reads no edges but through its shells.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from ..datasets import GraphSet
from ..drew.shells import HopShells
from ..kernels import Shells
from .replay import Recorder

SIZES = 32  # padding is under one part in so many of the usual batch


class ResidentGraphs:
    def __init__(self, graphs: GraphSet, hops: int, device: torch.device) -> None:
        whole = HopShells(hops)(graphs.batch(np.arange(len(graphs.tensors["part"]))))
        self.device, self.hops, self.nodes = device, hops, whole.ptr.diff().numpy()
        self.ptr, self.y, self.offsets = (part.to(device) for part in (whole.ptr, whole.y, whole.shell_offsets))
        fillers = {"x": 0, "pe": torch.nan, "shell_sizes": 0}  # of the one more node that pads
        self.rows = {
            name: torch.cat([whole[name], torch.full_like(whole[name][:1], filler)]).to(device)
            for name, filler in fillers.items()
            if name in whole
        }
        sizes = self.rows["shell_sizes"]
        self.rows["first"] = sizes.flatten().cumsum(0).view_as(sizes) - sizes

    def join(self, members: Tensor, size: int) -> Data:
        """These graphs as a batch of `size` rows."""
        start = self.ptr[members]
        ptr = nn.functional.pad((self.ptr[members + 1] - start).cumsum(0), (1, 0))
        place = torch.arange(size, device=self.device)
        graph = torch.searchsorted(ptr[1:], place, right=True)
        rows = torch.where(place < ptr[-1], place + (start - ptr[:-1])[graph.clamp(max=len(members) - 1)], self.ptr[-1])
        fields = {name: values.index_select(0, rows) for name, values in self.rows.items()}
        shells = Shells(fields.pop("shell_sizes"), self.offsets, self.hops)
        shells.first, shells.real_rows = fields.pop("first"), ptr[-1]
        return Data(**fields, y=self.y[members], ptr=ptr, batch=graph, shells=shells)

    def batches(self, graphs: np.ndarray, size: int) -> list[tuple[Tensor, int]]:
        """Each batch's graphs and its number of nodes."""
        nodes = np.add.reduceat(self.nodes[graphs], np.arange(0, len(graphs), size))
        return list(zip(torch.tensor(graphs, device=self.device).split(size), nodes.tolist(), strict=True))


class ReplayedSteps:
    """Takes `step`, which gives a batch's loss, on each batch of an epoch. There is a CUDA graph for each shape."""

    def __init__(self, graphs: ResidentGraphs, optimiser: torch.optim.Optimizer) -> None:
        self.graphs, self.optimiser, self.recorder = graphs, optimiser, Recorder(graphs.device)
        self.rate, self.loss = torch.zeros((), device=graphs.device), torch.zeros((), device=graphs.device)
        self.recorded: dict[tuple[int, int], tuple[Tensor, Callable[[], None]]] = {}

    def _record(self, step: Callable[[Data], Tensor], members: Tensor, rows: int) -> tuple[Tensor, Callable[[], None]]:
        graphs, loss = self.graphs, self.loss

        def take() -> None:
            loss.add_(step(graphs.join(members, rows)))

        return members, self.recorder.replayed(take)

    def epoch(self, step: Callable[[Data], Tensor], order: np.ndarray, size: int) -> float:
        """The mean loss."""
        batches, group = self.graphs.batches(order, size), self.optimiser.param_groups[0]
        grain = 2 ** int(np.log2(max(self.graphs.nodes.mean() * size / SIZES, 1)))
        usual = {name: group[name] for name in ("lr", "capturable")}
        group.update(lr=self.rate.fill_(group["lr"]), capturable=self.rate.is_cuda)
        self.loss.zero_()
        try:
            for members, nodes in batches:
                if (shape := (len(members), -(-nodes // grain) * grain)) not in self.recorded:
                    self.recorded[shape] = self._record(step, torch.empty_like(members), shape[1])
                named, advance = self.recorded[shape]
                named.copy_(members)
                advance()
        finally:
            group.update(usual)  # so that a checkpoint resumes on any device
        return self.loss.item() / len(batches)
