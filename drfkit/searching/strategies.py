"""Which members a search trains, and in which order."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..datasets import VAL
from ..drew.shells import hops_within
from ..mpnndrf.phases import Candidate, GraphPhases, NodePhases
from ..mpnndrf.settings import GraphSearch, Search
from ..mpnndrf.shortlist import Origin, random_members, standard_members
from ..mpnndrf.space import Architecture
from ..progress import doing
from ..training.graph_task import GraphTask
from ..training.task import NodeTask
from .members import Member
from .networks import DEEP, ON_GRAPHS, ON_NODES, RESIDUAL, SHORTER, train_network

Members = dict[int, list[Member]]  # by seed

PAIRS_A_NODE, PAIRS_ANYWAY = 100, 2**18  # hops that join more pairs than both are too costly
SUGGESTIONS = {
    Origin.SEARCHED: "MpnnDRF's other neighbours or edge weights help.",
    Origin.PLAIN: "Averaging over neighbours is enough.",
    Origin.STANDARD: "A node and its neighbours need weights of their own.",
}


def _candidates(phases: NodePhases | GraphPhases, depths: tuple[int, ...]) -> dict[int, dict[Architecture, Origin]]:
    """For each seed, what to retrain and where it came from."""
    config, seeds = phases.settings, phases.task.parts
    if config.architecture:
        return {seed: {config.architecture: Origin.NAMED} for seed in seeds}
    if config.strategy == "random":
        return {seed: random_members(config.space, config.layers, seed) for seed in seeds}
    origins: dict[int, dict[Architecture, Origin]] = {seed: {} for seed in seeds}
    for depth in () if config.strategy == "standard" else depths:
        with doing(f"MpnnDRF's search, {depth} layers"):
            for seed, searched in phases.one_shot(depth):
                origins[seed][searched] = Origin.SEARCHED
    of_graphs = isinstance(config, GraphSearch)
    standard = standard_members(config.space, config.layers, of_graphs) if config.uses_shortlist else {}
    return {seed: origin_of | standard for seed, origin_of in origins.items()}


def _of_the_space(
    task: Any, settings: Any, depths: tuple[int, ...], checkpoints: Path | None, bars: Mapping[int, float] | None = None
) -> Members:
    """`depths` are those of the one-shot searches."""
    on_graphs = isinstance(task, GraphTask)
    phases = GraphPhases(task, settings, bars, checkpoints) if on_graphs else NodePhases(task, settings, bars)
    origins = _candidates(phases, depths)
    with doing("Retraining"):
        fits = dict(phases.retrain([Candidate(seed, a) for seed, origin_of in origins.items() for a in origin_of]))
    del phases.graphs  # the rewired graphs, which may take gigabytes

    def members(seed: int) -> Iterator[Member]:
        for architecture, origin in origins[seed].items():
            fit = fits[candidate := Candidate(seed, architecture)]
            module, edgeless = functools.partial(phases.module, candidate, fit), architecture.fusion == "first"
            suggests = "The features tell the label, without the edges." if edgeless else SUGGESTIONS.get(origin, "")
            yield Member(str(architecture), origin, len(architecture.layers), fit, module, suggests)

    return {seed: list(members(seed)) for seed in origins}


def _reach(task: NodeTask | GraphTask, most: int) -> int:
    """How many hops are affordable."""
    if isinstance(task, GraphTask):
        whole = task.graphs.batch(np.arange(len(task.graphs)))
        edge_index, n = whole.edge_index, len(whole.batch)
    else:
        edge_index, n = task.edge_index, len(task.x)
    return hops_within(edge_index, n, most, max(PAIRS_A_NODE * n, PAIRS_ANYWAY))


def _bar(members: list[Member], rows: int) -> float:
    """The best validation score so far, less what luck on so many rows might explain."""
    best = max(member.fit.rank[0] for member in members)
    return best - abs(best) / math.sqrt(rows)


def _affordable(settings: Search, reach: int) -> Search:
    """For the members of the space: no two-hop graph beyond the `reach`, and on a set of graphs a shorter budget."""
    neighbours = tuple(name for name in settings.space.neighbours if name != "high_order" or reach > 1)
    settings = dataclasses.replace(settings, space=dataclasses.replace(settings.space, neighbours=neighbours))
    if not isinstance(settings, GraphSearch):
        return settings
    patience = settings.patience and math.ceil(SHORTER * settings.patience)
    return dataclasses.replace(settings, epochs=math.ceil(SHORTER * settings.epochs), patience=patience)


def _default(task: NodeTask | GraphTask, settings: Search, checkpoints: Path | None) -> Members:
    """The networks come first, since they are quick, and set a bar for the rest."""
    of_nodes, reach = isinstance(task, NodeTask), _reach(task, max(2, *settings.layers))
    train = functools.partial(train_network, task=task, settings=settings, reach=reach, checkpoints=checkpoints)
    members: Members = {seed: [] for seed in task.parts}
    has_hops = min(reach, max(settings.layers)) > 1
    for network in ON_NODES if of_nodes else ON_GRAPHS:
        if has_hops or not network.delayed:
            with doing(network.model):
                for seed in members:
                    members[seed].append(train(network, seed=seed))
    bars = {seed: _bar(so_far, int((task.parts[seed] == VAL).sum())) for seed, so_far in members.items()}

    depths = settings.layers if of_nodes else settings.layers[:1]
    for seed, of_the_space in _of_the_space(task, _affordable(settings, reach), depths, checkpoints, bars).items():
        if of_nodes and len(settings.layers) > 1:
            nonlinear = members[seed][ON_NODES.index(RESIDUAL)]
            if all(nonlinear.fit.rank > rival.fit.rank for rival in of_the_space):
                with doing(DEEP.model):
                    members[seed].append(train(DEEP, seed=seed))
        members[seed] += of_the_space
    return members


def train_members(task: NodeTask | GraphTask, settings: Search, checkpoints: Path | None) -> Members:
    if settings.uses_networks:
        return _default(task, settings, checkpoints)
    return _of_the_space(task, settings, settings.layers, checkpoints)
