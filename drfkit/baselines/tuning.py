"""Train and tune a registered model on the splits and in the loop that the search uses."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .. import checks, kernels
from ..datasets import TRAIN
from ..progress import counting_epochs
from ..training.full_graph import Fit, Training, fit
from ..training.ledgers import VAL_LOSS
from ..training.lockstep import LockstepModel
from ..training.seeding import seeded
from ..training.task import NodeTask
from .extras import WithExtras, on_one_graph
from .prepared import Prepared
from .registry import MODELS

LAYERS = 2  # of a registered model that asks, as of the GCN


class Single(LockstepModel):
    """An ordinary module as a batch of one run. `known` has the training labels, and -1 elsewhere."""

    def __init__(self, module: nn.Module, known: Tensor) -> None:
        super().__init__()
        self.module, self.known = module, known

    def stem(self, x: Tensor, graph: Any) -> tuple[Any, ...]:
        return self.module.stem(x, graph) if isinstance(self.module, Prepared) else x, graph

    def finish(self, stem: Any, graph: Any) -> Tensor:
        rest = self.module.finish if isinstance(self.module, Prepared) else self.module
        return rest(stem, graph).T.unsqueeze(0)

    def pace(self, name: str) -> tuple[float, float]:
        return 1, not (isinstance(self.module, Prepared) and name.removeprefix("module.") in self.module.undecayed)

    def penalty(self) -> Tensor | None:
        return self.module.penalty(self.known) if isinstance(self.module, Prepared) else None


def fit_module(
    name: str,
    build: Callable[[int, int], nn.Module],
    graph: Any,
    task: NodeTask,
    seed: int,
    settings: Training,
    **options: Any,
) -> tuple[Fit, nn.Module]:
    """Train `build(features, classes)`, which is called with (x, graph). It comes back at its best epoch.

    `options` are those of the loop.
    """
    classes = task.classes(seed)
    with seeded(seed), kernels.workspace(build):
        module = build(task.x.size(1), classes).to(task.device)
        graph = task.prepared(module.prepare) if isinstance(module, Prepared) else graph
        with torch.no_grad():
            scores = module.eval()(task.x, graph)  # also gives lazy layers their weights
        if not isinstance(scores, Tensor) or scores.shape != (len(task.x), classes):
            raise ValueError(
                f"The model {name!r} must return class scores of shape [{len(task.x)}, {classes}], "
                f"not {checks.describe(scores)}."
            )
        for weight in module.parameters():
            reads_x = weight.dim() == 2 and weight.size(1) == task.x.size(1)  # the sparse path wants it by column
            weight.data = weight.data.T.contiguous().T if reads_x else weight.data.contiguous()
        known = torch.from_numpy(np.where(task.parts[seed] == TRAIN, task.y, -1)).to(task.device)
        (result,) = fit(single := Single(module, known), (task.x, graph), task, [seed], settings, **options)
    single.load_state_dict(result.state)
    return result, module.eval()


def fit_baseline(
    name: str, task: NodeTask, seed: int, settings: Training, trial: Mapping[str, Any], **options: Any
) -> Fit:
    """`trial` changes training settings, or sets the model's own."""
    shared = dataclasses.replace(settings, **{key: value for key, value in trial.items() if key in vars(settings)})

    def build(features: int, classes: int) -> nn.Module:
        module = MODELS[name].build(features, classes, {"layers": LAYERS} | vars(shared) | dict(trial))
        return on_one_graph(module, task.edge_index, len(task.x))

    result, module = fit_module(name, build, task.edge_index, task, seed, shared, **options)
    weights = module.module if isinstance(module, WithExtras) else module
    return dataclasses.replace(result, state={key: value.cpu() for key, value in weights.state_dict().items()})


def finite(result: Fit) -> Fit:
    """Refuse a run that gave NaN at or before its chosen epoch. Its accuracy would read as that of a poor model."""
    if not np.isfinite(result.curve[: result.best + 1, VAL_LOSS]).all() or np.isnan(result.scores).any():
        raise ValueError("The model's outputs are NaN or infinite. Check it, or try a lower lr.")
    return result


def trials(tuning: Mapping[str, Sequence[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(tuning, values, strict=True)) for values in itertools.product(*tuning.values()))


def tune_baseline(
    name: str, task: NodeTask, seed: int, settings: Training, tuning: Mapping[str, Sequence[Any]] | None = None
) -> tuple[Fit, dict[str, Any]]:
    """The best trial on this seed's own validation nodes. Another seed's would be among this one's test nodes."""
    grid = trials(MODELS[name].tuning if tuning is None else tuning)
    fits = ((fit_baseline(name, task, seed, settings, trial), trial) for trial in grid)
    with counting_epochs(f"Tuning {name}"):
        best, trial = max(fits, key=lambda pair: pair[0].rank)
    return finite(best), trial
