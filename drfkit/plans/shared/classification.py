"""How a cell of MpnnDRF's tables runs: a search, a baseline or the majority class, on one graph or on a set."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...baselines.classifiers import CLASSIFIERS, fit_classifier
from ...baselines.nodes import BASELINES
from ...baselines.registry import MODELS
from ...baselines.rewired import rewired_task
from ...baselines.tuning import tune_baseline
from ...datasets import spectrum
from ...mpnndrf.settings import WITH_SHORTLIST, Search
from ...runs import Run, procedure
from ...runs.procedure import Revisions, Settings, source_hash
from ...searching.search import search
from ...training import full_graph, mini_batch
from ...training.full_graph import Training
from ...training.graph_task import GraphTask, GraphTraining
from ...training.task import NodeTask
from . import fields
from .rows import rewiring_revisions

NODE_BASELINE_REVISIONS = dict.fromkeys(BASELINES, 2) | {"gat": 3, "wrgat": 3}
GRAPH_BASELINE_REVISIONS = dict.fromkeys(CLASSIFIERS, 1)
NODE_SHORTLIST_REVISION, GRAPH_SHORTLIST_REVISION = 2, 1
ENSEMBLE_REVISION = 1  # of the default search's networks and weights
ON_ONE_GRAPH: Revisions = {"training": full_graph.REVISION, "method": 1}
ON_A_SET: Revisions = {"training": mini_batch.REVISION, "method": 1}


def model_revision(method: str, settings: Settings, built_in: Mapping[str, int]) -> Revisions:
    """With that of its rewiring. A registered model's is the hash of its file. One that is not loaded has none."""
    revisions = rewiring_revisions(settings.get("rewiring"))
    if method in MODELS.added:
        return revisions | {"method": source_hash(MODELS[method].factory, MODELS.files[method])}
    return revisions | ({"method": built_in[method]} if method in built_in else {})


def _search_revisions(settings: Settings, shortlist: int) -> Revisions:
    revisions = rewiring_revisions(*settings["space"]["neighbours"])
    if settings.get("ensemble") or (settings["strategy"] == Search.strategy and not settings["architecture"]):
        revisions["ensemble"] = ENSEMBLE_REVISION
    return revisions | ({"shortlist": shortlist} if settings["strategy"] in WITH_SHORTLIST else {})


def epochs_by_depth(settings: Settings, record: Mapping[str, Any]) -> float:
    """A run that stops early takes about 2.5 times its patience. An epoch's fixed part is worth about four layers."""
    epochs = min(settings["epochs"], 2.5 * (settings["patience"] or np.inf))
    return epochs * sum(4 + depth for depth in np.atleast_1d(settings.get("layers", 0)))


@procedure(
    "node_search",
    lambda method, settings: ON_ONE_GRAPH | _search_revisions(settings, NODE_SHORTLIST_REVISION),
    lockstep=True,
    work=epochs_by_depth,
)
def node_search(run: Run) -> list[dict[str, Any]]:
    return fields.of_search(search(run.data, seeds=run.seeds, device=run.device, **run.settings))


@procedure(
    "node_baseline",
    lambda method, settings: (
        {"training": full_graph.REVISION} | model_revision(method, settings, NODE_BASELINE_REVISIONS)
    ),
    work=epochs_by_depth,
)
def node_baseline(run: Run) -> dict[str, Any]:
    training = dict(run.settings)
    task, tuning = NodeTask(run.data, training.pop("split"), run.seeds, run.device), training.pop("tuning")
    task = rewired_task(task, training.pop("rewiring", None))
    fit, trial = tune_baseline(run.method, task, run.seed, Training(**training), tuning)
    return {"tuned": trial} | fields.of_fit(fit)


@procedure("node_majority", lambda method, settings: ON_ONE_GRAPH, lockstep=True)
def node_majority(run: Run) -> list[dict[str, Any]]:
    task = NodeTask(run.data, run.settings["split"], run.seeds, run.device)
    return [{"scores": dict.fromkeys(("test", "peak_test"), task.majority(seed))} for seed in run.seeds]


@procedure(
    "graph_search",
    lambda method, settings: ON_A_SET | _search_revisions(settings, GRAPH_SHORTLIST_REVISION),
    work=epochs_by_depth,
)
def graph_search(run: Run) -> dict[str, Any]:
    result = search(run.data, run.seed, device=run.device, checkpoints=run.checkpoint, **run.settings)
    return fields.of_search(result)[0] | fields.of_inputs(run.data) | {"seconds": round(result.seconds, 3)}


def _graph_baseline_revisions(method: str, settings: Settings) -> Revisions:
    revisions = {"training": mini_batch.REVISION} | model_revision(method, settings, GRAPH_BASELINE_REVISIONS)
    return revisions | ({"spectrum": spectrum.REVISION} if method == "san" else {})


@procedure("graph_baseline", _graph_baseline_revisions, work=epochs_by_depth)
def graph_baseline(run: Run) -> dict[str, Any]:
    training = dict(run.settings)
    task = GraphTask(run.data, training.pop("split"), run.seed, run.device, training["metric"])
    layers, rewiring = training.pop("layers"), training.pop("rewiring", None)
    fit = fit_classifier(run.method, task, run.seed, GraphTraining(**training), layers, run.checkpoint, rewiring)
    return fields.of_fit(fit) | fields.of_inputs(run.data) | {"seconds": round(task.seconds, 3)}


@procedure("graph_majority", lambda method, settings: ON_A_SET)
def graph_majority(run: Run) -> dict[str, Any]:
    task = GraphTask(run.data, run.settings["split"], run.seed, run.device, run.settings["metric"])
    return {"scores": dict.fromkeys(("test", "peak_test"), task.majority(run.seed))}
