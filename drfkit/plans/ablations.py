"""MpnnDRF's Tables 9, 10 and 11, with two controls that the paper lacks."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from ..mpnndrf.neighbours import added_mechanisms
from ..mpnndrf.settings import Search
from ..mpnndrf.space import FIXED_WEIGHTS
from ..reporting import judging
from ..reporting.judging import Claim
from ..reporting.leads import leads
from ..runs import Entry, Request, choose, experiment
from .node_classification import BUDGETS, DEPTHS, PROTOCOLS, TRAINING, seeds_for
from .shared import table_claims
from .shared.classification import node_search
from .shared.overrides import swept_error
from .shared.papers import HETEROPHILIC, MPNNDRF, PAPER_GRAPHS, SMALL, graphs_for
from .shared.rows import refuse_idle_plugins
from .shared.searches import PAPER_SEARCH, Row, Searches, checked

# Table 9: each variant's name for `models`, its title, and how it restricts the space.
VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "full": (PAPER_SEARCH, {}),
    "1hop": ("MpnnDRF-1hop", {"neighbours": ["first_order"]}),
    "pe_rewire": ("MpnnDRF-PE/SE_rewire", {"neighbours": ["lepe_rewire", "rwse_rewire"]}),
    "no_att": ("MpnnDRF-\\att", {"weights": list(FIXED_WEIGHTS)}),
    "pe_weight": ("MpnnDRF-PE/SE_weight", {"weights": ["rel_lepe", "rel_rwpe"]}),
    "no_inter_agg": ("MpnnDRF-\\inter_agg", {"fusions": ["concat", "mean"]}),
    "couple": ("MpnnDRF-couple", {"coupled": True}),
}
RESTRICTED = [title for title, only in VARIANTS.values() if only]
CONTROLS = {"random": "Random search", "standard": "Standard members, no search"}
SWEPT = {"architecture", *(name for _, only in VARIANTS.values() for name in only)}
ONLY_IN_TABLE_11 = ("pe_rewire", "pe_weight")


def _entries(request: Request) -> Iterator[Entry]:
    asked = choose("table", request.tables, ("9", "10", "11", *PROTOCOLS))
    tables = [name for name in asked if name.isdigit()] or ["10", "11"]
    protocols = [name for name in PROTOCOLS if name in asked] or list(PROTOCOLS)
    searches, depths = Searches(Search, request.overrides, TRAINING[request.profile]), DEPTHS[request.profile]
    added = {f"full+{name}": (f"{PAPER_SEARCH} on {name}", {"neighbours": [name]}) for name in added_mechanisms()}
    refuse_idle_plugins(request, added, "a rewiring that adds no nodes")
    rows = {
        name: (title, searches(only, strategy="paper", layers=depths))
        for name, (title, only) in (VARIANTS | added).items()
    }
    rows["random"] = CONTROLS["random"], searches(strategy="random", layers=depths)
    rows["standard"] = CONTROLS["standard"], searches(strategy="standard")
    (shown, graphs), models = graphs_for(request, quick=SMALL), choose("model", request.models, rows)
    for dataset in shown:
        table = "11" if dataset in (*HETEROPHILIC, "demo_heterophilic") else "10"
        for protocol, (split, score) in PROTOCOLS.items():
            for name, (title, settings) in rows.items():
                if table == "11" or name not in ONLY_IN_TABLE_11:
                    cell = Row(title, node_search, "mpnndrf", settings).cell(dataset, split)
                    selected = dataset in graphs and name in models and protocol in protocols and table in tables
                    yield Entry(
                        title, cell, seeds_for(request), {"table": table, "protocol": protocol}, score, selected
                    )


def numbers(runs: pd.DataFrame) -> pd.DataFrame:
    rows = judging.judged(ablations.published, runs.query("protocol == 'released'"), scale=100)
    return rows.assign(protocol="released: quota split, peak test")


def claims(runs: pd.DataFrame) -> list[Claim]:
    sound, released = (runs[runs.protocol == protocol] for protocol in PROTOCOLS)
    over_variants = [
        pd.concat(leads(rows, PAPER_SEARCH, [rival]) for rival in RESTRICTED) for rows in (sound, released)
    ]
    expected = sound.entry[sound.model.isin(RESTRICTED)].nunique()
    statement = "The full space beats each restricted one (Tables 10, 11)"
    return [
        table_claims.ahead(statement, over_variants[0], expected, over_variants[1]).headline(
            table_claims.how_often_ahead(over_variants[0]),
            table_claims.how_often_published_ahead(ablations.published, RESTRICTED, of_each=True),
        ),
        table_claims.ahead(
            "The one-shot search beats random search at equal cost (our control, not the paper's claim)",
            leads(sound, PAPER_SEARCH, [CONTROLS["random"]]),
            len(PAPER_GRAPHS),
        ),
    ]


@experiment(
    "Ablations: MpnnDRF's Tables 9, 10 and 11", budgets=BUDGETS, paper=MPNNDRF, rank=3, claims=claims, numbers=numbers
)
def ablations(request: Request) -> list[Entry]:
    if swept := [name for name in request.overrides if name.lower() in SWEPT]:
        raise swept_error(swept[0], "each row of the ablations")
    return checked(request, _entries(request))
