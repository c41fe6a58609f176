"""Tables 2, 3, 7 and 8 of MpnnDRF, and their verdicts."""

from pathlib import Path
from typing import Any

import pandas as pd

from .. import datasets, plans
from ..mpnndrf.space import DIMENSIONS, Space
from ..plans import Plan
from . import results, tables, verdicts
from .judging import Claim

COUNTS: dict[str, tuple[str, ...]] = {
    "2": ("naive", "pruned", "ratio"),
    "7": ("homophily", "nodes", "edges", "features", "classes"),
}
COUNTS["8"] = ("graphs", "features", "classes", "mean nodes", "mean edges")
DECIMALS = {"ratio": 1, "homophily": 2, "mean nodes": 2, "mean edges": 2}


def _counts(plan: Plan, out: Path, table: str) -> pd.DataFrame:
    entries = [own for own in plan.entries if (datasets.CATALOGUE[own.column].task != "graph") == (table == "8")]
    return pd.concat(results.summary(entries, out, name).assign(model=name) for name in COUNTS[table])


def counts_table(plan: Plan, table: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Table 2, 7 or 8, to show and as numbers."""

    def text(cell: Any) -> str:
        if pd.isna(cell.mean):
            return cell.note
        return f"{cell.mean:,.{DECIMALS.get(cell.model, 0)}f}" + "%" * (cell.model == "ratio")

    theirs = results.published(plan.notebook, table).assign(model=lambda numbers: numbers.metric)
    tidy = results.side_by_side(plan, lambda out: _counts(plan, out, table), theirs)
    numbers = tidy.drop(columns=["std", "runs"]).rename(
        columns={"model": "property", "mean": "value", "column": "dataset"}
    )
    return tables.comparison(tidy, text).rename(columns={"Model": "Property"}), numbers


def space_table(space: Space) -> pd.DataFrame:
    rows = [(name, len(getattr(space, name)), ", ".join(getattr(space, name))) for name in DIMENSIONS]
    return pd.DataFrame(rows, columns=["Dimension", "Size", "Candidates"])


def _published_decimals(row: Any) -> int:
    """Table 8 gives its means to one decimal, but NCI109's to two."""
    return DECIMALS.get(row.metric, 0) - (row.metric.startswith("mean") and row.dataset != "nci109")


def scoreboard_rows(out: Path) -> pd.DataFrame:
    plan = plans.receptive_fields(profile="paper", out=out)
    ours = pd.concat(_counts(plan, out, table) for table in COUNTS).rename(columns={"model": "metric", "mean": "ours"})
    rows = results.published(plan.notebook).merge(ours, on=["column", "metric"])
    verdict = [
        row.note or verdicts.of_count(row.ours, row.published, _published_decimals(row)) for row in rows.itertuples()
    ]
    return rows.assign(protocol="exact", profile=rows.runs.map({1: "paper"}), verdict=verdict)


def claims(out: Path) -> list[Claim]:
    rows, found = scoreboard_rows(out), []
    statements = {"2": "Pruning shrinks the two-hop field as Table 2 counts", "7": "The graphs are those of Table 7"}
    statements["8"] = "The sets of graphs are those of Table 8"
    for table, claim in statements.items():
        verdict = rows.verdict[rows.table == table]
        counted, equal = (rows.runs[rows.table == table] > 0).sum(), (verdict == "reproduced").sum()
        others = rows[(rows.table == table) & (rows.verdict == "differs")].itertuples()
        differing = [f" {datasets.title(r.dataset)}, {r.metric}: {r.ours:.5g}, not {r.published:g}." for r in others]
        evidence = f"{counted} of {len(verdict)} cells counted, {equal} equal.{''.join(differing)}"
        found.append((claim, verdicts.of_claim(map(verdicts.reaches, verdict), len(verdict)), evidence))
    return found
