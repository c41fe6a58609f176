"""Train a registered model on the splits and in the loop that the search uses."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from .. import checks
from ..models.baselines import Single, build_registered
from .full_graph import Fit, Training, fit
from .seeding import seeded
from .task import NodeTask


def fit_module(
    name: str, build: Callable[[int, int], nn.Module], graph: Any, task: NodeTask, seed: int, settings: Training
) -> tuple[Fit, nn.Module]:
    """Train `build(features, classes)`, which is called with (x, graph). It comes back at its best epoch."""
    classes = task.classes(seed)
    with seeded(seed):
        module = build(task.x.size(1), classes).to(task.device)
        with torch.no_grad():
            scores = module.eval()(task.x, graph)  # also gives lazy layers their weights
        if not isinstance(scores, Tensor) or scores.shape != (len(task.x), classes):
            raise ValueError(
                f"The model {name!r} must return class scores of shape [{len(task.x)}, {classes}], "
                f"not {checks.describe(scores)}."
            )
        for weight in module.parameters():
            weight.data = weight.data.contiguous()
        (result,) = fit(single := Single(module), (task.x, graph), task, [seed], settings)
    single.load_state_dict(result.state)
    return result, module.eval()


def fit_baseline(name: str, task: NodeTask, seed: int, settings: Training) -> Fit:
    def build(features: int, classes: int) -> nn.Module:
        return build_registered(name, features, classes, settings)

    return fit_module(name, build, task.edge_index, task, seed, settings)[0]
