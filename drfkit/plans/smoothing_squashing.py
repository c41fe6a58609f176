"""MpnnDRF's Figures 3 and 4: accuracy, MAD and I_Group against depth."""

from dataclasses import fields
from typing import Any

from .. import checks
from ..runs import Cell
from ..training.full_graph import Training
from .plan import Entry, Plan, graphs_for
from .request import Request, choose

HOMOPHILIC, HETEROPHILIC = ("citeseer", "pubmed"), ("cornell", "wisconsin")
OWN = "MpnnDRF"
FIGURE_3: dict[str, dict[str, Any]] = {
    **{kind.upper(): {"kind": kind} for kind in ("mlp", "gcn", "sage")},
    **{f"{kind.upper()}_JK_{how}": {"kind": kind, "fusion": how} for how in ("cat", "max") for kind in ("gcn", "sage")},
    "DAGNN": {"kind": "dagnn"},
    **{f"APPNP_{beta}": {"kind": "appnp", "beta": beta} for beta in (0.2, 0.4, 0.6, 0.8)},
    OWN: {"kind": "mpnndrf"},
}
FIGURE_4 = {
    name + "_JK_cat" * bool(fusion): {"kind": "gcn", "neighbours": neighbours} | fusion
    for fusion in ({}, {"fusion": "cat"})
    for name, neighbours in (("GCN", "first_order"), ("GCN_2hop", "high_order"), ("GCN_knn", "attr_rewire"))
}
DEPTHS = {"demo": [2, 4], "quick": list(range(2, 11)), "paper": list(range(2, 11))}
QUICK_HOMOPHILIC_DEPTHS = [2, 6, 10]
RUNS = {"demo": 1, "quick": 1, "paper": 30}
SAMPLES = {"demo": 8, "quick": 64, "paper": 256}
BUDGETS = {
    "demo": "One run of 10 epochs at depths 2 and 4.",
    "quick": "One run a point, where the paper has 30, and I_Group from 64 nodes. Citeseer and PubMed have only "
    "depths 2, 6 and 10, and PubMed runs only if `datasets` names it.",
    "paper": "30 runs a point, each with I_Group from 256 nodes.",
}


def smoothing_squashing(**parameters: Any) -> Plan:
    request = Request.parse(**parameters)
    profile, legal = request.profile, [field.name for field in fields(Training)]
    shown, graphs = graphs_for(request, (*HOMOPHILIC, *HETEROPHILIC))
    graphs = ["citeseer", *HETEROPHILIC] if profile == "quick" and not request.datasets else graphs
    figures, models = choose("table", request.tables, ("3", "4")), choose("model", request.models, FIGURE_3 | FIGURE_4)
    changes = {checks.known("setting", name, legal): value for name, value in request.overrides.items()}
    common = vars(Training(**({"epochs": 10} if profile == "demo" else {}) | changes)) | {
        "split": "stratified",
        "samples": SAMPLES[profile],
    }
    entries = [
        Entry(
            title,
            f"Figure {figure} at depth",
            Cell("depth_study", dataset, common | {"model": {"neighbours": "first_order", "layers": depth} | model}),
            request.seeds or tuple(range(RUNS[profile])),
            dataset in graphs and figure in figures and title in models,
            str(depth),
            "test",
        )
        for dataset in shown
        for figure, rows in (("3", FIGURE_3), ("4", FIGURE_4))
        if figure == "3" or dataset not in (*HOMOPHILIC, "demo_homophilic")
        for title, model in rows.items()
        for depth in (QUICK_HOMOPHILIC_DEPTHS if profile == "quick" and dataset in HOMOPHILIC else DEPTHS[profile])
    ]
    return Plan("smoothing_squashing", request, entries, BUDGETS[profile])
