"""Train one named model on a graph, or on a set of graphs."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from .. import checks
from ..baselines.classifiers import CLASSIFIERS, DREW
from ..baselines.registry import MODELS
from ..baselines.tuning import finite, trials
from ..progress import counting_epochs
from ..training.full_graph import Training
from ..training.graph_task import GraphTask, GraphTraining
from ..training.task import NodeTask
from .members import Member, on_graphs, on_nodes
from .result import Outcome, SearchResult
from .search import as_graphs, labels_nodes

GRAPH_LAYERS = 3  # as in Table 5


def known_model(name: str, of_nodes: bool) -> str:
    return MODELS.known(name) if of_nodes else checks.known("model", name, [*MODELS.added, *CLASSIFIERS])


def own_settings(name: str, of_nodes: bool) -> dict[str, list[Any]]:
    """Beyond those of training, each with the values to try."""
    if of_nodes:
        return MODELS[name].tuning | ({"layers": [2]} if MODELS[name].shares("layers") else {})
    delayed = name in DREW and name not in MODELS.added
    return {"layers": [GRAPH_LAYERS]} | ({"nu": [1], "max_hops": [None]} if delayed else {})


def train(
    data: Any,
    model: str,
    seeds: int | Iterable[int] = 0,
    *,
    split: str | Mapping[str, Any] | None = None,
    metric: str | None = None,
    device: str | torch.device = "auto",
    checkpoints: str | Path | None = None,
    **settings: Any,
) -> SearchResult:
    """Train a baseline, DRew or a registered model once for each seed. The other arguments are those of `search`.

    model:     on one graph, a baseline of Table 4 such as "h2gcn"; on a set, one of Tables 5 and 12 such as "gin";
               on either, "residual", "drew_gcn", "drew_gin", "drew_gatedgcn" or a registered name
    settings:  epochs, patience, lr, weight_decay, hidden, dropout, on a set batch, and the model's own, such as layers
               or DRew's nu and max_hops

    On one graph, validation chooses among the model's few trials, as in Table 4. A setting that is given is not tuned.
    """
    of_nodes = labels_nodes(data := as_graphs(data))
    name, kind = known_model(model, of_nodes), Training if of_nodes else GraphTraining
    shared, grid = [field.name for field in dataclasses.fields(kind)], own_settings(name, of_nodes)
    given = {checks.known(f"setting for {name},", key, {*shared, *grid}): value for key, value in settings.items()}
    if "layers" in given:
        given["layers"] = checks.whole("layers", given["layers"])
    tuned = [key for key, values in grid.items() if len(values) > 1 and key not in given]
    training = kind(**{key: value for key, value in given.items() if key in shared})
    task: Any = (NodeTask if of_nodes else GraphTask)(data, split, seeds, device, metric)

    def members(seed: int) -> Iterator[Member]:
        for trial in trials(grid | {key: [value] for key, value in given.items()}):
            loop: Any = dataclasses.replace(training, **{key: trial[key] for key in trial.keys() & shared})
            own = {key: value for key, value in trial.items() if key not in shared}
            if of_nodes:
                member = on_nodes(name, task, seed, loop, own)
            else:
                member = on_graphs(name, task, seed, loop, own, Path(checkpoints) if checkpoints else None)
            yield member._replace(architecture=", ".join([name, *(f"{key}={trial[key]}" for key in tuned)]))

    with counting_epochs(f"Training {name}"):
        outcomes = {seed: Outcome.of_best(list(members(seed))) for seed in task.parts}
    for outcome in outcomes.values():
        finite(outcome.heaviest.fit)
    return SearchResult(task, training, outcomes, name)
