"""MpnnDRF's Tables 5, 12 and 13."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from ..baselines.registry import MODELS
from ..mpnndrf.settings import GraphSearch
from ..reporting import judging
from ..reporting.judging import Claim
from ..reporting.leads import leads
from ..runs import Entry, Request, choose, experiment
from ..runs.records import Record
from ..training.graph_task import GraphTraining
from .shared import rival_searches, table_claims
from .shared.classification import graph_baseline, graph_majority, graph_search
from .shared.papers import DEMO_SETS, MPNNDRF, MPNNDRF_HARDWARE, PAPER_SETS, graphs_for
from .shared.rows import RowName
from .shared.searches import PAPER_SEARCH, Row, Rows, Searches, checked, names_for, with_added

MOLHIV = "molhiv"
TABLE_5 = {"gcn": "GCN", "gat": "GAT", "sage": "SAGE", "gin": "GIN", "jknet": "JKNet", "dgcnn": "DGCNN"}
TABLE_5 |= {"asap": "ASAP", "sagpool": "SAGPool", "unet": "Graph U-Net", "diffpool": "DiffPool"}
TABLE_12 = {"gcn": "GCN", "gin": "GIN", "pna": "PNA", "san": "SAN"}
LAYERS = {"5": 3, "12": 5}  # of the baselines

TRAINING: dict[str, dict[str, dict[str, Any]]] = {
    "demo": {"5": {"epochs": 2, "hidden": 16, "width": 8, "lr": 0.02}},
    "quick": {"5": {"epochs": 80, "patience": 20}, "12": {"epochs": 8, "batch": 128, "lr": 1e-3}},
    "paper": {"5": {}, "12": {"epochs": 100, "patience": 30, "batch": 128, "lr": 1e-3}},
}
DEPTHS = {"demo": [2], "quick": [2, 4], "paper": [2, 3, 4, 5]}
RUNS = {"demo": {"5": 1}, "quick": {"5": 3, "12": 1}, "paper": {"5": 10, "12": 10}}
QUICK_SETS = ("cox2",)
QUICK_ON_MOLHIV = ("majority", "no_edges", "gin", "mpnndrf_paper")
BUDGETS = {
    "demo": "2 epochs at width 16.",
    "quick": "At most 80 epochs, or 8 on molhiv, and the paper's search chooses between depths 2 and 4. The paper "
    "gives no epochs for Table 5, so a cell counts as its recipe if all its runs stopped by their patience.",
    "paper": "At most 200 epochs, or 100 on molhiv, and the paper's search chooses among depths 2 to 5. The paper "
    "gives none of these settings.",
}


def _rows(request: Request, table: str) -> Rows:
    metric = {"metric": "roc_auc" if table == "12" else "accuracy"}
    searches = Searches(GraphSearch, request.overrides, TRAINING[request.profile][table] | metric)
    layers = max(searches()["layers"]) if "layers" in searches.changes else LAYERS[table]
    training = searches.training(GraphTraining) | {"layers": layers}
    rows = {"majority": Row("Majority class", graph_majority, "majority", metric)}
    titles = {"no_edges": "No edges"} | (TABLE_5 if table == "5" else TABLE_12)
    rows |= {name: Row(title, graph_baseline, name, training) for name, title in titles.items()}
    if table == "5":
        rows |= rival_searches.graph_rows(searches, DEPTHS[request.profile])
    return with_added(
        rows | searches.rows(graph_search, DEPTHS[request.profile]), graph_baseline, lambda name: training
    )


def _entries(request: Request) -> Iterator[Entry]:
    tables = choose("table", request.tables, ("5", "12", "13"))
    quick = QUICK_SETS if "5" in tables or "13" in tables else (MOLHIV,)
    shown, sets = graphs_for(request, (*PAPER_SETS, MOLHIV), (*PAPER_SETS, MOLHIV, "mutag"), DEMO_SETS, quick)
    rows = {table: _rows(request, table) for table in RUNS[request.profile]}
    names = names_for(request, {name: None for of_table in rows.values() for name in of_table})
    for dataset in shown:
        table, split = ("12", "given") if dataset == MOLHIV else ("5", "folds")
        seeds = request.seeds or tuple(range(RUNS[request.profile][table]))
        rewired = [name for name in names if name.rewiring and name.backbone in rows[table]]
        for name in (*map(RowName, rows[table]), *rewired):
            row = rows[table][name.backbone].on(name)
            wanted = table in tables or ("13" in tables and name == RowName("mpnndrf_paper"))
            if (request.profile, table, request.models) == ("quick", "12", []):
                wanted &= name.backbone in (*QUICK_ON_MOLHIV, *MODELS.added) or bool(name.rewiring)
            selected = (
                wanted and dataset in sets and names[name] and not rival_searches.left_out(name.backbone, request)
            )
            yield Entry(row.title, row.cell(dataset, split), seeds, {"table": table}, selected=selected)


def _stopped_by_patience(entry: Entry, records: list[Record]) -> bool:
    if entry.place["table"] != "5" or not (patience := entry.cell.settings.get("patience")):
        return False
    return all(record["epochs_run"] - record["best_epoch"] >= patience for record in records)


def numbers(runs: pd.DataFrame) -> pd.DataFrame:
    published, splits = graph_classification.published, {"5": "ten folds", "12": "scaffold split"}
    scores = judging.judged(published.query("table != '13'"), runs, scale=100)
    times = judging.judged_times(published.query("table == '13'"), runs, MPNNDRF_HARDWARE)
    return pd.concat([scores.assign(protocol=scores.table.map(splits) + ", epoch chosen on validation"), times])


def claims(runs: pd.DataFrame) -> list[Claim]:
    rows, how = numbers(runs), "with the epoch chosen on validation"
    return [
        table_claims.reaches("MpnnDRF reaches its accuracies on graphs (Table 5)", rows.query("table == '5'"), how),
        table_claims.ahead(
            "MpnnDRF beats the best of Table 5's ten manual models on every data set",
            leads(runs.query("table == '5'"), PAPER_SEARCH, TABLE_5.values()),
            len(PAPER_SETS),
        ),
        table_claims.ahead(
            "MpnnDRF beats the best of Table 5's three other searches on every data set",
            leads(runs.query("table == '5'"), PAPER_SEARCH, rival_searches.ON_GRAPHS.values()),
            len(PAPER_SETS),
        ),
        table_claims.reaches("MpnnDRF reaches its ROC-AUC on ogbg-molhiv", rows.query("table == '12'"), how).headline(
            "", ""
        ),
    ]


@experiment(
    "Graph classification: MpnnDRF's Tables 5, 12 and 13",
    budgets=BUDGETS,
    paper=MPNNDRF,
    rank=5,
    claims=claims,
    numbers=numbers,
    also_whole=_stopped_by_patience,
)
def graph_classification(request: Request) -> list[Entry]:
    return checked(request, _entries(request))
