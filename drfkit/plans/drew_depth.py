"""DRew against depth: the slides' figure, RingTransfer, and the cost beside static rewiring."""

import math
from collections.abc import Iterator
from typing import Any

from ..datasets.catalogue import RING_SIZES
from ..runs import Cell
from .drew_cells import DEMO, cell_for, check_overrides, published_settings, seeds_for
from .plan import Entry, Plan
from .request import Request, choose

TABLES = ("depth", "ring", "cost")
MODELS = {"drew_nu1": "ν = 1", "drew_half": "ν = L/2", "drew": "ν = ∞", "gcn": "GCN"}
SWEPT = {"layers", "nu"}
COSTS = {"DRew": False, "static rewiring": True}

DEPTHS = {"demo": [2, 4], "quick": [5, 13]}
RINGS = {"demo": [10], "quick": [10, 20, 32, 40], "paper": list(RING_SIZES)}
COST_DEPTHS = {"demo": [2, 4], "quick": [5, 11, 17, 23], "paper": [5, 11, 17, 23]}
QUICK_DEPTH: dict[str, Any] = {"epochs": 4, "train_graphs": 2816, "validate_every": 4, "schedule": "cosine"}
QUICK_RING = {"epochs": 10, "train_graphs": 640}
BUDGETS = {
    "demo": "One run of 2 epochs, with width 32.",
    "quick": "One run a point. Depths 5 and 13 for 88 steps (one pass over the data), where the published runs have "
    "ten depths and 300 passes. Four ring sizes for 200 steps, where they have fourteen and 2,500.",
    "paper": "The published settings, with 3 runs a point.",
}


def _model(name: str, layers: int, drew_width: int, gcn_width: int) -> tuple[str, dict[str, Any]]:
    if name == "gcn":
        return "gcn", {"layers": layers, "hidden": gcn_width}
    nu = {"drew_nu1": 1, "drew_half": max(1, layers // 2), "drew": math.inf}[name]
    return "drew_gcn", {"layers": layers, "hidden": drew_width, "nu": nu}


def _cells(request: Request, peptides: str) -> Iterator[tuple[str, str, int, Cell]]:
    """(table, model, place on the horizontal axis, cell)"""
    profile, published = request.profile, published_settings()
    sweep = published["depth"]
    for layers in DEPTHS.get(profile, sweep["layers"]):
        widths = (
            (32, 32) if profile == "demo" else (sweep[key][sweep["layers"].index(layers)] for key in ("drew", "gcn"))
        )
        drew_width, gcn_width = widths
        for name in MODELS:
            method, own = _model(name, layers, drew_width, gcn_width)
            reduced = {"demo": DEMO, "quick": QUICK_DEPTH, "paper": {}}[profile]
            settings = reduced | own | {"residual": name == "gcn"}
            yield "depth", name, layers, cell_for(request, method, peptides, settings, own.keys() & SWEPT)
    for size in RINGS[profile]:
        width = 32 if profile == "demo" else 256
        for name in ("drew_nu1", "drew", "gcn"):
            method, own = _model(name, size // 2, round(width * math.sqrt(2 / (size // 2 + 1))), width)
            reduced = {"demo": {"epochs": 2, "train_graphs": 320}, "quick": QUICK_RING, "paper": {}}[profile]
            settings = published["ring"] | own | reduced
            yield "ring", name, size, cell_for(request, method, f"ring-{size}", settings, own.keys() & SWEPT)
    for layers in COST_DEPTHS[profile]:
        for name, static in COSTS.items():
            yield "cost", name, layers, Cell("cost", peptides, {"layers": layers, "hidden": 42, "static": static})


def drew_depth(**parameters: Any) -> Plan:
    request = Request.parse(**parameters)
    peptides = "demo_multilabel" if request.profile == "demo" else "peptides-func"
    tables, models = choose("table", request.tables, TABLES), choose("model", request.models, MODELS)
    scores, entries = {"depth": "ap", "ring": "accuracy", "cost": "step_seconds"}, []
    for table, name, place, cell in _cells(request, peptides):
        selected = table in tables and (name in models or table == "cost")
        seeds = (0,) if table == "cost" else seeds_for(request, {})
        entries.append(Entry(MODELS.get(name, name), table, cell, seeds, selected, str(place), scores[table]))
    check_overrides(request, entries)
    return Plan("drew_depth", request, entries, BUDGETS[request.profile])
