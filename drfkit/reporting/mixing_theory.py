"""The mixing bound and the depth theorem against measurements, and their verdicts."""

from pathlib import Path

import pandas as pd

from .. import plans
from ..plans import Plan
from . import results, verdicts
from .judging import Claim

COLUMNS = {
    "largest": "Largest measured / bound",
    "median": "Median",
    "beyond_reach": "Mixing beyond reach",
    "informative": "Pairs with a positive depth theorem",
}


def check_table(plan: Plan) -> pd.DataFrame:
    """A row a depth."""
    found = {title: results.summary(plan.entries, plan.request.out, score)["mean"] for score, title in COLUMNS.items()}
    return pd.DataFrame({"Depth": [entry.column for entry in plan.entries]} | found).dropna()


def claims(out: Path) -> list[Claim]:
    table = check_table(plans.mixing_theory(profile="paper", out=out))
    largest, _, beyond, informative = (table[title].max() for title in COLUMNS.values())
    tests = [
        (
            "No MPNN mixes more than the bound",
            largest <= 1,
            f"The largest measured mixing is {largest:.3f} of its bound.",
        ),
        ("Nodes more than 2m apart do not mix", beyond == 0, f"The largest mixing between such nodes is {beyond:.3g}."),
        (
            "The depth theorem limits real molecules (our reading of its corollary)",
            informative > 0,
            f"At the mixing of tanh it demands a positive depth for {informative:.1%} of atom pairs.",
        ),
    ]
    return [
        (claim, verdicts.of_claim([holds], 1), evidence) if len(table) else (claim, "open", "Not run.")
        for claim, holds, evidence in tests
    ]
