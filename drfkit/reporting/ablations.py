"""Tables 9, 10 and 11 of MpnnDRF, paired differences, and the verdicts."""

from pathlib import Path

import pandas as pd

from .. import plans
from ..plans import Plan
from ..plans.ablations import CONTROLS, VARIANTS, table_of
from ..plans.node_classification import PUBLISHED_RUNS
from ..plans.plan import PAPER_GRAPHS, Entry
from ..plans.searches import PAPER_SEARCH
from . import comparisons, results, tables, verdicts

RESTRICTED = [title for title, only in VARIANTS.values() if only]


def _entries(plan: Plan, protocol: str, table: str | None = None) -> list[Entry]:
    return [own for own in plan.entries if own.protocol == protocol and table in (None, table_of(own.column))]


def variant_table() -> pd.DataFrame:
    def words(only: dict) -> str:
        return "; ".join(name if value is True else f"{name}: {', '.join(value)}" for name, value in only.items())

    rows = [(title, name, words(only) or "all of Table 3") for name, (title, only) in VARIANTS.items()]
    return pd.DataFrame(rows, columns=["Model", "Name", "Space"])


def accuracy_table(plan: Plan, table: str) -> comparisons.Tables:
    """Table 10 or 11, under the released protocol."""
    entries, theirs = _entries(plan, "released", table), results.published(plan.notebook, table)
    tidy = results.side_by_side(plan, lambda out: results.summary(entries, out, scale=100), theirs)
    return tables.comparison(tidy), tidy.rename(columns={"column": "dataset"}).assign(split="quota", score="peak_test")


def difference_table(plan: Plan) -> comparisons.Tables:
    models = [*RESTRICTED, *CONTROLS.values()]
    return comparisons.lead_table(_entries(plan, "sound"), plan.request.out, models, [PAPER_SEARCH])


def cost_table(plan: Plan) -> comparisons.Tables:
    entries = [entry for entry in _entries(plan, "sound") if entry.model not in RESTRICTED]
    return comparisons.time_table(plan, entries, "", "seconds", 1)


def scoreboard_rows(out: Path) -> pd.DataFrame:
    ours = results.best_available(lambda profile: _entries(plans.ablations(profile=profile), "released"), out, 100)
    return verdicts.judged(results.published("ablations"), ours).assign(protocol="released: quota split, peak test")


def claims(out: Path) -> list[tuple[str, str, str]]:
    """(claim, verdict, evidence)"""
    profiles = [_entries(plans.ablations(profile=profile), "sound") for profile in ("paper", "quick")]

    def over(rival: str) -> list[pd.DataFrame]:
        return [comparisons.leads(entries, out, PAPER_SEARCH, [rival]) for entries in profiles]

    paper, quick = (pd.concat(each, ignore_index=True) for each in zip(*map(over, RESTRICTED), strict=True))
    expected = sum(entry.model in RESTRICTED for entry in profiles[0])
    evidence = " ".join(
        f"Profile {name}, sound protocol: of {len(own)} paired comparisons, the full space is ahead by more than the "
        f"95% interval in {(own.lead > own.interval).sum()} and behind by more in {(-own.lead > own.interval).sum()}. "
        f"Its mean lead is {own.lead.mean():+.1f} points."
        for name, own in (("paper", paper), ("quick", quick))
        if len(own)
    )
    verdict = comparisons.lead_claim(paper, quick, PUBLISHED_RUNS, expected)[0]
    random = comparisons.lead_claim(*over(CONTROLS["random"]), PUBLISHED_RUNS, len(PAPER_GRAPHS))  # type: ignore[call-arg]
    return [
        ("Every part of the space helps (Tables 10 and 11)", verdict, evidence),
        ("The one-shot search beats random search at equal cost (our control, not the paper's claim)", *random),
    ]
