"""How a cell of LRGB, RingTransfer, QM9 or synthetic ZINC runs, and how overrides change it."""

import inspect
from collections.abc import Collection, Iterable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ... import checks, metrics
from ...baselines.networks import BODIES, QM9_NETWORKS, Network
from ...baselines.nodes import MODELS
from ...baselines.zinc import MIXING_MODELS
from ...datasets import GraphSet
from ...datasets.graph_set import LEVELS, SIZED_BY
from ...runs import Cell, Entry, Procedure, Request, Run, procedure
from ...runs.procedure import Revisions, Settings
from ...runs.records import Record
from ...training import mini_batch, spectrum
from ...training.mini_batch import Trainer
from ...training.settings import GraphSettings, settings_from
from .classification import model_revision
from .overrides import refuse_unread, swept_error

REVISIONS = dict.fromkeys([*BODIES, *QM9_NETWORKS, *MIXING_MODELS], 1)
REVISIONS |= {"tuned_gcn": 3, "transformer": 2, "gps": 2, "rgin_fa": 2}

PUBLISHED_RUNS = 3  # unless a model's settings say otherwise
CURVE_POINTS = 30
MAD_GRAPHS = 256
SETTINGS = [field.name for field in fields(GraphSettings) if field.name != "target"]
DEMO: dict[str, Any] = {"layers": 3, "hidden": 32, "heads": 4, "powers": 2, "batch": 20, "accumulate": 1, "lr": 5e-3}
DEMO |= {"epochs": 2, "validate_every": 1, "schedule": "constant"}

TRAINING = {"batch", "accumulate", "optimiser", "lr", "weight_decay", "clip", "schedule", "epochs", "validate_every"}
TRAINING |= {"stop_after", "train_graphs", "hidden"}
BY_SCHEDULE = {"plateau": {"patience"}, "cosine": {"warmup"}, "constant": set()}
BY_BODY = {
    "gcn": {"residual"},
    "mixhop": {"powers"},
    "san": {"heads", "gamma", "dropout"},
    **{method: {"dropout"} for method in ("tuned_gcn", "gine", "gatedgcn")},
    **{method: {"heads", "attention_dropout", "dropout"} for method in ("transformer", "gps")},
    **{method: {"nu", "max_hops", "hop_weights"} for method in ("drew_gcn", "drew_gin", "drew_gatedgcn")},
}
BY_QM9_NETWORK = {"rgin_fa": {"dropout"}, "rgatedgnn_fa": {"dropout"}}
BY_QM9_NETWORK |= {"spn": {"nu", "max_hops"}, "drew_gin": {"nu", "max_hops"}}


@torch.no_grad()
def _smoothness(trainer: Trainer) -> float:
    """MAD of the last node states within a graph, averaged over the first validation graphs."""
    values: list[float] = []
    for batch in trainer.batches(trainer.splits["val"].numpy()[:MAD_GRAPHS]):
        values += map(metrics.mad, trainer.model.represent(batch).split(batch.ptr.diff().tolist()))
    return float(np.mean(values))


def _train(run: Run) -> dict[str, Any]:
    trainer = Trainer(run.method, run.data, settings_from(run.settings), run.seed, torch.device(run.device))
    scores, progress = trainer.fit(run.checkpoint), trainer.progress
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
    } | ({"weights": run.keep(trainer.model)} if run.keep else {})


def _test_graphs(graphs: GraphSet) -> GraphSet:
    """The test split, and one training graph to build the model on. Encoding the others would be most of the work."""
    tensors, kept = graphs.tensors, np.zeros(len(graphs), bool)
    kept[graphs.splits["test"].numpy()] = kept[int(graphs.splits["train"][0])] = True
    rows, smaller = {"graphs": kept}, {}
    for level in SIZED_BY.keys() & tensors.keys():
        sizes = tensors[level].diff().numpy()
        rows[level], smaller[level] = kept.repeat(sizes), np.cumsum([0, *sizes[kept]])
    levels = LEVELS | {"y": "nodes" if graphs.task == "nodes" else "graphs"}
    for name in tensors.keys() - SIZED_BY.keys():
        smaller[name] = tensors[name].numpy()[rows[levels.get(name, "graphs")]]
    return graphs.with_tensors("test split", **{name: torch.from_numpy(array) for name, array in smaller.items()})


def score_again(record: Record, weights: dict[str, Tensor], graphs: GraphSet) -> dict[str, float]:
    """The test scores of a record's model with these weights, on the CPU."""
    settings = settings_from(record["settings"])
    trainer = Trainer(record["method"], _test_graphs(graphs), settings, record["seed"], torch.device("cpu"))
    try:
        trainer.model.load_state_dict(weights)
    except RuntimeError as error:
        raise ValueError(f"The weights do not fit the model. {error}") from None
    scores = trainer.evaluate("test")
    del scores["loss"]  # on links it draws false pairs, which differ between devices
    return scores


def _revisions(method: str, settings: Settings) -> Revisions:
    revisions = {"training": mini_batch.REVISION} | model_revision(method, REVISIONS)
    return revisions | ({"spectrum": spectrum.REVISION} if settings["pe"].startswith("lappe") else {})


def _graphs_seen(settings: Settings, record: Mapping[str, Any]) -> float:
    """A run takes all its epochs, unless it stops early, at perhaps 200."""
    epochs = min(settings["epochs"], 200) if settings["stop_after"] else settings["epochs"]
    return epochs * (settings["train_graphs"] or record["training_graphs"])


lrgb_network, ring_network, qm9_network, zinc_network = (
    procedure(kind, _revisions, work=_graphs_seen, rescore=score_again)(_train)
    for kind in ("lrgb", "ring", "qm9", "zinc")
)


def _changes(request: Request) -> dict[str, Any]:
    return {checks.known("setting", name, SETTINGS): value for name, value in request.overrides.items()}


def cell_for(
    request: Request, kind: Procedure, method: str, dataset: str, settings: dict[str, Any], swept: Collection[str] = ()
) -> Cell:
    """Keys of `settings` that are no setting, such as a row's name, are dropped.

    The user's overrides come last, but never change the `swept` settings, which the cell's row or column states.
    """
    usual = {name: value for name, value in settings.items() if name in (*SETTINGS, "target", "function", "quantile")}
    changes = {name: value for name, value in _changes(request).items() if name not in swept}
    return Cell(kind, method, dataset, settings_from(usual | changes).as_dict())


def _read_by(cell: Cell) -> set[str]:
    """Of a cell's `GraphSettings`, which hold every model's, those that can change its result."""
    if cell.procedure.carry_out is not _train:
        return set()
    method, settings = cell.method, cell.settings
    training = TRAINING | BY_SCHEDULE[settings["schedule"]]
    if cell.procedure is zinc_network:
        return training | {"layers"} | ({"nu"} if method == "drew_gcn" else set())
    if cell.procedure is qm9_network:
        return training | {"layers", "bond_types"} | BY_QM9_NETWORK[method]
    if method in BY_BODY:
        body = BY_BODY[method] | {"layers"}
    else:
        takes = inspect.signature(MODELS[method].factory).parameters.keys() & {"hidden", "dropout"}
        body = takes - MODELS[method].tuning.keys()
    if cell.procedure is ring_network:
        return training | body | {"diffusion_degree"}
    laplacian, rewires = settings["pe"].startswith("lappe"), "max_hops" in body or settings["diffusion_degree"]
    only_if = {"laplacian": laplacian, "pe_graph": laplacian and rewires, "dropout": settings["tuned"]}
    around = {"pe", "head_layers", "tuned", "diffusion_degree"} | {name for name, read in only_if.items() if read}
    return training | body | around


def checked(request: Request, entries: Iterable[Entry]) -> list[Entry]:
    """Refuse an override that a selected cell from `cell_for` had to ignore, or that none of them reads."""
    changes, entries = _changes(request), list(entries)
    for entry in (entry for entry in entries if changes and entry.selected and _read_by(entry.cell)):
        asked = settings_from(entry.cell.settings | changes).as_dict()
        for name in changes:
            if asked[name] != entry.cell.settings[name]:
                raise swept_error(name, f'the table for "{entry.label}"')
    return refuse_unread(request, entries, _read_by)


def seeds_for(request: Request, row: dict[str, Any]) -> tuple[int, ...]:
    return request.seeds or tuple(range(row.get("runs", PUBLISHED_RUNS) if request.profile == "paper" else 1))
