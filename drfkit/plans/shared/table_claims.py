"""The two kinds of claim that MpnnDRF makes of a table: it reaches these scores, and it is ahead everywhere."""

from collections.abc import Collection

import pandas as pd

from ... import datasets
from ...reporting import judging
from ...reporting.comparison import REDUCED_MARK
from ...reporting.judging import Claim
from ...reporting.leads import lead_parts, lead_sentence
from .searches import PAPER_SEARCH


def _at_best_budget(rows: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Those at the published recipe or, if there are none, the others and their mark."""
    return (rows[rows.whole], "") if rows.whole.any() else (rows, REDUCED_MARK)


def reaches(statement: str, numbers: pd.DataFrame, how: str) -> Claim:
    """From the `judged` numbers of one table, in points."""
    rows = numbers[numbers.model == PAPER_SEARCH]
    parts = judging.score_parts(rows, lambda row: f"{datasets.title(row.dataset)} {row.ours - row.published:+.1f}")
    claim = judging.claim(statement, parts, len(rows)).noting(f"The figures are ours less theirs, {how}." * bool(parts))
    ran, mark = _at_best_budget(rows[rows.runs > 0])
    if ran.empty:
        return claim.headline("", f"{rows.published.mean():.1f}% on average")
    return claim.headline(
        f"{ran.ours.mean():.1f}%{mark}, the mean of {len(ran)} data sets", f"{ran.published.mean():.1f}%"
    )


def ahead(statement: str, sound: pd.DataFrame, expected: int, released: pd.DataFrame | None = None) -> Claim:
    """From the `leads` under each protocol. The sound one decides."""
    claim = judging.claim(statement, lead_parts(sound), expected)
    if released is None or released.empty:
        return claim
    budget = "" if released.whole.all() else " and partly at a reduced budget"
    return claim.noting(f"Not judged, under the released protocol{budget}: {lead_sentence(released)}")


def how_often_ahead(leads: pd.DataFrame) -> str:
    rows, mark = _at_best_budget(leads)
    return f"ahead in {(rows.lead > 0).sum()} of {len(rows)}{mark}" if len(rows) else ""


def how_often_published_ahead(published: pd.DataFrame, rivals: Collection[str], of_each: bool = False) -> str:
    """Of the best of the rivals on each data set, or of each of them."""
    table = published.pivot(index="dataset", columns="model", values="published")
    others = table[table.columns.intersection(list(rivals))]
    gaps = (others if of_each else others.max(axis=1).to_frame()).rsub(table[PAPER_SEARCH], axis=0).stack().dropna()
    return f"ahead in {(gaps > 0).sum()} of {len(gaps)}"
