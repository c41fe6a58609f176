"""Refuse an override that would do nothing, or that would put a run under a false label."""

import inspect
from collections.abc import Callable, Collection, Iterable

from ..baselines.nodes import MODELS
from ..datasets import CATALOGUE
from ..mpnndrf.neighbours import REWIRINGS
from ..runs import Cell
from .plan import Entry
from .request import Request, items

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


def _takes(method: str) -> set[str]:
    """Which of `hidden` and `dropout` a registered model has a parameter for."""
    return inspect.signature(MODELS[method].factory).parameters.keys() & {"hidden", "dropout"}


def read_by_network(cell: Cell) -> set[str]:
    """Of a cell's `GraphSettings`, which hold every model's, those that can change its result."""
    if cell.method == "cost":
        return set()
    method, settings, task = cell.method, cell.settings, CATALOGUE[cell.dataset].task
    training = TRAINING | BY_SCHEDULE[settings["schedule"]]
    if "function" in settings:
        return training | {"layers"} | ({"nu"} if method == "drew_gcn" else set())
    if task == "qm9":
        return training | {"layers", "bond_types"} | BY_QM9_NETWORK[method]
    body = BY_BODY[method] | {"layers"} if method in BY_BODY else _takes(method) - MODELS[method].tuning.keys()
    if task == "class":
        return training | body | {"diffusion_degree"}
    laplacian, rewires = settings["pe"].startswith("lappe"), "max_hops" in body or settings["diffusion_degree"]
    only_if = {"laplacian": laplacian, "pe_graph": laplacian and rewires, "dropout": settings["tuned"]}
    around = {"pe", "head_layers", "tuned", "diffusion_degree"} | {name for name, read in only_if.items() if read}
    return training | body | around


def read_by_classifier(cell: Cell, overrides: dict[str, object]) -> set[str]:
    """The same for a cell of MpnnDRF's tables: a search, or a baseline."""
    settings, names = cell.settings, set(cell.settings)
    if "space" in settings:
        if settings["architecture"]:
            return names - {"layers"}
        first, *others = settings["space"]["neighbours"]
        on_a_plugin = first in REWIRINGS.added and not others and first not in items(overrides.get("neighbours"))
        return names | (settings["space"].keys() - ({"neighbours"} if on_a_plugin else set()))
    if "tuning" in settings:
        return names - ({"hidden", "dropout"} - _takes(cell.method))
    return names - {"layers"} if cell.method in MODELS.added else names


def refuse_unread(request: Request, entries: Iterable[Entry], reads: Callable[[Cell], Collection[str]]) -> None:
    if not request.overrides:
        return
    read = {name for entry in entries if entry.selected for name in reads(entry.cell)}
    if unread := [name for name in request.overrides if name.lower() not in read]:
        raise ValueError(
            f"No chosen model reads {', '.join(unread)} under these settings, so the override would change nothing. "
            "Leave it out, or choose other models or tables."
        )


def refuse_unread_by_classifiers(request: Request, entries: Iterable[Entry]) -> None:
    overrides = {name.lower(): value for name, value in request.overrides.items()}
    refuse_unread(request, entries, lambda cell: read_by_classifier(cell, overrides))


def swept_error(name: str, where: str) -> ValueError:
    return ValueError(
        f"{name} cannot be overridden here: it is set by {where}, whose label would then be false. "
        "Leave it out, or choose other models or tables."
    )
