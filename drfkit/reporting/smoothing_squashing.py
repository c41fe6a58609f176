"""Figures 3 and 4 of MpnnDRF, and the ranges and correlations that its text quotes from them."""

from pathlib import Path

import numpy as np
import pandas as pd

from .. import datasets, plans
from ..plans import Plan
from ..plans.smoothing_squashing import HETEROPHILIC, HOMOPHILIC, OWN
from ..runs import read_cell
from . import judging, verdicts
from .judging import REDUCED, Claim, Part

SCORES = {"test": "Test accuracy", "mad": "MAD", "i_group": "I_Group"}
SHALLOW = ("MLP", "GCN", "SAGE")  # the paper's correlation leaves out these, which collapse with depth


def points(plan: Plan, figure: int) -> pd.DataFrame:
    """A row for each graph, model and depth: its runs, and the mean of each score."""
    names, rows = [*SCORES, "i_group_error"], []
    for entry in (entry for entry in plan.entries if entry.protocol.startswith(f"Figure {figure}")):
        values = [
            [record["scores"][name] for name in names] for record in read_cell(plan.request.out, entry.cell).values()
        ]
        means = np.array(values, float).mean(0) if values else np.full(len(names), np.nan)
        rows.append((entry.cell.dataset, entry.model, entry.column, len(values), *means))
    return pd.DataFrame(rows, columns=["dataset", "model", "layers", "runs", *names])


def panels(plan: Plan, figure: int) -> dict[str, pd.DataFrame]:
    """For `figures.curves`: three scores for each graph that has runs."""
    table = points(plan, figure).rename(columns={"layers": "column"}).assign(std=np.nan)
    return {
        f"{name}, {datasets.title(dataset)}": own.assign(mean=own[score])
        for dataset, own in table.groupby("dataset", sort=False)
        if own.runs.any()
        for score, name in SCORES.items()
    }


def quoted(plan: Plan) -> pd.DataFrame:
    """Each quoted range beside ours, which is NaN where nothing was run. A correlation is taken within each graph."""
    third, fourth = points(plan, 3), points(plan, 4)
    others, own = third[third.model != OWN], third[third.model == OWN]
    one_hop = others[others.dataset.isin(HETEROPHILIC) & (others.model != "MLP")]
    advanced = others[others.dataset.isin(HOMOPHILIC) & ~others.model.isin(SHALLOW)]

    def pearson(rows: pd.DataFrame, score: str) -> pd.Series:
        return pd.Series([graph[score].corr(graph.test) for _, graph in rows.dropna().groupby("dataset")], dtype=float)

    def graphs(rows: pd.DataFrame) -> str:
        return ", ".join(map(datasets.title, rows.dataset[rows.runs > 0].unique()))

    rows = [
        (
            "Pearson of MAD and accuracy: deep models on Citeseer and PubMed",
            0.59,
            0.67,
            pearson(advanced, "mad"),
            advanced,
        ),
        ("MAD of one-hop models on Cornell and Wisconsin", 0.10, 0.60, one_hop["mad"], one_hop),
        ("I_Group of one-hop models on Cornell and Wisconsin", 0.16, 0.21, one_hop.i_group, one_hop),
        ("Pearson of I_Group and accuracy in Figure 4", 0.54, 0.77, pearson(fourth, "i_group"), fourth),
        ("MAD of MpnnDRF", 0.53, 0.68, own["mad"], own),
        ("I_Group of MpnnDRF", 0.40, 0.79, own.i_group, own),
    ]
    return pd.DataFrame(
        [
            (name, low, high, ours.min(), ours.max(), graphs(used), used.runs.min())
            for name, low, high, ours, used in rows
        ],
        columns=["quantity", "quoted_low", "quoted_high", "ours_low", "ours_high", "graphs", "least_runs"],
    )


def _span(low: float, high: float) -> str:
    return "not run" if pd.isna(low) else f"{low:.2f}" + f" to {high:.2f}" * (low != high)


def quoted_table(plan: Plan) -> tuple[pd.DataFrame, pd.DataFrame]:
    table = quoted(plan).drop(columns="least_runs")
    shown = [
        (row.quantity, _span(row.quoted_low, row.quoted_high), _span(row.ours_low, row.ours_high), row.graphs)
        for row in table.itertuples()
    ]
    return pd.DataFrame(shown, columns=["Quantity", "Quoted", "Ours", "Run on"]), table


def claims(out: Path) -> list[Claim]:
    """A range is judged once the `paper` profile has a run at every one of its points."""
    paper, quick = (quoted(plans.smoothing_squashing(profile=profile, out=out)) for profile in ("paper", "quick"))
    rows = []
    for row in paper.where(paper.ours_low.notna(), quick.assign(least_runs=0)).itertuples():
        inside = verdicts.within((row.ours_low, row.ours_high), (row.quoted_low, row.quoted_high))
        text = f"on {row.graphs}, ours is {_span(row.ours_low, row.ours_high)}"
        part = Part(text, unjudged=REDUCED)
        if row.least_runs:
            part = Part(f"{text}, with at least {judging.runs_text(row.least_runs)} a point", inside)
        statement = f"{row.quantity} is {_span(row.quoted_low, row.quoted_high)}"
        rows.append((statement, *judging.claim([] if pd.isna(row.ours_low) else [part], 1)))
    return rows
