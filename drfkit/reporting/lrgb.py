"""The two LRGB tables, and their verdicts."""

import functools
from pathlib import Path
from typing import Any

import pandas as pd

from .. import datasets, plans
from ..plans import Plan
from ..plans.lrgb import REAL, tables_of
from ..training.scores import MRR_KINDS
from . import judging, released, results, tables
from .judging import REDUCED, Claim

PAIRS = {"DRew-GCN": "GCN", "DRew-GIN": "GINE", "DRew-GatedGCN": "GatedGCN"}
WITH_PE = [f"{model}+LapPE" for model in PAIRS]
TRANSFORMERS = ["Transformer+LapPE", "SAN+LapPE", "GPS+LapPE"]
TUNED = [f"{model} (tuned)" for model in PAIRS.values()]


def _variant(dataset: str) -> str:
    return "" if not dataset.startswith(REAL["voc"]) else "kNN" if dataset.endswith("knn") else "boundary"


def score_table(plan: Plan, table: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """To show and as numbers. A PascalVOC-SP cell names its graph."""
    entries = [entry for entry in plan.entries if table in tables_of(entry.model)]
    graphs = {(entry.model, entry.column): _variant(entry.cell.dataset) for entry in entries}
    theirs = released.published("lrgb", table)
    tidy = results.side_by_side(plan, lambda out: results.summary(entries, out), theirs)
    tidy["graph"] = [graphs[key] for key in zip(tidy.model, tidy.column, strict=True)]

    def text(cell: Any) -> str:
        return tables.score_text(cell, 4) + (f" [{cell.graph}]" if cell.graph else "")

    return tables.comparison(tidy, text), tidy.rename(columns={"column": "dataset"})


def mrr_table(plan: Plan) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    """The three kinds of MRR for the models that were run on links, if any were."""
    entries = [entry for entry in plan.entries if entry.score == "mrr_raw"]
    kinds = [entry._replace(column=kind, score=f"mrr_{kind}") for entry in entries for kind in MRR_KINDS]
    tidy = results.side_by_side(plan, lambda out: results.summary(kinds, out)).query("runs > 0")
    return (tables.comparison(tidy, lambda cell: tables.score_text(cell, 4)), tidy) if len(tidy) else None


def learning_curves(plan: Plan) -> pd.DataFrame:
    """The validation score by epoch, for each model and data set that ran."""
    return results.learning_curves(plan.entries, plan.request.out)


def scoreboard_rows(out: Path) -> pd.DataFrame:
    entries_of = functools.cache(lambda profile: plans.lrgb(profile=profile).entries)
    ours = results.best_available(entries_of, functools.partial(results.summary, out=out))
    variants = [_variant(entry.cell.dataset) for entry in entries_of("paper")]
    protocols = ["chosen on validation" + (f", {name} graph" if name else "") for name in variants]
    return released.judged("lrgb", ours.assign(protocol=protocols))


def claims(out: Path) -> list[Claim]:
    rows, every = scoreboard_rows(out).drop_duplicates(["model", "dataset"]), [*PAIRS, *WITH_PE]
    budgets = [
        released.Runs(results.summary(plans.lrgb(profile=profile).entries, out), unjudged)
        for profile, unjudged in (("paper", ""), ("quick", REDUCED))
    ]

    def contest(*sides: tuple[list[str], list[str]]) -> tuple[str, str]:
        parts = [
            part
            for dataset, column in rows.groupby("dataset", sort=False)
            for models, rivals in sides
            for part in released.contest(datasets.title(dataset), column, budgets, models, rivals, 4)
        ]
        return judging.claim(parts, len(REAL) * len(sides))

    drew = rows[rows.model.isin(every)]
    reached = released.reach_parts(drew, drew.dataset.map(datasets.title), 4)
    extended = [([model, f"{model}+LapPE"], [plain]) for model, plain in PAIRS.items()]
    return [
        ("DRew reaches its published LRGB scores", *judging.claim(reached, len(drew))),
        ("DRew improves each network that it extends", *contest(*extended)),
        ("DRew beats the graph Transformers", *contest((every, TRANSFORMERS))),
        ("DRew also beats tuned message passing (not a claim of the slides)", *contest((every, TUNED))),
    ]
