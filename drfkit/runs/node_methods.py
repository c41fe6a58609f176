"""What a run on one graph does. Each method turns a graph, settings and seeds into one result a seed."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import nn
from torch_geometric.data import Data

from .. import metrics, rewiring
from ..baselines.depth import DepthModel
from ..baselines.nodes import BASELINES
from ..baselines.tuning import fit_module, tune_baseline
from ..drew.shells import HopShells, shells_of
from ..mpnndrf.neighbours import rewire
from ..mpnndrf.search import search
from ..training.full_graph import Fit, Training
from ..training.task import NodeTask
from . import fields

# Raise a revision when the numerics change. Records of another revision are not counted.
TRAINING_REVISION = 1
SHORTLIST_REVISION = 2
REVISIONS = {"mpnndrf": 1, "majority": 1, "statistics": 1, "depth_study": 1} | dict.fromkeys(BASELINES, 2)
REVISIONS |= {"gat": 3, "wrgat": 3}

Results = Iterator[dict[str, Any]]


def _mpnndrf(data: Data, seeds: Sequence[int], device: str, **settings: Any) -> Results:
    yield from fields.of_search(search(data, seeds=seeds, device=device, **settings))


def _baseline(
    name: str, data: Data, seeds: Sequence[int], device: str, split: str, tuning: dict[str, Any], **training: Any
) -> Results:
    task = NodeTask(data, split, seeds, device)
    for seed in seeds:
        fit, trial = tune_baseline(name, task, seed, Training(**training), tuning)
        yield {"tuned": trial} | fields.of_fit(fit)


def _majority(data: Data, seeds: Sequence[int], device: str, split: str) -> Results:
    task = NodeTask(data, split, seeds, device)
    for seed in seeds:
        yield {"scores": dict.fromkeys(("test", "peak_test"), task.majority(seed))}


def _statistics(data: Data, seeds: Sequence[int], device: str) -> Results:
    """Tables 2 and 7. They count an edge as half its entries in the symmetric matrix, rounding down."""
    n = data.num_nodes
    naive, pruned = (rewiring.two_hop(data.edge_index, n, pruned).size(1) // 2 for pruned in (False, True))
    sizes = {"nodes": n, "edges": data.num_edges // 2, "features": data.num_features, "classes": len(data.y.unique())}
    two_hop = {"naive": naive, "pruned": pruned, "ratio": 100 * pruned / naive}
    yield {"scores": {"homophily": metrics.homophily(data.raw_edge_index, data.y)} | sizes | two_hop}


def _depth_study(
    data: Data, seeds: Sequence[int], device: str, split: str, model: dict[str, Any], samples: int, **training: Any
) -> Results:
    """Figures 3 and 4: one model at one depth, with MAD and I_Group of its class scores."""
    task, shape = NodeTask(data, split, seeds, device), dict(model)

    def measured(fit: Fit, module: nn.Module, graph: Any) -> dict[str, Any]:
        result, y = fields.of_fit(fit), torch.from_numpy(task.y)
        share = metrics.group_influence(lambda x: module(x, graph), task.x, y, samples)
        result["scores"] |= {
            "mad": metrics.mad(torch.from_numpy(fit.scores.T)),
            "i_group": share,
            "i_group_error": share.standard_error,
        }
        return result

    if shape["kind"] == "mpnndrf":
        found = search(data, seeds, shape["layers"], split=split, strategy="paper", device=device, **training)
        yield from (measured(found.fit(seed), found.model_of(seed).to(task.device), task.edge_index) for seed in seeds)
        return
    edges = rewire(shape.pop("neighbours"), task.x, task.edge_index)
    shells = shells_of(HopShells(1)(Data(edge_index=edges, num_nodes=len(task.x))), 1, len(task.x))
    build = functools.partial(DepthModel, hidden=training["hidden"], dropout=training["dropout"], **shape)
    yield from (
        measured(*fit_module(shape["kind"], build, shells, task, seed, Training(**training)), shells) for seed in seeds
    )


METHODS: dict[str, Callable[..., Results]] = {
    "mpnndrf": _mpnndrf,
    "majority": _majority,
    "statistics": _statistics,
    "depth_study": _depth_study,
}


def results(method: str, data: Data, seeds: Sequence[int], device: str, settings: dict[str, Any]) -> Results:
    """One result a seed, in order. Any method not in `METHODS` is a registered model."""
    if method in METHODS:
        return METHODS[method](data, seeds, device, **settings)
    return _baseline(method, data, seeds, device, **settings)
