"""Train a registered model on the splits and in the loop that the search uses."""

import torch
from torch import Tensor

from .. import checks
from ..models.baselines import Single, build_registered
from .full_graph import Fit, Training, fit
from .seeding import seeded
from .task import NodeTask


def fit_baseline(name: str, task: NodeTask, seed: int, settings: Training) -> Fit:
    classes = task.classes(seed)
    with seeded(seed):
        module = build_registered(name, task.x.size(1), classes, settings).to(task.device)
        with torch.no_grad():
            scores = module.eval()(task.x, task.edge_index)  # also gives lazy layers their weights
        if not isinstance(scores, Tensor) or scores.shape != (len(task.x), classes):
            raise ValueError(
                f"The model {name!r} must return class scores of shape [{len(task.x)}, {classes}], "
                f"not {checks.describe(scores)}."
            )
        for weight in module.parameters():
            weight.data = weight.data.contiguous()
        return fit(Single(module), (task.x, task.edge_index), task, [seed], settings)[0]
