"""The loss and scores of a batch of runs on one graph, for any task and metric. Accuracy has the faster `Labels`."""

from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np
import torch
from torch import Tensor

from ..datasets import TEST, TRAIN, VAL
from .scores import measure
from .task import NodeTask


class _Run:
    def __init__(self, task: NodeTask, seed: int) -> None:
        self.objective = task.objective(seed)
        self.centre, self.spread = torch.from_numpy(task.target_scaling(seed)).to(task.device)
        members = [np.flatnonzero(task.parts[seed] == part) for part in (TRAIN, VAL, TEST)]
        self.nodes = [torch.from_numpy(nodes).to(task.device) for nodes in members]
        self.truth = [torch.from_numpy(task.truth(seed)[nodes]).to(task.device) for nodes in members]

    def outputs(self, scores: Tensor, part: int) -> Tensor:
        """[nodes of the part, outputs], a regression's in the targets' own units."""
        return scores.T.index_select(0, self.nodes[part]) * self.spread + self.centre

    def loss(self, scores: Tensor, part: int) -> Tensor:
        return self.objective.loss(self.outputs(scores, part), SimpleNamespace(y=self.truth[part]))


class NodeTargets:
    """Scores are [runs, outputs, n]. Each run is computed by itself, so it does not depend on the batch."""

    def __init__(self, task: NodeTask, seeds: Sequence[int]) -> None:
        self.task, self.runs = task, [_Run(task, seed) for seed in seeds]
        self.shape, self.sign = (len(seeds), task.classes(seeds[0]), len(task.x)), self.runs[0].objective.sign

    def gradient(self, scores: Tensor) -> Tensor:
        scores = scores.detach().requires_grad_()
        losses = [run.loss(mine, TRAIN) for run, mine in zip(self.runs, scores, strict=True)]
        return torch.autograd.grad(losses, scores)[0]

    def measure(self, scores: Tensor) -> np.ndarray:
        """[runs, CURVE]."""
        metric, kind = self.task.metric, self.task.kind
        return np.array(
            [
                [run.loss(mine, part).item() for part in (TRAIN, VAL)]
                + [measure(metric, kind, run.outputs(mine, part).cpu(), run.truth[part].cpu()) for part in (VAL, TEST)]
                for run, mine in zip(self.runs, scores, strict=True)
            ]
        )
