"""The two LRGB tables of the DRew slides, with the tuned baselines of Tönshoff et al."""

from typing import Any

from ..baselines.networks import BODIES
from ..baselines.nodes import MODELS
from .drew_cells import (
    DEMO,
    cell_for,
    check_overrides,
    present,
    published_rows,
    published_settings,
    seeds_for,
    usual_models,
)
from .plan import Entry, Plan, added_name
from .request import Request, choose

REAL = {"func": "peptides-func", "struct": "peptides-struct", "contact": "pcqm-contact", "voc": "pascalvoc-sp"}
GENERATED = {"func": "demo_multilabel", "struct": "demo_regression", "contact": "demo_links", "voc": "demo_nodes"}
SCORES = {"func": "ap", "struct": "mae", "contact": "mrr_raw", "voc": "f1"}
FIRST_TABLE = ("GCN", "DRew-GCN", "GINE", "DRew-GIN", "GatedGCN", "DRew-GatedGCN")

# A plateau never comes in so few epochs, so every model gets the same cosine schedule.
QUICK = {"epochs": 10, "schedule": "cosine", "warmup": 1}
QUICK_MODELS = ("gcn", "gcn_tuned", "drew_gcn_lappe")
BUDGETS = {
    "demo": "One run of 2 epochs, with 3 layers of width 32. Rows as released run only if `models` names them.",
    "quick": f"One run of {QUICK['epochs']} epochs under a cosine schedule, where the published runs have 80 to 1,000. "
    f"Unless `models` names others, only {', '.join(QUICK_MODELS)} and registered models run.",
    "paper": "The published settings, with 3 runs for DRew, DIGL and MixHop, and 4 for the others.",
}


def tables_of(model: str) -> list[str]:
    return ["lrgb1"] * (model in FIRST_TABLE) + ["lrgb2"] * (model not in FIRST_TABLE or model == "DRew-GCN")


def _settings(row: dict[str, Any], key: str, profile: str) -> dict[str, Any]:
    published = published_settings()
    tuned = published["tuned_datasets"]["all"] | published["tuned_datasets"][key] if row.get("tuned") else {}
    reduced = {"demo": DEMO, "quick": QUICK, "paper": {}}[profile]
    return published["datasets"][key] | tuned | row | row.get(key, {}) | reduced


def lrgb(**parameters: Any) -> Plan:
    request = Request.parse(**parameters)
    tables = choose("table", request.tables, ("lrgb1", "lrgb2"))
    rows = published_rows("lrgb")
    taken = [*BODIES, "cost", "bound_check", *(row["name"] for row in rows.values())]
    rows |= {name: {"name": added_name(name, taken), "method": name} for name in MODELS.added}
    usual = (*QUICK_MODELS, *MODELS.added) if request.profile == "quick" else usual_models(request, rows)
    models = choose("model", request.models, [row["name"] for row in rows.values()], usual)

    columns = GENERATED if request.profile == "demo" else REAL
    variants = [f"{REAL['voc']}-knn"] * (columns is REAL)
    wanted = present(request, [*columns.values(), *variants])
    if request.datasets and REAL["voc"] in wanted:
        wanted += variants
    entries = []
    for key, column in columns.items():
        for title, row in rows.items():
            settings = _settings(row, key, request.profile)
            dataset = variants[0] if variants and settings.get("knn") else column
            selected = dataset in wanted and row["name"] in models and bool(set(tables_of(title)) & set(tables))
            cell = cell_for(request, settings["method"], dataset, settings, swept=row.get("released", ()))
            entries.append(Entry(title, "", cell, seeds_for(request, row), selected, column, SCORES[key]))
    check_overrides(request, entries)
    return Plan("lrgb", request, entries, BUDGETS[request.profile])
