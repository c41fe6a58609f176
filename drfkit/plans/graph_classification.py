"""MpnnDRF's Tables 5, 12 and 13."""

from typing import Any

from ..mpnndrf.settings import GraphSearch
from ..runs import Cell
from ..training.graph_task import GraphTraining
from .overrides import refuse_unread_by_classifiers
from .plan import DEMO_SETS, PAPER_SETS, Entry, Plan, graphs_for
from .request import Request, choose
from .searches import Rows, Searches, with_added

MOLHIV = "molhiv"
TABLE_5 = {"gcn": "GCN", "gat": "GAT", "sage": "SAGE", "gin": "GIN", "jknet": "JKNet", "dgcnn": "DGCNN"}
TABLE_5 |= {"asap": "ASAP", "sagpool": "SAGPool", "unet": "Graph U-Net", "diffpool": "DiffPool"}
TABLE_12 = {"gcn": "GCN", "gin": "GIN", "pna": "PNA", "san": "SAN"}
LAYERS = {"5": 3, "12": 5}  # of the baselines

BUDGET: dict[str, dict[str, dict[str, Any]]] = {
    "demo": {"5": {"epochs": 2, "hidden": 16, "width": 8, "lr": 0.02}},
    "quick": {"5": {"epochs": 80, "patience": 20}, "12": {"epochs": 8, "batch": 128, "lr": 1e-3}},
    "paper": {"5": {}, "12": {"epochs": 100, "patience": 30, "batch": 128, "lr": 1e-3}},
}
DEPTHS = {"demo": [2], "quick": [2, 4], "paper": [2, 3, 4, 5]}
RUNS = {"demo": {"5": 1}, "quick": {"5": 3, "12": 1}, "paper": {"5": 10, "12": 10}}
QUICK_ON_MOLHIV = ("majority", "no_edges", "gin", "mpnndrf_paper")
QUICK_SHORTLIST = ("proteins", "cox2")
BUDGETS = {
    "demo": "One fold, for 2 epochs at width 16.",
    "quick": "Three of the ten folds, for at most 80 epochs; on molhiv, one run of 8 epochs, and unless `models` names "
    f"others only {', '.join(QUICK_ON_MOLHIV)}. The paper's search chooses between depths 2 and 4. Unless "
    "`datasets` or `models` is given, the shortlist runs only on PROTEINS and COX2.",
    "paper": "Ten folds, for at most 200 epochs; on molhiv, 10 runs of at most 100. The paper's search chooses among "
    "depths 2 to 5. The paper gives none of these settings but the folds.",
}


def _rows(request: Request, table: str) -> Rows:
    metric = {"metric": "roc_auc" if table == "12" else "accuracy"}
    searches = Searches(GraphSearch, request.overrides, BUDGET[request.profile][table] | metric)
    layers = max(searches()["layers"]) if "layers" in searches.changes else LAYERS[table]
    training = searches.training(GraphTraining) | {"layers": layers}
    rows: Rows = {"majority": ("Majority class", "majority", metric)}
    titles = {"no_edges": "No edges"} | (TABLE_5 if table == "5" else TABLE_12)
    rows |= {name: (title, name, training) for name, title in titles.items()}
    rows |= searches.rows(DEPTHS[request.profile])
    return with_added(rows, lambda name: training, ("mpnndrf", "majority", "statistics", "cost", "bound_check"))


def graph_classification(**parameters: Any) -> Plan:
    request = Request.parse(**parameters)
    tables = choose("table", request.tables, ("5", "12", "13"))
    shown, sets = graphs_for(request, (*PAPER_SETS, MOLHIV), (*PAPER_SETS, MOLHIV, "mutag"), DEMO_SETS)
    rows = {table: _rows(request, table) for table in RUNS[request.profile]}
    models = choose("model", request.models, {name: None for own in rows.values() for name in own})
    entries = []
    for dataset in shown:
        table = "12" if dataset == MOLHIV else "5"
        seeds = request.seeds or tuple(range(RUNS[request.profile][table]))
        for model, (title, method, settings) in rows[table].items():
            wanted = table in tables or ("13" in tables and model == "mpnndrf_paper")
            if (request.profile, table, request.models) == ("quick", "12", []):
                wanted &= model in QUICK_ON_MOLHIV
            if request.trimmed and model == "mpnndrf":
                wanted &= dataset in QUICK_SHORTLIST
            cell = Cell(method, dataset, {"split": "given" if dataset == MOLHIV else "folds", **settings})
            entries.append(
                Entry(title, "", cell, seeds, wanted and dataset in sets and model in models, dataset, "test")
            )
    refuse_unread_by_classifiers(request, entries)
    return Plan("graph_classification", request, entries, BUDGETS[request.profile])
