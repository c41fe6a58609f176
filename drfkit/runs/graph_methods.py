"""What a run on a set of graphs does."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from .. import metrics
from ..baselines.classifiers import CLASSIFIERS, Classifier
from ..baselines.networks import BODIES, QM9_NETWORKS, Network
from ..baselines.zinc import MIXING_MODELS
from ..datasets import GraphSet
from ..mpnndrf.search import search
from ..training.bound_check import bound_check
from ..training.cost import step_cost
from ..training.graph_task import GraphTask, GraphTraining
from ..training.mini_batch import Trainer
from ..training.settings import GraphSettings, settings_from
from . import fields

# Raise a revision when the numerics change. Records of another revision are not counted.
TRAINING_REVISION = 1
SHORTLIST_REVISION = 1
REVISIONS = dict.fromkeys([*BODIES, *QM9_NETWORKS, *MIXING_MODELS, *CLASSIFIERS], 1)
REVISIONS |= dict.fromkeys(["cost", "bound_check", "statistics", "majority", "mpnndrf"], 1)
REVISIONS |= {"tuned_gcn": 3, "transformer": 2, "gps": 2, "rgin_fa": 2, "cost": 2}

CURVE_POINTS = 30
MAD_GRAPHS = 256


@torch.no_grad()
def _smoothness(trainer: Trainer) -> float:
    """MAD of the last node states within a graph, averaged over the first validation graphs."""
    values: list[float] = []
    for batch in trainer.batches(trainer.splits["val"].numpy()[:MAD_GRAPHS]):
        values += map(metrics.mad, trainer.model.represent(batch).split(batch.ptr.diff().tolist()))
    return float(np.mean(values))


def _statistics(graphs: GraphSet) -> dict[str, float]:
    """Table 8."""
    tensors, count = graphs.tensors, len(graphs)
    sizes = {"graphs": count, "features": tensors["x"].size(1), "classes": len(tensors["y"].unique())}
    return sizes | {"mean nodes": len(tensors["x"]) / count, "mean edges": len(tensors["edge_index"]) / count / 2}


def _classified(
    method: str, graphs: GraphSet, seed: int, device: str, checkpoint: Path, split: str, **settings: Any
) -> dict[str, Any]:
    """Tables 5 and 12."""
    inputs = {"inputs": "features" if graphs.tensors["x"].size(1) else "one-hot degree"}
    if method == "mpnndrf":
        found = search(graphs, seed, split=split, device=device, checkpoints=checkpoint, **settings)
        return fields.of_search(found)[0] | inputs | {"seconds": round(found.seconds, 3)}
    task = GraphTask(graphs, split, seed, device, settings["metric"])
    if method == "majority":
        return {"scores": dict.fromkeys(("test", "peak_test"), task.majority(seed))}
    shape = {"layers": settings.pop("layers"), "pe": "lappe_transformer" if method == "san" else "none"}

    def build(own: GraphSet, trained_with: GraphSettings) -> Classifier:
        return Classifier(method, own, task.classes(seed), trained_with)

    fit = task.fit(build, seed, GraphTraining(**settings).for_trainer(**shape), checkpoint=checkpoint)
    return fields.of_fit(fit) | inputs | {"seconds": round(task.seconds, 3)}


def result(
    method: str,
    graphs: GraphSet,
    seed: int,
    device: str,
    settings: dict[str, Any],
    checkpoint: Path,
    keep: Callable[[nn.Module], str] | None = None,
) -> dict[str, Any]:
    """`keep` saves the chosen model, and returns a checksum for the record."""
    if method == "statistics":
        return {"scores": _statistics(graphs)}
    if "split" in settings:
        return _classified(method, graphs, seed, device, checkpoint, **settings)
    if method == "cost":
        return {"scores": step_cost(graphs, **settings, seed=seed, device=torch.device(device))}
    if method == "bound_check":
        return {"scores": bound_check(graphs, **settings, seed=seed)}
    trainer = Trainer(method, graphs, settings_from(settings), seed, torch.device(device))
    scores, progress = trainer.fit(checkpoint), trainer.progress
    if not np.isfinite([scores["loss"], progress.best_score]).all():
        raise ValueError("The model's outputs are NaN or infinite in evaluation. Check it, or try a lower lr.")
    if isinstance(trainer.model, Network):
        scores["mad"] = _smoothness(trainer)
    rows = np.unique(np.linspace(0, len(progress.curve) - 1, CURVE_POINTS).round().astype(int))
    return {
        "scores": scores | {"val": trainer.objective.sign * progress.best_score},
        "best_epoch": progress.best_epoch,
        "epochs_run": progress.epoch,
        "curve": {name: [round(progress.curve[row][name], 5) for row in rows] for name in progress.curve[0]},
        "parameters": sum(weight.numel() for weight in trainer.model.parameters()),
        "training_graphs": len(trainer.splits["train"]),
        "seconds": round(progress.seconds, 3),  # over all sittings, if the run was resumed
    } | ({"weights": keep(trainer.model)} if keep else {})
