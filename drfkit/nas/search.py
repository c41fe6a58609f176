"""Find and train an architecture for a graph."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from .. import checks
from ..datasets import VAL
from ..models.neighbours import neighbourhoods
from ..models.space import Architecture, Space
from ..training.task import NodeTask
from .phases import Candidate, one_shot, retrain
from .result import SearchResult
from .settings import Search
from .shortlist import Origin, choose, standard_members


def search(
    data: Data,
    seeds: int | Iterable[int] = 0,
    layers: int | Iterable[int] = Search.layers,
    *,
    split: str | None = None,
    strategy: str = Search.strategy,
    space: Space | Mapping[str, Any] | None = None,
    architecture: Architecture | str | None = None,
    device: str | torch.device = "auto",
    **settings: Any,
) -> SearchResult:
    """Search MpnnDRF's space on a node classification graph, once for each seed.

    data:          x [n, F], edge_index (read as undirected) and y [n], negative where unlabelled
    layers:        the depth, or several for validation to choose among
    split:         "stratified", "quota" or "given"; by default the given masks if there are any, else stratified
    strategy:      "paper" searches once at each depth and retrains the result; "shortlist" also retrains a few
                   standard members of the space
    space:         a `Space`, or a dict of the dimensions to restrict
    architecture:  train just this one, as in "first_order/sys_norm/sum/none x4 -> gpr"
    settings:      epochs and patience (per phase), lr, weight_decay, hidden, dropout, width, k, tau

    Validation makes every choice. On one kind of CPU, a seed's result does not depend on the other seeds.
    """
    legal = [field.name for field in fields(Search)]
    named: dict[str, Any] = {"strategy": strategy, "layers": layers, "space": space, "architecture": architecture}
    config = Search(**named, **{checks.known("setting", name, legal): value for name, value in settings.items()})
    task = NodeTask(data, split, seeds, device)
    graphs = neighbourhoods(task.x, task.edge_index, config.space.neighbours, config.space.weights, config.k)

    origins: dict[int, dict[Architecture, Origin]] = {seed: {} for seed in task.parts}
    for depth in () if config.architecture else config.layers:
        for seed, found in one_shot(task, graphs, depth, config):
            origins[seed][found] = Origin.SEARCHED
    for own in origins.values():
        if config.architecture:
            own[config.architecture] = Origin.NAMED
        elif config.strategy == "shortlist":
            own.update(standard_members(config.space, config.layers))

    trained = dict(retrain(task, graphs, [Candidate(seed, a) for seed, own in origins.items() for a in own], config))
    chosen, tried = {}, []
    for seed, own in origins.items():
        fits, nodes = {a: trained[Candidate(seed, a)] for a in own}, np.flatnonzero(task.parts[seed] == VAL)
        if config.strategy == "shortlist":
            best = choose(fits, own, nodes, task.y[nodes])
        else:
            best = max(fits.items(), key=lambda item: (item[1]["val"], -item[1]["val_loss"]))[0]
        chosen[seed] = best, fits[best]
        tried += [(seed, str(a), str(own[a]), fit["val"], fit["val_loss"], a == best) for a, fit in fits.items()]
    return SearchResult(task, config, chosen, tried)
