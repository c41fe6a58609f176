"""Accuracy, MAD and I_Group of one model at one depth, as in MpnnDRF's Figures 3 and 4."""

import functools
from typing import Any

import torch
from torch import nn
from torch_geometric.data import Data

from .. import metrics
from ..drew.shells import HopShells, shells_of
from ..mpnndrf.neighbours import rewire
from ..training.full_graph import Fit, Training
from ..training.task import NodeTask
from .depth import DepthModel
from .extras import on_one_graph
from .registry import MODELS
from .tuning import fit_module


def smoothing_and_squashing(task: NodeTask, fit: Fit, module: nn.Module, graph: Any, samples: int) -> dict[str, float]:
    """Of a trained `module(x, graph)`: the MAD of its class scores, and its I_Group from this many nodes."""
    share = metrics.group_influence(lambda x: module(x, graph), task.x, torch.from_numpy(task.y), samples)
    return {"mad": metrics.mad(torch.from_numpy(fit.scores.T)), "i_group": share, "i_group_error": share.standard_error}


def study(
    task: NodeTask, seed: int, training: Training, samples: int, neighbours: str, **shape: Any
) -> tuple[Fit, dict[str, float]]:
    """Train a `DepthModel` of this shape on these neighbours, and measure it."""
    edges = rewire(neighbours, task.x, task.edge_index)
    shells = shells_of(HopShells(1)(Data(edge_index=edges, num_nodes=len(task.x))), 1, len(task.x))
    build = functools.partial(DepthModel, hidden=training.hidden, dropout=training.dropout, **shape)
    fit, module = fit_module(shape["kind"], build, shells, task, seed, training)
    return fit, smoothing_and_squashing(task, fit, module, shells, samples)


def study_registered(
    name: str, task: NodeTask, seed: int, training: Training, samples: int, layers: int
) -> tuple[Fit, dict[str, float]]:
    """Likewise for a registered model, with the first of any values that it lists."""
    model = MODELS[name]
    shared = {key: value for key, value in (vars(training) | {"layers": layers}).items() if model.shares(key)}

    def build(features: int, classes: int) -> nn.Module:
        return on_one_graph(model.build(features, classes, shared), task.edge_index, len(task.x))

    fit, module = fit_module(name, build, task.edge_index, task, seed, training)
    return fit, smoothing_and_squashing(task, fit, module, task.edge_index, samples)
