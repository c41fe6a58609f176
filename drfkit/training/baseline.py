"""Train a registered model on the splits and in the loop that the search uses."""

import inspect

import torch
from torch import Tensor

from .. import checks
from ..models.baselines import MODELS, Single
from .full_graph import Fit, Training, fit
from .task import NodeTask


def fit_baseline(name: str, task: NodeTask, seed: int, settings: Training) -> Fit:
    factory, classes = MODELS[name], task.classes(seed)
    wanted = inspect.signature(factory).parameters
    extras = {setting: getattr(settings, setting) for setting in ("hidden", "dropout") if setting in wanted}
    # Stock modules draw from torch's global generator, so it is seeded here and put back afterwards.
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        module = factory(task.x.size(1), classes, **extras).to(task.device)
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
