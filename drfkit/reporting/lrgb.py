"""The two LRGB tables, and their verdicts."""

from pathlib import Path
from typing import Any

import pandas as pd

from .. import datasets, plans
from ..plans import Plan
from ..plans.lrgb import REAL, tables_of
from ..training.scores import MRR_KINDS
from . import old_verdicts as verdicts
from . import results, tables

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
    theirs = results.published("lrgb").query("table == @table")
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


def scoreboard_rows(out: Path) -> pd.DataFrame:
    ours = results.best_available(lambda profile: plans.lrgb(profile=profile).entries, out)
    graphs = {
        (entry.model, entry.column): _variant(entry.cell.dataset) for entry in plans.lrgb(profile="paper").entries
    }
    rows = verdicts.judged(results.published("lrgb"), ours)
    variants = [graphs[key] for key in zip(rows.model, rows.column, strict=True)]
    return rows.assign(protocol=["chosen on validation" + (f", {name} graph" if name else "") for name in variants])


def _contest(rows: pd.DataFrame, claim: str, sides: list[tuple[list[str], list[str]]]) -> tuple[str, str, str]:
    """On each data set, the best of a side's first models against the best of its second, at one budget.

    Where none of the second has run, their published scores stand in, as on the slides, and nothing is judged.
    """
    found = []
    for (dataset, _), own in rows[rows.runs > 0].groupby(["dataset", "profile"], sort=False):
        own, every = (part.drop_duplicates("model").set_index("model") for part in (own, rows[rows.dataset == dataset]))
        sign = -1 if own.metric.iloc[0] == "mae" else 1
        for first, second in sides:
            ours, rivals = own.ours.filter(first), own.ours.filter(second)
            if len(ours):
                rivals, source = (rivals, "") if len(rivals) else (every.published.filter(second), " as published")
                a, b = (sign * ours).idxmax(), (sign * rivals).idxmax()
                whole = own.whole.reindex([*first, *second], fill_value=False).all()
                text = f"{datasets.title(dataset)}: {a} {ours[a]:.4f}, {b} {rivals[b]:.4f}{source}."
                found.append((sign * ours[a] > sign * rivals[b], whole, text))
    return claim, *verdicts.of_comparisons(found, len(REAL) * len(sides))


def claims(out: Path) -> list[tuple[str, str, str]]:
    """(claim, verdict, evidence)"""
    rows, every = scoreboard_rows(out), [*PAIRS, *WITH_PE]
    own = rows[rows.model.isin(every)].drop_duplicates(["model", "dataset"])
    gaps = [
        f"{datasets.title(r.dataset)}, {r.model}: {r.ours:.4f} against {r.published:.4f}."
        for r in own.itertuples()
        if r.runs
    ]
    return [
        ("DRew reaches its published LRGB scores", verdicts.overall(own.verdict), " ".join(gaps)),
        _contest(
            rows, "DRew improves each network that it extends", [([a, f"{a}+LapPE"], [b]) for a, b in PAIRS.items()]
        ),
        _contest(rows, "DRew beats the graph Transformers", [(every, TRANSFORMERS)]),
        _contest(rows, "DRew also beats tuned message passing (not a claim of the slides)", [(every, TUNED)]),
    ]
