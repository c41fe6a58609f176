"""The mixing theory: its bound against measurements, and synthetic ZINC."""

from typing import Any

from ..baselines.zinc import width_for
from ..datasets.zinc import FUNCTIONS
from ..runs import Cell
from .drew_cells import cell_for, check_overrides, seeds_for
from .plan import Entry, Plan
from .request import Request, choose

MODELS = {"gcn": "GCN", "gin": "GIN", "sage": "GraphSAGE", "gatedgcn": "GatedGCN", "drew_gcn": "DRew-GCN"}
TABLES = ("quantile", "depth", "mixing")

# The slides give no training recipe. This one was fixed on validation error at quantile 0, the easiest setting.
RECIPE: dict[str, Any] = {
    "batch": 32,
    "lr": 1e-3,
    "schedule": "cosine",
    "clip": 1.0,
    "nu": 1,
    "function": "tanh",
    "quantile": 0.8,
}
EPOCHS = {"demo": 2, "quick": 6, "paper": 100}
DEPTH = {"demo": 3, "quick": 11, "paper": 11}
DEPTHS = {"demo": [2, 3], "quick": [7, 11, 16], "paper": [7, 8, 11, 16, 24, 32]}
PERCENTILES = {"demo": [0, 80], "quick": [0, 40, 80, 100], "paper": list(range(0, 101, 10))}
BUDGETS = {
    "demo": "One run of 2 epochs, with about 2,000 parameters.",
    "quick": f"One run of {EPOCHS['quick']} epochs, on a coarse grid.",
    "paper": f"3 runs of {EPOCHS['paper']} epochs. The published budget is unknown.",
}


def _molecules(request: Request) -> str:
    return "demo_regression" if request.profile == "demo" else "zinc"


def zinc_mixing(**parameters: Any) -> Plan:
    request = Request.parse(**parameters)
    profile, entries = request.profile, []
    tables, models = choose("table", request.tables, TABLES), choose("model", request.models, MODELS)
    grid: list[tuple[str, Any, dict[str, Any]]] = [("quantile", p, {"quantile": p / 100}) for p in PERCENTILES[profile]]
    grid += [("depth", depth, {"layers": depth}) for depth in DEPTHS[profile]]
    grid += [("mixing", name, {"function": name}) for name in FUNCTIONS]
    for table, place, own in grid:
        settings = RECIPE | {"layers": DEPTH[profile], "epochs": EPOCHS[profile]} | own
        for method, title in MODELS.items():
            hidden = width_for(method, settings["layers"], 2000 if profile == "demo" else 100_000)
            cell = cell_for(request, method, _molecules(request), settings | {"hidden": hidden}, swept=own)
            selected = table in tables and method in models
            entries.append(Entry(title, table, cell, seeds_for(request, {}), selected, str(place), "relative_mae"))
    check_overrides(request, entries)
    return Plan("zinc_mixing", request, entries, BUDGETS[profile])


def mixing_theory(**parameters: Any) -> Plan:
    request = Request.parse(**parameters).without_overrides("mixing_theory")
    networks = 2 if request.profile == "demo" else 25
    cells = {
        depth: Cell("bound_check", _molecules(request), {"layers": depth, "networks": networks})
        for depth in (1, 2, 3, 4)
    }
    entries = [Entry("", "depth", cell, (0,), True, str(depth), "largest") for depth, cell in cells.items()]
    return Plan("mixing_theory", request, entries, f"{networks} random networks at each depth; nothing is trained.")


def tour(**parameters: Any) -> Plan:
    request = Request.parse(**parameters).without_overrides("tour")
    return Plan("tour", request, [], "Everything is drawn on one molecule, whatever the profile.")
