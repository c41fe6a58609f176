"""The QM9 table of the DRew slides: a model for each target, or one for all twelve."""

from typing import Any

from ..datasets.qm9 import CHEMICAL_ACCURACY
from .drew_cells import DEMO, cell_for, check_overrides, published_rows, seeds_for, usual_models
from .plan import Entry, Plan
from .request import Request, choose

JOINT = "all twelve targets in one model"
QUICK = {"epochs": 8, "train_graphs": 12_800, "batch": 128, "optimiser": "adam", "lr": 1e-3, "schedule": "cosine"}
QUICK |= {"warmup": 0, "validate_every": 8}
TARGETS = {"demo": ["mu", "all"], "quick": ["mu", "all"], "paper": list(CHEMICAL_ACCURACY)}
BUDGETS = {
    "demo": "One run of 2 epochs, with 3 layers of width 32. Rows as released run only if `models` names them.",
    "quick": "One run of 800 steps of 128 molecules (under one pass over the data, where the published runs take "
    "hundreds), with Adam and a cosine schedule for every model. Unless `targets` names others, mu has its own "
    "models, and the other targets only that for all twelve. Rows as released run only if `models` names them.",
    "paper": "The published settings, with 5 runs for the +FA models and 3 for the others.",
}


def qm9(**parameters: Any) -> Plan:
    request, rows = Request.parse(**parameters), published_rows("qm9")
    dataset = "demo_qm9" if request.profile == "demo" else "qm9"
    choose("table", request.tables, ["qm9"])
    choose("data set", request.datasets, [dataset])
    models = choose("model", request.models, [row["name"] for row in rows.values()], usual_models(request, rows))
    targets = choose("target", request.targets, [*CHEMICAL_ACCURACY, "all"], TARGETS[request.profile])
    reduced = {"demo": DEMO, "quick": QUICK, "paper": {}}[request.profile]
    entries = []
    for joint in (False, True):
        for column in CHEMICAL_ACCURACY:
            target = "all" if joint else column
            for title, row in rows.items():
                settings = {"schedule": "constant", "target": target} | row | reduced
                swept = [*row.get("released", ()), *["nu"] * title.startswith("ν1")]
                cell = cell_for(request, row["method"], dataset, settings, swept)
                selected = target in targets and row["name"] in models
                label = JOINT if joint else column
                entries.append(Entry(title, label, cell, seeds_for(request, row), selected, column, column))
    check_overrides(request, entries)
    return Plan("qm9", request, entries, BUDGETS[request.profile])
