"""A trained candidate, whether of MpnnDRF's space or a model by name."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ..baselines.classifiers import Shape, fit_classifier
from ..baselines.registry import MODELS
from ..baselines.trained import GraphModel, NodeModel
from ..baselines.tuning import LAYERS, fit_baseline
from ..layers.saveable import Saveable
from ..mpnndrf.shortlist import Origin
from ..storage import fingerprint
from ..training.full_graph import Fit, Training
from ..training.graph_task import GraphTask, GraphTraining
from ..training.task import NodeTask


class Member(NamedTuple):
    architecture: str
    origin: Origin
    layers: int
    fit: Fit
    module: Callable[[], Saveable]
    suggests: str = ""  # about the data, if it gets much weight


def on_nodes(name: str, task: NodeTask, seed: int, training: Training, own: dict[str, Any], **options: Any) -> Member:
    """`own` are the model's own settings, and `options` those of the loop."""
    fit = fit_baseline(name, task, seed, training, own, **options)
    settings: dict[str, Any] = {"layers": LAYERS, "hidden": training.hidden, "dropout": training.dropout} | own
    module = functools.partial(NodeModel.of, name, name in MODELS.added, task, seed, settings, fit)
    return Member(name, Origin.NAMED, settings["layers"], fit, module)


def on_graphs(
    name: str,
    task: GraphTask,
    seed: int,
    training: GraphTraining,
    own: dict[str, Any],
    checkpoints: Path | None = None,
    **options: Any,
) -> Member:
    shape = Shape(hidden=training.hidden, dropout=training.dropout, **own)
    key = checkpoints and fingerprint(task.key, name, seed, dataclasses.astuple(training), shape, options)
    fit = fit_classifier(name, task, seed, training, shape, checkpoints and checkpoints / f"{key}.pt", **options)
    module = functools.partial(GraphModel.of, name, name in MODELS.added, task, seed, shape, fit)
    return Member(name, Origin.NAMED, shape.layers, fit, module)
