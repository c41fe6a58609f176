"""MpnnDRF's Tables 4 and 6, under the protocol that is sound and the one that was released."""

from typing import Any, NamedTuple

from ..baselines.nodes import BASELINES, MODELS
from ..mpnndrf.settings import Search
from ..runs import Cell
from ..runs.node_methods import METHODS
from ..training.full_graph import Training
from .overrides import refuse_unread_by_classifiers
from .plan import Entry, Plan, graphs_for
from .request import Request, choose
from .searches import Rows, Searches, with_added


class Protocol(NamedTuple):
    split: str
    score: str


PROTOCOLS = {"sound": Protocol("stratified", "test"), "released": Protocol("quota", "peak_test")}
TIMED = [(model, "released") for model in ("sgc", "chebnet", "gprgnn", "mpnndrf_paper")]  # Table 6
TITLES = {name: name.upper() for name in BASELINES} | {"gbk": "GBK-GNN", "chebnet": "ChebNet"}
PUBLISHED_RUNS = 30
SMALL = ("cornell", "texas", "wisconsin")
COSTLY = {"dblp": 3, "pubmed": 1, "cs": 1}  # runs of most baselines, when `quick` is trimmed

# What each profile changes for every model, and for the paper's search alone.
TRAINING: dict[str, dict[str, Any]] = {"demo": {"epochs": 10}, "quick": {}, "paper": {}}
DEPTHS = {"demo": [2], "quick": [2, 4], "paper": list(range(2, 11))}
BUDGETS = {
    "demo": "2 runs of 10 epochs; the paper's search at depth 2.",
    "quick": "30 runs on Cornell, Texas and Wisconsin and 3 elsewhere, where the paper has 30 throughout. The paper's "
    "search chooses between depths 2 and 4, where the paper sweeps 2 to 10.",
    "paper": "30 runs; the paper's search chooses among depths 2 to 10.",
}
TRIMMED = (
    "the five larger graphs have no shortlist. And on DBLP, PubMed and CS, the baselines other than MLP and GCN run "
    "only under the released protocol: once, on the last two"
)


def budget_for(request: Request, trimmed: str) -> str:
    unless = f" Unless `datasets` or `models` is given, {trimmed}." if request.profile == "quick" else ""
    return BUDGETS[request.profile] + unless


def seeds_for(request: Request, dataset: str) -> tuple[int, ...]:
    runs = {"demo": 2, "quick": PUBLISHED_RUNS if dataset in SMALL else 3, "paper": PUBLISHED_RUNS}
    return request.seeds or tuple(range(runs[request.profile]))


def _seeds(request: Request, dataset: str, model: str, protocol: str) -> tuple[int, ...]:
    """Empty for a cell that `TRIMMED` leaves out."""
    if request.trimmed and model == "mpnndrf" and dataset not in SMALL:
        return ()
    if request.trimmed and model in TITLES.keys() - {"mlp", "gcn"} and dataset in COSTLY:
        return (request.seeds or tuple(range(COSTLY[dataset]))) if protocol == "released" else ()
    return seeds_for(request, dataset)


def _rows(request: Request) -> Rows:
    searches = Searches(Search, request.overrides, TRAINING[request.profile])
    training = searches.training(Training)

    def tuned(name: str) -> dict[str, Any]:
        """A setting that the user fixed is not tuned."""
        grid = {key: values for key, values in MODELS[name].tuning.items() if key not in searches.changes}
        return {key: value for key, value in training.items() if key not in grid} | {"tuning": grid}

    rows: Rows = {"majority": ("Majority class", "majority", {})}
    rows |= {name: (title, name, tuned(name)) for name, title in TITLES.items() if name in MODELS.entries}
    rows |= searches.rows(DEPTHS[request.profile])
    return with_added(rows, tuned, METHODS)


def node_classification(**parameters: Any) -> Plan:
    request = Request.parse(**parameters)
    tables = choose("table", request.tables, ("4", "6", *PROTOCOLS))
    protocols = [name for name in PROTOCOLS if "4" in tables or name in tables]
    (shown, graphs), rows = graphs_for(request), _rows(request)
    models = choose("model", request.models, rows)
    entries = [
        Entry(
            title,
            protocol,
            Cell(method, dataset, {"split": split, **settings}),
            seeds,
            dataset in graphs
            and bool(seeds)
            and model in models
            and (protocol in protocols or ("6" in tables and (model, protocol) in TIMED)),
            dataset,
            score,
        )
        for dataset in shown
        for protocol, (split, score) in PROTOCOLS.items()
        for model, (title, method, settings) in rows.items()
        for seeds in [_seeds(request, dataset, model, protocol)]
    ]
    refuse_unread_by_classifiers(request, entries)
    return Plan("node_classification", request, entries, budget_for(request, TRIMMED))
