"""How a cell of LRGB, RingTransfer, QM9 or synthetic ZINC runs, and how overrides change it."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ... import checks
from ...baselines.bodies import BODIES
from ...baselines.qm9 import QM9_NETWORKS
from ...baselines.registry import MODELS
from ...baselines.zinc import MIXING_BODIES
from ...datasets import GraphSet, spectrum
from ...runs import Cell, Entry, Procedure, Request, Run, procedure
from ...runs.procedure import Revisions, Settings
from ...runs.records import Record
from ...training import mini_batch
from ...training.settings import BatchTraining
from .classification import model_revision
from .overrides import refuse_unread, swept_error
from .setups import SETTINGS, SETUPS, Setup

REVISIONS = dict.fromkeys([*BODIES, *QM9_NETWORKS, *MIXING_BODIES], 1)
REVISIONS |= {"tuned_gcn": 3, "transformer": 2, "gps": 2, "rgin_fa": 2}

PUBLISHED_RUNS = 3  # unless a model's settings say otherwise
CURVE_POINTS = 30
DEMO: dict[str, Any] = {"layers": 3, "hidden": 32, "heads": 4, "powers": 2, "batch": 20, "accumulate": 1, "lr": 5e-3}
DEMO |= {"epochs": 2, "validate_every": 1, "schedule": "constant"}


def _train(setup: Setup, run: Run) -> dict[str, Any]:
    trainer = setup.trainer(run.method, run.settings, run.data, run.seed, torch.device(run.device))
    scores, progress = trainer.fit(run.checkpoint), trainer.progress
    if not np.isfinite([scores["loss"], progress.best_score]).all():
        raise ValueError("The model's outputs are NaN or infinite in evaluation. Check it, or try a lower lr.")
    scores |= setup.further_scores(trainer)
    rows = np.unique(np.linspace(0, len(progress.curve) - 1, CURVE_POINTS).round().astype(int))
    return {
        "scores": scores | {"val": trainer.objective.sign * progress.best_score},
        "best_epoch": progress.best_epoch,
        "epochs_run": progress.epoch,
        "curve": {name: [round(progress.curve[row][name], 5) for row in rows] for name in progress.curve[0]},
        "parameters": sum(weight.numel() for weight in trainer.model.parameters()),
        **({"width": trainer.model.matched_width} if "budget" in run.settings else {}),
        "training_graphs": len(trainer.splits["train"]),
        "seconds": round(progress.seconds, 3),  # over all sittings, if the run was resumed
    } | ({"weights": run.keep(trainer.model)} if run.keep else {})


def _test_graphs(graphs: GraphSet) -> GraphSet:
    """The test split, and one training graph to build the model on. Encoding the others would be most of the work."""
    return graphs.only(np.append(graphs.splits["test"].numpy(), graphs.splits["train"][0]))


def score_again(record: Record, weights: dict[str, Tensor], graphs: GraphSet) -> dict[str, float]:
    """The test scores of a record's model with these weights, on the CPU."""
    setup, cpu = SETUPS[record["kind"]], torch.device("cpu")
    trainer = setup.trainer(record["method"], record["settings"], _test_graphs(graphs), record["seed"], cpu)
    try:
        trainer.model.load_state_dict(weights)
    except RuntimeError as error:
        raise ValueError(f"The weights do not fit the model. {error}") from None
    scores = trainer.evaluate("test")
    del scores["loss"]  # on links it draws false pairs, which differ between devices
    return scores


def _revisions(method: str, settings: Settings) -> Revisions:
    revisions = {"training": mini_batch.REVISION} | model_revision(method, settings, REVISIONS)
    return revisions | ({"spectrum": spectrum.REVISION} if settings.get("pe", "").startswith("lappe") else {})


def _graphs_seen(settings: Settings, record: Mapping[str, Any]) -> float:
    """A run takes all its epochs, unless it stops early, at perhaps 200."""
    epochs = min(settings["epochs"], 200) if settings["stop_after"] else settings["epochs"]
    return epochs * (settings["train_graphs"] or record["training_graphs"])


def _procedure(kind: str) -> Procedure:
    def train(run: Run) -> dict[str, Any]:
        return _train(SETUPS[kind], run)

    return procedure(kind, _revisions, work=_graphs_seen, rescore=score_again)(train)


lrgb_network, ring_network, qm9_network, zinc_network = map(_procedure, ("lrgb", "ring", "qm9", "zinc"))


def _changes(request: Request) -> dict[str, Any]:
    if "patience" in map(str.lower, request.overrides):
        raise ValueError(
            "There is no setting patience here. Use plateau for the validations before the learning rate halves, or "
            "stop_after for the epochs before training stops early."
        )
    return {checks.known("setting", name, SETTINGS): value for name, value in request.overrides.items()}


def _settings(kind: Procedure, method: str, values: Mapping[str, Any]) -> Settings:
    """A registered model has a `budget` of parameters in place of `hidden`, unless that is given."""
    settings = SETUPS[kind.kind].settings(method, values) | BatchTraining.read(values)
    if method in MODELS.added and method not in SETUPS[kind.kind].bodies:
        if not MODELS[method].shares("layers"):
            del settings["layers"]
        if "budget" in values and "hidden" not in values:
            del settings["hidden"]
            settings["budget"] = values["budget"]
    return settings


def cell_for(
    request: Request, kind: Procedure, method: str, dataset: str, settings: dict[str, Any], swept: Collection[str] = ()
) -> Cell:
    """The cell keeps those of `settings` that its model reads.

    The user's overrides come last, but never change the `swept` settings, which the cell's row or column states.
    """
    changes = {name: value for name, value in _changes(request).items() if name not in swept}
    return Cell(kind, method, dataset, _settings(kind, method, settings | changes))


def _read_by(cell: Cell) -> Collection[str]:
    """A registered model's cell always has `dropout`, so that a record is known without loading the plugin."""
    if cell.procedure.kind not in SETUPS:
        return ()
    registered = cell.method in MODELS.added and cell.method not in SETUPS[cell.procedure.kind].bodies
    ignores_dropout = registered and not MODELS[cell.method].shares("dropout") and not cell.settings.get("tuned")
    return cell.settings.keys() - ({"dropout"} if ignores_dropout else set())


def checked(request: Request, entries: Iterable[Entry]) -> list[Entry]:
    """Refuse an override that a selected cell from `cell_for` had to ignore, or that none of them reads."""
    changes, entries = _changes(request), list(entries)
    for entry in (entry for entry in entries if changes and entry.selected and _read_by(entry.cell)):
        cell = entry.cell
        asked = _settings(cell.procedure, cell.method, cell.settings | changes)
        for name in changes:
            if asked.get(name) != cell.settings.get(name):
                raise swept_error(name, f'the table for "{entry.label}"')
    return refuse_unread(request, entries, _read_by)


def seeds_for(request: Request, row: dict[str, Any]) -> tuple[int, ...]:
    return request.seeds or tuple(range(row.get("runs", PUBLISHED_RUNS) if request.profile == "paper" else 1))
