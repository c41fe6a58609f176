"""Find and train a model for a graph, or for a set of graphs."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from torch_geometric.data import Batch, Data

from .. import checks
from ..datasets import VAL
from ..mpnndrf.settings import GraphSearch, Search
from ..mpnndrf.shortlist import choose
from ..mpnndrf.space import Architecture, Space
from ..progress import counting_epochs
from ..training.graph_task import GraphTask
from ..training.task import NodeTask, Task
from .members import Member
from .result import Outcome, SearchResult
from .strategies import train_members


def as_graphs(data: Any) -> Any:
    """A `Batch` with a label for each graph is a set of graphs."""
    labelled = isinstance(data, Batch) and torch.is_tensor(data.y) and len(data.y) == data.num_graphs != data.num_nodes
    return data.to_data_list() if labelled else data


def labels_nodes(data: Any) -> bool:
    return isinstance(data, Data)


def search(
    data: Any,
    seeds: int | Iterable[int] = 0,
    layers: int | Iterable[int] = Search.layers,
    *,
    split: str | Mapping[str, Any] | None = None,
    metric: str | None = None,
    strategy: str = Search.strategy,
    ensemble: bool | None = None,
    space: Space | Mapping[str, Any] | None = None,
    architecture: Architecture | str | None = None,
    device: str | torch.device = "auto",
    checkpoints: str | Path | None = None,
    **settings: Any,
) -> SearchResult:
    """Find and train a model for each seed, to label the nodes of one graph or the graphs of a set.

    data:          a Data with x [n, F], edge_index (read as undirected) and y; or a PyG data set or list of graphs,
                   each with its own y and perhaps x and edge_attr. y holds classes, a quantity, or several targets.
                   NaN, or a negative class, means unlabelled
    layers:        the depth, or several for validation to choose among
    split:         "stratified", "quota", "folds", "given", or each part's numbers; for molecules also "scaffold".
                   By default the given one if there is one, else by scaffold for molecules, else stratified
    metric:        for classes accuracy, roc_auc, ap or macro_f1; for several yes-or-no targets ap, roc_auc or
                   macro_f1; for a regression mae or rmse, either of which also asks for one. The first is the default
    strategy:      "paper" searches once at each depth and retrains the result; "shortlist", drfkit's own, also
                   trains standard members of the space, residual networks and DRew; "standard" and "random" are
                   controls that search nothing
    ensemble:      whether to mix the members, or keep one. By default only "shortlist" mixes them
    space:         a `Space`, or a dict of the dimensions to restrict. Restricting it leaves out the other networks
    architecture:  train just this one, as in "first_order/sys_norm/sum/none x4 -> gpr"
    checkpoints:   on a set of graphs, a folder from which the same call resumes
    settings:      epochs and patience (per phase), lr, weight_decay, hidden, dropout, width, k, tau;
                   on a set of graphs also batch

    Validation makes every choice. On one kind of CPU, a seed's result does not depend on the other seeds.
    """
    kind = Search if labels_nodes(data := as_graphs(data)) else GraphSearch
    legal = [field.name for field in fields(kind)]
    named: dict[str, Any] = {"strategy": strategy, "layers": layers, "space": space, "architecture": architecture}
    named |= {"ensemble": ensemble} | ({"metric": metric} if kind is GraphSearch else {})
    config = kind(**named, **{checks.known("setting", name, legal): value for name, value in settings.items()})
    task: Any = (NodeTask if kind is Search else GraphTask)(data, split, seeds, device, metric)
    with counting_epochs("Searching"):
        members = train_members(task, config, Path(checkpoints) if checkpoints else None)
    return SearchResult(task, config, {seed: _outcome(task, seed, config, members[seed]) for seed in members})


def _outcome(task: Task, seed: int, settings: Search, members: list[Member]) -> Outcome:
    if settings.combines:
        return Outcome.of_ensemble(members, task, seed)
    if not settings.uses_shortlist or task.metric != "accuracy":
        return Outcome.of_best(members)
    validated = (task.parts[seed] == VAL).nonzero()[0]
    fits, origins = (
        dict(enumerate(member.fit for member in members)),
        dict(enumerate(member.origin for member in members)),
    )
    return Outcome.of_one(members, choose(fits, origins, validated, task.truth(seed)[validated]))
