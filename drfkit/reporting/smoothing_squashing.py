"""Figures 3 and 4 of MpnnDRF, and the ranges and correlations that its text quotes from them."""

from pathlib import Path

import numpy as np
import pandas as pd

from .. import datasets, plans
from ..plans import Plan
from ..plans.smoothing_squashing import HETEROPHILIC, HOMOPHILIC, OWN, RUNS
from ..runs import read_cell
from . import old_verdicts as verdicts

SCORES = {"test": "Test accuracy", "mad": "MAD", "i_group": "I_Group"}
SHALLOW = ("MLP", "GCN", "SAGE")  # the paper's correlation leaves out these, which collapse with depth
SLACK = 0.05  # by which our range may pass a quoted one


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
            (name, low, high, ours.min(), ours.max(), graphs(used), (used.runs >= RUNS["paper"]).all())
            for name, low, high, ours, used in rows
        ],
        columns=["quantity", "quoted_low", "quoted_high", "ours_low", "ours_high", "graphs", "whole"],
    )


def _span(low: float, high: float) -> str:
    return "not run" if pd.isna(low) else f"{low:.2f}" + f" to {high:.2f}" * (low != high)


def quoted_table(plan: Plan) -> tuple[pd.DataFrame, pd.DataFrame]:
    table = quoted(plan).drop(columns="whole")
    shown = [
        (row.quantity, _span(row.quoted_low, row.quoted_high), _span(row.ours_low, row.ours_high), row.graphs)
        for row in table.itertuples()
    ]
    return pd.DataFrame(shown, columns=["Quantity", "Quoted", "Ours", "Run on"]), table


def claims(out: Path) -> list[tuple[str, str, str]]:
    """(claim, verdict, evidence)"""
    paper, quick = (quoted(plans.smoothing_squashing(profile=profile, out=out)) for profile in ("paper", "quick"))
    found = []
    for row in paper.where(paper.ours_low.notna(), quick.assign(whole=False)).itertuples():
        inside = row.quoted_low - SLACK <= row.ours_low and row.ours_high <= row.quoted_high + SLACK
        where = "within" if inside else "not within"
        text = f"On {row.graphs}, ours is {_span(row.ours_low, row.ours_high)}, {where} {SLACK} of that."
        made = [] if pd.isna(row.ours_low) else [(inside, row.whole, text)]
        found.append((f"{row.quantity} is {_span(row.quoted_low, row.quoted_high)}", *verdicts.of_comparisons(made, 1)))
    return found
