"""One score of a plan's table, for each model and place on an axis."""

import pandas as pd

from ..plans import Plan
from . import results, tables


def sweep(plan: Plan, table: str, score: str | None = None) -> pd.DataFrame:
    """Of this run alone."""
    return results.summary([entry for entry in plan.entries if entry.protocol == table], plan.request.out, score)


def sweep_table(
    plan: Plan, table: str, axis: str, score: str | None = None, decimals: int = 3, theirs: pd.DataFrame | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """To show and as numbers, with the columns under the name `axis`."""
    entries = [entry for entry in plan.entries if entry.protocol == table]
    tidy = results.side_by_side(plan, lambda out: results.summary(entries, out, score), theirs)
    return tables.comparison(tidy, lambda cell: tables.score_text(cell, decimals)), tidy.rename(
        columns={"column": axis}
    )
