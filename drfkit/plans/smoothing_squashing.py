"""MpnnDRF's Figures 3 and 4: accuracy, MAD and I_Group against depth, and the ranges that its text quotes."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import pandas as pd

from .. import checks
from ..baselines.depth_study import smoothing_and_squashing, study, study_registered
from ..baselines.registry import MODELS
from ..mpnndrf.neighbours import added_mechanisms
from ..reporting import judging, verdicts
from ..reporting.judging import REDUCED, Claim, Part
from ..runs import Cell, Entry, Request, Run, choose, experiment, procedure
from ..runs.procedure import Revisions, Settings
from ..searching.search import search
from ..training.full_graph import Training
from ..training.task import NodeTask
from .shared.classification import ON_ONE_GRAPH, epochs_by_depth, model_revision
from .shared.fields import of_fit
from .shared.overrides import added_name
from .shared.papers import MPNNDRF, graphs_for
from .shared.rows import refuse_idle_plugins, rewiring_revisions
from .shared.searches import PAPER_SEARCH

HOMOPHILIC, HETEROPHILIC = ("citeseer", "pubmed"), ("cornell", "wisconsin")
FIGURE_3: dict[str, dict[str, Any]] = {
    **{kind.upper(): {"kind": kind} for kind in ("mlp", "gcn", "sage")},
    **{f"{kind.upper()}_JK_{how}": {"kind": kind, "fusion": how} for how in ("cat", "max") for kind in ("gcn", "sage")},
    "DAGNN": {"kind": "dagnn"},
    **{f"APPNP_{beta}": {"kind": "appnp", "beta": beta} for beta in (0.2, 0.4, 0.6, 0.8)},
    PAPER_SEARCH: {"kind": "mpnndrf"},
}
FIGURE_4 = {
    name + "_JK_cat" * bool(fusion): {"kind": "gcn", "neighbours": neighbours} | fusion
    for fusion in ({}, {"fusion": "cat"})
    for name, neighbours in (("GCN", "first_order"), ("GCN_2hop", "high_order"), ("GCN_knn", "attr_rewire"))
}
SHALLOW = ("MLP", "GCN", "SAGE")  # the paper's correlation leaves out these, which collapse with depth
SCORES = ["test", "mad", "i_group"]

DEPTHS = {"demo": [2, 4], "quick": list(range(2, 11)), "paper": list(range(2, 11))}
QUICK_HOMOPHILIC_DEPTHS = [2, 6, 10]
RUNS = {"demo": 1, "quick": 1, "paper": 30}
SAMPLES = {"demo": 8, "quick": 64, "paper": 256}
BUDGETS = {
    "demo": "10 epochs at depths 2 and 4.",
    "quick": "I_Group is estimated from 64 nodes, and Citeseer and PubMed have only depths 2, 6 and 10.",
    "paper": "Depths 2 to 10, with I_Group estimated from 256 nodes.",
}


def _revisions(method: str, settings: Settings) -> Revisions:
    model = settings["model"]
    return ON_ONE_GRAPH | model_revision(model.get("name", ""), {}, {}) | rewiring_revisions(model["neighbours"])


@procedure("depth_study", _revisions, work=epochs_by_depth)
def depth_study(run: Run) -> dict[str, Any]:
    training = dict(run.settings)
    split, model, samples = (training.pop(name) for name in ("split", "model", "samples"))
    task = NodeTask(run.data, split, run.seeds, run.device)
    if model["kind"] == "mpnndrf":
        result = search(
            run.data, run.seeds, model["layers"], split=split, strategy="paper", device=run.device, **training
        )
        fit, module = result.fit(run.seed), result.model_of(run.seed).to(task.device)
        measures = smoothing_and_squashing(task, fit, module, task.edge_index, samples)
    elif model["kind"] == "registered":
        fit, measures = study_registered(model["name"], task, run.seed, Training(**training), samples, model["layers"])
    else:
        fit, measures = study(task, run.seed, Training(**training), samples, **model)
    record = of_fit(fit)
    return record | {"scores": record["scores"] | measures}


def points(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each figure, graph, model and depth: its number of `runs`, and the mean of each score."""
    by = ["figure", "dataset", "dataset_title", "model", "layers", "budget"]
    groups = runs.reindex(columns=[*by, *SCORES]).groupby(by, sort=False)
    return groups.mean().assign(runs=groups.test.count()).reset_index()


def quoted(runs: pd.DataFrame) -> pd.DataFrame:
    """Each range that the paper quotes, beside ours at one budget. A correlation is taken within each graph."""

    def rows(every: pd.DataFrame) -> Iterator[tuple[str, float, float, pd.Series, pd.DataFrame]]:
        third, fourth = every[every.figure == 3], every[every.figure == 4]
        others, searched = third[third.model != PAPER_SEARCH], third[third.model == PAPER_SEARCH]
        one_hop = others[others.dataset.isin(HETEROPHILIC) & (others.model != "MLP")]
        deep = others[others.dataset.isin(HOMOPHILIC) & ~others.model.isin(SHALLOW)]
        yield (
            "Pearson of MAD and accuracy, for deep models on Citeseer and PubMed",
            0.59,
            0.67,
            pearson(deep, "mad"),
            deep,
        )
        yield "MAD of one-hop models on Cornell and Wisconsin", 0.10, 0.60, one_hop["mad"], one_hop
        yield "I_Group of one-hop models on Cornell and Wisconsin", 0.16, 0.21, one_hop.i_group, one_hop
        yield "Pearson of I_Group and accuracy in Figure 4", 0.54, 0.77, pearson(fourth, "i_group"), fourth
        yield "MAD of MpnnDRF", 0.53, 0.68, searched["mad"], searched
        yield "I_Group of MpnnDRF", 0.40, 0.79, searched.i_group, searched

    def pearson(used: pd.DataFrame, score: str) -> pd.Series:
        return pd.Series([graph[score].corr(graph.test) for _, graph in used.dropna().groupby("dataset")], dtype=float)

    table = pd.DataFrame(
        [
            (
                name,
                low,
                high,
                ours.min(),
                ours.max(),
                ", ".join(used.dataset_title[used.runs > 0].unique()),
                used.runs.min(),
                budget,
            )
            for budget, every in points(runs[runs.model.isin([*FIGURE_3, *FIGURE_4])]).groupby("budget", sort=False)
            for name, low, high, ours, used in rows(every)
        ],
        columns=["quantity", "quoted_low", "quoted_high", "ours_low", "ours_high", "graphs", "least_runs", "budget"],
    )
    first_that_ran = table.sort_values("ours_low", key=pd.Series.isna, kind="stable").drop_duplicates("quantity")
    return first_that_ran.set_index("quantity").loc[table.quantity.unique()].reset_index()


def claims(runs: pd.DataFrame) -> Iterator[Claim]:
    """A range is judged once the `paper` profile has a run at every one of its points."""
    for row in quoted(runs).itertuples():
        ours, theirs = (row.ours_low, row.ours_high), (row.quoted_low, row.quoted_high)
        part = Part(f"on {row.graphs}, ours is {judging.span(pd.Series(ours), 2)}", unjudged=REDUCED)
        if row.least_runs and row.budget == "paper":
            part = Part(
                f"{part.text}, with at least {judging.runs_text(row.least_runs)} a point", verdicts.within(ours, theirs)
            )
        yield judging.claim(
            f"{row.quantity} is {judging.span(pd.Series(theirs), 2)}", [part] * pd.notna(row.ours_low), 1
        )


@experiment(
    "Over-smoothing and over-squashing: MpnnDRF's Figures 3 and 4",
    budgets=BUDGETS,
    paper=MPNNDRF,
    rank=4,
    claims=claims,
)
def smoothing_squashing(request: Request) -> Iterator[Entry]:
    profile, legal = request.profile, [field.name for field in fields(Training)]
    shown, graphs = graphs_for(request, (*HOMOPHILIC, *HETEROPHILIC), quick=HETEROPHILIC)
    taken, deep = (
        [name.lower() for name in FIGURE_3 | FIGURE_4],
        [name for name in MODELS.added if MODELS[name].shares("layers")],
    )
    refuse_idle_plugins(
        request, deep + added_mechanisms(), "a model that asks for layers or a rewiring that adds no nodes"
    )
    third = FIGURE_3 | {added_name(name, taken): {"kind": "registered", "name": name} for name in deep}
    fourth = FIGURE_4 | {f"GCN+{name}": {"kind": "gcn", "neighbours": name} for name in added_mechanisms()}
    figures, models = choose("table", request.tables, ("3", "4")), choose("model", request.models, third | fourth)
    changes = {checks.known("setting", name, legal): value for name, value in request.overrides.items()}
    training = vars(Training(**({"epochs": 10} if profile == "demo" else {}) | changes))
    common, seeds = (
        training | {"split": "stratified", "samples": SAMPLES[profile]},
        request.seeds or range(RUNS[profile]),
    )
    for dataset in shown:
        homophilic = dataset in (*HOMOPHILIC, "demo_homophilic")
        for figure, rows in ({3: third} if homophilic else {3: third, 4: fourth}).items():
            for title, model in rows.items():
                for depth in QUICK_HOMOPHILIC_DEPTHS if profile == "quick" and homophilic else DEPTHS[profile]:
                    shape = {"neighbours": "first_order", "layers": depth} | model
                    cell = Cell(depth_study, "depth_study", dataset, common | {"model": shape})
                    selected = dataset in graphs and str(figure) in figures and title in models
                    yield Entry(title, cell, seeds, {"figure": figure, "layers": depth}, selected=selected)
