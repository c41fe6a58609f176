"""Tables 5, 12 and 13 of MpnnDRF, and their verdicts."""

from pathlib import Path

import pandas as pd

from .. import plans
from ..plans import Plan
from ..plans.graph_classification import MOLHIV, RUNS, TABLE_5
from ..plans.plan import PAPER_SETS, Entry
from ..plans.searches import DEFAULT_SEARCH, PAPER_SEARCH
from . import comparisons, results, tables
from . import old_verdicts as verdicts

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
    return comparisons.time_table(plan, _entries(plan, "13"), "13", "hours", 3)


def lead_table(plan: Plan) -> comparisons.Tables:
    models = [*TABLE_5.values(), PAPER_SEARCH, DEFAULT_SEARCH]
    return comparisons.lead_table(_entries(plan, "5"), plan.request.out, models, [NO_EDGES])


def rank_table(plan: Plan) -> pd.DataFrame:
    return comparisons.rank_table(_entries(plan, "5"), plan.request.out)


def scoreboard_rows(out: Path) -> pd.DataFrame:
    def rows(table: str, protocol: str, score: str | None, scale: float) -> pd.DataFrame:
        ours = results.best_available(
            lambda profile: _entries(plans.graph_classification(profile=profile), table), out, scale, score
        )
        return verdicts.judged(results.published("graph_classification", table), ours).assign(protocol=protocol)

    return pd.concat(
        [
            rows("5", "ten folds, epoch chosen on validation", None, 100),
            rows("12", "scaffold split, epoch chosen on validation", None, 100),
            rows("13", verdicts.OTHER_HARDWARE, "seconds", 1 / 3600),
        ]
    )


def claims(out: Path) -> list[tuple[str, str, str]]:
    """(claim, verdict, evidence)"""
    rows = scoreboard_rows(out).query("model == @PAPER_SEARCH")
    lead = comparisons.best_leads(
        lambda profile: _entries(plans.graph_classification(profile=profile), "5"),
        out,
        PAPER_SEARCH,
        TABLE_5.values(),
        RUNS["paper"]["5"],
    )
    how = "with the epoch chosen on validation"
    return [
        ("MpnnDRF reaches the accuracies of Table 5", *comparisons.gaps(rows[rows.table == "5"], how)),
        (
            "MpnnDRF beats the best of Table 5's ten manual models on every data set",
            *comparisons.lead_claim({"sound": lead}, len(PAPER_SETS)),
        ),
        ("MpnnDRF reaches its ROC-AUC on ogbg-molhiv", *comparisons.gaps(rows[rows.table == "12"], how)),
    ]
