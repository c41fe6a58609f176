"""Tables 2, 3 and 7 of MpnnDRF, and their verdicts."""

from pathlib import Path
from typing import Any

import pandas as pd

from .. import plans
from ..models.space import DIMENSIONS, Space
from ..plans import Plan
from . import results, tables, verdicts

COUNTS = {"2": ("naive", "pruned", "ratio"), "7": ("homophily", "nodes", "edges", "features", "classes")}
DECIMALS = {"ratio": 1, "homophily": 2}


def _counts(plan: Plan, out: Path, table: str) -> pd.DataFrame:
    return pd.concat(results.summary(plan.entries, out, name).assign(model=name) for name in COUNTS[table])


def counts_table(plan: Plan, table: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Table 2 or 7, to show and as numbers."""

    def text(cell: Any) -> str:
        if pd.isna(cell.mean):
            return cell.note
        return f"{cell.mean:,.{DECIMALS.get(cell.model, 0)}f}" + "%" * (cell.model == "ratio")

    theirs = results.published(plan.notebook).assign(model=lambda numbers: numbers.metric)
    tidy = results.side_by_side(plan, lambda out: _counts(plan, out, table), theirs)
    numbers = tidy.drop(columns=["std", "runs"]).rename(
        columns={"model": "property", "mean": "value", "column": "dataset"}
    )
    return tables.comparison(tidy, text).rename(columns={"Model": "Property"}), numbers


def space_table(space: Space) -> pd.DataFrame:
    rows = [(name, len(getattr(space, name)), ", ".join(getattr(space, name))) for name in DIMENSIONS]
    return pd.DataFrame(rows, columns=["Dimension", "Size", "Candidates"])


def scoreboard_rows(out: Path) -> pd.DataFrame:
    plan = plans.receptive_fields(profile="paper", out=out)
    ours = pd.concat(_counts(plan, out, table) for table in COUNTS).rename(columns={"model": "metric", "mean": "ours"})
    rows = results.published(plan.notebook).merge(ours, on=["column", "metric"])
    verdict = [
        row.note or verdicts.judge_exact(row.ours, row.published, DECIMALS.get(row.metric, 0))
        for row in rows.itertuples()
    ]
    return rows.assign(protocol="exact", profile=rows.runs.map({1: "paper"}), verdict=verdict)


def claims(out: Path) -> list[tuple[str, str, str]]:
    """(claim, verdict, evidence)"""
    rows, found = scoreboard_rows(out), []
    statements = {"2": "Pruning shrinks the two-hop field as Table 2 counts", "7": "The graphs are those of Table 7"}
    for table, claim in statements.items():
        verdict = rows.verdict[rows.table == table]
        counted, equal = (rows.runs[rows.table == table] > 0).sum(), (verdict == "reproduced").sum()
        found.append((claim, verdicts.overall(verdict), f"{counted} of {len(verdict)} cells counted, {equal} equal."))
    return found
