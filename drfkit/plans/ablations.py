"""MpnnDRF's Tables 9, 10 and 11, with two controls that the paper lacks."""

from typing import Any

from ..kernels import WEIGHTS
from ..mpnndrf.settings import Search
from ..runs import Cell
from .node_classification import DEPTHS, PROTOCOLS, SMALL, TRAINING, budget_for, seeds_for
from .overrides import refuse_unread_by_classifiers, swept_error
from .plan import HETEROPHILIC, Entry, Plan, graphs_for
from .request import Request, choose
from .searches import PAPER_SEARCH, Searches

# Table 9: each variant's name for `models`, its title, and how it restricts the space.
VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "full": (PAPER_SEARCH, {}),
    "1hop": ("MpnnDRF-1hop", {"neighbours": ["first_order"]}),
    "pe_rewire": ("MpnnDRF-PE/SE_rewire", {"neighbours": ["lepe_rewire", "rwse_rewire"]}),
    "no_att": ("MpnnDRF-\\att", {"weights": WEIGHTS[:3]}),
    "pe_weight": ("MpnnDRF-PE/SE_weight", {"weights": ["rel_lepe", "rel_rwpe"]}),
    "no_inter_agg": ("MpnnDRF-\\inter_agg", {"fusions": ["concat", "mean"]}),
    "couple": ("MpnnDRF-couple", {"coupled": True}),
}
CONTROLS = {"random": "Random search", "standard": "Standard members, no search"}
SWEPT = {"architecture", *(name for _, only in VARIANTS.values() for name in only)}
ONLY_IN_TABLE_11 = ("pe_rewire", "pe_weight")
TRIMMED = "the sound protocol runs only on the three small graphs, and the controls only under it"


def table_of(dataset: str) -> str:
    return "11" if dataset in (*HETEROPHILIC, "demo_heterophilic") else "10"


def ablations(**parameters: Any) -> Plan:
    request = Request.parse(**parameters)
    if swept := [name for name in request.overrides if name.lower() in SWEPT]:
        raise swept_error(swept[0], "each row of the ablations")
    asked = choose("table", request.tables, ("9", "10", "11", *PROTOCOLS))
    tables = [name for name in asked if name.isdigit()] or ["10", "11"]
    protocols = [name for name in PROTOCOLS if name in asked] or list(PROTOCOLS)
    searches, depths = Searches(Search, request.overrides, TRAINING[request.profile]), DEPTHS[request.profile]
    rows = {name: (title, searches(only, strategy="paper", layers=depths)) for name, (title, only) in VARIANTS.items()}
    rows["random"] = CONTROLS["random"], searches(strategy="random", layers=depths)
    rows["standard"] = CONTROLS["standard"], searches(strategy="standard")
    (shown, graphs), models = graphs_for(request), choose("model", request.models, rows)

    def wanted(dataset: str, protocol: str, model: str) -> bool:
        if request.trimmed and (dataset not in SMALL if protocol == "sound" else model in CONTROLS):
            return False
        return dataset in graphs and model in models and protocol in protocols and table_of(dataset) in tables

    entries = [
        Entry(
            title,
            protocol,
            Cell("mpnndrf", dataset, {"split": split, **settings}),
            seeds_for(request, dataset),
            wanted(dataset, protocol, model),
            dataset,
            score,
        )
        for dataset in shown
        for protocol, (split, score) in PROTOCOLS.items()
        for model, (title, settings) in rows.items()
        if table_of(dataset) == "11" or model not in ONLY_IN_TABLE_11
    ]
    refuse_unread_by_classifiers(request, entries)
    return Plan("ablations", request, entries, budget_for(request, TRIMMED))
