"""DRew against depth, and the verdicts on the slides' claims about it."""

import operator
from collections.abc import Callable
from pathlib import Path

from .. import plans
from ..plans.drew_cells import PUBLISHED_RUNS
from ..plans.drew_depth import COSTS, MODELS
from . import old_verdicts as verdicts
from .sweeps import sweep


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
        plan, made = plans.drew_depth(profile=profile, out=out), []
        for score, name in scores.items():
            rows = sweep(plan, table, score).query("model in @pair")
            both = rows.groupby("column", sort=False).filter(lambda own: (own.runs > 0).all())
            if len(both):
                last = both[both.column == both.column.iloc[-1]].set_index("model")
                first, second, depth = last["mean"][pair[0]], last["mean"][pair[1]], last.column.iloc[0]
                enough = table == "cost" or (profile == "paper" and (last.runs >= PUBLISHED_RUNS).all())
                place = f"on a ring of {depth}" if table == "ring" else f"at depth {depth}"
                text = f"{name} {place}: {first:.4g} for {pair[0]}, {second:.4g} for {pair[1]}."
                made.append((holds(first, second), enough and depth == rows.column.iloc[-1], text))
        if made:
            return claim, *verdicts.of_comparisons(made, len(scores))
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
        _at_greatest_depth(
            out,
            "DRew relieves over-squashing (on RingTransfer, which the slides do not show)",
            "ring",
            {"accuracy": "Accuracy"},
            (delayed, gcn),
            operator.gt,
        ),
        _at_greatest_depth(out, "DRew costs less than static rewiring", "cost", costs, (dynamic, static), operator.lt),
    ]
