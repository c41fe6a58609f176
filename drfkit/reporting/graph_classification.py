"""Tables 5, 12 and 13 of MpnnDRF, and their verdicts."""

import functools
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from .. import plans
from ..plans import Plan
from ..plans.graph_classification import MOLHIV, TABLE_5
from ..plans.plan import PAPER_SETS, Entry
from ..plans.searches import DEFAULT_SEARCH, PAPER_SEARCH
from ..runs import read_cell
from . import comparisons, judging, results, tables, times
from .judging import Claim

QUOTED = ("GraphNAS", "PAS", "AutoGEL")
NO_EDGES = "No edges"


def _entries(plan: Plan, table: str) -> list[Entry]:
    if table == "13":
        return [entry for entry in plan.entries if entry.model == PAPER_SEARCH]
    return [entry for entry in plan.entries if (entry.column == MOLHIV) == (table == "12")]


def score_table(plan: Plan, table: str, score: str = "test") -> comparisons.Tables:
    """Table 5 or 12."""
    entries, theirs = _entries(plan, table), results.published(plan.notebook, table)
    tidy = results.side_by_side(plan, lambda out: results.summary(entries, out, score, 100), theirs, QUOTED)
    return tables.comparison(tidy), tidy.rename(columns={"column": "dataset"}).assign(score=score)


def time_table(plan: Plan) -> comparisons.Tables:
    return times.table(plan, _entries(plan, "13"), 3, "hours", results.published(plan.notebook, "13"))


def lead_table(plan: Plan) -> comparisons.Tables:
    models = [*TABLE_5.values(), PAPER_SEARCH, DEFAULT_SEARCH]
    return comparisons.lead_table(_entries(plan, "5"), plan.request.out, models, [NO_EDGES])


def rank_table(plan: Plan) -> pd.DataFrame:
    return comparisons.rank_table(_entries(plan, "5"), plan.request.out)


def _by_profile(table: str) -> Callable[[str], list[Entry]]:
    return functools.cache(lambda profile: _entries(plans.graph_classification(profile=profile), table))


def _stopped_by_patience(out: Path, entry: Entry) -> bool:
    """Table 5 gives no epochs, so `quick` counts as its recipe in a cell where the limit on epochs cut no run short."""
    patience, records = entry.cell.settings.get("patience"), read_cell(out, entry.cell).values()
    if entry.column == MOLHIV or not patience:
        return False
    return all(record["epochs_run"] - record["best_epoch"] >= patience for record in records)


def scoreboard_rows(out: Path) -> pd.DataFrame:
    def scores(table: str, protocol: str) -> pd.DataFrame:
        ours = results.best_available(
            _by_profile(table),
            functools.partial(results.summary, out=out, scale=100),
            functools.partial(_stopped_by_patience, out),
        )
        return judging.judged(results.published("graph_classification", table), ours).assign(protocol=protocol)

    return pd.concat(
        [
            scores("5", "ten folds, epoch chosen on validation"),
            scores("12", "scaffold split, epoch chosen on validation"),
            times.scoreboard_rows(results.published("graph_classification", "13"), _by_profile("13"), out),
        ]
    )


def claims(out: Path) -> list[Claim]:
    rows = scoreboard_rows(out).query("model == @PAPER_SEARCH")
    whole = functools.partial(_stopped_by_patience, out)
    lead = comparisons.best_leads(_by_profile("5"), out, PAPER_SEARCH, TABLE_5.values(), whole)
    how = "with the epoch chosen on validation"
    return [
        ("MpnnDRF reaches the accuracies of Table 5", *comparisons.gaps(rows[rows.table == "5"], how)),
        (
            "MpnnDRF beats the best of Table 5's ten manual models on every data set",
            *comparisons.lead_claim({"sound": lead}, len(PAPER_SETS)),
        ),
        ("MpnnDRF reaches its ROC-AUC on ogbg-molhiv", *comparisons.gaps(rows[rows.table == "12"], how)),
    ]
