"""Find and train an architecture for a graph, or for a set of graphs."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Batch, Data

from .. import checks
from ..datasets import VAL
from ..progress import counting_epochs
from ..training.graph_task import GraphTask
from ..training.task import NodeTask
from .phases import Candidate, GraphPhases, NodePhases
from .result import SearchResult
from .settings import GraphSearch, Search
from .shortlist import Origin, choose, random_members, standard_members
from .space import Architecture, Space


def search(
    data: Any,
    seeds: int | Iterable[int] = 0,
    layers: int | Iterable[int] = Search.layers,
    *,
    split: str | Mapping[str, Any] | None = None,
    metric: str | None = None,
    strategy: str = Search.strategy,
    space: Space | Mapping[str, Any] | None = None,
    architecture: Architecture | str | None = None,
    device: str | torch.device = "auto",
    checkpoints: str | Path | None = None,
    **settings: Any,
) -> SearchResult:
    """Search MpnnDRF's space once for each seed, to label the nodes of one graph or the graphs of a set.

    data:          a Data with x [n, F], edge_index (read as undirected) and y; or a PyG data set or list of graphs,
                   each with its own y and perhaps x and edge_attr. y holds classes, a quantity, or several targets.
                   NaN, or a negative class, means unlabelled
    layers:        the depth, or several for validation to choose among
    split:         "stratified", "quota", "folds", "given", or each part's numbers; for molecules also "scaffold".
                   By default the given one if there is one, else by scaffold for molecules, else stratified
    metric:        for classes accuracy, roc_auc, ap or macro_f1; for several yes-or-no targets ap, roc_auc or
                   macro_f1; for a regression mae or rmse, either of which also asks for one. The first is the default
    strategy:      "paper" searches once at each depth and retrains the result; "shortlist" also retrains a few
                   standard members of the space; "standard" and "random" are controls that search nothing
    space:         a `Space`, or a dict of the dimensions to restrict
    architecture:  train just this one, as in "first_order/sys_norm/sum/none x4 -> gpr"
    checkpoints:   on a set of graphs, a folder from which the same call resumes
    settings:      epochs and patience (per phase), lr, weight_decay, hidden, dropout, width, k, tau;
                   on a set of graphs also batch

    Validation makes every choice. On one kind of CPU, a seed's result does not depend on the other seeds.
    """
    if isinstance(data, Batch) and torch.is_tensor(data.y) and len(data.y) == data.num_graphs != data.num_nodes:
        data = data.to_data_list()
    kind = Search if isinstance(data, Data) else GraphSearch
    legal = [field.name for field in fields(kind)]
    named: dict[str, Any] = {"strategy": strategy, "layers": layers, "space": space, "architecture": architecture}
    named |= {"metric": metric} if kind is GraphSearch else {}
    config = kind(**named, **{checks.known("setting", name, legal): value for name, value in settings.items()})
    if isinstance(config, GraphSearch):
        return _search(
            GraphPhases(
                GraphTask(data, split, seeds, device, config.metric), config, Path(checkpoints) if checkpoints else None
            )
        )
    return _search(NodePhases(NodeTask(data, split, seeds, device, metric), config))


def _candidates(phases: NodePhases | GraphPhases) -> dict[int, dict[Architecture, Origin]]:
    """For each seed, what to retrain and where it came from."""
    config, seeds = phases.settings, phases.task.parts
    if config.architecture:
        return {seed: {config.architecture: Origin.NAMED} for seed in seeds}
    if config.strategy == "random":
        return {seed: random_members(config.space, config.layers, seed) for seed in seeds}
    origins: dict[int, dict[Architecture, Origin]] = {seed: {} for seed in seeds}
    for depth in () if config.strategy == "standard" else config.layers:
        for seed, searched in phases.one_shot(depth):
            origins[seed][searched] = Origin.SEARCHED
    standard = (
        standard_members(config.space, config.layers, isinstance(config, GraphSearch)) if config.uses_shortlist else {}
    )
    return {seed: origin_of | standard for seed, origin_of in origins.items()}


@counting_epochs("Searching")
def _search(phases: NodePhases | GraphPhases) -> SearchResult:
    task, origins = phases.task, _candidates(phases)
    trained = dict(phases.retrain([Candidate(seed, a) for seed, origin_of in origins.items() for a in origin_of]))
    chosen, tried = {}, []
    for seed, origin_of in origins.items():
        fits, validated = {a: trained[Candidate(seed, a)] for a in origin_of}, np.flatnonzero(task.parts[seed] == VAL)
        if phases.settings.uses_shortlist and task.metric == "accuracy":
            best = choose(fits, origin_of, validated, task.truth(seed)[validated])
        else:
            best = max(fits.items(), key=lambda item: item[1].rank)[0]
        chosen[seed] = best, fits[best]
        tried += [(seed, str(a), str(origin_of[a]), fit["val"], fit["val_loss"], a == best) for a, fit in fits.items()]
    return SearchResult(phases, chosen, tried)
