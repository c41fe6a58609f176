"""MpnnDRF's Tables 4 and 6, under the protocol that is sound and the one that was released."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from ..baselines.nodes import BASELINES
from ..baselines.registry import MODELS
from ..mpnndrf.settings import Search
from ..reporting import judging
from ..reporting.judging import Claim
from ..reporting.leads import lead_parts, leads
from ..reporting.results import on_one_hardware
from ..runs import Entry, Request, choose, experiment
from ..training.full_graph import Training
from .shared import rival_searches, table_claims
from .shared.classification import node_baseline, node_majority, node_search
from .shared.papers import HETEROPHILIC, MPNNDRF, MPNNDRF_HARDWARE, PAPER_GRAPHS, SMALL, graphs_for
from .shared.searches import PAPER_SEARCH, Row, Rows, Searches, checked, names_for, with_added


class Protocol(NamedTuple):
    split: str
    score: str


PROTOCOLS = {"sound": Protocol("stratified", "test"), "released": Protocol("quota", "peak_test")}
TIMED = ("sgc", "chebnet", "gprgnn", "mpnndrf_paper")  # in Table 6
TITLES = {name: name.upper() for name in BASELINES} | {"gbk": "GBK-GNN", "chebnet": "ChebNet"}

TRAINING: dict[str, dict[str, Any]] = {"demo": {"epochs": 10}, "quick": {}, "paper": {}}
DEPTHS = {"demo": [2], "quick": [2, 4], "paper": list(range(2, 11))}  # of the paper's search
RUNS = {"demo": 2, "quick": 3, "paper": 30}
BUDGETS = {
    "demo": "10 epochs, with the paper's search at depth 2.",
    "quick": "The paper's search chooses between depths 2 and 4, where the paper sweeps 2 to 10.",
    "paper": "The published recipe, in which the search chooses among depths 2 to 10.",
}


def seeds_for(request: Request) -> tuple[int, ...]:
    return request.seeds or tuple(range(RUNS[request.profile]))


def _rows(request: Request) -> Rows:
    searches = Searches(Search, request.overrides, TRAINING[request.profile])
    training = searches.training(Training)

    def tuned(name: str) -> dict[str, Any]:
        """A setting that the user fixed is not tuned."""
        grid = {key: values for key, values in MODELS[name].tuning.items() if key not in searches.changes}
        return {key: value for key, value in training.items() if key not in grid} | {"tuning": grid}

    rows = {"majority": Row("Majority class", node_majority, "majority", {})}
    rows |= {
        name: Row(title, node_baseline, name, tuned(name)) for name, title in TITLES.items() if name in MODELS.entries
    }
    rows |= rival_searches.node_rows(searches, DEPTHS[request.profile])
    return with_added(rows | searches.rows(node_search, DEPTHS[request.profile]), node_baseline, tuned)


def _entries(request: Request) -> Iterator[Entry]:
    tables = choose("table", request.tables, ("4", "6", *PROTOCOLS))
    (shown, graphs), rows = graphs_for(request, quick=SMALL), _rows(request)
    names = names_for(request, rows)
    for dataset in shown:
        for protocol, (split, score) in PROTOCOLS.items():
            for name, chosen in names.items():
                row = rows[name.backbone].on(name)
                timed = "6" in tables and protocol == "released" and name.backbone in TIMED and not name.rewiring
                selected = dataset in graphs and chosen and ("4" in tables or protocol in tables or timed)
                selected &= not rival_searches.left_out(name.backbone, request)
                place = {"protocol": protocol}
                yield Entry(row.title, row.cell(dataset, split), seeds_for(request), place, score, selected)


def numbers(runs: pd.DataFrame) -> pd.DataFrame:
    published, released = node_classification.published, runs.query("protocol == 'released'")
    scores = judging.judged(published.query("table == '4'"), released, scale=100)
    times = judging.judged_times(published.query("table == '6'"), released, MPNNDRF_HARDWARE)
    return pd.concat([scores.assign(protocol="released: quota split, peak test"), times])


def _time_claim(released: pd.DataFrame) -> Claim:
    """Shown but never judged, since our baselines' times hold four trials and our search's several depths."""

    def ratios(rows: pd.DataFrame, time: str) -> pd.Series:
        table = rows.groupby(["dataset", "model"])[time].mean().unstack()
        return (table[PAPER_SEARCH] / table["GPRGNN"]).dropna()

    timed, hardware = on_one_hardware(released[released.model.isin([PAPER_SEARCH, "GPRGNN"])])
    ours, theirs = ratios(timed, "seconds"), ratios(node_classification.published.query("table == '6'"), "published")
    evidence = "Not timed: the two have not run on one named kind of hardware."
    if len(ours):
        evidence = (
            f"On {hardware}, its time is {judging.span(ours)} times GPRGNN's on {len(ours)} of the {len(theirs)} "
            f"graphs, where the published ratio is {judging.span(theirs[ours.index])}. Not judged, since ours covers "
            "several depths, and GPRGNN's four trials."
        )
    return Claim("The search takes little longer than a fixed model (Table 6)", "open", [evidence])


def claims(runs: pd.DataFrame) -> list[Claim]:
    sound, released = (runs[runs.protocol == protocol] for protocol in PROTOCOLS)
    table_4, graphs, every = numbers(runs).query("table == '4'"), len(PAPER_GRAPHS), list(TITLES.values())

    def beats(statement: str, rivals: list[str]) -> Claim:
        return table_claims.ahead(
            statement, leads(sound, PAPER_SEARCH, rivals), graphs, leads(released, PAPER_SEARCH, rivals)
        )

    how = "with the split and the best test epoch of the authors' program"
    return [
        table_claims.reaches("MpnnDRF reaches its accuracies on nodes (Table 4)", table_4, how),
        beats("MpnnDRF beats the best of eleven baselines on every graph", every).headline(
            table_claims.how_often_ahead(leads(sound, PAPER_SEARCH, every)),
            table_claims.how_often_published_ahead(table_4, every),
        ),
        beats("MpnnDRF beats the better of MLP and GCN on every graph", ["MLP", "GCN"]),
        beats("MpnnDRF beats AutoGEL, the other search, on every graph", list(rival_searches.ON_NODES.values())),
        judging.claim(
            "GCN is ahead of the MLP on the homophilic graphs, and behind on the heterophilic",
            lead_parts(leads(sound, "GCN", ["MLP"]), behind_on=HETEROPHILIC),
            graphs,
        ),
        _time_claim(released),
    ]


@experiment(
    "Node classification: MpnnDRF's Tables 4 and 6",
    budgets=BUDGETS,
    paper=MPNNDRF,
    rank=2,
    claims=claims,
    numbers=numbers,
)
def node_classification(request: Request) -> list[Entry]:
    return checked(request, _entries(request))
