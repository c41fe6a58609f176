"""DRew against depth, and the verdicts on the slides' three claims about it."""

import operator
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from .. import plans
from ..plans import Plan
from ..plans.drew_cells import PUBLISHED_RUNS
from ..plans.drew_depth import COSTS, MODELS
from . import results, tables, verdicts


def sweep(plan: Plan, table: str, score: str | None = None) -> pd.DataFrame:
    """One score of this run, for each model and depth or ring size."""
    return results.summary([entry for entry in plan.entries if entry.protocol == table], plan.request.out, score)


def sweep_table(
    plan: Plan, table: str, score: str | None = None, decimals: int = 3
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """To show and as numbers."""
    entries = [entry for entry in plan.entries if entry.protocol == table]
    tidy = results.side_by_side(plan, lambda out: results.summary(entries, out, score))
    numbers = tidy.rename(columns={"column": "ring_size" if table == "ring" else "layers"})
    return tables.comparison(tidy, lambda cell: tables.score_text(cell, decimals)), numbers


def _at_greatest_depth(
    out: Path,
    claim: str,
    table: str,
    scores: dict[str, str],
    pair: tuple[str, str],
    holds: Callable[[float, float], bool],
) -> tuple[str, str, str]:
    """Compare two models at the greatest depth that both ran, preferring the `paper` profile."""
    for profile in ("paper", "quick"):
        plan, outcomes, evidence = plans.drew_depth(profile=profile, out=out), [], []
        for score, name in scores.items():
            rows = sweep(plan, table, score).query("model in @pair")
            both = rows.groupby("column", sort=False).filter(lambda own: (own.runs > 0).all())
            if len(both):
                last = both[both.column == both.column.iloc[-1]].set_index("model")
                first, second, depth = last["mean"][pair[0]], last["mean"][pair[1]], last.column.iloc[0]
                enough = table == "cost" or (profile == "paper" and (last.runs >= PUBLISHED_RUNS).all())
                outcomes.append((holds(first, second), enough and depth == rows.column.iloc[-1]))
                evidence.append(f"{name} at depth {depth}: {first:.4g} for {pair[0]}, {second:.4g} for {pair[1]}.")
        if outcomes:
            held, whole = map(pd.Series, zip(*outcomes, strict=True))
            return claim, verdicts.of_comparisons(held, whole, len(scores)), " ".join(evidence)
    return claim, "not run", ""


def claims(out: Path) -> list[tuple[str, str, str]]:
    """(claim, verdict, evidence)"""
    delayed, prompt, gcn = MODELS["drew_nu1"], MODELS["drew"], MODELS["gcn"]
    costs, (dynamic, static) = {"step_seconds": "Seconds a step", "megabytes": "Megabytes kept"}, COSTS
    return [
        _at_greatest_depth(
            out, "With delay, a deep DRew beats a deep GCN", "depth", {"ap": "AP"}, (delayed, gcn), operator.gt
        ),
        _at_greatest_depth(
            out, "Delay lessens over-smoothing", "depth", {"mad": "MAD"}, (delayed, prompt), operator.gt
        ),
        _at_greatest_depth(out, "DRew costs less than static rewiring", "cost", costs, (dynamic, static), operator.lt),
    ]
